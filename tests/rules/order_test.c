/* order_test TAPES...: the order of the rules changes no report. */
#include "base/message.h"
#include "check/check.h"

#include <inttypes.h>
#include <stdio.h>

enum { SHUFFLES = 16 };

static void describe(FILE *out, const struct finding *finding)
{
	fprintf(out, "%s %s %s %" PRIu64 " %" PRId64 " %d\n%s\n%s\n", finding_key(finding).text,
		cause_table[finding->cause].name, blame_name(finding->blame), finding->count,
		finding->time, finding->waited, finding->summary.text, finding->advice.text);
	vector_each(line, &finding->evidence)
		fprintf(out, "%s\n", *line);
	vector_each(mention, &finding->mentions)
		fprintf(out, "%zu %zu %" PRId64 "\n", mention->line, mention->process,
			mention->time);
}

static char *report_of(char *path, uint64_t shuffle)
{
	struct tapeset set;
	struct report report;
	struct phrase error;
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!tapeset_open(&set, &path, 1, &error))
		die("%s", error.text);
	check_run(&(struct check_request){.set = &set, .shuffle = shuffle}, &report);
	vector_each(finding, &report.findings)
		describe(out, *finding);
	fclose(out);
	report_free(&report);
	tapeset_close(&set);
	return text;
}

int main(int count, char **arguments)
{
	bool found_any = false;

	for (int i = 1; i < count; i++) {
		char *usual = report_of(arguments[i], 0);

		found_any |= *usual != 0;
		for (uint64_t shuffle = 1; shuffle <= SHUFFLES; shuffle++) {
			char *other = report_of(arguments[i], shuffle);

			if (strcmp(usual, other) != 0) {
				printf("%s gives\n%s\nand with shuffle %" PRIu64 "\n%s",
				       arguments[i], usual, shuffle, other);
				exit(1);
			}
			free(other);
		}
		free(usual);
	}
	if (!found_any)
		die("these tapes have no finding to compare");
	return 0;
}
