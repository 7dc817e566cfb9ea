#include "collector/walk_loading.h"

#include "collector/blocking_task.h"
#include "collector/intake.h"
#include "collector/interpreters.h"
#include "runtime/recognition.h"

void walks_load_wanted(struct collector *collector)
{
	while (collector->walks.loaded != collector->walks.wanted) {
		collector->walks.loaded = collector->walks.wanted;
		blocking_task_run(collector,
		                  (struct trigger_call){TRIGGER_ADD_WALKS,
		                                        .runtimes = collector->walks.loaded});
	}
}

static void want_mapped(struct collector *collector, uint32_t pid)
{
	const struct process *process = pid ? processes_find(&collector->processes, pid) : NULL;

	for (size_t i = 0; process && i < process->space->mappings.count; i++) {
		const struct mapped_file *file = process->space->mappings.items[i].file;
		if (file)
			interpreters_want_walk(collector, runtime_owning(file->path));
	}
}

void walks_prepare_capture(struct collector *collector, const struct stream_request *request)
{
	intake_drain(collector);
	want_mapped(collector, request->tree);
	for (size_t i = 0; i < request->pids.count; i++)
		want_mapped(collector, request->pids.items[i]);
	walks_load_wanted(collector);
}
