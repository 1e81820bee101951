#include "check/rules/unannounced.h"

const char *nature_adjective(enum nature nature)
{
	return (const char *[]){"wrong", "stale", "corrupt"}[nature];
}

void tell_what_stands_there(struct inquiry *inquiry, struct finding *finding,
			    const struct mismatch *mismatch)
{
	if (mismatch->stands_there)
		finding_add(finding, "in its place stand the bytes of %s",
			    say_post(inquiry, mismatch->stands_there).text);
	else if (mismatch->sent_before)
		finding_add(
			finding,
			"in its place stand the bytes that were sent from the same buffer at %s",
			say_moment(mismatch->sent_before).text);
	else if (mismatch->previous_content)
		finding_add(finding, "in its place stands what the buffer held before");
	else if (mismatch->zeros)
		finding_add(finding, "in its place stand zeros%s",
			    mismatch->nature == NATURE_STALE
				    ? ", as in memory that was never written"
				    : "");
}

struct phrase advice_to_report(const struct operation *operation)
{
	return phrase(
		"Send the maintainers of %s a bundle (fabtape bundle), and until they mend it, "
		"try another provider or version.",
		operation->endpoint->grant.provider);
}

struct phrase imitation_of(const struct mismatch *mismatch)
{
	const struct operation *operation = mismatch->operation;
	bool is_late = mismatch->witness < WITNESS_SNAPSHOT && mismatch->nature != NATURE_CORRUPT;

	if (operation->action == ACTION_READ || mismatch->is_older_write)
		return (struct phrase){{0}};
	if (operation->action == ACTION_WRITE && is_late)
		return phrase("late-tail:offset=%" PRIu64, mismatch->offset);
	return phrase("corrupt:call=%s,size=%" PRIu64 ",offset=%" PRIu64,
		      call_table[operation->origin.call].row, operation->len, mismatch->offset);
}

static void tell_witness(struct inquiry *inquiry, struct finding *finding,
			 const struct mismatch *mismatch)
{
	bool reads = mismatch->operation->action == ACTION_READ;
	struct phrase place = say_bad_place(mismatch), what;

	if (mismatch->told_by) {
		finding_add(finding, "%s; it brought other bytes, from %s of the write",
			    say_post(inquiry, mismatch->told_by).text, place.text);
		return;
	}
	if (mismatch->witness == WITNESS_READBACK)
		what = phrase("the recorder read it %s, and got other bytes",
			      reads ? "again" : "back");
	else if (mismatch->arrival)
		what = phrase("its memory held other bytes when a message pointed there");
	else
		what = phrase("its memory held other bytes %s%s",
			      reads ? "when it registered the region, and the same " : "",
			      mismatch->occasion == OCCASION_CLOSE ? "when it closed the region"
								   : "when it ended");
	phrase_add(&what, ", from %s", place.text);
	finding_add(finding, "%s", say_event(inquiry, &mismatch->seen, what.text).text);
}

/* If the second write was in order, it is the read that came too early. */
static void report_older_write(struct inquiry *inquiry, const struct mismatch *mismatch)
{
	const struct operation *write = mismatch->operation, *older = mismatch->stands_there;
	bool among_writes = write->overtakable && older;
	const struct operation *first = among_writes ? older : write,
			       *second = among_writes ? write : mismatch->told_by;
	struct finding *finding =
		report_add(inquiry->report,
			   &(struct claim){CAUSE_OLDER_WRITE,
					   mismatch->certainty ? SEVERITY_WARNING : SEVERITY_ERROR,
					   BLAME_APPLICATION, mismatch->seen.time,
					   key_of_origin(inquiry, &second->origin),
					   .calls = {&second->origin}, .earlier = &first->origin});

	if (!finding)
		return;
	finding->nature = NATURE_STALE;
	finding->offset = mismatch->offset;
	finding->summary =
		phrase("%s %s %s over %s, %s", say_process(inquiry, mismatch->seen.process).text,
		       mismatch->witness == WITNESS_SNAPSHOT ? "was left with" : "read back",
		       older ? "the older of two writes" : "what was there before its write",
		       write->endpoint->grant.provider,
		       among_writes ? "which nothing ordered"
				    : "with a read that nothing ordered behind it");
	if (older)
		finding_add(finding, "%s", say_post(inquiry, older).text);
	finding_add(finding, "%s", say_post(inquiry, write).text);
	tell_witness(inquiry, finding, mismatch);
	if (older)
		finding_add(finding, "those are the bytes of the first write");
	finding_add(finding, "%s", say_lack_of_order(first, second).text);
	finding->advice = phrase("%s", wording_for(write->endpoint)->order_advice);
}

