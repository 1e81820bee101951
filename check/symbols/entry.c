#include "check/symbols/entry.h"

#include "check/symbols/callee.h"
#include "check/symbols/source.h"

enum { MAX_TAIL_CALLS = 4 };

static void add_inside(struct frames *frames, const struct frames *inner)
{
	size_t count = inner->list.count;

	vector_reserve(&frames->list, frames->list.count + count);
	memmove(frames->list.items + count, frames->list.items,
		frames->list.count * sizeof(struct frame));
	memcpy(frames->list.items, inner->list.items, count * sizeof(struct frame));
	frames->list.count += count;
}

static struct phrase entry_named(const char *symbol, const struct frame *inner)
{
	struct phrase name;

	/* In the program's own binary, only a function's name makes it the runtime's. */
	runtime_of_function(symbol, inner->binary->runtime, &name);
	return name;
}

/* Whether the user's frame called a function of the user's, which has then left by a tail call. */
static bool is_of_user(const char *symbol, const struct frame *inner, const struct frame *user)
{
	struct phrase unused;

	if (*entry_named(symbol, inner).text || runtime_of_function(symbol, NULL, &unused) ||
	    (inner->symbol && !strcmp(symbol, inner->symbol)))
		return false;
	return binary_function_named(user->binary, symbol) ||
	       (inner->binary->module && !binary_function_named(inner->binary, symbol));
}

/* The only one that can have led to the runtime's frame, or zeros. */
static struct tail_call only_tail_call(struct binary *binary, const char *symbol,
				       const struct frame *inner)
{
	const struct function *function = binary_function_named(binary, symbol);
	struct tail_calls calls =
		function ? source_tail_calls(binary, function->start) : (struct tail_calls){0};
	struct tail_call all = {0}, fitting = {0};
	size_t fit = 0;

	vector_each(call, &calls.list) {
		struct phrase name = entry_named(call->callee, inner);

		all = *call;
		if (!inner->entry || !*name.text || !strcmp(name.text, inner->entry)) {
			fitting = *call;
			fit++;
		}
	}

	struct tail_call only = calls.list.count == 1 ? all
				: fit == 1	      ? fitting
						      : (struct tail_call){0};

	vector_free(&calls.list);
	return only;
}

/* Returns the runtime's function at the end of the user's tail calls, or NULL. */
static const char *follow_calls(struct entry *entry, const struct frame *inner,
				const struct frame *user)
{
	const char *symbol = callee_before(user->binary, user->offset);

	for (int i = 0; symbol && i < MAX_TAIL_CALLS && is_of_user(symbol, inner, user); i++) {
		struct tail_call call = only_tail_call(user->binary, symbol, inner);

		add_inside(&entry->skipped, call.address
						    ? frames_at(user->binary, call.address + 1)
						    : frames_of_function(user->binary, symbol));
		symbol = call.callee;
	}
	return symbol;
}

struct entry entry_between(const struct frame *first, const struct frame *outermost,
			   const struct frame *user)
{
	struct entry entry = {.runtime = outermost->runtime};
	const struct frame *inner = outermost;

	/* Entries in a runtime's headers are inlined into the user's function. */
	while (!inner->entry && inner->is_inlined && inner > first)
		inner--;
	if (inner->owner != OWNER_RUNTIME)
		return entry;
	if (user == inner + 1 && !inner->is_inlined)
		entry.name = entry_named(follow_calls(&entry, inner, user), inner);
	/* One that lies further in may be the runtime's own use of its interface. */
	if (!*entry.name.text && inner->entry)
		entry.name = phrase("%s", inner->entry);
	return entry;
}
