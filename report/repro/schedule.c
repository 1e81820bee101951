/*
 * Words the steps in their order. While a rank waits, it polls what its script polls at that time:
 * a program that polled everything would hide many failures.
 */
#include <sys/param.h>

#include "report/repro/phases.h"

#define LONGEST_PAUSE (500 * MILLISECOND)
/* The polls at the edges of a pause are those that waited for the traffic around it. */
#define EDGE (200 * MICROSECOND)

static bool reads_no_entry(const struct record *poll)
{
	return !as_poll(poll)->count && call_table[poll->call].used & USE(poll, count);
}

static struct polled polled_in(const struct program *program, const struct rank *rank,
			       int64_t start, int64_t end)
{
	struct polled polled = {0};

	if (rank == program->quiet.rank && end >= program->quiet.from &&
	    start < program->quiet.until)
		return polled;
	vector_each(kept, &program->steps) {
		const struct step *step = &kept->step;

		if (step->time > end)
			break;
		if (step->kind != STEP_POLL || kept->rank != rank ||
		    (step->until < start && !record_unfinished(step->record)))
			continue;

		const struct declared *queue = map_get(&rank->objects, step->queue);

		if (queue)
			*(reads_no_entry(step->record) ? &polled.touched : &polled.read) |=
				queue->queues;
	}
	polled.touched &= ~polled.read;
	return polled;
}

/* The polls that follow a stall are those of a program that has given up. */
static struct polled polled_at_end(const struct program *program, const struct rank *rank,
				   int64_t time)
{
	const struct mention *wait =
		is_about(program, FINDING_STALL) ? failure_wait(program) : NULL;
	int64_t end = program->ranks.items[wait ? wait->process : 0].script->end;

	if (!is_about(program, FINDING_STALL) || end - time < 2 * EDGE)
		return polled_in(program, rank, time + EDGE, END_OF_RUN);
	return polled_in(program, rank, time + EDGE, time + (end - time) / 2);
}

