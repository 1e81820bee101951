/* The names and the memory through which the processes of a replay reach each other. */
#include "replay/worker/pacing.h"

#include <sys/param.h>

static void announce_change(void)
{
	worker.board.processes[worker.script->process].published++;
}

void peers_publish_name(uint32_t slot, const void *name, size_t size)
{
	memcpy(worker.board.names[slot].name, name, size);
	worker.board.names[slot].size = size;
	announce_change();
}

const struct name_cell *peers_await_name(struct worker_thread *thread, uint32_t slot)
{
	const struct name_cell *cell = &worker.board.names[slot];

	if (!AWAIT(thread, REQUIRED, (void)0, cell->size))
		worker_diverge("a peer never got the endpoint that it had in the recording");
	return cell;
}

void peers_publish_extent(const struct extent *extent, uint64_t key, bool by_address)
{
	struct extent_cell *cell = &worker.board.extents[extent->slot];

	if (cell->ready)
		return;
	cell->key = key;
	cell->pointer = (uintptr_t)worker.arena + extent->arena_offset;
	cell->remote = by_address ? cell->pointer : 0;
	cell->ready = true;
	announce_change();
}

static const struct extent_cell *await_extent(struct worker_thread *thread, uint32_t slot)
{
	const struct extent_cell *cell = &worker.board.extents[slot];

	if (!AWAIT(thread, REQUIRED, (void)0, cell->ready))
		worker_diverge("a peer never registered the memory that it had in the recording");
	return cell;
}

struct target peers_aim(struct worker_thread *thread, struct remote_address address)
{
	if (address.extent == NO_SLOT)
		return (struct target){.key = WRONG_KEY};

	const struct extent_cell *cell = await_extent(thread, address.extent);
	uint64_t base = address.base == BASE_RIGHT     ? cell->remote
			: address.base == BASE_POINTER ? cell->pointer
						       : 0;

	if (address.base != BASE_RIGHT && base == cell->remote)
		worker_adapt("regions to be addressed by %s", base ? "virtual address" : "offset");
	return (struct target){.addr = base + address.offset, .key = cell->key};
}

uint64_t peers_pointer(struct worker_thread *thread, struct remote_address address)
{
	return await_extent(thread, address.extent)->pointer + address.offset;
}

void peers_await_last_effect(struct worker_thread *thread)
{
	pacing_await_partners(thread, MAX(thread->time, thread->step->call.last_effect + 1));
}
