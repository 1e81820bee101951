/* Records as the shim makes them for libfabric. */
#include "api.h"

#include <netinet/in.h>

enum { LISTENING = 10000 };

static struct region_record *add_region(struct endpoint *endpoint, const struct region *region,
					bool read_only)
{
	struct region_record *record = RECORD(endpoint, region, CALL_MR_REG);

	record->requested_key = region->key;
	record->access = OFI_REMOTE_READ | (read_only ? 0 : OFI_REMOTE_WRITE);
	return record;
}

static enum call call_for(const struct post *post)
{
	const struct post_options *options = &post->options;
	bool plain = !options->flags && !options->data;

	if (post->action == ACTION_READ)
		return plain ? CALL_READ : CALL_READMSG;
	if (post->action == ACTION_WRITE)
		return options->inject ? CALL_INJECT_WRITE : plain ? CALL_WRITE : CALL_WRITEMSG;
	if (post->action == ACTION_RECEIVE && options->tag)
		return plain ? CALL_TRECV : CALL_TRECVMSG;
	if (post->action == ACTION_RECEIVE)
		return plain ? CALL_RECV : CALL_RECVMSG;
	if (options->tag)
		return options->inject ? CALL_TINJECT : plain ? CALL_TSEND : CALL_TSENDMSG;
	return options->inject ? CALL_INJECT : plain ? CALL_SEND : CALL_SENDMSG;
}

static struct post_record *add_post(const struct post *post)
{
	const struct post_options *options = &post->options;
	struct post_record *record = RECORD(post->endpoint, post, call_for(post));

	record->object = post->endpoint->id;
	record->peer = post->peer ? post->peer->number : PEER_ANY;
	record->tag = options->tag;
	record->ignore = options->ignore;
	record->flags = options->flags | (options->data ? OFI_REMOTE_CQ_DATA : 0) |
			(options->inject ? OFI_INJECT : 0);
	return record;
}

static uint64_t flags_of(const struct post *post)
{
	if (post->action == ACTION_WRITE || post->action == ACTION_READ)
		return OFI_RMA | (post->action == ACTION_WRITE ? OFI_WRITE : OFI_READ);
	return (post->options.tag ? OFI_TAGGED : OFI_MSG) |
	       (post->action == ACTION_SEND ? OFI_SEND : OFI_RECV);
}

static struct completion_record *add_completion(struct endpoint *endpoint, const struct post *post,
						const struct post *cause, uint64_t error)
{
	struct completion_record *entry =
		RECORD(endpoint, completion, error ? CALL_CQ_ERROR : CALL_CQ_ENTRY);

	entry->err = error;
	entry->peer = PEER_ANY;
	if (endpoint->gives_no_length && !error)
		return entry;
	entry->flags = post ? flags_of(post) : OFI_RMA | OFI_REMOTE_WRITE;
	if (cause) {
		entry->flags |= cause->options.data ? OFI_REMOTE_CQ_DATA : 0;
		entry->tag = cause->options.tag;
	}
	return entry;
}

static const struct api ofi = {CALL_CQ_READ, CALL_CLOSE, add_region, add_post, add_completion};

static struct info_record *add_info(struct endpoint *endpoint, const struct ofi_options *options)
{
	struct info_record *info = RECORD(endpoint, info, CALL_INFO);

	info->ep_type = options->type ? options->type : OFI_EP_RDM;
	info->caps = OFI_MSG | OFI_TAGGED | OFI_RMA | options->caps;
	info->mode = options->mode;
	info->mr_mode = options->mr_mode;
	info->tx_msg_order = info->rx_msg_order = options->order;
	info->max_order_raw_size = info->max_order_war_size = info->max_order_waw_size =
		options->ordered_size ? options->ordered_size : UINT64_MAX;
	info->addr_format = OFI_SOCKADDR_IN;
	info->threading = OFI_THREAD_SAFE;
	info->data_progress = options->manual_progress ? OFI_PROGRESS_MANUAL : OFI_PROGRESS_AUTO;
	info->tx_size = info->rx_size = 1024;
	info->cq_data_size = 8;
	set_text(info, &info->provider, options->provider ? options->provider : "tcp");
	set_text(info, &info->domain, "eth0");
	return info;
}

static struct open_record *add_open(struct endpoint *endpoint, enum call call, uint64_t parent)
{
	struct open_record *record = RECORD(endpoint, open, call);

