#include <sys/param.h>

#include "base/message.h"
#include "base/progress.h"
#include "check/check.h"
#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/summary.h"
#include "cli/tapes.h"
#include "format/archive.h"
#include "format/content.h"
#include "report/excerpt/aliased_check.h"

enum {
	DEFAULT_SIZE = 100000,
	LARGEST_SIZE = 100000000,
	/* No exchange packs into less, and no tape shrinks by more when it is packed again. */
	LEAST_BYTES_PER_EXCHANGE = 4,
	BEST_RATIO = 8,
	LEAST_WINDOW = 100000,
	LARGEST_WINDOW = 1000000,
	/* A bundle is cut again until only this fraction of its room is left. */
	CLOSE_ENOUGH = 8,
};

struct bundler {
	const char *path;
	uint64_t limit;
	enum finding_kind kind;
	bool anonymize;
	struct survey survey;
	struct cut_options options;
	bool has_payloads;
};

struct bundle {
	struct mapping bytes;
	char *contents;
	bool shows_finding;
};

static void bundle_free(struct bundle *bundle)
{
	free((void *)bundle->bytes.data);
	free(bundle->contents);
	*bundle = (struct bundle){0};
}

static struct mapping pack(const struct excerpt *excerpt, const char *text)
{
	size_t count = excerpt->set.tapes.count + 1;
	struct member *members = allocate(count, sizeof(*members));

	members[0] = (struct member){phrase(BUNDLE_SUMMARY),
				     {(const unsigned char *)text, strlen(text)}};
	for (size_t i = 1; i < count; i++)
		members[i] = (struct member){
			phrase(BUNDLE_FOLDER "/%s", excerpt->set.tapes.items[i - 1]->path),
			excerpt->set.tapes.items[i - 1]->file};

	struct mapping bytes = archive_pack(members, count);

	free(members);
	return bytes;
}

static struct bundle bundle_of(const struct bundler *bundler, const struct choice *choice,
			       bool whole)
{
	const struct finding *finding = bundler->survey.finding;
	struct cut_options options = bundler->options;
	struct excerpt excerpt;
	struct summary summary = {bundler->anonymize || !strcmp(bundler->path, "-")
					  ? "BUNDLE"
					  : basename(bundler->path),
				  &bundler->survey, &options, &excerpt, bundler->has_payloads};
	struct bundle bundle;
	size_t size;

	options.whole = whole;
	excerpt_cut(&excerpt, choice, &options);

	char *text = summary_text(&summary);
	FILE *contents = open_memstream(&bundle.contents, &size);

	print_contents(contents, &summary);
	fclose(contents);
	bundle.bytes = pack(&excerpt, text);
	bundle.shows_finding = !finding || report_find_like(&excerpt.report, finding);
	free(text);
	excerpt_free(&excerpt);
	return bundle;
}

static struct bundle bundle_around(const struct bundler *bundler, enum process_scope cast,
				   size_t count)
{
	struct choice choice;

	progress_say("trying %zu exchanges", count);
	choice_around(&choice, &bundler->survey, cast, count);

	struct bundle bundle = bundle_of(bundler, &choice, false);

	choice_free(&choice);
	return bundle;
}

static bool try_whole(const struct bundler *bundler, struct bundle *bundle)
{
	const struct tapeset *set = bundler->survey.set;
	struct choice choice = {&bundler->survey,
				.processes = allocate(set->tapes.count, sizeof(bool))};
	uint64_t size = 0;

	for (size_t i = 0; i < set->tapes.count; i++) {
		choice.processes[i] = true;
		size += set->tapes.items[i]->file.size;
	}
	if (size <= bundler->limit * BEST_RATIO)
		*bundle = bundle_of(bundler, &choice, true);
	choice_free(&choice);
	return bundle->bytes.size && bundle->bytes.size <= bundler->limit;
}

/* The fewest exchanges that show the finding, to a factor of four; or none, if no number does. */
static struct bundle smallest(const struct bundler *bundler, enum process_scope cast, size_t *count)
{
	for (*count = 0; *count / 4 <= bundler->survey.exchanges.count;
	     *count = MAX(*count, 1) * 4) {
		struct bundle bundle = bundle_around(bundler, cast, *count);

		if (bundle.shows_finding)
			return bundle;
		bundle_free(&bundle);
	}
	return bundle_around(bundler, cast, *count = 0);
}

/* More of what led to the finding makes a replay likelier to fail too. Size grows about linearly.
 */
static void fill(const struct bundler *bundler, enum process_scope cast, size_t count,
		 struct bundle *bundle)
{
	size_t too_many = bundler->survey.exchanges.count + 1,
	       guess = MIN(too_many - 1, count + bundler->limit / 32);

	uint64_t enough = bundler->limit - (bundler->limit - bundle->bytes.size) / CLOSE_ENOUGH;

	while (guess > count && bundle->bytes.size < enough) {
		struct bundle larger = bundle_around(bundler, cast, guess);
		double each = MAX((double)larger.bytes.size - (double)bundle->bytes.size, 1) /
			      (double)(guess - count);

		if (larger.bytes.size <= bundler->limit &&
		    larger.shows_finding >= bundle->shows_finding) {
			bundle_free(bundle);
			*bundle = larger;
			count = guess;
		} else {
			bundle_free(&larger);
			too_many = guess;
		}
		guess = count +
			(size_t)MIN((double)(bundler->limit - bundle->bytes.size) * 0.9 / each,
				    (double)(too_many - count) *
					    (too_many > bundler->survey.exchanges.count ? 1 : 0.7));
		guess = MIN(guess, too_many - 1);
	}
}

