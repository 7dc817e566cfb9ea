#include "base/clock.h"
#include "host/kernel.h"
#include "process/process.h"
#include "unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "5e1c7d0a-1b2c-4d3e-8f90-a1b2c3d4e5f6"
#define SYSTEMD_UID "5e1c7d0a_1b2c_4d3e_8f90_a1b2c3d4e5f6"

START_TEST(cgroups_give_unit_container_and_pod)
{
	static const struct {
		const char *text, *path, *unit, *container, *pod;
	} cases[] = {
		{"0::/\n", "/", "", "", ""},
		{"0::/system.slice/nginx.service\n", NULL, "nginx.service", "", ""},
		{"0::/system.slice/a.service/inner.scope (deleted)\n",
	         "/system.slice/a.service/inner.scope", "a.service", "", ""},
		{"0::/user.slice/user-7.slice/user@7.service/app.slice/b.service\n", NULL,
	         "b.service", "", ""},
		{"0::/system.slice/docker-" ID ".scope\n", NULL, "docker-" ID ".scope", ID, ""},
		{"4:memory:/docker/" ID "\n1:name=systemd:/\n0::/\n", "/docker/" ID, "", ID, ""},
		{"4:memory:/docker/" ID "\n0::/system.slice/containerd.service\n",
	         "/system.slice/containerd.service", "containerd.service", ID, ""},
		{"2:cpu,cpuacct:/kubepods/burstable/pod" UID "/" ID "\n", NULL, "", ID, UID},
		{"0::/kubepods.slice/kubepods-pod" SYSTEMD_UID ".slice/crio-" ID
	         ".scope/container\n",
	         NULL, "crio-" ID ".scope", ID, UID},
		{"1:name=systemd:/system.slice/containerd.service/"
	         "kubepods-besteffort-pod" SYSTEMD_UID ".slice:cri-containerd:" ID "\n",
	         NULL, "containerd.service", ID, UID},
		{"0::/machine.slice/libpod-" ID ".scope/container\n", NULL, "libpod-" ID ".scope",
	         ID, ""},
		{"0::/machine.slice/libpod-conmon-" ID ".scope\n", NULL,
	         "libpod-conmon-" ID ".scope", "", ""},
		{"nonsense\n\n:\n", "/", "", "", ""},
	};

	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		struct cgroup *cgroup = cgroup_parse(cases[i].text);
		if (cases[i].path)
			ck_assert_str_eq(cgroup->path, cases[i].path);
		ck_assert_str_eq(cgroup->unit, cases[i].unit);
		ck_assert_str_eq(cgroup->container, cases[i].container);
		ck_assert_str_eq(cgroup->pod, cases[i].pod);
		cgroup_release(cgroup);
	}
}
END_TEST

START_TEST(a_new_mapping_replaces_exactly_what_it_overlaps)
{
	enum {
		PAGES = 64
	};
	struct space *space = space_create(1);
	uint64_t offsets[PAGES] = {0};

	srand48(7);
	for (uint64_t round = 1; round <= 2000; round++) {
		uint64_t start = lrand48() % PAGES;
		uint64_t length = 1 + lrand48() % 12;
		uint64_t end = MIN(start + length, PAGES);
		struct space *before = space_share(space);
		size_t count_before = before->mappings.count;
		space_map(&space, (struct mapping){{start}, {end}, {round * 1000}});
		ck_assert_uint_eq(before->mappings.count, count_before);
		space_release(before);
		for (uint64_t page = start; page < end; page++)
			offsets[page] = round * 1000 + page - start;
		for (struct proc_addr at = {0}; at.v < PAGES; at.v++) {
			const struct mapping *mapping = space_find(space, at);
			if ((mapping ? mapping_offset(mapping, at).v : 0) != offsets[at.v])
				ck_abort_msg("round %lu: page %lu is wrong", round, at.v);
		}
	}
	space_release(space);
}
END_TEST

static void apply(struct processes *table, struct process_event event)
{
	event.tid = event.pid;
	event.parent_tid = event.parent_pid;
	processes_apply(table, &event);
}

static const char *path_at(const struct processes *table, uint32_t pid, uint64_t address)
{
	const struct mapping *mapping =
		space_find(processes_find(table, pid)->space, (struct proc_addr){address});

	return mapping ? mapping->file->path : "";
}

