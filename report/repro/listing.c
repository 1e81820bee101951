#include "report/repro/listing.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "base/message.h"
#include "base/text.h"

#define MARKS "#$~"

enum { LONGEST_BODY = 24, COLUMNS = 100, TAB = 8, COMMENT_COLUMNS = 84 };

struct loop {
	const struct statement *body;
	size_t length, rounds;
};

static struct statement *last_of(struct listing *listing)
{
	return &listing->statements.items[listing->statements.count - 1];
}

static void extend(struct statement *statement, const uint64_t *numbers, const char *pattern,
		   va_list arguments)
{
	char *more, *before = statement->text;

	if (vasprintf(&more, pattern, arguments) < 0)
		die("out of memory");
	statement->text = format("%s%s", before ? before : "", more);
	for (const char *mark = more; numbers && (mark = strpbrk(mark, MARKS)); mark++)
		vector_push(&statement->numbers, *numbers++);
	free(before);
	free(more);
}

void listing_add(struct listing *listing, const uint64_t *numbers, const char *pattern, ...)
{
	va_list arguments;

	vector_push(&listing->statements, (struct statement){0});
	va_start(arguments, pattern);
	extend(last_of(listing), numbers, pattern, arguments);
	va_end(arguments);
}

void listing_extend(struct listing *listing, const uint64_t *numbers, const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	extend(last_of(listing), numbers, pattern, arguments);
	va_end(arguments);
}

void listing_end_initializer(struct listing *listing)
{
	char *end = strchr(last_of(listing)->text, '\0');
	bool empty = end[-1] == '{';

	if (!empty)
		end[-2] = '\0';
	listing_extend(listing, NULL, empty ? "0}" : "}");
}

void listing_comment(struct listing *listing, const char *lead, const char *text)
{
	vector_push(&listing->statements,
		    (struct statement){format("%s%s", lead, text), .is_comment = true});
}

void listing_free(struct listing *listing)
{
	vector_each(statement, &listing->statements) {
		free(statement->text);
		vector_free(&statement->numbers);
	}
	vector_free(&listing->statements);
}

/* A star could end the comment, and a backslash or a trigraph could join lines to make one. */
static char harmless(char character)
{
	return isascii(character) && isprint(character) && !strchr("*\\?", character) ? character
										      : '_';
}

void print_comment_lines(FILE *out, const char *lead, const char *text)
{
	while (*text) {
		size_t length = strlen(text);

		if (length > COMMENT_COLUMNS) {
			const char *space = memrchr(text, ' ', COMMENT_COLUMNS);

			length = space && space > text ? (size_t)(space - text) : COMMENT_COLUMNS;
		}
		fputs(lead, out);
		for (size_t i = 0; i < length; i++)
			fputc(harmless(text[i]), out);
		fputc('\n', out);
		text += length + (text[length] == ' ');
	}
}

static bool continues(const struct loop *loop, size_t index, size_t round)
{
	const struct statement *first = &loop->body[index], *second = first + loop->length,
			       *other = first + round * loop->length;
	const char *mark = first->text;

	if (first->is_comment || other->is_comment || strcmp(first->text, other->text) != 0)
		return false;
	for (unsigned i = 0; i < first->numbers.count; i++, mark++) {
		mark = strpbrk(mark, MARKS);
		if (*mark != '~' &&
		    other->numbers.items[i] !=
			    first->numbers.items[i] +
				    round * (second->numbers.items[i] - first->numbers.items[i]))
			return false;
	}
	return true;
}

static size_t count_rounds(const struct loop *loop, size_t left)
{
	size_t round = 1;

	for (; (round + 1) * loop->length <= left; round++)
		for (size_t i = 0; i < loop->length; i++)
			if (!continues(loop, i, round))
				return round;
	return round;
}

/* Any two numbers are a step apart, so two rounds are no pattern. */
static struct loop longest_loop(const struct statement *start, size_t left)
{
	struct loop best = {start, 1, 1};

	for (struct loop loop = {start, 1, 0}; loop.length <= MIN(LONGEST_BODY, left / 3);
	     loop.length++) {
		loop.rounds = count_rounds(&loop, left);
		if (loop.rounds > 2 &&
		    loop.length * loop.rounds > MAX(best.length * best.rounds, 3))
			best = loop;
	}
	return best;
}

