/*
 * The table of calls. A row gives a call's identifier, its name in the API, what it does, its
 * shape, and the fields of that shape that it uses. A name, a variant and a shape identify a row on
 * tape.
 */
#pragma once

#include "format/cm_calls.h"
#include "format/record.h"
#include "format/verbs_calls.h"

#include <errno.h>

/* What a record means, whatever the API. The checker and the replayer dispatch on this. */
enum action {
	/* About the process; a reader gathers these when it opens a tape. */
	ACTION_FACT,
	/* Belongs to the next call of its thread. */
	ACTION_DETAIL,
	/* About its thread, between two calls. */
	ACTION_REMARK,
	ACTION_GETINFO,
	ACTION_OPEN,
	ACTION_REGISTER,
	ACTION_KEY,
	ACTION_BIND,
	ACTION_CLOSE,
	ACTION_CONTROL,
	ACTION_PORT,
	ACTION_MODIFY,
	ACTION_OWN_NAME,
	ACTION_PEER_NAME,
	ACTION_INSERT,
	ACTION_REMOVE,
	ACTION_CONNECTION,
	ACTION_SEND,
	ACTION_RECEIVE,
	ACTION_WRITE,
	ACTION_READ,
	ACTION_ATOMIC,
	ACTION_COLLECTIVE,
	ACTION_OTHER_WORK,
	/* Traffic may pass by the recorder from here on. */
	ACTION_BYPASS,
	ACTION_CANCEL,
	ACTION_ARM,
	ACTION_POLL,
	ACTION_COMPLETION,
	ACTION_EVENT,
	ACTION_COUNTER,
	ACTION_LOOK,
	ACTION_INSPECTION,
	/* Changes nothing that the checker or the replayer follows. */
	ACTION_QUERY,
};

enum trait {
	TRAIT_NOT_A_CALL = 1 << 0,
	TRAIT_TAGGED = 1 << 1,
	TRAIT_SILENT = 1 << 2, /* never gives a completion */
	TRAIT_FETCHES = 1 << 3,
	TRAIT_BLOCKS = 1 << 4,
	TRAIT_UNREPLAYABLE = 1 << 5,
	TRAIT_OWN_FLAGS = 1 << 6, /* takes flags, and ignores those of its endpoint */
	TRAIT_VERBS = 1 << 7,
	TRAIT_BUILT = 1 << 8,	     /* is posted by ibv_wr_complete */
	TRAIT_ALWAYS_WAITS = 1 << 9, /* a thread of its own may sit in it for the whole run */
	TRAIT_CM = 1 << 12, /* only connects work queues, which a replay does in its own way */
};

/* clang-format off */

#define USE(shape, field) (UINT64_C(1) << offsetof(struct shape##_record, field) / 8)
#define USE_ALL UINT64_MAX

#define O_(field) USE(open, field)
#define C_(field) USE(control, field)
#define A_(field) USE(address, field)
#define P_(field) USE(post, field)
#define Q_(field) USE(poll, field)
#define R_(field) USE(range, field)

#define OPENS (O_(object) | O_(parent))
#define OPENS_QUEUE (OPENS | O_(flags) | O_(wait) | O_(wait_set))
#define OPENS_CONTEXT (OPENS | O_(size) | O_(caps) | O_(op_flags) | O_(order))
#define OPENS_FABRIC (O_(object) | O_(provider) | O_(version) | O_(library))
#define BINDS (C_(object) | C_(other) | C_(flags))
#define NAMES (A_(object) | A_(name) | A_(addr_format))
#define INSERTS (NAMES | A_(peer) | A_(flags) | A_(index))
#define POSTS (P_(object) | P_(buf) | P_(len) | P_(peer) | P_(flags))
#define INJECTS (POSTS | P_(sum) | P_(blocks) | P_(label))
#define SENDS (INJECTS | P_(context))
#define RECEIVES (POSTS | P_(context))
#define MATCHES (P_(tag) | P_(ignore))
#define REMOTE (P_(addr) | P_(key) | P_(ticket))
#define VECTORS P_(segments)
#define SCATTERS (P_(segments) | P_(targets) | P_(data))
#define COMPUTES (POSTS | REMOTE | P_(datatype) | P_(op) | P_(label))
#define COMBINES (RECEIVES | P_(datatype) | P_(op))
#define POLLS (Q_(object) | Q_(count))
#define COMPLETES (USE(completion, err) - 1)
#define RANGES (R_(addr) | R_(len) | R_(blocks))
#define FOLLOWS_UP (RANGES | R_(ticket) | R_(sum) | R_(unsure))
#define NOT_A_CALL TRAIT_NOT_A_CALL
#define TAGGED_ TRAIT_TAGGED
#define SILENT_ TRAIT_SILENT
#define MSG_ TRAIT_OWN_FLAGS
#define FETCHES_ TRAIT_FETCHES
#define BLOCKS_ TRAIT_BLOCKS
#define OPAQUE_ TRAIT_UNREPLAYABLE
#define BUILT_ TRAIT_BUILT

