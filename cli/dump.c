#include "base/message.h"
#include "base/time.h"
#include "check/apis.h"
#include "check/model/clocks.h"
#include "check/symbols.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/tapes.h"
#include "format/names.h"
#include "format/verbs.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>

struct dump {
	bool json;
	uint64_t process;
	VECTOR(const char *) calls;
	double from, to;
	struct symbols symbols;
};

static char *hex_of(struct bytes bytes)
{
	char *text = allocate(bytes.size * 2 + 1, 1);

	for (size_t i = 0; i < bytes.size; i++)
		sprintf(text + i * 2, "%02x", bytes.data[i]);
	return text;
}

static json_t *numbers_to_json(struct bytes bytes, size_t width)
{
	json_t *array = json_array();

	for (size_t at = 0; at + width <= bytes.size; at += width) {
		uint64_t number = 0;

		memcpy(&number, bytes.data + at, width);
		json_array_append_new(array, json_sprintf("0x%" PRIx64, number));
	}
	return array;
}

static json_t *gids_to_json(struct bytes bytes)
{
	struct phrase text = {{0}};

	for (size_t at = 0; at + GID_SIZE <= bytes.size; at += GID_SIZE)
		phrase_add(&text, "%s%s", at ? "," : "", name_gid(bytes.data + at).text);
	return json_string(text.text);
}

static json_t *bytes_to_json(enum role role, struct bytes bytes)
{
	if (role == ROLE_GIDS)
		return gids_to_json(bytes);
	if (role == ROLE_WORDS || role == ROLE_SUMS)
		return numbers_to_json(bytes,
				       role == ROLE_WORDS ? sizeof(uint64_t) : sizeof(uint32_t));
	if (role == ROLE_NAME)
		return json_text(name_address(bytes).text);

	char *text = role == ROLE_TEXT ? text_copy(bytes.data, bytes.size) : hex_of(bytes);
	json_t *value = json_string(text);

	free(text);
	return value;
}

static json_t *field_to_json(struct dump *dump, const struct cursor *cursor, enum role role,
			     uint64_t word)
{
	if (role_table[role].coding == 'b')
		return word ? bytes_to_json(role, record_bytes(cursor->record, word)) : NULL;
	if (role == ROLE_SITE) {
		const char *site = symbols_site(&dump->symbols, cursor->tape, word);

		return *site ? json_string(site) : NULL;
	}
	if (role == ROLE_RESULT && (int64_t)word < 0)
		return json_string(name_result(cursor->record).text);
	if (role == ROLE_SPAN)
		return word ? json_real((double)word / SECOND) : NULL;
	if (role_is_decimal(role) ||
	    ((role == ROLE_RESULT || role == ROLE_PEER) && (int64_t)word >= 0))
		return json_integer((json_int_t)word);
	return json_string(name_value(role, word).text);
}

static bool zero_says_something(const struct record *record, const struct field_info *field)
{
	if (field->role == ROLE_WC_OPCODE)
		return !as_wc(record)->status;
	if (field->role == ROLE_QP_STATE)
		return as_path(record)->mask & VERBS_QP_STATE;
	return field->role == ROLE_PEER || field->role == ROLE_WR_OPCODE ||
	       field->role == ROLE_ASYNC_EVENT || field->role == ROLE_CM_EVENT ||
	       !strcmp(field->name, "len") || !strcmp(field->name, "value");
}

/* All that the call uses, by name. */
static json_t *fields_to_json(struct dump *dump, const struct cursor *cursor)
{
	const struct record *record = cursor->record;
	const struct shape_info *shape = call_shape(record->call);
	json_t *object = json_object();

	for (uint64_t left = call_table[record->call].used; left; left &= left - 1) {
		unsigned place = (unsigned)__builtin_ctzll(left);
		const struct field_info *field = shape_field(shape, place);
		uint64_t word = record_words(record)[place];
		json_t *value = field_to_json(dump, cursor, field->role, word);

		if (value && (dump->json || word || zero_says_something(record, field)))
			json_object_set(object, field->name, value);
		json_decref(value);
	}
	if (!record->repeats)
		json_object_del(object, "repeats");
	return object;
}

static void print_value(const json_t *value)
{
	if (json_is_array(value))
		printf("[%zu]", json_array_size(value));
	else if (json_is_integer(value))
		printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else
		printf(strchr(json_string_value(value), ' ') ? "\"%s\"" : "%s",
		       json_string_value(value));
}

