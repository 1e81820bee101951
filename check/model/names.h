/* Joins processes by the bytes of their addresses, and by their connections. Never by rank. */
#pragma once

#include "check/model/model.h"

struct node *names_node(struct model *model, uint64_t key);
void names_claim(struct model *model, struct node *node, struct object *endpoint);
void names_follow(struct model *model, const struct address_record *record);
void names_event(struct model *model, const struct event_record *record);
/* For an endpoint that was opened to answer a connection request. */
void names_take_request(struct model *model, struct object *endpoint, uint64_t handle);

/* What an address of the program means on this endpoint, or NULL. */
struct node *names_lookup(const struct object *endpoint, uint64_t peer, uint64_t *lane);
/* The endpoint that has the name at this time, or NULL. */
struct object *node_owner(const struct node *node, int64_t time);
/* Whether each peer that the endpoint knows of has a tape. */
bool names_all_known(const struct object *endpoint);

/* The one other process that the endpoint can hear from, or NULL. */
const struct process *names_sole_peer(const struct object *endpoint);
void names_join_runs(struct model *model);
void names_release(struct model *model);
void node_free(void *node);