#define CALLS(X, V) \
X(SEND, fi_send, SEND, post, SENDS, 0) \
X(SENDV, fi_sendv, SEND, post, SENDS | VECTORS, 0) \
X(SENDMSG, fi_sendmsg, SEND, post, SENDS | VECTORS | P_(data), MSG_) \
X(SENDDATA, fi_senddata, SEND, post, SENDS | P_(data), 0) \
X(INJECT, fi_inject, SEND, post, INJECTS, SILENT_) \
X(INJECTDATA, fi_injectdata, SEND, post, INJECTS | P_(data), SILENT_) \
X(RECV, fi_recv, RECEIVE, post, RECEIVES, 0) \
X(RECVV, fi_recvv, RECEIVE, post, RECEIVES | VECTORS, 0) \
X(RECVMSG, fi_recvmsg, RECEIVE, post, RECEIVES | VECTORS, MSG_) \
X(TSEND, fi_tsend, SEND, post, SENDS | P_(tag), TAGGED_) \
X(TSENDV, fi_tsendv, SEND, post, SENDS | P_(tag) | VECTORS, TAGGED_) \
X(TSENDMSG, fi_tsendmsg, SEND, post, SENDS | P_(tag) | VECTORS | P_(data), TAGGED_ | MSG_) \
X(TSENDDATA, fi_tsenddata, SEND, post, SENDS | P_(tag) | P_(data), TAGGED_) \
X(TINJECT, fi_tinject, SEND, post, INJECTS | P_(tag), TAGGED_ | SILENT_) \
X(TINJECTDATA, fi_tinjectdata, SEND, post, INJECTS | P_(tag) | P_(data), TAGGED_ | SILENT_) \
X(TRECV, fi_trecv, RECEIVE, post, RECEIVES | MATCHES, TAGGED_) \
X(TRECVV, fi_trecvv, RECEIVE, post, RECEIVES | MATCHES | VECTORS, TAGGED_) \
X(TRECVMSG, fi_trecvmsg, RECEIVE, post, RECEIVES | MATCHES | VECTORS, TAGGED_ | MSG_) \
X(WRITE, fi_write, WRITE, post, SENDS | REMOTE, 0) \
X(WRITEV, fi_writev, WRITE, post, SENDS | REMOTE | VECTORS, 0) \
X(WRITEMSG, fi_writemsg, WRITE, post, SENDS | REMOTE | SCATTERS, MSG_) \
X(WRITEDATA, fi_writedata, WRITE, post, SENDS | REMOTE | P_(data), 0) \
X(INJECT_WRITE, fi_inject_write, WRITE, post, INJECTS | REMOTE, SILENT_) \
X(INJECT_WRITEDATA, fi_inject_writedata, WRITE, post, INJECTS | REMOTE | P_(data), SILENT_) \
X(READ, fi_read, READ, post, RECEIVES | REMOTE, 0) \
X(READV, fi_readv, READ, post, RECEIVES | REMOTE | VECTORS, 0) \
X(READMSG, fi_readmsg, READ, post, RECEIVES | REMOTE | SCATTERS, MSG_) \
X(ATOMIC, fi_atomic, ATOMIC, post, COMPUTES | P_(context), 0) \
X(ATOMICV, fi_atomicv, ATOMIC, post, COMPUTES | P_(context) | VECTORS, 0) \
X(ATOMICMSG, fi_atomicmsg, ATOMIC, post, COMPUTES | P_(context) | SCATTERS, MSG_) \
X(INJECT_ATOMIC, fi_inject_atomic, ATOMIC, post, COMPUTES, SILENT_) \
X(FETCH_ATOMIC, fi_fetch_atomic, ATOMIC, post, COMPUTES | P_(context), FETCHES_) \
X(FETCH_ATOMICV, fi_fetch_atomicv, ATOMIC, post, COMPUTES | P_(context) | VECTORS, FETCHES_) \
X(FETCH_ATOMICMSG, fi_fetch_atomicmsg, ATOMIC, post, COMPUTES | P_(context) | SCATTERS, \
  FETCHES_ | MSG_) \
