/* The two ends of a connection were set up with values that do not fit each other, or the port. */
#include "check/model/queues.h"
#include "check/rules/rules.h"
#include "check/verbs/diagnosis.h"
#include "format/names.h"

#include <inttypes.h>
#include <sys/param.h>

enum { PSN_MASK = 0xffffff };
/* In a request, this bit asks for the QP's own Q_Key. */
#define CONTROLLED_QKEY UINT32_C(0x80000000)

struct misfit {
	const struct object *qp, *peer;
	enum cause cause;
	struct phrase what, advice;
};

static bool found(struct misfit *misfit, enum cause cause, struct phrase what, struct phrase advice)
{
	misfit->cause = cause;
	misfit->what = what;
	misfit->advice = advice;
	return true;
}

static bool is_connected(const struct model *model, const struct object *qp)
{
	return qp_of(qp)->connected.process && qp_of(qp)->connected.time <= model->now;
}

static bool has_read(const struct model *model, const struct object *qp)
{
	return work_queue_of(qp)->first_read && work_queue_of(qp)->first_read <= model->now;
}

static struct phrase say_route(const struct route *route)
{
	return route->global ? phrase("GID %s", name_gid(route->gid).text)
			     : phrase("LID %" PRIu64, route->lid);
}

/* A QP that is connected to this one, whomever this one names. */
static const struct object *find_caller(const struct model *model, const struct object *qp)
{
	for (size_t i = 0; i < model_size(model); i++) {
		map_each(slot, &model->processes[i].objects) {
			const struct object *other = slot->value;

			if (qp_of(other) && work_queue_peer(other) == qp &&
			    other->closed > qp->opened.time)
				return other;
		}
	}
	return NULL;
}

/* Several QPs have had the name that it is connected to. */
static bool may_be_mistaken(const struct object *qp)
{
	const struct fabric_address *address = qp->endpoint->peer_address;

	return address && (address->rival || (address->wildcard && address->wildcard->ambiguous));
}

static bool misfit_in_names(const struct model *model, struct misfit *misfit)
{
	const struct object *qp = misfit->qp, *peer = misfit->peer, *astray = peer, *right = qp;

	if ((peer && work_queue_peer(peer) == qp) || may_be_mistaken(qp) ||
	    (peer && may_be_mistaken(peer)))
		return false;
	if (!peer) {
		right = misfit->peer = find_caller(model, qp);
		astray = qp;
	}
	if (!right || !is_connected(model, astray))
		return false;
	return found(misfit, CAUSE_WRONG_PEER,
		     phrase("QP 0x%" PRIx64 " is connected to QP 0x%" PRIx64
			    " at %s, and not to QP 0x%" PRIx64 ", which is connected to it",
			    qp_of(astray)->made.qpn, qp_of(astray)->settings.dest_qp,
			    say_route(&qp_of(astray)->route).text, qp_of(right)->made.qpn),
		     phrase("Connect QP 0x%" PRIx64 " with dest_qp_num 0x%" PRIx64
			    " and that QP's own address. Check what the two sides exchange, and "
			    "its byte order.",
			    qp_of(astray)->made.qpn, qp_of(right)->made.qpn));
}

/* The largest that both ports carry. */
static struct phrase advise_mtu(const struct misfit *misfit)
{
	const struct port_record *own = qp_port(misfit->qp), *other = qp_port(misfit->peer);
	uint64_t mtu = own && own->active_mtu && other && other->active_mtu
			       ? MIN(own->active_mtu, other->active_mtu)
			       : MIN(qp_of(misfit->qp)->settings.path_mtu,
				     qp_of(misfit->peer)->settings.path_mtu);

	return phrase("Set path_mtu to %s at both ends: exchange the ports' active_mtu, and take "
		      "the smaller.",
		      name_value(ROLE_MTU, mtu).text);
}

