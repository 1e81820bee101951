/* fabtape-ask-ofi TAPE: asks again what the tape last asked, with one hint relaxed at a time. */
#include "base/message.h"
#include "format/names.h"
#include "format/request.h"
#include "format/settings.h"
#include "interpose/api/ofi/info.h"
#include "runtime/supervisor/salvage.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_ANSWERS = 64, SEARCH_SECONDS = 5 };

#define WORD_OF(field) (offsetof(struct info_record, field) / 8)
/* All that a program can offer to put up with. */
#define ANY_MODE (~UINT64_C(0) << 51)
#define ANY_MR_MODE (2 * OFI_MR_COLLECTIVE - OFI_MR_LOCAL)

struct question {
	const char *path;
	struct getinfo_record *call;
	struct info_record *hints;
	unsigned answers;
};

static struct phrase providers_in(const struct fi_info *offers)
{
	struct phrase names = phrase(" ");

	for (; offers; offers = offers->next)
		if (!strstr(names.text, phrase(" %s ", offers->fabric_attr->prov_name).text))
			phrase_add(&names, "%s ", offers->fabric_attr->prov_name);
	return phrase("%.*s", MAX((int)strlen(names.text) - 2, 0), names.text + 1);
}

static void answer(struct question *question, enum answer_kind kind, const char *change,
		   const struct fi_info *offers)
{
	static union record_buffer room;
	struct answer_record *record = record_start(&room, CALL_ANSWER, 0);

	record->kind = kind;
	record->library = fi_version();
	record->change = record_attach_text(&record->head, change);
	record->providers = record_attach_text(&record->head, providers_in(offers).text);
	if (question->answers++ < MAX_ANSWERS)
		tape_append_facts(question->path,
				  (struct bytes){(unsigned char *)record, record->head.size});
}

/* The caller frees the offers. */
static struct fi_info *ask(const struct question *question)
{
	struct fi_info *offers = NULL;

	info_ask(question->call, question->hints, true, &offers);
	return offers;
}

/* Asks with one word of a record changed, and notes it if that is met. */
static bool try_with(struct question *question, uint64_t *word, uint64_t value,
		     struct phrase change)
{
	uint64_t recorded = *word;

	if (value == recorded)
		return false;
	*word = value;

	struct fi_info *offers = ask(question);

	*word = recorded;
	if (offers)
		answer(question, ANSWER_RELAXED, change.text, offers);
	fi_freeinfo(offers);
	return offers;
}

/* A mode is what the program offers, so relaxing it means adding bits. */
static void relax_bits(struct question *question, uint64_t *word, const struct field_info *field)
{
	uint64_t wider = field->role == ROLE_MODE      ? ANY_MODE
			 : field->role == ROLE_MR_MODE ? ANY_MR_MODE
						       : 0;
	bool found = false;

	for (uint64_t left = wider ? wider & ~*word : *word; left; left &= left - 1) {
		uint64_t bit = left & -left;

		found |= try_with(question, word, *word ^ bit,
				  phrase("%s %s in %s", wider ? "with" : "without",
					 name_value(field->role, bit).text, field->name));
	}
	if (!found)
		try_with(question, word, wider,
			 wider ? phrase("with every bit of %s", field->name)
			       : phrase("without %s=%s", field->name,
					name_value(field->role, *word).text));
}

static bool is_met_with(const struct question *question, uint64_t *word, uint64_t value)
{
	uint64_t recorded = *word;

	*word = value;

	struct fi_info *offers = ask(question);

	*word = recorded;
	fi_freeinfo(offers);
	return offers;
}

/* For an amount that is not met as it is. Zero if no smaller one is. */
static uint64_t most_that_is_met(const struct question *question, uint64_t *word)
{
	uint64_t met = 1, unmet = *word;

	if (unmet <= met || !is_met_with(question, word, met))
		return 0;
	for (time_t start = time(NULL); unmet - met > 1;) {
		uint64_t middle = met <= unmet / 4 ? 2 * met : met + (unmet - met) / 2;

		if (time(NULL) - start > SEARCH_SECONDS)
			return 0;
		*(is_met_with(question, word, middle) ? &met : &unmet) = middle;
	}
	return met;
}

