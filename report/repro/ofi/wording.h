#pragma once

#include "format/ofi.h"
#include "report/repro/program.h"

#define KEPT_FLAGS \
	(OFI_COMPLETION | OFI_INJECT | OFI_INJECT_COMPLETE | OFI_TRANSMIT_COMPLETE | \
	 OFI_DELIVERY_COMPLETE | OFI_REMOTE_CQ_DATA | OFI_MORE | OFI_FENCE | OFI_MULTI_RECV | \
	 OFI_PEEK | OFI_DISCARD)

#define SHARED_CONTEXT UINT64_MAX

extern const char ofi_runtime[];

/* hints.c */
void ofi_print_providers(const struct program *program, FILE *out);
/* For a step that has attributes. */
void ofi_word_hints(struct program *program, const struct kept_step *kept);
void ofi_word_domain(struct program *program, const struct kept_step *kept);
void ofi_word_getinfo(struct program *program, const struct kept_step *kept);

/* endpoints.c */
/* The object of a call if that is an endpoint, or else NULL. */
struct declared *ofi_endpoint_of(const struct kept_step *kept);
struct declared *ofi_root_of(struct rank *rank, struct declared *endpoint);
/* The array that has it. */
const char *ofi_variable_of(const struct declared *endpoint);
void ofi_word_endpoint(struct program *program, const struct kept_step *kept);
void ofi_word_context(struct program *program, const struct kept_step *kept);
void ofi_word_bind(struct program *program, const struct kept_step *kept);
void ofi_word_enable(struct program *program, const struct kept_step *kept);

/* connections.c */
bool ofi_answers_request(const struct kept_step *kept);
void ofi_arrange_connections(struct program *program);
void ofi_word_event_queue(struct program *program, const struct kept_step *kept);
void ofi_word_listener(struct program *program, const struct kept_step *kept);
void ofi_word_connection(struct program *program, const struct kept_step *kept);
enum section ofi_section_of_event(const struct record *record);
void ofi_word_event(struct program *program, const struct kept_step *kept);

/* idle.c */
void ofi_drop_idle_objects(struct program *program);

/* posts.c */
void ofi_word_post(struct program *program, const struct kept_step *kept);
/* The index among the peers of the address that this step inserts. */
uint64_t ofi_peer_index(const struct kept_step *insertion);
