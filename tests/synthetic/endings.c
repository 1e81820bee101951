/* Crashes, giving up, being ended, and runs that still go on. */
#include "builder/run.h"

static void crashes(struct endpoint *endpoint, int signal, enum sender sender)
{
	uint64_t site = site_of(endpoint, 777);
	struct end_record *end = is_killed(endpoint, signal);

	end->sender = sender;
	end->thread = endpoint->process->thread;
	end->addr = 0x18;
	end->head.site = site;
}

static void enters_a_call(struct endpoint *endpoint)
{
	RECORD(endpoint, control, CALL_SETOPT)->head.result = RESULT_UNFINISHED;
}

TEST(first_crash_leads_and_the_waits_fold_under_it)
{
	start_ofi(4, .caps = OFI_DIRECTED_RECV);
	post_send(rank[0], rank[2]);
	post_receive(rank[1], .from = rank[0]);
	enters_a_call(rank[2]);
	crashes(rank[2], SIGSEGV, SENDER_KERNEL);
	all_poll(LONG_WAIT);
	crashes(rank[3], SIGBUS, SENDER_KERNEL);
	kill_all();
	expect_findings("error crash unknown");
	expect_causes("in-call");
	expect_text("rank 2 died of SIGSEGV inside fi_setopt");
	expect_text("it touched 0x18 (a null or a wild pointer), in line 777");
	expect_text("rank 3 crashed after it");
	expect_text("rank 0, rank 1 then waited in vain");
	expect_bad_endings("");
}

TEST(another_threads_call_is_not_where_it_crashed)
{
	start_ofi(1);
	blocks(rank[0]);
	pass(LONG_WAIT);
	rank[0]->process->thread = 2;
	crashes(rank[0], SIGFPE, SENDER_KERNEL);
	expect_findings("error crash unknown");
	expect_causes("outside-call");
}

TEST(process_that_crashed_does_not_wait)
{
	start_ofi(2);
	post_send(rank[0], rank[1]);
	all_poll(LONG_WAIT);
	crashes(rank[0], SIGSEGV, SENDER_KERNEL);
	expect_findings("error crash unknown");
}

TEST(signals_that_end_are_no_crash)
{
	static const int signals[] = {SIGKILL, SIGTERM, SIGINT, SIGALRM};

	for (size_t i = 0; i < countof(signals); i++) {
		start_ofi(2);
		message(rank[0], rank[1]);
		enters_a_call(rank[0]);
		pass(400 * MILLISECOND);
		is_killed(rank[0], signals[i]);
		expect_no_findings();
		expect_bad_endings("ended");
	}
}

TEST(abort_comes_after_the_error_that_it_is_about)
{
	start_ofi(2);
	struct post *receive = post_receive(rank[1]);

	deliver(post_send(rank[0], rank[1]), receive, .flip = 3);
	crashes(rank[1], SIGABRT, SENDER_SELF);
	expect_causes("message-differs, outside-call");

	start_ofi(2);
	post_receive(rank[1], .tag = 1);
	complete(post_send(rank[0], rank[1], .tag = 2));
	polls(LONG_WAIT, rank[1]);
	crashes(rank[1], SIGABRT, SENDER_SELF);
	expect_causes("tag-differs, outside-call");
}

TEST(errors_after_a_crash_are_its_consequence)
{
	start_ofi(2);
	struct post *send = post_send(rank[0], rank[1]);

	crashes(rank[1], SIGSEGV, SENDER_KERNEL);
	fail(send, ECONNRESET);
	exits(rank[0], 1);
	expect_findings("error crash unknown, note error-completion unknown");
}

TEST(job_that_is_ended_one_by_one_has_no_error)
{
	start_ofi(3);
	struct post *send = post_send(rank[0], rank[1]);

	is_killed(rank[1], SIGTERM);
	fail(send, ECONNRESET);
	crashes(rank[2], SIGABRT, SENDER_SELF);
	kill_all();
	expect_findings("warning crash unknown, note error-completion unknown");
	expect_bad_endings("ended");
}

TEST(failure_that_nothing_explains_gets_a_note)
{
	start_ofi(3);
	message(rank[0], rank[1]);
	exits(rank[1], 3);
	expect_no_findings();
	expect_bad_endings("failed");
	expect_text("rank 1 exited with status 3, and the tapes show no error");
	expect_text("its last call was fi_cq_read");

	start_ofi(2);
	message(rank[0], rank[1]);
	expect_bad_endings("");
}

TEST(process_that_was_killed_early_is_gone)
{
	start_ofi(2, .caps = OFI_DIRECTED_RECV);
	post_receive(rank[0], .from = rank[1]);
	post_receive(rank[1], .from = rank[0]);
	blocks(rank[1]);
	is_killed(rank[1], SIGKILL);
	all_poll(LONG_WAIT);
	kill_all();
	expect_causes("no-message");
	expect_text("for rank 1, which was killed by SIGKILL");
	expect_standstill("polling for 1, gone");
}

