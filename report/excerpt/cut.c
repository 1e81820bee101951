#include <sys/param.h>

#include "check/check.h"
#include "format/ofi.h"
#include "format/sums.h"
#include "report/excerpt/excerpt_tape.h"

/* As in the recorder: a longer gap between polls is an absence. */
#define LONGEST_GAP MILLISECOND

enum { MAX_FOLDS = 16, MOST_AFTER_EDGE = 200000 };

/* What later records of a process refer to. */
enum memo {
	MEMO_CONTEXT,
	MEMO_MULTI,
	MEMO_LABEL,
	MEMO_LOOK,
	MEMO_TICKET,
	MEMO_REFUSAL,
	MEMO_LOST_PEER,
	MEMO_LOST_REGION
};

/* The kept operations that a counter counts. */
struct tally_of_counter {
	VECTOR(uint64_t) marks;
	size_t passed;
};

struct cutter {
	const struct choice *choice;
	struct map parts, lost_contacts; /* by place */
	struct map regions;
	struct map long_writes; /* their lengths, which a message may give as its data */
	bool keeps_waits, keeps_live_regions;
	/* Of the process at hand. */
	struct excerpt_tape output;
	struct map memos, counters;
	union record_buffer copy;
};

struct track {
	struct record_list records, payloads;
	size_t folds[MAX_FOLDS], fold_count;
	uint64_t chained; /* requests so far, of a call that goes on */
	bool kept_entry, keeps_snapshot;
};

static uint64_t key_of_place(struct place place)
{
	return hash_pair(place.thread_index, place.position);
}

static void memorize(struct cutter *cutter, enum memo memo, uint64_t value)
{
	map_put(&cutter->memos, hash_pair(memo, value), cutter);
}

static bool recalls(const struct cutter *cutter, enum memo memo, uint64_t value)
{
	return map_get(&cutter->memos, hash_pair(memo, value));
}

static void keep(struct cutter *cutter, struct track *track, const struct record *record)
{
	for (size_t at = 0; at < track->payloads.bytes.count;
	     at += record_list_at(&track->payloads, at)->size)
		excerpt_tape_add(&cutter->output, &track->records,
				 record_list_at(&track->payloads, at));
	excerpt_tape_add(&cutter->output, &track->records, record);
	track->fold_count = 0;
}

static bool are_alike(const struct record *first, const struct record *second)
{
	return first->call == second->call && first->result == second->result &&
	       first->size == second->size && as_poll(first)->object == as_poll(second)->object &&
	       (call_table[first->call].shape != SHAPE_poll ||
		as_poll(first)->value == as_poll(second)->value);
}

/* For records that have an object first, and say the same when they are repeated. */
static void fold(struct cutter *cutter, struct track *track, const struct record *record)
{
	if (time_map_skips(cutter->output.time_map,
			   (struct period){record->time, record->time + record->span}))
		return;

	size_t offset = excerpt_tape_add(&cutter->output, &track->records, record), slot = 0;
	const struct record *added = record_list_at(&track->records, offset);

	while (slot < track->fold_count &&
	       !are_alike(record_list_at(&track->records, track->folds[slot]), added))
		slot++;

	struct record *earlier = slot < track->fold_count
					 ? record_list_at(&track->records, track->folds[slot])
					 : NULL;

	if (earlier && added->time - (earlier->time + earlier->span) <= LONGEST_GAP) {
		earlier->span = MAX(earlier->span, added->time + added->span - earlier->time);
		earlier->repeats += added->repeats + 1;
		track->records.bytes.count = offset;
	} else {
		track->folds[slot % MAX_FOLDS] = offset;
		track->fold_count = MIN(MAX(track->fold_count, slot + 1), MAX_FOLDS);
	}
}

static bool shorten(const struct cutter *cutter, uint64_t *len)
{
	uint64_t largest = cutter->output.options->largest;
	bool longer = largest && *len > largest;

	*len = longer ? largest : *len;
	return longer;
}

static void shorten_post(struct cutter *cutter, struct post_record *post)
{
	if (map_get(&cutter->long_writes, post->data))
		shorten(cutter, &post->data);
	if (call_table[post->head.call].action != ACTION_ATOMIC &&
	    !(post->flags & OFI_MULTI_RECV) && shorten(cutter, &post->len))
		post->sum = post->blocks = post->segments = post->targets = 0;
}

