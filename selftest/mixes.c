/*
 * One of the two processes that `fabtape selftest` records. It checks all data itself, and meets
 * the other through files. Exit status: 0 all was right, 1 it was not, 2 no set-up, 3 not on this
 * provider.
 */
#include "base/file.h"
#include "base/memory.h"
#include "base/message.h"
#include "base/text.h"
#include "base/time.h"
#include "format/pattern.h"
#include "selftest/wire.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LARGE = 64 * 1024, LARGEST = 4 * LARGE, NOTE_AT = LARGEST, PAGE = 4096, LIFE_SECONDS = 120 };

#define MEETING_TIME (60 * SECOND)

static _Alignas(PAGE) unsigned char memory[LARGEST + PAGE];
static struct card other;
static const char *folder;
static unsigned rank, pending;
static int64_t patience = 20 * SECOND;
static bool saw_wrong_data;

static void progress(int64_t deadline)
{
	unsigned count = wire_poll();

	pending -= count;
	if (count)
		return;
	if (time_now() > deadline) {
		complain("process %u waited in vain", rank);
		exit(EXIT_FAILURE);
	}
	sched_yield();
}

static void post(enum wire_action action, size_t offset, size_t len)
{
	int64_t deadline = time_now() + patience;

	while (!wire_post(action, offset, len))
		progress(deadline);
	pending++;
}

static void await_all(void)
{
	for (int64_t deadline = time_now() + patience; pending;)
		progress(deadline);
}

static void perform(enum wire_action action, size_t offset, size_t len)
{
	post(action, offset, len);
	await_all();
}

static void trade(const char *name, const void *own, void *theirs, size_t size, bool polls)
{
	struct phrase draft = phrase("%s/.%s.%u", folder, name, rank);
	int64_t deadline = time_now() + MEETING_TIME;
	FILE *file;

	if (!file_write(draft.text, own, size) ||
	    rename(draft.text, phrase("%s/%s.%u", folder, name, rank).text))
		die("cannot write in %s: %s", folder, strerror(errno));
	for (;;) {
		bool is_late = time_now() > deadline ||
			       !access(phrase("%s/gone.%u", folder, !rank).text, F_OK);

		if ((file = fopen(phrase("%s/%s.%u", folder, name, !rank).text, "re")))
			break;
		if (is_late)
			exit(polls ? EXIT_FAILURE : EXIT_BAD_INPUT);
		pending -= polls ? wire_poll() : 0;
		time_sleep(MILLISECOND / 4);
	}
	if (fread(theirs, size, 1, file) != 1)
		die("the other process has left only a part of '%s'", name);
	fclose(file);
}

static void meet(const char *name)
{
	trade(name, "", &(char){0}, 1, true);
}

static uint64_t label_of(unsigned round)
{
	return label_make(round + 1, round % PATTERN_SHADES + 1);
}

static void expect(size_t len, unsigned round)
{
	saw_wrong_data |= pattern_compare(memory, len, label_of(round), 0, &(uint64_t){0}) != 0;
}

/* Process 0 sends from that place, and the other answers when it has looked. */
static void exchange(size_t offset, size_t len, size_t expected, unsigned round)
{
	if (rank) {
		perform(WIRE_RECEIVE, offset, len);
		expect(expected, round);
		perform(WIRE_SEND, NOTE_AT + PAGE / 2, sizeof(uint32_t));
		return;
	}
	post(WIRE_RECEIVE, NOTE_AT + PAGE / 2, sizeof(uint32_t));
	perform(WIRE_SEND, offset, len);
}

static void messages(void)
{
	static const size_t sizes[] = {16, 1024, LARGE, LARGEST};

	for (unsigned round = 0; round < 4 * countof(sizes); round++) {
		size_t len = sizes[round % countof(sizes)];

		if (!rank)
			pattern_fill(memory, len, label_of(round), 0);
		exchange(0, len, len, round);
	}
}

static void lossy_messages(void)
{
	patience = 2 * SECOND;
	messages();
}

/* As a long active message does: a write, and then a message that points at it. */
static void one_sided(void)
{
	for (unsigned round = 0; round < 4 && !saw_wrong_data; round++) {
		if (!rank) {
			pattern_fill(memory, LARGE, label_of(round), 0);
			perform(WIRE_WRITE, 0, LARGE);
			memcpy(memory + NOTE_AT, &other.pointer, sizeof(other.pointer));
		}
		exchange(NOTE_AT, sizeof(other.pointer), LARGE, round);
		if (!rank) {
			memset(memory, 0, LARGE);
			perform(WIRE_READ, 0, LARGE);
			expect(LARGE, round);
		}
		meet(phrase("round%u", round).text);
	}
}

static void round_trips(void)
{
	enum { BATCHES = 9, TRIPS = 40 };
	int64_t best = INT64_MAX;

	for (unsigned batch = 0; batch < BATCHES; batch++) {
		int64_t start = time_now();

		for (unsigned trip = 0; trip < TRIPS; trip++)
			exchange(0, 64, 0, 0);
		best = time_now() - start < best ? time_now() - start : best;
	}
	best /= TRIPS;
	if (!rank && !file_write(phrase("%s/round-trip", folder).text, &best, sizeof(best)))
		die("cannot write in %s: %s", folder, strerror(errno));
}

static const struct mix {
	const char *name;
	void (*run)(void);
	bool is_one_sided;
} mixes[] = {{"messages", messages, false},
	     {"lossy-messages", lossy_messages, false},
	     {"one-sided", one_sided, true},
	     {"round-trips", round_trips, false}};

int main(int count, char **arguments)
{
	enum { MIX = 1, FOLDER, RANK, PLACE, PROVIDER, DEVICE, ARGUMENTS, EXIT_UNSUPPORTED = 3 };
	const struct mix *mix = mixes;
	static struct card own;

	while (count == ARGUMENTS && mix < mixes + countof(mixes) &&
	       strcmp(mix->name, arguments[MIX]) != 0)
		mix++;
	if (count != ARGUMENTS || mix == mixes + countof(mixes))
		die("fabtape selftest starts this program");
	alarm(LIFE_SECONDS);
	folder = arguments[FOLDER];
	rank = arguments[RANK][0] == '1';
	own.pointer = (uintptr_t)memory;
	wire_open((struct wire_choice){arguments[PROVIDER], arguments[DEVICE],
				       !strcmp(arguments[PLACE], "local")},
		  memory, sizeof(memory), &own);
	atexit(wire_close);
	trade("card", &own, &other, sizeof(own), false);
	if (mix->is_one_sided && !own.has_one_sided)
		return EXIT_UNSUPPORTED;
	if (!rank)
		file_write(phrase("%s/platform", folder).text, own.platform, strlen(own.platform));
	wire_connect(&other);
	meet("connected");
	exchange(NOTE_AT, sizeof(uint32_t), 0, 0);
	mix->run();
	meet("done");
	return saw_wrong_data;
}
