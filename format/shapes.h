/*
 * The shapes of records: each is a list of fields, and each field has a role.
 *
 * A field is one 64-bit word. Tapes name their fields, so fields may be added or moved, but a name
 * keeps its meaning for ever.
 */
#pragma once

/* clang-format off */

/* role, its name on tape, coding: n is a difference, s a checksum, b a string of bytes */
#define ROLES(X) \
	X(NUMBER, number, 'n') X(HEX, hex, 'n') X(RESULT, result, 'n') X(SITE, site, 'n') \
	X(SPAN, span, 'n') X(OBJECT, object, 'n') X(BUFFER, buffer, 'n') X(LENGTH, length, 'n') \
	X(PEER, peer, 'n') X(KEY, key, 'n') X(CONTEXT, context, 'n') X(ERROR, error, 'n') \
	X(VERSION, version, 'n') X(FLAGS, flags, 'n') X(CAPS, caps, 'n') X(MODE, mode, 'n') \
	X(BINDING, binding, 'n') X(ORDER, order, 'n') X(MR_MODE, mr_mode, 'n') \
	X(EP_TYPE, ep_type, 'n') X(THREADING, threading, 'n') X(PROGRESS, progress, 'n') \
	X(AV_TYPE, av_type, 'n') X(CQ_FORMAT, cq_format, 'n') X(WAIT, wait, 'n') \
	X(ADDR_FORMAT, addr_format, 'n') X(EVENT, event, 'n') X(COMMAND, command, 'n') \
	X(OPTION, option, 'n') X(DATATYPE, datatype, 'n') X(ATOMIC_OP, atomic_op, 'n') \
	X(ENDING, ending, 'n') X(SUM, sum, 's') X(TEXT, text, 'b') X(NAME, name, 'b') \
	X(WORDS, words, 'b') X(SUMS, sums, 'b') X(BYTES, bytes, 'b') X(GIDS, gids, 'b') \
	X(WR_OPCODE, wr_opcode, 'n') X(SEND_FLAGS, send_flags, 'n') X(WC_OPCODE, wc_opcode, 'n') \
	X(WC_STATUS, wc_status, 'n') X(WC_FLAGS, wc_flags, 'n') X(CQ_FIELDS, cq_fields, 'n') \
	X(QP_TYPE, qp_type, 'n') X(QP_STATE, qp_state, 'n') X(QP_MASK, qp_mask, 'n') \
	X(RIGHTS, rights, 'n') X(MTU, mtu, 'n') X(PORT_STATE, port_state, 'n') \
	X(LINK_LAYER, link_layer, 'n') X(ASYNC_EVENT, async_event, 'n') \
	X(CM_EVENT, cm_event, 'n') X(PORT_SPACE, port_space, 'n') X(STAGE, stage, 'n')

#define SHAPES(X) \
	X(process) X(setting) X(module) X(stack) X(end) X(signal) X(notice) X(payload) X(info) X(getinfo) \
	X(open) X(region) X(control) X(address) X(post) X(poll) X(completion) X(event) X(look) \
	X(inspection) X(source) X(site) X(usage) X(sample) X(answer) X(overlap) X(backtrace) X(range) \
	X(device) X(port) X(memory) X(pair) X(path) X(request) X(wc) X(async) X(cm)

/* Every record starts with these, after its time. */
#define FIELDS_head(F, s) \
	F(s, result, RESULT) F(s, site, SITE) F(s, repeats, NUMBER) F(s, span, SPAN)

#define FIELDS_process(F, s) \
	F(s, pid, NUMBER) F(s, parent, NUMBER) F(s, rank, NUMBER) F(s, identity, HEX) \
	F(s, host, TEXT) F(s, boot, TEXT) F(s, network, NUMBER) F(s, command, TEXT) \
	F(s, recorder, TEXT) F(s, clock, TEXT) F(s, wall_time, NUMBER) \
	F(s, ticks_per_second, NUMBER) F(s, cpus_allowed, NUMBER) F(s, cpus_online, NUMBER) \
	F(s, memlock_limit, NUMBER) F(s, file_limit, NUMBER) F(s, forked, NUMBER) \
	F(s, true_stacks, NUMBER)

