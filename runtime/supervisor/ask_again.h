/* Only the machine where a set-up failed can say which hint was too much, so it is asked at once.
 */
#pragma once

#include <stdint.h>

/*
 * Looks for a tape of this owner whose process ended badly before its first post, and has a process
 * of its own add libfabric's answers to that tape. That program stands beside the shim.
 */
void ask_again_if_setup_failed(const char *shim, const char *folder, uint64_t owner);
