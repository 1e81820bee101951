/* table_test MANUAL: the tables of kinds and causes are whole, and a report loses no claim. */
#include "check/report.h"
#include "tests/format/expect.h"

#include <stdio.h>

static bool has_line_starting(const char *path, const char *start)
{
	FILE *file = fopen(path, "r");
	char line[1024];
	bool found = false;

	EXPECT(file);
	while (!found && fgets(line, sizeof(line), file))
		found = !strncmp(line, start, strlen(start));
	fclose(file);
	if (!found)
		printf("%s has no line that starts with %s\n", path, start);
	return found;
}

static void causes_are_distinct_and_listed(const char *manual)
{
	uint64_t kinds = 0;

	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
		const struct cause_info *own = &cause_table[cause];

		kinds |= UINT64_C(1) << own->kind;
		EXPECT(has_line_starting(
			manual,
			phrase("| `%s` | `%s` |", finding_kind_name(own->kind), own->name).text));
		for (const struct cause_info *other = &cause_table[CAUSE_NONE + 1]; other < own;
		     other++)
			EXPECT(other->kind != own->kind || strcmp(other->name, own->name) != 0);
	}
	EXPECT(kinds == KIND(KIND_COUNT) - 1);
}

static void flood_hides_no_other_cause(void)
{
	enum { FLOOD = 3000 };
	struct report report = {0};
	uint64_t counted = 0, remainders = 0;

	for (uint64_t key = 0; key < FLOOD; key++)
		report_add(&report, &(struct claim){CAUSE_TRUNCATED, .key = key});
	report_add(&report, &(struct claim){CAUSE_TRUNCATED, .key = 0});
	EXPECT(report.findings.items[0]->count == 2);
	EXPECT(report_add(&report, &(struct claim){CAUSE_TIMED_OUT, .key = 1}));
	EXPECT(report_add(&report, &(struct claim){CAUSE_TIMED_OUT, .key = 2}));
	report_sort(&report);
	vector_each(finding, &report.findings) {
		counted += (*finding)->count;
		remainders += (*finding)->evidence.count &&
			      strstr((*finding)->evidence.items[0], "counts the rest");
	}
	EXPECT(counted == FLOOD + 3 && remainders == 1);
	report_free(&report);
}

static void subject_is_explained_only_as_the_table_says(void)
{
	struct subject send = {SUBJECT_OPERATION, 1, 7, 0}, object = {SUBJECT_OBJECT, 1, 7, 0};
	struct report report = {0};

	report_add(&report, &(struct claim){CAUSE_NEVER_ARRIVED, .subjects = {send}});
	EXPECT(report_names(&report, kinds_explaining(FINDING_STALL), send));
	EXPECT(!report_names(&report, kinds_explaining(FINDING_STALL), object));
	EXPECT(!report_names(&report, kinds_explaining(FINDING_RMA_RANGE), send));
	report_free(&report);
}

int main(int count, char **arguments)
{
	EXPECT(count == 2);
	causes_are_distinct_and_listed(arguments[1]);
	flood_hides_no_other_cause();
	subject_is_explained_only_as_the_table_says();
	return 0;
}
