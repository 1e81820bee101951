/*
 * A runtime took its traffic, or that within a host, past the recorder.
 *
 * Settings may come from files and from how it was built, so the traffic on the tapes has the first
 * word: a way that some message took is in use.
 */
#include "check/model/names.h"
#include "check/rules/endings.h"

/* Whether a process uses tags shows in its first posts. */
enum { TELLING_POSTS = 16 };

/* What the tapes of one run show, kept with its first process. */
struct usage {
	struct roll all, cohabitants;
	uint64_t sends, receives, one_sided;
	bool tagged, has_name, knows_addresses;
	bool near_messages, near_one_sided; /* between two processes of one host */
	bool lacks_records;
	const struct runtime *runtime;
	const struct runtime *greeter; /* it has endpoints, and its messages prove nothing */
	enum cause cause;
};

struct memory {
	struct usage of_run;
	bool tagged, shares_host;
};

static struct memory *memory_of(const struct inquiry *inquiry, size_t process)
{
	return (struct memory *)inquiry->processes + process;
}

static struct usage *usage_of(const struct inquiry *inquiry, const struct process *process)
{
	return &memory_of(inquiry, process->run)->of_run;
}

static bool are_near(const struct process *a, const struct process *b)
{
	return a != b && a->host == b->host;
}

bool may_talk_unseen(struct inquiry *inquiry, const struct process *a, const struct process *b)
{
	const struct report *report = inquiry->report;
	enum cause cause = report->unseen.count ? report->unseen.items[a->index] : CAUSE_NONE;

	if (a->has_unseen_objects)
		return true;
	return cause &&
	       (!b || (a->run == b->run && (cause == CAUSE_OTHER_TRANSPORT || are_near(a, b))));
}

static bool follows(const struct operation *operation)
{
	return operation->tagged && operation->serial < TELLING_POSTS;
}

static void on_posted(void *self, const struct model *model, const struct operation *operation)
{
	(void)model;
	memory_of(self, operation->origin.process->index)->tagged = true;
}

/* The runtime chose the fabric for that peer, though the provider took nothing. */
static void count_refusal(struct usage *usage, const struct object *object)
{
	const struct refusal *refusal = &object->endpoint->refusal[SIDE_TRANSMIT];
	const struct fabric_address *address =
		refusal->count ? names_lookup(object, refusal->peer, &(uint64_t){0}) : NULL;
	const struct object *peer = address ? address_last_owner(address) : NULL;
	bool sends = call_table[refusal->first.call].action == ACTION_SEND;

	if (!peer)
		return;
	*(sends ? &usage->sends : &usage->one_sided) += 1;
	*(sends ? &usage->near_messages : &usage->near_one_sided) |=
		are_near(object->opened.process, peer->opened.process);
}

static void count_objects(struct usage *usage, const struct process *process)
{
	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		if (object->kind == KIND_ADDRESSES)
			usage->knows_addresses |= object->addresses->by_peer.count > 0;
		if (object->kind != KIND_ENDPOINT)
			continue;

		/* A process may have thousands, and one tells enough. */
		const struct runtime *opener =
			usage->has_name || usage->greeter
				? NULL
				: runtime_of_call(process->tape, object->opened.site);

		if (opener && opener->greets_on_fabric)
			usage->greeter = opener;
		usage->has_name |= object->endpoint->names.count > 0;
		usage->sends += object->endpoint->counts[COUNTED_SENDS];
		usage->receives += object->endpoint->counts[COUNTED_RECEIVES];
		usage->one_sided += object->endpoint->counts[COUNTED_WRITES] +
				    object->endpoint->counts[COUNTED_READS];
		count_refusal(usage, object);
	}
	list_each(receive, &process->open, const struct operation, open)
		usage->near_messages |= receive->action == ACTION_RECEIVE && receive->address &&
					receive->address->owner &&
					are_near(process, receive->address->owner->opened.process);
}

/* An excerpt has lost most of its traffic, so it can only repeat what the whole tapes showed. */
static bool lacks_records(const struct tape *tape)
{
	const char *kinds = tape_setting(tape, SETTING_KINDS);

	return kinds ? !strstr(kinds, finding_kind_name(FINDING_UNSEEN_TRAFFIC))
		     : tape->has_edge || tape_gap(tape);
}

