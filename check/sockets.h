/* When two socket addresses are the same. */
#pragma once

#include "check/model/connections.h"

/* Addresses of different spaces never meet. False if it is neither IPv4 nor IPv6. */
bool socket_parse(const struct process *process, uint64_t space, struct bytes address,
		  struct name *name);
/* With its text, unless the address is empty. */
struct socket_name socket_named(const struct reading *reading, struct name name,
				struct bytes address);