static void print_text(struct dump *dump, const struct cursor *cursor, json_t *fields)
{
	const struct record *record = cursor->record;
	const char *site = symbols_site(&dump->symbols, cursor->tape, record->site);
	const char *callers = record->call == CALL_BACKTRACE ? NULL : strstr(site, " < "), *name;
	const char *const in_head[] = {"result", "site", "repeats", "span"};
	json_t *value;

	printf("%11.6f %3zu.%-2u %s", (double)record->time / SECOND, cursor->process,
	       cursor->thread->id, call_table[record->call].name);
	for (size_t i = 0; i < countof(in_head); i++)
		json_object_del(fields, in_head[i]);
	json_object_foreach(fields, name, value) {
		printf(" %s=", name);
		print_value(value);
	}
	if (!call_has(record->call, TRAIT_NOT_A_CALL))
		printf(" -> %s", name_result(record).text);
	if (record->repeats)
		printf(", %" PRIu64 " times", record->repeats + 1);
	if (record->repeats || record->span >= MILLISECOND || record->call == CALL_PAUSE)
		printf(" in %s", phrase_duration(record->span).text);
	if (*site)
		printf("  @ %.*s", (int)(callers ? (size_t)(callers - site) : strlen(site)), site);
	putchar('\n');
	json_decref(fields);
}

static bool is_wanted(const struct dump *dump, const struct cursor *cursor)
{
	const struct record *record = cursor->record;
	double time = (double)record->time / SECOND;

	if ((dump->process != UINT64_MAX && cursor->process != dump->process) || time > dump->to ||
	    time + (double)record->span / SECOND < dump->from)
		return false;
	vector_each(pattern, &dump->calls)
		if (!fnmatch(*pattern, call_table[record->call].name, 0))
			return true;
	/* These only serve to name the call sites. */
	return !dump->calls.count && record->call != CALL_STACK && record->call != CALL_MODULE &&
	       record->call != CALL_SITE;
}

static void print_record(struct dump *dump, const struct cursor *cursor)
{
	json_t *fields = fields_to_json(dump, cursor);

	if (!dump->json) {
		print_text(dump, cursor, fields);
		return;
	}

	json_t *line = json_pack("{sI sI sf ss}", "process", (json_int_t)cursor->process, "thread",
				 (json_int_t)cursor->thread->id, "time",
				 (double)cursor->record->time / SECOND, "call",
				 call_table[cursor->record->call].name);

	json_object_update_new(line, fields);
	json_with_place(line, symbols_place(&dump->symbols, cursor->tape, cursor->record->site));
	print_json(line, true);
}

static double seconds_option(const char *name, const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (end == text || *end || isnan(seconds))
		die("%s takes seconds, such as 1.5, not '%s'", name, text);
	return seconds;
}

static const char *call_pattern(const char *pattern)
{
	for (enum call call = 0; call < CALL_COUNT; call++)
		if (!fnmatch(pattern, call_table[call].name, 0))
			return pattern;
	die("--call: no call is named '%s'", pattern);
}

static void read_options(struct dump *dump, int count, char **arguments)
{
	static const struct option options[] = {{"json", no_argument, NULL, 'j'},
						RUN_OPTION,
						{"process", required_argument, NULL, 'p'},
						{"call", required_argument, NULL, 'c'},
						{"from", required_argument, NULL, 'f'},
						{"to", required_argument, NULL, 't'},
						{0}};

	for (int option; (option = next_option(count, arguments, ":", options)) >= 0;) {
		if (option == 'j')
			dump->json = true;
		else if (option == 'p')
			dump->process = number_option("--process", optarg, 0, UINT32_MAX);
		else if (option == 'c')
			vector_push(&dump->calls, call_pattern(optarg));
		else if (option == 'f')
			dump->from = seconds_option("--from", optarg);
		else
			dump->to = seconds_option("--to", optarg);
	}
}

int dump_command(int count, char **arguments)
{
	struct dump dump = {.process = UINT64_MAX, .from = -INFINITY, .to = INFINITY};
	struct tapeset set;
	struct stream stream;

	read_options(&dump, count, arguments);
	open_tapes(count, arguments, &set);
	if (dump.process != UINT64_MAX && dump.process >= set.tapes.count)
		die("--process: the tapes have processes 0 to %zu", set.tapes.count - 1);
	clocks_align(&set, &(struct model_request){&set, .api_of = api_of});
	stream_start(&stream, &set);
	for (const struct cursor *cursor; !ferror(stdout) && (cursor = stream_next(&stream));)
		if (is_wanted(&dump, cursor))
			print_record(&dump, cursor);
	warn_of_gaps(&set);
	stream_free(&stream);
	symbols_free(&dump.symbols);
	vector_free(&dump.calls);
	tapeset_close(&set);
	return 0;
}
