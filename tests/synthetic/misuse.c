/* Contexts, buffers and threads that the program shares when it may not. */
#include "builder/run.h"

TEST(context_in_two_operations)
{
	start_ofi(2, .mode = OFI_CONTEXT);
	post_receive(rank[0], .context = 0x40);
	post_send(rank[0], rank[1], .context = 0x40);
	expect_findings("error context-reuse application");
	expect_causes("context-in-use");
	expect_text("context 0x40");
}

TEST(context_in_turn)
{
	start_ofi(2, .mode = OFI_CONTEXT2);
	message(rank[0], rank[1], .context = 0x40);
	message(rank[0], rank[1], .context = 0x40);
	expect_no_findings();
}

TEST(context_is_the_programs_without_the_mode)
{
	start_ofi(2);
	struct post *first = post_send(rank[0], rank[1], .context = 0x40),
		    *second = post_send(rank[0], rank[1], .context = 0x40);

	deliver(first, post_receive(rank[1]));
	deliver(second, post_receive(rank[1]));
	expect_no_findings();
	expect_payloads(2, 0, 0);
}

TEST(claim_goes_on_with_the_context_of_its_peek)
{
	start_ofi(2, .mode = OFI_CONTEXT);
	post_receive(rank[1], .tag = 1, .flags = OFI_PEEK | OFI_CLAIM, .context = 0x40);
	post_receive(rank[1], .tag = 1, .flags = OFI_CLAIM, .context = 0x40);
	expect_no_findings();
}

/* As under --recheck. */
static void send_and_sum_again(struct buffer *source, bool changed)
{
	struct post *receive = post_receive(rank[1]),
		    *send = post_send(rank[0], rank[1], .buffer = source);
	uint64_t sum = send->record->sum;

	complete(send)->source_sum = changed ? sum ^ 1 : sum;
	arrive(send, receive, .flip = changed ? 5 : 0);
}

TEST(source_changes_in_flight)
{
	start_ofi(2);
	send_and_sum_again(NULL, true);
	expect_findings("error buffer-reuse application");
	expect_causes("source-changed");
	expect_text("FI_INJECT");

	start_verbs();
	send_and_sum_again(NULL, true);
	expect_findings("error buffer-reuse application");
	expect_text("IBV_SEND_INLINE");
}

TEST(source_stays)
{
	start_ofi(2);
	send_and_sum_again(NULL, false);
	expect_no_findings();
}

TEST(benchmark_receives_into_its_source)
{
	start_ofi(2);
	send_and_sum_again(post_receive(rank[0])->options.buffer, true);
	expect_no_findings();
}

static void send_from_two_threads(void)
{
	start_ofi(2);
	message(rank[0], rank[1]);
	rank[0]->process->thread = 2;
	message(rank[0], rank[1]);
}

static void calls_overlap(void)
{
	struct overlap_record *overlap = RECORD(rank[0], overlap, CALL_OVERLAP);

	overlap->object = rank[0]->id;
	overlap->other_thread = 1;
	overlap->threading = OFI_THREAD_DOMAIN;
}

TEST(threads_at_once_and_then_a_crash)
{
	send_from_two_threads();
	calls_overlap();
	is_killed(rank[0], SIGSEGV);
	expect_findings("error thread-violation application, error crash unknown");
	expect_text("the crash followed: rank 0 died of SIGSEGV");

	send_from_two_threads();
	calls_overlap();
	is_killed(rank[1], SIGSEGV);
	expect_findings("error crash unknown, warning thread-violation application");
}

static void corrupt_a_message(void)
{
	struct post *receive = post_receive(rank[1]);

	deliver(post_send(rank[0], rank[1]), receive, .flip = 5);
}

TEST(threads_at_once_excuse_the_provider_from_then_on)
{
	send_from_two_threads();
	calls_overlap();
	corrupt_a_message();
	expect_findings("error thread-violation application, error data-mismatch unknown");

	send_from_two_threads();
	corrupt_a_message();
	calls_overlap();
	expect_findings("error data-mismatch provider, warning thread-violation application");
}

TEST(threads_at_once_lose_an_earlier_send)
{
	send_from_two_threads();
	post_receive(rank[1]);
	post_send(rank[0], rank[1]);
	calls_overlap();
	all_poll(LONG_WAIT);
	kill_all();
	expect_findings("error thread-violation application, error lost-message unknown");
}

TEST(threads_at_once_explain_no_other_mistake)
{
	send_from_two_threads();
	calls_overlap();
	struct post *receive = post_receive(rank[1]);

	complete(post_send(rank[0], rank[1], .len = 100));
	fail(receive, OFI_ETRUNC);
	exits(rank[1], 1);
	expect_findings("error error-completion application, warning thread-violation application");
}

TEST(shared_context_and_then_a_crash)
{
	start_ofi(1, .mode = OFI_CONTEXT);
	post_receive(rank[0], .context = 0x100);
	post_receive(rank[0], .context = 0x100);
	is_killed(rank[0], SIGSEGV);
	expect_findings("error context-reuse application, error crash unknown");
}

TEST(threads_at_once)
{
	send_from_two_threads();
	calls_overlap();
	expect_findings("warning thread-violation application");
	expect_causes("concurrent-calls");
	expect_text("FI_THREAD_DOMAIN forbids");
	expect_text("thread 1 was last seen in fi_send");
}

TEST(threads_in_turn)
{
	send_from_two_threads();
	expect_no_findings();
	expect_payloads(2, 0, 0);
}

TEST(one_thread_posts_and_another_polls)
{
	start_ofi(2);
	struct post *receive = post_receive(rank[1]), *send = post_send(rank[0], rank[1]);

	rank[0]->process->thread = rank[1]->process->thread = 2;
	deliver(send, receive);
	all_poll(LONG_WAIT);
	expect_no_findings();
	expect_payloads(1, 0, 0);
}

static void exchange_with_one_context(void)
{
	struct post *receive = post_receive(rank[1], .context = 0x7000),
		    *send = post_send(rank[1], rank[0], .context = 0x7000);

	deliver(send, post_receive(rank[0]));
	deliver(post_send(rank[0], rank[1]), receive);
}

TEST(program_cannot_tell_two_completions_apart)
{
	start_ofi(2);
	exchange_with_one_context();
	is_killed(rank[1], SIGABRT);
	expect_findings("error crash unknown, warning context-reuse unknown");
	expect_text("had context 0x7000 in two operations at once");

	start_ofi(2);
	exchange_with_one_context();
	deliver(post_send(rank[0], rank[1]), post_receive(rank[1]), .flip = 5);
	exits(rank[1], 1);
	expect_no_text("two operations at once");
}

TEST(context_is_shared_on_purpose)
{
	start_ofi(2);
	exchange_with_one_context();
	expect_no_findings();

	start_ofi(2);
	for (int i = 0; i < 8; i++)
		exchange_with_one_context();
	exits(rank[1], 1);
	expect_no_findings();

	start_ofi(2);
	exchange_with_one_context();
	for (int i = 0; i < 100; i++)
		message(rank[0], rank[1]);
	exits(rank[1], 1);
	expect_no_findings();
}
