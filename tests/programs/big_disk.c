/*
 * A preload that shows a small file system as a huge one, which is 97% full. Its real size then
 * acts as a quota: with QUOTA=user or group one that quotactl tells of, and otherwise a hidden one.
 * Each statfs adds a byte to ./questions.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/quota.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static _Thread_local struct statfs real;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

EXPORTED int statfs(const char *path, struct statfs *shown)
{
	int questions = open("questions", O_WRONLY | O_CREAT | O_APPEND, 0600);

	if (write(questions, "?", 1) != 1 || close(questions) || syscall(SYS_statfs, path, &real))
		return -1;
	*shown = real;
	shown->f_blocks = (fsblkcnt_t)1 << 34;
	shown->f_bavail = shown->f_bfree = shown->f_blocks / 33;
	return 0;
}

EXPORTED int quotactl(int command, const char *device, int id, caddr_t answer)
{
	const char *kind = getenv("QUOTA");
	unsigned type = kind && !strcmp(kind, "group") ? GRPQUOTA : USRQUOTA;
	unsigned long block = (unsigned long)real.f_frsize;

	(void)device;
	errno = ESRCH;
	if (!kind || (unsigned)command != QCMD((unsigned)Q_GETQUOTA, type) ||
	    (unsigned)id != (type == GRPQUOTA ? getegid() : geteuid()))
		return -1;
	*(struct dqblk *)answer =
		(struct dqblk){.dqb_bhardlimit = real.f_blocks * block / 1024,
			       .dqb_curspace = (real.f_blocks - real.f_bfree) * block};
	return 0;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
