#include "report/excerpt/disguise.h"

#include "report/excerpt/alias_parts.h"

struct disguise {
	char **place, *real;
};

struct disguises {
	VECTOR(struct disguise) list;
};

static void put_on(struct disguises *disguises, char **place, struct phrase stand_in)
{
	vector_push(&disguises->list, (struct disguise){place, *place});
	*place = format("%s", stand_in.text);
}

static void disguise_tape(struct disguises *disguises, struct aliases *aliases, struct tape *tape)
{
	put_on(disguises, &tape->host, alias_host(aliases, tape->host));
	put_on(disguises, &tape->command, alias_command(aliases, tape->command));
	put_on(disguises, &tape->path, alias_path(aliases, tape->path, strlen(tape->path)));
	if (tape->trouble)
		put_on(disguises, &tape->trouble, alias_trouble(aliases, tape->trouble));
}

/* It is a path, a colon and why that file is no tape. */
static struct phrase alias_rejection(struct aliases *aliases, const char *reason)
{
	const char *why = strrchr(reason, ':');

	if (!why || why[1] != ' ')
		why = reason + strlen(reason);
	return phrase("%s%s", alias_path(aliases, reason, (size_t)(why - reason)).text, why);
}

void check_disguised(const struct check_request *request, struct aliases *aliases,
		     struct report *report)
{
	struct disguises disguises = {0};

	if (aliases) {
		vector_each(tape, &request->set->tapes)
			disguise_tape(&disguises, aliases, *tape);
		vector_each(reason, &request->set->rejected)
			put_on(&disguises, reason, alias_rejection(aliases, *reason));
	}
	check_run(request, report);
	vector_each(disguise, &disguises.list) {
		free(*disguise->place);
		*disguise->place = disguise->real;
	}
	vector_free(&disguises.list);
}
