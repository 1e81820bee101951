#include "runtime/watcher/outside_tape.h"

#include "base/file.h"
#include "base/map.h"
#include "base/room.h"
#include "runtime/facts.h"
#include "runtime/supervisor/process.h"
#include "runtime/watcher/family.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define RING_HEAD_SIZE offsetof(struct ring, records)

/* Of Linux 6.15, which keeps a status for us after the parent has taken it. */
struct pidfd_facts {
	uint64_t mask, cgroup;
	uint32_t ids[11];
	int32_t exit_code;
};
#define PIDFD_GET_FACTS _IOWR(0xff, 11, struct pidfd_facts)
enum { PIDFD_FACT_EXIT = 1 << 3 };

static void put(FILE *file, struct bytes bytes)
{
	fwrite(bytes.data, bytes.size, 1, file);
}

static void put_facts(FILE *file, struct encoder *encoder, struct clock_reading sample,
		      struct bytes records)
{
	struct layout *layout = NEW(struct layout);
	struct chunk_header origin = {.sample_ticks = sample.ticks,
				      .sample_nanoseconds = sample.nanoseconds};

	layout_own(layout);
	put(file, chunk_encode(encoder, layout, &origin, records));
	free(layout);
}

static void put_opening(FILE *file, uint64_t owner, const struct newcomer *who,
			struct clock_reading start)
{
	struct tape_header header = {.version = TAPE_VERSION, .owner = owner};
	struct encoder *encoder = reallocate(NULL, 1, sizeof(*encoder));
	void *room = allocate(CHUNK_INPUT_SIZE, 1);
	struct environment borrowed = environment_borrow(who->pid);
	struct bytes facts = facts_gather(room, who);

	environment_give_back(&borrowed);
	memcpy(header.magic, TAPE_MAGIC, sizeof(header.magic));
	put(file, (struct bytes){(const unsigned char *)&header, sizeof(header)});
	put(file, chunk_encode_table(encoder));
	put_facts(file, encoder, start, facts);
	/* A second sample gives the clock's rate. */
	put_facts(file, encoder, clock_read_both(), (struct bytes){room, 0});
	free(room);
	free(encoder);
}

/* It gets its name last, so that a kill never leaves a tape that cannot be read. */
static bool write_opening(const char *path, uint64_t owner, const struct newcomer *who,
			  struct clock_reading start)
{
	char *draft = format("%s.part", path), *bytes = NULL;
	size_t size = 0;
	FILE *file = open_memstream(&bytes, &size);

	if (file)
		put_opening(file, owner, who, start);

	bool written =
		file && !fclose(file) && file_write(draft, bytes, size) && !rename(draft, path);

	unlink(draft);
	free(draft);
	free(bytes);
	return written;
}

/* It never holds records, so only its head takes room. */
static struct ring *create_ring(const char *path, uint64_t identity)
{
	struct ring *head = NEW(struct ring);
	void *ring = MAP_FAILED;

	memcpy(head->magic, RING_MAGIC, sizeof(head->magic));
	head->identity = identity;

	int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (file >= 0 && !flock(file, LOCK_EX) &&
	    write(file, head, RING_HEAD_SIZE) == (ssize_t)RING_HEAD_SIZE &&
	    !ftruncate(file, sizeof(*head)))
		ring = mmap(NULL, RING_HEAD_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (file >= 0 && ring == MAP_FAILED)
		unlink(path);
	if (file >= 0)
		close(file);
	free(head);
	if (ring == MAP_FAILED)
		return NULL;
	madvise(ring, RING_HEAD_SIZE, MADV_DONTFORK);
	return ring;
}

static void let_go(struct outside_tape *tape)
{
	munmap(tape->heartbeat.ring, RING_HEAD_SIZE);
	if (tape->pidfd >= 0)
		close(tape->pidfd);
	free(tape->path);
	free(tape->ring_path);
	*tape = (struct outside_tape){0};
}

bool outside_tape_create(struct outside_tape *tape, const struct options *options, pid_t pid,
			 const struct runtime *runtime, struct clock_reading start)
{
	struct newcomer who = {pid,
			       (int)process_status(pid, "PPid"),
			       hash_pair(facts_identity(), (uint64_t)pid),
			       .runtime = runtime,
			       .tick = start.ticks,
			       .wall_time =
				       time_on(CLOCK_REALTIME) - (time_now() - start.nanoseconds)};
	char path[PATH_MAX], ring_path[PATH_MAX];

	options_outside_path(options, pid, false, path);
	options_outside_path(options, pid, true, ring_path);
	if (!folder_make(options->output) ||
	    room_in(options->output, ROOM_TO_END).spare < ROOM_FOR_OPENING)
		return false;

	struct ring *ring = create_ring(ring_path, who.identity);

	if (!ring)
		return false;
	*tape = (struct outside_tape){format("%s", path),
				      format("%s", ring_path),
				      {.ring = ring},
				      (int)syscall(SYS_pidfd_open, pid, 0)};
	if (!write_opening(path, options->owner, &who, start)) {
		unlink(ring_path);
		let_go(tape);
		return false;
	}
	heartbeat_note(&tape->heartbeat, pid, time_now());
	return true;
}

/* The recorder notes an exit in the ring. This is for signals, and programs without a recorder. */
static bool find_status(const struct outside_tape *tape, pid_t pid, int *status)
{
	struct pidfd_facts facts = {.mask = PIDFD_FACT_EXIT};
	uint64_t code;

	if (thread_is_in(pid, pid, "Z") && process_stat(pid, STAT_EXIT_CODE, &code, 1))
		*status = (int)code;
	else if (!ioctl(tape->pidfd, PIDFD_GET_FACTS, &facts) && facts.mask & PIDFD_FACT_EXIT)
		*status = facts.exit_code;
	else
		return false;
	return true;
}

void outside_tape_leave(struct outside_tape *tape, pid_t pid, bool lives)
{
	if (!tape->path)
		return;

	struct ring *ring = tape->heartbeat.ring;
	int status;

	if (lives)
		heartbeat_note(&tape->heartbeat, pid, time_now());
	if (lives && !(ring->flags & RING_DYING))
		ring->flags |= RING_OF_THE_LIVING;
	else if (!lives && find_status(tape, pid, &status) &&
		 (!ring->ending || WIFSIGNALED(status)))
		ring->ending = WIFEXITED(status) ? ring_ending(ENDING_EXIT, WEXITSTATUS(status))
						 : ring_ending(ENDING_SIGNAL, WTERMSIG(status));
	let_go(tape);
}

void outside_tape_remove(struct outside_tape *tape)
{
	if (!tape->path)
		return;
	unlink(tape->path);
	unlink(tape->ring_path);
	let_go(tape);
}
