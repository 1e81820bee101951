#include "interpose/ofi/version.h"

#include "base/text.h"
#include "runtime/system.h"

#include <stdatomic.h>

bool version_is_supported(uint32_t version)
{
	static _Atomic bool told;

	if (version < OLDEST_LIBFABRIC && !atomic_exchange(&told, true))
		system_say(
			phrase("libfabric %u.%u is older than %u.%u, so its calls pass unrecorded",
			       FI_MAJOR(version), FI_MINOR(version), FI_MAJOR(OLDEST_LIBFABRIC),
			       FI_MINOR(OLDEST_LIBFABRIC))
				.text);
	return version >= OLDEST_LIBFABRIC;
}
