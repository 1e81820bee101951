/* Traffic that was far slower than its neighbours in size, in time, in peers or in direction. */
#include "check/rules/slowness.h"

#include <inttypes.h>
#include <sys/param.h>

/* An anomaly is at least this many times slower, and loses at least this much time. */
#define FACTOR 4.0
#define LEAST_LOSS (20 * MILLISECOND)
#define LEAST_COLLAPSE (100 * MILLISECOND)

enum {
	MAX_EXAMINED = 256,
	NEIGHBOURS = 2,
	MAX_SIZE_STEP = 16,
	LEAST_SAMPLES = 20,
	LEAST_EARLY_OPERATIONS = 200
};

struct examination {
	struct inquiry *inquiry;
	const struct model *model;
	const struct phase *phases, *phases_end;
	struct map fastest; /* phases, by key_of_size */
	unsigned left;
};

static int64_t length_of(const struct phase *phase)
{
	return MAX(phase->end - phase->first.time, 1);
}

static double rate_of(const struct phase *phase)
{
	return bytes_per_second(phase->bytes, length_of(phase));
}

static uint64_t size_of(const struct phase *phase)
{
	return MAX(phase->bytes / phase->operations, 1);
}

static int64_t loss_against(const struct phase *phase, double rate)
{
	return length_of(phase) - (int64_t)((double)phase->bytes / rate * SECOND);
}

static struct phrase say_phase(const struct phase *phase)
{
	return phrase("%s at %s", phrase_rate(rate_of(phase)).text,
		      phrase_size(size_of(phase)).text);
}

/* " in MPI_Send (halo.c:12)"; empty for a program that calls the fabric itself. */
static struct phrase say_entry(const struct inquiry *inquiry, const struct origin *post)
{
	const struct user_place *place = place_of_origin(inquiry, post);

	return place->runtime && *place->text ? phrase(" in %s", place->text)
					      : (struct phrase){{0}};
}

static struct phrase say_poster(const struct inquiry *inquiry, const struct phase *phase)
{
	return phrase("%s%s", say_process(inquiry, phase->first.process).text,
		      say_entry(inquiry, &phase->first).text);
}

static struct slowness slowness_of(const struct phase *phase, struct period period)
{
	const struct object *target = phase->target;

	return (struct slowness){
		{period},
		1,
		{phase->first.process, target && target->opened.process != phase->first.process
					       ? target->opened.process
					       : NULL},
		{true,
		 target && (phase->row->action == ACTION_SEND || target->grant.manual_progress)},
		.culprit = CULPRIT_NONE};
}

/* Narrows the slowness down to a few gaps, if they hold most of the loss. */
static struct phrase find_gaps(const struct phase *phase, int64_t loss, struct slowness *slowness)
{
	int64_t total = 0;
	unsigned count = 0;

	while (count < KEPT_GAPS && total < loss * 3 / 4 && phase->gaps[count].end) {
		total += phase->gaps[count].end - phase->gaps[count].start;
		count++;
	}
	if (total < loss * 3 / 4)
		return phrase("all its operations were slow");
	memcpy(slowness->periods, phase->gaps, sizeof(slowness->periods));
	slowness->period_count = count;
	return count == 1 ? phrase("one gap of %s", phrase_duration(total).text)
			  : phrase("%u gaps of %s in all", count, phrase_duration(total).text);
}

static struct finding *add(struct examination *examination, enum cause cause, uint64_t key,
			   const struct origin *first, struct slowness *slowness, int64_t loss)
{
	if (!examination->left) {
		note_limit(examination->inquiry, "there are too many anomalies to examine each");
		return NULL;
	}
	examination->left--;
	slowness_examine(slowness);

	bool is_note = slowness->culprit == CULPRIT_RECORDER || cause == CAUSE_STEP_DOWN;
	struct finding *finding =
		report_add(examination->inquiry->report,
			   &(struct claim){cause, is_note ? SEVERITY_NOTE : SEVERITY_USUAL,
					   slowness_blame(slowness), slowness->periods[0].start,
					   key, .calls = {first}});

	if (finding)
		finding->weight = loss;
	return finding;
}

static void tell_phase(struct inquiry *inquiry, struct finding *finding, const struct phase *phase)
{
	struct phrase what =
		phrase("%s of %s began",
		       phrase_count(phase->operations, action_name(phase->row->action),
				    phrase("%ss", action_name(phase->row->action)).text)
			       .text,
		       phrase_size(size_of(phase)).text);

	if (phase->target)
		phrase_add(&what, ", for %s",
			   say_process(inquiry, phase->target->opened.process).text);
	phrase_add(&what, ", on %s, and took %s",
		   phase->endpoint->grant.device_name ? phase->endpoint->grant.device_name : "?",
		   phrase_duration(length_of(phase)).text);
	finding_add(finding, "%s", say_event(inquiry, &phase->first, what.text).text);
	finding->size = size_of(phase);
	finding->action = phase->row->action;
}

