#include "interpose/ofi/readback.h"

#include "base/speed.h"
#include "interpose/ofi/counted.h"
#include "interpose/ofi/reader.h"
#include "interpose/ofi/transfer.h"
#include "runtime/regions.h"
#include "runtime/system.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
	MAX_ENDPOINTS = 256,
	MAX_READERS = 8,
	MAX_AWAITED = 16384,
	LEAST_READS = 3,
	MOST_HALVINGS = 6
};

/* How long a write that nothing shows to have landed is read again and again, while it differs. */
#define LANDING (40 * MILLISECOND)
/* An empty file in the output folder. */
#define SIGN_OF_COUNTING "%s/.counts-remote-reads"

struct operation {
	const struct shadow *endpoint;
	const void *context;
	fi_addr_t peer;
	uint64_t key;
	struct remote_range range;
	uint32_t sum; /* of a write; SUM_OFF for a read */
	bool landed;  /* once it is over */
	bool skipped;
};

struct readback {
	struct lock lock;
	struct fi_info *info;
	const struct shadow *endpoints[MAX_ENDPOINTS];
	unsigned endpoint_count;
	struct {
		const struct shadow *av;
		struct reader *reader;
	} readers[MAX_READERS];
	unsigned halvings; /* of LANDING, since targets that store there make it a waste */
	/* Writes whose completions are still to come, oldest first. */
	size_t awaited_count;
	struct operation awaited[MAX_AWAITED];
};

static _Atomic bool wishes_to_count, is_rank, counts_writes, counts_reads;
/* A signal handler may call while its thread holds the lock. */
static _Thread_local bool busy __attribute__((tls_model("initial-exec")));

static struct readback *enter(const struct shadow *object)
{
	struct readback *readback =
		object->inherited.domain ? object->inherited.domain->readback : NULL;

	if (!readback || busy)
		return NULL;
	busy = true;
	lock_take(&readback->lock);
	return readback;
}

static void leave(struct readback *readback)
{
	lock_release(&readback->lock);
	busy = false;
}

void readback_note_wish_to_count(void)
{
	wishes_to_count = true;
	is_rank = launcher_rank() != RANK_UNKNOWN;
}

void readback_note_counter(uint64_t bound_for)
{
	PRESERVE_CALLER_STATE;
	char path[PATH_MAX + sizeof(SIGN_OF_COUNTING)];

	counts_writes = counts_writes || bound_for & FI_REMOTE_WRITE;
	if (!(bound_for & FI_REMOTE_READ))
		return;
	counts_reads = true;
	snprintf(path, sizeof(path), SIGN_OF_COUNTING, recorder.options.output);

	int sign = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (sign >= 0)
		close(sign);
}

/*
 * One that asks for counting and has no use for it may have peers that do, unless it is a rank that
 * is a target itself: those do alike.
 */
static bool may_be_counted(void)
{
	char path[PATH_MAX + sizeof(SIGN_OF_COUNTING)];

	snprintf(path, sizeof(path), SIGN_OF_COUNTING, recorder.options.output);
	return counts_reads ||
	       (wishes_to_count && !counts_writes && !(is_rank && writable_region_count)) ||
	       !access(path, F_OK);
}

void readback_adopt(struct shadow *domain, const struct fi_info *info)
{
	PRESERVE_CALLER_STATE;
	struct fi_info *own = domain->readback ? NULL : reader_info_make(info);

	if (own && (domain->readback = calloc(1, sizeof(*domain->readback))))
		domain->readback->info = own;
	else
		reader_info_free(own);
}

void readback_note_enabled(struct shadow *endpoint)
{
	struct readback *readback = enter(endpoint);

	if (!readback)
		return;
	if (readback->endpoint_count < MAX_ENDPOINTS)
		readback->endpoints[readback->endpoint_count++] = endpoint;
	leave(readback);
}

static void forget_endpoint(struct readback *readback, const struct shadow *endpoint)
{
	size_t kept = 0;

	for (unsigned i = readback->endpoint_count; i--;)
		if (readback->endpoints[i] == endpoint)
			readback->endpoints[i] = readback->endpoints[--readback->endpoint_count];
	for (size_t i = 0; i < readback->awaited_count; i++)
		if (readback->awaited[i].endpoint != endpoint)
			readback->awaited[kept++] = readback->awaited[i];
	readback->awaited_count = kept;
}

