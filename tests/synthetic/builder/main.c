/*
 * synthetic_test [FILE [TEST [FOLDER]]]: runs all tests, those of one file, or one. The folder gets
 * the tapes of its last run.
 */
#include "expect.h"
#include "tapes.h"

#include "base/vector.h"

#include <stdio.h>
#include <string.h>

struct test {
	const char *file, *name;
	void (*body)(void);
};

static VECTOR(struct test) tests;

void test_register(const char *file, const char *name, void (*body)(void))
{
	vector_push(&tests, (struct test){basename(file), name, body});
}

static bool is_in_file(const struct test *test, const char *file)
{
	return strlen(file) == strcspn(test->file, ".") && !strncmp(test->file, file, strlen(file));
}

int main(int count, char **arguments)
{
	unsigned passed = 0, failed = 0;

	setlinebuf(stdout);
	vector_each(test, &tests) {
		if ((count > 1 && !is_in_file(test, arguments[1])) ||
		    (count > 2 && strcmp(test->name, arguments[2]) != 0))
			continue;
		test->body();
		if (count > 3)
			tapes_save(arguments[3]);
		if (expect_finish()) {
			passed++;
		} else {
			failed++;
			printf("FAILED: %s of %s\n\n", test->name, test->file);
		}
	}
	printf("%u passed, %u failed\n", passed, failed);
	return failed || !passed;
}
