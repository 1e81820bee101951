#include "check/rules/rules.h"

enum { COMPARISONS_EACH = 4096 };

uint64_t comparisons_allowed(const struct receive_queue *receive_queue)
{
	return (uint64_t)COMPARISONS_EACH *
	       (receive_queue->sends.count + receive_queue->receives.count);
}

void note_limit(struct inquiry *inquiry, const char *what)
{
	struct finding *finding =
		report_add(inquiry->report, &(struct claim){.cause = CAUSE_SEARCH_LIMIT,
							    .severity = SEVERITY_NOTE,
							    .key = inquiry->kind});

	if (!finding)
		return;
	/* These come last in their kind, and in the order of the table. */
	finding->weight = -1 - (int64_t)inquiry->kind;
	finding->summary = phrase("the search for findings of the kind %s was cut short: %s",
				  finding_kind_name(inquiry->kind), what);
	finding->advice = phrase("There may be more than is reported. Record a shorter run.");
}
