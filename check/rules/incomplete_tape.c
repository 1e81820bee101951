/* Evidence is missing, so silence about that part means nothing. */
#include "check/rules/rules.h"

enum { MAX_LISTED = 5 };

static void add(struct inquiry *inquiry, enum cause cause, const char *summary,
		const char *evidence)
{
	struct claim claim = {cause, .blame = BLAME_SYSTEM,
			      .key = hash_bytes(summary, strlen(summary))};
	struct finding *finding = report_add(inquiry->report, &claim);

	if (finding) {
		finding->summary = phrase("%s", summary);
		finding->advice =
			phrase("What could be read was checked. Nothing that the missing part "
			       "could explain is reported as an error.");
	}
	finding = report_find(inquiry->report, &claim);
	if (finding->evidence.count < MAX_LISTED)
		finding_add(finding, "%s", evidence);
}

static void note_edge(struct inquiry *inquiry, const struct process *process)
{
	struct finding *finding =
		report_add(inquiry->report, &(struct claim){CAUSE_STARTS_LATE, SEVERITY_NOTE,
							    .time = process->edge});

	if (!finding)
		return;
	finding->summary =
		phrase("the traffic of %s starts at %s, because it was recorded with --last",
		       say_process(inquiry, process).text, say_moment(process->edge).text);
	finding->advice = phrase("A failure before that is not on the tapes.");
}

static void on_finished(void *self, const struct model *model)
{
	struct inquiry *inquiry = self;

	vector_each(reason, &model->set->rejected)
		add(inquiry, CAUSE_UNREADABLE, "a tape could not be read", *reason);
	for (size_t i = 0; i < model_size(model); i++) {
		const struct process *process = &model->processes[i];
		const struct tape *tape = process->tape;
		const char *gap = tape_gap(tape);

		if (tape->has_edge)
			note_edge(inquiry, process);
		if (gap)
			add(inquiry, CAUSE_GAP, phrase("a tape is incomplete: %s", gap).text,
			    phrase("%s: %s%s%s", say_process(inquiry, process).text, tape->path,
				   tape->trouble ? ": " : "", tape->trouble ? tape->trouble : "")
				    .text);
	}
}

static void on_bypass(struct inquiry *inquiry, const struct model *model,
		      const struct notice_record *record)
{
	struct bytes how = record_bytes(record, record->text);

	add(inquiry, CAUSE_BYPASSED, "traffic may have gone past the recorder",
	    phrase("%s at %s: %.*s", say_process(inquiry, model->process).text,
		   say_moment(model->now).text, (int)how.size, (const char *)how.data)
		    .text);
}

static void on_unknown_version(struct inquiry *inquiry, const struct notice_record *record)
{
	struct bytes name = record_bytes(record, record->text);
	struct finding *finding = report_add(
		inquiry->report, &(struct claim){CAUSE_UNKNOWN_VERSION, SEVERITY_NOTE,
						 .key = hash_bytes(name.data, name.size)});

	if (!finding)
		return;
	finding->summary = phrase("the library has a version of %.*s that this fabtape does not "
				  "know, so such calls may be missing",
				  (int)name.size, (const char *)name.data);
	finding->advice = phrase("Record with a newer fabtape, if the set-up matters.");
}

static void on_record(void *self, const struct model *model, const struct record *record)
{
	struct inquiry *inquiry = self;
	const struct api_wording *wording = wording_of(record->call);
	struct bytes name;

	if (record->call == CALL_BYPASS)
		on_bypass(inquiry, model, as_notice(record));
	if (record->call == CALL_UNKNOWN_VERSION)
		on_unknown_version(inquiry, as_notice(record));
	if (!wording->opens_extension || !wording->opens_extension(record, &name))
		return;

	struct origin origin = model_origin(model, record);
	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){CAUSE_EXTENSION, SEVERITY_NOTE, .time = model->now,
				.key = hash_bytes(name.data, name.size), .calls = {&origin}});

	if (!finding)
		return;
	finding->summary = phrase("calls to the provider's extension '%.*s' are not recorded",
				  (int)name.size, (const char *)name.data);
	finding_add(finding, "%s", say_event(inquiry, &origin, call_table[record->call].name).text);
	finding->advice = phrase("If it carries traffic, that is missing here and in a replay.");
}

const struct rule incomplete_tape_rule = {
	.on = {.rare_record = on_record, .finished = on_finished}};
