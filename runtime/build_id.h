/* The build ID among the notes of an ELF file. */
#pragma once

#include "format/record.h"

#include <link.h>
#include <sys/param.h>

static inline struct bytes build_id_among(const unsigned char *notes, size_t size, size_t alignment)
{
	for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
		const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
		size_t content = roundup(at + sizeof(*note) + note->n_namesz, alignment);

		if (content + note->n_descsz > size)
			break;
		if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof(ELF_NOTE_GNU) &&
		    !memcmp(note + 1, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)))
			return (struct bytes){notes + content, MIN(note->n_descsz, NAME_MAX_SIZE)};
		at = roundup(content + note->n_descsz, alignment);
	}
	return (struct bytes){0};
}
