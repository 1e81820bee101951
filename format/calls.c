#include "format/calls.h"

/* clang-format off */

const struct role_info role_table[ROLE_COUNT] = {
#define X(id, name, coding) {#name, coding},
	ROLES(X)
#undef X
};

#define FIELD(shape, name, role) {#name, ROLE_##role},
#define X(shape) \
	static const struct field_info shape##_fields[] = { \
		FIELDS_head(FIELD, shape) FIELDS_##shape(FIELD, shape)}; \
	_Static_assert(sizeof(struct shape##_record) / 8 <= RECORD_MAX_WORDS, "too many fields");
SHAPES(X)
#undef X

const struct shape_info shape_table[SHAPE_COUNT] = {
#define X(shape) {#shape, shape##_fields, sizeof(struct shape##_record) / 8},
	SHAPES(X)
#undef X
};

#define WORDS_BELOW(size) ((size) / 8 == 64 ? UINT64_MAX : (UINT64_C(1) << (size) / 8 % 64) - 1)
#define USE_HEAD (WORDS_BELOW(sizeof(struct record)))
#define USED(shape, fields) \
	(((fields) | USE_HEAD) & WORDS_BELOW(sizeof(struct shape##_record)) & \
	 ~WORDS_BELOW(offsetof(struct record, result)))

const struct call_info call_table[CALL_COUNT] = {
#define X(id, name, action, shape, fields, traits) \
	{#name, #name, ACTION_##action, SHAPE_##shape, USED(shape, fields), traits},
#define V(id, name, variant, action, shape, fields, traits) \
	{#name, #name "/" #variant, ACTION_##action, SHAPE_##shape, USED(shape, fields), traits},
	CALLS(X, V)
#define VERB(id, name, action, shape, fields, traits) \
	X(id, name, action, shape, fields, (traits) | TRAIT_VERBS)
#define VARIANT(id, name, variant, action, shape, fields, traits) \
	V(id, name, variant, action, shape, fields, (traits) | TRAIT_VERBS)
	VERBS_CALLS(VERB, VARIANT)
#define CM(id, name, action, shape, fields, traits) \
	VERB(id, name, action, shape, fields, (traits) | TRAIT_CM)
	CM_CALLS(CM, VARIANT)
#undef X
};

/* clang-format on */

bool record_in_vain(const struct record *record)
{
	if (call_has(record->call, TRAIT_CM))
		return call_table[record->call].action == ACTION_POLL && record->result == -EAGAIN;
	return record_refused(record) || record->result == -EAGAIN ||
	       record->result == -ETIMEDOUT ||
	       (record->call == CALL_IBV_POLL_CQ && !record->result) ||
	       (record->call == CALL_IBV_START_POLL && record->result == -ENOENT);
}

uint64_t record_calls(const struct record *record)
{
	enum shape shape = call_table[record->call].shape;

	if (call_has(record->call, TRAIT_NOT_A_CALL) || record_continues(record))
		return 0;
	/* A call with several entries, requests or addresses leaves a record for each. */
	if (call_table[record->call].action == ACTION_COMPLETION && as_completion(record)->index)
		return 0;
	if (shape == SHAPE_request && as_request(record)->index &&
	    !call_has(record->call, TRAIT_BUILT))
		return 0;
	if (shape == SHAPE_address && as_address(record)->index)
		return 0;
	return record->repeats + 1;
}

void *record_start(void *room, enum call call, int64_t time)
{
	uint32_t size = call_shape(call)->words * 8;

	memset(room, 0, size);
	*(struct record *)room = (struct record){.size = size, .call = call, .time = time};
	return room;
}
