#include "supervisor/confine.h"

#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/securebits.h>
#include <pwd.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/memory.h"

#define DEFAULT_NAME "ember"
#define NOBODY 65534

int account_find(const char *name, struct account *ret, struct error *error)
{
	if (geteuid() != 0) {
		*ret = (struct account){geteuid(), getegid()};
		return 0;
	}
	const struct passwd *user = name ? getpwnam(name) : getpwnam(DEFAULT_NAME) ?: getpwnam("nobody");
	if (name && !user)
		return fail(error, -EINVAL,
		            "there is no user '%s': create it, or change user in [daemon]", name);
	*ret = user ? (struct account){user->pw_uid, user->pw_gid}
	            : (struct account){NOBODY, NOBODY};
	return 0;
}

int group_find(const char *name, gid_t *ret, struct error *error)
{
	const struct group *group = name || geteuid() == 0 ? getgrnam(name ?: DEFAULT_NAME) : NULL;

	if (name && !group)
		return fail(error, -EINVAL,
		            "there is no group '%s': create it, or change socket_group in [daemon]",
		            name);
	*ret = group ? group->gr_gid : (gid_t)-1;
	return 0;
}

DEFINE_CLEANUP(cap_t, cap_free)

uint64_t capabilities_held(void)
{
	AUTO(cap_free) cap_t held = cap_get_proc();
	uint64_t bits = 0;

	for (cap_value_t number = 0; number < cap_max_bits(); number++) {
		cap_flag_value_t value = CAP_CLEAR;
		cap_get_flag(held, number, CAP_PERMITTED, &value);
		bits |= value == CAP_SET ? CAPABILITY(number) : 0;
	}
	return bits;
}

static int cannot_become(const struct account *account, struct error *error)
{
	return fail(error, -EPERM,
	            "cannot become user %u: grant CAP_SETUID and CAP_SETGID, or set user = root in "
	            "[daemon]",
	            account->uid);
}

int account_check(const struct account *account, struct error *error)
{
	uint64_t needed = CAPABILITY(CAP_SETUID) | CAPABILITY(CAP_SETGID);

	if (account->uid != geteuid() && (capabilities_held() & needed) != needed)
		return cannot_become(account, error);
	return 0;
}

static int become(const struct account *account, struct error *error)
{
	if (!account || account->uid == geteuid())
		return 0;
	prctl(PR_SET_KEEPCAPS, 1);
	if (setgroups(0, NULL) < 0 || setresgid(account->gid, account->gid, account->gid) < 0 ||
	    setresuid(account->uid, account->uid, account->uid) < 0)
		return cannot_become(account, error);
	return 0;
}

static int set_identity(const struct confinement *confinement, struct error *error)
{
	uint64_t kept = confinement->capabilities & capabilities_held();
	AUTO(cap_free) cap_t wanted = cap_init();

	/* These two take CAP_SETPCAP. Without exec, the bounding set is only a second fence. */
	for (cap_value_t number = 0; number < cap_max_bits(); number++) {
		if (kept & CAPABILITY(number)) {
			cap_set_flag(wanted, CAP_PERMITTED, 1, &number, CAP_SET);
			cap_set_flag(wanted, CAP_EFFECTIVE, 1, &number, CAP_SET);
		} else {
			cap_drop_bound(number);
		}
	}
	/* Otherwise access() ignores the capabilities of a user other than root. */
	if (kept && confinement->account)
		prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP);
	TRY(become(confinement->account, error));
	if (cap_set_proc(wanted) < 0)
		return fail(error, -EPERM,
		            "cannot drop capabilities (%s): allow capset() for emberd",
		            strerror(errno));
	return 0;
}

/* A call is refused unless the process has one of the permissions beside it. */
static const struct {
	const char *names;
	unsigned permissions;
} guarded_calls[] = {
	{"execve execveat ptrace process_vm_writev pidfd_getfd open_by_handle_at userfaultfd "
         "io_uring_setup unshare mount umount2 pivot_root chroot fsopen fsmount fspick move_mount "
         "open_tree mount_setattr init_module finit_module delete_module kexec_load "
         "kexec_file_load reboot swapon swapoff acct quotactl add_key keyctl request_key syslog "
         "sethostname setdomainname iopl ioperm fanotify_init listen"},
	{"socket connect bind", MAY_USE_UNIX_SOCKETS | MAY_USE_NETWORK},
	{"bpf perf_event_open process_vm_readv", MAY_SAMPLE},
	{"setns", MAY_ENTER_NAMESPACES},
};

DEFINE_CLEANUP(scmp_filter_ctx, seccomp_release)

static int refuse_calls(scmp_filter_ctx filter, const char *names)
{
	AUTO_FREE char *copy = copy_text(names);

	for (char *name, *rest = copy; (name = strsep(&rest, " "));) {
		int call = seccomp_syscall_resolve_name(name);
		if (call != __NR_SCMP_ERROR)
			TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), call, 0));
	}
	return 0;
}

static int filter_calls(unsigned permissions)
{
	AUTO(seccomp_release) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (!filter)
		return -ENOSYS;
	for (size_t i = 0; i < ARRAY_LENGTH(guarded_calls); i++)
		if (!(guarded_calls[i].permissions & permissions))
			TRY(refuse_calls(filter, guarded_calls[i].names));
	if ((permissions & (MAY_USE_UNIX_SOCKETS | MAY_USE_NETWORK)) == MAY_USE_UNIX_SOCKETS)
		TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(socket), 1,
		                     SCMP_A0(SCMP_CMP_NE, AF_UNIX)));
	/* A filter cannot read clone3's flags. On ENOSYS glibc uses clone, whose flags it can. */
	TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0));
	TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
	                     SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER)));
	return seccomp_load(filter);
}

int confine(const struct confinement *confinement, struct error *error)
{
	pid_t supervisor = getppid();

	TRY(set_identity(confinement, error));
	/* A change of user resets both of these. */
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_PDEATHSIG, confinement->signal_when_orphaned);
	if (getppid() != supervisor)
		raise(SIGKILL);
	int status = filter_calls(confinement->permissions);
	if (status < 0)
		return fail(error, -EPERM,
		            "cannot install a seccomp filter (%s): use a kernel with "
		            "CONFIG_SECCOMP_FILTER, and allow seccomp() for emberd",
		            strerror(-status));
	return 0;
}

DEFINE_CLEANUP(DIR *, closedir)

void keep_only_descriptors(const int *fds, size_t count)
{
	int nothing = open("/dev/null", O_RDWR);
	AUTO(closedir) DIR *listing = opendir("/proc/self/fd");

	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDOUT_FILENO);
	for (struct dirent *entry; listing && (entry = readdir(listing));) {
		int fd = strtol(entry->d_name, NULL, 10);
		bool is_kept = fd <= STDERR_FILENO || fd == dirfd(listing);
		for (size_t i = 0; i < count; i++)
			is_kept |= fds[i] == fd;
		if (!is_kept)
			close(fd);
	}
}
