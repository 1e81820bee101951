#include "check/symbols.h"

#include "format/hash.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

enum { SHOWN_FRAMES = 3 };

struct binary {
	char *path;
	Dwfl *session;
	Dwfl_Module *module; /* NULL if the file is gone or has changed */
};

struct chain {
	struct phrase text, last_function;
	unsigned frames;
	bool complete;
};

/* Only by build ID and on this machine: the standard search may ask a server. */
static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			   const char *file, const char *link, GElf_Word crc, char **found)
{
	const unsigned char *id;
	GElf_Addr unused;
	int size = dwfl_module_build_id(module, &id, &unused);
	struct phrase path = phrase("/usr/lib/debug/.build-id/");

	(void)data, (void)name, (void)base, (void)file, (void)link, (void)crc, (void)found;
	for (int i = 0; i < size; i++)
		phrase_add(&path, "%02x%s", id[i], i ? "" : "/");
	phrase_add(&path, ".debug");
	return open(path.text, O_RDONLY | O_CLOEXEC);
}

static bool has_build_id(Dwfl_Module *module, struct bytes recorded)
{
	const unsigned char *id;
	GElf_Addr unused;
	int size = dwfl_module_build_id(module, &id, &unused);

	return size > 0 && (size_t)size == recorded.size &&
	       !memcmp(id, recorded.data, recorded.size);
}

static void open_binary(struct binary *binary, const struct module_record *record)
{
	static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file,
						 .section_address = dwfl_offline_section_address};
	struct bytes path = record_bytes(record, record->path);
	struct stat status;

	binary->path = text_copy(path.data, path.size);
	if (stat(binary->path, &status) || !S_ISREG(status.st_mode))
		return;
	binary->session = dwfl_begin(&callbacks);
	if (!binary->session)
		return;
	binary->module = dwfl_report_elf(binary->session, "", binary->path, -1, 0, true);
	dwfl_report_end(binary->session, NULL, NULL);
	if (binary->module && !has_build_id(binary->module, record_bytes(record, record->build_id)))
		binary->module = NULL;
}

static const struct binary *binary_for(struct symbols *symbols, const struct module_record *record)
{
	struct bytes path = record_bytes(record, record->path);
	struct bytes id = record_bytes(record, record->build_id);
	uint64_t key = hash_pair(hash_bytes(path.data, path.size), hash_bytes(id.data, id.size));
	struct binary *binary = map_obtain(&symbols->binaries, key, sizeof(*binary));

	if (!binary->path)
		open_binary(binary, record);
	return binary;
}

static void add_frame(struct chain *chain, const char *function, const char *place)
{
	/* The compiler splits a function into parts that call each other. */
	if (chain->complete || (*function != '?' && !strcmp(function, chain->last_function.text)))
		return;
	chain->last_function = phrase("%s", function);
	phrase_add(&chain->text, "%s%s (%s)", chain->frames ? " < " : "", function, place);
	chain->complete = ++chain->frames == SHOWN_FRAMES || !strcmp(function, "main");
}

static void add_source_frame(struct chain *chain, const char *function, const char *file, int line)
{
	if (file && !strstr(file, "rdma/fi_") && !strstr(file, "rdma/fabric.h") &&
	    !strstr(file, "infiniband/verbs.h"))
		add_frame(chain, function ? function : "?",
			  phrase("%s:%d", basename(file), line).text);
}

static Dwarf_Word number_in(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
	return number;
}

/* One address stands in a function and in all those that it was inlined into. */
static void add_scopes(struct chain *chain, Dwarf_Die *unit, Dwarf_Die *innermost, const char *file,
		       int line)
{
	Dwarf_Die *scopes = NULL;
	Dwarf_Files *files = NULL;
	int count = dwarf_getscopes_die(innermost, &scopes);

	dwarf_getsrcfiles(unit, &files, NULL);
	for (int i = 0; i < count; i++) {
		int tag = dwarf_tag(&scopes[i]);

		if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_subprogram)
			continue;
		add_source_frame(chain, dwarf_diename(&scopes[i]), file, line);
		file = files ? dwarf_filesrc(files, number_in(&scopes[i], DW_AT_call_file), NULL,
					     NULL)
			     : NULL;
		line = (int)number_in(&scopes[i], DW_AT_call_line);
	}
	free(scopes);
}

