/* The only file of the tests that knows the checker. */
#include "expect.h"

#include "heap.h"
#include "tapes.h"

#include "check/check.h"

#include <inttypes.h>
#include <stdio.h>

/* A report as text. */
struct outcome {
	char *aspects[ASPECT_COUNT];
	size_t heap;
};

static struct outcome outcome;
static unsigned expectations, failures;

static const char *separator(FILE *file)
{
	return ftell(file) ? ", " : "";
}

static void print_findings(FILE *file, const struct report *report)
{
	vector_each(finding, &report->findings) {
		if ((*finding)->kind == FINDING_BAD_ENDING)
			continue;
		fprintf(file, "%s%s %s %s", separator(file), severity_name((*finding)->severity),
			finding_kind_name((*finding)->kind), blame_name((*finding)->blame));
		if ((*finding)->count > 1)
			fprintf(file, " x%" PRIu64, (*finding)->count);
	}
}

static void print_causes(FILE *file, const struct report *report)
{
	vector_each(finding, &report->findings)
		if ((*finding)->kind != FINDING_BAD_ENDING)
			fprintf(file, "%s%s", separator(file), cause_table[(*finding)->cause].name);
}

static void print_bad_endings(FILE *file, const struct report *report)
{
	vector_each(finding, &report->findings)
		if ((*finding)->kind == FINDING_BAD_ENDING)
			fprintf(file, "%s%s", separator(file), cause_table[(*finding)->cause].name);
}

static void print_text(FILE *file, const struct report *report)
{
	vector_each(finding, &report->findings) {
		fprintf(file, "\n    %s", (*finding)->summary.text);
		vector_each(line, &(*finding)->evidence)
			fprintf(file, "\n      %s", *line);
		fprintf(file, "\n      %s", (*finding)->advice.text);
	}
}

static void print_payloads(FILE *file, const struct report *report)
{
	fprintf(file, "%" PRIu64 " %" PRIu64 " %" PRIu64, report->tally.verified,
		report->tally.mismatched, tally_unverified(&report->tally));
}

static void print_unverified(FILE *file, const struct report *report)
{
	for (enum unverified reason = 0; reason < UNVERIFIED_COUNT; reason++)
		if (report->tally.unverified[reason])
			fprintf(file, "%s%" PRIu64 " %s", separator(file),
				report->tally.unverified[reason], unverified_text(reason));
}

static void print_damage(FILE *file, const struct report *report)
{
	vector_each(finding, &report->findings)
		if ((*finding)->kind == FINDING_DATA_MISMATCH)
			fprintf(file, "%s%s at %" PRIu64, separator(file),
				nature_name((*finding)->nature), (*finding)->offset);
}

static void print_standstill(FILE *file, const struct report *report)
{
	vector_each(standing, &report->standstill) {
		fprintf(file, "%s%s", separator(file), standing->state);
		if (standing->on >= 0)
			fprintf(file, " for %" PRId64, standing->on);
	}
}

static void print_runs(FILE *file, const struct report *report)
{
	vector_each(run, &report->runs)
		fprintf(file, "%s%zu", ftell(file) ? " " : "", *run);
}

static const struct {
	const char *name;
	void (*print)(FILE *file, const struct report *report);
	bool in_part;
} aspects[ASPECT_COUNT] = {
	[ASPECT_FINDINGS] = {"findings", print_findings, false},
	[ASPECT_CAUSES] = {"causes", print_causes, false},
	[ASPECT_BAD_ENDINGS] = {"bad endings", print_bad_endings, false},
	[ASPECT_TEXT] = {"text", print_text, true},
	[ASPECT_PAYLOADS] = {"payloads", print_payloads, false},
	[ASPECT_UNVERIFIED] = {"unverified", print_unverified, true},
	[ASPECT_DAMAGE] = {"damage", print_damage, false},
	[ASPECT_STANDSTILL] = {"standstill", print_standstill, false},
	[ASPECT_RUNS] = {"runs", print_runs, false},
};

