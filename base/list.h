/* An intrusive doubly linked list. All zeros is an empty list, and an unlinked item. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>

struct link {
	struct link *next, *previous;
	struct list *list;
};

struct list {
	struct link *first, *last;
	size_t count;
};

static inline void *list_owner(struct link *link, size_t offset)
{
	return link ? (char *)link - offset : NULL;
}

#define list_item(link, type, member) ((type *)list_owner(link, offsetof(type, member)))
#define list_first(list, type, member) list_item((list)->first, type, member)

#define list_each(item, list, type, member) \
	for (type *item = list_first(list, type, member); item; \
	     item = list_item(item->member.next, type, member))

#define list_each_reverse(item, list, type, member) \
	for (type *item = list_item((list)->last, type, member); item; \
	     item = list_item(item->member.previous, type, member))

/* The body may unlink or free the current item. */
#define list_each_safe(item, list, type, member) \
	for (type *item = list_first(list, type, member), *item##_next; \
	     item && (item##_next = list_item(item->member.next, type, member), true); \
	     item = item##_next)

static inline bool linked(const struct link *link)
{
	return link->list;
}

static inline void list_append(struct list *list, struct link *link)
{
	*link = (struct link){.previous = list->last, .list = list};
	*(list->last ? &list->last->next : &list->first) = link;
	list->last = link;
	list->count++;
}

static inline void list_unlink(struct link *link)
{
	struct list *list = link->list;

	if (!list)
		return;
	*(link->previous ? &link->previous->next : &list->first) = link->next;
	*(link->next ? &link->next->previous : &list->last) = link->previous;
	list->count--;
	*link = (struct link){0};
}
