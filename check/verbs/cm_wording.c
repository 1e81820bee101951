/* Why librdmacm failed, as far as the process's own tape shows. */
#include "check/rules/requests.h"
#include "check/verbs/cm.h"
#include "check/verbs/qp.h"
#include "format/names.h"

/* RDMA_MAX_RESP_RES and RDMA_MAX_INIT_DEPTH ask for whatever the device can do. */
enum { ANY_DEPTH = 0xff, MOST_IN_REQUEST = 56, MOST_IN_REPLY = 196, MOST_IN_LOOKUP = 180 };

static const char *const reject_reasons[] = {
	[1] = "no QP is available",
	[3] = "no resources are available",
	[REJECT_TIMEOUT] = "the other side timed out, or gave up its id",
	[5] = "the request is not supported",
	[6] = "the other side does not know this connection",
	[REJECT_NO_SERVICE] = "invalid service ID, so nothing listens there in this port space",
	[9] = "invalid transport type",
	[10] = "stale connection, so the other side still has one with this QP number",
	[12] = "invalid GID",
	[13] = "invalid LID",
	[14] = "invalid service level",
	[15] = "invalid traffic class",
	[16] = "invalid hop limit",
	[17] = "invalid packet rate",
	[26] = "invalid path MTU",
	[27] = "too few responder resources",
	[REJECT_BY_CONSUMER] = "the other program rejected it, or destroyed its id",
	[29] = "invalid RNR retry count",
	[REJECT_ECE] = "a vendor's option is not supported",
};

static struct phrase say_status(const struct cm_record *event)
{
	int64_t status = (int64_t)event->status;
	const char *name = status < 0 && status > -4096 ? strerrorname_np((int)-status) : NULL;

	return phrase("status %" PRId64 "%s%s%s", status, name ? " (" : "", name ? name : "",
		      name ? ")" : "");
}

static struct phrase say_failure(const struct record *failure)
{
	const struct cm_record *record = as_cm(failure);

	if (failure->call == CALL_CM_EVENT)
		return phrase("got %s with %s", name_value(ROLE_CM_EVENT, record->event).text,
			      say_status(record).text);
	if (record->status)
		return phrase("failed with %s", say_status(record).text);
	return phrase("failed with %s", name_result(failure).text);
}

static void blame(struct diagnosis *diagnosis, enum cause cause, enum blame whom,
		  struct phrase reason, struct phrase advice)
{
	diagnosis->cause = cause;
	diagnosis->blame = whom;
	diagnosis->reason = reason;
	diagnosis->advice = advice;
}

static void explain_address(const struct connection *connection, int64_t error,
			    struct diagnosis *diagnosis)
{
	const char *far = say_name(&connection->far);

	blame(diagnosis, CAUSE_ADDRESS_UNRESOLVED, BLAME_UNKNOWN,
	      error == -ENODEV ? phrase("the interface that leads to %s has no RDMA device", far)
	      : error == -ENETUNREACH ? phrase("there is no route to %s", far)
	      : error == -ETIMEDOUT || error == -EHOSTUNREACH
		      ? phrase("no neighbour answered for %s", far)
		      : phrase("%s could not be mapped to an RDMA device", far),
	      phrase("Connect to an address of the server's RDMA interface, in place of %s. "
		     "ip route get shows the interface that leads there, and rdma link those that "
		     "have a device.",
		     far));
}

static void explain_rejection(const struct connection *connection, int64_t status,
			      struct diagnosis *diagnosis)
{
	const char *meaning = status >= 0 && status < (int64_t)countof(reject_reasons)
				      ? reject_reasons[status]
				      : NULL;

	blame(diagnosis, status == REJECT_NO_SERVICE ? CAUSE_NO_LISTENER : CAUSE_REJECTED,
	      BLAME_UNKNOWN, phrase("%s", meaning ? meaning : "the other side refused"),
	      status == REJECT_NO_SERVICE
		      ? phrase("Check that the server listens at %s before the client connects.",
			       say_name(&connection->far))
		      : phrase("Record the side at %s too, into the same folder, to see what it "
			       "did.",
			       say_name(&connection->far)));
	if (meaning)
		diagnosis->evidence[0] =
			phrase("reject reason %" PRId64 " means: %s", status, meaning);
}

static void explain_event(const struct connection *connection, const struct cm_record *event,
			  struct diagnosis *diagnosis)
{
	const struct cm_id *id = cm_id_of(connection->object);
	const char *far = say_name(&connection->far);
	int64_t status = (int64_t)event->status;

