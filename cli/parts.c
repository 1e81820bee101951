#include "cli/parts.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/message.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
	const char *path, *left_out;
} parts[] = {
	[PART_COMMAND] = {"bin/fabtape", NULL},
	[PART_TOOLS] = {FABTAPE_PRIVATE_DIR "/fabtape-tools", NULL},
	[PART_SHIM] = {FABTAPE_PRIVATE_DIR "/libfabtape.so", "libfabric and verbs"},
	[PART_VIEWER] = {FABTAPE_PRIVATE_DIR "/viewer", "the viewer"},
	[PART_WATCHER] = {FABTAPE_PRIVATE_DIR "/fabtape-watch",
			  "libunwind, which --hang-after needs"},
};

char *find_part(enum part_of_fabtape part)
{
	char *self = realpath("/proc/self/exe", NULL);

	if (!self)
		die("cannot find where fabtape is installed: %s", strerror(errno));

	char *folder = dirname(self);
	char *path = format(
		"%s/%s",
		dirname(file_has_suffix(folder, FABTAPE_PRIVATE_DIR) ? dirname(folder) : folder),
		parts[part].path);

	free(self);
	if (!access(path, R_OK))
		return path;
	if (parts[part].left_out && errno == ENOENT)
		die("this fabtape was built without %s: there is no %s", parts[part].left_out,
		    path);
	die("%s: %s; fabtape is not completely installed", path, strerror(errno));
}
