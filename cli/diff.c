#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/message.h"
#include "check/check.h"
#include "check/profile.h"
#include "check/symbols.h"
#include "cli/bandwidth.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/tapes.h"
#include "format/names.h"
#include "format/settings.h"

enum { SHOWN_DIFFERENCES = 14, SHOWN_SIZES = 5, SHOWN_PAIRS = 8, SHOWN_NAMES = 4, MAX_COLUMN = 30 };
#define NOTABLE_RATIO 1.5

struct side_of_diff {
	struct tapeset set;
	struct report report;
	VECTOR(struct profile) runs;
};

/* People mail this output, and an older tape must compare with a newer one. */
static void withhold_settings(struct tape *tape)
{
	size_t count = 0;

	vector_each(setting, &tape->settings) {
		const char *shown = setting_shown(setting->name, setting->value);
		struct setting recorded = *setting;

		if (shown)
			tape->settings.items[count++] =
				(struct setting){format("%s", recorded.name), format("%s", shown)};
		free(recorded.name);
		free(recorded.value);
	}
	tape->settings.count = count;
}

static void load(struct side_of_diff *side, char *path)
{
	open_more_tapes(path, &side->set);
	warn_of_gaps(&side->set);
	vector_each(tape, &side->set.tapes)
		withhold_settings(*tape);
	check_run(&(struct check_request){.set = &side->set}, &side->report);
	vector_reserve(&side->runs, side->report.run_count);
	for (; side->runs.count < side->report.run_count; side->runs.count++)
		profile_make(&side->runs.items[side->runs.count], &side->set, &side->report,
			     side->runs.count + 1, RANK_UNKNOWN);
}

static void unload(struct side_of_diff *side)
{
	vector_each(run, &side->runs)
		profile_free(run);
	vector_free(&side->runs);
	report_free(&side->report);
	tapeset_close(&side->set);
}

static void add_difference(json_t *list, const struct trait_of_run *trait, const char *a,
			   const char *b)
{
	/* What one side never came to open is no difference of its own. */
	if (a && b ? strcmp(a, b) != 0 : trait->topic != TOPIC_GRANT)
		json_array_append_new(list, json_pack("{ss ss ss? ss?}", "topic",
						      topic_name(trait->topic), "name", trait->name,
						      "a", a, "b", b));
}

static json_t *differences(const struct profile *a, const struct profile *b)
{
	json_t *list = json_array();

	for (enum topic topic = 0; topic <= TOPIC_GRANT; topic++) {
		vector_each(trait, &a->traits)
			if (trait->topic == topic)
				add_difference(list, trait, trait->value,
					       profile_value(b, trait->name));
		vector_each(trait, &b->traits)
			if (trait->topic == topic && !profile_value(a, trait->name))
				add_difference(list, trait, NULL, trait->value);
	}
	return list;
}

/* The variables that both sides set, to values that may or may not differ. */
static json_t *not_compared(const struct profile *a, const struct profile *b)
{
	json_t *list = json_array();

	vector_each(trait, &a->traits) {
		const char *other = profile_value(b, trait->name);

		if (other && setting_is_withheld(other) && setting_is_withheld(trait->value))
			json_array_append_new(list, json_string(trait->name));
	}
	return list;
}

static struct phrase say_result(const struct setup_call *call)
{
	return name_result(&(struct record){.call = call->call, .result = call->result});
}

/* The nth call of one name in A goes with the nth in B, so other calls may come and go. */
static json_t *first_differing_call(const struct profile *a, const struct profile *b)
{
	size_t next[CALL_COUNT] = {0}, seen[CALL_COUNT] = {0};

	vector_each(call, &a->calls) {
		size_t *at = &next[call->call];
		struct symbols symbols = {0};

		while (*at < b->calls.count && b->calls.items[*at].call != call->call)
			++*at;
		seen[call->call]++;
		if (*at == b->calls.count || b->calls.items[(*at)++].result == call->result)
			continue;

		const struct user_place *place = symbols_place(&symbols, a->tape, call->site);
		json_t *found =
			json_pack("{ss sI ss ss ss}", "call", call_table[call->call].name, "nth",
				  (json_int_t)seen[call->call], "a", say_result(call).text, "b",
				  say_result(&b->calls.items[*at - 1]).text, "site", place->site);

		json_with_place(found, place);
		symbols_free(&symbols);
		return found;
	}
	return json_null();
}

