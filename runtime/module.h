/* The executables and libraries of this process. */
#pragma once

#include "format/record.h"

struct module {
	uintptr_t base;
	const char *name; /* empty for the program itself */
	struct bytes build_id;
	/* The segment that holds the address, if that is code. */
	uintptr_t code;
	size_t code_size;
};

bool module_containing(uintptr_t address, struct module *module);
/* Grows whenever one is unloaded. */
uint64_t modules_unloaded(void);

#define VALGRIND_MODULE "/vgpreload_"

bool module_is_loaded(const char *part_of_name);
/* The linker defines these around our own code. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
extern const char __ehdr_start[], __etext[];

static inline bool module_is_ours(uintptr_t address)
{
	return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)__etext;
}

/*
 * Notes the code of the library with this name, of plug-ins with this suffix, and of the module
 * that holds the address, which may be another preload.
 */
void modules_note_library(uintptr_t address, const char *name, const char *plugin_suffix);
