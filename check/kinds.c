#include "check/kinds.h"

#include <string.h>

const struct kind_info kind_table[FINDING_KIND_COUNT] = {
#define X(id, rule, name, severity, waits, repro, explains) \
	{name, SEVERITY_##severity, NEEDS_WAITS_##waits, repro, explains},
	FINDING_KINDS(X)
#undef X
};

const struct cause_info cause_table[CAUSE_COUNT] = {
#define X(id, kind, name) [CAUSE_##id] = {FINDING_##kind, name},
	CAUSES(X)
#undef X
};

const char *finding_kind_name(enum finding_kind kind)
{
	return kind_table[kind].name;
}

enum finding_kind finding_kind_named(const char *name)
{
	enum finding_kind kind = 0;

	while (kind < FINDING_KIND_COUNT && strcmp(name, kind_table[kind].name) != 0)
		kind++;
	return kind;
}

uint64_t kinds_explaining(enum finding_kind kind)
{
	uint64_t kinds = 0, rest = KIND(KIND_COUNT) - 1 - KIND(BAD_ENDING);

	if (kind == FINDING_BAD_ENDING)
		return rest;
	if (kind == FINDING_PROVIDER_CHOICE)
		return rest - KIND(PROVIDER_CHOICE);
	for (enum finding_kind other = 0; other < FINDING_KIND_COUNT; other++)
		kinds |= (kind_table[other].explains >> kind & 1) << other;
	return kinds;
}
