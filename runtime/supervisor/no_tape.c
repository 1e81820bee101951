#include "runtime/supervisor/no_tape.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/program.h"
#include "runtime/supervisor/launchers.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Without an interpreter, nothing reads LD_PRELOAD. */
static bool is_static(struct mapping file)
{
	const Elf64_Ehdr *head = (const Elf64_Ehdr *)file.data;

	if (file.size < sizeof(*head) || memcmp(head->e_ident, ELFMAG, SELFMAG) != 0 ||
	    head->e_ident[EI_CLASS] != ELFCLASS64 || head->e_phoff > file.size ||
	    head->e_phnum > (file.size - head->e_phoff) / sizeof(Elf64_Phdr))
		return false;
	for (size_t i = 0; i < head->e_phnum; i++)
		if (((const Elf64_Phdr *)(file.data + head->e_phoff))[i].p_type == PT_INTERP)
			return false;
	return true;
}

static bool gains_privileges(const char *path)
{
	struct stat status;

	return !stat(path, &status) && ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
					(status.st_mode & S_ISGID && status.st_gid != getgid()) ||
					getxattr(path, "security.capability", NULL, 0) > 0);
}

struct phrase why_no_tape(const char *command, const char *folder)
{
	char *path = program_find(command, program_is_runnable);
	struct mapping file = {0};
	struct phrase why;

	if (folder && access(folder, F_OK))
		why = phrase("%s is gone", folder);
	else if (is_launcher(basename(command)))
		why = phrase("%s starts its processes elsewhere; put fabtape record after it, or "
			     "use fabtape wrap",
			     basename(command));
	else if (path && file_map(path, &file) && is_static(file))
		why = phrase(
			"%s is a static executable, which takes no preload; link libc dynamically",
			command);
	else if (path && gains_privileges(path))
		why = phrase("%s gains privileges, so the loader ignores a preload", command);
	else
		why = phrase("no call to libfabric or verbs was seen. The program may use another "
			     "network library (try --all-traffic), "
			     "clear LD_PRELOAD, start its processes elsewhere (see fabtape wrap), "
			     "or reach libibverbs "
			     "through dlsym, RTLD_DEEPBIND or a static link");
	file_unmap(&file);
	free(path);
	return why;
}