/* RoCE v1 takes any two GIDs, but the kernel need not refuse them for v2 either. */
static bool misfit_in_gids(struct misfit *misfit)
{
	const struct route *route = &qp_of(misfit->qp)->route;
	const struct port_record *port = qp_port(misfit->qp);
	const char *own = gid_family(route->own_gid), *other = gid_family(route->gid);

	if (!port || port->link_layer != VERBS_LINK_LAYER_ETHERNET || !own || !other ||
	    !strcmp(own, other))
		return false;
	return found(misfit, CAUSE_PATH_MIXES_FAMILIES,
		     phrase("the sender's GID %s is %s, and its dgid is %s",
			    name_gid(route->own_gid).text, own, other),
		     advise_gid(device_of(misfit->qp), port->port, route->own_gid, route->gid));
}

static bool misfit_in_mtu(struct misfit *misfit)
{
	const struct path_record *own = &qp_of(misfit->qp)->settings,
				 *other = &qp_of(misfit->peer)->settings;
	const struct port_record *port = qp_port(misfit->peer), *own_port = qp_port(misfit->qp);

	if (own_port && own_port->active_mtu && (!port || own_port->active_mtu < port->active_mtu))
		port = own_port;
	if (own->path_mtu != other->path_mtu)
		return found(
			misfit, CAUSE_MTU_DIFFERS,
			phrase("path_mtu is %" PRIu64 " at one end and %" PRIu64 " at the other",
			       verbs_mtu_bytes(own->path_mtu), verbs_mtu_bytes(other->path_mtu)),
			advise_mtu(misfit));
	if (port && port->active_mtu && own->path_mtu > port->active_mtu)
		return found(misfit, CAUSE_MTU_TOO_LARGE,
			     phrase("path_mtu is %" PRIu64
				    ", and the active MTU of the port is %" PRIu64,
				    verbs_mtu_bytes(own->path_mtu),
				    verbs_mtu_bytes(port->active_mtu)),
			     advise_mtu(misfit));
	return false;
}

static bool misfit_in_settings(const struct model *model, struct misfit *misfit,
			       const struct operation *operation)
{
	const struct qp *own = qp_of(misfit->qp), *other = qp_of(misfit->peer);
	uint64_t right = operation->action == ACTION_WRITE    ? VERBS_ACCESS_REMOTE_WRITE
			 : operation->action == ACTION_READ   ? VERBS_ACCESS_REMOTE_READ
			 : operation->action == ACTION_ATOMIC ? VERBS_ACCESS_REMOTE_ATOMIC
							      : 0;

	if (other->made.type !=
	    (own->made.type == VERBS_QPT_XRC_SEND ? VERBS_QPT_XRC_RECV : own->made.type))
		return found(misfit, CAUSE_TYPE_DIFFERS,
			     phrase("one end is %s and the other %s",
				    name_value(ROLE_QP_TYPE, own->made.type).text,
				    name_value(ROLE_QP_TYPE, other->made.type).text),
			     phrase("Create both QPs with qp_type %s.",
				    name_value(ROLE_QP_TYPE, own->made.type).text));
	if (misfit->qp->grant.reliable &&
	    (own->settings.sq_psn ^ other->settings.rq_psn) & PSN_MASK)
		return found(
			misfit, CAUSE_PSN_DIFFERS,
			phrase("sq_psn is 0x%" PRIx64 ", and the receiver's rq_psn is 0x%" PRIx64,
			       own->settings.sq_psn & PSN_MASK, other->settings.rq_psn & PSN_MASK),
			phrase("Set the receiver's rq_psn to 0x%" PRIx64
			       ": each end takes the other's sq_psn.",
			       own->settings.sq_psn & PSN_MASK));
	if (operation->failed && right & ~other->settings.rights)
		return found(misfit, CAUSE_TARGET_LACKS_RIGHT,
			     phrase("the target's qp_access_flags lack %s",
				    name_value(ROLE_RIGHTS, right).text),
			     phrase("Add %s to qp_access_flags where the target moves its QP to "
				    "IBV_QPS_INIT.",
				    name_value(ROLE_RIGHTS, right).text));
	if (has_read(model, misfit->qp) &&
	    own->settings.max_rd_atomic > other->settings.max_dest_rd_atomic)
		return found(misfit, CAUSE_READS_TOO_DEEP,
			     phrase("max_rd_atomic is %" PRIu64
				    ", and the target's max_dest_rd_atomic is %" PRIu64,
				    own->settings.max_rd_atomic,
				    other->settings.max_dest_rd_atomic),
			     phrase("Raise the target's max_dest_rd_atomic to %" PRIu64 "%s.",
				    own->settings.max_rd_atomic,
				    other->settings.max_dest_rd_atomic
					    ? phrase(", or lower max_rd_atomic to %" PRIu64,
						     other->settings.max_dest_rd_atomic)
						      .text
					    : ""));
	return ((operation->failed || operation->completed == NEVER) && misfit_in_gids(misfit)) ||
	       misfit_in_mtu(misfit);
}

