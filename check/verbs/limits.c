/* Values that are over a limit of the device or its port, or that their field cannot have. */
#include "check/verbs/diagnosis.h"
#include "format/names.h"

#include <inttypes.h>

/* Where a bound comes from. */
enum bound_source { OF_DEVICE, OF_PORT, OF_FIELD };

struct bound {
	enum call call;
	unsigned mask; /* of ibv_modify_qp, which must have this bit */
	size_t field;
	const char *name;
	unsigned least;
	enum bound_source source;
	size_t limit; /* where it stands in the record of its source; or itself, for a field */
	const char *limit_name;
	bool counts; /* the limit is a number of entries, and the value an index */
};

/* clang-format off */
#define AT(shape, field) offsetof(struct shape##_record, field)
#define DEVICE(field, name) OF_DEVICE, AT(device, field), name
#define CREATE_QP(field) CALL_IBV_CREATE_QP, 0, AT(pair, field), "cap." #field
#define MODIFY(bit, field, name) CALL_IBV_MODIFY_QP, VERBS_QP_##bit, AT(path, field), name

static const struct bound bounds[] = {
	{CREATE_QP(max_send_wr), 0, DEVICE(max_qp_wr, "max_qp_wr"), false},
	{CREATE_QP(max_recv_wr), 0, DEVICE(max_qp_wr, "max_qp_wr"), false},
	{CREATE_QP(max_send_sge), 0, DEVICE(max_sge, "max_sge"), false},
	{CREATE_QP(max_recv_sge), 0, DEVICE(max_sge, "max_sge"), false},
	{CALL_IBV_CREATE_CQ, 0, AT(open, size), "cqe", 1, DEVICE(max_cqe, "max_cqe"), false},
	{CALL_IBV_CREATE_CQ, 0, AT(open, comp_vector), "comp_vector", 0, DEVICE(comp_vectors, "num_comp_vectors"), true},
	{CALL_IBV_RESIZE_CQ, 0, AT(control, value), "cqe", 1, DEVICE(max_cqe, "max_cqe"), false},
	{CALL_IBV_CREATE_SRQ, 0, AT(open, size), "max_wr", 1, DEVICE(max_srq_wr, "max_srq_wr"), false},
	{CALL_IBV_CREATE_SRQ, 0, AT(open, max_sge), "max_sge", 0, DEVICE(max_srq_sge, "max_srq_sge"), false},
	{CALL_IBV_MODIFY_SRQ, 0, AT(control, value), "max_wr", 0, DEVICE(max_srq_wr, "max_srq_wr"), false},
	{CALL_IBV_REG_MR, 0, AT(memory, len), "length", 1, DEVICE(max_mr_size, "max_mr_size"), false},
	{CALL_IBV_CREATE_AH, 0, AT(path, port), "port_num", 1, DEVICE(ports, "phys_port_cnt"), false},
	{MODIFY(PORT, port, "port_num"), 1, DEVICE(ports, "phys_port_cnt"), false},
	{MODIFY(AV, port, "ah_attr.port_num"), 1, DEVICE(ports, "phys_port_cnt"), false},
	{MODIFY(MAX_QP_RD_ATOMIC, max_rd_atomic, "max_rd_atomic"), 0, DEVICE(max_qp_init_rd_atom, "max_qp_init_rd_atom"), false},
	{MODIFY(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, "max_dest_rd_atomic"), 0, DEVICE(max_qp_rd_atom, "max_qp_rd_atom"), false},
	{MODIFY(PKEY_INDEX, pkey_index, "pkey_index"), 0, OF_PORT, AT(port, pkey_tbl_len), "pkey_tbl_len", true},
	{MODIFY(TIMEOUT, timeout, "timeout"), 0, OF_FIELD, 31, NULL, false},
	{MODIFY(RETRY_CNT, retry_cnt, "retry_cnt"), 0, OF_FIELD, 7, NULL, false},
	{MODIFY(RNR_RETRY, rnr_retry, "rnr_retry"), 0, OF_FIELD, 7, NULL, false},
	{MODIFY(MIN_RNR_TIMER, min_rnr_timer, "min_rnr_timer"), 0, OF_FIELD, 31, NULL, false},
};
/* clang-format on */

/* The call whose bounds hold for this one too. */
static enum call plain_form_of(enum call call)
{
	if (call == CALL_IBV_CREATE_QP_EX)
		return CALL_IBV_CREATE_QP;
	if (call == CALL_IBV_CREATE_CQ_EX)
		return CALL_IBV_CREATE_CQ;
	if (call == CALL_IBV_CREATE_SRQ_EX)
		return CALL_IBV_CREATE_SRQ;
	return call_table[call].action == ACTION_REGISTER ? CALL_IBV_REG_MR : call;
}

static bool applies(const struct bound *bound, const struct record *record)
{
	if (bound->call != plain_form_of(record->call))
		return false;
	/* A QP with an SRQ has no receive queue, whatever it asks for. */
	if (bound->call == CALL_IBV_CREATE_QP && as_pair(record)->srq)
		return bound->field != AT(pair, max_recv_wr) &&
		       bound->field != AT(pair, max_recv_sge);
	return !bound->mask || as_path(record)->mask & bound->mask;
}

/* The port that a change of a QP names, or else the one that it has. */
static const struct port_record *port_for(const struct path_record *path, const struct object *qp)
{
	return path->mask & VERBS_QP_PORT || !qp_of(qp) ? port_of(device_of(qp), path->port)
							: qp_port(qp);
}

