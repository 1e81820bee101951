#include "format/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/memory.h"
#include "base/message.h"
#include "format/content.h"
#include "format/tape.h"

/* An archive may unpack to this much, and so many times its size, which no real tape exceeds. */
enum { LEAST_MEBIBYTES = 512, BYTES_PER_BYTE = 20 };
enum { MAX_MEMBERS = 65536, MAX_DEPTH = 3, PIECE = 1024 * 1024 };
enum { GLANCE_MEMBERS = 4096, GLANCE_BYTES = 256 << 20, START_SIZE = 64 };

struct unpacker {
	member_taker *take;
	void *self;
	size_t room, members, depth;
	struct phrase *error;
};

static struct archive *new_reader(void)
{
	struct archive *archive = archive_read_new();

	/* Not all filters: some of them run other programs. */
	archive_read_support_filter_gzip(archive);
	archive_read_support_filter_bzip2(archive);
	archive_read_support_filter_xz(archive);
	archive_read_support_filter_zstd(archive);
	archive_read_support_format_tar(archive);
	archive_read_support_format_zip(archive);
	archive_read_support_format_raw(archive);
	return archive;
}

static bool is_header(int status)
{
	return status == ARCHIVE_OK || status == ARCHIVE_WARN;
}

static bool is_raw(struct archive *archive)
{
	return archive_format(archive) == ARCHIVE_FORMAT_RAW;
}

/* Any file is in the raw format. */
static bool is_plain(struct archive *archive)
{
	return is_raw(archive) && archive_filter_code(archive, 0) == ARCHIVE_FILTER_NONE;
}

static const char *name_of(struct archive_entry *entry)
{
	return archive_entry_pathname(entry) ? archive_entry_pathname(entry) : "?";
}

void archive_glance(struct mapping file, member_viewer *view, void *self)
{
	struct archive *archive = new_reader();
	struct archive_entry *entry;
	bool goes_on = file.size && !archive_read_open_memory(archive, file.data, file.size);

	for (uint64_t members = 0, bytes = 0;
	     goes_on && is_header(archive_read_next_header(archive, &entry)) &&
	     !is_plain(archive);) {
		unsigned char start[START_SIZE];
		la_ssize_t size = archive_read_data(archive, start, sizeof(start));

		bytes += (uint64_t)archive_entry_size(entry);
		goes_on = !view(self, is_raw(archive) ? NULL : name_of(entry),
				(struct mapping){start, size > 0 ? (size_t)size : 0}) &&
			  !is_raw(archive) && ++members < GLANCE_MEMBERS && bytes < GLANCE_BYTES;
	}
	archive_read_free(archive);
}

static enum unpacking unpack(struct unpacker *unpacker, const char *name, struct mapping file);

static enum unpacking fail(struct unpacker *unpacker, const char *name, struct archive *archive)
{
	const char *reason = archive_error_string(archive);

	*unpacker->error = phrase("%s: the archive is damaged or cut off: %s", name,
				  reason ? reason : "no reason given");
	return UNPACKING_FAILED;
}

static enum unpacking refuse(struct unpacker *unpacker, const char *name)
{
	*unpacker->error = phrase("%s: it unpacks to more than %d MiB and %d times its size, or %d "
				  "files; if you trust it, unpack it and give the folder",
				  name, LEAST_MEBIBYTES, BYTES_PER_BYTE, MAX_MEMBERS);
	return UNPACKING_REFUSED;
}

/* Whatever the outcome, the member has the bytes so far. */
static enum unpacking read_member(struct unpacker *unpacker, const char *name,
				  struct archive *archive, struct mapping *member)
{
	enum unpacking outcome = UNPACKED;
	unsigned char *bytes = NULL;
	size_t count = 0, capacity = 0;

	for (la_ssize_t size = 1; size && outcome == UNPACKED;) {
		if (capacity < count + PIECE)
			bytes = reallocate(bytes, capacity = count + count / 8 + PIECE, 1);
		/* In small steps, because a read that fails does not say how far it got. */
		size = archive_read_data(archive, bytes + count, BUFSIZ);
		if (size < 0) {
			outcome = fail(unpacker, name, archive);
		} else if ((size_t)size > unpacker->room) {
			outcome = refuse(unpacker, name);
		} else {
			count += (size_t)size;
			unpacker->room -= (size_t)size;
		}
	}
	*member = (struct mapping){reallocate(bytes, count + 1, 1), count};
	return outcome;
}

static enum unpacking unpack_member(struct unpacker *unpacker, const char *name,
				    struct archive *archive, struct archive_entry *entry)
{
	struct phrase path = phrase("%s/%s", name, name_of(entry));
	struct mapping member;

	if (++unpacker->members > MAX_MEMBERS ||
	    (uint64_t)archive_entry_size(entry) > unpacker->room)
		return refuse(unpacker, name);

	enum unpacking outcome = read_member(unpacker, name, archive, &member);

