#include "format/hash.h"

#include "base/speed.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

const struct hasher *hasher = &hasher_portable;

#ifdef __x86_64__
static void __attribute__((constructor)) choose_hasher(void)
{
	__builtin_cpu_init();
	if (__builtin_cpu_supports("avx512f"))
		hasher = &hasher_avx512f;
	else if (__builtin_cpu_supports("avx2"))
		hasher = &hasher_avx2;
}
#endif

SIDE_PATH HOT_PATH uint64_t hash_few(const void *data, size_t size)
{
	if (size > HASH_FEW)
		__builtin_unreachable();
	return XXH3_64bits(data, size);
}
