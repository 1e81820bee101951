/*
 * Living with a sanitizer in the traced program.
 *
 * A sanitizer wraps much of libc, and checks the memory that those calls touch. It would judge the
 * recorder's calls as the program's: AddressSanitizer when we copy a payload with a poisoned part,
 * and ThreadSanitizer, which does not see our locks, whenever a ring goes to another thread. So
 * where such wrappers are present, we bind our own calls to libc itself.
 */
#include "base/memory.h"
#include "runtime/launch.h"
#include "runtime/module.h"
#include "runtime/system.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier) */
const char *__asan_default_options(void);

/* For a plain preload, and for a script that sets ASAN_OPTIONS anew. */
__attribute__((visibility("default"), no_sanitize_address)) const char *__asan_default_options(void)
{
	return ASAN_MAY_COME_SECOND;
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Our own sanitizer is there to check just these calls. */
#ifndef FABTAPE_SANITIZED

/* Nothing that allocates, or whose state the sanitizer must follow: the heap, threads, signals. */
static bool only_touches_memory(const char *name)
{
	static const char *const beginnings[] = {
		"mem",	 "str",	  "bcmp",   "snprintf", "sprintf", "vsnprintf",	 "__mem",
		"__str", "mmap",  "munmap", "open",	"close",   "read",	 "write",
		"stat",	 "fstat", "access", "unlink",	"rename",  "process_vm_"};

	for (size_t i = 0; i < countof(beginnings); i++)
		if (!strncmp(name, beginnings[i], strlen(beginnings[i])))
			return !strstr(name, "dup") && !strstr(name, "align") &&
			       !strstr(name, "dir");
	return false;
}

static uintptr_t dynamic_value(int64_t tag)
{
	for (const Elf64_Dyn *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* The loader has added our base already, on most machines. */
static const void *dynamic_table(int64_t tag)
{
	uintptr_t value = dynamic_value(tag);

	return value < (uintptr_t)__ehdr_start ? __ehdr_start + value : (const void *)value;
}

static void bind_to(void *libc, int64_t table_tag, int64_t size_tag)
{
	const Elf64_Rela *relocations = dynamic_table(table_tag);
	const Elf64_Sym *symbols = dynamic_table(DT_SYMTAB);
	const char *names = dynamic_table(DT_STRTAB);

	for (size_t i = 0; i < dynamic_value(size_tag) / sizeof(*relocations); i++) {
		const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
		const char *name = names + symbol->st_name;
		void *function = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && !symbol->st_shndx &&
						 only_touches_memory(name)
					 ? dlsym(libc, name)
					 : NULL;

		if (function)
			*(void **)((uintptr_t)__ehdr_start + relocations[i].r_offset) = function;
	}
}

/* The pages that the loader made read-only when it had filled them in. */
static bool protect_bindings(int protection)
{
	const Elf64_Ehdr *head = (const Elf64_Ehdr *)__ehdr_start;
	const Elf64_Phdr *segments = (const Elf64_Phdr *)(__ehdr_start + head->e_phoff);
	uintptr_t page = (uintptr_t)getpagesize();

	for (const Elf64_Phdr *segment = segments; segment < segments + head->e_phnum; segment++) {
		uintptr_t start = (uintptr_t)head + segment->p_vaddr,
			  end = (start + segment->p_memsz) & -page;

		if (segment->p_type == PT_GNU_RELRO)
			return !mprotect((void *)(start & -page), end - (start & -page),
					 protection);
	}
	return true;
}

static bool memcpy_is_wrapped(void)
{
	struct module module;

	return module_containing((uintptr_t)memcpy, &module) && !strstr(module.name, LIBC_SO);
}

static void __attribute__((constructor(101))) pass_by_sanitizers(void)
{
	PRESERVE_CALLER_STATE;
	void *libc = memcpy_is_wrapped() ? dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD) : NULL;

	if (!libc || !protect_bindings(PROT_READ | PROT_WRITE))
		return;
	bind_to(libc, DT_JMPREL, DT_PLTRELSZ);
	bind_to(libc, DT_RELA, DT_RELASZ);
	protect_bindings(PROT_READ);
}

#endif