/* The fastest of the next few phases in one direction, as long as they go on with the sweep. */
static const struct phase *neighbour_of(const struct examination *examination,
					const struct phase *phase, int step)
{
	const struct phase *best = NULL, *last = phase;

	for (int i = 0; i < NEIGHBOURS && (step < 0 ? last > examination->phases
						    : last + 1 < examination->phases_end);
	     i++, last += step) {
		const struct phase *next = last + step;

		if (next->first.process != phase->first.process ||
		    next->row->action != phase->row->action || next->row == last->row ||
		    MAX(size_of(next), size_of(last)) / MAX_SIZE_STEP >
			    MIN(size_of(next), size_of(last)) ||
		    (best && (size_of(next) < size_of(last)) != (size_of(last) < size_of(phase))))
			break;
		best = !best || rate_of(next) > rate_of(best) ? next : best;
	}
	return best;
}

static uint64_t key_of_size(const struct phase *phase, enum action action)
{
	return hash_pair(hash_pair(phase->first.process->index, action), size_of(phase));
}

/* The fastest phase with that action, of the same process and size. */
static const struct phase *best_of_kind(const struct examination *examination,
					const struct phase *phase, enum action action)
{
	const struct phase *const *best =
		map_get(&examination->fastest, key_of_size(phase, action));

	return best ? *best : NULL;
}

static void find_fastest(struct examination *examination)
{
	for (const struct phase *phase = examination->phases; phase < examination->phases_end;
	     phase++) {
		const struct phase **best =
			map_obtain(&examination->fastest, key_of_size(phase, phase->row->action),
				   sizeof(void *));

		if (!*best || rate_of(phase) > rate_of(*best))
			*best = phase;
	}
}

static void examine_hole(struct examination *examination, const struct phase *phase)
{
	const struct phase *before = neighbour_of(examination, phase, -1),
			   *after = neighbour_of(examination, phase, 1);
	struct inquiry *inquiry = examination->inquiry;

	if (!before || !after ||
	    (size_of(before) < size_of(phase)) != (size_of(phase) < size_of(after)))
		return;

	const struct phase *smaller = size_of(before) < size_of(after) ? before : after,
			   *larger = smaller == before ? after : before;
	bool recovers = rate_of(larger) >= FACTOR * rate_of(phase);
	int64_t loss = loss_against(phase, recovers ? MIN(rate_of(smaller), rate_of(larger))
						    : rate_of(smaller));

	if (rate_of(smaller) < FACTOR * rate_of(phase) || loss < LEAST_LOSS)
		return;

	struct slowness slowness =
		slowness_of(phase, (struct period){phase->first.time, phase->end});
	struct phrase how = find_gaps(phase, loss, &slowness);
	struct finding *finding = add(examination, recovers ? CAUSE_HOLE : CAUSE_STEP_DOWN,
				      (uintptr_t)phase->row, &phase->first, &slowness, loss);
	const struct phase *other =
		best_of_kind(examination, phase,
			     phase->row->action == ACTION_WRITE ? ACTION_READ : ACTION_WRITE);

	if (!finding)
		return;
	finding->summary = phrase("the %ss of %s have a %s at %s: %s, and %s",
				  action_name(phase->row->action), say_poster(inquiry, phase).text,
				  recovers ? "hole" : "step down", phrase_size(size_of(phase)).text,
				  how.text, slowness_cause(inquiry, &slowness).text);
	finding_add(finding, "%s, between %s and %s", say_phase(phase).text,
		    say_phase(smaller).text, say_phase(larger).text);
	tell_phase(inquiry, finding, phase);
	if (other)
		finding_add(finding, "its %ss of that size ran at %s",
			    action_name(other->row->action), phrase_rate(rate_of(other)).text);
	if (slowness.periods[0].start != phase->first.time || slowness.periods[0].end != phase->end)
		finding_add(finding, "nothing moved from %s to %s",
			    say_moment(slowness.periods[0].start).text,
			    say_moment(slowness.periods[0].end).text);
	slowness_tell(inquiry, examination->model, finding, &slowness);
}

