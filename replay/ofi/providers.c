/* Finds attributes on this machine for those that were granted in the recording. */
#include "interpose/api/ofi/info.h"
#include "replay/ofi/backend.h"

#include "format/hash.h"

#include <sys/param.h>

#define API_VERSION FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION)
#define PRIMARY_CAPS (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC)
#define KEPT_CAPS \
	(PRIMARY_CAPS | FI_MULTI_RECV | FI_DIRECTED_RECV | FI_NAMED_RX_CTX | FI_RMA_EVENT | \
	 FI_FENCE)
/* These changed their meaning in 2.0, or belong to the recorded machine. */
#define UNWANTED_CAPS \
	(FI_HMEM | FI_LOCAL_COMM | FI_REMOTE_COMM | UINT64_C(1) << 45 | UINT64_C(1) << 46 | \
	 UINT64_C(1) << 48 | FI_AV_USER_ID)
#define USUAL_MR_MODES (FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)

/* How much of what was granted is asked for again. */
enum demand { DEMAND_ALL, DEMAND_BEHAVIOUR, DEMAND_ORDER, DEMAND_USED, DEMANDS };

static const char *const given_up[DEMANDS] = {
	[DEMAND_BEHAVIOUR] = "the limits and modes of fi_info",
	[DEMAND_ORDER] = "the limits, modes and capabilities of fi_info, and the order of RMA,",
	[DEMAND_USED] = "the limits, modes, capabilities and order of fi_info"};

static void ask_for_all(struct fi_info *hints, const struct info_record *recorded)
{
	info_from_record(recorded, hints);
	hints->caps &= ~UNWANTED_CAPS;
	hints->tx_attr->caps &= ~UNWANTED_CAPS;
	hints->rx_attr->caps &= ~UNWANTED_CAPS;
	hints->domain_attr->mr_mode &= ~(FI_MR_RAW | FI_MR_HMEM);
	hints->fabric_attr->prov_version = 0;
	hints->addr_format = FI_FORMAT_UNSPEC;
	hints->ep_attr->protocol = FI_PROTO_UNSPEC;
	hints->ep_attr->mem_tag_format = 0;
	hints->domain_attr->ep_cnt = 0;
}

static uint64_t caps_for(struct needs needs)
{
	return (needs.messages ? FI_MSG : 0) | (needs.tags ? FI_TAGGED : 0) |
	       (needs.remote_memory ? FI_RMA : 0) | (needs.atomics ? FI_ATOMIC : 0) |
	       (needs.multi_receive ? FI_MULTI_RECV : 0) |
	       (needs.directed_receive ? FI_DIRECTED_RECV : 0);
}

static void ask_for_less(struct fi_info *hints, const struct info_record *recorded,
			 enum demand demand)
{
	uint64_t used = caps_for(worker.script->needs) ? caps_for(worker.script->needs) : FI_MSG;

	hints->caps = recorded->caps & (demand == DEMAND_BEHAVIOUR ? KEPT_CAPS : used);
	hints->ep_attr->type = (enum fi_ep_type)recorded->ep_type;
	hints->domain_attr->mr_mode = USUAL_MR_MODES | (int)(recorded->mr_mode & FI_MR_ENDPOINT);
	if (worker.script->shares_contexts) {
		hints->ep_attr->tx_ctx_cnt = recorded->tx_ctx_cnt;
		hints->ep_attr->rx_ctx_cnt = recorded->rx_ctx_cnt;
	}
	if (demand == DEMAND_USED)
		return;
	hints->tx_attr->op_flags = recorded->tx_op_flags;
	hints->rx_attr->op_flags = recorded->rx_op_flags;
	hints->tx_attr->msg_order =
		recorded->tx_msg_order & (demand == DEMAND_BEHAVIOUR ? UINT64_MAX : FI_ORDER_SAS);
}

