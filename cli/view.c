#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "base/message.h"
#include "check/check.h"
#include "check/rules/endings.h"
#include "check/symbols.h"
#include "cli/bandwidth.h"
#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/output.h"
#include "cli/parts.h"
#include "cli/tapes.h"
#include "replay/platform.h"
#include "report/excerpt/survey.h"

/* These bound the page, however long the tapes are. */
enum { DRAWN_FINDINGS = 6, BEFORE = 400, AFTER = 200, MAX_EXCHANGES = 20000, MAX_ROUNDS = 100 };
/* As in viewer/__main__.py. */
enum { EXIT_NO_LIBRARIES = 3 };

struct pulse {
	struct timeline posts, polling;
	struct phrase ending;
	struct tag_reader tags;
};

struct viewing {
	struct tapeset set;
	struct report report;
	struct pulse *pulses; /* by process */
	struct symbols symbols;
	const struct tapeset *recording;
};

static void take_pulse(void *self, const struct model *model, const struct record *record)
{
	struct pulse *pulse = &((struct viewing *)self)->pulses[model->process->index];
	int64_t span = record_unfinished(record) && model->process->end != NEVER
			       ? model->process->end - record->time
			       : record->span;

	if (call_posts(record->call) && !record->result)
		timeline_add(&pulse->posts, record->time, 1);
	for (int i = 0; call_table[record->call].action == ACTION_POLL &&
			i < (span > MILLISECOND ? 2 * TIME_BINS : 1);
	     i++)
		timeline_add(&pulse->polling, record->time + span / (2 * TIME_BINS) * i, 1);
}

static void note_endings(void *self, const struct model *model)
{
	for (size_t i = 0; i < model_size(model); i++) {
		struct pulse *pulse = &((struct viewing *)self)->pulses[i];

		pulse->ending = say_ending(&model->processes[i]);
		pulse->tags = model->processes[i].tags;
	}
}

static json_t *timeline_to_json(const struct timeline *line)
{
	json_t *bins = json_array();

	for (unsigned i = 0; i < line->used; i++)
		json_array_append_new(bins, json_integer((json_int_t)line->bins[i]));
	return json_pack("{sf sf so}", "start", json_seconds(line->start), "width",
			 json_seconds(line->width), "bins", bins);
}

static const struct tapeset *naming_set(const struct viewing *viewing, size_t *process)
{
	uint64_t rank = viewing->set.tapes.items[*process]->process->rank;

	if (!viewing->recording || rank >= viewing->recording->tapes.count)
		return &viewing->set;
	*process = rank;
	return viewing->recording;
}

static json_t *stack_to_json(struct viewing *viewing, const struct tape *tape, uint64_t site)
{
	const struct user_place *place = symbols_place(&viewing->symbols, tape, site);

	return json_pack("{so so}", "place", json_text(place->text), "site",
			 json_text(place->site));
}

/* When its latest stacks were taken from outside, and the last of them. */
static json_t *backtraces_to_json(struct viewing *viewing, const struct tape *tape)
{
	json_t *times = json_array(), *threads = json_array();

	for (size_t i = tape->backtraces.count; i-- && json_array_size(times) < MAX_ROUNDS;) {
		const struct backtrace *one = &tape->backtraces.items[i];

		if (i + 1 == tape->backtraces.count || one[1].tick != one->tick)
			json_array_insert_new(times, 0,
					      json_real(json_seconds(tape_time(tape, one->tick))));
		if (json_array_size(times) == 1) {
			json_t *thread = stack_to_json(viewing, tape, one->site);

			json_object_set_new(thread, "is_main", json_boolean(one->is_main));
			json_array_insert_new(threads, 0, thread);
		}
	}
	return json_pack("{so so}", "times", times, "threads", threads);
}

static json_t *processes_to_json(struct viewing *viewing, const struct survey *survey)
{
	json_t *array = json_array();

	for (size_t i = 0; i < viewing->set.tapes.count; i++) {
		size_t named = i;
		const struct tapeset *set = naming_set(viewing, &named);
		const struct tape *tape = viewing->set.tapes.items[i];
		const struct pulse *pulse = &viewing->pulses[i];

		json_array_append_new(
			array,
			json_pack("{ss so so sf sf so sb so so so so}", "name",
				  tapeset_label(set, named).text, "host", json_text(tape->host),
				  "command", json_text(set->tapes.items[named]->command), "start",
				  json_seconds(tape_time(tape, tape->process->head.time)), "end",
				  json_seconds(survey->ends[i]), "ending",
				  json_text(pulse->ending.text), "ended_well",
				  tape->ending == ENDING_EXIT && !tape->status && !tape->stopped_by,
				  "crash",
				  tape_crashed(tape)
					  ? stack_to_json(viewing, tape, tape->crash.site)
					  : json_null(),
				  "backtraces", backtraces_to_json(viewing, tape), "posts",
				  timeline_to_json(&pulse->posts), "polling",
				  timeline_to_json(&pulse->polling)));
	}
	return array;
}

/* As its user wrote it, where a runtime's layout is certain. */
static json_t *tag_to_json(const struct viewing *viewing, const struct exchange *exchange)
{
	struct envelope envelope;

	if (!exchange->tagged)
		return json_null();
	if (!runtime_decode_tag(viewing->pulses[exchange->from].tags, exchange->tag,
				exchange->ignore, exchange->has_data, exchange->data, &envelope))
		return json_sprintf("0x%" PRIx64, exchange->tag);
	if (envelope.internal)
		return json_string("internal");
	return envelope.any_tag ? json_string("any") : json_sprintf("%" PRId64, envelope.tag);
}

