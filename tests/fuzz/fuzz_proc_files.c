/* An input is the text of /proc/PID/maps, /proc/PID/cgroup, /proc/kallsyms and /proc/modules. */
#include "base/text.h"
#include "collector/kernel/kallsyms.h"
#include "fuzz.h"
#include "process/cgroup.h"
#include "process/procfs.h"

#define NO_PROCESS 999999999

static char *text;

STAND_IN(FILE *, fopen, const char *path, const char *mode)
{
	if (!text_starts_with(path, "/proc/999999999/"))
		return __real_fopen(path, mode);
	return fmemopen(text, strlen(text), "r");
}

static bool has_mappings(void)
{
	struct maps_listing listing = procfs_list_code(NO_PROCESS);
	bool has_any = listing.mappings.count > 0;

	maps_listing_deinit(&listing);
	return has_any;
}

static bool has_container(void)
{
	struct cgroup *cgroup = cgroup_parse(text);
	bool has_one = cgroup->container[0];

	EXPECT(!has_one || strstr(text, cgroup->container));
	EXPECT(strlen(cgroup->pod) < sizeof(cgroup->pod));
	cgroup_release(cgroup);
	return has_one;
}

static bool has_kernel_name(void)
{
	AUTO(fclose) FILE *file = fmemopen(text, strlen(text), "r");
	struct kallsyms *symbols = kallsyms_read(file, text);
	uint64_t address = strtoull(text, NULL, 16) + 1;
	struct kernel_name name;
	bool has_one = kallsyms_find(symbols, address, &name);

	EXPECT(!has_one || (name.start <= address && address < name.end));
	kallsyms_passes(symbols, LANDMARK_EXIT, &address, 1);
	kallsyms_destroy(symbols);
	return has_one;
}

static bool run(struct cursor input)
{
	text = input_text(input);
	int understood = has_mappings() + has_container() + has_kernel_name();

	free(text);
	return understood > 0;
}

static void add_seeds(void)
{
	add_text_seed("55d000-55e000 r-xp 00001000 fd:01 1234    /opt/a\\012b (deleted)\n"
	              "7ffd000-7ffe000 rw-p 00000000 00:00 0 [stack]\n");
	add_text_seed("3:cpu,cpuacct:/user@1.service/a.scope (deleted)\n"
	              "0::/kubepods-pod01234567_89ab_cdef_0123_456789abcdef.slice/crio-"
	              "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef.scope\n");
	add_text_seed("ffff1000 T do_exit\nffff1000 T _stext\nffff2000 T _etext\n"
	              "ffff3000 t read.isra.0\t[ext4]\next4 4096 1 - Live 0xffff3000\n");
}

FUZZ_TARGET(proc_files, "procfs_parse_mapping", "cgroup_parse", "kallsyms_read")
