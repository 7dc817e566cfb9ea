#include "supervisor/uprobes.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/packet.h"
#include "model/uprobe.h"

/* The collector passes an open file, so root follows no path that a process chose. */
static int open_uprobe(int file, const struct uprobe_request *request)
{
	AUTO_BUFFER struct buffer text = {0};
	AUTO_FREE char *path = format_text("/proc/self/fd/%d", file);
	const char *type = read_text_file(&text, "/sys/bus/event_source/devices/uprobe/type");

	if (!type)
		return -ENOTSUP;
	if (file < 0 || request->semaphore > UINT32_MAX)
		return -EINVAL;

	struct perf_event_attr attributes = {
		.type = strtoul(type, NULL, 10),
		.size = sizeof(attributes),
		.config = request->semaphore << 32, /* Bit 0 would make it a return probe. */
		.uprobe_path = (uintptr_t)path,
		.probe_offset = request->offset,
	};
	int fd = syscall(SYS_perf_event_open, &attributes, request->tid, -1, -1,
	                 PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int uprobes_serve(int socket, struct probe_grants *grants)
{
	struct uprobe_request request;
	AUTO_CLOSE int file = -1;
	int status = packet_receive(socket, &request, sizeof(request), &file);

	if (status == -EPIPE)
		return status;
	status = status ?: probe_grants_check(grants, request.streams, request.tid);
	AUTO_CLOSE int event = status < 0 ? status : open_uprobe(file, &request);
	return packet_send(socket, &(int){MIN(event, 0)}, sizeof(int), event);
}
