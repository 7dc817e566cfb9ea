/*
 * Runs at the entries and exits of the malloc family, in the processes that were selected. A call
 * is known by its stack pointer and return address, which are the same at its entry, in its tail
 * calls and at its return, whichever thread or fiber runs it.
 */
#include "sample/triggers/heap/probed_process.h"
#include "sample/triggers/heap/runtime_heaps.h"

#define RECENT_FUNCTIONS 8
#define RECENT_BLOCKS 4

struct call_key {
	__u64 space, stack, return_address;
};

struct call {
	__u64 function, tail_callee;
	__u64 size, began_at;
	__u64 allocation_id; /* 0 unless it was sampled. */
	__u64 result_at; /* For posix_memalign(). */
	__u64 old_block; /* For realloc(). */
};

/* A thread's recent calls, used to recognise the allocator's calls to itself. */
struct heap_thread {
	__u64 space;
	__u64 last_stack, last_return;
	__u32 functions_seen, blocks_seen;
	struct {
		__u64 start, length;
	} functions[RECENT_FUNCTIONS];
	struct {
		__u64 allocation_id, stack;
	} blocks[RECENT_BLOCKS];
};

DEFINE_TASK_STORAGE(heap_threads, struct heap_thread);

/* Calls that were not seen to return. An exception or a longjmp leaves one here to be evicted. */
DEFINE_MAP(calls, LRU_HASH, 0, 1, struct call_key, struct call); /* The loader sizes it. */

/* The targets of indirect jumps that the collector has been told of. */
DEFINE_MAP(jump_targets, LRU_HASH, 0, 16 * MAX_PROBED_PROCESSES, struct address_key, __u8);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 128 * 1024);
} notices SEC(".maps");

static __always_inline struct call_key key_of_call(const __u64 *registers, struct task_struct *task)
{
#ifdef __TARGET_ARCH_arm64
	__u64 return_address = WITHOUT_SIGNATURE(registers[LINK_REGISTER]);
#else
	__u64 return_address = read_word(registers[SAVED_SP]);
#endif
	return (struct call_key){address_space(task), registers[SAVED_SP], return_address};
}

static __always_inline struct call read_call(const __u64 *registers, enum allocator_call form)
{
	__u64 first = registers[FIRST_ARGUMENT];
	__u64 second = registers[SECOND_ARGUMENT];
	__u64 third = registers[THIRD_ARGUMENT];
	struct call call = {registers[SAVED_IP], .began_at = bpf_ktime_get_ns()};

	/* Without these the compiler loads from a computed address, which the verifier refuses. */
	barrier_var(first);
	barrier_var(second);
	barrier_var(third);
	if (form == CALL_CALLOC)
		call.size = first >> 32 && second >> 32 ? IMPOSSIBLE_SIZE : first * second;
	else if (form == CALL_MALLOC)
		call.size = first;
	else
		call.size = form == CALL_POSIX_MEMALIGN ? third : second;
	call.result_at = form == CALL_POSIX_MEMALIGN ? first : 0;
	call.old_block = form == CALL_REALLOC ? first : 0;
	return call;
}

/* Allocators call their own entry points, as calloc() may malloc(). */
static __always_inline bool is_called_by_allocator(struct heap_thread *thread,
                                                   const struct call_key *key, __u64 function,
                                                   __u64 length)
{
	__u64 is_inner = 0, is_known = 0;

	if (thread->space != key->space)
		*thread = (struct heap_thread){key->space};
	for (int i = 0; i < RECENT_FUNCTIONS; i++) {
		__u64 distance = key->return_address - 1 - thread->functions[i].start;
		is_inner |= is_below(distance << 1 >> 1, thread->functions[i].length);
		is_known |= is_below(thread->functions[i].start ^ function, 1);
	}
	if (!is_known) {
		__u32 slot = thread->functions_seen++ % RECENT_FUNCTIONS;
		thread->functions[slot].start = function;
		thread->functions[slot].length = length;
	}
	return is_inner;
}

