/* Runs at whatever --event names. Each probe's cookie says what to do there. */
#include <linux/types.h>

/* The counters' key is a narrow bucket of sizes, so that the counts are a histogram too. */
typedef __u64 counted_event;

#include "sample/bpf/counters.h"
#include "sample/bpf/event_weight.h"
#include "sample/bpf/selection.h"
#include "sample/triggers/probe/probe_state.h"

#define CLASS_BITS 4 /* Bits of a size that a bucket keeps, after its leading 1. */
#define SHORTEST_LATENCY_PERIOD 256
#define LAST_ERRNO 4095
/* A thread's overhead is checked each time that its hits have cost this many nanoseconds. */
#define OVERHEAD_STEP 100000000
#define GO_STACK_END 8 /* In runtime.g. */

struct span_key {
	__u64 owner, depth, return_address;
	__u32 pid;
	__u16 stream, serial;
};

struct overhead {
	__u64 since, spent;
};

DEFINE_MAP(probe_states, ARRAY, 0, SHARED_STREAMS, __u32, struct probe_state);
DEFINE_MAP(probe_samplers, PERCPU_ARRAY, 0, SHARED_STREAMS, __u32, struct event_sampler);
/* These two are preallocated, since a probe may be inside an allocator. The loader sizes them. */
DEFINE_MAP(open_spans, LRU_HASH, 0, 1, struct span_key, __u64);
DEFINE_MAP(overheads, LRU_HASH, 0, 1, __u64, struct overhead);

static __always_inline __u64 context_word(void *context, __u64 offset)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), context + (offset & 0xffff));
	return word;
}

static __always_inline __u64 read_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/*
 * Charges a hit to the thread, and flags the thread if it passes --max-overhead. Time in the run
 * queue is left out, or a busy host would hide the overhead.
 */
static __always_inline void charge(struct probe_state *state, struct task_struct *task,
                                   union probe_action action, __u32 tid, __u64 now)
{
	__u64 cost = action.is_in_process ? USER_HIT_COST : KERNEL_HIT_COST;
	__u64 key = (__u64)tid << 32 | action.stream << 8 | action.serial;
	struct overhead *overhead = bpf_map_lookup_elem(&overheads, &key);

	if (overhead && (overhead->spent += cost) < OVERHEAD_STEP)
		return;
	if (bpf_core_field_exists(task->sched_info.run_delay))
		now -= task->sched_info.run_delay;
	if (overhead && 100 * overhead->spent > state->max_overhead * (now - overhead->since))
		state->hot_tid = tid;
	bpf_map_update_elem(&overheads, &key, &(struct overhead){now}, BPF_ANY);
}

/* Gives the length of the span that ends here, or 0. */
static __always_inline __u64 track_span(void *context, struct probe_state *state,
                                        union probe_action action, const struct task_facts *facts,
                                        __u64 now)
{
	struct span_key key = {.pid = facts->pid, action.stream, action.serial};

	if (action.begins && action.ends)
		return 1;
	if (action.pairing == PAIRED_BY_THREAD) {
		key.owner = facts->tid;
	} else {
		key.depth = context_word(context, 8 * SAVED_SP);
#ifdef LINK_REGISTER_OFFSET
		key.return_address = context_word(context, LINK_REGISTER_OFFSET) << 16;
#else
		key.return_address = read_word(key.depth);
#endif
	}
	if (action.pairing == PAIRED_BY_GO_FRAME) {
		key.owner = context_word(context, GOROUTINE_OFFSET);
		key.depth -= read_word(key.owner + GO_STACK_END);
	}
	if (action.begins) {
		__sync_fetch_and_add(&state->begun, 1);
		bpf_map_update_elem(&open_spans, &key, &(__u64){bpf_ktime_get_ns()}, BPF_ANY);
		return 0;
	}

	__u64 *began = bpf_map_lookup_elem(&open_spans, &key);
	if (!began)
		return 0;
	__u64 length = now - *began ?: 1;
	bpf_map_delete_elem(&open_spans, &key);
	__sync_fetch_and_add(&state->ended, 1);
	return length;
}

static __always_inline __s64 read_value(void *context, union probe_action action)
{
	__u64 unused_bits = 64 - (8 << action.size_shift);
	__u64 value = (__s64)action.number;

	if (action.value == PROBE_IN_CONTEXT)
		value = context_word(context, action.number);
	else if (action.value == PROBE_IN_MEMORY)
		value = read_word(context_word(context, 8 * action.base) + action.number);
	value <<= unused_bits;
	return action.is_signed ? (__s64)value >> unused_bits : value >> unused_bits;
}

static __always_inline __u64 class_of(__u64 size)
{
	__u64 shift = 0;

	for (int step = 32; step > 0; step /= 2)
		shift += step * is_below(0, size >> CLASS_BITS >> shift >> step);
	return shift << 8 | size >> shift;
}

