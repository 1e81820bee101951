/* The functions that libfabric exports and that lead to all its objects. */
#include "interpose/next.h"
#include "interpose/ofi/call.h"
#include "interpose/ofi/misbehave.h"
#include "interpose/ofi/readback.h"
#include "interpose/ofi/version.h"
#include "runtime/module.h"
#include "runtime/system.h"

enum { MAX_OFFERS = 24 };

typedef int getinfo_function(uint32_t version, const char *node, const char *service,
			     uint64_t flags, const struct fi_info *hints, struct fi_info **info);
typedef int fabric_function(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context);
typedef int fabric2_function(struct fi_info *info, struct fid_fabric **fabric, uint64_t flags,
			     void *context);

/* Looked up every time, because programs unload libfabric and load it again elsewhere. */
static void *real_symbol(struct caller caller, const char *name, const char *version)
{
	return next_symbol(caller, "libfabric.so.1", name, version);
}

static uint32_t library_version(struct caller caller)
{
	uint32_t (*version)(void) = real_symbol(caller, "fi_version", "FABRIC_1.0");

	return version ? version() : 0;
}

/* Providers call the library while they load, before their code can be known. */
static bool passes_by(struct caller caller)
{
	return (this_thread && this_thread->inside) ||
	       !version_is_supported(library_version(caller));
}

static void note_library(void *function)
{
	PRESERVE_CALLER_STATE;

	modules_note_library((uintptr_t)function, LIBRARY_NAME, PLUGIN_SUFFIX);
}

static const char *provider_of(const struct fi_info *info)
{
	return info->fabric_attr && info->fabric_attr->prov_name ? info->fabric_attr->prov_name
								 : "";
}

static bool is_first_of_its_provider(const struct fi_info *offer, const struct fi_info *offers)
{
	while (strcmp(provider_of(offers), provider_of(offer)) != 0)
		offers = offers->next;
	return offers == offer;
}

static void record_offers(struct thread *thread, struct getinfo_record *record,
			  const struct fi_info *offers)
{
	unsigned left = MAX_OFFERS;

	for (const struct fi_info *offer = offers; offer; offer = offer->next)
		record->offers++;
	for (const struct fi_info *offer = offers; offer; offer = offer->next, left -= left != 0)
		if (left || is_first_of_its_provider(offer, offers))
			record_info(thread, CALL_OFFER, offer);
}

static int wrap_getinfo(struct caller caller, const char *abi, uint32_t version, const char *node,
			const char *service, uint64_t flags, const struct fi_info *hints,
			struct fi_info **info)
{
	getinfo_function *real = real_symbol(caller, "fi_getinfo", abi);
	struct call_in_progress call;

	if (!real)
		return -FI_ENOSYS;
	if (passes_by(caller))
		return real(version, node, service, flags, hints, info);
	note_library(real);
	if (hints && hints->caps & FI_RMA_EVENT)
		readback_note_wish_to_count();

	struct getinfo_record *record = call_begin(&call, caller, CALL_GETINFO, hints);

	record->version = version;
	record->library = library_version(caller);
	record->node = record_attach_text(&record->head, node);
	record->service = record_attach_text(&record->head, service);
	record->flags = flags;
	call_publish(&call);

	int result = (int)call_returned(&call, real(version, node, service, flags, hints, info));

	note_library(real);
	if (call.thread && !result)
		record_offers(call.thread, record, *info);
	call_leave(&call);
	return result;
}

static struct open_record *begin_fabric(struct call_in_progress *call, struct caller caller,
					enum call id, const struct fi_fabric_attr *attr, void *real)
{
	note_library(real);
	faults_prepare();

	struct open_record *record = call_begin(call, caller, id, NULL);

	record->provider = record_attach_text(&record->head, attr ? attr->prov_name : NULL);
	record->library = library_version(caller);
	call_publish(call);
	return record;
}

static int end_fabric(struct call_in_progress *call, struct open_record *record, int result,
		      struct fid_fabric **fabric, void *real)
{
	note_library(real);
	if (call_opened(call, result, fabric, OBJECT_FABRIC, NULL))
		record->version = (*fabric)->api_version;
	call_returned(call, result);
	if (call->thread)
		version_note_unknown(call->thread, real);
	call_leave(call);
	return result;
}

static int wrap_fabric(struct caller caller, const char *abi, struct fi_fabric_attr *attr,
		       struct fid_fabric **fabric, void *context)
{
	fabric_function *real = real_symbol(caller, "fi_fabric", abi);
	struct call_in_progress call;

	if (!real)
		return -FI_ENOSYS;
	if (passes_by(caller))
		return real(attr, fabric, context);

	struct open_record *record = begin_fabric(&call, caller, CALL_FABRIC, attr, real);

	return end_fabric(&call, record, real(attr, fabric, context), fabric, real);
}

/* Hidden versions (one @): a program gets the ABI that it was linked against, and no other. */
#define EXPORT(type, function, name, abi) \
	__attribute__((visibility("default"))) type function; \
	__asm__(".symver " #function ", " name "@FABRIC_" abi)

#define GETINFO(function, abi) \
	EXPORT(getinfo_function, function, "fi_getinfo", abi); \
	int function(uint32_t version, const char *node, const char *service, uint64_t flags, \
		     const struct fi_info *hints, struct fi_info **info) \
	{ \
		return wrap_getinfo(CALLER, "FABRIC_" abi, version, node, service, flags, hints, \
				    info); \
	}

#define FABRIC(function, abi) \
	EXPORT(fabric_function, function, "fi_fabric", abi); \
	int function(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context) \
	{ \
		return wrap_fabric(CALLER, "FABRIC_" abi, attr, fabric, context); \
	}

GETINFO(ofi_getinfo_1_0, "1.0")
GETINFO(ofi_getinfo_1_1, "1.1")
GETINFO(ofi_getinfo_1_2, "1.2")
GETINFO(ofi_getinfo_1_3, "1.3")
GETINFO(ofi_getinfo_1_7, "1.7")
GETINFO(ofi_getinfo_1_8, "1.8")
GETINFO(ofi_getinfo_1_9, "1.9")
GETINFO(ofi_getinfo_1_10, "1.10")
FABRIC(ofi_fabric_1_0, "1.0")
FABRIC(ofi_fabric_1_1, "1.1")

EXPORT(fabric2_function, ofi_fabric_2, "fi_fabric2", "1.8");

int ofi_fabric_2(struct fi_info *info, struct fid_fabric **fabric, uint64_t flags, void *context)
{
	fabric2_function *real = real_symbol(CALLER, "fi_fabric2", "FABRIC_1.8");
	struct call_in_progress call;

	if (!real)
		return -FI_ENOSYS;
	if (passes_by(CALLER))
		return real(info, fabric, flags, context);

	struct open_record *record =
		begin_fabric(&call, CALLER, CALL_FABRIC2, info ? info->fabric_attr : NULL, real);

	record->flags = flags;
	return end_fabric(&call, record, real(info, fabric, flags, context), fabric, real);
}
