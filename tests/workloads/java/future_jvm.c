/*
 * A JVM agent that makes its JVM claim a version which does not exist yet. If its option is a path,
 * that lasts until a file appears there.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

struct table_entry {
	const char *type, *field, *field_type;
	int32_t is_static;
	uint64_t offset;
	int *address;
};

int Agent_OnLoad(void *vm, char *options, void *reserved);

static int *version, real_version;

static void *restore_version(void *path)
{
	while (access(path, F_OK) != 0)
		usleep(20000);
	*version = real_version;
	return NULL;
}

int Agent_OnLoad(void *vm, char *options, void *reserved)
{
	struct table_entry **table =
		dlsym(dlopen("libjvm.so", RTLD_LAZY | RTLD_NOLOAD), "gHotSpotVMStructs");
	pthread_t thread;

	for (struct table_entry *entry = *table; entry->type; entry++) {
		if (strcmp(entry->field, "_vm_major_version") == 0) {
			version = entry->address;
			real_version = *version;
			*version = 99;
			return options && *options ? pthread_create(&thread, NULL, restore_version,
			                                            strdup(options))
			                           : 0;
		}
	}
	return 1;
}
