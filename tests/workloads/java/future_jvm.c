/* A JVM agent that makes its JVM claim a version which does not exist yet. */
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

struct table_entry {
	const char *type, *field, *field_type;
	int32_t is_static;
	uint64_t offset;
	int *address;
};

int Agent_OnLoad(void *vm, char *options, void *reserved);

int Agent_OnLoad(void *vm, char *options, void *reserved)
{
	struct table_entry **table =
		dlsym(dlopen("libjvm.so", RTLD_LAZY | RTLD_NOLOAD), "gHotSpotVMStructs");

	for (struct table_entry *entry = *table; entry->type; entry++) {
		if (strcmp(entry->field, "_vm_major_version") == 0) {
			*entry->address = 99;
			return 0;
		}
	}
	return 1;
}
