/* The recorder's waits: a hook as each thread resumes, and a sweep for those that do not. */
#include "sample/bpf/alarm.h"
#include "sample/triggers/stalls/routine_waits.h"
#include "sample/triggers/waiting/draft.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/*
 * Short waits are summed, and one is examined each time that the sum passes a period. The period
 * adapts to keep to about this rate.
 */
#define LOOKS_PER_SECOND 64

struct cpu_state {
	/* Every switch touches these. */
	__u64 switches;
	__u64 task;
	__u32 tid, arrivals;
	__s64 until_look;
	__u32 era; /* For place_of_wait(). Kept here, since struct control is cold. */

	__u64 look_period, looks, looks_since;
	__u64 previous; /* The task that ran before. */
	__u64 scale; /* The time that an examined short wait stands for; 0 for a long wait. */
	struct wait wait;
	struct task_facts facts;
	struct measure measure;
	struct choice choice;
};

DEFINE_MAP(cpu_states, PERCPU_ARRAY, 0, 1, __u32, struct cpu_state);

struct choice sweep_choice;

static __always_inline __u32 process_id(const struct control *control, struct task_struct *task)
{
	if (control->pid_namespace == INITIAL_PID_NAMESPACE)
		return BPF_CORE_READ(task, tgid);
	return number_in_namespace(BPF_CORE_READ(task, group_leader, thread_pid),
	                           control->pid_namespace);
}

/* Without a user stack, a wait is idle unless it is for a disk. */
static __always_inline bool has_signature(struct task_struct *task)
{
	return !(task->flags & PF_KTHREAD) && task->mm;
}

static __always_inline void set_neighbour(struct wait_detail *detail, __u32 pid)
{
	detail->neighbour = pid;
	detail->signature = 1;
}

struct resumed {
	void *context;
	struct cpu_state *cpu;
	struct wait_record *record;
};

static __noinline bool prepare_part(__u64 part, struct control *control, struct cpu_state *cpu,
                                    struct wait_record *record)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct wait_detail *detail = (struct wait_detail *)cpu->measure.detail;
	struct choice *choice = &cpu->choice;
	const __u64 *edges = cpu->wait.edges;

	barrier_var(part);
	if (part >= PART_RUNNING || !(choice->length = part_length(&cpu->wait, part)))
		return false;
	choice->now = edges[PART_RUNNING];
	choice->uncounted =
		cpu->scale ? choice->length * (cpu->scale >> 10) /
				     (((choice->now - edges[PART_BLOCKED]) >> 10) + 1)
			   : excess(edges[part + 1], greater(edges[part], record->counted_until));
	choice->uncounted *= choice->waits;
	choice->is_reported = true;
	choice->is_owed = record->reported;
	choice->class = CLASS_CONTENDED;
	cpu->measure = (struct measure){.count = choice->length, .type = PROFILE_STALLS};
	detail->part = part;
	detail->ended_ago = lesser((choice->now - edges[part + 1]) / 1000, ~0U);
	if (part == PART_BLOCKED && has_signature(task)) {
		detail->signature = signature_of(task);
		choice->class = entry_of(control, detail->signature) % CLASS_COUNT;
	} else if (part == PART_BLOCKED && !BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait)) {
		if (!cpu->scale)
			remember_routine(record, choice, cpu->era);
		return false;
	}
	choice->is_checked =
		is_in_futex(task) && bpf_get_prandom_u32() % CHECKED_ONE_IN < choice->waits;
	choice->path = detail->signature ?: task->pid;
	choose(control, choice, 1);
	cpu->era = control->reclassified + (choice->now >> ERA_SHIFT);
	if (detail->signature && choice->is_routine && !cpu->scale)
		remember_routine(record, choice, cpu->era);
	cpu->measure.weight = choice->weight;
	cpu->measure.streams = choice->streams;
	return choice->streams;
}

static __noinline bool describe_part(struct control *control, struct cpu_state *cpu)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct wait_detail *detail = (struct wait_detail *)cpu->measure.detail;

	identify(control, task, &cpu->facts);
	if (!cpu->facts.pid)
		return false;
	if (is_ring_crowded(control)) {
		count_loss(control, cpu->measure.streams, cpu->measure.weight);
		return false;
	}
	detail->is_first = task->sched_info.pcount == 1;
	if (detail->part == PART_BLOCKED)
		describe_block(task, NULL, detail);
	else
		set_neighbour(detail, process_id(control, (void *)cpu->previous));
	return true;
}

static long send_part(__u32 part, struct resumed *resumed)
{
	struct control *control = only_entry(&control_map);
	struct cpu_state *cpu = resumed->cpu;

	if (control && prepare_part(part, control, cpu, resumed->record) &&
	    describe_part(control, cpu))
		emit_sample(resumed->context, control, bpf_get_current_task_btf(), &cpu->facts,
		            &cpu->measure);
	return 0;
}

