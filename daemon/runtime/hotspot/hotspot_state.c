#include <dirent.h>
#include <signal.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "process/procfs.h"
#include "runtime/hotspot/counters.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/hotspot/hotspot_attach.h"

#define LARGEST_COUNTERS (4 * MIB)

static void read_mappings(uint32_t pid, struct hotspot_state *state)
{
	AUTO_BUFFER struct buffer text = {0};
	char *rest = read_text_file(&text, "/proc/%u/maps", pid);

	for (const char *line; (line = strsep(&rest, "\n"));) {
		const char *path = strchr(line, '/');
		if (!path)
			continue;
		/* After an upgrade " (deleted)" follows the name. */
		state->maps_jvm |= text_starts_with(text_basename(path), "libjvm.so");
		state->maps_launcher |= text_starts_with(text_basename(path), "libjli.so");
		if (strstr(path, "/hsperfdata_"))
			snprintf(state->counters_path, sizeof(state->counters_path), "%s", path);
	}
}

static bool has_quit_in(const char *status, const char *label)
{
	const char *at = strstr(status, label);

	return at && strtoull(at + strlen(label), NULL, 16) & 1 << (SIGQUIT - 1);
}

static bool has_thread(uint32_t pid, const char *wanted)
{
	AUTO_FREE char *path = format_text("/proc/%u/task", pid);
	AUTO(closedir) DIR *tasks = opendir(path);
	char name[TASK_NAME_SIZE];

	for (struct dirent *entry; tasks && (entry = readdir(tasks));) {
		uint32_t tid = strtoul(entry->d_name, NULL, 10);
		if (tid && tid != pid && procfs_read_name(tid, name) && text_equal(name, wanted))
			return true;
	}
	return false;
}

void hotspot_state_read(uint32_t pid, struct hotspot_state *ret)
{
	AUTO_BUFFER struct buffer text = {0};
	AUTO_LAUNCH struct launch launch = {0};

	*ret = (struct hotspot_state){0};
	read_mappings(pid, ret);
	ret->has_dispatcher = has_thread(pid, "Signal Dispatch");
	if (launch_read(pid, &launch))
		hotspot_add_options(&launch, &ret->options);

	const char *status = read_text_file(&text, "/proc/%u/status", pid);
	if (!status)
		return;
	ret->is_stopped = strstr(status, "\nState:\tT") || strstr(status, "\nState:\tt");
	ret->handles_quit = has_quit_in(status, "\nSigCgt:") && !has_quit_in(status, "\nSigIgn:");
}

void hotspot_state_deinit(struct hotspot_state *state)
{
	buffer_deinit(&state->options);
}

static bool read_counters(const struct hotspot_state *state, int root, struct buffer *ret)
{
	struct stat status;
	AUTO_CLOSE int located = locate_beneath(root, state->counters_path);
	AUTO_CLOSE int fd = located < 0 ? -1 : reopen_regular(located, &status);

	return fd >= 0 && buffer_read(ret, fd, LARGEST_COUNTERS) == 0;
}

static int attach_is_off(struct error *error)
{
	return fail(error, -EPERM,
	            "takes no requests, and was left alone: start it without "
	            "-XX:+DisableAttachMechanism");
}

/* A JVM that will not listen answers the signal by stopping to print all its threads. */
static int check_will_listen(struct hotspot_state *state, int root, struct error *error)
{
	AUTO_BUFFER struct buffer counters = {0};
	const char *options = buffer_text(&state->options);

	/* /proc shows that SIGQUIT has a handler, but not whose it is. */
	if (!state->maps_launcher)
		return fail(error, -EPERM,
		            "is embedded in a program that may end on SIGQUIT, and was left alone: "
		            "start it with -XX:+StartAttachListener");
	if (read_counters(state, root, &counters)) {
		struct cursor all = cursor_over(counters.data, counters.size);
		struct cursor start_ended = counter_find(all, "sun.rt.vmInitDoneTime");
		struct cursor abilities = counter_find(all, "sun.rt.jvmCapabilities");
		if (cursor_u64(&start_ended) == 0)
			return fail(error, -EAGAIN,
			            "was still starting, and was left alone: try again");
		return cursor_u8(&abilities) == '1' ? 0 : attach_is_off(error);
	}
	if (hotspot_flag_is_on(options, "DisableAttachMechanism"))
		return attach_is_off(error);
	if (!*options || hotspot_has_hidden_options(options))
		return fail(error, -EPERM,
		            "does not show whether it takes requests, and was left alone: start it "
		            "with -XX:+StartAttachListener");
	return 0;
}

int hotspot_check_ready(struct hotspot_state *state, int root, struct error *error)
{
	if (state->is_stopped)
		return fail(error, -EAGAIN, "is stopped, and was left alone: let it continue");
	if (state->has_dispatcher && state->handles_quit)
		return check_will_listen(state, root, error);
	return fail(
		error, -EAGAIN,
		"does not handle SIGQUIT, and was left alone: let it finish starting, or start it "
		"without -Xrs");
}
