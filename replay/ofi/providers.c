/* Finds attributes on this machine for those that were granted in the recording. */
#include "interpose/api/ofi/info.h"
#include "replay/ofi/backend.h"

#include "format/hash.h"
#include "format/names.h"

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
/* A replay can live with these on any provider. It takes the others only where it must. */
#define HARMLESS_MR_MODES (FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED)
#define DEMANDING_MR_MODES (FI_MR_PROV_KEY | FI_MR_ENDPOINT | FI_MR_RAW | FI_MR_HMEM)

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
	hints->domain_attr->mr_mode =
		HARMLESS_MR_MODES | (int)(recorded->mr_mode & (FI_MR_ENDPOINT | FI_MR_PROV_KEY));
	if (worker.script->shares_contexts) {
		hints->ep_attr->tx_ctx_cnt = recorded->tx_ctx_cnt;
		hints->ep_attr->rx_ctx_cnt = recorded->rx_ctx_cnt;
	}
	if (demand == DEMAND_USED)
		return;
	if (demand == DEMAND_BEHAVIOUR) {
		hints->tx_attr->tclass = (uint32_t)recorded->tclass;
		hints->domain_attr->tclass = (uint32_t)recorded->domain_tclass;
	}
	hints->tx_attr->op_flags = recorded->tx_op_flags;
	hints->rx_attr->op_flags = recorded->rx_op_flags;
	hints->tx_attr->msg_order =
		recorded->tx_msg_order & (demand == DEMAND_BEHAVIOUR ? UINT64_MAX : FI_ORDER_SAS);
}

static struct fi_info *best_rail(struct fi_info *offers, const char *recorded, struct fi_info *best)
{
	for (struct fi_info *offer = offers; offer; offer = offer->next)
		if (offer->domain_attr->name &&
		    !strcmp(offer->fabric_attr->prov_name, offers->fabric_attr->prov_name) &&
		    rail_fit(recorded, offer->domain_attr->name) >
			    (best ? rail_fit(recorded, best->domain_attr->name) : RAIL_UNFIT))
			best = offer;
	return best;
}

/* An address is this machine's own, never one from the tape. */
static struct fi_info *ask(const struct fi_info *hints, uint32_t version, const char *rail)
{
	const char *address = worker.board.head->address;
	bool is_alone = !strcmp(address, "127.0.0.1");
	struct fi_info *anywhere = NULL, *here = NULL;

	if (fi_getinfo(version, NULL, NULL, 0, hints, &anywhere))
		return NULL;

	bool is_adapter = !ofi_is_socket_format(anywhere->addr_format) ||
			  !strncmp(anywhere->fabric_attr->prov_name, "verbs", strlen("verbs"));

	/* No adapter has the address of loopback. */
	if (ofi_is_socket_format(anywhere->addr_format) && !(is_adapter && is_alone))
		fi_getinfo(version, address, NULL, FI_SOURCE, hints, &here);
	/* Of a machine's interfaces, only that of the side channel is known to reach the others. */
	bool is_chosen = *worker.board.head->device.name;
	struct fi_info *best = here && !is_adapter && !is_alone && !is_chosen
				       ? here
				       : best_rail(anywhere, rail, best_rail(here, rail, NULL));
	struct fi_info *copy = best || !is_chosen ? fi_dupinfo(best ? best : anywhere) : NULL;

	fi_freeinfo(anywhere);
	fi_freeinfo(here);
	return copy;
}

static struct fi_info *ask_for(const struct info_record *recorded, const char *provider,
			       uint32_t version, enum demand demand)
{
	struct fi_info *hints = fi_allocinfo();
	char *rail = record_text(&recorded->head, recorded->domain);

	if (!hints)
		worker_diverge("out of memory");
	if (demand == DEMAND_ALL)
		ask_for_all(hints, recorded);
	else
		ask_for_less(hints, recorded, demand);
	hints->mode = FI_CONTEXT | FI_CONTEXT2 | (recorded->mode & (FI_MSG_PREFIX | FI_RX_CQ_DATA));
	hints->fabric_attr->prov_name = provider ? format("%s", provider) : NULL;

	struct fi_info *info = ask(hints, version, rail);
	bool is_of_old_modes = hints->domain_attr->mr_mode & (OFI_MR_BASIC | OFI_MR_SCALABLE);

	if (!info && !is_of_old_modes) {
		hints->domain_attr->mr_mode |= FI_MR_ENDPOINT;
		info = ask(hints, version, rail);
	}
	if (!info && (demand != DEMAND_ALL || recorded->mr_mode & (FI_MR_RAW | FI_MR_HMEM))) {
		hints->domain_attr->mr_mode |= DEMANDING_MR_MODES;
		info = ask(hints, version, rail);
	}
	if (info && info->domain_attr->name)
		rail_take(rail, info->domain_attr->name);
	fi_freeinfo(hints);
	free(rail);
	return info;
}

