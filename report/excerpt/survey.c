#include "report/excerpt/survey.h"

#include <sys/param.h>

#include "check/apis.h"
#include "check/model/names.h"

enum { MAX_SETUP_MOMENTS = 1 << 20, LEAST_OPEN = 4096 };

struct surveyor {
	struct survey *survey;
	const struct model *model;
	const struct survey_request *request;
	VECTOR(int64_t) foci;
	size_t passed;	  /* foci */
	size_t following; /* exchanges that are still to be kept after the last of them */
	uint64_t last_number;
	/* An exchange that is in neither list stays for good. */
	struct list recent, overdue;
};

bool survey_mentions(const struct survey *survey, size_t process, int64_t time)
{
	return map_get(&survey->mentions, hash_pair(process, (uint64_t)time));
}

int64_t finding_focus(const struct finding *finding)
{
	int64_t focus = finding->time;

	vector_each(mention, &finding->mentions)
		if (call_table[mention->call].action != ACTION_POLL &&
		    finding->kind != FINDING_BANDWIDTH_ANOMALY)
			focus = MAX(focus, mention->time);
	return focus;
}

static void forget(struct surveyor *surveyor, struct exchange *exchange)
{
	if (!exchange)
		return;
	list_unlink(&exchange->link);
	free(map_remove(&surveyor->survey->by_number, exchange->number));
}

static void lose_sight_of(struct surveyor *surveyor, struct exchange *exchange)
{
	struct period *unseen = &surveyor->survey->unseen.items[surveyor->passed];

	*unseen = (struct period){MIN(unseen->start, exchange->time),
				  MAX(unseen->end, exchange->time)};
	forget(surveyor, exchange);
}

/* What is still open may yet turn out to matter, so it outstays the window. */
static void trim(struct surveyor *surveyor)
{
	size_t room = surveyor->passed < surveyor->foci.count ? surveyor->request->before : 0;

	while (surveyor->recent.count > room) {
		struct exchange *oldest = list_first(&surveyor->recent, struct exchange, link);

		list_unlink(&oldest->link);
		if (oldest->open)
			list_append(&surveyor->overdue, &oldest->link);
		else if (!oldest->mentioned)
			lose_sight_of(surveyor, oldest);
	}
	while (surveyor->overdue.count > MAX(surveyor->request->before, LEAST_OPEN)) {
		struct exchange *oldest = list_first(&surveyor->overdue, struct exchange, link);

		list_unlink(&oldest->link);
		if (!oldest->mentioned)
			lose_sight_of(surveyor, oldest);
	}
}

static void pass_foci(struct surveyor *surveyor, int64_t now)
{
	for (; surveyor->passed < surveyor->foci.count &&
	       surveyor->foci.items[surveyor->passed] < now;
	     surveyor->passed++) {
		while (surveyor->recent.first)
			list_unlink(surveyor->recent.first);
		while (surveyor->overdue.first)
			list_unlink(surveyor->overdue.first);
		surveyor->following = surveyor->request->after;
	}
}

static struct exchange *create(struct surveyor *surveyor, const struct origin *origin)
{
	pass_foci(surveyor, origin->time);
	trim(surveyor);

	struct exchange *exchange = map_obtain(&surveyor->survey->by_number,
					       ++surveyor->last_number, sizeof(*exchange));

	exchange->number = surveyor->last_number;
	exchange->time = origin->time;
	exchange->from = origin->process->index;
	exchange->to = NO_PROCESS;
	if (surveyor->following)
		surveyor->following--;
	else
		list_append(&surveyor->recent, &exchange->link);
	return exchange;
}

static void add_part(struct surveyor *surveyor, struct exchange *exchange, enum part part,
		     struct origin origin, struct place place)
{
	exchange->mentioned |=
		survey_mentions(surveyor->survey, origin.process->index, origin.time);
	origin.process = NULL;
	exchange->parts[part] = (struct exchange_part){true, origin, .place = place};
	if (exchange->link.list == &surveyor->overdue) {
		list_unlink(&exchange->link);
		list_append(&surveyor->recent, &exchange->link);
	}
}

static uint64_t name_of(const struct object *region)
{
	return region ? region_name(region->opened.process->index, region->id) : 0;
}

static void add_post(struct surveyor *surveyor, struct exchange *exchange, enum part part,
		     const struct operation *operation)
{
	add_part(surveyor, exchange, part, operation->origin,
		 (struct place){operation->thread_index, operation->position});
	exchange->parts[part].counter = operation->counter ? operation->counter->id : 0;
	exchange->parts[part].count = operation->number_on_counter;
	if (operation->endpoint->grant.device)
		exchange->regions[part == PART_RECEIVE] =
			name_of(region_by_local_key(operation->endpoint, operation->local_key));
}

static uint64_t *number_of(const struct surveyor *surveyor, const struct operation *operation)
{
	return operation_memo(surveyor->model, operation, surveyor);
}

