/* What every object can do: close, bind and control. */
#include "interpose/hooks.h"
#include "interpose/ofi/call.h"
#include "interpose/ofi/counted.h"
#include "interpose/ofi/hook.h"
#include "interpose/ofi/misbehave.h"
#include "interpose/ofi/readback.h"
#include "interpose/ofi/transfer.h"
#include "runtime/device_memory.h"
#include "runtime/exposure.h"
#include "runtime/site.h"

static void forget_operations(const struct shadow *endpoint)
{
	const struct inherited *inherited = &endpoint->inherited;

	for (enum direction direction = TRANSMIT; direction <= RECEIVE; direction++)
		if (inherited->cq[direction])
			pending_table_drop_owner(&inherited->cq[direction]->pending, endpoint->id);
	if (endpoint->shared_receives)
		pending_table_drop_owner(&inherited->domain->pending, endpoint->id);
}

static void record_close(struct call_in_progress *call, struct caller caller,
			 const struct release *release)
{
	bool on_tape = release->id && !(release->last && hook_holds_back(release->last));
	struct thread *thread = on_tape ? thread_enter(caller) : NULL;

	if (release->last && release->last->kind == OBJECT_REGION)
		exposure_end(thread, release->id);

	struct control_record *record =
		call_start(call, thread, release->opens_left ? CALL_CLOSE_SHARED : CALL_CLOSE,
			   thread ? site_of(thread, caller) : 0);

	record->object = release->id;
	record->value = release->opens_left;
	call_publish(call);
}

static int wrap_close(struct fid *fid)
{
	bool by_provider = is_library_code(CALLER.address) || (this_thread && this_thread->inside);
	struct release release = shadow_release(fid, by_provider);
	struct shadow *shadow = release.last;
	struct call_in_progress call;

	record_close(&call, CALLER, &release);
	if (shadow && recorder.options.readback)
		readback_forget(shadow);

	int result = release.real->close(fid);

	if (result) {
		shadow_retain(fid, &release);
	} else if (shadow) {
		misbehave_forget(shadow);
		if (shadow->kind == OBJECT_ENDPOINT)
			forget_operations(shadow);
		if (shadow->kind == OBJECT_REGION)
			device_memory_remove(shadow->id);
		shadow_destroy(shadow);
	}
	return call_end(&call, result);
}

static void note_queue(struct shadow *endpoint, struct shadow *cq, uint64_t flags)
{
	static const uint64_t flag_of[] = {[TRANSMIT] = FI_TRANSMIT, [RECEIVE] = FI_RECV};

	for (enum direction direction = TRANSMIT; direction <= RECEIVE; direction++) {
		if (flags & flag_of[direction]) {
			endpoint->inherited.cq[direction] = cq;
			endpoint->inherited.selective[direction] = flags & FI_SELECTIVE_COMPLETION;
		}
	}
}

static void note_binding(struct shadow *shadow, struct shadow *other, uint64_t flags)
{
	if (other->kind == OBJECT_CQ && shadow->kind == OBJECT_ENDPOINT)
		note_queue(shadow, other, flags);
	if (other->kind == OBJECT_COUNTER)
		counter_note_binding(shadow, other, flags);
	if (other->kind == OBJECT_COUNTER && recorder.options.readback)
		readback_note_counter(flags);
	if (other->kind == OBJECT_AV)
		shadow->inherited.av = other;
	if (shadow->kind == OBJECT_ENDPOINT)
		transfer_choose_ways(shadow);
	if (shadow->bound_count < MAX_BOUND)
		shadow->bound[shadow->bound_count++] = other;
	shadow_patch(shadow);
	shadow_patch(other);
}

/* One slot serves them all. */
static enum call bind_call(const struct shadow *shadow)
{
	switch (shadow->kind) {
	case OBJECT_PASSIVE:
		return CALL_PEP_BIND;
	case OBJECT_DOMAIN:
		return CALL_DOMAIN_BIND;
	case OBJECT_AV:
		return CALL_AV_BIND;
	case OBJECT_REGION:
		return CALL_MR_BIND;
	default:
		return shadow->fid->fclass == FI_CLASS_SEP ? CALL_SCALABLE_EP_BIND : CALL_EP_BIND;
	}
}

static int wrap_bind(struct fid *fid, struct fid *bound, uint64_t flags)
{
	struct shadow *shadow = shadow_of(fid), *other = shadow_find(bound);
	struct call_in_progress call;
	struct control_record *record = call_control(&call, CALLER, bind_call(shadow), shadow, 0);

	record->other = other ? other->id : 0;
	record->flags = flags;

	int result = shadow->real.fid->bind(fid, bound, flags);

	if (call.thread && !result && other)
		note_binding(shadow, other, flags);
	return call_end(&call, result);
}

static void record_key(struct thread *thread, const struct shadow *region)
{
	struct control_record *record = thread_start_record(thread, CALL_KEY, 0);

	record->object = region->id;
	record->key = ((struct fid_mr *)region->fid)->key;
	thread_commit(thread, &record->head);
}

/* Some providers swap their tables here, and give addresses and keys only now. */
static int enable(struct caller caller, struct shadow *shadow, void *argument)
{
	struct call_in_progress call;

	call_control(&call, caller, shadow->kind == OBJECT_REGION ? CALL_MR_ENABLE : CALL_ENABLE,
		     shadow, 0);

	int result = shadow->real.fid->control(shadow->fid, FI_ENABLE, argument);

	call_returned(&call, result);
	if (call.thread && !result) {
		shadow_patch(shadow);
		while (shadow->bound_count)
			shadow_patch(shadow->bound[--shadow->bound_count]);
		if (shadow->kind == OBJECT_REGION)
			record_key(call.thread, shadow);
		else if (!shadow->inherited.connected)
			record_names(call.thread, shadow, false);
		if (shadow->kind == OBJECT_ENDPOINT && recorder.options.readback)
			readback_note_enabled(shadow);
	}
	call_leave(&call);
	return result;
}

