#include "check/check.h"

#include "cli/commands.h"
#include "cli/output.h"

static int run(int count, char **arguments)
{
	static const struct option options[] = {{"json", no_argument, NULL, 'j'}, {0}};
	struct tapeset set;
	struct report report;
	bool json = false;

	while (next_option(&check_command, count, arguments, ":", options) == 'j')
		json = true;
	open_tapes(&check_command, count, arguments, &set);
	check_run(&(struct check_request){.set = &set}, &report);
	if (json)
		print_json(report_to_json(&report), false);
	else
		print_report(&report);

	int status = report_has_errors(&report);

	report_free(&report);
	tapeset_close(&set);
	return status;
}

const struct command check_command = {
	"check", "verify the payloads, and explain what went wrong",
	"Usage: fabtape check TAPES [--json]\n\n"
	"Pairs sends with receives, verifies their checksums and explains failures.\n"
	"TAPES is a folder or tape files. The program may still be running.\n\n"
	"  --json  print one JSON object\n\n"
	"Exit status: 0 no errors, 1 errors found, 2 cannot read.\n\n"
	"Example: fabtape check run\n",
	run};