/* Gives the period that has just ended, and begins the next at a random length. */
static __always_inline __u64 next_look(struct cpu_state *cpu, __u64 now)
{
	__u64 period = greater(cpu->look_period, SHORTEST_STALL);
	__u64 elapsed = now - cpu->looks_since;

	cpu->look_period = period;
	if (++cpu->looks == LOOKS_PER_SECOND || elapsed > 4 * NANOSECONDS) {
		if (elapsed < NANOSECONDS || elapsed > 4 * NANOSECONDS)
			cpu->look_period = elapsed < NANOSECONDS
			                           ? period * 2
			                           : greater(period / 2, SHORTEST_STALL);
		cpu->looks = 0;
		cpu->looks_since = now;
	}
	cpu->until_look +=
		cpu->look_period / 2 + (cpu->look_period >> 10) * (bpf_get_prandom_u32() & 1023);
	return period;
}

static __always_inline bool examines_long_wait(struct cpu_state *cpu, struct wait_record *record,
                                               __u64 length)
{
	cpu->choice.waits = 1;
	if (is_routine(record, length, cpu->era)) {
		/* The clock's low bits are as good as random, and save a call. */
		if ((mix(record->left_at, length) >> 32) % ROUTINE_ONE_IN)
			return false;
		cpu->choice.waits = ROUTINE_ONE_IN;
	}
	record->routine = (struct routine_wait){0};
	return true;
}

static __always_inline bool examines_short_wait(struct cpu_state *cpu, struct wait_record *record,
                                                __u64 length)
{
	end_polling(record);
	if ((cpu->until_look -= length) >= 0)
		return false;
	cpu->choice.waits = 1;
	return true;
}

static __always_inline int resume(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct cpu_state *cpu = only_entry(&cpu_states);

	if (!cpu)
		return 0;
	__u64 now = scheduler_clock(task);
	__u64 previous = cpu->task;
	__u32 tid = task->pid, arrivals = task->sched_info.pcount;
	struct wait_record *record = cpu->tid ? find_record(cpu->tid) : NULL;
	/* Note when the previous thread left, unless it is already running on another CPU. */
	if (record && record->counters.arrivals == cpu->arrivals)
		record->left_at = now;
	count_call(&cpu->switches, STREAM_STALLS);
	cpu->task = (__u64)task;
	cpu->tid = tid;
	cpu->arrivals = arrivals;
	if (!tid)
		return 0;

	record = &records[tid % RECORD_SLOTS];
	if (record->tid != tid) {
		if (task->flags & PF_EXITING)
			return 0;
		take_slot(record, tid);
		/* A new thread has been in the run queue all its life. */
		if (arrivals == 1 && !record->left_at)
			record->left_at = now - task->sched_info.run_delay;
	}
	__u64 length = record->left_at && record->counters.arrivals + 1 == arrivals
	                       ? excess(now, record->left_at)
	                       : 0;
	if (length >= SHORTEST_STALL ? examines_long_wait(cpu, record, length)
	                             : examines_short_wait(cpu, record, length)) {
		cpu->scale = length >= SHORTEST_STALL ? 0 : next_look(cpu, now);
		cpu->previous = previous;
		split_wait(&record->counters, now - length, most_ready(&record->counters, task, 0),
		           now, &cpu->wait);
		bpf_loop(PART_RUNNING, send_part, &(struct resumed){context, cpu, record}, 0);
	}
	record->left_at = record->signature = record->reported = 0;
	read_counters(&record->counters, task);
	return 0;
}

DEFINE_SUCCESSOR(ember_resume);
DEFINE_SUCCESSOR(ember_resume_probe);

/* Of these two, the loader picks the one that the kernel has. */
SEC("tp_btf/sched_exit_tp")
int BPF_PROG(ember_resume, bool has_switched)
{
	RUN_SUCCESSOR(ember_resume, ctx);
	return has_switched ? resume(ctx) : 0;
}

