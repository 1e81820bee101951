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
		.symbols = &panel->symbols,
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

void panel_free(struct panel *panel)
{
	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
		free(panel->inquiries[kind].processes);
		map_free(&panel->inquiries[kind].memory, free);
	}
	symbols_free(&panel->symbols);
}
