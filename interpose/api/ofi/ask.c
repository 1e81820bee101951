#include "base/memory.h"
#include "base/text.h"
#include "interpose/api/ofi/info.h"

#include <stdlib.h>

static char *text_of(const void *record, uint64_t field)
{
	struct bytes bytes = record_bytes(record, field);

	return field ? text_copy(bytes.data, bytes.size) : NULL;
}

static void *copy_of(const void *record, uint64_t field, size_t *size)
{
	struct bytes bytes = record_bytes(record, field);

	*size = bytes.size;
	return field ? duplicate(bytes.data, bytes.size) : NULL;
}

static struct fi_info *hints_from(const struct info_record *record, bool with_addresses)
{
	struct fi_info *hints = record ? fi_allocinfo() : NULL;

	if (!hints)
		return NULL;
	info_from_record(record, hints);
	hints->fabric_attr->prov_name = text_of(record, record->provider);
	hints->fabric_attr->name = text_of(record, record->fabric);
	hints->domain_attr->name = text_of(record, record->domain);
	if (with_addresses) {
		hints->src_addr = copy_of(record, record->src_addr, &hints->src_addrlen);
		hints->dest_addr = copy_of(record, record->dest_addr, &hints->dest_addrlen);
	}
	return hints;
}

int info_ask(const struct getinfo_record *call, const struct info_record *record,
	     bool with_addresses, struct fi_info **offers)
{
	struct fi_info *hints = hints_from(record, with_addresses);
	char *node = text_of(call, with_addresses ? call->node : 0),
	     *service = text_of(call, with_addresses ? call->service : 0);
	int result =
		fi_getinfo((uint32_t)call->version, node, service,
			   node || service ? call->flags : call->flags & ~FI_SOURCE, hints, offers);

	fi_freeinfo(hints);
	free(service);
	free(node);
	return result;
}
