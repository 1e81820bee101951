#include "runtime/site.h"

#include "base/map.h"
#include "base/speed.h"
#include "runtime/aside.h"
#include "runtime/known_modules.h"
#include "runtime/own_stack.h"
#include "runtime/stack_tree.h"
#include "runtime/system.h"

#include <sys/param.h>

enum {
	SITE_BITS = 16,
	SITE_SLOTS = 1 << SITE_BITS,
	/* Stacks of long waits, which have room of their own. */
	MAX_WAITS = 4096,
	/* Branches for words that are no return address, as at the bottom of a coroutine's stack.
	 */
	MAX_STRAYS = 1024,
};

/* Each thread can pass a limit by one. */
_Static_assert(FILL_LEVELS *STACKS_PER_LEVEL + MAX_WAITS <= SITE_SLOTS / 2, "numbers fit");

static struct {
	_Atomic uint64_t slots[SITE_SLOTS]; /* a hash of the frames, above the number */
	_Atomic uint32_t last_id, of_calls, of_waits, strays;
} sites;

struct frames {
	uint64_t items[MAX_FRAMES];
	size_t count;
	size_t covered; /* of the stack that they came from */
};

/* Halved at each level of filling, down to two and then to none. */
static size_t depth_allowed(void)
{
	unsigned fill = MAX(stack_tree_fill(), sites.of_calls / STACKS_PER_LEVEL);

	return fill < FILL_LEVELS ? (size_t)MAX_FRAMES >> fill : 0;
}

/* Up to the first that has no name, since a gap would show a false caller. */
static void name_frames(struct thread *thread, const struct stack *stack, size_t depth,
			struct frames *frames)
{
	frames->count = 0;
	for (frames->covered = 0; frames->covered < MIN(stack->count, depth); frames->covered++) {
		uintptr_t address = stack->frames[frames->covered];

		/* A wrapper of ours stands between the program and a library that calls another. */
		if (frames->covered && module_is_ours(address))
			continue;
		frames->items[frames->count] = known_modules_frame(thread, address);
		if (!frames->items[frames->count])
			break;
		frames->count++;
	}
}

static uint32_t record_stack(struct thread *thread, const struct frames *frames)
{
	struct stack_record *record =
		thread_start_record(thread, CALL_STACK, sizeof(frames->items));

	record->id = ++sites.last_id;
	record->frames =
		record_attach(&record->head, frames->items, frames->count * sizeof(*frames->items));
	thread_commit(thread, &record->head);
	return (uint32_t)record->id;
}

/* A new one is counted. Without a count it gets no number. */
static uint32_t number_of(struct thread *thread, const struct frames *frames,
			  _Atomic uint32_t *count)
{
	uint64_t hash = 0;
	uint32_t id = 0;

	if (!frames->count)
		return 0;
	for (size_t i = 0; i < frames->count; i++)
		hash = hash_pair(hash, frames->items[i]);
	for (size_t at = hash;; at++) {
		_Atomic uint64_t *slot = &sites.slots[at % SITE_SLOTS];
		uint64_t held = *slot;

		if (!held && !count)
			return 0;
		if (!held && !id) {
			++*count;
			id = record_stack(thread, frames);
		}
		if (!held &&
		    atomic_compare_exchange_strong(slot, &held, hash - hash % SITE_SLOTS + id))
			return id;
		if (held / SITE_SLOTS == hash / SITE_SLOTS)
			return held % SITE_SLOTS;
	}
}

