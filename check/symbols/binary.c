#include "check/symbols/binary.h"

#include "base/time.h"
#include "format/hash.h"
#include "format/names.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <zlib.h>

static bool is_file(const char *path, struct stat *status)
{
	return !stat(path, status) && S_ISREG(status->st_mode);
}

static bool has_checksum(const char *path, GElf_Word wanted)
{
	struct stat status;
	struct mapping file;

	if (!is_file(path, &status) || !file_map(path, &file))
		return false;

	bool fits = crc32_z(0, file.data, file.size) == wanted;

	file_unmap(&file);
	return fits;
}

/* Where gdb looks for what .gnu_debuglink names. */
static int follow_debug_link(const char *file, const char *link, GElf_Word checksum, char **found)
{
	static const struct {
		const char *root, *below;
	} folders[] = {{"", ""}, {"", ".debug/"}, {"/usr/lib/debug", ""}};

	for (size_t i = 0; file && link && i < countof(folders); i++) {
		char *path = format("%s%.*s%s%s", folders[i].root, (int)(basename(file) - file),
				    file, folders[i].below, link);
		int descriptor =
			has_checksum(path, checksum) ? open(path, O_RDONLY | O_CLOEXEC) : -1;

		if (descriptor >= 0) {
			*found = path;
			return descriptor;
		}
		free(path);
	}
	return -1;
}

/* Only on this machine: the standard search may ask a server. */
static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			   const char *file, const char *link, GElf_Word checksum, char **found)
{
	int descriptor =
		dwfl_build_id_find_debuginfo(module, data, name, base, file, link, checksum, found);

	return descriptor >= 0 ? descriptor : follow_debug_link(file, link, checksum, found);
}

static bool is_as_recorded(Dwfl_Module *module, const struct module_record *record)
{
	struct bytes recorded = record_bytes(record, record->build_id);
	const unsigned char *id;
	GElf_Addr unused;
	int size = dwfl_module_build_id(module, &id, &unused);

	return (size_t)MAX(size, 0) == recorded.size &&
	       (!recorded.size || !memcmp(id, recorded.data, recorded.size));
}

/* Some linkers write no build ID. Then the file's age is all that there is to go by. */
static bool is_older_than(const char *path, const struct tape *tape)
{
	struct stat status;

	return is_file(path, &status) &&
	       (uint64_t)status.st_ctim.tv_sec * SECOND + (uint64_t)status.st_ctim.tv_nsec <
		       tape->process->wall_time;
}

static int by_start(const void *a, const void *b)
{
	const struct function *first = a, *second = b;

	if (first->start != second->start)
		return ORDER(first->start, second->start);
	return first->rank != second->rank ? ORDER(first->rank, second->rank)
					   : strcmp(second->symbol, first->symbol);
}

/* libdw would read the whole table for each address. */
static void list_functions(struct binary *binary)
{
	for (int i = 0, count = dwfl_module_getsymtab(binary->module); i < count; i++) {
		GElf_Sym symbol;
		GElf_Addr start;
		const char *name = dwfl_module_getsym_info(binary->module, i, &symbol, &start, NULL,
							   NULL, NULL);

		if (!name || !*name || GELF_ST_TYPE(symbol.st_info) != STT_FUNC ||
		    !symbol.st_size || symbol.st_shndx == SHN_UNDEF)
			continue;

		unsigned binding = GELF_ST_BIND(symbol.st_info);

		vector_push(&binary->functions,
			    (struct function){start, symbol.st_size, name,
					      (binding != STB_LOCAL) + (binding == STB_GLOBAL)});
	}
	vector_sort(&binary->functions, by_start);
}

static void open_binary(struct binary *binary, const struct module_record *record, bool may_be_it)
{
	static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file,
						 .section_address = dwfl_offline_section_address};
	struct stat status;

	binary->path = record_text(record, record->path);
	binary->runtime = runtime_of_library(binary->path);
	if (!may_be_it || !is_file(binary->path, &status))
		return;
	binary->session = dwfl_begin(&callbacks);
	if (!binary->session)
		return;

	Dwfl_Module *module = dwfl_report_elf(binary->session, "", binary->path, -1, 0, true);

	dwfl_report_end(binary->session, NULL, NULL);
	if (module && is_as_recorded(module, record)) {
		binary->module = module;
		list_functions(binary);
	}
}

