/*
 * The memory of a GPU, managed memory and whatever else a device maps is never read: that could
 * move it, or wait for the device. It is known from its registration, or else by its mapping.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void device_memory_add(uint64_t region, uintptr_t start, size_t len);
void device_memory_remove(uint64_t region);
bool device_memory_is_registered(uintptr_t start, size_t len);
/* Either way. So may a mapping that cannot be read. */
bool may_be_device_memory(uintptr_t start, size_t len);
