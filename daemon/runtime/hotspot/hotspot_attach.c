#include "runtime/hotspot/hotspot_attach.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#define LISTENER_PATIENCE (5 * SECOND)
#define ANSWER_PATIENCE (10 * SECOND)
#define LISTENER_POLL (5 * MILLISECOND)
/* A trigger file that is younger than this belongs to another tool that is attaching now. */
#define TRIGGER_LIFETIME (30 * SECOND)

struct jvm {
	uint32_t pid;
	int pidfd; /* Signals go through this, so they cannot reach a later process with the pid. */
	int root;
	struct credentials credentials;
	struct hotspot_state state;
};

static void jvm_deinit(struct jvm *jvm)
{
	close_scoped(&jvm->pidfd);
	close_scoped(&jvm->root);
	hotspot_state_deinit(&jvm->state);
}

static int has_ended(struct error *error)
{
	return fail(error, -ESRCH,
	            "ended before its last map could be asked for: start it with "
	            "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit");
}

static int examine(struct jvm *jvm, int64_t seen_at, struct error *error)
{
	AUTO_FREE char *root = format_text("/proc/%u/root", jvm->pid);

	jvm->pidfd = syscall(SYS_pidfd_open, jvm->pid, 0);
	if (jvm->pidfd < 0 || !credentials_read(jvm->pid, &jvm->credentials) ||
	    jvm->credentials.started > seen_at)
		return has_ended(error);
	jvm->root = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (jvm->root < 0 && errno == EACCES)
		return fail(error, -EPERM, "is out of reach: give emberd CAP_SYS_PTRACE");
	if (jvm->root < 0)
		return has_ended(error);
	hotspot_state_read(jvm->pid, &jvm->state);
	if (!jvm->state.maps_jvm)
		return fail(error, -EINVAL, "is no HotSpot JVM, and was left alone");
	return 0;
}

/* The JVM trusts only its own user, and the files that follow are that user's to tamper with. */
static int become_its_user(const struct jvm *jvm, struct error *error)
{
	uid_t user = jvm->credentials.user;
	gid_t group = jvm->credentials.group;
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

static int enter_its_tmp(const struct jvm *jvm, struct error *error)
{
	AUTO_CLOSE int folder = locate_beneath(jvm->root, "/tmp");

	if (folder < 0 || fchdir(folder) < 0)
		return fail(error, -ENOENT, "has no /tmp to write its map in: give it one");
	return 0;
}

/* The JVM would write through a link, and would hang on a FIFO with its compilers locked. */
static int check_map(const struct jvm *jvm, bool must_exist, struct error *error)
{
	AUTO_FREE char *name = format_text("perf-%u.map", jvm->credentials.inner_pid);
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

/* A socket to this very process, or -1. */
static int connect_to(const struct jvm *jvm)
{
	struct sockaddr_un address = {AF_UNIX};
	struct timeval patience = {ANSWER_PATIENCE / SECOND};
	struct ucred peer = {0};
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), ".java_pid%u",
	         jvm->credentials.inner_pid);
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -1;
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
	return (uint32_t)peer.pid == jvm->pid ? take_fd(&fd) : -1;
}

static int await_listener(const struct jvm *jvm, struct error *error)
{
	for (int64_t end = monotonic_now() + LISTENER_PATIENCE; monotonic_now() < end;) {
		int fd = connect_to(jvm);
		if (fd >= 0)
			return fd;
		nanosleep(&(struct timespec){0, LISTENER_POLL}, NULL);
	}
	return fail(error, -ETIMEDOUT, "did not start listening in time: try again");
}

static int create_trigger(const char *name)
{
	struct stat old;

	if (lstat(name, &old) == 0 &&
	    wall_now() - timespec_nanoseconds(old.st_mtim) > TRIGGER_LIFETIME)
		unlink(name);
	return mknod(name, S_IFREG | 0600, 0) < 0 ? -errno : 0;
}

static int start_listener(struct jvm *jvm, struct error *error)
{
	AUTO_FREE char *trigger = format_text(".attach_pid%u", jvm->credentials.inner_pid);

	TRY(hotspot_check_ready(&jvm->state, jvm->root, error));
	int status = create_trigger(trigger);
	if (status == -EEXIST)
		return await_listener(jvm, error);
	if (status < 0)
		return fail(error, status, "cannot write in its /tmp (%s): make that writable",
		            strerror(-status));

	/* Another tool may have started the listener meanwhile. */
	int fd = connect_to(jvm);
	if (fd < 0 && syscall(SYS_pidfd_send_signal, jvm->pidfd, SIGQUIT, NULL, 0) < 0)
		fd = has_ended(error);
	else if (fd < 0)
		fd = await_listener(jvm, error);
	/* A JVM that gets to the signal late, and finds no trigger, prints all its threads. */
	if (fd != -ETIMEDOUT)
		unlink(trigger);
	return fd;
}

static int ask(int fd, struct error *error)
{
	static const char request[] = "1\0jcmd\0Compiler.perfmap\0\0";
	char answer[256] = "";

	if (send(fd, request, sizeof(request), MSG_NOSIGNAL) != sizeof(request) ||
	    recv(fd, answer, sizeof(answer) - 1, MSG_WAITALL) <= 0)
		return fail(error, -EIO, "did not answer: try again");
	if (!text_starts_with(answer, "0\n"))
		return fail(error, -ENOTSUP, "cannot write a map: use JDK 17 or later");
	return 0;
}

int hotspot_ask_for_map(uint32_t pid, int64_t seen_at, struct error *error)
{
	__attribute__((cleanup(jvm_deinit))) struct jvm jvm = {pid, -1, -1};

	TRY(examine(&jvm, seen_at, error));
	TRY(become_its_user(&jvm, error));
	TRY(enter_its_tmp(&jvm, error));
	TRY(check_map(&jvm, false, error));
	AUTO_CLOSE int fd = connect_to(&jvm);
	if (fd < 0)
		fd = start_listener(&jvm, error);
	TRY(fd);
	TRY(ask(fd, error));
	return check_map(&jvm, true, error);
}