void readback_forget(struct shadow *closing)
{
	PRESERVE_CALLER_STATE;
	struct readback *readback = closing->kind == OBJECT_REGION ? NULL : enter(closing);

	if (!readback)
		return;
	if (closing->kind == OBJECT_ENDPOINT)
		forget_endpoint(readback, closing);
	for (unsigned i = 0; i < MAX_READERS; i++) {
		if (readback->readers[i].reader &&
		    (readback->readers[i].av == closing || closing->kind == OBJECT_DOMAIN)) {
			reader_close(readback->readers[i].reader);
			readback->readers[i].reader = NULL;
		}
	}
	leave(readback);
	if (closing->kind == OBJECT_DOMAIN) {
		closing->readback = NULL;
		reader_info_free(readback->info);
		free(readback);
	}
}

static struct reader *reader_for(struct readback *readback, const struct shadow *av)
{
	for (unsigned i = 0; i < MAX_READERS; i++)
		if (readback->readers[i].reader && readback->readers[i].av == av)
			return readback->readers[i].reader;
	for (unsigned i = 0; av && i < MAX_READERS; i++) {
		if (!readback->readers[i].reader) {
			readback->readers[i].av = av;
			return readback->readers[i].reader = reader_open(av, readback->info);
		}
	}
	return NULL;
}

/* A read of no entries makes progress, and takes nothing from the program. */
static void drive_queues(const struct shadow *endpoint)
{
	struct shadow *const *cq = endpoint->inherited.cq;

	for (enum direction direction = TRANSMIT; direction <= RECEIVE; direction++)
		if (cq[direction] && (direction == TRANSMIT || cq[RECEIVE] != cq[TRANSMIT]))
			cq[direction]->real.cq->read((struct fid_cq *)cq[direction]->fid,
						     &(struct fi_cq_tagged_entry){0}, 0);
}

static void drive(const struct shadow *endpoint)
{
	const struct readback *readback = endpoint->inherited.domain->readback;
	enum fi_threading threading = endpoint->inherited.threading;

	/* Under a weaker level, another thread may be using the other endpoints. */
	if (thread_count > 1 && threading != FI_THREAD_SAFE && threading != FI_THREAD_DOMAIN) {
		drive_queues(endpoint);
		return;
	}
	for (unsigned i = 0; i < readback->endpoint_count; i++)
		drive_queues(readback->endpoints[i]);
}

static void read_back(struct thread *thread, struct readback *readback,
		      const struct operation *operation)
{
	struct reading_back request = {operation->peer,	     operation->key, operation->range.addr,
				       operation->range.len, drive,	     operation->endpoint};
	struct reader *reader =
		may_be_counted() ? NULL : reader_for(readback, operation->endpoint->inherited.av);
	bool unsure = sum_known(operation->sum) && !operation->landed;
	int64_t began = clock_ticks(), deadline = time_now() + (LANDING >> readback->halvings);
	uint32_t blocks[MAX_BLOCKS], sum;
	unsigned reads = 0;

	do {
		if (!reader || !reader_sum(reader, &request, blocks))
			return;
		sum = sum_bytes(blocks,
				range_block_count(request.addr, request.len) * sizeof(*blocks));
	} while (unsure && sum != operation->sum &&
		 (++reads < LEAST_READS || time_now() < deadline));
	if (unsure && sum != operation->sum)
		readback->halvings = MIN(readback->halvings + 1, MOST_HALVINGS);
	follow_up_readback(thread, operation->range, began, sum,
			   sum == operation->sum ? NULL : blocks, unsure);
}

/* After it has once waited in vain, it does not wait again until the counter has caught up. */
static bool await_counter(struct thread *thread, const struct shadow *endpoint,
			  struct counter *counter)
{
	if (!counter_is_followed(counter))
		return false;

	const struct shadow *shadow = owner_of(counter, struct shadow, counter);
	uint64_t awaited = counter->posted;

