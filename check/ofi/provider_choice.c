/* What was asked of libfabric, offered and taken, where that can bear on what went wrong. */
#include "check/ofi/wording.h"
#include "check/rules/endings.h"
#include "format/names.h"

#include <inttypes.h>

struct choice {
	struct origin origin;
	struct phrase asked, offered, opened, granted;
	unsigned providers;
	bool named;
};

/* What went wrong in a run. */
struct trouble {
	bool any;
	bool has_cause;	       /* an error, besides an abort of the program's own */
	bool may_be_providers; /* an error that another provider might not give */
};

static struct choice *choice_of(struct inquiry *inquiry, const struct process *process)
{
	return (struct choice *)inquiry->processes + process->index;
}

static struct phrase say_grant(const struct info_record *info)
{
	return phrase("mr_mode=%s mode=%s %s %s %s", name_value(ROLE_MR_MODE, info->mr_mode).text,
		      name_value(ROLE_MODE, info->mode).text,
		      name_value(ROLE_EP_TYPE, info->ep_type).text,
		      name_value(ROLE_THREADING, info->threading).text,
		      name_value(ROLE_PROGRESS, info->data_progress).text);
}

static void note_offer(struct choice *choice, const struct info_record *offer)
{
	struct phrase name = name_text(offer, offer->provider);

	if (strstr(phrase(", %s,", choice->offered.text).text, phrase(", %s,", name.text).text))
		return;
	if (!choice->providers++)
		choice->granted =
			phrase("the first offer, %s on %s, has %s", name.text,
			       name_text(offer, offer->domain).text, say_grant(offer).text);
	phrase_add(&choice->offered, "%s%s", choice->providers > 1 ? ", " : "", name.text);
}

static void on_record(void *self, const struct model *model, const struct record *record)
{
	const struct info_record *info = model->thread->details.info;
	enum call call = record->call;

	if ((call != CALL_GETINFO && call != CALL_OFFER && call != CALL_FABRIC &&
	     call != CALL_FABRIC2 && call != CALL_DOMAIN && call != CALL_DOMAIN2) ||
	    (record->result && call != CALL_OFFER) || model->process->last_serial)
		return;

	struct choice *choice = choice_of(self, model->process);

	/* What is asked after the choice, as for a peer's address, does not change it. */
	if (call == CALL_GETINFO && !choice->opened.text[0])
		*choice =
			(struct choice){model_origin(model, record),
					say_request(as_getinfo(record), info, model->process->tape),
					.named = (info && info->provider) ||
						 tape_setting(model->process->tape, "FI_PROVIDER")};
	else if (call == CALL_OFFER && !choice->opened.text[0])
		note_offer(choice, as_info(record));
	else if (call == CALL_FABRIC || call == CALL_FABRIC2)
		choice->opened = name_text(record, as_open(record)->provider);
	else if (info && call != CALL_GETINFO)
		choice->granted = phrase("its domain %s was granted %s",
					 name_text(info, info->domain).text, say_grant(info).text);
}

static struct phrase advice_for(const struct choice *choice, const struct choice *first,
				enum cause cause)
{
	if (cause == CAUSE_PROVIDERS_DIFFER)
		return phrase("Another process of the run opened %s. If they are to talk, set "
			      "FI_PROVIDER='%s' or '%s' for all of them.",
			      first->opened.text, first->opened.text, choice->opened.text);
	if (choice->named)
		return phrase(
			"No call failed. Put what the program needs in its hints, such as the "
			"mr_mode and the mode that it can work with, so that it is offered no "
			"other.");
	return phrase("If another was meant, name it in fabric_attr->prov_name or in FI_PROVIDER. "
		      "These hints can have: %s.",
		      choice->offered.text);
}

