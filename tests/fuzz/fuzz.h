/*
 * The fuzzers' inputs are tapes without what hides them from a mutator: checksums and compression.
 * Each target puts those back, so its input reaches the code behind them.
 */
#pragma once

#include "format/tapeset.h"
#include "format/writer.h"

#include <limits.h>
#include <setjmp.h>
#include <stdio.h>

/* Each target defines these. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
void seed_write(FILE *out, struct tapeset *set);
/* libFuzzer defines the first, or else driver.c. The second is optional. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

/* records.c: records as in a ring, with a process and a thread in the high bytes of each call. */
bool records_open(struct bytes input, struct tapeset *set);

/* chunks.c: chunk headers, each followed by its unpacked data. */
struct mapping chunks_seal(struct bytes input, struct mapping *ring);
void chunks_write(FILE *out, const struct tape *tape);

/* scratch.c */
const char *scratch_folder(void);
FILE *nowhere(void);
/* A refusal is a right answer, so die() comes back here. */
extern jmp_buf refusal;
