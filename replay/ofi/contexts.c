/* The contexts that the provider gets. They are cut from slabs, so a wrong one is known at once. */
#include "replay/ofi/backend.h"

/* If one were used again at once, a duplicate completion would end the wrong operation. */
enum { HELD_BACK = 1024 };

struct slab {
	struct context *contexts;
	size_t count, used;
};

/* Each is twice as large as the one before. */
static VECTOR(struct slab) slabs;
static struct context *oldest, *newest;
static size_t spare;

static struct context *fresh_context(void)
{
	if (!slabs.count ||
	    slabs.items[slabs.count - 1].used == slabs.items[slabs.count - 1].count) {
		size_t count = (size_t)2 * HELD_BACK << slabs.count;

		vector_push(&slabs,
			    (struct slab){allocate(count, sizeof(struct context)), count, 0});
	}

	struct slab *slab = &slabs.items[slabs.count - 1];

	return &slab->contexts[slab->used++];
}

struct context *context_take(void)
{
	struct context *context = oldest;

	if (spare <= HELD_BACK)
		return fresh_context();
	oldest = context->next;
	spare--;
	*context = (struct context){0};
	return context;
}

void context_give_back(struct context *context)
{
	*(spare++ ? &newest->next : &oldest) = context;
	newest = context;
}

struct operation *context_operation(const void *context)
{
	vector_each(slab, &slabs) {
		uintptr_t offset = (uintptr_t)context - (uintptr_t)slab->contexts;

		if (offset < slab->used * sizeof(struct context))
			return offset % sizeof(struct context)
				       ? NULL
				       : ((const struct context *)context)->operation;
	}
	return NULL;
}
