/* Finds what is private in free text: addresses, paths, and the words learnt from the tapes. */
#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "format/runtimes.h"
#include "report/excerpt/alias_parts.h"

#define SEPARATORS " \t\n,;=\"'()[]@"
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The digits of a MAC address. */
enum { SHORTEST_HARDWARE_ID = 12 };

struct private_word {
	enum alias_kind kind;
	bool plain; /* in prose it may mean something else */
	char stand_in[];
};

/*
 * A frame without a source line names its binary. These, and the libraries of runtimes, say where
 * in the stack a call came from.
 */
static const char *const public_binaries[] = {"libc.so", "libfabric", "libibverbs", "librdmacm",
					      "fabtape-replay-"};

static bool is_alnum(char character)
{
	return isalnum((unsigned char)character);
}

static bool is_digit(char character)
{
	return isdigit((unsigned char)character);
}

bool is_plain_word(const char *text)
{
	return !text[strspn(text, LETTERS)];
}

/* Prose may hold stand-ins already, and they must stay themselves. */
static bool is_stand_in(const char *text, size_t length, const char *stem)
{
	return !strncmp(text, stem, strlen(stem)) &&
	       strlen(stem) + strspn(text + strlen(stem), DIGITS) == length;
}

/* Letter by letter, so that one pass over a text tries words of every length. */
static uint64_t key_with(uint64_t key, char letter)
{
	return hash_pair(key, (uint64_t)tolower((unsigned char)letter));
}

static void add_word(struct aliases *aliases, enum alias_kind kind, const char *text, size_t length,
		     const char *stand_in)
{
	uint64_t key = 0;

	for (size_t i = 0; i < length; i++)
		key = key_with(key, text[i]);
	if (!length || map_get(&aliases->words, key))
		return;

	size_t size = strlen(stand_in) + 1;
	struct private_word *word = map_obtain(&aliases->words, key, sizeof(*word) + size);

	word->kind = kind;
	word->plain = strspn(text, LETTERS) >= length || is_stand_in(text, length, "host") ||
		      is_stand_in(text, length, "user");
	memcpy(word->stand_in, stand_in, size);
	aliases->longest_word = MAX(aliases->longest_word, length);
}

void alias_add_phrase(struct aliases *aliases, const char *text, const char *stand_in)
{
	add_word(aliases, ALIAS_OTHER, text, strlen(text), stand_in);
}

/* node12-ib0.example.org is also known as node12-ib0 and as node12. */
void alias_add_host(struct aliases *aliases, const char *host)
{
	struct phrase stand_in = alias_host(aliases, host);
	size_t label = strcspn(host, "."), stem = strcspn(host, "." DIGITS);

	/* As a word, a number would also be a size or a line. */
	if (!strcmp(host, "localhost") || !strpbrk(host, LETTERS))
		return;
	add_word(aliases, ALIAS_HOST, host, strlen(host), stand_in.text);
	if (strspn(host, DIGITS) < label && strncmp(host, "localhost.", strlen("localhost.")) != 0)
		add_word(aliases, ALIAS_HOST, host, label, stand_in.text);
	if (!stem || !is_digit(host[stem]))
		return;
	stem += strspn(host + stem, DIGITS);
	if (host[stem] == '-' || host[stem] == '_')
		add_word(aliases, ALIAS_HOST, host, stem, stand_in.text);
}

void alias_add_user(struct aliases *aliases, const char *name, size_t length)
{
	if (strspn(name, DIGITS) < length)
		add_word(aliases, ALIAS_USER, name, length,
			 phrase("user%" PRIu64, alias_number(aliases, ALIAS_USER, name, length))
				 .text);
}

void alias_add_users_in(struct aliases *aliases, const char *text)
{
	static const char *const homes[] = {"/home/", "/users/", "/u/"};

	for (size_t i = 0; i < countof(homes); i++) {
		for (const char *at = text; (at = strcasestr(at, homes[i]));) {
			at += strlen(homes[i]);
			alias_add_user(aliases, at, strcspn(at, "/:" SEPARATORS));
		}
	}
}

/* What names an interface or the domain: -ib0, i, .example.org. A full stop is no part of it. */
static size_t host_suffix(const char *text)
{
	size_t length = strspn(text, LETTERS DIGITS "-_.");

	while (length && !is_alnum(text[length - 1]))
		length--;
	return length;
}

static bool is_in_identifier(const char *text, size_t length, char before)
{
	return !isupper((unsigned char)*text) &&
	       (before == '_' || text[length] == '_' ||
		(text[length] == '.' && is_alnum(text[length + 1])));
}

