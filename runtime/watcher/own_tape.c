#include "runtime/watcher/own_tape.h"

#include "format/tape.h"
#include "runtime/progress.h"

#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>

/* A process keeps its number across exec, and earlier runs may have used the folder. */
char *own_tape_find(const struct options *options, pid_t pid)
{
	struct utsname system;
	char *found = NULL;

	uname(&system);
	for (int attempt = 0;; attempt++) {
		char *path = format("%s/%s-%d%s%.0d" TAPE_SUFFIX, options->output, system.nodename,
				    pid, attempt ? "-" : "", attempt);

		if (access(path, F_OK)) {
			free(path);
			return found;
		}

		bool is_ours = tape_owner(path) == options->owner;

		free(is_ours ? found : path);
		found = is_ours ? path : found;
	}
}

static bool copy_ring(const char *folder, const char *tape, unsigned thread, struct ring *copy)
{
	const char *name = basename(tape);
	char *path = format("%s/%.*s.%u" RING_SUFFIX, folder,
			    (int)(strlen(name) - strlen(TAPE_SUFFIX)), name, thread);
	struct mapping file = {0};
	bool found = *folder && file_map(path, &file) && file.size == sizeof(*copy);

	if (found)
		ring_copy((const struct ring *)file.data, copy);
	file_unmap(&file);
	free(path);
	return found;
}

int64_t own_tape_progress(const struct options *options, const char *tape)
{
	struct ring *ring = NEW(struct ring);
	int64_t last = 0;

	for (unsigned thread = 1; copy_ring(options->ring_folder, tape, thread, ring) ||
				  copy_ring(options->output, tape, thread, ring);
	     thread++) {
		int64_t progress = last_progress((struct bytes){ring->records, ring->used});

		last = MAX(last, progress);
	}
	free(ring);
	return last;
}