	for (int64_t start = time_now(), waited = 0; waited < READER_PATIENCE;
	     waited = time_now() - start) {
		uint64_t value = shadow->real.cntr->read((struct fid_cntr *)shadow->fid);

		if (value >= awaited) {
			counter_follow_reads(thread, counter, value);
			return true;
		}
		if (value < counter->overdue)
			return false;
		drive(endpoint);
		if (waited > MILLISECOND / 5)
			time_sleep(MILLISECOND / 20);
	}
	counter->overdue = awaited;
	return false;
}

/* With that, the target may close the region before we get to read it. */
static bool tells_target(const struct post *post, uint64_t flags)
{
	enum action action = call_table[post->call].action;

	return action == ACTION_SEND || (action != ACTION_RECEIVE && flags & FI_REMOTE_CQ_DATA);
}

SIDE_PATH void readback_before_post(const struct shadow *endpoint, const struct post *post,
				    uint64_t flags)
{
	struct readback *readback = tells_target(post, flags) ? enter(endpoint) : NULL;

	if (!readback)
		return;
	for (size_t i = 0; i < readback->awaited_count; i++)
		readback->awaited[i].skipped |= readback->awaited[i].endpoint == endpoint &&
						readback->awaited[i].peer == post->peer;
	leave(readback);
}

SIDE_PATH void readback_after_post(struct thread *thread, const struct shadow *endpoint,
				   const struct post *post, struct remote_range range, uint32_t sum)
{
	PRESERVE_CALLER_STATE;
	uint64_t flags = flags_in_force(endpoint, post->call, post->flags);
	bool writes = call_table[post->call].action == ACTION_WRITE,
	     completes = endpoint->inherited.cq[TRANSMIT] &&
			 transfer_completes(endpoint, post->call, flags);
	struct operation operation = {endpoint,
				      post->context,
				      post->peer,
				      post->targets->key,
				      range,
				      sum,
				      .landed = flags & (FI_DELIVERY_COMPLETE | FI_COMMIT_COMPLETE),
				      .skipped = writes &&
						 (!sum_known(sum) || tells_target(post, flags))};
	struct readback *readback = enter(endpoint);

	if (!readback)
		return;
	if (writes && completes && readback->awaited_count < MAX_AWAITED) {
		readback->awaited[readback->awaited_count++] = operation;
	} else if (!operation.skipped) {
		bool is_over =
			!completes &&
			await_counter(thread, endpoint, counter_of_one_sided(endpoint, post->call));

		operation.landed &= is_over;
		read_back(thread, readback, &operation);
	}
	leave(readback);
}

/* Takes the oldest write with that context. It has landed only if the entry can be no other's. */
static bool take_awaited(struct readback *readback, const struct shadow *cq, const void *context,
			 struct operation *operation)
{
	struct operation *found = NULL, *end = readback->awaited + readback->awaited_count;

	for (struct operation *awaited = readback->awaited; awaited < end; awaited++) {
		if (awaited->context != context || awaited->endpoint->inherited.cq[TRANSMIT] != cq)
			continue;
		if (found) {
			found->landed = false;
			break;
		}
		found = awaited;
	}
	if (!found)
		return false;
	*operation = *found;
	operation->landed &= context != NULL;
	memmove(found, found + 1, (size_t)(end - found - 1) * sizeof(*found));
	readback->awaited_count--;
	return true;
}

SIDE_PATH void readback_after_entries(struct thread *thread, const struct shadow *cq,
				      const struct cq_entries *polled)
{
	PRESERVE_CALLER_STATE;
	struct readback *readback = enter(cq);
	struct operation operation;

	if (!readback)
		return;
	for (size_t i = 0; i < polled->count; i++) {
		struct fi_cq_tagged_entry entry = ofi_entry_at(polled->entries, cq->entry_size, i);

		if (!(entry.flags & (FI_SEND | FI_RECV | FI_READ | FI_ATOMIC | FI_REMOTE_WRITE)) &&
		    take_awaited(readback, cq, entry.op_context, &operation) && !operation.skipped)
			read_back(thread, readback, &operation);
	}
	leave(readback);
}

void readback_after_error(const struct shadow *cq, const void *context)
{
	struct readback *readback = enter(cq);

	if (!readback)
		return;
	take_awaited(readback, cq, context, &(struct operation){0});
	leave(readback);
}