	/* It may be compressed, and some mail programs put an attachment into a zip file. */
	if (outcome == UNPACKED)
		outcome = tape_recognize(member) ? NO_ARCHIVE : unpack(unpacker, path.text, member);
	if (outcome == NO_ARCHIVE && archive_entry_filetype(entry) == AE_IFREG)
		unpacker->take(unpacker->self, path.text, member, NULL);
	else
		free((void *)member.data);
	return outcome == NO_ARCHIVE ? UNPACKED : outcome;
}

static enum unpacking unpack_members(struct unpacker *unpacker, const char *name,
				     struct archive *archive, struct archive_entry *entry)
{
	enum unpacking outcome;
	int status = ARCHIVE_OK;

	if (unpacker->depth == MAX_DEPTH)
		return NO_ARCHIVE;
	unpacker->depth++;
	do
		outcome = unpack_member(unpacker, name, archive, entry);
	while (outcome == UNPACKED &&
	       is_header(status = archive_read_next_header(archive, &entry)));
	unpacker->depth--;
	return outcome == UNPACKED && status != ARCHIVE_EOF ? fail(unpacker, name, archive)
							    : outcome;
}

static enum unpacking decompress(struct unpacker *unpacker, const char *name,
				 struct archive *archive)
{
	struct mapping bytes;
	enum unpacking outcome = read_member(unpacker, name, archive, &bytes);

	if (outcome == UNPACKING_REFUSED) {
		free((void *)bytes.data);
		return outcome;
	}
	unpacker->take(unpacker->self, name, bytes, outcome == UNPACKED ? NULL : unpacker->error);
	return UNPACKED;
}

/* A damaged log costs nothing, and a damaged tape only itself. */
static enum unpacking give_up_on(struct unpacker *unpacker, const char *name,
				 struct archive *archive)
{
	fail(unpacker, name, archive);
	if (!unpacker->depth || file_has_suffix(name, ".tgz") || strstr(basename(name), ".tar") ||
	    file_has_suffix(name, ".zip"))
		return UNPACKING_FAILED;
	unpacker->take(unpacker->self, name, (struct mapping){0}, unpacker->error);
	return UNPACKED;
}

static enum unpacking unpack(struct unpacker *unpacker, const char *name, struct mapping file)
{
	if (!file.size)
		return NO_ARCHIVE;

	struct archive *archive = new_reader();
	struct archive_entry *entry = NULL;
	enum unpacking outcome = NO_ARCHIVE;
	int status = archive_read_open_memory(archive, file.data, file.size);

	if (status == ARCHIVE_OK)
		status = archive_read_next_header(archive, &entry);
	/* A file of zeros is an empty tar. A compressed core or log is not worth unpacking. */
	if (!is_header(status))
		outcome = status == ARCHIVE_EOF ? NO_ARCHIVE : give_up_on(unpacker, name, archive);
	else if (!is_raw(archive))
		outcome = unpack_members(unpacker, name, archive, entry);
	else if (!is_plain(archive) && content_within(name, file) != CONTENT_OTHER)
		outcome = decompress(unpacker, name, archive);
	archive_read_free(archive);
	return outcome;
}

enum unpacking archive_unpack(const char *name, struct mapping file, member_taker *take, void *self,
			      struct phrase *error)
{
	struct unpacker unpacker = {take, self,
				    ((size_t)LEAST_MEBIBYTES << 20) + BYTES_PER_BYTE * file.size,
				    .error = error};

	return unpack(&unpacker, name, file);
}

static bool pack_member(struct archive *archive, const struct member *member)
{
	struct archive_entry *entry = archive_entry_new();

	archive_entry_set_pathname(entry, member->name.text);
	archive_entry_set_mode(entry, AE_IFREG | 0600);
	archive_entry_set_mtime(entry, time(NULL), 0);
	archive_entry_set_size(entry, (la_int64_t)member->bytes.size);

	bool written = archive_write_header(archive, entry) == ARCHIVE_OK &&
		       archive_write_data(archive, member->bytes.data, member->bytes.size) >= 0;

	archive_entry_free(entry);
	return written;
}

struct mapping archive_pack(const struct member *members, size_t count)
{
	struct archive *archive = archive_write_new();
	char *data = NULL;
	size_t size = 0;
	FILE *memory = open_memstream(&data, &size);

	archive_write_add_filter_gzip(archive);
	archive_write_set_format_ustar(archive);
	archive_write_set_filter_option(archive, "gzip", "compression-level", "9");
	archive_write_set_bytes_in_last_block(archive, 1);

	bool written = memory && archive_write_open_FILE(archive, memory) == ARCHIVE_OK;

	for (size_t i = 0; written && i < count; i++)
		written = pack_member(archive, &members[i]);
	if (!written || archive_write_close(archive) != ARCHIVE_OK || fclose(memory))
		die("cannot pack the bundle: %s", archive_error_string(archive));
	archive_write_free(archive);
	return (struct mapping){(unsigned char *)data, size};
}
