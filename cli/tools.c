/* fabtape-tools: the commands that read tapes, as `fabtape` hands them on. */
#include "base/memory.h"
#include "base/message.h"
#include "cli/commands.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

/* Jansson would leave out what it has no memory for. */
static void *allocate_json(size_t size)
{
	return reallocate(NULL, size, 1);
}

int main(int count, char **arguments)
{
	const char *name = count > 1 ? arguments[1] : "";

	json_set_alloc_funcs(allocate_json, free);
#define X(command) \
	if (!strcmp(name, #command)) \
		return flush_output(command##_command(count - 1, arguments + 1));
	TOOL_COMMANDS(X)
#undef X
	die("there is no command '%s'; see fabtape --help", name);
}
