#include "supervisor/confine.h"

#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/securebits.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/memory.h"

#define DEFAULT_NAME "ember"
/* Above the ranges that useradd, subordinate ids, systemd and SSSD give out by default. */
#define FIRST_PRIVATE_ID 2100000000
#define PRIVATE_IDS 1000

/*
 * Picks an id that has no name, and so is unused. The user "nobody" will not do: other services run
 * as it, and could read the history.
 */
static int find_private_account(struct account *ret, struct error *error)
{
	for (uid_t id = FIRST_PRIVATE_ID; id < FIRST_PRIVATE_ID + PRIVATE_IDS; id++) {
		if (!getpwuid(id) && !getgrgid(id)) {
			*ret = (struct account){id, id};
			return 0;
		}
	}
	return fail(error, -EINVAL,
	            "there is no user '" DEFAULT_NAME
	            "', and no free id to use instead: create that user");
}

int account_find(const char *name, struct account *ret, struct error *error)
{
	if (geteuid() != 0) {
		*ret = (struct account){geteuid(), getegid()};
		return 0;
	}
	const struct passwd *user = getpwnam(name ?: DEFAULT_NAME);
	if (!user && !name)
		return find_private_account(ret, error);
	if (!user)
		return fail(error, -EINVAL,
		            "there is no user '%s': create it, or change user in [daemon]", name);
	*ret = (struct account){user->pw_uid, user->pw_gid};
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
		return errno == EINVAL ? fail(error, -EPERM,
		                              "user %u does not exist in this user namespace: run "
		                              "emberd in the host's",
		                              account->uid)
		                       : cannot_become(account, error);
	return 0;
}

static int set_identity(const struct confinement *confinement, struct error *error)
{
	uint64_t kept = confinement->capabilities & capabilities_held();
	AUTO(cap_free) cap_t wanted = cap_init();

	/*
	 * cap_drop_bound and PR_SET_SECUREBITS need CAP_SETPCAP, and their failure is ignored.
	 * Without exec, the bounding set is only defence in depth.
	 */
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

int confine(const struct confinement *confinement, struct error *error)
{
	pid_t supervisor = getppid();

	TRY(set_identity(confinement, error));
	/* These come after set_identity, since a change of user resets both. */
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_PDEATHSIG, confinement->signal_when_orphaned);
	if (getppid() != supervisor)
		raise(SIGKILL);
	int status = system_calls_limit(confinement->permissions);
	if (status < 0)
		return fail(error, -EPERM,
		            "cannot install a seccomp filter (%s): use a kernel with "
		            "CONFIG_SECCOMP_FILTER, and allow seccomp() for emberd",
		            strerror(-status));
	return 0;
}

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
