#include "format/names.h"

#include "base/memory.h"
#include "format/ofi.h"
#include "format/sums.h"
#include "format/verbs.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

struct named {
	uint64_t value;
	const char *name;
};

/* clang-format off */
#define BIT(name, bit) {UINT64_C(1) << (bit), "FI_" #name},
#define VALUE(name, value) {value, "FI_" #name},
#define IBV_BIT(name, bit) {UINT64_C(1) << (bit), "IBV_" #name},
#define IBV_VALUE(name, value) {value, "IBV_" #name},
#define RDMA_VALUE(name, value) {value, "RDMA_" #name},
#define NAMED(...) (const struct named[]){__VA_ARGS__ {0, NULL}}

static const struct named *const bit_names[ROLE_COUNT] = {
	[ROLE_FLAGS] = NAMED(OFI_COMMON_FLAGS(BIT) OFI_OPERATION_FLAGS(BIT)),
	[ROLE_BINDING] = NAMED(OFI_COMMON_FLAGS(BIT) OFI_BINDING_FLAGS(BIT)),
	[ROLE_CAPS] = NAMED(OFI_COMMON_FLAGS(BIT) OFI_CAPABILITIES(BIT)),
	[ROLE_MODE] = NAMED(OFI_MODES(BIT)),
	[ROLE_ORDER] = NAMED(OFI_ORDERS(BIT)),
	[ROLE_MR_MODE] = NAMED(OFI_MR_MODES(BIT)),
	[ROLE_SEND_FLAGS] = NAMED(VERBS_SEND_FLAGS(IBV_BIT)),
	[ROLE_WC_FLAGS] = NAMED(VERBS_WC_FLAGS(IBV_BIT)),
	[ROLE_CQ_FIELDS] = NAMED(VERBS_CQ_FIELDS(IBV_BIT)),
	[ROLE_RIGHTS] = NAMED(VERBS_RIGHTS(IBV_BIT)),
	[ROLE_QP_MASK] = NAMED(VERBS_QP_MASK(IBV_BIT)),
};

static const struct named *const value_names[ROLE_COUNT] = {
	[ROLE_EP_TYPE] = NAMED(OFI_EP_TYPES(VALUE)),
	[ROLE_THREADING] = NAMED(OFI_THREADINGS(VALUE)),
	[ROLE_PROGRESS] = NAMED(OFI_PROGRESSES(VALUE) VALUE(PROGRESS_CONTROL_UNIFIED, 3)),
	[ROLE_AV_TYPE] = NAMED(OFI_AV_TYPES(VALUE)),
	[ROLE_CQ_FORMAT] = NAMED(OFI_CQ_FORMATS(VALUE)),
	[ROLE_WAIT] = NAMED(OFI_WAITS(VALUE)),
	[ROLE_ADDR_FORMAT] = NAMED(OFI_ADDR_FORMATS(VALUE)),
	[ROLE_EVENT] = NAMED(OFI_EVENTS(VALUE)),
	[ROLE_COMMAND] = NAMED(OFI_COMMANDS(VALUE)),
	[ROLE_OPTION] = NAMED(OFI_OPTIONS(VALUE)),
	[ROLE_DATATYPE] = NAMED(OFI_DATATYPES(VALUE)),
	[ROLE_ATOMIC_OP] = NAMED(OFI_ATOMIC_OPS(VALUE)),
	[ROLE_ERROR] = NAMED(OFI_ERRORS(VALUE) VALUE(ENOMR, 270) VALUE(EFIREWALLADDR, 271)),
	[ROLE_ENDING] = NAMED({ENDING_NONE, "none"}, {ENDING_EXIT, "exit"}, {ENDING_EXEC, "exec"},
			      {ENDING_SIGNAL, "signal"},),
	[ROLE_SUM] = NAMED({SUM_OFF, "none"}, {SUM_UNREADABLE, "unreadable"},
			   {SUM_AMBIGUOUS, "ambiguous"}, {SUM_DEFERRED, "deferred"},
			   {SUM_SCATTERED, "scattered"}, {SUM_TOO_LATE, "too-late"},),
	[ROLE_PEER] = NAMED({PEER_ANY, "FI_ADDR_UNSPEC"},),
	[ROLE_WR_OPCODE] = NAMED(VERBS_WR_OPCODES(IBV_VALUE)),
	[ROLE_WC_OPCODE] = NAMED(VERBS_WC_OPCODES(IBV_VALUE)),
	[ROLE_WC_STATUS] = NAMED(VERBS_STATUSES(IBV_VALUE)),
	[ROLE_QP_TYPE] = NAMED(VERBS_QP_TYPES(IBV_VALUE)),
	[ROLE_QP_STATE] = NAMED(VERBS_QP_STATES(IBV_VALUE)),
	[ROLE_MTU] = NAMED(VERBS_MTUS(IBV_VALUE)),
	[ROLE_PORT_STATE] = NAMED(VERBS_PORT_STATES(IBV_VALUE)),
	[ROLE_LINK_LAYER] = NAMED(VERBS_LINK_LAYERS(IBV_VALUE)),
	[ROLE_ASYNC_EVENT] = NAMED(VERBS_EVENTS(IBV_VALUE)),
	[ROLE_CM_EVENT] = NAMED(CM_EVENTS(RDMA_VALUE)),
	[ROLE_PORT_SPACE] = NAMED(CM_PORT_SPACES(RDMA_VALUE)),
	[ROLE_STAGE] = NAMED({CM_WHOLE, "whole"}, {CM_BEGUN, "begun"},
			     {CM_RESUMED, "resumed"},),
};
/* clang-format on */

