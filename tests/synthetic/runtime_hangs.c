/* Hangs in the terms of a runtime's user. */
#include "builder/run.h"

#include "format/runtimes.h"

/* Open MPI's, with the source in the completion data. */
#define IGNORED (UINT64_C(1) << 32)
#define ACKNOWLEDGEMENT (UINT64_C(1) << 33)
#define COMMUNICATOR (UINT64_C(1) << 34)
#define BARRIER UINT64_C(0xfffffff0)

static void start_job(size_t count)
{
	start_ofi(count, .caps = OFI_DIRECTED_RECV);
	for (size_t i = 0; i < count; i++) {
		has_setting(rank[i], SETTING_RUNTIME, "Open MPI");
		has_setting(rank[i], "OMPI_MCA_pml", "cm");
		has_setting(rank[i], "OMPI_MCA_mtl_ofi_tag_mode", "ofi_tag_full");
	}
	message(rank[0], rank[1], .tag = 1, .data = 1);
}

static uint64_t place(struct endpoint *endpoint, const char *entry, int line)
{
	struct site_record *site = RECORD(endpoint, site, CALL_SITE);
	struct phrase caller = phrase("solve.c:%d", line),
		      text = phrase("%s (%s)", *entry ? entry : "relax", caller.text);

	site->id = 100000 + (uint64_t)line;
	set_text(site, &site->text, text.text);
	set_text(site, &site->place, text.text);
	set_text(site, &site->runtime, *entry ? "Open MPI" : "");
	set_text(site, &site->entry, entry);
	set_text(site, &site->caller, caller.text);
	return site->id;
}

static void waits_in(struct endpoint *endpoint, const char *entry, int line)
{
	uint64_t site = place(endpoint, entry, line);

	starts_polling(endpoint, endpoint->cq, 2 * LONG_WAIT)->head.site = site;
}

static void is_seen_in(struct endpoint *endpoint, const char *entry, int line)
{
	uint64_t site = place(endpoint, entry, line);
	struct backtrace_record *backtrace = RECORD(endpoint, backtrace, CALL_BACKTRACE);

	backtrace->head.site = site;
	backtrace->is_main = true;
}

static void receives_in(struct endpoint *endpoint, const struct endpoint *from, uint64_t tag,
			const char *entry, int line)
{
	uint64_t site = place(endpoint, entry, line);

	post_receive(endpoint, .from = from, .tag = tag, .ignore = IGNORED)->record->head.site =
		site;
}

static void sends_in(struct endpoint *endpoint, struct endpoint *to, uint64_t tag, int line)
{
	uint64_t site = place(endpoint, "MPI_Send", line);
	struct post *send = post_send(endpoint, to, .tag = tag, .data = 1);

	send->record->head.site = site;
	complete(send);
}

static void ends_job(void)
{
	pass(2 * LONG_WAIT);
	kill_all();
}

TEST(odd_one_out_of_64_leads)
{
	start_job(64);
	for (int i = 0; i < 64; i++)
		waits_in(rank[i], i == 37 ? "MPI_Barrier" : "MPI_Allreduce", i == 37 ? 52 : 40);
	ends_job();
	expect_findings("error stall application x64");
	expect_causes("collectives-differ");
	expect_text("rank 37 is in MPI_Barrier (solve.c:52); ranks 0 to 36 and 38 to 63 are in "
		    "MPI_Allreduce (solve.c:40)");
}

TEST(many_places_fit_one_line)
{
	start_job(64);
	for (int i = 0; i < 64; i++)
		waits_in(rank[i], "MPI_Waitall", i % 2 ? 10 : 100 + i);
	ends_job();
	expect_findings("error stall unknown x64");
	expect_text("ranks 1, 3, 5, 7 and 28 more are in MPI_Waitall (solve.c:10); 29 more are in "
		    "29 other places");
}

TEST(only_the_users_messages_are_near_misses)
{
	static const uint64_t sent[] = {42, 43 | COMMUNICATOR, BARRIER};
	static const char *const causes[] = {"tag-differs", "communicator-differs", "no-message"};

	for (int way = 0; way < 3; way++) {
		start_job(2);
		receives_in(rank[1], rank[0], 43, "MPI_Irecv", 13);
		sends_in(rank[0], rank[1], sent[way], 12);
		waits_in(rank[1], "MPI_Wait", 14);
		waits_in(rank[0], "MPI_Barrier", 20);
		ends_job();
		expect_causes(causes[way]);
		expect_text(
			"rank 1 waits in MPI_Wait (solve.c:14) for tag 43 from rank 0, posted in "
			"MPI_Irecv (solve.c:13)");
	}
}

TEST(call_after_the_signal_to_stop_is_no_place)
{
	start_job(2);
	receives_in(rank[0], rank[1], BARRIER, "MPI_Barrier", 20);
	sends_in(rank[1], rank[0], 1, 5);
	waits_in(rank[0], "MPI_Barrier", 20);
	pass(LONG_WAIT);
	is_seen_in(rank[1], "", 7);
	pass(LONG_WAIT);
	is_told_to_stop(rank[1]);
	blocks(rank[1]);
	kill_all();
	expect_text("rank 1 is in relax (solve.c:7), while rank 0 waits in MPI_Barrier");
}

TEST(rank_in_its_own_code_leads)
{
	start_job(3);
	for (int i = 0; i < 2; i++) {
		receives_in(rank[i], rank[i + 1], BARRIER, "MPI_Barrier", 20);
		waits_in(rank[i], "MPI_Barrier", 20);
	}
	pass(LONG_WAIT);
	is_seen_in(rank[2], "", 7);
	pass(LONG_WAIT);
	kill_all();
	expect_findings("error stall unknown x2");
	expect_text(
		"rank 2 is in relax (solve.c:7), while rank 1 waits in MPI_Barrier (solve.c:20)");
}

