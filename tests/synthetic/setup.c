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
	expect_causes("idle");
}

TEST(probe_that_the_program_outlived_in_silence)
{
	asks(start_process(), "udp", -ENODATA);
	pass(2 * SECOND);
	exits(rank[0], 1);
	expect_no_findings();
}

static void fail_with_key(uint64_t key, int error)
{
	struct region_record *region = RECORD(rank[0], region, CALL_MR_REG);

	region->head.result = -error;
	region->parent = rank[0]->domain;
	region->requested_key = key;
	exits(rank[0], 1);
}

TEST(key_in_use)
{
	start_ofi(1);
	registers(rank[0], .len = KIB, .key = 7);
	fail_with_key(7, OFI_ENOKEY);
	expect_findings("error setup-failure application");
	expect_causes("key-in-use");
	expect_text("took key 0x7 for 1 KiB");
	expect_no_text("locked-memory");
	expect_no_text("CPUs");

	start_ofi(1);
	deregisters(registers(rank[0], .len = KIB, .key = 7));
	registers(rank[0], .len = KIB, .key = 8);
	fail_with_key(7, OFI_ENOKEY);
	expect_findings("error setup-failure unknown");
	expect_text("no open region of the program has it");
}

static void start_with_limits(void)
{
	struct info_record *offer = RECORD(start_process(), info, CALL_OFFER);

	set_text(offer, &offer->provider, "tcp");
	set_text(offer, &offer->domain, "eth0");
	offer->ep_type = OFI_EP_RDM;
	offer->tx_size = 2048;
	offer->mr_key_size = 4;
	offer->max_ep_tx_ctx = 16;
	open_ofi(rank[0]);
}

TEST(key_wider_than_the_provider_takes)
{
	start_with_limits();
	fail_with_key(UINT64_C(1) << 32, EKEYREJECTED);
	expect_findings("error setup-failure application");
	expect_causes("over-limit");
	expect_text("up to 0xffffffff");

	start_with_limits();
	fail_with_key(UINT32_MAX, EKEYREJECTED);
	expect_causes("call-failed");
}

static void fail_to_open(enum call call, uint64_t tx_size, uint64_t tx_ctx_cnt, int error)
{
	start_with_limits();

	struct info_record *info = RECORD(rank[0], info, CALL_INFO);

	set_text(info, &info->provider, "tcp");
	set_text(info, &info->domain, "eth0");
	info->ep_type = OFI_EP_RDM;
	info->tx_size = tx_size;
	info->tx_ctx_cnt = tx_ctx_cnt;
	add_record(rank[0], call)->result = -error;
	exits(rank[0], 1);
}

TEST(attribute_over_the_offer)
{
	fail_to_open(CALL_ENDPOINT, 4096, 1, EINVAL);
	expect_findings("error setup-failure application");
	expect_causes("over-limit");
	expect_text("Set tx_attr->size to 2048 or less");
	expect_no_text("CPUs");

	fail_to_open(CALL_SCALABLE_EP, 2048, 17, EINVAL);
	expect_text("ep_attr->tx_ctx_cnt is 17, and the provider offered 16");

	fail_to_open(CALL_ENDPOINT, 2048, UINT64_MAX, EINVAL);
	expect_causes("call-failed");

	fail_to_open(CALL_ENDPOINT, 4096, 1, EADDRINUSE);
	expect_causes("call-failed");
	expect_no_text("CPUs");
}

TEST(enabled_without_a_cq)
{
	start_ofi(1);
	add_record(rank[0], CALL_ENABLE)->result = -OFI_ENOCQ;
	exits(rank[0], 1);
	expect_findings("error setup-failure application");
	expect_causes("binding-missing");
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
	expect_text("from 64 to at least 80");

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

TEST(limit_in_mid_run_may_hide_a_leak)
{
	start_ofi(2);
	message(rank[0], rank[1]);
	for (int i = 0; i <= 20; i++) {
		uint64_t site = site_of(rank[0], 1);
		struct open_record *open = RECORD(rank[0], open, CALL_ENDPOINT);

		open->head.site = site;
		open->head.result = i == 20 ? -EMFILE : 0;
		open->parent = rank[0]->domain;
		open->object = i == 20 ? 0 : new_object(rank[0]);
	}
	exits(rank[0], 1);
	expect_findings("error setup-failure unknown");
	expect_text("with 20 more from that line not closed");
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
	connects_qp(rank[0], rank[1])->head.result = -EIO;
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

static void start_unnamed_pair(void)
{
	open_ofi(start_with_offers(NULL, "tcp"));
	open_ofi(start_with_offers(NULL, "tcp"));
	inserts(rank[0], rank[1]);
	inserts(rank[1], rank[0]);
	message(rank[0], rank[1]);
}

TEST(first_of_several_providers)
{
	start_unnamed_pair();
	expect_no_findings();

	start_unnamed_pair();
	fail(post_send(rank[0], rank[1]), EIO);
	exits(rank[0], 1);
	expect_findings("error error-completion unknown, note provider-choice unknown x2");
	expect_causes("other-error, none-named");
	expect_text("named no provider, and opened tcp");
	expect_text("in this order: tcp, udp");
}

TEST(choice_does_not_matter_to_a_mistake_of_the_program)
{
	start_unnamed_pair();
	fail(post_receive(rank[1]), OFI_ETRUNC);
	exits(rank[1], 1);
	expect_findings("error error-completion application");
}

static void start_with_two_providers(void)
{
	open_ofi(start_with_offers("tcp", "tcp"));
	open_ofi(start_with_offers("shm", "shm"), .provider = "shm");
	for (int i = 0; i <= 1; i++) {
		has_setting(rank[i], "SLURM_JOB_ID", "7");
		has_setting(rank[i], "SLURM_STEP_ID", "0");
	}
}

TEST(processes_of_a_job_differ)
{
	start_with_two_providers();
	expect_no_findings();

	start_with_two_providers();
	exits(rank[0], 1);
	expect_findings("note provider-choice unknown");
	expect_causes("providers-differ");
	expect_text("rank 1 named a provider, and opened shm");
	expect_text("FI_PROVIDER='tcp' or 'shm'");
}

TEST(choice_leads_over_an_abort_of_the_program)
{
	is_killed(start_with_offers(NULL, "tcp"), SIGABRT);
	expect_findings("note provider-choice unknown, error crash unknown");
	expect_causes("ended-early, outside-call");

	is_killed(start_with_offers(NULL, "tcp"), SIGSEGV);
	expect_findings("error crash unknown");
}

TEST(crash_inside_a_call_leads_over_the_choice)
{
	const int signals[] = {SIGSEGV, SIGABRT};

	for (size_t i = 0; i < countof(signals); i++) {
		open_ofi(start_with_offers(NULL, "tcp"));
		RECORD(rank[0], control, CALL_SETOPT)->head.result = RESULT_UNFINISHED;
		is_killed(rank[0], signals[i]);
		expect_findings("error crash unknown, note provider-choice unknown");
		expect_causes("in-call, none-named");
	}
}

TEST(named_provider_was_accepted)
{
	exits(open_ofi(start_with_offers("tcp", "tcp")), 1);
	expect_no_findings();
	expect_bad_endings("failed");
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
