#include "check/symbols/demangle.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* <cxxabi.h> is for C++ alone. */
char *cxa_demangle(const char *symbol, char *buffer, size_t *size,
		   int *status) __asm__("__cxa_demangle");

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* Of "operator<<" or "operator bool"; zero if no operator starts here. */
static size_t operator_length(const char *text, const char *whole)
{
	size_t word = strlen("operator");

	if (!starts_with(text, "operator") ||
	    (text > whole && (isalnum((unsigned char)text[-1]) || text[-1] == '_')))
		return 0;
	if (starts_with(text + word, "()") || starts_with(text + word, "[]"))
		return word + 2;
	if (text[word] == ' ')
		return word + strcspn(text + word, "(<");
	return word + strspn(text + word, "+-*/%^&|~!=<>,");
}

/* Of what adds nothing to a name, if that starts here. */
static size_t noise_length(const char *text)
{
	static const char *const noises[] = {
		"(anonymous namespace)::", " const", " volatile", " &&", " &", "->"};

	for (size_t i = 0; i < countof(noises); i++)
		if (starts_with(text, noises[i]) &&
		    (*text != ' ' || strchr(" :", text[strlen(noises[i])])))
			return strlen(noises[i]);
	return starts_with(text, " <");
}

/* Drops what is in brackets, and the result's type, which a space sets off. */
static struct phrase without_types(const char *text)
{
	struct phrase name = {{0}};
	int depth = 0;

	for (size_t at = 0, length; text[at]; at += length ? length : 1) {
		if ((length = noise_length(text + at)))
			continue;
		length = operator_length(text + at, text);
		if (strchr("(<[{", text[at]))
			phrase_add(&name, "%s",
				   !depth++ && starts_with(text + at, "{lambda") ? "lambda" : "");
		else if (strchr(")>]}", text[at]))
			depth -= depth > 0;
		else if (!depth && text[at] == ' ')
			name.text[0] = '\0';
		else if (!depth)
			phrase_add(&name, "%.*s", length ? (int)length : 1, text + at);
	}

	char *body = strstr(name.text, "lambda::operator()");

	if (body && !body[strlen("lambda::operator()")])
		body[strlen("lambda")] = '\0';
	return name;
}

struct phrase demangle(const char *symbol)
{
	/* Without a version, or the mark of a part that the compiler split off. */
	char *plain = text_copy(symbol, strcspn(symbol, ".@"));
	const char *procedure = strstr(plain, "_MOD_");
	char *full = starts_with(plain, "_Z") ? cxa_demangle(plain, NULL, NULL, NULL) : NULL;
	struct phrase name = phrase("%s", *plain ? plain : symbol);

	if (full)
		name = without_types(full);
	else if (procedure && procedure > plain + 2 && starts_with(plain, "__"))
		name = phrase("%.*s::%s", (int)(procedure - plain - 2), plain + 2,
			      procedure + strlen("_MOD_"));
	else if (strchr(name.text, '<') && !starts_with(name.text, "operator"))
		name = without_types(symbol);
	free(full);
	free(plain);
	return name;
}
