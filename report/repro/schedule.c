/*
 * A phase is a burst of traffic. Between phases all ranks meet, and each polls what it polled in
 * the recording: a program that polled everything would hide many failures.
 */
#include <sys/param.h>

#include "base/message.h"
#include "format/names.h"
#include "report/repro/program.h"

#define SHORTEST_PAUSE MILLISECOND
/* In a long listing, the shorter ones are mostly the scheduler's, and would break its loops. */
#define SHORTEST_PAUSE_AMONG_MANY (5 * MILLISECOND)
#define LONGEST_PAUSE (500 * MILLISECOND)
/* The polls at the edges of a pause are those that waited for the traffic around it. */
#define EDGE (200 * MICROSECOND)

enum { MAX_QUEUES = 64, MANY_POSTS = 200 };

const char *program_evidence(const struct program *program, const struct process *process,
			     int64_t time)
{
	const struct finding *finding = program->finding;

	if (finding)
		vector_each(mention, &finding->mentions)
			if (mention->process == process->index && mention->time == time &&
			    mention->line < finding->evidence.count)
				return finding->evidence.items[mention->line];
	return NULL;
}

uint64_t program_index(struct program *program, const struct process *process, enum shelf shelf,
		       uint64_t id)
{
	struct map *indexes = &program->ranks[process->index].indexes[shelf];

	if (!map_get(indexes, id))
		map_put(indexes, id, (void *)(indexes->count + 1));
	if (shelf == SHELF_QUEUE && indexes->count > MAX_QUEUES)
		die("a C file can have %d queues in a process; send a bundle", MAX_QUEUES);
	return (uintptr_t)map_get(indexes, id) - 1;
}

uint64_t index_of(struct program *program, const struct object *object, enum shelf shelf)
{
	if (!object)
		die("the tapes use an object that they never open; a C file needs the whole "
		    "set-up");
	return program_index(program, object->opened.process, shelf, object->id);
}

static uint64_t offset_of(const struct program *program, const struct step *step)
{
	return step->offset -
	       ((const struct extent *)map_get(&program->extents, (uintptr_t)step->region))->start;
}

void add_remote(struct program *program, struct statement *statement, const struct step *step,
		const char *between)
{
	if (!step->region) {
		statement_add(statement, phrase("0%s0xbad", between).text, NULL);
		return;
	}

	uint64_t rank = step->region->opened.process->index,
		 index = index_of(program, step->region, SHELF_REGION);

	statement_add(statement,
		      phrase("cards[#].window[#].addr + #%scards[#].window[#].key%s", between,
			     step->wrong_key ? " + 0x100" : "")
			      .text,
		      NUMBERS(rank, index, offset_of(program, step), rank, index));
}

struct phrase say_constant(enum role role, uint64_t value)
{
	struct phrase names = name_value(role, value), text = {{0}};

	for (char *rest, *name = strtok_r(names.text, "|", &rest); name;
	     name = strtok_r(NULL, "|", &rest))
		phrase_add(&text, "%s%s", text.text[0] ? " | " : "", name);
	return text;
}

static struct phrase say_queues(uint64_t queues)
{
	struct phrase text = {{0}};

	for (; queues; queues &= queues - 1)
		phrase_add(&text, "%sQ(%d)", text.text[0] ? " | " : "", __builtin_ctzll(queues));
	return text.text[0] ? text : phrase("0");
}

static uint64_t polled_in(struct program *program, size_t rank, struct spell period)
{
	uint64_t queues = 0;

	vector_each(step, &program->steps) {
		if (step->time > period.end)
			break;
		if (step->kind == STEP_POLL && step->object && step->process->index == rank &&
		    step->until >= period.start)
			queues |= UINT64_C(1) << index_of(program, step->object, SHELF_QUEUE);
	}
	return queues;
}

static void add_await(struct program *program, const struct object *queue, uint64_t more,
		      uint64_t total)
{
	struct rank *rank = &program->ranks[queue->opened.process->index];
	struct statement *last =
		&rank->listing.statements.items[rank->listing.statements.count - 1];
	uint64_t *awaited = map_obtain(&rank->awaited, queue->id, sizeof(*awaited)),
		 index = index_of(program, queue, SHELF_QUEUE);

	*awaited = total ? total : *awaited + more;
	if (!strcmp(last->text.text, "await(#, #);") && last->numbers[0] == index)
		last->numbers[1] = *awaited;
	else
		listing_add(&rank->listing, "await(#, #);", NUMBERS(index, *awaited));
}

static void word_step(struct program *program, const struct step *step)
{
	const char *evidence = program_evidence(program, step->process, step->time);
	struct listing *listing = listing_of(program, step);

	if (evidence && step->kind != STEP_DATA && step->kind != STEP_WRITTEN)
		listing_comment(listing, phrase("In the failure: %s", evidence).text);
	if (step->kind == STEP_CALL)
		program->dialect->word(program, step);
	else if (step->kind == STEP_ENTRY)
		add_await(program, step->object, 1, step->value);
	else if (step->kind == STEP_DATA)
		listing_add(listing, "expect_data($);", NUMBERS(step->value));
	else
		listing_add(listing, "expect_written(memory[#] + #, #, #);",
			    NUMBERS(index_of(program, step->region, SHELF_REGION),
				    offset_of(program, step), step->len, step->value));
}

