/* When two of libfabric's addresses are the same. */
#include "check/ofi/ofi.h"
#include "format/hash.h"
#include "format/ofi.h"

#include <netinet/in.h>

static bool parse_socket(struct bytes bytes, struct name *name, uint16_t *port)
{
	struct sockaddr_in6 v6 = {0};
	struct sockaddr_in v4;

	if (bytes.size < sizeof(v4))
		return false;
	memcpy(&v4, bytes.data, sizeof(v4));
	*port = v4.sin_port;
	if (v4.sin_family == AF_INET6 && bytes.size >= sizeof(v6)) {
		memcpy(&v6, bytes.data, sizeof(v6));
		*name = (struct name){hash_bytes(&v6.sin6_addr, sizeof(v6.sin6_addr)),
				      .is_wildcard = IN6_IS_ADDR_UNSPECIFIED(&v6.sin6_addr),
				      .is_loopback = IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr)};
		return true;
	}
	if (v4.sin_family != AF_INET)
		return false;
	*name = (struct name){
		v4.sin_addr.s_addr, .is_wildcard = v4.sin_addr.s_addr == htonl(INADDR_ANY),
		.is_loopback = ntohl(v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET};
	return true;
}

/* shm puts one scheme in front of a name that it gives out, and another where it resolves one. */
static uint64_t key_of_string(struct bytes bytes)
{
	size_t length = strnlen((const char *)bytes.data, bytes.size);
	const unsigned char *scheme_end = memmem(bytes.data, length, "://", 3);
	const unsigned char *start = scheme_end ? scheme_end : bytes.data;

	return hash_bytes(start, length - (size_t)(start - bytes.data));
}

static struct name parse_name(const struct object *object, const struct address_record *record)
{
	struct bytes bytes = record_bytes(record, record->name);
	const struct process *process = object->opened.process;
	uint64_t provider = (uintptr_t)object->grant.provider, format = record->addr_format;
	struct name name = {0};
	uint16_t port;

	if (ofi_is_socket_format(format) && parse_socket(bytes, &name, &port)) {
		name.port_key = hash_pair(provider, port);
		name.key =
			hash_pair(name.port_key,
				  name.is_wildcard || name.is_loopback ? process->scope : name.key);
	} else if (format == OFI_ADDR_STR) {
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

	struct name name = parse_name(object, record);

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
