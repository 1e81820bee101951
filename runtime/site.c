#include "runtime/site.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/speed.h"
#include "runtime/aside.h"
#include "runtime/lock.h"
#include "runtime/module.h"
#include "runtime/stack.h"
#include "runtime/system.h"

#include <stdlib.h>

enum {
	SITE_SLOTS = 16384,
	MAX_SITES = SITE_SLOTS / 2,
	MAX_MODULES = 256,
	/* How far above our frame the second return address is looked for, in words. */
	NEARBY_WORDS = 24,
};

/*
 * Without optimisation, the inline functions of the headers are real ones, and all calls of fi_send
 * in a file return to one address. So a site is that address and, where it lies close by on the
 * stack, the return address above it. The entry under (address, 0) says where that is.
 */
struct site {
	_Atomic uintptr_t address;
	uintptr_t outer;
	uint32_t id, outer_place;
};

static struct {
	struct site slots[SITE_SLOTS];
	uint32_t slot_count;
	_Atomic uint32_t last_id;
	uint64_t modules[MAX_MODULES];
	unsigned module_count;
	struct lock lock;
} sites;

static inline struct site *slot_for(uintptr_t address, uintptr_t outer)
{
	for (size_t at = (address * 31 + outer) * 0x9e3779b97f4a7c15 >> 40;; at++) {
		struct site *site = &sites.slots[at % SITE_SLOTS];
		uintptr_t held = atomic_load_explicit(&site->address, memory_order_acquire);

		if (!held || (held == address && site->outer == outer))
			return site;
	}
}

static inline const struct site *find(uintptr_t address, uintptr_t outer)
{
	const struct site *site = slot_for(address, outer);

	return atomic_load_explicit(&site->address, memory_order_acquire) == address ? site : NULL;
}

static void remember(uintptr_t address, uintptr_t outer, uint32_t id, uint32_t outer_place)
{
	lock_take(&sites.lock);

	struct site *site = slot_for(address, outer);

	if (!site->address && sites.slot_count < MAX_SITES) {
		sites.slot_count++;
		site->outer = outer;
		site->id = id;
		site->outer_place = outer_place;
		site->address = address;
	}
	lock_release(&sites.lock);
}

static void describe_module(struct module_record *record, uint64_t id, const struct module *module,
			    char path[PATH_MAX])
{
	bool resolved = realpath(*module->name ? module->name : "/proc/self/exe", path);

	record->id = id;
	record->path = record_attach_text(&record->head, resolved ? path : module->name);
	record->build_id =
		record_attach(&record->head, module->build_id.data, module->build_id.size);
}

static void record_module(struct thread *thread, uint64_t id, const struct module *module)
{
	struct module_record *record =
		thread_start_record(thread, CALL_MODULE, TEXT_MAX + NAME_MAX_SIZE);

	describe_module(record, id, module, (char *)thread->piece);
	thread_commit(thread, &record->head);
}

static uint64_t frame_of(struct thread *thread, uintptr_t address)
{
	struct module module;
	unsigned index = 0;

	if (!module_containing(address, &module))
		return 0;

	uint64_t identity = hash_pair(module.base, (uintptr_t)module.name);

	lock_take(&sites.lock);
	while (index < sites.module_count && sites.modules[index] != identity)
		index++;

	bool fresh = index == sites.module_count && index < MAX_MODULES;

	if (fresh)
		sites.modules[sites.module_count++] = identity;
	lock_release(&sites.lock);
	if (fresh)
		record_module(thread, index + 1, &module);
	return (uint64_t)(index + 1) << FRAME_MODULE_SHIFT | (address - module.base);
}

static uint32_t record_stack(struct thread *thread, const struct stack *stack)
{
	uint64_t frames[MAX_FRAMES];
	size_t count = 0;

	for (; count < stack->count; count++)
		frames[count] = frame_of(thread, stack->frames[count]);

	struct stack_record *record = thread_start_record(thread, CALL_STACK, sizeof(frames));

	record->id = ++sites.last_id;
	record->frames = record_attach(&record->head, frames, count * sizeof(*frames));
	thread_commit(thread, &record->head);
	return (uint32_t)record->id;
}