/* The bin from which the rate stays low without stopping, or zero. */
static unsigned find_collapse(const struct phase *phase, uint64_t *before)
{
	const struct timeline *line = phase->progress;
	uint64_t total = 0, early = 0;
	unsigned found = 0;
	double best = 0;

	for (unsigned i = 0; i < line->used; i++)
		total += line->bins[i];
	for (unsigned split = 1; split <= line->used * 3 / 4; split++) {
		unsigned late = line->used - split, high = 0, empty = 0;
		double fast = (double)(early += line->bins[split - 1]) / split,
		       slow = (double)(total - early) / late;

		for (unsigned i = split; i < line->used; i++) {
			high += (double)line->bins[i] * 2.5 > fast;
			empty += !line->bins[i];
		}
		if (fast >= FACTOR * slow && high <= late / 10 && empty < late / 2 &&
		    early >= MAX(total / 4, MAX(LEAST_EARLY_OPERATIONS, 4 * phase->depth)) &&
		    late * line->width >= LEAST_COLLAPSE && (fast - slow) * split > best) {
			best = (fast - slow) * split;
			found = split;
			*before = early;
		}
	}
	return found;
}

static void examine_collapse(struct examination *examination, const struct phase *phase)
{
	const struct timeline *line = phase->progress;
	uint64_t early = 0;
	unsigned split = find_collapse(phase, &early);
	int64_t moment = line->start + split * line->width;

	if (!split || moment >= phase->end || early >= phase->operations)
		return;

	struct slowness slowness = slowness_of(phase, (struct period){moment, phase->end});
	struct finding *finding = add(examination, CAUSE_COLLAPSE, (uintptr_t)phase->row,
				      &phase->first, &slowness, phase->end - moment);

	if (!finding)
		return;
	finding->summary = phrase(
		"the %ss of %s collapse from %s to %s by %s: all later operations were slow, and "
		"%s",
		action_name(phase->row->action), say_poster(examination->inquiry, phase).text,
		phrase_rate(bytes_per_second(early * size_of(phase), moment - line->start)).text,
		phrase_rate(bytes_per_second((phase->operations - early) * size_of(phase),
					     phase->end - moment))
			.text,
		say_moment(moment).text, slowness_cause(examination->inquiry, &slowness).text);
	tell_phase(examination->inquiry, finding, phase);
	slowness_tell(examination->inquiry, examination->model, finding, &slowness);
}

static void report_reads(struct examination *examination, const struct phase *read,
			 const struct phase *write, uint64_t smallest)
{
	const struct api_wording *wording = wording_for(read->endpoint);
	struct slowness slowness = slowness_of(read, (struct period){read->first.time, read->end});
	struct finding *finding = add(examination, CAUSE_SLOW_READS, 0, &read->first, &slowness,
				      loss_against(read, rate_of(write)));

	if (!finding)
		return;
	finding->summary =
		phrase("the reads of %s stay far slower than its writes from %s up, and %s",
		       say_poster(examination->inquiry, read).text, phrase_size(smallest).text,
		       slowness_cause(examination->inquiry, &slowness).text);
	finding_add(finding,
		    "reads ran at %s with up to %" PRIu64
		    " pending, and writes at %s with up to %" PRIu64,
		    say_phase(read).text, read->depth, phrase_rate(rate_of(write)).text,
		    write->depth);
	tell_phase(examination->inquiry, finding, read);

	struct phrase advice =
		wording->tell_read_limit
			? wording->tell_read_limit(finding, read->endpoint, read->depth)
			: (struct phrase){{0}};

	slowness_tell(examination->inquiry, examination->model, finding, &slowness);
	if (advice.text[0] && !slowness.culprit) {
		finding->blame = BLAME_APPLICATION;
		finding->advice = advice;
	}
}

/* Each size counts at its best, and all from the largest down to some smaller one must be slow. */
static void examine_reads(struct examination *examination, const struct phase *first,
			  const struct phase *end)
{
	const struct phase *largest = NULL, *partner = NULL;
	uint64_t sound = 0, smallest = UINT64_MAX;

	for (int deciding = 0; deciding <= 1; deciding++) {
		for (const struct phase *read = first; read < end; read++) {
			const struct phase *write = best_of_kind(examination, read, ACTION_WRITE);

			if (!write || best_of_kind(examination, read, ACTION_READ) != read)
				continue;
			if (rate_of(write) < FACTOR * rate_of(read) || !write->depth ||
			    write->depth > 2 * read->depth)
				sound = MAX(sound, size_of(read));
			if (!deciding || size_of(read) <= sound)
				continue;
			smallest = MIN(smallest, size_of(read));
			if (!largest || size_of(read) > size_of(largest)) {
				largest = read;
				partner = write;
			}
		}
	}
	if (largest && smallest < size_of(largest) &&
	    loss_against(largest, rate_of(partner)) >= LEAST_LOSS)
		report_reads(examination, largest, partner, smallest);
}

