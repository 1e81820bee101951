/* What a finding is about. It is named by numbers, so the name outlives the thing. */
#pragma once

#include "check/model/model.h"

struct subject {
	enum {
		SUBJECT_NONE,
		SUBJECT_PROCESS,
		SUBJECT_OPERATION,
		SUBJECT_OBJECT,
		SUBJECT_RECEIVE_QUEUE,
	} kind;
	size_t process;
	uint64_t id;	 /* an operation's serial, or an object's id */
	uint64_t resets; /* a work queue that was reset starts afresh */
};

static inline struct subject subject_of_process(const struct process *process)
{
	return (struct subject){SUBJECT_PROCESS, process->index, 0, 0};
}

static inline struct subject subject_of_operation(const struct operation *operation)
{
	return (struct subject){SUBJECT_OPERATION, operation->origin.process->index,
				operation->serial, 0};
}

static inline struct subject subject_of_object(const struct object *object)
{
	return (struct subject){SUBJECT_OBJECT, object->opened.process->index, object->id,
				work_queue_of(object) ? work_queue_of(object)->resets : 0};
}

/* None unless it is a work queue, since only there does one failure take the other operations
 * along. */
static inline struct subject subject_of_work_queue(const struct object *object)
{
	return work_queue_of(object) ? subject_of_object(object) : (struct subject){0};
}

static inline struct subject subject_of_receive_queue(const struct object *endpoint)
{
	const struct object *owner = receive_queue_owner(endpoint);

	return (struct subject){SUBJECT_RECEIVE_QUEUE, owner->opened.process->index, owner->id, 0};
}

static inline uint64_t subject_key(struct subject subject)
{
	return hash_pair(hash_pair(subject.kind, subject.process),
			 hash_pair(subject.id, subject.resets));
}
