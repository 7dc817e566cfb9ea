#include "host/bpf_support.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/memory.h"
#include "host/kernel.h"

#define MOVE(to, from) ((struct bpf_insn){BPF_ALU64 | BPF_MOV | BPF_X, to, from})
#define SET(to, value) ((struct bpf_insn){BPF_ALU64 | BPF_MOV | BPF_K, to, .imm = (value)})
#define ADD(to, value) ((struct bpf_insn){BPF_ALU64 | BPF_ADD | BPF_K, to, .imm = (value)})
#define CALL(helper) ((struct bpf_insn){BPF_JMP | BPF_CALL, .imm = (helper)})
#define RETURN_0 SET(BPF_REG_0, 0), ((struct bpf_insn){BPF_JMP | BPF_EXIT})

static int try_loading(const struct bpf_insn *code, size_t length)
{
	union bpf_attr request;

	memset(&request, 0, sizeof(request));
	request.prog_type = BPF_PROG_TYPE_PERF_EVENT;
	request.insns = (uintptr_t)code;
	request.insn_cnt = length;
	request.license = (uintptr_t) "Dual MIT/GPL";
	AUTO_CLOSE int fd = syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
	return fd < 0 ? -errno : 0;
}

static bool can_read_with(enum bpf_func_id helper)
{
	const struct bpf_insn code[] = {
		MOVE(BPF_REG_1, BPF_REG_10), ADD(BPF_REG_1, -8), SET(BPF_REG_2, 8),
		SET(BPF_REG_3, 0),           CALL(helper),       RETURN_0};

	return try_loading(code, ARRAY_LENGTH(code)) == 0;
}

static bool can_find_registers(void)
{
	const struct bpf_insn code[] = {CALL(BPF_FUNC_get_current_task_btf),
	                                MOVE(BPF_REG_1, BPF_REG_0), CALL(BPF_FUNC_task_pt_regs),
	                                RETURN_0};

	return try_loading(code, ARRAY_LENGTH(code)) == 0;
}

static bool is_in_user_namespace(void)
{
	AUTO_BUFFER struct buffer text = {0};
	const char *map = read_text_file(&text, "/proc/self/uid_map");

	return map && !strstr(map, " 4294967295");
}

static int explain_shortage(int status, struct error *error)
{
	if (status == -EMFILE || status == -ENFILE)
		return fail(error, status,
		            "there are no file descriptors left for BPF: raise `ulimit -n`");
	if (status == -ENOMEM)
		return fail(error, status,
		            "the kernel has no memory for BPF maps and programs: raise the memory "
		            "limit of emberd's cgroup");
	return 0;
}

static int explain_refusal(int status, struct error *error)
{
	bool lacks_bpf = !kernel_grants(CAP_BPF), lacks_perfmon = !kernel_grants(CAP_PERFMON);
	int64_t setting;

	TRY(explain_shortage(status, error));
	if (!kernel_setting("unprivileged_bpf_disabled", &setting) && status == -ENOSYS)
		return fail(error, status,
		            "this kernel has no BPF: use one built with CONFIG_BPF_SYSCALL");
	if (status == -EINVAL)
		return fail(error, status,
		            "this kernel cannot run BPF on perf events: use one built with "
		            "CONFIG_BPF_EVENTS");
	if (is_in_user_namespace())
		return fail(error, status,
		            "the kernel refuses BPF in a user namespace: run emberd in the host's");
	if (lacks_bpf || lacks_perfmon)
		return fail(error, status, "the kernel refused BPF (%s): grant %s",
		            strerror(-status),
		            !lacks_bpf       ? "CAP_PERFMON"
		            : !lacks_perfmon ? "CAP_BPF"
		                             : "CAP_BPF and CAP_PERFMON");
	return fail(error, status, "%s refused BPF (%s): allow the bpf system call for emberd",
	            status == -EACCES ? "a security module, such as SELinux,"
	                              : "a seccomp filter or a security module",
	            strerror(-status));
}

int bpf_support_check(struct error *error)
{
	struct kernel_version version = kernel_version_running();
	const struct bpf_insn empty[] = {RETURN_0};
	int status = try_loading(empty, ARRAY_LENGTH(empty));

	if (status < 0)
		return explain_refusal(status, error);
	/*
	 * Lockdown forbids kernel reads but not user reads. Probe for that, since its status file
	 * is in securityfs, which may not be mounted.
	 */
	if (!can_read_with(BPF_FUNC_probe_read_kernel) && can_read_with(BPF_FUNC_probe_read_user))
		return fail(error, -EPERM,
		            "kernel lockdown is at confidentiality, which forbids BPF to read "
		            "kernel memory: boot with lockdown=integrity");
	if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
		return fail(error, -ENOENT,
		            "there is no BTF in /sys/kernel/btf: mount /sys, or use a kernel built "
		            "with CONFIG_DEBUG_INFO_BTF");
	if (!can_find_registers())
		return fail(error, -ENOTSUP,
		            "BPF cannot find a task's registers on Linux %d.%d: upgrade to 5.15 or "
		            "later",
		            version.major, version.minor);
	return 0;
}

int bpf_explain_failure(int status, const char *needs, struct error *error)
{
	struct kernel_version version = kernel_version_running();

	if (explain_shortage(status, error) < 0 || bpf_support_check(error) < 0)
		return status;
	if (status == -EPERM)
		return fail(error, status,
		            "the kernel refused a BPF map or hook (%s): allow it in the security "
		            "policy",
		            strerror(-status));
	AUTO_FREE char *condition =
		needs ? format_text("it needs %s; if the kernel has that, ", needs) : copy_text("");
	return fail(error, status,
	            "Linux %d.%d.%d did not accept the BPF program (%s): %sreport this with the "
	            "log of emberd under EMBER_DEBUG_BPF=1",
	            version.major, version.minor, version.patch, strerror(-status), condition);
}
