/* What the program asks of fi_getinfo. */
#include <ctype.h>

#include "base/message.h"
#include "format/names.h"
#include "report/repro/ofi/wording.h"

#define PRIMARY_CAPS (OFI_MSG | OFI_TAGGED | OFI_RMA | OFI_ATOMIC)
#define KEPT_CAPS \
	(PRIMARY_CAPS | OFI_MULTI_RECV | OFI_DIRECTED_RECV | OFI_FENCE | OFI_RMA_EVENT | \
	 OFI_NAMED_RX_CTX)

#define WORD(field) (offsetof(struct info_record, field) / sizeof(uint64_t))

/* Any of these can be why fi_getinfo fails. Those of word_hints matter when it succeeds too. */
static const struct {
	const char *member;
	unsigned word;
} demands[] = {
	{"caps", WORD(caps)},
	{"mode", WORD(mode)},
	{"addr_format", WORD(addr_format)},
	{"ep_attr->type", WORD(ep_type)},
	{"ep_attr->max_msg_size", WORD(max_msg_size)},
	{"ep_attr->tx_ctx_cnt", WORD(tx_ctx_cnt)},
	{"ep_attr->rx_ctx_cnt", WORD(rx_ctx_cnt)},
	{"tx_attr->caps", WORD(tx_caps)},
	{"tx_attr->op_flags", WORD(tx_op_flags)},
	{"tx_attr->comp_order", WORD(tx_comp_order)},
	{"tx_attr->inject_size", WORD(inject_size)},
	{"tx_attr->iov_limit", WORD(tx_iov_limit)},
	{"tx_attr->rma_iov_limit", WORD(rma_iov_limit)},
	{"rx_attr->caps", WORD(rx_caps)},
	{"rx_attr->op_flags", WORD(rx_op_flags)},
	{"rx_attr->msg_order", WORD(rx_msg_order)},
	{"rx_attr->comp_order", WORD(rx_comp_order)},
	{"rx_attr->iov_limit", WORD(rx_iov_limit)},
	{"domain_attr->caps", WORD(domain_caps)},
	{"domain_attr->control_progress", WORD(control_progress)},
	{"domain_attr->resource_mgmt", WORD(resource_mgmt)},
	{"domain_attr->av_type", WORD(av_type)},
	{"domain_attr->mr_mode", WORD(mr_mode)},
	{"domain_attr->mr_key_size", WORD(mr_key_size)},
	{"domain_attr->cq_data_size", WORD(cq_data_size)},
	{"domain_attr->ep_cnt", WORD(ep_cnt)},
	{"domain_attr->max_ep_tx_ctx", WORD(max_ep_tx_ctx)},
	{"domain_attr->max_ep_rx_ctx", WORD(max_ep_rx_ctx)},
};

static void word_hint(struct program *program, struct rank *rank, const char *member,
		      enum role role, uint64_t value)
{
	if (value)
		listing_add(&rank->listing, NULL, "hints->%s = %s;", member,
			    say_constant(program, role, value));
}

static void word_hints(struct program *program, struct rank *rank, const struct info_record *hints)
{
	word_hint(program, rank, "tx_attr->msg_order", ROLE_ORDER, hints->tx_msg_order);
	word_hint(program, rank, "tx_attr->size", ROLE_NUMBER, hints->tx_size);
	word_hint(program, rank, "rx_attr->size", ROLE_NUMBER, hints->rx_size);
	word_hint(program, rank, "domain_attr->threading", ROLE_THREADING, hints->threading);
	word_hint(program, rank, "domain_attr->data_progress", ROLE_PROGRESS, hints->data_progress);
}

static struct phrase provider_macro(size_t index)
{
	return index ? phrase("PROVIDER_%zu", index + 1) : phrase("PROVIDER");
}

/* Returns its macro. The name goes into a string literal. */
static struct phrase take_provider(struct program *program, const char *name)
{
	size_t index = 0;

	for (const char *at = name; *at; at++)
		if (!isascii(*at) || (!isalnum(*at) && !strchr("_;^-", *at)))
			die("'%s' is not the name of a provider", name);
	/* The attributes of a connection request may not name it again. */
	while (index < program->providers.count && *name &&
	       strcmp(program->providers.items[index].text, name) != 0)
		index++;
	if (index == program->providers.count)
		vector_push(&program->providers, phrase("%s", name));
	return provider_macro(index);
}

void ofi_print_providers(const struct program *program, FILE *out)
{
	for (size_t i = 0; i < program->providers.count; i++)
		fprintf(out, "#ifndef %1$s\n#define %1$s \"%2$s\"\n#endif\n",
			provider_macro(i).text, program->providers.items[i].text);
}

