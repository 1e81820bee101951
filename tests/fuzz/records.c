/* Inputs that are records, and a mutator that knows their fields. */
#include "fuzz.h"

#include "base/time.h"
#include "format/stream.h"

#include <sys/param.h>

enum {
	PROCESSES = 4,
	THREADS = 3,
	MAX_RECORDS = 1000,
	SEED_RECORDS_EACH = 120,
	PROCESS_SHIFT = 24,
	THREAD_SHIFT = 16
};

struct records {
	struct record *list[MAX_RECORDS + 1];
	size_t count;
};

static enum call call_of(const struct record *record)
{
	return (uint16_t)record->call;
}

static void parse(struct bytes input, struct records *records)
{
	struct record head;

	records->count = 0;
	for (size_t at = 0; at + sizeof(head) <= input.size && records->count < MAX_RECORDS;
	     at += head.size) {
		memcpy(&head, input.data + at, sizeof(head));
		if (call_of(&head) >= CALL_COUNT ||
		    head.size < call_shape(call_of(&head))->words * 8 || head.size % 8 ||
		    head.size > MIN(input.size - at, RECORD_MAX_SIZE))
			return;
		records->list[records->count++] = duplicate(input.data + at, head.size);
	}
}

static void release(struct records *records)
{
	while (records->count)
		free(records->list[--records->count]);
}

static struct tape *make_tape(const struct records *records, uint32_t process)
{
	struct record_list threads[THREADS] = {0};
	struct phrase error;
	size_t count = 0;

	for (size_t i = 0; i < records->count; i++) {
		const struct record *record = records->list[i];
		struct record_list *thread =
			&threads[(uint8_t)(record->call >> THREAD_SHIFT) % THREADS];

		if ((record->call >> PROCESS_SHIFT) % PROCESSES == process && ++count)
			record_list_at(thread, record_list_add(thread, record))->call =
				call_of(record);
	}
	if (!count)
		return NULL;

	/* Every tape starts alike, so one writer goes on from there again and again. */
	static struct writer *writer;
	static size_t opening;

	if (!writer)
		opening = (writer = writer_start(0))->file.count;
	writer->file.count = opening;
	for (uint32_t thread = 0; thread < THREADS; thread++)
		writer_add_thread(writer, thread, &threads[thread]);

	return tape_adopt("input",
			  (struct mapping){duplicate(writer->file.items, writer->file.count),
					   writer->file.count},
			  &error);
}

bool records_open(struct bytes input, struct tapeset *set)
{
	struct records records;

	*set = (struct tapeset){0};
	parse(input, &records);
	for (uint32_t process = 0; process < PROCESSES; process++) {
		struct tape *tape = make_tape(&records, process);

		if (tape)
			vector_push(&set->tapes, tape);
	}
	release(&records);
	tapeset_arrange(set);
	return set->tapes.count;
}

void seed_write(FILE *out, struct tapeset *set)
{
	static union record_buffer copy;
	unsigned written[PROCESSES] = {0};
	struct stream stream;

	stream_start(&stream, set);
	for (const struct cursor *cursor; (cursor = stream_next(&stream));) {
		const struct record *record = cursor->record;

		if (cursor->process >= PROCESSES || record->call == CALL_OFFER ||
		    record->call == CALL_PAUSE ||
		    (cursor->thread->id && written[cursor->process]++ > SEED_RECORDS_EACH))
			continue;
		memcpy(&copy, record, record->size);
		copy.head.time += SECOND;
		/* A path that leads nowhere, or most of the time would go to reading debug
		 * information. */
		if (record->call == CALL_MODULE && as_module(record)->path)
			((struct module_record *)&copy)->path--;
		if (record->call == CALL_PROCESS)
			((struct process_record *)&copy)->ticks_per_second = SECOND;
		copy.head.call |= (uint32_t)cursor->process << PROCESS_SHIFT |
				  MIN(cursor->thread->id, THREADS - 1) << THREAD_SHIFT;
		fwrite(&copy, record->size, 1, out);
	}
	stream_free(&stream);
}

