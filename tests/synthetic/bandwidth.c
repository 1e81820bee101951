/* Traffic that is far slower than its neighbours. */
#include "builder/run.h"

#define QUICK (10 * MICROSECOND)
#define GAP (50 * MILLISECOND)

enum { BATCH = 30, HOLE = 4 * KIB };

static struct region *start_pair(void)
{
	start_ofi(2);
	return registers(rank[1]);
}

/* One after another, while all poll. */
static void transfer(enum action action, struct region *region, uint64_t len, int count,
		     int64_t latency)
{
	for (int i = 0; i < count; i++) {
		struct post *post =
			post_add(action, rank[0], NULL, region, OPTIONS(post_options, .len = len));

		all_poll(latency);
		complete(post);
	}
}

/* Reads from 1 to 16 KiB, with something in the middle of those of 4 KiB. */
static void sweep(void (*midway)(struct region *region))
{
	struct region *region = start_pair();

	for (uint64_t len = KIB; len <= 16 * KIB; len *= 2) {
		transfer(ACTION_READ, region, len, BATCH / 2, QUICK);
		if (len == HOLE && midway)
			midway(region);
		transfer(ACTION_READ, region, len, BATCH / 2, QUICK);
	}
}

TEST(even_sweep)
{
	sweep(NULL);
	expect_no_findings();
}

static void program_pauses(struct region *region)
{
	polls(GAP, region->endpoint);
}

TEST(hole_made_by_the_program)
{
	sweep(program_pauses);
	expect_findings("warning bandwidth-anomaly application");
	expect_causes("hole");
	expect_text("have a hole at 4 KiB: one gap of 50");
	expect_text("rank 0 was away computing");
}

static void pauses_after_a_get(struct region *region)
{
	program_pauses(region);
	map_each(slot, &rank[0]->process->sites) {
		struct site_record *site = RECORD(rank[0], site, CALL_SITE);

		site->id = slot->key;
		set_text(site, &site->text, "MPI_Get (halo.c:13) < main");
		set_text(site, &site->place, "MPI_Get (halo.c:13)");
		set_text(site, &site->runtime, "MPICH");
		set_text(site, &site->entry, "MPI_Get");
		set_text(site, &site->caller, "halo.c:13");
	}
}

TEST(hole_names_the_users_call)
{
	sweep(pauses_after_a_get);
	expect_text("the reads of rank 0 in MPI_Get (halo.c:13) have a hole at 4 KiB");
}

static void program_pauses_briefly(struct region *region)
{
	polls(15 * MILLISECOND, region->endpoint);
}

TEST(small_loss_is_no_hole)
{
	sweep(program_pauses_briefly);
	expect_no_findings();
}

static void tape_stops_after_a_pause(struct region *region)
{
	struct notice_record *trouble = RECORD(rank[0], notice, CALL_TROUBLE);

	set_text(trouble, &trouble->text, "the disk was full");
	program_pauses(region);
}

TEST(tape_with_a_gap_shows_no_hole)
{
	sweep(tape_stops_after_a_pause);
	expect_findings("warning incomplete-tape system");
	expect_causes("gap");
}

static void one_read_is_slow(struct region *region)
{
	transfer(ACTION_READ, region, HOLE, 1, GAP);
}

TEST(hole_made_by_the_fabric)
{
	sweep(one_read_is_slow);
	expect_findings("warning bandwidth-anomaly unknown");
	expect_text("no process was away");
	expect_text("rank 0 was polling in vain");
}

static void many_reads_are_slow(struct region *region)
{
	transfer(ACTION_READ, region, HOLE, 100, 400 * MICROSECOND);
}

TEST(hole_without_a_gap)
{
	sweep(many_reads_are_slow);
	expect_findings("warning bandwidth-anomaly unknown");
	expect_text("all its operations were slow");
}

static void scheduler_takes_the_cpu(struct region *region)
{
	program_pauses(region);
	struct usage_record *usage = RECORD(rank[0], usage, CALL_USAGE);

	usage->window = usage->kept_waiting = GAP / MICROSECOND;
}