static void relax_amount(struct question *question, uint64_t *word, const struct field_info *field)
{
	uint64_t most = most_that_is_met(question, word);
	struct phrase change = phrase("without %s=%" PRIu64, field->name, *word);

	if (most)
		phrase_add(&change, ", or with at most %" PRIu64, most);
	try_with(question, word, 0, change);
}

static bool is_amount(const struct field_info *field)
{
	static const char *const endings[] = {"_size", "_cnt", "_limit", "_ctx"};
	const char *ending = strrchr(field->name, '_');

	for (size_t i = 0; ending && i < countof(endings); i++)
		if (!strcmp(ending, endings[i]))
			return true;
	return false;
}

static void relax_field(struct question *question, struct record *record, unsigned place)
{
	const struct field_info *field = shape_field(call_shape(record->call), place);
	uint64_t *word = (uint64_t *)record + place;
	enum role role = field->role;

	if (role == ROLE_CAPS || role == ROLE_FLAGS || role == ROLE_ORDER || role == ROLE_MODE ||
	    role == ROLE_MR_MODE)
		relax_bits(question, word, field);
	else if (is_amount(field))
		relax_amount(question, word, field);
	else
		try_with(question, word, 0,
			 phrase("without %s=%s", field->name, name_field(record, place).text));
}

static void relax_each(struct question *question)
{
	struct getinfo_record *call = question->call;

	/* The provider comes last, because people mean the one that they name. */
	for (unsigned place = WORD_OF(provider) + 1;
	     question->hints && place < call_shape(CALL_HINTS)->words; place++)
		relax_field(question, &question->hints->head, place);
	if (question->hints)
		relax_field(question, &question->hints->head, WORD_OF(provider));
	relax_field(question, &call->head, offsetof(struct getinfo_record, node) / 8);
	relax_field(question, &call->head, offsetof(struct getinfo_record, service) / 8);
	if (call->version > fi_version())
		try_with(
			question, &call->version, fi_version(),
			phrase("with API version %s", name_value(ROLE_VERSION, fi_version()).text));
}

/* libfabric reads the variable once, so this takes a process that has not called it yet. */
static void relax_filter(struct question *question)
{
	const char *filter = getenv("FI_PROVIDER");
	struct phrase change = phrase("without FI_PROVIDER=%s",
				      filter ? setting_shown("FI_PROVIDER", filter) : "");
	pid_t child = filter ? fork() : -1;

	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		unsetenv("FI_PROVIDER");

		const struct fi_info *offers = ask(question);

		if (offers)
			answer(question, ANSWER_RELAXED, change.text, offers);
		_exit(0);
	}
	if (child > 0)
		waitpid(child, NULL, 0);
}

/*
 * The tape was written here a moment ago, by this user's own process. A value that it withholds is
 * known only if the program inherited it, as this process did.
 */
static bool take_settings(const struct tape *tape)
{
	vector_each(setting, &tape->settings) {
		if (strncmp(setting->name, "FI_", strlen("FI_")) != 0)
			continue;
		if (!setting_is_withheld(setting->value))
			setenv(setting->name, setting->value, true);
		else if (!getenv(setting->name))
			return false;
	}
	return true;
}

int main(int count, char **arguments)
{
	struct phrase error = phrase("fabtape starts this program; it is not for use by hand");
	struct tape *tape = count == 2 ? tape_open(arguments[1], &error) : NULL;
	struct last_request request = tape ? last_request_of(tape) : (struct last_request){0};
	struct question question = {arguments[count - 1], request.call, request.hints, 0};
	struct fi_info *offers = NULL;

	if (!request.call)
		die("%s", error.text);
	/* In other surroundings than the program's, the answers could mislead. */
	if (!take_settings(tape))
		_exit(0);
	if (request.call->head.result)
		relax_filter(&question);
	fi_getinfo(fi_version(), NULL, NULL, 0, NULL, &offers);
	answer(&question, ANSWER_PRESENT, NULL, offers);
	if (request.call->head.result && (offers = ask(&question)))
		answer(&question, ANSWER_UNCHANGED, NULL, offers);
	else if (request.call->head.result)
		relax_each(&question);
	answer(&question, ANSWER_END, NULL, NULL);
	_exit(0);
}
