#include "base/text.h"

#include "base/memory.h"

#include <ctype.h>
#include <inttypes.h>
#include <locale.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

struct phrase phrase(const char *pattern, ...)
{
	struct phrase result;
	va_list arguments;

	va_start(arguments, pattern);
	vsnprintf(result.text, sizeof(result.text), pattern, arguments);
	va_end(arguments);
	return result;
}

void phrase_add(struct phrase *phrase, const char *pattern, ...)
{
	size_t used = strlen(phrase->text);
	va_list arguments;

	va_start(arguments, pattern);
	vsnprintf(phrase->text + used, sizeof(phrase->text) - used, pattern, arguments);
	va_end(arguments);
}

struct phrase phrase_duration(int64_t nanoseconds)
{
	double value = (double)nanoseconds;

	if (value >= 1e9)
		return phrase("%.2f s", value / 1e9);
	if (value >= 1e6)
		return phrase("%.1f ms", value / 1e6);
	return phrase("%.1f us", value / 1e3);
}

struct phrase phrase_size(uint64_t bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
	double value = (double)bytes;
	size_t unit = 0;

	for (; value >= 1024 && unit + 1 < countof(units); unit++)
		value /= 1024;
	return phrase("%.4g %s", value, units[unit]);
}

struct phrase phrase_rate(double bytes_per_second)
{
	double megabytes = bytes_per_second / 1e6;

	return phrase("%.*f MB/s", megabytes >= 100 ? 0 : megabytes >= 1 ? 1 : 3, megabytes);
}

struct phrase phrase_count(uint64_t count, const char *singular, const char *plural)
{
	return phrase("%" PRIu64 " %s", count, count == 1 ? singular : plural);
}

/* By hand, because the traced program's locale may want a comma. It skips spaces behind it. */
static double parse_decimal(const char *text, char **end)
{
	double number = 0, place = 1;

	for (; isdigit((unsigned char)*text); text++)
		number = number * 10 + (*text - '0');
	if (*text == '.')
		for (text++; isdigit((unsigned char)*text); text++)
			number += (*text - '0') * (place /= 10);
	*end = (char *)text + strspn(text, " ");
	return number;
}

int64_t parse_duration(const char *text)
{
	static const struct {
		const char *name;
		double nanoseconds;
	} units[] = {{"", 1e9}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}};
	char *unit;
	double number = parse_decimal(text, &unit);

	for (size_t i = 0; i < countof(units); i++)
		if (!strcmp(unit, units[i].name) && number * units[i].nanoseconds < 1e17)
			return (int64_t)(number * units[i].nanoseconds + 0.5);
	return 0;
}

uint64_t parse_size(const char *text)
{
	static const char units[] = "kmgt";
	char *end;
	double size = parse_decimal(text, &end);
	const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;
	bool binary = unit && tolower((unsigned char)end[1]) == 'i';

	for (const char *step = units; unit && step <= unit; step++)
		size *= binary ? 1024 : 1000;
	end += (unit != NULL) + binary;
	end += tolower((unsigned char)*end) == 'b';
	return *end || size >= 1e18 ? 0 : (uint64_t)size;
}

static locale_t locale;

static void load_locale(void)
{
	locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

/* On first use, because the shim links this file and must load nothing into the program. */
static locale_t utf8(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load_locale);
	return locale;
}

void text_sanitize(char *text, size_t size)
{
	locale_t previous = uselocale(utf8());

	for (size_t at = 0; at < size;) {
		mbstate_t state = {0};
		wchar_t character;
		size_t length = mbrtowc(&character, text + at, size - at, &state);

		if (length == 0 || length > size - at || !iswprint((wint_t)character))
			text[at++] = '?';
		else
			at += length;
	}
	uselocale(previous);
}

char *text_copy(const void *bytes, size_t size)
{
	char *text = allocate(size + 1, 1);

	if (size)
		memcpy(text, bytes, size);
	text_sanitize(text, size);
	return text;
}
