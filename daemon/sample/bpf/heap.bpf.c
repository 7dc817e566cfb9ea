/* Runs at the functions of the malloc family, in the processes that were selected. */
#include "sample/bpf/heap_types.h"
#include "sample/bpf/paced.h"
#include "sample/bpf/selection.h"

#define SHORTEST_PERIOD 16
/* More than any address space, so the call is bound to fail. */
#define IMPOSSIBLE_SIZE (1ULL << 47)

/* Places in struct pt_regs. */
#ifdef __TARGET_ARCH_arm64
enum {
	FIRST_ARGUMENT,
	SECOND_ARGUMENT,
	THIRD_ARGUMENT,
	RESULT = 0,
	LINK_REGISTER = 30
};
#else
enum {
	FIRST_ARGUMENT = 14,
	SECOND_ARGUMENT = 13,
	THIRD_ARGUMENT = 12,
	RESULT = 10
};
#endif

struct call {
	__u64 function, length;
	__u64 stack, return_address;
	__u64 size;
};

/* The outermost call of a thread, until it returns. */
struct open_call {
	__u64 serial; /* 0 if there is none. */
	__u64 stack;
	__u64 ticket; /* 0 unless it was sampled. */
	__u64 result_at; /* For posix_memalign(). */
	__u64 old_block, old_ticket; /* For realloc(). */
	__u64 size;
	bool may_throw;
};

struct heap_thread {
	struct call last;
	struct open_call open;
};

struct block_key {
	__u64 program; /* One process, between two execs. */
	__u64 address;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct heap_thread);
} heap_threads SEC(".maps");

#define DEFINE_TABLE(name, entries, key_type, value_type) \
	struct {                                          \
		__uint(type, BPF_MAP_TYPE_HASH);          \
		__uint(map_flags, BPF_F_NO_PREALLOC);     \
		__uint(max_entries, entries);             \
		__type(key, key_type);                    \
		__type(value, value_type);                \
	} name SEC(".maps")

DEFINE_TABLE(probed, MAX_PROBED_PROCESSES, __u32, struct probed_process);
/* A sampled block has a ticket, which its sample carries and which lapses when it is freed. */
DEFINE_TABLE(tickets, MAX_TRACKED_BLOCKS, __u64, __u8);
DEFINE_TABLE(blocks, MAX_TRACKED_BLOCKS, struct block_key, __u64);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 * 1024);
} notices SEC(".maps");

static __always_inline __u64 read_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

static __always_inline struct call read_call(const __u64 *registers, union probe_cookie cookie)
{
	__u64 first = registers[FIRST_ARGUMENT];
	__u64 second = registers[SECOND_ARGUMENT];
	__u64 third = registers[THIRD_ARGUMENT];
	struct call call = {registers[SAVED_IP], cookie.length, registers[SAVED_SP]};

	/* Or the compiler picks an address to load from, which the verifier refuses. */
	barrier_var(first);
	barrier_var(second);
	barrier_var(third);
#ifdef __TARGET_ARCH_arm64
	call.return_address = registers[LINK_REGISTER];
#else
	call.return_address = read_word(call.stack);
#endif
	if (cookie.call == CALL_CALLOC)
		call.size = first >> 32 && second >> 32 ? IMPOSSIBLE_SIZE : first * second;
	else if (cookie.call == CALL_MALLOC || cookie.call == CALL_NEW)
		call.size = first;
	else
		call.size = cookie.call == CALL_POSIX_MEMALIGN ? third : second;
	return call;
}

/*
 * Allocators call their own entry points, as realloc(NULL, n) does malloc(n). Such a call either
 * returns into the last function or is its tail call, in which case a return probe may have put
 * its page in place of the return address.
 */
static __always_inline bool is_inner_call(const struct call *call, const struct call *last)
{
	if (call->return_address - last->function - 1 < last->length)
		return true;
	return call->stack == last->stack && call->size == last->size &&
	       call->function != last->function &&
	       (call->return_address == last->return_address || call->return_address % PAGE == 0);
}

static __always_inline struct block_key key_of(struct task_struct *task, __u64 address)
{
	return (struct block_key){
		mix(mix(task->tgid, task->group_leader->start_time), task->self_exec_id), address};
}

/* Gives the block's ticket, or 0. */
static __always_inline __u64 untrack(struct task_struct *task, __u64 address)
{
	struct block_key key = key_of(task, address);
	__u64 *known = bpf_map_lookup_elem(&blocks, &key);
	__u64 ticket = known ? *known : 0;

	if (ticket)
		bpf_map_delete_elem(&blocks, &key);
	return ticket;
}

static __always_inline void revoke(__u64 ticket)
{
	if (ticket)
		bpf_map_delete_elem(&tickets, &ticket);
}

static __always_inline void track(struct task_struct *task, __u64 address, __u64 ticket)
{
	struct block_key key = key_of(task, address);

	if (ticket && (!address || bpf_map_update_elem(&blocks, &key, &ticket, BPF_ANY) < 0))
		revoke(ticket);
}

static __always_inline struct probed_process *
probed_process_of(const struct control *control, struct task_struct *task, struct task_facts *facts)
{
	find_ids(control, task, facts);
	return bpf_map_lookup_elem(&probed, &facts->pid);
}