static bool add_from_debug_info(struct chain *chain, Dwfl_Module *module, Dwarf_Addr address)
{
	Dwarf_Addr bias;
	Dwarf_Die *unit = dwfl_module_addrdie(module, address, &bias), *scopes = NULL;
	Dwfl_Line *source = dwfl_module_getsrc(module, address);
	int line = 0;
	const char *file = source ? dwfl_lineinfo(source, NULL, &line, NULL, NULL, NULL) : NULL;
	bool found = unit && file && dwarf_getscopes(unit, address - bias, &scopes) > 0;

	if (found)
		add_scopes(chain, unit, scopes, file, line);
	free(scopes);
	return found;
}

static void add_address(struct chain *chain, const struct binary *binary, uint64_t offset)
{
	/* A return address may already belong to the next line. */
	if (binary->module && add_from_debug_info(chain, binary->module, offset - 1))
		return;

	GElf_Off within = 0;
	GElf_Sym symbol = {0};
	const char *function = binary->module
				       ? dwfl_module_addrinfo(binary->module, offset - 1, &within,
							      &symbol, NULL, NULL, NULL)
				       : NULL;

	if (!function || strncmp(function, "fi_", strlen("fi_")) != 0)
		add_frame(chain, function && within < symbol.st_size ? function : "?",
			  phrase("%s+0x%" PRIx64, basename(binary->path), offset).text);
}

static char *describe(struct symbols *symbols, const struct tape *tape,
		      const struct stack_record *stack)
{
	struct bytes frames = record_bytes(stack, stack->frames);
	struct chain chain = {0};

	for (size_t i = 0; !chain.complete && i < frames.size / sizeof(uint64_t); i++) {
		uint64_t frame = ((const uint64_t *)frames.data)[i];
		const struct module_record *module =
			map_get(&tape->modules, frame >> FRAME_MODULE_SHIFT);

		if (module)
			add_address(&chain, binary_for(symbols, module),
				    frame & ((UINT64_C(1) << FRAME_MODULE_SHIFT) - 1));
	}
	return text_copy(chain.text.text, strlen(chain.text.text));
}

const char *symbols_site(struct symbols *symbols, const struct tape *tape, uint64_t site)
{
	const struct stack_record *stack = map_get(&tape->stacks, site);

	if (!stack)
		return map_get(&tape->site_names, site) ? map_get(&tape->site_names, site) : "";
	if (!map_get(&symbols->sites, (uintptr_t)stack))
		map_put(&symbols->sites, (uintptr_t)stack, describe(symbols, tape, stack));
	return map_get(&symbols->sites, (uintptr_t)stack);
}

bool symbols_site_is_in_library(const struct tape *tape, uint64_t site)
{
	const struct stack_record *stack = map_get(&tape->stacks, site);
	struct bytes frames = stack ? record_bytes(stack, stack->frames) : (struct bytes){0};
	const struct module_record *module =
		frames.size >= sizeof(uint64_t)
			? map_get(&tape->modules,
				  *(const uint64_t *)frames.data >> FRAME_MODULE_SHIFT)
			: NULL;
	struct bytes path = module ? record_bytes(module, module->path) : (struct bytes){0};
	struct phrase name = phrase("%.*s", (int)path.size, module ? (const char *)path.data : "");

	return strstr(basename(name.text), ".so");
}

static void close_binary(void *value)
{
	struct binary *binary = value;

	dwfl_end(binary->session);
	free(binary->path);
	free(binary);
}

void symbols_free(struct symbols *symbols)
{
	map_free(&symbols->binaries, close_binary);
	map_free(&symbols->sites, free);
}
