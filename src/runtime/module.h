/* The executables and libraries of this process. */
#pragma once

#include "format/record.h"

struct module {
	uintptr_t base;
	const char *name; /* empty for the program itself */
	struct bytes build_id;
};

bool module_containing(uintptr_t address, struct module *module);
bool module_is_ours(uintptr_t address);
/* Notes the code of the library that holds the address, and of plug-ins with this suffix. */
void modules_note_library(uintptr_t address, const char *plugin_suffix);
