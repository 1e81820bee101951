/* Every way to register memory. */
#include "interpose/verbs/readback.h"
#include "interpose/verbs/slots.h"
#include "runtime/exposure.h"
#include "runtime/readable.h"

/* How ibv_mr_init_attr of version 59 starts. */
struct registration {
	size_t length;
	int access;
	uint64_t comp_mask, iova;
	void *addr;
};

enum { HAS_IOVA = 1 << 0, HAS_ADDR = 1 << 1 };

/* Regions whose addresses on the wire are not those of the program. Most programs have none. */
static _Atomic unsigned displaced;

static bool is_displaced(const struct region_shadow *region)
{
	return !region->start || region->start != region->iova;
}

void *memory_locate(const struct ibv_context *context, const struct ibv_sge *element)
{
	const struct verbs_shadow *alias =
		atomic_load_explicit(&displaced, memory_order_relaxed)
			? verbs_shadow_by_key(key_of_lkey(context, element->lkey))
			: NULL;

	if (!alias)
		return (void *)element->addr;
	return alias->region.start
		       ? (void *)(alias->region.start + (element->addr - alias->region.iova))
		       : NULL;
}

static struct memory_record *begin(struct call_in_progress *call, struct caller caller,
				   enum call id, struct ibv_pd *pd, struct registration asked)
{
	struct memory_record *record = call_on_pd(call, caller, id, pd);

	record->parent = verbs_shadow_id(pd);
	record->buf = (uintptr_t)asked.addr;
	record->len = asked.length;
	record->iova = asked.access & IBV_ACCESS_ZERO_BASED ? 0 : asked.iova;
	record->rights = (unsigned)asked.access;
	call_publish(call);
	return record;
}

static struct ibv_mr *end(struct call_in_progress *call, struct ibv_mr *mr)
{
	struct memory_record *record = (struct memory_record *)call->record;
	struct verbs_shadow *shadow = call_created(call, mr), *alias;

	if (mr && shadow) {
		record->key = mr->rkey;
		record->lkey = mr->lkey;
		shadow->region =
			(struct region_shadow){(int)record->rights, record->iova, record->buf};
		/* A region of the whole address space starts at zero, and is host memory. */
		if (record->len != SIZE_MAX || record->head.call == CALL_IBV_NULL_MR) {
			alias = is_displaced(&shadow->region)
					? verbs_shadow_create(key_of_lkey(mr->context, mr->lkey),
							      mr, shadow->id)
					: NULL;
			if (alias)
				alias->region = shadow->region;
			displaced += alias != NULL;
		}
		if (record->rights & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ) &&
		    record->buf && record->len)
			exposure_begin(
				call->thread,
				&(struct exposed_region){
					shadow->id, record->parent, record->buf, record->len,
					record->iova,
					.readable = record->rights & IBV_ACCESS_REMOTE_READ,
					.writable = record->rights & IBV_ACCESS_REMOTE_WRITE});
	}
	call_leave(call);
	return mr;
}

static void withdraw(struct verbs_shadow *shadow, const struct ibv_mr *mr)
{
	struct verbs_shadow *alias = verbs_shadow_by_key(key_of_lkey(mr->context, mr->lkey));

	exposure_end(NULL, shadow->id);
	memory_forget(shadow->region.start, mr->length);
	if (alias && alias->id == shadow->id) {
		verbs_shadow_destroy(alias);
		displaced--;
	}
	verbs_shadow_destroy(shadow);
}

WRAP("1.1", struct ibv_mr *, ibv_reg_mr, struct ibv_pd *pd, void *addr, size_t length, int access)
{
	struct call_in_progress call;

	begin(&call, CALLER, CALL_IBV_REG_MR, pd,
	      (struct registration){length, access, 0, (uintptr_t)addr, addr});
	return end(&call, REAL(ibv_reg_mr)(pd, addr, length, readback_rights(access)));
}

WRAP("1.7", struct ibv_mr *, ibv_reg_mr_iova, struct ibv_pd *pd, void *addr, size_t length,
     uint64_t iova, int access)
{
	struct call_in_progress call;

	begin(&call, CALLER, CALL_IBV_REG_MR_IOVA, pd,
	      (struct registration){length, access, 0, iova, addr});
	return end(&call, REAL(ibv_reg_mr_iova)(pd, addr, length, iova, readback_rights(access)));
}