static _Noreturn void offer_stand_ins(const struct info_record *recorded, const char *provider)
{
	struct fi_info *hints = fi_allocinfo(), *found = NULL;
	struct phrase names = {{0}};

	ask_for_less(hints, recorded, DEMAND_USED);
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->domain_attr->mr_mode |= FI_MR_PROV_KEY | FI_MR_ENDPOINT;
	fi_getinfo(MIN(API_VERSION, fi_version()), NULL, NULL, 0, hints, &found);
	for (const struct fi_info *info = found; info; info = info->next)
		if (!strstr(names.text, phrase(" '%s'", info->fabric_attr->prov_name).text))
			phrase_add(&names, " '%s'", info->fabric_attr->prov_name);

	bool installed = ask_for(&(struct info_record){0}, provider, MIN(API_VERSION, fi_version()),
				 DEMAND_USED);

	if (!installed && *worker.board.head->device.name)
		worker_diverge("provider '%.64s' has no domain '%s' here; fi_info lists them",
			       provider, worker.board.head->device.name);
	worker_diverge("provider '%.64s' %s; %s%s", provider,
		       installed ? "cannot do here what the tape needs"
				 : "is not installed, or has no device here",
		       found ? "--provider could take" : "no other provider here can stand in",
		       names.text);
}

/* The numbers only: addresses and handles differ from one endpoint to the next. */
static uint64_t key_of(const struct info_record *recorded, const char *provider, uint32_t version)
{
	struct info_record numbers = *recorded;
	struct bytes rail = record_bytes(recorded, recorded->domain);

	numbers.head = (struct record){0};
	numbers.provider = version;
	numbers.fabric = 0;
	numbers.domain = hash_bytes(rail.data, rail.size);
	numbers.src_addr = numbers.dest_addr = numbers.handle = 0;
	return hash_pair(hash_bytes(&numbers, sizeof(numbers)),
			 hash_bytes(provider, strlen(provider)));
}

static struct fi_info *ask_until_granted(const struct info_record *recorded, const char *provider,
					 uint32_t version)
{
	for (enum demand demand = 0; demand < DEMANDS; demand++) {
		struct fi_info *info = ask_for(recorded, provider, version, demand);

		if (info && demand != DEMAND_ALL)
			worker_adapt("%s to this provider's own", given_up[demand]);
		if (info)
			return info;
	}
	return NULL;
}

struct fi_info *providers_match(const struct info_record *recorded, const char *provider,
				uint32_t version)
{
	static struct map known;
	uint32_t usual = MIN(API_VERSION, fi_version());
	struct fi_info *info = map_get(&known, key_of(recorded, provider, version));

	if (info)
		return info;
	info = ask_until_granted(recorded, provider, version ? MIN(version, fi_version()) : usual);
	if (!info)
		info = ask_until_granted(recorded, provider, usual);
	if (!info)
		offer_stand_ins(recorded, provider);
	if (version && info->fabric_attr->api_version != version)
		worker_adapt("API version %s to %s", name_value(ROLE_VERSION, version).text,
			     name_value(ROLE_VERSION, info->fabric_attr->api_version).text);
	if (recorded->auth_key_size)
		worker_adapt("the auth key, which is not on the tape, to the default");
	if (recorded->tclass && info->tx_attr->tclass != recorded->tclass)
		worker_adapt("the traffic class to this provider's own");
	info->tx_attr->op_flags = recorded->tx_op_flags;
	info->rx_attr->op_flags = recorded->rx_op_flags;
	map_put(&known, key_of(recorded, provider, version), info);
	return info;
}

/* The first fi_getinfo loads every provider, which must not count against the recorded pace. */
void backend_load(void)
{
	struct fi_info *all = NULL;

	fi_getinfo(MIN(API_VERSION, fi_version()), NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &all);
	fi_freeinfo(all);
}
