/* Connections through librdmacm. Rank 0 is the client, and rank 1 the server. */
#include "builder/run.h"

#include <netinet/in.h>

#define CLIENT rank[0]
#define SERVER rank[1]

enum { PORT = 7471, CLIENT_PORT = 40000, NO_SERVICE = 8, BY_CONSUMER = 28 };

/* The id through which each connects. */
static uint64_t ids[2];

static uint64_t attach_address(struct cm_record *record, uint16_t port)
{
	struct sockaddr_in name = {AF_INET, htons(port), {htonl(0xc0000201)}, {0}};

	return record_attach(&record->head, &name, sizeof(name));
}

static struct cm_record *calls(struct endpoint *endpoint, enum call call)
{
	struct cm_record *record = RECORD(endpoint, cm, call);

	record->object = ids[endpoint == SERVER];
	return record;
}

static struct cm_record *takes(struct endpoint *endpoint, uint64_t event, int64_t status)
{
	RECORD(endpoint, cm, CALL_CM_GET_EVENT)->object = endpoint->eq;

	struct cm_record *record = RECORD(endpoint, cm, CALL_CM_EVENT);

	record->object = endpoint->eq;
	record->id = ids[endpoint == SERVER];
	record->event = event;
	record->status = (uint64_t)status;
	record->port_space = CM_PS_TCP;
	return record;
}

static void gets(struct endpoint *endpoint, uint64_t event, int64_t status)
{
	takes(endpoint, event, status);
	calls(endpoint, CALL_CM_ACK_EVENT);
}

static void blocks_in(struct cm_record *call)
{
	call->head.result = RESULT_UNFINISHED;
}

static void awaits_event(struct endpoint *endpoint)
{
	struct cm_record *call = RECORD(endpoint, cm, CALL_CM_GET_EVENT);

	call->object = endpoint->eq;
	blocks_in(call);
}

static void create_id(struct endpoint *endpoint)
{
	RECORD(endpoint, cm, CALL_CM_CREATE_CHANNEL)->object = endpoint->eq = new_object(endpoint);
	ids[endpoint == SERVER] = new_object(endpoint);

	struct cm_record *id = calls(endpoint, CALL_CM_CREATE_ID);

	id->channel = endpoint->eq;
	id->port_space = CM_PS_TCP;
}

static void resolves(uint16_t port)
{
	struct cm_record *call = calls(CLIENT, CALL_CM_RESOLVE_ADDR);

	call->dst = attach_address(call, port);
}

static void start(void)
{
	start_verbs();
	create_id(CLIENT);
	create_id(SERVER);
	SERVER->listener = ids[1];

	struct cm_record *call = calls(SERVER, CALL_CM_BIND_ADDR);

	call->src = attach_address(call, PORT);
	calls(SERVER, CALL_CM_LISTEN);
}

static void start_call(uint16_t port)
{
	start();
	resolves(port);
	gets(CLIENT, CM_EVENT_ADDR_RESOLVED, 0);

	struct cm_record *call = calls(CLIENT, CALL_CM_CONNECT);

	call->src = attach_address(call, CLIENT_PORT);
	call->dst = attach_address(call, port);
	call->qp = CLIENT->id;
}

static void gets_request(void)
{
	ids[1] = new_object(SERVER);

	struct cm_record *event = takes(SERVER, CM_EVENT_CONNECT_REQUEST, 0);

	event->listener = SERVER->listener;
	event->src = attach_address(event, PORT);
	event->dst = attach_address(event, CLIENT_PORT);
	RECORD(SERVER, cm, CALL_CM_ACK_EVENT)->object = SERVER->listener;
}

static void start_connected(void)
{
	start_call(PORT);
	gets_request();
	calls(SERVER, CALL_CM_ACCEPT)->qp = SERVER->id;
	gets(CLIENT, CM_EVENT_ESTABLISHED, 0);
	gets(SERVER, CM_EVENT_ESTABLISHED, 0);
}

TEST(healthy_connection)
{
	start_connected();
	message(CLIENT, SERVER);
	calls(CLIENT, CALL_CM_DISCONNECT);
	gets(SERVER, CM_EVENT_DISCONNECTED, 0);
	calls(SERVER, CALL_CM_DISCONNECT)->head.result = -EINVAL;
	exits(SERVER, 1);
	expect_no_findings();
}

TEST(server_rejects)
{
	for (int status = 0; status <= 1; status++) {
		start_call(PORT);
		gets_request();
		calls(SERVER, CALL_CM_REJECT);
		gets(CLIENT, CM_EVENT_REJECTED, BY_CONSUMER);
		exits(CLIENT, status);
		expect_findings(status ? "error setup-failure application" : "");
	}
	expect_causes("rejected");
	expect_text("got RDMA_CM_EVENT_REJECTED with status 28: rank 1 turned the request down");
}

