#include "server/capture_targets.h"

#include <signal.h>
#include <string.h>

#include "base/file.h"
#include "ember/limits.h"
#include "process/procfs.h"

/* kill() succeeds on a zombie. A live process also shows as one if only its main thread exited. */
static bool is_zombie(uint32_t id, bool is_process)
{
	AUTO_BUFFER struct buffer text = {0};
	const char *status = read_text_file(&text, "/proc/%u/status", id) ?: "";

	return strstr(status, "\nState:\tZ") && (!is_process || strstr(status, "\nThreads:\t1\n"));
}

static bool have_ended(const struct id_list *ids, size_t *next, bool are_processes)
{
	for (; *next < ids->count; ++*next) {
		uint32_t id = ids->items[*next];
		/* 0 is the idle task. */
		if (id == 0 ||
		    ((kill(id, 0) == 0 || errno != ESRCH) && !is_zombie(id, are_processes)))
			return false;
	}
	return ids->count > 0;
}

static char *describe(const struct id_list *ids, const char *one, const char *several)
{
	if (ids->count > 1)
		return format_text("the capture ended early, since all %zu %s had exited",
		                   ids->count, several);
	return format_text("the capture ended early, since %s %u had exited", one, ids->items[0]);
}

char *capture_targets_ended(struct capture_targets *targets, const struct selector *selector)
{
	if (have_ended(&selector->pids, &targets->next_pid, true))
		return describe(&selector->pids, "process", "processes");
	if (have_ended(&selector->tids, &targets->next_tid, false))
		return describe(&selector->tids, "thread", "threads");
	return NULL;
}

static void add_children_of(struct id_list *pids, uint32_t parent)
{
	struct pid_list children = {0};

	procfs_add_children(parent, &children);
	for (size_t i = 0; i < children.count; i++)
		if (!id_list_has(pids, children.items[i]))
			VECTOR_PUSH(*pids, children.items[i]);
	free(children.items);
}

int capture_targets_add_children(struct selector *selector, struct error *error)
{
	for (size_t i = 0; selector->has_children && i < selector->pids.count; i++) {
		add_children_of(&selector->pids, selector->pids.items[i]);
		if (selector->pids.count > EMBER_MAX_SELECTED_IDS)
			return fail(error, -EINVAL,
			            "there are over %d children: name some with --pid",
			            EMBER_MAX_SELECTED_IDS);
	}
	return 0;
}
