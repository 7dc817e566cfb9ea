#include "runtime/dotnet/diagnostics.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "runtime/attach.h"

#define FROM_THE_START "start it with DOTNET_PerfMapEnabled=1"

enum {
	PROCESS_COMMANDS = 4,
	ENABLE_PERF_MAP = 5,
	MAP_WITHOUT_JITDUMP = 3,
};

struct message {
	char magic[14];
	uint16_t size;
	uint8_t command_set, command; /* In an answer, a command of 0 is success. */
	uint16_t reserved;
	uint32_t value;
};

/* The socket's name ends with a key against pid reuse, so try each name with the right prefix. */
static int connect_to(const struct attach_target *target)
{
	AUTO_FREE char *start = format_text("dotnet-diagnostic-%u-", target->credentials.inner_pid);
	AUTO(closedir) DIR *folder = opendir(".");
	int fd = -1;

	for (struct dirent *entry; fd < 0 && folder && (entry = readdir(folder));)
		if (text_starts_with(entry->d_name, start))
			fd = attach_connect(target, entry->d_name);
	return fd;
}

/* Once started the map goes on growing, and another request would list all code again. */
static bool has_map(const struct attach_target *target)
{
	AUTO_FREE char *name = format_text("perf-%u.map", target->credentials.inner_pid);
	struct stat status;

	return lstat(name, &status) == 0 && wall_now() - timespec_nanoseconds(status.st_mtim) <
	                                            monotonic_now() - target->credentials.started;
}

int dotnet_ask_for_map(uint32_t pid, int64_t seen_at, struct error *error)
{
	__attribute__((cleanup(attach_target_deinit))) struct attach_target target;
	struct message message = {"DOTNET_IPC_V1", sizeof(message), PROCESS_COMMANDS,
	                          ENABLE_PERF_MAP, .value = MAP_WITHOUT_JITDUMP};
	int status = attach_target_init(&target, pid, seen_at, error);

	if (status == -ESRCH)
		return fail(error, status, "ended before it could be asked: " FROM_THE_START);
	TRY(status);
	TRY(attach_enter(&target, error));
	if (has_map(&target))
		return 0;
	AUTO_CLOSE int fd = connect_to(&target);
	if (fd < 0)
		return fail(error, -ENOENT, "has no diagnostics socket in /tmp: " FROM_THE_START);
	if (send(fd, &message, sizeof(message), MSG_NOSIGNAL) != sizeof(message) ||
	    recv(fd, &message, sizeof(message), MSG_WAITALL) != sizeof(message))
		return fail(error, -EIO, "did not answer: try again");
	if (message.command || message.value)
		return fail(error, -ENOTSUP, "cannot start a map while it runs: " FROM_THE_START);
	return attach_check_map(&target, true, error);
}