#define FIELDS_setting(F, s) F(s, name, TEXT) F(s, value, TEXT)

#define FIELDS_module(F, s) F(s, id, NUMBER) F(s, path, TEXT) F(s, build_id, BYTES)

#define FIELDS_stack(F, s) F(s, id, NUMBER) F(s, frames, WORDS)

#define FIELDS_site(F, s) \
	F(s, id, NUMBER) F(s, text, TEXT) F(s, place, TEXT) F(s, runtime, TEXT) F(s, entry, TEXT) \
	F(s, caller, TEXT) F(s, lack, NUMBER) F(s, in_library, NUMBER)

/* Its site is the stack that this thread had, as seen from outside. */
#define FIELDS_backtrace(F, s) F(s, tid, NUMBER) F(s, is_main, NUMBER)

/* `sender`, `addr`, `thread` and the site tell of a crash. */
#define FIELDS_end(F, s) \
	F(s, how, ENDING) F(s, status, NUMBER) F(s, busy, NUMBER) F(s, stopped_by, NUMBER) \
	F(s, sender, NUMBER) F(s, addr, BUFFER) F(s, thread, NUMBER) F(s, stores_alone, NUMBER) \
	F(s, abort, NUMBER)

#define FIELDS_signal(F, s) F(s, number, NUMBER)

/*
 * A pause under --hang-after has the tick of its thread's last progress. A bypass that is scoped
 * covers its object, or without one only objects that are not on the tape.
 */
#define FIELDS_notice(F, s) F(s, text, TEXT) F(s, progressed, NUMBER) F(s, is_scoped, NUMBER) F(s, object, OBJECT)

#define FIELDS_payload(F, s) F(s, offset, NUMBER) F(s, bytes, BYTES)

#define FIELDS_info(F, s) \
	F(s, provider, TEXT) F(s, fabric, TEXT) F(s, domain, TEXT) F(s, provider_version, VERSION) \
	F(s, caps, CAPS) F(s, mode, MODE) F(s, ep_type, EP_TYPE) F(s, addr_format, ADDR_FORMAT) \
	F(s, src_addr, NAME) F(s, dest_addr, NAME) F(s, handle, HEX) F(s, protocol, NUMBER) \
	F(s, max_msg_size, LENGTH) F(s, msg_prefix_size, LENGTH) F(s, max_order_raw_size, LENGTH) \
	F(s, max_order_war_size, LENGTH) F(s, max_order_waw_size, LENGTH) \
	F(s, mem_tag_format, HEX) F(s, tx_ctx_cnt, NUMBER) F(s, rx_ctx_cnt, NUMBER) \
	F(s, tx_caps, CAPS) F(s, tx_mode, MODE) F(s, tx_op_flags, FLAGS) F(s, tx_msg_order, ORDER) \
	F(s, inject_size, LENGTH) F(s, tx_size, NUMBER) F(s, tx_iov_limit, NUMBER) \
	F(s, rma_iov_limit, NUMBER) F(s, rx_caps, CAPS) F(s, rx_mode, MODE) \
	F(s, rx_op_flags, FLAGS) F(s, rx_msg_order, ORDER) F(s, rx_size, NUMBER) \
	F(s, rx_iov_limit, NUMBER) F(s, threading, THREADING) F(s, control_progress, PROGRESS) \
	F(s, data_progress, PROGRESS) F(s, resource_mgmt, NUMBER) F(s, av_type, AV_TYPE) \
	F(s, mr_mode, MR_MODE) F(s, mr_key_size, NUMBER) F(s, cq_data_size, NUMBER) \
	F(s, ep_cnt, NUMBER) F(s, max_ep_tx_ctx, NUMBER) F(s, max_ep_rx_ctx, NUMBER) \
	F(s, tx_comp_order, ORDER) F(s, rx_comp_order, ORDER) F(s, domain_caps, CAPS) \
	F(s, tclass, NUMBER) F(s, domain_tclass, NUMBER) F(s, auth_key_size, LENGTH)

