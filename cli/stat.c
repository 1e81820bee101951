#include "base/time.h"
#include "check/check.h"
#include "cli/bandwidth.h"
#include "cli/by_place.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/tapes.h"
#include "format/names.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

struct call_figures {
	const char *name;
	uint64_t calls, fruitless, failed, bytes;
};

struct process_figures {
	uint64_t operations, records, library;
	int64_t start, end;
	char *provider, *device;
};

struct figures {
	struct tapeset *set;
	struct report report;
	struct process_figures *processes;
	struct call_figures calls[CALL_COUNT];
	/* Rows of one name, such as an empty read and a fruitful one, are counted together. */
	struct call_figures *row_of[CALL_COUNT];
	struct by_place places;
	uint64_t operations, tape_bytes;
};

static void count_record(void *self, const struct model *model, const struct record *record)
{
	struct figures *figures = self;
	struct process_figures *process = &figures->processes[model->process->index];
	struct call_figures *row = figures->row_of[record->call];
	uint64_t calls = record_calls(record);
	bool fruitless = record_in_vain(record);

	if (!process->records++)
		process->start = record->time;
	process->end = MAX(process->end, record->time + record->span);
	row->calls += calls;
	row->fruitless += fruitless ? calls : 0;
	row->failed += record->result < 0 && !fruitless && !record_unfinished(record) ? calls : 0;
	if (call_posts(record->call) && !record->result) {
		row->bytes += as_post(record)->len;
		process->operations++;
		figures->operations++;
		by_place_count(
			&figures->places,
			symbols_place(&figures->report.symbols, model->process->tape, record->site),
			record);
	}
	if (record->call == CALL_GETINFO)
		process->library = as_getinfo(record)->library;
	if ((record->call == CALL_FABRIC || record->call == CALL_FABRIC2) && !record->result) {
		free(process->provider);
		process->provider = record_text(record, as_open(record)->provider);
	}
	if (call_table[record->call].shape == SHAPE_device && !record->result) {
		free(process->device);
		process->device = record_text(record, as_device(record)->name);
	}
}

static int by_calls(const void *a, const void *b)
{
	const struct call_figures *first = a, *second = b;

	return first->calls != second->calls ? ORDER(second->calls, first->calls)
					     : strcmp(first->name, second->name);
}

static void gather(struct figures *figures)
{
	static const struct observer counter = {.record = count_record};

	for (enum call call = 0; call < CALL_COUNT; call++) {
		enum call first = 0;

		while (strcmp(call_table[first].name, call_table[call].name) != 0)
			first++;
		figures->calls[call].name = call_table[call].name;
		figures->row_of[call] = &figures->calls[first];
	}
	vector_each(tape, &figures->set->tapes)
		figures->tape_bytes += (*tape)->file.size;
	check_run(&(struct check_request){.set = figures->set, .guest = {&counter, figures}},
		  &figures->report);
	qsort(figures->calls, CALL_COUNT, sizeof(*figures->calls), by_calls);
}

static struct phrase ending_of(const struct tape *tape)
{
	if (tape->running)
		return phrase("running");
	if (tape->ending == ENDING_NONE || (tape->ending == ENDING_SIGNAL && !tape->status))
		return phrase(tape->has_rings || tape->ending ? "killed" : "cut");
	if (tape->ending == ENDING_EXEC)
		return phrase("exec");
	return phrase("%s %d", name_value(ROLE_ENDING, tape->ending).text, tape->status);
}

static struct phrase platform_of_process(const struct process_figures *process)
{
	if (process->device && !process->provider)
		return phrase("verbs, %s", process->device);
	if (!process->library && !process->provider)
		return phrase("no fabric opened");
	return phrase("libfabric %s, %s", name_value(ROLE_VERSION, process->library).text,
		      process->provider ? process->provider : "no provider opened");
}

