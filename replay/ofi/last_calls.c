/* The call that never returned, or whose failure ended the program. Nothing needs its result. */
#include "interpose/api/ofi/info.h"
#include "replay/ofi/backend.h"

enum { FEW_OBJECTS = 4 };

static void ask_for_offers(const struct worker_thread *thread, const struct record *record)
{
	struct fi_info *offers = NULL;

	worker_require(record,
		       info_ask(as_getinfo(record), thread->step->details->info, false, &offers));
	fi_freeinfo(offers);
}

/* Every shape of a question starts with its object. */
static void ask_object(struct worker_thread *thread, const struct record *record)
{
	const struct object *object = object_find(thread, as_control(record)->object);
	bool has_name = object->kind == OBJECT_ENDPOINT || object->kind == OBJECT_PASSIVE;
	uint64_t answer[NAME_MAX_SIZE / sizeof(uint64_t)] = {0};
	size_t size = record->call == CALL_GETOPT ? sizeof(size_t) : sizeof(answer);

	if (record->call == CALL_GETNAME && has_name)
		fi_getname(object->fid, answer, &size);
	else if (record->call == CALL_GETPEER && object->kind == OBJECT_ENDPOINT)
		fi_getpeer((struct fid_ep *)object->fid, answer, &size);
	else if (record->call == CALL_GETOPT && has_name)
		fi_getopt(object->fid, FI_OPT_ENDPOINT, (int)as_control(record)->option, answer,
			  &size);
	else if (record->call == CALL_CQ_SIGNAL && object->kind == OBJECT_CQ)
		fi_cq_signal((struct fid_cq *)object->fid);
	else
		worker_refuse(record);
}

/* A worker may hold a few descriptors or contexts fewer than the program did. */
static void open_until_it_fails(struct worker_thread *thread, const struct record *record)
{
	for (int left = record_unfinished(record) ? 1 : FEW_OBJECTS; left--;)
		backend_call(thread);
}

void backend_fatal_call(struct worker_thread *thread)
{
	const struct record *record = thread->step->record;

	switch (call_table[record->call].action) {
	case ACTION_GETINFO:
		ask_for_offers(thread, record);
		break;
	case ACTION_REGISTER:
		regions_register_fatal(thread, as_region(record));
		break;
	case ACTION_OPEN:
		open_until_it_fails(thread, record);
		break;
	case ACTION_INSERT:
	case ACTION_REMOVE:
		addresses_change_any(thread, as_address(record));
		break;
	case ACTION_OWN_NAME:
	case ACTION_PEER_NAME:
	case ACTION_QUERY:
		ask_object(thread, record);
		break;
	default:
		backend_call(thread);
	}
}