X(COMPARE_ATOMIC, fi_compare_atomic, ATOMIC, post, COMPUTES | P_(context), FETCHES_) \
X(COMPARE_ATOMICV, fi_compare_atomicv, ATOMIC, post, COMPUTES | P_(context) | VECTORS, FETCHES_) \
X(COMPARE_ATOMICMSG, fi_compare_atomicmsg, ATOMIC, post, COMPUTES | P_(context) | SCATTERS, \
  FETCHES_ | MSG_) \
X(CQ_READ, fi_cq_read, POLL, poll, POLLS, 0) \
X(CQ_READFROM, fi_cq_readfrom, POLL, poll, POLLS, 0) \
X(CQ_SREAD, fi_cq_sread, POLL, poll, POLLS | Q_(timeout), BLOCKS_) \
X(CQ_SREADFROM, fi_cq_sreadfrom, POLL, poll, POLLS | Q_(timeout), BLOCKS_) \
X(CQ_READERR, fi_cq_readerr, POLL, poll, Q_(object), 0) \
X(CQ_ENTRY, fi_cq_read, COMPLETION, completion, COMPLETES, 0) \
X(CQ_ENTRY_FROM, fi_cq_readfrom, COMPLETION, completion, COMPLETES, 0) \
X(CQ_ENTRY_AWAITED, entry, COMPLETION, completion, COMPLETES, NOT_A_CALL) \
X(CQ_ERROR, fi_cq_readerr, COMPLETION, completion, USE_ALL, 0) \
X(CQ_SIGNAL, fi_cq_signal, QUERY, control, C_(object), 0) \
X(CNTR_READ, fi_cntr_read, POLL, poll, Q_(object) | Q_(value), 0) \
X(CNTR_READERR, fi_cntr_readerr, POLL, poll, Q_(object) | Q_(value), 0) \
X(CNTR_WAIT, fi_cntr_wait, POLL, poll, Q_(object) | Q_(value) | Q_(timeout), BLOCKS_) \
X(CNTR_ADD, fi_cntr_add, COUNTER, control, C_(object) | C_(value), 0) \
X(CNTR_SET, fi_cntr_set, COUNTER, control, C_(object) | C_(value), 0) \
X(CNTR_ADDERR, fi_cntr_adderr, COUNTER, control, C_(object) | C_(value), 0) \
X(CNTR_SETERR, fi_cntr_seterr, COUNTER, control, C_(object) | C_(value), 0) \
X(EQ_READ, fi_eq_read, POLL, poll, Q_(object), 0) \
X(EQ_SREAD, fi_eq_sread, POLL, poll, Q_(object) | Q_(timeout), BLOCKS_ | TRAIT_ALWAYS_WAITS) \
X(EQ_READERR, fi_eq_readerr, POLL, poll, Q_(object), 0) \
X(EQ_EVENT, fi_eq_read, EVENT, event, USE_ALL, 0) \
X(EQ_EVENT_AWAITED, event, EVENT, event, USE_ALL, NOT_A_CALL) \
X(EQ_ERROR, fi_eq_readerr, EVENT, event, USE_ALL, 0) \
X(EQ_WRITE, fi_eq_write, QUERY, control, C_(object) | C_(value), 0) \
X(WAIT, fi_wait, POLL, poll, Q_(object) | Q_(timeout), BLOCKS_) \
X(TRYWAIT, fi_trywait, POLL, poll, POLLS, 0) \
X(POLL, fi_poll, POLL, poll, POLLS, 0) \
X(POLL_ADD, fi_poll_add, BIND, control, C_(object) | C_(other), 0) \
X(POLL_DEL, fi_poll_del, CONTROL, control, C_(object) | C_(other), 0) \
X(CANCEL, fi_cancel, CANCEL, control, C_(object) | C_(context), 0) \
X(LOOK, look, LOOK, look, USE_ALL, NOT_A_CALL) \
X(INSPECTION, inspection, INSPECTION, inspection, USE_ALL, NOT_A_CALL) \
X(PAYLOAD, payload, DETAIL, payload, USE_ALL, NOT_A_CALL) \
X(PAUSE, pause, REMARK, notice, USE(notice, progressed), NOT_A_CALL) \
X(USAGE, usage, REMARK, usage, USE_ALL, NOT_A_CALL) \
X(SOURCE, source, REMARK, source, USE_ALL, NOT_A_CALL) \
X(SNAPSHOT, snapshot, REMARK, range, R_(object) | R_(occasion), NOT_A_CALL) \
X(PART, part, REMARK, range, RANGES | R_(object) | R_(edge) | R_(cuts), NOT_A_CALL) \
X(BROUGHT, brought, REMARK, range, FOLLOWS_UP, NOT_A_CALL) \
X(READBACK, readback, REMARK, range, FOLLOWS_UP, NOT_A_CALL) \
X(UNKNOWN_VERSION, unknown_version, REMARK, notice, USE(notice, text), NOT_A_CALL) \
X(ABSENCE, absence, REMARK, notice, 0, NOT_A_CALL) \
X(OVERLAP, overlap, REMARK, overlap, USE_ALL, NOT_A_CALL) \
X(SAMPLE, sample, FACT, sample, USE_ALL, NOT_A_CALL) \
X(ANSWER, answer, FACT, answer, USE_ALL, NOT_A_CALL) \
X(PROCESS, process, FACT, process, USE_ALL, NOT_A_CALL) \
X(SETTING, setting, FACT, setting, USE_ALL, NOT_A_CALL) \
X(MODULE, module, FACT, module, USE_ALL, NOT_A_CALL) \
X(STACK, stack, FACT, stack, USE_ALL, NOT_A_CALL) \
X(EDGE, edge, FACT, notice, 0, NOT_A_CALL) \
X(SITE, site, FACT, site, USE_ALL, NOT_A_CALL) \
X(END, end, FACT, end, USE_ALL, NOT_A_CALL) \
X(SIGNAL, signal, FACT, signal, USE_ALL, NOT_A_CALL) \
X(BACKTRACE, backtrace, FACT, backtrace, USE_ALL, NOT_A_CALL) \
X(TROUBLE, trouble, FACT, notice, USE(notice, text), NOT_A_CALL) \
X(GETINFO, fi_getinfo, GETINFO, getinfo, USE_ALL, 0) \
X(HINTS, hints, DETAIL, info, USE_ALL, NOT_A_CALL) \
X(OFFER, offer, QUERY, info, USE_ALL, NOT_A_CALL) \
X(INFO, info, DETAIL, info, USE_ALL, NOT_A_CALL) \
X(FABRIC, fi_fabric, OPEN, open, OPENS_FABRIC, 0) \
X(FABRIC2, fi_fabric2, OPEN, open, OPENS_FABRIC | O_(flags), 0) \
X(DOMAIN, fi_domain, OPEN, open, OPENS, 0) \
X(DOMAIN2, fi_domain2, OPEN, open, OPENS | O_(flags), 0) \
X(PASSIVE_EP, fi_passive_ep, OPEN, open, OPENS, 0) \
X(ENDPOINT, fi_endpoint, OPEN, open, OPENS, 0) \
X(ENDPOINT2, fi_endpoint2, OPEN, open, OPENS | O_(flags), 0) \
X(SCALABLE_EP, fi_scalable_ep, OPEN, open, OPENS, 0) \
X(TX_CONTEXT, fi_tx_context, OPEN, open, OPENS_CONTEXT | O_(index), 0) \
X(RX_CONTEXT, fi_rx_context, OPEN, open, OPENS_CONTEXT | O_(index), 0) \
X(STX_CONTEXT, fi_stx_context, OPEN, open, OPENS_CONTEXT, 0) \
X(SRX_CONTEXT, fi_srx_context, OPEN, open, OPENS_CONTEXT, 0) \
X(ALIAS, fi_ep_alias, OPEN, open, OPENS | O_(op_flags), 0) \
X(AV_OPEN, fi_av_open, OPEN, open, OPENS | O_(flags) | O_(size) | O_(av_type) | O_(rx_ctx_bits), 0) \
X(CQ_OPEN, fi_cq_open, OPEN, open, OPENS_QUEUE | O_(size) | O_(format), 0) \
X(EQ_OPEN, fi_eq_open, OPEN, open, OPENS_QUEUE | O_(size), 0) \
X(CNTR_OPEN, fi_cntr_open, OPEN, open, OPENS_QUEUE, 0) \
X(WAIT_OPEN, fi_wait_open, OPEN, open, OPENS | O_(wait), 0) \
X(POLL_OPEN, fi_poll_open, OPEN, open, OPENS, 0) \
X(MR_REG, fi_mr_reg, REGISTER, region, USE_ALL, 0) \
X(MR_REGV, fi_mr_regv, REGISTER, region, USE_ALL, 0) \
X(MR_REGATTR, fi_mr_regattr, REGISTER, region, USE_ALL, 0) \
X(KEY, key, KEY, control, C_(object) | C_(key), NOT_A_CALL) \
X(EP_BIND, fi_ep_bind, BIND, control, BINDS, 0) \
X(PEP_BIND, fi_pep_bind, BIND, control, BINDS, 0) \
X(SCALABLE_EP_BIND, fi_scalable_ep_bind, BIND, control, BINDS, 0) \
X(DOMAIN_BIND, fi_domain_bind, BIND, control, BINDS, 0) \
X(AV_BIND, fi_av_bind, BIND, control, BINDS, 0) \
X(MR_BIND, fi_mr_bind, BIND, control, BINDS, 0) \
X(ENABLE, fi_enable, CONTROL, control, C_(object), 0) \
X(MR_ENABLE, fi_mr_enable, CONTROL, control, C_(object), 0) \
X(CONTROL, fi_control, CONTROL, control, C_(object) | C_(command) | C_(flags) | C_(option) | C_(value) | C_(size), 0) \
X(QUEUE_WORK, fi_queue_work, CONTROL, control, C_(object) | C_(other) | C_(value) | C_(context), \
  OPAQUE_) \
