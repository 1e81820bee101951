/* The provider reported that an operation, or a connection, failed. */
#include "check/model/pairs.h"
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

static const char *advice_for(const struct finding *finding, int64_t error, bool of_verbs)
{
	if (error == OFI_ETRUNC || error == EMSGSIZE)
		return "The message was longer than the receive that it matched.";
	if (finding->blame == BLAME_APPLICATION)
		return "Compare the key, the address and the length with the region.";
	if (!of_verbs)
		return "Run with FI_LOG_LEVEL=warn for the provider's own account.";
	if (error == ETIMEDOUT)
		return "The other QP did not answer: it was gone or in error, or the path was "
		       "down.";
	return error == ECANCELED
		       ? "The QP was already in error; ibv_get_async_event would have said why."
		       : "Look at the other end's errors, and at the kernel's log.";
}

static void tell(struct inquiry *inquiry, const struct model *model, struct finding *finding,
		 const char *error, uint64_t provider_error)
{
	finding_add(finding, "at %s it read the error %s (the provider's own code: %" PRId64 ")",
		    say_moment(model->now).text, error, (int64_t)provider_error);
	finding_add(finding, "%s %s", say_process(inquiry, model->process).text,
		    say_ending(model->process).text);
}

static bool peer_failed_first(const struct model *model, const struct object *qp)
{
	const struct object *peer = pair_peer(qp);

	return peer && pair_of(peer)->accused && pair_of(peer)->first_error.time <= model->now;
}

/* After its first error, or when the program says so, a QP flushes all that it holds. */
static bool is_expected(const struct model *model, const struct operation *operation,
			const struct object *qp, int64_t error)
{
	if (error == OFI_EOVERRUN)
		return true; /* another rule has it */
	if (error == ENOMSG)
		return !operation || operation->peeks;
	if (error != ECANCELED)
		return false;
	if (qp && (pair_of(qp)->drained || pair_of(qp)->accused || peer_failed_first(model, qp)))
		return true;
	/* Receives are flushed when their endpoint or connection ends. */
	return !operation || operation->cancelled || operation->action == ACTION_RECEIVE;
}

static void tell_of_peer(struct inquiry *inquiry, struct finding *finding,
			 const struct model *model, const struct object *qp)
{
	const struct object *peer = pair_peer(qp);

	if (peer && !object_alive(peer, model->now))
		finding_add(finding, "%s had destroyed its QP or was gone; it %s",
			    say_process(inquiry, peer->opened.process).text,
			    say_ending(peer->opened.process).text);
	else if (peer && pair_of(peer)->drained)
		finding_add(finding, "%s had put its QP in the error state",
			    say_process(inquiry, peer->opened.process).text);
	*(struct finding **)map_obtain(&inquiry->memory, (uintptr_t)qp, sizeof(void *)) = finding;
}

static void on_completed(void *self, struct model *model, struct operation *operation,
			 const struct completion_record *entry)
{
	struct inquiry *inquiry = self;
	int64_t error = record_error(entry->err);

	if (!error)
		return;

	const struct object *qp = operation && pair_of(operation->endpoint)
					  ? operation->endpoint
					  : pair_of_entry(model->process, entry);

	if (is_expected(model, operation, qp, error))
		return;

	bool is_consequence = (operation && (operation->accused || operation->doubted)) ||
			      (qp && peer_failed_first(model, qp));
	struct finding *finding =
		add(inquiry, model, operation ? key_of_origin(inquiry, &operation->origin) : 0,
		    error, is_consequence);

	if (qp)
		pair_of(qp)->accused = true;
	if (!finding)
		return;
	finding->summary =
		phrase("%s of %s failed with %s",
		       operation ? call_table[operation->origin.call].name : "an operation",
		       say_process(inquiry, model->process).text, say_error(entry).text);
	finding->waited = error == ETIMEDOUT;
	if (operation)
		finding_add(finding, "%s", say_post(inquiry, operation).text);
	if (error == OFI_ETRUNC && entry->olen)
		finding_add(finding, "%" PRIu64 " B did not fit", entry->olen);
	tell(inquiry, model, finding, say_error(entry).text, entry->prov_errno);
	if (qp)
		tell_of_peer(inquiry, finding, model, qp);
	finding->advice =
		phrase("%s", advice_for(finding, error, call_has(entry->head.call, TRAIT_VERBS)));
}

/* The target of a bad request often hears of it before the sender does, and is not its cause. */
static bool is_caused_by_peer(const struct record *record, const struct object *about)
{
	uint64_t type = as_async(record)->type;

	return pair_of(about) && (pair_of(about)->accused ||
				  (pair_peer(about) && (type == VERBS_EVENT_QP_ACCESS_ERR ||
							type == VERBS_EVENT_QP_REQ_ERR)));
}

static void on_record(void *self, struct model *model, const struct record *record)
{
	struct inquiry *inquiry = self;
	bool of_verbs = record->call == CALL_IBV_ASYNC_EVENT;

	if (record->call != CALL_EQ_ERROR &&
	    !(of_verbs && as_event(record)->err && as_async(record)->type != VERBS_EVENT_CQ_ERR))
		return;

	int64_t error = record_error(as_event(record)->err);
	const struct object *about = map_get(&model->process->objects, as_event(record)->other);
	struct phrase name =
		of_verbs ? name_value(ROLE_ASYNC_EVENT, as_async(record)->type) : name_error(error);
	struct finding *finding = add(inquiry, model, hash_bytes(name.text, strlen(name.text)),
				      error, of_verbs && is_caused_by_peer(record, about));

	if (!finding)
		return;
	finding->summary = phrase("the %s of %s reported %s", of_verbs ? "device" : "event queue",
				  say_process(inquiry, model->process).text, name.text);
	if (about)
		finding_add(finding, "%s",
			    say_event(inquiry, &about->opened, call_table[about->opened.call].name)
				    .text);
	tell(inquiry, model, finding, name.text, as_event(record)->prov_errno);
	finding->advice = phrase("%s", advice_for(finding, error, of_verbs));
}

static void on_finished(void *self, struct model *model)
{
	const struct inquiry *inquiry = self;

	for (size_t i = 0; i < model_size(model); i++) {
		map_each(slot, &model->processes[i].objects) {
			const struct pair *pair = pair_of(slot->value);
			struct finding **finding =
				pair && pair->flushed
					? map_get(&inquiry->memory, (uintptr_t)slot->value)
					: NULL;

			if (finding)
				finding_add(
					*finding, "the QP then flushed %s",
					phrase_count(pair->flushed, "request", "requests").text);
		}
	}
}

const struct observer error_completion_rule = {
	.rare_record = on_record, .completed = on_completed, .finished = on_finished};
