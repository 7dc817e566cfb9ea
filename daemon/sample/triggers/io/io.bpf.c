/* Runs at both ends of every system call on the host. Only a sampled call has its file named. */
#include "sample/bpf/event_weight.h"
#include "sample/bpf/selection.h"
#include "sample/triggers/io/target.h"
#include "sample/triggers/syscall/current_call.h"

/* The places of the first three arguments in struct pt_regs, as a call begins. */
#ifdef __TARGET_ARCH_arm64
#define SAVED_FIRST(is_32_bit) 0
#define SAVED_SECOND(is_32_bit) 1
#define SAVED_THIRD 2
#else
#define SAVED_FIRST(is_32_bit) ((is_32_bit) ? 5 : 14)
#define SAVED_SECOND(is_32_bit) ((is_32_bit) ? 11 : 13)
#define SAVED_THIRD 12
#endif

struct transfer {
	__u64 entered_at; /* 0 between calls. */
	__u64 call, messages;
	__u32 descriptor;
	__u32 shape;
};

/* Kept off the stack, of which emit_sample() needs most. */
struct scratch {
	struct event_sampler by_count;
	struct task_facts facts;
	struct measure measure;
	struct path_walk walk;
};

DEFINE_TASK_STORAGE(transfers, struct transfer);
DEFINE_MAP(settings_map, ARRAY, 0, 1, __u32, struct io_settings);
DEFINE_MAP(scratch_map, PERCPU_ARRAY, 0, 1, __u32, struct scratch);

static __always_inline __u32 armed_streams(const struct control *control,
                                           const struct io_settings *settings)
{
	return control->of_type[settings->type == PROFILE_IO ? PROFILE_IO : PROFILE_IO_TIME];
}

SEC("tp_btf/sys_enter")
int BPF_PROG(ember_io_call, void *registers, long number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct io_settings *settings = only_entry(&settings_map);
	const struct control *control = only_entry(&control_map);
	__u64 call = current_call(task, number);
	__u64 slot = call_slot(call);
	struct task_facts facts;

	barrier_var(slot);
	if (!settings || !control)
		return 0;
	__u32 shape = settings->shapes[slot % CALL_SLOTS];
	if (!shape || !streams_of_task(control, armed_streams(control, settings), task, &facts))
		return 0;
	struct transfer *transfer = TASK_STORAGE_CREATE(transfers, task);
	if (!transfer)
		return 0;
	const __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);
	transfer->call = call;
	transfer->shape = shape;
	transfer->descriptor =
		saved_register(saved, shape == IO_THIRD ? SAVED_THIRD : SAVED_FIRST(call >> 32));
	if (shape == IO_MESSAGES)
		transfer->messages = saved_register(saved, SAVED_SECOND(call >> 32));
	transfer->entered_at = bpf_ktime_get_ns();
	return 0;
}

struct message_sum {
	__u64 first, word, bytes;
};

/* A struct mmsghdr is eight words, and the last one begins with the message's length. */
static long add_message(__u32 index, struct message_sum *sum)
{
	__u32 length;

	bpf_probe_read_user(&length, sizeof(length),
	                    (void *)(sum->first + (8 * (__u64)index + 7) * sum->word));
	sum->bytes += length;
	return 0;
}

static __always_inline __u64 bytes_moved(const struct transfer *transfer, long result)
{
	if (result <= 0)
		return 0;
	if (transfer->shape != IO_MESSAGES)
		return result;

	struct message_sum sum = {transfer->messages, transfer->call >> 32 ? 4 : 8};
	bpf_loop(result, add_message, &sum, 0);
	return sum.bytes;
}

/*
 * Samples both ways: by size alone would miss syncs and small reads, and by count alone the few
 * large calls.
 */
static __always_inline __u64 weigh_call(const struct control *control, __u32 streams,
                                        struct event_sampler *by_count, __u64 size, __u64 now)
{
	struct event_sampler *by_size = only_entry(&event_samplers);

	if (!by_size)
		return 0;
	if (event_sampler_needs_tuning(by_size, now))
		event_sampler_tune(by_size, now, 2 * shortest_interval(control, streams), 1);
	if (event_sampler_needs_tuning(by_count, now))
		event_sampler_tune(by_count, now, 2 * shortest_interval(control, streams), 1);
	return event_samplers_weigh_together(by_count, by_size, size, now);
}

/* Not static, so that it is verified once and has its own stack. 1 if a sample is due. */
__noinline int ember_measure_io(long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct transfer *transfer = TASK_STORAGE_FIND(transfers, task);

	if (!transfer || !transfer->entered_at)
		return 0;
	__u64 now = bpf_ktime_get_ns();
	__u64 time = now - transfer->entered_at;
	transfer->entered_at = 0;

	const struct io_settings *settings = only_entry(&settings_map);
	const struct control *control = only_entry(&control_map);
	struct scratch *scratch = only_entry(&scratch_map);
	if (!settings || !control || !scratch)
		return 0;
	__u32 armed = armed_streams(control, settings);
	__u32 streams = armed & streams_passing_call(control, transfer->call) &
	                streams_on_this_cpu(control);
	streams = streams_of_task(control, streams, task, &scratch->facts);
	streams = streams ? streams_wanting(control, streams, task, &scratch->facts) : 0;
	if (!streams)
		return 0;
	__u64 size = settings->type == PROFILE_IO ? bytes_moved(transfer, result) : time;
	__u64 calls = weigh_call(control, armed, &scratch->by_count, size, now);
	if (!calls)
		return 0;
	scratch->measure = (struct measure){
		size * (calls / MILLION) + size * (calls % MILLION) / MILLION,
		1,
		{[IO_CALL] = transfer->call, [IO_SIZE] = size, [IO_MILLIONTHS] = calls},
		streams,
		settings->type};
	scratch->walk.target.kind = TARGET_NONE;
	if (transfer->shape != IO_NO_FILE)
		find_target(task, transfer->descriptor, &scratch->walk);
	return 1;
}

DEFINE_SUCCESSOR(ember_io_return);

SEC("tp_btf/sys_exit")
int BPF_PROG(ember_io_return, void *registers, long result)
{
	RUN_SUCCESSOR(ember_io_return, ctx);
	if (!ember_measure_io(result))
		return 0;

	struct control *control = only_entry(&control_map);
	struct scratch *scratch = only_entry(&scratch_map);
	if (control && scratch)
		emit_sample_with(ctx, control, bpf_get_current_task_btf(), &scratch->facts,
		                 &scratch->measure, &scratch->walk.target,
		                 sizeof(scratch->walk.target));
	return 0;
}
