#include "runtime/supervisor/salvage.h"

#include "base/time.h"
#include "format/tape.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

struct salvage {
	const char *folder;
	struct dirent **entries;
	int entry_count;
	const struct child_exit *known;
	size_t known_count;
};

static bool append(const char *path, struct bytes chunk)
{
	/* In one write, because the process may be appending too. */
	int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	bool written = file >= 0 && write(file, chunk.data, chunk.size) == (ssize_t)chunk.size;

	return file >= 0 && !close(file) && written;
}

/* SIGKILL can end a write half way, and that chunk is still in its ring. */
static bool cut_torn_chunk(const struct tape *tape)
{
	return tape->intact_size == tape->file.size ||
	       !truncate(tape->path, (off_t)tape->intact_size);
}

static bool append_ring_chunks(const struct tape *tape)
{
	vector_each(thread, &tape->threads) {
		vector_each(chunk, &thread->chunks) {
			struct chunk_header header;

			memcpy(&header, chunk->data, sizeof(header));

			if (chunk->from_ring &&
			    !append(tape->path,
				    (struct bytes){chunk->data,
						   sizeof(header) + header.packed_size}))
				return false;
		}
	}
	return true;
}

bool tape_append_facts(const char *path, struct bytes records)
{
	struct encoder *encoder = reallocate(NULL, 1, sizeof(*encoder));
	struct layout *layout = NEW(struct layout);

	layout_own(layout);

	bool written =
		append(path, chunk_encode(encoder, layout, &(struct chunk_header){0}, records));

	free(layout);
	free(encoder);
	return written;
}

static bool append_end(const struct tape *tape, enum ending how, int status, int64_t time)
{
	struct end_record end;

	record_start(&end, CALL_END, tape_tick_at(tape, time));
	end.how = how;
	end.status = (uint64_t)status;
	end.busy = tape->busy;
	return tape_append_facts(tape->path, (struct bytes){(unsigned char *)&end, sizeof(end)});
}

static bool finish(const struct salvage *salvage, const struct tape *tape)
{
	struct child_exit child_exit = {.how = tape->ending ? tape->ending : ENDING_SIGNAL,
					.status = tape->status};

	/* Another's child may have died long ago. */
	int64_t time = tape->heartbeat ? tape->heartbeat : time_now();

	for (size_t i = 0; i < salvage->known_count; i++) {
		if (salvage->known[i].pid == tape->process->pid) {
			/* Its handler for a fatal signal may have called exit. */
			if (tape->ending != ENDING_SIGNAL || !tape->status ||
			    salvage->known[i].how == ENDING_SIGNAL)
				child_exit = salvage->known[i];
			time = tape->dying ? time : time_now();
		}
	}
	/* A recorder that could not write has said so only in its ring. */
	return !tape->running && !tape->last_seen_alive && !tape->trouble && cut_torn_chunk(tape) &&
	       append_ring_chunks(tape) &&
	       append_end(tape, child_exit.how, child_exit.status, time);
}

static void salvage_tape(const struct salvage *salvage, const char *path, const char *name)
{
	size_t stem = strlen(name) - strlen("tape");
	VECTOR(char *) rings = {0};
	struct phrase error;

	for (int i = 0; i < salvage->entry_count; i++) {
		const char *other = salvage->entries[i]->d_name;

		if (!strncmp(other, name, stem) && file_has_suffix(other, ".ring"))
			vector_push(&rings, format("%s/%s", salvage->folder, other));
	}

	struct tape *tape = rings.count ? tape_open(path, &error) : NULL;

	vector_each(ring, &rings)
		if (tape)
			tape_add_ring(tape, *ring);

	bool finished = tape && tape->has_rings && finish(salvage, tape);

	vector_each(ring, &rings) {
		if (finished)
			unlink(*ring);
		free(*ring);
	}
	if (finished) {
		char *successor =
			format("%s/%.*s" SUCCESSOR_SUFFIX, salvage->folder, (int)stem - 1, name);

		unlink(successor);
		free(successor);
	}
	vector_free(&rings);
	if (tape)
		tape_close(tape);
}

size_t salvage_folder(const char *folder, uint64_t owner, const struct child_exit *known,
		      size_t count)
{
	struct salvage salvage = {.folder = folder, .known = known, .known_count = count};
	struct utsname system;
	size_t owned = 0;

	uname(&system);
	salvage.entry_count = scandir(folder, &salvage.entries, NULL, NULL);
	for (int i = 0; i < salvage.entry_count; i++) {
		const char *name = salvage.entries[i]->d_name;
		char *path = format("%s/%s", folder, name);

		if (file_has_suffix(name, ".tape") &&
		    !strncmp(name, system.nodename, strlen(system.nodename)) &&
		    tape_owner(path) == owner) {
			salvage_tape(&salvage, path, name);
			owned++;
		}
		free(path);
	}
	for (int i = 0; i < salvage.entry_count; i++)
		free(salvage.entries[i]);
	if (salvage.entry_count >= 0)
		free(salvage.entries);
	return owned;
}
