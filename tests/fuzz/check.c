/* The checker, and what is made of its report: excerpts and reproducers. */
#include "fuzz.h"

#include "check/check.h"
#include "check/profile.h"
#include "report/excerpt/cut.h"
#include "report/repro/repro.h"

enum { WINDOW = 16 };

static void cut(struct tapeset *set, struct report *report, struct finding *finding, size_t variant)
{
	struct symbols symbols = {0};
	struct aliases aliases = {0};
	struct cut_options options = {.whole = variant % 5 == 1,
				      .largest = variant % 5 == 2 ? 64 : 0,
				      .symbols = &symbols};
	struct excerpt excerpt;
	struct survey survey;
	struct choice choice;

	if (variant % 2)
		aliases_start(options.aliases = &aliases, set);
	survey_take(&survey, &(struct survey_request){set, report, &finding, finding != NULL,
						      WINDOW, WINDOW});
	choice_around(&choice, &survey, variant % 3 ? SCOPE_INVOLVED : SCOPE_RUN, WINDOW / 2);
	excerpt_cut(&excerpt, &choice, &options);
	excerpt_free(&excerpt);
	choice_free(&choice);
	survey_free(&survey);
	aliases_free(&aliases);
	symbols_free(&symbols);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct report report;
	static struct tapeset set;
	struct profile profile;

	if (!records_open((struct bytes){data, size}, &set))
		return 0;
	check_run(&(struct check_request){.set = &set}, &report);

	size_t variant = hash_bytes(data, size);
	struct finding *finding = report.findings.count ? report.findings.items[0] : NULL;

	if (variant % 7 == 0) {
		profile_make(&profile, &set, &report, 1, RANK_UNKNOWN);
		profile_free(&profile);
	} else if (variant % 7 == 1) {
		cut(&set, &report, finding, variant / 7);
	} else if (variant % 7 == 2 && (!finding || repro_can_check(finding)) && !setjmp(refusal)) {
		repro_write(nowhere(), &set, &report, finding);
	}
	report_free(&report);
	tapeset_close(&set);
	return 0;
}