static void find_cohabitants(struct inquiry *inquiry, const struct model *model)
{
	struct map firsts = {0};

	for (size_t i = 0; i < model_size(model); i++) {
		uint64_t key = hash_pair(model->processes[i].run, model->processes[i].host);
		const struct memory *first = map_get(&firsts, key);

		if (first)
			memory_of(inquiry, first - memory_of(inquiry, 0))->shares_host =
				memory_of(inquiry, i)->shares_host = true;
		else
			map_put(&firsts, key, memory_of(inquiry, i));
	}
	map_free(&firsts, NULL);
}

static void take_stock(struct inquiry *inquiry, const struct model *model)
{
	find_cohabitants(inquiry, model);
	for (size_t i = 0; i < model_size(model); i++) {
		const struct process *process = &model->processes[i];
		struct usage *usage = usage_of(inquiry, process);

		roll_add(&usage->all, inquiry, process);
		if (memory_of(inquiry, i)->shares_host)
			roll_add(&usage->cohabitants, inquiry, process);
		usage->tagged |= memory_of(inquiry, i)->tagged;
		usage->lacks_records |= lacks_records(process->tape);
		count_objects(usage, process);
	}
	vector_each(path, &inquiry->report->traffic.peers) {
		const struct process *from = &model->processes[(*path)->from];
		struct usage *usage = usage_of(inquiry, from);

		*((*path)->action == ACTION_SEND ? &usage->near_messages
						 : &usage->near_one_sided) |=
			are_near(from, &model->processes[(*path)->to]);
	}
}

static void keep_upper(const struct runtime **kept, const struct runtime *other)
{
	*kept = other && (!*kept || other < *kept) ? other : *kept;
}

/* One that is linked statically shows only in the names of frames. */
static const struct runtime *runtime_of(struct inquiry *inquiry, const struct process *process)
{
	const struct tape *tape = process->tape;
	const struct runtime *runtime = runtime_of_tape(tape);

	map_each(slot, &process->objects) {
		const struct object *object = slot->value;

		if (object->kind == KIND_ENDPOINT)
			keep_upper(&runtime,
				   symbols_place(inquiry->symbols, tape, object->opened.site)
					   ->runtime);
	}
	vector_each(backtrace, &tape->backtraces)
		keep_upper(&runtime,
			   symbols_place(inquiry->symbols, tape, backtrace->site)->runtime);
	return runtime;
}

static bool has_setting(const struct tape *tape, const char *patterns)
{
	vector_each(setting, &tape->settings)
		if (patterns_fit(patterns, phrase("%s=%s", setting->name, setting->value).text))
			return true;
	return false;
}

/* A runtime without ranks may have peers that were recorded apart, or not at all. */
static bool has_peers(const struct usage *usage, const struct tape *tape)
{
	return usage->all.count > 1 || has_setting(tape, "@(OMPI_COMM_WORLD|PMI)_SIZE=!(1)") ||
	       (tape->process->rank == RANK_UNKNOWN && !usage->runtime->layouts);
}

static enum cause cause_of(const struct usage *usage, const struct tape *tape)
{
	const struct runtime *runtime = usage->runtime;
	/* Where tags are the user's, messages matter, and one-sided calls may go their own way. */
	bool one_sided_tells = !runtime->layouts;
	bool steered = has_setting(tape, runtime->no_shared_memory);
	/* Then it had chosen the fabric, and only had nothing to say. */
	bool ready = usage->knows_addresses || (usage->has_name && steered);

	if (!usage->sends && !usage->receives && (usage->one_sided ? !one_sided_tells : !ready))
		return has_peers(usage, tape) ? CAUSE_OTHER_TRANSPORT : CAUSE_NONE;
	if (runtime == usage->greeter)
		return usage->cohabitants.count && !steered ? CAUSE_SHARED_MEMORY : CAUSE_NONE;
	if (!usage->cohabitants.count || usage->near_messages ||
	    (usage->near_one_sided && one_sided_tells) ||
	    (usage->tagged && runtime->tags_carry_all) || steered)
		return CAUSE_NONE;
	return CAUSE_SHARED_MEMORY;
}

