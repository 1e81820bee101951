/* Why a call of libfabric's set-up failed. */
#include "check/ofi/wording.h"
#include "check/rules/rules.h"
#include "format/names.h"
#include "format/ofi.h"

#include <sys/param.h>

enum { TOLD_ANSWERS = 3 };

#define INFO_WORD(field) (offsetof(struct info_record, field) / sizeof(uint64_t))
#define LIMITED(name, field, limit) \
	{ \
		name, INFO_WORD(field), INFO_WORD(limit) \
	}

/* What a program may lower in the fi_info that it was offered, and may not raise. */
static const struct limited {
	const char *name;
	size_t word, limit;
} limited[] = {
	LIMITED("ep_attr->tx_ctx_cnt", tx_ctx_cnt, max_ep_tx_ctx),
	LIMITED("ep_attr->rx_ctx_cnt", rx_ctx_cnt, max_ep_rx_ctx),
	LIMITED("ep_attr->max_msg_size", max_msg_size, max_msg_size),
	LIMITED("tx_attr->inject_size", inject_size, inject_size),
	LIMITED("tx_attr->iov_limit", tx_iov_limit, tx_iov_limit),
	LIMITED("tx_attr->rma_iov_limit", rma_iov_limit, rma_iov_limit),
	LIMITED("rx_attr->iov_limit", rx_iov_limit, rx_iov_limit),
	LIMITED("domain_attr->cq_data_size", cq_data_size, cq_data_size),
	LIMITED("domain_attr->mr_key_size", mr_key_size, mr_key_size),
	/* Last, because a provider may offer its default here, and take more. */
	LIMITED("tx_attr->size", tx_size, tx_size),
	LIMITED("rx_attr->size", rx_size, rx_size),
};

static bool has_text(const struct record *record, uint64_t field, const char *text)
{
	return !text || !*text || !strcmp(name_text(record, field).text, text);
}

/* The most that was offered for that provider and domain before the call, in each word. */
static struct info_record most_offered(const struct failed_call *failure, const char *provider,
				       const char *domain)
{
	const struct process *process = failure->origin.process;
	struct info_record most = {0};
	uint64_t *words = (uint64_t *)&most;
	struct stream stream;

	stream_start_one(&stream, failure->set, process->index, process->first_thread);
	for (const struct cursor *cursor;
	     (cursor = stream_next(&stream)) && cursor->record->time <= failure->origin.time;) {
		const struct record *offer = cursor->record;

		if (offer->call != CALL_OFFER ||
		    !has_text(offer, as_info(offer)->provider, provider) ||
		    !has_text(offer, as_info(offer)->domain, domain))
			continue;
		for (size_t i = 0; i < countof(limited); i++)
			words[limited[i].limit] =
				MAX(words[limited[i].limit], record_words(offer)[limited[i].limit]);
	}
	stream_free(&stream);
	return most;
}

static void diagnose_attributes(const struct failed_call *failure, struct diagnosis *diagnosis)
{
	const struct info_record *info = as_info(failure->detail);
	struct info_record most = most_offered(failure, name_text(info, info->provider).text,
					       name_text(info, info->domain).text);

	for (const struct limited *row = limited; row < limited + countof(limited); row++) {
		uint64_t asked = record_words(&info->head)[row->word],
			 limit = record_words(&most.head)[row->limit];

		/* FI_SHARED_CONTEXT is no count. */
		if (!limit || asked <= limit || (asked == UINT64_MAX && row->word != row->limit))
			continue;
		*diagnosis = (struct diagnosis){
			CAUSE_OVER_LIMIT, BLAME_APPLICATION,
			phrase("%s is %" PRIu64 ", and the provider offered %" PRIu64, row->name,
			       asked, limit),
			.advice = phrase("Set %s to %" PRIu64 " or less, or ask for %" PRIu64
					 " in the hints to find a provider that has it.",
					 row->name, limit, asked)};
		return;
	}
}

static void diagnose_wide_key(const struct failed_call *failure, struct diagnosis *diagnosis)
{
	const struct region_record *region = as_region(failure->record);
	const struct object *domain = map_get(&failure->origin.process->objects, region->parent);
	uint64_t size =
		domain ? most_offered(failure, domain->grant.provider, domain->grant.device_name)
				 .mr_key_size
		       : 0;

	if (size && size < sizeof(uint64_t) && region->requested_key >> 8 * size)
		*diagnosis = (struct diagnosis){
			CAUSE_OVER_LIMIT, BLAME_APPLICATION,
			phrase("the requested key is wider than the mr_key_size of %" PRIu64 " B",
			       size),
			.advice = phrase("Ask for a key up to 0x%" PRIx64 " in place of 0x%" PRIx64
					 ".",
					 (UINT64_C(1) << 8 * size) - 1, region->requested_key)};
}

static const struct object *holder_of_key(const struct failed_call *failure)
{
	const struct region_record *wanted = as_region(failure->record);
	int64_t time = failure->origin.time;

	map_each(slot, &failure->origin.process->objects) {
		const struct object *object = slot->value;

		if (object->kind == KIND_REGION && object->region->key == wanted->requested_key &&
		    object->grant.domain && object->grant.domain->id == wanted->parent &&
		    object->opened.time <= time + failure->record->span &&
		    object_alive(object, time))
			return object;
	}
	return NULL;
}

