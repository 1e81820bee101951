#include "runtime/known_modules.h"

#include "base/map.h"
#include "runtime/lock.h"

#include <stdlib.h>

struct known_module {
	uint64_t identity;
	uintptr_t base, code;
	size_t code_size;
	_Atomic bool loaded;
};

/* Readers take no lock. An entry is whole before it is counted. */
static struct {
	struct known_module modules[MAX_KNOWN_MODULES];
	_Atomic unsigned count;
	_Atomic uint64_t unloadings; /* at the last review */
	struct lock lock;
} known;

static uint64_t identity_of(const struct module *module)
{
	uint64_t identity = module->code;

	for (const char *letter = module->name; *letter; letter++)
		identity = hash_pair(identity, (unsigned char)*letter);
	for (size_t i = 0; i < module->build_id.size; i++)
		identity = hash_pair(identity, module->build_id.data[i]);
	return identity;
}

void known_modules_describe(struct module_record *record, uint64_t id, const struct module *module,
			    char path[PATH_MAX])
{
	bool resolved = realpath(*module->name ? module->name : "/proc/self/exe", path);

	record->id = id;
	record->path = record_attach_text(&record->head, resolved ? path : module->name);
	record->build_id =
		record_attach(&record->head, module->build_id.data, module->build_id.size);
}

static void record_module(struct thread *thread, uint64_t id, const struct module *module)
{
	struct module_record *record =
		thread_start_record(thread, CALL_MODULE, TEXT_MAX + NAME_MAX_SIZE);

	known_modules_describe(record, id, module, (char *)thread->piece);
	thread_commit(thread, &record->head);
}

/* One that is loaded again in the same place keeps its number. */
static unsigned add(struct thread *thread, const struct module *module)
{
	uint64_t identity = identity_of(module);
	unsigned index = 0;

	lock_take(&known.lock);
	while (index < known.count && known.modules[index].identity != identity)
		index++;

	bool fresh = index == known.count && index < MAX_KNOWN_MODULES;

	if (fresh) {
		known.modules[index] = (struct known_module){identity, module->base, module->code,
							     module->code_size, true};
		known.count++;
	} else if (index < known.count) {
		known.modules[index].loaded = true;
	}
	lock_release(&known.lock);
	if (fresh)
		record_module(thread, index + 1, module);
	return index;
}

static unsigned index_for(struct thread *thread, uintptr_t instruction)
{
	struct module module;

	for (unsigned i = 0; i < known.count; i++)
		if (known.modules[i].loaded &&
		    instruction - known.modules[i].code < known.modules[i].code_size)
			return i;
	return module_containing(instruction, &module) && module.code_size ? add(thread, &module)
									   : MAX_KNOWN_MODULES;
}

uint64_t known_modules_frame(struct thread *thread, uintptr_t address)
{
	unsigned index = index_for(thread, address - 1);

	if (index == MAX_KNOWN_MODULES)
		return 0;
	return (uint64_t)(index + 1) << FRAME_MODULE_SHIFT | (address - known.modules[index].base);
}

void known_modules_review(void (*unloaded)(uintptr_t start, size_t size))
{
	uint64_t unloadings = known.count ? modules_unloaded() : 0;
	struct module now;

	if (unloadings == known.unloadings)
		return;
	for (struct known_module *one = known.modules; one < known.modules + known.count; one++) {
		if (!one->loaded ||
		    (module_containing(one->code, &now) && identity_of(&now) == one->identity))
			continue;
		one->loaded = false;
		unloaded(one->code, one->code_size);
	}
	known.unloadings = unloadings;
}

void known_modules_forget(void)
{
	memset(&known, 0, sizeof(known));
}
