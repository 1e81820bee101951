#include "runtime/stack_tree.h"

#include "base/memory.h"
#include "base/speed.h"
#include "runtime/frame_rule.h"
#include "runtime/lock.h"
#include "runtime/own_stack.h"
#include "runtime/readable.h"

#include <sys/param.h>

enum { BRANCH_BITS = 15, BRANCH_SLOTS = 1 << BRANCH_BITS };
/* How far up the stack is read. A step at NOWHERE reads nothing. */
enum { REACH = INT32_MAX, NOWHERE = INT32_MIN };

/* No code or frame lies there, with or without a tag. */
#define NO_ADDRESS UINT64_C(0x80f0a5c3d2e1b497)

_Static_assert(BRANCH_SLOTS > FILL_LEVELS * STACKS_PER_LEVEL, "a search ends at a free slot");

/* A place counts from the base, which is the caller's stack pointer at first. */
enum step_kind {
	STEP_COMPARE,
	STEP_BASE_FROM_WORD,
	STEP_BASE_FROM_FP,
	STEP_FP_FROM_WORD,
	STEP_END
};

struct branch {
	_Atomic uintptr_t address;
	_Atomic uint32_t from, to;
};

static struct {
	struct branch branches[BRANCH_SLOTS];
	_Atomic uint32_t branch_count, last_step;
	struct lock lock;
} tree;

/* The first is the root, where every stack branches. Untouched pages cost nothing. */
static struct step steps[FILL_LEVELS * STEPS_PER_LEVEL + MAX_STEPS_OF_STACK];

#define PEEK(value) atomic_load_explicit(&(value), memory_order_relaxed)

/* A signature depends on the stack pointer. The instruction does nothing on older processors. */
static inline uintptr_t without_signature(uintptr_t address)
{
#ifdef __aarch64__
	register uintptr_t x30 __asm__("x30") = address;

	__asm__("hint #7" : "+r"(x30)); /* xpaclri */
	return x30;
#else
	return address;
#endif
}

static inline size_t first_slot(uint32_t from, uintptr_t address)
{
	return (address + ((uint64_t)from << 32)) * 0x9e3779b97f4a7c15 >> (64 - BRANCH_BITS);
}

static inline struct step *branch_from(const struct step *step, uintptr_t address)
{
	uint32_t from = (uint32_t)(step - steps);

	for (size_t at = first_slot(from, address);; at = (at + 1) % BRANCH_SLOTS) {
		struct branch *branch = &tree.branches[at];
		uintptr_t held = atomic_load_explicit(&branch->address, memory_order_acquire);

		if (!held)
			return NULL;
		if (held == address && PEEK(branch->from) == from)
			return &steps[PEEK(branch->to)];
	}
}

static inline uintptr_t __attribute__((no_sanitize_address)) stack_word(uintptr_t at)
{
	return *(const uintptr_t *)at;
}

/* With a guard, a fault may end the search here, and the turnoff then tells the step. */
static ALWAYS_INLINE uintptr_t read_for(struct step *step, uintptr_t at,
					const struct payload *guard, struct turnoff *turnoff)
{
	if (guard) {
		turnoff->step = step;
		atomic_signal_fence(memory_order_seq_cst);
		at = (uintptr_t)payload_bytes(guard, (void *)at, sizeof(at));
	}
	return without_signature(stack_word(at));
}

/* From the root; or from a step that only comparisons have led to. */
static ALWAYS_INLINE struct turnoff follow(struct caller caller, struct step *first, size_t reach,
					   const struct payload *guard, struct turnoff *so_far)
{
	uintptr_t sp = caller.registers->sp, base = 0, fp = caller.registers->fp;
	uintptr_t word = without_signature(caller.address);
	struct step *step = steps, *next = first ? first : branch_from(step, word);

	while (next) {
		for (step = next;; step++) {
			uintptr_t at = base + (uintptr_t)(intptr_t)step->place;

			if (__builtin_expect(at >= reach, false)) {
				if (step->kind != STEP_BASE_FROM_FP)
					return (struct turnoff){step, 0};
				break;
			}
			word = read_for(step, sp + at, guard, so_far);
			if (__builtin_expect(word != PEEK(step->address), false))
				break;
		}
		next = step + 1;
		if (step->kind == STEP_BASE_FROM_WORD)
			base = word - sp;
		else if (step->kind == STEP_BASE_FROM_FP)
			base = fp - sp;
		else if (step->kind == STEP_FP_FROM_WORD)
			fp = word;
		else
			next = branch_from(step, word);
	}
	return (struct turnoff){step, word};
}

