/* The wrappers of the calls that the headers make through a context's tables. */
#pragma once

#include "interpose/verbs/setup.h"

/* clang-format off */
#define CONTEXT_SLOTS(X) \
	X(post_send) X(post_recv) X(post_srq_recv) X(poll_cq) X(req_notify_cq) X(alloc_mw) X(bind_mw) \
	X(dealloc_mw)
#define EXTENDED_SLOTS(X) \
	X(query_port) X(query_device_ex) X(alloc_parent_domain) X(reg_dm_mr) X(alloc_null_mr) \
	X(advise_mr) X(create_cq_ex) X(create_srq_ex) X(create_qp_ex)

#define X(slot) __typeof__(*(struct ibv_context_ops){0}.slot) slot_##slot;
CONTEXT_SLOTS(X)
#undef X
#define X(slot) __typeof__(*((struct verbs_context *)0)->slot) slot_##slot;
EXTENDED_SLOTS(X)
#undef X
/* clang-format on */

/* In builders.c. A provider may change the builders of a QP when it is modified. */
void builders_patch(struct verbs_shadow *qp, struct ibv_qp_ex *extended);
void builders_free(struct verbs_shadow *qp);

/* In completions.c. */
void completions_patch(struct verbs_shadow *cq);

/* In memory.c. Where an element's bytes are; NULL if the recorder cannot read them. */
void *memory_locate(const struct ibv_context *context, const struct ibv_sge *element);
