/* What the wrappers of the exported functions share. */
#pragma once

#include "interpose/verbs/shadow.h"
#include "runtime/call.h"

struct import {
	void *_Atomic function;
	_Atomic unsigned generation;
};

void *import_resolve(struct import *import, struct caller caller, const char *library,
		     const char *name, const char *version);
/* The program may have unloaded the library and loaded it elsewhere. */
void imports_forget(void);

/*
 * Starts the wrapper of an exported function, in which REAL(name) is the library's own. The version
 * is hidden (one @): only a program that was linked against it gets the wrapper.
 */
#define WRAP_FROM(library, version, type, name, ...) \
	__attribute__((visibility("default"))) type verbs_##name(__VA_ARGS__); \
	__asm__(".symver verbs_" #name ", " #name "@" version); \
	static __typeof__(verbs_##name) *real_##name(struct caller caller) \
	{ \
		static struct import import; \
		return import_resolve(&import, caller, library, #name, version); \
	} \
	type verbs_##name(__VA_ARGS__)
#define WRAP(version, ...) WRAP_FROM("libibverbs.so.1", "IBVERBS_" version, __VA_ARGS__)
#define REAL(name) real_##name(CALLER)

/*
 * A call of librdmacm, while the library runs. The thread is free for the calls that it makes of
 * verbs, so the record can be changed only while it is the last in the ring.
 */
struct outer_call {
	struct cm_record *record; /* NULL if there is no such call */
	const struct ring *ring;
	uint32_t sequence, used;
};

extern _Thread_local struct outer_call outer_call __attribute__((tls_model("initial-exec")));

static inline bool outer_call_is_last(const struct thread *thread)
{
	return outer_call.record && thread->ring == outer_call.ring &&
	       thread->ring->sequence == outer_call.sequence && thread->used == outer_call.used;
}

/* NULL unless the call is the program's. One on a known object is; `known` may be NULL. */
struct thread *verbs_enter(struct caller caller, const void *known);

/* These return the record to fill, as call_start does. */
void *call_on_device(struct call_in_progress *call, struct caller caller, enum call id,
		     struct ibv_context *context);
void *call_on_pd(struct call_in_progress *call, struct caller caller, enum call id,
		 struct ibv_pd *pd);
/* For a call that is recorded only if its object is known. That is the record's first field. */
void *call_on_object(struct call_in_progress *call, struct caller caller, enum call id,
		     const void *object);

/* Begins and publishes the making of an object. */
struct open_record *call_creating(struct call_in_progress *call, struct caller caller, enum call id,
				  struct ibv_context *context);
/* Sets the result from the new object and errno. Returns its shadow if the call is recorded. */
struct verbs_shadow *call_created(struct call_in_progress *call, void *object);
/* Ends a call that gives zero, an error number, or -1 with errno, and passes that on. */
int call_end_with(struct call_in_progress *call, int result);

/* Destroying a CQ, a QP or an SRQ waits until as many events are acknowledged as were taken. */
void describe_events(struct control_record *record, const struct verbs_shadow *shadow);

/* The shadow is taken first, since another thread may get the same address at once. */
#define WRAP_DESTROY(version, name, id, type) \
	WRAP(version, int, name, type *object) \
	{ \
		struct verbs_shadow *shadow = verbs_shadow_of(object); \
		struct call_in_progress call; \
		describe_events(call_on_object(&call, CALLER, CALL_##id, object), shadow); \
		call_publish(&call); \
		int result = REAL(name)(object); \
		if (!result) \
			verbs_shadow_destroy(shadow); \
		return call_end_with(&call, result); \
	}

/* Notes that traffic may go past the recorder: that of the object, or of one that it does not know.
 */
void record_bypass(struct thread *thread, const char *how, uint32_t object);

/* In devices.c: these put what librdmacm opened unseen on the tape. */
uint32_t device_adopt(struct thread *thread, struct ibv_context *context);
uint32_t pd_adopt(struct thread *thread, struct ibv_pd *pd);
void device_record_port(struct thread *thread, struct ibv_context *context, uint8_t port);
/* Zero if it is not known. */
uint16_t device_read_pkey(struct ibv_context *context, uint8_t port, int index);
void device_record_ports(struct thread *thread, struct ibv_context *context);
bool device_read_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid);

static inline struct device_shadow *device_of(const struct ibv_context *context)
{
	return verbs_shadow_by_key((uintptr_t)context)->device;
}
