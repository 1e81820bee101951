#include "base/file.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "base/message.h"
#include "base/program.h"
#include "cli/commands.h"
#include "cli/parts.h"
#include "cli/recorder_options.h"
#include "runtime/launch.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPENING "#!/bin/sh\n# A stand-in that records, written by fabtape wrap.\n"

static bool is_stand_in(const char *path)
{
	struct mapping file = {0};
	bool ours = file_map(path, &file) && file.size > strlen(OPENING) &&
		    !memcmp(file.data, OPENING, strlen(OPENING));

	file_unmap(&file);
	return ours;
}

static bool is_program(const char *path)
{
	return program_is_runnable(path) && !is_stand_in(path);
}

/* A link stays a link, because some programs look at the name that they were called by. */
static char *absolute(const char *path)
{
	char *here = *path == '/' ? NULL : getcwd(NULL, 0);
	char *whole = format("%s%s%s", here ? here : "", here ? "/" : "", path);

	free(here);
	return whole;
}

static char *find_program(const char *name)
{
	char *found = program_find(name, is_program);

	/* As in: fabtape wrap * -o traced */
	if (!found && is_program(name))
		found = format("%s", name);
	if (!found)
		die("%s is %s", name,
		    is_stand_in(name)	 ? "a stand-in already"
		    : access(name, F_OK) ? "not found"
					 : "no program");

	char *path = absolute(found);

	free(found);
	return path;
}

static void put_quoted(FILE *out, const char *text)
{
	fputc('\'', out);
	for (; *text; text++)
		fputs(*text == '\'' ? "'\\''" : (char[]){*text, '\0'}, out);
	fputc('\'', out);
}

static void put_defaults(FILE *out)
{
	for (enum option_id option = OPTION_OUTPUT; option <= OPTION_RINGS; option++) {
		const char *variable = option_table[option].variable, *value = getenv(variable);

		if (!value)
			continue;
		fprintf(out, "[ -n \"$%s\" ] || export %s=", variable, variable);
		put_quoted(out, value);
		fputc('\n', out);
	}
}

static void write_stand_in(const char *path, const char *program)
{
	char *fabtape = find_part(PART_COMMAND);
	/* One that is running goes on reading the old file. */
	char *draft = format("%.*s.fabtape-XXXXXX", (int)(basename(path) - path), path);
	FILE *out = temporary_file(draft);

	if (!out)
		die("cannot write %s: %s", path, strerror(errno));
	fputs(OPENING, out);
	put_defaults(out);
	fputs("exec ", out);
	put_quoted(out, fabtape);
	fputs(" record -- ", out);
	put_quoted(out, program);
	fputs(" \"$@\"\n", out);
	if (fchmod(fileno(out), 0755) || fclose(out) || !temporary_keep(draft, path))
		die("cannot write %s: %s", path, strerror(errno));
	free(draft);
	free(fabtape);
}

/* Returns the folder of the stand-ins. */
static const char *read_options(int count, char **arguments)
{
	static const struct option options[] = {{"output", required_argument, NULL, 'o'},
						{"tapes", required_argument, NULL, 't'},
						RECORDER_OPTIONS,
						{0}};
	const char *folder = NULL, *tapes = NULL;

	for (int option; (option = next_option(count, arguments, ":o:", options)) >= 0;) {
		if (option == 'o' || option == 't')
			*(option == 'o' ? &folder : &tapes) = optarg;
		else
			take_recorder_option(option);
	}
	if (!folder || !*folder || optind == count)
		die("wrap needs programs and -o DIR; see fabtape wrap --help");
	verify_recorder_options();

	char *usual = format("%s/tapes", folder), *output = absolute(tapes ? tapes : usual);

	launch_set(OPTION_OUTPUT, output);
	free(output);
	free(usual);
	return folder;
}

struct stand_in {
	char *path, *program;
};

static void refuse_clash(const struct stand_in *one, const struct stand_in *all)
{
	struct stat status;

	if (!lstat(one->path, &status) && !is_stand_in(one->path))
		die("%s is in the way, and is no stand-in; give -o another folder", one->path);
	for (; all < one; all++)
		if (!strcmp(all->path, one->path) && strcmp(all->program, one->program) != 0)
			die("%s and %s have the same name", all->program, one->program);
}

int wrap_command(int count, char **arguments)
{
	const char *folder = read_options(count, arguments);
	size_t programs = (size_t)(count - optind);
	struct stand_in *all = allocate(programs, sizeof(*all));

	/* Nothing is written unless all can be. */
	for (size_t i = 0; i < programs; i++) {
		all[i].program = find_program(arguments[optind + (int)i]);
		all[i].path = format("%s%s", folder, strrchr(all[i].program, '/'));
		refuse_clash(&all[i], all);
	}
	if (!folder_make(folder))
		die("cannot write to %s: %s", folder, strerror(errno));
	for (size_t i = 0; i < programs; i++) {
		write_stand_in(all[i].path, all[i].program);
		free(all[i].path);
		free(all[i].program);
	}
	printf("%s in %s. The tapes will go to %s.\n",
	       phrase_count(programs, "stand-in is", "stand-ins are").text, folder,
	       option_value(OPTION_OUTPUT));
	free(all);
	return 0;
}
