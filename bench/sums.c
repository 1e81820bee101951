/* sums: the speed of the recorder's checksums of 1 MiB against one call of XXH3, as a JSON array.
 */
#include "format/sums.h"

#include <stdio.h>

#include "base/time.h"

enum { SIZE = 1 << 20, ROUNDS = 500 };
enum method { PLAIN, MESSAGE, RANGE, METHODS };

int main(void)
{
	static _Alignas(64) unsigned char bytes[SIZE];
	struct payload payload = {&(struct iovec){bytes, SIZE}, 1, 0, SIZE, NULL};
	uint32_t blocks[MAX_BLOCKS];
	double spent[METHODS] = {0};

	for (size_t i = 0; i < SIZE; i++)
		bytes[i] = (unsigned char)(i * i >> 7);
	for (int round = 0; round < ROUNDS * METHODS; round++) {
		enum method method = round % METHODS;
		int64_t start = time_now();

		bytes[0] = (unsigned char)(method == PLAIN     ? hash_bytes(bytes, SIZE)
					   : method == MESSAGE ? message_sum(&payload, blocks)
							       : range_sum(0, &payload, blocks));
		spent[method] += (double)(time_now() - start);
	}
	printf("[%.1f, %.2f, %.2f]\n", (double)SIZE * ROUNDS / spent[PLAIN],
	       spent[PLAIN] / spent[MESSAGE], spent[PLAIN] / spent[RANGE]);
	return 0;
}
