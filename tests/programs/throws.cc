// Prints what C++ exceptions and backtrace do between calls to libfabric, and who provides them.
extern "C" {
#include "soliloquy.h"
}

#include <array>
#include <cstdio>
#include <dlfcn.h>
#include <execinfo.h>
#include <stdexcept>

namespace
{

void on_message()
{
	std::array<void *, 64> frames{};

	try {
		throw std::runtime_error("caught");
	} catch (const std::runtime_error &error) {
		std::printf("%s, %d frames\n", error.what(),
			    backtrace(frames.data(), frames.size()));
	}
}

} // namespace

int main()
{
	soliloquy({fi_getinfo, fi_freeinfo, fi_fabric}, "udp", 3, on_message);
	for (const char *name : {"backtrace", "_Unwind_RaiseException", "_Unwind_Backtrace"}) {
		Dl_info module{};

		dladdr(dlsym(RTLD_DEFAULT, name), &module);
		std::printf("%s is in %s\n", name, module.dli_fname);
	}
}
