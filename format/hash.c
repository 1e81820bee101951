#include "format/hash.h"

extern const struct hasher hasher_portable, hasher_avx2, hasher_avx512f;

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
