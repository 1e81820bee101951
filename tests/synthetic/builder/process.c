/* Processes, their records and time. */
#include "api.h"
#include "tapes.h"

#include "base/message.h"

#include <sys/resource.h>

#define EPOCH (1700000000 * SECOND)

struct endpoint *rank[MAX_RANKS];

static struct run {
	size_t processes, endpoints, unreadable;
	int64_t time;
	bool finished;
	VECTOR(void *) memory;
	VECTOR(struct mapping) tapes;
} run;

void *run_allocate(size_t size)
{
	void *memory = allocate(size, 1);

	vector_push(&run.memory, memory);
	return memory;
}

int64_t now(void)
{
	return run.time;
}

void pass(int64_t duration)
{
	run.time += duration;
}

static struct endpoint *new_endpoint(struct endpoint like)
{
	struct endpoint *endpoint = run_allocate(sizeof(*endpoint));

	*endpoint = like;
	endpoint->number = ++run.endpoints;
	return endpoint;
}

struct endpoint *start_process(void)
{
	if (run.finished)
		tapes_free();
	if (run.processes == MAX_RANKS)
		die("a synthetic run has at most %d processes", MAX_RANKS);

	struct process *process = run_allocate(sizeof(*process));

	*process = (struct process){.memlock_limit = RLIM_INFINITY,
				    .thread = 1,
				    .start = run.time,
				    .last_address = HEAP_START};
	return rank[run.processes++] = new_endpoint((struct endpoint){.process = process});
}

struct endpoint *another_endpoint(const struct endpoint *sibling)
{
	return new_endpoint((struct endpoint){.process = sibling->process,
					      .device = sibling->device,
					      .domain = sibling->domain,
					      .av = sibling->av,
					      .srq = sibling->srq});
}

static void list_last_record(struct process *process, unsigned thread)
{
	struct record *record = process->unlisted[thread];

	if (record && record->size) {
		record_list_add(&process->threads[thread], record);
		record->size = 0;
	}
}

struct record *add_record(struct endpoint *endpoint, enum call call)
{
	static union record_buffer unrecorded;
	struct process *process = endpoint->process;
	unsigned thread = call_table[call].action == ACTION_FACT ? THREAD_NONE : process->thread;

	if (process->ended)
		die("a process that has ended cannot call %s", call_table[call].name);
	if (thread != THREAD_NONE)
		pass(MICROSECOND);
	if (process->tape_stops)
		return record_start(&unrecorded, call, run.time);
	list_last_record(process, thread);
	if (!process->unlisted[thread])
		process->unlisted[thread] = run_allocate(RECORD_MAX_SIZE);
	return record_start(process->unlisted[thread], call, run.time);
}

void set_text(void *record, uint64_t *field, const char *text)
{
	*field = record_attach_text(record, text);
}

uint64_t site_of(struct endpoint *endpoint, int line)
{
	if (!map_get(&endpoint->process->sites, (uint64_t)line)) {
		struct site_record *site = RECORD(endpoint, site, CALL_SITE);

		site->id = (uint64_t)line;
		set_text(site, &site->text, phrase("line %d", line).text);
		map_put(&endpoint->process->sites, site->id, endpoint);
	}
	return (uint64_t)line;
}

uint64_t new_object(struct endpoint *endpoint)
{
	return ++endpoint->process->last_object;
}

void has_setting(struct endpoint *endpoint, const char *name, const char *value)
{
	struct setting_record *setting = RECORD(endpoint, setting, CALL_SETTING);

	set_text(setting, &setting->name, name);
	set_text(setting, &setting->value, value);
}

void is_told_to_stop(struct endpoint *endpoint)
{
	RECORD(endpoint, signal, CALL_SIGNAL)->number = SIGTERM;
}

static struct end_record *ends(struct endpoint *endpoint, enum ending how, int status)
{
	struct end_record *end = RECORD(endpoint, end, CALL_END);

	end->how = how;
	end->status = (uint64_t)status;
	endpoint->process->ended = true;
	return end;
}

struct end_record *exits(struct endpoint *endpoint, int status)
{
	return ends(endpoint, ENDING_EXIT, status);
}

struct end_record *is_killed(struct endpoint *endpoint, int signal)
{
	return ends(endpoint, ENDING_SIGNAL, signal);
}

void kill_all(void)
{
	for (size_t i = 0; i < run.processes; i++)
		if (!rank[i]->process->ended)
			is_killed(rank[i], SIGTERM);
}

void all_still_run(void)
{
	for (size_t i = 0; i < run.processes; i++)
		rank[i]->process->still_runs = !rank[i]->process->ended;
}

#define records_each(item, list) \
	for (struct record *item = (struct record *)(list)->bytes.items; \
	     item && item < record_list_at(list, (list)->bytes.count); \
	     item = (struct record *)((char *)item + item->size))

static bool is_traffic(enum call call)
{
	enum action action = call_table[call].action;

	return call_posts(call) || action == ACTION_POLL || action == ACTION_COMPLETION ||
	       action == ACTION_LOOK;
}

