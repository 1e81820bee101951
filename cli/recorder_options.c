#include "cli/recorder_options.h"

#include "base/message.h"
#include "runtime/launch.h"
#include "runtime/options.h"

#include <string.h>

static void set_choice(enum option_id option, const char *name, const char *value)
{
	if (option_choice(option, value) < 0)
		die("%s takes %s, not '%s'", name, option_table[option].choices, value);
	launch_set(option, value);
}

static void set_last(const char *size)
{
	if (size_option("--last", size) < LEAST_LAST)
		die("--last takes 100k or more, not '%s'", size);
	launch_set(OPTION_LAST, size);
}

static void set_hang_after(const char *time)
{
	if (parse_duration(time) < LEAST_HANG_AFTER)
		die("--hang-after takes a time of 100ms or more, such as 2s or 5m, not '%s'", time);
	launch_set(OPTION_HANG_AFTER, time);
}

static void set_fault(const char *fault)
{
	static struct phrase faults;

	add_fault(&faults, fault);
	launch_set(OPTION_FAULT, faults.text);
}

void take_recorder_option(int option)
{
	if (option == 'p')
		set_choice(OPTION_PAYLOAD, "--payload", optarg);
	else if (option == 's')
		set_choice(OPTION_STACKS, "--stacks", optarg);
	else if (option == 'r')
		launch_set(OPTION_RECHECK, "1");
	else if (option == 'B')
		launch_set(OPTION_READBACK, "1");
	else if (option == 'A')
		launch_set(OPTION_ALL_TRAFFIC, "1");
	else if (option == 'l')
		set_last(optarg);
	else if (option == 'H')
		set_hang_after(optarg);
	else if (option == 'R')
		launch_set(OPTION_RINGS, optarg);
	else
		set_fault(optarg);
}

static void refuse(const char *message)
{
	die("%.*s", (int)strcspn(message, ";"), message);
}

void verify_recorder_options(void)
{
	add_fault(&(struct phrase){{0}}, option_value(OPTION_FAULT));
	options_verify(refuse);
	if (option_choice(OPTION_READBACK, option_value(OPTION_READBACK)) &&
	    option_choice(OPTION_PAYLOAD, option_value(OPTION_PAYLOAD)) == PAYLOAD_NONE)
		die("--readback compares checksums, and --payload none takes none");
}
