#include "runtime/space.h"

#include "base/file.h"
#include "base/room.h"
#include "base/time.h"
#include "format/ring.h"
#include "runtime/recorder.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Signs are empty files in the output folder, named by a dot, the job and one of these. */
#define TOLD_SUFFIX ".short-of-space"
#define RAN_OUT_SUFFIX ".out-of-space"

/* Within this time all ranks of a job have started, and the file server's clock agrees. */
enum { START_SECONDS = 60 };
enum { MOST_LISTINGS = 4096 };

static struct space {
	struct allowance allowance;
	int64_t started; /* on the calendar */
	uint64_t free_at_start;
	_Atomic uint64_t written, tapes;
	/* Two ends of chunks. The older is where the tape would be cut. */
	_Atomic uint64_t older_end, newer_end;
	_Atomic bool ran_out;
} space;

static void sign_path(char path[PATH_MAX], const char *suffix)
{
	snprintf(path, PATH_MAX, "%s/.%s%s", recorder.options.output, recorder.options.job, suffix);
}

static bool put_up_sign(const char *path)
{
	int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return file >= 0 && !close(file);
}

/* A launcher may give a later job the same name. Zero if there is no such sign. */
static int64_t time_of_sign(const char *path)
{
	struct stat status;

	return stat(path, &status) ? 0 : status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
}

static bool job_ran_out(void)
{
	char path[PATH_MAX];

	sign_path(path, RAN_OUT_SUFFIX);
	return time_of_sign(path) >= space.started;
}

/* opendir would allocate. */
static uint64_t count_tapes(void)
{
	int folder = open(recorder.options.output, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	_Alignas(struct dirent64) char listing[2048];
	uint64_t count = 0;

	for (int left = MOST_LISTINGS; folder >= 0 && left; left--) {
		long size = syscall(SYS_getdents64, folder, listing, sizeof(listing));

		if (size <= 0)
			break;
		for (const struct dirent64 *entry = (void *)listing;
		     (const char *)entry < listing + size;
		     entry = (const void *)((const char *)entry + entry->d_reclen))
			count += file_has_suffix(entry->d_name, TAPE_SUFFIX);
	}
	if (folder >= 0)
		close(folder);
	return MAX(count, 1);
}

/*
 * The other tapes are taken to be as large as ours. That can be far off, but together they cannot
 * have grown by more than the free space has shrunk.
 */
static bool tapes_outgrow(uint64_t free)
{
	uint64_t last = recorder.options.last, written = space.written;

	if (free > space.free_at_start / 2)
		return false;
	if (!space.tapes)
		space.tapes = count_tapes();
	return (last ? MIN(last, written) : written) > free / space.tapes;
}

bool space_start(void)
{
	struct room room = room_in(recorder.options.output, ROOM_TO_END);

	space = (struct space){.started = time_on(CLOCK_REALTIME_COARSE),
			       .free_at_start = room.free};
	errno = room.error;
	return room.spare >= ROOM_FOR_OPENING;
}

static bool has_room(uint64_t bytes)
{
	/* Asked each time, or this process would take what another has given back. */
	if (job_ran_out())
		space.ran_out = true;
	if (!space.ran_out && allowance_covers(&space.allowance, bytes))
		return true;

	struct room room = room_in(recorder.options.output, ROOM_TO_GROW);

	if (space.ran_out)
		room = (struct room){.error = EDQUOT};
	else if (tapes_outgrow(room.free - MIN(room.free, bytes)))
		room.spare = 0;
	return allowance_renew(&space.allowance, room, bytes);
}

bool space_for_chunk(uint64_t bytes)
{
	space.written += bytes;
	return has_room(bytes);
}

/* Rings that lie elsewhere all come to the output folder in the end, and take no room there yet. */
bool space_for_ring(const char *folder, unsigned rings)
{
	if (!folder)
		return has_room(sizeof(struct ring));
	return allowance_take(&(struct allowance){0}, folder, ROOM_TO_GROW, sizeof(struct ring)) &&
	       has_room(rings * sizeof(struct ring));
}

void space_note_end(uint64_t end)
{
	if (end < space.newer_end + space.newer_end / 2)
		return;
	space.older_end = space.newer_end ? space.newer_end : end;
	space.newer_end = end;
}

void space_note_failure(void)
{
	if (is_lack_of_space(errno))
		space.ran_out = true;
}

void space_give_back(void)
{
	char path[PATH_MAX];

	if (!space.ran_out)
		return;
	recorder_path(path, TAPE_SUFFIX);
	/* A flight recorder gives back its successor instead. */
	if (!recorder.options.last && space.older_end && truncate(path, (off_t)space.older_end))
		return;
	if (job_ran_out())
		return;
	sign_path(path, RAN_OUT_SUFFIX);
	unlink(path);
	put_up_sign(path);
}

bool space_is_ours_to_tell(void)
{
	char path[PATH_MAX];

	sign_path(path, TOLD_SUFFIX);

	int64_t told = time_of_sign(path);

	if (told && told < space.started - START_SECONDS * SECOND)
		unlink(path);
	if (put_up_sign(path))
		return true;
	/* If not even an empty file fits, no rank has begun a tape. */
	return errno != EEXIST && (recorder.pid || launcher_rank_is_first());
}