/* How much of the text is that word, which it starts with; zero if it is another one here. */
static size_t extent_of_word(const struct private_word *word, const char *text, size_t length,
			     char before, enum text_style style)
{
	bool runs_on = word->kind == ALIAS_HOST && is_digit(text[length - 1])
			       ? is_digit(text[length])
			       : is_alnum(text[length]);

	if (runs_on || (word->plain && style == STYLE_PROSE &&
			!(word->kind == ALIAS_USER && is_in_identifier(text, length, before))))
		return 0;
	return length + (word->kind == ALIAS_HOST ? host_suffix(text + length) : 0);
}

struct match {
	const struct private_word *word;
	size_t length;
};

/* The longest word that the text starts with. */
static struct match find_word(const struct aliases *aliases, const char *text, char before,
			      enum text_style style)
{
	struct match match = {0};
	uint64_t key = 0;

	for (size_t i = 0; text[i] && i < aliases->longest_word; i++) {
		key = key_with(key, text[i]);

		const struct private_word *word = map_get(&aliases->words, key);
		size_t length = word ? extent_of_word(word, text, i + 1, before, style) : 0;

		if (length && length >= match.length)
			match = (struct match){word, length};
	}
	return match;
}

struct phrase alias_known_host(struct aliases *aliases, const char *name)
{
	struct match match = find_word(aliases, name, ' ', STYLE_NAME);

	return match.word && !name[match.length] ? phrase("%s", match.word->stand_in)
						 : alias_host(aliases, name);
}

static size_t put_word(struct aliases *aliases, FILE *out, const char *text, char before,
		       enum text_style style)
{
	struct match match = find_word(aliases, text, before, style);

	if (match.word)
		fputs(match.word->stand_in, out);
	return match.length;
}

static bool is_path(const char *text, size_t length, enum text_style style)
{
	const char *slash = memchr(text, '/', length);

	if (!slash || length < 2 || !strncmp(text, "//", 2))
		return false;
	/* One slash within a word may be a unit or a share, as in MB/s and 5/8. */
	return !is_alnum(*text) || memrchr(text, '/', length) != slash ||
	       (style == STYLE_NAME && !is_digit(*text));
}

static size_t put_path(struct aliases *aliases, FILE *out, const char *text, enum text_style style)
{
	size_t length = strcspn(text, ":" SEPARATORS);

	if (!is_path(text, length, style))
		return 0;
	if (is_stand_in(text, length, "/path"))
		fwrite(text, 1, length, out);
	else
		fputs(alias_path(aliases, text, length).text, out);
	return length;
}

/* For the text after the bracket in "main (app+0x12f4)". */
static size_t put_binary(struct aliases *aliases, FILE *out, const char *text)
{
	const char *offset = memmem(text, strcspn(text, "()\n"), "+0x", strlen("+0x"));

	if (!offset || runtime_of_library(phrase("%.*s", (int)(offset - text), text).text))
		return 0;
	for (size_t i = 0; i < countof(public_binaries); i++)
		if (!strncmp(text, public_binaries[i], strlen(public_binaries[i])))
			return 0;
	fprintf(out, "binary%" PRIu64,
		alias_number(aliases, ALIAS_BINARY, text, (size_t)(offset - text)));
	return (size_t)(offset - text);
}

/* Interfaces, devices and fabrics can be named after a MAC address, a GUID or a subnet. */
static size_t put_hardware_id(struct aliases *aliases, FILE *out, const char *text)
{
	static const char default_subnet[] = "fe80000000000000";
	size_t length = strspn(text, DIGITS "abcdefABCDEF");

	if (length < SHORTEST_HARDWARE_ID || !strncmp(text, default_subnet, length))
		return 0;
	fprintf(out, "%" PRIu64, alias_number(aliases, ALIAS_ADDRESS, text, length));
	return length;
}

/* Returns how much of the text has been replaced. */
static size_t put_stand_in(struct aliases *aliases, FILE *out, const char *text, char before,
			   enum text_style style)
{
	if (is_alnum(before))
		return before == 'x' && style == STYLE_NAME ? put_hardware_id(aliases, out, text)
							    : 0;

	size_t length = before == '(' ? put_binary(aliases, out, text) : 0;

	if (!length)
		length = alias_put_address(aliases, out, text);
	if (!length && strchr(":" SEPARATORS, before))
		length = put_path(aliases, out, text, style);
	return length ? length : put_word(aliases, out, text, before, style);
}

char *alias_text(struct aliases *aliases, const char *text, enum text_style style)
{
	char *result = NULL;
	size_t size;
	FILE *out = open_memstream(&result, &size);

	for (const char *at = text; *at;) {
		size_t length = put_stand_in(aliases, out, at, *(at > text ? at - 1 : " "), style);

		if (!length)
			fputc(at[length++], out);
		at += length;
	}
	fclose(out);
	return result;
}