static bool misfit_of_datagram(struct misfit *misfit, const struct operation *send)
{
	uint64_t qkey = send->key & CONTROLLED_QKEY ? qp_of(misfit->qp)->settings.qkey : send->key;

	misfit->peer = send->target;
	if (qp_of(misfit->peer) && qkey != qp_of(misfit->peer)->settings.qkey)
		return found(misfit, CAUSE_QKEY_DIFFERS,
			     phrase("the datagram has Q_Key 0x%" PRIx64
				    ", and its target has 0x%" PRIx64,
				    qkey, qp_of(misfit->peer)->settings.qkey),
			     phrase("Send with remote_qkey 0x%" PRIx64
				    ". A datagram with another Q_Key is dropped without an error.",
				    qp_of(misfit->peer)->settings.qkey));
	return false;
}

static bool find_misfit(const struct model *model, const struct operation *operation,
			struct misfit *misfit)
{
	const struct object *qp = operation->endpoint;

	*misfit = (struct misfit){.qp = qp, .peer = work_queue_peer(qp)};
	if (model->whole_until != NEVER &&
	    (!misfit->peer || !is_whole(misfit->peer->opened.process) ||
	     !is_whole(qp->opened.process)))
		return false;
	if (!qp->grant.connected)
		return misfit_of_datagram(misfit, operation);
	if (misfit_in_names(model, misfit))
		return true;
	if (!misfit->peer || misfit->peer->closed < operation->origin.time ||
	    (may_be_mistaken(qp) && work_queue_peer(misfit->peer) != qp))
		return false;
	if (is_connected(model, misfit->peer))
		return misfit_in_settings(model, misfit, operation);
	return found(misfit, CAUSE_NOT_CONNECTED,
		     phrase("the other end is in %s, and was never connected",
			    name_value(ROLE_QP_STATE, qp_of(misfit->peer)->settings.state).text),
		     phrase("Bring QP 0x%" PRIx64
			    " to IBV_QPS_RTR, and let its peer send only after it has heard so.",
			    qp_of(misfit->peer)->made.qpn));
}

static void tell_end(struct inquiry *inquiry, struct finding *finding, const struct object *qp)
{
	const struct qp *own = qp_of(qp);

	if (own->connected.process)
		finding_add(finding, "%s",
			    say_event(inquiry, &own->connected,
				      phrase("ibv_modify_qp connected QP 0x%" PRIx64
					     " on %s to QP 0x%" PRIx64 " at %s",
					     own->made.qpn, qp->grant.provider,
					     own->settings.dest_qp, say_route(&own->route).text)
					      .text)
				    .text);
}

