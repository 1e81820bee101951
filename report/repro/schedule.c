/*
 * Words the steps in their order. While a rank waits, it polls what its script polls at that time:
 * a program that polled everything would hide many failures.
 */
#include <sys/param.h>

#include "report/repro/phases.h"

#define LONGEST_PAUSE (500 * MILLISECOND)
/* The polls at the edges of a pause are those that waited for the traffic around it. */
#define EDGE (200 * MICROSECOND)

/* Messages are counted apart, since either kind of entry can overtake the other. */
enum tally_of { OF_TRANSMITS, OF_MESSAGES, OF_BOTH };

static uint64_t polled_in(const struct program *program, const struct rank *rank, int64_t start,
			  int64_t end)
{
	uint64_t queues = 0;

	vector_each(kept, &program->steps) {
		const struct step *step = &kept->step;

		if (step->time > end)
			break;
		if (step->kind != STEP_POLL || kept->rank != rank ||
		    (step->until < start && !record_unfinished(step->record)))
			continue;

		const struct declared *polled = map_get(&rank->objects, step->queue);

		queues |= polled ? polled->queues : 0;
	}
	return queues;
}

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

	if (!strcmp(last->text, texts[kind]) && last->numbers.items[0] == index)
		last->numbers.items[1] = count;
	else
		listing_add(&rank->listing, NUMBERS(index, count), "%s", texts[kind]);
}

static void word_wait(struct rank *rank, const struct step *step)
{
	enum tally_of kind = step->wait.what == AWAIT_MESSAGE ? OF_MESSAGES : OF_TRANSMITS;
	uint64_t *awaited = awaited_in(rank, step->queue);

	awaited[kind] = step->wait.count ? step->wait.count : awaited[kind] + 1;
	/* An entry with an error, of a peek, or without its context does not show its kind. */
	rank->has_unclear_entries |= step->wait.failed || step->wait.what == AWAIT_STRAY;
	if (rank->has_unclear_entries)
		add_await(rank, step->queue, OF_BOTH, awaited[OF_TRANSMITS] + awaited[OF_MESSAGES]);
	else
		add_await(rank, step->queue, kind, awaited[kind]);
	if (step->wait.checks_data)
		listing_add(&rank->listing, NUMBERS(step->wait.data), "expect_data($);");
}

static void word_check(struct rank *rank, const struct write_check *check)
{
	listing_add(&rank->listing,
		    NUMBERS(index_in(rank, ARRAY_REGION, check->address.extent),
			    check->address.offset, check->len, seed_of(check->label)),
		    "expect_written(memory[#] + #, #, #);");
}

static void word_step(struct program *program, const struct kept_step *kept)
{
	const struct step *step = &kept->step;
	const char *evidence = evidence_of(program, kept->rank->index, step->time);

	if (evidence && step->kind != STEP_CHECK)
		listing_comment(&kept->rank->listing, "In the failure: ", evidence);
	kept->rank->has_unclear_entries |= step->kind == STEP_POST && step->post.finds_message;
	switch (step->kind) {
	case STEP_CALL:
	case STEP_FATAL_CALL:
	case STEP_POST:
	case STEP_FAILED_POST:
		program->dialect->wordings[step->record->call].word(program, kept);
		break;
	case STEP_WAIT:
		word_wait(kept->rank, step);
		break;
	case STEP_CHECK:
		word_check(kept->rank, step->check);
		break;
	case STEP_POLL:		/* it is part of the waits and meetings around it */
	case STEP_UNREPLAYABLE: /* it has been refused */
		break;
	}
}

static bool is_in_phase(const struct kept_step *kept)
{
	return kept->section == SECTION_TRAFFIC && kept->step.kind != STEP_POLL &&
	       kept->step.time != END_OF_RUN;
}

static void set_polling(struct program *program, struct rank *rank, uint64_t queues)
{
	if (queues != rank->polling)
		listing_add(&rank->listing, NULL, "polling = %s;", say_queues(program, queues));
	rank->polling = queues;
}

