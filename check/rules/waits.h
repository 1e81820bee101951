/* What each process still waited for where its tape ends. stall.c joins the waits into findings. */
#pragma once

#include "check/rules/whereabouts.h"

struct wait {
	struct origin origin; /* its process is NULL if there is no wait */
	const char *awaited;  /* "the completion of ", or the like */
	struct phrase what, reason;
	struct phrase detail, advice; /* either may be empty */
	const char *excuse;	      /* why it may be harmless, if its process was ended */
	enum cause cause;
	const struct queue *queue;
	const struct operation *operation; /* that is awaited, or NULL */
	const struct operation *other;	   /* the reason ends by pointing at it */
	const struct origin *refused;	   /* or at this */
	int64_t waited;
	/* Whose turn it was; NULL if that is not known, or if the reason says all. */
	const struct process *on;
	enum blame blame;
	uint64_t count;	 /* of operations that are open for the same reason */
	bool explained;	 /* by another finding, so it is none itself */
	bool for_anyone; /* any process could end it, as with a server's wait for a request */
	bool idle;	 /* nothing shows that the process needed what did not come */
};

/* Gives that cause to the waits, by process, that a post which was never made again explains. */
void explain_by_dropped_posts(struct inquiry *inquiry, const struct model *model,
			      struct wait *waits);
struct wait wait_of(struct inquiry *inquiry, const struct model *model,
		    const struct process *process, const struct whereabouts *where);

/* Whether it is a runtime's message whose tag is known. The operation may be NULL. */
bool envelope_of(const struct operation *operation, struct envelope *envelope);
/* The same for one of the user's own, and not of a collective or a protocol. */
bool users_envelope(const struct operation *operation, struct envelope *envelope);
/* Or for the receive by which a runtime learns that the user's send was taken. */
bool awaited_envelope(const struct operation *operation, struct envelope *envelope);
/* The only process that can send to the receive, or NULL. */
const struct process *sender_of_receive(const struct model *model, const struct operation *receive);
/* The same for any operation. It may be NULL. */
const struct process *peer_of_operation(const struct model *model,
					const struct operation *operation);
/* A message that nobody took, and that would fit the user's receive but for one of the two ranks.
 */
const struct operation *find_stray(const struct model *model, const struct operation *receive);
