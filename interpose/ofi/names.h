/* Addresses of endpoints, as the bytes that programs exchange. */
#pragma once

#include "interpose/ofi/shadow.h"

#include <netinet/in.h>
#include <sys/param.h>

/* The API passes addresses without their size. Zero if nothing tells it. */
static inline size_t name_size(const struct shadow *object, const void *name)
{
	const struct shadow *domain = object->inherited.domain;
	sa_family_t family;

	if (!name)
		return 0;
	if (object->inherited.addr_format == FI_ADDR_STR)
		return strnlen(name, NAME_MAX_SIZE - 1) + 1;
	if (ofi_is_socket_format(object->inherited.addr_format)) {
		memcpy(&family, name, sizeof(family));
		if (family == AF_INET)
			return sizeof(struct sockaddr_in);
		if (family == AF_INET6)
			return sizeof(struct sockaddr_in6);
	}
	return domain ? MIN(domain->name_size, NAME_MAX_SIZE) : 0;
}
