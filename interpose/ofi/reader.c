#include "interpose/ofi/reader.h"

#include "base/text.h"
#include "format/sums.h"
#include "interpose/next.h"
#include "runtime/system.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <sys/param.h>

enum { BUFFER_SIZE = 256 * 1024, MAX_BUFFERS = 8, MAX_UNREACHED = 64 };

/* After this long a wait naps, since the peer may need our CPU. */
#define SPINNING (200 * MICROSECOND)
#define NAP (50 * MICROSECOND)

/* One whose read was given up stays in flight, and stands for a peer that does not poll. */
struct buffer {
	struct fi_context2 context;
	unsigned char *bytes;
	struct fid_mr *mr;
	fi_addr_t peer;
	bool in_flight, failed;
};

struct reader {
	const struct shadow *domain;
	struct fid_ep *ep;
	struct fid_cq *cq;
	bool is_open;
	uint64_t piece;
	struct buffer buffers[MAX_BUFFERS];
	/* Peers for which no read was even accepted, plus one, by their low bits. */
	fi_addr_t unreached[MAX_UNREACHED];
};

static void *library_function(const char *name)
{
	return next_symbol(CALLER, "libfabric.so.1", name, "FABRIC_1.3");
}

/* The program's own endpoint may need the port or the name. */
static void leave_address_open(struct fi_info *info)
{
	static const char fixed[] = "fi_ns://", numbered[] = "fi_shm://";

	if (!info->src_addr)
		return;
	if (ofi_is_socket_format(info->addr_format)) {
		((struct sockaddr_in *)info->src_addr)->sin_port = 0;
	} else if (info->addr_format == FI_ADDR_STR &&
		   !strncmp(info->src_addr, fixed, strlen(fixed))) {
		char *name = strdup(phrase("%sfabtape%d", numbered, recorder.pid).text);

		free(info->src_addr);
		info->src_addr = name;
		info->src_addrlen = name ? strlen(name) + 1 : 0;
	}
}

struct fi_info *reader_info_make(const struct fi_info *info)
{
	struct fi_info *(*duplicate_info)(const struct fi_info *) = library_function("fi_dupinfo");
	bool fits = info->caps & FI_RMA && info->ep_attr && info->ep_attr->type == FI_EP_RDM &&
		    info->tx_attr && info->rx_attr;
	struct fi_info *own = fits && duplicate_info ? duplicate_info(info) : NULL;

	if (!own)
		return NULL;
	own->caps |= FI_READ;
	own->tx_attr->caps |= FI_RMA | FI_READ;
	own->tx_attr->op_flags = own->rx_attr->op_flags = 0;
	own->ep_attr->tx_ctx_cnt = own->ep_attr->rx_ctx_cnt = 1;
	leave_address_open(own);
	return own;
}

void reader_info_free(struct fi_info *info)
{
	void (*free_info)(struct fi_info *) = info ? library_function("fi_freeinfo") : NULL;

	if (free_info)
		free_info(info);
}

struct reader *reader_open(const struct shadow *av, struct fi_info *info)
{
	struct fid_domain *domain = (struct fid_domain *)av->inherited.domain->fid;
	struct reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return NULL;
	reader->domain = av->inherited.domain;
	reader->piece = MIN(BUFFER_SIZE, info->ep_attr->max_msg_size) / RANGE_LEAF * RANGE_LEAF;
	reader->is_open = reader->piece &&
			  !fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT},
				      &reader->cq, NULL) &&
			  !fi_endpoint(domain, info, &reader->ep, NULL) &&
			  !fi_ep_bind(reader->ep, av->fid, 0) &&
			  !fi_ep_bind(reader->ep, &reader->cq->fid, FI_TRANSMIT | FI_RECV) &&
			  !fi_enable(reader->ep);
	return reader;
}

void reader_close(struct reader *reader)
{
	if (reader->ep)
		fi_close(&reader->ep->fid);
	for (struct buffer *buffer = reader->buffers; buffer < reader->buffers + MAX_BUFFERS;
	     buffer++) {
		if (buffer->mr)
			fi_close(&buffer->mr->fid);
		/* A peer on this node may yet copy to it. */
		if (!buffer->in_flight)
			system_free(buffer->bytes, BUFFER_SIZE);
	}
	if (reader->cq)
		fi_close(&reader->cq->fid);
	free(reader);
}

