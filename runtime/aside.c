#include "runtime/aside.h"

#include "base/memory.h"
#include "runtime/kernel.h"
#include "runtime/module.h"
#include "runtime/system.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STACK_SIZE = 256 * 1024 };

struct area {
	unsigned char stack[STACK_SIZE]; /* its first page is a guard */
	unsigned char room[ASIDE_ROOM];
	struct area *next;
	_Atomic bool lent;
};

static struct area *_Atomic areas;

static struct area *create_area(void)
{
	PRESERVE_CALLER_STATE;
	struct area *area = system_allocate(sizeof(*area));

	if (!area)
		return NULL;
	mprotect(area->stack, (size_t)getpagesize(), PROT_NONE);
	area->lent = true;
	area->next = areas;
	while (!atomic_compare_exchange_weak(&areas, &area->next, area))
		;
	return area;
}

void *aside_borrow(void)
{
	struct area *area = areas;

	while (area && (area->lent || atomic_exchange(&area->lent, true)))
		area = area->next;
	area = area ? area : create_area();
	return area ? area->room : NULL;
}

void aside_give_back(void *room)
{
	if (room)
		atomic_store_explicit(&owner_of(room, struct area, room)->lent, false,
				      memory_order_release);
}

#ifdef HAS_KERNEL_CALL

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
/* What an instruction raises would kill if it were blocked. */
#define FAULTS \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
	 SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

__attribute__((visibility("hidden"))) void call_on_stack(void *argument, void (*work)(void *),
							 void *top);

/* The frame pointer keeps the old stack, for the return and for an unwinder. */
/* clang-format off */
__asm__(".pushsection .text\n"
	".balign 16\n"
	".type call_on_stack, %function\n"
	"call_on_stack:\n"
	".cfi_startproc\n"
#ifdef __x86_64__
	"	push %rbp\n"
	"	.cfi_def_cfa_offset 16\n"
	"	.cfi_offset %rbp, -16\n"
	"	mov %rsp, %rbp\n"
	"	.cfi_def_cfa_register %rbp\n"
	"	mov %rdx, %rsp\n"
	"	call *%rsi\n"
	"	leave\n"
	"	.cfi_def_cfa %rsp, 8\n"
#else
	"	stp x29, x30, [sp, -16]!\n"
	"	.cfi_def_cfa_offset 16\n"
	"	.cfi_offset x29, -16\n"
	"	.cfi_offset x30, -8\n"
	"	mov x29, sp\n"
	"	.cfi_def_cfa_register x29\n"
	"	mov sp, x2\n"
	"	blr x1\n"
	"	mov sp, x29\n"
	"	ldp x29, x30, [sp], 16\n"
	"	.cfi_def_cfa sp, 0\n"
	"	.cfi_restore x29\n"
	"	.cfi_restore x30\n"
#endif
	"	ret\n"
	".cfi_endproc\n"
	".size call_on_stack, . - call_on_stack\n"
	".popsection");
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
__attribute__((weak, visibility("default"))) void __tsan_init(void);

/*
 * Valgrind takes a switch to a stack nearby for one huge frame, and the memory between for dead.
 * ThreadSanitizer sees a race when the next thread gets the stack.
 */
static bool may_switch(void)
{
	static _Atomic enum { UNKNOWN, YES, NO } answer;

	if (answer == UNKNOWN)
		answer = __tsan_init || module_is_loaded(VALGRIND_MODULE) ? NO : YES;
	return answer == YES;
}

void aside_run(void (*work)(void *argument), void *argument)
{
	static _Thread_local bool is_aside __attribute__((tls_model("initial-exec")));
	uint64_t held = ~FAULTS, before;

	if (is_aside || !may_switch()) {
		work(argument);
		return;
	}
	kernel_call(SYS_rt_sigprocmask, SIG_BLOCK, (long)&held, (long)&before, sizeof(held), 0, 0);

	void *top = aside_borrow();

	is_aside = true;
	if (top)
		call_on_stack(argument, work, top);
	else
		work(argument);
	is_aside = false;
	aside_give_back(top);
	kernel_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&before, 0, sizeof(before), 0, 0);
}

#else

void aside_run(void (*work)(void *argument), void *argument)
{
	work(argument);
}

#endif