struct search {
	struct caller caller;
	struct turnoff turnoff;
};

static void follow_guarded(const struct payload *guard, void *argument)
{
	struct search *search = argument;

	search->turnoff = follow(search->caller, NULL, guard->len, guard, &search->turnoff);
}

/*
 * A stack that was switched by hand may end in a frame whose table is wrong. That leads past its
 * end, or to the stack that started it, which may be gone.
 */
SIDE_PATH struct turnoff stack_tree_follow_foreign(struct caller caller)
{
	uintptr_t sp = caller.registers->sp, word;

	if (own_stack_extend(sp))
		return follow(caller, NULL, own_stack_above(sp), NULL, NULL);

	struct iovec reach = {(void *)sp, MIN(REACH, room_above(sp))};
	struct search search = {.caller = caller};

	memory_read(&word, clock_ticks(), &(struct payload){&reach, 1, .len = reach.iov_len},
		    follow_guarded, &search);
	return search.turnoff;
}

struct step *stack_tree_compare(struct caller caller)
{
	uintptr_t sp = caller.registers->sp, reach = own_stack_above(sp);
	struct step *step = branch_from(steps, without_signature(caller.address));

	if (!step)
		return NULL;
	for (uintptr_t at; (at = (uintptr_t)(intptr_t)step->place) < reach &&
			   without_signature(stack_word(sp + at)) == PEEK(step->address);)
		step++;
	return step;
}

bool stack_tree_ends_at(const struct step *step)
{
	return step->kind == STEP_END;
}

struct turnoff stack_tree_follow(struct caller caller, struct step *from)
{
	return follow(caller, from, own_stack_above(caller.registers->sp), NULL, NULL);
}

/* Takes each step as it writes it down. */
struct tracer {
	struct caller caller;
	struct path *path;
	uintptr_t base, fp;
	int64_t sp_place, fp_place;
	enum { FP_AT_HAND, FP_AT_PLACE, FP_LOST } fp_state;
};

static bool read_word(const struct tracer *tracer, int64_t place, uintptr_t *word)
{
	uintptr_t sp = tracer->caller.registers->sp, at = tracer->base + (uintptr_t)place;

	if (place != (int32_t)place || at % sizeof(*word) || at - sp >= REACH)
		return false;
	if (!own_stack_holds(sp))
		return memory_copy_safely(word, at, sizeof(*word)) == sizeof(*word);
	if (at - sp >= own_stack_above(sp))
		return false;
	*word = stack_word(at);
	return true;
}

static void note_step(struct path *path, enum step_kind kind, int64_t place, uintptr_t address)
{
	path->steps[path->count++] =
		(struct step){address, (int32_t)place, 0, kind, (uint8_t)path->stack.count};
}

static bool take_step(struct tracer *tracer, enum step_kind kind, int64_t place)
{
	struct path *path = tracer->path;
	uintptr_t word = tracer->fp;

	if (kind != STEP_BASE_FROM_FP && !read_word(tracer, place, &word))
		return false;
	word = without_signature(word);
	if (kind == STEP_COMPARE && (!word || word == NO_ADDRESS))
		return false;
	note_step(path, kind, place, kind == STEP_COMPARE ? word : NO_ADDRESS);
	if (kind == STEP_COMPARE)
		path->stack.frames[path->stack.count++] = word;
	else if (kind == STEP_FP_FROM_WORD)
		tracer->fp = word;
	else
		tracer->base = word;
	return true;
}

static bool move_base_to_fp(struct tracer *tracer)
{
	bool at_hand = tracer->fp_state == FP_AT_HAND, lost = tracer->fp_state == FP_LOST;

	tracer->fp_state = FP_LOST;
	return !lost && (at_hand ? take_step(tracer, STEP_BASE_FROM_FP, NOWHERE)
				 : take_step(tracer, STEP_BASE_FROM_WORD, tracer->fp_place));
}

