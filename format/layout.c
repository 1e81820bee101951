#include "format/layout.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_SHAPES = 128 };

_Static_assert((int)CALL_COUNT <= LAYOUT_MAX_CALLS, "too many calls");

struct parsed_shape {
	const char *name;
	struct call_layout layout;
};

struct parser {
	struct parsed_shape shapes[MAX_SHAPES];
	unsigned shape_count;
	char *rest; /* of the line */
};

static void add_field(struct call_layout *layout, char coding, unsigned place)
{
	uint64_t bit = UINT64_C(1) << layout->words;

	layout->used |= bit;
	layout->sums |= coding == 's' ? bit : 0;
	layout->strings |= coding == 'b' ? bit : 0;
	layout->places[layout->words++] = (uint8_t)place;
}

static void finish_call(struct call_layout *layout, unsigned call, uint64_t used)
{
	layout->used &= used;
	layout->strings &= used;
	layout->call = (uint16_t)call;
	layout->fact = call != CALL_UNKNOWN && call_table[call].action == ACTION_FACT;
}

void layout_own(struct layout *layout)
{
	layout->count = CALL_COUNT;
	for (unsigned call = 0; call < CALL_COUNT; call++) {
		const struct shape_info *shape = call_shape(call);
		struct call_layout *row = &layout->calls[call];

		*row = (struct call_layout){.words = WORD_result};
		for (unsigned word = WORD_result; word < shape->words; word++)
			add_field(row, role_table[shape_field(shape, word)->role].coding, word);
		finish_call(row, call, call_table[call].used);
	}
}

size_t layout_describe(char *text)
{
	char *end = text;

	for (const struct shape_info *shape = shape_table; shape < shape_table + SHAPE_COUNT;
	     shape++) {
		end += sprintf(end, "shape %s", shape->name);
		for (unsigned word = WORD_result; word < shape->words; word++) {
			const struct field_info *field = shape_field(shape, word);
			const struct role_info *role = &role_table[field->role];

			end += sprintf(end, " %c:%s:%s", role->coding, field->name, role->name);
		}
		*end++ = '\n';
	}
	for (unsigned call = 0; call < CALL_COUNT; call++)
		end += sprintf(end, "call %s %s %" PRIx64 "\n", call_table[call].row,
			       call_shape(call)->name, call_table[call].used >> WORD_result);
	return (size_t)(end - text);
}

static char *next_word(struct parser *parser)
{
	return strtok_r(NULL, " ", &parser->rest);
}

static unsigned own_place(const char *shape_name, const char *name, char coding)
{
	for (const struct shape_info *shape = shape_table; shape < shape_table + SHAPE_COUNT;
	     shape++) {
		if (strcmp(shape->name, shape_name) != 0)
			continue;
		for (unsigned word = WORD_result; word < shape->words; word++) {
			const struct field_info *field = shape_field(shape, word);

			if (!strcmp(field->name, name) && role_table[field->role].coding == coding)
				return word;
		}
	}
	return 0;
}

static unsigned own_call(const char *name, const char *shape)
{
	for (unsigned call = 0; call < CALL_COUNT; call++)
		if (!strcmp(call_table[call].row, name) && !strcmp(call_shape(call)->name, shape))
			return call;
	return CALL_UNKNOWN;
}

static bool parse_shape(struct parser *parser)
{
	const char *name = next_word(parser);

	if (!name || parser->shape_count == MAX_SHAPES)
		return false;

	struct parsed_shape *shape = &parser->shapes[parser->shape_count++];

	*shape = (struct parsed_shape){name, {.words = WORD_result}};
	for (char *field; (field = next_word(parser));) {
		if (!strchr("nsb", field[0]) || field[1] != ':' ||
		    shape->layout.words == RECORD_MAX_WORDS)
			return false;
		*strchrnul(field + 2, ':') = '\0';
		add_field(&shape->layout, field[0], own_place(name, field + 2, field[0]));
	}
	return true;
}

static bool parse_call(struct parser *parser, struct layout *layout)
{
	const char *name = next_word(parser);
	const char *shape = next_word(parser);
	const char *used = next_word(parser);

	if (!used || layout->count == LAYOUT_MAX_CALLS)
		return false;
	for (unsigned i = 0; i < parser->shape_count; i++) {
		if (!strcmp(parser->shapes[i].name, shape)) {
			struct call_layout *row = &layout->calls[layout->count++];

			*row = parser->shapes[i].layout;
			finish_call(row, own_call(name, shape),
				    strtoull(used, NULL, 16) << WORD_result);
			return true;
		}
	}
	return false;
}

bool layout_parse(char *text, struct layout *layout)
{
	struct parser parser = {0};
	char *lines;

	layout->count = 0;
	for (char *line = strtok_r(text, "\n", &lines); line; line = strtok_r(NULL, "\n", &lines)) {
		const char *kind = strtok_r(line, " ", &parser.rest);

		if (kind && !strcmp(kind, "shape") && !parse_shape(&parser))
			return false;
		if (kind && !strcmp(kind, "call") && !parse_call(&parser, layout))
			return false;
	}
	return layout->count > 0;
}
