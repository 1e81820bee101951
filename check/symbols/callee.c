#include "check/symbols/callee.h"

static const char *function_starting_at(const struct binary *binary, uint64_t address)
{
	const struct function *function = binary_function_at(binary, address);

	return function && function->start == address ? function->symbol : NULL;
}

static bool skip(const struct binary *binary, uint64_t *address, const char *bytes)
{
	const unsigned char *code = binary_code(binary, *address, strlen(bytes));

	if (!code || memcmp(code, bytes, strlen(bytes)) != 0)
		return false;
	*address += strlen(bytes);
	return true;
}

static uint32_t word_at(const struct binary *binary, uint64_t address)
{
	const unsigned char *code = binary_code(binary, address, sizeof(uint32_t));
	uint32_t word = 0;

	if (code)
		memcpy(&word, code, sizeof(word));
	return word;
}

static uint64_t signed_bits(uint64_t value, unsigned bits)
{
	return (uint64_t)((int64_t)(value << (64 - bits)) >> (64 - bits));
}

/* Where an operand points that is relative to its own end. */
static uint64_t x86_target(const struct binary *binary, uint64_t operand)
{
	return operand + sizeof(uint32_t) + signed_bits(word_at(binary, operand), 32);
}

/*
 * Instructions cannot be read backwards with certainty. But other bytes that look like a call do
 * not lead to the very start of a function.
 */
static const char *x86_callee(struct binary *binary, uint64_t return_address)
{
	static const char call[] = "\xe8", call_slot[] = "\xff\x15", jump_slot[] = "\xff\x25",
			  endbr64[] = "\xf3\x0f\x1e\xfa", bnd[] = "\xf2";
	uint64_t operand = return_address - sizeof(uint32_t), target = x86_target(binary, operand);

	if (skip(binary, &(uint64_t){operand - strlen(call_slot)}, call_slot))
		return binary_import_at(binary, target);
	if (!skip(binary, &(uint64_t){operand - strlen(call)}, call))
		return NULL;
	if (binary_function_at(binary, target))
		return function_starting_at(binary, target);
	skip(binary, &target, endbr64);
	skip(binary, &target, bnd);
	return skip(binary, &target, jump_slot)
		       ? binary_import_at(binary, x86_target(binary, target))
		       : NULL;
}

/* bl goes to the function, or to a stub with adrp x16 and ldr x17, [x16, #offset]. */
static const char *aarch64_callee(struct binary *binary, uint64_t return_address)
{
	static const char bti_c[] = "\x5f\x24\x03\xd5";
	uint64_t at = return_address - sizeof(uint32_t);
	uint32_t bl = word_at(binary, at);
	uint64_t target = at + (signed_bits(bl, 26) << 2);

	if ((bl & 0xfc000000) != 0x94000000)
		return NULL;
	if (binary_function_at(binary, target))
		return function_starting_at(binary, target);
	skip(binary, &target, bti_c);

	uint32_t adrp = word_at(binary, target), ldr = word_at(binary, target + sizeof(adrp));
	uint64_t pages = signed_bits((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);

	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return NULL;
	return binary_import_at(binary, (((target >> 12) + pages) << 12) +
						(ldr >> 10 & 0xfff) * sizeof(uint64_t));
}

const char *callee_before(struct binary *binary, uint64_t return_address)
{
	GElf_Addr bias;
	GElf_Ehdr header;

	if (!binary->module || !gelf_getehdr(dwfl_module_getelf(binary->module, &bias), &header))
		return NULL;
	return header.e_machine == EM_X86_64	? x86_callee(binary, return_address)
	       : header.e_machine == EM_AARCH64 ? aarch64_callee(binary, return_address)
						: NULL;
}
