/* Whole files. Failures leave the cause in errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mapping {
	const unsigned char *data;
	size_t size;
};

bool file_map(const char *path, struct mapping *mapping);
void file_unmap(struct mapping *mapping);
bool file_write(const char *path, const void *data, size_t size);
bool file_has_suffix(const char *path, const char *suffix);

/* Makes the folder and its parents, private to their owner. */
bool folder_make(const char *path);
void folder_remove(const char *path);
