/* The two ends of a connection were set up with values that do not fit each other, or the port. */
#include "check/model/matching.h"
#include "check/model/pairs.h"
#include "check/model/queues.h"
#include "check/rules/rules.h"
#include "format/names.h"

#include <inttypes.h>

enum { PSN_MASK = 0xffffff, MAX_TRIED = 4096 };
/* In a request, this bit asks for the QP's own Q_Key. */
#define CONTROLLED_QKEY UINT32_C(0x80000000)

struct misfit {
	const struct object *qp, *peer;
	struct phrase what;
	const char *advice;
};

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

			if (pair_of(other) && pair_peer(other) == qp &&
			    other->closed > qp->opened.time)
				return other;
		}
	}
	return NULL;
}

static bool misfit_in_names(const struct model *model, struct misfit *misfit)
{
	const struct object *qp = misfit->qp, *peer = misfit->peer, *astray = peer, *right = qp;

	if (peer && pair_peer(peer) == qp)
		return false;
	if (!peer) {
		right = misfit->peer = find_caller(model, qp);
		astray = qp;
	}
	if (!right || !pair_of(astray)->connected.process)
		return false;
	misfit->what = phrase("QP 0x%" PRIx64 " is connected to QP 0x%" PRIx64
			      " at %s, and not to QP 0x%" PRIx64 ", which is connected to it",
			      pair_of(astray)->made.qpn, pair_of(astray)->settings.dest_qp,
			      say_route(&pair_of(astray)->route).text, pair_of(right)->made.qpn);
	misfit->advice = "Check the QP number, LID and GID that the two sides exchange.";
	return true;
}

static bool misfit_in_mtu(struct misfit *misfit)
{
	const struct path_record *own = &pair_of(misfit->qp)->settings,
				 *other = &pair_of(misfit->peer)->settings;
	const struct port_record *port = pair_port(misfit->peer);

	if (own->path_mtu != other->path_mtu)
		misfit->what =
			phrase("path_mtu is %" PRIu64 " at one end and %" PRIu64 " at the other",
			       verbs_mtu_bytes(own->path_mtu), verbs_mtu_bytes(other->path_mtu));
	else if (port && port->active_mtu && own->path_mtu > port->active_mtu)
		misfit->what = phrase(
			"path_mtu is %" PRIu64 ", and the active MTU of the port is %" PRIu64,
			verbs_mtu_bytes(own->path_mtu), verbs_mtu_bytes(port->active_mtu));
	misfit->advice = "Give both ends the smaller of the two ports' active MTUs.";
	return misfit->what.text[0];
}

static bool misfit_in_settings(struct misfit *misfit, const struct operation *operation)
{
	const struct pair *own = pair_of(misfit->qp), *other = pair_of(misfit->peer);
	uint64_t right = operation->action == ACTION_WRITE    ? VERBS_ACCESS_REMOTE_WRITE
			 : operation->action == ACTION_READ   ? VERBS_ACCESS_REMOTE_READ
			 : operation->action == ACTION_ATOMIC ? VERBS_ACCESS_REMOTE_ATOMIC
							      : 0;

	misfit->advice = "Make the values given to ibv_modify_qp agree at the two ends.";
	if (own->made.type != other->made.type)
		misfit->what = phrase("one end is %s and the other %s",
				      name_value(ROLE_QP_TYPE, own->made.type).text,
				      name_value(ROLE_QP_TYPE, other->made.type).text);
	else if (misfit->qp->grant.reliable &&
		 (own->settings.sq_psn ^ other->settings.rq_psn) & PSN_MASK)
		misfit->what =
			phrase("sq_psn is 0x%" PRIx64 ", and the receiver's rq_psn is 0x%" PRIx64,
			       own->settings.sq_psn & PSN_MASK, other->settings.rq_psn & PSN_MASK);
	else if (operation->failed && right & ~other->settings.rights)
		misfit->what = phrase("the target's qp_access_flags lack %s",
				      name_value(ROLE_RIGHTS, right).text);
	else if (own->reads && own->settings.max_rd_atomic > other->settings.max_dest_rd_atomic)
		misfit->what =
			phrase("max_rd_atomic is %" PRIu64
			       ", and the target's max_dest_rd_atomic is %" PRIu64,
			       own->settings.max_rd_atomic, other->settings.max_dest_rd_atomic);
	return misfit->what.text[0] || misfit_in_mtu(misfit);
}

static bool misfit_of_datagram(struct misfit *misfit, const struct operation *send)
{
	uint64_t qkey =
		send->key & CONTROLLED_QKEY ? pair_of(misfit->qp)->settings.qkey : send->key;

	misfit->peer = send->target;
	misfit->advice = "A datagram with another Q_Key is dropped without an error.";
	if (pair_of(misfit->peer) && qkey != pair_of(misfit->peer)->settings.qkey)
		misfit->what = phrase("the datagram has Q_Key 0x%" PRIx64
				      ", and its target has 0x%" PRIx64,
				      qkey, pair_of(misfit->peer)->settings.qkey);
	return misfit->what.text[0];
}

static bool find_misfit(const struct model *model, const struct operation *operation,
			struct misfit *misfit)
{
	const struct object *qp = operation->endpoint;

