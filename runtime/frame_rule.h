/*
 * What a function's unwind table says about its frame while it is in a call. The compiler's
 * unwinder gives values, and we need to know where they lie.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The canonical frame address, or CFA, is the caller's stack pointer. */
struct frame_rule {
	enum { CFA_UNKNOWN, CFA_FROM_SP, CFA_FROM_FP, CFA_SAVED_NEAR_FP } cfa;
	int64_t cfa_offset;
	/* The caller's frame pointer, and the return address. */
	struct saved_register {
		enum { SAVED_NOWHERE, SAVED_NEAR_CFA, SAVED_NEAR_FP, SAVED_UNKNOWN } where;
		int64_t offset;
	} fp, address;
};

/* False for the outermost frame, a signal's, code without a table, and rules of other kinds. */
bool frame_rule_at(uintptr_t return_address, struct frame_rule *rule);
