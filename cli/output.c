#include "cli/output.h"

#include <stdio.h>

json_t *json_text(const char *text)
{
	char *clean = text_copy(text, strlen(text));
	json_t *value = json_string(clean);

	free(clean);
	return value;
}

static void set_if_known(json_t *object, const char *name, const char *text)
{
	if (*text)
		json_object_set_new(object, name, json_text(text));
}

json_t *json_with_place(json_t *object, const struct user_place *place)
{
	set_if_known(object, "place", place->text);
	set_if_known(object, "runtime", place->runtime ? place->runtime->name : "");
	set_if_known(object, "entry", place->entry);
	set_if_known(object, "caller", place->caller);
	return object;
}

json_t *json_with_site(json_t *object, const struct user_place *place)
{
	set_if_known(object, "site", place->site);
	return json_with_place(object, place);
}

static json_t *mentions_to_json(const struct finding *finding)
{
	json_t *array = json_array();

	vector_each(mention, &finding->mentions) {
		json_t *object = json_pack("{sI sI ss sf}", "evidence", (json_int_t)mention->line,
					   "process", (json_int_t)mention->process, "call",
					   call_table[mention->call].name, "time",
					   json_seconds(mention->time));

		json_array_append_new(array, json_with_site(object, mention->place));
	}
	return array;
}

static json_t *standstill_to_json(const struct report *report)
{
	json_t *array = json_array();

	vector_each(one, &report->standstill)
		json_array_append_new(
			array,
			json_pack("{sI ss ss so so sf so so so so}", "process",
				  (json_int_t)(one - report->standstill.items), "name", one->name,
				  "state", one->state, "awaits",
				  one->awaits ? json_text(one->awaits) : json_null(), "site",
				  json_text(one->site), "since", json_seconds(one->since),
				  "waits_for", one->on < 0 ? json_null() : json_integer(one->on),
				  "peer", one->peer < 0 ? json_null() : json_integer(one->peer),
				  "call", one->call ? json_text(one->call) : json_null(), "place",
				  one->place ? json_text(one->place) : json_null()));
	return array;
}

static json_t *roles_to_json(const struct finding *finding)
{
	json_t *object = json_object();

	for (enum call_role role = 0; role < CALL_ROLE_COUNT; role++)
		if (finding->calls[role].present)
			json_object_set_new(
				object, call_role_name(role),
				json_string(call_table[finding->calls[role].call].name));
	return object;
}

static json_t *finding_to_json(const struct finding *finding)
{
	json_t *evidence = json_array();

	vector_each(line, &finding->evidence)
		json_array_append_new(evidence, json_text(*line));

	json_t *object = json_pack(
		"{ss ss sI ss so so so}", "kind", finding_kind_name(finding->kind), "severity",
		severity_name(finding->severity), "count", (json_int_t)finding->count, "blame",
		blame_name(finding->blame), "summary", json_text(finding->summary.text), "evidence",
		evidence, "advice", json_text(finding->advice.text));

	json_object_set_new(object, "cause", json_string(cause_table[finding->cause].name));
	json_object_set_new(object, "roles", roles_to_json(finding));
	json_object_set_new(object, "time", json_real(json_seconds(finding->time)));
	json_object_set_new(object, "calls", mentions_to_json(finding));
	if (finding->size)
		json_object_update_new(object, json_pack("{ss sI}", "operation",
							 action_name(finding->action), "size",
							 (json_int_t)finding->size));
	if (finding->kind == FINDING_DATA_MISMATCH)
		json_object_update_new(object,
				       json_pack("{ss sI}", "nature", nature_name(finding->nature),
						 "offset", (json_int_t)finding->offset));
	return object;
}

json_t *report_to_json(const struct report *report)
{
	const struct tally *tally = &report->tally;
	json_t *findings = json_array(), *reasons = json_object();

	vector_each(finding, &report->findings)
		json_array_append_new(findings, finding_to_json(*finding));
	for (enum unverified reason = 0; reason < UNVERIFIED_COUNT; reason++)
		if (tally->unverified[reason])
			json_object_set_new(reasons, unverified_text(reason),
					    json_integer((json_int_t)tally->unverified[reason]));
	return json_pack("{sI sI s{sI sI sI} so so sI so}", "processes",
			 (json_int_t)report->processes, "operations", (json_int_t)tally->operations,
			 "payloads", "verified", (json_int_t)tally->verified, "mismatched",
			 (json_int_t)tally->mismatched, "unverified",
			 (json_int_t)tally_unverified(tally), "unverified_reasons", reasons,
			 "findings", findings, "runs", (json_int_t)report->run_count, "standstill",
			 standstill_to_json(report));
}

void print_json(json_t *value, bool one_line)
{
	json_dumpf(value, stdout,
		   JSON_REAL_PRECISION(13) | (one_line ? JSON_COMPACT : JSON_INDENT(2)));
	putchar('\n');
	json_decref(value);
}
