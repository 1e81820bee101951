/*
 * libfabric's constants as they stand on a tape. Reading a tape must not need its headers; the shim
 * asserts that these agree with them.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* clang-format off */

/* name, bit: the same in capabilities, operations, completions and bindings */
#define OFI_COMMON_FLAGS(X) \
	X(MSG, 1) X(RMA, 2) X(TAGGED, 3) X(ATOMIC, 4) X(MULTICAST, 5) X(COLLECTIVE, 6) X(READ, 8) \
	X(WRITE, 9) X(RECV, 10) X(SEND, 11) X(REMOTE_READ, 12) X(REMOTE_WRITE, 13) \
	X(MULTI_RECV, 16) X(REMOTE_CQ_DATA, 17) X(MORE, 18) X(PEEK, 19) X(TRIGGER, 20) \
	X(FENCE, 21) X(COMPLETION, 24) X(INJECT, 25) X(INJECT_COMPLETE, 26) \
	X(TRANSMIT_COMPLETE, 27) X(DELIVERY_COMPLETE, 28) X(AFFINITY, 29) X(COMMIT_COMPLETE, 30) \
	X(MATCH_COMPLETE, 31) X(AV_USER_ID, 41) X(PEER, 43)
#define OFI_OPERATION_FLAGS(X) X(DISCARD, 58) X(CLAIM, 59)
#define OFI_BINDING_FLAGS(X) X(SELECTIVE_COMPLETION, 59)
#define OFI_CAPABILITIES(X) \
	X(HMEM, 47) X(RMA_PMEM, 49) X(SOURCE_ERR, 50) X(LOCAL_COMM, 51) X(REMOTE_COMM, 52) \
	X(SHARED_AV, 53) X(PROV_ATTR_ONLY, 54) X(NUMERICHOST, 55) X(RMA_EVENT, 56) X(SOURCE, 57) \
	X(NAMED_RX_CTX, 58) X(DIRECTED_RECV, 59)
#define OFI_MODES(X) \
	X(BUFFERED_RECV, 51) X(CONTEXT2, 52) X(RESTRICTED_COMP, 53) X(NOTIFY_FLAGS_ONLY, 54) \
	X(LOCAL_MR, 55) X(RX_CQ_DATA, 56) X(ASYNC_IOV, 57) X(MSG_PREFIX, 58) X(CONTEXT, 59)
#define OFI_ORDERS(X) \
	X(ORDER_RAR, 0) X(ORDER_RAW, 1) X(ORDER_RAS, 2) X(ORDER_WAR, 3) X(ORDER_WAW, 4) \
	X(ORDER_WAS, 5) X(ORDER_SAR, 6) X(ORDER_SAW, 7) X(ORDER_SAS, 8) X(ORDER_DATA, 16) \
	X(ORDER_RMA_RAR, 32) X(ORDER_RMA_RAW, 33) X(ORDER_RMA_WAR, 34) X(ORDER_RMA_WAW, 35) \
	X(ORDER_ATOMIC_RAR, 36) X(ORDER_ATOMIC_RAW, 37) X(ORDER_ATOMIC_WAR, 38) \
	X(ORDER_ATOMIC_WAW, 39)
#define OFI_MR_MODES(X) \
	X(MR_BASIC, 0) X(MR_SCALABLE, 1) X(MR_LOCAL, 2) X(MR_RAW, 3) X(MR_VIRT_ADDR, 4) \
	X(MR_ALLOCATED, 5) X(MR_PROV_KEY, 6) X(MR_MMU_NOTIFY, 7) X(MR_RMA_EVENT, 8) \
	X(MR_ENDPOINT, 9) X(MR_HMEM, 10) X(MR_COLLECTIVE, 11)
#define OFI_BITS(X) \
	OFI_COMMON_FLAGS(X) OFI_OPERATION_FLAGS(X) OFI_BINDING_FLAGS(X) OFI_CAPABILITIES(X) \
	OFI_MODES(X) OFI_ORDERS(X) OFI_MR_MODES(X)

