/* Tells the observers what the two halves have settled. */
#include "check/model/halves.h"

#include "base/message.h"

#include <sys/param.h>

static bool listens(const struct observer *observer, enum notice_kind kind)
{
	const bool has[NOTICE_KINDS] = {
		[NOTICE_OVERWRITTEN] = observer->overwritten,
		[NOTICE_INSERTED] = observer->inserted,
		[NOTICE_POSTED] = observer->posted,
		[NOTICE_CONTEXT_SHARED] = observer->context_shared,
		[NOTICE_COMPLETED] = observer->completed,
		[NOTICE_FAULTED] = observer->faulted,
		[NOTICE_COMPLETED_EARLY] = observer->completed_early,
		[NOTICE_PAIRED] = observer->paired,
		[NOTICE_RECEIVED_LATE] = observer->received_late,
		[NOTICE_MISREPORTED] = observer->misreported,
		[NOTICE_MISMATCHED] = observer->mismatched,
		[NOTICE_SPOILED] = observer->spoiled,
		[NOTICE_JUDGED] = observer->judged,
		[NOTICE_ANNOUNCED] = observer->announced,
		[NOTICE_FLAGGED] = observer->flagged,
		[NOTICE_UNORDERED] = observer->unordered,
	};

	return has[kind];
}

static size_t reserve_memo(struct engine *engine, size_t size)
{
	size_t at = engine->memo_size;

	engine->memo_size += roundup(size, sizeof(uint64_t));
	return at;
}

void model_subscribe(struct model *model, const struct observer *observer, void *self)
{
	struct engine *engine = model->engine;

	if (engine->subscription_count == MAX_SUBSCRIPTIONS)
		die("the model takes at most %d observers", MAX_SUBSCRIPTIONS);

	unsigned index = engine->subscription_count++;

	engine->subscriptions[index].of = (struct subscription){observer, self};
	engine->subscriptions[index].memo_at = reserve_memo(engine, observer->memo_size);
	for (enum notice_kind kind = 0; kind < NOTICE_KINDS; kind++)
		engine->audiences[kind] |= (uint32_t)listens(observer, kind) << index;
	engine->choosy |= (uint32_t)(observer->follows != NULL) << index;
	engine->all_following |= (uint32_t)(observer->record != NULL) << index;
	engine->wants_records |= (uint32_t)(observer->record || observer->rare_record) << index;
	engine->stepwise |= observer->record != NULL;
	engine->keeps_objects |= observer->keeps_objects;
}

void model_attach_meter(struct model *model, struct meter meter)
{
	model->engine->meter = meter;
	model->engine->meter_memo_at = reserve_memo(model->engine, meter.memo_size);
}

/* The memos are the one part of an operation that is not the model's. */
void *operation_memo(const struct model *model, const struct operation *operation, const void *self)
{
	unsigned index = 0;

	while (model->engine->subscriptions[index].of.self != self)
		index++;
	return (char *)(uintptr_t)operation->memos + model->engine->subscriptions[index].memo_at;
}

uint32_t notices_followers(const struct engine *engine, const struct operation *operation)
{
	uint32_t followers = engine->all_following;

	for (uint32_t left = engine->choosy; left; left &= left - 1) {
		int index = __builtin_ctz(left);

		followers |= (uint32_t)engine->subscriptions[index].of.observer->follows(operation)
			     << index;
	}
	return followers;
}

struct notice *notice_create(const struct engine *engine, enum notice_kind kind, uint32_t audience,
			     struct operation *operation, struct arrival *arrival)
{
	if (!(audience &= engine->audiences[kind]))
		return NULL;

	struct notice *notice = reallocate(NULL, 1, sizeof(*notice));

	notice->kind = kind;
	notice->audience = audience;
	notice->operation = operation_hold(operation);
	notice->other = notice->third = NULL;
	notice->arrival = arrival_hold(arrival);
	return notice;
}

struct notice *notice_give(const struct joining *joining, enum notice_kind kind, uint32_t audience,
			   struct operation *operation, struct arrival *arrival)
{
	struct notice *notice =
		notice_create(joining->model->engine, kind, audience, operation, arrival);

