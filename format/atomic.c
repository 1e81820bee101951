#include "format/atomic.h"

#include "format/ofi.h"
#include "format/pattern.h"
#include "format/verbs.h"

#include <sys/param.h>

struct atomic atomic_of(const struct post_record *post)
{
	if (call_has(post->head.call, TRAIT_VERBS))
		return (struct atomic){
			as_request(&post->head)->opcode == VERBS_WR_ATOMIC_CMP_AND_SWP ? OFI_CSWAP
										       : OFI_SUM,
			.size = sizeof(uint64_t)};

	uint64_t type = post->datatype;

	return (struct atomic){(uint8_t)MIN(post->op, UINT8_MAX),
			       type <= OFI_DOUBLE ? (uint8_t)ofi_datatype_size(type) : 0,
			       .is_signed = type <= OFI_UINT64 && type % 2 == 0,
			       .is_real = type == OFI_FLOAT || type == OFI_DOUBLE};
}

bool atomic_only_reads(struct atomic atomic)
{
	return atomic.op == OFI_ATOMIC_READ;
}

bool atomics_commute(struct atomic first, struct atomic second)
{
	return first.op == second.op && first.op <= OFI_ATOMIC_READ;
}

static uint64_t from_real(struct atomic atomic, double real)
{
	return atomic.size == sizeof(float) ? word_at(&(float){(float)real}, sizeof(float))
					    : word_at(&real, sizeof(real));
}

static double to_real(struct atomic atomic, uint64_t value)
{
	union {
		uint64_t bits;
		float single;
		double twice;
	} real = {value};

	return atomic.size == sizeof(float) ? real.single : real.twice;
}

/* A value that replaces another is to be its own, since it may serve as a flag. */
uint64_t atomic_operand(struct atomic atomic, uint64_t label)
{
	enum { SMALL = 113, EXACT_IN_A_FLOAT = 1 << 23 };
	bool replaces = atomic.op >= OFI_ATOMIC_WRITE && atomic.size >= sizeof(uint32_t);
	uint64_t number = label_number(label) % (replaces ? EXACT_IN_A_FLOAT : SMALL) + 1;

	return atomic.is_real ? from_real(atomic, (double)number) : number;
}

static bool is_less(struct atomic atomic, uint64_t first, uint64_t second)
{
	uint64_t sign = (uint64_t)atomic.is_signed << (8 * atomic.size - 1);

	return atomic.is_real ? to_real(atomic, first) < to_real(atomic, second)
			      : (first ^ sign) < (second ^ sign);
}

bool atomic_apply(struct atomic atomic, uint64_t label, uint64_t *value)
{
	if (!atomic.size || atomic.op > OFI_CSWAP_NE ||
	    (atomic.is_real && atomic.op > OFI_PROD && atomic.op < OFI_ATOMIC_READ))
		return false;

	uint64_t old = *value, operand = atomic_operand(atomic, label);
	double real = to_real(atomic, old), real_operand = to_real(atomic, operand);
	const uint64_t results[] = {
		[OFI_MIN] = is_less(atomic, operand, old) ? operand : old,
		[OFI_MAX] = is_less(atomic, old, operand) ? operand : old,
		[OFI_SUM] = atomic.is_real ? from_real(atomic, real + real_operand) : old + operand,
		[OFI_PROD] =
			atomic.is_real ? from_real(atomic, real * real_operand) : old * operand,
		[OFI_LOR] = 1,
		[OFI_LAND] = old != 0,
		[OFI_BOR] = old | operand,
		[OFI_BAND] = old & operand,
		[OFI_LXOR] = !old,
		[OFI_BXOR] = old ^ operand,
		[OFI_ATOMIC_READ] = old,
		[OFI_ATOMIC_WRITE] = operand,
		[OFI_CSWAP] = old ? old : operand,
		[OFI_CSWAP_NE] = old ? operand : old};

	*value = word_at(&results[atomic.op], atomic.size);
	return true;
}

/* As a real, such bytes need not be a number. */
bool atomic_value_of_write(struct atomic atomic, uint64_t label, uint64_t offset, uint64_t *value)
{
	*value = 0;
	pattern_fill(value, atomic.size, label, offset);
	return label && !atomic.is_real;
}
