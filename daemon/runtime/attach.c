#include "runtime/attach.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/capability.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#define ANSWER_PATIENCE (10 * SECOND)

int attach_target_init(struct attach_target *target, uint32_t pid, int64_t seen_at,
                       struct error *error)
{
	AUTO_FREE char *root = format_text("/proc/%u/root", pid);

	*target = (struct attach_target){pid, syscall(SYS_pidfd_open, pid, 0), -1};
	if (target->pidfd < 0 || !credentials_read(pid, &target->credentials) ||
	    target->credentials.started > seen_at)
		return -ESRCH;
	target->root = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (target->root < 0 && errno == EACCES)
		return fail(error, -EPERM, "is out of reach: give emberd CAP_SYS_PTRACE");
	return target->root < 0 ? -ESRCH : 0;
}

void attach_target_deinit(struct attach_target *target)
{
	close_scoped(&target->pidfd);
	close_scoped(&target->root);
}

/* A runtime accepts only its own user, who can also tamper with the files that are opened next. */
static int become_its_user(const struct attach_target *target, struct error *error)
{
	uid_t user = target->credentials.user;
	gid_t group = target->credentials.group;
	cap_t none = cap_init();

	setgroups(0, NULL);
	bool is_done = setresgid(group, group, group) == 0 && setresuid(user, user, user) == 0 &&
	               cap_set_proc(none) == 0;
	cap_free(none);
	if (!is_done)
		return fail(error, -EPERM,
		            "belongs to user %u: give emberd CAP_SETUID and CAP_SETGID", user);
	return 0;
}

static int enter_its_tmp(const struct attach_target *target, struct error *error)
{
	AUTO_CLOSE int folder = locate_beneath(target->root, "/tmp");

	if (folder < 0 || fchdir(folder) < 0)
		return fail(error, -ENOENT, "has no /tmp to write its map in: give it one");
	return 0;
}

/* The runtime would follow a link, and would hang on a FIFO with its compilers locked. */
int attach_check_map(const struct attach_target *target, bool must_exist, struct error *error)
{
	AUTO_FREE char *name = format_text("perf-%u.map", target->credentials.inner_pid);
	struct stat status;

	if (lstat(name, &status) < 0)
		return must_exist
		               ? fail(error, -EIO, "could not write /tmp/%s: see its output", name)
		               : 0;
	if (!S_ISREG(status.st_mode) || status.st_nlink > 1 || status.st_uid != geteuid())
		return fail(
			error, -EEXIST,
			"was left alone, since /tmp/%s is not a plain file of its own: delete that",
			name);
	return 0;
}

int attach_enter(const struct attach_target *target, struct error *error)
{
	TRY(become_its_user(target, error));
	TRY(enter_its_tmp(target, error));
	return attach_check_map(target, false, error);
}

int attach_connect(const struct attach_target *target, const char *name)
{
	struct sockaddr_un address = {AF_UNIX};
	struct timeval patience = {ANSWER_PATIENCE / SECOND};
	struct ucred peer = {0};
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", name);
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -1;
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
	return (uint32_t)peer.pid == target->pid ? take_fd(&fd) : -1;
}