/* Its modules get numbers of their own, since the dying thread may hold our lock. */
size_t site_describe(const struct stack *stack, unsigned char *room, uint64_t *site)
{
	uint64_t frames[MAX_FRAMES] = {0}, id = MAX_KNOWN_MODULES;
	struct module module, last = {0};
	char path[PATH_MAX];
	size_t size = 0;

	for (size_t i = 0; i < stack->count; i++) {
		if (!module_containing(stack->frames[i], &module))
			continue;
		if (module.name != last.name) {
			struct module_record *record =
				record_start(room + size, CALL_MODULE, clock_ticks());

			known_modules_describe(record, ++id, &module, path);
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

struct unwinding {
	struct thread *thread;
	struct caller caller;
	struct turnoff turnoff;
	uint64_t site;
};

static bool may_branch(struct turnoff turnoff, const struct path *path, const struct frames *frames)
{
	size_t depth = turnoff.step->depth;

	return path->stack.count > depth && path->stack.frames[depth] == turnoff.address &&
	       (frames->covered > depth || !depth || ++sites.strays <= MAX_STRAYS);
}

static void learn(void *argument)
{
	PRESERVE_CALLER_STATE;
	struct unwinding *unwinding = argument;
	struct turnoff turnoff = unwinding->turnoff;
	size_t depth = depth_allowed();
	struct frames frames;
	struct path path;

	if (!depth)
		return;
	known_modules_review(stack_tree_forget_code);
	stack_tree_trace(unwinding->caller, depth, &path);
	name_frames(unwinding->thread, &path.stack, depth, &frames);

	bool branches = may_branch(turnoff, &path, &frames);

	if (!branches)
		name_frames(unwinding->thread, &path.stack, turnoff.step->depth, &frames);

	uint32_t site = number_of(unwinding->thread, &frames, &sites.of_calls);

	if (branches)
		stack_tree_add(turnoff, &path, site);
	else
		stack_tree_cut(turnoff, site);
	unwinding->site = site;
}

/*
 * The compiler's unwinder knows every kind of frame. But it cannot tell what it will read, so near
 * the end of a coroutine's stack it must give up.
 */
static void take_frames(const struct unwinding *unwinding, struct frames *frames)
{
	struct caller caller = unwinding->caller;
	struct path path;

	if (!HAS_CALLER_REGISTERS ||
	    (recorder.options.stacks == STACKS_ALL && own_stack_extend(caller.registers->sp)))
		stack_take(caller, &path.stack);
	else
		stack_tree_trace(caller, MAX_FRAMES, &path);
	known_modules_review(stack_tree_forget_code);
	name_frames(unwinding->thread, &path.stack, MAX_FRAMES, frames);
}

static void unwind_call(void *argument)
{
	PRESERVE_CALLER_STATE;
	struct unwinding *unwinding = argument;
	size_t depth = depth_allowed();
	struct frames frames;

	take_frames(unwinding, &frames);
	unwinding->site = number_of(unwinding->thread, &frames, NULL);
	if (!unwinding->site && depth) {
		frames.count = MIN(frames.count, depth);
		unwinding->site = number_of(unwinding->thread, &frames, &sites.of_calls);
	}
}

static void unwind_wait(void *argument)
{
	PRESERVE_CALLER_STATE;
	struct unwinding *unwinding = argument;
	struct frames frames;

	take_frames(unwinding, &frames);
	unwinding->site = number_of(unwinding->thread, &frames,
				    sites.of_waits < MAX_WAITS ? &sites.of_waits : NULL);
}

static SIDE_PATH uint64_t site_by(void (*way)(void *unwinding), struct thread *thread,
				  struct caller caller, struct turnoff turnoff)
{
	struct unwinding unwinding = {thread, caller, turnoff, 0};

	if (way != learn || depth_allowed())
		aside_run(way, &unwinding);
	return unwinding.site;
}

static inline uint64_t site_at(struct thread *thread, struct caller caller, struct turnoff turnoff)
{
	unsigned known = atomic_load_explicit(&turnoff.step->site, memory_order_relaxed);

	return __builtin_expect(known, true) ? known - 1 : site_by(learn, thread, caller, turnoff);
}

static SIDE_PATH uint64_t site_of_unusual(struct thread *thread, struct caller caller)
{
	if (recorder.options.stacks == STACKS_SITE)
		return site_at(thread, caller, stack_tree_follow_foreign(caller));
	return recorder.options.stacks == STACKS_ALL
		       ? site_by(unwind_call, thread, caller, (struct turnoff){0})
		       : thread->site;
}

static SIDE_PATH HOT_PATH uint64_t site_beyond(struct thread *thread, struct caller caller,
					       struct step *step)
{
	return site_at(thread, caller, stack_tree_follow(caller, step));
}

/* It ends in its only calls, and so has no registers to save. */
HOT_PATH SIDE_PATH uint64_t site_of(struct thread *thread, struct caller caller)
{
	if (__builtin_expect(recorder.options.stacks != STACKS_SITE ||
				     !own_stack_holds(caller.registers->sp),
			     false))
		return site_of_unusual(thread, caller);

	struct step *step = stack_tree_compare(caller);
	unsigned known = step && stack_tree_ends_at(step)
				 ? atomic_load_explicit(&step->site, memory_order_relaxed)
				 : 0;

	return known ? known - 1 : site_beyond(thread, caller, step);
}

SIDE_PATH uint64_t site_of_wait(struct thread *thread, struct caller caller)
{
	uint64_t site = recorder.options.stacks != STACKS_NONE && depth_allowed() < MAX_FRAMES
				? site_by(unwind_wait, thread, caller, (struct turnoff){0})
				: 0;

	return site ? site : site_of(thread, caller);
}

static void review(void *unused)
{
	PRESERVE_CALLER_STATE;

	(void)unused;
	known_modules_review(stack_tree_forget_code);
}

void sites_note_unloading(void)
{
	if (sites.last_id)
		aside_run(review, NULL);
}

void sites_forget(void)
{
	memset(&sites, 0, sizeof(sites));
	known_modules_forget();
	stack_tree_forget();
}