/* Neighbours stay in one call, since a queue cannot empty between those. */
static void rechain(struct track *track, struct request_record *request, bool next_is_kept)
{
	bool goes_on = next_is_kept && request->index + 1 < request->count;

	request->index = track->chained;
	request->count = request->index + 1 + goes_on;
	track->chained = goes_on ? request->index + 1 : 0;
}

static void keep_post(struct cutter *cutter, struct track *track, struct post_record *post,
		      const struct exchange_part *part, bool next_is_kept)
{
	bool receives = call_table[post->head.call].action == ACTION_RECEIVE;

	if (call_table[post->head.call].shape == SHAPE_request)
		rechain(track, (struct request_record *)post, next_is_kept);
	if (!next_is_kept)
		post->flags &= ~OFI_MORE;
	/* The peek that claimed its message is gone. */
	if (receives && post->flags & OFI_CLAIM && !(post->flags & OFI_PEEK)) {
		post->flags =
			(post->flags & ~OFI_CLAIM) | (post->flags & OFI_DISCARD ? OFI_PEEK : 0);
		post->ignore = post->tag ? post->ignore : UINT64_MAX;
	}
	if (receives && post->flags & OFI_MULTI_RECV)
		memorize(cutter, MEMO_MULTI, post->context);
	if (record_refused(&post->head))
		memorize(cutter, MEMO_REFUSAL, hash_pair(post->object, post->head.call));
	if (part->counter)
		vector_push(
			&((struct tally_of_counter *)map_obtain(&cutter->counters, part->counter,
								sizeof(struct tally_of_counter)))
				 ->marks,
			part->count);
	memorize(cutter, MEMO_CONTEXT, post->context);
	memorize(cutter, MEMO_LABEL, post->label);
	memorize(cutter, MEMO_TICKET, post->ticket);
	shorten_post(cutter, post);
	keep(cutter, track, &post->head);
}

static void keep_entry(struct cutter *cutter, struct track *track, struct completion_record *entry)
{
	entry->index = 0;
	entry->head.result = MIN(entry->head.result, 1);
	if (map_get(&cutter->long_writes, entry->data))
		shorten(cutter, &entry->data);
	shorten(cutter, &entry->len);
	if (shorten(cutter, &entry->summed))
		entry->sum = entry->blocks = entry->source_sum = 0;
	if (entry->flags & OFI_MULTI_RECV)
		map_remove(&cutter->memos, hash_pair(MEMO_MULTI, entry->context));
	keep(cutter, track, &entry->head);
}

static void drop_entry(struct cutter *cutter, struct track *track, struct completion_record *entry)
{
	enum call call = entry->head.call;
	struct poll_record poll;

	if (entry->flags & OFI_MULTI_RECV && recalls(cutter, MEMO_MULTI, entry->context)) {
		*entry = (struct completion_record){entry->head,
						    .object = entry->object,
						    .context = entry->context,
						    .flags = OFI_MULTI_RECV,
						    .peer = PEER_ANY,
						    .count = entry->count};
		keep_entry(cutter, track, entry);
		return;
	}
	record_start(&poll,
		     call == CALL_IBV_ENTRY	   ? CALL_IBV_POLL_CQ
		     : call_has(call, TRAIT_VERBS) ? CALL_IBV_START_POLL
						   : CALL_CQ_READ,
		     entry->head.time);
	poll.head.result = call == CALL_IBV_ENTRY	 ? 0
			   : call_has(call, TRAIT_VERBS) ? -ENOENT
							 : -EAGAIN;
	poll.head.site = entry->head.site;
	poll.object = entry->object;
	poll.count = MAX(entry->count, 1);
	if (record_calls(&entry->head))
		fold(cutter, track, &poll.head);
}

static uint64_t count_kept(struct cutter *cutter, uint64_t counter, uint64_t value)
{
	struct tally_of_counter *tally = map_obtain(&cutter->counters, counter, sizeof(*tally));

	while (tally->passed < tally->marks.count && tally->marks.items[tally->passed] <= value)
		tally->passed++;
	return tally->passed;
}

/* A value that was not reached stays out of reach: by its last operation, or else by one more. */
static uint64_t count_missed(struct cutter *cutter, uint64_t counter, uint64_t value)
{
	struct tally_of_counter *tally = map_obtain(&cutter->counters, counter, sizeof(*tally));
	size_t passed = tally->passed, count = count_kept(cutter, counter, value);

	tally->passed = passed;
	return count + (!count || tally->marks.items[count - 1] != value);
}

