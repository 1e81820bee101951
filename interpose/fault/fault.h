/* Faults as users write them, KIND[:KEY=VALUE,...][;...], and which operations each one hits. */
#pragma once

#include "base/text.h"
#include "format/calls.h"

#include <stdatomic.h>

enum { MAX_FAULTS = 16 };

enum fault_kind {
	FAULT_WEAK_COMPLETION,
	FAULT_LATE_TAIL,
	FAULT_CORRUPT,
	FAULT_DROP,
	FAULT_DELAY,
	FAULT_DUPLICATE,
	FAULT_FAIL,
	FAULT_KINDS
};

#define FAULT_ANY UINT64_MAX

struct fault {
	enum fault_kind kind;
	uint64_t call, size; /* or FAULT_ANY */
	bool any_variant;
	uint64_t nth, count, offset, milliseconds, error;
	_Atomic uint64_t seen;
};

struct faults {
	struct fault list[MAX_FAULTS];
	unsigned count;
};

bool faults_parse(const char *text, struct faults *faults, struct phrase *error);
bool faults_include(const struct faults *faults, enum fault_kind kind);
/* The fault that hits this operation if it is accepted next, or NULL. */
const struct fault *faults_choose(const struct faults *faults, enum call call, uint64_t size);
void faults_count(struct faults *faults, enum call call, uint64_t size);
