/* The BPF programs at the slow paths of runtimes' own heaps. */
#pragma once

#include "sample/triggers/heap/probed_process.h"

/*
 * Such a sample costs more, since the allocations have just flushed the CPU caches that its walk
 * needs.
 */
#define RUNTIME_SAMPLE_COST 4
#define SHORTEST_RUNTIME_PERIOD (128 * 1024)
/* After a pause the sampler starts afresh, and would spend a short window on a burst of samples. */
#define SHORTEST_SCALED_PERIOD (128 * 1024)
#define HITS_PER_SAMPLE 4 /* A sample costs as much as this many probe hits. */

static __always_inline __u64 argument(struct task_struct *task, __u8 number)
{
	const __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);

	if (number >= FIRST_FIXED_SIZE)
		return 1ULL << (number & 63);
	return number ? saved_register(saved, PLACE_OF_ARGUMENT(number - 1)) : 0;
}

DEFINE_TABLE(probing_windows, MAX_PROBED_PROCESSES, __u32, struct probing_window);

DEFINE_SUCCESSOR(ember_runtime);

/* The slow path of a runtime's own heap. */
SEC("uprobe")
int ember_runtime(void *registers)
{
	RUN_SUCCESSOR(ember_runtime, registers);
	struct task_struct *task = bpf_get_current_task_btf();
	struct control *control = only_entry(&control_map);
	union probe_cookie cookie = {.bits = bpf_get_attach_cookie(registers)};
	struct measure measure = {.count = 1, .detail[3] = true, .type = PROFILE_ALLOC};
	struct task_facts facts = {};
	__u64 bytes = argument(task, cookie.runtime.arguments.bytes) -
	              argument(task, cookie.runtime.arguments.start);

	if (!control)
		return 0;
	find_ids(control, task, &facts);
	struct probing_window *window = bpf_map_lookup_elem(&probing_windows, &facts.pid);
	if (!window)
		return 0;
	__sync_fetch_and_add(&window->hits, 1);
	if (!window->is_open || !bytes || bytes >= IMPOSSIBLE_SIZE)
		return 0;
	/* The sampling decision comes first, so that most calls touch little memory. */
	measure.weight = weigh_event(control, PROFILE_ALLOC, bytes, SHORTEST_RUNTIME_PERIOD,
	                             RUNTIME_SAMPLE_COST, bpf_ktime_get_ns());
	struct probed_process *process =
		measure.weight ? bpf_map_lookup_elem(&probed, &facts.pid) : NULL;
	if (!process || process->serial != cookie.serial)
		return 0;
	measure.detail[0] = argument(task, cookie.runtime.arguments.object_bytes) ?: bytes;
	measure.detail[2] = argument(task, cookie.runtime.arguments.type);
	measure.streams =
		process->heap_streams & streams_watching(control, PROFILE_ALLOC, task, &facts);
	if (!measure.streams)
		return 0;
	__sync_fetch_and_add(&window->hits, HITS_PER_SAMPLE);
	emit_sample(registers, control, task, &facts, &measure);
	return 0;
}

/* Gives the bytes that were allocated from the span that has just filled. */
static __always_inline __u64 measure_span(struct task_struct *task,
                                          const struct span_layout *layout, struct measure *measure)
{
	const __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);
	__u64 span = read_word(saved_register(saved, layout->first_argument) + layout->spans +
	                       8 * (__u8)saved_register(saved, layout->second_argument));

	measure->detail[0] = read_word(span + layout->object_size);
	return measure->detail[0] *
	       (__u16)(read_word(span + layout->count) - read_word(span + layout->count_before));
}

DEFINE_SUCCESSOR(ember_span);

SEC("uprobe")
int ember_span(void *registers)
{
	RUN_SUCCESSOR(ember_span, registers);
	struct task_struct *task = bpf_get_current_task_btf();
	struct control *control = only_entry(&control_map);
	union probe_cookie cookie = {.bits = bpf_get_attach_cookie(registers)};
	struct measure measure = {.count = 1, .detail[3] = true, .type = PROFILE_ALLOC};
	struct task_facts facts = {};
	struct probed_process *process = control ? probed_process_of(control, task, &facts) : NULL;
	struct probing_window *window = bpf_map_lookup_elem(&probing_windows, &facts.pid);
	__u64 now = bpf_ktime_get_ns();

	if (!process || !window || process->serial != cookie.serial)
		return 0;
	__sync_fetch_and_add(&window->hits, 1);
	if (!window->is_open)
		return 0;
	__u64 bytes = measure.detail[0] = saved_register((const __u64 *)bpf_task_pt_regs(task),
	                                                 process->spans.second_argument);
	if (cookie.call == CALL_SPAN_REFILL)
		bytes = measure_span(task, &process->spans, &measure);
	if (!bytes || bytes >= IMPOSSIBLE_SIZE)
		return 0;
	measure.weight =
		weigh_event(control, PROFILE_ALLOC, bytes,
	                    window->has_paused ? SHORTEST_SCALED_PERIOD : SHORTEST_PERIOD, 1, now);
	if (!measure.weight)
		return 0;
	__sync_fetch_and_add(&window->bytes, measure.weight);
	measure.streams =
		process->heap_streams & streams_watching(control, PROFILE_ALLOC, task, &facts);
	if (!measure.streams)
		return 0;
	__sync_fetch_and_add(&window->hits, HITS_PER_SAMPLE);
	emit_sample(registers, control, task, &facts, &measure);
	return 0;
}
