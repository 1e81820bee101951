#include "runtime/watcher/journal.h"

#include "base/file.h"
#include "format/chunk.h"
#include "format/hash.h"
#include "runtime/system.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_MODULES = 0x4000, KEPT_ROUNDS = 8 };

struct round {
	uint64_t number;
	int64_t tick;
	pid_t pid;
	VECTOR(struct thread_stack) stacks; /* with frames as a tape has them */
};

/* Records for one sink. */
struct batch {
	const struct journal *journal;
	struct sink *sink;
	int64_t tick;
	VECTOR(unsigned char) bytes;
};

static uint64_t module_of(struct journal *journal, const struct image *image)
{
	vector_each(known, &journal->modules)
		if (!strcmp(known->path, image->path) &&
		    !memcmp(known->build_id, image->build_id, sizeof(image->build_id)))
			return FIRST_OUTSIDE_MODULE + (uint64_t)(known - journal->modules.items);
	if (journal->modules.count == MAX_MODULES)
		return 0;
	vector_push(&journal->modules, *image);
	journal->modules.items[journal->modules.count - 1].path = format("%s", image->path);
	return FIRST_OUTSIDE_MODULE + journal->modules.count - 1;
}

static bool is_recorder(const struct image *image)
{
	return file_has_suffix(image->path, "/libfabtape.so");
}

static void convert_frames(struct journal *journal, const struct images *images,
			   struct frames *frames)
{
	size_t kept = 0;

	for (size_t i = 0; i < frames->count; i++) {
		const struct image *image = image_containing(images, frames->addresses[i] - 1);

		if (!image)
			frames->addresses[kept++] = 0;
		else if (!is_recorder(image))
			frames->addresses[kept++] = module_of(journal, image)
							    << FRAME_MODULE_SHIFT |
						    (frames->addresses[i] - image->base);
	}
	frames->count = kept;
}

static void forget_oldest_round(struct journal *journal)
{
	vector_free(&journal->rounds.items->stacks);
	memmove(journal->rounds.items, journal->rounds.items + 1,
		--journal->rounds.count * sizeof(struct round));
}

void journal_add(struct journal *journal, pid_t pid, const struct capture *capture,
		 const struct images *images, int64_t tick)
{
	struct round round = {.number = ++journal->last_round, .tick = tick, .pid = pid};

	vector_each(image, &images->list)
		if (!is_recorder(image))
			module_of(journal, image);
	vector_each(stack, &capture->stacks)
		vector_push(&round.stacks, *stack);
	vector_each(stack, &round.stacks)
		convert_frames(journal, images, &stack->frames);
	if (journal->rounds.count == KEPT_ROUNDS)
		forget_oldest_round(journal);
	vector_push(&journal->rounds, round);
}

static void *start_record(struct batch *batch, enum call call)
{
	vector_reserve(&batch->bytes, batch->bytes.count + RECORD_MAX_SIZE);
	return record_start(batch->bytes.items + batch->bytes.count, call, batch->tick);
}

static bool is_new(struct batch *batch, uint64_t id)
{
	bool known = map_get(&batch->sink->described, id);

	map_put(&batch->sink->described, id, batch->sink);
	return !known;
}

static void describe_module(struct batch *batch, uint64_t id)
{
	if (!id || !is_new(batch, id))
		return;

	const struct image *image = &batch->journal->modules.items[id - FIRST_OUTSIDE_MODULE];
	struct module_record *record = start_record(batch, CALL_MODULE);

	record->id = id;
	record->path = record_attach_text(&record->head, image->path);
	record->build_id = record_attach(&record->head, image->build_id, image->build_id_size);
	batch->bytes.count += record->head.size;
}

/* Equal stacks get equal numbers, in whichever file. */
static uint64_t describe_stack(struct batch *batch, const struct frames *frames)
{
	size_t size = frames->count * sizeof(*frames->addresses);
	uint64_t id = FIRST_OUTSIDE_SITE | hash_bytes(frames->addresses, size) % FIRST_OUTSIDE_SITE;

	if (!is_new(batch, id))
		return id;
	for (size_t i = 0; i < frames->count; i++)
		describe_module(batch, frames->addresses[i] >> FRAME_MODULE_SHIFT);

	struct stack_record *record = start_record(batch, CALL_STACK);

	record->id = id;
	record->frames = record_attach(&record->head, frames->addresses, size);
	batch->bytes.count += record->head.size;
	return id;
}