/* The outcome is what became of the operation, or NULL if it went well. */
static void examine(struct inquiry *inquiry, const struct model *model,
		    const struct operation *operation, const char *outcome)
{
	struct misfit misfit;

	if (!find_misfit(model, operation, &misfit))
		return;

	struct claim claim = {misfit.cause, outcome ? SEVERITY_ERROR : SEVERITY_WARNING,
			      BLAME_APPLICATION, operation->origin.time,
			      .calls = {&operation->origin}};

	/* Where all went well, it explains nothing. */
	if (outcome) {
		claim.subjects[0] = subject_of_operation(operation);
		claim.subjects[1] = subject_of_work_queue(misfit.qp);
		claim.subjects[2] = subject_of_work_queue(misfit.peer);
	}

	struct finding *finding = report_add(inquiry->report, &claim);

	if (!finding)
		return;
	finding->summary =
		phrase("the QPs of %s and %s do not fit: %s",
		       say_process(inquiry, misfit.qp->opened.process).text,
		       say_process(inquiry, misfit.peer->opened.process).text, misfit.what.text);
	tell_end(inquiry, finding, misfit.qp);
	tell_end(inquiry, finding, misfit.peer);
	finding_add(finding, "%s; %s", say_post(inquiry, operation).text,
		    outcome ? outcome : "it went well all the same");
	finding->advice = misfit.advice;
}

/* These are the errors that a peer causes, or its silence. */
static bool comes_from_the_other_end(uint64_t status)
{
	return status == VERBS_WC_REM_INV_REQ_ERR || status == VERBS_WC_REM_ACCESS_ERR ||
	       status == VERBS_WC_REM_OP_ERR || status == VERBS_WC_RETRY_EXC_ERR ||
	       status == VERBS_WC_BAD_RESP_ERR;
}

/* Each connection is looked at once while it works: at its first transmit, or its first read. */
static bool comes_first(const struct operation *operation)
{
	const struct work_queue *queue = work_queue_of(operation->endpoint);

	return queue && operation->action != ACTION_RECEIVE &&
	       queue->last_completion <= queue->first_read;
}

static void examine_working(struct inquiry *inquiry, const struct model *model,
			    const struct operation *operation)
{
	const struct object *qp = operation->endpoint, *peer = work_queue_peer(qp);
	const struct qp *own = qp_of(qp);
	bool *examined =
		map_obtain(&inquiry->memory, subject_key(subject_of_work_queue(qp)), sizeof(bool));
	bool mutual = peer && work_queue_peer(peer) == qp;

	if (*examined)
		return;
	/* Until the first read, the read depth has played no part. */
	*examined = has_read(model, qp) || !mutual ||
		    own->settings.max_rd_atomic <= qp_of(peer)->settings.max_dest_rd_atomic;
	if (*examined && mutual)
		examine(inquiry, model, operation, NULL);
}

static void on_completed(void *self, const struct model *model, const struct operation *operation,
			 const struct completion *entry)
{
	if (!operation || !qp_of(operation->endpoint) || operation->action == ACTION_RECEIVE ||
	    !operation->endpoint->grant.reliable ||
	    is_explained(self, subject_of_operation(operation)))
		return;
	if (entry->failure && comes_from_the_other_end(as_wc(&entry->record->head)->status))
		examine(self, model, operation,
			phrase("it failed with %s", say_error(entry->record).text).text);
	else if (!entry->failure && !model->uncertainty)
		examine_working(self, model, operation);
}

static void examine_stuck(struct inquiry *inquiry, const struct model *model,
			  const struct object *qp)
{
	const struct object *queue = qp->endpoint->completions[SIDE_TRANSMIT];

	if (!queue || work_queue_is_down(qp) || is_explained(inquiry, subject_of_work_queue(qp)))
		return;
	list_each(operation, &work_queue_of(qp)->transmits, const struct operation, counted) {
		if (operation->signalled) {
			if (queue_waited(queue->queue, operation->origin.time) >= WAITING)
				examine(inquiry, model, operation, "it never completed");
			return;
		}
	}
}

