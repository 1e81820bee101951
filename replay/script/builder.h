/*
 * Scripts in the making. follow.c marks each record as the model passes it, writes.c follows remote
 * writes, ending.c adds what only the end of the run shows, and file.c stores it all. What grows
 * with the traffic goes through spools, so that memory does not.
 */
#pragma once

#include "base/spool.h"
#include "check/report.h"
#include "replay/api.h"
#include "replay/script/extents.h"
#include "replay/script/storage.h"

/* An object by its numbers, which outlast the model's. */
struct object_id {
	uint32_t process;
	uint64_t id; /* zero for none */
};

/* A note that waits for the layout of a region, or for the owner of a name. */
struct pending_note {
	struct note note; /* with recorded addresses */
	struct object_id object;
	const struct fabric_address *address;
	uint64_t astray; /* from that address to the recorded one, if that was outside the region */
};

struct pending_check {
	struct write_check check; /* with a recorded address */
	struct object_id region, flag_region;
};

/* What is kept with each write or atomic. */
struct write {
	uint64_t label;
	unsigned shades_replaced; /* a bit for the label_shade of each write under it */
	bool checked;
	/* Of an atomic's first element, if all takes effect in the order of the posts. */
	bool lacks_value;
	uint64_t old_value, value;
};

/* A name that must be on the board. */
struct wanted_name {
	struct object_id owner;
	const struct fabric_address *address; /* if it had no owner yet */
	uint32_t connects_from;		      /* a process, or NO_SLOT */
};

/* A call that gave a connection manager an address. */
struct addressed_call {
	struct record_place place;
	uint64_t object;
	bool is_far;
};

/* The post that chose a message. */
struct choice {
	struct record_place place;
	int64_t time;
	bool is_open; /* to any sender */
};

struct senders {
	struct map inserted; /* when each endpoint last was, by caller_id */
	struct map peeks,
		claims;	 /* choices, by context; and then by the serial of their receives */
	int64_t unknown; /* messages that have no send yet */
	bool has_others; /* a receive cannot name its sender */
};

struct process_script {
	struct script head;
	struct share share;
	enum reach reach[API_COUNT];
	struct extents extents;
	struct senders senders;
	/* The last post that failed for another reason than a full queue. */
	struct record_place invalid_post;
	int64_t invalid_post_time;
	VECTOR(unsigned char) attributes;
	struct map blocks;		/* the unfinished one of each thread */
	struct map partners;		/* by index */
	struct map contacts;		/* by endpoint and peer */
	struct map name_slots;		/* by endpoint */
	struct map last_effects;	/* by endpoint */
	struct fatal_call last_failure; /* of a call step */
	int64_t last_error;
	bool registers_unseen;
	struct map places; /* where objects were opened, for an API that asks */
};

struct builder {
	const struct model *model;
	const struct report *report;
	const char *folder;
	struct process_script *processes; /* and one more, for the totals */
	size_t count;
	struct spool blocks, notes, checks;
	VECTOR(struct wanted_name) names;
	struct map addressees; /* the addresses to which datagrams went */
	VECTOR(struct addressed_call) addressed_calls;
	uint64_t write_count;

	bool *needs_guesses; /* by run, while the files are written */
	struct needs needs;
	int64_t last_progress;
	bool keeps_bytes, uses_manager, written;
};

static inline struct object_id id_of(const struct object *object)
{
	return object ? (struct object_id){(uint32_t)object->opened.process->index, object->id}
		      : (struct object_id){0};
}

static inline struct process_script *script_of(const struct builder *builder,
					       const struct process *process)
{
	return &builder->processes[process->index];
}

/* Those that a replay has recorded with a label are its own pattern, and not the program's. */
static inline bool has_own_bytes(const struct operation *operation)
{
	return operation->content.bytes && !operation->label;
}

/* follow.c */
struct record_place place_at_hand(const struct builder *builder);
struct record_place place_of(const struct operation *operation);
void note_add(struct builder *builder, struct note note);
/* The note's address is a recorded one in this region, or its subject is this endpoint. */
void note_add_about(struct builder *builder, struct note note, const struct object *object);
/* The record at this place needs the name of that peer. */
void note_peer(struct builder *builder, struct record_place place,
	       const struct fabric_address *address, const struct object *owner);
/* Keeps a copy of the record for the note, which is of a kind that has an attributes_offset. */
void note_add_record(struct builder *builder, struct note note, const struct record *record);
void partners_add(struct builder *builder, uint32_t first, uint32_t second);
void reach_extend(struct process_script *process, enum call call, enum reach reach);

/* targets.c */
void region_touch(struct builder *builder, const struct object *region, uint64_t start,
		  uint64_t len);
/* A replay is to register it, though no peer may touch it. */
void region_keep(struct builder *builder, const struct object *region);
/* The open region of that process with this key, in any domain; or NULL. */
const struct object *region_with_key(const struct process *process, uint64_t key, int64_t time);
void target_add(struct builder *builder, struct note note, const struct object *endpoint,
		struct target target);

/* writes.c */
void writes_post(struct builder *builder, const struct operation *operation);
void writes_pair(struct builder *builder, const struct arrival *arrival);
void writes_announce(struct builder *builder, const struct announcement *announcement);
void writes_flag(struct builder *builder, const struct operation *write,
		 const struct operation *flag);
void writes_replace(struct builder *builder, const struct operation *earlier,
		    const struct operation *later);
void writes_finish(struct builder *builder);

/* contacts.c */
void contacts_follow_refusal(struct builder *builder, const struct post_record *record);
void contacts_follow_transmit(struct builder *builder, const struct operation *operation);

/* senders.c */
void senders_follow_insertion(struct builder *builder, const struct object *owner);
void senders_follow_receive(struct builder *builder, const struct operation *receive);
void senders_follow_message(struct builder *builder);
void senders_follow_pair(struct builder *builder, const struct arrival *arrival);
bool senders_are_named(const struct builder *builder, const struct senders *senders);
void senders_free(struct senders *senders);

/* manager.c */
void manager_follow(struct builder *builder, const struct cm_record *record);
void manager_finish(struct builder *builder);

/* ending.c */
/* For each call that failed or never returned. */
void ending_follow(struct builder *builder, struct mark *mark, const struct record *record);
void ending_add(struct builder *builder);

/* file.c */
void files_start(struct builder *builder);
bool files_write(struct builder *builder);
