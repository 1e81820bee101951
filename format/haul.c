#include "format/haul.h"

#include "format/content.h"
#include "format/hash.h"

#include <sys/param.h>

/* Each may have been made from those before it. */
enum source { SOURCE_RECORDING, SOURCE_BUNDLE, SOURCE_SHRINK, SOURCE_REPLAY, SOURCE_NONE };

struct haul_folder {
	char *path;
	enum source source;
	struct tapeset set;
};

static struct haul_folder *folder_of(struct haul *haul, const char *file)
{
	size_t length = (size_t)(basename(file) - file);
	struct haul_folder *folder =
		map_obtain(&haul->by_path, hash_bytes(file, length), sizeof(*folder));

	if (!folder->path) {
		folder->path = text_copy(file, length);
		folder->source = SOURCE_NONE;
		vector_push(&haul->folders, folder);
	}
	return folder;
}

void haul_add(struct haul *haul, struct tape *tape)
{
	struct haul_folder *folder = folder_of(haul, tape->path);
	enum source source = tape_is_of_replay(tape) ? SOURCE_REPLAY : SOURCE_RECORDING;

	if (tape_is_excerpt(tape))
		source = file_has_suffix(folder->path, "/" BUNDLE_FOLDER "/") ? SOURCE_BUNDLE
									      : SOURCE_SHRINK;
	folder->source = MIN(folder->source, source);
	vector_push(&folder->set.tapes, tape);
}

void haul_reject(struct haul *haul, const char *path, const char *message)
{
	struct haul_folder *folder = folder_of(haul, path);

	vector_push(&folder->set.rejected, format("%s", message));
}

/* The folder with tapes in which all others with tapes lie, or NULL. */
static const struct haul_folder *top_of(const struct haul *haul)
{
	const struct haul_folder *top = NULL;

	vector_each(folder, &haul->folders)
		if ((*folder)->set.tapes.count &&
		    (!top || strlen((*folder)->path) < strlen(top->path)))
			top = *folder;
	vector_each(folder, &haul->folders)
		if (top && (*folder)->set.tapes.count &&
		    strncmp((*folder)->path, top->path, strlen(top->path)) != 0)
			return NULL;
	return top;
}

static enum source earliest_source(const struct haul *haul)
{
	enum source source = SOURCE_NONE;

	vector_each(folder, &haul->folders)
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

void haul_deliver(struct haul *haul, struct tapeset *set)
{
	const struct haul_folder *top = top_of(haul);
	enum source wanted = top ? top->source : earliest_source(haul);
	/* Our own commands write into one folder, so another one inside it has another result. */
	bool spread = wanted == SOURCE_RECORDING || !top;

	vector_each(each, &haul->folders) {
		struct haul_folder *folder = *each;

		if ((top && folder == top) || folder->source == SOURCE_NONE ||
		    (spread && folder->source == wanted))
			move_all(&folder->set, set);
		else if (folder->source <= wanted)
			vector_push(&set->left_out, format("%s", folder->path));
		tapeset_close(&folder->set);
		free(folder->path);
	}
	vector_free(&haul->folders);
	map_free(&haul->by_path, free);
}
