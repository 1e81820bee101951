/* Which function a frame called. One that left by a tail call has no frame to show it. */
#pragma once

#include "check/symbols/binary.h"

/* Its symbol, by the instruction before the return address; NULL for a call through a pointer. */
const char *callee_before(struct binary *binary, uint64_t return_address);