/* In a long program a rank polls the same queues for a whole phase. */
static void word_phase(struct program *program, struct rank *rank, const struct phase_steps *phase)
{
	const struct kept_step *own_last = phase->last;
	int64_t since = phase->first->step.time, end = phase->last->step.time;

	while (own_last > phase->first && (!is_in_phase(own_last) || own_last->rank != rank))
		own_last--;
	if (is_long(program) && own_last->rank == rank)
		set_polling(program, rank, polled_in(program, rank, since, own_last->step.time));
	for (const struct kept_step *kept = phase->first; kept <= own_last; kept++) {
		const struct step *step = &kept->step;

		if (!is_in_phase(kept) || kept->rank != rank)
			continue;
		if (!is_long(program) && step->kind == STEP_WAIT)
			set_polling(program, rank,
				    polled_in(program, rank, since, step->time) &
					    ~declared_object(rank, step->queue)->queues);
		word_step(program, kept);
		since = step->time;
	}
	if (!is_long(program) && since < end)
		set_polling(program, rank, polled_in(program, rank, since + 1, end));
}

static void word_meeting(struct program *program, struct rank *rank, int64_t start, int64_t end)
{
	int64_t edge = MIN(EDGE, (end - start) / 2);

	listing_add(&rank->listing,
		    NUMBERS((uint64_t)(MIN(end - start, LONGEST_PAUSE) / MILLISECOND)),
		    "meet(~, %s);",
		    say_queues(program, polled_in(program, rank, start + edge, end - edge)));
}

static void word_ending(struct program *program, struct rank *rank, int64_t time)
{
	uint64_t polled = polled_in(program, rank, time + EDGE, END_OF_RUN);

	if (rank->missing.count) {
		set_polling(program, rank, polled);
		listing_comment(&rank->listing, "", "In the recording, this never came.");
	}
	map_each(slot, &rank->missing) {
		const uint64_t *awaited = awaited_in(rank, slot->key);

		add_await(rank, slot->key, OF_BOTH,
			  awaited[OF_TRANSMITS] + awaited[OF_MESSAGES] + *(uint64_t *)slot->value);
	}
	listing_add(&rank->listing, NULL, "finish(%s);", say_queues(program, polled));
	vector_each(kept, &program->steps)
		if (kept->rank == rank && kept->step.time == END_OF_RUN)
			word_step(program, kept);
}

static void word_traffic(struct program *program)
{
	struct phase_steps phase = {.latest =
					    allocate(program->ranks.count, sizeof(struct latest))};

	vector_each(kept, &program->steps) {
		if (!is_in_phase(kept))
			continue;
		if (phase_ends_before(program, &phase, kept)) {
			vector_each(rank, &program->ranks) {
				word_phase(program, rank, &phase);
				word_meeting(program, rank, phase.last->step.time, kept->step.time);
			}
			phase_clear(program, &phase);
		}
		phase_add(program, &phase, kept);
	}
	vector_each(rank, &program->ranks) {
		if (phase.last)
			word_phase(program, rank, &phase);
		word_ending(program, rank, phase.last ? phase.last->step.time : 0);
	}
	vector_free(&phase.checks);
	free(phase.latest);
}

static void word_section(struct program *program, enum section section)
{
	vector_each(kept, &program->steps)
		if (kept->section == section)
			word_step(program, kept);
}

static void add_to_all(struct program *program, const char *text)
{
	vector_each(rank, &program->ranks)
		listing_add(&rank->listing, NULL, "%s", text);
}

void schedule(struct program *program)
{
	vector_each(rank, &program->ranks)
		failure_word_start(program, &rank->listing);
	word_section(program, SECTION_OPENING);
	word_section(program, SECTION_REGISTERING);
	add_to_all(program, "swap_cards();");
	word_section(program, SECTION_CONNECTING);
	add_to_all(program, "meet(0, 0);");
	add_to_all(program, "");
	word_traffic(program);
}
