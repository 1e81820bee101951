#include "cli/tapes.h"

#include "base/message.h"
#include "check/check.h"

#include <unistd.h>

/* What reading may take: this much, and so many times the size of the files that were given. */
#define LEAST_MEMORY (UINT64_C(1) << 30)
enum { MEMORY_PER_BYTE = 100 };

enum finding_kind finding_option(const char *name)
{
	struct phrase kinds = {{0}};

	if (finding_kind_named(name) != FINDING_KIND_COUNT)
		return finding_kind_named(name);
	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
		phrase_add(&kinds, "%s%s", kind ? ", " : "", finding_kind_name(kind));
	die("--finding takes one of %s; not '%s'", kinds.text, name);
}

static bool can_be_aim(const struct report *report, const struct finding *finding)
{
	if (finding->kind == FINDING_PROVIDER_CHOICE)
		return finding->leads && !report_has_errors(report);
	/* The wrong data that it led to is what a replay or a C file must show. */
	if (finding->kind == FINDING_EARLY_COMPLETION)
		return finding->severity != SEVERITY_ERROR;
	return finding->kind != FINDING_INCOMPLETE_TAPE && finding->kind != FINDING_UNSEEN_TRAFFIC;
}

struct finding *choose_finding(const struct report *report, enum finding_kind kind)
{
	vector_each(finding, &report->findings)
		if (kind == FINDING_KIND_COUNT ? can_be_aim(report, *finding)
					       : (*finding)->kind == kind)
			return *finding;
	if (kind != FINDING_KIND_COUNT)
		die("--finding: check finds no %s in these tapes", finding_kind_name(kind));
	return NULL;
}

static void choose_run(struct tapeset *set)
{
	struct report report;

	check_run(&(struct check_request){.set = set}, &report);
	if (chosen_run > report.run_count)
		die("--run: the tapes have %s", phrase_count(report.run_count, "run", "runs").text);
	check_keep_run(set, &report, chosen_run);
	report_free(&report);
}

static void open_within_limits(char **paths, size_t count, struct tapeset *set)
{
	static uint64_t allowed = LEAST_MEMORY;
	struct phrase error;

	allowed += MEMORY_PER_BYTE * tapeset_size(paths, count);
	memory_limit(allowed);
	if (!tapeset_open(set, paths, count, &error))
		die("%s", error.text);
	vector_each(reason, &set->rejected)
		complain("%s", *reason);
	vector_each(folder, &set->left_out)
		complain(
			"%s is left out, since its tapes are not of the same run as those above it",
			*folder);
}

void open_tapes(int count, char **arguments, struct tapeset *set)
{
	if (optind >= count)
		die("%s needs a folder, tape files or a bundle; see fabtape %s --help",
		    arguments[0], arguments[0]);
	open_within_limits(arguments + optind, (size_t)(count - optind), set);
	if (chosen_run)
		choose_run(set);
}

void open_more_tapes(char *path, struct tapeset *set)
{
	open_within_limits(&path, 1, set);
}

void warn_of_gaps(const struct tapeset *set)
{
	vector_each(tape, &set->tapes)
		if (tape_gap(*tape))
			complain("%s is incomplete: %s", (*tape)->path, tape_gap(*tape));
}