static void cut_poll(struct cutter *cutter, struct track *track, struct poll_record *poll,
		     bool next_is_kept)
{
	enum call call = poll->head.call;
	bool reads_entries = call == CALL_CQ_SREAD || call == CALL_CQ_SREADFROM;

	if (call == CALL_CNTR_WAIT && poll->head.result)
		poll->value = count_missed(cutter, poll->object, poll->value);
	else if (call == CALL_CNTR_READ || call == CALL_CNTR_WAIT)
		poll->value = count_kept(cutter, poll->object, poll->value);
	if (record_unfinished(&poll->head)) {
		if (cutter->keeps_waits)
			keep(cutter, track, &poll->head);
		return;
	}
	if (!next_is_kept && ((reads_entries && poll->head.result > 0) ||
			      (poll->head.result == -OFI_EAVAIL && !cutter->keeps_waits)))
		poll->head.result = -EAGAIN;
	if (reads_entries && poll->head.result > 0)
		keep(cutter, track, &poll->head);
	else
		fold(cutter, track, &poll->head);
}

static bool keeps_region(struct cutter *cutter, const struct region_record *region)
{
	uint64_t name = region_name(cutter->output.process, region->object);

	if (!region->head.result &&
	    (map_get(&cutter->regions, name) ||
	     (cutter->keeps_live_regions && map_get(&cutter->output.survey->live_regions, name))))
		return true;
	memorize(cutter, MEMO_LOST_REGION, region->object);
	return false;
}

static bool keeps_look(struct cutter *cutter, const struct track *track, struct look_record *look)
{
	if (!look->round && track->kept_entry)
		memorize(cutter, MEMO_LOOK, look->id);
	if (shorten(cutter, &look->len))
		look->blocks = 0;
	return recalls(cutter, MEMO_LOOK, look->id);
}

static bool is_under_mentioned(const struct survey *survey, size_t process,
			       const struct range_record *part)
{
	vector_each(each, &survey->mentioned) {
		const struct exchange *exchange = *each;

		if (exchange->regions[2] == region_name(process, part->object) &&
		    exchange->addr < part->addr + part->len &&
		    part->addr < exchange->addr + exchange->len)
			return true;
	}
	return false;
}

/* A snapshot is large, and is kept only where a finding needs it. Anonymous sums do not add up. */
static bool keeps_range(struct cutter *cutter, struct track *track,
			const struct range_record *range)
{
	const struct excerpt_tape *output = &cutter->output;
	enum call call = range->head.call;

	if (call != CALL_SNAPSHOT && call != CALL_PART)
		return output->options->whole ||
		       (!output->options->largest && recalls(cutter, MEMO_TICKET, range->ticket));
	if (output->options->aliases || output->options->whole)
		return !output->options->aliases;
	if (call == CALL_SNAPSHOT && range->occasion)
		track->keeps_snapshot =
			!output->options->largest &&
			!recalls(cutter, MEMO_LOST_REGION, range->object) &&
			is_under_mentioned(output->survey, output->process,
					   &(struct range_record){.object = range->object,
								  .len = UINT64_MAX}) &&
			output->survey->finding->kind == FINDING_DATA_MISMATCH;
	return track->keeps_snapshot &&
	       (call == CALL_SNAPSHOT ||
		is_under_mentioned(output->survey, output->process, range));
}

static bool keeps_address(struct cutter *cutter, struct address_record *address, struct place place)
{
	uint64_t peer = hash_pair(address->object, address->peer);

	address->index = 0;
	if (map_get(&cutter->lost_contacts, key_of_place(place)))
		memorize(cutter, MEMO_LOST_PEER, peer);
	else if (call_table[address->head.call].action == ACTION_INSERT)
		map_remove(&cutter->memos, hash_pair(MEMO_LOST_PEER, peer));
	return !recalls(cutter, MEMO_LOST_PEER, peer);
}