static __always_inline void open_call(struct open_call *open, struct task_struct *task,
                                      union probe_cookie cookie, const struct call *call,
                                      __u64 first_argument)
{
	/* The last one never returned: an exception or a longjmp left it. */
	revoke(open->ticket);
	*open = (struct open_call){cookie.serial, call->stack, .size = call->size,
	                           .may_throw = cookie.call == CALL_NEW};
	if (cookie.call == CALL_POSIX_MEMALIGN)
		open->result_at = first_argument;
	/* Now, since another thread may be given the address before this call returns. */
	if (cookie.call == CALL_REALLOC) {
		open->old_block = first_argument;
		open->old_ticket = untrack(task, first_argument);
	}
}

static __always_inline bool issue_ticket(struct measure *measure, __u64 now)
{
	measure->detail[1] = now << 12 | bpf_get_smp_processor_id();
	return bpf_map_update_elem(&tickets, &measure->detail[1], &(__u8){1}, BPF_NOEXIST) == 0;
}

static __always_inline int enter(__u64 *registers, enum trigger_type type)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct control *control = only_entry(&control_map);
	union probe_cookie cookie = {.bits = bpf_get_attach_cookie(registers)};
	struct task_facts facts = {};

	if (!control)
		return 0;
	struct probed_process *process = probed_process_of(control, task, &facts);
	if (!process || process->serial != cookie.serial)
		return 0;
	struct heap_thread *thread =
		bpf_task_storage_get(&heap_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!thread)
		return 0;
	struct call call = read_call(registers, cookie);
	/* A call that may have thrown may be over, so a deeper one takes its place. */
	bool is_inner = is_inner_call(&call, &thread->last) ||
	                (thread->open.serial == cookie.serial && !thread->open.may_throw &&
	                 thread->open.stack - call.stack - 1 < PAGE);
	thread->last = call;
	if (is_inner)
		return 0;
	if (type == TRIGGER_INUSE)
		open_call(&thread->open, task, cookie, &call, registers[FIRST_ARGUMENT]);
	if (!call.size || call.size >= IMPOSSIBLE_SIZE)
		return 0;

	__u64 now = bpf_ktime_get_ns();
	struct measure measure = {.count = 1, .detail = {call.size}, .type = type};
	measure.streams = streams_of_task(
		control, control->of_type[type] & streams_on_this_cpu(control), task, &facts);
	if (measure.streams)
		measure.weight = weigh_event(control, type, call.size, SHORTEST_PERIOD, now);
	if (!measure.weight)
		return 0;
	measure.streams = streams_wanting(control, measure.streams, task, &facts);
	if (!measure.streams)
		return 0;
	if (type == TRIGGER_INUSE) {
		if (!issue_ticket(&measure, now)) {
			count_loss(control, measure.streams, measure.weight);
			return 0;
		}
		thread->open.ticket = measure.detail[1];
	}
	emit_sample(registers, control, task, &facts, &measure);
	return 0;
}

SEC("uprobe")
int ember_alloc(void *registers)
{
	return enter(registers, TRIGGER_ALLOC);
}

SEC("uprobe")
int ember_inuse(void *registers)
{
	return enter(registers, TRIGGER_INUSE);
}

/* At a return instruction, or after it. It may run more than once, and for inner calls too. */
SEC("uretprobe")
int ember_allocated(void *context)
{
	const __u64 *registers = context;
	struct task_struct *task = bpf_get_current_task_btf();
	struct heap_thread *thread = bpf_task_storage_get(&heap_threads, task, NULL, 0);

	if (!thread || !thread->open.serial || registers[SAVED_SP] < thread->open.stack)
		return 0;
	struct open_call *open = &thread->open;
	__u64 block = registers[RESULT];
	if (open->result_at)
		block = (__u32)block ? 0 : read_word(open->result_at);
	if (block || !open->size)
		revoke(open->old_ticket);
	else
		track(task, open->old_block, open->old_ticket);
	/* If the address is still tracked, its last block was freed in a way that has no probe. */
	revoke(untrack(task, block));
	track(task, block, open->ticket);
	*open = (struct open_call){};
	return 0;
}

SEC("uprobe")
int ember_free(void *context)
{
	revoke(untrack(bpf_get_current_task_btf(), ((const __u64 *)context)[FIRST_ARGUMENT]));
	return 0;
}

static __always_inline void notify(enum heap_notice_kind kind, __u32 pid, __u32 trees)
{
	bpf_ringbuf_output(&notices, &(struct heap_notice){kind, pid, trees},
	                   sizeof(struct heap_notice), 0);
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(ember_heap_fork, struct task_struct *parent, struct task_struct *child)
{
	struct control *control = only_entry(&control_map);
	struct task_facts facts = {};

	if (!control || child->pid != child->tgid)
		return 0;
	__u32 trees = trees_of(control, parent);
	find_ids(control, child, &facts);
	if (trees)
		notify(NOTICE_FORK, facts.pid, trees);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(ember_heap_exec, struct task_struct *task)
{
	struct control *control = only_entry(&control_map);
	struct task_facts facts = {};

	if (control && probed_process_of(control, task, &facts))
		notify(NOTICE_EXEC, facts.pid, 0);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(ember_heap_exit, struct task_struct *task)
{
	struct control *control = only_entry(&control_map);
	struct task_facts facts = {};
	struct probed_process *process = control ? probed_process_of(control, task, &facts) : NULL;

	if (process && process->anchor == facts.tid)
		notify(NOTICE_ANCHOR_EXIT, facts.pid, 0);
	return 0;
}
