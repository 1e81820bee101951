/*
 * libdw's own search needs .debug_aranges, which clang leaves out, misses functions that are nested
 * in others, and reads a whole unit for each address. So units and functions are indexed here.
 */
#include "check/symbols/source.h"

#include <dwarf.h>

/* A damaged file could nest without end. */
enum { MAX_DEPTH = 200 };

struct range {
	uint64_t start, end;
	Dwarf_Die entry;
};

struct ranges {
	VECTOR(struct range) list;
};

struct source {
	struct ranges units;
	struct map functions; /* their ranges, by unit */
};

static void add_ranges(struct ranges *ranges, Dwarf_Die *entry)
{
	Dwarf_Addr base, start, end;

	/* Code that the linker dropped is left at zero. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
		if (start && start < end)
			vector_push(&ranges->list, (struct range){start, end, *entry});
}

static int by_start(const void *a, const void *b)
{
	return ORDER(((const struct range *)a)->start, ((const struct range *)b)->start);
}

static int by_containing(const void *address, const void *element)
{
	const struct range *range = element;

	return (*(const uint64_t *)address >= range->end) -
	       (*(const uint64_t *)address < range->start);
}

static Dwarf_Die *entry_at(const struct ranges *ranges, uint64_t address)
{
	struct range *range = ranges->list.count
				      ? bsearch(&address, ranges->list.items, ranges->list.count,
						sizeof(*range), by_containing)
				      : NULL;

	return range ? &range->entry : NULL;
}

static Dwarf_Die *unit_at(struct binary *binary, uint64_t address)
{
	if (!binary->source) {
		Dwarf_Addr bias;
		Dwarf *dwarf = binary->module ? dwfl_module_getdwarf(binary->module, &bias) : NULL;
		Dwarf_Die unit;

		binary->source = NEW(struct source);
		for (Dwarf_CU *at = NULL;
		     dwarf && !bias && !dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL);)
			add_ranges(&binary->source->units, &unit);
		vector_sort(&binary->source->units.list, by_start);
	}
	return entry_at(&binary->source->units, address);
}

#define children_each(child, parent) \
	for (Dwarf_Die child##_room, \
	     *child = dwarf_child(parent, &child##_room) ? NULL : &child##_room; \
	     child; child = dwarf_siblingof(child, child) ? NULL : child)

static void add_functions(struct ranges *ranges, Dwarf_Die *parent, unsigned depth)
{
	children_each(child, parent) {
		if (dwarf_tag(child) == DW_TAG_subprogram)
			add_ranges(ranges, child);
		if (depth < MAX_DEPTH && dwarf_tag(child) != DW_TAG_inlined_subroutine)
			add_functions(ranges, child, depth + 1);
	}
}

static Dwarf_Die *function_at(struct binary *binary, Dwarf_Die *unit, uint64_t address)
{
	struct map *known = &binary->source->functions;
	struct ranges *functions = map_get(known, dwarf_dieoffset(unit));

	if (!functions) {
		Dwarf_Die split = {0};
		uint8_t type = 0;

		map_put(known, dwarf_dieoffset(unit), functions = NEW(struct ranges));
		dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
		add_functions(functions, type == DW_UT_skeleton && split.cu ? &split : unit, 0);
		vector_sort(&functions->list, by_start);
	}
	return entry_at(functions, address);
}

static Dwarf_Word number_in(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
	return number;
}

static const char *symbol_of(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
}

static struct scope scope_of(Dwarf_Die *function, const char *file, int line)
{
	return (struct scope){dwarf_diename(function), symbol_of(function), file, line,
			      dwarf_hasattr_integrate(function, DW_AT_main_subprogram)};
}

/* Adds the functions that are inlined below `parent`, and moves `at` out to where they are called.
 */
static void add_inlined(struct scopes *scopes, Dwarf_Die *parent, uint64_t address,
			struct scope *at, unsigned depth)
{
	children_each(child, parent) {
		Dwarf_Die unit;
		Dwarf_Files *files = NULL;
		int tag = dwarf_tag(child);

		if (depth == MAX_DEPTH ||
		    (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) ||
		    dwarf_haspc(child, address) <= 0)
			continue;
		add_inlined(scopes, child, address, at, depth + 1);
		if (tag != DW_TAG_inlined_subroutine)
			return;
		vector_push(&scopes->list, scope_of(child, at->file, at->line));
		dwarf_getsrcfiles(dwarf_diecu(child, &unit, NULL, NULL), &files, NULL);
		at->file = dwarf_filesrc(files, number_in(child, DW_AT_call_file), NULL, NULL);
		at->line = (int)number_in(child, DW_AT_call_line);
		return;
	}
}

struct scopes source_scopes(struct binary *binary, uint64_t address)
{
	Dwarf_Die *unit = unit_at(binary, address);
	Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address) : NULL;
	struct scope at = {.file = line ? dwarf_linesrc(line, NULL, NULL) : NULL};
	struct scopes scopes = {0};

	if (!at.file)
		return scopes;
	dwarf_lineno(line, &at.line);

	Dwarf_Die *function = function_at(binary, unit, address);

	if (function)
		add_inlined(&scopes, function, address, &at, 0);
	vector_push(&scopes.list, function ? scope_of(function, at.file, at.line) : at);
	return scopes;
}

