/* Address vectors. A call with several addresses leaves a record for each. */
#include "interpose/ofi/call.h"
#include "interpose/ofi/names.h"
#include "runtime/system.h"

#include <sys/param.h>

struct insertion {
	struct shadow *av;
	const char *names; /* NULL when the provider resolved them */
	size_t count;
	const fi_addr_t *peers;
};

static struct address_record *begin(struct call_in_progress *call, struct caller caller,
				    enum call id, const struct shadow *av, uint64_t flags)
{
	struct address_record *record = call_address(call, caller, id, av);

	record->peer = PEER_ANY;
	record->flags = flags;
	return record;
}

/* The call's own record takes the first address, and a copy of the one before each of the rest. */
static void record_address(struct call_in_progress *call, const struct shadow *av, size_t index,
			   fi_addr_t peer, struct bytes name)
{
	struct address_record *record = (struct address_record *)call->record;

	if (index) {
		struct address_record previous = *record;

		record = thread_reserve(call->thread, previous.head.size);
		*record = previous;
		record->head.time = clock_ticks();
		record->name = 0;
		call->record = &record->head;
	}
	record->index = index;
	record->peer = peer;
	address_set_name(record, av, name);
	if (index)
		call_publish(call);
}

static struct bytes look_up(const struct shadow *av, fi_addr_t peer, unsigned char *name)
{
	PRESERVE_CALLER_STATE;
	size_t size = NAME_ROOM;

	if (peer == FI_ADDR_NOTAVAIL ||
	    av->real.av->lookup((struct fid_av *)av->fid, peer, name, &size))
		return (struct bytes){0};
	return name_given(av, name, NAME_ROOM, size);
}

static int end_insertion(struct call_in_progress *call, int result, struct insertion insertion)
{
	struct shadow *av = insertion.av;
	bool asynchronous = !result && insertion.peers;

	call_returned(call, result);
	for (size_t i = 0; call->thread && (result > 0 || asynchronous) && i < insertion.count;
	     i++) {
		fi_addr_t peer =
			av_indexes_take(&av->indexes, insertion.peers ? &insertion.peers[i] : NULL);
		struct bytes name = name_take(av, &insertion.names);

		record_address(call, av, i, peer,
			       name.size ? name : look_up(av, peer, call->thread->piece));
	}
	call_leave(call);
	return result;
}

static int wrap_insert(struct fid_av *av, const void *names, size_t count, fi_addr_t *peers,
		       uint64_t flags, void *context)
{
	struct shadow *shadow = shadow_of(av);
	struct call_in_progress call;

	begin(&call, CALLER, CALL_AV_INSERT, shadow, flags);
	return end_insertion(&call,
			     shadow->real.av->insert(av, names, count, peers, flags, context),
			     (struct insertion){shadow, names, count, peers});
}

static int wrap_insertsvc(struct fid_av *av, const char *node, const char *service, fi_addr_t *peer,
			  uint64_t flags, void *context)
{
	struct shadow *shadow = shadow_of(av);
	struct call_in_progress call;

	begin(&call, CALLER, CALL_AV_INSERTSVC, shadow, flags);
	return end_insertion(&call,
			     shadow->real.av->insertsvc(av, node, service, peer, flags, context),
			     (struct insertion){shadow, NULL, 1, peer});
}

static int wrap_insertsym(struct fid_av *av, const char *node, size_t nodes, const char *service,
			  size_t services, fi_addr_t *peers, uint64_t flags, void *context)
{
	struct shadow *shadow = shadow_of(av);
	struct call_in_progress call;

	begin(&call, CALLER, CALL_AV_INSERTSYM, shadow, flags);
	return end_insertion(&call,
			     shadow->real.av->insertsym(av, node, nodes, service, services, peers,
							flags, context),
			     (struct insertion){shadow, NULL, nodes * services, peers});
}

static int wrap_remove(struct fid_av *av, fi_addr_t *peers, size_t count, uint64_t flags)
{
	struct shadow *shadow = shadow_of(av);
	struct call_in_progress call;

	begin(&call, CALLER, CALL_AV_REMOVE, shadow, flags);

	int result = (int)call_returned(&call, shadow->real.av->remove(av, peers, count, flags));

	for (size_t i = 0; call.thread && !result && peers && i < count; i++) {
		av_indexes_give_back(&shadow->indexes, peers[i]);
		record_address(&call, shadow, i, peers[i], (struct bytes){0});
	}
	call_leave(&call);
	return result;
}

static int wrap_lookup(struct fid_av *av, fi_addr_t peer, void *name, size_t *size)
{
	struct shadow *shadow = shadow_of(av);
	size_t room = size ? *size : 0;
	struct call_in_progress call;

	begin(&call, CALLER, CALL_AV_LOOKUP, shadow, 0)->peer = peer;

	int result = (int)call_returned(&call, shadow->real.av->lookup(av, peer, name, size));

	if (call.thread && !result && size)
		record_address(&call, shadow, 0, peer, (struct bytes){name, MIN(*size, room)});
	call_leave(&call);
	return result;
}

static int wrap_av_set(struct fid_av *av, struct fi_av_set_attr *attr, struct fid_av_set **set,
		       void *context)
{
	struct call_in_progress call;

	call_control(&call, CALLER, CALL_AV_SET, shadow_of(av), 0);
	return call_end(&call, shadow_of(av)->real.av->av_set(av, attr, set, context));
}

const struct fi_ops_av av_wrappers = {
	.size = sizeof(struct fi_ops_av),
	.insert = wrap_insert,
	.insertsvc = wrap_insertsvc,
	.insertsym = wrap_insertsym,
	.remove = wrap_remove,
	.lookup = wrap_lookup,
	.straddr = PASSED_THROUGH,
	.av_set = wrap_av_set,
#if FI_MAJOR_VERSION > 1
	.insert_auth_key = PASSED_THROUGH,
	.lookup_auth_key = PASSED_THROUGH,
	.set_user_id = PASSED_THROUGH,
#endif
};
