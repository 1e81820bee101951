/*
 * A C file has the test first, and after it only the helpers that the test comes to use.
 *
 * A template is C, made of pieces: includes, macros, declarations and functions, each with the
 * comment above it. A piece is printed if the test or a printed piece uses a name that it defines,
 * so a variable has a declaration of its own. Whatever is used ahead of its place is declared
 * before the test.
 *
 * A line that ends in "// with WORD..." is there only if the test has one of these words, and one
 * that ends in "// without WORD..." only if it has none. The deeper lines below it go with it. A
 * word may have a * in it, and that of a member starts with a dot. Comments and strings have no
 * words, so nothing in them chooses code.
 */
#pragma once

#include <stdio.h>

/* The list of templates ends with NULL. */
void print_with_helpers(FILE *out, const char *test, const char *const *templates);
