#include "check/check.h"

#include "check/consequences.h"
#include "check/model/clocks.h"
#include "check/rules/panel.h"

static int by_start(const void *a, const void *b)
{
	const struct process *first = *(struct process *const *)a,
			     *second = *(struct process *const *)b;

	return ORDER(first->tape->process->wall_time, second->tape->process->wall_time);
}

static void number_runs(const struct model *model, struct report *report)
{
	VECTOR(struct process *) order = {0};

	for (size_t i = 0; i < model_size(model); i++) {
		vector_push(&order, &model->processes[i]);
		vector_push(&report->runs, 0);
	}
	vector_sort(&order, by_start);
	vector_each(process, &order) {
		size_t *number = &report->runs.items[(*process)->run];

		*number = *number ? *number : ++report->run_count;
		report->runs.items[(*process)->index] = *number;
	}
	vector_free(&order);
}

/* What the whole tapes did not show, or not as gravely, can only come from their cutting. */
static void remove_artefacts(struct report *report, const struct tapeset *set)
{
	for (size_t i = report->findings.count; i--;) {
		struct finding *finding = report->findings.items[i];
		size_t process = finding->mentions.count ? finding->mentions.items[0].process : 0;
		const char *kinds = tape_setting(set->tapes.items[process], SETTING_KINDS);

		if (!kinds || finding->kind == FINDING_INCOMPLETE_TAPE)
			continue;
		while (finding->severity < SEVERITY_NOTE &&
		       !strstr(kinds, finding_key(finding).text))
			finding->severity++;
		if (!strstr(kinds, finding_key(finding).text))
			report_remove(report, i);
	}
}

/* A replay sends a runtime's tags without that runtime. */
static void read_tags_as_recorded(struct model *model, const struct tapeset *recording)
{
	for (size_t i = 0; recording && i < model_size(model); i++) {
		uint64_t rank = model->processes[i].tape->process->rank;

		if (rank < recording->tapes.count)
			model->processes[i].tags = tag_reader_of(recording->tapes.items[rank]);
	}
}

void check_run(const struct check_request *request, struct report *report)
{
	struct panel panel = {
		.report = report, .set = request->set, .recording = request->recording};
	struct model_request reading = {request->set, api_of, .threads = request->threads,
					.batch = request->batch};
	struct model model;

	*report = (struct report){.processes = request->set->tapes.count};
	clocks_align(request->set, &reading);
	model_start(&model, &reading);
	read_tags_as_recorded(&model, request->recording);
	traffic_follow(&report->traffic, &model);
	panel_start(&panel, &model, request->shuffle);
	if (request->guest.observer)
		model_subscribe(&model, request->guest.observer, request->guest.self);
	model_run(&model);
	report->tally = model.tally;
	report->is_of_replay = model.of_replay;
	report->duration = model.traffic.start < model.traffic.end
				   ? model.traffic.end - model.traffic.start
				   : 0;
	number_runs(&model, report);
	report->uncertainty = model.uncertainty;
	report->unread_files = tapeset_unread(request->set);
	if (tape_setting(request->set->tapes.items[0], SETTING_EXCERPT))
		report->excerpt_of =
			phrase("%s", tape_setting(request->set->tapes.items[0], SETTING_EXCERPT));
	panel_name_users_calls(&panel, &model);
	consequences_settle(report, &model);
	remove_artefacts(report, request->set);
	report_sort(report);
	model_free(&model);
	panel_free(&panel);
}

void check_keep_run(struct tapeset *set, const struct report *report, size_t run)
{
	size_t kept = 0;

	for (size_t i = 0; i < set->tapes.count; i++) {
		if (report->runs.items[i] == run)
			set->tapes.items[kept++] = set->tapes.items[i];
		else
			tape_close(set->tapes.items[i]);
	}
	set->tapes.count = kept;
	tapeset_number_clocks(set);
}