void forgets_traffic(struct endpoint *endpoint)
{
	struct process *process = endpoint->process;

	for (unsigned thread = 1; thread < MAX_TEST_THREADS; thread++) {
		struct record_list kept = {0};

		list_last_record(process, thread);
		records_each(record, &process->threads[thread])
			if (!is_traffic(record->call))
				record_list_add(&kept, record);
		vector_free(&process->threads[thread].bytes);
		process->threads[thread] = kept;
	}
	add_record(endpoint, CALL_EDGE);
}

struct poll_record *starts_polling(struct endpoint *endpoint, uint64_t queue, int64_t duration)
{
	struct poll_record *poll = RECORD(endpoint, poll, endpoint->api->poll);

	poll->object = queue;
	poll->count = 1;
	poll->head.result = call_has(poll->head.call, TRAIT_VERBS) ? 0 : -EAGAIN;
	poll->head.span = duration;
	poll->head.repeats = (uint64_t)(duration / MICROSECOND);
	return poll;
}

void polls_each(int64_t duration, struct endpoint *const *endpoints)
{
	for (; *endpoints; endpoints++)
		starts_polling(*endpoints, (*endpoints)->cq, duration);
	pass(duration);
}

void all_poll(int64_t duration)
{
	for (size_t i = 0; i < run.processes; i++)
		if (!rank[i]->process->ended)
			starts_polling(rank[i], rank[i]->cq, duration);
	pass(duration);
}

/* Each host was booted at another time. */
static int64_t clock_of(const struct host *host, int64_t time)
{
	return (host->number + 1) * (1000 * SECOND) + time +
	       (int64_t)((double)time * host->drift / 1e6);
}

/* Its first record, which waits until the test has chosen the host. */
static void describe_process(struct process *process, size_t index)
{
	static union record_buffer buffer;
	struct record_list *facts = &process->threads[THREAD_NONE], described = {0};
	struct process_record *record = record_start(&buffer, CALL_PROCESS, process->start);
	struct phrase host = phrase("node%u", process->host.number);

	record->rank = process->has_no_rank ? RANK_UNKNOWN : index;
	record->pid = record->identity = index + 1;
	record->wall_time = (uint64_t)(EPOCH + process->start + process->host.wall_error);
	record->ticks_per_second = SECOND;
	record->cpus_allowed = record->cpus_online = 8;
	record->memlock_limit = process->memlock_limit;
	record->file_limit = 1024;
	set_text(record, &record->host, host.text);
	set_text(record, &record->boot, host.text);
	set_text(record, &record->clock, "monotonic");
	set_text(record, &record->command, "synthetic");
	record_list_add(&described, &record->head);
	records_each(fact, facts)
		record_list_add(&described, fact);
	vector_free(&facts->bytes);
	*facts = described;
}

static void write_tape(struct process *process, size_t index)
{
	struct writer *writer = writer_start(process->launch);

	describe_process(process, index);
	for (unsigned thread = 0; thread < MAX_TEST_THREADS; thread++) {
		list_last_record(process, thread);
		records_each(record, &process->threads[thread])
			record->time = clock_of(&process->host, record->time);
		writer_add_thread(writer, thread, &process->threads[thread]);
	}

	struct tape *tape = writer_finish(writer, "synthetic");

	run.unreadable += process->tape_is_unreadable;
	if (!process->has_no_tape && !process->tape_is_unreadable)
		vector_push(&run.tapes,
			    (struct mapping){duplicate(tape->file.data, tape->file.size),
					     tape->file.size});
	tape_close(tape);
	map_free(&process->sites, NULL);
}

bool tapes_finish(void)
{
	if (run.finished || !run.processes)
		return false;
	pass(MICROSECOND);
	for (size_t i = 0; i < run.processes; i++) {
		if (!rank[i]->process->ended && !rank[i]->process->still_runs)
			exits(rank[i], 0);
		write_tape(rank[i]->process, i);
	}
	return run.finished = true;
}

void tapes_open(struct tapeset *set)
{
	*set = (struct tapeset){0};
	vector_each(bytes, &run.tapes) {
		struct mapping copy = {duplicate(bytes->data, bytes->size), bytes->size};
		struct tape *tape = tape_adopt("synthetic", copy, &(struct phrase){{0}});

		/* As its rings would say. With its start in the future, it has run until the last
		 * record. */
		if (rank[tape->process->pid - 1]->process->still_runs) {
			tape->running = tape->has_rings = true;
			tape->process->wall_time += 1000000000 * SECOND;
		}
		vector_push(&set->tapes, tape);
	}
	for (size_t i = 0; i < run.unreadable; i++)
		vector_push(&set->rejected, format("synthetic: not a fabtape tape"));
	tapeset_arrange(set);
}

void tapes_save(const char *folder)
{
	vector_each(bytes, &run.tapes) {
		struct phrase path = phrase("%s/%td" TAPE_SUFFIX, folder, bytes - run.tapes.items);

		if (!folder_make(folder) || !file_write(path.text, bytes->data, bytes->size))
			die("cannot write %s: %s", path.text, strerror(errno));
	}
}

void tapes_free(void)
{
	vector_each(memory, &run.memory)
		free(*memory);
	vector_each(bytes, &run.tapes)
		free((void *)bytes->data);
	vector_free(&run.memory);
	vector_free(&run.tapes);
	run = (struct run){0};
	memset(rank, 0, sizeof(rank));
}