static void report(struct inquiry *inquiry, const struct process *process,
		   const struct choice *choice, const struct choice *first, enum cause cause)
{
	bool ended_early = cause == CAUSE_ENDED_EARLY;
	const struct answer_record *present = tape_answer(process->tape, ANSWER_PRESENT);
	const char *taken = choice->opened.text[0] ? choice->opened.text : choice->offered.text;
	struct finding *finding = report_add(
		inquiry->report,
		&(struct claim){cause, .time = choice->origin.time,
				.key = hash_bytes(taken, strlen(taken)),
				.calls = {choice->origin.process ? &choice->origin : NULL}});

	if (!finding)
		return;
	finding->leads = ended_early;
	finding->summary = phrase("%s %s, and %s %.*s", say_process(inquiry, process).text,
				  choice->named ? "named a provider" : "named no provider",
				  choice->opened.text[0] ? "opened" : "was first offered",
				  (int)strcspn(taken, ","), taken);
	if (ended_early)
		phrase_add(&finding->summary, "; it %s before any transfer",
			   say_ending(process).text);
	finding_add(finding, "%s", say_event(inquiry, &choice->origin, "fi_getinfo").text);
	finding_add(finding, "it asked for: %s", choice->asked.text);
	finding_add(finding, "it was offered, in this order: %s", choice->offered.text);
	if (present)
		finding_add(finding, "without hints, that machine offers: %s",
			    name_text(present, present->providers).text);
	finding_add(finding, "%s%s", choice->opened.text[0] ? "" : "it opened none; ",
		    choice->granted.text);
	finding->advice = advice_for(choice, first, cause);
}

static struct trouble *find_troubles(const struct report *report, const struct model *model)
{
	struct trouble *troubles = allocate(model_size(model), sizeof(*troubles));

	map_each(slot, &report->sightings) {
		const struct sighting *sighting = slot->value;
		const struct finding *finding = sighting->finding;
		struct trouble *trouble = &troubles[model->processes[sighting->process].run];
		bool in_program = finding->cause == CAUSE_OUTSIDE_CALL;

		if (finding->severity != SEVERITY_ERROR)
			continue;
		trouble->any = true;
		trouble->has_cause |= !in_program || !finding->is_symptom;
		trouble->may_be_providers |=
			finding->blame == BLAME_PROVIDER ||
			(!in_program && !finding->blame && !finding->in_users_terms);
	}
	for (size_t i = 0; i < model_size(model); i++)
		troubles[model->processes[i].run].any |=
			model->processes[i].failed && !model->processes[i].tape->running;
	return troubles;
}

static bool opened_endpoint(const struct process *process)
{
	map_each(slot, &process->objects)
		if (((const struct object *)slot->value)->kind == KIND_ENDPOINT)
			return true;
	return false;
}

/* One that named its provider and went on to open an endpoint was content with the offer. */
static bool gave_up_over_choice(const struct process *process, const struct choice *choice)
{
	return gave_up(process) && is_whole(process) && !process->last_serial &&
	       !process->addressed && !process->tried_to_post &&
	       !(choice->named && opened_endpoint(process));
}

static void on_finished(void *self, const struct model *model)
{
	struct inquiry *inquiry = self;
	struct trouble *troubles = find_troubles(inquiry->report, model);

	for (const struct process *process = model->processes;
	     process < model->processes + model_size(model); process++) {
		const struct choice *choice = choice_of(self, process),
				    *first = choice_of(self, &model->processes[process->run]);
		const struct trouble *trouble = &troubles[process->run];
		bool differs = choice->opened.text[0] && first->opened.text[0] &&
			       strcmp(choice->opened.text, first->opened.text) != 0;

		if (!choice->providers)
			continue;
		if (!trouble->has_cause && gave_up_over_choice(process, choice))
			report(self, process, choice, first, CAUSE_ENDED_EARLY);
		else if (trouble->any && differs)
			report(self, process, choice, first, CAUSE_PROVIDERS_DIFFER);
		else if (trouble->may_be_providers && !choice->named && choice->providers > 1 &&
			 choice->opened.text[0])
			report(self, process, choice, first, CAUSE_NONE_NAMED);
	}
	free(troubles);
}

const struct rule provider_choice_rule = {.on = {.rare_record = on_record, .finished = on_finished},
					  .per_process = sizeof(struct choice)};