static bool is_traffic(const struct step *step)
{
	return step->act == ACT_TRAFFIC && step->kind != STEP_POLL;
}

static void set_habit(struct program *program, size_t index, uint64_t habit)
{
	struct rank *rank = &program->ranks[index];

	if (habit != rank->habit)
		listing_add(&rank->listing, phrase("habit = %s;", say_queues(habit).text).text,
			    NULL);
	rank->habit = habit;
}

static bool is_long(const struct program *program)
{
	return program->posts.count > MANY_POSTS;
}

/* In a long listing a rank has one habit for a phase, or its statements would not fold into loops.
 */
static void word_phase(struct program *program, const struct step *first, const struct step *last)
{
	for (size_t rank = 0; rank < model_size(program->model); rank++) {
		const struct step *own_last = last;
		int64_t since = first->time;

		while (own_last > first &&
		       (!is_traffic(own_last) || own_last->process->index != rank))
			own_last--;
		if (is_long(program) && own_last->process->index == rank)
			set_habit(program, rank,
				  polled_in(program, rank, (struct spell){since, own_last->time}));
		for (const struct step *step = first; step <= own_last; step++) {
			if (!is_traffic(step) || step->process->index != rank)
				continue;
			if (!is_long(program) && step->kind == STEP_ENTRY)
				set_habit(program, rank,
					  polled_in(program, rank,
						    (struct spell){since, step->time}) &
						  ~(UINT64_C(1) << index_of(program, step->object,
									    SHELF_QUEUE)));
			word_step(program, step);
			since = step->time;
		}
		if (!is_long(program) && since < last->time)
			set_habit(program, rank,
				  polled_in(program, rank, (struct spell){since + 1, last->time}));
	}
}

static void word_pause(struct program *program, struct spell pause)
{
	uint64_t milliseconds =
		(uint64_t)(MIN(pause.end - pause.start, LONGEST_PAUSE) / MILLISECOND);
	int64_t edge = MIN(EDGE, (pause.end - pause.start) / 2);

	for (size_t rank = 0; rank < model_size(program->model); rank++) {
		uint64_t polled = polled_in(program, rank,
					    (struct spell){pause.start + edge, pause.end - edge});

		listing_add(&program->ranks[rank].listing,
			    phrase("meet(~, %s);", say_queues(polled).text).text,
			    NUMBERS(milliseconds));
	}
}

static void word_ending(struct program *program, int64_t time)
{
	for (size_t i = 0; i < model_size(program->model); i++) {
		struct rank *rank = &program->ranks[i];
		uint64_t polled = polled_in(program, i, (struct spell){time + EDGE, NEVER});

		if (rank->owed.count) {
			set_habit(program, i, polled);
			listing_comment(&rank->listing, "In the recording, this never came.");
		}
		map_each(slot, &rank->owed)
			add_await(program,
				  map_get(&program->model->processes[i].objects, slot->key),
				  *(uint64_t *)slot->value, 0);
		listing_add(&rank->listing, phrase("finish(%s);", say_queues(polled).text).text,
			    NULL);
	}
}

static void word_traffic(struct program *program)
{

	const struct step *first = NULL, *last = NULL;
	int64_t shortest = is_long(program) ? SHORTEST_PAUSE_AMONG_MANY : SHORTEST_PAUSE;

	vector_each(step, &program->steps) {
		if (!is_traffic(step))
			continue;
		if (last && (step->after_barrier || step->time - last->time >= shortest)) {
			word_phase(program, first, last);
			word_pause(program, (struct spell){last->time, step->time});
			first = NULL;
		}
		first = first ? first : step;
		last = step;
	}
	if (last)
		word_phase(program, first, last);
	word_ending(program, last ? last->time : 0);
}

static void add_to_all(struct program *program, const char *text)
{
	for (size_t rank = 0; rank < model_size(program->model); rank++)
		listing_add(&program->ranks[rank].listing, text, NULL);
}

static void word_act(struct program *program, enum act act, bool regions)
{
	vector_each(step, &program->steps)
		if (step->act == act && step->kind == STEP_CALL &&
		    (call_table[step->record->call].action == ACTION_REGISTER) == regions)
			word_step(program, step);
}

static int by_time(const void *a, const void *b)
{
	const struct step *first = a, *second = b;

	return first->time != second->time ? ORDER(first->time, second->time)
					   : ORDER(first->order, second->order);
}

void schedule(struct program *program)
{
	const struct finding *finding = program->finding;

	vector_sort(&program->steps, by_time);
	if (finding && finding->kind == FINDING_SETUP_FAILURE)
		add_to_all(program, "trouble_status = FAILED;");
	if (finding && finding->kind == FINDING_STALL && finding->blame == BLAME_APPLICATION)
		add_to_all(program, "strict = 1;");
	if (finding && finding->kind == FINDING_COMPLETION_MISMATCH &&
	    finding->mentions.count == 1 && program->dialect == &ofi_dialect)
		add_to_all(program, "contexts_matter = 1;");
	/* Some providers bind a region to an endpoint, so regions come last. */
	word_act(program, ACT_OPENING, false);
	word_act(program, ACT_OPENING, true);
	add_to_all(program, "swap_cards();");
	word_act(program, ACT_CONNECTING, false);
	add_to_all(program, "meet(0, 0);");
	add_to_all(program, "");
	word_traffic(program);
}