#define FIELDS_getinfo(F, s) \
	F(s, version, VERSION) F(s, library, VERSION) F(s, node, TEXT) F(s, service, TEXT) \
	F(s, flags, CAPS) F(s, offers, NUMBER)

#define FIELDS_open(F, s) \
	F(s, object, OBJECT) F(s, parent, OBJECT) F(s, provider, TEXT) F(s, version, VERSION) \
	F(s, library, VERSION) F(s, flags, FLAGS) F(s, size, NUMBER) F(s, format, CQ_FORMAT) \
	F(s, av_type, AV_TYPE) F(s, rx_ctx_bits, NUMBER) F(s, wait, WAIT) F(s, wait_set, OBJECT) \
	F(s, index, NUMBER) F(s, caps, CAPS) F(s, op_flags, FLAGS) F(s, order, ORDER) \
	F(s, fields, CQ_FIELDS) F(s, max_sge, NUMBER) F(s, comp_vector, NUMBER) \
	F(s, srqn, HEX) F(s, cq, OBJECT)

#define FIELDS_region(F, s) \
	F(s, object, OBJECT) F(s, parent, OBJECT) F(s, buf, BUFFER) F(s, len, LENGTH) \
	F(s, access, FLAGS) F(s, offset, NUMBER) F(s, requested_key, KEY) F(s, flags, CAPS) \
	F(s, key, KEY) F(s, iface, NUMBER) F(s, segments, WORDS)

#define FIELDS_control(F, s) \
	F(s, object, OBJECT) F(s, other, OBJECT) F(s, flags, BINDING) F(s, command, COMMAND) \
	F(s, option, OPTION) F(s, value, NUMBER) F(s, context, CONTEXT) F(s, key, KEY) \
	F(s, name, TEXT) F(s, limit, NUMBER) F(s, events, NUMBER) F(s, acked, NUMBER) \
	F(s, async_events, NUMBER) F(s, async_acked, NUMBER) F(s, size, LENGTH)

#define FIELDS_address(F, s) \
	F(s, object, OBJECT) F(s, peer, PEER) F(s, name, NAME) F(s, addr_format, ADDR_FORMAT) \
	F(s, flags, FLAGS) F(s, index, NUMBER) F(s, paramlen, LENGTH) F(s, handle, HEX)

#define FIELDS_post(F, s) \
	F(s, object, OBJECT) F(s, buf, BUFFER) F(s, len, LENGTH) F(s, context, CONTEXT) \
	F(s, sum, SUM) F(s, peer, PEER) F(s, flags, FLAGS) F(s, tag, HEX) F(s, ignore, HEX) \
	F(s, data, HEX) F(s, addr, BUFFER) F(s, key, KEY) F(s, datatype, DATATYPE) \
	F(s, op, ATOMIC_OP) F(s, label, HEX) F(s, segments, WORDS) F(s, targets, WORDS) \
	F(s, blocks, SUMS) F(s, ticket, NUMBER)

#define FIELDS_poll(F, s) \
	F(s, object, OBJECT) F(s, count, NUMBER) F(s, timeout, NUMBER) F(s, value, NUMBER)

#define FIELDS_completion(F, s) \
	F(s, object, OBJECT) F(s, context, CONTEXT) F(s, sum, SUM) F(s, flags, FLAGS) \
	F(s, len, LENGTH) F(s, buf, BUFFER) F(s, data, HEX) F(s, tag, HEX) F(s, peer, PEER) \
	F(s, summed, LENGTH) F(s, index, NUMBER) F(s, count, NUMBER) F(s, blocks, SUMS) \
	F(s, source_sum, SUM) F(s, err, ERROR) F(s, olen, LENGTH) F(s, prov_errno, NUMBER)

