/* fabtape: the one program that users call. */
#include "base/message.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/parts.h"
#include "format/chunk.h"

#include <errno.h>
#include <unistd.h>

static int run(int count, char **arguments)
{
	const char *name = arguments[1];

	if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help")) {
		if (count > 2)
			help_print(arguments[2]);
		else
			help_print_overview(stdout);
		return 0;
	}
	if (!strcmp(name, "--version")) {
		printf("fabtape %s, tape format %d\n", FABTAPE_VERSION, TAPE_VERSION);
		return 0;
	}
#define X(command) \
	if (!strcmp(name, #command)) \
		return command##_command(count - 1, arguments + 1);
	NODE_COMMANDS(X)
#undef X

	char *tools = find_part(PART_TOOLS);

	execv(tools, arguments);
	die("cannot run %s: %s", tools, strerror(errno));
}

int main(int count, char **arguments)
{
	if (count < 2) {
		help_print_overview(stderr);
		return EXIT_BAD_INPUT;
	}
	return flush_output(run(count, arguments));
}
