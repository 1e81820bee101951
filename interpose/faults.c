#include "interpose/faults.h"

#include "runtime/options.h"
#include "runtime/system.h"

bool misbehaving;
struct faults active_faults;

static void read_faults(void)
{
	struct phrase error;

	if (faults_parse(option_value(OPTION_FAULT), &active_faults, &error)) {
		misbehaving = active_faults.count;
		return;
	}
	active_faults.count = 0;
	system_say(error.text);
}

void faults_prepare(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	PRESERVE_CALLER_STATE;

	pthread_once(&once, read_faults);
}
