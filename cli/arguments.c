#include "cli/arguments.h"

#include "base/memory.h"
#include "base/message.h"
#include "cli/help.h"
#include "interpose/fault/fault.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t chosen_run;

/* A lone dash is the standard output, and -1 is a number. */
static bool is_like_an_option(const char *text)
{
	return text[0] == '-' && text[1] && text[1] != '.' && !isdigit((unsigned char)text[1]);
}

/* getopt takes whatever follows as the value, so a forgotten one would swallow the next option. */
static int take_option(int count, char **arguments, const char *letters,
		       const struct option *options)
{
	opterr = 0;

	int option = getopt_long(count, arguments, letters, options, NULL);

	if (optarg == arguments[optind - 1] && is_like_an_option(optarg))
		die("%s: %s needs a value, and %s looks like an option", arguments[0],
		    arguments[optind - 2], optarg);
	return option;
}

int next_option(int count, char **arguments, const char *letters, const struct option *options)
{
	int option;

	while ((option = take_option(count, arguments, letters, options)) == OPTION_RUN)
		chosen_run = number_option("--run", optarg, 1, UINT32_MAX);

	const char *last = arguments[optind - 1];

	if (option == ':')
		die("%s: %s needs a value", arguments[0], last);
	if (option != '?')
		return option;
	if (optopt == 'h' || !strcmp(last, "--help")) {
		help_print(arguments[0]);
		exit(0);
	}
	die("%s has no option %s; see fabtape %s --help", arguments[0],
	    optopt && strncmp(last, "--", 2) != 0 ? phrase("-%c", optopt).text : last,
	    arguments[0]);
}

uint64_t number_option(const char *name, const char *text, uint64_t least, uint64_t most)
{
	char *end;

	errno = 0;

	uint64_t number = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || errno || number < least || number > most)
		die("%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'", name, least,
		    most, text);
	return number;
}

uint64_t size_option(const char *name, const char *text)
{
	uint64_t size = parse_size(text);

	if (!size)
		die("%s takes a size, such as 100k or 64M, not '%s'", name, text);
	return size;
}

void add_fault(struct phrase *faults, const char *fault)
{
	char *all = format("%s%s%s", faults->text, faults->text[0] ? ";" : "", fault);
	struct faults parsed;
	struct phrase error;

	if (!faults_parse(all, &parsed, &error))
		die("%s", error.text);
	*faults = phrase("%s", all);
	free(all);
}
