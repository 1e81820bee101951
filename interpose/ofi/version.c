#include "interpose/ofi/version.h"

#include "base/text.h"
#include "runtime/system.h"

#include <stdatomic.h>

bool version_is_supported(uint32_t version)
{
	static _Atomic bool seen_older;

	if (version < OLDEST_LIBFABRIC && !atomic_exchange(&seen_older, true))
		system_say(
			phrase("libfabric %u.%u is older than %u.%u, so its calls pass unrecorded",
			       FI_MAJOR(version), FI_MINOR(version), FI_MAJOR(OLDEST_LIBFABRIC),
			       FI_MINOR(OLDEST_LIBFABRIC))
				.text);
	/* Its providers may have been built against newer headers, and then claim their version. */
	return !seen_older;
}
