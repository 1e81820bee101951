/* What libfabric's records mean. */
#include "check/ofi/ofi.h"
#include "format/ofi.h"

#include <errno.h>
#include <sys/param.h>

static const struct {
	enum call call;
	enum object_kind kind;
} kinds[] = {
	{CALL_PASSIVE_EP, KIND_ENDPOINT},  {CALL_ENDPOINT, KIND_ENDPOINT},
	{CALL_ENDPOINT2, KIND_ENDPOINT},   {CALL_SCALABLE_EP, KIND_ENDPOINT},
	{CALL_TX_CONTEXT, KIND_ENDPOINT},  {CALL_RX_CONTEXT, KIND_ENDPOINT},
	{CALL_SRX_CONTEXT, KIND_ENDPOINT}, {CALL_ALIAS, KIND_ENDPOINT},
	{CALL_AV_OPEN, KIND_ADDRESSES},	   {CALL_CQ_OPEN, KIND_COMPLETIONS},
	{CALL_CNTR_OPEN, KIND_COUNTER},	   {CALL_EQ_OPEN, KIND_EVENTS},
	{CALL_WAIT_OPEN, KIND_SET},	   {CALL_POLL_OPEN, KIND_SET},
};

static enum object_kind kind_opened_by(enum call call)
{
	for (size_t i = 0; i < countof(kinds); i++)
		if (kinds[i].call == call)
			return kinds[i].kind;
	return KIND_OTHER;
}

static unsigned when(uint64_t condition, unsigned bits)
{
	return condition ? bits : 0;
}

static struct order order_of(const struct info_record *info)
{
	const struct {
		uint64_t all, plain, atomics, longest;
	} relations[RELATION_COUNT] = {
		[WRITE_AFTER_WRITE] = {OFI_ORDER_WAW, OFI_ORDER_RMA_WAW, OFI_ORDER_ATOMIC_WAW,
				       info->max_order_waw_size},
		[READ_AFTER_WRITE] = {OFI_ORDER_RAW, OFI_ORDER_RMA_RAW, OFI_ORDER_ATOMIC_RAW,
				      info->max_order_raw_size},
		[WRITE_AFTER_READ] = {OFI_ORDER_WAR, OFI_ORDER_RMA_WAR, OFI_ORDER_ATOMIC_WAR,
				      info->max_order_war_size}};
	uint64_t granted = info->tx_msg_order;
	struct order order = {.send_after_write = granted & OFI_ORDER_SAW};

	for (enum relation i = 0; i < RELATION_COUNT; i++) {
		order.among[i] = (uint8_t)(when(granted & relations[i].all, AMONG_ALL) |
					   when(granted & relations[i].plain, AMONG_PLAIN) |
					   when(granted & relations[i].atomics, AMONG_ATOMICS));
		order.longest[i] = relations[i].longest;
	}
	return order;
}

static void grant_from_info(struct grant *grant, const struct info_record *info)
{
	grant->order = order_of(info);
	grant->transmit_depth = info->tx_size;
	grant->data_mask = info->cq_data_size >= sizeof(uint64_t)
				   ? UINT64_MAX
				   : (UINT64_C(1) << 8 * info->cq_data_size) - 1;
	grant->prefix = info->mode & OFI_MSG_PREFIX ? info->msg_prefix_size : 0;
	grant->owns_contexts = info->mode & (OFI_CONTEXT | OFI_CONTEXT2);
	grant->reliable = info->ep_type == OFI_EP_MSG || info->ep_type == OFI_EP_RDM;
	grant->connected = info->ep_type == OFI_EP_MSG;
	grant->counts_peers = (info->caps | info->rx_caps) & OFI_RMA_EVENT;
	grant->directed = info->caps & OFI_DIRECTED_RECV;
}

static void grant_of_domain(const struct reading *reading, struct grant *grant,
			    const struct info_record *info)
{
	grant->manual_progress = info->data_progress != OFI_PROGRESS_AUTO;
	grant->needs_polling = info->data_progress == OFI_PROGRESS_MANUAL && grant->provider &&
			       ofi_moves_data_itself(grant->provider);
	grant->device_name = reading_intern(reading, record_bytes(info, info->domain));
	grant->pins_pages = info->mr_mode & OFI_MR_LOCAL || info->mode & OFI_LOCAL_MR;
	grant->virtual_addresses = ofi_virtual_addresses(info->mr_mode);
}

