/*
 * The rows of the table of calls for libibverbs. A function that does several things has a row for
 * each, which V marks and names.
 */
#pragma once

/* clang-format off */
#define W_(field) USE(request, field)
#define K_(field) USE(wc, field)
#define M_(field) USE(memory, field)
#define T_(field) USE(path, field)

#define REQUESTS \
	(W_(object) | W_(buf) | W_(len) | W_(context) | W_(segments) | W_(lkey) | W_(index) | W_(count))
#define TRANSMITS (REQUESTS | W_(opcode) | W_(send_flags) | W_(qpn))
#define CARRIES (TRANSMITS | W_(sum) | W_(blocks) | W_(label) | W_(data))
#define ADDRESSED (CARRIES | W_(ah) | W_(qkey))
#define REACHES (TRANSMITS | REMOTE)
#define YIELDS \
	(K_(object) | K_(context) | K_(sum) | K_(len) | K_(data) | K_(summed) | K_(index) | K_(count) | \
	 K_(blocks) | K_(source_sum) | K_(prov_errno) | ~(K_(qp) - 1))
#define REGISTERS \
	(M_(object) | M_(parent) | M_(buf) | M_(len) | M_(key) | M_(iova) | M_(lkey) | M_(rights))
#define ROUTES (T_(object) | T_(parent) | (T_(mask) - T_(port)))
#define MAKES_CQ (OPENS | O_(size) | O_(wait_set) | O_(comp_vector))
#define MAKES_SRQ (OPENS | O_(size) | O_(max_sge))
#define AWAITS_ACKS (C_(object) | C_(async_events) | C_(async_acked))
#define HAPPENS (USE(async, object) | USE(async, other) | USE(async, type) | USE(async, port))

