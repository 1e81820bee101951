/* Words a post from the arguments in its row. */
#include <sys/param.h>

#include "base/message.h"
#include "format/names.h"
#include "report/repro/ofi/wording.h"

static _Noreturn void refuse_stranger(const struct kept_step *kept)
{
	die("%s goes to a process that has no tape, so a C file cannot have it",
	    call_table[kept->step.record->call].name);
}

uint64_t ofi_peer_index(const struct kept_step *insertion)
{
	return index_in(
		insertion->rank, ARRAY_PEER,
		hash_pair(as_address(insertion->step.record)->object, insertion->step.peer.name));
}

/* An address can be removed, and given to another peer. */
static const struct kept_step *insertion_for(const struct program *program,
					     const struct kept_step *kept, uint64_t table,
					     uint64_t peer)
{
	struct rank *rank = kept->rank;

	while (kept-- > program->steps.items)
		if (kept->section == SECTION_CONNECTING && kept->rank == rank &&
		    as_address(kept->step.record)->object == table &&
		    as_address(kept->step.record)->peer == peer)
			return owner_of_name(program, kept->step.peer.name) ? kept : NULL;
	return NULL;
}

static void add_peer(struct program *program, const struct kept_step *kept)
{
	const struct post_record *post = as_post(kept->step.record);
	struct rank *rank = kept->rank;
	const struct declared *root = ofi_root_of(rank, declared_object(rank, post->object));
	uint64_t bits = root->table ? declared_object(rank, root->table)->lane_bits : 0;
	const struct kept_step *insertion =
		post->peer == PEER_ANY
			? NULL
			: insertion_for(program, kept, root->table, post->peer << bits >> bits);
	bool receives = call_table[post->head.call].action == ACTION_RECEIVE;

	if (root->is_connected ||
	    (receives && (!insertion || !rank->script->needs.directed_receive)))
		listing_extend(&rank->listing, NULL, "FI_ADDR_UNSPEC");
	else if (!insertion)
		refuse_stranger(kept);
	else if (bits)
		listing_extend(&rank->listing,
			       NUMBERS(ofi_peer_index(insertion), post->peer >> (64 - bits), bits),
			       "fi_rx_addr(peer[#], #, #)");
	else
		listing_extend(&rank->listing, NUMBERS(ofi_peer_index(insertion)), "peer[#]");
}

static uint64_t unit_of(const struct post_record *post)
{
	return call_table[post->head.call].action == ACTION_ATOMIC
		       ? ofi_datatype_size(post->datatype)
		       : 1;
}

static void add_target(struct program *program, const struct kept_step *kept)
{
	struct listing *listing = &kept->rank->listing;

	if (!kept->step.post.target_count)
		refuse_stranger(kept);
	add_remote_address(program, listing, kept->step.post.targets[0]);
	listing_extend(listing, NULL, ", ");
	add_remote_key(program, listing, kept->step.post.targets[0]);
}

static void add_target_list(struct program *program, const struct kept_step *kept)
{
	const struct post_record *post = as_post(kept->step.record);
	const struct target *recorded = (const void *)record_bytes(post, post->targets).data;
	struct listing *listing = &kept->rank->listing;
	size_t count = kept->step.post.target_count;

	if (!count)
		refuse_stranger(kept);
	if (count > MAX_TARGETS)
		die("a C file cannot have a %s with %zu remote ranges; send a bundle",
		    call_table[post->head.call].name, count);
	for (size_t i = 0; i < count; i++) {
		listing_extend(listing, NULL, i ? ", {" : "{{");
		add_remote_address(program, listing, kept->step.post.targets[i]);
		listing_extend(listing,
			       NUMBERS((count > 1 ? recorded[i].len : post->len) / unit_of(post)),
			       ", #, ");
		add_remote_key(program, listing, kept->step.post.targets[i]);
		listing_extend(listing, NULL, "}");
	}
	listing_extend(listing, NUMBERS(count), "}, #");
}

static void add_argument(struct program *program, const struct kept_step *kept, char letter)
{
	const struct post_record *post = as_post(kept->step.record);
	struct listing *listing = &kept->rank->listing;

	if (letter == 'p')
		add_peer(program, kept);
	else if (letter == 'r')
		add_target(program, kept);
	else if (letter == 'R')
		add_target_list(program, kept);
	else if (letter == 'f')
		listing_extend(listing, NULL, "%s",
			       say_constant(program, ROLE_FLAGS, post->flags & KEPT_FLAGS));
	else if (letter == 'y')
		listing_extend(listing, NULL, "%s, %s",
			       name_value(ROLE_DATATYPE, post->datatype).text,
			       name_value(ROLE_ATOMIC_OP, post->op).text);
	else if (letter == 'n')
		listing_extend(listing, NUMBERS(post->len / unit_of(post)), "#");
	else
		listing_extend(listing,
			       NUMBERS(letter == 't'   ? post->tag
				       : letter == 'i' ? post->ignore
						       : post->data),
			       "$");
}

static void word_buffer(const struct kept_step *kept, const struct declared *endpoint)
{
	const struct post_record *post = as_post(kept->step.record);
	enum action action = call_table[post->head.call].action;
	struct listing *listing = &kept->rank->listing;
	uint64_t domain = endpoint->domain, index = endpoint->index;
	uint64_t len = action == ACTION_SEND || action == ACTION_RECEIVE
			       ? post->len - MIN(post->len, endpoint->prefix)
			       : post->len;

	if (action == ACTION_SEND)
		listing_add(listing, NUMBERS(domain, index, len, post->tag),
			    "outgoing(#, #, #, $);");
	else if (action == ACTION_RECEIVE && !(post->flags & OFI_DISCARD))
		listing_add(listing, NUMBERS(domain, index, len), "incoming(#, #, #);");
	else if (action == ACTION_WRITE)
		listing_add(listing, NUMBERS(domain, index, len, seed_of(kept->step.post.label)),
			    "filled(#, #, #, #, 0);");
	else
		listing_add(listing,
			    NUMBERS(domain, index, action == ACTION_ATOMIC ? 3 * len : len),
			    "blank(#, #, #);");
	if (action == ACTION_RECEIVE && post->flags & OFI_MULTI_RECV)
		listing_add(listing, NULL, "op->multi = 1;");
	if (kept->may_fail)
		listing_add(listing, NULL, "op->may_fail = 1;");
}

void ofi_word_post(struct program *program, const struct kept_step *kept)
{
	const struct post_record *post = as_post(kept->step.record);
	const struct declared *endpoint = declared_object(kept->rank, post->object);
	struct listing *listing = &kept->rank->listing;
	const char *name = call_table[post->head.call].name;

	if (post->flags & OFI_TRIGGER)
		die("a C file cannot have a %s with FI_TRIGGER; send a bundle", name);
	word_buffer(kept, endpoint);
	if (is_named_flag(program, kept))
		listing_add(listing, NULL, "op->buf[0] = 1;");
	listing_add(listing, NUMBERS(endpoint->index), "POST(%s(ep[#], ", name);
	for (const char *at = ofi_dialect.wordings[post->head.call].arguments; *at;) {
		int plain = (int)strcspn(at, "%");

		listing_extend(listing, NULL, "%.*s", plain, at);
		at += plain;
		if (*at) {
			add_argument(program, kept, at[1]);
			at += 2;
		}
	}
	listing_extend(listing, NULL, "));");
}
