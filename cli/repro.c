#include "report/repro/repro.h"

#include "base/message.h"
#include "check/check.h"
#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/tapes.h"

int repro_command(int count, char **arguments)
{
	static const struct option options[] = {{"output", required_argument, NULL, 'o'},
						{"finding", required_argument, NULL, 'k'},
						RUN_OPTION,
						{0}};
	enum finding_kind kind = FINDING_KIND_COUNT;
	const char *path = NULL;
	struct tapeset set;
	struct report report;

	for (int option; (option = next_option(count, arguments, ":o:", options)) >= 0;) {
		if (option == 'o')
			path = optarg;
		else
			kind = finding_option(optarg);
	}
	if (!path)
		die("repro needs -o FILE.c; see fabtape repro --help");
	guard_file(path, PRODUCT_TEXT, arguments + optind);
	open_tapes(count, arguments, &set);
	check_run(&(struct check_request){.set = &set}, &report);

	struct finding *finding = choose_finding(&report, kind);

	if (finding && !repro_can_check(finding->kind)) {
		if (kind != FINDING_KIND_COUNT || finding->severity == SEVERITY_ERROR)
			die("a C file cannot check for a %s; send a bundle",
			    finding_kind_name(finding->kind));
		finding = NULL;
	}
	if (!finding)
		complain(
			"the tapes show no failure that a C file can check for, so it should pass");

	warn_of_gaps(&set);

	FILE *file = output_open(path);
	const char *library = repro_write(file, &set, &report, finding);

	output_close(file, path);
	if (file != stdout)
		printf("Build and run it with: cc %s -l%s && ./a.out\n", path, library);
	report_free(&report);
	tapeset_close(&set);
	return 0;
}
