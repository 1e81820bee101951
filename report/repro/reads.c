/* What a read must bring: the last write to its range, or else what the region was filled with. */
#include <sys/param.h>

#include "report/repro/program.h"

static uint64_t len_of(const struct kept_step *post)
{
	return as_post(post->step.record)->len;
}

static bool changes_range(const struct kept_step *kept, const struct kept_step *read)
{
	struct remote_address to = kept->step.post.targets[0], from = read->step.post.targets[0];

	if (!step_posts(&kept->step, ACTION_WRITE) && !step_posts(&kept->step, ACTION_ATOMIC))
		return false;
	return kept->step.post.target_count != 1 ||
	       (to.extent == from.extent && to.offset < from.offset + len_of(read) &&
		from.offset < to.offset + len_of(kept));
}

static const struct kept_step *last_change(const struct program *program,
					   const struct kept_step *read,
					   const struct kept_step *before)
{
	while (before-- > program->steps.items)
		if (changes_range(before, read))
			return before;
	return NULL;
}

/* Only the checker knows that a read raced with no write, and says so by naming it. */
static bool is_checked(const struct program *program, const struct kept_step *kept)
{
	const struct post_step *post = &kept->step.post;

	if ((program->finding && !failure_shows_in_read(program)) ||
	    !step_posts(&kept->step, ACTION_READ) || post->target_count != 1 ||
	    post->targets[0].extent == NO_SLOT || kept->may_fail)
		return false;
	return is_named(program, kept) ||
	       !last_change(program, kept, program->steps.items + program->steps.count);
}

bool reads_need_filling(const struct program *program, uint32_t extent)
{
	vector_each(kept, &program->steps)
		if (step_posts(&kept->step, ACTION_READ) &&
		    kept->step.post.targets[0].extent == extent && is_checked(program, kept))
			return true;
	return false;
}

void reads_word_check(const struct program *program, const struct kept_step *read)
{
	if (!is_checked(program, read))
		return;

	const struct kept_step *write = last_change(program, read, read);
	uint64_t from = read->step.post.targets[0].offset;

	if (!write) {
		listing_add(&read->rank->listing, NUMBERS(read->number, len_of(read), from),
			    "expect_read(posted[#]->buf, #, #, 0, 0);");
	} else if (write->step.post.label) {
		uint64_t to = write->step.post.targets[0].offset, start = MAX(from, to);

		listing_add(&read->rank->listing,
			    NUMBERS(read->number, start - from,
				    MIN(from + len_of(read), to + len_of(write)) - start,
				    start - to, seed_of(write->step.post.label), len_of(write)),
			    "expect_read(posted[#]->buf + #, #, #, #, #);");
	}
}