SEC("kprobe")
int ember_resume_probe(void *registers)
{
	RUN_SUCCESSOR(ember_resume_probe, registers);
	return resume(registers);
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(ember_forget, struct task_struct *task)
{
	remove_record(task->pid);
	return 0;
}

/*
 * Sets the wait's class. False if the collector has yet to classify its signature, in which case
 * the thread is left for the next sweep.
 */
static __always_inline bool classify_swept(struct control *control,
                                           const struct recorder_order *order,
                                           struct task_struct *task, struct wait_record *record)
{
	sweep_choice.class = CLASS_CONTENDED;
	if (!task->__state || is_uninterruptible(task))
		return true;
	record->signature = record->signature ?: signature_of(task);

	__u32 signature = record->signature;
	__u32 entry = entry_of(control, signature);
	__u32 asked = signature << SIGNATURE_SHIFT | (order->serial * CLASS_COUNT & SWEEP_MASK);
	sweep_choice.class = entry % CLASS_COUNT;
	if (sweep_choice.class == CLASS_UNKNOWN && sweep_choice.length >= SHORTEST_STALL) {
		control->signatures[signature % SIGNATURE_SLOTS] = asked;
		return entry != asked;
	}
	return true;
}

static __always_inline void send_swept(struct control *control, struct task_struct *task,
                                       const struct wait_record *record, struct draft *draft,
                                       __u32 part)
{
	struct wait_detail *detail = (struct wait_detail *)draft->record.measure.detail;

	identify(control, task, &draft->facts);
	if (!draft->facts.pid)
		return;
	begin_record(&draft->record, &draft->facts, RECORD_KERNEL_THREAD);
	draft->record.cpu = task->thread_info.cpu;
	draft->record.measure =
		(struct measure){.streams = sweep_choice.streams, .type = PROFILE_STALLS};
	draft_stacks(task, draft);
	detail->signature = part == PART_BLOCKED ? record->signature : 0;
	if (part == PART_RUNNABLE && bpf_core_field_exists(task->se.cfs_rq)) {
		struct task_struct *running = task->se.cfs_rq->rq->curr;
		/* Do not blame the sweeping thread, which has that CPU only for a moment. */
		if (running->pid != bpf_get_current_task_btf()->pid)
			set_neighbour(detail, process_id(control, running));
	}
	/* If the thread has run meanwhile, the stack copy is torn, and only its time is kept. */
	bool has_run = is_on_cpu(task) ||
	               (__u32)BPF_CORE_READ(task, sched_info.pcount) != detail->arrivals;
	if (has_run)
		count_loss(control, sweep_choice.streams & WAITS, sweep_choice.weight);
	else
		ember_send_draft(part, sweep_choice.weight ?: 1, false);
}

SEC("iter.s/task")
int ember_sweep(struct bpf_iter__task *visit)
{
	struct task_struct *task = visit->task;

	if (!task || task->flags & PF_EXITING || is_on_cpu(task) ||
	    (!has_signature(task) && task->__state && !is_uninterruptible(task)))
		return 0;

	struct control *control = only_entry(&control_map);
	struct draft *draft = only_entry(&draft_map);
	struct recorder_order *order = only_entry(&order_map);
	if (order && order->only && !(order->only & suspect_bit(task->pid)))
		return 0;
	struct wait_record *record = find_record(task->pid) ?: add_record(task->pid);
	void *ring = control ? own_ring(control) : NULL;
	if (!control || !draft || !order || !record || !ring)
		return 0;
	if (is_half_full(ring))
		return VISIT_AGAIN;

	__u64 now = sweep_choice.now = scheduler_clock(bpf_get_current_task_btf());
	__u64 unseen = 0;
	if (!record->left_at || record->counters.arrivals != (__u32)task->sched_info.pcount) {
		record->signature = record->reported = 0;
		record->left_at = last_ran_at(task, now);
		record->counted_until = now;
		read_counters_in_wait(&record->counters, task);
		record->counters.blocks -= !task->__state; /* It may have blocked first. */
		unseen = order->unseen_weight;
	}
	split_wait(&record->counters, lesser(record->left_at, now),
	           most_ready(&record->counters, task, time_queued(task)), now, &draft->wait);
	extend_last_part(task, &draft->wait);

	__u32 part = task->__state                              ? PART_BLOCKED
	             : part_length(&draft->wait, PART_RUNNABLE) ? PART_RUNNABLE
	                                                        : PART_THROTTLED;
	sweep_choice.length = part_length(&draft->wait, part);
	/* The hook counts a short wait whole, when it ends. */
	if (sweep_choice.length < SHORTEST_STALL && !unseen && !order->unseen_weight)
		return 0;
	if (!classify_swept(control, order, task, record))
		return 0;
	__u64 from = __sync_lock_test_and_set(&record->counted_until, now);
	sweep_choice.uncounted = unseen ?: excess(now, greater(from, now - sweep_choice.length));
	sweep_choice.waits = 1;
	sweep_choice.is_owed = false;
	sweep_choice.is_reported =
		order->is_asked || sweep_choice.length / MILLISECOND >= 2ULL * record->reported;
	order->contended +=
		order->only ? sweep_choice.class != CLASS_IDLE && sweep_choice.length < NANOSECONDS
			    : part == PART_BLOCKED && sweep_choice.class == CLASS_CONTENDED &&
				      unseen && sweep_choice.length >= SHORTEST_STALL / 5;
	sweep_choice.is_checked = !record->reported && is_in_futex(task);
	sweep_choice.path = record->signature ?: task->pid;
	choose(control, &sweep_choice, order->cpus);
	if (sweep_choice.streams & STALLS)
		record->reported = lesser(sweep_choice.length / MILLISECOND, ~0U);
	if (sweep_choice.streams)
		send_swept(control, task, record, draft, part);
	return 0;
}
