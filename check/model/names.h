/* Processes are joined by the bytes of their addresses, and by their connections. Never by rank. */
#pragma once

#include "check/model/model.h"

/* What an address of the program means on this endpoint, or NULL. */
struct fabric_address *names_lookup(const struct object *endpoint, uint64_t peer,
				    uint64_t *receive_context);
/* The endpoint that has the name at this time, or NULL. */
struct object *address_owner(const struct fabric_address *address, int64_t time);
/* The same, alive or not. */
const struct object *address_last_owner(const struct fabric_address *address);
/* Whether each peer that the endpoint knows of has a tape. */
bool names_all_known(const struct object *endpoint);
/* The one other process that the endpoint can hear from, or NULL. */
const struct process *names_sole_peer(const struct object *endpoint);
