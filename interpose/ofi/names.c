#include "interpose/ofi/names.h"

#include "format/hash.h"
#include "runtime/readable.h"

#include <netinet/in.h>
#include <sys/param.h>

/* A name of lnx is one of these, and then for each link another that its address follows. */
struct linked_part {
	char text[64]; /* the host, or the link's provider */
	union {
		int links;
		size_t size;
	};
};

enum { MOST_LINKS = 256, MOST_LINK_SIZE = 4096 };

static struct linked_part part_at(const void *name, size_t at)
{
	struct linked_part part;

	return *(struct linked_part *)memcpy(&part, (const char *)name + at, sizeof(part));
}

static size_t linked_size(const void *name, size_t room)
{
	size_t at = sizeof(struct linked_part);
	int links = room >= at ? part_at(name, 0).links : 0;

	for (int left = links; left > 0 && left <= MOST_LINKS; left--) {
		if (room - at < sizeof(struct linked_part))
			return 0;

		size_t size = part_at(name, at).size;

		at += sizeof(struct linked_part);
		if (size > MIN(MOST_LINK_SIZE, room - at))
			return 0;
		at += size;
	}
	return links > 0 && links <= MOST_LINKS ? at : 0;
}

static void clear_behind_text(unsigned char *field, size_t size)
{
	size_t length = strnlen((const char *)field, size);

	memset(field + length, 0, size - length);
}

/* lnx leaves whatever was in the program's buffer between the fields. */
static void clear_gaps(unsigned char *name, size_t size)
{
	const size_t head = sizeof(struct linked_part), text = offsetof(struct linked_part, links);

	for (size_t at = 0, address; at + head <= size; at += head + address) {
		address = at ? MIN(part_at(name, at).size, size - at - head) : 0;
		clear_behind_text(name + at, text);
		if (!at)
			memset(name + text + sizeof(int), 0, head - text - sizeof(int));
		else if (!strncmp((const char *)name + at, "shm", text))
			clear_behind_text(name + at + head, address);
	}
}

size_t name_size(const struct shadow *object, const void *name)
{
	const struct shadow *domain = object->inherited.domain;
	sa_family_t family;

	if (!name)
		return 0;
	if (object->inherited.links_providers)
		return linked_size(name, SIZE_MAX);
	if (object->inherited.addr_format == FI_ADDR_STR)
		return strlen(name) + 1;
	if (ofi_is_socket_format(object->inherited.addr_format)) {
		memcpy(&family, name, sizeof(family));
		if (family == AF_INET)
			return sizeof(struct sockaddr_in);
		if (family == AF_INET6)
			return sizeof(struct sockaddr_in6);
	}
	return domain ? domain->name_size : 0;
}

/* lnx does not say the size when it succeeds. */
struct bytes name_given(const struct shadow *object, const void *name, size_t room, size_t size)
{
	if (name && object->inherited.links_providers)
		size = linked_size(name, room);
	return (struct bytes){name, name && size <= room ? size : 0};
}

/* The manual wants pointers to strings, as psm2 and psm3 do. shm wants the strings themselves. */
static const char *string_pointed_to(const char *names)
{
	char text[32] = "";
	const char *pointer = NULL;

	if (memory_copy_safely(&pointer, (uintptr_t)names, sizeof(pointer)) == sizeof(pointer))
		memory_copy_safely(text, (uintptr_t)pointer, sizeof(text) - 1);
	return strstr(text, "://") ? pointer : NULL;
}

struct bytes name_take(const struct shadow *av, const char **names)
{
	bool are_strings = *names && av->inherited.addr_format == FI_ADDR_STR &&
			   !av->inherited.links_providers;
	const char *pointer = are_strings ? string_pointed_to(*names) : NULL,
		   *name = pointer ? pointer : *names;
	size_t size = name_size(av, name);

	if (size)
		*names += pointer ? sizeof(pointer) : size;
	return (struct bytes){(const unsigned char *)name, size};
}

void address_set_name(struct address_record *record, const struct shadow *object, struct bytes name)
{
	unsigned char *copy = (unsigned char *)(record + 1);
	size_t size = MIN(name.size, ENDPOINT_NAME_SIZE), kept = size - sizeof(uint64_t);

	if (!name.data || !size)
		return;
	memcpy(copy, name.data, size);
	if (object->inherited.links_providers)
		clear_gaps(copy, size);
	else if (name.size > size)
		memcpy(copy + kept, &(uint64_t){hash_bytes(name.data + kept, name.size - kept)},
		       sizeof(uint64_t));
	record->name = (uint64_t)sizeof(*record) << 32 | size;
}
