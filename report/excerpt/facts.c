#include <inttypes.h>
#include <sys/param.h>

#include "format/names.h"
#include "format/settings.h"
#include "report/excerpt/reel.h"

/* A chunk's clock sample of zero means none. */
#define FIRST_TICK (1000 * SECOND)

static int64_t tick_of(const struct reel *reel, int64_t time)
{
	return warp_time(reel->warp, time) + FIRST_TICK;
}

size_t reel_add(struct reel *reel, struct record_list *list, const struct record *record)
{
	struct aliases *aliases = reel->options->aliases;
	size_t offset = record_list_add(
		list, aliases ? alias_record(aliases, record, &reel->scratch) : record);
	struct record *copy = record_list_at(list, offset);

	copy->time = tick_of(reel, record->time);
	copy->span = tick_of(reel, record->time + record->span) - copy->time;
	if (copy->span < record->span)
		copy->repeats = (uint64_t)((double)MIN(copy->repeats, INT64_MAX / 2) *
					   (double)copy->span / (double)record->span);
	if (record->site)
		map_put(&reel->sites, record->site, reel);
	return offset;
}

static const struct tape *naming_tape(const struct reel *reel)
{
	const struct tapeset *recording = reel->options->recording;
	uint64_t rank = reel->tape->process->rank;

	return recording && rank < recording->tapes.count ? recording->tapes.items[rank]
							  : reel->tape;
}

static int64_t start_of(const struct tape *tape)
{
	return tape_time(tape, tape->process->head.time);
}

static void add_process(struct reel *reel, struct record_list *list)
{
	const struct tape *tape = reel->tape, *first = reel->survey->set->tapes.items[0];
	union record_buffer room;
	struct process_record *process = memcpy(&room, tape->process, sizeof(*process));

	process->head = (struct record){sizeof(*process), CALL_PROCESS, .time = start_of(tape)};
	if (naming_tape(reel)->process->rank != RANK_UNKNOWN)
		process->rank = naming_tape(reel)->process->rank;
	process->ticks_per_second = SECOND;
	/* Wall time places the hosts' clocks, which are aligned by now. */
	process->wall_time = first->process->wall_time +
			     (uint64_t)(warp_time(reel->warp, start_of(tape)) - start_of(first));
	process->host = record_attach_text(&room.head, tape->host);
	process->boot = record_attach_text(&room.head, tape->boot);
	process->command = record_attach_text(&room.head, naming_tape(reel)->command);
	process->recorder = record_attach_text(
		&room.head, name_text(tape->process, tape->process->recorder).text);
	process->clock = record_attach_text(&room.head, "excerpt");
	reel_add(reel, list, &room.head);
}

static void add_setting(struct reel *reel, struct record_list *list, const char *name,
			const char *value)
{
	union record_buffer room;
	struct setting_record *setting = record_start(&room, CALL_SETTING, start_of(reel->tape));

	setting->name = record_attach_text(&room.head, name);
	setting->value = record_attach_text(&room.head, value);
	reel_add(reel, list, &room.head);
}

static void add_settings(struct reel *reel, struct record_list *list)
{
	const struct report *report = reel->survey->report;
	const struct tape *tape = reel->tape;
	struct phrase kinds = phrase("none");

	vector_each(setting, &tape->settings) {
		const char *shown = setting_shown(setting->name, setting->value);

		if (shown)
			add_setting(reel, list, setting->name, shown);
	}
	if (reel->options->recording && tape_setting(naming_tape(reel), SETTING_KINDS))
		add_setting(reel, list, SETTING_KINDS,
			    tape_setting(naming_tape(reel), SETTING_KINDS));
	if (reel->options->aliases && !tape_setting(tape, SETTING_ANONYMOUS))
		add_setting(reel, list, SETTING_ANONYMOUS, "1");
	if (reel->options->whole || reel->options->recording || tape_setting(tape, SETTING_KINDS))
		return;
	vector_each(finding, &report->findings) {
		struct phrase key = finding_key(*finding);

		if (finding == report->findings.items)
			kinds = key;
		else if (!strstr(kinds.text, key.text))
			phrase_add(&kinds, " %s", key.text);
	}
	add_setting(reel, list, SETTING_KINDS, kinds.text);
	add_setting(reel, list, SETTING_EXCERPT,
		    phrase("%s and %s",
			   phrase_count(report->processes, "process", "processes").text,
			   phrase_count(report->tally.operations, "operation", "operations").text)
			    .text);
}

static void add_sites(struct reel *reel, struct record_list *list)
{
	map_each(slot, &reel->sites) {
		const char *name =
			symbols_site(reel->options->symbols, naming_tape(reel), slot->key);
		union record_buffer room;
		struct site_record *site = record_start(&room, CALL_SITE, start_of(reel->tape));

		site->id = slot->key;
		site->text = record_attach_text(&room.head, name);
		if (*name)
			reel_add(reel, list, &room.head);
	}
}

static void add_samples(struct reel *reel, struct record_list *list)
{
	vector_each(original, &reel->tape->samples) {
		struct sample_record *sample = duplicate(*original, (*original)->size);
		struct spell during = {tape_time_of_sample(reel->tape, sample->from),
				       tape_time_of_sample(reel->tape, sample->until)};

		sample->head = (struct record){sample->head.size, CALL_SAMPLE,
					       .time = start_of(reel->tape)};
		sample->from = (uint64_t)tick_of(reel, during.start);
		sample->until = (uint64_t)tick_of(reel, during.end);
		if (!warp_skips(reel->warp, during))
			reel_add(reel, list, &sample->head);
		free(sample);
	}
}

/* A process that still runs ends here, as if it had been killed. */
static void add_ending(struct reel *reel, struct record_list *list)
{
	const struct tape *tape = reel->tape;
	int64_t time = reel->survey->ends[reel->process];
	union record_buffer room;

	if (tape->has_edge && reel->options->whole)
		reel_add(reel, list, record_start(&room, CALL_EDGE, tape_edge(tape)));
	vector_each(answer, &tape->answers) {
		memcpy(&room, *answer, (*answer)->size);
		room.head = (struct record){room.head.size, CALL_ANSWER, .time = time,
					    .result = room.head.result};
		reel_add(reel, list, &room.head);
	}
	if (tape_gap(tape)) {
		struct notice_record *notice = record_start(&room, CALL_TROUBLE, time);

		notice->text = record_attach_text(&room.head,
						  tape->trouble ? tape->trouble : tape_gap(tape));
		reel_add(reel, list, &room.head);
	}
	if (tape->ending != ENDING_NONE || tape->has_rings) {
		struct end_record *end = record_start(&room, CALL_END, time);

		end->how = tape->ending != ENDING_NONE ? tape->ending : ENDING_SIGNAL;
		end->status = (uint64_t)tape->status;
		end->busy = tape->busy;
		reel_add(reel, list, &room.head);
	}
}

void reel_add_facts(struct reel *reel, struct record_list *list)
{
	add_process(reel, list);
	add_settings(reel, list);
	add_sites(reel, list);
	add_samples(reel, list);
	add_ending(reel, list);
}