#define FIELDS_event(F, s) \
	F(s, object, OBJECT) F(s, event, EVENT) F(s, other, OBJECT) F(s, handle, HEX) \
	F(s, data, HEX) F(s, flags, FLAGS) F(s, err, ERROR) F(s, prov_errno, NUMBER)

#define FIELDS_look(F, s) \
	F(s, object, OBJECT) F(s, id, NUMBER) F(s, round, NUMBER) F(s, addr, BUFFER) \
	F(s, len, LENGTH) F(s, position, NUMBER) F(s, blocks, SUMS)

/* Sums of remote memory: of a region, or of what the post with that ticket wrote or read. */
#define FIELDS_range(F, s) \
	F(s, object, OBJECT) F(s, occasion, NUMBER) F(s, ticket, NUMBER) F(s, addr, BUFFER) \
	F(s, len, LENGTH) F(s, sum, SUM) F(s, blocks, SUMS) F(s, unsure, NUMBER) F(s, edge, BUFFER) \
	F(s, cuts, BYTES)

#define FIELDS_inspection(F, s) \
	F(s, label, HEX) F(s, len, LENGTH) F(s, wrong, NUMBER) F(s, offset, NUMBER) \
	F(s, found, HEX) F(s, purpose, NUMBER) F(s, buf, BUFFER) F(s, flag, HEX)

/* Of a transmit whose completion is awaited in that CQ. The state is an enum source_state. */
#define FIELDS_source(F, s) \
	F(s, object, OBJECT) F(s, context, CONTEXT) F(s, buf, BUFFER) F(s, state, NUMBER)

/* In microseconds, for the window that ends with the record. */
#define FIELDS_usage(F, s) \
	F(s, window, NUMBER) F(s, ran, NUMBER) F(s, kept_waiting, NUMBER) F(s, summing, NUMBER)

/* On CLOCK_MONOTONIC: a counter's growth, or else the runnable tasks and the CPUs' use in percent. */
#define FIELDS_sample(F, s) \
	F(s, from, NUMBER) F(s, until, NUMBER) F(s, counter, TEXT) F(s, value, NUMBER) F(s, busy, NUMBER)

#define FIELDS_answer(F, s) \
	F(s, kind, NUMBER) F(s, library, VERSION) F(s, change, TEXT) F(s, providers, TEXT)

#define FIELDS_overlap(F, s) \
	F(s, object, OBJECT) F(s, other_thread, NUMBER) F(s, threading, THREADING)

/* The shapes of verbs. One that starts with another's fields can be read as that one. */
#define FIELDS_device(F, s) \
	F(s, object, OBJECT) F(s, parent, OBJECT) F(s, name, TEXT) F(s, firmware, TEXT) \
	F(s, vendor, HEX) F(s, part, NUMBER) F(s, ports, NUMBER) F(s, max_qp, NUMBER) \
	F(s, max_qp_wr, NUMBER) F(s, max_sge, NUMBER) F(s, max_cqe, NUMBER) F(s, max_srq_wr, NUMBER) \
	F(s, max_mr_size, HEX) F(s, max_qp_rd_atom, NUMBER) F(s, max_qp_init_rd_atom, NUMBER) \
	F(s, max_srq_sge, NUMBER) F(s, comp_vectors, NUMBER)

#define FIELDS_port(F, s) \
	F(s, object, OBJECT) F(s, port, NUMBER) F(s, state, PORT_STATE) \
	F(s, link_layer, LINK_LAYER) F(s, lid, NUMBER) F(s, lmc, NUMBER) F(s, active_mtu, MTU) \
	F(s, active_width, NUMBER) F(s, active_speed, NUMBER) F(s, gids, GIDS) \
	F(s, gid_tbl_len, NUMBER) F(s, pkey_tbl_len, NUMBER) F(s, subnet, HEX)

