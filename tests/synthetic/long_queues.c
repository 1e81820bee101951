/* Searches through many unmatched messages and receives. */
#include "builder/run.h"

enum { MANY = 9000 };

static void post_other_receives(void)
{
	for (unsigned i = 0; i < MANY; i++)
		post_receive(rank[1], .tag = 0xf0);
}

TEST(lost_message_whose_receive_is_far_back)
{
	start_ofi(2);
	post_other_receives();
	post_receive(rank[1], .tag = 1);
	complete(post_send(rank[0], rank[1], .tag = 1));
	all_poll(LONG_WAIT);
	expect_findings("error lost-message provider");
}

TEST(other_tag_among_many_receives)
{
	start_ofi(2);
	post_other_receives();
	post_receive(rank[1], .tag = 3);
	complete(post_send(rank[0], rank[1], .tag = 1));
	all_poll(LONG_WAIT);
	expect_findings("error stall application");
	expect_text("tag 0x3");
}

/* It takes 150 million comparisons to get there, which is too slow under a sanitizer. */
#ifndef FABTAPE_SANITIZED
TEST(search_that_is_cut_short_says_so)
{
	start_ofi(2);
	post_other_receives();
	for (unsigned i = 0; i < MANY; i++)
		complete(post_send(rank[0], rank[1], .tag = 1));
	expect_findings("note incomplete-tape unknown, note incomplete-tape unknown");
	expect_text("lost-message was cut short");
	expect_text("stall was cut short");
}
#endif
