/* Keys, addresses, lengths and rights that do not fit a region. */
#include "builder/run.h"

static void expect_refusal(struct post *post, const char *why)
{
	fail(post, EACCES);
	exits(rank[0], 1);
	expect_findings("error rma-range application, note error-completion application");
	expect_text(why);
}

TEST(to_the_last_byte)
{
	start_ofi(2);
	complete(post_write(rank[0], registers(rank[1], .len = 4096), .offset = 4032));
	expect_no_findings();
}

static struct post *write_past_the_end(void)
{
	return post_write(rank[0], registers(rank[1], .len = 4096), .offset = 4072);
}

TEST(past_the_end)
{
	start_ofi(2);
	expect_refusal(write_past_the_end(), "ends 40 B past its region");
}

TEST(past_the_end_and_recovered)
{
	start_ofi(2);
	fail(write_past_the_end(), EACCES);
	expect_findings("note rma-range application, note error-completion application");
	expect_causes("past-the-end, access-denied");
}

TEST(past_the_end_without_an_error)
{
	start_ofi(2);
	complete(write_past_the_end());
	expect_findings("warning rma-range application");
	expect_causes("past-the-end");
}

TEST(past_the_end_and_stuck)
{
	start_ofi(2);
	write_past_the_end();
	all_poll(LONG_WAIT);
	expect_findings("error rma-range application");
	expect_text("not seen to complete");
}

TEST(past_the_end_on_a_qp)
{
	start_verbs();
	struct post *write = write_past_the_end(), *send = post_send(rank[0], rank[1]);

	fail(write, VERBS_WC_REM_ACCESS_ERR);
	fail(send, VERBS_WC_WR_FLUSH_ERR);
	exits(rank[0], 1);
	expect_findings("error rma-range application, note error-completion application");
}

TEST(far_outside)
{
	start_ofi(2);
	expect_refusal(post_read(rank[0], registers(rank[1]), .offset = MIB), "outside its region");
	expect_causes("outside-region, access-denied");
}

TEST(address_in_place_of_an_offset)
{
	start_ofi(2);
	struct region *region = registers(rank[1]);

	region->remote_start = region->buffer->addr;
	expect_refusal(post_write(rank[0], region), "addressed by offset");
	expect_causes("address-for-offset, access-denied");
}

TEST(offset_in_place_of_an_address)
{
	start_ofi(2, .mr_mode = OFI_MR_VIRT_ADDR);
	struct region *region = registers(rank[1]);

	region->remote_start = 0;
	expect_refusal(post_write(rank[0], region), "addressed by virtual address");
	expect_causes("offset-for-address, access-denied");
}

TEST(unknown_key)
{
	start_ofi(2);
	expect_refusal(post_write(rank[0], registers(rank[1]), .key = 0xbad),
		       "no region there has its key 0xbad");
	expect_causes("unknown-key, access-denied");
}

TEST(unknown_key_that_works)
{
	start_ofi(2);
	complete(post_write(rank[0], registers(rank[1]), .key = 0xbad));
	expect_no_findings();
}

TEST(key_of_another_domain)
{
	start_ofi(2);
	struct endpoint *other = another_endpoint(rank[1]);

	other->domain = 0;
	struct region *region = registers(open_ofi(other));

	region->endpoint = rank[1];
	expect_refusal(post_write(rank[0], region), "belongs to another domain");
	expect_causes("other-domain, access-denied");
}

TEST(missing_right)
{
	start_ofi(2);
	expect_refusal(post_write(rank[0], registers(rank[1], .read_only = true)),
		       "does not allow remote writes");
	expect_causes("right-missing, access-denied");
}

TEST(closed_region)
{
	start_ofi(2);
	struct region *region = registers(rank[1]);

	deregisters(region);
	expect_refusal(post_write(rank[0], region), "had been closed");
	expect_causes("region-closed, access-denied");
}

TEST(key_is_used_again)
{
	start_ofi(2);
	deregisters(registers(rank[1], .len = 64, .key = 5));
	struct post *write = post_write(rank[0], registers(rank[1], .key = 5), .len = 4096,
					.flags = OFI_DELIVERY_COMPLETE);

	complete(write);
	land(write);
	message(rank[0], rank[1]);
	look_at(write, 0);
	expect_no_findings();
	expect_payloads(2, 0, 0);
}

/* A provider's cache gives out one region twice, and it lives until the second close. */
TEST(region_is_opened_twice)
{
	start_ofi(2);
	struct buffer *buffer = new_buffer(rank[1], 8192);
	struct region *first = registers(rank[1], .buffer = buffer, .len = 4096);

	registers(rank[1], .buffer = buffer, .id = first->id);
	RECORD(rank[1], control, CALL_CLOSE_SHARED)->object = first->id;
	complete(post_write(rank[0], first, .offset = 8000));
	fail(post_write(rank[0], first), EIO);
	expect_findings("note error-completion unknown");
	expect_causes("other-error");
}

TEST(target_whose_tape_stops)
{
	start_ofi(2);
	rank[1]->process->tape_stops = true;
	fail(post_write(rank[0], registers(rank[1])), EIO);
	exits(rank[0], 1);
	expect_findings("error error-completion unknown, warning incomplete-tape system");
	expect_causes("other-error, gap");
}

TEST(wrong_lkey)
{
	start_verbs();
	struct post *send = post_send(rank[0], rank[1]);

	((struct request_record *)send->record)->lkey = 0xbad;
	fail(send, VERBS_WC_LOC_PROT_ERR);
	exits(rank[0], 1);
	expect_findings("error rma-range application, note error-completion application");
	expect_causes("buffer-unregistered, access-denied");
	expect_text("no region with lkey 0xbad");
}

TEST(key_of_a_region_that_is_forgotten)
{
	start_ofi(2);
	struct region *region = registers(rank[1]);

	deregisters(region);
	for (int i = 0; i < 13000; i++)
		deregisters(registers(rank[1], .len = 64));
	fail(post_write(rank[0], region), EIO);
	exits(rank[0], 1);
	expect_causes("unknown-key, other-error");
	expect_text("closed thousands of regions earlier");
}