static void examine_unarrived(struct inquiry *inquiry, const struct model *model,
			      const struct receive_queue *receive_queue)
{
	list_each(send, &receive_queue->sends, const struct operation, waiting) {
		const struct object *queue = send->target->endpoint->completions[SIDE_RECEIVE];

		if (qp_of(send->endpoint) && !work_queue_of(send->endpoint)->first_error.process &&
		    !is_explained(inquiry, subject_of_work_queue(send->endpoint)) &&
		    !send->failed && queue &&
		    queue_waited(queue->queue, send->origin.time) >= WAITING)
			examine(inquiry, model, send, "it never arrived");
	}
}

/* A receive needs INIT, and any other request RTS. */
static void examine_early_post(struct inquiry *inquiry, const struct object *qp)
{
	const struct qp_failures *failures = &qp_of(qp)->failures;
	const struct process *process = failures->post.process;
	uint64_t needed = call_table[failures->post.call].action == ACTION_RECEIVE ? VERBS_QPS_INIT
										   : VERBS_QPS_RTS;

	if (!process || failures->result != -EINVAL || failures->state_at_post >= needed ||
	    !is_whole(process) || !tape_ended_badly(process->tape) ||
	    process->last_success > failures->post.time || work_queue_of(qp)->last_completion)
		return;

	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){CAUSE_POSTED_TOO_EARLY, .blame = BLAME_APPLICATION,
				.time = failures->post.time,
				.key = key_of_origin(inquiry, &failures->post),
				.calls = {&failures->post},
				.subjects = {subject_of_work_queue(qp),
					     subject_of_work_queue(work_queue_peer(qp))}});

	if (!finding)
		return;
	finding->summary =
		phrase("%s of %s failed with EINVAL: its QP was still in %s",
		       call_table[failures->post.call].name, say_process(inquiry, process).text,
		       name_value(ROLE_QP_STATE, failures->state_at_post).text);
	finding_add(finding, "%s",
		    say_event(inquiry, &failures->post,
			      phrase("it posted to QP 0x%" PRIx64, qp_of(qp)->made.qpn).text)
			    .text);
	finding_add(finding, "%s %s", say_process(inquiry, process).text, say_ending(process).text);
	finding->advice = phrase("Move the QP to %s before this post.",
				 name_value(ROLE_QP_STATE, needed).text);
}

static bool did_harm(const struct report *report, const struct model *model,
		     const struct finding *warning)
{
	const struct process *processes = model->processes;

	vector_each(finding, &report->findings)
		if ((*finding)->cause == warning->cause && (*finding)->severity == SEVERITY_ERROR &&
		    processes[(*finding)->calls[AS_TRANSMIT].process].run ==
			    processes[warning->calls[AS_TRANSMIT].process].run)
			return true;
	return false;
}

/* Small requests may go well before a large one fails. */
static void withdraw_warnings(struct report *report, const struct model *model)
{
	for (size_t i = report->findings.count; i--;) {
		const struct finding *finding = report->findings.items[i];

		if (finding->kind == FINDING_QP_MISMATCH && finding->severity == SEVERITY_WARNING &&
		    did_harm(report, model, finding))
			report_remove(report, i);
	}
}

static void on_finished(void *self, const struct model *model)
{
	for (size_t i = 0; i < model_size(model); i++) {
		map_each(slot, &model->processes[i].objects) {
			const struct object *object = slot->value;

			if (qp_of(object)) {
				examine_early_post(self, object);
				examine_stuck(self, model, object);
			}
			if (object->kind == KIND_ENDPOINT && object->grant.device)
				examine_unarrived(self, model,
						  &object->endpoint->own_receive_queue);
		}
	}
	withdraw_warnings(((struct inquiry *)self)->report, model);
}

const struct rule qp_mismatch_rule = {
	.on = {.follows = comes_first, .completed = on_completed, .finished = on_finished}};
