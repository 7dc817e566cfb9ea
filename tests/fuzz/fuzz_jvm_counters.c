/* An input is a JVM's hsperfdata file. */
#include <fcntl.h>

#include "fuzz.h"
#include "runtime/hotspot/hotspot_attach.h"

static bool run(struct cursor input)
{
	struct hotspot_state state = {.maps_jvm = true,
	                              .maps_launcher = true,
	                              .handles_quit = true,
	                              .has_dispatcher = true,
	                              .counters_path = "/counters"};
	AUTO_CLOSE int root = open(".", O_PATH);
	AUTO_CLOSE int fd = open("counters", O_WRONLY | O_CREAT, 0600);
	struct error error;

	EXPECT(write(fd, input.at, input.left) == (ssize_t)input.left);
	EXPECT(ftruncate(fd, input.left) == 0);
	bool is_ready = hotspot_check_ready(&state, root, &error) == 0;
	hotspot_state_deinit(&state);
	/* The signal kills a JVM that is not ready, so both counters must have said that it is. */
	EXPECT(!is_ready || (memmem(input.at, input.left, "vmInitDoneTime", 14) &&
	                     memmem(input.at, input.left, "jvmCapabilities", 15)));
	return is_ready;
}

static void add_seeds(void)
{
	struct counter {
		uint32_t size, name_offset, unused[2], value_offset;
		char name[28], value[8];
	};
	struct {
		uint32_t unused[6], first, count;
		struct counter counters[2];
	} file = {.first = 32,
	          2,
	          {{56, 20, {0}, 48, "sun.rt.vmInitDoneTime", "\x01"},
	           {56, 20, {0}, 48, "sun.rt.jvmCapabilities", "1100"}}};

	add_seed(&file, sizeof(file));
}

FUZZ_TARGET(jvm_counters, "hotspot_check_ready")