static int by_group_and_latency(const void *a, const void *b)
{
	const struct target_row *first = *(struct target_row *const *)a,
				*second = *(struct target_row *const *)b;

	if (first->size != second->size || first->near != second->near)
		return ORDER((uintptr_t)first->size + first->near,
			     (uintptr_t)second->size + second->near);
	return ORDER(latencies_at(&first->latencies, 0.5), latencies_at(&second->latencies, 0.5));
}

static void examine_peer(struct examination *examination, const struct target_row *row,
			 int64_t usual, size_t others)
{
	const struct process *target = &examination->model->processes[row->target];
	int64_t typical = latencies_at(&row->latencies, 0.5);
	int64_t uncertainty = (int64_t)(row->uncertainty / row->latencies.count);
	int64_t loss = MIN((typical - usual) * (int64_t)MIN(row->latencies.count, INT16_MAX),
			   row->during.end - row->during.start);

	/* Even its quick operations must be slower than the others' usual ones. */
	if ((double)typical < 2 * FACTOR * (double)(usual + uncertainty) ||
	    latencies_at(&row->latencies, 0.25) < 2 * usual || loss < LEAST_LOSS)
		return;

	struct slowness slowness = {
		{row->during}, 1, {NULL, target}, {false, true}, .culprit = CULPRIT_NONE};
	struct finding *finding =
		add(examination, CAUSE_SLOW_PEER, row->target, &row->first, &slowness, loss);

	if (!finding)
		return;
	finding->summary = phrase(
		"%s is a slow peer: %ss of %s to it%s take %s, against %s to %zu others, and %s",
		say_process(examination->inquiry, target).text, action_name(row->size->action),
		phrase_size(row->size->most).text,
		say_entry(examination->inquiry, &row->first).text, phrase_duration(typical).text,
		phrase_duration(usual).text, others,
		slowness_cause(examination->inquiry, &slowness).text);
	finding_add(finding, "%s",
		    say_event(examination->inquiry, &row->first,
			      phrase("the first of %" PRIu64, row->latencies.count).text)
			    .text);
	finding_add(
		finding,
		"those are medians, so all its operations were slow and no one gap is the cause");
	slowness_tell(examination->inquiry, examination->model, finding, &slowness);
}

/* Peers are compared at one size, and those on the sender's host only with each other. */
static void examine_peers(struct examination *examination, const struct traffic *traffic)
{
	VECTOR(const struct target_row *) rows = {0};

	vector_each(row, &traffic->targets)
		if ((*row)->latencies.count >= LEAST_SAMPLES)
			vector_push(&rows, *row);
	vector_sort(&rows, by_group_and_latency);
	for (size_t first = 0, end = 0; first < rows.count; first = end) {
		while (end < rows.count && rows.items[end]->size == rows.items[first]->size &&
		       rows.items[end]->near == rows.items[first]->near)
			end++;
		for (size_t i = (first + end) / 2 + 1; end - first >= 3 && i < end; i++)
			examine_peer(examination, rows.items[i],
				     latencies_at(&rows.items[(first + end) / 2]->latencies, 0.5),
				     end - first - 1);
	}
	vector_free(&rows);
}

static void on_finished(void *self, const struct model *model)
{
	const struct traffic *traffic = &((struct inquiry *)self)->report->traffic;
	struct examination examination = {self, model, traffic->phases.items, .left = MAX_EXAMINED};

	for (size_t i = 0; i < model_size(model); i++)
		if (model->processes[i].reads_back)
			return;
	if (traffic->dropped_phases)
		note_limit(self, "a process has too many phases to keep all");
	examine_peers(&examination, traffic);
	if (!traffic->phases.count)
		return;
	examination.phases_end = examination.phases + traffic->phases.count;
	find_fastest(&examination);
	for (const struct phase *phase = examination.phases, *first = phase;
	     phase < examination.phases_end; phase++) {
		const struct phase *next = phase + 1;

		/* A tape with a gap shows pauses that never were. */
		if (is_whole(phase->first.process)) {
			examine_hole(&examination, phase);
			examine_collapse(&examination, phase);
		}
		if (next < examination.phases_end && next->first.process == phase->first.process &&
		    next->row->action == phase->row->action)
			continue;
		if (phase->row->action == ACTION_READ && is_whole(phase->first.process))
			examine_reads(&examination, first, next);
		first = next;
	}
	map_free(&examination.fastest, free);
}

const struct rule bandwidth_anomaly_rule = {.on = {.finished = on_finished}};
