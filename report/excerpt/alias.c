#include "report/excerpt/alias.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <pwd.h>
#include <sys/param.h>
#include <unistd.h>

#include "format/names.h"
#include "format/settings.h"
#include "format/stream.h"
#include "format/sums.h"
#include "report/excerpt/alias_parts.h"

enum { MAX_ZEROS = 1 << 20 };

uint64_t alias_number(struct aliases *aliases, enum alias_kind kind, const void *bytes, size_t size)
{
	struct map *numbers = &aliases->numbers[kind];
	uint64_t key = hash_bytes(bytes, size);

	if (!map_get(numbers, key))
		map_put(numbers, key, (void *)(numbers->count + 1));
	return (uintptr_t)map_get(numbers, key);
}

static struct phrase numbered(struct aliases *aliases, const char *word, enum alias_kind kind,
			      const char *text, size_t length)
{
	return phrase("%s%" PRIu64, word, alias_number(aliases, kind, text, length));
}

static struct phrase in_style(struct aliases *aliases, const char *text, enum text_style style)
{
	char *replaced = alias_text(aliases, text, style);
	struct phrase result = phrase("%s", replaced);

	free(replaced);
	return result;
}

static struct phrase as_it_is(struct aliases *aliases, const char *text)
{
	(void)aliases;
	return phrase("%s", text);
}

static struct phrase alias_prose(struct aliases *aliases, const char *text)
{
	return in_style(aliases, text, STYLE_PROSE);
}

/* It must read as it does in a site, where brackets mark the name of a binary. */
static struct phrase alias_caller(struct aliases *aliases, const char *caller)
{
	return phrase("%s", alias_prose(aliases, phrase("(%s", caller).text).text + 1);
}

static struct phrase alias_boot(struct aliases *aliases, const char *boot)
{
	return numbered(aliases, "boot", ALIAS_OTHER, boot, strlen(boot));
}

struct phrase alias_host(struct aliases *aliases, const char *host)
{
	return numbered(aliases, "host", ALIAS_HOST, host, strlen(host));
}

struct phrase alias_path(struct aliases *aliases, const char *path, size_t length)
{
	return numbered(aliases, "/path", ALIAS_PATH, path, length);
}

/* Arguments can be anything, and a first word may be the start of a path with a space in it. */
struct phrase alias_command(struct aliases *aliases, const char *command)
{
	size_t length = strcspn(command, " ");

	if (!map_get(&aliases->programs, hash_bytes(command, length)))
		return alias_path(aliases, command, length);
	return in_style(aliases, phrase("%.*s", (int)length, command).text, STYLE_NAME);
}

/* A path in it may have spaces, and runs up to the error. */
struct phrase alias_trouble(struct aliases *aliases, const char *trouble)
{
	const char *error = strrchr(trouble, ':');
	const char *end = error && error[1] == ' ' ? error : trouble + strlen(trouble);
	const char *path = memchr(trouble, '/', (size_t)(end - trouble));

	if (!path)
		return alias_prose(aliases, trouble);
	while (path > trouble && path[-1] != ' ')
		path--;
	return alias_prose(aliases,
			   phrase("%.*s%s%s", (int)(path - trouble), trouble,
				  alias_path(aliases, path, (size_t)(end - path)).text, end)
				   .text);
}

/* Whatever is no numeric address names a host, perhaps one that has no tape. */
static struct phrase alias_node(struct aliases *aliases, const char *node)
{
	if (!strcmp(node, "localhost"))
		return phrase("%s", node);
	if (is_numeric_address(node))
		return alias_prose(aliases, node);
	return alias_known_host(aliases, node);
}

static struct phrase alias_service(struct aliases *aliases, const char *service)
{
	if (!service[strspn(service, "0123456789")])
		return phrase("%s", service);
	return numbered(aliases, "service", ALIAS_OTHER, service, strlen(service));
}