TEST(failure_of_the_clean_up_hides_no_rejection)
{
	start_call(PORT + 1);
	gets(CLIENT, CM_EVENT_REJECTED, NO_SERVICE);

	struct path_record *modify = RECORD(CLIENT, path, CALL_IBV_MODIFY_QP);

	modify->object = CLIENT->id;
	modify->head.result = -EINVAL;
	exits(CLIENT, 1);
	expect_causes("no-listener, call-failed");
}

TEST(nothing_listens_at_the_port)
{
	start_call(PORT + 1);
	awaits_event(SERVER);
	gets(CLIENT, CM_EVENT_REJECTED, NO_SERVICE);
	exits(CLIENT, 1);
	pass(LONG_WAIT);
	kill_all();
	expect_findings("error setup-failure application");
	expect_causes("no-listener");
	expect_text("Connect to 192.0.2.1:7471, or listen at 192.0.2.1:7472.");
}

TEST(address_or_route_is_not_resolved)
{
	start();
	resolves(PORT);
	gets(CLIENT, CM_EVENT_ADDR_ERROR, -ENODEV);
	exits(CLIENT, 1);
	expect_causes("address-unresolved");
	expect_text("has no RDMA device");

	start();
	resolves(PORT);
	gets(CLIENT, CM_EVENT_ADDR_RESOLVED, 0);
	calls(CLIENT, CALL_CM_RESOLVE_ROUTE)->timeout = 50;
	gets(CLIENT, CM_EVENT_ROUTE_ERROR, -ETIMEDOUT);
	exits(CLIENT, 1);
	expect_causes("route-unresolved");
	expect_text("more than the 50 ms");
}

TEST(request_is_not_answered)
{
	start_call(PORT);
	gets_request();
	awaits_event(CLIENT);
	awaits_event(SERVER);
	pass(LONG_WAIT);
	kill_all();
	expect_findings("error stall application");
	expect_causes("request-unanswered");

	start_call(PORT);
	gets_request();
	pass(LONG_WAIT);
	gets(CLIENT, CM_EVENT_UNREACHABLE, -ETIMEDOUT);
	exits(CLIENT, 1);
	expect_findings("error setup-failure application");
	expect_causes("unreachable");
	expect_text("called neither rdma_accept nor rdma_reject");
}

TEST(event_is_not_acknowledged)
{
	for (int acknowledges = 0; acknowledges <= 1; acknowledges++) {
		start_connected();
		calls(CLIENT, CALL_CM_DISCONNECT);
		takes(CLIENT, CM_EVENT_DISCONNECTED, 0);
		if (acknowledges)
			calls(CLIENT, CALL_CM_ACK_EVENT);
		blocks_in(calls(CLIENT, CALL_CM_DESTROY_ID));
		pass(LONG_WAIT);
		is_killed(CLIENT, SIGTERM);
		expect_causes(acknowledges ? "call-blocked" : "cm-events-unacknowledged");
		if (!acknowledges)
			expect_text("it took 3 events of that id, and gave 2 to rdma_ack_cm_event");
	}
}

TEST(disconnect_is_not_noticed)
{
	start_connected();
	post_receive(CLIENT);
	calls(SERVER, CALL_CM_DISCONNECT);
	polls(LONG_WAIT, CLIENT);
	exits(CLIENT, 1);
	expect_findings("error stall application");
	expect_causes("shutdown-unnoticed");
	expect_text("stop at RDMA_CM_EVENT_DISCONNECTED");
}

TEST(idle_server_is_told_to_stop)
{
	start();
	awaits_event(SERVER);
	pass(LONG_WAIT);
	kill_all();
	expect_findings("warning stall unknown");
}

TEST(disconnect_is_not_answered)
{
	for (int answers = 0; answers <= 1; answers++) {
		start_connected();
		calls(CLIENT, CALL_CM_DISCONNECT);
		gets(SERVER, CM_EVENT_DISCONNECTED, 0);
		if (answers) {
			calls(SERVER, CALL_CM_DISCONNECT);
			gets(CLIENT, CM_EVENT_DISCONNECTED, 0);
			exits(CLIENT, 0);
		} else {
			awaits_event(CLIENT);
		}
		awaits_event(SERVER);
		pass(LONG_WAIT);
		kill_all();
		expect_causes(answers ? "idle" : "disconnect-unanswered");
	}
	start_connected();
	calls(CLIENT, CALL_CM_DISCONNECT);
	awaits_event(CLIENT);
	pass(LONG_WAIT);
	is_killed(CLIENT, SIGTERM);
	expect_findings("error stall application");
	expect_text("Have rank 1 call rdma_disconnect");
}

TEST(accepts_on_the_listener)
{
	start_call(PORT);
	gets_request();

	struct cm_record *call = calls(SERVER, CALL_CM_ACCEPT);

	call->object = SERVER->listener;
	call->dst = attach_address(call, 0);
	call->head.result = -EINVAL;
	exits(SERVER, 1);
	expect_findings("error setup-failure application");
	expect_causes("wrong-id");
	expect_text("the id that listens at 192.0.2.1:7471");
	expect_no_text("rdma_accept to");
}