/* Whether the thread has since begun another call on the same stack. */
static __always_inline bool is_superseded(const struct heap_thread *thread,
                                          const struct call_key *key)
{
	return thread->last_stack - key->stack + PAGE < 2 * PAGE &&
	       (thread->last_stack != key->stack || thread->last_return != key->return_address);
}

/*
 * Allocators also tail-call their own entry points, as realloc(NULL, n) does malloc(n). If this is
 * no tail call, an earlier call with the same key has ended unseen.
 */
static __always_inline bool is_tail_call(const struct heap_thread *thread,
                                         const struct call_key *key, const struct call *call)
{
	struct call *earlier = bpf_map_lookup_elem(&calls, key);

	if (!earlier)
		return false;
	if (call->size == earlier->size && call->function != earlier->function &&
	    call->function != earlier->tail_callee && !is_superseded(thread, key)) {
		earlier->tail_callee = call->function;
		earlier->began_at = call->began_at;
		return true;
	}
	forget_allocation(earlier->allocation_id);
	earlier->allocation_id = 0;
	return false;
}

/* NULL if the call is a part of another one. Not inlined: emit_sample() needs most of the stack. */
static __noinline struct call *begin_call(const __u64 *registers, struct task_struct *task,
                                          const union probe_cookie *cookie, enum profile_type type)
{
	struct heap_thread *thread = TASK_STORAGE_CREATE(heap_threads, task);
	struct call_key key = key_of_call(registers, task);
	struct call call = read_call(registers, cookie->call);

	if (!thread || is_called_by_allocator(thread, &key, call.function, cookie->length) ||
	    is_tail_call(thread, &key, &call))
		return NULL;
	thread->last_stack = key.stack;
	thread->last_return = key.return_address;
	if (type == PROFILE_INUSE && call.old_block)
		track(being_resized(key.space), call.old_block, untrack(key.space, call.old_block));
	bpf_map_update_elem(&calls, &key, &call, BPF_ANY);
	return bpf_map_lookup_elem(&calls, &key);
}

/* Narrows the measure's streams, and sets its weight. */
static __always_inline bool is_sampled(struct control *control, struct task_struct *task,
                                       struct task_facts *facts, struct measure *measure,
                                       __u64 bytes, __u64 now)
{
	enum profile_type type = measure->type;

	measure->streams = streams_of_task(
		control, measure->streams & control->of_type[type] & streams_on_this_cpu(control),
		task, facts);
	if (measure->streams)
		measure->weight = weigh_event(control, type, bytes, SHORTEST_PERIOD, 1, now);
	if (!measure->weight)
		return false;
	measure->streams = streams_wanting(control, measure->streams, task, facts);
	return measure->streams;
}

static __always_inline int enter(__u64 *registers, enum profile_type type)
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
	struct call *call = begin_call(registers, task, &cookie, type);
	if (!call || !call->size || call->size >= IMPOSSIBLE_SIZE)
		return 0;

	struct measure measure = {.count = 1,
	                          .detail = {call->size},
	                          .streams = ~process->heap_streams,
	                          .type = type};
	if (!is_sampled(control, task, &facts, &measure, call->size, call->began_at))
		return 0;
	if (type == PROFILE_INUSE) {
		call->allocation_id = measure.detail[1] = new_allocation_id(call->began_at);
		if (!measure.detail[1]) {
			count_loss(control, measure.streams, measure.weight);
			return 0;
		}
	}
	emit_sample(registers, control, task, &facts, &measure);
	return 0;
}

DEFINE_SUCCESSOR(ember_alloc);

SEC("uprobe")
int ember_alloc(void *registers)
{
	RUN_SUCCESSOR(ember_alloc, registers);
	return enter(registers, PROFILE_ALLOC);
}

DEFINE_SUCCESSOR(ember_inuse);

SEC("uprobe")
int ember_inuse(void *registers)
{
	RUN_SUCCESSOR(ember_inuse, registers);
	return enter(registers, PROFILE_INUSE);
}

/*
 * Blocks that were allocated during this call, from just below it on the stack, are the allocator's
 * own. That is decided only at the return: when they were allocated, this call might long since
 * have been left by an exception or a longjmp.
 */
