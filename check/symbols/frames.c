#include "check/symbols/frames.h"

#include "check/symbols/demangle.h"
#include "check/symbols/source.h"
#include "format/hash.h"

#include <fnmatch.h>

static const struct {
	const char *pattern;
	enum owner owner;
} libraries[] = {
	{"lib@(fabric|fabtape|ibverbs|rdmacm|mlx[45]|efa).so*", OWNER_FABRIC},
	{"lib*-@(fi|rdmav+([0-9])).so*", OWNER_FABRIC},
	{"lib@(c|m|dl|rt|pthread|gcc_s|stdc++|c++|gfortran|?(g)omp|[atl]san)[.-]*", OWNER_SYSTEM},
	{"@(ld-linux|linux-vdso|libevent|libpmix|libhwloc)*.so*", OWNER_SYSTEM},
};

static const char *const headers[] = {"rdma/fi_", "rdma/fabric.h", "infiniband/verbs.h",
				      "/include/c++/"};

static bool is_of_header(const struct frame *frame)
{
	for (size_t i = 0; frame->file && i < countof(headers); i++)
		if (strstr(frame->file, headers[i]))
			return true;
	return !frame->file && frame->symbol && !strncmp(frame->symbol, "fi_", strlen("fi_"));
}

static enum owner owner_of_frame(const struct frame *frame)
{
	if (is_of_header(frame))
		return OWNER_HEADER;
	for (size_t i = 0; binary_is_library(frame->binary) && i < countof(libraries); i++)
		if (!fnmatch(libraries[i].pattern, basename(frame->binary->path), FNM_EXTMATCH))
			return libraries[i].owner;
	return frame->runtime ? OWNER_RUNTIME : OWNER_USER;
}

static char *copy_of(struct phrase text)
{
	return *text.text ? text_copy(text.text, strlen(text.text)) : NULL;
}

/* A mangled symbol tells more than the name in the source: it has the class or the module. */
static struct phrase name_of(const struct scope *scope)
{
	bool is_mangled = scope->symbol &&
			  (!strncmp(scope->symbol, "_Z", 2) || strstr(scope->symbol, "_MOD_"));

	if (scope->name && !is_mangled)
		return strchr(scope->name, '<') ? demangle(scope->name) : phrase("%s", scope->name);
	return scope->symbol ? demangle(scope->symbol) : (struct phrase){{0}};
}

static void add_frame(struct frames *frames, struct binary *binary, uint64_t offset,
		      const struct scope *scope)
{
	struct phrase entry;
	struct frame frame = {binary,
			      offset,
			      scope->symbol ? scope->symbol : scope->name,
			      scope->file,
			      copy_of(name_of(scope)),
			      .line = scope->line};

	frame.runtime = runtime_of_function(frame.symbol, binary->runtime, &entry);
	frame.entry = copy_of(entry);
	frame.owner = owner_of_frame(&frame);
	frame.is_main = scope->is_main || (frame.function && (!strcmp(frame.function, "main") ||
							      !strcmp(frame.function, "MAIN__")));
	if (frames->list.count)
		frames->list.items[frames->list.count - 1].is_inlined = true;
	vector_push(&frames->list, frame);
}

const struct frames *frames_at(struct binary *binary, uint64_t offset)
{
	struct frames *frames = map_obtain(&binary->spots, offset, sizeof(*frames));

	if (frames->list.count)
		return frames;

	/* A return address may already belong to the next line. */
	const struct function *function = binary_function_at(binary, offset - 1);
	struct scopes scopes = source_scopes(binary, offset - 1);

	if (!scopes.list.count)
		vector_push(&scopes.list, (struct scope){0});

	struct scope *outermost = &scopes.list.items[scopes.list.count - 1];

	if (function && !outermost->symbol)
		outermost->symbol = function->symbol;
	vector_each(scope, &scopes.list)
		add_frame(frames, binary, offset, scope);
	vector_free(&scopes.list);
	return frames;
}

const struct frames *frames_of_function(struct binary *binary, const char *symbol)
{
	struct frames *frames =
		map_obtain(&binary->spots, hash_bytes(symbol, strlen(symbol)), sizeof(*frames));

	if (!frames->list.count)
		add_frame(frames, binary, 0, &(struct scope){.symbol = symbol});
	return frames;
}

/* Whether a frame that a runtime or the fabric called is a part of that, and not a callback. */
static bool is_helper(const struct frame *frame, const struct frame *caller,
		      const struct frame *end)
{
	bool calls_it_too = false, program_has_lines = false;

	for (const struct frame *outer = caller; outer < end; outer++) {
		calls_it_too |= outer->owner == OWNER_USER && outer->binary == frame->binary;
		program_has_lines |= outer->owner == OWNER_USER && outer->file;
	}
	if (frame->binary != caller->binary)
		return binary_is_library(frame->binary) && !frame->file && !calls_it_too;
	/* The static functions of a runtime that is linked in have no telling names. */
	return frame->file ? caller->file && !strcmp(frame->file, caller->file)
			   : program_has_lines && !caller->file;
}

void frames_settle_owners(struct frames *frames)
{
	const struct frame *caller = NULL;

	for (size_t i = frames->list.count; i--;) {
		struct frame *frame = &frames->list.items[i];

		if (frame->owner == OWNER_RUNTIME || frame->owner == OWNER_FABRIC)
			caller = frame;
		else if (frame->owner == OWNER_USER && caller &&
			 is_helper(frame, caller, frames->list.items + frames->list.count))
			frame->owner = OWNER_SYSTEM;
		else if (frame->owner == OWNER_USER)
			caller = NULL;
	}
}

static void free_spot(void *value)
{
	struct frames *frames = value;

	vector_each(frame, &frames->list) {
		free(frame->function);
		free(frame->entry);
	}
	vector_free(&frames->list);
	free(frames);
}

void frames_forget(void *value)
{
	struct binary *binary = value;

	map_free(&binary->spots, free_spot);
	source_free(binary->source);
	binary_close(binary);
}