X(SETOPT, fi_setopt, CONTROL, control, C_(object) | C_(option) | C_(value) | C_(size), 0) \
X(GETOPT, fi_getopt, QUERY, control, C_(object) | C_(option) | C_(value), 0) \
X(OPEN_OPS, fi_open_ops, QUERY, control, C_(object) | C_(name), 0) \
X(SET_OPS, fi_set_ops, QUERY, control, C_(object) | C_(name), 0) \
X(CLOSE, fi_close, CLOSE, control, C_(object), 0) \
V(CLOSE_SHARED, fi_close, shared, QUERY, control, C_(object) | C_(value), 0) \
X(NAME, name, OWN_NAME, address, NAMES, NOT_A_CALL) \
X(PEER, peer, PEER_NAME, address, NAMES, NOT_A_CALL) \
X(GETNAME, fi_getname, OWN_NAME, address, NAMES, 0) \
X(SETNAME, fi_setname, QUERY, address, NAMES, 0) \
X(GETPEER, fi_getpeer, PEER_NAME, address, NAMES, 0) \
X(LISTEN, fi_listen, CONNECTION, address, A_(object), 0) \
X(CONNECT, fi_connect, CONNECTION, address, NAMES | A_(paramlen), 0) \
X(ACCEPT, fi_accept, CONNECTION, address, A_(object) | A_(paramlen), 0) \
X(REJECT, fi_reject, CONNECTION, address, A_(object) | A_(paramlen) | A_(handle), 0) \
X(SHUTDOWN, fi_shutdown, CONNECTION, address, A_(object) | A_(flags), 0) \
X(AV_INSERT, fi_av_insert, INSERT, address, INSERTS, 0) \
X(AV_INSERTSVC, fi_av_insertsvc, INSERT, address, INSERTS, 0) \
X(AV_INSERTSYM, fi_av_insertsym, INSERT, address, INSERTS, 0) \
X(AV_REMOVE, fi_av_remove, REMOVE, address, A_(object) | A_(peer) | A_(flags) | A_(index), 0) \
X(AV_LOOKUP, fi_av_lookup, QUERY, address, NAMES | A_(peer), 0) \
X(AV_SET, fi_av_set, QUERY, control, C_(object), 0) \
X(JOIN, fi_join, COLLECTIVE, control, C_(object) | C_(flags) | C_(context), OPAQUE_) \
X(BARRIER, fi_barrier, COLLECTIVE, post, RECEIVES, OPAQUE_) \
X(BARRIER2, fi_barrier2, COLLECTIVE, post, RECEIVES, OPAQUE_ | MSG_) \
X(BROADCAST, fi_broadcast, COLLECTIVE, post, RECEIVES | P_(datatype), OPAQUE_ | MSG_) \
X(ALLTOALL, fi_alltoall, COLLECTIVE, post, RECEIVES | P_(datatype), OPAQUE_ | MSG_) \
X(ALLREDUCE, fi_allreduce, COLLECTIVE, post, COMBINES, OPAQUE_ | MSG_) \
X(ALLGATHER, fi_allgather, COLLECTIVE, post, RECEIVES | P_(datatype), OPAQUE_ | MSG_) \
X(REDUCE_SCATTER, fi_reduce_scatter, COLLECTIVE, post, COMBINES, OPAQUE_ | MSG_) \
X(REDUCE, fi_reduce, COLLECTIVE, post, COMBINES, OPAQUE_ | MSG_) \
X(SCATTER, fi_scatter, COLLECTIVE, post, RECEIVES | P_(datatype), OPAQUE_ | MSG_) \
X(GATHER, fi_gather, COLLECTIVE, post, RECEIVES | P_(datatype), OPAQUE_ | MSG_) \
X(COLLECTIVE_MSG, fi_collective_msg, COLLECTIVE, post, COMBINES, OPAQUE_ | MSG_)