static bool is_steered_to(const struct runtime *runtime, const char *name, const char *value)
{
	for (const struct steering *one = runtime->steerings; one->name; one++)
		if (!strcmp(one->name, name) && !strcmp(one->value, value))
			return true;
	return false;
}

/* The variables of --all-traffic that the job had with other values. */
static struct phrase say_obstacles(const struct runtime *runtime, const struct tape *tape)
{
	struct phrase obstacles = {{0}};

	for (const struct steering *one = runtime->steerings; one && one->name; one++) {
		const char *value = tape_setting(tape, one->name);

		if (value && !is_steered_to(runtime, one->name, value) &&
		    !strstr(obstacles.text, phrase(" %s=", one->name).text))
			phrase_add(&obstacles, " %s=%s", one->name, value);
	}
	return obstacles;
}

static void advise(struct finding *finding, const struct runtime *runtime, const struct tape *tape)
{
	struct phrase obstacles = say_obstacles(runtime, tape);

	if (obstacles.text[0]) {
		finding_add(finding, "the job ran with%s", obstacles.text);
		finding->advice = phrase("Leave that out, and record again with --all-traffic.");
	} else if (tape_setting(tape, SETTING_ALL_TRAFFIC)) {
		finding_add(finding, "it was recorded with --all-traffic, and that was not enough");
		finding->advice = phrase("%s", runtime->remedy);
	} else if (runtime->steerings) {
		finding->advice =
			phrase("Record again with --all-traffic, or with %s.", runtime->by_hand);
	} else {
		finding->advice = phrase("%s", runtime->remedy);
	}
}

static void report(struct inquiry *inquiry, const struct usage *usage, const struct process *first)
{
	const struct runtime *runtime = usage->runtime;
	struct finding *finding =
		report_add(inquiry->report, &(struct claim){usage->cause, .blame = BLAME_SYSTEM,
							    .key = (uint64_t)(runtime - runtimes)});

	if (!finding)
		return;
	if (usage->cause == CAUSE_SHARED_MEMORY) {
		finding->summary =
			phrase("%s's traffic within a host is not on the tapes, so a hang "
			       "or an error there cannot be explained",
			       runtime->name);
		finding_add(finding,
			    "%s share a host with a peer, and %s; %s uses shared memory there",
			    say_roll(&usage->cohabitants).text,
			    usage->near_messages ? "no setting keeps them on the fabric"
						 : "the tapes have no message between two such",
			    runtime->name);
	} else {
		finding->summary =
			phrase("%s's %s not on the tapes, so a hang or an error there "
			       "cannot be explained",
			       runtime->name, usage->one_sided ? "messages are" : "traffic is");
		finding_add(
			finding, "%s ran %s, and posted no %s to the fabric; it can also use %s",
			say_roll(&usage->all).text, runtime->name,
			usage->one_sided ? "send or receive" : "operation", runtime->other_ways);
	}
	advise(finding, runtime, first->tape);
}

static void on_finished(void *self, const struct model *model)
{
	struct inquiry *inquiry = self;

	/* Then the job never came to talk. */
	if (report_has(inquiry->report, FINDING_SETUP_FAILURE, SEVERITY_ERROR))
		return;
	take_stock(inquiry, model);
	for (size_t i = 0; i < model_size(model); i++) {
		const struct process *process = &model->processes[i];
		struct usage *usage = usage_of(inquiry, process);
		bool all_seen = usage->sends && ((usage->near_messages && !usage->greeter) ||
						 !usage->cohabitants.count);

		if (process->run == i && !all_seen && !usage->lacks_records) {
			usage->runtime = usage->greeter && usage->sends && !usage->tagged
						 ? usage->greeter
						 : runtime_of(inquiry, process);
			usage->cause = usage->runtime ? cause_of(usage, process->tape) : CAUSE_NONE;
			if (usage->cause)
				report(inquiry, usage, process);
		}
		vector_push(&inquiry->report->unseen,
			    usage->cause != CAUSE_SHARED_MEMORY ||
					    memory_of(inquiry, i)->shares_host
				    ? usage->cause
				    : CAUSE_NONE);
	}
}

const struct rule unseen_traffic_rule = {
	.on = {.follows = follows, .posted = on_posted, .finished = on_finished},
	.per_process = sizeof(struct memory)};
