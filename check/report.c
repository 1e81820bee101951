#include "check/report.h"

#include <stdarg.h>
#include <stdio.h>

/* A hostile tape could ask for any number. The rest are counted in one more, which says so. */
enum { MAX_PER_CAUSE = 1000 };

const char *call_role_name(enum call_role role)
{
	return (const char *[]){
		"transmit", "receive", "wait", "setup", "announcement", "earlier"}[role];
}

const char *severity_name(enum severity severity)
{
	return (const char *[]){[SEVERITY_ERROR] = "error", "warning", "note"}[severity];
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

const char *unverified_text(enum unverified reason)
{
	static const char *const texts[UNVERIFIED_COUNT] = {
		[UNVERIFIED_UNFINISHED] = "never seen to arrive",
		[UNVERIFIED_NO_SUMS] = "recorded without checksums",
		[UNVERIFIED_UNREADABLE] = "not in readable host memory",
		[UNVERIFIED_AMBIGUOUS] = "the completion did not identify one buffer",
		[UNVERIFIED_DEFERRED] = "triggered, so read later than posted",
		[UNVERIFIED_SCATTERED] = "in too many pieces",
		[UNVERIFIED_NO_TAPE] = "the other end is on no tape",
		[UNVERIFIED_NO_LENGTH] = "the receiver was not told the length",
		[UNVERIFIED_SILENT] = "received without a completion",
		[UNVERIFIED_DISCARDED] = "truncated or discarded",
		[UNVERIFIED_FAILED] = "the operation failed",
		[UNVERIFIED_RACE] = "another operation raced with it",
		[UNVERIFIED_UNSURE] = "the evidence allows another explanation",
		[UNVERIFIED_UNANNOUNCED] =
			"a write whose place was not summed while it stood there",
		[UNVERIFIED_UNKNOWN_CONTENT] = "a read of memory whose content is not known",
		[UNVERIFIED_TOO_LATE] =
			"the program knew that it was over before it could be summed",
		[UNVERIFIED_NOT_LOOKED_AT] = "its target's memory could not be looked at",
		[UNVERIFIED_CROWDED] = "too many messages lay unmatched to try them all",
		[UNVERIFIED_MAY_BE_STORED] =
			"other bytes were there, which its target may have stored",
		[UNVERIFIED_NOT_READ_BACK] = "it could not be read back safely, or in time",
	};

	return texts[reason];
}

const char *tally_remedy(const struct tally *tally)
{
	static const char readback[] = "fabtape record --readback verifies writes and reads";
	static const char *const remedies[UNVERIFIED_COUNT] = {
		[UNVERIFIED_NO_SUMS] = "record without --payload none to verify them",
		[UNVERIFIED_NO_TAPE] = "record every process, and check all tapes together",
		[UNVERIFIED_UNANNOUNCED] = readback,
		[UNVERIFIED_UNKNOWN_CONTENT] = readback,
		[UNVERIFIED_NOT_LOOKED_AT] = readback,
		[UNVERIFIED_SILENT] = readback};
	enum unverified most = 0;

	if (tally_unverified(tally) <= tally->verified + tally->mismatched)
		return NULL;
	for (enum unverified reason = 0; reason < UNVERIFIED_COUNT; reason++)
		most = tally->unverified[reason] > tally->unverified[most] ? reason : most;
	if (most == UNVERIFIED_UNFINISHED)
		return NULL;
	return remedies[most] ? remedies[most]
			      : "fabtape replay sends the same traffic with bytes that it knows";
}

uint64_t tally_unverified(const struct tally *tally)
{
	uint64_t total = 0;

	for (size_t i = 0; i < UNVERIFIED_COUNT; i++)
		total += tally->unverified[i];
	return total;
}

void report_add_subject(struct report *report, enum finding_kind kind, struct subject subject)
{
	if (subject.kind)
		*(uint64_t *)map_obtain(&report->subjects, subject_key(subject),
					sizeof(uint64_t)) |= UINT64_C(1) << kind;
}

bool report_names(const struct report *report, uint64_t kinds, struct subject subject)
{
	const uint64_t *naming =
		report->subjects.count ? map_get(&report->subjects, subject_key(subject)) : NULL;

	return naming && *naming & kinds;
}

static enum severity severity_of(const struct claim *claim)
{
	return claim->severity ? claim->severity
			       : kind_table[cause_table[claim->cause].kind].severity;
}

static uint64_t key_of(const struct report *report, const struct claim *claim)
{
	uint64_t remainder = hash_pair(hash_pair(claim->cause, severity_of(claim)),
				       claim->blame * 2 + claim->is_guess);
	uint64_t own = hash_pair(remainder, claim->key);

	return report->per_cause[claim->cause] < MAX_PER_CAUSE || map_get(&report->by_key, own)
		       ? own
		       : remainder;
}

struct finding *report_find(const struct report *report, const struct claim *claim)
{
	return map_get(&report->by_key, key_of(report, claim));
}

static enum call_role role_of(enum call call)
{
	enum action action = call_table[call].action;

	if (call_posts(call))
		return action == ACTION_RECEIVE ? AS_RECEIVE : AS_TRANSMIT;
	return action == ACTION_POLL || action == ACTION_COMPLETION || action == ACTION_EVENT
		       ? AS_WAIT
		       : AS_SETUP;
}

void finding_give_role(struct finding *finding, enum call_role role, const struct origin *origin)
{
	if (origin && !finding->calls[role].present)
		finding->calls[role] = (struct role_call){
			true, origin->call, origin->process->index, origin->site, origin->time};
}

static void identify(struct finding *finding, const struct claim *claim)
{
	finding->kind = cause_table[claim->cause].kind;
	finding->cause = claim->cause;
	for (size_t i = 0; i < countof(claim->calls); i++)
		if (claim->calls[i])
			finding_give_role(finding, role_of(claim->calls[i]->call), claim->calls[i]);
	finding_give_role(finding, AS_ANNOUNCEMENT, claim->announcement);
	finding_give_role(finding, AS_EARLIER, claim->earlier);
	memcpy(finding->subjects, claim->subjects, sizeof(finding->subjects));
}

static void add_sighting(struct report *report, struct finding *finding, const struct claim *claim)
{
	size_t process =
		claim->calls[0] ? claim->calls[0]->process->index : claim->subjects[0].process;

	if (claim->calls[0] || claim->subjects[0].kind)
		*(struct sighting *)map_obtain(
			&report->sightings, hash_pair((uintptr_t)finding, process),
			sizeof(struct sighting)) = (struct sighting){finding, process};
}

struct finding *report_add(struct report *report, const struct claim *claim)
{
	enum finding_kind kind = cause_table[claim->cause].kind;
	struct finding *finding =
		map_obtain(&report->by_key, key_of(report, claim), sizeof(*finding));

	for (size_t i = 0; i < MAX_SUBJECTS; i++)
		report_add_subject(report, kind, claim->subjects[i]);
	add_sighting(report, finding, claim);
	report->being_written = finding->count ? NULL : finding;
	finding->count += claim->count ? claim->count : 1;
	if (!report->being_written)
		return NULL;
	identify(finding, claim);
	finding->serial = report->findings.count;
	finding->is_remainder = report->per_cause[claim->cause]++ >= MAX_PER_CAUSE;
	finding->severity = severity_of(claim);
	finding->blame = claim->blame;
	finding->is_guess = claim->is_guess;
	finding->time = claim->time;
	finding->waited = kind_table[kind].needs_waits == NEEDS_WAITS_ALWAYS ||
			  (kind_table[kind].needs_waits == NEEDS_WAITS_IF_ERROR &&
			   finding->severity == SEVERITY_ERROR);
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
	if (first->time != second->time)
		return ORDER(first->time, second->time);
	return ORDER(first->serial, second->serial);
}

/* A program aborts over what it has found, so the errors that came first go first. */
static void put_symptoms_after_causes(struct report *report)
{
	struct finding **findings = report->findings.items;

	for (size_t at = report->findings.count; at--;) {
		struct finding *symptom = findings[at];
		size_t last = at;

		for (size_t i = at + 1; symptom->is_symptom && i < report->findings.count; i++)
			if (findings[i]->severity == SEVERITY_ERROR && !findings[i]->is_symptom &&
			    findings[i]->time <= symptom->time)
				last = i;
		memmove(findings + at, findings + at + 1, (last - at) * sizeof(struct finding *));
		findings[last] = symptom;
	}
}

void report_sort(struct report *report)
{
	vector_sort(&report->findings, by_importance);
	put_symptoms_after_causes(report);
	vector_each(finding, &report->findings) {
		if ((*finding)->is_remainder)
			finding_add(*finding,
				    "only %d findings of one cause are told apart, and this one "
				    "counts the rest",
				    MAX_PER_CAUSE);
		/* A sentence may have been cut in the middle of a character. */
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
		free(standing->call);
		free(standing->place);
	}
	vector_free(&report->standstill);
	vector_free(&report->runs);
	vector_free(&report->unseen);
	traffic_free(&report->traffic);
	symbols_free(&report->symbols);
	vector_free(&report->findings);
	map_free(&report->by_key, free);
	map_free(&report->subjects, free);
	map_free(&report->sightings, free);
	vector_free(&report->fatal_calls);
}
