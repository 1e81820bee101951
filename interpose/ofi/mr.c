/* Memory registration. */
#include "format/sums.h"
#include "interpose/ofi/call.h"
#include "runtime/device_memory.h"
#include "runtime/exposure.h"
#include "runtime/readable.h"

/* FI_MR_DMABUF, from 1.20 on: the vector is one of these. */
#define REGISTERS_DMABUF (UINT64_C(1) << 40)

struct dmabuf {
	int file;
	uint64_t offset;
	size_t len;
	char *base;
};

static struct iovec piece_of(const struct fi_mr_attr *attr, uint64_t flags, size_t index)
{
	const struct dmabuf *dmabuf = (const struct dmabuf *)attr->mr_iov + index;

	return flags & REGISTERS_DMABUF
		       ? (struct iovec){(void *)((uintptr_t)dmabuf->base + dmabuf->offset),
					dmabuf->len}
		       : attr->mr_iov[index];
}

static struct region_record *begin(struct call_in_progress *call, struct caller caller,
				   enum call id, const struct shadow *domain,
				   const struct fi_mr_attr *attr, uint64_t flags)
{
	struct region_record *record = call_begin(call, caller, id, NULL);
	size_t count = attr->mr_iov ? attr->iov_count : 0;

	record->parent = domain->id;
	record->buf = count ? (uintptr_t)piece_of(attr, flags, 0).iov_base : 0;
	if (count > 1 && count <= MAX_SEGMENTS)
		record->segments = record_extend(&record->head, count * sizeof(struct iovec));
	for (size_t i = 0; i < count && i < MAX_SEGMENTS; i++) {
		record->len += piece_of(attr, flags, i).iov_len;
		if (record->segments)
			((struct iovec *)record_space(record, record->segments))[i] =
				piece_of(attr, flags, i);
	}
	record->access = attr->access;
	record->offset = attr->offset;
	record->requested_key = attr->requested_key;
	record->flags = flags;
	call_publish(call);
	return record;
}

static void note_device_memory(const struct region_record *record)
{
	struct bytes pieces = record_bytes(record, record->segments);

	if (!pieces.size)
		device_memory_add(record->object, record->buf, record->len);
	for (size_t i = 0; i < pieces.size / sizeof(struct iovec); i++) {
		const struct iovec *piece = (const struct iovec *)pieces.data + i;

		device_memory_add(record->object, (uintptr_t)piece->iov_base, piece->iov_len);
	}
}

static int end(struct call_in_progress *call, struct region_record *record,
	       const struct shadow *domain, int result, struct fid_mr **mr)
{
	struct shadow *made = call_opened(call, result, mr, OBJECT_REGION, domain);

	if (made)
		record->key = (*mr)->key;
	call_returned(call, result);
	if (made && (record->iface != FI_HMEM_SYSTEM || record->flags & REGISTERS_DMABUF))
		note_device_memory(record);
	else if (made && record->access & (FI_REMOTE_WRITE | FI_REMOTE_READ) && record->len &&
		 !record->segments)
		exposure_begin(
			call->thread,
			&(struct exposed_region){
				made->id, domain->id, record->buf, record->len,
				ofi_virtual_addresses(domain->inherited.mr_mode) ? record->buf : 0,
				.readable = record->access & FI_REMOTE_READ,
				.writable = record->access & FI_REMOTE_WRITE,
				.counted = domain->writes_were_counted});
	call_leave(call);
	return result;
}

/* What peers may write, their recorders may read back. */
static uint64_t access_to_grant(const struct call_in_progress *call, uint64_t access)
{
	return call->thread && recorder.options.readback && access & FI_REMOTE_WRITE
		       ? access | FI_REMOTE_READ
		       : access;
}

static int wrap_reg(struct fid *fid, const void *buf, size_t len, uint64_t access, uint64_t offset,
		    uint64_t key, uint64_t flags, struct fid_mr **mr, void *context)
{
	struct shadow *domain = shadow_of(fid);
	struct fi_mr_attr attr = {.mr_iov = &(struct iovec){(void *)buf, len},
				  .iov_count = 1,
				  .access = access,
				  .offset = offset,
				  .requested_key = key};
	struct call_in_progress call;
	struct region_record *record = begin(&call, CALLER, CALL_MR_REG, domain, &attr, flags);

	access = access_to_grant(&call, access);
	return end(&call, record, domain,
		   domain->real.mr->reg(fid, buf, len, access, offset, key, flags, mr, context),
		   mr);
}

static int wrap_regv(struct fid *fid, const struct iovec *iov, size_t count, uint64_t access,
		     uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **mr,
		     void *context)
{
	struct shadow *domain = shadow_of(fid);
	struct fi_mr_attr attr = {.mr_iov = iov,
				  .iov_count = count,
				  .access = access,
				  .offset = offset,
				  .requested_key = key};
	struct call_in_progress call;
	struct region_record *record = begin(&call, CALLER, CALL_MR_REGV, domain, &attr, flags);

	access = access_to_grant(&call, access);
	return end(&call, record, domain,
		   domain->real.mr->regv(fid, iov, count, access, offset, key, flags, mr, context),
		   mr);
}

static int wrap_regattr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
			struct fid_mr **mr)
{
	static const struct fi_mr_attr none;
	struct shadow *domain = shadow_of(fid);
	struct call_in_progress call;
	struct region_record *record =
		begin(&call, CALLER, CALL_MR_REGATTR, domain, attr ? attr : &none, flags);

	/* Without FI_HMEM the field is ignored, and older programs' attributes end before it. */
	if (attr && domain->inherited.has_hmem)
		record->iface = attr->iface;

	/* The size of the attributes depends on the program's version, so they are copied with
	 * room. */
	union {
		struct fi_mr_attr attr;
		char room[2 * sizeof(struct fi_mr_attr) + 64];
	} copy;

	if (attr && access_to_grant(&call, attr->access) != attr->access &&
	    memory_copy_safely(&copy, (uintptr_t)attr, sizeof(copy)) >=
		    offsetof(struct fi_mr_attr, context)) {
		copy.attr.access |= FI_REMOTE_READ;
		attr = &copy.attr;
	}
	return end(&call, record, domain, domain->real.mr->regattr(fid, attr, flags, mr), mr);
}

const struct fi_ops_mr mr_wrappers = {
	.size = sizeof(struct fi_ops_mr),
	.reg = wrap_reg,
	.regv = wrap_regv,
	.regattr = wrap_regattr,
};