static struct bundle make_bundle(const struct bundler *bundler)
{
	struct bundle bundle = {0};
	enum process_scope cast = SCOPE_INVOLVED;
	size_t count, count_of_run;

	if (try_whole(bundler, &bundle))
		return bundle;
	bundle_free(&bundle);
	bundle = smallest(bundler, cast, &count);
	/* Who waits for whom, or who is slower than the rest, is about all processes. */
	if (!bundle.shows_finding || !bundler->survey.finding ||
	    bundler->survey.finding->kind == FINDING_STALL) {
		struct bundle of_run = smallest(bundler, SCOPE_RUN, &count_of_run);

		if (of_run.shows_finding &&
		    (of_run.bytes.size <= bundler->limit || !bundle.shows_finding)) {
			bundle_free(&bundle);
			bundle = of_run;
			cast = SCOPE_RUN;
			count = count_of_run;
		} else {
			bundle_free(&of_run);
		}
	}
	if (bundle.bytes.size <= bundler->limit)
		fill(bundler, cast, count, &bundle);
	return bundle;
}

static void read_options(struct bundler *bundler, int count, char **arguments)
{
	static const struct option options[] = {{"output", required_argument, NULL, 'o'},
						{"max-size", required_argument, NULL, 's'},
						{"finding", required_argument, NULL, 'k'},
						{"anonymize", no_argument, NULL, 'a'},
						{"with-payloads", no_argument, NULL, 'p'},
						RUN_OPTION,
						{0}};

	for (int option; (option = next_option(count, arguments, ":o:", options)) >= 0;) {
		if (option == 'o')
			bundler->path = optarg;
		else if (option == 's')
			bundler->limit = size_option("--max-size", optarg);
		else if (option == 'k')
			bundler->kind = finding_option(optarg);
		else
			*(option == 'a' ? &bundler->anonymize : &bundler->options.with_payloads) =
				true;
	}
	bundler->limit = MIN(bundler->limit, LARGEST_SIZE);
	if (!bundler->path)
		die("bundle needs -o FILE.tgz; see fabtape bundle --help");
	if (bundler->anonymize && bundler->options.with_payloads)
		die("--anonymize cannot know what payloads give away; leave out --with-payloads");
}

static void note_payload(void *self, const struct model *model, const struct record *record)
{
	((struct bundler *)self)->has_payloads |= record->call == CALL_PAYLOAD && !model->of_replay;
}

static void write_bundle(const struct bundler *bundler, const struct bundle *bundle)
{
	/* With some room, since a name or a time in it may pack worse next time. */
	if (bundle->bytes.size > bundler->limit)
		die("the smallest bundle %s takes %zu bytes; --max-size %zuk would do",
		    bundler->survey.finding && bundle->shows_finding
			    ? phrase("that shows the %s",
				     finding_kind_name(bundler->survey.finding->kind))
				      .text
			    : "of these tapes",
		    bundle->bytes.size, bundle->bytes.size / 1000 + 2);

	FILE *file = output_open(bundler->path);

	fwrite(bundle->bytes.data, 1, bundle->bytes.size, file);
	output_close(file, bundler->path);
	fprintf(file == stdout ? stderr : stdout,
		"%s has %.1f kB. For the text of the mail: tar xzOf %s "
		"fabtape-bundle/summary.txt\n%s",
		bundler->path, (double)bundle->bytes.size / 1000, bundler->path, bundle->contents);
}

int bundle_command(int count, char **arguments)
{
	static const struct observer observer = {.record = note_payload};
	struct symbols symbols = {0};
	struct aliases aliases = {0};
	struct bundler bundler = {
		.limit = DEFAULT_SIZE, .kind = FINDING_KIND_COUNT, .options.symbols = &symbols};
	struct tapeset set;
	struct report report;

	read_options(&bundler, count, arguments);
	guard_file(bundler.path, PRODUCT_BUNDLE, arguments + optind);
	open_tapes(count, arguments, &set);
	if (bundler.anonymize)
		aliases_start(bundler.options.aliases = &aliases, &set);
	check_with_aliases(&(struct check_request){.set = &set, .guest = {&observer, &bundler}},
			   bundler.options.aliases, &report);

	struct finding *finding = choose_finding(&report, bundler.kind);
	size_t window =
		MIN(MAX(bundler.limit / LEAST_BYTES_PER_EXCHANGE, LEAST_WINDOW), LARGEST_WINDOW);

	survey_take(&bundler.survey, &(struct survey_request){&set, &report, &finding,
							      finding != NULL, window, window});

	struct bundle bundle = make_bundle(&bundler);

	progress_end();
	warn_of_gaps(&set);
	write_bundle(&bundler, &bundle);
	bundle_free(&bundle);
	survey_free(&bundler.survey);
	aliases_free(&aliases);
	symbols_free(&symbols);
	report_free(&report);
	tapeset_close(&set);
	return 0;
}
