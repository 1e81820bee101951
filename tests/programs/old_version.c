/* Preloaded, it makes the installed libfabric call itself 1.15. */
#include <rdma/fabric.h>

__attribute__((visibility("default"))) uint32_t fi_version(void)
{
	return FI_VERSION(1, 15);
}