	if (notice) {
		notice->time = joining->now;
		notice->process = joining->process;
		notice->number = joining->join->notices++;
		vector_push(&joining->worker->notices, notice);
	}
	return notice;
}

static void tell(const struct model *model, struct subscription to, const struct notice *notice)
{
	const struct observer *observer = to.observer;

	switch (notice->kind) {
	case NOTICE_OVERWRITTEN:
		observer->overwritten(to.self, model, notice->other, notice->operation);
		break;
	case NOTICE_INSERTED:
		observer->inserted(to.self, model, notice->address);
		break;
	case NOTICE_POSTED:
		observer->posted(to.self, model, notice->operation);
		break;
	case NOTICE_CONTEXT_SHARED:
		observer->context_shared(to.self, model, notice->other, notice->operation);
		break;
	case NOTICE_COMPLETED:
		observer->completed(to.self, model, notice->operation, &notice->completion);
		break;
	case NOTICE_FAULTED:
		observer->faulted(to.self, model, &notice->fault);
		break;
	case NOTICE_COMPLETED_EARLY:
		observer->completed_early(to.self, model, notice->operation);
		break;
	case NOTICE_PAIRED:
		observer->paired(to.self, model, notice->arrival);
		break;
	case NOTICE_RECEIVED_LATE:
		observer->received_late(to.self, model, notice->arrival);
		break;
	case NOTICE_MISREPORTED:
		observer->misreported(to.self, model, notice->arrival);
		break;
	case NOTICE_MISMATCHED:
		observer->mismatched(to.self, model, &notice->mismatch);
		break;
	case NOTICE_SPOILED:
		observer->spoiled(to.self, model, &notice->mismatch);
		break;
	case NOTICE_JUDGED:
		observer->judged(to.self, model, notice->arrival);
		break;
	case NOTICE_ANNOUNCED:
		observer->announced(to.self, model, &notice->announcement);
		break;
	case NOTICE_FLAGGED:
		observer->flagged(to.self, model, notice->other, notice->operation);
		break;
	case NOTICE_UNORDERED:
		observer->unordered(to.self, model, notice->other, notice->operation);
		break;
	case NOTICE_KINDS:
		break;
	}
}

/* Whichever threads made them, they come in one order. */
static int by_turn(const void *a, const void *b)
{
	const struct notice *first = *(struct notice *const *)a,
			    *second = *(struct notice *const *)b;

	if (first->time != second->time)
		return ORDER(first->time, second->time);
	if (first->kind != second->kind)
		return ORDER(first->kind, second->kind);
	return first->process != second->process ? ORDER(first->process, second->process)
						 : ORDER(first->number, second->number);
}

void notices_deliver(struct model *model)
{
	struct engine *engine = model->engine;
	struct worker *worker = engine->workers;

	for (struct worker *other = worker + 1; other < worker + engine->team.started; other++) {
		vector_each(notice, &other->notices)
			vector_push(&worker->notices, *notice);
		other->notices.count = 0;
	}
	if (worker->notices.count > 1)
		vector_sort(&worker->notices, by_turn);
	vector_each(item, &worker->notices) {
		struct notice *notice = *item;

		model->process = notice->process;
		model->now = notice->time;
		for (uint32_t left = notice->audience; left; left &= left - 1)
			tell(model, engine->subscriptions[__builtin_ctz(left)].of, notice);
		operation_release(worker, notice->operation);
		operation_release(worker, notice->other);
		operation_release(worker, notice->third);
		arrival_release(worker, notice->arrival);
		free(notice);
	}
	worker->notices.count = 0;
}

void notices_show_record(const struct model *model, const struct record *record, bool is_rare)
{
	const struct engine *engine = model->engine;

	for (uint32_t left = is_rare ? engine->wants_records : engine->all_following; left;
	     left &= left - 1) {
		struct subscription to = engine->subscriptions[__builtin_ctz(left)].of;

		if (to.observer->record)
			to.observer->record(to.self, model, record);
		if (to.observer->rare_record && is_rare)
			to.observer->rare_record(to.self, model, record);
	}
}

void notices_finish(const struct model *model)
{
	for (unsigned i = 0; i < model->engine->subscription_count; i++) {
		struct subscription to = model->engine->subscriptions[i].of;

		if (to.observer->finished)
			to.observer->finished(to.self, model);
	}
}