/* Before version 5 of DWARF, call sites were an extension with names of its own. */
static Dwarf_Attribute *either(Dwarf_Die *entry, unsigned name, unsigned older,
			       Dwarf_Attribute *attribute)
{
	return dwarf_attr(entry, dwarf_hasattr(entry, name) ? name : older, attribute);
}

static struct tail_call tail_call_of(Dwarf_Die *site)
{
	Dwarf_Attribute attribute;
	Dwarf_Die callee;
	struct tail_call call = {0};

	if (dwarf_formref_die(either(site, DW_AT_call_origin, DW_AT_abstract_origin, &attribute),
			      &callee))
		call.callee = symbol_of(&callee) ? symbol_of(&callee) : dwarf_diename(&callee);
	if (!dwarf_formaddr(either(site, DW_AT_call_return_pc, DW_AT_low_pc, &attribute),
			    &call.address))
		call.address--;
	else
		dwarf_formaddr(dwarf_attr(site, DW_AT_call_pc, &attribute), &call.address);
	return call;
}

static void add_tail_calls(struct tail_calls *calls, Dwarf_Die *parent, unsigned depth)
{
	Dwarf_Attribute attribute;

	children_each(child, parent) {
		if (either(child, DW_AT_call_tail_call, DW_AT_GNU_tail_call, &attribute))
			vector_push(&calls->list, tail_call_of(child));
		else if (depth < MAX_DEPTH && dwarf_tag(child) != DW_TAG_subprogram)
			add_tail_calls(calls, child, depth + 1);
	}
}

struct tail_calls source_tail_calls(struct binary *binary, uint64_t address)
{
	Dwarf_Die *unit = unit_at(binary, address);
	Dwarf_Die *function = unit ? function_at(binary, unit, address) : NULL;
	Dwarf_Attribute attribute;
	struct tail_calls calls = {0};

	if (function &&
	    (either(function, DW_AT_call_all_calls, DW_AT_GNU_all_call_sites, &attribute) ||
	     either(function, DW_AT_call_all_tail_calls, DW_AT_GNU_all_tail_call_sites,
		    &attribute)))
		add_tail_calls(&calls, function, 0);
	return calls;
}

static void free_ranges(void *ranges)
{
	vector_free(&((struct ranges *)ranges)->list);
	free(ranges);
}

void source_free(struct source *source)
{
	if (!source)
		return;
	vector_free(&source->units.list);
	map_free(&source->functions, free_ranges);
	free(source);
}