	if (event->event == CM_EVENT_ADDR_ERROR)
		explain_address(connection, status, diagnosis);
	else if (event->event == CM_EVENT_ROUTE_ERROR)
		blame(diagnosis, CAUSE_ROUTE_UNRESOLVED, BLAME_UNKNOWN,
		      phrase("no path to %s was found", far),
		      phrase("On InfiniBand, check that a subnet manager runs and that both ports "
			     "are in one "
			     "partition, or give it more than the %" PRIu64 " ms that it had.",
			     id ? id->started.timeout : 0));
	else if (event->event == CM_EVENT_REJECTED)
		explain_rejection(connection, status, diagnosis);
	else if (event->event == CM_EVENT_UNREACHABLE)
		blame(diagnosis, CAUSE_UNREACHABLE, BLAME_UNKNOWN,
		      phrase(status > 0 ? "%s refused the look-up" : "%s did not answer", far),
		      phrase("Check that the other side answers each request at once, and that the "
			     "network passes RDMA traffic; RoCE v2 uses UDP port 4791."));
	else if (event->event == CM_EVENT_DEVICE_REMOVAL)
		blame(diagnosis, CAUSE_NO_DEVICE, BLAME_SYSTEM, phrase("its device was removed"),
		      phrase("Look at the kernel's log."));
	else
		blame(diagnosis, CAUSE_CONNECTION_FAILED, BLAME_UNKNOWN,
		      phrase("the exchange with %s broke off, or the QP did not take what was "
			     "agreed",
			     far),
		      phrase("Compare responder_resources and initiator_depth with the limits of "
			     "both "
			     "devices, and look at the other side's tape."));
}

static bool is_over(const char *name, uint64_t value, const char *limit_name, uint64_t limit,
		    const struct object *device, struct diagnosis *diagnosis)
{
	/* The library keeps the limit in one byte. */
	limit &= UINT8_MAX;
	if (value == ANY_DEPTH || value <= limit)
		return false;
	blame(diagnosis, CAUSE_OVER_LIMIT, BLAME_APPLICATION,
	      phrase("%s %" PRIu64 " is over the %" PRIu64 " that %s allows (%s)", name, value,
		     limit, device->grant.device_name, limit_name),
	      phrase("Give %s at most %" PRIu64 "; ibv_query_device has the limit.", name, limit));
	return true;
}

static void explain_parameters(const struct connection *connection, const struct cm_record *call,
			       struct diagnosis *diagnosis)
{
	const struct object *device = object_find(connection->process, call->device, KIND_DEVICE);
	const struct cm_id *id = cm_id_of(connection->object);
	bool connects = call->head.call == CALL_CM_CONNECT,
	     is_stream = id && id->port_space == CM_PS_TCP;
	uint64_t most = !connects ? MOST_IN_REPLY : is_stream ? MOST_IN_REQUEST : MOST_IN_LOOKUP;

	if (is_stream && device && device_of(device) &&
	    (is_over("responder_resources", call->responder_resources, "max_qp_rd_atom",
		     device_of(device)->limits.max_qp_rd_atom, device, diagnosis) ||
	     is_over("initiator_depth", call->initiator_depth, "max_qp_init_rd_atom",
		     device_of(device)->limits.max_qp_init_rd_atom, device, diagnosis))) {
		if (!connects)
			diagnosis->evidence[0] = phrase(
				"the request had asked for responder_resources %" PRIu64
				" and initiator_depth %" PRIu64,
				id->request.responder_resources, id->request.initiator_depth);
	} else if (call->private_data_len > most) {
		blame(diagnosis, CAUSE_OVER_LIMIT, BLAME_APPLICATION,
		      phrase("%" PRIu64 " B of private data are over the %" PRIu64 " that fit",
			     call->private_data_len, most),
		      phrase("Send at most %" PRIu64 " B, and the rest once connected.", most));
	} else if (is_stream && !call->qp && !call->has_param) {
		blame(diagnosis, CAUSE_CALL_FAILED, BLAME_APPLICATION,
		      phrase("the id has no QP, and the call no parameters"),
		      phrase("Call rdma_create_qp first, or give qp_num in the parameters."));
	} else if (connects && id && !id->has_route) {
		blame(diagnosis, CAUSE_ROUTE_UNRESOLVED, BLAME_APPLICATION,
		      phrase("the id had no route yet"),
		      phrase("Call rdma_resolve_route, and connect after "
			     "RDMA_CM_EVENT_ROUTE_RESOLVED."));
	}
}

/* Each request brings an id of its own, which is easily taken for the listener's. */
static void explain_wrong_id(const struct connection *listener, enum call call,
			     struct diagnosis *diagnosis)
{
	blame(diagnosis, CAUSE_WRONG_ID, BLAME_APPLICATION,
	      phrase("it was given the id that listens at %s", say_name(&listener->own)),
	      phrase("Give %s the id that came with the request: event->id of "
		     "RDMA_CM_EVENT_CONNECT_REQUEST, or what rdma_get_request returned.",
		     call_table[call].name));
	if (!listener->requests.count)
		return;
	diagnosis->earlier = listener->requests.items[listener->requests.count - 1]->requested;
	diagnosis->earlier_did = phrase("it read RDMA_CM_EVENT_CONNECT_REQUEST, with a new id");
}