START_TEST(a_storm_of_processes_leaves_the_living_and_those_that_have_just_ended)
{
	struct processes table = {0};
	uint32_t pid = 2;

	apply(&table, (struct process_event){EVENT_EXEC, 1, 1, .name = "shell"});
	for (int64_t time = 1; pid < 5 * EXITS_REMEMBERED; pid++, time += MILLISECOND) {
		apply(&table, (struct process_event){EVENT_FORK, time, pid, .parent_pid = 1});
		apply(&table, (struct process_event){EVENT_EXIT, time, pid});
		if (pid == 100)
			apply(&table, (struct process_event){EVENT_FORK, time, 2, .parent_pid = 1});
	}
	ck_assert_uint_eq(HASH_COUNT(table.by_pid), EXITS_REMEMBERED + 2);
	ck_assert(processes_find(&table, 1) && processes_find(&table, 2));
	for (uint32_t first = pid; pid < first + 3 * EXITS_REMEMBERED; pid++) {
		apply(&table, (struct process_event){EVENT_FORK, MINUTE, pid, .parent_pid = 1});
		apply(&table, (struct process_event){EVENT_EXIT, MINUTE, pid});
		ck_assert_ptr_nonnull(processes_find(&table, first));
	}
	processes_deinit(&table);
}
END_TEST

START_TEST(fork_shares_mappings_and_exec_drops_them)
{
	struct processes table = {0};

	processes_follow_tree(&table, 3, 10, 0);
	apply(&table, (struct process_event){EVENT_EXEC, 1, 10, .name = "shell"});
	apply(&table, (struct process_event){EVENT_MAP, 2, 10, .start = 100, .size = 10,
	                                     .name = "/bin/shell (deleted)"});
	apply(&table, (struct process_event){EVENT_FORK, 3, 11, .parent_pid = 10});
	ck_assert_str_eq(path_at(&table, 11, 105), "/bin/shell");
	apply(&table, (struct process_event){EVENT_EXEC, 4, 11, .name = "tool"});
	ck_assert_str_eq(path_at(&table, 11, 105), "");
	ck_assert_str_eq(path_at(&table, 10, 105), "/bin/shell");
	ck_assert_uint_eq(processes_find(&table, 11)->trees, 1 << 3);

	/* The pid comes back in a stranger's child. */
	apply(&table, (struct process_event){EVENT_FORK, 5, 11, .parent_pid = 99});
	ck_assert_uint_eq(processes_find(&table, 11)->trees, 0);
	apply(&table, (struct process_event){EVENT_EXIT, 6, 10});
	processes_sweep(&table, MINUTE);
	images_sweep(&table.images, MINUTE, 0);
	ck_assert_ptr_null(table.by_pid);
	ck_assert_ptr_null(table.images.files);
	processes_deinit(&table);
}
END_TEST

static bool hangs(const char *release, const char *version, const char *signature)
{
	return kernel_hangs_on_user_reads(kernel_version_parse(release, version, signature));
}

START_TEST(kernels_that_hang_are_known_by_their_upstream_release)
{
	ck_assert(hangs("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)",
	                NULL));
	ck_assert(!hangs("6.1.0-59-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.195-1", NULL));
	ck_assert(
		hangs("6.2.0-39-generic", "#40-Ubuntu SMP", "Ubuntu 6.2.0-39.40-generic 6.2.16\n"));
	ck_assert(hangs("5.19.17", "#1", NULL));
	ck_assert(hangs("6.3.9", "#1", NULL));
	ck_assert(!hangs("6.3.10", "#1", NULL));
	ck_assert(!hangs("5.15.0-91-generic", "#1", NULL));
	ck_assert(!hangs("6.4.0", "#1", NULL));
}
END_TEST

UNIT_SUITE("process", cgroups_give_unit_container_and_pod,
           a_new_mapping_replaces_exactly_what_it_overlaps,
           a_storm_of_processes_leaves_the_living_and_those_that_have_just_ended,
           fork_shares_mappings_and_exec_drops_them,
           kernels_that_hang_are_known_by_their_upstream_release)