/* name, value */
#define OFI_EP_TYPES(X) X(EP_UNSPEC, 0) X(EP_MSG, 1) X(EP_DGRAM, 2) X(EP_RDM, 3)
#define OFI_THREADINGS(X) \
	X(THREAD_UNSPEC, 0) X(THREAD_SAFE, 1) X(THREAD_FID, 2) X(THREAD_DOMAIN, 3) \
	X(THREAD_COMPLETION, 4) X(THREAD_ENDPOINT, 5)
#define OFI_PROGRESSES(X) X(PROGRESS_UNSPEC, 0) X(PROGRESS_AUTO, 1) X(PROGRESS_MANUAL, 2)
#define OFI_AV_TYPES(X) X(AV_UNSPEC, 0) X(AV_MAP, 1) X(AV_TABLE, 2)
#define OFI_CQ_FORMATS(X) \
	X(CQ_FORMAT_UNSPEC, 0) X(CQ_FORMAT_CONTEXT, 1) X(CQ_FORMAT_MSG, 2) X(CQ_FORMAT_DATA, 3) \
	X(CQ_FORMAT_TAGGED, 4)
#define OFI_WAITS(X) \
	X(WAIT_NONE, 0) X(WAIT_UNSPEC, 1) X(WAIT_SET, 2) X(WAIT_FD, 3) X(WAIT_MUTEX_COND, 4) \
	X(WAIT_YIELD, 5) X(WAIT_POLLFD, 6)
#define OFI_ADDR_FORMATS(X) \
	X(FORMAT_UNSPEC, 0) X(SOCKADDR, 1) X(SOCKADDR_IN, 2) X(SOCKADDR_IN6, 3) X(SOCKADDR_IB, 4) \
	X(ADDR_STR, 9) X(ADDR_PSMX2, 10) X(ADDR_IB_UD, 11) X(ADDR_EFA, 12) X(ADDR_PSMX3, 13) \
	X(ADDR_OPX, 14) X(ADDR_CXI, 15)
#define OFI_EVENTS(X) \
	X(NOTIFY, 0) X(CONNREQ, 1) X(CONNECTED, 2) X(SHUTDOWN, 3) X(MR_COMPLETE, 4) \
	X(AV_COMPLETE, 5) X(JOIN_COMPLETE, 6)
#define OFI_COMMANDS(X) \
	X(GETFIDFLAG, 0) X(SETFIDFLAG, 1) X(GETOPSFLAG, 2) X(SETOPSFLAG, 3) X(ALIAS, 4) \
	X(GETWAIT, 5) X(ENABLE, 6) X(BACKLOG, 7) X(GET_RAW_MR, 8) X(MAP_RAW_MR, 9) \
	X(UNMAP_KEY, 10) X(QUEUE_WORK, 11) X(CANCEL_WORK, 12) X(FLUSH_WORK, 13) X(REFRESH, 14) \
	X(DUP, 15) X(GETWAITOBJ, 16) X(GET_VAL, 17) X(SET_VAL, 18) X(EXPORT_FID, 19)
#define OFI_OPTIONS(X) \
	X(OPT_MIN_MULTI_RECV, 0) X(OPT_CM_DATA_SIZE, 1) X(OPT_BUFFERED_MIN, 2) \
	X(OPT_BUFFERED_LIMIT, 3) X(OPT_SEND_BUF_SIZE, 4) X(OPT_RECV_BUF_SIZE, 5) \
	X(OPT_TX_SIZE, 6) X(OPT_RX_SIZE, 7) X(OPT_FI_HMEM_P2P, 8)
#define OFI_DATATYPES(X) \
	X(INT8, 0) X(UINT8, 1) X(INT16, 2) X(UINT16, 3) X(INT32, 4) X(UINT32, 5) X(INT64, 6) \
	X(UINT64, 7) X(FLOAT, 8) X(DOUBLE, 9) X(FLOAT_COMPLEX, 10) X(DOUBLE_COMPLEX, 11) \
	X(LONG_DOUBLE, 12) X(LONG_DOUBLE_COMPLEX, 13) X(INT128, 14) X(UINT128, 15)
