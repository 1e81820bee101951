#include "runtime/module.h"

#include "base/file.h"
#include "runtime/build_id.h"
#include "runtime/lock.h"
#include "runtime/thread.h"

#include <link.h>
#include <sys/param.h>

struct search {
	uintptr_t address;
	const char *name, *plugin_suffix;
	struct module *module;
	struct libraries libraries;
};

static const ElfW(Phdr) * segment_with(const struct dl_phdr_info *info, uintptr_t address)
{
	for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
	     part++)
		if (part->p_type == PT_LOAD &&
		    address - (info->dlpi_addr + part->p_vaddr) < part->p_memsz)
			return part;
	return NULL;
}

static int find_module(struct dl_phdr_info *info, size_t size, void *argument)
{
	struct search *search = argument;
	const ElfW(Phdr) *segment = segment_with(info, search->address);

	(void)size;
	if (!segment)
		return 0;
	*search->module =
		(struct module){.base = info->dlpi_addr,
				.name = info->dlpi_name,
				.code = info->dlpi_addr + segment->p_vaddr,
				.code_size = segment->p_flags & PF_X ? segment->p_memsz : 0};
	for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
	     part++)
		if (part->p_type == PT_NOTE && !search->module->build_id.size)
			search->module->build_id = build_id_among(
				(const unsigned char *)(info->dlpi_addr + part->p_vaddr),
				part->p_memsz, MAX(part->p_align, 4));
	return 1;
}

bool module_containing(uintptr_t address, struct module *module)
{
	return dl_iterate_phdr(find_module, &(struct search){.address = address, .module = module});
}

static int count_unloaded(struct dl_phdr_info *info, size_t size, void *count)
{
	(void)size;
	*(uint64_t *)count = info->dlpi_subs;
	return 1;
}

uint64_t modules_unloaded(void)
{
	uint64_t count = 0;

	dl_iterate_phdr(count_unloaded, &count);
	return count;
}

static int find_by_name(struct dl_phdr_info *info, size_t size, void *part_of_name)
{
	(void)size;
	return strstr(info->dlpi_name, part_of_name) != NULL;
}

bool module_is_loaded(const char *part_of_name)
{
	return dl_iterate_phdr(find_by_name, (void *)part_of_name);
}

static int find_library(struct dl_phdr_info *info, size_t size, void *argument)
{
	struct search *search = argument;
	struct libraries *found = &search->libraries;

	(void)size;
	if (!segment_with(info, search->address) && !strstr(info->dlpi_name, search->name) &&
	    !file_has_suffix(info->dlpi_name, search->plugin_suffix))
		return 0;
	for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
	     part++) {
		if (part->p_type == PT_LOAD && part->p_flags & PF_X &&
		    found->count < MAX_LIBRARIES) {
			uintptr_t start = info->dlpi_addr + part->p_vaddr;

			found->lowest = found->count ? MIN(found->lowest, start) : start;
			found->highest = MAX(found->highest, start + part->p_memsz);
			found->code[found->count].start = start;
			found->code[found->count++].size = part->p_memsz;
		}
	}
	return 0;
}

void modules_note_library(uintptr_t address, const char *name, const char *plugin_suffix)
{
	static struct lock lock;
	struct search search = {.address = address, .name = name, .plugin_suffix = plugin_suffix};

	dl_iterate_phdr(find_library, &search);
	/* Readers take no lock. Libraries keep their order, so the entries in use do not change. */
	lock_take(&lock);
	memcpy(traced_libraries.code, search.libraries.code, sizeof(traced_libraries.code));
	traced_libraries.lowest = search.libraries.lowest;
	traced_libraries.highest = search.libraries.highest;
	atomic_thread_fence(memory_order_release);
	traced_libraries.count = search.libraries.count;
	lock_release(&lock);
}
