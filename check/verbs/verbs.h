#pragma once

#include "check/model/events.h"
#include "check/verbs/qp.h"

void verbs_translate_setup(const struct reading *reading, const struct record *record);
/* A call of the set-up that failed, or never returned. */
void verbs_translate_failure(const struct reading *reading, const struct record *record);
struct fabric_address *verbs_address_at(const struct reading *reading, const struct route *route,
					uint64_t number);
void verbs_translate_cm(const struct reading *reading, const struct cm_record *record);