TEST(hole_made_by_the_scheduler)
{
	sweep(scheduler_takes_the_cpu);
	expect_findings("warning bandwidth-anomaly system");
	expect_text("off its CPU though ready to run");
}

static void recorder_pauses(struct region *region)
{
	add_record(rank[0], CALL_PAUSE)->span = GAP;
	program_pauses(region);
}

TEST(hole_made_by_the_recorder)
{
	sweep(recorder_pauses);
	expect_findings("note bandwidth-anomaly unknown");
	expect_text("--payload none");
}

TEST(step_down)
{
	struct region *region = start_pair();

	transfer(ACTION_WRITE, region, KIB, BATCH, QUICK);
	transfer(ACTION_WRITE, region, 2 * KIB, BATCH, MILLISECOND);
	transfer(ACTION_WRITE, region, 4 * KIB, BATCH, MILLISECOND);
	expect_findings("note bandwidth-anomaly unknown");
	expect_causes("step-down");
	expect_text("step down at 2 KiB");
}

TEST(collapse)
{
	for (int factor = 2; factor <= 20; factor *= 10) {
		struct region *region = start_pair();

		transfer(ACTION_WRITE, region, 64, 400, 100 * MICROSECOND);
		transfer(ACTION_WRITE, region, 64, 100, factor * (100 * MICROSECOND));
		expect_findings(factor == 2 ? "" : "warning bandwidth-anomaly unknown");
	}
	expect_text("the writes of rank 0 collapse");
	expect_causes("collapse");
}

static void write_to_three_peers(int64_t latency_of_one)
{
	start_ofi(4);
	struct region *regions[] = {registers(rank[1]), registers(rank[2]), registers(rank[3])};

	for (int i = 0; i < 3 * BATCH; i++)
		transfer(ACTION_WRITE, regions[i % 3], 64, 1,
			 i % 3 == 1 ? latency_of_one : 10 * QUICK);
}

TEST(slow_peer)
{
	write_to_three_peers(2 * MILLISECOND);
	expect_findings("warning bandwidth-anomaly unknown");
	expect_causes("slow-peer");
	expect_text("rank 2 is a slow peer");

	write_to_three_peers(30 * QUICK);
	expect_no_findings();
}

TEST(peer_on_another_host_may_be_slower)
{
	write_to_three_peers(2 * MILLISECOND);
	rank[2]->process->host.number = 1;
	message(rank[0], rank[2]);
	message(rank[2], rank[0]);
	expect_no_findings();
}

static void write_and_read(int64_t read_latency)
{
	struct region *region = start_pair();

	for (uint64_t len = KIB; len <= 2 * KIB; len *= 2) {
		transfer(ACTION_WRITE, region, len, BATCH, QUICK);
		transfer(ACTION_READ, region, len, BATCH, read_latency);
	}
}

TEST(slow_reads)
{
	write_and_read(MILLISECOND);
	expect_findings("warning bandwidth-anomaly unknown");
	expect_causes("slow-reads");
	expect_text("reads of rank 0 stay far slower than its writes from 1 KiB up");

	write_and_read(2 * QUICK);
	expect_no_findings();
}

TEST(reads_are_throttled_by_the_qp)
{
	start_verbs(.unconnected = true);
	connects_qp(rank[0], rank[1])->max_rd_atomic = 1;
	connects_qp(rank[1], rank[0]);
	struct region *region = registers(rank[1]);
	struct post *reads[BATCH];

	for (uint64_t len = KIB; len <= 2 * KIB; len *= 2) {
		transfer(ACTION_WRITE, region, len, BATCH, QUICK);
		for (int i = 0; i < BATCH; i++)
			reads[i] = post_read(rank[0], region, .len = len);
		for (int i = 0; i < BATCH; i++) {
			all_poll(MILLISECOND);
			complete(reads[i]);
		}
	}
	expect_findings("warning bandwidth-anomaly application");
	expect_text("Raise max_rd_atomic");
}