static void translate_open(const struct reading *reading, const struct open_record *record)
{
	const struct object *parent = map_get(&reading->process->objects, record->parent);
	const struct info_record *info = reading->thread->details.info;
	enum call call = record->head.call;
	struct opening opening = {record->object,
				  kind_opened_by(call),
				  parent,
				  parent ? parent->grant : (struct grant){0},
				  .is_domain =
					  info && (call == CALL_DOMAIN || call == CALL_DOMAIN2),
				  .has_helper = record->wait && call != CALL_EQ_OPEN,
				  .shares_receives = call == CALL_SRX_CONTEXT,
				  .has_receive_context = call == CALL_RX_CONTEXT,
				  .listens = call == CALL_PASSIVE_EP,
				  .receive_context = record->index,
				  .request = info ? info->handle : 0,
				  .set = record->wait_set,
				  .gives_length = record->format >= OFI_CQ_FORMAT_MSG,
				  .gives_data = record->format >= OFI_CQ_FORMAT_DATA,
				  .gives_tag = record->format >= OFI_CQ_FORMAT_TAGGED,
				  .counts_others = call == CALL_CNTR_OPEN && record->index,
				  .context_bits = (unsigned)MIN(record->rx_ctx_bits, UINT8_MAX)};

	if (call == CALL_FABRIC || call == CALL_FABRIC2)
		opening.grant.provider =
			reading_intern(reading, record_bytes(record, record->provider));
	if (info)
		grant_from_info(&opening.grant, info);
	if (opening.is_domain)
		grant_of_domain(reading, &opening.grant, info);
	follow_open(reading, &opening);
}

/* Atomics ask for no right of their own. */
static void translate_register(const struct reading *reading, const struct region_record *record)
{
	const struct object *parent = map_get(&reading->process->objects, record->parent);

	follow_register(reading,
			&(struct registration){
				record->object, record->parent,
				.region = {.start = record->buf,
					   .len = record->len,
					   .key = record->key,
					   .remote_start = parent && parent->grant.virtual_addresses
								   ? record->buf
								   : 0,
					   .rights = when(record->access & OFI_REMOTE_READ,
							  RIGHT_REMOTE_READ) |
						     when(record->access & OFI_REMOTE_WRITE,
							  RIGHT_REMOTE_WRITE) |
						     RIGHT_REMOTE_ATOMIC | RIGHT_LOCAL_WRITE,
					   .scattered = record->segments != 0}});
}

static void translate_bind(const struct reading *reading, const struct control_record *record)
{
	uint64_t flags = record->flags;

	follow_bind(reading, record->object, record->other,
		    when(flags & OFI_SEND, BINDS_SENDS) | when(flags & OFI_RECV, BINDS_RECEIVES) |
			    when(flags & OFI_WRITE, BINDS_WRITES) |
			    when(flags & OFI_READ, BINDS_READS) |
			    when(flags & OFI_REMOTE_WRITE, BINDS_PEERS_WRITES) |
			    when(flags & OFI_REMOTE_READ, BINDS_PEERS_READS) |
			    when(flags & OFI_SELECTIVE_COMPLETION, BINDS_SELECTIVELY));
}

static void translate_post(const struct reading *reading, const struct post_record *record)
{
	bool receives = call_table[record->head.call].action == ACTION_RECEIVE;
	uint64_t flags = record->flags;

	follow_post(reading,
		    &(struct post){record, record->peer, .key = record->key,
				   .has_data = !receives && flags & OFI_REMOTE_CQ_DATA,
				   .multi = receives && flags & OFI_MULTI_RECV,
				   .peeks = receives && flags & OFI_PEEK,
				   .claims = receives && flags & OFI_CLAIM,
				   .discards = receives && flags & OFI_DISCARD,
				   .injects = flags & OFI_INJECT, .fenced = flags & OFI_FENCE,
				   .delivery_complete =
					   flags & (OFI_DELIVERY_COMPLETE | OFI_COMMIT_COMPLETE),
				   .asks_for_completion = flags & (OFI_COMPLETION | OFI_PEEK),
				   .may_never_start = flags & OFI_TRIGGER});
}

static enum failure failure_of(uint64_t err)
{
	static const struct {
		int error;
		enum failure failure;
	} failures[] = {{ECANCELED, FAILURE_CANCELLED},	 {ENOMSG, FAILURE_NO_MESSAGE},
			{OFI_ETRUNC, FAILURE_TRUNCATED}, {EMSGSIZE, FAILURE_TRUNCATED},
			{EACCES, FAILURE_ACCESS},	 {OFI_ENOKEY, FAILURE_ACCESS},
			{EKEYREJECTED, FAILURE_ACCESS},	 {ETIMEDOUT, FAILURE_TIMEOUT},
			{OFI_ENORX, FAILURE_NOT_READY},	 {OFI_EOVERRUN, FAILURE_OVERRUN}};

	for (size_t i = 0; err && i < countof(failures); i++)
		if (failures[i].error == record_error(err))
			return failures[i].failure;
	return err ? FAILURE_OTHER : FAILURE_NONE;
}

