#include "format/content.h"

#include "format/archive.h"
#include "format/tape.h"

/* Also those that we cannot unpack, so that such a tape is named. */
static const char *const packers[] = {"",    ".gz",   ".xz",  ".zst", ".zstd", ".bz2", ".zip",
				      ".lz", ".lzma", ".lz4", ".lzo", ".Z",    ".br",  ".7z"};

static bool is_named(const char *name, const char *suffix)
{
	const char *last = strrchr(name, '.');

	for (size_t i = 0; last && i < countof(packers); i++)
		if ((!*packers[i] || !strcmp(last, packers[i])) &&
		    file_has_suffix(name, phrase("%s%s", suffix, packers[i]).text))
			return true;
	return false;
}

enum file_content content_of(const char *name, struct mapping start)
{
	/* Such as what macOS adds to an archive for each file. */
	bool hidden = *basename(name) == '.';

	if (is_named(name, SUCCESSOR_SUFFIX) || is_named(name, RING_SUFFIX ".part"))
		return CONTENT_DRAFT;
	if (tape_recognize(start) || (!hidden && is_named(name, TAPE_SUFFIX)))
		return CONTENT_TAPE;
	if (!hidden && is_named(name, RING_SUFFIX))
		return CONTENT_RING;
	if (start.size >= strlen(RING_MAGIC) && !memcmp(start.data, RING_MAGIC, strlen(RING_MAGIC)))
		return CONTENT_RING;
	return CONTENT_OTHER;
}

static bool judge_member(void *self, const char *name, struct mapping start)
{
	enum file_content *content = self;

	if (!name)
		*content = content_of("", start);
	else if (!strcmp(name, BUNDLE_SUMMARY))
		*content = CONTENT_BUNDLE;
	else if (content_of(name, start) == CONTENT_TAPE)
		*content = CONTENT_ARCHIVE;
	return *content != CONTENT_OTHER;
}

enum file_content content_within(const char *name, struct mapping file)
{
	enum file_content content = content_of(name, file);

	if (content == CONTENT_OTHER)
		archive_glance(file, judge_member, &content);
	return content;
}

enum file_content content_of_file(const char *path)
{
	struct mapping file = {0};

	file_map(path, &file);

	enum file_content content = content_within(path, file);

	file_unmap(&file);
	return content;
}
