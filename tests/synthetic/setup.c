/* Set-ups that fail, and the choice of a provider. */
#include "builder/run.h"

static void asks(struct endpoint *endpoint, const char *provider, int64_t result)
{
	struct info_record *hints = RECORD(endpoint, info, CALL_HINTS);

	hints->caps = OFI_MSG | OFI_RMA_PMEM;
	set_text(hints, &hints->provider, provider);
	add_record(endpoint, CALL_GETINFO)->result = result;
}

static void is_offered(struct endpoint *endpoint, const char *provider)
{
	struct info_record *offer = RECORD(endpoint, info, CALL_OFFER);

	set_text(offer, &offer->provider, provider);
}

static void is_answered(enum answer_kind kind, const char *change)
{
	struct answer_record *answer = RECORD(rank[0], answer, CALL_ANSWER);

	answer->kind = kind;
	set_text(answer, &answer->change, change);
	set_text(answer, &answer->providers, "udp");
}

TEST(hint_that_no_provider_meets)
{
	asks(start_process(), "udp", -ENODATA);
	is_answered(ANSWER_RELAXED, "without FI_RMA_PMEM in caps");
	exits(rank[0], 1);
	expect_findings("error setup-failure unknown");
	expect_causes("no-offer");
	expect_text("it would succeed without FI_RMA_PMEM in caps");
}

TEST(same_hints_are_met_later)
{
	asks(start_process(), "udp", -ENODATA);
	is_answered(ANSWER_UNCHANGED, NULL);
	exits(rank[0], 1);
	expect_text("with the same hints, it is met");
}

TEST(no_single_hint_is_at_fault)
{
	asks(start_process(), "udp", -ENODATA);
	asks(rank[0], "udp", -ENODATA);
	is_answered(ANSWER_END, NULL);
	exits(rank[0], 1);
	expect_text("no single change");
	expect_text("the last of 2 tries");
}

TEST(probe_that_a_later_call_makes_good)
{
	asks(start_process(), "udp", -ENODATA);
	open_ofi(rank[0]);
	exits(rank[0], 1);
	expect_no_findings();
}

TEST(failure_and_a_good_end)
{
	asks(start_process(), "udp", -ENODATA);
	expect_no_findings();
}

TEST(failure_long_before_a_bad_end)
{
	start_ofi(1);
	asks(rank[0], "udp", -ENODATA);
	all_poll(6 * SECOND);
	exits(rank[0], 1);
	expect_no_findings();
}

static void fail_to_register(uint64_t limit)
{
	start_ofi(1);
	rank[0]->process->memlock_limit = limit;
	registers(rank[0], .len = 48 * KIB);
	struct region_record *region = RECORD(rank[0], region, CALL_MR_REG);

	region->head.result = -ENOMEM;
	region->len = 32 * KIB;
	exits(rank[0], 1);
}

TEST(locked_memory)
{
	fail_to_register(64 * KIB);
	expect_findings("error setup-failure system");
	expect_causes("locked-memory-limit");
	expect_text("exceed the locked-memory limit of 64 KiB");

	fail_to_register(MIB);
	expect_findings("error setup-failure unknown");
	expect_causes("call-failed");
}

static void fail_to_open_endpoints(int error)
{
	start_ofi(2);
	for (int i = 0; i <= 1; i++) {
		has_setting(rank[i], "SLURM_STEP_ID", "0");
		add_record(rank[i], CALL_ENDPOINT)->result = -error;
	}
	exits(rank[0], 1);
	exits(rank[1], 1);
}

TEST(out_of_descriptors)
{
	fail_to_open_endpoints(EMFILE);
	expect_findings("error setup-failure system x2");
	expect_causes("file-limit");
	expect_text("limit of 1024 open files");
}

TEST(out_of_contexts)
{
	fail_to_open_endpoints(ENOSPC);
	expect_findings("error setup-failure unknown x2");
	expect_text("it had 1 endpoint open; the 2 recorded processes on node0 had 2 endpoints");
	expect_text("--cpus-per-task");
}

TEST(no_device)
{
	add_record(start_process(), CALL_IBV_GET_DEVICE_LIST);
	exits(rank[0], 1);
	expect_findings("error setup-failure system");
	expect_causes("no-device");
	expect_text("no RDMA device");
}

TEST(qp_cannot_be_connected)
{
	start_verbs(.unconnected = true);
	connects_qp(rank[0], rank[1])->head.result = -EINVAL;
	moves_qp(rank[0], VERBS_QPS_RESET);
	exits(rank[0], 1);
	expect_findings("error setup-failure unknown");
	expect_text("ibv_modify_qp of rank 0 failed");
}

static struct endpoint *start_with_offers(const char *named, const char *first)
{
	struct endpoint *endpoint = start_process();

	asks(endpoint, named, 0);
	is_offered(endpoint, first);
	if (!named)
		is_offered(endpoint, "udp");
	return endpoint;
}

TEST(provider_was_named)
{
	open_ofi(start_with_offers("tcp", "tcp"));
	expect_no_findings();
}

TEST(first_of_several_providers)
{
	open_ofi(start_with_offers(NULL, "tcp"));
	expect_findings("note provider-choice unknown");
	expect_causes("none-named");
	expect_text("named no provider, and opened tcp");
	expect_text("in this order: tcp, udp");
}

TEST(processes_of_a_job_differ)
{
	open_ofi(start_with_offers("tcp", "tcp"));
	open_ofi(start_with_offers("shm", "shm"), .provider = "shm");
	for (int i = 0; i <= 1; i++) {
		has_setting(rank[i], "SLURM_JOB_ID", "7");
		has_setting(rank[i], "SLURM_STEP_ID", "0");
	}
	expect_findings("note provider-choice unknown");
	expect_causes("providers-differ");
	expect_text("rank 1 named a provider, and opened shm");
}

TEST(choice_leads_after_an_early_end)
{
	start_with_offers(NULL, "verbs;ofi_rxm");
	exits(rank[0], 1);
	open_ofi(start_process())->process->tape_stops = true;
	expect_findings("note provider-choice unknown, warning incomplete-tape system");
	expect_causes("ended-early, gap");
	expect_text("first offered verbs;ofi_rxm; it exited with status 1 before any transfer");
}
