/* Each request in flight has a buffer of its own. Registering is slow, so buffers come in slabs. */
#include "replay/verbs/backend.h"

#include <sys/mman.h>
#include <sys/param.h>

enum { SLAB_SIZE = 256 * 1024 };

static void add_slab(struct object *pd, unsigned class)
{
	static uint64_t registered;
	uint64_t size = MAX(UINT64_C(1) << class, SLAB_SIZE);

	if ((registered += size) > MAX_MEMORY)
		worker_diverge("more than %s of buffers would be in flight",
			       phrase_size(MAX_MEMORY).text);

	unsigned char *slab =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const struct ibv_mr *mr =
		slab == MAP_FAILED ? NULL : ibv_reg_mr(pd->pd, slab, size, IBV_ACCESS_LOCAL_WRITE);

	if (!mr)
		worker_diverge("cannot register %s of buffers: %s; see ulimit -l",
			       phrase_size(registered).text, strerror(errno));
	for (uint64_t at = 0; at < size; at += UINT64_C(1) << class)
		vector_push(&pd->spare[class], (struct buffer){slab + at, mr->lkey, 0});
}

struct buffer buffer_take(struct object *pd, uint64_t len)
{
	if (len > UINT32_MAX)
		worker_diverge("a request of %s is more than verbs can carry",
			       phrase_size(len).text);

	unsigned class = buffer_class(len);

	if (!pd->spare[class].count)
		add_slab(pd, class);

	struct buffer buffer = pd->spare[class].items[--pd->spare[class].count];

	buffer.len = (uint32_t)len;
	return buffer;
}

void buffer_give_back(struct object *pd, struct buffer buffer, size_t dirty)
{
	memset(buffer.bytes, 0, MIN(dirty, buffer.len));
	vector_push(&pd->spare[buffer_class(buffer.len)], buffer);
}
