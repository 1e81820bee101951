#include "report/repro/repro.h"

#include "base/message.h"
#include "check/check.h"
#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/parts.h"
#include "cli/tapes.h"
#include "report/repro/trial.h"

enum { EXIT_DISAGREES = 1 };

struct wishes {
	const char *path;
	bool skips_trial;
};

static struct wishes read_options(struct replay_request *request, int count, char **arguments)
{
	static const struct option options[] = {{"output", required_argument, NULL, 'o'},
						{"finding", required_argument, NULL, 'k'},
						{"fault", required_argument, NULL, 'f'},
						{"no-trial", no_argument, NULL, 'N'},
						RUN_OPTION,
						{0}};
	struct wishes wishes = {0};

	for (int option; (option = next_option(count, arguments, ":o:", options)) >= 0;) {
		if (option == 'o')
			wishes.path = optarg;
		else if (option == 'N')
			wishes.skips_trial = true;
		else
			take_replay_option(request, option);
	}
	if (!wishes.path)
		die("repro needs -o FILE.c; see fabtape repro --help");
	return wishes;
}

static struct finding *finding_to_show(const struct report *report, enum finding_kind kind)
{
	struct finding *finding = choose_finding(report, kind);

	if (finding && !repro_can_check(finding)) {
		if (kind != FINDING_KIND_COUNT || finding->severity == SEVERITY_ERROR)
			die("a C file cannot check for a %s%s; send a bundle",
			    finding_kind_name(finding->kind),
			    finding->kind == FINDING_CRASH   ? " that the program itself caused"
			    : finding->kind == FINDING_STALL ? " with this cause"
							     : "");
		finding = NULL;
	}
	if (!finding)
		complain(
			"the tapes show no failure that a C file can check for, so it should pass");
	return finding;
}

static void tell_pass(FILE *out, const struct trial *trial)
{
	const struct finding *finding = trial->finding;

	if (!finding) {
		fputs("It passes here.\n", out);
		return;
	}
	fprintf(out, "It passes here, and a replay does not show the %s either.\n",
		finding_kind_name(finding->kind));
	if (finding->imitation.text[0] && !trial->replay.options.faults.text[0])
		fprintf(out, "To imitate it, add --fault %s\n", finding->imitation.text);
}

static int try_out(FILE *out, struct trial *trial)
{
	char *shim = find_part(PART_SHIM);

	trial->replay.shim = shim;

	struct trial_result result = trial_run(trial);
	const char *kind = trial->finding ? finding_kind_name(trial->finding->kind) : NULL;

	free(shim);
	switch (result.outcome) {
	case TRIAL_NOT_BUILT:
		fprintf(out, "It was not tried, since it cannot be built here: %s\n",
			result.said.text);
		break;
	case TRIAL_NOT_RUN:
		fprintf(out, "It cannot run here: %s\n", result.said.text);
		break;
	case TRIAL_PASSES:
		tell_pass(out, trial);
		break;
	case TRIAL_FAILS:
		fprintf(out, "It shows %s%s here: %s\n", kind ? "the " : "a failure",
			kind ? kind : "", result.said.text);
		break;
	case TRIAL_DISAGREES:
		if (kind)
			complain("a replay shows the %s here, and the file does not (%s); send a "
				 "bundle",
				 kind, result.said.text);
		else
			complain("a replay is clean here, and the file fails (%s)",
				 result.said.text);
		return EXIT_DISAGREES;
	}
	return 0;
}

int repro_command(int count, char **arguments)
{
	struct tapeset set;
	struct report report;
	struct trial trial = {.set = &set,
			      .replay = {.meeting.tasks = 1,
					 .options.device.gid_index = -1,
					 .rounds = 1,
					 .finding = FINDING_KIND_COUNT}};
	struct wishes wishes = read_options(&trial.replay, count, arguments);

	guard_file(wishes.path, PRODUCT_TEXT, arguments + optind);
	open_tapes(count, arguments, &set);
	check_run(&(struct check_request){.set = &set}, &report);

	struct finding *finding = finding_to_show(&report, trial.replay.finding);
	char *text;
	size_t size;

	warn_of_gaps(&set);

	FILE *file = output_open(wishes.path), *memory = open_memstream(&text, &size);
	FILE *out = file == stdout ? stderr : stdout;

	if (!memory)
		die("out of memory");
	trial.library = repro_write(memory, &set, &report, finding);
	fclose(memory);
	fputs(text, file);
	output_close(file, wishes.path);
	if (out == stdout)
		printf("Build and run it with: cc %s -l%s && ./a.out\n", wishes.path,
		       trial.library);
	if (out == stdout && trial.replay.options.faults.text[0])
		printf("The fault is not in the file. Run that under: fabtape record --fault %s "
		       "--\n",
		       trial.replay.options.faults.text);
	trial.text = text;
	trial.finding = finding;

	int status = wishes.skips_trial ? 0 : try_out(out, &trial);

	free(text);
	report_free(&report);
	tapeset_close(&set);
	return status;
}
