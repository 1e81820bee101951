/* Making and ending libfabric's connections. Rank 0 is the client, and rank 1 the server. */
#include "builder/run.h"

#include <errno.h>

#define CLIENT rank[0]
#define SERVER rank[1]

static void start_server(size_t processes)
{
	start_ofi(processes, .type = OFI_EP_MSG);
	listens(SERVER);
}

static void start_call(void)
{
	start_server(2);
	dials(CLIENT, SERVER);
}

static void start_connected(void)
{
	start_ofi(2, .type = OFI_EP_MSG);
	connects(CLIENT, SERVER, false);
}

static struct poll_record *starts_reading(struct endpoint *endpoint)
{
	struct poll_record *poll = starts_polling(endpoint, endpoint->eq, LONG_WAIT);

	poll->head.call = CALL_EQ_READ;
	return poll;
}

static void gives_up_on_events(struct endpoint *endpoint)
{
	starts_reading(endpoint);
	pass(LONG_WAIT);
	exits(endpoint, 1);
}

static void blocks_on_events(struct endpoint *endpoint)
{
	struct poll_record *read = RECORD(endpoint, poll, CALL_EQ_SREAD);

	read->head.result = RESULT_UNFINISHED;
	read->object = endpoint->eq;
}

static void rejects(void)
{
	reads_request(SERVER, CLIENT);

	struct address_record *reject = RECORD(SERVER, address, CALL_REJECT);

	reject->object = SERVER->listener;
	reject->handle = CLIENT->number;
}

static void shuts_down(struct endpoint *endpoint)
{
	RECORD(endpoint, address, CALL_SHUTDOWN)->object = endpoint->id;
}

TEST(request_is_not_answered)
{
	for (int server_fails = 0; server_fails <= 1; server_fails++) {
		start_call();
		reads_request(SERVER, CLIENT);
		starts_reading(SERVER);
		gives_up_on_events(CLIENT);
		exits(SERVER, server_fails);
		expect_findings("error stall application");
		expect_causes("request-unanswered");
		expect_text("rank 1 read the request, and called neither fi_accept nor fi_reject");
		expect_runs("1 1");
	}
}

TEST(both_block_on_an_unanswered_request)
{
	start_call();
	blocks_on_events(CLIENT);
	reads_request(SERVER, CLIENT);
	blocks_on_events(SERVER);
	pass(LONG_WAIT);
	kill_all();
	expect_findings("error stall application");
	expect_causes("request-unanswered");
}

TEST(server_awaits_a_connection_that_it_never_accepted)
{
	start_server(2);
	CLIENT->process->has_no_tape = true;
	reads_request(SERVER, CLIENT);
	gives_up_on_events(SERVER);
	expect_findings("error stall application");
	expect_causes("request-unanswered");
}

TEST(late_answer_is_no_fault)
{
	start_call();
	reads_request(SERVER, CLIENT);
	starts_reading(CLIENT);
	pass(LONG_WAIT);
	accepts(SERVER, CLIENT);
	gets_event(SERVER, OFI_CONNECTED);
	gets_event(CLIENT, OFI_CONNECTED);
	kill_all();
	expect_no_findings();
}

TEST(caller_survives_its_timeout)
{
	start_call();
	reads_request(SERVER, CLIENT);
	starts_reading(CLIENT);
	pass(LONG_WAIT);
	expect_no_findings();
}

TEST(request_is_not_read)
{
	for (int server_reads = 0; server_reads <= 1; server_reads++) {
		start_call();
		if (server_reads)
			starts_reading(SERVER);
		gives_up_on_events(CLIENT);
		expect_findings(server_reads ? "error stall unknown" : "error stall application");
		expect_causes(server_reads ? "no-event" : "request-unread");
	}
}

TEST(server_is_not_recorded)
{
	start_call();
	SERVER->process->has_no_tape = true;
	gives_up_on_events(CLIENT);
	expect_findings("error stall unknown");
	expect_causes("peer-unrecorded");
}

TEST(one_side_does_not_drive_the_connection)
{
	start_call();
	gives_up_on_events(SERVER);
	expect_causes("no-progress");
	expect_text("Have rank 0 call fi_eq_read or fi_eq_sread until it gets FI_CONNECTED");

	start_call();
	reads_request(SERVER, CLIENT);
	accepts(SERVER, CLIENT);
	gives_up_on_events(CLIENT);
	expect_causes("no-progress");
	expect_text("Have rank 1 call");
}

TEST(idle_servers_are_told_to_stop)
{
	start_server(2);
	listens(rank[0]);
	blocks_on_events(rank[0]);
	blocks_on_events(SERVER);
	pass(LONG_WAIT);
	kill_all();
	expect_findings("warning stall unknown x2");
	expect_causes("idle");
}

TEST(server_gives_up_on_its_client)
{
	start_server(2);
	gives_up_on_events(SERVER);
	expect_findings("error stall unknown");
	expect_causes("no-event");
	expect_text("a request to connect at 192.0.2.1:");
}

TEST(request_is_rejected)
{
	start_call();
	rejects();
	gets_event_error(CLIENT, ECONNREFUSED);
	exits(CLIENT, 1);
	expect_findings("error setup-failure application, note error-completion unknown");
	expect_causes("rejected, other-error");
	expect_text("rank 1 turned the request down with fi_reject");
}

TEST(server_fails_before_it_answers)
{
	start_call();
	reads_request(SERVER, CLIENT);
	RECORD(SERVER, open, CALL_ENDPOINT)->head.result = -EINVAL;
	exits(SERVER, 1);
	gets_event_error(CLIENT, ECONNRESET);
	exits(CLIENT, 1);
	expect_causes("call-failed, rejected, other-error");
	expect_text("Start from the failure of rank 1.");
}