/* Any other text is taken as a name. */
static const struct {
	enum shape shape;
	const char *field;
	struct phrase (*replace)(struct aliases *aliases, const char *text);
} text_fields[] = {
	{SHAPE_process, "host", alias_host},
	{SHAPE_process, "boot", alias_boot},
	{SHAPE_process, "command", alias_command},
	{SHAPE_process, "recorder", as_it_is},
	{SHAPE_process, "clock", as_it_is},
	{SHAPE_setting, "name", as_it_is},
	{SHAPE_site, "text", alias_prose},
	{SHAPE_site, "place", alias_prose},
	{SHAPE_site, "runtime", as_it_is},
	{SHAPE_site, "entry", alias_prose},
	{SHAPE_site, "caller", alias_caller},
	{SHAPE_notice, "text", alias_trouble},
	{SHAPE_info, "provider", as_it_is},
	{SHAPE_open, "provider", as_it_is},
	{SHAPE_getinfo, "node", alias_node},
	{SHAPE_getinfo, "service", alias_service},
	{SHAPE_cm, "node", alias_node},
	{SHAPE_cm, "service", alias_service},
	{SHAPE_sample, "counter", alias_prose},
	{SHAPE_answer, "change", alias_prose},
	{SHAPE_answer, "providers", as_it_is},
	{SHAPE_device, "firmware", as_it_is},
};

/* The checker reads fabtape's own settings, and a provider's name is no host's. */
static bool is_of_our_words(const struct record *setting)
{
	struct phrase name = name_text(setting, as_setting(setting)->name);

	return !strncmp(name.text, "FABTAPE_", strlen("FABTAPE_")) ||
	       strcasestr(name.text, "PROVIDER");
}

static struct phrase replace_text(struct aliases *aliases, const struct record *record,
				  const char *field, const char *text)
{
	for (size_t i = 0; i < countof(text_fields); i++)
		if (text_fields[i].shape == call_table[record->call].shape &&
		    !strcmp(text_fields[i].field, field))
			return text_fields[i].replace(aliases, text);
	return in_style(aliases, text,
			record->call == CALL_SETTING && is_of_our_words(record) ? STYLE_PROSE
										: STYLE_NAME);
}

static uint32_t replace_sum(struct aliases *aliases, uint32_t sum)
{
	return (uint32_t)alias_number(aliases, ALIAS_SUM, &sum, sizeof(sum)) + SUM_FIRST;
}

static uint32_t message_zeros(uint64_t len)
{
	static unsigned char zeros[MAX_ZEROS];

	return len <= MAX_ZEROS ? sum_bytes(zeros, len) : 0;
}

/* What the record's sums cover. */
struct extent {
	bool is_range;
	uint64_t addr, len;
};

static struct extent extent_of(const struct record *record)
{
	enum action action = call_table[record->call].action;

	if (action == ACTION_LOOK)
		return (struct extent){true, as_look(record)->addr, as_look(record)->len};
	if (call_table[record->call].shape == SHAPE_range)
		return (struct extent){true, as_range(record)->addr, as_range(record)->len};
	if (action == ACTION_COMPLETION)
		return (struct extent){.len = as_completion(record)->summed};
	return (struct extent){action != ACTION_SEND, as_post(record)->addr, as_post(record)->len};
}

static void replace_blocks(struct aliases *aliases, struct extent extent, uint32_t *blocks,
			   size_t count)
{
	uint64_t size = range_block_size(extent.len), start = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t end = MIN(extent.len, extent.is_range
						       ? start + size - (extent.addr + start) % size
						       : message_block_end(start));
		bool zeros = end - start <= MAX_ZEROS &&
			     blocks[i] == (extent.is_range ? range_zeros(extent.addr + start,
									 extent.addr + end)
							   : message_zeros(end - start));

		blocks[i] = zeros ? blocks[i] : replace_sum(aliases, blocks[i]);
		start = end;
	}
}

static uint64_t replace_field(struct aliases *aliases, const struct record *record,
			      const struct field_info *field, uint64_t word, struct record *copy)
{
	struct bytes bytes = record_bytes(record, word);

	if (field->role == ROLE_SUM)
		return sum_known(word) && word != message_zeros(MIN(extent_of(record).len,
								    MESSAGE_FIRST_BLOCK))
			       ? replace_sum(aliases, (uint32_t)word)
			       : word;
	if (role_table[field->role].coding != 'b' || !word)
		return word;
	if (copy->size + record_padded(bytes.size) + sizeof(struct phrase) > RECORD_MAX_SIZE)
		return 0;
	if (field->role == ROLE_TEXT)
		return record_attach_text(copy, replace_text(aliases, record, field->name,
							     name_text(record, word).text)
							.text);
	if (field->role == ROLE_NAME)
		return alias_attach_name(aliases, copy, bytes);
	word = record_attach(copy, bytes.data, bytes.size);
	for (size_t at = 0; field->role == ROLE_GIDS && at + sizeof(struct in6_addr) <= bytes.size;
	     at += sizeof(struct in6_addr))
		alias_v6(aliases, (unsigned char *)record_space(copy, word) + at);
	if (field->role == ROLE_SUMS)
		replace_blocks(aliases, extent_of(record), record_space(copy, word),
			       bytes.size / sizeof(uint32_t));
	return word;
}

