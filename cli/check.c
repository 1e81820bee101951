#include "check/check.h"

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/screen.h"
#include "cli/tapes.h"

int check_command(int count, char **arguments)
{
	static const struct option options[] = {
		{"json", no_argument, NULL, 'j'}, {"all", no_argument, NULL, 'a'}, RUN_OPTION, {0}};
	/* They last until the process ends, which frees thousands of tapes much sooner. */
	static struct tapeset set;
	static struct report report;
	bool json = false, all = false;

	for (int option; (option = next_option(count, arguments, ":", options)) >= 0;)
		*(option == 'j' ? &json : &all) = true;
	open_tapes(count, arguments, &set);
	check_run(&(struct check_request){.set = &set}, &report);
	if (json)
		print_json(report_to_json(&report), false);
	else if (all)
		print_whole_report(stdout, &report);
	else
		print_report(stdout, &report, 0);
	return report_has_errors(&report);
}
