#include <inttypes.h>
#include <sys/param.h>

#include "base/message.h"
#include "check/check.h"
#include "check/symbols.h"
#include "check/wording.h"
#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/output.h"
#include "cli/tapes.h"
#include "format/names.h"

/* Polls of several queues overlap in time, so each queue has a track, numbered from here. */
enum { FIRST_QUEUE_TRACK = 1000000, SHORTEST_SLICE = 10 };

struct exporter {
	FILE *out;
	const struct tapeset *set;
	struct symbols symbols;
	struct map tracks;
	uint64_t events, flows;
};

static double microseconds(int64_t time)
{
	return (double)time / MICROSECOND;
}

static void emit(struct exporter *exporter, json_t *event)
{
	fputs(exporter->events++ ? ",\n" : "", exporter->out);
	json_dumpf(event, exporter->out, JSON_COMPACT | JSON_REAL_PRECISION(15));
	json_decref(event);
}

static json_t *event_at(const char *phase, const char *name, size_t process, uint64_t track,
			int64_t time)
{
	/* Perfetto takes process 0 for the idle task. */
	return json_pack("{ss so sI sI sf}", "ph", phase, "name", json_text(name), "pid",
			 (json_int_t)process + 1, "tid", (json_int_t)track, "ts",
			 microseconds(time));
}

static json_t *with(json_t *event, json_t *more)
{
	json_object_update_new(event, more);
	return event;
}

/* Tracks are numbered across processes, as threads are in a system's trace. */
static uint64_t track_of(struct exporter *exporter, size_t process, uint64_t number)
{
	uint64_t *track = map_obtain(&exporter->tracks, hash_pair(process, number), sizeof(*track));

	if (!*track) {
		struct phrase name =
			number < FIRST_QUEUE_TRACK
				? phrase("thread %" PRIu64, number)
				: phrase("polls of queue %" PRIu64, number - FIRST_QUEUE_TRACK);

		*track = exporter->set->tapes.count + exporter->tracks.count;
		emit(exporter, with(event_at("M", "thread_name", process, *track, 0),
				    json_pack("{s{ss}}", "args", "name", name.text)));
	}
	return *track;
}

static json_t *arguments_of(struct exporter *exporter, const struct model *model,
			    const struct record *record)
{
	const struct shape_info *shape = call_shape(record->call);
	json_t *arguments = json_pack("{ss}", "result", name_result(record).text);

	for (unsigned place = HEAD_WORDS; place < shape->words; place++) {
		const struct field_info *field = shape_field(shape, place);

		if (record_words(record)[place] && call_table[record->call].used >> place & 1 &&
		    field->role != ROLE_SUMS && field->role != ROLE_WORDS)
			json_object_set_new(arguments, field->name,
					    json_text(name_field(record, place).text));
	}
	json_with_site(arguments,
		       symbols_place(&exporter->symbols, model->process->tape, record->site));
	if (record->repeats)
		json_object_set_new(arguments, "calls",
				    json_integer((json_int_t)record->repeats + 1));
	return arguments;
}

static void trace_record(void *self, const struct model *model, const struct record *record)
{
	size_t process = model->process->index;
	bool polls = call_table[record->call].action == ACTION_POLL || record_refused(record);

	if (call_has(record->call, TRAIT_NOT_A_CALL) &&
	    call_table[record->call].action != ACTION_COMPLETION)
		return;

	uint64_t track = track_of(self, process,
				  polls ? FIRST_QUEUE_TRACK + (uint32_t)as_poll(record)->object
					: model->cursor->thread->id);
	int64_t length = record_unfinished(record) && model->process->end != NEVER
				 ? model->process->end - record->time
				 : record->span;

	emit(self, with(event_at("X", call_table[record->call].name, process, track, record->time),
			json_pack("{sf so}", "dur", microseconds(MAX(length, SHORTEST_SLICE)),
				  "args", arguments_of(self, model, record))));
}

static void trace_flow(void *self, const struct model *model, const struct arrival *arrival)
{
	struct exporter *exporter = self;
	const struct origin *from = &arrival->send->origin, *to = &arrival->origin;
	const struct process *receiver = to->process;
	uint32_t thread =
		receiver->tape->threads.items[arrival->place.thread_index - receiver->first_thread]
			.id;
	json_int_t id = (json_int_t)++exporter->flows;
	uint64_t source = track_of(exporter, from->process->index, arrival->send->thread),
		 target = track_of(exporter, receiver->index, thread);

	(void)model;
	emit(exporter, with(event_at("s", "message", from->process->index, source, from->time),
			    json_pack("{ss sI}", "cat", "message", "id", id)));
	emit(exporter, with(event_at("f", "message", receiver->index, target, to->time),
			    json_pack("{ss sI ss}", "cat", "message", "id", id, "bp", "e")));
}

