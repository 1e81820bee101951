/* What a replay sends, and from which memory. */
#include "format/pattern.h"
#include "replay/worker/worker.h"

#include <sys/mman.h>
#include <sys/param.h>

/* The numbers of one process's messages. */
#define MESSAGES_PER_PROCESS (UINT64_C(1) << 36)

enum { SMALLEST_CLASS = 6 };

uint64_t payload_fill(const struct step *step, unsigned char *payload, size_t len)
{
	const unsigned char *recorded =
		as_post(step->record)->label ? NULL : details_payload(step->details, len);
	uint64_t number = ++worker.messages_sent, label = step->post.label;

	if (recorded) {
		memcpy(payload, recorded, len);
		return 0;
	}
	if (!label)
		label = label_make(worker.script->process * MESSAGES_PER_PROCESS + number,
				   (unsigned)(number % PATTERN_SHADES) + 1);
	pattern_fill(payload, len, label, 0);
	return label;
}

void payload_add_pointer(struct worker_thread *thread, unsigned char *payload, size_t len)
{
	const struct post_step *post = &thread->step->post;

	if (post->has_pointer && post->pointer_at + sizeof(uint64_t) <= len) {
		uint64_t pointer = peers_pointer(thread, post->pointer);

		memcpy(payload + post->pointer_at, &pointer, sizeof(pointer));
	}
}

void payload_spoil(unsigned char *payload, size_t len)
{
	for (size_t i = 0; i < len; i++)
		payload[i] = (unsigned char)~payload[i];
}

size_t payload_pieces(const struct post_record *record, size_t limit, unsigned char *buffer,
		      struct iovec pieces[MAX_PIECES])
{
	struct bytes recorded = record_bytes(record, record->segments);
	const struct segment *segments = (const struct segment *)recorded.data;
	size_t count = MAX(MIN(recorded.size / sizeof(*segments), MIN(limit, MAX_PIECES)), 1);
	uint64_t offset = 0;

	for (size_t i = 0; i < count; offset += pieces[i++].iov_len) {
		uint64_t rest = record->len - offset;

		pieces[i] = (struct iovec){buffer + offset,
					   i + 1 < count ? MIN(segments[i].len, rest) : rest};
	}
	return count;
}

unsigned buffer_class(uint64_t len)
{
	return len <= 1U << SMALLEST_CLASS ? SMALLEST_CLASS
					   : 64 - (unsigned)__builtin_clzll(len - 1);
}

struct iovec buffer_for_fatal_call(const struct step *step)
{
	uint64_t before = step->call.registered_before, own = as_region(step->record)->len;
	size_t len = MAX(MIN(before, MAX_MEMORY) + MIN(own, MAX_MEMORY), 1);
	void *memory = len > MAX_MEMORY ? MAP_FAILED
					: mmap(NULL, len, PROT_READ | PROT_WRITE,
					       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		worker_diverge("no room to register %s; a replay allows %s",
			       phrase_size(before + own).text, phrase_size(MAX_MEMORY).text);
	return (struct iovec){memory, len};
}
