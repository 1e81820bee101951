#pragma once

#include "format/ofi.h"
#include "report/repro/program.h"

#define KEPT_FLAGS \
	(OFI_COMPLETION | OFI_INJECT | OFI_INJECT_COMPLETE | OFI_TRANSMIT_COMPLETE | \
	 OFI_DELIVERY_COMPLETE | OFI_REMOTE_CQ_DATA | OFI_MORE | OFI_FENCE | OFI_MULTI_RECV | \
	 OFI_PEEK | OFI_DISCARD)

extern const char ofi_runtime[];

/* hints.c */
void ofi_word_domain(struct program *program, const struct kept_step *kept);
void ofi_word_getinfo(struct program *program, const struct kept_step *kept);

/* posts.c */
void ofi_word_post(struct program *program, const struct kept_step *kept);
/* The index among the peers of the address that this step inserts. */
uint64_t ofi_peer_index(const struct kept_step *insertion);