static void explain_call(const struct connection *connection, const struct cm_record *record,
			 struct diagnosis *diagnosis)
{
	enum call call = record->head.call;
	int64_t error = record->head.result;
	bool binds = call == CALL_CM_BIND_ADDR || (call == CALL_CM_CREATE_EP && record->passive);
	bool creates_qp = call == CALL_CM_CREATE_QP || call == CALL_CM_CREATE_QP_EX;

	if (call == CALL_CM_GETADDRINFO)
		blame(diagnosis, CAUSE_ADDRESS_UNRESOLVED, BLAME_UNKNOWN,
		      phrase("it found no address for node=%s service=%s",
			     name_text(record, record->node).text,
			     name_text(record, record->service).text),
		      phrase("Check both names, or give a numeric address and port."));
	else if (error == -EMFILE)
		blame(diagnosis, CAUSE_FILE_LIMIT, BLAME_SYSTEM,
		      phrase("it has reached its limit of %" PRIu64 " open files",
			     connection->process->tape->process->file_limit),
		      phrase("Raise ulimit -n, or let the ids share an event channel."));
	else if (call == CALL_CM_CREATE_CHANNEL || (call == CALL_CM_CREATE_ID && error != -EINVAL))
		blame(diagnosis, CAUSE_NO_DEVICE, BLAME_SYSTEM,
		      phrase("the kernel's connection manager cannot be opened"),
		      phrase("Load the module rdma_ucm, and give the process access to "
			     "/dev/infiniband/rdma_cm."));
	else if ((binds || (call == CALL_CM_RESOLVE_ADDR && record->src)) &&
		 (error == -EADDRNOTAVAIL || error == -ENODEV))
		blame(diagnosis, CAUSE_ADDRESS_NOT_LOCAL, BLAME_UNKNOWN,
		      phrase(error == -ENODEV ? "the interface with %s has no RDMA device"
					      : "no interface of this host has %s",
			     say_name(&connection->own)),
		      phrase("Bind to the wildcard address, or to that of an interface that rdma "
			     "link shows."));
	else if ((call == CALL_CM_RESOLVE_ADDR || call == CALL_CM_CREATE_EP) && !binds &&
		 (error == -ENODEV || error == -ENETUNREACH || error == -EHOSTUNREACH ||
		  error == -ETIMEDOUT || error == -EADDRNOTAVAIL))
		explain_address(connection, error, diagnosis);
	else if (is_done(&connection->listened) && (call == CALL_CM_ACCEPT || creates_qp) &&
		 error == -EINVAL)
		explain_wrong_id(connection, call, diagnosis);
	else if ((call == CALL_CM_CONNECT || call == CALL_CM_ACCEPT) && error == -EINVAL)
		explain_parameters(connection, record, diagnosis);
	else if (creates_qp && error == -EINVAL &&
		 (record->qp || (record->pd_device && record->pd_device != record->device)))
		blame(diagnosis, CAUSE_CALL_FAILED, BLAME_APPLICATION,
		      phrase(record->qp	      ? "the id already has a QP"
			     : record->device ? "the PD belongs to another context than the id"
					      : "the id has no device yet"),
		      phrase("Make one QP for each id, once its address is resolved, with a PD "
			     "from id->verbs."));
	else if (say_fields(&record->head).text[0])
		diagnosis->evidence[0] = phrase("it asked for: %s", say_fields(&record->head).text);
}

static void diagnose(const struct connection *connection, struct diagnosis *diagnosis)
{
	const struct cm_record *record = as_cm(connection->failure);

	if (record->head.call == CALL_CM_EVENT)
		explain_event(connection, record, diagnosis);
	else
		explain_call(connection, record, diagnosis);
}

const struct connection_wording cm_wording = {
	.listen = "rdma_listen",
	.accept = "rdma_accept",
	.reject = "rdma_reject",
	.read = "rdma_get_cm_event or rdma_get_request",
	.disconnect = "rdma_disconnect",
	.acknowledge = "rdma_ack_cm_event",
	.queue = "event channel",
	.request = "RDMA_CM_EVENT_CONNECT_REQUEST",
	.established = "RDMA_CM_EVENT_ESTABLISHED",
	.shutdown = "RDMA_CM_EVENT_DISCONNECTED",
	.both_disconnect = true,
	.say_failure = say_failure,
	.diagnose = diagnose,
};
