/*
 * The constants of libibverbs as they stand on a tape. Reading a tape must not need its headers;
 * the shim asserts that these agree with them.
 */
#pragma once

#include "format/calls.h"

/* clang-format off */
/* name, bit */
#define VERBS_SEND_FLAGS(X) \
	X(SEND_FENCE, 0) X(SEND_SIGNALED, 1) X(SEND_SOLICITED, 2) X(SEND_INLINE, 3) X(SEND_IP_CSUM, 4)
#define VERBS_WC_FLAGS(X) X(WC_GRH, 0) X(WC_WITH_IMM, 1) X(WC_IP_CSUM_OK, 2) X(WC_WITH_INV, 3)
#define VERBS_CQ_FIELDS(X) \
	X(WC_EX_WITH_BYTE_LEN, 0) X(WC_EX_WITH_IMM, 1) X(WC_EX_WITH_QP_NUM, 2) \
	X(WC_EX_WITH_SRC_QP, 3) X(WC_EX_WITH_SLID, 4) X(WC_EX_WITH_SL, 5) \
	X(WC_EX_WITH_DLID_PATH_BITS, 6) X(WC_EX_WITH_COMPLETION_TIMESTAMP, 7)
#define VERBS_RIGHTS(X) \
	X(ACCESS_LOCAL_WRITE, 0) X(ACCESS_REMOTE_WRITE, 1) X(ACCESS_REMOTE_READ, 2) \
	X(ACCESS_REMOTE_ATOMIC, 3) X(ACCESS_MW_BIND, 4) X(ACCESS_ZERO_BASED, 5) \
	X(ACCESS_ON_DEMAND, 6) X(ACCESS_HUGETLB, 7) X(ACCESS_RELAXED_ORDERING, 20)
#define VERBS_QP_MASK(X) \
	X(QP_STATE, 0) X(QP_CUR_STATE, 1) X(QP_EN_SQD_ASYNC_NOTIFY, 2) X(QP_ACCESS_FLAGS, 3) \
	X(QP_PKEY_INDEX, 4) X(QP_PORT, 5) X(QP_QKEY, 6) X(QP_AV, 7) X(QP_PATH_MTU, 8) \
	X(QP_TIMEOUT, 9) X(QP_RETRY_CNT, 10) X(QP_RNR_RETRY, 11) X(QP_RQ_PSN, 12) \
	X(QP_MAX_QP_RD_ATOMIC, 13) X(QP_ALT_PATH, 14) X(QP_MIN_RNR_TIMER, 15) X(QP_SQ_PSN, 16) \
	X(QP_MAX_DEST_RD_ATOMIC, 17) X(QP_PATH_MIG_STATE, 18) X(QP_CAP, 19) X(QP_DEST_QPN, 20) \
	X(QP_RATE_LIMIT, 25)
#define VERBS_BITS(X) \
	VERBS_SEND_FLAGS(X) VERBS_WC_FLAGS(X) VERBS_CQ_FIELDS(X) VERBS_RIGHTS(X) VERBS_QP_MASK(X)

/* name, value */
#define VERBS_WR_OPCODES(X) \
	X(WR_RDMA_WRITE, 0) X(WR_RDMA_WRITE_WITH_IMM, 1) X(WR_SEND, 2) X(WR_SEND_WITH_IMM, 3) \
	X(WR_RDMA_READ, 4) X(WR_ATOMIC_CMP_AND_SWP, 5) X(WR_ATOMIC_FETCH_AND_ADD, 6) \
	X(WR_LOCAL_INV, 7) X(WR_BIND_MW, 8) X(WR_SEND_WITH_INV, 9) X(WR_TSO, 10) \
	X(WR_ATOMIC_WRITE, 15)
#define VERBS_WC_OPCODES(X) \
	X(WC_SEND, 0) X(WC_RDMA_WRITE, 1) X(WC_RDMA_READ, 2) X(WC_COMP_SWAP, 3) X(WC_FETCH_ADD, 4) \
	X(WC_BIND_MW, 5) X(WC_LOCAL_INV, 6) X(WC_TSO, 7) X(WC_ATOMIC_WRITE, 9) X(WC_RECV, 128) \
	X(WC_RECV_RDMA_WITH_IMM, 129)
#define VERBS_STATUSES(X) \
	X(WC_SUCCESS, 0) X(WC_LOC_LEN_ERR, 1) X(WC_LOC_QP_OP_ERR, 2) X(WC_LOC_EEC_OP_ERR, 3) \
	X(WC_LOC_PROT_ERR, 4) X(WC_WR_FLUSH_ERR, 5) X(WC_MW_BIND_ERR, 6) X(WC_BAD_RESP_ERR, 7) \
	X(WC_LOC_ACCESS_ERR, 8) X(WC_REM_INV_REQ_ERR, 9) X(WC_REM_ACCESS_ERR, 10) \
	X(WC_REM_OP_ERR, 11) X(WC_RETRY_EXC_ERR, 12) X(WC_RNR_RETRY_EXC_ERR, 13) \
	X(WC_LOC_RDD_VIOL_ERR, 14) X(WC_REM_INV_RD_REQ_ERR, 15) X(WC_REM_ABORT_ERR, 16) \
	X(WC_INV_EECN_ERR, 17) X(WC_INV_EEC_STATE_ERR, 18) X(WC_FATAL_ERR, 19) \
	X(WC_RESP_TIMEOUT_ERR, 20) X(WC_GENERAL_ERR, 21)
