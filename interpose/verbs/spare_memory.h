/* The registered buffers of --readback, within a share of the limit on locked memory. */
#pragma once

#include "interpose/api/verbs.h"

#include <stdbool.h>

/* NULL if there is no room. */
struct ibv_mr *spare_buffer_take(struct ibv_pd *pd, size_t len);
void spare_buffer_give_back(struct ibv_mr *buffer);
/* Lets go of all that is kept in the PD; or without one, in the device. */
void spare_memory_release(const struct ibv_context *context, const struct ibv_pd *pd);
