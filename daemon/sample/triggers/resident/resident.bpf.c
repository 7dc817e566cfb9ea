/* Lists the resident size of each process. */
#include "sample/bpf/control_map.h"
#include "sample/triggers/resident/resident_entry.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

SEC("iter/task")
int ember_resident(struct bpf_iter__task *visit)
{
	struct task_struct *task = visit->task;
	struct resident_entry entry;

	if (!task || task->pid != task->tgid || !task->mm || task->flags & PF_KTHREAD)
		return 0;
	const struct control *control = only_entry(&control_map);
	if (!control)
		return 0;
	__builtin_memset(&entry, 0, sizeof(entry));
	find_ids(control, task, &entry.facts);
	find_identity(task, &entry.facts);
	entry.pages = resident_pages(task->mm);
	entry.age = bpf_ktime_get_ns() - task->start_time;
	if (entry.facts.pid)
		bpf_seq_write(visit->meta->seq, &entry, sizeof(entry));
	return 0;
}