/* Zero if the tape does not have it. */
static uint64_t limit_of(const struct bound *bound, const struct record *record,
			 const struct object *subject)
{
	if (bound->source == OF_FIELD)
		return bound->limit;

	const void *source = bound->source == OF_DEVICE ? (const void *)&device_of(subject)->limits
							: port_for(as_path(record), subject);

	return source ? record_words(source)[bound->limit / sizeof(uint64_t)] : 0;
}

static bool breaks(const struct bound *bound, const struct record *record,
		   const struct object *subject, struct diagnosis *diagnosis)
{
	uint64_t value = record_words(record)[bound->field / sizeof(uint64_t)];
	uint64_t limit = limit_of(bound, record, subject), most = limit - bound->counts;
	const char *owner = bound->source == OF_PORT ? "port" : "device";

	if (!limit || (value >= bound->least && value <= most))
		return false;
	*diagnosis = (struct diagnosis){CAUSE_BAD_VALUE,
					BLAME_APPLICATION,
					phrase("%s is %" PRIu64 ", and must be from %u to %" PRIu64,
					       bound->name, value, bound->least, most),
					{phrase("the device is %s", subject->grant.device_name)},
					.advice = phrase("Give %s a value from %u to %" PRIu64 ".",
							 bound->name, bound->least, most)};
	if (bound->source == OF_FIELD || value < bound->least)
		return true;
	diagnosis->cause = CAUSE_OVER_LIMIT;
	diagnosis->reason =
		phrase("%s %" PRIu64 " is %s the %s's %s of %" PRIu64, bound->name, value,
		       bound->counts ? "not below" : "over", owner, bound->limit_name, limit);
	diagnosis->advice = phrase(
		"Lower %s from %" PRIu64 " to %" PRIu64
		" or less. Limits differ between devices, so take this one from the local %s's %s.",
		bound->name, value, most, owner, bound->limit_name);
	return true;
}

static bool diagnose_mtu(const struct path_record *path, const struct object *qp,
			 struct diagnosis *diagnosis)
{
	const struct port_record *port = port_for(path, qp);
	uint64_t active = port ? port->active_mtu : 0;
	struct phrase fitting = name_value(ROLE_MTU, active ? active : VERBS_MTU_1024);

	if (!verbs_mtu_bytes(path->path_mtu))
		*diagnosis = (struct diagnosis){
			CAUSE_BAD_VALUE, BLAME_APPLICATION,
			phrase("path_mtu is %" PRIu64 ", which is no value of enum ibv_mtu",
			       path->path_mtu),
			.advice = phrase(
				"Give path_mtu a constant such as %s, and not a number of bytes.",
				fitting.text)};
	else if (active && path->path_mtu > active)
		*diagnosis = (struct diagnosis){
			CAUSE_OVER_LIMIT, BLAME_APPLICATION,
			phrase("path_mtu %" PRIu64 " is over the port's active MTU of %" PRIu64,
			       verbs_mtu_bytes(path->path_mtu), verbs_mtu_bytes(active)),
			.advice = phrase("Lower path_mtu to %s or less at both ends, or raise the "
					 "MTU of the link.",
					 fitting.text)};
	else
		return false;
	diagnosis->evidence[0] = phrase("the device is %s", qp->grant.device_name);
	return true;
}

static bool diagnose_qp_count(const struct failed_call *failure, const struct object *subject,
			      struct diagnosis *diagnosis)
{
	uint64_t open = 0, most = device_of(subject)->limits.max_qp;

	map_each(slot, &failure->origin.process->objects) {
		const struct object *object = slot->value;

		open += qp_of(object) && object->grant.device == subject->grant.device &&
			object->opened.time <= failure->origin.time &&
			object_alive(object, failure->origin.time);
	}
	if (!most || open < most)
		return false;
	*diagnosis = (struct diagnosis){
		CAUSE_OVER_LIMIT,
		BLAME_APPLICATION,
		phrase("it has as many QPs as the device's max_qp of %" PRIu64, most),
		{phrase("the device is %s", subject->grant.device_name)},
		.advice = phrase("Keep fewer than %" PRIu64
				 " QPs: destroy those that are done, or connect on demand.",
				 most)};
	return true;
}

bool diagnose_limits(const struct failed_call *failure, const struct object *subject,
		     struct diagnosis *diagnosis)
{
	const struct record *record = failure->record;

	if (record->result != -EINVAL && record->result != -ENOMEM)
		return false;
	for (const struct bound *bound = bounds; bound < bounds + countof(bounds); bound++)
		if (applies(bound, record) && breaks(bound, record, subject, diagnosis))
			return true;
	if (record->call == CALL_IBV_MODIFY_QP && as_path(record)->mask & VERBS_QP_PATH_MTU)
		return diagnose_mtu(as_path(record), subject, diagnosis);
	if (plain_form_of(record->call) != CALL_IBV_CREATE_QP)
		return false;
	/* No query gives this limit, so it stays a suspect. */
	if (record->result == -EINVAL && as_pair(record)->max_inline_data)
		diagnosis->advice = phrase(
			"The sizes are within the limits that the device reports, but it reports "
			"none for inline data. Try a cap.max_inline_data below %" PRIu64 ".",
			as_pair(record)->max_inline_data);
	return diagnose_qp_count(failure, subject, diagnosis);
}
