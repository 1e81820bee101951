#include "check/verbs/diagnosis.h"

#include "format/names.h"

static bool diagnose_rights(const struct memory_record *record, struct diagnosis *diagnosis)
{
	uint64_t writing =
		record->rights & (VERBS_ACCESS_REMOTE_WRITE | VERBS_ACCESS_REMOTE_ATOMIC);

	if (record->head.result != -EINVAL || !writing || record->rights & VERBS_ACCESS_LOCAL_WRITE)
		return false;
	*diagnosis = (struct diagnosis){
		CAUSE_BAD_VALUE,
		BLAME_APPLICATION,
		phrase("%s needs IBV_ACCESS_LOCAL_WRITE too",
		       name_value(ROLE_RIGHTS, writing).text),
		{phrase("access is %s", name_value(ROLE_RIGHTS, record->rights).text)},
		.advice = phrase("Add IBV_ACCESS_LOCAL_WRITE to the access flags.")};
	return true;
}

/* The object on which the call was made. Every shape starts with an object and its parent. */
static const struct object *subject_of(const struct failed_call *failure)
{
	const struct record *record = failure->record;
	enum action action = call_table[record->call].action;
	bool makes = action == ACTION_OPEN || action == ACTION_REGISTER;

	return map_get(&failure->origin.process->objects,
		       makes ? as_open(record)->parent : as_open(record)->object);
}

void verbs_diagnose(const struct failed_call *failure, struct diagnosis *diagnosis)
{
	const struct record *record = failure->record;
	const struct object *subject = subject_of(failure);
	const struct qp *qp = record->call == CALL_IBV_MODIFY_QP ? qp_of(subject) : NULL;

	if (record->call == CALL_IBV_GET_DEVICE_LIST)
		*diagnosis = (struct diagnosis){
			CAUSE_NO_DEVICE, BLAME_SYSTEM, phrase("the node has no RDMA device"),
			.advice =
				phrase("Run on a node where ibv_devices lists one. A container "
				       "needs /dev/infiniband and the device's provider library.")};
	if (!subject || !device_of(subject) ||
	    (qp && diagnose_transition(as_path(record), qp, diagnosis)) ||
	    (call_table[record->call].shape == SHAPE_memory &&
	     diagnose_rights(as_memory(record), diagnosis)))
		return;
	if ((record->call == CALL_IBV_CREATE_AH || (qp && as_path(record)->mask & VERBS_QP_AV)) &&
	    diagnose_route(as_path(record), device_of(subject), diagnosis))
		return;
	diagnose_limits(failure, subject, diagnosis);
}
