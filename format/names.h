/* Values of fields under the names that the API gives them. */
#pragma once

#include "base/text.h"
#include "format/calls.h"

/* Whether the role's values read as plain decimal numbers. */
bool role_is_decimal(enum role role);
/* For any role whose coding is not a string of bytes. */
struct phrase name_value(enum role role, uint64_t value);
/* For one word of a record, which may be text or an address too. */
struct phrase name_field(const struct record *record, unsigned place);
struct phrase name_error(int64_t error);
struct phrase name_result(const struct record *record);
struct phrase name_address(struct bytes name);
struct phrase name_gid(const unsigned char *gid);
/* The number of FI_ETRUNC, ETRUNC and the like, or zero. */
int error_named(const char *name);

/* A field of text, made safe to print. The caller frees the first one's result. */
char *record_text(const void *record, uint64_t field);
struct phrase name_text(const void *record, uint64_t field);