#define VERBS_QP_TYPES(X) \
	X(QPT_RC, 2) X(QPT_UC, 3) X(QPT_UD, 4) X(QPT_RAW_PACKET, 8) X(QPT_XRC_SEND, 9) \
	X(QPT_XRC_RECV, 10) X(QPT_DRIVER, 255)
#define VERBS_QP_STATES(X) \
	X(QPS_RESET, 0) X(QPS_INIT, 1) X(QPS_RTR, 2) X(QPS_RTS, 3) X(QPS_SQD, 4) X(QPS_SQE, 5) \
	X(QPS_ERR, 6)
#define VERBS_MTUS(X) X(MTU_256, 1) X(MTU_512, 2) X(MTU_1024, 3) X(MTU_2048, 4) X(MTU_4096, 5)
#define VERBS_PORT_STATES(X) \
	X(PORT_NOP, 0) X(PORT_DOWN, 1) X(PORT_INIT, 2) X(PORT_ARMED, 3) X(PORT_ACTIVE, 4) \
	X(PORT_ACTIVE_DEFER, 5)
#define VERBS_LINK_LAYERS(X) \
	X(LINK_LAYER_UNSPECIFIED, 0) X(LINK_LAYER_INFINIBAND, 1) X(LINK_LAYER_ETHERNET, 2)
#define VERBS_EVENTS(X) \
	X(EVENT_CQ_ERR, 0) X(EVENT_QP_FATAL, 1) X(EVENT_QP_REQ_ERR, 2) X(EVENT_QP_ACCESS_ERR, 3) \
	X(EVENT_COMM_EST, 4) X(EVENT_SQ_DRAINED, 5) X(EVENT_PATH_MIG, 6) X(EVENT_PATH_MIG_ERR, 7) \
	X(EVENT_DEVICE_FATAL, 8) X(EVENT_PORT_ACTIVE, 9) X(EVENT_PORT_ERR, 10) \
	X(EVENT_LID_CHANGE, 11) X(EVENT_PKEY_CHANGE, 12) X(EVENT_SM_CHANGE, 13) X(EVENT_SRQ_ERR, 14) \
	X(EVENT_SRQ_LIMIT_REACHED, 15) X(EVENT_QP_LAST_WQE_REACHED, 16) \
	X(EVENT_CLIENT_REREGISTER, 17) X(EVENT_GID_CHANGE, 18) X(EVENT_WQ_FATAL, 19)
#define VERBS_VALUES(X) \
	VERBS_WR_OPCODES(X) VERBS_WC_OPCODES(X) VERBS_STATUSES(X) VERBS_QP_TYPES(X) \
	VERBS_QP_STATES(X) VERBS_MTUS(X) VERBS_PORT_STATES(X) VERBS_LINK_LAYERS(X) VERBS_EVENTS(X)

enum {
#define X(name, bit) VERBS_##name = 1 << (bit),
	VERBS_BITS(X)
#undef X
#define X(name, value) VERBS_##name = (value),
	VERBS_VALUES(X)
#undef X
};
/* clang-format on */

/* The fields of a path record that are plain members of struct ibv_qp_attr, with their bits. */
/* clang-format off */
#define QP_SETTINGS(X) \
	X(state, qp_state, STATE) X(rights, qp_access_flags, ACCESS_FLAGS) \
	X(pkey_index, pkey_index, PKEY_INDEX) X(port, port_num, PORT) X(qkey, qkey, QKEY) \
	X(path_mtu, path_mtu, PATH_MTU) X(timeout, timeout, TIMEOUT) \
	X(retry_cnt, retry_cnt, RETRY_CNT) X(rnr_retry, rnr_retry, RNR_RETRY) \
	X(rq_psn, rq_psn, RQ_PSN) X(max_rd_atomic, max_rd_atomic, MAX_QP_RD_ATOMIC) \
	X(min_rnr_timer, min_rnr_timer, MIN_RNR_TIMER) X(sq_psn, sq_psn, SQ_PSN) \
	X(max_dest_rd_atomic, max_dest_rd_atomic, MAX_DEST_RD_ATOMIC) X(dest_qp, dest_qp_num, DEST_QPN)
/* clang-format on */

enum {
	GID_SIZE = 16,
	/* What a datagram's receive buffer holds in front of the message. */
	GRH_SIZE = 40,
	/* The fields that ibv_poll_cq gives. */
	VERBS_STANDARD_FIELDS = 2 * VERBS_WC_EX_WITH_DLID_PATH_BITS - 1,
};

static inline uint64_t verbs_mtu_bytes(uint64_t mtu)
{
	return mtu && mtu <= VERBS_MTU_4096 ? UINT64_C(128) << mtu : 0;
}

static inline bool verbs_has_immediate(uint64_t opcode)
{
	return opcode == VERBS_WR_SEND_WITH_IMM || opcode == VERBS_WR_RDMA_WRITE_WITH_IMM;
}
