#include "runtime/frame_rule.h"

#include <dwarf.h>
#include <string.h>

/* DWARF's numbers for the registers. */
#ifdef __x86_64__
enum { COLUMN_FP = 6, COLUMN_SP = 7, COLUMN_ADDRESS = 16 };
#else
enum { COLUMN_FP = 29, COLUMN_SP = 31, COLUMN_ADDRESS = 30 };
#endif

enum { MAX_REMEMBERED = 8, OPERAND_MASK = 0x3f, FORMAT_MASK = 0x0f };

struct bases {
	uintptr_t text, data, function;
};

/* The unwinder's own search; see stack.c for the name. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
const void *__real__Unwind_Find_FDE(void *address, void *bases);

struct reader {
	const unsigned char *at, *end;
};

struct row {
	uint64_t cfa_column;
	int64_t cfa_offset;
	enum { BY_REGISTER, BY_WORD_NEAR_FP, BY_OTHER } cfa;
	struct saved_register fp, address;
};

struct table {
	uint64_t code_factor;
	int64_t data_factor;
	size_t pointer_size;
	uintptr_t location;
	struct row row, initial, remembered[MAX_REMEMBERED];
	unsigned remembered_count;
};

static uint64_t take_fixed(struct reader *reader, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, reader->at, size);
	reader->at += size;
	return value;
}

static uint64_t take_leb(struct reader *reader, bool is_signed)
{
	uint64_t value = 0, byte = 0x80;
	unsigned shift = 0;

	for (; byte & 0x80 && shift < 64; shift += 7) {
		byte = take_fixed(reader, 1);
		value |= (byte & 0x7f) << shift;
	}
	return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static uint64_t take_unsigned(struct reader *reader)
{
	return take_leb(reader, false);
}

static int64_t take_factored(struct reader *reader, const struct table *table, bool is_signed)
{
	return (int64_t)(take_leb(reader, is_signed) * (uint64_t)table->data_factor);
}

static struct reader take_block(struct reader *reader)
{
	uint64_t size = take_unsigned(reader);

	reader->at += size;
	return (struct reader){reader->at - size, reader->at};
}

static struct reader open_entry(const unsigned char *entry)
{
	struct reader reader = {entry, NULL};
	uint64_t size = take_fixed(&reader, 4);

	reader.end = reader.at + size;
	return reader;
}

/* Zero for those that no compiler writes. */
static size_t encoded_size(uint64_t encoding)
{
	static const unsigned char sizes[FORMAT_MASK + 1] = {[DW_EH_PE_absptr] = 8,
							     [DW_EH_PE_udata4] = 4,
							     [DW_EH_PE_udata8] = 8,
							     [DW_EH_PE_sdata4] = 4,
							     [DW_EH_PE_sdata8] = 8};

	return sizes[encoding & FORMAT_MASK];
}

static bool read_augmentation(struct table *table, const char *letters, struct reader data)
{
	for (; *letters; letters++) {
		size_t size = strchr("RPL", *letters) ? encoded_size(take_fixed(&data, 1)) : 0;

		if (*letters == 'R')
			table->pointer_size = size;
		else if (*letters == 'P' && size)
			data.at += size;
		else if (!strchr("LBG", *letters))
			return false;
	}
	return table->pointer_size;
}

/* Leaves the reader at the initial instructions of this common information entry. */
static bool read_common(struct table *table, struct reader *common)
{
	take_fixed(common, 4);

	uint64_t version = take_fixed(common, 1);
	const char *letters = (const char *)common->at;

	if ((version != 1 && version != 3) || *letters != 'z')
		return false;
	common->at += strlen(letters) + 1;
	table->code_factor = take_unsigned(common);
	table->data_factor = (int64_t)take_leb(common, true);
	return take_unsigned(common) == COLUMN_ADDRESS &&
	       read_augmentation(table, letters + 1, take_block(common));
}

static void set_saved(struct table *table, uint64_t column, struct saved_register saved)
{
	if (column == COLUMN_FP)
		table->row.fp = saved;
	else if (column == COLUMN_ADDRESS)
		table->row.address = saved;
}

static void save_near_cfa(struct table *table, uint64_t column, int64_t offset)
{
	set_saved(table, column, (struct saved_register){SAVED_NEAR_CFA, offset});
}

static void restore(struct table *table, uint64_t column)
{
	set_saved(table, column, column == COLUMN_FP ? table->initial.fp : table->initial.address);
}

/* gcc describes a frame that it has realigned by expressions of this form. */
static bool is_word_near_fp(struct reader expression, bool loads, int64_t *offset)
{
	if (take_fixed(&expression, 1) != DW_OP_breg0 + COLUMN_FP)
		return false;
	*offset = (int64_t)take_leb(&expression, true);
	return (!loads || take_fixed(&expression, 1) == DW_OP_deref) &&
	       expression.at == expression.end;
}

