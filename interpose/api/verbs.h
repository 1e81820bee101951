/* The headers of libibverbs, and proof that the constants on tape are theirs. */
#pragma once

#include "format/verbs.h"

#include <infiniband/verbs.h>

#define X(name, bit) _Static_assert((int)IBV_##name == 1 << (bit), #name);
VERBS_BITS(X)
#undef X

#define X(name, value) _Static_assert((int)IBV_##name == (value), #name);
VERBS_VALUES(X)
#undef X

/* Under the recorder of a replay, this unused slot of a context gives the hooks. */
#define HOOKS_SLOT _compat_async_event

static inline bool wr_is_atomic(const struct ibv_send_wr *wr)
{
	return wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP || wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

/* The current entry of an extended CQ, as far as the CQ was made to give it. */
static inline struct ibv_wc wc_read(struct ibv_cq_ex *cq, uint64_t fields)
{
	struct ibv_wc wc = {.wr_id = cq->wr_id, .status = cq->status};

	if (fields & IBV_WC_EX_WITH_QP_NUM)
		wc.qp_num = ibv_wc_read_qp_num(cq);
	if (wc.status) {
		wc.vendor_err = ibv_wc_read_vendor_err(cq);
		return wc;
	}
	wc.opcode = ibv_wc_read_opcode(cq);
	if (!(wc.opcode & IBV_WC_RECV))
		return wc;
	wc.wc_flags = ibv_wc_read_wc_flags(cq);
	if (fields & IBV_WC_EX_WITH_BYTE_LEN)
		wc.byte_len = ibv_wc_read_byte_len(cq);
	if (fields & IBV_WC_EX_WITH_IMM && wc.wc_flags & IBV_WC_WITH_IMM)
		wc.imm_data = ibv_wc_read_imm_data(cq);
	if (fields & IBV_WC_EX_WITH_SRC_QP)
		wc.src_qp = ibv_wc_read_src_qp(cq);
	return wc;
}