#define VERBS_CALLS(X, V) \
	V(IBV_SEND, ibv_post_send, send, SEND, request, ADDRESSED, 0) \
	V(IBV_WRITE, ibv_post_send, write, WRITE, request, CARRIES | REMOTE, 0) \
	V(IBV_READ, ibv_post_send, read, READ, request, REACHES, 0) \
	V(IBV_ATOMIC, ibv_post_send, atomic, ATOMIC, request, REACHES | W_(label), FETCHES_) \
	V(IBV_OTHER, ibv_post_send, other, OTHER_WORK, request, REACHES, OPAQUE_) \
	X(WR_SEND, ibv_wr_send, SEND, request, ADDRESSED, BUILT_) \
	X(WR_SEND_IMM, ibv_wr_send_imm, SEND, request, ADDRESSED, BUILT_) \
	X(WR_SEND_INV, ibv_wr_send_inv, SEND, request, ADDRESSED, BUILT_) \
	X(WR_WRITE, ibv_wr_rdma_write, WRITE, request, CARRIES | REMOTE, BUILT_) \
	X(WR_WRITE_IMM, ibv_wr_rdma_write_imm, WRITE, request, CARRIES | REMOTE, BUILT_) \
	X(WR_READ, ibv_wr_rdma_read, READ, request, REACHES, BUILT_) \
	X(WR_CMP_SWP, ibv_wr_atomic_cmp_swp, ATOMIC, request, REACHES | W_(label), BUILT_ | FETCHES_) \
	X(WR_FETCH_ADD, ibv_wr_atomic_fetch_add, ATOMIC, request, REACHES | W_(label), BUILT_ | FETCHES_) \
	X(WR_ATOMIC_WRITE, ibv_wr_atomic_write, OTHER_WORK, request, REACHES, BUILT_ | OPAQUE_) \
	X(WR_BIND_MW, ibv_wr_bind_mw, OTHER_WORK, request, REACHES, BUILT_ | OPAQUE_) \
	X(WR_LOCAL_INV, ibv_wr_local_inv, OTHER_WORK, request, REACHES, BUILT_ | OPAQUE_) \
	X(WR_SEND_TSO, ibv_wr_send_tso, OTHER_WORK, request, TRANSMITS, BUILT_ | OPAQUE_) \
	X(IBV_BIND_MW, ibv_bind_mw, OTHER_WORK, request, REACHES, OPAQUE_) \
	X(IBV_RECV, ibv_post_recv, RECEIVE, request, REQUESTS, 0) \
	X(IBV_SRQ_RECV, ibv_post_srq_recv, RECEIVE, request, REQUESTS, 0) \
	X(IBV_POLL_CQ, ibv_poll_cq, POLL, poll, POLLS, 0) \
	X(IBV_START_POLL, ibv_start_poll, POLL, poll, Q_(object), 0) \
	X(IBV_ENTRY, ibv_poll_cq, COMPLETION, wc, YIELDS, 0) \
	X(IBV_FIRST_ENTRY, ibv_start_poll, COMPLETION, wc, YIELDS, 0) \
	X(IBV_NEXT_ENTRY, ibv_next_poll, COMPLETION, wc, YIELDS, 0) \
	X(IBV_REQ_NOTIFY_CQ, ibv_req_notify_cq, ARM, control, C_(object) | C_(value), 0) \
	X(IBV_GET_CQ_EVENT, ibv_get_cq_event, POLL, poll, Q_(object) | Q_(value), BLOCKS_) \
	X(IBV_GET_ASYNC_EVENT, ibv_get_async_event, POLL, poll, Q_(object), BLOCKS_ | TRAIT_ALWAYS_WAITS) \
	X(IBV_ASYNC_EVENT, event, EVENT, async, HAPPENS, NOT_A_CALL) \
	X(IBV_GET_DEVICE_LIST, ibv_get_device_list, QUERY, control, C_(value) | C_(name), 0) \
	X(IBV_FORK_INIT, ibv_fork_init, QUERY, control, 0, 0) \
	X(IBV_OPEN_DEVICE, ibv_open_device, OPEN, device, USE_ALL, 0) \
	X(IBV_DEVICE, device, OPEN, device, USE_ALL, NOT_A_CALL) \
	X(IBV_PORT, port, PORT, port, USE_ALL, NOT_A_CALL) \
	X(IBV_QUERY_DEVICE, ibv_query_device, QUERY, control, C_(object), 0) \
	X(IBV_QUERY_DEVICE_EX, ibv_query_device_ex, QUERY, control, C_(object), 0) \
	X(IBV_QUERY_PORT, ibv_query_port, QUERY, port, ~USE(port, gids), 0) \
	X(IBV_QUERY_GID, ibv_query_gid, QUERY, path, T_(parent) | T_(port) | T_(sgid_index) | T_(sgid), 0) \
	X(IBV_CLOSE_DEVICE, ibv_close_device, CLOSE, control, C_(object), 0) \
	X(IBV_ALLOC_PD, ibv_alloc_pd, OPEN, open, OPENS, 0) \
	X(IBV_PD, pd, OPEN, open, OPENS, NOT_A_CALL) \
	X(IBV_PARENT_DOMAIN, ibv_alloc_parent_domain, OPEN, open, OPENS, 0) \
	X(IBV_DEALLOC_PD, ibv_dealloc_pd, CLOSE, control, C_(object), 0) \
	X(IBV_REG_MR, ibv_reg_mr, REGISTER, memory, REGISTERS, 0) \
	X(IBV_REG_MR_IOVA, ibv_reg_mr_iova, REGISTER, memory, REGISTERS, 0) \
	X(IBV_REG_MR_IOVA2, ibv_reg_mr_iova2, REGISTER, memory, REGISTERS, 0) \
	X(IBV_REG_MR_EX, ibv_reg_mr_ex, REGISTER, memory, REGISTERS, 0) \
	X(IBV_REG_DMABUF_MR, ibv_reg_dmabuf_mr, REGISTER, memory, REGISTERS, 0) \
	X(MLX5DV_REG_DMABUF_MR, mlx5dv_reg_dmabuf_mr, REGISTER, memory, REGISTERS, 0) \
	X(IBV_REG_DM_MR, ibv_reg_dm_mr, REGISTER, memory, REGISTERS, 0) \
	X(IBV_NULL_MR, ibv_alloc_null_mr, REGISTER, memory, REGISTERS, 0) \
	X(IBV_REREG_MR, ibv_rereg_mr, REGISTER, memory, REGISTERS | M_(replaces), 0) \
	X(IBV_IMPORT_MR, ibv_import_mr, OTHER_WORK, memory, REGISTERS, OPAQUE_) \
	X(IBV_ADVISE_MR, ibv_advise_mr, QUERY, control, C_(object) | C_(value), 0) \
	X(IBV_DEREG_MR, ibv_dereg_mr, CLOSE, control, C_(object), 0) \
	X(IBV_ALLOC_MW, ibv_alloc_mw, QUERY, control, C_(object) | C_(value) | C_(key), 0) \
	X(IBV_DEALLOC_MW, ibv_dealloc_mw, QUERY, control, C_(object) | C_(key), 0) \
	X(IBV_CREATE_CHANNEL, ibv_create_comp_channel, OPEN, open, OPENS, 0) \
	X(IBV_DESTROY_CHANNEL, ibv_destroy_comp_channel, CLOSE, control, C_(object), 0) \
	X(IBV_CREATE_CQ, ibv_create_cq, OPEN, open, MAKES_CQ, 0) \
	X(IBV_CREATE_CQ_EX, ibv_create_cq_ex, OPEN, open, MAKES_CQ | O_(fields), 0) \
	X(IBV_RESIZE_CQ, ibv_resize_cq, CONTROL, control, C_(object) | C_(value), 0) \
	X(IBV_DESTROY_CQ, ibv_destroy_cq, CLOSE, control, AWAITS_ACKS | C_(events) | C_(acked), 0) \
	X(IBV_CREATE_SRQ, ibv_create_srq, OPEN, open, MAKES_SRQ, 0) \
	X(IBV_CREATE_SRQ_EX, ibv_create_srq_ex, OPEN, open, MAKES_SRQ | O_(srqn) | O_(cq), 0) \
	X(IBV_MODIFY_SRQ, ibv_modify_srq, CONTROL, control, C_(object) | C_(value) | C_(limit), 0) \
	X(IBV_DESTROY_SRQ, ibv_destroy_srq, CLOSE, control, AWAITS_ACKS, 0) \
	X(IBV_CREATE_AH, ibv_create_ah, OPEN, path, ROUTES, 0) \
	X(IBV_DESTROY_AH, ibv_destroy_ah, CLOSE, control, C_(object), 0) \
	X(IBV_CREATE_QP, ibv_create_qp, OPEN, pair, USE_ALL, 0) \
	X(IBV_CREATE_QP_EX, ibv_create_qp_ex, OPEN, pair, USE_ALL, 0) \
	X(IBV_MODIFY_QP, ibv_modify_qp, MODIFY, path, ~T_(parent), 0) \
	X(IBV_SET_ECE, ibv_set_ece, CONTROL, control, C_(object) | C_(value) | C_(key), 0) \
	X(IBV_DESTROY_QP, ibv_destroy_qp, CLOSE, control, AWAITS_ACKS, 0) \
	X(IBV_ATTACH_MCAST, ibv_attach_mcast, COLLECTIVE, control, C_(object), OPAQUE_) \
	X(IBV_DETACH_MCAST, ibv_detach_mcast, QUERY, control, C_(object), 0) \
	X(BYPASS, bypass, BYPASS, notice, ~USE(notice, progressed), NOT_A_CALL)
/* clang-format on */
