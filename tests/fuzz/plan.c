/* The checker, with scripts written in the same pass, and all their steps read. */
#include "fuzz.h"

#include "replay/platform.h"
#include "replay/script/write.h"

static void read_steps(struct tape *tape, const struct script *script)
{
	vector_each(thread, &tape->threads) {
		struct step_reader reader;

		step_reader_start(&reader, script, tape, thread);
		while (step_next(&reader))
			;
		step_reader_free(&reader);
	}
	script_close(script);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{

	struct report report;
	struct tapeset set;

	if (!records_open((struct bytes){data, size}, &set))
		return 0;
	platform_of(&set);
	if (!scripts_write(&set, scratch_folder(), &report))
		abort();
	for (size_t i = 0; i < set.tapes.count; i++)
		read_steps(set.tapes.items[i], script_open(scratch_folder(), i));
	report_free(&report);
	tapeset_close(&set);
	return 0;
}
