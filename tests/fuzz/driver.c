/*
 * Runs a target without libFuzzer, the same way every time.
 *   TARGET seed TAPES FILE      writes an input made from those tapes
 *   TARGET ROUNDS INPUT...      runs each input, and so many mutants of it
 */
#include "../format/expect.h"
#include "fuzz.h"

enum { ROOM = 1 << 20, GENERATIONS = 8 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room)
{
	(void)room;
	for (uint64_t left = 1 + next_random() % 4; size && left--;)
		data[next_random() % size] = (uint8_t)next_random();
	return size;
}

__attribute__((weak)) size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room,
						     unsigned seed)
{
	(void)seed;
	return LLVMFuzzerMutate(data, size, room);
}

static void write_seed(char *tapes, const char *path)
{
	FILE *out = fopen(path, "w");
	struct tapeset set;
	struct phrase error;

	EXPECT(out && tapeset_open(&set, &tapes, 1, &error));
	seed_write(out, &set);
	EXPECT(!fclose(out));
	tapeset_close(&set);
}

static void run(const char *path, unsigned long rounds)
{
	static uint8_t mutant[ROOM];
	struct mapping file;
	size_t size = 0;

	EXPECT(file_map(path, &file) && file.size <= ROOM);
	LLVMFuzzerTestOneInput(file.data, file.size);
	for (unsigned long round = 0; round < rounds; round++) {
		if (round % GENERATIONS == 0)
			memcpy(mutant, file.data, size = file.size);
		size = LLVMFuzzerCustomMutator(mutant, size, ROOM, (unsigned)next_random());
		LLVMFuzzerTestOneInput(mutant, size);
	}
	file_unmap(&file);
}

int main(int count, char **arguments)
{
	EXPECT(count > 2);
	if (!strcmp(arguments[1], "seed"))
		write_seed(arguments[2], arguments[count - 1]);
	else
		for (int i = 2; i < count; i++)
			run(arguments[i], strtoul(arguments[1], NULL, 10));
	return 0;
}