static void outcome_free(struct outcome *known)
{
	for (enum aspect aspect = 0; aspect < ASPECT_COUNT; aspect++)
		free(known->aspects[aspect]);
	*known = (struct outcome){0};
}

static void outcome_print(const struct outcome *known)
{
	for (enum aspect aspect = 0; aspect < ASPECT_COUNT; aspect++)
		if (*known->aspects[aspect])
			printf("  %s: %s\n", aspects[aspect].name, known->aspects[aspect]);
}

static struct outcome check_with(struct check_request request)
{
	struct outcome found;
	struct tapeset set;
	struct report report;

	tapes_open(request.set = &set);
	heap_watch();
	check_run(&request, &report);
	found.heap = heap_peak();
	for (enum aspect aspect = 0; aspect < ASPECT_COUNT; aspect++) {
		size_t size;
		FILE *file = open_memstream(&found.aspects[aspect], &size);

		aspects[aspect].print(file, &report);
		fclose(file);
	}
	report_free(&report);
	tapeset_close(&set);
	return found;
}

static bool outcomes_agree(const struct outcome *first, const struct outcome *second)
{
	for (enum aspect aspect = 0; aspect < ASPECT_COUNT; aspect++)
		if (strcmp(first->aspects[aspect], second->aspects[aspect]) != 0)
			return false;
	return true;
}

static void look_on(void *self, const struct model *model, const struct record *record)
{
	(void)self, (void)model, (void)record;
}

static const struct observer onlooker = {.record = look_on};

/* Ways to check, none of which may change a report. */
static const struct {
	const char *name;
	struct check_request request;
} ways[] = {
	{"as usual", {0}},
	{"with shuffled rules", {.shuffle = 1}},
	{"on one thread", {.threads = 1}},
	{"on three threads, in short batches", {.threads = 3, .batch = 7}},
	{"record by record", {.guest = {&onlooker, NULL}}},
};

/* Every test's tapes are checked here. */
static void check_in_every_way(const char *file, int line)
{
	outcome_free(&outcome);
	outcome = check_with(ways->request);
	for (size_t i = 1; i < countof(ways); i++) {
		struct outcome other = check_with(ways[i].request);

		if (!outcomes_agree(&outcome, &other)) {
			failures++;
			printf("%s:%d: checked %s, the report is\n", file, line, ways->name);
			outcome_print(&outcome);
			printf("and checked %s, it is\n", ways[i].name);
			outcome_print(&other);
		}
		outcome_free(&other);
	}
}

static void start_expectation(const char *file, int line)
{
	expectations++;
	if (tapes_finish())
		check_in_every_way(file, line);
}

void expect_at(const char *file, int line, enum aspect aspect, const char *wanted)
{
	start_expectation(file, line);

	const char *found = outcome.aspects[aspect];

	if (aspects[aspect].in_part ? strstr(found, wanted) != NULL : !strcmp(found, wanted))
		return;
	failures++;
	printf("%s:%d: expected %s '%s', and the report is\n", file, line, aspects[aspect].name,
	       wanted);
	outcome_print(&outcome);
}

void expect_no_text_at(const char *file, int line, const char *part)
{
	start_expectation(file, line);
	if (!strstr(outcome.aspects[ASPECT_TEXT], part))
		return;
	failures++;
	printf("%s:%d: expected no text '%s', and the report is\n", file, line, part);
	outcome_print(&outcome);
}

void expect_heap_at(const char *file, int line, size_t most)
{
	start_expectation(file, line);
	if (outcome.heap && outcome.heap < most)
		return;
	failures++;
	printf("%s:%d: expected a heap below %zu B, and it grew by %zu B\n", file, line, most,
	       outcome.heap);
}

bool expect_finish(void)
{
	bool unchecked = tapes_finish(), passed = expectations && !failures && !unchecked;

	if (unchecked || !expectations)
		printf("nothing was expected of the last run\n");
	outcome_free(&outcome);
	tapes_free();
	expectations = failures = 0;
	return passed;
}
