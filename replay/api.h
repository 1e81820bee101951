/*
 * What a replay must know of an API before any worker runs. Each API's folder has its row in api.c,
 * which needs neither the API's headers nor its library.
 */
#pragma once

#include "format/api_list.h"
#include "format/calls.h"

struct builder;
struct map;
struct fabric_address;
struct object;
struct operation;
struct platform;

/* What the table of calls does not say of one. */
struct call_meaning {
	bool connects;	    /* to the peer that it names */
	bool disconnects;   /* without closing the endpoint */
	bool aliases;	    /* opens a second handle for an endpoint */
	bool takes_address; /* of a connection manager: its own, or the far one */
	bool shows_count, shows_errors, awaits_count; /* of a counter */
};

struct replay_api {
	const char *name; /* its worker is fabtape-replay-NAME */
	const char *title;
	bool (*has_call)(enum call call);
	const struct call_meaning *calls;

	bool connects_on_demand; /* some of its providers do; see script/contacts.c */
	const char *tuning; /* patterns for the names of the variables that tune its providers */
	/* For putenv in a worker, up to a NULL. */
	const char *const *environment;
	/* A provider that cannot reach another machine, or NULL. */
	const char *local_provider;
	/* Providers that need no hardware, the best for a second opinion first, up to a NULL; or
	 * NULL. */
	const char *const *stand_ins;

	/* While a script is made. Each may be NULL. */
	void (*follow_open)(struct builder *builder, const struct open_record *record);
	void (*follow_port)(struct builder *builder, const struct port_record *record);
	void (*follow_post)(struct builder *builder, const struct operation *operation);
	/* At its completion, or at the end if it has had none. */
	void (*follow_outcome)(struct builder *builder, const struct operation *operation,
			       bool went_through);
	void (*follow_peer)(struct builder *builder, const struct fabric_address *address,
			    const struct object *owner);
	uint64_t (*mtu_of)(const struct object *endpoint);

	/* For each good record up to a tape's first transmit. It may keep texts in the map. */
	void (*describe_platform)(struct platform *platform, struct map *texts,
				  const struct record *record);
};

enum {
#define X(name) REPLAY_API_##name,
	API_LIST(X)
#undef X
		API_COUNT
};

#define X(name) extern const struct replay_api name##_replay_api;
API_LIST(X)
#undef X

extern const struct replay_api *const replay_apis[API_COUNT];

unsigned api_index_of(enum call call);