static void translate_completion(const struct reading *reading,
				 const struct completion_record *record)
{
	uint64_t flags = record->flags;
	uint64_t err = ofi_only_lacks_source((int64_t)record->err, flags) ? 0 : record->err;

	follow_completion(
		reading,
		&(struct completion){
			record,
			record->object,
			record->context,
			.peer = record->peer,
			.len = record->len,
			.failure = failure_of(err),
			.of_transmit = flags & (OFI_SEND | OFI_WRITE | OFI_READ),
			.of_receive = flags & OFI_RECV,
			.of_peers_write = flags & OFI_REMOTE_WRITE,
			.of_peers_read = flags & OFI_REMOTE_READ,
			.says_kind = flags,
			.one_sided = flags & (OFI_RMA | OFI_ATOMIC),
			.of_read = !(flags & (OFI_SEND | OFI_WRITE)),
			.says_tagged = flags & OFI_TAGGED,
			.says_untagged = (flags & (OFI_MSG | OFI_TAGGED)) == OFI_MSG,
			.has_data = flags & OFI_REMOTE_CQ_DATA,
			.releases = flags & OFI_MULTI_RECV,
			.only_releases = !err && ofi_only_releases(flags, record->len, record->buf),
			.may_end_receive = record->context,
			.may_lack_context = true});
}

static void translate_poll(const struct reading *reading, const struct poll_record *record)
{
	enum call call = record->head.call;
	int64_t result = record->head.result;

	follow_poll(reading,
		    &(struct poll){record->object,
				   .error_waits = result == -OFI_EAVAIL && call != CALL_CNTR_WAIT,
				   .takes_nothing =
					   (call == CALL_CQ_READ || call == CALL_CQ_READFROM) &&
					   !record->count,
				   .shows = call == CALL_CNTR_READ	? SHOWS_VALUE
					    : call == CALL_CNTR_READERR ? SHOWS_ERRORS
					    : call != CALL_CNTR_WAIT	? SHOWS_NOTHING
					    : result			? SHOWS_MISS
									: SHOWS_THRESHOLD,
				   .value = record->value});
	if (result == -OFI_EOVERRUN)
		follow_fault(reading, &(struct fault){&record->head, record->object,
						      .failure = FAILURE_OVERRUN});
}

static void translate_event(const struct reading *reading, const struct event_record *record)
{
	struct object *about = object_find(reading->process, record->other, KIND_ENDPOINT);
	enum failure failure = failure_of(record->err);

	follow_progress(reading, record->object);
	/* What overruns here is no completion queue. */
	if (record->head.call == CALL_EQ_ERROR)
		follow_fault(reading,
			     &(struct fault){&record->head, record->other,
					     .failure = failure && failure != FAILURE_OVERRUN
								? failure
								: FAILURE_OTHER});
	if (about && record->event == OFI_CONNREQ && !(record->flags & OFI_PEEK))
		follow_request(reading, about, record->handle);
}

static void translate_setup(const struct reading *reading, const struct record *record)
{
	const struct control_record *control = as_control(record);
	enum action action = call_table[record->call].action;
	enum call call = record->call;

	if (action == ACTION_OPEN)
		translate_open(reading, as_open(record));
	else if (action == ACTION_REGISTER)
		translate_register(reading, as_region(record));
	else if (action == ACTION_KEY)
		follow_key(reading, control->object, control->key);
	else if (action == ACTION_BIND)
		translate_bind(reading, control);
	else if (action == ACTION_CLOSE)
		follow_close(reading, control->object);
	else if (action >= ACTION_OWN_NAME && action <= ACTION_CONNECTION)
		ofi_translate_address(reading, as_address(record));
	else if (action == ACTION_CANCEL)
		follow_cancel(reading, control->object, control->context);
	else if (action == ACTION_COUNTER)
		follow_counter_change(
			reading,
			&(struct counter_change){
				control->object, control->value,
				.sets = call == CALL_CNTR_SET || call == CALL_CNTR_SETERR,
				.of_errors = call == CALL_CNTR_ADDERR || call == CALL_CNTR_SETERR});
}

static void translate(const struct reading *reading)
{
	const struct record *record = reading->record;
	enum action action = call_table[record->call].action;

	if (call_posts(record->call))
		translate_post(reading, as_post(record));
	else if (action == ACTION_COMPLETION)
		translate_completion(reading, as_completion(record));
	else if (action == ACTION_POLL)
		translate_poll(reading, as_poll(record));
	else if (action == ACTION_EVENT)
		translate_event(reading, as_event(record));
	/* A dial names its peer, whatever comes of it. */
	else if (record->result >= 0 || record->call == CALL_CONNECT)
		translate_setup(reading, record);
	if (action == ACTION_EVENT || (action >= ACTION_OPEN && action <= ACTION_CONNECTION))
		ofi_translate_connection(reading);
}

static bool is_routine(const struct process *process, const struct record *record)
{
	enum action action = call_table[record->call].action;

	if (action == ACTION_COMPLETION)
		return !as_completion(record)->err;
	if (action == ACTION_POLL)
		return record->result != -OFI_EOVERRUN;
	return action == ACTION_INSERT || action == ACTION_COUNTER
		       ? record->result >= 0
		       : is_usually_routine(process, record);
}

const struct api ofi_api = {is_routine, .translate = translate};