static void describe_round(struct batch *batch, const struct round *round, bool all_modules)
{
	batch->tick = round->tick;
	for (size_t i = 0; all_modules && i < batch->journal->modules.count; i++)
		describe_module(batch, FIRST_OUTSIDE_MODULE + i);
	vector_each(stack, &round->stacks) {
		uint64_t site = describe_stack(batch, &stack->frames);
		struct backtrace_record *record = start_record(batch, CALL_BACKTRACE);

		record->head.site = site;
		record->tid = (uint64_t)stack->thread;
		record->is_main = stack->thread == round->pid;
		batch->bytes.count += record->head.size;
	}
}

/* Each chunk in one write, because the process may be appending too. */
static bool append(struct journal *journal, const char *folder, int file, struct bytes chunk)
{
	struct stat status;

	return !fstat(file, &status) &&
	       system_allows_file_size((size_t)status.st_size + chunk.size) &&
	       allowance_take(&journal->allowance, folder, ROOM_TO_END, chunk.size) &&
	       write(file, chunk.data, chunk.size) == (ssize_t)chunk.size;
}

static size_t write_batch(struct journal *journal, const char *folder, const struct batch *batch)
{
	struct encoder *encoder = reallocate(NULL, 1, sizeof(*encoder));
	struct layout *layout = NEW(struct layout);
	const unsigned char *records = batch->bytes.items;
	size_t written = 0;

	layout_own(layout);
	for (size_t start = 0, end = 0; start < batch->bytes.count; start = end) {
		while (end < batch->bytes.count &&
		       end - start + RECORD_MAX_SIZE <= CHUNK_INPUT_SIZE)
			end += ((const struct record *)(records + end))->size;

		struct bytes chunk = chunk_encode(encoder, layout, &(struct chunk_header){0},
						  (struct bytes){records + start, end - start});

		if (!append(journal, folder, batch->sink->file, chunk)) {
			map_free(&batch->sink->described, NULL);
			break;
		}
		written += chunk.size;
	}
	free(layout);
	free(encoder);
	return written;
}

static size_t fill_sink(struct journal *journal, struct sink *sink, const char *path,
			bool all_modules)
{
	if (!sink->number || sink->last_round == journal->last_round)
		return 0;

	struct batch batch = {.journal = journal, .sink = sink};
	char *folder = format("%s", path);

	vector_each(round, &journal->rounds)
		if (round->number > sink->last_round)
			describe_round(&batch, round, all_modules);
	sink->last_round = journal->last_round;

	size_t written = write_batch(journal, dirname(folder), &batch);

	vector_free(&batch.bytes);
	free(folder);
	return written;
}

/* An empty successor still waits for its header. */
static struct sink take_sink(struct journal *journal, const char *path, ino_t taken)
{
	struct sink sink = {.file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC)};
	struct stat status;

	if (sink.file < 0)
		return (struct sink){0};
	if (fstat(sink.file, &status) || !status.st_size || status.st_ino == taken) {
		close(sink.file);
		return (struct sink){0};
	}
	sink.number = status.st_ino;
	for (struct sink *old = journal->sinks; old < journal->sinks + countof(journal->sinks);
	     old++) {
		if (old->number == sink.number) {
			close(sink.file);
			sink = *old;
			*old = (struct sink){0};
		}
	}
	return sink;
}

static void close_sinks(struct journal *journal)
{
	for (size_t i = 0; i < countof(journal->sinks); i++) {
		if (journal->sinks[i].number)
			close(journal->sinks[i].file);
		map_free(&journal->sinks[i].described, NULL);
		journal->sinks[i] = (struct sink){0};
	}
}

size_t journal_write(struct journal *journal, const char *tape, bool all_modules)
{
	char *path =
		format("%.*s" SUCCESSOR_SUFFIX, (int)(strlen(tape) - strlen(TAPE_SUFFIX)), tape);
	/* In this order, a file that changes its name meanwhile is not missed. */
	struct sink successor = take_sink(journal, path, 0);
	struct sink current = take_sink(journal, tape, successor.number);

	close_sinks(journal);
	journal->sinks[0] = current;
	journal->sinks[1] = successor;
	fill_sink(journal, &journal->sinks[1], path, all_modules);
	free(path);
	return fill_sink(journal, &journal->sinks[0], tape, all_modules);
}

void journal_forget_rounds(struct journal *journal)
{
	while (journal->rounds.count)
		forget_oldest_round(journal);
	/* A tape that has been replaced would keep its room on the disk. */
	close_sinks(journal);
}

void journal_free(struct journal *journal)
{
	journal_forget_rounds(journal);
	vector_free(&journal->rounds);
	vector_each(module, &journal->modules)
		free(module->path);
	vector_free(&journal->modules);
}
