/* The calls with which a program has its runtime end the job, as one does that saw wrong data. */
#include "runtime/ending.h"
#include "runtime/module.h"
#include "runtime/system.h"

#include <dlfcn.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

/* A communicator is an int or a pointer, by the runtime, and either way comes in a register. */
EXPORTED int MPI_Abort(uintptr_t communicator, int code);
EXPORTED int PMPI_Abort(uintptr_t communicator, int code);
EXPORTED void shmem_global_exit(int status);

/* RTLD_NEXT does not see a library that came in under RTLD_LOCAL. */
static void *find_next(const char *name, void *caller)
{
	PRESERVE_CALLER_STATE;
	void *symbol = dlsym(RTLD_NEXT, name), *handle;
	Dl_info module;

	if (!symbol && dladdr(caller, &module) &&
	    (handle = dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD))) {
		symbol = dlsym(handle, name);
		dlclose(handle);
	}
	return module_is_ours((uintptr_t)symbol) ? NULL : symbol;
}

static int abort_mpi(void *next, uintptr_t communicator, int code)
{
	if (!next)
		exit(code);
	ending_abort(ABORT_MPI, code);

	int result = ((int (*)(uintptr_t, int))next)(communicator, code);

	/* MPICH may return with success before the launcher has acted. */
	if (result)
		ending_withdraw();
	return result;
}

int MPI_Abort(uintptr_t communicator, int code)
{
	return abort_mpi(find_next(__func__, __builtin_return_address(0)), communicator, code);
}

int PMPI_Abort(uintptr_t communicator, int code)
{
	return abort_mpi(find_next(__func__, __builtin_return_address(0)), communicator, code);
}

void shmem_global_exit(int status)
{
	void *next = find_next(__func__, __builtin_return_address(0));

	if (!next)
		exit(status);
	ending_abort(ABORT_SHMEM, status);
	((void (*)(int))next)(status);
}
