/* Why a call of the set-up failed. The kernel says EINVAL to nearly all that can be wrong. */
#pragma once

#include "check/verbs/qp.h"
#include "check/wording.h"

void verbs_diagnose(const struct failed_call *failure, struct diagnosis *diagnosis);

/* These return whether they found the cause. The first two need a device. */
bool diagnose_limits(const struct failed_call *failure, const struct object *subject,
		     struct diagnosis *diagnosis);
bool diagnose_route(const struct path_record *path, const struct device *device,
		    struct diagnosis *diagnosis);
bool diagnose_transition(const struct path_record *path, const struct qp *qp,
			 struct diagnosis *diagnosis);

/* "IPv4" or "IPv6"; NULL for a GID of zeros. */
const char *gid_family(const unsigned char *gid);
/* How the port can reach the peer's GID. Either GID may be NULL, but not zeros. */
struct phrase advise_gid(const struct device *device, uint64_t port, const unsigned char *own,
			 const unsigned char *peer);
