#include "format/tape.h"

#include "base/time.h"
#include "format/decoder.h"
#include "format/names.h"
#include "format/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* Far beyond any run, and small enough that sums of times cannot overflow. */
#define LONGEST_TIME 1e17

enum { COMPARED_TAIL = 256 };
enum { PAGE_GROUP = 64 * 1024, MAX_TABLES = 1024 };

static void keep(struct map *map, uint64_t id, const struct record *record)
{
	free(map_remove(map, id));
	map_put(map, id, duplicate(record, record->size));
}

static void note_process(struct tape *tape, const struct process_record *process)
{
	if (tape->process)
		return;
	tape->process = duplicate(process, process->head.size);
	tape->host = record_text(process, process->host);
	tape->boot = record_text(process, process->boot);
	tape->command = record_text(process, process->command);
	tape->clock = record_text(process, process->clock);
	tape->timebase = (struct timebase){.first_tick = process->head.time,
					   .period = (double)SECOND /
						     (double)MAX(process->ticks_per_second, 1)};
}

static bool carries_out_abort(const struct end_record *end)
{
	return end->how == ENDING_EXIT ||
	       (end->how == ENDING_SIGNAL &&
		(end->status == SIGABRT || !signal_crashes((int)(end->status & 0xff))));
}

/* The last one holds: an exec can fail, and an exit handler can crash. */
static void note_end(struct tape *tape, const struct end_record *end)
{
	if (tape->abort && carries_out_abort(end)) {
		tape->end_tick = end->head.time;
		return;
	}
	tape->abort = (enum abort_call)MIN(end->abort, ABORT_SHMEM);
	tape->ending = (enum ending)MIN(end->how, ENDING_SIGNAL);
	tape->status = (int)(end->status & 0xff);
	tape->stopped_by = (int)(end->stopped_by & 0xff);
	tape->end_tick = end->head.time;
	tape->busy = end->busy;
	tape->stores_alone = end->stores_alone;
	if (end->sender)
		tape->crash = (struct crash){(enum sender)MIN(end->sender, SENDER_OTHER), end->addr,
					     end->head.site, (uint32_t)end->thread};
}

static void note_backtrace(struct tape *tape, const struct backtrace_record *record)
{
	size_t count = tape->backtraces.count;

	if (!count || tape->backtraces.items[count - 1].tick <= record->head.time)
		vector_push(&tape->backtraces,
			    (struct backtrace){record->head.time, record->head.site,
					       (uint32_t)record->tid, record->is_main != 0});
}

static void note_fact(struct tape *tape, const struct record *record)
{
	switch (record->call) {
	case CALL_PROCESS:
		note_process(tape, as_process(record));
		break;
	case CALL_SETTING:
		vector_push(&tape->settings,
			    (struct setting){record_text(record, as_setting(record)->name),
					     record_text(record, as_setting(record)->value)});
		break;
	case CALL_MODULE:
		keep(&tape->modules, as_module(record)->id, record);
		break;
	case CALL_STACK:
		keep(&tape->stacks, as_stack(record)->id, record);
		break;
	case CALL_EDGE:
		tape->has_edge = true;
		tape->edge_tick = record->time;
		break;
	case CALL_SITE:
		keep(&tape->sites, as_site(record)->id, record);
		break;
	case CALL_END:
		note_end(tape, as_end(record));
		break;
	case CALL_SIGNAL:
		tape->caught = (int)(as_signal(record)->number & 0xff);
		tape->caught_tick = record->time;
		break;
	case CALL_BACKTRACE:
		note_backtrace(tape, as_backtrace(record));
		break;
	case CALL_SAMPLE:
		vector_push(&tape->samples, duplicate(record, record->size));
		break;
	case CALL_ANSWER:
		vector_push(&tape->answers, duplicate(record, record->size));
		break;
	case CALL_TROUBLE:
		if (!tape->trouble)
			tape->trouble = record_text(record, as_notice(record)->text);
		break;
	default:
		break;
	}
}

