/*
 * sudden_death FOLDER TRIALS, with the recorder preloaded and alone in a network namespace: kills
 * children at seeded moments, and reads what each has left. The kernel's count of datagrams says
 * how many sends had begun, and the child's own count how many messages had come.
 */
#include "../format/expect.h"
#include "../programs/soliloquy.h"
#include "base/time.h"
#include "check/check.h"
#include "format/stream.h"
#include "runtime/options.h"
#include "runtime/supervisor/salvage.h"

#include <glob.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Long enough for several chunks. */
#define LONGEST_LIFE (16 * MILLISECOND)

enum { MESSAGES = 1000000 };

static const struct library libfabric = {fi_getinfo, fi_freeinfo, fi_fabric};
static volatile uint64_t *heard;

static void count_message(void)
{
	++*heard;
}

static uint64_t datagrams_sent(void)
{
	FILE *file = fopen("/proc/net/snmp", "re");
	char line[1024], *at;
	uint64_t sent = 0;

	EXPECT(file);
	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, "Udp: ", strlen("Udp: "))) {
			at = line + strlen("Udp: ");
			for (int column = 0; column < 4; column++)
				sent = strtoull(at, &at, 10);
		}
	fclose(file);
	return sent;
}

static pid_t live_and_die(void)
{
	int status;

	*heard = 0;

	pid_t child = fork();

	if (!child) {
		soliloquy(libfabric, "udp", MESSAGES, count_message);
		_exit(0);
	}
	time_sleep((int64_t)(next_random() % LONGEST_LIFE) >> next_random() % 3);
	EXPECT(!kill(child, SIGKILL) && waitpid(child, &status, 0) == child && WIFSIGNALED(status));
	return child;
}

static void verify(char *path, uint64_t sent)
{
	uint64_t sends = 0, completions = 0;
	struct tapeset set;
	struct phrase error;
	struct stream stream;
	struct report report;

	EXPECT(tapeset_open(&set, &path, 1, &error));
	stream_start(&stream, &set);
	for (const struct cursor *cursor; (cursor = stream_next(&stream));) {
		sends += cursor->record->call == CALL_INJECT;
		completions += cursor->record->call == CALL_CQ_ENTRY;
	}
	stream_free(&stream);
	EXPECT(sends == sent || sends == sent + 1);
	EXPECT(completions == *heard || completions == *heard + 1);
	EXPECT(!sends || !tape_gap(set.tapes.items[0]));
	check_run(&(struct check_request){.set = &set}, &report);
	vector_each(finding, &report.findings)
		EXPECT((*finding)->severity != SEVERITY_ERROR);
	report_free(&report);
	tapeset_close(&set);
}

int main(int count, char **arguments)
{
	EXPECT(count == 3);

	long trials = strtol(arguments[2], NULL, 10), with_traffic = 0;
	uint64_t owner = strtoull(option_value(OPTION_OWNER), NULL, 16);

	heard = mmap(NULL, sizeof(*heard), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	/* The providers load once, and not in each child. */
	soliloquy(libfabric, "udp", 0, NULL);
	for (long trial = 0; trial < trials; trial++) {
		uint64_t before = datagrams_sent();
		struct child_exit child_exit = {(uint64_t)live_and_die(), ENDING_SIGNAL, SIGKILL};
		uint64_t sent = datagrams_sent() - before;
		struct phrase stem = phrase("%s/*-%d.", arguments[1], (int)child_exit.pid);
		glob_t files;

		/* As `fabtape record` would, unless it was killed too. */
		if (trial % 2)
			salvage_folder(arguments[1], owner, &child_exit, 1);
		if (glob(phrase("%stape", stem.text).text, 0, NULL, &files))
			EXPECT(!sent);
		else
			verify(files.gl_pathv[0], sent);
		glob(phrase("%s*", stem.text).text, GLOB_APPEND, NULL, &files);
		for (size_t i = 0; i < files.gl_pathc; i++)
			unlink(files.gl_pathv[i]);
		globfree(&files);
		with_traffic += sent != 0;
	}
	printf("%ld of %ld died amid traffic\n", with_traffic, trials);
	return !with_traffic;
}