static size_t below(unsigned *seed, size_t end)
{
	return (size_t)rand_r(seed) % end;
}

static void change_word(struct record *record, const struct record *other, unsigned *seed)
{
	const struct shape_info *shape = call_shape(call_of(record));
	size_t place = 1 + below(seed, shape->words - 1),
	       others = call_shape(call_of(other))->words;
	uint64_t *word = (uint64_t *)record + place;

	if (place >= WORD_result &&
	    role_table[shape_field(shape, (unsigned)place)->role].coding == 'b') {
		/* Shorter, or with other bytes. */
		size_t size = (uint32_t)*word;

		if (size && *word >> 32 >= sizeof(*record) &&
		    (*word >> 32) + size <= record->size && below(seed, 2))
			LLVMFuzzerMutate(record_space(record, *word), size, size);
		else if (size)
			*word -= 1 + below(seed, size);
		return;
	}

	uint64_t power = UINT64_C(1) << below(seed, 64);
	uint64_t choices[] = {0,
			      below(seed, 16),
			      0 - below(seed, 16),
			      power,
			      power - 1,
			      *word ^ power,
			      *word + 1,
			      *word - 1,
			      record_words(other)[place < others ? place : others - 1],
			      record_words(other)[1 + below(seed, others - 1)]};
	size_t choice = below(seed, countof(choices) + 2);

	if (choice < countof(choices))
		*word = choices[choice];
	else
		LLVMFuzzerMutate((uint8_t *)word, sizeof(*word), sizeof(*word));
}

static struct record *as_another_call(struct record *record, unsigned *seed)
{
	enum call call = (enum call)below(seed, CALL_COUNT);
	unsigned words = call_shape(call)->words;
	struct record *other = allocate(words, 8);

	memcpy(other, record, (size_t)MIN(words, call_shape(call_of(record))->words) * 8);
	for (unsigned place = HEAD_WORDS; place < words; place++)
		if (role_table[shape_field(call_shape(call), place)->role].coding == 'b')
			((uint64_t *)other)[place] = 0;
	other->size = words * 8;
	other->call = (record->call >> THREAD_SHIFT << THREAD_SHIFT) | call;
	free(record);
	return other;
}

static void insert(struct records *records, size_t at, struct record *record)
{
	memmove(&records->list[at + 1], &records->list[at],
		(records->count++ - at) * sizeof(struct record *));
	records->list[at] = record;
}

static void mutate(struct records *records, unsigned *seed)
{
	size_t at = below(seed, records->count);
	struct record *record = records->list[at],
		      *other = records->list[below(seed, records->count)];

	switch (below(seed, 12)) {
	case 0:
		free(record);
		memmove(&records->list[at], &records->list[at + 1],
			(--records->count - at) * sizeof(struct record *));
		break;
	case 1:
	case 2:
		other = duplicate(other, other->size);
		other->time = record->time;
		insert(records, at, below(seed, 2) ? other : as_another_call(other, seed));
		break;
	case 3:
		record->call ^= 1U << (below(seed, 2) ? PROCESS_SHIFT : THREAD_SHIFT)
				   << below(seed, 2);
		break;
	case 4:
		/* A wait, which many rules need. */
		for (; at < records->count; at++)
			records->list[at]->time =
				(int64_t)((uint64_t)records->list[at]->time + SECOND);
		record->time = (int64_t)((uint64_t)record->time - SECOND);
		record->span = below(seed, 2) ? SECOND : record->span;
		break;
	default:
		change_word(record, other, seed);
		break;
	}
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
	struct records records;
	size_t used = 0;

	parse((struct bytes){data, size}, &records);
	for (size_t left = 1 + below(&seed, 6);
	     left-- && records.count && records.count < MAX_RECORDS;)
		mutate(&records, &seed);
	for (size_t i = 0; i < records.count && used + records.list[i]->size <= room;
	     used += records.list[i++]->size)
		memcpy(data + used, records.list[i], records.list[i]->size);
	release(&records);
	return used;
}