static __always_inline void drop_inner_blocks(struct heap_thread *thread, const struct call *call,
                                              __u64 stack)
{
	for (int i = 0; i < RECENT_BLOCKS; i++) {
		__u64 allocation_id = thread->blocks[i].allocation_id;
		if ((__s64)(allocation_id - (call->began_at << ALLOCATION_TIME_SHIFT)) > 0 &&
		    stack - thread->blocks[i].stack - 1 < PAGE)
			forget_allocation(allocation_id);
	}
	if (call->allocation_id) {
		__u32 slot = thread->blocks_seen++ % RECENT_BLOCKS;
		thread->blocks[slot].allocation_id = call->allocation_id;
		thread->blocks[slot].stack = stack;
	}
}

/* Other functions may share the code at an exit. They are not in `calls`, and are ignored. */
static __always_inline int end_call(const __u64 *registers, __u64 block)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct heap_thread *thread = TASK_STORAGE_FIND(heap_threads, task);
	struct call_key key = key_of_call(registers, task);
	struct call *noted = bpf_map_lookup_elem(&calls, &key);

	if (!noted)
		return 0;
	struct call call = *noted;
	bpf_map_delete_elem(&calls, &key);
	if (call.result_at)
		block = (__u32)block ? 0 : read_word(call.result_at);
	__u64 old_id = call.old_block ? untrack(being_resized(key.space), call.old_block) : 0;
	if (block || !call.size)
		forget_allocation(old_id);
	else
		track(key.space, call.old_block, old_id);
	/* If the address is still tracked, its last block was freed in a way that has no probe. */
	forget_allocation(untrack(key.space, block));
	track(key.space, block, call.allocation_id);
	if (thread)
		drop_inner_blocks(thread, &call, key.stack);
	return 0;
}

SEC("uprobe")
int ember_return(const __u64 *registers)
{
	return end_call(registers, registers[RESULT]);
}

SEC("uprobe")
int ember_memset(const __u64 *registers)
{
	return end_call(registers, registers[FIRST_ARGUMENT]);
}

SEC("uprobe")
int ember_free(const __u64 *registers)
{
	__u64 space = address_space(bpf_get_current_task_btf());
	__u64 block = registers[FIRST_ARGUMENT];

	forget_allocation(untrack(space, block) ?: untrack(being_resized(space), block));
	return 0;
}

static __always_inline __u64 operand_register(const __u64 *registers, __u8 number)
{
	if (number == OPERAND_NONE)
		return 0;
	return saved_register(registers,
	                      number == OPERAND_IP ? SAVED_IP : PLACE_OF_REGISTER(number));
}

static long describe_target(struct task_struct *task, struct vm_area_struct *area,
                            struct heap_notice *notice)
{
	notice->first_page = area->vm_pgoff;
	notice->distance = notice->address - area->vm_start;
	notice->file_size = BPF_CORE_READ(area, vm_file, f_inode, i_size);
	return 0;
}

/* Tells the collector of each new target, so that it probes the exits there. */
SEC("uprobe")
int ember_jump(void *registers)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct control *control = only_entry(&control_map);
	union probe_cookie cookie = {.bits = bpf_get_attach_cookie(registers)};
	const __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);
	struct task_facts facts = {};
	struct probed_process *process = control ? probed_process_of(control, task, &facts) : NULL;

	if (!process)
		return 0;
	__u64 target = operand_register(saved, cookie.operand.base) +
	               operand_register(saved, cookie.operand.index) * cookie.operand.scale +
	               cookie.operand.displacement;
	if (cookie.operand.is_in_memory)
		target = read_word(target);
	struct address_key key = {mix(address_space(task), process->serial), target};
	struct heap_notice notice = {NOTICE_JUMP, facts.pid, .address = target};
	if (bpf_map_lookup_elem(&jump_targets, &key) ||
	    bpf_find_vma(task, target, describe_target, &notice, 0) != 0)
		return 0;
	if (bpf_ringbuf_output(&notices, &notice, sizeof(notice), 0) == 0)
		bpf_map_update_elem(&jump_targets, &key, &(__u8){1}, BPF_ANY);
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
