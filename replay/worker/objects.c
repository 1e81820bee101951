#include "replay/worker/pacing.h"

#include <inttypes.h>

enum { MAX_OBJECTS = 1 << 22 };

struct object *objects_await(struct worker_thread *thread, uint64_t id)
{
	struct object *object = map_get(&worker.objects, id);

	/* Another thread may be about to open it. */
	if (!AWAIT(thread, worker.threaded ? REQUIRED : 0, object = map_get(&worker.objects, id),
		   object))
		worker_diverge("object %" PRIu64 " was opened before a fork, by a driver's own "
			       "call, or where the tape has a gap",
			       id);
	return object;
}

void objects_put(uint64_t id, struct object *object)
{
	if (worker.objects.count == MAX_OBJECTS)
		worker_diverge("the tape opens more than %d objects", MAX_OBJECTS);
	map_put(&worker.objects, id, object);
}