static bool trace_frame(struct tracer *tracer, const struct frame_rule *rule)
{
	bool has_fp = rule->cfa != CFA_FROM_SP;

	if (has_fp && !move_base_to_fp(tracer))
		return false;
	if (has_fp && rule->fp.where == SAVED_NEAR_FP) {
		if (!take_step(tracer, STEP_FP_FROM_WORD, rule->fp.offset))
			return false;
		tracer->fp_state = FP_AT_HAND;
	} else if (rule->fp.where != SAVED_NOWHERE) {
		tracer->fp_state = rule->fp.where == SAVED_NEAR_CFA ? FP_AT_PLACE : FP_LOST;
	}
	if (rule->cfa != CFA_SAVED_NEAR_FP)
		tracer->sp_place = (has_fp ? 0 : tracer->sp_place) + rule->cfa_offset;
	else if (take_step(tracer, STEP_BASE_FROM_WORD, rule->cfa_offset))
		tracer->sp_place = 0;
	else
		return false;
	if (rule->fp.where == SAVED_NEAR_CFA)
		tracer->fp_place = tracer->sp_place + rule->fp.offset;
	return take_step(tracer, STEP_COMPARE, tracer->sp_place + rule->address.offset);
}

void stack_tree_trace(struct caller caller, size_t depth, struct path *path)
{
	struct tracer tracer = {caller, path, caller.registers->sp, caller.registers->fp,
				.fp_state = FP_AT_HAND};
	struct stack *stack = &path->stack;
	struct frame_rule rule;

	stack->frames[0] = without_signature(caller.address);
	stack->count = 1;
	path->count = 0;
	while (stack->count < depth && frame_rule_at(stack->frames[stack->count - 1], &rule)) {
		size_t before = path->count;

		if (!trace_frame(&tracer, &rule)) {
			path->count = before;
			break;
		}
	}
	note_step(path, STEP_END, NOWHERE, NO_ADDRESS);
}

unsigned stack_tree_fill(void)
{
	return MAX(tree.branch_count / STACKS_PER_LEVEL, tree.last_step / STEPS_PER_LEVEL);
}

static void add_branch(uint32_t from, uintptr_t address, uint32_t to)
{
	size_t at = first_slot(from, address);

	while (tree.branches[at].address && tree.branches[at].address != NO_ADDRESS)
		at = (at + 1) % BRANCH_SLOTS;
	tree.branch_count += !tree.branches[at].address;
	tree.branches[at].from = from;
	tree.branches[at].to = to;
	/* A reader sees the steps before it sees the way to them. */
	atomic_store_explicit(&tree.branches[at].address, address, memory_order_release);
}

void stack_tree_add(struct turnoff turnoff, const struct path *path, uint32_t site)
{
	lock_take(&tree.lock);
	if (stack_tree_fill() < FILL_LEVELS && !branch_from(turnoff.step, turnoff.address)) {
		uint32_t first = tree.last_step + 1;

		for (const struct step *step = path->steps; step < path->steps + path->count;
		     step++)
			if (step->depth > turnoff.step->depth)
				memcpy(&steps[++tree.last_step], step, sizeof(*step));
		steps[tree.last_step].site = (uint16_t)(site + 1);
		add_branch((uint32_t)(turnoff.step - steps), turnoff.address, first);
	}
	lock_release(&tree.lock);
}

void stack_tree_cut(struct turnoff turnoff, uint32_t site)
{
	turnoff.step->site = (uint16_t)(site + 1);
}

void stack_tree_forget_code(uintptr_t start, size_t size)
{
	lock_take(&tree.lock);
	for (struct step *step = steps; step <= steps + tree.last_step; step++)
		if (step->address - start <= size)
			step->address = NO_ADDRESS;
	for (struct branch *branch = tree.branches; branch < tree.branches + BRANCH_SLOTS; branch++)
		if (branch->address - start <= size)
			branch->address = NO_ADDRESS;
	lock_release(&tree.lock);
}

void stack_tree_forget(void)
{
	memset(&tree, 0, sizeof(tree));
	steps[0].site = 0;
}
