#include "report/excerpt/aliased_check.h"

#include "report/excerpt/alias_parts.h"

struct aliased_tape {
	char **place, *real;
};

struct aliased_tapes {
	VECTOR(struct aliased_tape) list;
};

static void substitute(struct aliased_tapes *aliased_tapes, char **place, struct phrase stand_in)
{
	vector_push(&aliased_tapes->list, (struct aliased_tape){place, *place});
	*place = format("%s", stand_in.text);
}

static void apply_aliases(struct aliased_tapes *aliased_tapes, struct aliases *aliases,
			  struct tape *tape)
{
	substitute(aliased_tapes, &tape->host, alias_host(aliases, tape->host));
	substitute(aliased_tapes, &tape->command, alias_command(aliases, tape->command));
	substitute(aliased_tapes, &tape->path, alias_path(aliases, tape->path, strlen(tape->path)));
	if (tape->trouble)
		substitute(aliased_tapes, &tape->trouble, alias_trouble(aliases, tape->trouble));
}

/* It is a path, a colon and why that file is no tape. */
static struct phrase alias_rejection(struct aliases *aliases, const char *reason)
{
	const char *why = strrchr(reason, ':');

	if (!why || why[1] != ' ')
		why = reason + strlen(reason);
	return phrase("%s%s", alias_path(aliases, reason, (size_t)(why - reason)).text, why);
}

void check_with_aliases(const struct check_request *request, struct aliases *aliases,
			struct report *report)
{
	struct aliased_tapes aliased_tapes = {0};

	if (aliases) {
		vector_each(tape, &request->set->tapes)
			apply_aliases(&aliased_tapes, aliases, *tape);
		vector_each(reason, &request->set->rejected)
			substitute(&aliased_tapes, reason, alias_rejection(aliases, *reason));
	}
	check_run(request, report);
	vector_each(aliased, &aliased_tapes.list) {
		free(*aliased->place);
		*aliased->place = aliased->real;
	}
	vector_free(&aliased_tapes.list);
}
