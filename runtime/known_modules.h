/* The modules that the frames on this tape lie in. Each is put on the tape the first time. */
#pragma once

#include "runtime/module.h"
#include "runtime/thread.h"

enum { MAX_KNOWN_MODULES = 1024 };

/* A return address as a tape has it. Zero if it is in no module's code, or in one too many. */
uint64_t known_modules_frame(struct thread *thread, uintptr_t address);
void known_modules_describe(struct module_record *record, uint64_t id, const struct module *module,
			    char path[PATH_MAX]);
/* Tells of the code of each that has been unloaded since the last time. */
void known_modules_review(void (*unloaded)(uintptr_t start, size_t size));
void known_modules_forget(void);