	record->object = new_object(endpoint);
	record->parent = parent;
	return record;
}

static void add_binding(struct endpoint *endpoint, uint64_t other, uint64_t flags)
{
	struct control_record *record = RECORD(endpoint, control, CALL_EP_BIND);

	record->object = endpoint->id;
	record->other = other;
	record->flags = flags;
}

static struct address_record *add_name(struct endpoint *endpoint, enum call call, uint64_t object,
				       uint64_t number)
{
	struct address_record *record = RECORD(endpoint, address, call);
	/* From the block that is set aside for documentation. */
	struct sockaddr_in name = {AF_INET, htons((uint16_t)number), {htonl(0xc0000201)}, {0}};

	record->object = object;
	record->addr_format = OFI_SOCKADDR_IN;
	record->name = record_attach(&record->head, &name, sizeof(name));
	return record;
}

static void open_domain(struct endpoint *endpoint, const struct ofi_options *options)
{
	struct open_record *fabric = add_open(endpoint, CALL_FABRIC, 0);

	set_text(fabric, &fabric->provider, options->provider ? options->provider : "tcp");
	endpoint->device = fabric->object;
	add_info(endpoint, options);
	endpoint->domain = add_open(endpoint, CALL_DOMAIN, endpoint->device)->object;
	endpoint->av = add_open(endpoint, CALL_AV_OPEN, endpoint->domain)->object;
}

static uint64_t open_cq(struct endpoint *endpoint, const struct ofi_options *options)
{
	struct open_record *cq = add_open(endpoint, CALL_CQ_OPEN, endpoint->domain);

	cq->format = options->cq_format ? options->cq_format : OFI_CQ_FORMAT_TAGGED;
	return cq->object;
}

static void open_endpoint(struct endpoint *endpoint, const struct ofi_options *options,
			  uint64_t request)
{
	add_info(endpoint, options)->handle = request;
	endpoint->id = add_open(endpoint, CALL_ENDPOINT, endpoint->domain)->object;
	add_binding(endpoint, endpoint->cq,
		    OFI_SEND | (options->selective ? OFI_SELECTIVE_COMPLETION : 0));
	add_binding(endpoint, endpoint->receive_cq, OFI_RECV);
	if (endpoint->counter)
		add_binding(endpoint, endpoint->counter, OFI_SEND | OFI_WRITE | OFI_READ);
}

struct endpoint *ofi_open(struct endpoint *endpoint, const struct ofi_options *options)
{
	endpoint->api = &ofi;
	endpoint->virtual_addresses = ofi_virtual_addresses(options->mr_mode);
	endpoint->gives_no_length = options->cq_format == OFI_CQ_FORMAT_CONTEXT;
	if (options->name_of)
		endpoint->number = options->name_of->number;
	if (!endpoint->domain)
		open_domain(endpoint, options);
	endpoint->cq = open_cq(endpoint, options);
	endpoint->receive_cq = options->receive_cq ? open_cq(endpoint, options) : endpoint->cq;
	if (options->counter)
		endpoint->counter = add_open(endpoint, CALL_CNTR_OPEN, endpoint->domain)->object;
	if (options->type == OFI_EP_MSG)
		return endpoint;
	open_endpoint(endpoint, options, 0);
	add_binding(endpoint, endpoint->av, 0);
	RECORD(endpoint, control, CALL_ENABLE)->object = endpoint->id;
	add_name(endpoint, CALL_NAME, endpoint->id, endpoint->number);
	return endpoint;
}

struct address_record *inserts(struct endpoint *endpoint, const struct endpoint *peer)
{
	struct address_record *record =
		add_name(endpoint, CALL_AV_INSERT, endpoint->av, peer->number);

	record->peer = peer->number;
	return record;
}

void ofi_start(size_t count, const struct ofi_options *options)
{
	struct endpoint *started[MAX_RANKS];

	for (size_t i = 0; i < count; i++)
		started[i] = ofi_open(start_process(), options);
	for (size_t i = 0; i < count && options->type != OFI_EP_MSG; i++)
		for (size_t peer = 0; peer < count; peer++)
			inserts(started[i], started[peer]);
}

static struct event_record *add_event(struct endpoint *endpoint, enum call call, uint64_t about)
{
	struct event_record *record = RECORD(endpoint, event, call);

	record->object = endpoint->eq;
	record->other = about;
	return record;
}

