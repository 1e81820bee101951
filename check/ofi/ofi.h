#pragma once

#include "check/model/events.h"

extern const struct api ofi_api;

void ofi_translate_address(const struct reading *reading, const struct address_record *record);