/* A step has what was granted. A C file may run on another version, and asks as the program did. */
static struct info_record *hints_before(const struct kept_step *kept)
{
	struct tapeset alone = {.tapes = {&kept->rank->tape, 1, 1}};
	struct info_record *hints = NULL;
	struct stream stream;

	stream_start(&stream, &alone);
	for (const struct cursor *cursor;
	     (cursor = stream_next(&stream)) && cursor->record->time <= kept->step.time;) {
		if (cursor->record->call == CALL_HINTS) {
			free(hints);
			hints = duplicate(cursor->record, cursor->record->size);
		}
	}
	stream_free(&stream);
	return hints;
}

static uint64_t caps_of_domain(const struct program *program, const struct kept_step *domain)
{
	uint64_t caps = domain->info->caps;

	vector_each(kept, &program->steps)
		if (kept->info && kept->rank == domain->rank &&
		    call_table[kept->step.record->call].action == ACTION_OPEN &&
		    as_open(kept->step.record)->parent == as_open(domain->step.record)->object)
			caps |= kept->info->caps;
	return caps;
}

void ofi_word_hints(struct program *program, const struct kept_step *kept)
{
	const struct info_record *info = kept->info;
	struct rank *rank = kept->rank;
	struct info_record *hints = tape_is_of_replay(rank->tape) ? NULL : hints_before(kept);
	/* Providers grant some capabilities unasked. */
	uint64_t asked = hints && hints->caps ? hints->caps | PRIMARY_CAPS : ~OFI_RMA_EVENT;

	if (strstr(name_text(info, info->provider).text, "lnx"))
		listing_add(&rank->listing, NULL, "atexit(remove_files);");
	listing_add(&rank->listing, NULL, "new_hints(%s, %s, %s);",
		    take_provider(program, name_text(info, info->provider).text).text,
		    name_value(ROLE_EP_TYPE, info->ep_type).text,
		    say_constant(program, ROLE_CAPS,
				 caps_of_domain(program, kept) & KEPT_CAPS & asked));
	word_hint(program, rank, "tx_attr->op_flags", ROLE_FLAGS, info->tx_op_flags & KEPT_FLAGS);
	/* A replay asks for all that was granted, and another version may grant less. */
	if (tape_is_of_replay(rank->tape))
		word_hint(program, rank, "tx_attr->msg_order", ROLE_ORDER,
			  info->tx_msg_order & (OFI_ORDER_SAS | OFI_ORDER_SAW));
	else if (hints)
		word_hints(program, rank, hints);
	if (info->mr_mode == OFI_MR_BASIC)
		word_hint(program, rank, "domain_attr->mr_mode", ROLE_MR_MODE, info->mr_mode);
	if (info->tx_ctx_cnt == SHARED_CONTEXT)
		listing_add(&rank->listing, NULL,
			    "hints->ep_attr->tx_ctx_cnt = FI_SHARED_CONTEXT;");
	if (info->rx_ctx_cnt == SHARED_CONTEXT)
		listing_add(&rank->listing, NULL,
			    "hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;");
	free(hints);
}

void ofi_word_domain(struct program *program, const struct kept_step *kept)
{
	const struct info_record *info = kept->info;

	if (!info)
		return;

	struct declared *domain =
		declare(kept->rank, ARRAY_DOMAIN, as_open(kept->step.record)->object, 0);

	domain->context_counts[0] = info->tx_ctx_cnt == SHARED_CONTEXT ? SHARED_CONTEXT : 0;
	domain->context_counts[1] = info->rx_ctx_cnt == SHARED_CONTEXT ? SHARED_CONTEXT : 0;
	ofi_word_hints(program, kept);
	listing_add(&kept->rank->listing, NUMBERS(domain->index), "open_domain(#);");
}

void ofi_word_getinfo(struct program *program, const struct kept_step *kept)
{
	const struct info_record *hints = kept->info;
	struct rank *rank = kept->rank;
	uint64_t version = as_getinfo(kept->step.record)->version;

	if (hints) {
		listing_add(&rank->listing, NULL, "hints = fi_allocinfo();");
		if (hints->provider)
			listing_add(&rank->listing, NULL,
				    "hints->fabric_attr->prov_name = strdup(%s);",
				    take_provider(program, name_text(hints, hints->provider).text)
					    .text);
		for (size_t i = 0; i < countof(demands); i++)
			word_hint(program, rank, demands[i].member,
				  shape_field(call_shape(CALL_HINTS), demands[i].word)->role,
				  record_words(&hints->head)[demands[i].word]);
		word_hints(program, rank, hints);
	}
	listing_add(&rank->listing, NUMBERS(version >> 16, version & UINT16_MAX),
		    "MUST(fi_getinfo(FI_VERSION(#, #), NULL, NULL, 0, hints, &info[0]));");
}