static void diagnose_key_in_use(const struct failed_call *failure, struct diagnosis *diagnosis)
{
	const struct region_record *wanted = as_region(failure->record);
	const struct object *holder = holder_of_key(failure);
	uint64_t key = wanted->requested_key;

	*diagnosis = (struct diagnosis){
		CAUSE_KEY_IN_USE, holder ? BLAME_APPLICATION : BLAME_UNKNOWN,
		phrase("the requested key is already in use"),
		.evidence = {phrase("it asked for key 0x%" PRIx64 " for %s at 0x%" PRIx64 "%s", key,
				    phrase_size(wanted->len).text, wanted->buf,
				    holder ? "" : "; no open region of the program has it")},
		.advice = phrase("Ask for another key than 0x%" PRIx64 "%s.", key,
				 holder ? ", or first close the region that has it"
					: ", which the provider may use itself")};
	if (!holder)
		return;
	diagnosis->earlier = holder->opened;
	diagnosis->earlier_did =
		phrase("%s took key 0x%" PRIx64 " for %s at 0x%" PRIx64,
		       call_table[holder->opened.call].name, key,
		       phrase_size(holder->region->len).text, holder->region->start);
}

static void diagnose_getinfo(const struct tape *tape, struct diagnosis *diagnosis)
{
	const struct answer_record *answer = tape_answer(tape, ANSWER_RELAXED);

	diagnosis->cause = CAUSE_NO_OFFER;
	if (answer) {
		struct phrase change = name_text(answer, answer->change);

		diagnosis->reason = phrase("it would succeed %s", change.text);
		diagnosis->advice =
			phrase("Ask %s, or run where a provider meets the request.", change.text);
	} else if (!tape_answer(tape, ANSWER_PRESENT)) {
		diagnosis->advice = phrase("On the failing machine, fabtape replay asks again with "
					   "one hint relaxed at a time.");
	}
}

static void diagnose_binding(int64_t error, struct diagnosis *diagnosis)
{
	static const struct {
		int error;
		const char *lacks, *how;
	} bindings[] = {
		{OFI_ENOCQ, "a completion queue", ", for both FI_TRANSMIT and FI_RECV"},
		{OFI_ENOAV, "an address vector", ""},
		{OFI_ENOEQ, "an event queue", ""},
	};

	for (size_t i = 0; i < countof(bindings); i++)
		if (bindings[i].error == error)
			*diagnosis = (struct diagnosis){
				CAUSE_BINDING_MISSING, BLAME_APPLICATION,
				phrase("the endpoint lacks %s", bindings[i].lacks),
				.advice = phrase("Before this call, bind %s to the endpoint%s.",
						 bindings[i].lacks, bindings[i].how)};
}

void ofi_diagnose(const struct failed_call *failure, struct diagnosis *diagnosis)
{
	enum action action = call_table[failure->record->call].action;
	int64_t error = -failure->record->result;

	if (action == ACTION_GETINFO)
		diagnose_getinfo(failure->origin.process->tape, diagnosis);
	else if (action == ACTION_REGISTER && error == OFI_ENOKEY)
		diagnose_key_in_use(failure, diagnosis);
	else if (action == ACTION_REGISTER && (error == EKEYREJECTED || error == EINVAL))
		diagnose_wide_key(failure, diagnosis);
	else if (action == ACTION_OPEN && failure->detail &&
		 (error == EINVAL || error == ENODATA || error == ENOSYS))
		diagnose_attributes(failure, diagnosis);
	else if (action == ACTION_CONTROL || action == ACTION_CONNECTION)
		diagnose_binding(error, diagnosis);
}

static void tell_answers(struct finding *finding, const struct tape *tape)
{
	const struct answer_record *present = tape_answer(tape, ANSWER_PRESENT);
	unsigned told = 0;

	vector_each(record, &tape->answers) {
		const struct answer_record *answer = as_answer(*record);

		if (answer->kind == ANSWER_RELAXED && told++ < TOLD_ANSWERS)
			finding_add(finding, "asked again %s, it is met by: %s",
				    name_text(answer, answer->change).text,
				    name_text(answer, answer->providers).text);
	}
	if (tape_answer(tape, ANSWER_UNCHANGED))
		finding_add(finding, "asked again with the same hints, it is met; so the cause "
				     "passed, or lies in the program's own surroundings");
	else if (!told && tape_answer(tape, ANSWER_END))
		finding_add(finding, "no single change to the hints is enough");
	if (present)
		finding_add(finding, "without hints, libfabric %s there offers: %s",
			    name_value(ROLE_VERSION, present->library).text,
			    present->providers ? name_text(present, present->providers).text
					       : "nothing");
}

void ofi_tell_request(struct finding *finding, const struct failed_call *failure)
{
	const struct tape *tape = failure->origin.process->tape;
	struct phrase fields = say_fields(failure->record);

	if (failure->record->call == CALL_GETINFO) {
		finding_add(finding, "it asked for: %s",
			    say_request(as_getinfo(failure->record), as_info(failure->detail), tape)
				    .text);
		tell_answers(finding, tape);
	} else if (finding->cause == CAUSE_CALL_FAILED && fields.text[0]) {
		finding_add(finding, "it asked for: %s", fields.text);
	}
}