/* As weigh_event(), but each stream has events and units of its own. */
static __always_inline __u64 weigh(const struct control *control, __u32 stream, __u64 size,
                                   __u64 shortest_period, __u64 now)
{
	__u32 key = stream;
	struct event_sampler *sampler = bpf_map_lookup_elem(&probe_samplers, &key);

	if (!sampler)
		return 0;
	if (event_sampler_needs_tuning(sampler, now))
		event_sampler_tune(sampler, now, NANOSECONDS / (control->event_rates[stream] ?: 1),
		                   shortest_period);
	return event_sampler_weigh(sampler, size, now);
}

enum hook {
	HOOK_BREAKPOINT,
	HOOK_TRACEPOINT,
	HOOK_COUNTER, /* It may interrupt anything, and its period bounds its cost. */
	HOOK_FENTRY,
	HOOK_FEXIT,
};

static __always_inline __s64 size_of(void *context, union probe_action action, enum hook hook)
{
	__u64 value = 0;

	if (action.value == PROBE_COUNT)
		return 1;
	if (hook == HOOK_FENTRY)
		bpf_get_func_arg(context, action.number, &value);
	else if (hook == HOOK_FEXIT)
		bpf_get_func_ret(context, &value);
	else if (hook != HOOK_COUNTER)
		value = read_value(context, action);
	/* A 32-bit -errno looks positive in a 64-bit register, so treat that range as an error. */
	return action.size_shift == 3 && 0xffffffffULL - value < LAST_ERRNO ? -1 : (__s64)value;
}

/* A separate function, so that its locals' stack space can be reused for the sample. */
static __always_inline void count(struct control *control, __u32 streams,
                                  const struct task_facts *facts, __u64 events, __s64 value,
                                  bool is_own)
{
	__u64 size = value < 0 ? 0 : value;

	counters_add(control, &(struct counter_key){.event = class_of(size)}, streams, facts,
	             &(struct exact_counts){events, value < 0, events * size, size}, is_own);
}

static __always_inline void take_hit(void *context, enum hook hook)
{
	union probe_action action = {.bits = bpf_get_attach_cookie(context)};
	struct task_struct *task = bpf_get_current_task_btf();
	struct control *control = only_entry(&control_map);
	struct probe_state *state = bpf_map_lookup_elem(&probe_states, &(__u32){action.stream});
	struct task_facts facts = {};
	__u64 stream = action.stream;
	__u64 now = bpf_ktime_get_ns();

	__asm__ volatile("" : "+r"(stream));
	if (!control || !state || stream >= SHARED_STREAMS || state->serial != action.serial ||
	    state->hot_tid || now >= control->ends[stream])
		return;
	__u32 streams = control->of_type[PROFILE_PROBE] & 1U << stream;
	bool is_wanted = streams_of_task(control, streams, task, &facts) &&
	                 streams_wanting(control, streams, task, &facts);
	facts.is_in_user_mode = hook == HOOK_BREAKPOINT && action.is_in_process;
	/* A breakpoint slows all threads of its process, selected or not. */
	if (hook != HOOK_COUNTER && state->max_overhead && (is_wanted || action.is_in_process))
		charge(state, task, action, facts.tid, now);
	if (!is_wanted)
		return;

	__s64 size = 0;
	if (hook != HOOK_COUNTER && action.pairing) {
		size = track_span(context, state, action, &facts, now);
		if (!size || size < control->parameters[stream].min_block)
			return;
	}
	if (action.value != PROBE_LATENCY)
		size = size_of(context, action, hook);
	if (!(streams & streams_on_this_cpu(control)))
		return;

	/* Negative values weigh 0. That covers errors, and keeps kernel addresses from leaking. */
	__u64 events = hook == HOOK_COUNTER ? action.number : 1;
	count(control, streams, &facts, events, size, facts.is_in_user_mode);
	size = size < 0 ? 0 : size;
	__u64 weight = weigh(control, stream, events * size,
	                     action.value == PROBE_LATENCY ? SHORTEST_LATENCY_PERIOD : 1, now);
	if (weight)
		emit_sample(context, control, task, &facts,
		            &(struct measure){weight, 1, {size}, streams, PROFILE_PROBE});
}

DEFINE_SUCCESSOR(ember_probe);

/* For kprobes too. */
SEC("uprobe")
int ember_probe(void *context)
{
	RUN_SUCCESSOR(ember_probe, context);
	take_hit(context, HOOK_BREAKPOINT);
	return 0;
}

DEFINE_SUCCESSOR(ember_point);

SEC("tracepoint")
int ember_point(void *context)
{
	RUN_SUCCESSOR(ember_point, context);
	take_hit(context, HOOK_TRACEPOINT);
	return 1; /* 0 would hide the event from every other user of perf. */
}

DEFINE_SUCCESSOR(ember_counter);

SEC("perf_event")
int ember_counter(void *context)
{
	RUN_SUCCESSOR(ember_counter, context);
	take_hit(context, HOOK_COUNTER);
	return 0;
}

/* These two are loaded for one function, with every walk, and so need no successor. */
SEC("fentry")
int ember_fentry(void *context)
{
	take_hit(context, HOOK_FENTRY);
	return 0;
}

SEC("fexit")
int ember_fexit(void *context)
{
	take_hit(context, HOOK_FEXIT);
	return 0;
}
