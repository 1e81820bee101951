/* Hands each call to the part that takes it. */
#include "replay/ofi/backend.h"

static void change_counter(struct worker_thread *thread, const struct control_record *record)
{
	struct object *object = object_find(thread, record->object);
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
	backend_poll(object, CALL_CNTR_READ, 0);
}

void backend_call(struct worker_thread *thread)
{
	const struct record *record = thread->step->record;

	addresses_catch_up();
	switch (call_table[record->call].action) {
	case ACTION_OPEN:
		objects_open(thread, as_open(record));
		break;
	case ACTION_REGISTER:
		regions_register(thread, as_region(record));
		break;
	case ACTION_BIND:
		objects_bind(thread, as_control(record));
		break;
	case ACTION_CONTROL:
		objects_control(thread, as_control(record));
		break;
	case ACTION_CLOSE:
		objects_close(thread, as_control(record));
		break;
	case ACTION_INSERT:
		addresses_insert(thread, as_address(record));
		break;
	case ACTION_REMOVE:
		addresses_remove(thread, as_address(record));
		break;
	case ACTION_CONNECTION:
		connections_call(thread, as_address(record));
		break;
	case ACTION_COUNTER:
		change_counter(thread, as_control(record));
		break;
	case ACTION_CANCEL:
		posts_cancel(thread, as_control(record));
		break;
	default:
		worker_refuse(record);
	}
}

bool backend_has_unawaited(void)
{
	return queues_have_unawaited() || posts_have_unawaited();
}
