#include "base/message.h"
#include "check/check.h"
#include "cli/commands.h"
#include "interpose/fault/fault.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

static size_t chosen_run;

int next_option(const struct command *command, int count, char **arguments, const char *letters,
		const struct option *options)
{
	opterr = 0;

	int option;

	while ((option = getopt_long(count, arguments, letters, options, NULL)) == OPTION_RUN)
		chosen_run = number_option("--run", optarg, 1, UINT32_MAX);
	const char *last = arguments[optind - 1];

	if (option == ':')
		die("%s: %s needs a value", command->name, last);
	if (option != '?')
		return option;
	if (optopt == 'h' || !strcmp(last, "--help")) {
		fputs(command->help, stdout);
		exit(0);
	}
	die("%s has no option %s; see fabtape %s --help", command->name,
	    optopt && strncmp(last, "--", 2) != 0 ? phrase("-%c", optopt).text : last,
	    command->name);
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

enum finding_kind finding_option(const char *name)
{
	struct phrase kinds = {{0}};

	if (finding_kind_named(name) != FINDING_KIND_COUNT)
		return finding_kind_named(name);
	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
		phrase_add(&kinds, "%s%s", kind ? ", " : "", finding_kind_name(kind));
	die("--finding takes one of %s; not '%s'", kinds.text, name);
}

uint64_t size_option(const char *name, const char *text)
{
	uint64_t size = parse_size(text);

	if (!size)
		die("%s takes a size, such as 100k or 64M, not '%s'", name, text);
	return size;
}

struct finding *choose_finding(const struct report *report, enum finding_kind kind)
{
	vector_each(finding, &report->findings)
		if (kind == FINDING_KIND_COUNT ? (*finding)->kind != FINDING_INCOMPLETE_TAPE
					       : (*finding)->kind == kind)
			return *finding;
	if (kind != FINDING_KIND_COUNT)
		die("--finding: check finds no %s in these tapes", finding_kind_name(kind));
	return NULL;
}

static void choose_run(struct tapeset *set)
{
	struct report report;

	check_run(&(struct check_request){.set = set}, &report);
	if (chosen_run > report.run_count)
		die("--run: the tapes have %s", phrase_count(report.run_count, "run", "runs").text);
	check_keep_run(set, &report, chosen_run);
	report_free(&report);
}

void open_tapes(const struct command *command, int count, char **arguments, struct tapeset *set)
{
	struct phrase error;

	if (optind >= count)
		die("%s needs a folder, tape files or a bundle; see fabtape %s --help",
		    command->name, command->name);
	if (!tapeset_open(set, arguments + optind, (size_t)(count - optind), &error))
		die("%s", error.text);
	if (chosen_run)
		choose_run(set);
}

void warn_of_gaps(const struct tapeset *set)
{
	vector_each(reason, &set->rejected)
		complain("%s", *reason);
	vector_each(tape, &set->tapes)
		if (tape_gap(*tape))
			complain("%s is incomplete: %s", (*tape)->path, tape_gap(*tape));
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

char *find_part(const char *name)
{
	char *self = realpath("/proc/self/exe", NULL);

	if (!self)
		die("cannot find where fabtape is installed: %s", strerror(errno));

	char *path = format("%s/%s/%s", dirname(dirname(self)), FABTAPE_PRIVATE_DIR, name);

	free(self);
	if (access(path, R_OK))
		die("%s: %s; fabtape is not completely installed", path, strerror(errno));
	return path;
}