/* These name a register first. */
static bool run_on_register(struct table *table, struct reader *reader, uint64_t code)
{
	uint64_t column = take_unsigned(reader);
	struct saved_register saved = {SAVED_UNKNOWN, 0};

	switch (code) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		save_near_cfa(table, column,
			      take_factored(reader, table, code == DW_CFA_offset_extended_sf));
		return true;
	case DW_CFA_restore_extended:
		restore(table, column);
		return true;
	case DW_CFA_same_value:
		saved.where = SAVED_NOWHERE;
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		if (is_word_near_fp(take_block(reader), false, &saved.offset) &&
		    code == DW_CFA_expression)
			saved.where = SAVED_NEAR_FP;
		break;
	case DW_CFA_register:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		take_unsigned(reader);
		break;
	case DW_CFA_undefined:
		break;
	default:
		return false;
	}
	set_saved(table, column, saved);
	return true;
}

static bool run_extended(struct table *table, struct reader *reader, uint64_t code)
{
	struct row *row = &table->row;

	switch (code) {
	case DW_CFA_nop:
	case DW_CFA_GNU_window_save: /* on AArch64, the return address is signed from here on */
		return true;
	case DW_CFA_GNU_args_size:
		take_unsigned(reader);
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		table->location += table->code_factor *
				   take_fixed(reader, (size_t)1 << (code - DW_CFA_advance_loc1));
		return true;
	case DW_CFA_remember_state:
		if (table->remembered_count == MAX_REMEMBERED)
			return false;
		table->remembered[table->remembered_count++] = *row;
		return true;
	case DW_CFA_restore_state:
		if (!table->remembered_count)
			return false;
		*row = table->remembered[--table->remembered_count];
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
		row->cfa = BY_REGISTER;
		row->cfa_column = take_unsigned(reader);
		if (code == DW_CFA_def_cfa_register)
			return true;
		__attribute__((fallthrough));
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		row->cfa_offset = code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_offset
					  ? (int64_t)take_unsigned(reader)
					  : take_factored(reader, table, true);
		return true;
	case DW_CFA_def_cfa_expression:
		row->cfa = is_word_near_fp(take_block(reader), true, &row->cfa_offset)
				   ? BY_WORD_NEAR_FP
				   : BY_OTHER;
		return true;
	default:
		return run_on_register(table, reader, code);
	}
}

static bool run_until(struct table *table, struct reader reader, uintptr_t address)
{
	while (reader.at < reader.end && table->location < address) {
		uint64_t code = take_fixed(&reader, 1), operand = code & OPERAND_MASK;

		if (code - operand == DW_CFA_advance_loc)
			table->location += operand * table->code_factor;
		else if (code - operand == DW_CFA_offset)
			save_near_cfa(table, operand, take_factored(&reader, table, false));
		else if (code - operand == DW_CFA_restore)
			restore(table, operand);
		else if (!run_extended(table, &reader, code))
			return false;
	}
	return true;
}

static bool rule_of_row(const struct row *row, struct frame_rule *rule)
{
	*rule = (struct frame_rule){CFA_UNKNOWN, row->cfa_offset, row->fp, row->address};
	if (row->cfa == BY_WORD_NEAR_FP)
		rule->cfa = CFA_SAVED_NEAR_FP;
	else if (row->cfa == BY_REGISTER && row->cfa_column == COLUMN_SP)
		rule->cfa = CFA_FROM_SP;
	else if (row->cfa == BY_REGISTER && row->cfa_column == COLUMN_FP)
		rule->cfa = CFA_FROM_FP;
	return rule->cfa != CFA_UNKNOWN && row->address.where == SAVED_NEAR_CFA;
}

bool frame_rule_at(uintptr_t return_address, struct frame_rule *rule)
{
	struct bases bases;
	/* A call that does not return may be the last instruction of its function. */
	const unsigned char *entry = __real__Unwind_Find_FDE((void *)(return_address - 1), &bases);

	if (!entry)
		return false;

	struct table table = {.pointer_size = sizeof(uintptr_t), .location = bases.function};
	struct reader own = open_entry(entry);
	struct reader common = open_entry(entry + 4 - take_fixed(&own, 4));

	if (!read_common(&table, &common) || !run_until(&table, common, return_address))
		return false;
	table.initial = table.row;
	own.at += 2 * table.pointer_size;
	take_block(&own);
	return run_until(&table, own, return_address) && rule_of_row(&table.row, rule);
}
