#include "interpose/verbs/dossier.h"

#include "runtime/recorder.h"
#include "runtime/system.h"

#include <stdlib.h>

struct dossier *_Atomic dossier_buckets[DOSSIER_BUCKETS];

static struct dossier *spare;
static struct lock lock;
/* Grows before a dossier leaves its chain, which may lead a reader astray. */
static _Atomic unsigned removals;

struct dossier *dossier_search(uintptr_t key)
{
	for (;;) {
		unsigned before = removals;

		for (struct dossier *dossier = *dossier_bucket(key); dossier;
		     dossier = dossier->next)
			if (dossier->key == key)
				return dossier;
		if (removals == before)
			return NULL;
	}
}

struct dossier *dossier_create(uintptr_t key, void *object, uint32_t id)
{
	PRESERVE_CALLER_STATE;

	lock_take(&lock);

	struct dossier *dossier = spare;

	spare = dossier ? dossier->next : NULL;
	lock_release(&lock);
	if (!dossier)
		dossier = calloc(1, sizeof(*dossier));
	if (!dossier) {
		recorder_give_up("cannot follow a new object");
		return NULL;
	}
	memset(&dossier->object, 0, sizeof(*dossier) - offsetof(struct dossier, object));
	dossier->object = object;
	dossier->id = id;
	lock_take(&lock);
	dossier->key = key;
	dossier->next = *dossier_bucket(key);
	*dossier_bucket(key) = dossier;
	lock_release(&lock);
	return dossier;
}

void dossier_destroy(struct dossier *dossier)
{
	PRESERVE_CALLER_STATE;

	if (!dossier)
		return;
	pending_table_free(&dossier->pending);
	lock_take(&lock);
	for (struct dossier *_Atomic *link = dossier_bucket(dossier->key); *link;
	     link = &(*link)->next) {
		if (*link == dossier) {
			*link = dossier->next;
			break;
		}
	}
	removals++;
	dossier->key = 0;
	dossier->next = spare;
	spare = dossier;
	lock_release(&lock);
}
