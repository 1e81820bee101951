/* Traffic that a runtime takes past the recorder. */
#include "builder/run.h"

#include "format/runtimes.h"

static void all_have(const char *name, const char *value)
{
	for (size_t i = 0; rank[i]; i++)
		has_setting(rank[i], name, value);
}

static void start_without_fabric(size_t count, const char *runtime)
{
	while (count--)
		start_process();
	all_have(SETTING_RUNTIME, runtime);
}

/* Ranks 0 and 1 share a host, and rank 2 has its own. */
static void start_on_two_hosts(const char *runtime)
{
	start_ofi(3, .caps = OFI_DIRECTED_RECV);
	rank[2]->process->host.number = 1;
	all_have(SETTING_RUNTIME, runtime);
}

TEST(job_that_never_called_the_fabric)
{
	start_without_fabric(4, "Open MPI");
	pass(LONG_WAIT);
	kill_all();
	expect_findings("warning unseen-traffic system");
	expect_causes("other-transport");
	expect_text("shared memory, UCX or its own TCP");
	expect_text("--all-traffic, or with --mca pml cm --mca mtl ofi");
}

TEST(lone_rank_has_nobody_to_talk_to)
{
	start_without_fabric(1, "Open MPI");
	all_have("OMPI_COMM_WORLD_SIZE", "1");
	expect_no_findings();

	start_without_fabric(1, "Open MPI");
	all_have("OMPI_COMM_WORLD_SIZE", "16");
	expect_causes("other-transport");
}

TEST(silence_without_a_runtime_says_nothing)
{
	start_ofi(2);
	expect_no_findings();
}

TEST(job_on_the_fabric_that_had_nothing_to_say)
{
	for (int i = 0; i < 2; i++)
		open_ofi(start_process());
	all_have(SETTING_RUNTIME, "Open MPI");
	all_have("OMPI_MCA_pml", "cm");
	expect_no_findings();

	for (int i = 0; i < 2; i++)
		open_ofi(start_process());
	all_have(SETTING_RUNTIME, "Open MPI");
	expect_causes("other-transport");
}

TEST(advice_follows_the_settings)
{
	start_without_fabric(2, "Open MPI");
	all_have("OMPI_MCA_pml", "ob1");
	all_have(SETTING_ALL_TRAFFIC, "1");
	expect_text("the job ran with OMPI_MCA_pml=ob1");

	start_without_fabric(2, "MPICH");
	all_have("MPIR_CVAR_NOLOCAL", "1");
	all_have(SETTING_ALL_TRAFFIC, "1");
	expect_text("a build whose device is ch4:ofi");
	expect_no_text("Record again");
}

TEST(only_messages_between_hosts)
{
	start_on_two_hosts("MPICH");
	message(rank[0], rank[2], .tag = 1);
	expect_findings("warning unseen-traffic system");
	expect_causes("shared-memory");
	expect_text("rank 0, rank 1 share a host");
	expect_text("MPIR_CVAR_NOLOCAL=1");
}

TEST(message_within_a_host_shows_that_way_in_use)
{
	start_on_two_hosts("MPICH");
	message(rank[0], rank[1], .tag = 1);
	expect_no_findings();
}

TEST(so_does_a_receive)
{
	start_on_two_hosts("MPICH");
	post_receive(rank[0], .from = rank[1], .tag = 1);
	expect_no_findings();
}

TEST(setting_rules_out_shared_memory)
{
	start_on_two_hosts("MPICH");
	all_have("MPIR_CVAR_NOLOCAL", "1");
	message(rank[0], rank[2], .tag = 1);
	expect_no_findings();

	start_on_two_hosts("MPICH");
	all_have("MPIR_CVAR_NOLOCAL", "0");
	message(rank[0], rank[2], .tag = 1);
	expect_causes("shared-memory");
}

TEST(one_rank_on_each_host)
{
	start_on_two_hosts("MPICH");
	rank[1]->process->host.number = 2;
	message(rank[0], rank[2], .tag = 1);
	expect_no_findings();
}

TEST(open_mpi_with_tags_has_no_other_way)
{
	start_on_two_hosts("Open MPI");
	message(rank[0], rank[2], .tag = 1);
	expect_no_findings();

	start_on_two_hosts("Open MPI");
	message(rank[0], rank[2]);
	expect_causes("shared-memory");
}

static void talks_through_ucx(const char *transports)
{
	static const uint64_t frame = UINT64_C(1) << FRAME_MODULE_SHIFT;

	start_verbs();
	for (int i = 0; i < 2; i++) {
		struct module_record *module = RECORD(rank[i], module, CALL_MODULE);

		module->id = 1;
		set_text(module, &module->path, "/gone/libuct_ib.so.0");

		struct stack_record *stack = RECORD(rank[i], stack, CALL_STACK);

		stack->id = 1;
		stack->frames = record_attach(&stack->head, &frame, sizeof(frame));

		const struct record_list *calls = &rank[i]->process->threads[1];

		for (size_t at = 0; at < calls->bytes.count; at += record_list_at(calls, at)->size)
			record_list_at(calls, at)->site = 1;
	}
	all_have("UCX_TLS", transports);
	message(rank[0], rank[1]);
}

TEST(greetings_of_ucx_prove_nothing)
{
	talks_through_ucx("rc,sm");
	expect_causes("shared-memory");
	expect_text("the job ran with UCX_TLS=rc,sm");

	talks_through_ucx("^sm,tcp");
	expect_no_findings();

	talks_through_ucx("rc_v,self");
	expect_no_findings();
}

static void only_writes(const char *runtime)
{
	start_on_two_hosts(runtime);

	struct post *write = post_write(rank[0], registers(rank[1]));

	land(write);
	complete(write);
}

TEST(writes_do_not_vouch_for_the_messages_of_mpi)
{
	only_writes("Open MPI");
	expect_causes("other-transport");
	expect_text("messages are not on the tapes");

	only_writes("Sandia OpenSHMEM");
	expect_no_findings();
}

static void waits_for_any_source(const char *no_local)
{
	start_on_two_hosts("MPICH");
	all_have("MPIR_CVAR_NOLOCAL", no_local);
	message(rank[2], rank[0], .tag = 1);
	post_receive(rank[0], .tag = 2, .ignore = 1);
	post_receive(rank[2], .from = rank[0], .tag = 3);
	polls(LONG_WAIT, rank[0], rank[2]);
	kill_all();
}

TEST(silent_neighbour_is_no_suspect)
{
	waits_for_any_source("0");
	expect_findings("warning unseen-traffic system, warning stall unknown x2");
	expect_no_text("did not wait");

	waits_for_any_source("1");
	expect_findings("error stall unknown x2");
	expect_text("only rank 1 did not wait");
}

TEST(root_may_wait_unseen)
{
	start_on_two_hosts("MPICH");
	message(rank[2], rank[0], .tag = 1);
	post_receive(rank[2], .from = rank[0], .tag = 3);
	all_poll(LONG_WAIT);
	kill_all();
	expect_findings("error stall unknown, warning unseen-traffic system");
	expect_text("rank 0 may itself wait for traffic that is not recorded");
}

TEST(refused_post_shows_that_the_fabric_is_in_use)
{
	start_ofi(2);
	all_have(SETTING_RUNTIME, "Sandia OpenSHMEM");
	post_write(rank[0], registers(rank[1]))->record->head.result = -EAGAIN;
	expect_no_findings();
}
