/* The executable and the libraries of another process, read from its memory. */
#pragma once

#include "base/vector.h"
#include "format/record.h"
#include "format/runtimes.h"

#include <sys/types.h>

struct image {
	char *path;
	uint64_t base, start, end; /* what its addresses are moved by, and where they lie */
	uint64_t unwind_table;	   /* the address of its .eh_frame_hdr, or zero */
	unsigned char build_id[NAME_MAX_SIZE];
	size_t build_id_size;
};

struct images {
	int memory; /* /proc/PID/mem */
	VECTOR(struct image) list;
};

/* False, with errno, if the process may not be traced. */
bool images_open(struct images *images, pid_t pid);
bool images_read(const struct images *images, uint64_t address, void *bytes, size_t size);
const struct image *image_containing(const struct images *images, uint64_t address);
/* The one that it has loaded, or NULL. */
const struct runtime *images_runtime(const struct images *images);
void images_close(struct images *images);
