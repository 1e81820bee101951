#include "check/check.h"

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/screen.h"

static int run(int count, char **arguments)
{
	static const struct option options[] = {
		{"json", no_argument, NULL, 'j'}, {"all", no_argument, NULL, 'a'}, RUN_OPTION, {0}};
	struct tapeset set;
	struct report report;
	bool json = false, all = false;

	for (int option;
	     (option = next_option(&check_command, count, arguments, ":", options)) >= 0;)
		*(option == 'j' ? &json : &all) = true;
	open_tapes(&check_command, count, arguments, &set);
	check_run(&(struct check_request){.set = &set}, &report);
	if (json)
		print_json(report_to_json(&report), false);
	else if (all)
		print_whole_report(stdout, &report);
	else
		print_report(stdout, &report, 0);

	int status = report_has_errors(&report);

	report_free(&report);
	tapeset_close(&set);
	return status;
}

const struct command check_command = {
	"check", "verify the payloads, and explain what went wrong",
	"Usage: fabtape check TAPES [--all] [--run N] [--json]\n\n"
	"Pairs sends with receives, verifies their checksums and explains failures.\n"
	"TAPES is a folder, tape files or a bundle. The program may still be running.\n\n"
	"  --all    print every finding in full, and every process of a stall\n"
	"  --run N  only this run, as numbered by fabtape stat\n"
	"  --json   print one JSON object\n\n"
	"Exit status: 0 no errors, 1 errors found, 2 cannot read.\n\n"
	"Example: fabtape check run\n",
	run};