/* For records that are no part of an exchange. */
static bool keeps(struct cutter *cutter, const struct track *track, struct record *record,
		  struct place place)
{
	switch (call_table[record->call].action) {
	case ACTION_REGISTER:
		return keeps_region(cutter, as_region(record));
	case ACTION_KEY:
	case ACTION_BIND:
	case ACTION_CLOSE:
	case ACTION_CONTROL:
		return !recalls(cutter, MEMO_LOST_REGION, as_control(record)->object) ||
		       !as_control(record)->object;
	case ACTION_INSERT:
	case ACTION_REMOVE:
		return keeps_address(cutter, (struct address_record *)record, place);
	case ACTION_CANCEL:
		return recalls(cutter, MEMO_CONTEXT, as_control(record)->context);
	case ACTION_LOOK:
		return keeps_look(cutter, track, (struct look_record *)record);
	case ACTION_INSPECTION:
		return as_inspection(record)->purpose == PURPOSE_MESSAGE
			       ? track->kept_entry
			       : recalls(cutter, MEMO_LABEL, as_inspection(record)->label) ||
					 as_inspection(record)->purpose == PURPOSE_ANNOUNCED;
	case ACTION_COUNTER:
		if (record->call == CALL_CNTR_SET)
			count_kept(cutter, as_control(record)->object, UINT64_MAX);
		return false;
	case ACTION_REMARK:
	case ACTION_QUERY:
		if (record->call == CALL_SOURCE)
			return recalls(cutter, MEMO_CONTEXT, as_source(record)->context);
		return !time_map_skips(cutter->output.time_map,
				       (struct period){record->time, record->time + record->span});
	case ACTION_COLLECTIVE:
	case ACTION_OTHER_WORK:
		return false;
	default:
		return !call_posts(record->call);
	}
}

static void cut_record(struct cutter *cutter, struct track *track, const struct record *original,
		       struct place place)
{
	struct record *record = memcpy(&cutter->copy, original, original->size);
	enum action action = call_table[record->call].action;
	const struct exchange_part *part = map_get(&cutter->parts, key_of_place(place));
	bool next_is_kept =
		map_get(&cutter->parts,
			key_of_place((struct place){place.thread_index, place.position + 1}));

	/* Calls of librdmacm are few, and the two records of one must stay together. */
	if (!part && ((record_unfinished(record) && tape_crashed(cutter->output.tape)) ||
		      (call_has(record->call, TRAIT_CM) && !record_in_vain(record)))) {
		keep(cutter, track, record);
		return;
	}
	if (action == ACTION_COMPLETION) {
		track->kept_entry = part;
		(part ? keep_entry : drop_entry)(cutter, track, (struct completion_record *)record);
	} else if (part && call_posts(record->call)) {
		keep_post(cutter, track, (struct post_record *)record, part, next_is_kept);
	} else if (action == ACTION_POLL) {
		cut_poll(cutter, track, (struct poll_record *)record, next_is_kept);
	} else if (action == ACTION_ARM ||
		   (record_refused(record) &&
		    recalls(cutter, MEMO_REFUSAL,
			    hash_pair(as_post(record)->object, record->call)))) {
		fold(cutter, track, record);
	} else if (survey_mentions(cutter->output.survey, cutter->output.process, record->time)
			   ? !call_posts(record->call) || record->result
			   : keeps(cutter, track, record, place)) {
		keep(cutter, track, record);
	}
}

static void cut_thread(struct cutter *cutter, struct track *track, const struct tape_thread *thread,
		       size_t thread_index)
{
	const struct cut_options *options = cutter->output.options;
	struct cursor cursor;

	cursor_start(&cursor, cutter->output.tape, thread);
	for (const struct record *record; (record = cursor_next(&cursor));) {
		const struct call_info *call = &call_table[record->call];

		if (record->call == CALL_PAYLOAD && options->with_payloads && !options->largest)
			record_list_add(&track->payloads, record);
		if (record->call == CALL_PAYLOAD || call->action == ACTION_FACT)
			continue;
		if (call->shape == SHAPE_range) {
			if (keeps_range(cutter, track, as_range(record)))
				keep(cutter, track, record);
		} else if (options->whole && thread->id != THREAD_NONE) {
			keep(cutter, track, record);
		} else if (thread->id != THREAD_NONE) {
			cut_record(cutter, track, record,
				   (struct place){thread_index, cursor.position});
		}
		track->payloads.bytes.count = 0;
	}
	cursor_free(&cursor);
	vector_free(&track->payloads.bytes);
}

static void free_tally(void *tally)
{
	vector_free(&((struct tally_of_counter *)tally)->marks);
	free(tally);
}

static struct tape *cut_tape(struct cutter *cutter, size_t process, size_t first_thread)
{
	struct tape *tape = cutter->output.survey->set->tapes.items[process];
	struct writer *writer = writer_start(tape->owner);
	struct track facts = {0};

