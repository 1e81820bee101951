#include "runtime/watcher/family.h"

#include "runtime/options.h"
#include "runtime/supervisor/launchers.h"
#include "runtime/supervisor/process.h"
#include "runtime/supervisor/sentinel.h"

#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#define SHELLS "@(?(ba|da|a|z|k|mk|c|tc|fi)sh|ksh93|busybox)"
#define TOOLS \
	"@(sleep|tee|cat|head|tail|?(e|f)grep|sed|?(g|m)awk|sort|uniq|cut|tr|wc|ts|less|more|" \
	"logger|watch|?(g|b)zip?(2)|xz|zstd|tar|cp|rsync|scp|nvidia-smi)"

static struct phrase executable_of(pid_t pid)
{
	struct phrase path = {{0}};

	if (readlink(phrase("/proc/%d/exe", pid).text, path.text, sizeof(path.text) - 1) < 0)
		path.text[0] = '\0';
	return phrase("%s", basename(path.text));
}

/* That of a script, or of a link to the executable. */
static struct phrase name_of(pid_t pid)
{
	struct phrase name = read_start(phrase("/proc/%d/comm", pid).text);

	name.text[strcspn(name.text, "\n")] = '\0';
	return name;
}

static bool runs(pid_t pid, const char *pattern)
{
	return !fnmatch(pattern, executable_of(pid).text, FNM_EXTMATCH);
}

bool is_part_of_fabtape(pid_t pid)
{
	return runs(pid, "@(fabtape|fabtape-tools|fabtape-watch|" SENTINEL_NAME ")");
}

bool is_plumbing(pid_t pid)
{
	return is_launcher(executable_of(pid).text) || is_launcher(name_of(pid).text) ||
	       runs(pid, SHELLS) ||
	       (runs(pid, TOOLS) && runs((pid_t)process_status(pid, "PPid"), SHELLS));
}

bool is_wrapper(pid_t pid, const struct images *images)
{
	if (images_runtime(images))
		return false;

	struct pids children = process_children(pid);
	bool waits = children.list.count && process_is_asleep(pid);

	vector_free(&children.list);
	return waits;
}

struct environment environment_borrow(pid_t pid)
{
	FILE *file = fopen(phrase("/proc/%d/environ", process_living_thread(pid)).text, "re");
	VECTOR(char) text = {0};
	VECTOR(char *) variables = {0};
	struct environment borrowed = {.ours = environ};

	for (int byte; file && (byte = getc(file)) != EOF;)
		vector_push(&text, (char)byte);
	vector_push(&text, '\0');
	if (file)
		fclose(file);
	for (size_t at = 0; at + 1 < text.count; at += strlen(text.items + at) + 1)
		vector_push(&variables, text.items + at);
	vector_push(&variables, NULL);
	borrowed.text = text.items;
	environ = variables.items;
	return borrowed;
}

void environment_give_back(struct environment *environment)
{
	free(environ);
	free(environment->text);
	environ = environment->ours;
}

static uint64_t rank_of(pid_t pid)
{
	struct environment borrowed = environment_borrow(pid);
	uint64_t rank = launcher_rank();

	environment_give_back(&borrowed);
	return rank;
}

/* Without a launcher, a program may make its ranks by fork. */
bool is_helper_of(pid_t pid, pid_t rank)
{
	uint64_t number = rank_of(pid);

	return number == rank_of(rank) &&
	       (number != RANK_UNKNOWN ||
		strcmp(executable_of(pid).text, executable_of(rank).text) != 0);
}
