#include "excerpt/alias.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "format/names.h"
#include "format/sums.h"

#define SEPARATORS " \t\n,;=\"'()[]@"

enum { MAX_ZEROS = 1 << 20, V4_IN_V6 = 12 };

static uint64_t number_of(struct aliases *aliases, enum alias_kind kind, const void *bytes,
			  size_t size)
{
	struct map *numbers = &aliases->numbers[kind];
	uint64_t key = hash_bytes(bytes, size);

	if (!map_get(numbers, key))
		map_put(numbers, key, (void *)(numbers->count + 1));
	return (uintptr_t)map_get(numbers, key);
}

static int by_length(const void *a, const void *b)
{
	return ORDER(strlen(((const struct private_word *)b)->text),
		     strlen(((const struct private_word *)a)->text));
}

static void add_word(struct aliases *aliases, enum alias_kind kind, const char *text, size_t length,
		     uint64_t number)
{
	vector_each(word, &aliases->words)
		if (strlen(word->text) == length && !strncmp(word->text, text, length))
			return;
	if (length)
		vector_push(&aliases->words,
			    (struct private_word){text_copy(text, length), kind,
						  number ? number
							 : number_of(aliases, kind, text, length)});
}

static void add_host(struct aliases *aliases, const char *name)
{
	size_t first_label = strcspn(name, ".");
	uint64_t number = number_of(aliases, ALIAS_HOST, name, first_label);

	add_word(aliases, ALIAS_HOST, name, strlen(name), number);
	if (!isdigit((unsigned char)*name))
		add_word(aliases, ALIAS_HOST, name, first_label, number);
}

static void add_users_in(struct aliases *aliases, const char *text)
{
	static const char *const homes[] = {"/home/", "/users/", "/u/"};

	for (size_t i = 0; i < countof(homes); i++) {
		const char *home = strcasestr(text, homes[i]);

		if (home)
			add_word(aliases, ALIAS_USER, home + strlen(homes[i]),
				 strcspn(home + strlen(homes[i]), "/:" SEPARATORS), 0);
	}
}

void aliases_start(struct aliases *aliases, const struct tapeset *set)
{
	const struct passwd *user = getpwuid(getuid());

	*aliases = (struct aliases){0};
	if (user && user->pw_uid)
		add_word(aliases, ALIAS_USER, user->pw_name, strlen(user->pw_name), 0);
	vector_each(tape, &set->tapes) {
		add_host(aliases, (*tape)->host);
		add_users_in(aliases, (*tape)->command);
		vector_each(setting, &(*tape)->settings)
			add_users_in(aliases, setting->value);
		map_each(slot, &(*tape)->modules)
			add_users_in(aliases,
				     name_text(slot->value, as_module(slot->value)->path).text);
	}
	vector_sort(&aliases->words, by_length);
}

/* The checker knows loopback and wildcard addresses, and they give nothing away. */
static void replace_v4(struct aliases *aliases, unsigned char *address)
{
	uint32_t value;

	memcpy(&value, address, sizeof(value));
	if (value && address[0] != IN_LOOPBACKNET)
		value = htonl(10U << 24 |
			      (uint32_t)number_of(aliases, ALIAS_ADDRESS, address, sizeof(value)));
	memcpy(address, &value, sizeof(value));
}

static void replace_v6(struct aliases *aliases, unsigned char *bytes)
{
	struct in6_addr address;

	memcpy(&address, bytes, sizeof(address));
	if (IN6_IS_ADDR_V4MAPPED(&address)) {
		replace_v4(aliases, bytes + V4_IN_V6);
	} else if (address.s6_addr32[1] || address.s6_addr32[2] ||
		   (address.s6_addr32[0] ? address.s6_addr32[3] || !IN6_IS_ADDR_LINKLOCAL(&address)
					 : ntohl(address.s6_addr32[3]) > 1)) {
		uint32_t number =
			(uint32_t)number_of(aliases, ALIAS_ADDRESS, bytes, sizeof(address));
		uint32_t words[] = {
			htonl(IN6_IS_ADDR_LINKLOCAL(&address) ? 0xfe800000 : 0xfd000000), 0, 0,
			htonl(number)};

		memcpy(bytes, words, sizeof(words));
	}
}

/* Returns the length of the numeric address that the text starts with, or zero. */
static size_t put_address(struct aliases *aliases, FILE *out, const char *text)
{
	size_t v6 = strspn(text, "0123456789abcdefABCDEF:."), v4 = strspn(text, "0123456789.");
	unsigned char address[sizeof(struct in6_addr)];
	char shown[INET6_ADDRSTRLEN];

	while (v6 &&
	       (text[v6 - 1] == '.' || (v6 > 2 && text[v6 - 1] == ':' && text[v6 - 2] != ':')))
		v6--;
	v4 -= v4 && text[v4 - 1] == '.';
	if (v6 > 2 && !isalnum((unsigned char)text[v6]) &&
	    inet_pton(AF_INET6, phrase("%.*s", (int)v6, text).text, address) == 1) {
		replace_v6(aliases, address);
		fputs(inet_ntop(AF_INET6, address, shown, sizeof(shown)), out);
		return v6;
	}
	if (!v4 || inet_pton(AF_INET, phrase("%.*s", (int)v4, text).text, address) != 1)
		return 0;
	replace_v4(aliases, address);
	fputs(inet_ntop(AF_INET, address, shown, sizeof(shown)), out);
	return v4;
}

