#pragma once

#include "check/model/events.h"

void ofi_translate_address(const struct reading *reading, const struct address_record *record);
