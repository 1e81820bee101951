#include "cli/output.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Further findings get their first line only, so that the likeliest cause stays on the screen. */
enum { FINDINGS_IN_FULL = 3, FINDINGS_LISTED = 12 };

static const char *colour(const char *code)
{
	return isatty(STDOUT_FILENO) && !getenv("NO_COLOR") ? code : "";
}

/* Breaks at spaces to fit a terminal. In a file or a pipe, a line stays whole for grep. */
static void print_wrapped(int column, const char *text)
{
	struct winsize terminal = {0};
	int width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) || !terminal.ws_col
			    ? INT_MAX
			    : terminal.ws_col;

	for (const char *word = text; *word;) {
		int length = (int)strcspn(word, " ");

		if (word > text && column + 1 + length >= width)
			column = printf("\n    ") - 1;
		else if (word > text)
			column += printf(" ");
		column += printf("%.*s", length, word);
		word += length + (word[length] == ' ');
	}
	putchar('\n');
}

static void print_finding(const struct finding *finding, bool in_full)
{
	static const char *const colours[] = {"\033[1;31m", "\033[1;33m", "\033[1m"};
	struct phrase title = phrase("%s: %s", severity_name(finding->severity),
				     finding_kind_name(finding->kind));

	if (finding->count > 1)
		phrase_add(&title, " (%" PRIu64 " times)", finding->count);
	printf("%s%s%s: ", colour(colours[finding->severity]), title.text, colour("\033[0m"));
	print_wrapped((int)(strlen(title.text) + strlen(": ")), finding->summary.text);
	if (!in_full)
		return;
	vector_each(line, &finding->evidence)
		print_wrapped(printf("  - "), *line);
	print_wrapped(printf("  Blame: %s. ", blame_name(finding->blame)), finding->advice.text);
	putchar('\n');
}

static void print_tally(const struct report *report)
{
	const struct tally *tally = &report->tally;

	printf("%s, %s; payloads: %" PRIu64 " verified, %" PRIu64 " mismatched, %" PRIu64
	       " unverified\n",
	       phrase_count(report->processes, "process", "processes").text,
	       phrase_count(tally->operations, "operation", "operations").text, tally->verified,
	       tally->mismatched, tally_unverified(tally));
	for (enum excuse excuse = 0; excuse < EXCUSE_COUNT; excuse++)
		if (tally->unverified[excuse])
			printf("  %" PRIu64 " unverified: %s\n", tally->unverified[excuse],
			       excuse_text(excuse));
}

void print_report(const struct report *report)
{
	size_t count = report->findings.count;

	for (size_t i = 0; i < count && i < FINDINGS_LISTED; i++)
		print_finding(report->findings.items[i], i < FINDINGS_IN_FULL);
	if (count > FINDINGS_IN_FULL)
		printf("--json gives all %zu findings with their evidence.\n\n", count);
	print_tally(report);
	if (!report_has_errors(report))
		puts("No errors found.");
}

json_t *json_text(const char *text)
{
	char *clean = text_copy(text, strlen(text));
	json_t *value = json_string(clean);

	free(clean);
	return value;
}

static json_t *finding_to_json(const struct finding *finding)
{
	json_t *evidence = json_array();

	vector_each(line, &finding->evidence)
		json_array_append_new(evidence, json_text(*line));

	json_t *object = json_pack(
		"{ss ss sI ss so so so}", "kind", finding_kind_name(finding->kind), "severity",
		severity_name(finding->severity), "count", (json_int_t)finding->count, "blame",
		blame_name(finding->blame), "summary", json_text(finding->summary.text), "evidence",
		evidence, "advice", json_text(finding->advice.text));

	if (finding->kind == FINDING_DATA_MISMATCH)
		json_object_update_new(object,
				       json_pack("{ss sI}", "nature", nature_name(finding->nature),
						 "offset", (json_int_t)finding->offset));
	return object;
}

json_t *report_to_json(const struct report *report)
{
	const struct tally *tally = &report->tally;
	json_t *findings = json_array(), *reasons = json_object();

	vector_each(finding, &report->findings)
		json_array_append_new(findings, finding_to_json(*finding));
	for (enum excuse excuse = 0; excuse < EXCUSE_COUNT; excuse++)
		if (tally->unverified[excuse])
			json_object_set_new(reasons, excuse_text(excuse),
					    json_integer((json_int_t)tally->unverified[excuse]));
	return json_pack("{sI sI s{sI sI sI} so so}", "processes", (json_int_t)report->processes,
			 "operations", (json_int_t)tally->operations, "payloads", "verified",
			 (json_int_t)tally->verified, "mismatched", (json_int_t)tally->mismatched,
			 "unverified", (json_int_t)tally_unverified(tally), "unverified_reasons",
			 reasons, "findings", findings);
}

void print_json(json_t *value, bool one_line)
{
	json_dumpf(value, stdout,
		   JSON_REAL_PRECISION(13) | (one_line ? JSON_COMPACT : JSON_INDENT(2)));
	putchar('\n');
	json_decref(value);
}
