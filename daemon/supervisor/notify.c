#include "supervisor/notify.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"

void notify_service_manager(const char *state)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = {AF_UNIX};

	if (!path || strlen(path) >= sizeof(address.sun_path))
		return;
	memcpy(address.sun_path, path, strlen(path));
	if (*path == '@')
		address.sun_path[0] = '\0';
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	sendto(fd, state, strlen(state), MSG_DONTWAIT | MSG_NOSIGNAL, (struct sockaddr *)&address,
	       offsetof(struct sockaddr_un, sun_path) + strlen(path));
}

int64_t watchdog_interval(void)
{
	int64_t microseconds;
	int64_t pid;

	if (!parse_integer(getenv("WATCHDOG_USEC") ?: "", &microseconds) || microseconds <= 0 ||
	    (parse_integer(getenv("WATCHDOG_PID") ?: "", &pid) && pid != getpid()))
		return 0;
	return MIN(microseconds, DAY / MICROSECOND) * MICROSECOND / 3;
}
