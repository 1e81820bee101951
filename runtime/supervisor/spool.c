#include "runtime/supervisor/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/message.h"
#include "base/time.h"
#include "format/ring.h"
#include "format/tape.h"

#define INTERVAL (2 * SECOND)
#define FOLDER_PREFIX "fabtape-rings-"

enum { FEW_RINGS = 16 };

/* NFS, SMB, CIFS, SMB2, Lustre, GPFS, BeeGFS, Ceph, PanFS, OrangeFS, AFS, 9P, Cray's DVS, WekaFS,
 * FUSE */
static const uint32_t network_types[] = {0x6969,     0x517b,	 0xff534d42, 0xfe534d42,
					 0x0bd00bd0, 0x47504653, 0x19830326, 0x00c36400,
					 0xaad7aaea, 0x20030528, 0x5346414f, 0x01021997,
					 0x3e3f,     0x18031977, 0x65735546};

static bool is_remote(const char *folder)
{
	struct statfs system;

	/* A folder that is not made yet will be in the current one. */
	if (statfs(folder, &system) && statfs(".", &system))
		return false;
	for (size_t i = 0; i < countof(network_types); i++)
		if ((uint32_t)system.f_type == network_types[i])
			return true;
	return false;
}

static const char *local_storage(void)
{
	const char *const places[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};

	for (size_t i = 0; i < countof(places); i++)
		if (places[i] && *places[i] == '/' && !access(places[i], W_OK) &&
		    !is_remote(places[i]) &&
		    room_in(places[i], ROOM_TO_GROW).spare >= FEW_RINGS * sizeof(struct ring))
			return places[i];
	return "";
}

static void deliver_ring(struct spool *spool, const char *from, const char *to)
{
	struct mapping file = {0};
	struct ring *copy = NEW(struct ring);
	bool live = ring_in_use(from);

	if (file_map(from, &file) && file.size == sizeof(*copy)) {
		char *unfinished = format("%s.part", to);

		ring_copy((const struct ring *)file.data, copy);
		copy->flags |= live ? RING_OF_THE_LIVING : 0;
		copy->heartbeat = live ? time_now() : copy->heartbeat;
		/* Without room for its records, the copy still says that they are missing. */
		if (!allowance_take(&spool->allowance, spool->output, ROOM_TO_END, copy->used)) {
			copy->flags |= RING_ABANDONED;
			copy->used = copy->inside = 0;
		}
		if (!file_write(unfinished, copy, offsetof(struct ring, records) + copy->used) ||
		    truncate(unfinished, sizeof(*copy)) || rename(unfinished, to))
			unlink(unfinished);
		free(unfinished);
	}
	file_unmap(&file);
	free(copy);
}

/* A process that ends by itself removes its rings, and then their copies are of no use. */
static void withdraw_copies(struct spool *spool)
{
	vector_each(name, &spool->delivered) {
		char *ring = format("%s/%s", spool->local, *name),
		     *copy = format("%s/%s", spool->output, *name);

		if (access(ring, F_OK) && !access(spool->local, F_OK))
			unlink(copy);
		free(copy);
		free(ring);
		free(*name);
	}
	vector_free(&spool->delivered);
}

void spool_flush(struct spool *spool)
{
	if (!spool->local)
		return;

	DIR *listing = opendir(spool->local);

	withdraw_copies(spool);
	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		char *from = format("%s/%s", spool->local, entry->d_name),
		     *to = format("%s/%s", spool->output, entry->d_name);

		if (file_has_suffix(from, RING_SUFFIX)) {
			deliver_ring(spool, from, to);
			vector_push(&spool->delivered, format("%s", entry->d_name));
		}
		free(from);
		free(to);
	}
	if (listing)
		closedir(listing);
	spool->last_round = time_now();
}

void spool_flush_if_due(struct spool *spool)
{
	if (time_now() - spool->last_round >= INTERVAL)
		spool_flush(spool);
}

void spool_finish(struct spool *spool)
{
	if (!spool->local)
		return;
	spool_flush(spool);
	folder_remove(spool->local);
	withdraw_copies(spool);
	close(spool->lock);
	free(spool->local);
	spool->local = NULL;
}

static int lock_folder(const char *path)
{
	int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (folder >= 0 && (fstat(folder, &status) || status.st_uid != geteuid() ||
			    flock(folder, LOCK_EX | LOCK_NB))) {
		close(folder);
		return -1;
	}
	return folder;
}

/* A `record` that was killed outright has left its spool, with a link to its output folder. */
static void finish_for_the_dead(const char *parent)
{
	char *pattern = format("%s/" FOLDER_PREFIX "*/output", parent);
	glob_t found = {0};

	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		char *link = found.gl_pathv[i],
		     *local = format("%.*s", (int)(strrchr(link, '/') - link), link);
		struct spool dead = {link, local, .lock = lock_folder(local)};

		if (dead.lock >= 0)
			spool_finish(&dead);
		else
			free(local);
	}
	globfree(&found);
	free(pattern);
}

void spool_start(struct spool *spool, const char *output, const char *parent)
{
	*spool = (struct spool){.output = output, .last_round = time_now()};
	parent = *parent || !is_remote(output) ? parent : local_storage();
	if (!*parent)
		return;

	char *absolute = folder_make(parent) ? realpath(parent, NULL) : NULL;

	if (absolute) {
		finish_for_the_dead(absolute);
		spool->local = format("%s/" FOLDER_PREFIX "XXXXXX", absolute);
	}
	if (!absolute || !mkdtemp(spool->local)) {
		complain("cannot keep rings in %s: %s; they stay beside the tapes", parent,
			 strerror(errno));
		free(spool->local);
		spool->local = NULL;
	} else {
		char *link = format("%s/output", spool->local);

		spool->lock = lock_folder(spool->local);
		if (symlink(output, link))
			complain("cannot write %s: %s", link, strerror(errno));
		free(link);
	}
	free(absolute);
}
