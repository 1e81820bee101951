/* Between struct fi_info and its record. Only fields that every ABI of libfabric has are touched.
 */
#pragma once

#include "format/record.h"
#include "interpose/api/ofi/libfabric.h"

enum { INFO_ROOM = 3 * TEXT_MAX + 2 * NAME_MAX_SIZE };

/* The record must have INFO_ROOM bytes to spare. */
void info_to_record(const struct fi_info *info, struct info_record *record);
/* The numbers only: names and addresses are the caller's to choose. */
void info_from_record(const struct info_record *record, struct fi_info *info);

/* In ask.c, which needs the library: makes a recorded fi_getinfo again. The hints may be NULL. */
int info_ask(const struct getinfo_record *call, const struct info_record *record,
	     bool with_addresses, struct fi_info **offers);
