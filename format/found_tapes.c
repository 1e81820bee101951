#include "format/found_tapes.h"

#include "format/content.h"
#include "format/hash.h"

#include <sys/param.h>

/* Each may have been made from those before it. */
enum source { SOURCE_RECORDING, SOURCE_BUNDLE, SOURCE_SHRINK, SOURCE_REPLAY, SOURCE_NONE };

struct found_folder {
	char *path;
	enum source source;
	struct tapeset set;
};

static struct found_folder *folder_of(struct found_tapes *found, const char *file)
{
	size_t length = (size_t)(basename(file) - file);
	struct found_folder *folder =
		map_obtain(&found->by_path, hash_bytes(file, length), sizeof(*folder));

	if (!folder->path) {
		folder->path = text_copy(file, length);
		folder->source = SOURCE_NONE;
		vector_push(&found->folders, folder);
	}
	return folder;
}

void found_tapes_add(struct found_tapes *found, struct tape *tape)
{
	struct found_folder *folder = folder_of(found, tape->path);
	enum source source = tape_is_of_replay(tape) ? SOURCE_REPLAY : SOURCE_RECORDING;

	if (tape_is_excerpt(tape))
		source = file_has_suffix(folder->path, "/" BUNDLE_FOLDER "/") ? SOURCE_BUNDLE
									      : SOURCE_SHRINK;
	folder->source = MIN(folder->source, source);
	vector_push(&folder->set.tapes, tape);
}

void found_tapes_reject(struct found_tapes *found, const char *path, const char *message)
{
	struct found_folder *folder = folder_of(found, path);

	vector_push(&folder->set.rejected, format("%s", message));
}

/* The folder with tapes in which all others with tapes lie, or NULL. */
static const struct found_folder *top_of(const struct found_tapes *found)
{
	const struct found_folder *top = NULL;

	vector_each(folder, &found->folders)
		if ((*folder)->set.tapes.count &&
		    (!top || strlen((*folder)->path) < strlen(top->path)))
			top = *folder;
	vector_each(folder, &found->folders)
		if (top && (*folder)->set.tapes.count &&
		    strncmp((*folder)->path, top->path, strlen(top->path)) != 0)
			return NULL;
	return top;
}

static enum source earliest_source(const struct found_tapes *found)
{
	enum source source = SOURCE_NONE;

	vector_each(folder, &found->folders)
		source = MIN(source, (*folder)->source);
	return source;
}

static void move_all(struct tapeset *from, struct tapeset *to)
{
	vector_each(tape, &from->tapes)
		vector_push(&to->tapes, *tape);
	vector_each(reason, &from->rejected)
		vector_push(&to->rejected, *reason);
	from->tapes.count = from->rejected.count = 0;
}

void found_tapes_keep_run(struct found_tapes *found, struct tapeset *set)
{
	const struct found_folder *top = top_of(found);
	enum source wanted = top ? top->source : earliest_source(found);
	/* Our own commands write into one folder, so another one inside it has another result. */
	bool spread = wanted == SOURCE_RECORDING || !top;

	vector_each(each, &found->folders) {
		struct found_folder *folder = *each;

		if ((top && folder == top) || folder->source == SOURCE_NONE ||
		    (spread && folder->source == wanted))
			move_all(&folder->set, set);
		else if (folder->source <= wanted)
			vector_push(&set->left_out, format("%s", folder->path));
		tapeset_close(&folder->set);
		free(folder->path);
	}
	vector_free(&found->folders);
	map_free(&found->by_path, free);
}