TEST(giving_up_is_a_stall)
{
	for (int status = 0; status <= 1; status++) {
		start_ofi(2);
		post_receive(rank[0]);
		polls(LONG_WAIT, rank[0]);
		closes(rank[0]);
		exits(rank[0], status);
		expect_findings(status ? "error stall unknown" : "");
	}
}

TEST(giving_up_after_a_cancel_or_a_last_word)
{
	start_ofi(2);
	struct post *receive = post_receive(rank[0], .tag = 5);

	complete(post_send(rank[1], rank[0], .tag = 6));
	polls(LONG_WAIT, rank[0]);
	cancels(receive);
	fail(receive, ECANCELED);
	exits(rank[0], 1);
	expect_causes("tag-differs");

	start_ofi(2);
	post_receive(rank[0], .tag = 5);
	polls(LONG_WAIT, rank[0]);
	message(rank[0], rank[1]);
	exits(rank[0], 1);
	expect_causes("no-message");
}

TEST(failure_after_a_wait_that_ended_is_no_stall)
{
	start_ofi(2);
	post_receive(rank[0], .tag = 5);
	polls(LONG_WAIT, rank[0]);
	message(rank[1], rank[0]);
	exits(rank[0], 1);
	expect_no_findings();
	expect_bad_endings("failed");
}

TEST(idle_server_that_is_told_to_stop)
{
	for (int way = 0; way < 3; way++) {
		start_ofi(2);
		message(rank[1], rank[0]);
		exits(rank[1], 0);
		post_receive(rank[0]);
		if (way == 2)
			blocks(rank[0]);
		polls(LONG_WAIT, way == 2 ? NULL : rank[0]);
		if (way == 1) {
			struct end_record *end = is_killed(rank[0], 1);

			end->how = ENDING_EXIT;
			end->stopped_by = SIGTERM;
		}
		kill_all();
		expect_findings("warning stall unknown");
		expect_text("an idle server waits like this too");
	}
}

TEST(standing_receives_prove_no_deadlock)
{
	for (int way = 0; way < 4; way++) {
		start_ofi(2);
		for (int i = 0; i < (way & 1 ? 16 : 2); i++)
			post_receive(rank[i % 2], .flags = way & 1 ? 0 : OFI_MULTI_RECV);
		all_poll(LONG_WAIT);
		(way & 2 ? all_still_run : kill_all)();
		expect_findings(way & 2 ? "note stall unknown x2" : "warning stall unknown x2");
		expect_causes("idle");
	}
}

TEST(running_job_has_stalled_only_if_nobody_can_go_on)
{
	for (int computes = 0; computes <= 1; computes++) {
		start_ofi(2, .caps = OFI_DIRECTED_RECV);
		post_receive(rank[0], .from = rank[1]);
		post_receive(rank[1], .from = rank[0]);
		polls(LONG_WAIT, rank[0], computes ? NULL : rank[1]);
		all_still_run();
		expect_findings(computes ? "warning stall unknown" : "error stall unknown x2");
		expect_bad_endings("");
	}
}

TEST(wait_as_long_as_earlier_ones_is_no_error)
{
	start_ofi(2, .caps = OFI_DIRECTED_RECV);
	polls(LONG_WAIT, rank[0]);
	message(rank[1], rank[0]);
	post_receive(rank[0], .from = rank[1]);
	polls(LONG_WAIT, rank[0]);
	kill_all();
	expect_findings("warning stall unknown");
	expect_text("it had waited about as long before");
}

TEST(wait_for_a_process_that_still_gets_work_done_is_no_error)
{
	for (int works = 0; works < 2; works++) {
		start_ofi(2, .caps = OFI_DIRECTED_RECV);

		struct region *region = registers(rank[0]);

		post_receive(rank[0], .from = rank[1]);
		complete(post_read(rank[1], region));
		starts_polling(rank[0], rank[0]->cq, LONG_WAIT);
		for (int i = 0; i < 20; i++) {
			pass(LONG_WAIT / 20);
			if (works)
				complete(post_read(rank[1], region));
		}
		kill_all();
		expect_findings(works ? "warning stall unknown" : "error stall unknown");
	}
}

TEST(winding_down_is_no_wait)
{
	for (int told = 0; told < 2; told++) {
		start_ofi(2);
		message(rank[0], rank[1]);
		post_receive(rank[1]);
		complete(post_send(rank[0], rank[1]));
		for (int i = 0; i < 2 * told; i++)
			is_told_to_stop(rank[i]);
		all_poll(LONG_WAIT);
		kill_all();
		expect_findings(told ? "" : "error lost-message provider");
	}
}

