#include "interpose/fault/fault.h"

#include "base/memory.h"
#include "format/names.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

enum { DEFAULT_DELAY_MS = 50, MAX_DELAY_MS = 3600 * 1000 };

static const struct {
	const char *name;
	const char *keys; /* each between spaces */
} kinds[FAULT_KINDS] = {
	[FAULT_WEAK_COMPLETION] = {"weak-completion", " "},
	[FAULT_LATE_TAIL] = {"late-tail", " call size nth count offset ms "},
	[FAULT_CORRUPT] = {"corrupt", " call size nth count offset "},
	[FAULT_DROP] = {"drop", " call size nth count "},
	[FAULT_DELAY] = {"delay", " call size nth count ms "},
	[FAULT_DUPLICATE] = {"duplicate", " call size nth count "},
	[FAULT_FAIL] = {"fail", " call size nth count error "},
};

static bool can_hit(enum fault_kind kind, enum call call)
{
	enum action action = call_table[call].action;

	if (kind == FAULT_FAIL)
		return call_posts(call) &&
		       !(action == ACTION_RECEIVE && call_has(call, TRAIT_VERBS));
	return action == ACTION_WRITE || (action == ACTION_SEND && kind != FAULT_LATE_TAIL);
}

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	return text + strspn(text, " \t");
}

static bool parse_number(const char *text, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && !*end && !errno;
}

static bool parse_call(const char *name, struct fault *fault)
{
	fault->any_variant = !strchr(name, '/');
	for (fault->call = 0; fault->call < CALL_COUNT; fault->call++)
		if (can_hit(fault->kind, (enum call)fault->call) &&
		    (!strcmp(name, call_table[fault->call].name) ||
		     !strcmp(name, call_table[fault->call].row)))
			return true;
	return false;
}

static bool parse_value(const char *key, const char *value, struct fault *fault)
{
	if (!strcmp(key, "call"))
		return parse_call(value, fault);
	if (!strcmp(key, "error"))
		return (fault->error = (uint64_t)error_named(value));
	if (!strcmp(key, "count") && !strcmp(value, "all"))
		return (fault->count = FAULT_ANY);
	if (!strcmp(key, "count"))
		return parse_number(value, &fault->count) && fault->count;
	if (!strcmp(key, "nth"))
		return parse_number(value, &fault->nth) && fault->nth;
	if (!strcmp(key, "ms"))
		return parse_number(value, &fault->milliseconds) &&
		       fault->milliseconds <= MAX_DELAY_MS;
	return parse_number(value, !strcmp(key, "size") ? &fault->size : &fault->offset);
}

static bool parse_setting(char *setting, struct fault *fault, struct phrase *error)
{
	const char *name = kinds[fault->kind].name, *keys = kinds[fault->kind].keys;
	const char *key = trim(strsep(&setting, "="));

	if (strchr(key, ' ') || !strstr(keys, phrase(" %s ", key).text)) {
		*error = phrase("fault %s has no setting '%s'; it takes%s", name, key,
				keys[1] ? keys : " none");
		return false;
	}

	const char *value = setting ? trim(setting) : "";

	if (!parse_value(key, value, fault)) {
		*error = phrase("fault %s: '%s' is not a possible %s", name, value, key);
		return false;
	}
	return true;
}

static bool parse_fault(char *text, struct fault *fault, struct phrase *error)
{
	const char *name = trim(strsep(&text, ":"));
	enum fault_kind kind = 0;

	while (kind < FAULT_KINDS && strcmp(name, kinds[kind].name) != 0)
		kind++;
	if (kind == FAULT_KINDS) {
		*error = phrase("there is no fault '%s'; choose from", name);
		for (size_t i = 0; i < countof(kinds); i++)
			phrase_add(error, "%s %s", i ? "," : "", kinds[i].name);
		return false;
	}
	*fault = (struct fault){.kind = kind,
				.call = FAULT_ANY,
				.size = FAULT_ANY,
				.nth = 1,
				.count = kind == FAULT_LATE_TAIL ? FAULT_ANY : 1,
				.milliseconds = DEFAULT_DELAY_MS,
				.error = EIO};
	for (char *setting; (setting = strsep(&text, ","));)
		if (*trim(setting) && !parse_setting(setting, fault, error))
			return false;
	return true;
}

bool faults_parse(const char *text, struct faults *faults, struct phrase *error)
{
	struct phrase copy = phrase("%s", text);
	char *rest = copy.text;

	faults->count = 0;
	for (char *one; (one = strsep(&rest, ";"));) {
		if (faults->count == MAX_FAULTS || strlen(text) >= sizeof(copy.text)) {
			*error = phrase("at most %d faults in %zu characters", MAX_FAULTS,
					sizeof(copy.text) - 1);
			return false;
		}
		if (*trim(one) && !parse_fault(one, &faults->list[faults->count++], error))
			return false;
	}
	return true;
}

bool faults_include(const struct faults *faults, enum fault_kind kind)
{
	for (unsigned i = 0; i < faults->count; i++)
		if (faults->list[i].kind == kind)
			return true;
	return false;
}

static bool is_chosen(const struct fault *fault, enum call call)
{
	if (fault->call == FAULT_ANY || fault->call == call)
		return true;
	if (!call_has(call, TRAIT_VERBS) || !call_has((enum call)fault->call, TRAIT_VERBS))
		return false;
	/* Under faults, what was built is posted as a chain. */
	if (call_has((enum call)fault->call, TRAIT_BUILT))
		return call_table[fault->call].action == call_table[call].action;
	return fault->any_variant && !strcmp(call_table[fault->call].name, call_table[call].name);
}

static bool applies(const struct fault *fault, enum call call, uint64_t size)
{
	if (fault->kind == FAULT_WEAK_COMPLETION || !can_hit(fault->kind, call))
		return false;
	if ((fault->kind == FAULT_LATE_TAIL || fault->kind == FAULT_CORRUPT) &&
	    size <= fault->offset)
		return false;
	return is_chosen(fault, call) && (fault->size == FAULT_ANY || fault->size == size);
}

const struct fault *faults_choose(const struct faults *faults, enum call call, uint64_t size)
{
	for (const struct fault *fault = faults->list; fault < faults->list + faults->count;
	     fault++) {
		uint64_t number = fault->seen + 1;

		if (applies(fault, call, size) && number >= fault->nth &&
		    number - fault->nth < fault->count)
			return fault;
	}
	return NULL;
}

void faults_count(struct faults *faults, enum call call, uint64_t size)
{
	for (unsigned i = 0; i < faults->count; i++)
		if (applies(&faults->list[i], call, size))
			faults->list[i].seen++;
}
