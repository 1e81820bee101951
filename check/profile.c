#include "check/profile.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "format/names.h"
#include "format/stream.h"

enum { MAX_CALLS = 10000, MAX_RECORDS = 1000000 };

const char *topic_name(enum topic topic)
{
	return (const char *[]){
		"outcome", "version", "limit", "provider", "environment", "granted"}[topic];
}

const char *profile_value(const struct profile *profile, const char *name)
{
	vector_each(trait, &profile->traits)
		if (!strcmp(trait->name, name))
			return trait->value;
	return NULL;
}

/* The first value holds. */
static void add(struct profile *profile, enum topic topic, const char *name, const char *value)
{
	if (profile->traits.count < MAX_CALLS && !profile_value(profile, name))
		vector_push(&profile->traits,
			    (struct trait_of_run){topic, format("%s", name),
						  text_copy(value, strlen(value))});
}

static void add_fields(struct profile *profile, enum topic topic, const char *prefix,
		       const struct record *record)
{
	const struct shape_info *shape = call_shape(record->call);

	for (unsigned place = HEAD_WORDS; place < shape->words; place++) {
		const struct field_info *field = shape_field(shape, place);

		if (field->role != ROLE_OBJECT && field->role != ROLE_NAME &&
		    field->role != ROLE_GIDS && strcmp(field->name, "handle") != 0 &&
		    strcmp(field->name, "lid") != 0)
			add(profile, topic, phrase("%s %s", prefix, field->name).text,
			    name_field(record, place).text);
	}
}

/* These name one job or one process, so they differ between any two. */
static bool is_identifier(const char *name)
{
	static const char *const patterns[] = {
		"*_ID", "*ID",	  "*RANK*", "*NODELIST",      "*NAMESPACE",   "*PORT",
		"*_FD", "*_URI*", "*DIR",   "FABTAPE_OUTPUT", "FABTAPE_OWNER"};

	for (size_t i = 0; i < countof(patterns); i++)
		if (strncmp(name, "FI_", strlen("FI_")) != 0 && !fnmatch(patterns[i], name, 0))
			return true;
	return false;
}

static void add_surroundings(struct profile *profile, const struct tape *tape)
{
	const struct process_record *process = tape->process;
	const struct answer_record *present = tape_answer(tape, ANSWER_PRESENT);

	add(profile, TOPIC_VERSION, "fabtape", name_text(process, process->recorder).text);
	add(profile, TOPIC_LIMIT, "locked memory",
	    process->memlock_limit == RLIM_INFINITY ? "unlimited"
						    : phrase_size(process->memlock_limit).text);
	add(profile, TOPIC_LIMIT, "open files", phrase("%" PRIu64, process->file_limit).text);
	add(profile, TOPIC_LIMIT, "CPUs",
	    phrase("%" PRIu64 " of %" PRIu64, process->cpus_allowed, process->cpus_online).text);
	add(profile, TOPIC_LIMIT, "Slurm",
	    tape_setting(tape, "SLURM_STEP_ID")	 ? "in a job step"
	    : tape_setting(tape, "SLURM_JOB_ID") ? "in a job, outside its steps"
						 : "in no job");
	add(profile, TOPIC_ENVIRONMENT, "host", tape->host);
	add(profile, TOPIC_ENVIRONMENT, "command", tape->command);
	if (present)
		add(profile, TOPIC_PROVIDER, "offered without hints",
		    name_text(present, present->providers).text);
	vector_each(setting, &tape->settings)
		if (!is_identifier(setting->name))
			add(profile, TOPIC_ENVIRONMENT, setting->name, setting->value);
}

static bool sets_up(const struct record *record)
{
	enum action action = call_table[record->call].action;

	return !call_has(record->call, TRAIT_NOT_A_CALL) && !record_in_vain(record) &&
	       ((action >= ACTION_GETINFO && action <= ACTION_CONNECTION &&
		 action != ACTION_CLOSE) ||
		record->call == CALL_IBV_GET_DEVICE_LIST || record->result < 0);
}

