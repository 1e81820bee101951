#include "check/symbols/place.h"

#include "check/symbols/entry.h"
#include "format/hash.h"
#include "format/names.h"

#include <inttypes.h>

enum { SHOWN_FRAMES = 3 };

struct description {
	struct phrase site, text, entry, caller;
	const struct runtime *runtime;
	enum lack lack;
	const char *last_function;
	unsigned frames;
	bool crashed, has_user, passed_runtime, complete;
};

static struct phrase say_position(const struct frame *frame)
{
	if (frame->file)
		return phrase("%s:%d", basename(frame->file), frame->line);
	return frame->offset ? phrase("%s+0x%" PRIx64, basename(frame->binary->path), frame->offset)
			     : (struct phrase){{0}};
}

static struct phrase say_frame(const struct frame *frame)
{
	struct phrase position = say_position(frame);
	const char *name = frame->function  ? frame->function
			   : frame->runtime ? frame->runtime->name
					    : "?";

	return *position.text ? phrase("%s (%s)", name, position.text) : phrase("%s", name);
}

static struct phrase say_caller(const struct frame *frame)
{
	return frame->file || !frame->function ? say_position(frame)
					       : phrase("%s", frame->function);
}

static void add_text(struct description *description, const char *text)
{
	phrase_add(&description->site, "%s%s", *description->site.text ? " < " : "", text);
}

static void add_frame(struct description *description, const struct frame *frame, const char *text)
{
	/* The compiler splits a function into parts that call each other. */
	if (description->complete || (frame->function && description->last_function &&
				      !strcmp(frame->function, description->last_function)))
		return;
	description->last_function = frame->function;
	if (*text)
		add_text(description, text);
	description->complete = ++description->frames == SHOWN_FRAMES || frame->is_main;
}

static void add_plain(struct description *description, const struct frame *frame)
{
	if (description->passed_runtime ? frame->owner == OWNER_USER && frame->function
					: frame->owner != OWNER_HEADER)
		add_frame(description, frame, say_frame(frame).text);
}

/* `certain` is the nearest frame that has a return address. */
static void note_user(struct description *description, const struct frame *user,
		      const struct frame *certain, struct phrase text)
{
	if (description->has_user)
		return;
	description->has_user = true;
	description->text = text;
	description->caller = say_caller(user);
	description->lack = certain->file	      ? LACKS_NOTHING
			    : certain->binary->module ? LACKS_LINES
						      : LACKS_BINARY;
}

static void note_entry(struct description *description, const struct entry *entry)
{
	description->passed_runtime = true;
	if (description->has_user)
		return;
	description->runtime = entry->runtime;
	description->entry = description->text = entry->name;
}

/* "MPI_Recv (halo.c:13) < exchange", in place of all the runtime's frames and the user's first. */
static void add_entry(struct description *description, const struct entry *entry,
		      const struct frame *user)
{
	const struct frame *skipped = entry->skipped.list.items;
	size_t count = entry->skipped.list.count, at = 0;

	while (at < count && skipped[at].owner != OWNER_USER)
		at++;

	const struct frame *caller = at < count ? &skipped[at] : user;
	struct phrase text =
		phrase("%s (%s)", *entry->name.text ? entry->name.text : entry->runtime->name,
		       say_caller(caller).text);

	note_user(description, caller, user, text);
	if (description->complete)
		return;
	add_text(description, text.text);
	description->last_function = NULL;
	add_frame(description, caller,
		  !caller->function || !caller->offset ? ""
		  : caller->file		       ? caller->function
						       : say_frame(caller).text);
	while (++at < count)
		add_plain(description, &skipped[at]);
	if (caller != user)
		add_plain(description, user);
}

/* A thread of the runtime's own, or a stack that was cut short. */
static void add_runtime_alone(struct description *description, const struct entry *entry,
			      const struct frame *innermost)
{
	if (!description->frames)
		add_frame(description, innermost, say_frame(innermost).text);
	if (*entry->name.text && !description->complete && !innermost->entry)
		add_text(description, entry->name.text);
}

