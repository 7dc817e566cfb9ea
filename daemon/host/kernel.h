/* What can only be told from the kernel's version or its settings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct kernel_version {
	int major, minor, patch;
};

/* The upstream release, which Debian and Ubuntu keep out of `uname -r`. */
struct kernel_version kernel_version_running(void);
struct kernel_version kernel_version_parse(const char *release, const char *version,
                                           const char *signature);

/*
 * With hardened usercopy, these kernels take a lock when BPF reads user memory, so a sample that
 * interrupts its holder hangs the host. That cannot be probed for. Upstream commit d319f344561d
 * mends it in 6.1.36, 6.3.10 and 6.4.
 */
bool kernel_hangs_on_user_reads(struct kernel_version version);

/* /proc/sys/kernel/NAME as a number. */
bool kernel_setting(const char *name, int64_t *ret);

/* Whether the calling thread has this capability in effect. */
bool kernel_grants(int capability);

/* What this process may lock in perf rings, for each CPU. SIZE_MAX if there is no limit. */
size_t kernel_lockable_per_cpu(void);
