/* What counts as the same failure, between a recording and its replay or its excerpt. */
#include "check/identity.h"
#include "tests/format/expect.h"

static struct finding *add(struct report *report, enum cause cause, enum blame blame,
			   enum call call)
{
	struct finding *finding =
		report_add(report, &(struct claim){cause, .blame = blame, .key = call});

	finding->calls[AS_TRANSMIT] = (struct role_call){true, .call = call};
	return finding;
}

static void mention(struct finding *finding, size_t process, enum call call)
{
	vector_push(&finding->mentions, (struct mention){.process = process, .call = call});
}

static void cause_and_calls_count(void)
{
	struct report whole = {0}, other = {0};
	const struct finding *aim = add(&whole, CAUSE_NO_COMPLETION, BLAME_PROVIDER, CALL_TSEND);

	add(&other, CAUSE_NO_RECEIVE, BLAME_PROVIDER, CALL_TSEND);
	add(&other, CAUSE_NO_COMPLETION, BLAME_PROVIDER, CALL_WRITE);
	EXPECT(!report_find_same(&other, aim));
	EXPECT(add(&other, CAUSE_NO_COMPLETION, BLAME_UNKNOWN, CALL_TSEND) ==
	       report_find_same(&other, aim));
	EXPECT(!report_find_like(&other, aim));
	report_free(&whole);
	report_free(&other);
}

static void a_write_is_the_same_whatever_showed_it(void)
{
	struct report recorded = {0}, replayed = {0};
	struct finding *seen = add(&recorded, CAUSE_WRITE_DIFFERS, BLAME_UNKNOWN, CALL_WRITE),
		       *told = add(&replayed, CAUSE_WRITE_DIFFERS, BLAME_UNKNOWN, CALL_WRITE);

	told->calls[AS_RECEIVE] = (struct role_call){true, .call = CALL_TRECV};
	EXPECT(is_same_failure(seen, told));
	seen->calls[AS_RECEIVE] = (struct role_call){true, .call = CALL_RECV};
	EXPECT(!is_same_failure(seen, told));
	report_free(&recorded);
	report_free(&replayed);
}

static void either_end_may_read_its_error_first(void)
{
	struct report recorded = {0}, replayed = {0};

	add(&recorded, CAUSE_OTHER_ERROR, BLAME_UNKNOWN, CALL_SEND)->severity = SEVERITY_ERROR;
	add(&recorded, CAUSE_OTHER_ERROR, BLAME_UNKNOWN, CALL_RECV)->severity = SEVERITY_NOTE;
	add(&replayed, CAUSE_OTHER_ERROR, BLAME_UNKNOWN, CALL_RECV)->severity = SEVERITY_ERROR;
	EXPECT(!ends_have_traded_places(&recorded, &replayed));
	add(&replayed, CAUSE_OTHER_ERROR, BLAME_UNKNOWN, CALL_SEND)->severity = SEVERITY_NOTE;
	EXPECT(ends_have_traded_places(&recorded, &replayed));
	report_free(&recorded);
	report_free(&replayed);
}

static void a_cut_keeps_both_ends_and_the_posts(void)
{
	struct report whole = {0}, cut = {0};
	struct finding *aim = add(&whole, CAUSE_NO_PROGRESS, BLAME_APPLICATION, CALL_TSEND),
		       *kept = add(&cut, CAUSE_NO_PROGRESS, BLAME_APPLICATION, CALL_TSEND);

	mention(aim, 0, CALL_TSEND);
	mention(aim, 1, CALL_TRECV);
	mention(kept, 0, CALL_TSEND);
	mention(kept, 1, CALL_CQ_READ);
	EXPECT(!report_find_like(&cut, aim));
	kept->mentions.items[1] = (struct mention){.process = 0, .call = CALL_TRECV};
	EXPECT(!report_find_like(&cut, aim));
	kept->mentions.items[1].process = 1;
	EXPECT(report_find_like(&cut, aim) == kept);
	report_free(&whole);
	report_free(&cut);
}

static void blame_changes_only_on_evidence(void)
{
	static const struct {
		enum cause cause;
		enum blame recorded, replayed, wanted;
		bool injected;
	} rows[] = {
		{CAUSE_IN_CALL, BLAME_UNKNOWN, BLAME_UNKNOWN, BLAME_PROVIDER, false},
		{CAUSE_IN_CALL, BLAME_APPLICATION, BLAME_UNKNOWN, BLAME_APPLICATION, false},
		{CAUSE_MESSAGE_DIFFERS, BLAME_UNKNOWN, BLAME_PROVIDER, BLAME_PROVIDER, false},
		{CAUSE_MESSAGE_DIFFERS, BLAME_UNKNOWN, BLAME_PROVIDER, BLAME_UNKNOWN, true},
		{CAUSE_NO_PROGRESS, BLAME_UNKNOWN, BLAME_APPLICATION, BLAME_UNKNOWN, false},
	};

	for (size_t i = 0; i < countof(rows); i++) {
		struct report recorded = {0}, replayed = {0};
		const struct finding *again =
			add(&replayed, rows[i].cause, rows[i].replayed, CALL_SEND);

		add(&recorded, rows[i].cause, rows[i].recorded, CALL_SEND);
		report_carry_blame(&replayed, &recorded, rows[i].injected);
		EXPECT(again->blame == rows[i].wanted);
		EXPECT(again->evidence.count == (rows[i].wanted != rows[i].recorded));
		report_free(&recorded);
		report_free(&replayed);
	}
}

int main(void)
{
	cause_and_calls_count();
	either_end_may_read_its_error_first();
	a_write_is_the_same_whatever_showed_it();
	a_cut_keeps_both_ends_and_the_posts();
	blame_changes_only_on_evidence();
	return 0;
}
