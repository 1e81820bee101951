/* loader WAY PROVIDER: links neither library, and reaches one at run time. */
#include "soliloquy.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static void *found(void *pointer)
{
	if (!pointer) {
		fprintf(stderr, "loader: %s\n", dlerror());
		exit(1);
	}
	return pointer;
}

static void run_plugin(int flags, char *provider)
{
	void *plugin = found(dlopen(PLUGIN, RTLD_NOW | flags));
	int (*run)(int, char **) = found(dlsym(plugin, "main"));
	void *old_place = found(dlsym(plugin, "fi_version"));

	run(1, &provider);
	dlclose(plugin);
	/* So that the library cannot come back to where it was. */
	(void)mmap((char *)old_place - (uintptr_t)old_place % 65536, 65536, PROT_NONE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
}

static void take_symbols(bool versioned, const char *provider)
{
	void *handle = found(dlopen("libfabric.so.1", RTLD_NOW));

#define TAKE(name, version) found(versioned ? dlvsym(handle, name, version) : dlsym(handle, name))
	soliloquy((struct library){TAKE("fi_getinfo", "FABRIC_1.3"),
				   TAKE("fi_freeinfo", "FABRIC_1.3"),
				   TAKE("fi_fabric", "FABRIC_1.1")},
		  provider, 10, NULL);
}

static void list_devices(void)
{
	void *handle = found(dlopen("libibverbs.so.1", RTLD_NOW));
	void *(*list)(int *) = found(dlvsym(handle, "ibv_get_device_list", "IBVERBS_1.1"));

	list(NULL);
	if (dlvsym(handle, "ibv_get_device_list", "IBVERBS_9.9") || !dlerror())
		exit(1);
	/* A search that started in the recorder would pass it by, and find nothing. */
	found(dlvsym(RTLD_NEXT, "ibv_get_device_list", "IBVERBS_1.1"));
}

int main(int count, char **arguments)
{
	const char *way = count == 3 ? arguments[1] : "";

	if (!strcmp(way, "local") || !strcmp(way, "deepbind"))
		run_plugin(*way == 'd' ? RTLD_DEEPBIND : RTLD_LOCAL, arguments[2]);
	else if (!strcmp(way, "reload"))
		for (int i = 0; i < 3; i++)
			run_plugin(RTLD_LOCAL, arguments[2]);
	else if (!strcmp(way, "dlsym") || !strcmp(way, "dlvsym"))
		take_symbols(way[2] == 'v', arguments[2]);
	else if (!strcmp(way, "verbs"))
		list_devices();
	else
		return 2;
	return 0;
}