static bool register_buffer(const struct reader *reader, struct buffer *buffer)
{
	/* Far from those that programs ask for, and from the faults'. */
	static _Atomic uint32_t next_key = UINT32_MAX / 4 * 3;
	const struct shadow *domain = reader->domain;

	if (buffer->mr || !(domain->inherited.mr_mode & (OFI_MR_LOCAL | OFI_MR_BASIC)))
		return true;
	if (domain->real.mr->reg(domain->fid, buffer->bytes, BUFFER_SIZE, FI_READ, 0, next_key++, 0,
				 &buffer->mr, NULL))
		return false;
	return !(domain->inherited.mr_mode & OFI_MR_ENDPOINT) ||
	       (!fi_mr_bind(buffer->mr, &reader->ep->fid, 0) && !fi_mr_enable(buffer->mr));
}

static void reap(struct reader *reader)
{
	ROOMY(struct fi_cq_err_entry) entry = {0};
	ssize_t result = fi_cq_read(reader->cq, &entry, 1);

	if (result != 1 &&
	    (result != -FI_EAVAIL || fi_cq_readerr(reader->cq, &entry.value, 0) <= 0))
		return;
	for (struct buffer *buffer = reader->buffers; buffer < reader->buffers + MAX_BUFFERS;
	     buffer++) {
		if (entry.value.op_context == &buffer->context) {
			buffer->in_flight = false;
			buffer->failed = result != 1;
		}
	}
}

/* NULL while the peer owes an answer, or too many do. */
static struct buffer *buffer_for(struct reader *reader, fi_addr_t peer)
{
	struct buffer *found = NULL;

	reap(reader);
	for (struct buffer *buffer = reader->buffers + MAX_BUFFERS; buffer-- > reader->buffers;) {
		if (buffer->in_flight && buffer->peer == peer)
			return NULL;
		found = buffer->in_flight ? found : buffer;
	}
	if (found && !found->bytes)
		found->bytes = system_allocate(BUFFER_SIZE);
	return found && found->bytes && register_buffer(reader, found) ? found : NULL;
}

/* False once the time is up. */
static bool wait_on(struct reader *reader, const struct reading_back *request, int64_t start)
{
	int64_t waited = time_now() - start;

	request->drive(request->endpoint);
	if (waited > SPINNING)
		time_sleep(NAP);
	reap(reader);
	return waited < READER_PATIENCE;
}

static const unsigned char *read_piece(struct reader *reader, const struct reading_back *request,
				       uint64_t offset, uint64_t len)
{
	struct buffer *buffer = buffer_for(reader, request->peer);
	fi_addr_t *unreached = &reader->unreached[request->peer % MAX_UNREACHED];
	int64_t start = time_now();
	ssize_t result;

	if (!buffer)
		return NULL;
	do
		result = fi_read(reader->ep, buffer->bytes, len,
				 buffer->mr ? fi_mr_desc(buffer->mr) : NULL, request->peer,
				 request->addr + offset, request->key, &buffer->context);
	while (result == -FI_EAGAIN && *unreached != request->peer + 1 &&
	       wait_on(reader, request, start));
	*unreached = result == -FI_EAGAIN ? request->peer + 1 : 0;
	buffer->peer = request->peer;
	buffer->in_flight = !result;
	for (start = time_now(); buffer->in_flight && wait_on(reader, request, start);)
		;
	return result || buffer->in_flight || buffer->failed ? NULL : buffer->bytes;
}

bool reader_sum(struct reader *reader, const struct reading_back *request, uint32_t *blocks)
{
	memset(blocks, 0, range_block_count(request->addr, request->len) * sizeof(*blocks));
	for (uint64_t done = 0, len; reader->is_open && done < request->len; done += len) {
		len = request->len - done;
		if (len > reader->piece)
			len = reader->piece - (request->addr + done) % RANGE_LEAF;

		struct iovec piece = {(void *)read_piece(reader, request, done, len), len};

		if (!piece.iov_base)
			return false;
		range_add(request->addr, request->len, done,
			  &(struct payload){.segments = &piece, .count = 1, .len = len}, blocks);
	}
	return reader->is_open;
}
