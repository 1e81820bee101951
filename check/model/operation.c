#include "check/model/halves.h"

#include <sys/param.h>

void content_set(struct content *content, uint64_t sum, struct bytes blocks)
{
	content->sum = (uint32_t)sum;
	content->block_count = (uint32_t)MIN(blocks.size / sizeof(uint32_t), MAX_BLOCKS);
	if (content->block_count)
		content->blocks = duplicate(blocks.data, content->block_count * sizeof(uint32_t));
}

void content_keep_bytes(struct content *content, const struct details *details)
{
	const unsigned char *bytes = details_payload(details, content->len);

	content->bytes = bytes ? duplicate(bytes, content->len) : NULL;
}

struct content content_copy(const struct content *content)
{
	struct content copy = {.addr = content->addr, .len = content->len};

	content_set(&copy, content->sum,
		    (struct bytes){(const unsigned char *)content->blocks,
				   content->block_count * sizeof(uint32_t)});
	return copy;
}

void content_free(struct content *content)
{
	if (!content->blocks && !content->bytes)
		return;
	free(content->blocks);
	free(content->bytes);
	*content = (struct content){0};
}

enum unverified unverified_by_sum(uint64_t sum)
{
	static const enum unverified reasons[] = {
		[SUM_OFF] = UNVERIFIED_NO_SUMS,		[SUM_UNREADABLE] = UNVERIFIED_UNREADABLE,
		[SUM_AMBIGUOUS] = UNVERIFIED_AMBIGUOUS, [SUM_DEFERRED] = UNVERIFIED_DEFERRED,
		[SUM_SCATTERED] = UNVERIFIED_SCATTERED, [SUM_TOO_LATE] = UNVERIFIED_TOO_LATE};

	return sum < countof(reasons) ? reasons[sum] : UNVERIFIED_NO_SUMS;
}

unsigned envelope_differences(const struct arrival *arrival, const struct operation *send)
{
	unsigned differences = 0;

	/* A datagram that is too long is cut without an error. */
	if (arrival->knows_length && arrival->len != send->len &&
	    (send->endpoint->grant.reliable || arrival->len != arrival->receive->len))
		differences |= DIFFERS_IN_LENGTH;
	if (arrival->knows_tag && send->tagged && arrival->tag != send->tag)
		differences |= DIFFERS_IN_TAG;
	if (arrival->knows_data && send->has_data &&
	    (arrival->data ^ send->data) & send->endpoint->grant.data_mask)
		differences |= DIFFERS_IN_DATA;
	return differences;
}

bool sent_by(const struct fabric_address *address, const struct operation *send)
{
	vector_each(name, &send->endpoint->endpoint->root->endpoint->names)
		if (*name == address ||
		    (*name == address->wildcard && !address->wildcard->ambiguous &&
		     !object_alive(address->owner, send->origin.time)))
			return true;
	return false;
}

bool receive_accepts(const struct operation *receive, const struct operation *send)
{
	return send->action == ACTION_SEND && receive->tagged == send->tagged &&
	       receive->receive_context == send->receive_context &&
	       (!send->tagged || !((receive->tag ^ send->tag) & ~receive->ignore)) &&
	       (!receive->address || sent_by(receive->address, send));
}

bool source_is_registered(const struct operation *operation)
{
	const struct object *object =
		region_by_local_key(operation->endpoint, operation->local_key);
	bool is_written = operation->action != ACTION_SEND && operation->action != ACTION_WRITE;
	/* Only the first element's key is on the tape. */
	uint64_t len = operation->in_pieces ? 1 : operation->len;

	if (!operation->len || operation->injects || !operation->buf)
		return true;
	return object && object->closed >= operation->origin.time &&
	       (!is_written || object->region->rights & RIGHT_LOCAL_WRITE) &&
	       region_holds(object->region,
			    operation->buf - object->region->start + object->region->remote_start,
			    len);
}

