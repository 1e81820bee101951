/* Each operation in flight has a buffer of its own. */
#include "format/names.h"
#include "replay/ofi/backend.h"

#include <sys/param.h>

#define MAX_SPARE (UINT64_C(256) << 20)

static VECTOR(unsigned char *) spare[2][64]; /* by whether they are zeroed, and by class */
static uint64_t in_flight, spare_size;

static void register_buffer(const struct object *endpoint, struct buffer *buffer)
{
	int result = regions_register_own(
		endpoint->domain, (struct iovec){buffer->bytes, MAX(buffer->len, 1)}, &buffer->mr);

	if (!result && endpoint->info->domain_attr->mr_mode & FI_MR_ENDPOINT)
		result = fi_mr_bind(buffer->mr, endpoint->fid, 0) ? -FI_EINVAL
								  : fi_mr_enable(buffer->mr);
	if (result)
		worker_diverge("cannot register a buffer of %s: %s", phrase_size(buffer->len).text,
			       name_error(result).text);
	buffer->desc = fi_mr_desc(buffer->mr);
}

struct buffer buffer_take(const struct object *endpoint, size_t len, bool zeroed)
{
	if (len > MAX_MEMORY - in_flight)
		worker_diverge("more than %s of buffers would be in flight",
			       phrase_size(MAX_MEMORY).text);

	unsigned class = buffer_class(len);
	struct buffer buffer = {.len = len, .zeroed = zeroed};

	in_flight += len;
	if (spare[zeroed][class].count) {
		buffer.bytes = spare[zeroed][class].items[--spare[zeroed][class].count];
		spare_size -= UINT64_C(1) << class;
	} else {
		buffer.bytes = allocate(UINT64_C(1) << class, 1);
	}
	if (endpoint->info->domain_attr->mr_mode & FI_MR_LOCAL ||
	    endpoint->info->mode & OFI_LOCAL_MR)
		register_buffer(endpoint, &buffer);
	return buffer;
}

void buffer_give_back(struct buffer *buffer, size_t dirty)
{
	unsigned class = buffer_class(buffer->len);

	if (!buffer->bytes)
		return;
	if (buffer->mr)
		fi_close(&buffer->mr->fid);
	in_flight -= buffer->len;
	if (spare_size + (UINT64_C(1) << class) > MAX_SPARE) {
		free(buffer->bytes);
	} else {
		if (buffer->zeroed)
			memset(buffer->bytes, 0, MIN(dirty, buffer->len));
		vector_push(&spare[buffer->zeroed][class], buffer->bytes);
		spare_size += UINT64_C(1) << class;
	}
	*buffer = (struct buffer){0};
}
