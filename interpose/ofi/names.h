/* Addresses of endpoints, as the bytes that programs exchange. */
#pragma once

#include "interpose/ofi/shadow.h"

/* The recorder asks for names with so much of its thread's `piece`. */
enum { NAME_ROOM = 16 * 1024 };

/* The API passes addresses without their size. Zero if nothing tells it. */
size_t name_size(const struct shadow *object, const void *name);
/* For one that the provider has just put into so much room, and says is of that size. */
struct bytes name_given(const struct shadow *object, const void *name, size_t room, size_t size);
/* The next of an array for fi_av_insert, which it steps over. Empty if its size is not known. */
struct bytes name_take(const struct shadow *av, const char **names);
/* The record has room for ENDPOINT_NAME_SIZE bytes behind it. */
void address_set_name(struct address_record *record, const struct shadow *object,
		      struct bytes name);