TEST(second_try_gets_through)
{
	start_call();
	rejects();
	gets_event_error(CLIENT, ECONNREFUSED);
	closes(CLIENT);
	connects(CLIENT, SERVER, false);
	exits(CLIENT, 1);
	expect_findings("note error-completion unknown");
}

TEST(server_listens_too_late)
{
	start_ofi(2, .type = OFI_EP_MSG);
	dials(CLIENT, SERVER);
	gets_event_error(CLIENT, ECONNREFUSED);
	exits(CLIENT, 1);
	pass(MILLISECOND);
	listens(SERVER);
	expect_causes("no-listener, other-error");
	expect_text("rank 1 began to listen at 192.0.2.1:");
}

TEST(client_dials_another_port)
{
	start_server(3);
	dials(CLIENT, rank[2]);
	gets_event_error(CLIENT, ECONNREFUSED);
	exits(CLIENT, 1);
	expect_causes("no-listener, other-error");
	expect_text("; rank 1 listened at 192.0.2.1:");
}

TEST(error_is_never_read)
{
	start_call();
	rejects();

	struct poll_record *read = RECORD(CLIENT, poll, CALL_EQ_SREAD);

	read->object = CLIENT->eq;
	read->head.result = -OFI_EAVAIL;
	exits(CLIENT, 1);
	expect_findings("error setup-failure application");
	expect_causes("rejected");
	expect_text("no fi_eq_readerr followed");
}

TEST(shutdown_is_never_told)
{
	for (int polls_cq = 0; polls_cq <= 1; polls_cq++) {
		start_connected();
		shuts_down(SERVER);
		if (polls_cq)
			starts_polling(CLIENT, CLIENT->cq, LONG_WAIT);
		gives_up_on_events(CLIENT);
		expect_findings(polls_cq ? "error stall provider" : "error stall unknown");
		expect_causes("shutdown-untold");
	}

	start_connected();
	closes(SERVER);
	starts_polling(CLIENT, CLIENT->cq, LONG_WAIT);
	gives_up_on_events(CLIENT);
	expect_findings("error stall unknown");
	expect_text("Have rank 1 call fi_shutdown before it closes or exits");

	start_connected();
	shuts_down(SERVER);
	gets_event(CLIENT, OFI_SHUTDOWN);
	exits(CLIENT, 1);
	expect_no_findings();
}

TEST(own_shutdown_brings_no_event)
{
	start_connected();
	shuts_down(CLIENT);
	gives_up_on_events(CLIENT);
	expect_causes("no-event");
	expect_text("it had ended the connection itself");
}

TEST(shutdown_is_not_noticed)
{
	start_connected();
	post_receive(CLIENT);
	shuts_down(SERVER);
	polls(LONG_WAIT, CLIENT);
	is_killed(CLIENT, SIGTERM);
	expect_findings("error stall application");
	expect_causes("shutdown-unnoticed");
}

TEST(server_outlives_its_client)
{
	start_connected();
	post_receive(SERVER);
	shuts_down(CLIENT);
	exits(CLIENT, 0);
	polls(LONG_WAIT, SERVER);
	is_killed(SERVER, SIGTERM);
	expect_findings("warning stall unknown");
}

TEST(target_awaits_the_end_while_its_peer_works)
{
	start_connected();
	blocks_on_events(CLIENT);
	pass(LONG_WAIT);
	kill_all();
	expect_findings("warning stall unknown");
	expect_causes("idle");
}

TEST(each_awaits_the_shutdown_of_the_other)
{
	start_connected();
	RECORD(SERVER, control, CALL_CLOSE)->object = SERVER->listener;
	blocks_on_events(CLIENT);
	blocks_on_events(SERVER);
	pass(LONG_WAIT);
	kill_all();
	expect_findings("error stall unknown x2");
	expect_causes("deadlock");
}

TEST(thread_of_its_own_reads_the_events)
{
	start_connected();
	CLIENT->process->thread = 2;
	blocks_on_events(CLIENT);
	pass(LONG_WAIT);
	exits(CLIENT, 1);
	expect_no_findings();
}

static void flush_receive_by_shutdown(bool of_server)
{
	start_connected();

	struct post *receive = post_receive(CLIENT);

	shuts_down(of_server ? SERVER : CLIENT);
	fail(receive, ECANCELED);
}

TEST(client_aborts_at_a_flush_that_the_server_caused)
{
	flush_receive_by_shutdown(true);
	blocks_on_events(SERVER);
	is_killed(CLIENT, SIGABRT);
	pass(LONG_WAIT);
	is_killed(SERVER, SIGTERM);
	expect_findings("error error-completion application, error crash unknown");
	expect_causes("peer-left, outside-call");
	expect_text("FI_ECANCELED: rank 1 had ended the connection");
	expect_text("fi_shutdown");
	expect_no_text("waited in vain");
}

TEST(flush_is_no_cause)
{
	flush_receive_by_shutdown(true);
	expect_no_findings();

	flush_receive_by_shutdown(false);
	exits(CLIENT, 1);
	expect_no_findings();

	flush_receive_by_shutdown(true);
	pass(LONG_WAIT);
	exits(CLIENT, 1);
	expect_no_findings();

	flush_receive_by_shutdown(true);
	exits(SERVER, 1);
	exits(CLIENT, 1);
	expect_findings("note error-completion unknown");
}
