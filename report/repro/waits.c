/* Words the waits of a rank: for what came in the recording, and at the end for what did not. */
#include "base/message.h"
#include "report/repro/program.h"

/* Messages are counted apart, since either kind of entry can overtake the other. */
enum tally_of { OF_TRANSMITS, OF_MESSAGES, OF_BOTH };

static uint64_t *awaited_in(struct rank *rank, uint64_t queue)
{
	return map_obtain(&rank->awaited, queue, OF_BOTH * sizeof(uint64_t));
}

static void add_await(struct rank *rank, uint64_t queue, enum tally_of kind, uint64_t count)
{
	static const char *const texts[] = {"await(#, #, TRANSMITS);", "await(#, #, MESSAGES);",
					    "await(#, #, TRANSMITS | MESSAGES);"};
	struct statement *last =
		&rank->listing.statements.items[rank->listing.statements.count - 1];
	uint64_t index = declared_object(rank, queue)->index;

	if (!last->is_comment && !strcmp(last->text, texts[kind]) &&
	    last->numbers.items[0] == index)
		last->numbers.items[1] = count;
	else
		listing_add(&rank->listing, NUMBERS(index, count), "%s", texts[kind]);
}

/* Where data hangs on it, a later transmit that completes first must not stand in for this one. */
static bool is_awaited_by_name(const struct program *program, const struct kept_step *post)
{
	return post && post->rank->open_transmits > 1 && !post->may_fail &&
	       failure_is_of_data(program) &&
	       (step_posts(&post->step, ACTION_WRITE) || step_posts(&post->step, ACTION_READ));
}

void word_wait(struct program *program, const struct kept_step *kept)
{
	const struct step *step = &kept->step;
	struct rank *rank = kept->rank;
	enum tally_of kind = step->wait.what == AWAIT_MESSAGE ? OF_MESSAGES : OF_TRANSMITS;
	uint64_t *awaited = awaited_in(rank, step->queue);
	const struct kept_step *post = step->wait.what == AWAIT_OPERATION
					       ? map_get(&rank->posts, step->wait.operation)
					       : NULL;

	awaited[kind] = step->wait.count ? step->wait.count : awaited[kind] + 1;
	/* An entry with an error, of a peek, or without its context does not show its kind. */
	rank->has_unclear_entries |= step->wait.failed || step->wait.what == AWAIT_STRAY;
	if (step->wait.what == AWAIT_EVENT)
		program->dialect->wordings[step->record->call].word(program, kept);
	else if (is_awaited_by_name(program, post))
		listing_add(&rank->listing,
			    NUMBERS(declared_object(rank, step->queue)->index, post->number),
			    "await_post(#, #);");
	else if (rank->has_unclear_entries)
		add_await(rank, step->queue, OF_BOTH, awaited[OF_TRANSMITS] + awaited[OF_MESSAGES]);
	else
		add_await(rank, step->queue, kind, awaited[kind]);
	if (step->wait.checks_data && is_about(program, FINDING_COMPLETION_MISMATCH))
		listing_add(&rank->listing, NUMBERS(step->wait.data), "expect_data($);");
	if (post) {
		rank->open_transmits--;
		reads_word_check(program, post);
	}
}

void word_check(struct rank *rank, const char *function, const struct write_check *check)
{
	listing_add(&rank->listing,
		    NUMBERS(index_in(rank, ARRAY_REGION, check->address.extent),
			    check->address.offset, check->len, seed_of(check->label)),
		    "%s(memory[#] + #, #, #);", function);
}

static bool is_ever_written(const struct program *program, const struct flag *flag)
{
	vector_each(kept, &program->steps) {
		struct remote_address to = kept->step.post.targets[0];

		if (step_posts(&kept->step, ACTION_WRITE) && to.extent == flag->address.extent &&
		    to.offset < flag->address.offset + flag->len &&
		    flag->address.offset < to.offset + as_post(kept->step.record)->len)
			return true;
	}
	return false;
}

void word_flag(const struct program *program, struct rank *rank, const struct flag *flag)
{
	uint64_t memory = index_in(rank, ARRAY_REGION, flag->address.extent);

	if (flag->is_atomic && is_ever_written(program, flag))
		die("a C file cannot watch a flag that both writes and atomics change; shrink the "
		    "tapes first, or send a bundle");
	if (flag->is_atomic)
		listing_add(&rank->listing, NUMBERS(memory, flag->address.offset),
			    "await_atomic(memory[#] + #);");
	else
		listing_add(&rank->listing,
			    NUMBERS(memory, flag->address.offset, flag->len, seed_of(flag->label)),
			    "await_written(memory[#] + #, #, #);");
}

void word_strictness(struct rank *rank)
{
	listing_comment(
		&rank->listing, "",
		"In the recording, this never ended. No rank polls more than it did there.");
	listing_add(&rank->listing, NULL, "strict = 1;");
}

void word_vain_waits(struct rank *rank)
{
	word_strictness(rank);
	if (rank->unlanded)
		word_check(rank, "await_written", rank->unlanded);
	map_each(slot, &rank->missing) {
		const uint64_t *awaited = awaited_in(rank, slot->key);

		/* A set of queues has no count of its own. */
		if (declared_object(rank, slot->key)->array != ARRAY_QUEUE)
			continue;
		add_await(rank, slot->key, OF_BOTH,
			  awaited[OF_TRANSMITS] + awaited[OF_MESSAGES] + *(uint64_t *)slot->value);
	}
}