static enum cause cause_of(const struct mismatch *mismatch)
{
	if (mismatch->operation->action == ACTION_READ ||
	    (mismatch->told_by && mismatch->certainty == CERTAINTY_FULL))
		return CAUSE_READ_DIFFERS;
	return !mismatch->promise && mismatch->nature == NATURE_STALE ? CAUSE_WRITE_OVERTAKEN
								      : CAUSE_WRITE_DIFFERS;
}

static enum blame blame_of(const struct mismatch *mismatch)
{
	return mismatch->certainty == CERTAINTY_FULL && mismatch->witness == WITNESS_READBACK &&
			       (mismatch->source != SOURCE_UNKNOWN ||
				mismatch->operation->action == ACTION_READ)
		       ? BLAME_PROVIDER
		       : BLAME_UNKNOWN;
}

static void weigh(struct inquiry *inquiry, struct finding *finding, const struct mismatch *mismatch)
{
	const struct operation *operation = mismatch->operation;
	struct phrase target = say_process(inquiry, operation->target->opened.process);

	finding->weight = mismatch->some_blocks_right;
	if (finding->cause == CAUSE_WRITE_OVERTAKEN)
		finding_add(finding, "%s",
			    wording_for(operation->endpoint)->completed_is_not_landed);
	if (mismatch->certainty != CERTAINTY_FULL && !operation->label)
		finding_add(finding, "this is no error, for %s may have stored there itself",
			    target.text);
	else if (mismatch->witness == WITNESS_READBACK)
		finding_add(finding,
			    "%s cannot have stored there: its only thread was inside one call",
			    target.text);
	if (finding->blame == BLAME_PROVIDER)
		finding->advice = advice_to_report(operation);
	else if (finding->cause == CAUSE_WRITE_OVERTAKEN)
		finding->advice = phrase("%s", wording_for(operation->endpoint)->hazard_advice);
	else
		finding->advice =
			phrase("If %s does not store there, and the source stays as it is, the "
			       "provider is "
			       "at fault. %s",
			       target.text,
			       operation->origin.process->reads_back
				       ? "A replay has no such stores, and would settle it."
				       : "To see each write as it lands, record with --readback.");
}

void report_unannounced(struct inquiry *inquiry, const struct mismatch *mismatch)
{
	if (mismatch->is_older_write) {
		report_older_write(inquiry, mismatch);
		return;
	}

	const struct operation *operation = mismatch->operation;
	enum cause cause = cause_of(mismatch);
	const struct operation *about =
		cause == CAUSE_READ_DIFFERS && mismatch->told_by ? mismatch->told_by : operation;
	const struct arrival *arrival = mismatch->arrival;
	bool is_certain = mismatch->certainty == CERTAINTY_FULL;
	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){cause, is_certain ? SEVERITY_ERROR : SEVERITY_WARNING,
				blame_of(mismatch), mismatch->seen.time,
				hash_pair(key_of_origin(inquiry, &about->origin),
					  mismatch->some_blocks_right),
				.is_guess = mismatch->certainty == CERTAINTY_SUSPECT,
				.calls = {&about->origin, arrival && arrival->receive
								  ? &arrival->receive->origin
								  : NULL},
				.announcement = arrival && arrival->send != operation
							? &arrival->send->origin
							: NULL});

	if (!finding)
		return;
	finding->nature = mismatch->nature;
	finding->offset = mismatch->offset;
	finding->imitation = imitation_of(mismatch);
	finding->summary = phrase(
		"%s %s %s data in a %s of %" PRIu64 " B over %s, starting at %s",
		say_process(inquiry, about->action == ACTION_READ ? about->origin.process
								  : about->target->opened.process)
			.text,
		is_certain ? "got" : "may have got", nature_adjective(mismatch->nature),
		action_name(about->action), about->len, operation->endpoint->grant.provider,
		say_bad_place(mismatch).text);
	finding_add(finding, "%s", say_post(inquiry, operation).text);
	tell_witness(inquiry, finding, mismatch);
	if (operation->action == ACTION_WRITE)
		tell_what_stands_there(inquiry, finding, mismatch);
	if (mismatch->some_blocks_right)
		finding_add(finding, "other blocks of it are right");
	weigh(inquiry, finding, mismatch);
}
