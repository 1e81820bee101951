#include "check/identity.h"

/* Nothing is left of the program's buffers in a replay, so these then rule it out. */
static bool hangs_on_buffers(const struct finding *finding)
{
	return finding->cause == CAUSE_IN_CALL || finding->kind == FINDING_LOST_MESSAGE ||
	       (finding->kind == FINDING_DATA_MISMATCH &&
		finding->cause != CAUSE_STALE_REGISTRATION);
}

/* A replay polls where the program blocked, and a wait's last poll may be of any of its queues. */
static bool is_same_call(const struct role_call *a, const struct role_call *b, enum call_role role)
{
	return a->present == b->present && (!a->present || role == AS_WAIT || a->call == b->call);
}

/* A hazard is the same failure as the harm that it does. */
static enum cause harm_of(enum cause cause)
{
	return cause == CAUSE_FLAG_UNORDERED	  ? CAUSE_WRITE_OVERTAKEN
	       : cause == CAUSE_OVERLAP_UNORDERED ? CAUSE_OLDER_WRITE
						  : cause;
}

/* A damaged write is the same whether a message, a snapshot or a readback has shown it. */
static bool is_witness_of_one(const struct finding *a, const struct finding *b, enum call_role role)
{
	return a->cause == CAUSE_WRITE_DIFFERS && role != AS_TRANSMIT &&
	       a->calls[role].present != b->calls[role].present;
}

bool is_same_failure(const struct finding *a, const struct finding *b)
{
	for (enum call_role role = 0; role < CALL_ROLE_COUNT; role++)
		if (!is_same_call(&a->calls[role], &b->calls[role], role) &&
		    !is_witness_of_one(a, b, role))
			return false;
	return harm_of(a->cause) == harm_of(b->cause);
}

struct finding *report_find_same(const struct report *report, const struct finding *finding)
{
	struct finding *found = NULL;

	vector_each(other, &report->findings)
		if (is_same_failure(*other, finding) &&
		    (!found || (*other)->severity < found->severity))
			found = *other;
	return found;
}

static bool names_call(const struct finding *finding, enum call call)
{
	vector_each(mention, &finding->mentions)
		if (mention->call == call)
			return true;
	return false;
}

static bool names_both_ends(const struct finding *finding)
{
	vector_each(mention, &finding->mentions)
		if (mention->process != finding->mentions.items->process)
			return true;
	return false;
}

static bool keeps_evidence(const struct finding *cut, const struct finding *whole)
{
	vector_each(mention, &whole->mentions)
		if (call_posts(mention->call) && !mention->is_last_act &&
		    !names_call(cut, mention->call))
			return false;
	return names_both_ends(cut) || !names_both_ends(whole);
}

struct finding *report_find_like(const struct report *report, const struct finding *finding)
{
	vector_each(other, &report->findings)
		if (is_same_failure(*other, finding) && (*other)->severity == finding->severity &&
		    ((*other)->blame == finding->blame ||
		     ((*other)->blame == BLAME_PROVIDER && may_convict_provider(finding))) &&
		    keeps_evidence(*other, finding))
			return *other;
	return NULL;
}

bool may_convict_provider(const struct finding *finding)
{
	return finding->blame == BLAME_PROVIDER ||
	       (finding->blame == BLAME_UNKNOWN && hangs_on_buffers(finding));
}

static void convict_provider(struct finding *finding)
{
	finding_add(finding, "the recording left the blame open; that it came back with the "
			     "replay's own buffers rules the program out");
	if (finding->blame != BLAME_PROVIDER)
		finding->advice = phrase("Report it to the provider, with a bundle.");
	finding->blame = BLAME_PROVIDER;
}

bool is_to_be_reproduced(const struct finding *recorded)
{
	return recorded->severity == SEVERITY_ERROR || recorded->is_guess ||
	       recorded->kind == FINDING_DATA_MISMATCH;
}

/* These are errors by how the program fared, which a replay's own pace and ending cannot show. */
static bool takes_severity(const struct finding *finding, const struct finding *first)
{
	return finding->severity == SEVERITY_WARNING &&
	       (finding->kind == FINDING_STALL || finding->kind == FINDING_DATA_MISMATCH) &&
	       (first->severity == SEVERITY_ERROR || first->is_guess);
}

void report_carry_blame(struct report *replayed, const struct report *recorded, bool injected)
{
	bool promoted = false;

	vector_each(each, &replayed->findings) {
		struct finding *finding = *each;
		const struct finding *first = report_find_same(recorded, finding);

		if (first && takes_severity(finding, first)) {
			finding->severity = SEVERITY_ERROR;
			finding_add(
				finding,
				"it is an error here because the recorded run failed of the same");
			promoted = true;
		}
		if (!first || first->severity != finding->severity)
			continue;
		if (!injected && first->blame == BLAME_UNKNOWN && hangs_on_buffers(first) &&
		    (finding->blame == BLAME_PROVIDER || finding->kind == FINDING_CRASH)) {
			convict_provider(finding);
		} else if (finding->blame != first->blame) {
			finding->blame = first->blame;
			finding->advice = first->advice;
		}
	}
	if (promoted)
		report_sort(replayed);
}

/* Both ends of a connection read an error, and the one that read it first is the report's error. */
bool ends_have_traded_places(const struct report *recorded, const struct report *replayed)
{
	bool came_back = false, is_known = false;

	vector_each(finding, &replayed->findings) {
		const struct finding *first = report_find_same(recorded, *finding);

		if (!first || first->kind != FINDING_ERROR_COMPLETION)
			continue;
		came_back |= first->severity == SEVERITY_ERROR;
		is_known |= (*finding)->severity == SEVERITY_ERROR;
	}
	return came_back && is_known;
}
