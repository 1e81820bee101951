#include "base/room.h"

#include "base/time.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/quota.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#define ALLOWANCE_LIFE (10 * SECOND)

/* The reserve is a share of a small limit, and a fixed amount of a large one. */
enum { RESERVED_SHARE = 8, MOST_RESERVED_BYTES = 256 << 20, MOST_RESERVED_FILES = 4096 };
enum { MOST_WRITERS = 16384, QUOTA_BLOCK = 1024 };

/* A total of zero is no limit. */
struct limit {
	uint64_t total, free;
};

static uint64_t less(uint64_t amount, uint64_t taken)
{
	return amount - MIN(amount, taken);
}

static uint64_t spare_under(struct limit limit, uint64_t most_reserved, enum room_use use)
{
	uint64_t reserve = MIN(limit.total / RESERVED_SHARE, most_reserved);

	return limit.total ? less(limit.free, use == ROOM_TO_END ? reserve / 2 : reserve)
			   : UINT64_MAX;
}

static void apply(struct room *room, enum room_use use, struct limit bytes, struct limit files,
		  int error)
{
	uint64_t spare = spare_under(files, MOST_RESERVED_FILES, use)
				 ? spare_under(bytes, MOST_RESERVED_BYTES, use)
				 : 0;

	if (bytes.total)
		room->free = MIN(room->free, bytes.free);
	if (spare < room->spare) {
		room->spare = spare;
		room->error = error;
	}
}

/* A soft limit counts, since it turns hard when its time of grace is over. */
static struct limit quota_limit(uint64_t soft, uint64_t hard, uint64_t used)
{
	uint64_t total = soft && hard ? MIN(soft, hard) : MAX(soft, hard);

	return (struct limit){total, less(total, used)};
}

/* For a file system without a device, or a container without its node. */
static bool ask_by_folder(const char *folder, int command, unsigned id, struct dqblk *quota)
{
	enum { SYSTEM_CALL_QUOTACTL_FD = 443 };
	const char *preloads = getenv("LD_PRELOAD");

	/* valgrind prints a warning for a call that it does not know. */
	if (preloads && strstr(preloads, "/vgpreload_"))
		return false;

	int file = open(folder, O_PATH | O_CLOEXEC);

	if (file < 0)
		return false;

	bool known = !syscall(SYSTEM_CALL_QUOTACTL_FD, file, command, id, quota);

	close(file);
	return known;
}

static void apply_quota(struct room *room, enum room_use use, const char *folder, dev_t device,
			unsigned type, unsigned id)
{
	int command = (int)QCMD((unsigned)Q_GETQUOTA, type);
	struct dqblk quota = {0};
	char node[48];

	snprintf(node, sizeof(node), "/dev/block/%u:%u", major(device), minor(device));
	if (!quotactl(command, node, (int)id, (char *)&quota) ||
	    (errno == ENOENT && ask_by_folder(folder, command, id, &quota)))
		apply(room, use,
		      quota_limit(quota.dqb_bsoftlimit * QUOTA_BLOCK,
				  quota.dqb_bhardlimit * QUOTA_BLOCK, quota.dqb_curspace),
		      quota_limit(quota.dqb_isoftlimit, quota.dqb_ihardlimit, quota.dqb_curinodes),
		      EDQUOT);
}

struct room room_in(const char *folder, enum room_use use)
{
	struct room room = {UINT64_MAX, UINT64_MAX, ENOSPC};
	struct statfs system;
	struct stat status;

	if (statfs(folder, &system))
		return room;

	uint64_t block = (uint64_t)system.f_frsize;

	/* In a folder with a project quota, these are the figures of that quota. */
	apply(&room, use, (struct limit){system.f_blocks * block, system.f_bavail * block},
	      (struct limit){system.f_files, system.f_ffree}, ENOSPC);
	/* A filter of system calls may kill for this one; systemd's does. */
	if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0 || stat(folder, &status))
		return room;
	apply_quota(&room, use, folder, status.st_dev, USRQUOTA, geteuid());
	apply_quota(&room, use, folder, status.st_dev, GRPQUOTA,
		    status.st_mode & S_ISGID ? status.st_gid : getegid());
	return room;
}

bool allowance_covers(struct allowance *allowance, uint64_t bytes)
{
	return atomic_fetch_sub(&allowance->bytes, (int64_t)bytes) >= (int64_t)bytes &&
	       time_now() < allowance->expires;
}

bool allowance_renew(struct allowance *allowance, struct room room, uint64_t bytes)
{
	allowance->bytes = (int64_t)(less(room.spare, bytes) / MOST_WRITERS);
	allowance->expires = time_now() + ALLOWANCE_LIFE;
	errno = room.error;
	return room.spare >= bytes;
}

bool allowance_take(struct allowance *allowance, const char *folder, enum room_use use,
		    uint64_t bytes)
{
	return allowance_covers(allowance, bytes) ||
	       allowance_renew(allowance, room_in(folder, use), bytes);
}
