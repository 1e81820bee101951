#include "base/spool.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/message.h"

enum { ITEMS_PER_RUN = 64 * 1024, ITEMS_PER_READ = 128 };

static void open_file(struct spool *spool)
{
	char *path = format("%s/spool-XXXXXX", spool->folder);
	int descriptor = mkstemp(path);

	spool->file = descriptor < 0 ? NULL : fdopen(descriptor, "w+");
	if (!spool->file)
		die("cannot write in %s: %s", spool->folder, strerror(errno));
	unlink(path);
	free(path);
}

static void write_run(struct spool *spool)
{
	if (!spool->file)
		open_file(spool);

	off_t start = ftello(spool->file);

	qsort(spool->batch.items, spool->batch.count / spool->item_size, spool->item_size,
	      spool->compare);
	if (fwrite(spool->batch.items, spool->batch.count, 1, spool->file) != 1 ||
	    fflush(spool->file))
		die("cannot write in %s: %s", spool->folder, strerror(errno));
	vector_push(&spool->runs, (struct spool_run){start, .end = ftello(spool->file)});
	spool->batch.count = 0;
}

void spool_add(struct spool *spool, const void *item)
{
	vector_reserve(&spool->batch, spool->batch.count + spool->item_size);
	memcpy(spool->batch.items + spool->batch.count, item, spool->item_size);
	spool->batch.count += spool->item_size;
	if (spool->batch.count == ITEMS_PER_RUN * spool->item_size)
		write_run(spool);
}

static void refill(const struct spool *spool, struct spool_run *run)
{
	run->at = 0;
	run->size = MIN((size_t)(run->end - run->next), ITEMS_PER_READ * spool->item_size);
	run->items = run->items ? run->items : allocate(ITEMS_PER_READ, spool->item_size);
	if (pread(fileno(spool->file), run->items, run->size, run->next) != (ssize_t)run->size)
		die("cannot read in %s: %s", spool->folder, strerror(errno));
	run->next += (off_t)run->size;
}

static bool is_before(const struct spool *spool, size_t first, size_t second)
{
	const struct spool_run *runs = spool->runs.items;

	return spool->compare(runs[first].items + runs[first].at,
			      runs[second].items + runs[second].at) < 0;
}

static void sift_down(struct spool *spool, size_t at)
{
	for (size_t child; (child = 2 * at + 1) < spool->runs.count; at = child) {
		child += child + 1 < spool->runs.count && is_before(spool, child + 1, child);
		if (!is_before(spool, child, at))
			return;

		struct spool_run moved = spool->runs.items[at];

		spool->runs.items[at] = spool->runs.items[child];
		spool->runs.items[child] = moved;
	}
}

const void *spool_peek(struct spool *spool)
{
	if (!spool->reading) {
		spool->reading = true;
		if (spool->batch.count)
			write_run(spool);
		vector_free(&spool->batch);
		vector_each(run, &spool->runs)
			refill(spool, run);
		for (size_t at = spool->runs.count; at--;)
			sift_down(spool, at);
	}
	return spool->runs.count ? spool->runs.items->items + spool->runs.items->at : NULL;
}

void spool_pop(struct spool *spool)
{
	struct spool_run *run = spool->runs.items;

	run->at += spool->item_size;
	if (run->at == run->size)
		refill(spool, run);
	if (!run->size) {
		free(run->items);
		*run = spool->runs.items[--spool->runs.count];
	}
	sift_down(spool, 0);
}

void spool_free(struct spool *spool)
{
	vector_each(run, &spool->runs)
		free(run->items);
	vector_free(&spool->runs);
	vector_free(&spool->batch);
	if (spool->file)
		fclose(spool->file);
}
