#include "runtime/rotation.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/checkpoint.h"
#include "runtime/clock.h"
#include "runtime/lock.h"
#include "runtime/space.h"
#include "runtime/system.h"
#include "runtime/thread.h"

static struct {
	struct lock lock;
	size_t opening, added;
	bool has_successor;
	_Atomic bool stopped;
} rotation;

static bool append_to_successor(struct bytes chunk)
{
	return recorder_append_to(SUCCESSOR_SUFFIX, chunk);
}

static bool copy_opening(void)
{
	char path[PATH_MAX];
	unsigned char *opening = system_allocate(rotation.opening);

	recorder_path(path, TAPE_SUFFIX);

	int file = opening ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	bool whole =
		file >= 0 && read(file, opening, rotation.opening) == (ssize_t)rotation.opening;

	if (file >= 0)
		close(file);
	recorder_path(path, SUCCESSOR_SUFFIX);
	file = whole ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
	whole = file >= 0 && !close(file) &&
		append_to_successor((struct bytes){opening, rotation.opening});
	system_free(opening, rotation.opening);
	return whole;
}

static bool start_successor(struct encoder *encoder)
{
	struct notice_record edge;

	record_start(&edge, CALL_EDGE, clock_ticks());
	return copy_opening() &&
	       append_to_successor(
		       chunk_encode(encoder, &recorder.layout, &(struct chunk_header){0},
				    (struct bytes){(unsigned char *)&edge, sizeof(edge)})) &&
	       checkpoint_write(encoder, thread_count, append_to_successor);
}

static bool rotate(struct encoder *encoder)
{
	char tape[PATH_MAX], successor[PATH_MAX];

	recorder_path(tape, TAPE_SUFFIX);
	recorder_path(successor, SUCCESSOR_SUFFIX);
	rotation.added = 0;
	if (rotation.has_successor && !rotation.stopped && rename(successor, tape))
		return rotation.stopped;
	rotation.has_successor = !rotation.stopped && start_successor(encoder);
	return rotation.has_successor || rotation.stopped;
}

bool rotation_append(struct encoder *encoder, uint32_t thread, uint32_t sequence,
		     struct bytes records)
{
	struct chunk_header origin = recorder_origin(thread, sequence);
	struct bytes chunk = chunk_finish(encoder, &recorder.layout, &origin, records);

	if (!space_for_chunk(rotation.has_successor ? 2 * chunk.size : chunk.size))
		return false;
	if (!recorder.options.last)
		return recorder_append(chunk);
	lock_take(&rotation.lock);

	bool written = recorder_append(chunk);

	checkpoint_follow(thread, records);
	rotation.has_successor = rotation.has_successor && append_to_successor(chunk);
	rotation.added += chunk.size;
	if (written && rotation.added >= recorder.options.last / 3)
		written = rotate(encoder);
	lock_release(&rotation.lock);
	return written;
}

void rotation_start(size_t opening)
{
	rotation.opening = opening;
	rotation.added = 0;
	rotation.has_successor = false;
	rotation.stopped = false;
	checkpoint_forget();
}

void rotation_stop(void)
{
	char successor[PATH_MAX];

	rotation.stopped = true;
	recorder_path(successor, SUCCESSOR_SUFFIX);
	if (recorder.options.last)
		unlink(successor);
}

void rotation_resume(void)
{
	rotation.has_successor = false;
	rotation.stopped = false;
}
