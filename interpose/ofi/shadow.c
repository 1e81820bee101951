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

static struct list endpoints, other_objects, closed, spare_regions;
/* For those lists, the counts of opens, and whose tables an object has. */
static struct lock objects_lock;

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
	lock_take(&objects_lock);
	list_each_reverse(shadow, &endpoints, struct shadow, link) {
		if (shadow->fid == fid) {
			visit(shadow, argument);
			break;
		}
	}
	lock_release(&objects_lock);
}

static void attach(struct shadow *shadow)
{
	shadow->opens = 1;
	list_append(shadow->kind == OBJECT_ENDPOINT || shadow->kind == OBJECT_PASSIVE
			    ? &endpoints
			    : &other_objects,
		    &shadow->link);
	shadow_patch(shadow);
}

static struct shadow *count_open(const struct fid *fid)
{
	struct shadow *shadow = shadow_find(fid);

	if (!shadow || shadow->fid != fid)
		return NULL;
	shadow->opens++;
	return shadow;
}

static struct shadow *blank_shadow(enum object_kind kind)
{
	struct shadow *shadow = NULL;

	lock_take(&objects_lock);
	if (kind == OBJECT_REGION && (shadow = list_first(&spare_regions, struct shadow, link)))
		list_unlink(&shadow->link);
	lock_release(&objects_lock);
	if (!shadow)
		shadow = calloc(1, sizeof(*shadow) + table_count(kind) * sizeof(*shadow->copies));
	if (shadow)
		*shadow = (struct shadow){.kind = kind};
	return shadow;
}

struct shadow *shadow_create(void *object, enum object_kind kind, const struct shadow *parent)
{
	PRESERVE_CALLER_STATE;
	struct shadow *fresh = blank_shadow(kind);

	lock_take(&objects_lock);

	struct shadow *known = count_open(object);

	if (!known && fresh) {
		/* An alias or a context may start as a copy of its endpoint, with our pointers. */
		if (parent && parent->kind == kind)
			restore_from(object, parent);
		fresh->fid = object;
		fresh->id = call_new_object();
		if (parent)
			fresh->inherited = parent->inherited;
		attach(fresh);
	}
	lock_release(&objects_lock);
	if (known && fresh)
		shadow_destroy(fresh);
	if (!known && !fresh)
		recorder_give_up("cannot follow a new object");
	return known ? known : fresh;
}

struct release shadow_release(struct fid *fid, bool by_provider)
{
	lock_take(&objects_lock);

	struct shadow *shadow = shadow_find(fid);
	struct release release = {.real = shadow ? shadow->real.fid : fid->ops};

	/* A provider takes regions from its cache too, and those opens we do not see. */
	if (shadow && !(by_provider && shadow->kind == OBJECT_REGION)) {
		release.id = shadow->id;
		release.opens_left = --shadow->opens;
		release.last = shadow->opens ? NULL : shadow;
	}
	if (release.last) {
		list_unlink(&shadow->link);
		restore_from(fid, shadow);
	}
	lock_release(&objects_lock);
	return release;
}

void shadow_retain(struct fid *fid, const struct release *release)
{
	lock_take(&objects_lock);

	bool known = release->id && count_open(fid);

	if (!known && release->last)
		attach(release->last);
	lock_release(&objects_lock);
	if (known && release->last)
		shadow_destroy(release->last);
}

/* Where the shadow of a closed object goes, if something may still lead to it. */
static struct list *free_list_for(const struct shadow *shadow)
{
	/* A thread whose open was not counted may have just read the pointer to the table. */
	if (shadow->kind == OBJECT_REGION)
		return &spare_regions;
	/* Some providers let these close before the endpoints that point to them. */
	if (shadow->kind == OBJECT_CQ || shadow->kind == OBJECT_COUNTER ||
	    shadow->kind == OBJECT_DOMAIN)
		return shadow->fid ? &closed : NULL;
	return NULL;
}

void shadow_destroy(struct shadow *shadow)
{
	PRESERVE_CALLER_STATE;
	struct list *place = free_list_for(shadow);

	pending_table_free(&shadow->pending);
	free(shadow->hooked);
	free(shadow->indexes.free);
	free(shadow->counter.reads);
	shadow->counter.reads = NULL;
	if (!place) {
		free(shadow);
		return;
	}
	lock_take(&objects_lock);
	list_append(place, &shadow->link);
	lock_release(&objects_lock);
}
