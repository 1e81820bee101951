/*
 * Bundles, whatever else users pack tapes into, and files that are compressed by themselves.
 * Nothing is ever extracted to disk.
 */
#pragma once

#include "base/file.h"
#include "base/text.h"

enum unpacking { NO_ARCHIVE, UNPACKED, UNPACKING_FAILED, UNPACKING_REFUSED };

/*
 * Gets each file, under the name ARCHIVE/MEMBER, and frees its bytes. A compressed tape or ring
 * keeps its name, and with damage the bytes are those before it.
 */
typedef void member_taker(void *self, const char *name, struct mapping bytes,
			  const struct phrase *damage);

/* After a failure, the members before it have been taken. What is past the limits is refused. */
enum unpacking archive_unpack(const char *name, struct mapping file, member_taker *take, void *self,
			      struct phrase *error);

/* Says whether it has seen enough. The name is NULL for a file that is only compressed. */
typedef bool member_viewer(void *self, const char *name, struct mapping start);

/* Shows the first bytes of the members, for so many as take about a second. */
void archive_glance(struct mapping file, member_viewer *view, void *self);

struct member {
	struct phrase name;
	struct mapping bytes;
};

/* A gzipped tar that names no owner. The caller frees it. */
struct mapping archive_pack(const struct member *members, size_t count);
