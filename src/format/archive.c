#include "format/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/memory.h"
#include "base/message.h"
#include "format/tape.h"

enum { MAX_MEBIBYTES = 512, MAX_MEMBERS = 65536, MAX_DEPTH = 3, PIECE = 1024 * 1024 };

struct unpacker {
	member_taker *take;
	void *self;
	size_t bytes, members, depth;
	struct phrase *error;
};

static enum unpacking unpack(struct unpacker *unpacker, const char *name, struct mapping file);

static bool fail(struct unpacker *unpacker, const char *name, struct archive *archive)
{
	const char *reason = archive_error_string(archive);

	*unpacker->error = phrase("%s: the archive is damaged or cut off: %s", name,
				  reason ? reason : "no reason given");
	return false;
}

static bool within_limits(struct unpacker *unpacker, const char *name, uint64_t more)
{
	if (more <= ((size_t)MAX_MEBIBYTES << 20) - unpacker->bytes &&
	    unpacker->members <= MAX_MEMBERS)
		return true;
	*unpacker->error = phrase("%s: it unpacks to more than %d MiB or %d files; if you trust "
				  "it, unpack it and give the folder",
				  name, MAX_MEBIBYTES, MAX_MEMBERS);
	return false;
}

static bool read_member(struct unpacker *unpacker, const char *name, struct archive *archive,
			struct mapping *member)
{
	unsigned char *bytes = NULL;
	size_t count = 0;
	la_ssize_t size;

	do {
		bytes = reallocate(bytes, count + PIECE, 1);
		size = archive_read_data(archive, bytes + count, PIECE);
		if (size < 0 ? !fail(unpacker, name, archive)
			     : !within_limits(unpacker, name, (size_t)size)) {
			free(bytes);
			return false;
		}
		count += (size_t)size;
		unpacker->bytes += (size_t)size;
	} while (size);
	*member = (struct mapping){reallocate(bytes, count + 1, 1), count};
	return true;
}

static bool unpack_member(struct unpacker *unpacker, const char *name, struct archive *archive,
			  struct archive_entry *entry)
{
	const char *own_name = archive_entry_pathname(entry);
	struct phrase path = phrase("%s/%s", name, own_name ? own_name : "?");
	struct mapping member;

	unpacker->members++;
	if (!within_limits(unpacker, name, (uint64_t)archive_entry_size(entry)) ||
	    !read_member(unpacker, name, archive, &member))
		return false;

	/* Some mail programs put an attachment into a zip file. */
	enum unpacking inner =
		tape_recognize(member) ? NO_ARCHIVE : unpack(unpacker, path.text, member);

	if (inner == NO_ARCHIVE && archive_entry_filetype(entry) == AE_IFREG)
		unpacker->take(unpacker->self, path.text, member);
	else
		free((void *)member.data);
	return inner != UNPACKING_FAILED;
}

static enum unpacking unpack_members(struct unpacker *unpacker, const char *name,
				     struct archive *archive)
{
	struct archive_entry *entry;
	int status;

	while ((status = archive_read_next_header(archive, &entry)) == ARCHIVE_OK ||
	       status == ARCHIVE_WARN)
		if (!unpack_member(unpacker, name, archive, entry))
			return UNPACKING_FAILED;
	return status == ARCHIVE_EOF || fail(unpacker, name, archive) ? UNPACKED : UNPACKING_FAILED;
}

static enum unpacking unpack(struct unpacker *unpacker, const char *name, struct mapping file)
{
	enum unpacking outcome = NO_ARCHIVE;

	if (unpacker->depth == MAX_DEPTH || !file.size)
		return outcome;

	struct archive *archive = archive_read_new();

	/* Not all filters: some of them run other programs. */
	archive_read_support_filter_gzip(archive);
	archive_read_support_filter_bzip2(archive);
	archive_read_support_filter_xz(archive);
	archive_read_support_filter_zstd(archive);
	archive_read_support_format_tar(archive);
	archive_read_support_format_zip(archive);
	unpacker->depth++;
	if (archive_read_open_memory(archive, file.data, file.size) == ARCHIVE_OK)
		outcome = unpack_members(unpacker, name, archive);
	else if (!unpacker->members && file.size > 1 && file.data[0] == 0x1f &&
		 file.data[1] == 0x8b && !fail(unpacker, name, archive))
		outcome = UNPACKING_FAILED;
	unpacker->depth--;
	archive_read_free(archive);
	return outcome;
}

enum unpacking archive_unpack(const char *name, struct mapping file, member_taker *take, void *self,
			      struct phrase *error)
{
	struct unpacker unpacker = {take, self, .error = error};
	enum unpacking outcome = unpack(&unpacker, name, file);

	/* A file of zeros is an empty tar. */
	return outcome == UNPACKED && !unpacker.members ? NO_ARCHIVE : outcome;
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
