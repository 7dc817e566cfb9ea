/* Runs when a task is created, and when a program has been executed. */
#include "sample/bpf/counter_types.h"

typedef struct {
	char text[COUNTED_EVENT_SIZE];
} counted_event;

#include "sample/bpf/counters.h"
#include "sample/bpf/selection.h"

#define PATH_BYTES_READ 4096

struct linux_binprm {
	const char *filename;
} __attribute__((preserve_access_index));

/* Too large for the stack, beside what emit_sample() needs. */
struct scratch {
	struct counter_key key;
	char path[PATH_BYTES_READ];
};

DEFINE_MAP(scratch_map, PERCPU_ARRAY, 0, 1, __u32, struct scratch);

DEFINE_SUCCESSOR(ember_spawn);

SEC("tp_btf/sched_process_fork")
int BPF_PROG(ember_spawn, struct task_struct *parent, struct task_struct *child)
{
	RUN_SUCCESSOR(ember_spawn, ctx);
	struct control *control = only_entry(&control_map);
	struct scratch *scratch = only_entry(&scratch_map);
	struct task_facts facts = {};
	bool is_thread = child->pid != child->tgid;
	struct measure measure = {1, 1, {is_thread}, .type = PROFILE_SPAWN};

	if (!control || !scratch)
		return 0;
	measure.streams = streams_watching(control, PROFILE_SPAWN, parent, &facts);
	if (!measure.streams)
		return 0;
	scratch->key.event =
		is_thread ? (counted_event){SPAWNED_THREAD} : (counted_event){SPAWNED_PROCESS};
	counters_add(control, &scratch->key, measure.streams, &facts, &(struct exact_counts){1},
	             false);
	emit_sample(ctx, control, parent, &facts, &measure);
	return 0;
}

/* Keep the end of a long path, which has the file's name. */
static __always_inline void read_path(struct scratch *scratch, const char *path)
{
	char *text = scratch->key.event.text;
	long size = bpf_probe_read_kernel_str(scratch->path, sizeof(scratch->path), path);
	long skipped = size > COUNTED_EVENT_SIZE ? size - COUNTED_EVENT_SIZE : 0;

	scratch->key.event = (counted_event){};
	bpf_probe_read_kernel_str(text, COUNTED_EVENT_SIZE, path + skipped);
	if (skipped)
		text[0] = text[1] = text[2] = '.';
}

/* An exec counts for the parent. The exec that starts a command counts for its capture too. */
SEC("tp_btf/sched_process_exec")
int BPF_PROG(ember_exec, struct task_struct *task, int old_pid, struct linux_binprm *program)
{
	struct control *control = only_entry(&control_map);
	struct scratch *scratch = only_entry(&scratch_map);
	struct task_facts facts = {};

	if (!control || !scratch)
		return 0;
	struct task_struct *parent = task->real_parent;
	__u32 streams = control->of_type[PROFILE_SPAWN] & streams_on_this_cpu(control);
	streams &= streams_lasting_beyond(control, bpf_ktime_get_ns());
	find_ids(control, task, &facts);
	if (!facts.pid)
		return 0;
	streams &= ~control->tree_streams | trees_rooted_at(control, facts.pid) |
	           trees_of(control, task);
	find_ids(control, parent, &facts);
	streams = keep_naming(streams, &control->pids, id_key(ID_PID, facts.pid));
	streams = keep_naming(streams, &control->tids, id_key(ID_TID, facts.tid));
	streams = streams ? streams_wanting(control, streams, parent, &facts) : 0;
	if (!streams)
		return 0;
	read_path(scratch, program->filename);
	counters_add(control, &scratch->key, streams, &facts, &(struct exact_counts){1}, false);
	return 0;
}