/* The process that failed is compared with the one of its rank on the other side. */
static json_t *compare(struct side_of_diff sides[2], size_t run_a, size_t run_b)
{
	size_t runs[] = {run_a, run_b},
	       leading = !sides[0].runs.items[run_a].failed && sides[1].runs.items[run_b].failed;
	const struct profile *both[2];
	struct profile follower;

	both[leading] = &sides[leading].runs.items[runs[leading]];
	profile_make(&follower, &sides[!leading].set, &sides[!leading].report, runs[!leading] + 1,
		     both[leading]->tape->process->rank);
	both[!leading] = &follower;

	json_t *pair = json_pack("{ss sI sI so so so}", "command", both[0]->tape->command, "run_a",
				 (json_int_t)run_a + 1, "run_b", (json_int_t)run_b + 1,
				 "first_differing_call", first_differing_call(both[0], both[1]),
				 "differences", differences(both[0], both[1]), "not_compared",
				 not_compared(both[0], both[1]));

	profile_free(&follower);
	return pair;
}

/* The program may stand in another folder on the other machine. */
static const char *command_of(const struct profile *profile)
{
	const char *command = profile->tape->command;
	const char *slash = memrchr(command, '/', strcspn(command, " "));

	return slash ? slash + 1 : command;
}

/* Failing an equal line, the arguments that differ must look like addresses or hosts. */
static bool is_same_command(const char *a, const char *b, bool exactly)
{
	for (bool first = true; !exactly && *a && *b; first = false) {
		size_t length_a = strcspn(a, " "), length_b = strcspn(b, " ");

		if ((length_a != length_b || strncmp(a, b, length_a) != 0) &&
		    (first || *a == '-' || *b == '-' || strspn(a, "0123456789") == length_a))
			return false;
		a += length_a + (a[length_a] == ' ');
		b += length_b + (b[length_b] == ' ');
	}
	return !strcmp(a, b);
}

static json_t *pair_runs(struct side_of_diff sides[2])
{
	size_t counts[] = {sides[0].runs.count, sides[1].runs.count};
	bool *taken[] = {allocate(counts[0], sizeof(bool)), allocate(counts[1], sizeof(bool))};
	json_t *pairs = json_array(), *only[] = {json_array(), json_array()};
	bool single = counts[0] == 1 && counts[1] == 1;

	for (int exactly = 1; exactly >= 0; exactly--) {
		for (size_t a = 0; a < counts[0]; a++) {
			for (size_t b = 0; b < counts[1] && !taken[0][a]; b++) {
				if (taken[1][b] ||
				    !(single || is_same_command(command_of(&sides[0].runs.items[a]),
								command_of(&sides[1].runs.items[b]),
								exactly)))
					continue;
				taken[0][a] = taken[1][b] = true;
				json_array_append_new(pairs, compare(sides, a, b));
			}
		}
	}
	for (size_t side = 0; side < 2; side++) {
		for (size_t run = 0; run < counts[side]; run++)
			if (!taken[side][run])
				json_array_append_new(
					only[side],
					json_string(sides[side].runs.items[run].tape->command));
		free(taken[side]);
	}
	return json_pack("{so so so so}", "pairs", pairs, "only_in_a", only[0], "only_in_b",
			 only[1], "bandwidth",
			 bandwidth_pairs_to_json(&sides[0].report.traffic, &sides[1].report.traffic,
						 "a", "b"));
}

static const char *text_in(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "-";
}

static const char *value_in(const json_t *difference, const char *side)
{
	return *text_in(difference, side) ? text_in(difference, side) : "(empty)";
}

