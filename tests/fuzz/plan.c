/* The checker, with the replay's planner on the same pass. */
#include "fuzz.h"

#include "replay/planner.h"
#include "replay/platform.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct board_shape board;
	struct report report;
	struct tapeset set;

	if (!records_open((struct bytes){data, size}, &set))
		return 0;
	platform_of(&set);
	if (!planner_run(&set, scratch_folder(), &report, &board))
		abort();
	report_free(&report);
	tapeset_close(&set);
	return 0;
}