static size_t put_path(struct aliases *aliases, FILE *out, const char *text)
{
	size_t length = strcspn(text, ":" SEPARATORS);
	const char *slash = memchr(text, '/', length);

	/* One slash within a word is a unit or a prefix length, as in MB/s. */
	if (!slash || length < 2 ||
	    (isalnum((unsigned char)*text) && memrchr(text, '/', length) == slash))
		return 0;
	fprintf(out, "/path%" PRIu64, number_of(aliases, ALIAS_PATH, text, length));
	return length;
}

static size_t put_word(struct aliases *aliases, FILE *out, const char *text)
{
	vector_each(word, &aliases->words) {
		size_t length = strlen(word->text);

		if (!strncasecmp(text, word->text, length) &&
		    !isalnum((unsigned char)text[length])) {
			fprintf(out, "%s%" PRIu64, word->kind == ALIAS_HOST ? "host" : "user",
				word->number);
			return length;
		}
	}
	return 0;
}

char *alias_text(struct aliases *aliases, const char *text)
{
	char *result = NULL;
	size_t size;
	FILE *out = open_memstream(&result, &size);

	for (const char *at = text; *at;) {
		unsigned char before = at > text ? (unsigned char)at[-1] : ' ';
		size_t length = isalnum(before) ? 0 : put_address(aliases, out, at);

		if (!length && strchr(":" SEPARATORS, before) && strncmp(at, "//", 2) != 0)
			length = put_path(aliases, out, at);
		if (!length && !isalnum(before))
			length = put_word(aliases, out, at);
		if (!length)
			fputc(at[length++], out);
		at += length;
	}
	fclose(out);
	return result;
}

static struct phrase replace_text(struct aliases *aliases, const struct record *record,
				  const char *field, const char *text)
{
	char *scrubbed = alias_text(aliases, text);
	struct phrase result = phrase("%s", scrubbed);

	free(scrubbed);
	if (!strcmp(field, "provider") || (record->call == CALL_SETTING && !strcmp(field, "name")))
		return phrase("%s", text);
	if (!strcmp(field, "boot"))
		return phrase("boot%" PRIu64, number_of(aliases, ALIAS_OTHER, text, strlen(text)));
	/* Arguments can be anything. */
	if (!strcmp(field, "command"))
		return phrase("%.*s", (int)strcspn(result.text, " "), result.text);
	if (!strcmp(field, "node") && !strcmp(result.text, text) && isalpha((unsigned char)*text) &&
	    strcmp(text, "localhost") != 0)
		return phrase("host%" PRIu64,
			      number_of(aliases, ALIAS_HOST, text, strcspn(text, ".")));
	return result;
}

static uint64_t attach_name(struct aliases *aliases, struct record *copy, struct bytes name)
{
	size_t length = strnlen((const char *)name.data, name.size);
	const unsigned char *rest = memmem(name.data, length, "://", strlen("://"));
	struct sockaddr_in6 socket = {0};

	memcpy(&socket, name.data, MIN(name.size, sizeof(socket)));
	if (socket.sin6_family == AF_INET && name.size >= sizeof(struct sockaddr_in)) {
		replace_v4(aliases,
			   (unsigned char *)&socket + offsetof(struct sockaddr_in, sin_addr));
		return record_attach(copy, &socket, sizeof(struct sockaddr_in));
	}
	if (socket.sin6_family == AF_INET6 && name.size >= sizeof(socket)) {
		replace_v6(aliases, socket.sin6_addr.s6_addr);
		return record_attach(copy, &socket, sizeof(socket));
	}

	uint64_t number =
		rest ? number_of(aliases, ALIAS_ADDRESS, rest, length - (size_t)(rest - name.data))
		     : number_of(aliases, ALIAS_ADDRESS, name.data, name.size);

	return record_attach_text(copy, phrase("alias://%" PRIu64, number).text);
}

static uint32_t replace_sum(struct aliases *aliases, uint32_t sum)
{
	return (uint32_t)number_of(aliases, ALIAS_SUM, &sum, sizeof(sum)) + SUM_FIRST;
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
		return attach_name(aliases, copy, bytes);
	word = record_attach(copy, bytes.data, bytes.size);
	for (size_t at = 0; field->role == ROLE_GIDS && at + sizeof(struct in6_addr) <= bytes.size;
	     at += sizeof(struct in6_addr))
		replace_v6(aliases, (unsigned char *)record_space(copy, word) + at);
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

void aliases_free(struct aliases *aliases)
{
	for (enum alias_kind kind = 0; kind < ALIAS_KINDS; kind++)
		map_free(&aliases->numbers[kind], NULL);
	vector_each(word, &aliases->words)
		free(word->text);
	vector_free(&aliases->words);
}
