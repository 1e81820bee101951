/* Evidence is missing, so silence about that part means nothing. */
#include "check/rules/rules.h"

enum { MAX_LISTED = 5 };

static void add(struct inquiry *inquiry, const char *summary, const char *evidence)
{
	uint64_t key = hash_bytes(summary, strlen(summary));
	struct finding *finding = report_add(inquiry->report, FINDING_INCOMPLETE_TAPE, key,
					     SEVERITY_WARNING, BLAME_SYSTEM, 0);

	if (finding) {
		finding->summary = phrase("%s", summary);
		finding->advice =
			phrase("What could be read was checked. Nothing that the missing part "
			       "could explain is reported as an error.");
	}
	vector_each(known, &inquiry->report->findings)
		if (!strcmp((*known)->summary.text, summary) &&
		    (*known)->evidence.count < MAX_LISTED)
			finding_add(*known, "%s", evidence);
}

static void note_edge(struct inquiry *inquiry, const struct process *process)
{
	struct finding *finding = report_add(inquiry->report, FINDING_INCOMPLETE_TAPE, CALL_EDGE,
					     SEVERITY_NOTE, BLAME_UNKNOWN, process->edge);

	if (!finding)
		return;
	finding->summary =
		phrase("the traffic of %s starts at %s, because it was recorded with --last",
		       say_process(inquiry, process).text, say_moment(process->edge).text);
	finding->advice = phrase("A failure before that is not on the tapes.");
}

static void on_finished(void *self, struct model *model)
{
	struct inquiry *inquiry = self;

	vector_each(reason, &model->set->rejected)
		add(inquiry, "a tape could not be read", *reason);
	for (size_t i = 0; i < model_size(model); i++) {
		const struct process *process = &model->processes[i];
		const struct tape *tape = process->tape;
		const char *gap = tape_gap(tape);

		if (tape->has_edge)
			note_edge(inquiry, process);
		if (gap)
			add(inquiry, phrase("a tape is incomplete: %s", gap).text,
			    phrase("%s: %s%s%s", say_process(inquiry, process).text, tape->path,
				   tape->trouble ? ": " : "", tape->trouble ? tape->trouble : "")
				    .text);
	}
}

static void on_bypass(struct inquiry *inquiry, const struct model *model,
		      const struct notice_record *record)
{
	struct bytes how = record_bytes(record, record->text);

	add(inquiry, "traffic may have gone past the recorder",
	    phrase("%s at %s: %.*s", say_process(inquiry, model->process).text,
		   say_moment(model->now).text, (int)how.size, (const char *)how.data)
		    .text);
}

static void on_record(void *self, struct model *model, const struct record *record)
{
	struct inquiry *inquiry = self;

	if (record->call == CALL_BYPASS)
		on_bypass(inquiry, model, as_notice(record));

	if (record->call != CALL_OPEN_OPS || record->result)
		return;

	struct bytes name = record_bytes(record, as_control(record)->name);
	struct origin origin = model_origin(model, record);
	struct finding *finding = report_add(inquiry->report, FINDING_INCOMPLETE_TAPE,
					     hash_bytes(name.data, name.size), SEVERITY_NOTE,
					     BLAME_UNKNOWN, model->now);

	if (!finding)
		return;
	finding->summary = phrase("calls to the provider's extension '%.*s' are not recorded",
				  (int)name.size, (const char *)name.data);
	finding_add(finding, "%s", say_event(inquiry, &origin, call_table[record->call].name).text);
	finding->advice = phrase("If it carries traffic, that is missing here and in a replay.");
}

const struct observer incomplete_tape_rule = {.rare_record = on_record, .finished = on_finished};
