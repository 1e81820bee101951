#include "repro/repro.h"

#include "base/message.h"
#include "check/check.h"
#include "cli/commands.h"
#include "cli/output.h"

static int run(int count, char **arguments)
{
	static const struct option options[] = {{"output", required_argument, NULL, 'o'},
						{"finding", required_argument, NULL, 'k'},
						RUN_OPTION,
						{0}};
	enum finding_kind kind = FINDING_KIND_COUNT;
	const char *path = NULL;
	struct tapeset set;
	struct report report;

	for (int option;
	     (option = next_option(&repro_command, count, arguments, ":o:", options)) >= 0;) {
		if (option == 'o')
			path = optarg;
		else
			kind = finding_option(optarg);
	}
	if (!path)
		die("repro needs -o FILE.c; see fabtape repro --help");
	open_tapes(&repro_command, count, arguments, &set);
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

	FILE *file = output_open(path);
	const char *library = repro_write(file, &set, &report, finding);

	output_close(file, path);
	if (file != stdout)
		printf("Build and run it with: cc %s -l%s && ./a.out\n", path, library);
	report_free(&report);
	tapeset_close(&set);
	return 0;
}

const struct command repro_command = {
	"repro", "write a C program that fails in the same way",
	"Usage: fabtape repro TAPES -o FILE.c [--finding KIND] [--run N]\n\n"
	"Writes one C file that needs only libfabric, or only libibverbs. The program makes the "
	"calls\n"
	"that lead to the finding, and exits with 1 if it sees the failure. Shrink the tapes "
	"first.\n\n"
	"  -o, --output FILE  the C file\n"
	"  --finding KIND     the finding to show; the first one by default\n"
	"  --run N            only this run, as numbered by fabtape stat\n\n"
	"Example: fabtape repro small -o bug.c\n",
	run};
