#include "check/rules/rules.h"

#include "format/hash.h"
#include "format/names.h"
#include <sys/param.h>

/* The tapes of a replay have the index of their recording as their rank. */
static const struct tapeset *naming_set(const struct inquiry *inquiry,
					const struct process *process, size_t *index)
{
	uint64_t rank = process->tape->process->rank;
	bool replayed = inquiry->recording && rank < inquiry->recording->tapes.count;

	*index = replayed ? rank : process->index;
	return replayed ? inquiry->recording : inquiry->set;
}

struct phrase say_process(const struct inquiry *inquiry, const struct process *process)
{
	size_t index;
	const struct tapeset *set = naming_set(inquiry, process, &index);

	return tapeset_label(set, index);
}

struct phrase say_moment(int64_t time)
{
	return phrase("%.6f s", (double)time / SECOND);
}

const struct user_place *place_of_origin(const struct inquiry *inquiry, const struct origin *origin)
{
	size_t index;
	const struct tapeset *set = naming_set(inquiry, origin->process, &index);

	return symbols_place(inquiry->symbols, set->tapes.items[index], origin->site);
}

const char *say_site(struct inquiry *inquiry, const struct origin *origin)
{
	return place_of_origin(inquiry, origin)->site;
}

bool is_in_library(const struct inquiry *inquiry, const struct origin *origin)
{
	return place_of_origin(inquiry, origin)->in_library;
}

struct phrase say_event(struct inquiry *inquiry, const struct origin *origin, const char *what)
{
	const char *site = say_site(inquiry, origin);
	struct finding *finding = inquiry->report->being_written;

	if (finding)
		vector_push(&finding->mentions,
			    (struct mention){finding->evidence.count, origin->process->index,
					     origin->call, origin->time,
					     .place = place_of_origin(inquiry, origin)});
	return phrase("%s at %s: %s%s%s", say_process(inquiry, origin->process).text,
		      say_moment(origin->time).text, what, *site ? ", in " : "", site);
}

static struct phrase say_call(enum call call)
{
	const char *variant = strchr(call_table[call].row, '/');

	return variant ? phrase("%s (%s)", call_table[call].name, variant + 1)
		       : phrase("%s", call_table[call].name);
}

struct phrase say_operation(const struct inquiry *inquiry, const struct operation *operation)
{
	struct phrase text = say_call(operation->origin.call);

	phrase_add(&text, " of %" PRIu64 " B", operation->len);

	if (operation->tagged)
		phrase_add(&text, " with tag 0x%" PRIx64, operation->tag);
	if (operation->tagged && operation->ignore)
		phrase_add(&text, " ignoring 0x%" PRIx64, operation->ignore);
	if (operation->has_data)
		phrase_add(&text, " with data 0x%" PRIx64, operation->data);
	if (operation->target)
		phrase_add(&text, " %s %s", operation->action == ACTION_READ ? "from" : "to",
			   say_process(inquiry, operation->target->opened.process).text);
	if (operation->region)
		phrase_add(&text, " at 0x%" PRIx64, operation->local);
	if (!operation->signalled)
		phrase_add(&text, "%s", wording_for(operation->endpoint)->unsignalled);
	if (operation->delivery_complete)
		phrase_add(&text, "%s", wording_for(operation->endpoint)->delivery_complete);
	return text;
}

struct phrase say_post(struct inquiry *inquiry, const struct operation *operation)
{
	return say_event(inquiry, &operation->origin, say_operation(inquiry, operation).text);
}

struct phrase say_bad_place(const struct mismatch *mismatch)
{
	if (mismatch->offset == mismatch->block_end)
		return phrase("byte %" PRIu64, mismatch->offset);
	return phrase("the block of bytes %" PRIu64 " to %" PRIu64, mismatch->offset,
		      mismatch->block_end - 1);
}

struct phrase say_lack_of_order(const struct operation *first, const struct operation *second)
{
	const struct api_wording *wording = wording_for(first->endpoint);
	struct phrase text =
		phrase("%s", first->completed > second->origin.time
				     ? "the second was posted before the first was known to be over"
				     : wording->completed_is_not_landed);

	enum relation relation = !modifies_target(first)   ? WRITE_AFTER_READ
				 : modifies_target(second) ? WRITE_AFTER_WRITE
							   : READ_AFTER_WRITE;
	const struct order *order = &first->endpoint->grant.order;

	if (first->endpoint != second->endpoint)
		phrase_add(&text, "; no order holds between two endpoints");
	else if (order->among[relation] && order->longest[relation] < MAX(first->len, second->len))
		phrase_add(&text,
			   "; the endpoint keeps that order only up to its %s of %" PRIu64 " B",
			   wording->order_limits[relation], order->longest[relation]);
	else
		phrase_add(&text, "; order between them needs %s", wording->order_needs[relation]);
	return text;
}

struct phrase say_fields(const struct record *record)
{
	const struct shape_info *shape = call_shape(record->call);
	struct phrase text = {{0}};

	for (unsigned place = HEAD_WORDS; place < shape->words; place++)
		if (record_words(record)[place] && call_table[record->call].used >> place & 1 &&
		    shape_field(shape, place)->role != ROLE_OBJECT)
			phrase_add(&text, "%s%s=%s", text.text[0] ? " " : "",
				   shape_field(shape, place)->name, name_field(record, place).text);
	return text;
}

struct phrase say_error(const struct completion_record *entry)
{
	return wording_of(entry->head.call)->say_error(entry);
}

struct phrase say_ending(const struct process *process)
{
	const struct tape *tape = process->tape;
	const char *signal = tape->status ? sigabbrev_np(tape->status) : NULL;

	if (tape->running)
		return phrase("still runs");
	if (tape->last_seen_alive)
		return phrase("still ran when its rings were last copied");
	if (tape->ending == ENDING_SIGNAL && signal)
		return phrase("%s SIG%s", tape_crashed(tape) ? "died of" : "was killed by", signal);
	if (tape->abort && !tape->stopped_by)
		return phrase("called %s with status %d",
			      tape->abort == ABORT_MPI ? "MPI_Abort" : "shmem_global_exit",
			      tape->status);
	if (tape->stopped_by && sigabbrev_np(tape->stopped_by))
		return phrase("exited with status %d on SIG%s", tape->status,
			      sigabbrev_np(tape->stopped_by));
	if (process->killed && process->told_to_stop != NEVER && sigabbrev_np(tape->caught))
		return phrase("was killed after SIG%s", sigabbrev_np(tape->caught));
	if (process->killed)
		return phrase("was killed");
	if (tape->ending == ENDING_EXIT)
		return phrase("exited with status %d", tape->status);
	return phrase(tape->ending == ENDING_EXEC ? "called exec" : "has a tape that stops early");
}

uint64_t key_of_origin(struct inquiry *inquiry, const struct origin *origin)
{
	return hash_pair(origin->call, place_of_origin(inquiry, origin)->key);
}

bool is_whole(const struct process *process)
{
	return process->whole_until == NEVER;
}