static void open_connected(struct endpoint *endpoint, uint64_t request)
{
	if (!endpoint->eq)
		endpoint->eq = add_open(endpoint, CALL_EQ_OPEN, endpoint->device)->object;
	open_endpoint(endpoint, &(struct ofi_options){.type = OFI_EP_MSG}, request);
	add_binding(endpoint, endpoint->eq, 0);
}

void listens(struct endpoint *server)
{
	if (!server->eq)
		server->eq = add_open(server, CALL_EQ_OPEN, server->device)->object;
	add_info(server, &(struct ofi_options){.type = OFI_EP_MSG});
	server->listener = add_open(server, CALL_PASSIVE_EP, server->device)->object;

	struct control_record *binding = RECORD(server, control, CALL_PEP_BIND);

	binding->object = server->listener;
	binding->other = server->eq;
	RECORD(server, address, CALL_LISTEN)->object = server->listener;
	add_name(server, CALL_NAME, server->listener, LISTENING + server->number);
}

void dials(struct endpoint *client, const struct endpoint *server)
{
	open_connected(client, 0);
	add_name(client, CALL_CONNECT, client->id, LISTENING + server->number);
}

void reads_request(struct endpoint *server, const struct endpoint *client)
{
	struct event_record *request = add_event(server, CALL_EQ_EVENT, server->listener);

	request->event = OFI_CONNREQ;
	request->handle = client->number;
}

void accepts(struct endpoint *server, const struct endpoint *client)
{
	open_connected(server, client->number);
	RECORD(server, address, CALL_ACCEPT)->object = server->id;
}

void gets_event(struct endpoint *endpoint, uint64_t event)
{
	add_event(endpoint, CALL_EQ_EVENT, endpoint->id)->event = event;
}

void gets_event_error(struct endpoint *endpoint, uint64_t error)
{
	add_event(endpoint, CALL_EQ_ERROR, endpoint->id)->err = error;
}

static void add_connected(struct endpoint *endpoint, const struct endpoint *peer, bool names)
{
	gets_event(endpoint, OFI_CONNECTED);
	if (names) {
		add_name(endpoint, CALL_NAME, endpoint->id, endpoint->number);
		add_name(endpoint, CALL_PEER, endpoint->id, peer->number);
	}
}

void connects(struct endpoint *client, struct endpoint *server, bool names)
{
	listens(server);
	dials(client, server);
	reads_request(server, client);
	accepts(server, client);
	add_connected(server, client, names);
	add_connected(client, server, names);
}

void reads_counter(struct endpoint *endpoint, uint64_t value)
{
	struct poll_record *read = RECORD(endpoint, poll, CALL_CNTR_READ);

	read->object = endpoint->counter;
	read->value = value;
}

void binds_counter(struct endpoint *endpoint, uint64_t flags)
{
	endpoint->counter = add_open(endpoint, CALL_CNTR_OPEN, endpoint->domain)->object;
	if (flags)
		add_binding(endpoint, endpoint->counter, flags);
}

static void polls_counter(struct endpoint *endpoint, enum call call, int64_t result, uint64_t value,
			  int64_t duration)
{
	struct poll_record *poll = starts_polling(endpoint, endpoint->counter, duration);

	poll->head.call = call;
	poll->head.result = result;
	poll->value = value;
	pass(duration);
}

void spins_on_counter(struct endpoint *endpoint, uint64_t value, int64_t duration)
{
	polls_counter(endpoint, CALL_CNTR_READ, 0, value, duration);
}

void awaits_counter(struct endpoint *endpoint, uint64_t value, int64_t duration)
{
	polls_counter(endpoint, CALL_CNTR_WAIT, -ETIMEDOUT, value, duration);
}

void blocks(struct endpoint *endpoint)
{
	struct poll_record *read = RECORD(endpoint, poll, CALL_CQ_SREAD);

	read->head.result = RESULT_UNFINISHED;
	read->object = endpoint->cq;
	read->count = 1;
	read->timeout = UINT64_MAX;
}

void cancels(const struct post *post)
{
	struct control_record *cancel = RECORD(post->endpoint, control, CALL_CANCEL);

	cancel->object = post->endpoint->id;
	cancel->context = post->options.context;
}

void closes(struct endpoint *endpoint)
{
	RECORD(endpoint, control, CALL_CLOSE)->object = endpoint->id;
}
