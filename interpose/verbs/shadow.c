#include "interpose/verbs/shadow.h"

#include "base/speed.h"
#include "runtime/recorder.h"
#include "runtime/system.h"

#include <stdlib.h>

struct verbs_shadow *_Atomic verbs_shadow_buckets[VERBS_SHADOW_BUCKETS];

static struct verbs_shadow *spare;
static struct lock lock;
/* Grows before a shadow leaves its chain, which may lead a reader astray. */
static _Atomic unsigned removals;

SIDE_PATH struct verbs_shadow *verbs_shadow_search(uintptr_t key)
{
	for (;;) {
		unsigned before = removals;

		for (struct verbs_shadow *shadow = *verbs_shadow_bucket(key); shadow;
		     shadow = shadow->next)
			if (shadow->key == key)
				return shadow;
		if (removals == before)
			return NULL;
	}
}

struct verbs_shadow *verbs_shadow_create(uintptr_t key, void *object, uint32_t id)
{
	PRESERVE_CALLER_STATE;

	lock_take(&lock);

	struct verbs_shadow *shadow = spare;

	spare = shadow ? shadow->next : NULL;
	lock_release(&lock);
	if (!shadow)
		shadow = calloc(1, sizeof(*shadow));
	if (!shadow) {
		recorder_give_up("cannot follow a new object");
		return NULL;
	}
	memset(&shadow->object, 0, sizeof(*shadow) - offsetof(struct verbs_shadow, object));
	shadow->object = object;
	shadow->id = id;
	lock_take(&lock);
	shadow->key = key;
	shadow->next = *verbs_shadow_bucket(key);
	*verbs_shadow_bucket(key) = shadow;
	lock_release(&lock);
	return shadow;
}

void verbs_shadow_destroy(struct verbs_shadow *shadow)
{
	PRESERVE_CALLER_STATE;

	if (!shadow)
		return;
	pending_table_free(&shadow->pending);
	lock_take(&lock);
	for (struct verbs_shadow *_Atomic *link = verbs_shadow_bucket(shadow->key); *link;
	     link = &(*link)->next) {
		if (*link == shadow) {
			*link = shadow->next;
			break;
		}
	}
	removals++;
	shadow->key = 0;
	shadow->next = spare;
	spare = shadow;
	lock_release(&lock);
}
