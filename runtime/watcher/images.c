#include "runtime/watcher/images.h"

#include "base/file.h"
#include "runtime/build_id.h"
#include "runtime/supervisor/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define DELETED " (deleted)"

enum { MAX_SEGMENTS = 64, MAX_NOTES = 1024 };

bool images_read(const struct images *images, uint64_t address, void *bytes, size_t size)
{
	return pread(images->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static void read_build_id(const struct images *images, struct image *image, const Elf64_Phdr *part)
{
	_Alignas(Elf64_Nhdr) unsigned char notes[MAX_NOTES];
	size_t size = MIN(part->p_memsz, sizeof(notes));

	if (!images_read(images, image->base + part->p_vaddr, notes, size))
		return;

	struct bytes id = build_id_among(notes, size, part->p_align == 8 ? 8 : 4);

	if (id.size)
		memcpy(image->build_id, id.data, image->build_id_size = id.size);
}

static void add_image(struct images *images, const char *path, uint64_t start)
{
	struct image image = {.start = start};
	Elf64_Phdr parts[MAX_SEGMENTS];
	Elf64_Ehdr head;

	if (!images_read(images, start, &head, sizeof(head)) ||
	    memcmp(head.e_ident, ELFMAG, SELFMAG) != 0 || head.e_ident[EI_CLASS] != ELFCLASS64 ||
	    head.e_phnum > MAX_SEGMENTS ||
	    !images_read(images, start + head.e_phoff, parts, head.e_phnum * sizeof(*parts)))
		return;
	for (const Elf64_Phdr *part = parts; part < parts + head.e_phnum; part++) {
		if (part->p_type == PT_LOAD && !image.end)
			image.base = start - (part->p_vaddr - part->p_offset);
		if (part->p_type == PT_LOAD)
			image.end = image.base + part->p_vaddr + part->p_memsz;
	}
	for (const Elf64_Phdr *part = parts; part < parts + head.e_phnum; part++) {
		if (part->p_type == PT_GNU_EH_FRAME)
			image.unwind_table = image.base + part->p_vaddr;
		if (part->p_type == PT_NOTE && !image.build_id_size)
			read_build_id(images, &image, part);
	}
	image.path =
		text_copy(path, strlen(path) - file_has_suffix(path, DELETED) * strlen(DELETED));
	vector_push(&images->list, image);
}

/* Only files with code are read, since reading a device's memory may have effects. */
static void read_maps(struct images *images, FILE *maps)
{
	char *line = NULL, *file = format("%s", "");
	uint64_t file_start = 0;
	size_t size;

	while (getline(&line, &size, maps) > 0) {
		char *rights, *path = line + strcspn(line, "/[");
		uint64_t start = strtoull(line, &rights, 16);

		rights += strcspn(rights, " ");
		path[strcspn(path, "\n")] = '\0';
		if (*path != '/' && strcmp(path, "[vdso]") != 0)
			continue;
		if (!strtoull(rights + strlen(" rwxp"), NULL, 16) && strcmp(path, file) != 0) {
			free(file);
			file = format("%s", path);
			file_start = start;
		}
		if (rights[3] == 'x' && rights[4] == 'p' && !strcmp(path, file) &&
		    !image_containing(images, start))
			add_image(images, *path == '/' ? path : "linux-vdso.so.1", file_start);
	}
	free(file);
	free(line);
}

bool images_open(struct images *images, pid_t pid)
{
	pid_t thread = process_living_thread(pid);

	*images = (struct images){
		.memory = open(phrase("/proc/%d/mem", thread).text, O_RDONLY | O_CLOEXEC)};
	if (images->memory < 0)
		return false;

	FILE *maps = fopen(phrase("/proc/%d/maps", thread).text, "re");

	if (maps) {
		read_maps(images, maps);
		fclose(maps);
	}
	return true;
}

const struct image *image_containing(const struct images *images, uint64_t address)
{
	vector_each(image, &images->list)
		if (address >= image->start && address < image->end)
			return image;
	return NULL;
}

/* One that lies on another comes first in their table. */
const struct runtime *images_runtime(const struct images *images)
{
	const struct runtime *first = NULL;

	vector_each(image, &images->list) {
		const struct runtime *runtime = runtime_of_library(image->path);

		if (runtime && (!first || runtime < first))
			first = runtime;
	}
	return first;
}

void images_close(struct images *images)
{
	vector_each(image, &images->list)
		free(image->path);
	vector_free(&images->list);
	if (images->memory >= 0)
		close(images->memory);
}
