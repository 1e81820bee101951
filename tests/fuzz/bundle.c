/* The reader of archives. An input is a plan, a member's name, and that member or a whole file. */
#include "fuzz.h"

#include "format/archive.h"

#include <archive.h>
#include <archive_entry.h>

enum {
	PACKED = 1 << 0,
	ZIP = 1 << 1,
	NESTED = 1 << 2,
	TWICE = 1 << 3,
	CUT = 1 << 4,
	LINK = 1 << 5
};

struct plan {
	uint8_t how;
	char name[31];
};

void seed_write(FILE *out, struct tapeset *set)
{
	const struct tape *tape = set->tapes.items[0];
	struct plan plan = {(uint8_t)(PACKED | tape->process->identity % CUT),
			    "fabtape-bundle/process-0.tape"};

	fwrite(&plan, sizeof(plan), 1, out);
	chunks_write(out, tape);
}

static void add(struct archive *archive, const char *name, struct mapping bytes, bool is_link)
{
	struct archive_entry *entry = archive_entry_new();

	archive_entry_set_pathname(entry, name);
	archive_entry_set_mode(entry, is_link ? AE_IFLNK : AE_IFREG);
	archive_entry_set_symlink(entry, is_link ? name : NULL);
	archive_entry_set_size(entry, (la_int64_t)bytes.size);
	archive_write_header(archive, entry);
	archive_write_data(archive, bytes.data, bytes.size);
	archive_entry_free(entry);
}

/* It frees both members. */
static struct mapping pack(const struct plan *plan, struct mapping member, struct mapping ring)
{
	struct phrase name = phrase("%.*s", (int)sizeof(plan->name), plan->name);
	struct archive *archive = archive_write_new();
	struct mapping file;
	FILE *out = open_memstream((char **)&file.data, &file.size);

	archive_write_set_format(archive,
				 plan->how & ZIP ? ARCHIVE_FORMAT_ZIP : ARCHIVE_FORMAT_TAR_GNUTAR);
	archive_write_set_options(archive, plan->how & ZIP ? "compression=store" : "");
	archive_write_open_FILE(archive, out);
	add(archive, name.text, member, false);
	if (plan->how & TWICE) {
		add(archive, name.text, member, plan->how & LINK);
		add(archive, "ring", ring, false);
	}
	archive_write_free(archive);
	fclose(out);
	free((void *)member.data);
	free((void *)ring.data);
	return file;
}

static struct mapping make_file(const struct plan *plan, struct bytes rest)
{
	struct mapping ring;

	if (!(plan->how & PACKED))
		return (struct mapping){duplicate(rest.data, rest.size), rest.size};

	struct mapping tape = chunks_seal(rest, &ring), file = pack(plan, tape, ring);

	if (plan->how & NESTED)
		file = pack(plan, file, (struct mapping){0});
	file.size /= plan->how & CUT ? 2 : 1;
	return file;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct phrase path = phrase("%s/input", scratch_folder()), error;
	struct tapeset set;

	if (size < sizeof(struct plan))
		return 0;

	struct mapping file =
		make_file((const struct plan *)data,
			  (struct bytes){data + sizeof(struct plan), size - sizeof(struct plan)});

	if (file_write(path.text, file.data, file.size) &&
	    tapeset_open(&set, &(char *){path.text}, 1, &error))
		tapeset_close(&set);
	free((void *)file.data);
	return 0;
}