struct record *alias_record(struct aliases *aliases, const struct record *record,
			    union record_buffer *copy)
{
	const struct shape_info *shape = call_shape(record->call);

	record_start(copy, record->call, record->time);
	for (unsigned place = WORD_result; place < shape->words; place++)
		if (call_table[record->call].used >> place & 1)
			copy->words[place] =
				replace_field(aliases, record, shape_field(shape, place),
					      record_words(record)[place], &copy->head);
	return &copy->head;
}

/* Findings quote such fields, and so do the answers after a failed set-up. */
static void learn_field(struct aliases *aliases, const struct record *record, unsigned place)
{
	const struct field_info *field = shape_field(call_shape(record->call), place);
	uint64_t word = record_words(record)[place];
	union record_buffer copy;

	record_start(&copy, record->call, 0);
	copy.words[place] = replace_field(aliases, record, field, word, &copy.head);

	struct phrase real = name_field(record, place), shown = name_field(&copy.head, place);

	if (!strcmp(real.text, shown.text))
		return;
	alias_add_phrase(aliases, phrase("%s=%s", field->name, real.text).text,
			 phrase("%s=%s", field->name, shown.text).text);
	if (field->role == ROLE_TEXT && !is_plain_word(real.text))
		alias_add_phrase(aliases, real.text, shown.text);
}

static void learn_record(struct aliases *aliases, const struct record *record)
{
	enum shape shape = call_table[record->call].shape;

	if (shape != SHAPE_getinfo && shape != SHAPE_info && shape != SHAPE_device &&
	    shape != SHAPE_cm)
		return;
	for (unsigned place = HEAD_WORDS; place < call_shape(record->call)->words; place++) {
		enum role role = shape_field(call_shape(record->call), place)->role;

		if ((role == ROLE_TEXT || role == ROLE_NAME) && record_words(record)[place])
			learn_field(aliases, record, place);
	}
}

static void learn_records(struct aliases *aliases, struct tape *tape)
{
	vector_each(thread, &tape->threads) {
		struct cursor cursor;

		cursor_start(&cursor, tape, thread);
		for (const struct record *record; (record = cursor_next(&cursor));)
			learn_record(aliases, record);
		cursor_free(&cursor);
	}
}

static void learn_facts(struct aliases *aliases, const struct tape *tape)
{
	const char *filter = tape_setting(tape, "FI_PROVIDER");

	alias_add_host(aliases, tape->host);
	alias_add_users_in(aliases, tape->command);
	vector_each(setting, &tape->settings)
		alias_add_users_in(aliases, setting->value);
	map_each(slot, &tape->modules) {
		struct phrase path = name_text(slot->value, as_module(slot->value)->path);
		const char *file = basename(path.text);

		alias_add_users_in(aliases, path.text);
		map_put(&aliases->programs, hash_bytes(file, strlen(file)), aliases);
	}
	/* The one variable that findings quote. */
	if (filter && setting_shown("FI_PROVIDER", filter) != filter)
		alias_add_phrase(aliases, phrase("FI_PROVIDER=%s", filter).text,
				 "FI_PROVIDER=" SETTING_WITHHELD);
}

void aliases_start(struct aliases *aliases, const struct tapeset *set)
{
	const struct passwd *user = getpwuid(getuid());

	*aliases = (struct aliases){0};
	if (user && user->pw_uid)
		alias_add_user(aliases, user->pw_name, strlen(user->pw_name));
	vector_each(tape, &set->tapes)
		learn_facts(aliases, *tape);
	vector_each(tape, &set->tapes)
		learn_records(aliases, *tape);
}

void aliases_free(struct aliases *aliases)
{
	for (enum alias_kind kind = 0; kind < ALIAS_KINDS; kind++)
		map_free(&aliases->numbers[kind], NULL);
	map_free(&aliases->words, free);
	map_free(&aliases->programs, NULL);
}
