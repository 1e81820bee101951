#include "runtime/watcher/unwind.h"

#include <libunwind-ptrace.h>

/* libunwind exports this for those who find the tables themselves, but has no header for it. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t address, unw_dyn_info_t *table,
			unw_proc_info_t *found, int needs_details, void *argument);

enum { PIECE_SIZE = 4096, PIECES = 32 };

/* The accessors' argument belongs to the ptrace interface. */
static struct {
	const struct images *images;
	const struct sleep *sleep;
	uint64_t piece_numbers[PIECES]; /* plus one */
	unsigned char pieces[PIECES][PIECE_SIZE];
} walk;

/* The ptrace interface reads a word with each system call, and only from a stopped thread. */
static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
			 void *argument)
{
	uint64_t number = address / PIECE_SIZE, offset = address % PIECE_SIZE;
	size_t slot = number % PIECES;

	(void)space, (void)argument;
	if (write)
		return -UNW_EINVAL;
	if (offset + sizeof(*value) > PIECE_SIZE)
		return images_read(walk.images, address, value, sizeof(*value)) ? 0 : -UNW_EINVAL;
	if (walk.piece_numbers[slot] != number + 1) {
		walk.piece_numbers[slot] = 0;
		if (!images_read(walk.images, address - offset, walk.pieces[slot], PIECE_SIZE))
			return -UNW_EINVAL;
		walk.piece_numbers[slot] = number + 1;
	}
	memcpy(value, walk.pieces[slot] + offset, sizeof(*value));
	return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
			   int write, void *argument)
{
#ifdef __aarch64__
	bool is_pc = number == UNW_AARCH64_PC;
#else
	bool is_pc = number == UNW_REG_IP;
#endif

	if (write)
		return -UNW_EREADONLYREG;
	if (!walk.sleep)
		return _UPT_access_reg(space, number, value, write, argument);
	*value = is_pc ? walk.sleep->pc : walk.sleep->sp;
	return is_pc || number == UNW_REG_SP ? 0 : -UNW_EBADREG;
}

/* From memory, which also serves for the vDSO, and for a file that was rebuilt since. */
static bool describe_table(const struct image *image, unw_dyn_info_t *table)
{
	/* Version 1, and the encodings that all linkers use. */
	static const unsigned char usual[] = {1, 0x1b, 0x03, 0x3b};
	struct {
		unsigned char form[sizeof(usual)];
		uint32_t frames, count;
	} head;

	if (!image->unwind_table ||
	    !images_read(walk.images, image->unwind_table, &head, sizeof(head)) ||
	    memcmp(head.form, usual, sizeof(usual)) != 0)
		return false;
	*table = (unw_dyn_info_t){.start_ip = image->start,
				  .end_ip = image->end,
				  .format = UNW_INFO_FORMAT_REMOTE_TABLE,
				  .u.rti = {.segbase = image->unwind_table,
					    .table_len = head.count,
					    .table_data = image->unwind_table + sizeof(head)}};
	return true;
}

static int find_function(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *found,
			 int needs_details, void *argument)
{
	const struct image *image = image_containing(walk.images, address);
	unw_dyn_info_t table;

	if (image &&
	    ((describe_table(image, &table) &&
	      search_unwind_table(space, address, &table, found, needs_details, argument) >= 0) ||
	     _UPT_find_proc_info(space, address, found, needs_details, argument) >= 0))
		return 0;
	/* After UNW_ENOINFO it would guess. */
	return -UNW_EINVAL;
}

static bool walk_frames(unw_cursor_t *cursor, struct frames *frames)
{
	int step = 1;

	for (unw_word_t address; step > 0 && frames->count < MAX_OUTSIDE_FRAMES &&
				 !unw_get_reg(cursor, UNW_REG_IP, &address);
	     step = unw_step(cursor)) {
		/* The stack of a user-level thread may end in any number. */
		if (frames->count && !image_containing(walk.images, address))
			return true;
		frames->addresses[frames->count] = address + !frames->count;
		frames->count++;
	}
	return step >= 0 && frames->count;
}

bool unwind_thread(const struct images *images, pid_t thread, const struct sleep *sleep,
		   struct frames *frames)
{
	unw_accessors_t accessors = _UPT_accessors;
	unw_cursor_t cursor;

	accessors.access_mem = access_memory;
	accessors.access_reg = access_register;
	accessors.find_proc_info = find_function;
	walk.images = images;
	walk.sleep = sleep;
	memset(walk.piece_numbers, 0, sizeof(walk.piece_numbers));
	frames->count = 0;

	unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
	void *tracee = _UPT_create(thread);
	bool whole = space && tracee && !unw_init_remote(&cursor, space, tracee) &&
		     walk_frames(&cursor, frames);

	if (tracee)
		_UPT_destroy(tracee);
	if (space)
		unw_destroy_addr_space(space);
	return whole;
}