TEST(stack_that_keeps_changing_is_no_wait)
{
	for (int moves = 0; moves < 2; moves++) {
		start_job(2);
		for (int round = 0; round < 2; round++) {
			pass(LONG_WAIT);
			for (int i = 0; i < 2; i++)
				is_seen_in(rank[i], "MPI_Win_fence", 30 + moves * round);
		}
		kill_all();
		expect_findings(moves ? "" : "error stall unknown x2");
	}
}

TEST(job_that_still_starts_has_not_stalled)
{
	for (int started = 0; started < 2; started++) {
		start_job(2);
		for (int i = 0; i < 2; i++)
			waits_in(rank[i], started ? "MPI_Barrier" : "MPI_Init", 5);
		pass(2 * LONG_WAIT);
		all_still_run();
		expect_findings(started ? "error stall unknown x2" : "note stall unknown x2");
	}
}

TEST(stacks_show_that_ranks_lived_together)
{
	for (int seen = 0; seen < 2; seen++) {
		for (int i = 0; i < 2; i++) {
			start_process();
			pass(MILLISECOND);
		}
		for (int i = 0; seen && i < 2; i++)
			is_seen_in(rank[i], "", 30);
		for (int i = 0; i < 2; i++)
			is_killed(rank[i], 0);
		expect_runs(seen ? "1 1" : "1 2");
	}
}

TEST(tests_between_work_are_no_deadlock)
{
	static const char *const findings[2][2] = {
		{"error stall unknown x2", "warning stall unknown x2"},
		{"warning stall unknown x2", "note stall unknown x2"}};

	for (int way = 0; way < 4; way++) {
		bool works = way / 2, runs = way % 2;

		start_job(2);
		for (int i = 0; i < 2; i++) {
			receives_in(rank[i], rank[!i], 1, "MPI_Irecv", 10);

			uint64_t site = place(rank[i], "MPI_Test", 12);
			struct poll_record *poll =
				starts_polling(rank[i], rank[i]->cq, 2 * LONG_WAIT);

			poll->head.site = site;
			poll->head.repeats = works ? 1000 : 1000000;
		}
		pass(2 * LONG_WAIT);
		(runs ? all_still_run : kill_all)();
		expect_findings(findings[works][runs]);
	}
}

TEST(probe_in_vain_is_a_wait)
{
	for (int sent = 0; sent < 2; sent++) {
		start_job(2);
		if (sent)
			sends_in(rank[0], rank[1], 42, 12);
		waits_in(rank[0], "MPI_Barrier", 20);

		uint64_t site = place(rank[1], "MPI_Probe", 13);

		for (int i = 0; i < 80; i++) {
			struct post *peek = post_receive(rank[1], .from = rank[0], .tag = 43,
							 .ignore = IGNORED, .flags = OFI_PEEK);

			peek->record->head.site = site;
			starts_polling(rank[1], rank[1]->cq, 0)->head.site = site;
			fail(peek, ENOMSG);
			pass(LONG_WAIT / 40);
		}
		kill_all();
		expect_findings(sent ? "error stall application x2" : "error stall unknown x2");
		expect_text("rank 1 waits in MPI_Probe (solve.c:13) for tag 43 from rank 0");
	}
}

TEST(probe_before_a_wait_is_not_that_wait)
{
	start_job(2);
	fail(post_receive(rank[1], .from = rank[0], .tag = 7, .ignore = IGNORED, .flags = OFI_PEEK),
	     ENOMSG);
	receives_in(rank[1], rank[0], 43, "MPI_Recv", 13);
	waits_in(rank[1], "MPI_Recv", 13);
	waits_in(rank[0], "MPI_Barrier", 20);
	ends_job();
	expect_text("rank 1 waits in MPI_Recv (solve.c:13) for tag 43 from rank 0");
}

TEST(awaited_acknowledgement_is_a_send)
{
	start_job(2);
	for (int i = 0; i < 2; i++) {
		uint64_t site = place(rank[i], "MPI_Ssend", 12);

		post_receive(rank[i], .from = rank[!i], .tag = 9 | ACKNOWLEDGEMENT)
			->record->head.site = site;
		waits_in(rank[i], "MPI_Ssend", 12);
	}
	ends_job();
	expect_findings("error stall application x2");
	expect_text("deadlock: rank 0 waits in MPI_Ssend (solve.c:12) to send tag 9 to rank 1");
}

TEST(message_to_another_rank_is_named)
{
	start_job(3);
	receives_in(rank[0], rank[2], 7, "MPI_Recv", 13);
	sends_in(rank[2], rank[1], 7, 12);
	for (int i = 0; i < 3; i++)
		waits_in(rank[i], i ? "MPI_Barrier" : "MPI_Recv", i ? 20 : 13);
	ends_job();
	expect_text("rank 2 sent that tag to rank 1, in MPI_Send (solve.c:12), and no receive");
}

TEST(rank_that_exits_without_finalizing_leads)
{
	for (int waited = 0; waited < 2; waited++) {
		start_job(3);
		sends_in(rank[2], rank[1], 7, 12);
		exits(rank[2], 0);
		for (int i = 0; i < 2; i++) {
			uint64_t site = place(rank[i], "MPI_Barrier", 20);

			starts_polling(rank[i], rank[i]->cq, waited * LONG_WAIT)->head.site = site;
		}
		pass(waited * LONG_WAIT);
		kill_all();
		expect_text(
			waited ? "rank 2 is gone, with exit status 0 after MPI_Send (solve.c:12)"
			       : "rank 2 exited early with status 0, and then rank 0 was killed");
		expect_text("See why rank 2 exited without finalizing Open MPI");
	}
}
