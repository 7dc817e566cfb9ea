#include "runtime/hotspot/hotspot_attach.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "runtime/attach.h"

#define LISTENER_PATIENCE (5 * SECOND)
#define LISTENER_POLL (5 * MILLISECOND)
/* A trigger file that is younger than this belongs to another tool that is attaching now. */
#define TRIGGER_LIFETIME (30 * SECOND)

struct jvm {
	struct attach_target target;
	struct hotspot_state state;
};

static void jvm_deinit(struct jvm *jvm)
{
	attach_target_deinit(&jvm->target);
	hotspot_state_deinit(&jvm->state);
}

static int has_ended(struct error *error)
{
	return fail(error, -ESRCH,
	            "ended before its last map could be asked for: start it with "
	            "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit");
}

static int examine(struct jvm *jvm, uint32_t pid, int64_t seen_at, struct error *error)
{
	int status = attach_target_init(&jvm->target, pid, seen_at, error);

	if (status < 0)
		return status == -ESRCH ? has_ended(error) : status;
	hotspot_state_read(pid, &jvm->state);
	if (!jvm->state.maps_jvm)
		return fail(error, -EINVAL, "is no HotSpot JVM, and was left alone");
	return 0;
}

static int connect_to(const struct jvm *jvm)
{
	AUTO_FREE char *name = format_text(".java_pid%u", jvm->target.credentials.inner_pid);

	return attach_connect(&jvm->target, name);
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
	AUTO_FREE char *trigger = format_text(".attach_pid%u", jvm->target.credentials.inner_pid);

	TRY(hotspot_check_ready(&jvm->state, jvm->target.root, error));
	int status = create_trigger(trigger);
	if (status == -EEXIST)
		return await_listener(jvm, error);
	if (status < 0)
		return fail(error, status, "cannot write in its /tmp (%s): make that writable",
		            strerror(-status));

	/* Another tool may have started the listener meanwhile. */
	int fd = connect_to(jvm);
	if (fd < 0 && syscall(SYS_pidfd_send_signal, jvm->target.pidfd, SIGQUIT, NULL, 0) < 0)
		fd = has_ended(error);
	else if (fd < 0)
		fd = await_listener(jvm, error);
	/* Keep the file after a timeout: without it, the late signal causes a thread dump. */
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
	__attribute__((cleanup(jvm_deinit))) struct jvm jvm = {0};

	TRY(examine(&jvm, pid, seen_at, error));
	TRY(attach_enter(&jvm.target, error));
	AUTO_CLOSE int fd = connect_to(&jvm);
	if (fd < 0)
		fd = start_listener(&jvm, error);
	TRY(fd);
	TRY(ask(fd, error));
	return attach_check_map(&jvm.target, true, error);
}