WRAP("1.8", struct ibv_mr *, ibv_reg_mr_iova2, struct ibv_pd *pd, void *addr, size_t length,
     uint64_t iova, unsigned access)
{
	struct call_in_progress call;

	begin(&call, CALLER, CALL_IBV_REG_MR_IOVA2, pd,
	      (struct registration){length, (int)access, 0, iova, addr});
	return end(&call, REAL(ibv_reg_mr_iova2)(pd, addr, length, iova,
						 (unsigned)readback_rights((int)access)));
}

WRAP("1.12", struct ibv_mr *, ibv_reg_dmabuf_mr, struct ibv_pd *pd, uint64_t offset, size_t length,
     uint64_t iova, int file, int access)
{
	struct call_in_progress call;

	begin(&call, CALLER, CALL_IBV_REG_DMABUF_MR, pd,
	      (struct registration){length, access, 0, iova, NULL});
	return end(&call, REAL(ibv_reg_dmabuf_mr)(pd, offset, length, iova, file,
						  readback_rights(access)));
}

WRAP_FROM("libmlx5.so.1", "MLX5_1.25", struct ibv_mr *, mlx5dv_reg_dmabuf_mr, struct ibv_pd *pd,
	  uint64_t offset, size_t length, uint64_t iova, int file, int access, int own_access)
{
	struct call_in_progress call;

	begin(&call, CALLER, CALL_MLX5DV_REG_DMABUF_MR, pd,
	      (struct registration){length, access, 0, iova, NULL});
	return end(&call, REAL(mlx5dv_reg_dmabuf_mr)(pd, offset, length, iova, file,
						     readback_rights(access), own_access));
}

WRAP("1.15", struct ibv_mr *, ibv_reg_mr_ex, struct ibv_pd *pd, struct registration *attr)
{
	struct registration asked = *attr;
	struct call_in_progress call;

	asked.addr = attr->comp_mask & HAS_ADDR ? attr->addr : NULL;
	asked.iova = attr->comp_mask & HAS_IOVA ? attr->iova : (uintptr_t)asked.addr;
	begin(&call, CALLER, CALL_IBV_REG_MR_EX, pd, asked);
	/* In place, since the structure goes on. */
	if (readback_rights(asked.access) != asked.access)
		attr->access = readback_rights(asked.access);

	struct ibv_mr *mr = REAL(ibv_reg_mr_ex)(pd, attr);

	if (attr->access != asked.access)
		attr->access = asked.access;
	return end(&call, mr);
}

WRAP("1.10", struct ibv_mr *, ibv_import_mr, struct ibv_pd *pd, uint32_t handle)
{
	struct call_in_progress call;

	begin(&call, CALLER, CALL_IBV_IMPORT_MR, pd, (struct registration){0});
	return end(&call, REAL(ibv_import_mr)(pd, handle));
}

WRAP("1.10", void, ibv_unimport_mr, struct ibv_mr *mr)
{
	struct verbs_shadow *shadow = verbs_shadow_of(mr);

	if (shadow)
		withdraw(shadow, mr);
	REAL(ibv_unimport_mr)(mr);
}

struct ibv_mr *slot_reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *memory, uint64_t offset,
			      size_t length, unsigned access)
{
	struct call_in_progress call;

	begin(&call, CALLER, CALL_IBV_REG_DM_MR, pd,
	      (struct registration){.length = length, .access = (int)access});
	return end(&call, device_of(pd->context)
				  ->extended.reg_dm_mr(pd, memory, offset, length,
						       (unsigned)readback_rights((int)access)));
}

struct ibv_mr *slot_alloc_null_mr(struct ibv_pd *pd)
{
	struct call_in_progress call;

	begin(&call, CALLER, CALL_IBV_NULL_MR, pd,
	      (struct registration){.length = SIZE_MAX, .access = IBV_ACCESS_LOCAL_WRITE});
	return end(&call, device_of(pd->context)->extended.alloc_null_mr(pd));
}

