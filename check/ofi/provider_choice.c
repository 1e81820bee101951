/* What was asked of libfabric, what it offered, and what the program took. */
#include "check/ofi/wording.h"
#include "check/rules/rules.h"
#include "format/names.h"

#include <inttypes.h>

struct choice {
	struct origin origin;
	struct phrase asked, offered, opened, granted;
	unsigned providers;
	bool named;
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

static void report(struct inquiry *inquiry, const struct process *process,
		   const struct choice *choice, enum cause cause)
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
	finding->advice = phrase(
		choice->named
			? "No call failed. See whether the program can work with what was granted."
			: "If another was meant, name it in the hints or in FI_PROVIDER; one that "
			  "is not listed is not there.");
}

static void on_finished(void *self, const struct model *model)
{
	for (const struct process *process = model->processes;
	     process < model->processes + model_size(model); process++) {
		const struct choice *choice = choice_of(self, process),
				    *first = choice_of(self, &model->processes[process->run]);
		bool ended_early = tape_ended_badly(process->tape) && is_whole(process) &&
				   !process->last_serial && !process->addressed &&
				   !process->tried_to_post &&
				   !is_explained(self, subject_of_process(process));
		bool differs = choice->opened.text[0] && first->opened.text[0] &&
			       strcmp(choice->opened.text, first->opened.text) != 0;

		if (!choice->providers)
			continue;
		if (ended_early)
			report(self, process, choice, CAUSE_ENDED_EARLY);
		else if (!choice->named && choice->providers > 1 && choice->opened.text[0])
			report(self, process, choice, CAUSE_NONE_NAMED);
		else if (differs)
			report(self, process, choice, CAUSE_PROVIDERS_DIFFER);
	}
}

const struct rule provider_choice_rule = {.on = {.rare_record = on_record, .finished = on_finished},
					  .per_process = sizeof(struct choice)};
