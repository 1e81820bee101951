#pragma once

#include "check/model/events.h"

void ofi_translate_address(const struct reading *reading, const struct address_record *record);
/* As the provider of that object understands it. */
struct name ofi_parse_name(const struct object *object, uint64_t format, struct bytes bytes);
/* For any record that is no transfer, after the rest of its translation. */
void ofi_translate_connection(const struct reading *reading);