static void gather_facts(struct tape *tape, const unsigned char *chunk)
{
	struct decoder decoder = {0};

	decoder_load(&decoder, tape->layout, chunk);
	for (const struct record *record; (record = decoder_next(&decoder));)
		note_fact(tape, record);
	decoder_free(&decoder);
}

static struct tape_thread *thread_of(struct tape *tape, uint32_t id)
{
	size_t number = (size_t)map_get(&tape->thread_numbers, id);

	if (!number && tape->threads.count < TAPE_MAX_THREADS) {
		vector_push(&tape->threads, (struct tape_thread){.id = id});
		map_put(&tape->thread_numbers, id, (void *)(number = tape->threads.count));
	}
	return number ? &tape->threads.items[number - 1] : NULL;
}

/* A chunk can come twice: at exit, and from its ring. The larger one holds all of the other. */
static bool index_chunk(struct tape *tape, const struct chunk_header *header,
			struct chunk_place place)
{
	struct tape_thread *thread = thread_of(tape, header->thread);

	if (!thread) {
		tape->damaged_chunks++;
		return false;
	}
	place.sequence = header->sequence;
	place.coded_size = header->coded_size;
	place.last_tick = header->last_time;
	place.facts = header->flags & CHUNK_FACTS;
	place.kept = header->flags & CHUNK_KEPT;

	struct chunk_place *last =
		thread->chunks.count ? &thread->chunks.items[thread->chunks.count - 1] : NULL;
	bool follows = last && !last->kept && header->thread != THREAD_NONE;
	uint32_t expected = follows ? last->sequence + 1 : tape->has_edge ? place.sequence : 0;

	if (follows && place.sequence <= last->sequence) {
		if (place.sequence < last->sequence || (last->from_ring && place.from_ring) ||
		    place.coded_size < last->coded_size)
			return false;
		if (last->from_ring)
			free((void *)last->data);
		*last = place;
	} else {
		if (header->thread != THREAD_NONE && place.sequence > expected)
			tape->damaged_chunks += !tape->damaged_chunks;
		vector_push(&thread->chunks, place);
	}
	if (place.facts)
		gather_facts(tape, place.data);
	return true;
}

static void note_sample(struct tape *tape, const struct chunk_header *header)
{
	if (!header->sample_nanoseconds)
		return;
	tape->last_sample = (struct clock_sample){header->sample_ticks, header->sample_nanoseconds};
	if (!tape->first_sample.nanoseconds)
		tape->first_sample = tape->last_sample;
}

/* The tapes of a run have the same table, so each table is read once, and kept. */
static bool read_table(struct tape *tape, const unsigned char *chunk, uint64_t checksum)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static struct map layouts;

	pthread_mutex_lock(&mutex);
	if (!map_get(&layouts, checksum) && layouts.count < MAX_TABLES) {
		size_t size;
		char *text = (char *)chunk_unpack(chunk, &size);
		struct layout *layout = NEW(struct layout);

		if (text && layout_parse(text, layout))
			map_put(&layouts, checksum, layout);
		else
			free(layout);
		free(text);
	}
	tape->table_chunk = chunk;
	tape->layout = map_get(&layouts, checksum);
	pthread_mutex_unlock(&mutex);
	return tape->layout;
}

/* The chunks of a file. Damage costs a search for the next one. */
struct walk {
	struct mapping file;
	size_t at, end; /* of the chunk at hand */
	struct chunk_header header;
	uint64_t summed_in_vain;
};

