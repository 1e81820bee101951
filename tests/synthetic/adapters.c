/* Several subnets, direct verbs, and registrations that passed unseen. */
#include "builder/run.h"

static struct endpoint *on_rail(struct endpoint *sibling, const char *device, uint64_t subnet,
				uint64_t lid)
{
	struct endpoint *endpoint = another_endpoint(sibling);

	endpoint->domain = 0;
	return open_qp(endpoint, .device = device, .subnet = subnet, .lid = lid, .qpn = 0x40);
}

static void join(struct endpoint *first, struct endpoint *second)
{
	connects_qp(first, second);
	connects_qp(second, first);
}

/* Each host has one LID and one QP number on both. */
static void talk_on_two_rails(const char *const devices[4], uint64_t second_subnet)
{
	struct endpoint *ends[4];

	start_process();
	start_process();
	for (unsigned i = 0; i < 4; i++)
		ends[i] = on_rail(rank[i % 2], devices[i], i / 2 ? second_subnet : 1, i % 2 + 1);
	join(ends[0], ends[1]);
	join(ends[2], ends[3]);
	message(ends[0], ends[1]);
	message(ends[2], ends[3]);
	expect_no_findings();
}

TEST(subnets_are_told_apart_by_their_prefix)
{
	talk_on_two_rails((const char *[]){"mlx5_0", "mlx5_1", "mlx5_1", "mlx5_0"}, 2);
	expect_payloads(2, 0, 0);
}

TEST(subnets_with_one_prefix_are_told_apart_by_their_rail)
{
	talk_on_two_rails((const char *[]){"mlx5_0", "mlx5_0", "mlx5_1", "mlx5_1"}, 1);
	expect_payloads(2, 0, 0);
}

TEST(two_candidates_are_no_peer)
{
	talk_on_two_rails((const char *[]){"mlx5_0", "mlx5_2", "mlx5_1", "mlx5_3"}, 1);
	expect_payloads(0, 0, 4);
	talk_on_two_rails((const char *[]){"mlx5_0", "mlx5_0", "mlx5_0", "mlx5_0"}, 1);
	expect_payloads(0, 0, 4);
}

static void opens_up(struct endpoint *endpoint, uint64_t object)
{
	struct notice_record *record = RECORD(endpoint, notice, CALL_BYPASS);

	record->is_scoped = true;
	record->object = object;
	set_text(record, &record->text, "mlx5dv_init_obj");
}

static void send_hangs(void)
{
	post_send(rank[0], rank[1]);
	polls(LONG_WAIT, rank[0], rank[1]);
	exits(rank[0], 1);
}

TEST(doubt_covers_only_its_object)
{
	start_verbs();
	opens_up(rank[0], open_qp(another_endpoint(rank[0]))->id);
	opens_up(rank[1], 0);
	send_hangs();
	expect_findings("error stall application, warning incomplete-tape system x2");
}

TEST(doubt_covers_the_users_of_a_cq)
{
	for (int of_cq = 0; of_cq < 2; of_cq++) {
		start_verbs();
		opens_up(rank[0], of_cq ? rank[0]->cq : rank[0]->id);
		send_hangs();
		expect_no_text("in vain for the completion");
		expect_payloads(0, 0, 1);
	}
}

TEST(peer_that_is_used_directly_is_not_accused)
{
	start_verbs();
	opens_up(rank[1], rank[1]->id);
	complete(post_send(rank[0], rank[1]));
	polls(LONG_WAIT, rank[0], rank[1]);
	expect_findings("warning incomplete-tape system");
}

static void write_with_unseen_key(bool has_worked, uint64_t status)
{
	start_verbs();

	struct region *region = registers(rank[1]);

	if (has_worked) {
		post_write(rank[0], region, .key = 0x999, .unsignalled = true);
		complete(post_write(rank[0], region));
	}
	fail(post_write(rank[0], region, .key = 0x998), status);
	exits(rank[0], 1);
}

TEST(key_may_have_been_registered_unseen)
{
	write_with_unseen_key(false, VERBS_WC_REM_ACCESS_ERR);
	expect_causes("unknown-key, access-denied");
	write_with_unseen_key(true, VERBS_WC_REM_ACCESS_ERR);
	expect_no_text("no region there has its key");
	write_with_unseen_key(false, VERBS_WC_RETRY_EXC_ERR);
	expect_no_text("no region there has its key");
}