static void follow(struct profile *profile, const struct record *record)
{
	if (sets_up(record) && profile->calls.count < MAX_CALLS)
		vector_push(&profile->calls,
			    (struct setup_call){record->call,
						record->result < 0 ? record->result : 0,
						record->site});
	if (record->call == CALL_GETINFO) {
		add(profile, TOPIC_VERSION, "libfabric",
		    name_value(ROLE_VERSION, as_getinfo(record)->library).text);
		add(profile, TOPIC_VERSION, "API",
		    name_value(ROLE_VERSION, as_getinfo(record)->version).text);
	} else if (record->call == CALL_OFFER) {
		add(profile, TOPIC_PROVIDER, "first offer",
		    name_text(record, as_info(record)->provider).text);
	} else if ((record->call == CALL_FABRIC || record->call == CALL_FABRIC2) &&
		   !record->result) {
		add(profile, TOPIC_PROVIDER, "opened",
		    name_text(record, as_open(record)->provider).text);
	} else if (record->call == CALL_HINTS || record->call == CALL_INFO) {
		add_fields(profile, TOPIC_GRANT, record->call == CALL_HINTS ? "hint" : "granted",
			   record);
	} else if (record->call == CALL_IBV_OPEN_DEVICE || record->call == CALL_IBV_DEVICE) {
		add(profile, TOPIC_PROVIDER, "opened",
		    name_text(record, as_device(record)->name).text);
		add_fields(profile, TOPIC_GRANT, "device", record);
	} else if (record->call == CALL_IBV_PORT) {
		add_fields(profile, TOPIC_GRANT, "port", record);
	}
}

static void add_outcome(struct profile *profile, const struct report *report, size_t run)
{
	const struct tape *tape = profile->tape;
	struct phrase kinds = {{0}};

	vector_each(finding, &report->findings) {
		const char *name = finding_kind_name((*finding)->kind);

		if (report->run_count == 1 && report->runs.items[0] == run &&
		    (*finding)->severity == SEVERITY_ERROR && !strstr(kinds.text, name))
			phrase_add(&kinds, "%s%s", kinds.text[0] ? ", " : "", name);
	}
	add(profile, TOPIC_OUTCOME, "ending",
	    tape->running
		    ? "running"
		    : phrase("%s %d", name_value(ROLE_ENDING, tape->ending).text, tape->status)
			      .text);
	if (report->run_count == 1)
		add(profile, TOPIC_OUTCOME, "errors", kinds.text[0] ? kinds.text : "none");
}

static int claim_of(const struct tape *tape, uint64_t rank)
{
	return rank != RANK_UNKNOWN && tape->process->rank == rank ? 3
	       : tape_ended_badly(tape)				   ? 2
								   : 1;
}

void profile_make(struct profile *profile, const struct tapeset *set, const struct report *report,
		  size_t run, uint64_t rank)
{
	size_t processes = 0, left = MAX_RECORDS;
	struct stream stream;
	int best = 0;

	*profile = (struct profile){0};
	for (size_t i = 0; i < set->tapes.count; i++) {
		if (report->runs.items[i] != run)
			continue;
		processes++;
		profile->failed |= tape_ended_badly(set->tapes.items[i]);
		if (claim_of(set->tapes.items[i], rank) > best) {
			best = claim_of(set->tapes.items[i], rank);
			profile->process = i;
		}
	}
	profile->tape = set->tapes.items[profile->process];
	add_outcome(profile, report, run);
	add(profile, TOPIC_OUTCOME, "processes", phrase("%zu", processes).text);
	add_surroundings(profile, profile->tape);
	stream_start(&stream,
		     &(struct tapeset){.tapes = {&set->tapes.items[profile->process], 1, 1}});
	for (const struct cursor *cursor; left-- && (cursor = stream_next(&stream));)
		follow(profile, cursor->record);
	stream_free(&stream);
}

void profile_free(struct profile *profile)
{
	vector_each(trait, &profile->traits) {
		free(trait->name);
		free(trait->value);
	}
	vector_free(&profile->traits);
	vector_free(&profile->calls);
}
