#include "host/checks.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "ember/limits.h"
#include "host/bpf_support.h"
#include "host/kernel.h"
#include "model/verdict.h"

static bool is_older_than(struct kernel_version version, int major, int minor)
{
	return version.major < major || (version.major == major && version.minor < minor);
}

static void check_version(json_t *checks)
{
	struct kernel_version version = kernel_version_running();
	enum verdict verdict = VERDICT_WARNING;
	const char *remark = "";

	if (is_older_than(version, 5, 10)) {
		verdict = VERDICT_PROBLEM;
		remark = " is older than 5.10";
	} else if (is_older_than(version, 5, 15)) {
		remark = " is probably too old for the bpf sampler";
	} else if (kernel_hangs_on_user_reads(version)) {
		remark = " can hang when BPF reads a stack, so the perf sampler is used";
	} else {
		verdict = VERDICT_OK;
	}
	add_verdict(checks, "kernel", verdict,
	            "Upgrade to Linux 6.1.36 or a later 6.1, or to 6.4 or later.",
	            "Linux %d.%d.%d%s", version.major, version.minor, version.patch, remark);
}

static void check_at_least(json_t *checks, const char *name, int64_t least, const char *otherwise)
{
	AUTO_FREE char *fix = format_text("Run sysctl kernel.%s=%lld.", name, (long long)least);
	int64_t value;

	if (kernel_setting(name, &value))
		add_verdict(checks, name, value < least ? VERDICT_WARNING : VERDICT_OK, fix,
		            "%lld%s", (long long)value, value < least ? otherwise : "");
}

void check_kernel(json_t *checks)
{
	bool has_btf = access("/sys/kernel/btf/vmlinux", F_OK) == 0;
	int64_t value;

	check_version(checks);
	add_verdict(checks, "btf", has_btf ? VERDICT_OK : VERDICT_WARNING,
	            "Use a kernel built with CONFIG_DEBUG_INFO_BTF=y.",
	            has_btf ? "present" : "missing, so only the perf sampler works");
	if (kernel_setting("perf_event_paranoid", &value))
		add_verdict(checks, "perf_event_paranoid", VERDICT_OK, "",
		            "%lld, so the daemon needs %s", (long long)value,
		            value > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON");
	else
		add_verdict(checks, "perf_event_paranoid", VERDICT_PROBLEM,
		            "Use a kernel built with CONFIG_PERF_EVENTS=y, and mount /proc.",
		            "absent: there are no perf events");
	if (kernel_setting("kptr_restrict", &value))
		add_verdict(checks, "kptr_restrict", value >= 2 ? VERDICT_WARNING : VERDICT_OK,
		            "Run sysctl kernel.kptr_restrict=1.", "%lld%s", (long long)value,
		            value >= 2 ? ", so kernel frames have no names" : "");
	check_at_least(checks, "perf_event_max_sample_rate", 2 * EMBER_MAX_FREQUENCY,
	               ", so the kernel throttles fast captures");
	check_at_least(checks, "perf_event_max_stack", PERF_MAX_STACK_DEPTH,
	               ", so deep kernel stacks are cut");
}

static void check_capabilities(json_t *checks)
{
	static const struct {
		cap_value_t capability;
		const char *name, *use;
	} needed[] = {
		{CAP_PERFMON, "CAP_PERFMON", "to sample"},
		{CAP_BPF, "CAP_BPF", "for the bpf sampler"},
		{CAP_SYS_PTRACE, "CAP_SYS_PTRACE", "to see other users' processes"},
		{CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH", "to read their files"},
		{CAP_CHECKPOINT_RESTORE, "CAP_CHECKPOINT_RESTORE", "to read deleted files"},
		{CAP_SYSLOG, "CAP_SYSLOG", "for kernel names"},
	};
	char missing[512] = "";
	size_t used = 0;

	for (size_t i = 0; i < ARRAY_LENGTH(needed); i++) {
		if (!kernel_grants(needed[i].capability))
			used += snprintf(missing + used, sizeof(missing) - used, "%s%s (%s)",
			                 used ? ", " : "lacks ", needed[i].name, needed[i].use);
	}
	add_verdict(checks, "capabilities", used ? VERDICT_WARNING : VERDICT_OK,
	            "Start emberd as root, or grant it these.", "this user %s",
	            used ? missing : "has all that the daemon needs");
}

void check_own_rights(json_t *checks)
{
	struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
	                                .size = sizeof(event),
	                                .config = PERF_COUNT_SW_DUMMY,
	                                .disabled = true};
	struct error obstacle;

	check_capabilities(checks);
	AUTO_CLOSE int event_fd = syscall(SYS_perf_event_open, &event, -1, sched_getcpu(), -1, 0);
	add_verdict(checks, "perf_events", event_fd < 0 ? VERDICT_PROBLEM : VERDICT_OK,
	            "Start emberd as root. In a container, allow the perf_event_open system call.",
	            "%s", event_fd < 0 ? strerror(errno) : "this user may sample every CPU");

	bool has_bpf = bpf_support_check(&obstacle) == 0;
	add_verdict(checks, "bpf", has_bpf ? VERDICT_OK : VERDICT_WARNING,
	            "Remove the cause, or emberd falls back on the perf sampler.", "%s",
	            has_bpf ? "this user may load the bpf sampler" : obstacle.message);
}
