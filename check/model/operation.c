#include "check/model/model.h"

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

enum excuse excuse_for_sum(uint64_t sum)
{
	switch (sum) {
	case SUM_UNREADABLE:
		return EXCUSE_UNREADABLE;
	case SUM_AMBIGUOUS:
		return EXCUSE_AMBIGUOUS;
	case SUM_DEFERRED:
		return EXCUSE_DEFERRED;
	case SUM_SCATTERED:
		return EXCUSE_SCATTERED;
	case SUM_TOO_LATE:
		return EXCUSE_TOO_LATE;
	default:
		return EXCUSE_NO_SUMS;
	}
}

struct operation *operation_hold(struct operation *operation)
{
	if (operation)
		operation->references++;
	return operation;
}

void operation_judge(struct operation *operation, enum verdict verdict)
{
	operation->verdict = MAX(operation->verdict, verdict);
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
		tally->unverified[operation->excuse]++;
}

void operation_release(struct model *model, struct operation *operation)
{
	while (operation && !--operation->references) {
		struct operation *earlier = operation->earlier;

		count_payload(&model->tally, operation);
		if (operation->label && map_get(&model->by_label, operation->label) == operation)
			map_remove(&model->by_label, operation->label);
		content_free(&operation->content);
		pool_give(&model->operations, operation);
		operation = earlier;
	}
}

void arrival_release(struct model *model, struct arrival *arrival)
{
	if (!arrival || --arrival->references)
		return;
	operation_release(model, arrival->receive);
	operation_release(model, arrival->send);
	operation_release(model, arrival->slot);
	content_free(&arrival->content);
	content_free(&arrival->before);
	for (unsigned i = 0; i < arrival->look_count; i++)
		content_free(&arrival->looks[i].content);
	pool_give(&model->arrivals, arrival);
}
