/* Who is who: names, connections and runs, and objects that come and go. */
#include "builder/run.h"

TEST(connections)
{
	for (int names = 0; names <= 1; names++) {
		start_ofi(2, .type = OFI_EP_MSG);
		connects(rank[0], rank[1], names);
		message(rank[0], rank[1]);
		struct post *receive = post_receive(rank[0]);

		deliver(post_send(rank[1], rank[0]), receive, .flip = 5);
		expect_findings("error data-mismatch provider");
		expect_payloads(1, 1, 0);
		expect_runs("1 1");
	}
}

TEST(server_has_a_connection_to_each_client)
{
	start_ofi(3, .type = OFI_EP_MSG);
	struct endpoint *second = open_ofi(another_endpoint(rank[0]), .type = OFI_EP_MSG);

	connects(rank[1], rank[0], true);
	connects(rank[2], second, true);
	message(rank[1], rank[0], .seed = 1);
	post_receive(second);
	complete(post_send(rank[2], second, .seed = 1));
	polls(LONG_WAIT, second, rank[2]);
	expect_findings("error lost-message provider");
	expect_text("from rank 2 that never reached rank 0");
}

TEST(later_run_has_the_same_names)
{
	start_ofi(2);
	complete(post_send(rank[0], rank[1]));
	exits(rank[0], 0);
	exits(rank[1], 0);
	pass(SECOND);
	open_ofi(start_process(), .name_of = rank[0]);
	open_ofi(start_process(), .name_of = rank[1]);
	inserts(rank[2], rank[3]);
	post_receive(rank[3]);
	message(rank[2], rank[3]);
	all_poll(LONG_WAIT);
	expect_no_findings();
	expect_payloads(1, 0, 1);
	expect_runs("1 1 2 2");
}

TEST(endpoint_is_opened_again_under_its_name)
{
	start_ofi(2);
	message(rank[0], rank[1]);
	closes(rank[1]);
	message(rank[0], open_ofi(another_endpoint(rank[1]), .name_of = rank[1]));
	expect_no_findings();
	expect_payloads(2, 0, 0);
}

TEST(place_in_an_av_is_used_again)
{
	start_ofi(3);
	message(rank[0], rank[1]);
	struct address_record *removal = RECORD(rank[0], address, CALL_AV_REMOVE);

	removal->object = rank[0]->av;
	removal->peer = rank[1]->number;
	inserts(rank[0], rank[2])->peer = rank[1]->number;
	deliver(post_send(rank[0], rank[1]), post_receive(rank[2]));
	expect_no_findings();
	expect_payloads(2, 0, 0);
}

TEST(send_is_posted_before_its_target_has_a_name)
{
	open_ofi(start_process());
	inserts(rank[0], start_process());
	struct post *send = post_send(rank[0], rank[1]);

	deliver(send, post_receive(open_ofi(rank[1])));
	expect_no_findings();
	expect_payloads(1, 0, 0);
}

TEST(strangers_are_separate_runs)
{
	start_ofi(2);
	start_verbs();
	for (int i = 0; i < 4; i++)
		rank[i]->process->has_no_rank = true;
	expect_runs("1 1 2 2");
}

TEST(one_launch_is_one_run_while_its_processes_overlap)
{
	for (int i = 0; i < 5; i++) {
		struct process *process = open_ofi(start_process())->process;

		process->has_no_rank = true;
		process->launch = i == 4 ? 2 : 1;
		if (i == 1) {
			exits(rank[0], 0);
			exits(rank[1], 0);
			pass(MILLISECOND);
		}
	}
	expect_runs("1 1 2 2 3");
}

TEST(ranks_that_live_at_one_time_are_one_run)
{
	for (int i = 0; i < 3; i++)
		open_ofi(start_process());
	expect_runs("1 1 1");
}

/* Under a sanitizer a million take too long, and a fifth still exceed the bound if they are kept.
 */
#ifdef __SANITIZE_ADDRESS__
enum { REGISTRATIONS = 200000 };
#else
enum { REGISTRATIONS = 1000000 };
#endif

TEST(million_closed_regions)
{
	start_ofi(2);
	struct buffer *buffer = new_buffer(rank[1], 4096);

	for (int i = 0; i < REGISTRATIONS; i++)
		deregisters(registers(rank[1], .buffer = buffer));
	message(rank[0], rank[1]);
	expect_payloads(1, 0, 0);
	expect_heap_below(16 * MIB);
}
