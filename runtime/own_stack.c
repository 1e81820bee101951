#include "runtime/own_stack.h"

#include "runtime/readable.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_PROBED = 1 << 20 };

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
extern __attribute__((visibility("default"))) void *__libc_stack_end;

_Thread_local struct own_stack own_stack;

static uintptr_t last_word_of_page(uintptr_t address)
{
	return (address | (PAGE_SIZE_4K - 1)) + 1 - sizeof(uintptr_t);
}

static uintptr_t top_of_main(void)
{
	return last_word_of_page((uintptr_t)__libc_stack_end);
}

/* pthread_getattr_np would allocate. glibc keeps a thread's descriptor at the top of its stack. */
static uintptr_t top_of_thread(void)
{
	return syscall(SYS_gettid) == getpid() ? top_of_main()
					       : last_word_of_page((uintptr_t)pthread_self());
}

/* A guard page or a gap parts it from whatever lies below. */
bool own_stack_extend(uintptr_t sp)
{
	struct own_stack *own = &own_stack;
	char byte;

	if (!own->top)
		*own = (struct own_stack){top_of_thread(), 0, MOST_PROBED};
	while (own_stack_above(sp) < own->most && !own_stack_holds(sp)) {
		if (memory_copy_safely(&byte, own->top - own->size - PAGE_SIZE_4K, 1))
			own->size += PAGE_SIZE_4K;
		else
			own->most = own->size;
	}
	return own_stack_holds(sp);
}

size_t room_above(uintptr_t sp)
{
	return top_of_main() - sp;
}
