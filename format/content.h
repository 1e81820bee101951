/* What a file is to fabtape, by its name or by its first bytes. */
#pragma once

#include "base/file.h"

#define BUNDLE_FOLDER "fabtape-bundle"
#define BUNDLE_SUMMARY BUNDLE_FOLDER "/summary.txt"

enum file_content {
	CONTENT_OTHER,
	CONTENT_TAPE,
	CONTENT_RING,
	CONTENT_DRAFT,	 /* a tape or a ring that the recorder has not put in place yet */
	CONTENT_BUNDLE,	 /* as `fabtape bundle` wrote it */
	CONTENT_ARCHIVE, /* any other that has tapes in it */
};

/* A compressor's suffix does not count. A name can promise what the bytes do not keep. */
enum file_content content_of(const char *name, struct mapping start);
/* The same for a whole file, which may be compressed or an archive. They read a bounded part. */
enum file_content content_within(const char *name, struct mapping file);
enum file_content content_of_file(const char *path);
