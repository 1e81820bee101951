#include <inttypes.h>
#include <sys/param.h>

#include "format/names.h"
#include "format/settings.h"
#include "report/excerpt/excerpt_tape.h"

/* A chunk's clock sample of zero means none. */
#define FIRST_TICK (1000 * SECOND)

enum { KEPT_BACKTRACE_ROUNDS = 8 };

static int64_t tick_of(const struct excerpt_tape *output, int64_t time)
{
	return time_map_apply(output->time_map, time) + FIRST_TICK;
}

size_t excerpt_tape_add(struct excerpt_tape *output, struct record_list *list,
			const struct record *record)
{
	struct aliases *aliases = output->options->aliases;
	size_t offset = record_list_add(
		list, aliases ? alias_record(aliases, record, &output->scratch) : record);
	struct record *copy = record_list_at(list, offset);

	copy->time = tick_of(output, record->time);
	copy->span = tick_of(output, record->time + record->span) - copy->time;
	if (copy->span < record->span)
		copy->repeats = (uint64_t)((double)MIN(copy->repeats, INT64_MAX / 2) *
					   (double)copy->span / (double)record->span);
	if (record->site)
		map_put(&output->sites, record->site, output);
	return offset;
}

static const struct tape *naming_tape(const struct excerpt_tape *output)
{
	const struct tapeset *recording = output->options->recording;
	uint64_t rank = output->tape->process->rank;

	return recording && rank < recording->tapes.count ? recording->tapes.items[rank]
							  : output->tape;
}

static int64_t start_of(const struct tape *tape)
{
	return tape_time(tape, tape->process->head.time);
}

static void add_process(struct excerpt_tape *output, struct record_list *list)
{
	const struct tape *tape = output->tape, *first = output->survey->set->tapes.items[0];
	union record_buffer room;
	struct process_record *process = memcpy(&room, tape->process, sizeof(*process));

	process->head = (struct record){sizeof(*process), CALL_PROCESS, .time = start_of(tape)};
	if (naming_tape(output)->process->rank != RANK_UNKNOWN)
		process->rank = naming_tape(output)->process->rank;
	process->ticks_per_second = SECOND;
	/* Wall time places the hosts' clocks, which are aligned by now. */
	process->wall_time =
		first->process->wall_time +
		(uint64_t)(time_map_apply(output->time_map, start_of(tape)) - start_of(first));
	process->host = record_attach_text(&room.head, tape->host);
	process->boot = record_attach_text(&room.head, tape->boot);
	process->command = record_attach_text(&room.head, naming_tape(output)->command);
	process->recorder = record_attach_text(
		&room.head, name_text(tape->process, tape->process->recorder).text);
	process->clock = record_attach_text(&room.head, "excerpt");
	excerpt_tape_add(output, list, &room.head);
}

static void add_setting(struct excerpt_tape *output, struct record_list *list, const char *name,
			const char *value)
{
	union record_buffer room;
	struct setting_record *setting = record_start(&room, CALL_SETTING, start_of(output->tape));

	setting->name = record_attach_text(&room.head, name);
	setting->value = record_attach_text(&room.head, value);
	excerpt_tape_add(output, list, &room.head);
}

static void add_settings(struct excerpt_tape *output, struct record_list *list)
{
	const struct report *report = output->survey->report;
	const struct tape *tape = output->tape;
	struct phrase kinds = phrase("none");

	vector_each(setting, &tape->settings) {
		const char *shown = setting_shown(setting->name, setting->value);

		if (shown)
			add_setting(output, list, setting->name, shown);
	}
	if (output->options->recording && tape_setting(naming_tape(output), SETTING_KINDS))
		add_setting(output, list, SETTING_KINDS,
			    tape_setting(naming_tape(output), SETTING_KINDS));
	if (output->options->aliases && !tape_setting(tape, SETTING_ANONYMOUS))
		add_setting(output, list, SETTING_ANONYMOUS, "1");
	if (output->options->whole || output->options->recording ||
	    tape_setting(tape, SETTING_KINDS))
		return;
	vector_each(finding, &report->findings) {
		struct phrase key = finding_key(*finding);

		if (finding == report->findings.items)
			kinds = key;
		else if (!strstr(kinds.text, key.text))
			phrase_add(&kinds, " %s", key.text);
	}
	add_setting(output, list, SETTING_KINDS, kinds.text);
	add_setting(output, list, SETTING_EXCERPT,
		    phrase("%s and %s",
			   phrase_count(report->processes, "process", "processes").text,
			   phrase_count(report->tally.operations, "operation", "operations").text)
			    .text);
}

static uint64_t attach_if_any(struct record *record, const char *text)
{
	return *text ? record_attach_text(record, text) : 0;
}

