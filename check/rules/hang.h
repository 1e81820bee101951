/*
 * Who waits for whom where the tapes end. Following the waits leads to a root: a process that waits
 * for nobody in particular or not at all, or the lowest member of a cycle. Processes are indexes.
 */
#pragma once

#include "check/rules/waits.h"

#define NOBODY SIZE_MAX

/* Of the processes of one run. */
struct census {
	uint64_t waiting, others, others_failed;
	uint64_t working; /* they still run, and do something else than wait in the library */
	uint64_t advancing;
	struct roll behind_crash;
	size_t first_behind_crash;
};

struct hang {
	struct inquiry *inquiry;
	const struct model *model;
	struct run_ending *endings;
	struct census *censuses;
	struct whereabouts *whereabouts;
	struct wait *waits;
	size_t *roots;
	bool *in_cycle;
};

struct hang hang_find(struct inquiry *inquiry, const struct model *model);
void hang_free(struct hang *hang);

static inline const struct process *process_at(const struct hang *hang, size_t index)
{
	return &hang->model->processes[index];
}

static inline bool has_unread_error(const struct wait *wait)
{
	return wait->queue && wait->queue->error_waits_since != NEVER;
}

/* For something that it needs, and that no other finding explains. */
bool waits(const struct hang *hang, size_t index);
/* One that was killed long before the others is dead, whatever it did until then. */
enum state state_at(const struct hang *hang, size_t index);
/* It waits for nothing, and its operations still completed when the run was cut off. */
bool was_advancing(const struct hang *hang, size_t index);
size_t next_of(const struct hang *hang, size_t index);
bool is_member(const struct hang *hang, size_t index, size_t root);
/* A member that waits only because another member does. */
bool is_behind(const struct hang *hang, size_t index, size_t root);
/* The wait that a root's finding is about. */
const struct wait *leading_wait(const struct hang *hang, size_t root);
struct roll roll_of(const struct hang *hang, bool (*chosen)(const struct hang *, size_t, size_t),
		    size_t root);

/* Gives the finding of a root its summary, evidence and advice. */
void tell_hang(const struct hang *hang, struct finding *finding, size_t root);
void tell_wait(const struct hang *hang, struct finding *finding, size_t index, bool in_full);

/* Under a runtime: the process that the run's finding starts from, or NOBODY. */
size_t runtime_hang_leader(const struct hang *hang, const struct gatherings *gatherings,
			   size_t run);
/* Whether the root has a finding even if it does not lead. */
bool stands_apart(const struct hang *hang, size_t root);
/* Adds what the user's calls show of the cause and the blame. */
void runtime_hang_judge(const struct hang *hang, const struct gatherings *gatherings, size_t leader,
			struct claim *claim);
void tell_runtime_hang(const struct hang *hang, const struct gatherings *gatherings,
		       struct finding *finding, size_t leader);

/* Fills the report's standstill. */
void list_processes(const struct hang *hang);