static double number_in(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

/* Counts equal lines, in the order of their first coming. */
static void count_line(json_t *counts, const char *line)
{
	json_object_set_new_nocheck(
		counts, line, json_integer(json_integer_value(json_object_get(counts, line)) + 1));
}

static void print_counted(json_t *counts, size_t most, size_t pairs)
{
	size_t printed = 0;
	const char *line;
	json_t *count;

	json_object_foreach(counts, line, count) {
		if (printed++ >= most)
			continue;
		fputs(line, stdout);
		if (pairs > 1)
			printf("  (%" JSON_INTEGER_FORMAT " of %zu pairs)",
			       json_integer_value(count), pairs);
		putchar('\n');
	}
	if (printed > most)
		printf("--all gives %zu more.\n", printed - most);
	json_decref(counts);
}

static size_t print_pairs(const json_t *pairs, bool all)
{
	json_t *calls = json_object(), *lines = json_object(), *pair, *one;
	size_t i, j;

	json_array_foreach(pairs, i, pair)
	{
		const json_t *call = json_object_get(pair, "first_differing_call");

		if (json_is_object(call))
			count_line(calls,
				   phrase("The first call that differs is %s: %s in A, %s in B%s%s",
					  text_in(call, "call"), text_in(call, "a"),
					  text_in(call, "b"),
					  json_array_size(pairs) == 1 && *text_in(call, "site")
						  ? ", in "
						  : "",
					  json_array_size(pairs) == 1 ? text_in(call, "site") : "")
					   .text);
		json_array_foreach(json_object_get(pair, "differences"), j, one)
			count_line(lines, phrase("%-*s %-*s %s", MAX_COLUMN, text_in(one, "name"),
						 MAX_COLUMN, value_in(one, "a"), value_in(one, "b"))
						  .text);
	}

	size_t count = json_object_size(calls) + json_object_size(lines),
	       shown_calls = MIN(json_object_size(calls), SHOWN_PAIRS);

	print_counted(calls, all ? SIZE_MAX : SHOWN_PAIRS, json_array_size(pairs));
	if (json_object_size(lines))
		printf("%-*s %-*s %s\n", MAX_COLUMN, "", MAX_COLUMN, "A", "B");
	print_counted(lines, all ? SIZE_MAX : SHOWN_DIFFERENCES - shown_calls,
		      json_array_size(pairs));
	return count;
}

static void print_not_compared(const json_t *pairs, bool all)
{
	json_t *names = json_object(), *pair, *one;
	const char *name;
	size_t i, j, count = 0;

	json_array_foreach(pairs, i, pair)
		json_array_foreach(json_object_get(pair, "not_compared"), j, one)
			json_object_set(names, json_string_value(one), one);
	json_object_foreach(names, name, one)
		if (count++ < SHOWN_NAMES || all)
			printf("%s %s",
			       count > 1 ? "," : "Set in both, to values that are not kept:", name);
	if (count > SHOWN_NAMES && !all)
		printf(" and %zu more", count - SHOWN_NAMES);
	if (count)
		puts(".");
	json_decref(names);
}

static void print_text(const json_t *result, bool all)
{
	const json_t *pairs = json_object_get(result, "pairs");
	size_t only_a = json_array_size(json_object_get(result, "only_in_a")),
	       only_b = json_array_size(json_object_get(result, "only_in_b"));
	size_t i, shown = 0;
	json_t *row;

	if (json_array_size(pairs) != 1 || only_a || only_b)
		printf("%s paired by command line; %zu only in A, %zu only in B.\n",
		       phrase_count(json_array_size(pairs), "run is", "runs are").text, only_a,
		       only_b);
	if (!print_pairs(pairs, all) && json_array_size(pairs))
		puts("The set-ups do not differ.");
	print_not_compared(pairs, all);
	json_array_foreach(json_object_get(result, "bandwidth"), i, row)
	{
		double a = number_in(row, "a"), b = number_in(row, "b");

		if (all ||
		    (a && b && MAX(a, b) >= NOTABLE_RATIO * MIN(a, b) && shown++ < SHOWN_SIZES))
			printf("%-*s %-*s %s\n", MAX_COLUMN,
			       phrase("%ss of %s", text_in(row, "operation"),
				      phrase_size((uint64_t)number_in(row, "most")).text)
				       .text,
			       MAX_COLUMN, phrase_rate(a).text, phrase_rate(b).text);
	}
	if (shown > SHOWN_SIZES)
		printf("--all gives the bandwidth at %zu more sizes that differ.\n",
		       shown - SHOWN_SIZES);
}

int diff_command(int count, char **arguments)
{
	static const struct option options[] = {
		{"json", no_argument, NULL, 'j'}, {"all", no_argument, NULL, 'a'}, {0}};
	struct side_of_diff sides[2] = {0};
	bool json = false, all = false;

	for (int option; (option = next_option(count, arguments, ":", options)) >= 0;)
		*(option == 'j' ? &json : &all) = true;
	if (count - optind != 2)
		die("diff needs two folders, tapes or bundles; see fabtape diff --help");
	load(&sides[0], arguments[optind]);
	load(&sides[1], arguments[optind + 1]);

	json_t *result = pair_runs(sides);

	if (json)
		print_json(json_incref(result), false);
	else
		print_text(result, all);
	json_decref(result);
	unload(&sides[0]);
	unload(&sides[1]);
	return 0;
}
