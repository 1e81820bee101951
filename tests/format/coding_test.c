/* What is written is read back, by the table that the tape carries; damage never goes unseen. */
#include "expect.h"
#include "format/decoder.h"

static struct encoder encoder;
static struct layout own, parsed;
static uint64_t records[CHUNK_INPUT_SIZE / 8];
static char table[LAYOUT_MAX_TEXT];

static uint64_t random_value(char coding, struct record *record)
{
	uint64_t value = next_random() >> next_random() % 64,
		 text[] = {next_random(), next_random()};

	if (coding == 'b')
		return record_attach(record, text, next_random() % 3 * 8);
	if (next_random() % 2)
		return 0;
	return coding == 's' ? (uint32_t)value : value;
}

static struct bytes make_records(void)
{
	size_t used = 0;

	while (used < sizeof(records) - 1024) {
		enum call call = (enum call)(next_random() % CALL_COUNT);
		struct record *record =
			record_start((char *)records + used, call, (int64_t)next_random());

		for (unsigned word = WORD_result; word < call_shape(call)->words; word++)
			if (call_table[call].used >> word & 1)
				((uint64_t *)record)[word] = random_value(
					role_table[shape_field(call_shape(call), word)->role]
						.coding,
					record);
		used += record->size;
	}
	return (struct bytes){(unsigned char *)records, used};
}

static void records_come_back(struct bytes written, struct bytes chunk)
{
	struct decoder decoder = {0};
	size_t at = 0;

	table[layout_describe(table)] = '\0';
	EXPECT(layout_parse(table, &parsed));
	decoder_load(&decoder, &parsed, chunk.data);
	for (const struct record *record; (record = decoder_next(&decoder)); at += record->size)
		EXPECT(at < written.size && !memcmp(record, written.data + at, record->size));
	EXPECT(at == written.size && !decoder.broken);
	decoder_free(&decoder);
}

static void slices_give_the_same_chunk(struct bytes written, struct bytes chunk)
{
	static struct encoder other;

	packer_start(&other.packer);
	for (size_t until = 0; until < written.size; until += next_random() % 2000)
		packer_take(&other.packer, &own, written, until);

	struct bytes sliced = chunk_finish(&other, &own, &(struct chunk_header){0}, written);
	size_t size, sliced_size;
	unsigned char *coded = chunk_unpack(chunk.data, &size),
		      *sliced_coded = chunk_unpack(sliced.data, &sliced_size);

	EXPECT(size == sliced_size && !memcmp(coded, sliced_coded, size));
	free(coded);
	free(sliced_coded);
}

/* The recorder leaves out the last fields of a record if they are zero. */
static void short_records_end_in_zeros(void)
{
	enum { COUNT = 1000 };
	static struct post_record whole[COUNT];
	struct decoder decoder = {0};
	size_t used = 0;

	for (size_t i = 0; i < COUNT; i++) {
		bool is_short = next_random() % 2;

		whole[i] = (struct post_record){{sizeof(*whole), CALL_TSEND, .time = (int64_t)i},
						.len = next_random() % 3,
						.tag = is_short ? 0 : next_random() % 3};

		struct record *record = memcpy((char *)records + used, &whole[i], sizeof(*whole));

		used += record->size =
			is_short ? offsetof(struct post_record, tag) : sizeof(*whole);
	}
	decoder_load(&decoder, &own,
		     chunk_encode(&encoder, &own, &(struct chunk_header){0},
				  (struct bytes){(unsigned char *)records, used})
			     .data);
	for (size_t i = 0; i < COUNT; i++) {
		const struct record *record = decoder_next(&decoder);

		EXPECT(record && !memcmp(record, &whole[i], sizeof(*whole)));
	}
	decoder_free(&decoder);
}

static void damage_is_seen(struct bytes chunk)
{
	unsigned char *bytes = (unsigned char *)chunk.data;
	struct chunk_header header;

	EXPECT(chunk_intact(chunk, &header));
	for (size_t at = 0; at < chunk.size; at += at < sizeof(header) ? 1 : 97) {
		bytes[at] ^= 0x10;
		EXPECT(!chunk_intact(chunk, &header));
		bytes[at] ^= 0x10;
		EXPECT(!chunk_intact((struct bytes){bytes, at}, &header));
	}
}

static void unknown_calls_and_fields_are_skipped(void)
{
	char newer[] = "shape end n:result:result n:site:site n:repeats:number n:span:span "
		       "n:mood:number n:status:number n:busy:number\n"
		       "call fi_future end 3f\n"
		       "call end end 3f\n";
	struct end_record written[] = {
		{{.size = sizeof(*written), .call = 0}, .how = 1, .status = 2},
		{{.size = sizeof(*written), .call = 1}, .how = 3, .status = 4}};
	struct decoder decoder = {0};

	EXPECT(layout_parse(newer, &parsed));

	struct bytes chunk =
		chunk_encode(&encoder, &parsed, &(struct chunk_header){0},
			     (struct bytes){(unsigned char *)written, sizeof(written)});

	decoder_load(&decoder, &parsed, chunk.data);

	const struct record *record = decoder_next(&decoder);

	EXPECT(record && record->call == CALL_END && !as_end(record)->how &&
	       as_end(record)->status == 4);
	EXPECT(!decoder_next(&decoder) && decoder.unknown_calls == 1);
	decoder_free(&decoder);
}

int main(void)
{
	layout_own(&own);
	for (int round = 0; round < 3; round++) {
		struct bytes written = make_records();
		struct bytes chunk =
			chunk_encode(&encoder, &own, &(struct chunk_header){0}, written);

		records_come_back(written, chunk);
		slices_give_the_same_chunk(written, chunk);
		damage_is_seen(chunk);
	}
	short_records_end_in_zeros();
	unknown_calls_and_fields_are_skipped();
	return 0;
}
