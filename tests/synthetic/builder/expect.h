/*
 * Tests, and what they expect of the checker. The first expectation ends the run and checks its
 * tapes; what is built after that is a new run. A failed one prints the whole report.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void test_register(const char *file, const char *name, void (*body)(void));

#define TEST(name) \
	static void test_##name(void); \
	__attribute__((constructor)) static void register_##name(void) \
	{ \
		test_register(__FILE__, #name, test_##name); \
	} \
	static void test_##name(void)

enum aspect {
	ASPECT_FINDINGS,
	ASPECT_CAUSES,
	ASPECT_BAD_ENDINGS,
	ASPECT_TEXT,
	ASPECT_PAYLOADS,
	ASPECT_UNVERIFIED,
	ASPECT_DAMAGE,
	ASPECT_STANDSTILL,
	ASPECT_RUNS,
	ASPECT_COUNT
};

void expect_at(const char *file, int line, enum aspect aspect, const char *wanted);
void expect_no_text_at(const char *file, int line, const char *part);
void expect_heap_at(const char *file, int line, size_t most);

#define EXPECT(aspect, wanted) expect_at(__FILE__, __LINE__, aspect, wanted)
/* All of them, in order, by severity, kind, blame and count: "error stall unknown x2, note ..." */
#define expect_findings(wanted) EXPECT(ASPECT_FINDINGS, wanted)
#define expect_no_findings() expect_findings("")
/* Of all findings, in order: "hole, starts-late" */
#define expect_causes(wanted) EXPECT(ASPECT_CAUSES, wanted)
/* The causes of the notes on how runs ended, which the two above leave out. */
#define expect_bad_endings(wanted) EXPECT(ASPECT_BAD_ENDINGS, wanted)
/* Part of some finding's summary, evidence or advice. */
#define expect_text(part) EXPECT(ASPECT_TEXT, part)
#define expect_no_text(part) expect_no_text_at(__FILE__, __LINE__, part)
#define expect_payloads(verified, mismatched, unverified) \
	EXPECT(ASPECT_PAYLOADS, #verified " " #mismatched " " #unverified)
/* Part of a reason why a payload is unverified. */
#define expect_unverified(part) EXPECT(ASPECT_UNVERIFIED, part)
/* The nature and offset of each data-mismatch: "stale at 8704" */
#define expect_damage(wanted) EXPECT(ASPECT_DAMAGE, wanted)
/* Each process's state, and whom it waits for: "polling for 1, asleep" */
#define expect_standstill(wanted) EXPECT(ASPECT_STANDSTILL, wanted)
/* The run of each process: "1 1 2 2" */
#define expect_runs(wanted) EXPECT(ASPECT_RUNS, wanted)
/* The check never held more bytes than this, beside the tapes. */
#define expect_heap_below(most) expect_heap_at(__FILE__, __LINE__, most)

/* Whether the test had expectations, and all held. */
bool expect_finish(void);