	cutter->output.process = process;
	cutter->output.tape = tape;
	for (size_t i = 0; i < tape->threads.count; i++) {
		struct track track = {0};

		if (tape->threads.items[i].id == THREAD_NONE)
			continue;
		cut_thread(cutter, &track, &tape->threads.items[i], first_thread + i);
		writer_add_thread(writer, tape->threads.items[i].id, &track.records);
	}
	excerpt_tape_add_facts(&cutter->output, &facts.records);
	/* The snapshots of its ending belong to no thread either. */
	vector_each(thread, &tape->threads)
		if (thread->id == THREAD_NONE)
			cut_thread(cutter, &facts, thread, 0);
	writer_add_thread(writer, THREAD_NONE, &facts.records);
	map_free(&cutter->output.sites, NULL);
	map_free(&cutter->memos, NULL);
	map_free(&cutter->counters, free_tally);
	return writer_finish(writer, phrase("process-%zu.tape", process).text);
}

static void index_choice(struct cutter *cutter)
{
	const struct survey *survey = cutter->choice->survey;
	const struct finding *finding = survey->finding;
	uint64_t largest = cutter->output.options->largest;

	map_each(slot, &cutter->choice->exchanges) {
		struct exchange *exchange = slot->value;

		for (enum part part = 0; part < PART_COUNT; part++)
			if (exchange->parts[part].present)
				map_put(&cutter->parts, key_of_place(exchange->parts[part].place),
					&exchange->parts[part]);
		for (size_t i = 0; i < countof(exchange->regions); i++)
			map_put(&cutter->regions, exchange->regions[i], exchange);
		if (largest && exchange_action(exchange) == ACTION_WRITE && exchange->len > largest)
			map_put(&cutter->long_writes, exchange->len, exchange);
	}
	vector_each(contact, &survey->contacts)
		if (contact->process != NO_PROCESS && !cutter->choice->processes[contact->process])
			map_put(&cutter->lost_contacts, key_of_place(contact->place), contact);
	cutter->keeps_waits = !finding || finding->waited;
	cutter->keeps_live_regions = finding && (finding->kind == FINDING_SETUP_FAILURE ||
						 finding->kind == FINDING_RMA_RANGE ||
						 finding->kind == FINDING_ERROR_COMPLETION);
}

void excerpt_cut(struct excerpt *excerpt, const struct choice *choice,
		 const struct cut_options *options)
{
	const struct tapeset *source = choice->survey->set;
	struct cutter *cutter = NEW(struct cutter);
	struct time_map time_map = {0};

	*excerpt = (struct excerpt){0};
	cutter->choice = choice;
	cutter->output = (struct excerpt_tape){choice->survey, options, .time_map = &time_map};
	if (!options->whole)
		time_map_make(&time_map, choice, options->hurried);
	index_choice(cutter);
	for (size_t i = 0, thread_index = 0; i < source->tapes.count;
	     thread_index += source->tapes.items[i++]->threads.count)
		if (choice->processes[i])
			vector_push(&excerpt->set.tapes, cut_tape(cutter, i, thread_index));
	map_free(&cutter->parts, NULL);
	map_free(&cutter->lost_contacts, NULL);
	map_free(&cutter->regions, NULL);
	map_free(&cutter->long_writes, NULL);
	free(cutter);
	vector_free(&time_map.skips);
	tapeset_arrange(&excerpt->set);
	check_run(&(struct check_request){.set = &excerpt->set}, &excerpt->report);
}

void excerpt_trim_edges(struct excerpt *excerpt, struct tapeset *set)
{
	struct symbols symbols = {0};
	struct report report;
	struct survey survey;
	struct choice choice;

	check_run(&(struct check_request){.set = set}, &report);
	survey_take(&survey, &(struct survey_request){set, &report, report.findings.items,
						      report_has_errors(&report), MOST_AFTER_EDGE,
						      MOST_AFTER_EDGE / 4});
	choice_around(&choice, &survey, SCOPE_RUN, survey.exchanges.count);
	excerpt_cut(excerpt, &choice,
		    &(struct cut_options){.with_payloads = true, .symbols = &symbols});
	choice_free(&choice);
	survey_free(&survey);
	report_free(&report);
	symbols_free(&symbols);
}

void excerpt_free(struct excerpt *excerpt)
{
	report_free(&excerpt->report);
	tapeset_close(&excerpt->set);
}
