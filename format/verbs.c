#include "format/verbs.h"

#include "format/ofi.h"

#include <errno.h>

static uint64_t when(uint64_t condition, uint64_t flags)
{
	return condition ? flags : 0;
}

static void translate_request(struct request_record *request)
{
	bool receives = call_table[request->head.call].action == ACTION_RECEIVE;

	request->peer = PEER_ANY;
	request->flags =
		when(receives || request->send_flags & VERBS_SEND_SIGNALED, OFI_COMPLETION) |
		when(request->send_flags & VERBS_SEND_INLINE, OFI_INJECT) |
		when(request->send_flags & VERBS_SEND_FENCE, OFI_FENCE) |
		when(verbs_has_immediate(request->opcode), OFI_REMOTE_CQ_DATA);
}

static uint64_t flags_of_opcode(uint64_t opcode)
{
	switch (opcode) {
	case VERBS_WC_SEND:
		return OFI_MSG | OFI_SEND;
	case VERBS_WC_RDMA_WRITE:
		return OFI_RMA | OFI_WRITE;
	case VERBS_WC_RDMA_READ:
		return OFI_RMA | OFI_READ;
	case VERBS_WC_RECV:
		return OFI_MSG | OFI_RECV;
	case VERBS_WC_RECV_RDMA_WITH_IMM:
		return OFI_RMA | OFI_REMOTE_WRITE;
	default:
		return OFI_ATOMIC | OFI_READ;
	}
}

static uint64_t error_of_status(uint64_t status)
{
	switch (status) {
	case VERBS_WC_WR_FLUSH_ERR:
		return ECANCELED;
	case VERBS_WC_LOC_LEN_ERR:
		return EMSGSIZE;
	case VERBS_WC_LOC_PROT_ERR:
	case VERBS_WC_LOC_ACCESS_ERR:
	case VERBS_WC_REM_ACCESS_ERR:
		return EACCES;
	case VERBS_WC_RETRY_EXC_ERR:
		return ETIMEDOUT;
	case VERBS_WC_RNR_RETRY_EXC_ERR:
		return OFI_ENORX;
	default:
		return EIO;
	}
}

/* An entry with an error has no opcode. */
static void translate_completion(struct wc_record *entry)
{
	entry->peer = PEER_ANY;
	if (entry->status)
		entry->err = error_of_status(entry->status);
	else
		entry->flags = flags_of_opcode(entry->opcode) |
			       when(entry->wc_flags & VERBS_WC_WITH_IMM, OFI_REMOTE_CQ_DATA);
}

static bool is_failure(uint64_t event)
{
	return event <= VERBS_EVENT_QP_ACCESS_ERR || event == VERBS_EVENT_DEVICE_FATAL ||
	       event == VERBS_EVENT_PORT_ERR || event == VERBS_EVENT_SRQ_ERR ||
	       event == VERBS_EVENT_WQ_FATAL;
}

void verbs_translate(struct record *record)
{
	struct memory_record *memory = (struct memory_record *)record;
	struct async_record *event = (struct async_record *)record;

	switch (call_table[record->call].shape) {
	case SHAPE_request:
		translate_request((struct request_record *)record);
		break;
	case SHAPE_wc:
		translate_completion((struct wc_record *)record);
		break;
	case SHAPE_memory:
		memory->access =
			when(memory->rights & VERBS_ACCESS_REMOTE_READ, OFI_REMOTE_READ) |
			when(memory->rights & VERBS_ACCESS_REMOTE_WRITE, OFI_REMOTE_WRITE) |
			when(memory->rights & VERBS_ACCESS_REMOTE_ATOMIC, OFI_ATOMIC) |
			when(memory->rights & VERBS_ACCESS_LOCAL_WRITE, OFI_RECV | OFI_READ);
		break;
	case SHAPE_async:
		event->err = when(is_failure(event->type), EIO);
		break;
	default:
		break;
	}
}