/* An address is this task's own, never one from the tape. */
static struct fi_info *ask(struct fi_info *hints)
{
	uint32_t version = MIN(API_VERSION, fi_version());
	struct fi_info *anywhere = NULL, *here = NULL;

	if (fi_getinfo(version, NULL, NULL, 0, hints, &anywhere))
		return NULL;
	/* No adapter has the address of loopback. */
	if (!ofi_is_socket_format(anywhere->addr_format) ||
	    (!strncmp(anywhere->fabric_attr->prov_name, "verbs", strlen("verbs")) &&
	     !strcmp(worker.board.head->address, "127.0.0.1")) ||
	    fi_getinfo(version, worker.board.head->address, NULL, FI_SOURCE, hints, &here))
		return anywhere;
	fi_freeinfo(anywhere);
	return here;
}

static struct fi_info *ask_for(const struct info_record *recorded, const char *provider,
			       enum demand demand)
{
	struct fi_info *hints = fi_allocinfo();

	if (!hints)
		worker_diverge("out of memory");
	if (demand == DEMAND_ALL)
		ask_for_all(hints, recorded);
	else
		ask_for_less(hints, recorded, demand);
	hints->mode = FI_CONTEXT | FI_CONTEXT2 | (recorded->mode & (FI_MSG_PREFIX | FI_RX_CQ_DATA));
	hints->fabric_attr->prov_name = provider ? format("%s", provider) : NULL;

	struct fi_info *info = ask(hints);

	fi_freeinfo(hints);
	return info;
}

static _Noreturn void offer_stand_ins(const struct info_record *recorded, const char *provider)
{
	struct fi_info *hints = fi_allocinfo(), *found = NULL;
	struct phrase names = {{0}};

	ask_for_less(hints, recorded, DEMAND_USED);
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	fi_getinfo(MIN(API_VERSION, fi_version()), NULL, NULL, 0, hints, &found);
	for (const struct fi_info *info = found; info; info = info->next)
		if (!strstr(names.text, phrase(" '%s'", info->fabric_attr->prov_name).text))
			phrase_add(&names, " '%s'", info->fabric_attr->prov_name);

	bool installed = ask_for(&(struct info_record){0}, provider, DEMAND_USED);

	worker_diverge("provider '%.64s' %s; %s%s", provider,
		       installed ? "cannot do here what the tape needs"
				 : "is not installed, or has no device here",
		       found ? "--provider could take" : "no other provider here can stand in",
		       names.text);
}

/* The numbers only: addresses and handles differ from one endpoint to the next. */
static uint64_t key_of(const struct info_record *recorded, const char *provider)
{
	struct info_record numbers = *recorded;

	numbers.head = (struct record){0};
	numbers.provider = numbers.fabric = numbers.domain = 0;
	numbers.src_addr = numbers.dest_addr = numbers.handle = 0;
	return hash_pair(hash_bytes(&numbers, sizeof(numbers)),
			 hash_bytes(provider, strlen(provider)));
}

struct fi_info *providers_match(const struct info_record *recorded, const char *provider)
{
	static struct map known;
	struct fi_info *info = map_get(&known, key_of(recorded, provider));

	for (enum demand demand = 0; !info && demand < DEMANDS; demand++) {
		info = ask_for(recorded, provider, demand);
		if (info && demand != DEMAND_ALL)
			worker_adapt("%s to this provider's own", given_up[demand]);
	}
	if (!info)
		offer_stand_ins(recorded, provider);
	info->tx_attr->op_flags = recorded->tx_op_flags;
	info->rx_attr->op_flags = recorded->rx_op_flags;
	map_put(&known, key_of(recorded, provider), info);
	return info;
}

/* The first fi_getinfo loads every provider, which must not count against the recorded pace. */
void backend_load(void)
{
	struct fi_info *all = NULL;

	fi_getinfo(MIN(API_VERSION, fi_version()), NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &all);
	fi_freeinfo(all);
}