#define FIELDS_memory(F, s) \
	FIELDS_region(F, s) F(s, iova, BUFFER) F(s, lkey, KEY) F(s, rights, RIGHTS) \
	F(s, replaces, OBJECT)

#define FIELDS_pair(F, s) \
	F(s, object, OBJECT) F(s, parent, OBJECT) F(s, type, QP_TYPE) F(s, qpn, HEX) \
	F(s, send_cq, OBJECT) F(s, recv_cq, OBJECT) F(s, srq, OBJECT) F(s, sq_sig_all, NUMBER) \
	F(s, max_send_wr, NUMBER) F(s, max_recv_wr, NUMBER) F(s, max_send_sge, NUMBER) \
	F(s, max_recv_sge, NUMBER) F(s, max_inline_data, LENGTH) F(s, send_ops, HEX)

#define FIELDS_path(F, s) \
	F(s, object, OBJECT) F(s, parent, OBJECT) F(s, port, NUMBER) F(s, dlid, NUMBER) \
	F(s, sl, NUMBER) F(s, is_global, NUMBER) F(s, dgid, GIDS) F(s, sgid_index, NUMBER) \
	F(s, sgid, GIDS) F(s, hop_limit, NUMBER) F(s, traffic_class, NUMBER) F(s, mask, QP_MASK) \
	F(s, state, QP_STATE) F(s, rights, RIGHTS) F(s, pkey_index, NUMBER) F(s, qkey, HEX) \
	F(s, path_mtu, MTU) F(s, dest_qp, HEX) F(s, rq_psn, HEX) F(s, sq_psn, HEX) \
	F(s, max_rd_atomic, NUMBER) F(s, max_dest_rd_atomic, NUMBER) F(s, min_rnr_timer, NUMBER) \
	F(s, timeout, NUMBER) F(s, retry_cnt, NUMBER) F(s, rnr_retry, NUMBER) F(s, pkey, HEX)

#define FIELDS_request(F, s) \
	FIELDS_post(F, s) F(s, opcode, WR_OPCODE) F(s, send_flags, SEND_FLAGS) F(s, lkey, KEY) \
	F(s, index, NUMBER) F(s, count, NUMBER) F(s, ah, OBJECT) F(s, qpn, HEX) F(s, qkey, HEX)

#define FIELDS_wc(F, s) \
	FIELDS_completion(F, s) F(s, qp, OBJECT) F(s, opcode, WC_OPCODE) F(s, status, WC_STATUS) \
	F(s, wc_flags, WC_FLAGS) F(s, src_qp, HEX)

#define FIELDS_async(F, s) FIELDS_event(F, s) F(s, type, ASYNC_EVENT) F(s, port, NUMBER)

/* Of librdmacm. An event has its channel and its id where an `event` has `object` and `other`. */
#define FIELDS_cm(F, s) \
	F(s, object, OBJECT) F(s, event, CM_EVENT) F(s, id, OBJECT) F(s, listener, OBJECT) \
	F(s, stage, STAGE) F(s, status, NUMBER) F(s, channel, OBJECT) F(s, port_space, PORT_SPACE) \
	F(s, node, TEXT) F(s, service, TEXT) F(s, passive, NUMBER) F(s, src, NAME) F(s, dst, NAME) \
	F(s, timeout, NUMBER) F(s, backlog, NUMBER) F(s, level, NUMBER) F(s, option, NUMBER) \
	F(s, device, OBJECT) F(s, pd_device, OBJECT) F(s, qp, OBJECT) F(s, has_param, NUMBER) \
	F(s, responder_resources, NUMBER) F(s, initiator_depth, NUMBER) F(s, retry_count, NUMBER) \
	F(s, rnr_retry_count, NUMBER) F(s, private_data_len, LENGTH)
/* clang-format on */
