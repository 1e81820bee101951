#include "check/model/blocks.h"

#include <sys/param.h>

struct cutting {
	/* The sum of exactly these bytes, if the content has one. */
	bool (*sum)(const struct content *content, uint64_t start, uint64_t end, uint32_t *sum);
	uint32_t (*zeros)(uint64_t start, uint64_t end);
	const struct content *expected, *found, *earlier;
};

bool comparison_add(struct comparison *comparison, bool good, uint64_t offset, uint64_t end)
{
	comparison->compared++;
	comparison->good_after_bad |= good && comparison->bad;
	if (!good && !comparison->bad++) {
		comparison->first_bad = offset;
		comparison->first_bad_end = end;
	}
	return good;
}

static void compare_block(struct comparison *result, const struct cutting *cutting, uint64_t start,
			  uint64_t end, uint64_t base)
{
	uint32_t expected, found, earlier;

	if (!cutting->sum(cutting->expected, start, end, &expected) ||
	    !cutting->sum(cutting->found, start, end, &found))
		return;
	if (comparison_add(result, expected == found, start - base, end - base) ||
	    !cutting->earlier)
		return;
	if (!result->zeros && end - start <= MAX_ZEROS)
		result->zeros = found == cutting->zeros(start, end);
	if (cutting->sum(cutting->earlier, start, end, &earlier))
		*(found == earlier ? &result->as_earlier : &result->unlike_earlier) = true;
}

static bool message_block(const struct content *content, uint64_t start, uint64_t end,
			  uint32_t *sum)
{
	size_t index = start ? MAX(message_block_count(start), 1) : 0;

	if (!sum_known(content->sum) || start > content->len ||
	    end != MIN(message_block_end(start), content->len))
		return false;
	if (content->len > MESSAGE_FIRST_BLOCK && index >= content->block_count)
		return false;
	*sum = content->len > MESSAGE_FIRST_BLOCK ? content->blocks[index] : content->sum;
	return true;
}

static uint32_t message_zeros(uint64_t start, uint64_t end)
{
	void *zeros = allocate(end - start, 1);
	uint32_t sum = sum_bytes(zeros, end - start);

	free(zeros);
	return sum;
}

struct comparison compare_messages(const struct content *expected, const struct content *found,
				   const struct content *earlier)
{
	struct cutting cutting = {message_block, message_zeros, expected, found, earlier};
	struct comparison result = {0};
	uint64_t start = 0;

	do {
		uint64_t end = MIN(message_block_end(start), expected->len);

		compare_block(&result, &cutting, start, end, 0);
		start = end;
	} while (start < expected->len);
	return result;
}

bool range_part(const struct content *content, uint64_t start, uint64_t end, uint32_t *sum)
{
	uint64_t size = range_block_size(content->len), last = content->addr + content->len;

	if (start < content->addr || end > last || (start != content->addr && start % size) ||
	    (end != last && end % size) ||
	    content->block_count != range_block_count(content->addr, content->len))
		return false;
	*sum = 0;
	for (uint64_t block = start / size; block <= (end - 1) / size; block++)
		*sum += content->blocks[block - content->addr / size];
	return true;
}

struct comparison compare_ranges(const struct content *expected, const struct content *found,
				 const struct content *earlier)
{
	struct cutting cutting = {range_part, range_zeros, expected, found, earlier};
	uint64_t size = range_block_size(MAX(expected->len, found->len));
	uint64_t last = MIN(expected->addr + expected->len, found->addr + found->len);
	struct comparison result = {0};

	for (uint64_t start = MAX(expected->addr, found->addr), end; start < last; start = end) {
		end = start + MIN(size - start % size, last - start);
		compare_block(&result, &cutting, start, end, expected->addr);
	}
	return result;
}