enum { LAST_ERROR = 300 };

static const char *find_name(enum role role, uint64_t value)
{
	for (const struct named *named = value_names[role]; named && named->name; named++)
		if (named->value == value)
			return named->name;
	return NULL;
}

static struct phrase name_bits(const struct named *names, uint64_t bits)
{
	struct phrase text = {{0}};

	for (; names->name; names++) {
		if (bits & names->value)
			phrase_add(&text, "%s%s", text.text[0] ? "|" : "", names->name);
		bits &= ~names->value;
	}
	if (bits)
		phrase_add(&text, "%s%#" PRIx64, text.text[0] ? "|" : "", bits);
	return text.text[0] ? text : phrase("0");
}

struct phrase name_error(int64_t error)
{
	uint64_t number = error < 0 ? 0 - (uint64_t)error : (uint64_t)error;
	const char *own = find_name(ROLE_ERROR, number);
	const char *system = number && number < OFI_EOTHER ? strerrorname_np((int)number) : NULL;

	if (own)
		return phrase("%s", own);
	return system ? phrase("FI_%s", system) : phrase("%" PRId64, error);
}

struct phrase name_result(const struct record *record)
{
	struct phrase name = name_value(ROLE_RESULT, (uint64_t)record->result);
	bool plain =
		call_has(record->call, TRAIT_VERBS) && !strncmp(name.text, "FI_", strlen("FI_"));

	return plain ? phrase("%s", name.text + strlen("FI_")) : name;
}

struct phrase name_gid(const unsigned char *gid)
{
	char text[INET6_ADDRSTRLEN];

	return phrase("%s", inet_ntop(AF_INET6, gid, text, sizeof(text)));
}

int error_named(const char *name)
{
	for (int error = 1; error < LAST_ERROR; error++) {
		struct phrase known = name_error(error);

		if (!strcasecmp(name, known.text) ||
		    (!strncmp(known.text, "FI_", 3) && !strcasecmp(name, known.text + 3)))
			return error;
	}
	return 0;
}

bool role_is_decimal(enum role role)
{
	return role == ROLE_NUMBER || role == ROLE_LENGTH || role == ROLE_OBJECT;
}

struct phrase name_value(enum role role, uint64_t value)
{
	const char *name = find_name(role, value);

	if (bit_names[role])
		return name_bits(bit_names[role], value);
	if (name)
		return phrase("%s", name);
	switch (role) {
	case ROLE_RESULT:
		if ((int64_t)value == RESULT_UNFINISHED)
			return phrase("unfinished");
		return (int64_t)value < 0 ? name_error((int64_t)value) : phrase("%" PRIu64, value);
	case ROLE_ERROR:
		return name_error((int64_t)value);
	case ROLE_VERSION:
		return phrase("%" PRIu64 ".%" PRIu64, value >> 16, value & 0xffff);
	case ROLE_SPAN:
		return phrase_duration((int64_t)value);
	case ROLE_HEX:
	case ROLE_BUFFER:
	case ROLE_KEY:
	case ROLE_CONTEXT:
	case ROLE_SUM:
		return phrase("0x%" PRIx64, value);
	default:
		return phrase("%" PRId64, (int64_t)value);
	}
}

static bool is_string(struct bytes name)
{
	size_t length = strnlen((const char *)name.data, name.size);

	for (size_t i = 0; i < length; i++)
		if (!isgraph(name.data[i]))
			return false;
	return length >= 4;
}

struct phrase name_address(struct bytes name)
{
	union {
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} socket = {0};
	char host[INET6_ADDRSTRLEN];
	struct phrase text = {{0}};

	if (name.size == sizeof(socket.v4) || name.size == sizeof(socket.v6))
		memcpy(&socket, name.data, name.size);
	if (socket.v4.sin_family == AF_INET)
		return phrase("%s:%u", inet_ntop(AF_INET, &socket.v4.sin_addr, host, sizeof(host)),
			      ntohs(socket.v4.sin_port));
	if (socket.v6.sin6_family == AF_INET6)
		return phrase("[%s]:%u",
			      inet_ntop(AF_INET6, &socket.v6.sin6_addr, host, sizeof(host)),
			      ntohs(socket.v6.sin6_port));
	if (is_string(name))
		return phrase("%.*s", (int)name.size, (const char *)name.data);
	for (size_t i = 0; i < name.size && i < NAME_MAX_SIZE / 2; i++)
		phrase_add(&text, "%02x", name.data[i]);
	return text;
}

struct phrase name_field(const struct record *record, unsigned place)
{
	enum role role = shape_field(call_shape(record->call), place)->role;
	uint64_t word = record_words(record)[place];
	struct bytes bytes = record_bytes(record, word);

	if (role_table[role].coding != 'b')
		return name_value(role, word);
	if (role == ROLE_GIDS && bytes.size >= GID_SIZE)
		return name_gid(bytes.data);
	return role == ROLE_TEXT ? phrase("%.*s", (int)bytes.size, (const char *)bytes.data)
				 : name_address(bytes);
}

char *record_text(const void *record, uint64_t field)
{
	struct bytes bytes = record_bytes(record, field);

	return text_copy(bytes.data, bytes.size);
}

struct phrase name_text(const void *record, uint64_t field)
{
	char *text = record_text(record, field);
	struct phrase result = phrase("%s", text);

	free(text);
	return result;
}
