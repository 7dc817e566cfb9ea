/* uprobe: and usdt: events, in a capture's processes and in a command's descendants. */
#include "sample/triggers/probe/attachment.h"

#define MAX_PROBED_TASKS 256
/* The kernel's own ENOTSUPP, for an instruction that it cannot step over. */
#define INSTRUCTION_UNSUPPORTED 524

static int explain(int status, struct error *error)
{
	if (status == -EMFILE)
		return fail(error, status,
		            "at most %d probes in %d processes can be placed: select fewer",
		            MAX_PROBES, MAX_PROBED_TASKS);
	if (status == -INSTRUCTION_UNSUPPORTED)
		return fail(error, -ENOTSUP,
		            "the kernel cannot probe the first instruction of a function that "
		            "matches: probe its caller");
	if (status == -EACCES || status == -EPERM)
		return fail(error, status,
		            "the kernel refused a probe: grant emberd CAP_SYS_ADMIN");
	return fail(error, status,
	            "a probe could not be placed (%s): it needs a process that the capture "
	            "selects, and CONFIG_UPROBE_EVENTS",
	            strerror(-status));
}

static int place_in_file(struct attachment *attachment, struct probed_task *task,
                         const struct probe_file *file, bool of_beginnings)
{
	for (size_t i = 0; file->is_in_use && i < file->sites.count; i++) {
		const struct probe_site *site = &file->sites.items[i];
		struct uprobe_request request = {site->offset, task->tid,
		                                 1U << attachment->role.stream, site->semaphore};
		if (site->action.begins == of_beginnings)
			TRY(probes_add(&task->probes, attachment->prober.supervisor_fd, file->fd,
			               &request,
			               trigger_program(attachment->trigger, "ember_probe"),
			               attachment_cookie(attachment, site->action)));
	}
	return 0;
}

static int place(struct attachment *attachment, uint32_t tid, struct error *error)
{
	const struct probe_search *search = &attachment->search;
	int status = 0;

	if (attachment->tasks.count == MAX_PROBED_TASKS)
		return explain(-EMFILE, error);
	VECTOR_PUSH(attachment->tasks, (struct probed_task){tid});
	struct probed_task *task = &attachment->tasks.items[attachment->tasks.count - 1];
	for (size_t i = 0; i < search->files.count && !status; i++)
		status = place_in_file(attachment, task, &search->files.items[i], false)
		                 ?: place_in_file(attachment, task, &search->files.items[i], true);
	return !status || status == -ESRCH || status == -UPROBE_CAPTURE_ENDED
	               ? 0
	               : explain(status, error);
}

static bool is_probed(const struct attachment *attachment, uint32_t tid)
{
	for (size_t i = 0; i < attachment->tasks.count; i++)
		if (attachment->tasks.items[i].tid == tid)
			return true;
	return false;
}

/* A uprobe covers its whole process, so probing two of its threads would count each hit twice. */
static bool shares_process(const struct attachment *attachment, uint32_t tid)
{
	for (size_t i = 0; i < attachment->tasks.count; i++) {
		AUTO_FREE char *path =
			format_text("/proc/%u/task/%u", attachment->tasks.items[i].tid, tid);
		if (access(path, F_OK) == 0)
			return true;
	}
	return false;
}

static struct id_set named_tasks(const struct stream_request *request)
{
	return request->tree         ? (struct id_set){&request->tree, 1}
	       : request->pids.count ? request->pids
	                             : request->tids;
}

int user_events_attach(struct attachment *attachment, const struct stream_request *request,
                       struct error *error)
{
	const struct event_spec *spec = attachment->spec;
	struct probe_search *search = &attachment->search;
	struct id_set ids = named_tasks(request);

	*search = (struct probe_search){spec, attachment->weight.weight};
	for (size_t i = 0; i < ids.count; i++) {
		if (shares_process(attachment, ids.items[i]))
			continue;
		TRY(attachment->prober.probe_finder->find(ids.items[i], request->tree, search,
		                                          error));
		TRY(place(attachment, ids.items[i], error));
	}
	for (size_t i = 0; i < search->files.count; i++)
		if (search->files.items[i].sites.count)
			return 0;
	return fail(error, -ENOENT,
	            "no %s '%s' was found in %s: see emberctl probes -p PID; a file that is loaded "
	            "later needs its whole path, and a stripped one its debug file",
	            spec->source == FROM_USDT ? "USDT probe" : "function", spec->name,
	            spec->path[0] ? spec->path : "a running 64-bit process that was selected");
}

void user_events_follow(struct attachment *attachment, struct error *error)
{
	const struct probe_finder *finder = attachment->prober.probe_finder;
	struct pid_list children = {0};
	int status = 0;

	for (size_t i = attachment->tasks.count; i-- > 0;) {
		struct probed_task *task = &attachment->tasks.items[i];
		if (finder->is_running(task->tid)) {
			finder->add_children(task->tid, &children);
			continue;
		}
		probes_remove(&task->probes);
		*task = attachment->tasks.items[--attachment->tasks.count];
	}
	for (size_t i = 0; i < children.count && !status; i++) {
		if (is_probed(attachment, children.items[i]) ||
		    !finder->is_running(children.items[i]))
			continue;
		status = place(attachment, children.items[i], error);
		finder->add_children(children.items[i], &children);
	}
	free(children.items);
}

void user_events_detach(struct attachment *attachment)
{
	struct probes all = {0};

	for (size_t i = 0; i < attachment->tasks.count; i++)
		probes_move(&all, &attachment->tasks.items[i].probes);
	probes_remove(&all);
	free(TAKE(attachment->tasks.items));
	attachment->tasks.count = attachment->tasks.capacity = 0;
	probe_search_deinit(&attachment->search);
	attachment->search = (struct probe_search){0};
}

int user_events_list(const struct event_spec *pattern, const struct stream_request *request,
                     struct intern *listing, struct error *error)
{
	__attribute__((cleanup(probe_search_deinit))) struct probe_search search = {
		pattern, .listing = listing};
	struct id_set ids = named_tasks(request);
	uint32_t self = getpid();

	if (!ids.count && pattern->path[0] != '/')
		return fail(error, -EINVAL,
		            "%s events are in a program: give --pid, or its path, as in "
		            "'%s:/usr/bin/bash:*'",
		            event_source_names[pattern->source],
		            event_source_names[pattern->source]);
	if (!ids.count)
		ids = (struct id_set){&self, 1};
	for (size_t i = 0; i < ids.count; i++)
		TRY(request->prober.probe_finder->find(ids.items[i], false, &search, error));
	return 0;
}