static json_t *part_to_json(struct viewing *viewing, const struct exchange_part *part,
			    size_t process)
{
	if (!part->present)
		return json_null();

	size_t named = process;
	const struct tapeset *set = naming_set(viewing, &named);

	json_t *object = stack_to_json(viewing, set->tapes.items[named], part->origin.site);

	json_object_update_new(object, json_pack("{sI ss sf}", "process", (json_int_t)process,
						 "call", call_table[part->origin.call].name, "time",
						 json_seconds(part->origin.time)));
	return object;
}

static json_t *exchanges_to_json(struct viewing *viewing, const struct survey *survey)
{
	json_t *array = json_array();

	vector_each(item, &survey->exchanges) {
		const struct exchange *exchange = *item;
		const struct exchange_part *parts = exchange->parts;
		enum action action = exchange_action(exchange);

		if (!exchange->mentioned && json_array_size(array) >= MAX_EXCHANGES)
			continue;
		json_array_append_new(
			array,
			json_pack("{ss sI so so sb sb so so so so}", "kind",
				  action == ACTION_RECEIVE	? "receive"
				  : action == ACTION_COMPLETION ? "completion"
								: action_name(action),
				  "bytes", (json_int_t)exchange->len, "tag",
				  tag_to_json(viewing, exchange), "peer",
				  exchange->to == NO_PROCESS
					  ? json_null()
					  : json_integer((json_int_t)exchange->to),
				  "failed", exchange->failed, "open", exchange->open, "post",
				  part_to_json(viewing, &parts[PART_POST], exchange->from),
				  "completion",
				  part_to_json(viewing, &parts[PART_COMPLETION], exchange->from),
				  "receive",
				  part_to_json(viewing, &parts[PART_RECEIVE], exchange->to),
				  "arrival",
				  part_to_json(viewing, &parts[PART_ARRIVAL], exchange->to)));
	}
	return array;
}

static json_t *viewing_to_json(struct viewing *viewing)
{
	static const struct observer observer = {.record = take_pulse, .finished = note_endings};
	struct report *report = &viewing->report;
	struct platform platform = platform_of(&viewing->set);
	struct survey survey;
	json_t *foci = json_array();

	viewing->pulses = allocate(viewing->set.tapes.count, sizeof(*viewing->pulses));
	check_run(&(struct check_request){&viewing->set, viewing->recording,
					  .guest = {&observer, viewing}},
		  report);

	size_t drawn = MIN(report->findings.count, DRAWN_FINDINGS);

	survey_take(&survey, &(struct survey_request){&viewing->set, report, report->findings.items,
						      drawn, BEFORE, AFTER});
	for (size_t i = 0; i < drawn; i++)
		json_array_append_new(
			foci, json_real(json_seconds(finding_focus(report->findings.items[i]))));

	json_t *object =
		json_pack("{so so so so so so so}", "report", report_to_json(report), "foci", foci,
			  "platform",
			  json_text(platform.provider.text[0] ? platform_name(&platform).text : ""),
			  "excerpt_of", json_text(report->excerpt_of.text), "bandwidth",
			  bandwidth_to_json(&report->traffic), "processes",
			  processes_to_json(viewing, &survey), "exchanges",
			  exchanges_to_json(viewing, &survey));

	survey_free(&survey);
	symbols_free(&viewing->symbols);
	report_free(report);
	free(viewing->pulses);
	return object;
}

/* The viewer reads the JSON and writes the page. Returns its exit status. */
static int run_viewer(const char *python, FILE *input, FILE *page)
{
	char *viewer = find_part(PART_VIEWER);

	memory_unlimit();

	int status = child_run((char *[]){(char *)python, "-B", viewer, NULL}, fileno(input),
			       fileno(page));

	free(viewer);
	if (status < 0)
		return EXIT_NO_LIBRARIES;
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

static void draw(json_t *runs, FILE *page)
{
	const char *chosen = getenv("FABTAPE_PYTHON");
	FILE *input = tmpfile();

	if (!input || json_dumpf(runs, input, JSON_COMPACT) || fseek(input, 0, SEEK_SET))
		die("cannot write a temporary file: %s", strerror(errno));

	int status = run_viewer(chosen ? chosen : "python3", input, page);

	/* A distribution's packages are for its own Python, which a module or an environment may
	 * hide. */
	if (status == EXIT_NO_LIBRARIES && !chosen)
		status = run_viewer("/usr/bin/python3", input, page);
	if (status == EXIT_NO_LIBRARIES)
		die("view needs Python 3 with matplotlib and Jinja2: pip install matplotlib "
		    "jinja2, or apt install python3-matplotlib python3-jinja2");
	if (status)
		die("the viewer could not draw the page");
	fclose(input);
}

int view_command(int count, char **arguments)
{
	static const struct option options[] = {{"output", required_argument, NULL, 'o'},
						{"replay", required_argument, NULL, 'r'},
						RUN_OPTION,
						{0}};
	struct viewing recorded = {0}, replayed = {.recording = &recorded.set};
	char *path = NULL, *replay = NULL;

	for (int option; (option = next_option(count, arguments, ":o:", options)) >= 0;)
		*(option == 'o' ? &path : &replay) = optarg;
	if (!path)
		die("view needs -o FILE.html; see fabtape view --help");
	guard_file(path, PRODUCT_TEXT, arguments + optind);
	open_tapes(count, arguments, &recorded.set);
	if (replay)
		open_more_tapes(replay, &replayed.set);

	FILE *page = output_open(path);
	json_t *runs = json_pack("[o]", viewing_to_json(&recorded));

	if (replay)
		json_array_append_new(runs, viewing_to_json(&replayed));

	draw(runs, page);
	output_close(page, path);
	warn_of_gaps(&recorded.set);
	warn_of_gaps(&replayed.set);
	json_decref(runs);
	tapeset_close(&replayed.set);
	tapeset_close(&recorded.set);
	return 0;
}
