/* Wording that libfabric's own rules share with its table. */
#pragma once

#include "check/wording.h"

/* The hints may be NULL. */
struct phrase say_request(const struct getinfo_record *call, const struct info_record *hints,
			  const struct tape *tape);
extern const struct connection_wording ofi_connection_wording;
/* For the table of wording; see diagnosis.c. */
void ofi_diagnose(const struct failed_call *failure, struct diagnosis *diagnosis);
void ofi_tell_request(struct finding *finding, const struct failed_call *failure);
