#include "check/rules/panel.h"

#include "base/message.h"

static const struct rule *const rules[FINDING_KIND_COUNT] = {
#define X(id, name, ...) &name##_rule,
	FINDING_KINDS(X)
#undef X
};

static void seat(struct panel *panel, struct model *model, enum finding_kind kind)
{
	const struct rule *rule = rules[kind];

	panel->inquiries[kind] = (struct inquiry){
		.kind = kind,
		.explained_by = kinds_explaining(kind),
		.report = panel->report,
		.set = panel->set,
		.recording = panel->recording,
		.symbols = &panel->report->symbols,
		.processes =
			rule->per_process ? allocate(model_size(model), rule->per_process) : NULL};
	model_subscribe(model, &rule->on, &panel->inquiries[kind]);
}

void panel_start(struct panel *panel, struct model *model, uint64_t seed)
{
	uint64_t seated = 0;

	for (unsigned turn = 0; turn < FINDING_KIND_COUNT; turn++) {
		enum finding_kind ready[FINDING_KIND_COUNT];
		size_t count = 0;

		for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
			uint64_t own = UINT64_C(1) << kind;

			if (!(seated & own) && !(kinds_explaining(kind) & ~(seated | own)))
				ready[count++] = kind;
		}
		if (!count)
			die("the kinds of finding explain each other in a cycle");

		enum finding_kind next = ready[seed ? hash_pair(seed, turn) % count : 0];

		seat(panel, model, next);
		seated |= UINT64_C(1) << next;
	}
}

static const struct role_call *first_call(const struct finding *finding)
{
	for (enum call_role role = 0; role < CALL_ROLE_COUNT && finding->mentions.count; role++)
		if (finding->calls[role].present &&
		    finding->calls[role].process == finding->mentions.items->process &&
		    finding->calls[role].time == finding->mentions.items->time)
			return &finding->calls[role];
	return NULL;
}

void panel_name_users_calls(struct panel *panel, const struct model *model)
{
	vector_each(each, &panel->report->findings) {
		struct finding *finding = *each;
		const struct inquiry *inquiry = &panel->inquiries[finding->kind];
		const struct role_call *call = first_call(finding);

		if (!call || finding->kind == FINDING_STALL || finding->kind == FINDING_CRASH)
			continue;

		struct origin origin = {&model->processes[call->process], call->call, call->site,
					call->time};
		const struct user_place *place = place_of_origin(inquiry, &origin);
		struct phrase name = phrase("%s ", say_process(inquiry, origin.process).text);
		const char *summary = finding->summary.text;
		bool begins_with_name = !strncmp(summary, name.text, strlen(name.text));

		if (*place->entry && !strstr(summary, place->text))
			finding->summary = phrase(
				"%sin %s%s %s", name.text, place->text, begins_with_name ? "" : ":",
				summary + (begins_with_name ? strlen(name.text) : 0));
	}
}

void panel_free(struct panel *panel)
{
	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
		free(panel->inquiries[kind].processes);
		map_free(&panel->inquiries[kind].memory, free);
	}
}