enum call {
#define X(id, ...) CALL_##id,
	CALLS(X, X) VERBS_CALLS(X, X) CM_CALLS(X, X)
#undef X
	CALL_COUNT
};

enum shape {
#define X(name) SHAPE_##name,
	SHAPES(X)
#undef X
	SHAPE_COUNT
};

enum role {
#define X(id, name, coding) ROLE_##id,
	ROLES(X)
#undef X
	ROLE_COUNT
};

/* clang-format on */

struct role_info {
	const char *name;
	char coding;
};

struct field_info {
	const char *name;
	enum role role;
};

/* fields[i] describes word WORD_result + i. */
struct shape_info {
	const char *name;
	const struct field_info *fields;
	unsigned words;
};

struct call_info {
	const char *name;
	const char *row; /* its name on tape: with the variant, if it has one */
	enum action action;
	enum shape shape;
	uint64_t used; /* a bit for each word */
	unsigned traits;
};

extern const struct role_info role_table[ROLE_COUNT];
extern const struct shape_info shape_table[SHAPE_COUNT];
extern const struct call_info call_table[CALL_COUNT];

static inline bool call_has(enum call call, enum trait trait)
{
	return call_table[call].traits & trait;
}

static inline const struct shape_info *call_shape(enum call call)
{
	return &shape_table[call_table[call].shape];
}

static inline const struct field_info *shape_field(const struct shape_info *shape, unsigned word)
{
	return &shape->fields[word - WORD_result];
}

static inline bool call_posts(enum call call)
{
	return call_table[call].action >= ACTION_SEND && call_table[call].action <= ACTION_ATOMIC;
}

/* A post that found its queue full. */
static inline bool record_refused(const struct record *record)
{
	return call_posts(record->call) &&
	       record->result == (call_has(record->call, TRAIT_VERBS) ? -ENOMEM : -EAGAIN);
}

/* The call went on to make others, and has a second record behind theirs. */
static inline bool record_continues(const struct record *record)
{
	return call_table[record->call].shape == SHAPE_cm && as_cm(record)->stage == CM_BEGUN;
}

/* A poll that found nothing, or a refused post. */
bool record_in_vain(const struct record *record);

/* How many calls of the program a record stands for. */
uint64_t record_calls(const struct record *record);
/* Clears a record of this call's shape in the given room. */
void *record_start(void *room, enum call call, int64_t time);
