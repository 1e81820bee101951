#include "check/sockets.h"

#include "format/hash.h"
#include "format/names.h"

#include <netinet/in.h>

static bool parse_host(struct bytes bytes, struct name *name, uint16_t *port)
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

bool socket_parse(const struct process *process, uint64_t space, struct bytes address,
		  struct name *name)
{
	uint16_t port;

	if (!parse_host(address, name, &port))
		return false;
	name->port_key = hash_pair(space, port);
	name->key = hash_pair(name->port_key,
			      name->is_wildcard || name->is_loopback ? process->scope : name->key);
	return true;
}

struct socket_name socket_named(const struct reading *reading, struct name name,
				struct bytes address)
{
	if (!address.size)
		return (struct socket_name){.text = NULL};

	struct phrase text = name_address(address);

	return (struct socket_name){
		name, reading_intern(reading, (struct bytes){(const unsigned char *)text.text,
							     strlen(text.text)})};
}