static void print_processes(const struct figures *figures, size_t run)
{
	for (size_t i = 0; i < figures->set->tapes.count; i++) {
		const struct process_figures *process = &figures->processes[i];
		const struct tape *tape = figures->set->tapes.items[i];

		if (figures->report.runs.items[i] != run)
			continue;
		if (figures->report.run_count > 1)
			printf("run %zu, ", run);
		printf("%s: %s\n  pid %" PRIu64 " on %s, %s; %s in %s; %s\n",
		       tapeset_label(figures->set, i).text, tape->command, tape->process->pid,
		       tape->host, platform_of_process(process).text,
		       phrase_count(process->operations, "operation", "operations").text,
		       phrase_duration(process->end - process->start).text, ending_of(tape).text);
	}
}

static void print_text(struct figures *figures)
{
	for (size_t run = 1; run <= figures->report.run_count; run++)
		print_processes(figures, run);
	printf("\n%-22s %12s %12s %8s %12s\n", "call", "count", "in vain", "failed", "posted");
	for (const struct call_figures *row = figures->calls; row->calls; row++)
		printf("%-22s %12" PRIu64 " %12" PRIu64 " %8" PRIu64 " %12s\n", row->name,
		       row->calls, row->fruitless, row->failed,
		       row->bytes ? phrase_size(row->bytes).text : "");
	by_place_print(&figures->places);
	print_bandwidth(&figures->report.traffic, figures->set);
	printf("\n%s on %s of tape\n",
	       phrase_count(figures->operations, "operation", "operations").text,
	       phrase_size(figures->tape_bytes).text);
}

static json_t *process_to_json(const struct figures *figures, size_t index)
{
	const struct process_figures *process = &figures->processes[index];
	const struct tape *tape = figures->set->tapes.items[index];
	uint64_t rank = tape->process->rank;

	return json_pack(
		"{sI so sI ss ss ss ss? sI sI sf ss sb sI ss?}", "process", (json_int_t)index,
		"rank", rank == RANK_UNKNOWN ? json_null() : json_integer((json_int_t)rank), "pid",
		(json_int_t)tape->process->pid, "host", tape->host, "command", tape->command,
		"libfabric", name_value(ROLE_VERSION, process->library).text, "provider",
		process->provider, "operations", (json_int_t)process->operations, "records",
		(json_int_t)process->records, "seconds",
		(double)(process->end - process->start) / SECOND, "ending", ending_of(tape).text,
		"complete", !tape_gap(tape), "run", (json_int_t)figures->report.runs.items[index],
		"device", process->device);
}

static json_t *figures_to_json(struct figures *figures)
{
	json_t *processes = json_array(), *calls = json_object(), *fruitless = json_object();
	json_t *bytes = json_object();

	for (size_t i = 0; i < figures->set->tapes.count; i++)
		json_array_append_new(processes, process_to_json(figures, i));
	for (const struct call_figures *row = figures->calls; row->calls; row++) {
		json_object_set_new(calls, row->name, json_integer((json_int_t)row->calls));
		if (row->fruitless)
			json_object_set_new(fruitless, row->name,
					    json_integer((json_int_t)row->fruitless));
		if (row->bytes)
			json_object_set_new(bytes, row->name, json_integer((json_int_t)row->bytes));
	}
	return json_pack("{so sI sI so so so so so}", "processes", processes, "operations",
			 (json_int_t)figures->operations, "tape_bytes",
			 (json_int_t)figures->tape_bytes, "calls", calls, "calls_in_vain",
			 fruitless, "bytes_posted", bytes, "bandwidth",
			 bandwidth_to_json(&figures->report.traffic), "by_place",
			 by_place_to_json(&figures->places));
}

int stat_command(int count, char **arguments)
{
	static const struct option options[] = {{"json", no_argument, NULL, 'j'}, RUN_OPTION, {0}};
	struct tapeset set;
	struct figures figures = {.set = &set};
	bool json = false;

	while (next_option(count, arguments, ":", options) == 'j')
		json = true;
	open_tapes(count, arguments, &set);
	figures.processes = allocate(set.tapes.count, sizeof(*figures.processes));
	gather(&figures);
	if (json)
		print_json(figures_to_json(&figures), false);
	else
		print_text(&figures);
	warn_of_gaps(&set);
	for (size_t i = 0; i < set.tapes.count; i++) {
		free(figures.processes[i].provider);
		free(figures.processes[i].device);
	}
	by_place_free(&figures.places);
	report_free(&figures.report);
	free(figures.processes);
	tapeset_close(&set);
	return 0;
}
