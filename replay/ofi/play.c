/* Hands each step to the part that takes it. */
#include "interpose/api/ofi/info.h"
#include "replay/ofi/backend.h"

static void change_counter(struct player *player, const struct control_record *record)
{
	struct object *object = object_find(player, record->object);
	struct fid_cntr *counter = (struct fid_cntr *)object->fid;

	if (object->kind != OBJECT_COUNTER)
		return;
	if (record->head.call == CALL_CNTR_ADD)
		fi_cntr_add(counter, record->value);
	else if (record->head.call == CALL_CNTR_SET)
		fi_cntr_set(counter, record->value);
	else if (record->head.call == CALL_CNTR_ADDERR)
		fi_cntr_adderr(counter, record->value);
	else
		fi_cntr_seterr(counter, record->value);
	queues_poll(object, CALL_CNTR_READ, 0);
}

enum { FEW_OBJECTS = 4 };

static void play_setup(struct player *player, const struct record *record)
{
	switch (call_table[record->call].action) {
	case ACTION_OPEN:
		objects_open(player, as_open(record));
		break;
	case ACTION_REGISTER:
		regions_register(player, as_region(record));
		break;
	case ACTION_BIND:
		objects_bind(player, as_control(record));
		break;
	case ACTION_CONTROL:
		objects_control(player, as_control(record));
		break;
	case ACTION_CLOSE:
		objects_close(player, as_control(record));
		break;
	case ACTION_INSERT:
		addresses_insert(player, as_address(record));
		break;
	case ACTION_REMOVE:
		addresses_remove(player, as_address(record));
		break;
	case ACTION_CONNECTION:
		connections_play(player, as_address(record));
		break;
	case ACTION_COUNTER:
		change_counter(player, as_control(record));
		break;
	default:
		break;
	}
}

void backend_play(struct player *player, const struct record *record)
{
	addresses_catch_up();
	switch (call_table[record->call].action) {
	case ACTION_SEND:
	case ACTION_RECEIVE:
	case ACTION_WRITE:
	case ACTION_READ:
	case ACTION_ATOMIC:
		posts_play(player, as_post(record));
		break;
	case ACTION_CANCEL:
		posts_cancel(player, as_control(record));
		break;
	case ACTION_POLL:
		queues_play_poll(player, as_poll(record));
		break;
	case ACTION_COMPLETION:
		queues_await(player, as_completion(record));
		break;
	case ACTION_EVENT:
		connections_await(player, as_event(record));
		break;
	default:
		/* A set-up call that failed left nothing behind that later calls could need. */
		if (record->result < 0)
			break;
		play_setup(player, record);
		break;
	}
}

void backend_retry(struct player *player, const struct record *record)
{
	struct fi_info *offers = NULL;
	struct fid_mr *mr;

	if (record->call == CALL_GETINFO) {
		worker_require(record,
			       info_ask(as_getinfo(record), player->details.info, false, &offers));
		fi_freeinfo(offers);
	} else if (call_table[record->call].action == ACTION_REGISTER) {
		const struct object *domain = object_find(player, as_region(record)->parent);
		struct iovec memory = worker_reserve(player, as_region(record));

		if (domain->kind == OBJECT_DOMAIN)
			worker_require(record,
				       fi_mr_reg((struct fid_domain *)domain->fid, memory.iov_base,
						 memory.iov_len, as_region(record)->access, 0,
						 regions_fresh_key(), 0, &mr, NULL));
	} else {
		/* A worker may hold a few descriptors or contexts fewer than the program did. */
		for (int left = call_table[record->call].action == ACTION_OPEN ? FEW_OBJECTS : 1;
		     left--;)
			play_setup(player, record);
	}
}

bool backend_holds_surprises(void)
{
	return queues_hold_surprises() || posts_hold_surprises();
}