/* On the tape the region ends here, and a new one takes its place. */
WRAP("1.1", int, ibv_rereg_mr, struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr,
     size_t length, int access)
{
	struct verbs_shadow *old = verbs_shadow_of(mr);
	struct call_in_progress call;

	if (!old)
		return REAL(ibv_rereg_mr)(mr, flags, pd, addr, length, access);

	struct ibv_mr before = *mr;
	struct registration asked = {mr->length, old->region.rights, 0, old->region.iova,
				     (void *)old->region.start};

	if (flags & IBV_REREG_MR_CHANGE_TRANSLATION)
		asked = (struct registration){length, asked.access, 0, (uintptr_t)addr, addr};
	if (flags & IBV_REREG_MR_CHANGE_ACCESS)
		asked.access = access;
	begin(&call, CALLER, CALL_IBV_REREG_MR, flags & IBV_REREG_MR_CHANGE_PD ? pd : mr->pd, asked)
		->replaces = old->id;

	int result = REAL(ibv_rereg_mr)(mr, flags, pd, addr, length, readback_rights(access));

	if (!result)
		withdraw(old, &before);
	end(&call, result ? NULL : mr);
	return result;
}

WRAP("1.1", int, ibv_dereg_mr, struct ibv_mr *mr)
{
	struct verbs_shadow *shadow = verbs_shadow_of(mr);
	struct ibv_mr before = shadow ? *mr : (struct ibv_mr){0};
	struct thread *thread = shadow ? verbs_enter(CALLER, mr) : NULL;
	struct call_in_progress call;

	if (thread) {
		exposure_end(thread, shadow->id);
		thread_leave(thread);
	}
	call_on_object(&call, CALLER, CALL_IBV_DEREG_MR, mr);
	call_publish(&call);

	if (shadow)
		readback_before_deregistering(shadow->region.rights, mr->length);

	int result = REAL(ibv_dereg_mr)(mr);

	if (shadow && !result)
		withdraw(shadow, &before);
	return call_end_with(&call, result);
}

int slot_advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
		   struct ibv_sge *elements, uint32_t count)
{
	struct call_in_progress call;
	struct control_record *record = call_on_object(&call, CALLER, CALL_IBV_ADVISE_MR, pd);

	record->value = advice;
	call_publish(&call);
	return call_end_with(
		&call,
		device_of(pd->context)->extended.advise_mr(pd, advice, flags, elements, count));
}

struct ibv_mw *slot_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct call_in_progress call;
	struct control_record *record = call_on_object(&call, CALLER, CALL_IBV_ALLOC_MW, pd);

	readback_note_window();
	record->value = type;
	call_publish(&call);

	struct ibv_mw *window = device_of(pd->context)->ops.alloc_mw(pd, type);

	record->key = window ? window->rkey : 0;
	call_end_with(&call, window ? 0 : -1);
	return window;
}

int slot_dealloc_mw(struct ibv_mw *window)
{
	struct call_in_progress call;
	struct control_record *record =
		call_on_object(&call, CALLER, CALL_IBV_DEALLOC_MW, window->pd);

	record->key = window->rkey;
	call_publish(&call);
	return call_end_with(&call, device_of(window->context)->ops.dealloc_mw(window));
}

int slot_bind_mw(struct ibv_qp *qp, struct ibv_mw *window, struct ibv_mw_bind *bind)
{
	struct call_in_progress call;
	struct request_record *record = call_on_object(&call, CALLER, CALL_IBV_BIND_MW, qp);

	record->context = bind->wr_id;
	record->opcode = IBV_WR_BIND_MW;
	record->send_flags = bind->send_flags;
	record->addr = bind->bind_info.addr;
	record->len = bind->bind_info.length;
	call_publish(&call);

	const struct verbs_shadow *shadow = verbs_shadow_of(qp);
	struct ibv_mw_bind passed = *bind;

	/* Under --readback the provider knows nothing of sq_sig_all. */
	passed.send_flags |= shadow && shadow->qp.signals_all ? IBV_SEND_SIGNALED : 0;

	int result = device_of(qp->context)->ops.bind_mw(qp, window, &passed);

	record->key = window->rkey;
	return call_end_with(&call, result);
}