static void set_op_flags(struct shadow *endpoint, uint64_t flags)
{
	endpoint->inherited.op_flags[flags & FI_TRANSMIT ? TRANSMIT : RECEIVE] =
		flags & ~(FI_TRANSMIT | FI_RECV);
}

static int alias(struct caller caller, struct shadow *endpoint, struct fi_alias *request)
{
	struct fi_alias passed = {request->fid, misbehave_weaken(request->flags)};
	struct call_in_progress call;

	call_open(&call, caller, CALL_ALIAS, endpoint, NULL)->op_flags = request->flags;

	int result = endpoint->real.fid->control(endpoint->fid, FI_ALIAS, &passed);
	struct shadow *made = call_opened(&call, result, request->fid, OBJECT_ENDPOINT, endpoint);

	if (made) {
		set_op_flags(made, request->flags);
		transfer_choose_ways(made);
	}
	return call_end(&call, result);
}

static int queue_work(struct caller caller, struct shadow *domain, struct fi_deferred_work *work)
{
	struct call_in_progress call;
	struct control_record *record =
		call_control(&call, caller, CALL_QUEUE_WORK, domain, work->threshold);

	counters_note_trigger(domain);
	record->other = shadow_id(work->triggering_cntr);
	record->context = (uintptr_t)work;
	return call_end(&call, domain->real.fid->control(domain->fid, FI_QUEUE_WORK, work));
}

/* The size of a provider's own value is not passed. These are cxi's, whose names count up. */
static size_t size_of_value(int name)
{
	static const uint8_t sizes[] = {
		[0] = 4, [1] = 8, [3] = 1, [5] = 1, [7] = 1, [9] = 8, [12] = 8};
	uint32_t index = (uint32_t)name + (0xcccU << 16);

	return index < sizeof(sizes) ? sizes[index] : 0;
}

static void describe_value(struct control_record *record, int name, const void *value)
{
	record->option = (uint32_t)name;
	record->size = value ? size_of_value(name) : 0;
	if (record->size)
		memcpy(&record->value, value, record->size);
}

static int control(struct caller caller, struct shadow *shadow, int command, void *argument)
{
	struct call_in_progress call;
	struct control_record *record = call_control(&call, caller, CALL_CONTROL, shadow, 0);
	bool sets_flags = command == FI_SETOPSFLAG && argument && call.thread;
	uint64_t passed;

	record->command = (uint64_t)command;
	if (command == FI_BACKLOG && argument)
		record->value = (uint64_t) * (int *)argument;
	if (command == FI_SET_VAL && argument)
		describe_value(record, ((struct fi_fid_var *)argument)->name,
			       ((struct fi_fid_var *)argument)->val);
	else if (size_of_value(command))
		describe_value(record, command, argument);
	if (sets_flags) {
		record->flags = *(uint64_t *)argument;
		passed = misbehave_weaken(record->flags);
		argument = &passed;
	}

	int result = shadow->real.fid->control(shadow->fid, command, argument);

	if (sets_flags && !result)
		set_op_flags(shadow, record->flags);
	if (call.thread)
		shadow_patch(shadow);
	return call_end(&call, result);
}

static int wrap_control(struct fid *fid, int command, void *argument)
{
	struct shadow *shadow = shadow_of(fid);

	if (command == FI_ENABLE)
		return enable(CALLER, shadow, argument);
	if (command == FI_ALIAS && argument && shadow->kind == OBJECT_ENDPOINT)
		return alias(CALLER, shadow, argument);
	if (command == FI_QUEUE_WORK && argument)
		return queue_work(CALLER, shadow, argument);
	return control(CALLER, shadow, command, argument);
}

static void begin_extension(struct call_in_progress *call, struct caller caller, enum call id,
			    const struct fid *fid, const char *name)
{
	struct control_record *record = call_begin(call, caller, id, NULL);

	record->object = shadow_of(fid)->id;
	record->name = record_attach_text(&record->head, name);
	call_publish(call);
}

static int wrap_ops_open(struct fid *fid, const char *name, uint64_t flags, void **ops,
			 void *context)
{
	struct call_in_progress call;

	if (name && !strcmp(name, HOOKS_NAME)) {
		*ops = &recorder_hooks;
		return 0;
	}
	begin_extension(&call, CALLER, CALL_OPEN_OPS, fid, name);
	return call_end(&call, shadow_of(fid)->real.fid->ops_open(fid, name, flags, ops, context));
}

static int wrap_ops_set(struct fid *fid, const char *name, uint64_t flags, void *ops, void *context)
{
	struct call_in_progress call;

	begin_extension(&call, CALLER, CALL_SET_OPS, fid, name);
	return call_end(&call, shadow_of(fid)->real.fid->ops_set(fid, name, flags, ops, context));
}

const struct fi_ops fid_wrappers = {
	.size = sizeof(struct fi_ops),
	.close = wrap_close,
	.bind = wrap_bind,
	.control = wrap_control,
	.ops_open = wrap_ops_open,
	.tostr = PASSED_THROUGH,
	.ops_set = wrap_ops_set,
};
