#include "cli/help.h"

#include "base/embed.h"
#include "base/memory.h"
#include "base/message.h"
#include "cli/commands.h"

#include <string.h>

/* clang-format off */
#define X(name) EMBED(name##_help, HELP "/" #name ".txt");
X(fabtape)
NODE_COMMANDS(X)
TOOL_COMMANDS(X)
#undef X

static const struct {
	const char *name, *text;
} helps[] = {
#define X(name) {#name, name##_help},
	NODE_COMMANDS(X)
	TOOL_COMMANDS(X)
#undef X
};
/* clang-format on */

static const char *after_summary(const char *text)
{
	return strstr(text, "\n\n") + strlen("\n\n");
}

void help_print(const char *command)
{
	for (size_t i = 0; i < countof(helps); i++) {
		if (!strcmp(command, helps[i].name)) {
			fputs(after_summary(helps[i].text), stdout);
			return;
		}
	}
	die("there is no command '%s'; see fabtape --help", command);
}

void help_print_overview(FILE *out)
{
	const char *text = after_summary(fabtape_help), *list = strstr(text, "@COMMANDS@\n");

	fwrite(text, 1, (size_t)(list - text), out);
	for (size_t i = 0; i < countof(helps); i++)
		fprintf(out, "  %-10s%.*s\n", helps[i].name, (int)strcspn(helps[i].text, "\n"),
			helps[i].text);
	fputs(list + strlen("@COMMANDS@\n"), out);
}
