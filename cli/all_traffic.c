#include "cli/all_traffic.h"

#include "base/message.h"
#include "base/vector.h"
#include "format/runtimes.h"
#include "runtime/launch.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct names {
	VECTOR(char *) all;
};

/* A launcher's arguments become variables of its ranks: --mca pml ob1, -x NAME=1, -genv NAME 1. */
static struct names names_given(char *const *command)
{
	struct names names = {0};

	for (char **variable = environ; *variable; variable++)
		vector_push(&names.all, text_copy(*variable, strcspn(*variable, "=")));
	for (; command[0] && command[1]; command++) {
		int length = (int)strcspn(command[1], "=");

		if (patterns_fit("?(-)-?(g)mca", command[0]))
			vector_push(&names.all, format("OMPI_MCA_%s", command[1]));
		/* Without a value, -x only passes on what is set. */
		else if (patterns_fit(command[1][length] ? "-x ?(-)-?(g)env" : "?(-)-?(g)env",
				      command[0]))
			vector_push(&names.all, format("%.*s", length, command[1]));
	}
	return names;
}

static const char *rival_of(const struct steering *steering, const struct names *given)
{
	vector_each(name, &given->all)
		if (!strcmp(*name, steering->name) || patterns_fit(steering->rivals, *name))
			return *name;
	return NULL;
}

static bool file_has(const char *path, const char *text)
{
	FILE *file = fopen(path, "re");
	char line[64];
	bool has = file && fgets(line, sizeof(line), file) && strstr(line, text);

	if (file)
		fclose(file);
	return has;
}

#define DEVICES "/sys/class/infiniband/"

/* Only a channel adapter counts, which is one of InfiniBand or RoCE. */
static bool suits_host(const struct steering *steering)
{
	glob_t ports = {0};
	bool active = false;

	if (!steering->device && !steering->without_devices)
		return true;
	glob(phrase(DEVICES "%s/ports/*", steering->device ? steering->device : "*").text, 0, NULL,
	     &ports);
	for (size_t i = 0; i < ports.gl_pathc && !active; i++)
		active = file_has(phrase("%s/state", ports.gl_pathv[i]).text, "ACTIVE") &&
			 file_has(phrase("%s/../../node_type", ports.gl_pathv[i]).text, ": CA");

	bool suits = steering->device ? active : !ports.gl_pathc;

	globfree(&ports);
	return suits;
}

/* Adds the names that it sets to `steered`. */
static void steer(const struct runtime *runtime, const struct names *given, struct phrase *steered)
{
	struct phrase set = {{0}}, left = {{0}};

	for (const struct steering *one = runtime->steerings; one && one->name; one++) {
		const char *rival = rival_of(one, given);

		if (rival && !patterns_fit(left.text, rival))
			phrase_add(&left, " %s", rival);
		if (rival || getenv(one->name) || !suits_host(one))
			continue;
		setenv(one->name, one->value, false);
		phrase_add(&set, " %s=%s", one->name, one->value);
		phrase_add(steered, " %s", one->name);
	}
	if (launcher_rank_is_first() && (set.text[0] || left.text[0]))
		complain("for %s, --all-traffic sets%s%s%s", runtime->name,
			 set.text[0] ? set.text : " nothing", left.text[0] ? "; it keeps your" : "",
			 left.text);
}

void steer_all_traffic(char *const *command)
{
	/* A `record` further out has done it. */
	if (*option_value(OPTION_STEERED))
		return;

	struct names given = names_given(command);
	struct phrase steered = phrase("-");

	for (const struct runtime *runtime = runtimes; runtime->name; runtime++)
		steer(runtime, &given, &steered);
	launch_set(OPTION_STEERED, steered.text);
	vector_each(name, &given.all)
		free(*name);
	vector_free(&given.all);
}
