/* Sleeping on a completion channel, and acknowledging events. */
#include "builder/run.h"

/* Its completion lies in the CQ of rank 1 until a test reads it. */
struct landed {
	struct post *send, *receive;
};

static struct landed message_lands(uint64_t send_flags)
{
	struct post *receive = post_receive(rank[1]), *send = post_send(rank[0], rank[1]);

	((struct request_record *)send->record)->send_flags |= send_flags;
	complete(send);
	return (struct landed){send, receive};
}

static void reads(struct landed landed)
{
	arrive(landed.send, landed.receive);
}

static void finds_nothing(void)
{
	starts_polling(rank[1], rank[1]->cq, 0);
}

static void sleeps_for_ever(void)
{
	sleeps_on_channel(rank[1]);
	pass(LONG_WAIT);
	is_killed(rank[1], SIGTERM);
}

static void expect_missed(const char *cause, const char *text)
{
	expect_findings("error stall application");
	expect_causes(cause);
	expect_text(text);
}

/* It waits for a message that nobody has sent. */
static void expect_idle_server(void)
{
	post_receive(rank[1]);
	sleeps_for_ever();
	expect_findings("warning stall unknown");
}

TEST(armed_after_the_message)
{
	start_verbs(.channel = true);
	finds_nothing();
	message_lands(0);
	arms(rank[1]);
	sleeps_for_ever();
	expect_missed("armed-late", "came after this message, and no poll followed");

	start_verbs(.channel = true);
	struct landed landed = message_lands(0);

	arms(rank[1]);
	reads(landed);
	finds_nothing();
	expect_idle_server();
}

TEST(armed_after_its_own_request)
{
	start_verbs(.channel = true);
	post_write(rank[1], registers(rank[0]));
	pass(MILLISECOND);
	arms(rank[1]);
	sleeps_for_ever();
	expect_missed("armed-late", "this request's completion");
}

TEST(armed_late_and_waiting_on_the_descriptor)
{
	for (int status = 0; status <= 1; status++) {
		start_verbs(.channel = true);
		message_lands(0);
		arms(rank[1]);
		pass(LONG_WAIT);
		exits(rank[1], status);
		expect_causes(status ? "armed-late" : "");
	}
}

TEST(killed_between_arming_and_polling)
{
	for (int slept = 0; slept <= 1; slept++) {
		start_verbs(.channel = true);
		message_lands(0);
		arms(rank[1]);
		pass(slept ? LONG_WAIT : 700 * MILLISECOND);
		kill_all();
		expect_causes(slept ? "armed-late" : "");
	}
}

TEST(last_poll_after_the_time_limit_finds_the_message)
{
	for (int status = 0; status <= 1; status++) {
		start_verbs(.channel = true);
		struct landed landed = message_lands(0);

		arms(rank[1]);
		pass(LONG_WAIT);
		reads(landed);
		exits(rank[1], status);
		expect_causes(status ? "armed-late" : "");
	}
}

TEST(never_armed)
{
	start_verbs(.channel = true);
	message_lands(0);
	sleeps_for_ever();
	expect_missed("not-armed", "never armed");

	start_verbs(.channel = true);
	sleeps_for_ever();
	expect_missed("not-armed", "never armed");
}

static void serves_one_event(void)
{
	arms(rank[1]);
	struct landed landed = message_lands(0);

	takes_event(rank[1]);
	reads(landed);
	finds_nothing();
}

TEST(not_armed_again)
{
	start_verbs(.channel = true);
	serves_one_event();
	message_lands(0);
	sleeps_for_ever();
	expect_missed("not-armed", "was not armed again");

	start_verbs(.channel = true);
	serves_one_event();
	arms(rank[1]);
	finds_nothing();
	expect_idle_server();
}

TEST(one_poll_for_two_completions)
{
	start_verbs(.channel = true);
	arms(rank[1]);
	struct landed first = message_lands(0);

	message_lands(0);
	takes_event(rank[1]);
	arms(rank[1]);
	reads(first);
	sleeps_for_ever();
	expect_missed("not-drained", "did not poll until the CQ was empty");
}

TEST(armed_only_for_solicited_messages)
{
	start_verbs(.channel = true);
	arms(rank[1])->value = 1;
	message_lands(0);
	sleeps_for_ever();
	expect_missed("not-solicited", "IBV_SEND_SOLICITED");

	start_verbs(.channel = true);
	arms(rank[1])->value = 1;
	struct landed landed = message_lands(VERBS_SEND_SOLICITED);

	takes_event(rank[1]);
	arms(rank[1])->value = 1;
	reads(landed);
	finds_nothing();
	expect_idle_server();
}

/* Only a poll shows that the CQ was empty. */
TEST(sleep_is_no_evidence_of_a_lost_message)
{
	start_verbs(.channel = true);
	arms(rank[1]);
	message_lands(0);
	sleeps_for_ever();
	expect_findings("warning stall unknown");

	start_verbs(.channel = true);
	arms(rank[1]);
	message_lands(0);
	polls(LONG_WAIT, rank[1]);
	kill_all();
	expect_findings("error lost-message provider");
}

static struct control_record *destroys(enum call call, uint64_t object, bool returns)
{
	struct control_record *record = RECORD(rank[1], control, call);

	record->object = object;
	record->head.result = returns ? 0 : RESULT_UNFINISHED;
	return record;
}

static void destroys_cq(uint64_t acked)
{
	start_verbs(.channel = true);
	struct control_record *record = destroys(CALL_IBV_DESTROY_CQ, rank[1]->cq, false);

	record->events = 6;
	record->acked = acked;
	pass(LONG_WAIT);
	kill_all();
}

TEST(completion_events_are_not_acknowledged)
{
	destroys_cq(4);
	expect_missed("events-unacknowledged",
		      "6 events taken with ibv_get_cq_event, and 4 given to ibv_ack_cq_events");
	destroys_cq(7);
	expect_missed("events-unacknowledged", "got 1 too many");
	destroys_cq(6);
	expect_causes("call-blocked");
}

TEST(asynchronous_event_is_not_acknowledged)
{
	for (int acked_meanwhile = 0; acked_meanwhile <= 1; acked_meanwhile++) {
		start_verbs();
		destroys(CALL_IBV_DESTROY_QP, rank[1]->id, acked_meanwhile)->async_events = 1;
		pass(LONG_WAIT);
		kill_all();
		if (acked_meanwhile)
			expect_no_findings();
		else
			expect_missed("events-unacknowledged",
				      "ibv_ack_async_event before ibv_destroy_qp");
	}
}
