/* What the files that make stand-ins share. */
#pragma once

#include <stdio.h>

#include "report/excerpt/alias.h"

/* From 1, in the order of first asking. */
uint64_t alias_number(struct aliases *aliases, enum alias_kind kind, const void *bytes,
		      size_t size);
struct phrase alias_host(struct aliases *aliases, const char *host);
struct phrase alias_path(struct aliases *aliases, const char *path, size_t length);
struct phrase alias_command(struct aliases *aliases, const char *command);
struct phrase alias_trouble(struct aliases *aliases, const char *trouble);

bool is_numeric_address(const char *text);
/* Replaces the 16 bytes of an IPv6 address or a GID. */
void alias_v6(struct aliases *aliases, unsigned char *bytes);
/* Returns the word for the field. */
uint64_t alias_attach_name(struct aliases *aliases, struct record *copy, struct bytes name);
/* Returns the length of the numeric address that the text starts with, or zero. */
size_t alias_put_address(struct aliases *aliases, FILE *out, const char *text);

/* Only letters, so it may be a word of the language. */
bool is_plain_word(const char *text);
/* These tell alias_text what to replace. */
void alias_add_host(struct aliases *aliases, const char *host);
void alias_add_user(struct aliases *aliases, const char *name, size_t length);
void alias_add_users_in(struct aliases *aliases, const char *text);
void alias_add_phrase(struct aliases *aliases, const char *text, const char *stand_in);
/* The stand-in of the recorded host that this is another name of; or else one of its own. */
struct phrase alias_known_host(struct aliases *aliases, const char *name);
