#include "server/history_folder.h"

#include <limits.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/packet.h"
#include "base/text.h"
#include "ember/control.h"
#include "server/helper.h"

#define SUPERVISOR_TIMEOUT_SECONDS 2

struct watch {
	int folder_fd, control_fd;
	char path[PATH_MAX]; /* Empty if it is unknown. */
};

static void recall_path(struct watch *watch)
{
	if (!getcwd(watch->path, sizeof(watch->path)))
		watch->path[0] = '\0';
}

/* stat() also sees a new mount. The fallback, getcwd(), needs no permission on parent folders. */
static bool has_moved(void *context)
{
	const struct watch *watch = context;
	char path[PATH_MAX];
	struct stat held;
	struct stat named;

	if (fstat(watch->folder_fd, &held) < 0 || held.st_nlink == 0)
		return true;
	if (stat(watch->path, &named) == 0)
		return held.st_ino != named.st_ino || held.st_dev != named.st_dev;
	return watch->path[0] && (!getcwd(path, sizeof(path)) || !text_equal(path, watch->path));
}

static int ask_supervisor(int control_fd, struct error *error)
{
	struct helper_greeting reply;
	int ends[2];
	int folder;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(error, -errno, "%m");
	AUTO_CLOSE int near = ends[0];
	setsockopt(near, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){SUPERVISOR_TIMEOUT_SECONDS},
	           sizeof(struct timeval));
	int status = control_send(control_fd, &(struct control_message){CONTROL_FOLDER}, ends[1]);
	close(ends[1]);
	if (status < 0 || packet_receive(near, &reply, sizeof(reply), &folder) < 0)
		return fail(error, -EIO, "the folder has gone, and the supervisor does not answer");
	if (folder < 0)
		return fail(error, -EIO, "%.*s", (int)sizeof(reply.error.message),
		            reply.error.message);
	return folder;
}

static int reopen(void *context, struct error *error)
{
	struct watch *watch = context;

	/* The supervisor locks the folder that it finds, which may be this one again. */
	flock(watch->folder_fd, LOCK_UN);
	AUTO_CLOSE int folder = ask_supervisor(watch->control_fd, error);
	int status = folder;
	if (status >= 0 && fchdir(folder) < 0)
		status = fail(error, -errno, "cannot enter the history's folder: %m");
	if (status < 0) {
		flock(watch->folder_fd, LOCK_EX | LOCK_NB);
		return status;
	}
	close(watch->folder_fd);
	watch->folder_fd = take_fd(&folder);
	recall_path(watch);
	return 0;
}

struct history_folder history_folder_watch(int folder_fd, int control_fd)
{
	struct watch *watch = NEW(struct watch);

	watch->folder_fd = folder_fd;
	watch->control_fd = control_fd;
	recall_path(watch);
	return (struct history_folder){has_moved, reopen, watch};
}