/* A thread may sleep so deep in libc that the user's frame would not be shown. */
static const struct frame *called_by(const struct frame *user, const struct frame *first)
{
	const struct frame *frame = user;

	while (frame > first && (frame == user || frame->owner == OWNER_HEADER))
		frame--;
	return frame;
}

/* Takes the frames up to the user's next, and returns the one after it. */
static const struct frame *add_stretch(struct description *description, const struct frame *first,
				       const struct frame *end)
{
	const struct frame *user = first, *innermost = NULL, *outermost = NULL;

	for (; user < end && user->owner != OWNER_USER; user++) {
		outermost = user->owner == OWNER_RUNTIME ? user : outermost;
		innermost = innermost ? innermost : outermost;
	}

	const struct frame *next = user < end ? user + 1 : end;

	if (!outermost) {
		for (const struct frame *frame =
			     user < end && !description->crashed ? called_by(user, first) : first;
		     frame < next; frame++)
			add_plain(description, frame);
		if (user < end)
			note_user(description, user, user, say_frame(user));
		return next;
	}

	struct entry entry = entry_between(first, outermost, user < end ? user : NULL);

	note_entry(description, &entry);
	if (user < end)
		add_entry(description, &entry, user);
	else
		add_runtime_alone(description, &entry, innermost);
	vector_free(&entry.skipped.list);
	return next;
}

static size_t length_of_frames(const char *site, unsigned count)
{
	const char *end = strstr(site, " < ");

	while (end && --count)
		end = strstr(end + 1, " < ");
	return end ? (size_t)(end - site) : strlen(site);
}

static uint64_t key_of(const struct user_place *place)
{
	if (*place->caller && !place->lack)
		return hash_bytes(place->text, strlen(place->text));
	/* Without lines, the offset in the second frame tells a function's calls apart. */
	return hash_bytes(place->site,
			  length_of_frames(place->site, place->runtime && *place->caller ? 2 : 1));
}

static char *copy_of(const struct phrase *text)
{
	return text_copy(text->text, strlen(text->text));
}

void place_describe(struct user_place *place, const struct frames *frames, bool crashed)
{
	const struct frame *first = frames->list.items, *end = first + frames->list.count;
	const struct frame *top = first;
	struct description description = {.crashed = crashed};

	while (top + 1 < end && top->owner == OWNER_HEADER)
		top++;
	if (crashed && top->owner != OWNER_USER && !top->entry)
		add_plain(&description, top);
	/* A runtime's frame is still needed to find the entry. */
	if (description.frames && top->owner != OWNER_RUNTIME)
		first = top + 1;
	while (first < end && !(description.complete && description.has_user))
		first = add_stretch(&description, first, end);
	*place = (struct user_place){description.runtime,
				     copy_of(&description.entry),
				     copy_of(&description.caller),
				     copy_of(&description.text),
				     copy_of(&description.site),
				     .lack = description.lack,
				     .in_library =
					     description.runtime || binary_is_library(top->binary)};
	place->key = key_of(place);
}

void place_restore(struct user_place *place, const struct site_record *record, bool whole)
{
	char *site = record_text(record, record->text);
	size_t first = length_of_frames(site, 1);

	if (!whole)
		site[first] = '\0';
	*place = (struct user_place){
		runtime_named(name_text(record, record->runtime).text),
		record_text(record, record->entry),
		record_text(record, record->caller),
		record->place || record->runtime ? record_text(record, record->place)
						 : text_copy(site, first),
		site,
		.lack = record->lack <= LACKS_BINARY ? record->lack : LACKS_NOTHING,
		.in_library = record->in_library || record->runtime};
	place->key = key_of(place);
}

void place_free(void *value)
{
	struct user_place *place = value;

	free((char *)place->entry);
	free((char *)place->caller);
	free((char *)place->text);
	free((char *)place->site);
	free(place);
}
