#include "interpose/ofi/shadow.h"

#include "runtime/call.h"
#include "runtime/system.h"

#include <stdlib.h>
#include <sys/param.h>

/* Every object is a struct fid, whose last word points to a table, and then more such pointers. */
static const void *const wrappers_of[][MAX_TABLES] = {
	[OBJECT_FABRIC] = {&fid_wrappers, &fabric_wrappers},
	[OBJECT_DOMAIN] = {&fid_wrappers, &domain_wrappers, &mr_wrappers},
	[OBJECT_ENDPOINT] = {&fid_wrappers, &ep_wrappers, &cm_wrappers, &msg_wrappers,
			     &rma_wrappers, &tagged_wrappers, &atomic_wrappers,
			     &collective_wrappers},
	[OBJECT_PASSIVE] = {&fid_wrappers, &ep_wrappers, &cm_wrappers},
	[OBJECT_SHARED_TX] = {&fid_wrappers, &ep_wrappers},
	[OBJECT_AV] = {&fid_wrappers, &av_wrappers},
	[OBJECT_CQ] = {&fid_wrappers, &cq_wrappers},
	[OBJECT_EQ] = {&fid_wrappers, &eq_wrappers},
	[OBJECT_COUNTER] = {&fid_wrappers, &cntr_wrappers},
	[OBJECT_WAIT] = {&fid_wrappers, &wait_wrappers},
	[OBJECT_POLL] = {&fid_wrappers, &poll_wrappers},
	[OBJECT_REGION] = {&fid_wrappers},
};

_Static_assert(offsetof(struct fid_ep, collective) - offsetof(struct fid, ops) ==
		       (MAX_TABLES - 1) * sizeof(void *),
	       "the tables of an endpoint stand side by side");

static struct list endpoints, closed;
static struct lock endpoints_lock;

static size_t table_count(enum object_kind kind)
{
	size_t count = 0;

	while (count < MAX_TABLES && wrappers_of[kind][count])
		count++;
	return count;
}

static const void **table_pointers(struct fid *fid)
{
	return (const void **)((char *)fid + offsetof(struct fid, ops));
}

static size_t table_size(const void *table)
{
	return *(const size_t *)table;
}

void table_wrap(void **table, const void *wrappers)
{
	for (size_t slot = 1; slot < table_size(wrappers) / sizeof(void *); slot++)
		if (table[slot] && ((void *const *)wrappers)[slot])
			table[slot] = ((void *const *)wrappers)[slot];
}

void shadow_patch(struct shadow *shadow)
{
	const void **pointers = table_pointers(shadow->fid);

	for (size_t i = table_count(shadow->kind); i--;) {
		const void *wrappers = wrappers_of[shadow->kind][i];
		const void *table = pointers[i];

		if (!table || table == shadow->copies[i] ||
		    (wrappers == &domain_wrappers && shadow->edited_in_place))
			continue;
		/* The size in a table can be zero or too large. */
		memcpy(shadow->copies[i], table,
		       MAX(table_size(wrappers),
			   MIN(table_size(table), sizeof(shadow->copies[i]))));
		table_wrap(shadow->copies[i], wrappers);
		shadow->real.tables[i] = table;
		pointers[i] = shadow->copies[i];
	}
}

static void restore_from(struct fid *fid, const struct shadow *shadow)
{
	const void **pointers = table_pointers(fid);

	for (size_t i = 0; i < table_count(shadow->kind); i++)
		if (pointers[i] == shadow->copies[i])
			pointers[i] = shadow->real.tables[i];
}

void shadow_restore(struct shadow *shadow)
{
	lock_take(&endpoints_lock);
	list_unlink(&shadow->link);
	lock_release(&endpoints_lock);
	restore_from(shadow->fid, shadow);
}

struct shadow *shadow_find(const struct fid *fid)
{
	return fid && fid->ops && fid->ops->close == fid_wrappers.close ? shadow_of(fid) : NULL;
}

uint32_t shadow_id(const void *object)
{
	const struct shadow *shadow = shadow_find(object);

	return shadow ? shadow->id : 0;
}

void shadow_visit(const struct fid *fid, void (*visit)(struct shadow *shadow, void *argument),
		  void *argument)
{
	lock_take(&endpoints_lock);
	list_each_reverse(shadow, &endpoints, struct shadow, link) {
		if (shadow->fid == fid) {
			visit(shadow, argument);
			break;
		}
	}
	lock_release(&endpoints_lock);
}

struct shadow *shadow_create(void *object, enum object_kind kind, const struct shadow *parent)
{
	DISCREETLY;
	struct fid *fid = object;
	struct shadow *shadow = shadow_find(fid);

	if (shadow && shadow->fid == fid) {
		shadow->opens++;
		return shadow;
	}
	/* An alias or a context may start as a copy of its endpoint, with our pointers in it. */
	if (parent && parent->kind == kind)
		restore_from(fid, parent);
	shadow = calloc(1, sizeof(*shadow) + table_count(kind) * sizeof(*shadow->copies));
	if (!shadow) {
		recorder_give_up("cannot follow a new object");
		return NULL;
	}
	shadow->fid = fid;
	shadow->id = call_new_object();
	shadow->kind = kind;
	shadow->opens = 1;
	if (parent)
		shadow->heritage = parent->heritage;
	if (kind == OBJECT_ENDPOINT || kind == OBJECT_PASSIVE) {
		lock_take(&endpoints_lock);
		list_append(&endpoints, &shadow->link);
		lock_release(&endpoints_lock);
	}
	shadow_patch(shadow);
	return shadow;
}

void shadow_destroy(struct shadow *shadow)
{
	DISCREETLY;

	pending_free(&shadow->pending);
	free(shadow->hooked);
	if (shadow->kind != OBJECT_CQ && shadow->kind != OBJECT_DOMAIN) {
		free(shadow);
		return;
	}
	/* Some providers let these close before the endpoints that still point to them. */
	lock_take(&endpoints_lock);
	list_append(&closed, &shadow->link);
	lock_release(&endpoints_lock);
}