	*misfit = (struct misfit){qp, pair_peer(qp), {{0}}, NULL};
	if (model->whole_until != NEVER &&
	    (!misfit->peer || !is_whole(misfit->peer->opened.process) ||
	     !is_whole(qp->opened.process)))
		return false;
	if (!qp->grant.connected)
		return misfit_of_datagram(misfit, operation);
	if (misfit_in_names(model, misfit))
		return true;
	if (!misfit->peer || misfit->peer->closed < operation->origin.time)
		return false;
	if (pair_of(misfit->peer)->connected.process)
		return misfit_in_settings(misfit, operation);
	misfit->what =
		phrase("the other end is in %s, and was never connected",
		       name_value(ROLE_QP_STATE, pair_of(misfit->peer)->settings.state).text);
	misfit->advice = "Bring both QPs to IBV_QPS_RTR before either sends.";
	return true;
}

static void tell_end(struct inquiry *inquiry, struct finding *finding, const struct object *qp)
{
	const struct pair *pair = pair_of(qp);

	if (pair->connected.process)
		finding_add(finding, "%s",
			    say_event(inquiry, &pair->connected,
				      phrase("ibv_modify_qp connected QP 0x%" PRIx64
					     " on %s to QP 0x%" PRIx64 " at %s",
					     pair->made.qpn, qp->grant.provider,
					     pair->settings.dest_qp, say_route(&pair->route).text)
					      .text)
				    .text);
}

/* The outcome is what became of the operation, or NULL if it went well. */
static void examine(struct inquiry *inquiry, const struct model *model, struct operation *operation,
		    const char *outcome)
{
	struct misfit misfit;

	if (!find_misfit(model, operation, &misfit))
		return;
	if (outcome)
		operation->accused = pair_of(misfit.qp)->accused = pair_of(misfit.peer)->accused =
			true;

	struct finding *finding =
		report_add(inquiry->report, FINDING_QP_MISMATCH, (uintptr_t)misfit.advice,
			   outcome ? SEVERITY_ERROR : SEVERITY_WARNING, BLAME_APPLICATION,
			   operation->origin.time);

	if (!finding)
		return;
	finding->waited = outcome;
	finding->summary =
		phrase("the QPs of %s and %s do not fit: %s",
		       say_process(inquiry, misfit.qp->opened.process).text,
		       say_process(inquiry, misfit.peer->opened.process).text, misfit.what.text);
	tell_end(inquiry, finding, misfit.qp);
	tell_end(inquiry, finding, misfit.peer);
	finding_add(finding, "%s; %s", say_post(inquiry, operation).text,
		    outcome ? outcome : "it went well all the same");
	finding->advice = phrase("%s", misfit.advice);
}

/* These are the errors that a peer causes, or its silence. */
static bool comes_from_the_other_end(uint64_t status)
{
	return status == VERBS_WC_REM_INV_REQ_ERR || status == VERBS_WC_REM_ACCESS_ERR ||
	       status == VERBS_WC_REM_OP_ERR || status == VERBS_WC_RETRY_EXC_ERR ||
	       status == VERBS_WC_BAD_RESP_ERR;
}

static void on_completed(void *self, struct model *model, struct operation *operation,
			 const struct completion_record *entry)
{
	struct pair *pair = operation ? pair_of(operation->endpoint) : NULL;

	if (!pair || operation->action == ACTION_RECEIVE || operation->accused ||
	    !operation->endpoint->grant.reliable)
		return;
	if (entry->err && comes_from_the_other_end(as_wc(&entry->head)->status)) {
		examine(self, model, operation,
			phrase("it failed with %s", say_error(entry).text).text);
	} else if (!entry->err && !pair->examined && !model->uncertainty) {
		const struct object *peer = pair_peer(operation->endpoint);

		/* Until the first read, the read depth has played no part. */
		pair->examined =
			pair->reads || !peer || pair_peer(peer) != operation->endpoint ||
			pair->settings.max_rd_atomic <= pair_of(peer)->settings.max_dest_rd_atomic;
		if (pair->examined && peer && pair_peer(peer) == operation->endpoint)
			examine(self, model, operation, NULL);
	}
}

static void examine_stuck(struct inquiry *inquiry, const struct model *model,
			  const struct object *qp)
{
	const struct object *queue = qp->endpoint->completions[SIDE_TRANSMIT];

	if (!queue || pair_is_down(qp) || pair_of(qp)->accused)
		return;
	list_each(operation, &pair_of(qp)->transmits, struct operation, counted) {
		if (operation->signalled) {
			if (queue_waited(queue->queue, operation->origin.time) >= WAITING)
				examine(inquiry, model, operation, "it never completed");
			return;
		}
	}
}

static void examine_unarrived(struct inquiry *inquiry, const struct model *model,
			      const struct mailbox *mailbox)
{
	unsigned left = MAX_TRIED;

	list_each(send, &mailbox->sends, struct operation, waiting) {
		const struct object *queue = send->target->endpoint->completions[SIDE_RECEIVE];

		if (!left--)
			break;
		if (pair_of(send->endpoint) && !pair_of(send->endpoint)->accused && !send->failed &&
		    queue && queue_waited(queue->queue, send->origin.time) >= WAITING)
			examine(inquiry, model, send, "it never arrived");
	}
}

static void on_finished(void *self, struct model *model)
{
	for (size_t i = 0; i < model_size(model); i++) {
		map_each(slot, &model->processes[i].objects) {
			const struct object *object = slot->value;

			if (pair_of(object))
				examine_stuck(self, model, object);
			if (object->kind == KIND_ENDPOINT && object->grant.device)
				examine_unarrived(self, model, &object->endpoint->own_mailbox);
		}
	}
}

const struct observer qp_mismatch_rule = {.completed = on_completed, .finished = on_finished};