static struct exchange *exchange_of(const struct surveyor *surveyor,
				    const struct operation *operation)
{
	return operation ? map_get(&surveyor->survey->by_number, *number_of(surveyor, operation))
			 : NULL;
}

static size_t process_of(const struct object *endpoint)
{
	return endpoint ? endpoint->opened.process->index : NO_PROCESS;
}

static void on_posted(void *self, const struct model *model, const struct operation *operation)
{
	struct exchange *exchange = create(self, &operation->origin);
	const struct object *peer = operation->target
					    ? operation->target
					    : address_owner(operation->address, model->now);

	*number_of(self, operation) = exchange->number;
	add_post(self, exchange, PART_POST, operation);
	exchange->to = process_of(peer);
	exchange->len = operation->len;
	exchange->addr = operation->content.addr;
	exchange->tag = operation->tag;
	exchange->ignore = operation->ignore;
	exchange->data = operation->data;
	exchange->tagged = operation->tagged;
	exchange->has_data = operation->has_data;
	exchange->open = operation->signalled || operation->action == ACTION_SEND;
	if (operation->target && operation->action != ACTION_SEND)
		exchange->regions[2] = name_of(region_by_key(operation->target, operation->key));
	/* A peek only looks, and its message has a receive of its own. Nor is half an exchange any
	 * use. */
	if ((operation->peeks || operation->beyond_edge) && !exchange->mentioned)
		forget(self, exchange);
}

static void on_completed(void *self, const struct model *model, const struct operation *operation,
			 const struct completion *entry)
{
	struct surveyor *surveyor = self;
	struct exchange *exchange = exchange_of(surveyor, operation);
	struct origin origin = model_origin(model, &entry->record->head);
	bool mentioned = survey_mentions(surveyor->survey, model->process->index, model->now);
	const struct operation *last = entry->ended_before;

	/* If it brought a message, the receive becomes a part of that message's exchange. */
	if (operation && operation->action == ACTION_RECEIVE && !entry->failure &&
	    !operation->peeks) {
		if (!operation->multi || entry->releases)
			forget(surveyor, exchange);
		return;
	}
	if (!operation && !(entry->of_peers_write) && !entry->only_releases &&
	    (model->process->edge == INT64_MIN || last)) {
		exchange = create(surveyor, &origin);
		exchange->mentioned = mentioned || (last && survey_mentions(surveyor->survey,
									    model->process->index,
									    last->origin.time));
	}
	if (!exchange)
		return;
	add_part(surveyor, exchange, PART_COMPLETION, origin,
		 (struct place){model->cursor->index, model->cursor->position});
	exchange->failed = entry->failure;
	exchange->open = exchange_action(exchange) == ACTION_SEND && !entry->failure &&
			 !exchange->parts[PART_ARRIVAL].present;
}

static void on_judged(void *self, const struct model *model, const struct arrival *arrival)
{
	struct exchange *exchange = exchange_of(self, arrival->send);
	const struct operation *receive = arrival->receive ? arrival->receive : arrival->slot;

	(void)model;
	if (receive && !receive->multi)
		forget(self, exchange_of(self, receive));
	if (!exchange)
		return;
	if (receive)
		add_post(self, exchange, PART_RECEIVE, receive);
	add_part(self, exchange, PART_ARRIVAL, arrival->origin, arrival->place);
	exchange->to = arrival->origin.process->index;
	exchange->open = arrival->send->signalled && arrival->send->completed == NEVER;
}

static void on_announced(void *self, const struct model *model,
			 const struct announcement *announcement)
{
	struct exchange *write = exchange_of(self, announcement->write),
			*message = exchange_of(self, announcement->arrival->send);

	(void)model;
	if (write && message && write != message && !message->companion) {
		write->companion = message->number;
		message->companion = write->number;
		write->mentioned = message->mentioned = write->mentioned || message->mentioned;
	}
}

static void on_inserted(void *self, const struct model *model, const struct fabric_address *address)
{
	if (call_table[model->cursor->record->call].action == ACTION_INSERT)
		vector_push(&((struct surveyor *)self)->survey->contacts,
			    (struct contact){{model->cursor->index, model->cursor->position},
					     address,
					     process_of(address_owner(address, model->now))});
}

static bool is_setup(const struct model *model, const struct record *record)
{
	enum action action = call_table[record->call].action;

	if (action == ACTION_CLOSE || action == ACTION_BIND)
		return !object_find(model->process, as_control(record)->object, KIND_REGION);
	return record->call == CALL_PROCESS || action == ACTION_EVENT ||
	       (action >= ACTION_GETINFO && action <= ACTION_CONNECTION &&
		action != ACTION_REGISTER && action != ACTION_KEY);
}

static void on_record(void *self, const struct model *model, const struct record *record)
{
	struct survey *survey = ((struct surveyor *)self)->survey;

	if (is_setup(model, record) && survey->setup.count < MAX_SETUP_MOMENTS)
		vector_push(&survey->setup, (struct moment){record->time, model->process->index});
	survey->has_connections |= call_table[record->call].action == ACTION_CONNECTION &&
				   !call_has(record->call, TRAIT_CM);
}