/* Its modules get numbers of their own, since the dying thread may hold our lock. */
size_t site_describe(const struct stack *stack, unsigned char *room, uint64_t *site)
{
	uint64_t frames[MAX_FRAMES] = {0}, id = MAX_MODULES + 1;
	struct module module, last = {0};
	char path[PATH_MAX];
	size_t size = 0;

	for (size_t i = 0; i < stack->count; i++) {
		if (!module_containing(stack->frames[i], &module))
			continue;
		if (module.name != last.name) {
			struct module_record *record =
				record_start(room + size, CALL_MODULE, clock_ticks());

			describe_module(record, ++id, &module, path);
			size += record->head.size;
		}
		last = module;
		frames[i] = id << FRAME_MODULE_SHIFT | (stack->frames[i] - module.base);
	}

	struct stack_record *record = record_start(room + size, CALL_STACK, clock_ticks());

	*site = record->id = ++sites.last_id;
	record->frames = record_attach(&record->head, frames, stack->count * sizeof(*frames));
	return size + record->head.size;
}

static inline uintptr_t __attribute__((no_sanitize_address))
stack_word(struct caller caller, uint32_t place)
{
	return caller.frame[place];
}

static uint32_t place_of_outer(struct caller caller, const struct stack *stack)
{
	uint32_t found = 0;

	/* The last match: the unused words of a frame can hold stale copies. */
	for (uint32_t place = 2; stack->count > 2 && place < NEARBY_WORDS &&
				 (uintptr_t)&caller.frame[place] < stack->first_frame_end;
	     place++)
		if (stack_word(caller, place) == stack->frames[1])
			found = place;
	return found;
}

static uint32_t learn_site(struct thread *thread, struct caller caller, const struct site *inner)
{
	PRESERVE_CALLER_STATE;
	struct stack stack;

	stack_take(caller, &stack);

	uint32_t id = record_stack(thread, &stack);
	uint32_t place = inner ? inner->outer_place : place_of_outer(caller, &stack);

	if (place)
		remember(caller.address, stack_word(caller, place), id, 0);
	remember(caller.address, 0, id, place);
	return id;
}

static uint32_t site_of_stack(struct thread *thread, struct caller caller)
{
	PRESERVE_CALLER_STATE;
	struct stack stack;
	uint64_t hash = 0;

	stack_take(caller, &stack);
	for (size_t i = 0; i < stack.count; i++)
		hash = hash_pair(hash, stack.frames[i]);

	const struct site *site = find(caller.address, hash);
	uint32_t id = site ? site->id : record_stack(thread, &stack);

	if (!site)
		remember(caller.address, hash, id, 0);
	return id;
}

struct unwinding {
	struct thread *thread;
	struct caller caller;
	const struct site *inner;
	uint32_t id;
};

static void unwind(void *argument)
{
	struct unwinding *unwinding = argument;

	unwinding->id =
		recorder.options.stacks == STACKS_ALL
			? site_of_stack(unwinding->thread, unwinding->caller)
			: learn_site(unwinding->thread, unwinding->caller, unwinding->inner);
}

static SIDE_PATH uint64_t site_by_unwinding(struct thread *thread, struct caller caller,
					    const struct site *inner)
{
	struct unwinding unwinding = {thread, caller, inner, inner ? inner->id : 0};

	if (sites.slot_count < MAX_SITES || recorder.options.stacks == STACKS_ALL)
		aside_run(unwind, &unwinding);
	return unwinding.id;
}

uint64_t site_of(struct thread *thread, struct caller caller)
{
	if (recorder.options.stacks != STACKS_SITE)
		return recorder.options.stacks == STACKS_ALL
			       ? site_by_unwinding(thread, caller, NULL)
			       : thread->site;

	const struct site *inner = find(caller.address, 0);
	const struct site *site =
		inner && inner->outer_place
			? find(caller.address, stack_word(caller, inner->outer_place))
			: inner;

	return site ? site->id : site_by_unwinding(thread, caller, inner);
}

void sites_forget(void)
{
	memset(&sites, 0, sizeof(sites));
}