#define OFI_ATOMIC_OPS(X) \
	X(MIN, 0) X(MAX, 1) X(SUM, 2) X(PROD, 3) X(LOR, 4) X(LAND, 5) X(BOR, 6) X(BAND, 7) \
	X(LXOR, 8) X(BXOR, 9) X(ATOMIC_READ, 10) X(ATOMIC_WRITE, 11) X(CSWAP, 12) X(CSWAP_NE, 13) \
	X(CSWAP_LE, 14) X(CSWAP_LT, 15) X(CSWAP_GE, 16) X(CSWAP_GT, 17) X(MSWAP, 18)
#define OFI_ERRORS(X) \
	X(EOTHER, 256) X(ETOOSMALL, 257) X(EOPBADSTATE, 258) X(EAVAIL, 259) X(EBADFLAGS, 260) \
	X(ENOEQ, 261) X(EDOMAIN, 262) X(ENOCQ, 263) X(ECRC, 264) X(ETRUNC, 265) X(ENOKEY, 266) \
	X(ENOAV, 267) X(EOVERRUN, 268) X(ENORX, 269)
#define OFI_VALUES(X) \
	OFI_EP_TYPES(X) OFI_THREADINGS(X) OFI_PROGRESSES(X) OFI_AV_TYPES(X) OFI_CQ_FORMATS(X) \
	OFI_WAITS(X) OFI_ADDR_FORMATS(X) OFI_EVENTS(X) OFI_COMMANDS(X) OFI_OPTIONS(X) \
	OFI_DATATYPES(X) OFI_ATOMIC_OPS(X) OFI_ERRORS(X)

#define X(name, bit) static const uint64_t OFI_##name = UINT64_C(1) << (bit);
OFI_BITS(X)
#undef X

enum {
#define X(name, value) OFI_##name = (value),
	OFI_VALUES(X)
#undef X
};

/* clang-format on */

static inline uint64_t ofi_datatype_size(uint64_t datatype)
{
	static const uint8_t sizes[] = {1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16, 16, 32, 16, 16};

	return datatype < sizeof(sizes) ? sizes[datatype] : 1;
}

/* Whether a good completion only gives a multi-receive buffer back, and brings no message. */
static inline int ofi_only_releases(uint64_t flags, uint64_t len, uint64_t buf)
{
	return flags & OFI_MULTI_RECV && (!(flags & OFI_RECV) || (!len && !buf));
}

/* Whether an error entry is a delivery under FI_SOURCE_ERR, from a sender that the AV lacks. */
static inline int ofi_only_lacks_source(int64_t err, uint64_t flags)
{
	return (err == EADDRNOTAVAIL || err == -EADDRNOTAVAIL) &&
	       flags & (OFI_RECV | OFI_REMOTE_WRITE);
}

static inline int ofi_is_socket_format(uint64_t format)
{
	enum { SOCKADDR_IP = 17 }; /* from 2.0 on */

	return (format >= OFI_SOCKADDR && format <= OFI_SOCKADDR_IN6) || format == SOCKADDR_IP;
}

/* Whether a region is addressed by its virtual addresses, and not by offsets. */
static inline int ofi_virtual_addresses(uint64_t mr_mode)
{
	return (mr_mode & (OFI_MR_VIRT_ADDR | OFI_MR_BASIC)) != 0;
}

/* Whether the provider's own code takes data from a socket, and no adapter or peer places it. */
static inline int ofi_moves_data_itself(const char *provider)
{
	size_t core = strcspn(provider, ";");

	return core == 3 && (!strncmp(provider, "tcp", core) || !strncmp(provider, "udp", core) ||
			     !strncmp(provider, "net", core));
}

/* These take strings as the manual says. shm takes the strings themselves. */
static inline bool ofi_takes_names_by_pointer(const char *provider, uint64_t format)
{
	return format == OFI_ADDR_STR && !strncmp(provider, "psm", strlen("psm"));
}
