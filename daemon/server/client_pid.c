#include "server/client_pid.h"

#include <string.h>

#include "base/file.h"
#include "base/memory.h"

static char *read_task_file(pid_t pid, const char *name, struct buffer *text)
{
	return read_text_file(text, "/proc/%d/task/%d/%s", pid, pid, name) ?: "";
}

/* The pid in the process's own namespace; 0 if that namespace is ours, or the process is hidden. */
static pid_t inner_pid(pid_t pid)
{
	static const char label[] = "\nNSpid:";
	AUTO_BUFFER struct buffer text = {0};
	char *at = strstr(read_task_file(pid, "status", &text), label);
	pid_t inner = 0;

	if (!at)
		return 0;
	strtol(at + strlen(label), &at, 10);
	while (*at == '\t')
		inner = strtol(at + 1, &at, 10);
	return inner;
}

int client_pid_translate(pid_t client, pid_t *pid, struct error *error)
{
	AUTO_BUFFER struct buffer text = {0};

	if (client && !inner_pid(client))
		return 0;
	char *children = read_task_file(client, "children", &text);
	for (pid_t candidate = client; candidate; candidate = strtol(children, &children, 10)) {
		if (inner_pid(candidate) == *pid) {
			*pid = candidate;
			return 0;
		}
	}
	return fail(
		error, -ENOTSUP,
		"the client is in another pid namespace, where the daemon cannot find process %d: "
		"run both in the host's namespace (docker: --pid=host)",
		*pid);
}