struct object *remote_locate(const struct object *endpoint, struct target target, uint64_t *local)
{
	struct object *object = region_by_key(endpoint, target.key);

	if (!object || !region_holds(object->region, target.addr, target.len))
		return NULL;
	*local = object->region->start + (target.addr - object->region->remote_start);
	return object;
}

bool operation_aim(struct worker *worker, struct operation *operation, struct object *target)
{
	const struct model *model = worker->model;
	const struct process *from = operation->origin.process, *to = target->opened.process;

	if (from->run != to->run)
		vector_push(&worker->meetings, (struct meeting){from, to});
	if (model->uncertainty)
		drift_note_contact(worker, from, to);
	operation->beyond_edge =
		model->edge != INT64_MIN &&
		operation->origin.time - model->uncertainty < MAX(to->edge, from->edge);
	operation->target = operation->beyond_edge ? NULL : target;
	return operation->target;
}

void label_put(struct engine *engine, struct operation *operation)
{
	pthread_mutex_lock(&engine->mutex);
	map_put(&engine->by_label, operation->label, operation);
	pthread_mutex_unlock(&engine->mutex);
}

struct operation *label_find(struct engine *engine, uint64_t label, const struct process *target)
{
	pthread_mutex_lock(&engine->mutex);

	struct operation *operation = map_get(&engine->by_label, label);

	if (operation && target && operation->target->opened.process != target)
		operation = NULL;
	pthread_mutex_unlock(&engine->mutex);
	return operation;
}

static void forget_label(struct engine *engine, const struct operation *operation)
{
	pthread_mutex_lock(&engine->mutex);
	if (map_get(&engine->by_label, operation->label) == operation)
		map_remove(&engine->by_label, operation->label);
	pthread_mutex_unlock(&engine->mutex);
}

/* A payload is counted when nothing more can be learnt about it, and so exactly once. */
static void count_payload(struct tally *tally, const struct operation *operation)
{
	if (!carries_payload(operation) || operation->uncertain)
		return;
	if (operation->verdict == VERDICT_VERIFIED)
		tally->verified++;
	else if (operation->verdict == VERDICT_MISMATCHED)
		tally->mismatched++;
	else
		tally->unverified[operation->why_unverified]++;
}

static void later_sum_free(struct later_sum *sum)
{
	if (sum)
		content_free(&sum->content);
	free(sum);
}

void operation_free(struct worker *worker, struct operation *operation)
{
	count_payload(&worker->tally, operation);
	if (operation->label)
		forget_label(worker->engine, operation);
	if (operation->action != ACTION_SEND && operation->action != ACTION_RECEIVE) {
		if (operation->earlier)
			vector_push(&worker->foreign_operations, operation->earlier);
		later_sum_free(operation->brought);
		later_sum_free(operation->read_back);
		object_release(operation->named);
	}
	content_free(&operation->content);
	stock_give(&worker->operations, operation);
}

void foreign_release(struct worker *worker)
{
	vector_each(arrival, &worker->foreign_arrivals)
		arrival_release(worker, *arrival);
	worker->foreign_arrivals.count = 0;
	while (worker->foreign_operations.count)
		operation_release(
			worker,
			worker->foreign_operations.items[--worker->foreign_operations.count]);
}

void look_free(struct look *look)
{
	object_release(look->region);
	content_free(&look->content);
	free(look);
}

void arrival_release(struct worker *worker, struct arrival *arrival)
{
	if (!arrival || --arrival->references)
		return;
	operation_release(worker, arrival->receive);
	operation_release(worker, arrival->send);
	operation_release(worker, arrival->slot);
	content_free(&arrival->content);
	content_free(&arrival->before);
	for (struct look *next; arrival->looks; arrival->looks = next) {
		next = arrival->looks->next;
		look_free(arrival->looks);
	}
	if (arrival->inspection)
		free(arrival->inspection);
	stock_give(&worker->arrivals, arrival);
}
