#include "runtime/stack.h"

#include "runtime/aside.h"
#include "runtime/module.h"
#include "runtime/readable.h"
#include "runtime/system.h"

#include <setjmp.h>
#include <unwind.h>

enum { OWN_FRAMES = 16, HANDLER_FRAMES = 64, USUAL_FRAME_SIZE = 1024, TRAMPOLINE_SIZE = 16 };

struct walk {
	uintptr_t first; /* frames below this one are ours */
	struct stack *stack;
	unsigned steps;
	uintptr_t readable_page; /* plus one */
	bool interrupted;
	struct caught_signal *signal; /* the outermost whose handler runs */
	jmp_buf way_out;
};

static _Thread_local struct walk *current_walk __attribute__((tls_model("initial-exec")));

/* The kernel is asked in each walk, since the stacks of coroutines come and go. */
static bool can_read(uintptr_t start, size_t size)
{
	uintptr_t *known = &current_walk->readable_page;
	char byte;

	for (uintptr_t page = start >> PAGE_SHIFT_4K; page <= (start + size - 1) >> PAGE_SHIFT_4K;
	     page++) {
		if (page + 1 != *known && !memory_copy_safely(&byte, page << PAGE_SHIFT_4K, 1))
			return false;
		*known = page + 1;
	}
	return start + size > start;
}

/*
 * The unwinder reads the code at an address that has no unwind table, and a coroutine's stack may
 * end in any number. The linker sends its search for tables through here.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
const void *__real__Unwind_Find_FDE(void *address, void *bases);
const void *__wrap__Unwind_Find_FDE(void *address, void *bases);

const void *__wrap__Unwind_Find_FDE(void *address, void *bases)
{
	const void *table = __real__Unwind_Find_FDE(address, bases);

	if (!table && !can_read((uintptr_t)address, TRAMPOLINE_SIZE))
		_longjmp(current_walk->way_out, 1);
	return table;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *argument)
{
	struct walk *walk = argument;
	struct stack *stack = walk->stack;
	uintptr_t address = _Unwind_GetIP(context);

	/* A wrapper of ours stands between the program and a library that calls another. */
	if (address && (stack->count ? !module_is_ours(address) : address == walk->first))
		stack->frames[stack->count++] = address;
	/* A stack that was switched by hand can end inside what its table takes for a frame. */
	return ++walk->steps < MAX_FRAMES + OWN_FRAMES && stack->count < MAX_FRAMES &&
			       can_read(_Unwind_GetCFA(context), USUAL_FRAME_SIZE)
		       ? _URC_NO_REASON
		       : _URC_END_OF_STACK;
}

/* Keeps the frames beyond the last signal, and none of ours but the one that it interrupted. */
static _Unwind_Reason_Code note_interrupted_frame(struct _Unwind_Context *context, void *argument)
{
	struct walk *walk = argument;
	struct stack *stack = walk->stack;
	int interrupted = 0;
	uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
	const struct caught_signal *signal = interrupted ? signals_caught_at(address) : NULL;

	walk->interrupted |= interrupted != 0;
	if (signal) {
		*walk->signal = *signal;
		/* A frame is read as a return address, which lies after its instruction. */
		stack->frames[0] = address + 1;
		stack->count = 1;
	} else if (address && stack->count && stack->count < MAX_FRAMES &&
		   !module_is_ours(address)) {
		stack->frames[stack->count++] = address;
	}
	return ++walk->steps < MAX_FRAMES + HANDLER_FRAMES &&
			       can_read(_Unwind_GetCFA(context), sizeof(address))
		       ? _URC_NO_REASON
		       : _URC_END_OF_STACK;
}

static void walk_stack(struct walk *walk, _Unwind_Trace_Fn note)
{
	struct walk *outer = current_walk;

	walk->stack->count = 0;
	current_walk = walk;
	if (!_setjmp(walk->way_out))
		_Unwind_Backtrace(note, walk);
	current_walk = outer;
}

void stack_take(struct caller caller, struct stack *stack)
{
	walk_stack(&(struct walk){.first = caller.address, .stack = stack}, note_frame);
	if (!stack->count)
		stack->frames[stack->count++] = caller.address;
}

struct passage {
	struct caller caller;
	const char *library;
	bool found;
};

static void find_passage(void *argument)
{
	PRESERVE_CALLER_STATE;
	struct passage *passage = argument;
	struct module module;
	struct stack stack;

	stack_take(passage->caller, &stack);
	for (size_t i = 0; i < stack.count && !passage->found; i++)
		passage->found = is_library_code(stack.frames[i]) ||
				 (module_containing(stack.frames[i], &module) &&
				  strstr(module.name, passage->library));
}

bool stack_passes_through(struct caller caller, const char *library)
{
	struct passage passage = {caller, library, false};

	aside_run(find_passage, &passage);
	return passage.found;
}

static void walk_to_signal(void *walk)
{
	walk_stack(walk, note_interrupted_frame);
}

/* Nobody looks for the cause of a crash in abort or memcpy. */
static void drop_leading_libc(struct stack *stack)
{
	struct module module;
	size_t dropped = 0;

	while (dropped + 1 < stack->count && module_containing(stack->frames[dropped], &module) &&
	       strstr(module.name, "/libc.so"))
		dropped++;
	stack->count -= dropped;
	memmove(stack->frames, stack->frames + dropped, stack->count * sizeof(*stack->frames));
}

bool stack_of_signal(struct stack *stack, struct caught_signal *signal)
{
	struct walk walk = {.stack = stack, .signal = signal}, *outer = current_walk;

	if (recorder.options.stacks == STACKS_NONE)
		return false;
	signals_run_guarded(walk_to_signal, &walk);
	current_walk = outer;
	drop_leading_libc(stack);
	return walk.interrupted;
}
