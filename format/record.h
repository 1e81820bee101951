/*
 * A record as it stands in a ring, and as a reader hands it out: a head, the words of its shape,
 * then its strings of bytes. It holds no pointers, so memcpy moves it.
 */
#pragma once

#include "format/shapes.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8,
	       "fabtape supports 64-bit little-endian machines");

enum {
	RECORD_MAX_WORDS = 64,
	RECORD_MAX_SIZE = 40 * 1024,
	PAYLOAD_PIECE = 32 * 1024,
};

/* The result of a call that has not returned. */
#define RESULT_UNFINISHED INT64_MIN
#define PEER_ANY UINT64_MAX
#define RANK_UNKNOWN UINT64_MAX
/* The position of a look that no word of a message pointed to. */
#define POSITION_NONE UINT64_MAX

/* A frame of a stack is a module's id and an offset in that module. */
enum { FRAME_MODULE_SHIFT = 48 };

/* Stacks that were taken from outside, and their modules, have numbers beyond the recorder's. */
#define FIRST_OUTSIDE_SITE (UINT64_C(1) << 48)
enum { FIRST_OUTSIDE_MODULE = 0x8000 };

enum ending { ENDING_NONE, ENDING_EXIT, ENDING_EXEC, ENDING_SIGNAL };

/* The call with which it had its runtime end the job. That counts as an exit. */
enum abort_call { ABORT_NONE, ABORT_MPI, ABORT_SHMEM };

/* Of a signal. The kernel's is a fault. */
enum sender { SENDER_UNKNOWN, SENDER_KERNEL, SENDER_SELF, SENDER_OTHER };

/* What a replay inspected. */
enum purpose {
	PURPOSE_MESSAGE,
	/* The target of a write, on a message that points there or of its own accord. */
	PURPOSE_ANNOUNCED,
	PURPOSE_AUDIT,
	PURPOSE_READ,	 /* what a silent read brought */
	PURPOSE_FLAGGED, /* the target of a write, on seeing the flag that follows it */
	PURPOSE_FETCHED, /* what an atomic brought */
	PURPOSE_ATOMIC,	 /* what an atomic left at its target */
};

/* Why a snapshot of a region begins. A second record, with none, ends it. */
enum occasion { OCCASION_NONE, OCCASION_REGISTRATION, OCCASION_CLOSE, OCCASION_ENDING };

/* What libfabric said after a failed set-up: to no hints, to the same, or to hints with one change.
 */
enum answer_kind { ANSWER_PRESENT, ANSWER_UNCHANGED, ANSWER_RELAXED, ANSWER_END };

struct record {
	uint32_t size;
	uint32_t call;
	int64_t time; /* ticks in a ring, nanoseconds from a reader; span likewise */
	int64_t result;
	uint64_t site;
	uint64_t repeats; /* further calls folded into this one */
	int64_t span;	  /* until the last of them, or until a slow call returned */
};

enum {
	WORD_result = offsetof(struct record, result) / 8,
	WORD_repeats = offsetof(struct record, repeats) / 8,
	WORD_span = offsetof(struct record, span) / 8,
	HEAD_WORDS = sizeof(struct record) / 8,
};

#define DECLARE_FIELD(shape, name, role) uint64_t name;
#define DECLARE_SHAPE(shape) \
	struct shape##_record { \
		struct record head; \
		FIELDS_##shape(DECLARE_FIELD, shape) \
	}; \
	static inline const struct shape##_record *as_##shape(const struct record *record) \
	{ \
		return (const struct shape##_record *)record; \
	}
SHAPES(DECLARE_SHAPE)
#undef DECLARE_SHAPE
#undef DECLARE_FIELD

struct bytes {
	const unsigned char *data;
	size_t size;
};

/* The elements of `segments` and `targets`. */
struct segment {
	uint64_t buf, len;
};

struct target {
	uint64_t addr, len, key;
};

static inline size_t record_padded(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

/* For a size that the compiler knows, in stores that cost less than a call of memset. */
static inline void record_clear(void *record, size_t size)
{
	typedef uint64_t pair __attribute__((vector_size(16), aligned(8), may_alias));
	pair zeros = {0};

#pragma GCC unroll 32
	for (size_t at = 0; at < size; at += sizeof(pair))
		*(pair *)((char *)record + (at + sizeof(pair) <= size ? at : size - sizeof(pair))) =
			zeros;
}

static inline const uint64_t *record_words(const struct record *record)
{
	return (const uint64_t *)record;
}

/* The word of a bytes field holds their offset in the record and their size. */
static inline struct bytes record_bytes(const void *record, uint64_t field)
{
	return (struct bytes){(const unsigned char *)record + (field >> 32), (uint32_t)field};
}

static inline void *record_space(void *record, uint64_t field)
{
	return (char *)record + (field >> 32);
}

/* Extends a record that has the room, and returns the word for the field. */
static inline uint64_t record_extend(struct record *record, size_t size)
{
	uint64_t field = size ? (uint64_t)record->size << 32 | size : 0;

	record->size += (uint32_t)record_padded(size);
	return field;
}

static inline uint64_t record_attach(struct record *record, const void *data, size_t size)
{
	uint64_t field = record_extend(record, data ? size : 0);

	if (data && field)
		memcpy(record_space(record, field), data, size);
	return field;
}

/* The tail of an endpoint's name that is longer still is on a tape as a hash. */
enum { TEXT_MAX = 1024, NAME_MAX_SIZE = 256, ENDPOINT_NAME_SIZE = 2048 };

static inline uint64_t record_attach_text(struct record *record, const char *text)
{
	size_t length = text ? strlen(text) : 0;

	return record_attach(record, text, length < TEXT_MAX ? length : TEXT_MAX);
}

static inline bool record_unfinished(const struct record *record)
{
	return record->result == RESULT_UNFINISHED;
}

/* Providers give the `err` of an entry with either sign. */
static inline int record_error(uint64_t err)
{
	return (int16_t)err < 0 ? -(int16_t)err : (int16_t)err;
}

/* Room for any record. */
union record_buffer {
	struct record head;
	uint64_t words[RECORD_MAX_SIZE / 8];
};