static void add_refusal(struct surveyor *surveyor, const struct object *endpoint,
			const struct refusal *refusal)
{
	const struct object *peer = endpoint->endpoint->root->endpoint->peer;
	uint64_t lane;

	surveyor->following++;

	struct exchange *exchange = create(surveyor, &refusal->first);

	if (!peer)
		peer = address_owner(names_lookup(endpoint, refusal->peer, &lane),
				     refusal->first.time);
	add_part(surveyor, exchange, PART_POST, refusal->first,
		 (struct place){refusal->thread_index, refusal->position});
	exchange->to = process_of(peer);
	exchange->len = refusal->target.len;
	exchange->regions[2] = peer ? name_of(region_by_key(peer, refusal->target.key)) : 0;
	exchange->open = true;
}

static void finish_object(struct surveyor *surveyor, const struct object *object)
{
	struct survey *survey = surveyor->survey;
	size_t process = object->opened.process->index;

	if (object->kind == KIND_REGION &&
	    ((object->opened.time <= survey->focus && object->closed >= survey->focus) ||
	     survey_mentions(survey, process, object->opened.time) ||
	     survey_mentions(survey, process, object->closed)))
		map_put(&survey->live_regions, name_of(object), survey);
	for (enum side side = SIDE_TRANSMIT; object->kind == KIND_ENDPOINT && side <= SIDE_RECEIVE;
	     side++)
		if (object->endpoint->refusal[side].count)
			add_refusal(surveyor, object, &object->endpoint->refusal[side]);
}

static void on_finished(void *self, const struct model *model)
{
	struct survey *survey = ((struct surveyor *)self)->survey;

	for (size_t i = 0; i < model_size(model); i++) {
		survey->ends[i] = model->processes[i].end;
		map_each(slot, &model->processes[i].objects)
			finish_object(self, slot->value);
	}
	vector_each(contact, &survey->contacts) {
		if (contact->process == NO_PROCESS)
			contact->process = process_of(contact->address->owner);
		contact->address = NULL;
	}
}

static int by_value(const void *a, const void *b)
{
	return ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

static int by_time(const void *a, const void *b)
{
	const struct exchange *first = *(struct exchange *const *)a,
			      *second = *(struct exchange *const *)b;

	return first->time != second->time ? ORDER(first->time, second->time)
					   : ORDER(first->number, second->number);
}

static void aim(struct surveyor *surveyor)
{
	const struct survey_request *request = surveyor->request;
	struct survey *survey = surveyor->survey;

	for (size_t i = 0; i < request->finding_count; i++) {
		vector_push(&surveyor->foci, finding_focus(request->findings[i]));
		vector_each(mention, &request->findings[i]->mentions)
			map_put(&survey->mentions,
				hash_pair(mention->process, (uint64_t)mention->time), survey);
	}
	if (!request->finding_count)
		vector_push(&surveyor->foci, NEVER);
	survey->finding = request->finding_count ? request->findings[0] : NULL;
	survey->focus = surveyor->foci.items[0];
	vector_sort(&surveyor->foci, by_value);
	for (size_t i = 0; i <= surveyor->foci.count; i++)
		vector_push(&survey->unseen, (struct period){NEVER, INT64_MIN});
}

void survey_take(struct survey *survey, const struct survey_request *request)
{
	static const struct observer observer = {.record = on_record,
						 .posted = on_posted,
						 .completed = on_completed,
						 .judged = on_judged,
						 .announced = on_announced,
						 .inserted = on_inserted,
						 .finished = on_finished,
						 .memo_size = sizeof(uint64_t),
						 .keeps_objects = true};
	struct model model;
	struct surveyor surveyor = {survey, &model, request, .passed = 0};

	*survey = (struct survey){request->set, request->report,
				  .ends = allocate(request->set->tapes.count, sizeof(int64_t))};
	aim(&surveyor);
	model_start(&model, &(struct model_request){request->set, api_of,
						    .uncertainty = request->report->uncertainty});
	model_subscribe(&model, &observer, &surveyor);
	model_run(&model);
	model_free(&model);
	map_each(slot, &survey->by_number)
		vector_push(&survey->exchanges, slot->value);
	vector_sort(&survey->exchanges, by_time);
	vector_each(exchange, &survey->exchanges)
		if ((*exchange)->mentioned)
			vector_push(&survey->mentioned, *exchange);
	vector_free(&surveyor.foci);
}

void survey_free(struct survey *survey)
{
	map_free(&survey->by_number, free);
	map_free(&survey->mentions, NULL);
	map_free(&survey->live_regions, NULL);
	vector_free(&survey->exchanges);
	vector_free(&survey->mentioned);
	vector_free(&survey->unseen);
	vector_free(&survey->contacts);
	vector_free(&survey->setup);
	free(survey->ends);
}