static void trace_ending(struct exporter *exporter, const struct report *report)
{
	for (size_t i = 0; i < exporter->set->tapes.count; i++)
		emit(exporter, with(event_at("M", "process_name", i, 0, 0),
				    json_pack("{s{ss}}", "args", "name",
					      tapeset_label(exporter->set, i).text)));
	vector_each(finding, &report->findings)
		emit(exporter,
		     with(event_at("i", finding_key(*finding).text, 0, 0, (*finding)->time),
			  json_pack("{ss s{so}}", "s", "g", "args", "summary",
				    json_text((*finding)->summary.text))));
	fputs("\n]}\n", exporter->out);
}

/* A spreadsheet runs a cell that starts like a formula, quoted or not. */
static void put_cell(FILE *out, const char *text)
{
	const char *start = text + strspn(text, " ");

	fputs(*start && strchr("=+-@", *start) ? ",\"'" : ",\"", out);
	for (; *text; text++) {
		if (*text == '"')
			fputc('"', out);
		fputc(*text, out);
	}
	fputc('"', out);
}

static void put_row(struct exporter *exporter, const struct model *model,
		    const struct record *record, const struct operation *operation,
		    const char *result)
{
	bool ends = call_table[record->call].action == ACTION_COMPLETION;
	uint64_t len = ends && as_completion(record)->len ? as_completion(record)->len
		       : operation			  ? operation->len
							  : 0;
	const struct user_place *place =
		symbols_place(&exporter->symbols, model->process->tape,
			      operation ? operation->origin.site : record->site);
	FILE *out = exporter->out;

	fprintf(out, "%.9f,%zu,%" PRIu32, json_seconds(record->time), model->process->index,
		model->cursor->thread->id);
	put_cell(out, ends ? "completion" : operation ? "post" : "call");
	put_cell(out, call_table[operation ? operation->origin.call : record->call].name);
	put_cell(out, result);
	fprintf(out, ",%" PRIu64 ",%.9f", record->repeats + 1,
		json_seconds(ends && operation ? record->time - operation->origin.time
					       : record->span));
	fputs(operation ? phrase(",%" PRIu64 ",%" PRIu64, operation->serial, len).text : ",,", out);
	fputs(operation && operation->target
		      ? phrase(",%zu", operation->target->opened.process->index).text
		      : ",",
	      out);
	put_cell(out,
		 operation && operation->tagged ? phrase("0x%" PRIx64, operation->tag).text : "");
	put_cell(out, place->site);
	put_cell(out, place->entry);
	put_cell(out, place->caller);
	fputs("\r\n", out);
}

static void table_post(void *self, const struct model *model, const struct operation *operation)
{
	put_row(self, model, model->cursor->record, operation,
		name_result(model->cursor->record).text);
}

static void table_completion(void *self, const struct model *model,
			     const struct operation *operation, const struct completion *entry)
{
	const struct record *record = &entry->record->head;

	put_row(self, model, record, operation,
		entry->failure ? wording_of(record->call)->say_error(entry->record).text : "0");
}

static void table_call(void *self, const struct model *model, const struct record *record)
{
	bool accepted = call_posts(record->call) && (!record->result || record_unfinished(record));

	if (!accepted && !call_has(record->call, TRAIT_NOT_A_CALL) &&
	    call_table[record->call].action != ACTION_COMPLETION)
		put_row(self, model, record, NULL, name_result(record).text);
}

int export_command(int count, char **arguments)
{
	static const struct option options[] = {{"output", required_argument, NULL, 'o'},
						{"format", required_argument, NULL, 'f'},
						RUN_OPTION,
						{0}};
	static const struct observer trace = {.record = trace_record, .judged = trace_flow};
	static const struct observer table = {
		.record = table_call, .posted = table_post, .completed = table_completion};
	const char *path = NULL, *kind = NULL;
	struct tapeset set;
	struct report report;

	for (int option; (option = next_option(count, arguments, ":o:", options)) >= 0;)
		*(option == 'o' ? &path : &kind) = optarg;
	if (!path)
		die("export needs -o FILE.json or -o FILE.csv; see fabtape export --help");
	if (kind && strcmp(kind, "csv") != 0 && strcmp(kind, "perfetto") != 0)
		die("--format takes perfetto|csv, not '%s'", kind);
	guard_file(path, PRODUCT_TEXT, arguments + optind);
	open_tapes(count, arguments, &set);

	bool csv = kind ? !strcmp(kind, "csv")
			: file_has_suffix(path, ".csv") || file_has_suffix(path, ".CSV");
	struct exporter exporter = {output_open(path), .set = &set};

	fputs(csv ? "seconds,process,thread,event,call,result,calls,duration,operation,bytes,peer,"
		    "tag,site,entry,caller\r\n"
		  : "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n",
	      exporter.out);
	check_run(&(struct check_request){.set = &set, .guest = {csv ? &table : &trace, &exporter}},
		  &report);
	if (!csv)
		trace_ending(&exporter, &report);
	output_close(exporter.out, path);
	warn_of_gaps(&set);
	map_free(&exporter.tracks, free);
	symbols_free(&exporter.symbols);
	report_free(&report);
	tapeset_close(&set);
	return 0;
}
