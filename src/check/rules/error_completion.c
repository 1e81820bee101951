/* The provider reported that an operation, or a connection, failed. */
#include "check/rules/rules.h"
#include "format/names.h"
#include "format/ofi.h"

#include <errno.h>

static enum blame blame_for(int64_t error)
{
	switch (error) {
	case OFI_ETRUNC:
	case EMSGSIZE:
	case EACCES:
	case OFI_ENOKEY:
	case EKEYREJECTED:
		return BLAME_APPLICATION;
	default:
		return BLAME_UNKNOWN;
	}
}

/* A program that reads an error and ends well has recovered from it. */
static struct finding *add(struct inquiry *inquiry, const struct model *model, uint64_t key,
			   int64_t error, bool is_consequence)
{
	const struct process *process = model->process;
	bool recovered = !process->failed || process->tape->running;

	return report_add(inquiry->report, FINDING_ERROR_COMPLETION,
			  hash_pair(key, (uint64_t)error),
			  recovered || is_consequence ? SEVERITY_NOTE : SEVERITY_ERROR,
			  blame_for(error), model->now);
}

static void tell(struct inquiry *inquiry, const struct model *model, struct finding *finding,
		 int64_t error, uint64_t provider_error)
{
	finding_add(finding, "at %s it read the error %s (the provider's own code: %" PRId64 ")",
		    say_moment(model->now).text, name_error(error).text, (int64_t)provider_error);
	finding_add(finding, "%s %s", say_process(inquiry, model->process).text,
		    say_ending(model->process).text);
	if (error == OFI_ETRUNC || error == EMSGSIZE)
		finding->advice =
			phrase("The message was longer than the receive that it matched.");
	else if (finding->blame == BLAME_APPLICATION)
		finding->advice =
			phrase("Compare the key, the address and the length with the region.");
	else
		finding->advice =
			phrase("Run with FI_LOG_LEVEL=warn for the provider's own account.");
}

static void on_completed(void *self, struct model *model, struct operation *operation,
			 const struct completion_record *entry)
{
	struct inquiry *inquiry = self;
	int64_t error = record_error(entry->err);

	if (!error || (error == ENOMSG && (!operation || operation->peeks)))
		return;
	/* Receives are flushed when their endpoint or connection ends. */
	if (error == ECANCELED &&
	    (!operation || operation->cancelled || operation->action == ACTION_RECEIVE))
		return;

	struct finding *finding =
		add(inquiry, model, operation ? key_of_origin(inquiry, &operation->origin) : 0,
		    error, operation && (operation->accused || operation->doubted));

	if (!finding)
		return;
	finding->summary =
		phrase("%s of %s failed with %s",
		       operation ? call_table[operation->origin.call].name : "an operation",
		       say_process(inquiry, model->process).text, name_error(error).text);
	if (operation)
		finding_add(finding, "%s", say_post(inquiry, operation).text);
	if (error == OFI_ETRUNC && entry->olen)
		finding_add(finding, "%" PRIu64 " B did not fit", entry->olen);
	tell(inquiry, model, finding, error, entry->prov_errno);
}

static void on_record(void *self, struct model *model, const struct record *record)
{
	struct inquiry *inquiry = self;

	if (record->call != CALL_EQ_ERROR)
		return;

	int64_t error = record_error(as_event(record)->err);
	const struct object *about = map_get(&model->process->objects, as_event(record)->other);
	struct finding *finding = add(inquiry, model, CALL_EQ_ERROR, error, false);

	if (!finding)
		return;
	finding->summary =
		phrase("the event queue of %s reported %s",
		       say_process(inquiry, model->process).text, name_error(error).text);
	if (about)
		finding_add(finding, "%s",
			    say_event(inquiry, &about->opened, call_table[about->opened.call].name)
				    .text);
	tell(inquiry, model, finding, error, as_event(record)->prov_errno);
}

const struct observer error_completion_rule = {.record = on_record, .completed = on_completed};
