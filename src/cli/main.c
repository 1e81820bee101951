#include "base/message.h"
#include "cli/commands.h"

#include <errno.h>
#include <stdio.h>

static const struct command *const commands[] = {&record_command, &check_command,  &replay_command,
						 &dump_command,	  &stat_command,   &diff_command,
						 &bundle_command, &shrink_command, &repro_command,
						 &view_command,	  &export_command};

static void print_help(FILE *out)
{
	fputs("fabtape records a program's calls to libfabric and verbs, explains what went "
	      "wrong,\n"
	      "and makes it happen again without the program.\n\n"
	      "Usage: fabtape COMMAND [OPTION...]\n\n",
	      out);
	for (size_t i = 0; i < countof(commands); i++)
		fprintf(out, "  %-8s%s\n", commands[i]->name, commands[i]->summary);
	fputs("\nExample:\n"
	      "  mpirun -np 4 fabtape record -o run -- ./app\n"
	      "  fabtape check run\n"
	      "  fabtape replay run\n"
	      "  fabtape bundle run -o bug.tgz\n\n"
	      "fabtape COMMAND --help tells more.\n",
	      out);
}

static int run(int count, char **arguments)
{
	const char *name = arguments[0];

	if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help")) {
		print_help(stdout);
		return 0;
	}
	if (!strcmp(name, "--version")) {
		printf("fabtape %s, tape format %d\n", FABTAPE_VERSION, TAPE_VERSION);
		return 0;
	}
	for (size_t i = 0; i < countof(commands); i++)
		if (!strcmp(name, commands[i]->name))
			return commands[i]->run(count, arguments);
	die("there is no command '%s'; see fabtape --help", name);
}

int main(int count, char **arguments)
{
	if (count < 2) {
		print_help(stderr);
		return EXIT_BAD_INPUT;
	}

	int status = run(count - 1, arguments + 1);

	if (fflush(stdout) || ferror(stdout))
		die("cannot write the output: %s", strerror(errno));
	return status;
}