static void add_sites(struct excerpt_tape *output, struct record_list *list)
{
	map_each(slot, &output->sites) {
		const struct user_place *place =
			symbols_place(output->options->symbols, naming_tape(output), slot->key);
		union record_buffer room;
		struct site_record *site = record_start(&room, CALL_SITE, start_of(output->tape));

		site->id = slot->key;
		site->text = record_attach_text(&room.head, place->site);
		site->place = attach_if_any(&room.head, place->text);
		site->runtime =
			attach_if_any(&room.head, place->runtime ? place->runtime->name : "");
		site->entry = attach_if_any(&room.head, place->entry);
		site->caller = attach_if_any(&room.head, place->caller);
		site->lack = place->lack;
		site->in_library = place->in_library;
		if (*place->site)
			excerpt_tape_add(output, list, &room.head);
	}
}

static void add_samples(struct excerpt_tape *output, struct record_list *list)
{
	vector_each(original, &output->tape->samples) {
		struct sample_record *sample = duplicate(*original, (*original)->size);
		struct period during = {tape_time_of_sample(output->tape, sample->from),
					tape_time_of_sample(output->tape, sample->until)};

		sample->head = (struct record){sample->head.size, CALL_SAMPLE,
					       .time = start_of(output->tape)};
		sample->from = (uint64_t)tick_of(output, during.start);
		sample->until = (uint64_t)tick_of(output, during.end);
		if (!time_map_skips(output->time_map, during))
			excerpt_tape_add(output, list, &sample->head);
		free(sample);
	}
}

/* The latest say where it hung, and whether it still moved. */
static size_t first_kept_backtrace(const struct excerpt_tape *output)
{
	const struct backtrace *all = output->tape->backtraces.items;
	size_t first = output->options->whole ? 0 : output->tape->backtraces.count;

	for (unsigned rounds = 0; first && rounds < KEPT_BACKTRACE_ROUNDS; first--)
		rounds += first == 1 || all[first - 2].tick != all[first - 1].tick;
	return first;
}

static void add_backtraces(struct excerpt_tape *output, struct record_list *list)
{
	const struct tape *tape = output->tape;

	for (size_t i = first_kept_backtrace(output); i < tape->backtraces.count; i++) {
		const struct backtrace *original = &tape->backtraces.items[i];
		struct backtrace_record record;

		record_start(&record, CALL_BACKTRACE, tape_time(tape, original->tick));
		record.head.site = original->site;
		record.tid = original->tid;
		record.is_main = original->is_main;
		excerpt_tape_add(output, list, &record.head);
	}
}

/* A process that still runs ends here, as if it had been killed. */
static void add_ending(struct excerpt_tape *output, struct record_list *list)
{
	const struct tape *tape = output->tape;
	int64_t time = output->survey->ends[output->process];
	union record_buffer room;

	if (tape->has_edge && output->options->whole)
		excerpt_tape_add(output, list, record_start(&room, CALL_EDGE, tape_edge(tape)));
	vector_each(answer, &tape->answers) {
		memcpy(&room, *answer, (*answer)->size);
		room.head = (struct record){room.head.size, CALL_ANSWER, .time = time,
					    .result = room.head.result};
		excerpt_tape_add(output, list, &room.head);
	}
	if (tape_told_to_stop(tape) != INT64_MAX) {
		struct signal_record *signal =
			record_start(&room, CALL_SIGNAL, MIN(time, tape_told_to_stop(tape)));

		signal->number = (uint64_t)tape->caught;
		excerpt_tape_add(output, list, &room.head);
	}
	if (tape_gap(tape)) {
		struct notice_record *notice = record_start(&room, CALL_TROUBLE, time);

		notice->text = record_attach_text(&room.head,
						  tape->trouble ? tape->trouble : tape_gap(tape));
		excerpt_tape_add(output, list, &room.head);
	}
	if (tape->ending != ENDING_NONE || tape->has_rings) {
		struct end_record *end = record_start(&room, CALL_END, time);

		end->abort = tape->abort;
		end->how = tape->ending != ENDING_NONE ? tape->ending : ENDING_SIGNAL;
		end->status = (uint64_t)tape->status;
		end->busy = tape->busy;
		end->stores_alone = tape->stores_alone;
		end->stopped_by = (uint64_t)tape->stopped_by;
		end->sender = tape->crash.sender;
		end->addr = tape->crash.addr;
		end->thread = tape->crash.thread;
		end->head.site = tape->crash.site;
		excerpt_tape_add(output, list, &room.head);
	}
}

void excerpt_tape_add_facts(struct excerpt_tape *output, struct record_list *list)
{
	add_process(output, list);
	add_settings(output, list);
	add_backtraces(output, list);
	if (output->tape->crash.site)
		map_put(&output->sites, output->tape->crash.site, output);
	add_sites(output, list);
	add_samples(output, list);
	add_ending(output, list);
}
