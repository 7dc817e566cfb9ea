#include "host/kernel.h"

#include <stdlib.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "base/file.h"

static struct kernel_version read_numbers(const char *text)
{
	struct kernel_version version = {0};

	/* NOLINTNEXTLINE(cert-err34-c) */
	sscanf(text, "%d.%d.%d", &version.major, &version.minor, &version.patch);
	return version;
}

struct kernel_version kernel_version_parse(const char *release, const char *version,
                                           const char *signature)
{
	struct kernel_version stated = read_numbers(release);
	const char *debian = strstr(version, "Debian ");
	const char *ubuntu = signature ? strrchr(signature, ' ') : NULL;
	struct kernel_version upstream = read_numbers(ubuntu   ? ubuntu + 1
	                                              : debian ? debian + strlen("Debian ")
	                                                       : "");

	return upstream.major == stated.major && upstream.minor == stated.minor ? upstream : stated;
}

struct kernel_version kernel_version_running(void)
{
	AUTO_BUFFER struct buffer text = {0};
	struct utsname names;

	uname(&names);
	return kernel_version_parse(names.release, names.version,
	                            read_text_file(&text, "/proc/version_signature"));
}

bool kernel_hangs_on_user_reads(struct kernel_version version)
{
	if (version.major == 5)
		return version.minor >= 19;
	if (version.major != 6 || version.minor >= 4)
		return false;
	return !(version.minor == 1 && version.patch >= 36) &&
	       !(version.minor == 3 && version.patch >= 10);
}

bool kernel_setting(const char *name, int64_t *ret)
{
	AUTO_BUFFER struct buffer text = {0};
	const char *value = read_text_file(&text, "/proc/sys/kernel/%s", name);

	*ret = value ? strtoll(value, NULL, 10) : 0;
	return value != NULL;
}

bool kernel_grants(int capability)
{
	cap_t own = cap_get_proc();
	cap_flag_value_t held = CAP_CLEAR;

	cap_get_flag(own, capability, CAP_EFFECTIVE, &held);
	cap_free(own);
	return held == CAP_SET;
}

size_t kernel_lockable_per_cpu(void)
{
	struct rlimit limit;
	int64_t mlock_kb = 0;

	if (kernel_grants(CAP_IPC_LOCK) || getrlimit(RLIMIT_MEMLOCK, &limit) < 0 ||
	    limit.rlim_cur == RLIM_INFINITY)
		return SIZE_MAX;
	kernel_setting("perf_event_mlock_kb", &mlock_kb);
	return mlock_kb * 1024 + limit.rlim_cur / get_nprocs();
}