struct binary *binary_for(struct map *binaries, const struct tape *tape,
			  const struct module_record *record)
{
	struct bytes path = record_bytes(record, record->path);
	struct bytes id = record_bytes(record, record->build_id);
	bool may_be_it =
		id.size ||
		is_older_than(phrase("%.*s", (int)path.size, (const char *)path.data).text, tape);
	uint64_t key = hash_pair(hash_bytes(path.data, path.size),
				 hash_bytes(id.data, id.size) + may_be_it);
	struct binary *binary = map_obtain(binaries, key, sizeof(*binary));

	if (!binary->path)
		open_binary(binary, record, may_be_it);
	return binary;
}

void binary_close(struct binary *binary)
{
	dwfl_end(binary->session);
	vector_free(&binary->functions);
	map_free(&binary->imports, NULL);
	free(binary->path);
	free(binary);
}

bool binary_is_library(const struct binary *binary)
{
	return strstr(basename(binary->path), ".so");
}

const struct function *binary_function_at(const struct binary *binary, uint64_t address)
{
	const struct function *functions = binary->functions.items;
	size_t after = 0;

	for (size_t end = binary->functions.count; after < end;) {
		size_t middle = (after + end) / 2;

		if (functions[middle].start <= address)
			after = middle + 1;
		else
			end = middle;
	}
	return after && address - functions[after - 1].start < functions[after - 1].size
		       ? &functions[after - 1]
		       : NULL;
}

const struct function *binary_function_named(const struct binary *binary, const char *symbol)
{
	vector_each(function, &binary->functions)
		if (!strcmp(function->symbol, symbol))
			return function;
	return NULL;
}

static Elf *elf_of(const struct binary *binary)
{
	GElf_Addr bias;

	return binary->module ? dwfl_module_getelf(binary->module, &bias) : NULL;
}

const unsigned char *binary_code(const struct binary *binary, uint64_t address, size_t size)
{
	size_t file_size = 0;
	const char *file = elf_rawfile(elf_of(binary), &file_size);
	GElf_Phdr part;

	for (int i = 0; file && gelf_getphdr(elf_of(binary), i, &part); i++) {
		uint64_t within = address - part.p_vaddr;

		if (part.p_type == PT_LOAD && part.p_flags & PF_X && within < part.p_filesz &&
		    size <= part.p_filesz - within && part.p_offset <= file_size &&
		    part.p_filesz <= file_size - part.p_offset)
			return (const unsigned char *)file + part.p_offset + within;
	}
	return NULL;
}

static void list_imports(struct binary *binary, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf *elf = elf_of(binary);
	Elf_Scn *table = elf_getscn(elf, header->sh_link);
	GElf_Shdr table_header;
	GElf_Rela relocation;
	GElf_Sym symbol;

	if (!gelf_getshdr(table, &table_header) || table_header.sh_type != SHT_DYNSYM)
		return;
	for (int i = 0; gelf_getrela(elf_getdata(section, NULL), i, &relocation); i++) {
		uint64_t type = GELF_R_TYPE(relocation.r_info);

		/* Other relocations fill pointers that the program may change. */
		if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT &&
		     type != R_AARCH64_JUMP_SLOT && type != R_AARCH64_GLOB_DAT) ||
		    !gelf_getsym(elf_getdata(table, NULL), (int)GELF_R_SYM(relocation.r_info),
				 &symbol))
			continue;

		char *name = elf_strptr(elf, table_header.sh_link, symbol.st_name);

		if (name && *name)
			map_put(&binary->imports, relocation.r_offset, name);
	}
}

const char *binary_import_at(struct binary *binary, uint64_t slot)
{
	GElf_Shdr header;

	if (!binary->imports.count)
		for (Elf_Scn *section = NULL; (section = elf_nextscn(elf_of(binary), section));)
			if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA)
				list_imports(binary, section, &header);
	return map_get(&binary->imports, slot);
}
