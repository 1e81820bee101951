#include "check/report.h"

#include <stdarg.h>
#include <stdio.h>

/* Further causes of one kind are counted with its first. */
enum { MAX_FINDINGS = 1000 };

static const char *const kind_names[] = {
#define X(id, name) name,
	FINDING_KINDS(X)
#undef X
};

const char *finding_kind_name(enum finding_kind kind)
{
	return kind_names[kind];
}

enum finding_kind finding_kind_named(const char *name)
{
	enum finding_kind kind = 0;

	while (kind < FINDING_KIND_COUNT && strcmp(name, kind_names[kind]) != 0)
		kind++;
	return kind;
}

const char *severity_name(enum severity severity)
{
	return (const char *[]){"error", "warning", "note"}[severity];
}

struct phrase finding_key(const struct finding *finding)
{
	return phrase("%s:%s", severity_name(finding->severity), finding_kind_name(finding->kind));
}

const char *blame_name(enum blame blame)
{
	return (const char *[]){"unknown", "application", "provider", "system"}[blame];
}

const char *nature_name(enum nature nature)
{
	return (const char *[]){"unknown", "stale", "corrupt"}[nature];
}

const char *excuse_text(enum excuse excuse)
{
	static const char *const texts[EXCUSE_COUNT] = {
		[EXCUSE_UNFINISHED] = "never seen to arrive",
		[EXCUSE_NO_SUMS] = "recorded without checksums",
		[EXCUSE_UNREADABLE] = "not in readable host memory",
		[EXCUSE_AMBIGUOUS] = "the completion did not identify one buffer",
		[EXCUSE_DEFERRED] = "triggered, so read later than posted",
		[EXCUSE_SCATTERED] = "in too many pieces",
		[EXCUSE_NO_TAPE] = "the other end is on no tape",
		[EXCUSE_NO_LENGTH] = "the receiver was not told the length",
		[EXCUSE_SILENT] = "received without a completion",
		[EXCUSE_DISCARDED] = "truncated or discarded",
		[EXCUSE_FAILED] = "the operation failed",
		[EXCUSE_RACE] = "another operation raced with it",
		[EXCUSE_UNSURE] = "the evidence allows another explanation",
		[EXCUSE_UNANNOUNCED] = "a write that no message pointed to",
		[EXCUSE_UNKNOWN_CONTENT] = "a read of memory whose content is not known",
		[EXCUSE_TOO_LATE] = "the program knew that it was over before it could be summed",
		[EXCUSE_NOT_LOOKED_AT] = "its target's memory could not be looked at",
	};

	return texts[excuse];
}

uint64_t tally_unverified(const struct tally *tally)
{
	uint64_t total = 0;

	for (size_t i = 0; i < EXCUSE_COUNT; i++)
		total += tally->unverified[i];
	return total;
}

struct finding *report_add(struct report *report, enum finding_kind kind, uint64_t key,
			   enum severity severity, enum blame blame, int64_t time)
{
	key = hash_pair(hash_pair(kind, severity),
			report->findings.count < MAX_FINDINGS ? hash_pair(key, blame) : 0);

	struct finding *finding = map_obtain(&report->by_key, key, sizeof(*finding));

	report->being_written = finding->count++ ? NULL : finding;
	if (!report->being_written)
		return NULL;
	finding->kind = kind;
	finding->severity = severity;
	finding->blame = blame;
	finding->time = time;
	vector_push(&report->findings, finding);
	return finding;
}

void finding_add(struct finding *finding, const char *pattern, ...)
{
	char line[2 * sizeof(struct phrase)];
	va_list arguments;

	va_start(arguments, pattern);
	vsnprintf(line, sizeof(line), pattern, arguments);
	va_end(arguments);
	vector_push(&finding->evidence, text_copy(line, strlen(line)));
}

static int rank_of(const struct finding *finding)
{
	return finding->kind == FINDING_SETUP_FAILURE ? -2
	       : finding->leads			      ? -1
						      : (int)finding->severity;
}

static int by_importance(const void *a, const void *b)
{
	const struct finding *first = *(struct finding *const *)a,
			     *second = *(struct finding *const *)b;

	if (rank_of(first) != rank_of(second))
		return ORDER(rank_of(first), rank_of(second));
	if (first->kind != second->kind)
		return ORDER(first->kind, second->kind);
	if (!first->blame != !second->blame && first->kind != FINDING_BANDWIDTH_ANOMALY)
		return first->blame ? -1 : 1;
	if (first->weight != second->weight)
		return ORDER(second->weight, first->weight);
	return ORDER(first->time, second->time);
}

void report_sort(struct report *report)
{
	vector_sort(&report->findings, by_importance);
	/* A sentence may have been cut in the middle of a character. */
	vector_each(finding, &report->findings) {
		text_sanitize((*finding)->summary.text, strlen((*finding)->summary.text));
		text_sanitize((*finding)->advice.text, strlen((*finding)->advice.text));
	}
}

bool report_has(const struct report *report, enum finding_kind kind, enum severity least)
{
	vector_each(finding, &report->findings)
		if ((*finding)->kind == kind && (*finding)->severity <= least)
			return true;
	return false;
}

bool report_has_errors(const struct report *report)
{
	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
		if (report_has(report, kind, SEVERITY_ERROR))
			return true;
	return false;
}

static void free_evidence(struct finding *finding)
{
	vector_each(line, &finding->evidence)
		free(*line);
	vector_free(&finding->evidence);
	vector_free(&finding->mentions);
}

void report_remove(struct report *report, size_t index)
{
	struct finding **at = &report->findings.items[index];

	free_evidence(*at);
	memmove(at, at + 1, (--report->findings.count - index) * sizeof(struct finding *));
}

void report_free(struct report *report)
{
	vector_each(finding, &report->findings)
		free_evidence(*finding);
	vector_each(standing, &report->standstill) {
		free(standing->name);
		free(standing->awaits);
		free(standing->site);
	}
	vector_free(&report->standstill);
	vector_free(&report->runs);
	traffic_free(&report->traffic);
	vector_free(&report->findings);
	map_free(&report->by_key, free);
}