static struct phrase say_number(char mark, uint64_t number)
{
	return mark == '$' && number
		       ? phrase("0x%" PRIx64, number)
		       : phrase("%" PRIu64 "%s", number, number > INT64_MAX ? "U" : "");
}

static struct phrase say_slot(const struct loop *loop, size_t index, unsigned slot, char mark)
{
	uint64_t first = loop->body[index].numbers.items[slot];
	uint64_t step =
		loop->rounds > 1 ? loop->body[index + loop->length].numbers.items[slot] - first : 0;
	bool falls = step > INT64_MAX;

	for (size_t round = 1; mark == '~' && round < loop->rounds; round++)
		first = MAX(first, loop->body[index + round * loop->length].numbers.items[slot]);
	if (mark == '~' || !step)
		return say_number(mark, first);
	step = falls ? 0 - step : step;

	struct phrase term =
		step == 1 ? phrase("i") : phrase("%s * i", say_number(mark, step).text);

	return first || falls ? phrase("%s %c %s", say_number(mark, first).text, falls ? '-' : '+',
				       term.text)
			      : term;
}

static void print_wrapped(FILE *out, int depth, const char *text)
{
	for (int indent = depth; *text; indent = depth + 1) {
		size_t room = (size_t)(COLUMNS - indent * TAB), length = strlen(text);
		const char *comma = length > room ? memrchr(text, ',', room) : NULL;

		comma = comma || length <= room ? comma : memrchr(text, '|', room);
		length = comma ? (size_t)(comma - text) + 1 : length;
		fprintf(out, "%.*s%.*s\n", indent, "\t\t\t", (int)length, text);
		text += length + (text[length] == ' ');
	}
}

static void print_statement(FILE *out, const struct loop *loop, size_t index)
{
	const struct statement *statement = &loop->body[index];

	unsigned slot = 0;

	if (statement->is_comment && strlen(statement->text) < COMMENT_COLUMNS) {
		fputs("\t/* ", out);
		for (const char *at = statement->text; *at; at++)
			fputc(harmless(*at), out);
		fputs(" */\n", out);
		return;
	}
	if (statement->is_comment) {
		fputs("\t/*\n", out);
		print_comment_lines(out, "\t * ", statement->text);
		fputs("\t */\n", out);
		return;
	}

	char *line = allocate(strlen(statement->text) +
				      statement->numbers.count * sizeof(struct phrase) + 1,
			      1),
	     *end = line;

	for (const char *at = statement->text; *at; at++) {
		if (strchr(MARKS, *at) && slot < statement->numbers.count)
			end = stpcpy(end, say_slot(loop, index, slot++, *at).text);
		else
			*end++ = *at;
	}
	if (*line)
		print_wrapped(out, loop->rounds > 1 ? 2 : 1, line);
	else if (index + 1 < loop->length || loop->rounds == 1)
		fputc('\n', out);
	free(line);
}

static bool are_alike(const struct statement *a, const struct statement *b)
{
	return !a->is_comment && !b->is_comment && !strcmp(a->text, b->text) &&
	       (!a->numbers.count || !memcmp(a->numbers.items, b->numbers.items,
					     a->numbers.count * sizeof(*a->numbers.items)));
}

size_t listing_common_start(const struct listing *a, const struct listing *b)
{
	size_t count = 0;

	while (count < MIN(a->statements.count, b->statements.count) &&
	       are_alike(&a->statements.items[count], &b->statements.items[count]))
		count++;
	return count;
}

void listing_print(const struct listing *listing, size_t start, size_t end, FILE *out)
{
	for (size_t at = start; at < end;) {
		struct loop loop = longest_loop(&listing->statements.items[at], end - at);

		if (loop.rounds > 1)
			fprintf(out, "\tfor (uint64_t i = 0; i < %zu; i++) {\n", loop.rounds);
		for (size_t i = 0; i < loop.length; i++)
			print_statement(out, &loop, i);
		if (loop.rounds > 1)
			fputs("\t}\n", out);
		at += loop.length * loop.rounds;
	}
}