TEST(winding_down_hides_no_stall)
{
	start_ofi(2, .caps = OFI_DIRECTED_RECV);
	post_receive(rank[0], .from = rank[1], .tag = 1);
	post_receive(rank[1], .from = rank[0], .tag = 1);
	all_poll(LONG_WAIT);
	is_told_to_stop(rank[0]);
	is_told_to_stop(rank[1]);
	message(rank[0], rank[1], .tag = 2);
	message(rank[1], rank[0], .tag = 2);
	pass(LONG_WAIT);
	kill_all();
	expect_causes("deadlock");
}

TEST(error_that_a_process_outlived_until_it_was_ended)
{
	for (int works = 0; works < 2; works++) {
		start_ofi(2);
		fail(post_write(rank[0], registers(rank[1])), EIO);
		all_poll(LONG_WAIT);
		if (works)
			message(rank[0], rank[1]);
		kill_all();
		expect_findings(works ? "note error-completion unknown"
				      : "error error-completion unknown");
	}
}

TEST(error_names_the_peer_that_left_with_sends_unfinished)
{
	start_ofi(2, .type = OFI_EP_MSG);
	connects(rank[0], rank[1], true);
	post_send(rank[0], rank[1]);
	post_send(rank[0], rank[1]);
	closes(rank[0]);
	exits(rank[0], 0);
	pass(MILLISECOND);
	fail(post_receive(rank[1]), ENOTCONN);
	exits(rank[1], 1);
	expect_findings("error error-completion application");
	expect_causes("peer-left");
	expect_text("rank 0 had closed its endpoint with 2 sends unfinished");
}

TEST(note_gives_the_error_of_the_last_call)
{
	start_ofi(1);
	message(rank[0], rank[0]);
	add_record(rank[0], CALL_CLOSE)->result = -EBUSY;
	exits(rank[0], 1);
	expect_text("that failed with FI_EBUSY");
}

TEST(idle_server_beside_a_sleeping_client)
{
	for (int server = 0; server < 2; server++) {
		start_ofi(2);
		message(rank[1], rank[0]);
		message(rank[0], rank[1]);
		post_receive(rank[server]);
		polls(LONG_WAIT, rank[server]);
		kill_all();
		expect_findings(server ? "error stall unknown" : "warning stall unknown");
	}
}

TEST(idle_peers_that_stop_in_good_order)
{
	start_ofi(2);
	message(rank[0], rank[1]);
	post_receive(rank[0]);
	post_receive(rank[1]);
	all_poll(LONG_WAIT);
	for (int i = 0; i < 2; i++) {
		struct end_record *end = is_killed(rank[i], 0);

		end->how = ENDING_EXIT;
		end->stopped_by = SIGTERM;
	}
	expect_findings("warning stall unknown x2");
}

TEST(fault_in_the_buffer_of_an_open_receive)
{
	start_ofi(1);

	struct post *receive = post_receive(rank[0]);

	enters_a_call(rank[0]);

	struct end_record *end = is_killed(rank[0], SIGSEGV);

	end->sender = SENDER_KERNEL;
	end->thread = rank[0]->process->thread;
	end->addr = receive->options.buffer->addr + 8;
	expect_findings("error crash application");
	expect_text("that address is in its buffer");
}

TEST(error_at_the_teardown_does_not_lead_over_the_stall)
{
	start_ofi(2, .manual_progress = true);

	struct post *receive = post_receive(rank[1]);

	post_send(rank[0], rank[1]);
	polls(LONG_WAIT, rank[0]);
	pass(MILLISECOND);
	fail(receive, EIO);
	crashes(rank[1], SIGABRT, SENDER_SELF);
	pass(MILLISECOND);
	kill_all();
	expect_findings(
		"error stall application, warning crash unknown, note error-completion unknown");
}

TEST(send_to_a_process_that_had_exited)
{
	start_ofi(2);
	message(rank[0], rank[1]);
	exits(rank[1], 0);
	pass(MILLISECOND);
	post_send(rank[0], rank[1]);
	polls(LONG_WAIT, rank[0]);
	kill_all();
	expect_causes("peer-gone");
}

TEST(timeout_where_the_receives_had_run_out)
{
	for (int has_receive = 0; has_receive < 2; has_receive++) {
		start_verbs();
		message(rank[0], rank[1]);
		if (has_receive)
			post_receive(rank[1]);

		struct post *send = post_send(rank[0], rank[1]);

		all_poll(100 * MILLISECOND);
		fail(send, VERBS_WC_RETRY_EXC_ERR);
		exits(rank[0], 1);
		expect_causes(has_receive ? "timed-out" : "retries-exhausted, timed-out");
	}
}

TEST(abort_outlasts_the_signal_that_carries_it_out)
{
	start_ofi(2);
	exits(rank[1], 3)->abort = ABORT_MPI;
	rank[1]->process->ended = false;
	is_killed(rank[1], SIGABRT);
	expect_no_findings();
	expect_text("rank 1 called MPI_Abort with status 3");
}