static void word_step(struct program *program, const struct kept_step *kept)
{
	const struct step *step = &kept->step;
	const char *evidence = evidence_of(program, kept->rank->index, step->time);

	if (evidence && step->kind != STEP_CHECK)
		listing_comment(&kept->rank->listing, "In the failure: ", evidence);
	kept->rank->has_unclear_entries |= step->kind == STEP_POST && step->post.finds_message;
	kept->rank->open_transmits += step->kind == STEP_POST && step->post.completes &&
				      !step_posts(step, ACTION_RECEIVE);
	if (step->kind == STEP_FAILED_POST)
		word_strictness(kept->rank);
	switch (step->kind) {
	case STEP_CALL:
	case STEP_FATAL_CALL:
	case STEP_POST:
	case STEP_FAILED_POST:
		program->dialect->wordings[step->record->call].word(program, kept);
		break;
	case STEP_WAIT:
		word_wait(program, kept);
		break;
	case STEP_CHECK:
		if (step->check->trigger == TRIGGER_FLAG)
			word_flag(program, kept->rank, &step->check->flag);
		word_check(kept->rank, "expect_written", step->check);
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

static void set_polling(struct program *program, struct rank *rank, struct polled queues)
{
	if (queues.read != rank->polling.read || queues.touched != rank->polling.touched)
		listing_add(&rank->listing, NULL, "polling = %s;", say_queues(program, queues));
	rank->polling = queues;
}

/* A wait adds its own queue. The polls before a post are kept where they may be the point. */
static void word_polls(struct program *program, const struct kept_step *kept, int64_t since)
{
	const struct step *step = &kept->step;
	struct rank *rank = kept->rank;
	struct polled polled = polled_in(program, rank, since, step->time);

	if (step->kind == STEP_WAIT) {
		polled.read &= ~declared_object(rank, step->queue)->queues;
		polled.touched &= ~declared_object(rank, step->queue)->queues;
		set_polling(program, rank, polled);
	} else if (step->kind == STEP_CHECK && step->check->trigger == TRIGGER_FLAG) {
		set_polling(program, rank,
			    polled_in(program, rank, step->time, step->time + MILLISECOND));
	} else if (step->kind == STEP_POST && kept->follows_refusal) {
		set_polling(program, rank, polled);
	} else if (step->kind == STEP_POST && polled.touched) {
		listing_add(&rank->listing, NULL, "poll_around(%s, 0);",
			    say_queues(program, polled));
	}
}

/* A provider may refuse the first post to a peer until it is polled, even if a cut shows no polls.
 */
static void word_first_contact(struct program *program, const struct kept_step *kept)
{
	const struct post_record *post = as_post(kept->step.record);
	struct rank *rank = kept->rank;
	struct polled polled = rank->polling;

	if (map_get(&rank->contacts, hash_pair(post->object, post->peer)))
		return;
	map_put(&rank->contacts, hash_pair(post->object, post->peer), rank);
	polled.read |= declared_object(rank, post->object)->transmit_queues;
	set_polling(program, rank, polled);
}

static bool has_refusal(const struct phase_steps *phase)
{
	for (const struct kept_step *kept = phase->first; kept <= phase->last; kept++)
		if (is_in_phase(kept) && kept->step.kind == STEP_FAILED_POST)
			return true;
	return false;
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
		if (step->kind == STEP_FAILED_POST)
			set_polling(program, rank,
				    polled_in(program, rank, step->time, END_OF_RUN));
		else if (!is_long(program))
			word_polls(program, kept, since);
		if (step->kind == STEP_POST && !step_posts(step, ACTION_RECEIVE))
			word_first_contact(program, kept);
		word_step(program, kept);
		since = step->time;
	}
	if (has_refusal(phase))
		set_polling(program, rank, polled_at_end(program, rank, end));
	else if (!is_long(program))
		set_polling(program, rank, polled_in(program, rank, MIN(since + 1, end), end));
}

static void word_meeting(struct program *program, struct rank *rank, int64_t start, int64_t end)
{
	int64_t edge = MIN(EDGE, (end - start) / 2);

	listing_add(&rank->listing,
		    NUMBERS((uint64_t)(MIN(end - start, LONGEST_PAUSE) / MILLISECOND)),
		    "meet(~, %s);",
		    say_queues(program, polled_in(program, rank, start + edge, end - edge)));
}

static void word_last_waits(struct program *program, struct rank *rank, struct polled polled)
{
	listing_add(&rank->listing, NULL, "meet(0, 0);");
	if (program->finding->cause != CAUSE_CQ_NOT_POLLED)
		map_each(slot, &rank->missing)
			polled.read |= declared_object(rank, slot->key)->queues;
	set_polling(program, rank, polled);
	if (waits_in_vain(rank))
		word_vain_waits(rank);
}

/* The polls of the end start only when all ranks have taken their steps. */
static void word_ending(struct program *program, struct rank *rank, int64_t time)
{
	struct polled polled = polled_at_end(program, rank, time);
	bool has_last_waits = false;

	vector_each(other, &program->ranks)
		has_last_waits |= waits_in_vain(other);
	if (has_last_waits)
		word_last_waits(program, rank, polled);
	/* What crashed a peer may still be on its way. */
	listing_add(&rank->listing, NUMBERS(is_about(program, FINDING_CRASH) ? 1000 : 50),
		    "finish(#, %s);", say_queues(program, polled));
	vector_each(kept, &program->steps) {
		if (kept->rank != rank || kept->section == SECTION_LEFT_OUT)
			continue;
		if (kept->step.time == END_OF_RUN)
			word_step(program, kept);
		else if (kept->step.kind == STEP_POST && !kept->step.post.completes &&
			 is_named(program, kept))
			reads_word_check(program, kept);
	}
}

static void word_traffic(struct program *program)
{
	struct phase_steps phase = {.latest =
					    allocate(program->ranks.count, sizeof(struct latest))};

	vector_each(kept, &program->steps) {
		if (!is_in_phase(kept))
			continue;
		if (phase.first && phase.last && phase_ends_before(program, &phase, kept)) {
			vector_each(rank, &program->ranks) {
				word_phase(program, rank, &phase);
				word_meeting(program, rank, phase.last->step.time, kept->step.time);
			}
			phase_clear(program, &phase);
		}
		phase_add(program, &phase, kept);
	}
	vector_each(rank, &program->ranks) {
		if (phase.first && phase.last)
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
	if (program->dialect->word_start)
		vector_each(rank, &program->ranks)
			program->dialect->word_start(program, &rank->listing);
	word_section(program, SECTION_OPENING);
	word_section(program, SECTION_REGISTERING);
	vector_each(rank, &program->ranks)
		rank->opening_count = rank->listing.statements.count;
	add_to_all(program, "swap_cards();");
	word_section(program, SECTION_CONNECTING);
	add_to_all(program, "meet(0, 0);");
	add_to_all(program, "");
	word_traffic(program);
}