static bool walk_on(struct walk *walk)
{
	static const uint32_t magic = CHUNK_MAGIC;
	struct mapping file = walk->file;

	for (size_t at = MAX(walk->end, sizeof(struct tape_header)); at < file.size; at++) {
		const unsigned char *start =
			memmem(file.data + at, file.size - at, &magic, sizeof(magic));

		/* A file of nothing but false starts would take its size squared. */
		if (!start || walk->summed_in_vain > 2 * file.size + CHUNK_MAX_PACKED)
			break;
		at = (size_t)(start - file.data);
		if (chunk_intact((struct bytes){start, file.size - at}, &walk->header)) {
			walk->at = at;
			walk->end = at + sizeof(walk->header) + walk->header.packed_size;
			return true;
		}
		if (walk->header.packed_size <= MIN(CHUNK_MAX_PACKED, file.size - at))
			walk->summed_in_vain += walk->header.packed_size;
	}
	return false;
}

uint64_t tape_unpacked_size(struct mapping file)
{
	uint64_t size = 0;

	for (struct walk walk = {.file = file}; walk_on(&walk);)
		size += walk.header.coded_size;
	return size;
}

void tape_release(const struct tape *tape, const unsigned char *chunk)
{
	struct chunk_header header;
	size_t at = (uintptr_t)chunk - (uintptr_t)tape->file.data;

	if (tape->in_memory || at >= tape->file.size)
		return;
	memcpy(&header, chunk, sizeof(header));

	/* A fault maps the pages around it too, so they go in whole groups. */
	size_t start = at / PAGE_GROUP * PAGE_GROUP,
	       end = (at + sizeof(header) + header.packed_size) / PAGE_GROUP * PAGE_GROUP;

	if (start < end)
		madvise((void *)(tape->file.data + start), end - start, MADV_DONTNEED);
}

static bool index_file(struct tape *tape)
{
	for (struct walk walk = {.file = tape->file, .end = tape->intact_size}; walk_on(&walk);
	     tape->intact_size = walk.end) {
		const struct chunk_header *header = &walk.header;
		const unsigned char *chunk = tape->file.data + walk.at;

		tape->damaged_chunks += walk.at != tape->intact_size;
		if (!tape->layout &&
		    !(header->flags & CHUNK_TABLE && read_table(tape, chunk, header->checksum)))
			return false;
		if (!(header->flags & CHUNK_TABLE))
			index_chunk(tape, header, (struct chunk_place){.data = chunk});
		note_sample(tape, header);
		tape_release(tape, chunk);
	}
	tape->ends_inside_chunk = tape->intact_size != tape->file.size;
	return tape->process;
}

bool tape_recognize(struct mapping file)
{
	return file.size >= sizeof(struct tape_header) &&
	       !memcmp(file.data, TAPE_MAGIC, strlen(TAPE_MAGIC));
}

uint64_t tape_owner(const char *path)
{
	struct mapping file = {0};
	uint64_t owner = file_map(path, &file) && tape_recognize(file)
				 ? ((const struct tape_header *)file.data)->owner
				 : 0;

	file_unmap(&file);
	return owner;
}

static bool read_file(struct tape *tape, struct phrase *error)
{
	if (!tape->in_memory && !file_map(tape->path, &tape->file)) {
		*error = phrase("%s: %s", tape->path, strerror(errno));
		return false;
	}
	if (!tape_recognize(tape->file)) {
		*error = phrase("%s: %s", tape->path,
				tape->file.size ? "not a fabtape tape" : "the file is empty");
		return false;
	}

	uint32_t version = ((const struct tape_header *)tape->file.data)->version;

	tape->owner = ((const struct tape_header *)tape->file.data)->owner;
	if (!version || version > TAPE_VERSION) {
		*error = phrase("%s: tape format version %u; this fabtape reads versions up to %d",
				tape->path, version, TAPE_VERSION);
		return false;
	}
	tape->intact_size = sizeof(struct tape_header);
	if (!index_file(tape)) {
		*error = phrase("%s: the start of the tape is %s, so none of it can be read",
				tape->path, tape->ends_inside_chunk ? "cut off" : "damaged");
		return false;
	}
	return true;
}

static struct tape *open_as(struct tape model, struct phrase *error)
{
	struct tape *tape = duplicate(&model, sizeof(model));

