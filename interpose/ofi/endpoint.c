/* Options, contexts and cancellation. */
#include "interpose/ofi/call.h"
#include "interpose/ofi/domain.h"
#include "interpose/ofi/misbehave.h"

static ssize_t wrap_cancel(fid_t fid, void *context)
{
	struct shadow *shadow = shadow_of(fid);
	struct call_in_progress call;

	call_control(&call, CALLER, CALL_CANCEL, shadow, 0)->context = (uintptr_t)context;
	return call_end(&call, shadow->real.ep->cancel(fid, context));
}

static uint64_t option_number(const void *value, size_t size)
{
	uint64_t number = 0;

	if (value && size <= sizeof(number))
		memcpy(&number, value, size);
	return number;
}

static int wrap_getopt(fid_t fid, int level, int option, void *value, size_t *size)
{
	struct shadow *shadow = shadow_of(fid);
	struct call_in_progress call;
	struct control_record *record = call_control(&call, CALLER, CALL_GETOPT, shadow, 0);
	size_t room = size ? *size : 0;
	int result = shadow->real.ep->getopt(fid, level, option, value, size);

	record->option = (uint32_t)option;
	if (!result && size && *size <= room)
		record->value = option_number(value, *size);
	return call_end(&call, result);
}

static int wrap_setopt(fid_t fid, int level, int option, const void *value, size_t size)
{
	struct shadow *shadow = shadow_of(fid);
	struct call_in_progress call;
	struct control_record *record =
		call_control(&call, CALLER, CALL_SETOPT, shadow, option_number(value, size));

	record->option = (uint32_t)option;
	record->size = size;

	int result = shadow->real.ep->setopt(fid, level, option, value, size);

	if (call.thread)
		shadow_patch(shadow);
	return call_end(&call, result);
}

static int wrap_tx_ctx(struct fid_ep *sep, int index, struct fi_tx_attr *attr, struct fid_ep **ep,
		       void *context)
{
	struct shadow *shadow = shadow_of(sep);
	struct call_in_progress call;
	struct open_record *record = call_open(&call, CALLER, CALL_TX_CONTEXT, shadow, NULL);

	record->index = (uint64_t)index;
	record->op_flags = shadow->inherited.op_flags[TRANSMIT];
	if (attr)
		DESCRIBE_CONTEXT(record, attr);

	struct withheld withheld = misbehave_withhold(call.thread ? attr : NULL);
	int result = shadow->real.ep->tx_ctx(sep, index, attr, ep, context);
	struct shadow *made = call_opened(&call, result, ep, OBJECT_ENDPOINT, shadow);

	misbehave_give_back(withheld);
	if (made)
		made->inherited.op_flags[TRANSMIT] = record->op_flags;
	return call_end(&call, result);
}

static int wrap_rx_ctx(struct fid_ep *sep, int index, struct fi_rx_attr *attr, struct fid_ep **ep,
		       void *context)
{
	struct shadow *shadow = shadow_of(sep);
	struct call_in_progress call;
	struct open_record *record = call_open(&call, CALLER, CALL_RX_CONTEXT, shadow, NULL);

	record->index = (uint64_t)index;
	record->op_flags = shadow->inherited.op_flags[RECEIVE];
	if (attr)
		DESCRIBE_CONTEXT(record, attr);

	int result = shadow->real.ep->rx_ctx(sep, index, attr, ep, context);
	struct shadow *made = call_opened(&call, result, ep, OBJECT_ENDPOINT, shadow);

	if (made)
		made->inherited.op_flags[RECEIVE] = record->op_flags;
	return call_end(&call, result);
}

const struct fi_ops_ep ep_wrappers = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = wrap_cancel,
	.getopt = wrap_getopt,
	.setopt = wrap_setopt,
	.tx_ctx = wrap_tx_ctx,
	.rx_ctx = wrap_rx_ctx,
	.rx_size_left = PASSED_THROUGH,
	.tx_size_left = PASSED_THROUGH,
};
