#include "server/helper.h"

#include <string.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "ember/control.h"

int helper_open(int control_fd, enum helper_kind kind, pid_t pid, struct error *error)
{
	struct control_message request = {CONTROL_HELPER, kind, pid};
	struct helper_greeting greeting;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(error, -EAGAIN, "cannot start a helper (%s): try again",
		            strerror(errno));
	AUTO_CLOSE int near = ends[0];
	int status = control_send(control_fd, &request, ends[1]);
	close(ends[1]);
	if (status < 0 || recv(near, &greeting, sizeof(greeting), MSG_WAITALL) != sizeof(greeting))
		return fail(error, -EAGAIN, "a helper did not start: see the daemon's log");
	if (greeting.status < 0)
		return fail(error, greeting.status, "%.*s", (int)sizeof(greeting.error.message),
		            greeting.error.message);
	return take_fd(&near);
}