	if (read_file(tape, error))
		return tape;
	tape_close(tape);
	return NULL;
}

struct tape *tape_open(const char *path, struct phrase *error)
{
	return open_as((struct tape){.path = format("%s", path)}, error);
}

struct tape *tape_adopt(const char *name, struct mapping bytes, struct phrase *error)
{
	return open_as((struct tape){.path = text_copy(name, strlen(name)),
				     .file = bytes,
				     .in_memory = true},
		       error);
}

/* A flight recorder puts another file in its place. */
static bool continues(const struct tape *tape, struct mapping file)
{
	size_t start = tape->intact_size - MIN(tape->intact_size, COMPARED_TAIL);

	return file.size > tape->file.size &&
	       !memcmp(file.data + start, tape->file.data + start, tape->intact_size - start);
}

void tape_catch_up(struct tape *tape)
{
	struct mapping file = {0};

	if (tape->in_memory || !file_map(tape->path, &file) || !continues(tape, file)) {
		file_unmap(&file);
		return;
	}
	vector_push(&tape->outgrown, tape->file);
	tape->file = file;
	index_file(tape);
}

/* The recorder's mapping holds a lock on the file for as long as the process lives. */
bool ring_in_use(const char *path)
{
	int file = open(path, O_RDONLY | O_CLOEXEC);
	bool locked = file >= 0 && flock(file, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;

	if (file >= 0)
		close(file);
	return locked;
}

static void take_ring(struct tape *tape, const struct ring *ring, bool running)
{
	struct encoder *encoder = reallocate(NULL, 1, sizeof(*encoder));
	void *scratch = allocate(CHUNK_INPUT_SIZE, 1);
	bool is_copy = ring->flags & RING_OF_THE_LIVING;
	struct bytes chunk =
		ring_encode(ring, !running && !is_copy, encoder, tape->layout, scratch);
	void *copy = duplicate(chunk.data, chunk.size);

	/* Whatever its thread has packed before this is in the file by now. */
	tape->read_at = time_on(CLOCK_REALTIME);
	tape_catch_up(tape);
	if (!index_chunk(tape, &encoder->chunk.header,
			 (struct chunk_place){.data = copy, .from_ring = true}))
		free(copy);
	tape->last_seen_alive |= is_copy && tape->ending == ENDING_NONE;
	tape->outran_rings |=
		tape->last_seen_alive && tape->last_sample.nanoseconds > ring->heartbeat;
	if (ring->flags & RING_ABANDONED && !tape->trouble)
		tape->trouble = format("it could not write to the tape");
	tape->heartbeat = MAX(tape->heartbeat, ring->heartbeat);
	tape->busy = ring->busy ? ring->busy : tape->busy;
	if (ring->ending && tape->ending == ENDING_NONE) {
		tape->ending = (enum ending)MIN(ring->ending >> 8, ENDING_SIGNAL);
		tape->status = (uint8_t)ring->ending;
		tape->end_tick = ring->thread == THREAD_NONE ? tape_tick_at(tape, ring->heartbeat)
							     : encoder->chunk.header.last_time;
	}
	tape->has_rings = true;
	tape->dying |= (ring->flags & RING_DYING) != 0;
	tape->running = (tape->running || running) && !tape->dying;
	/* A chunk that was being appended is still in its ring. */
	tape->ends_inside_chunk = false;
	free(scratch);
	free(encoder);
}

static bool add_ring(struct tape *tape, struct mapping file, bool running)
{
	const struct ring *ring = (const struct ring *)file.data;
	bool ours = file.size == sizeof(*ring) &&
		    !memcmp(ring->magic, RING_MAGIC, sizeof(ring->magic)) &&
		    ring->identity == tape->process->identity;

	if (ours)
		take_ring(tape, ring, running);
	return ours;
}

bool tape_add_ring(struct tape *tape, const char *path)
{
	struct mapping file = {0};
	bool ours = file_map(path, &file) && add_ring(tape, file, ring_in_use(path));

	file_unmap(&file);
	return ours;
}

bool tape_add_dead_ring(struct tape *tape, struct mapping bytes)
{
	return add_ring(tape, bytes, false);
}

void tape_close(struct tape *tape)
{
	vector_each(thread, &tape->threads) {
		vector_each(chunk, &thread->chunks)
			if (chunk->from_ring)
				free((void *)chunk->data);
		vector_free(&thread->chunks);
	}
	vector_each(setting, &tape->settings) {
		free(setting->name);
		free(setting->value);
	}
	vector_each(sample, &tape->samples)
		free(*sample);
	vector_each(answer, &tape->answers)
		free(*answer);
	vector_each(file, &tape->outgrown)
		file_unmap(file);
	vector_free(&tape->outgrown);
	vector_free(&tape->samples);
	vector_free(&tape->answers);
	vector_free(&tape->backtraces);
	vector_free(&tape->threads);
	vector_free(&tape->settings);
	map_free(&tape->thread_numbers, NULL);
	map_free(&tape->modules, free);
	map_free(&tape->stacks, free);
	map_free(&tape->sites, free);
	if (tape->in_memory)
		free((void *)tape->file.data);
	else
		file_unmap(&tape->file);

	free(tape->process);
	free(tape->host);
	free(tape->boot);
	free(tape->command);
	free(tape->clock);
	free(tape->trouble);
	free(tape->path);
	free(tape);
}

const char *tape_gap(const struct tape *tape)
{
	if (tape->trouble)
		return "the recorder had to stop";
	if (tape->damaged_chunks)
		return "part of it is damaged";
	if (tape->ends_inside_chunk)
		return "it is cut off or damaged in its last chunk";
	if (tape->ending == ENDING_NONE && (!tape->has_rings || tape->outran_rings))
		return "it stops before its process ended";
	if (tape->unknown_calls)
		return "it holds calls that this version does not know";
	return NULL;
}

static int64_t thread_whole_until(const struct tape *tape, const struct tape_thread *thread)
{
	int64_t until = INT64_MIN;

	vector_each(chunk, &thread->chunks) {
		bool is_first = chunk == thread->chunks.items || chunk[-1].kept;

		if (!chunk->kept && (is_first ? chunk->sequence && !tape->has_edge
					      : chunk->sequence != chunk[-1].sequence + 1))
			break;
		until = tape_time(tape, chunk->last_tick);
	}
	return until;
}

int64_t tape_edge(const struct tape *tape)
{
	return tape->has_edge ? tape_time(tape, tape->edge_tick) : INT64_MIN;
}

int64_t tape_whole_until(const struct tape *tape)
{
	int64_t until = INT64_MAX;

	if (!tape_gap(tape))
		return until;
	vector_each(thread, &tape->threads)
		if (thread->id != THREAD_NONE)
			until = MIN(until, thread_whole_until(tape, thread));
	return until == INT64_MAX || tape->unknown_calls ? INT64_MIN : until;
}

const char *tape_setting(const struct tape *tape, const char *name)
{
	vector_each(setting, &tape->settings)
		if (!strcmp(setting->name, name))
			return setting->value;
	return NULL;
}

bool tape_is_excerpt(const struct tape *tape)
{
	return !strcmp(tape->clock, "excerpt");
}

bool tape_is_of_replay(const struct tape *tape)
{
	const char *replayed = tape_setting(tape, "FABTAPE_REPLAYS");

	return replayed && *replayed;
}

bool tape_reads_back(const struct tape *tape)
{
	const char *chosen = tape_setting(tape, "FABTAPE_READBACK");

	return chosen && !strcmp(chosen, "1") && !tape_is_of_replay(tape);
}

size_t tape_trusted_frames(const struct tape *tape, const struct stack_record *stack)
{
	size_t count = record_bytes(stack, stack->frames).size / sizeof(uint64_t);

	if ((tape->process && tape->process->true_stacks) || stack->id == tape->crash.site ||
	    stack->id >= FIRST_OUTSIDE_SITE)
		return count;

	const char *mode = tape_setting(tape, "FABTAPE_STACKS");

	return mode && !strcmp(mode, "all") ? count : MIN(count, 1);
}

const struct answer_record *tape_answer(const struct tape *tape, enum answer_kind kind)
{
	vector_each(answer, &tape->answers)
		if (as_answer(*answer)->kind == kind)
			return as_answer(*answer);
	return NULL;
}

static void save_chunk(FILE *file, const unsigned char *chunk)
{
	struct chunk_header header;

	memcpy(&header, chunk, sizeof(header));
	fwrite(chunk, sizeof(header) + header.packed_size, 1, file);
}

bool tape_save(const struct tape *tape, const char *path)
{
	FILE *file = file_write(path, tape->file.data, sizeof(struct tape_header))
			     ? fopen(path, "ae")
			     : NULL;

	if (!file)
		return false;
	save_chunk(file, tape->table_chunk);
	vector_each(thread, &tape->threads)
		vector_each(chunk, &thread->chunks)
			save_chunk(file, chunk->data);

	bool written = !ferror(file);

	return !fclose(file) && written;
}

int64_t tape_duration(const struct tape *tape, int64_t ticks)
{
	double duration = (double)ticks * tape->timebase.period;

	return (int64_t)MAX(-LONGEST_TIME, MIN(duration, LONGEST_TIME));
}

int64_t tape_time(const struct tape *tape, int64_t ticks)
{
	return tape->timebase.origin +
	       tape_duration(tape,
			     (int64_t)((uint64_t)ticks - (uint64_t)tape->timebase.first_tick));
}

int64_t tape_time_of_sample(const struct tape *tape, uint64_t nanoseconds)
{
	double later = (double)(int64_t)(nanoseconds - (uint64_t)tape->last_sample.nanoseconds);

	return tape_time(tape, tape->last_sample.ticks) +
	       (int64_t)MAX(-LONGEST_TIME, MIN(later, LONGEST_TIME));
}

int64_t tape_tick_at(const struct tape *tape, int64_t nanoseconds)
{
	struct clock_sample first = tape->first_sample, last = tape->last_sample;
	double sampled = (double)last.nanoseconds - (double)first.nanoseconds;
	double period = sampled > MILLISECOND && last.ticks > first.ticks
				? sampled / ((double)last.ticks - (double)first.ticks)
				: tape->timebase.period;
	double later = ((double)nanoseconds - (double)last.nanoseconds) / period;

	return (int64_t)((uint64_t)last.ticks +
			 (uint64_t)(int64_t)MAX(-LONGEST_TIME, MIN(later, LONGEST_TIME)));
}

int64_t tape_last_heartbeat(const struct tape *tape)
{
	return tape->heartbeat > tape->last_sample.nanoseconds
		       ? tape_time_of_sample(tape, (uint64_t)tape->heartbeat)
		       : INT64_MIN;
}

int64_t tape_told_to_stop(const struct tape *tape)
{
	int64_t told = tape_time(tape, tape->caught_tick);
	int64_t last = tape->ending != ENDING_NONE ? tape_time(tape, tape->end_tick)
						   : MAX(tape_last_heartbeat(tape),
							 tape_time(tape, tape->last_sample.ticks));

	return tape->caught && last - told < WIND_DOWN_MILLISECONDS * MILLISECOND ? told
										  : INT64_MAX;
}

bool tape_crashed(const struct tape *tape)
{
	return tape->ending == ENDING_SIGNAL && signal_crashes(tape->status);
}

bool tape_ended_badly(const struct tape *tape)
{
	return tape_crashed(tape) ||
	       (tape->ending == ENDING_EXIT && tape->status && !tape->stopped_by);
}
