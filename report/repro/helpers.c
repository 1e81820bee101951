#include "report/repro/helpers.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

#include "base/text.h"
#include "base/vector.h"

struct words {
	VECTOR(char *) list;
};

enum form { FORM_INCLUDE, FORM_DECLARATION, FORM_FUNCTION };

struct piece {
	enum form form;
	char *text;
	const char *code, *body; /* after its comment; and after the head of a function */
	struct words defined, used, used_by_head;
	bool is_needed, is_ahead;
};

struct pieces {
	VECTOR(struct piece) list;
};

static bool has_word(const struct words *words, const char *pattern)
{
	vector_each(word, &words->list)
		if (strchr(pattern, '*') ? !fnmatch(pattern, *word, 0) : !strcmp(pattern, *word))
			return true;
	return false;
}

static void add_word(struct words *words, bool is_member, const char *start, const char *end)
{
	struct phrase word = phrase("%s%.*s", is_member ? "." : "", (int)(end - start), start);

	if (!has_word(words, word.text))
		vector_push(&words->list, format("%s", word.text));
}

static void free_words(struct words *words)
{
	vector_each(word, &words->list)
		free(*word);
	vector_free(&words->list);
}

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

static bool is_in_word(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

/* A token is a comment, a string, a word, a number, or one character. */
static const char *after_token(const char *at)
{
	if (starts_with(at, "/*"))
		return strstr(at + 2, "*/") + 2;
	if (*at == '"')
		return strchr(at + 1, '"') + 1;
	if (!is_in_word(*at))
		return at + 1;
	while (is_in_word(*at))
		at++;
	return at;
}

static bool is_name(const char *token)
{
	return is_in_word(*token) && !isdigit((unsigned char)*token);
}

static void gather_words(struct words *words, const char *start, const char *end)
{
	for (const char *at = start; at < end; at = after_token(at))
		if (is_name(at))
			add_word(words,
				 at > start + 1 && (at[-1] == '.' || starts_with(at - 2, "->")), at,
				 after_token(at));
}

static void gather_definitions(struct piece *piece)
{
	const char *at = piece->code;
	int depth = 0, wanted = starts_with(at, "enum");

	if (starts_with(at, "#define ")) {
		at += strlen("#define ");
		add_word(&piece->defined, false, at, after_token(at));
		return;
	}
	for (; *at && at != piece->body; at = after_token(at)) {
		const char *end = after_token(at);

		depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
		if (depth == wanted && is_name(at) && strchr(",;=([{}", end[strspn(end, " ")]))
			add_word(&piece->defined, false, at, end);
	}
}

static void add_piece(struct pieces *pieces, const char *start, const char *end)
{
	struct piece piece = {FORM_DECLARATION, .text = format("%.*s", (int)(end - start), start)};

	piece.code = starts_with(start, "/*") ? after_token(piece.text) + 1 : piece.text;
	piece.body = strstr(piece.code, "\n{\n");
	if (starts_with(piece.code, "#include"))
		piece.form = FORM_INCLUDE;
	else if (piece.body)
		piece.form = FORM_FUNCTION;
	if (piece.form != FORM_INCLUDE) {
		end = strchr(piece.code, '\0');
		gather_definitions(&piece);
		gather_words(&piece.used, piece.code, end);
		gather_words(&piece.used_by_head, piece.code, piece.body ? piece.body : end);
	}
	vector_push(&pieces->list, piece);
}

static bool ends_piece(const char *start, const char *newline)
{
	const char *code = starts_with(start, "/*") ? after_token(start) + 1 : start;
	const char *line = memrchr(start, '\n', (size_t)(newline - start));

	line = line ? line + 1 : start;
	if (line < code)
		return false;
	if (*code == '#')
		return newline[-1] != '\\';
	return *line == '}' || (*line != '\t' && memchr(line, ';', (size_t)(newline - line)));
}

static void split(struct pieces *pieces, const char *text)
{
	while (*(text += strspn(text, "\n"))) {
		const char *end = strchr(text, '\n');

		while (!ends_piece(text, end))
			end = strchr(end + 1, '\n');
		add_piece(pieces, text, end + 1);
		text = end;
	}
}

static bool holds(const char *condition, const struct words *test)
{
	bool is_wanted = !starts_with(condition, "without");

	for (const char *at = strchr(condition, ' '); *at == ' ';) {
		int length = (int)strcspn(++at, " \n");

		if (has_word(test, phrase("%.*s", length, at).text))
			return is_wanted;
		at += length;
	}
	return !is_wanted;
}

static const char *after_statement(const char *line)
{
	size_t depth = strspn(line, "\t");
	const char *next = strchr(line, '\n') + 1;
	bool has_block = memmem(line, (size_t)(next - line), "{ // ", strlen("{ // "));

	while (strspn(next + strspn(next, "\n"), "\t") > depth)
		next = strchr(next + strspn(next, "\n"), '\n') + 1;
	return has_block ? strchr(next, '\n') + 1 : next;
}

static char *chosen_lines(const char *template, const struct words *test)
{
	char *text = allocate(strlen(template) + 1, 1), *end = text;

	for (const char *line = template; *line;) {
		size_t length = strcspn(line, "\n");
		const char *mark = memmem(line, length, " // with", strlen(" // with"));

		if (mark && !holds(mark + strlen(" // "), test)) {
			line = after_statement(line);
			continue;
		}
		if (length || end - text < 2 || !strchr("\n{", end[-2])) {
			end = mempcpy(end, line, mark ? (size_t)(mark - line) : length);
			*end++ = '\n';
		}
		line += length + 1;
	}
	return text;
}

static bool defines_any(const struct piece *piece, const struct words *words)
{
	vector_each(name, &piece->defined.list)
		if (has_word(words, *name))
			return true;
	return false;
}

/* Without a user, the words are those of the test or of something that is declared before it. */
static void take(struct pieces *pieces, const struct words *words, const struct piece *user)
{
	vector_each(piece, &pieces->list) {
		if (!defines_any(piece, words))
			continue;
		if (!piece->is_ahead && (!user || (piece > user && piece->form == FORM_FUNCTION))) {
			piece->is_ahead = true;
			take(pieces, &piece->used_by_head, NULL);
		}
		if (!piece->is_needed) {
			piece->is_needed = true;
			take(pieces, &piece->used, piece);
		}
	}
}

static void print_ahead(FILE *out, const struct pieces *pieces, enum form form)
{
	vector_each(piece, &pieces->list) {
		if (piece->form != form || (form != FORM_INCLUDE && !piece->is_ahead))
			continue;
		if (form == FORM_FUNCTION)
			fprintf(out, "%.*s;\n", (int)(piece->body - piece->code), piece->code);
		else
			fputs(piece->text, out);
	}
	fputc('\n', out);
}

/* Few will read a helper, so it takes fewer lines than in its template. */
static void print_function(FILE *out, const struct piece *piece)
{
	fprintf(out, "\n%.*s {", (int)(piece->body - piece->text), piece->text);
	for (const char *at = piece->body + strlen("\n{"); *at; at++)
		if (!starts_with(at, "\n\n"))
			fputc(*at, out);
}

static void print_rest(FILE *out, const struct pieces *pieces)
{
	vector_each(piece, &pieces->list)
		if (piece->form == FORM_DECLARATION && piece->is_needed && !piece->is_ahead)
			fputs(piece->text, out);
	vector_each(piece, &pieces->list)
		if (piece->form == FORM_FUNCTION && piece->is_needed)
			print_function(out, piece);
}

void print_with_helpers(FILE *out, const char *test, const char *const *templates)
{
	struct pieces pieces = {0};
	struct words words = {0};

	gather_words(&words, test, strchr(test, '\0'));
	for (; *templates; templates++) {
		char *text = chosen_lines(*templates, &words);

		split(&pieces, text);
		free(text);
	}
	take(&pieces, &words, NULL);
	for (enum form form = FORM_INCLUDE; form <= FORM_FUNCTION; form++)
		print_ahead(out, &pieces, form);
	fprintf(out, "%s\n/* The test ends here. The rest are its helpers. */\n", test);
	print_rest(out, &pieces);
	vector_each(piece, &pieces.list) {
		free(piece->text);
		free_words(&piece->defined);
		free_words(&piece->used);
		free_words(&piece->used_by_head);
	}
	vector_free(&pieces.list);
	free_words(&words);
}
