/* When two of libfabric's addresses are the same. */
#include "check/ofi/ofi.h"
#include "check/sockets.h"
#include "format/hash.h"
#include "format/ofi.h"

/* shm puts one scheme in front of a name that it gives out, and another where it resolves one. */
static uint64_t key_of_string(struct bytes bytes)
{
	size_t length = strnlen((const char *)bytes.data, bytes.size);
	const unsigned char *scheme_end = memmem(bytes.data, length, "://", 3);
	const unsigned char *start = scheme_end ? scheme_end : bytes.data;

	return hash_bytes(start, length - (size_t)(start - bytes.data));
}

struct name ofi_parse_name(const struct object *object, uint64_t format, struct bytes bytes)
{
	const struct process *process = object->opened.process;
	uint64_t provider = (uintptr_t)object->grant.provider;
	struct name name = {0};

	if (ofi_is_socket_format(format) && socket_parse(process, provider, bytes, &name))
		return name;
	if (format == OFI_ADDR_STR) {
		const char *host = strcmp(object->grant.provider, "shm") ? "" : process->tape->boot;

		name.key = hash_pair(hash_pair(provider, hash_bytes(host, strlen(host))),
				     key_of_string(bytes));
	} else {
		name.key = hash_pair(provider, hash_bytes(bytes.data, bytes.size));
	}
	return name;
}

void ofi_translate_address(const struct reading *reading, const struct address_record *record)
{
	enum action action = call_table[record->head.call].action;
	bool of_table = action == ACTION_INSERT || action == ACTION_REMOVE;
	struct object *object = object_find(reading->process, record->object,
					    of_table ? KIND_ADDRESSES : KIND_ENDPOINT);

	if (!object || (of_table ? record->peer == PEER_ANY : !record->name))
		return;

	struct name name =
		ofi_parse_name(object, record->addr_format, record_bytes(record, record->name));

	if (of_table)
		follow_address(reading, object, record->peer,
			       record->name ? reading_address(reading, name) : NULL);
	else if (action == ACTION_OWN_NAME)
		follow_own_name(reading, object, name);
	else if (action == ACTION_PEER_NAME)
		follow_peer_name(reading, object, name);
	else
		follow_dial(reading, object, reading_address(reading, name));
}
