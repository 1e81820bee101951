/* Bundles, and whatever else users pack tapes into. Nothing is ever extracted to disk. */
#pragma once

#include "base/file.h"
#include "base/text.h"

enum unpacking { NO_ARCHIVE, UNPACKED, UNPACKING_FAILED };

/* Gets each file, under the name ARCHIVE/MEMBER, and frees its bytes. */
typedef void member_taker(void *self, const char *name, struct mapping bytes);

/* After a failure, the members before it have been taken. */
enum unpacking archive_unpack(const char *name, struct mapping file, member_taker *take, void *self,
			      struct phrase *error);

struct member {
	struct phrase name;
	struct mapping bytes;
};

/* A gzipped tar that names no owner. The caller frees it. */
struct mapping archive_pack(const struct member *members, size_t count);
