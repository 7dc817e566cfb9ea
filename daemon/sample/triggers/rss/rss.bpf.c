/* Runs as the kernel hands out each page, and as it takes one back. */
#include "sample/bpf/alarm.h"
#include "sample/bpf/selection.h"
#include "sample/triggers/rss/page_rate.h"
#include "sample/triggers/rss/tracked_pages.h"
#include "sample/triggers/waiting/wait_detail.h"

/* These have had the same values since Linux 4.14. */
#define GFP_FOR_USER 0xa /* HIGHMEM and MOVABLE */
#define GFP_WRITE 0x1000
#define GFP_NOWARN 0x2000
#define GFP_NOMEMALLOC 0x80000
#define MAPPING_IS_ANONYMOUS 1

#define RECORDER_PERIOD_SHIFT 19 /* 512 KB */
#define CAPTURE_PERIOD_SHIFT 17
/* A page that is freed this soon is taken to be released, not migrated. */
#define SHORT_LIFE NANOSECONDS
#define LONGEST_WAIT_FOR_MAPPING 64
#define CHECKS_AT_ONCE 16
/* HUP, INT, PIPE and TERM end a program in good order. */
#define ORDERLY_SIGNALS (1U << 0 | 1U << 1 | 1U << 2 | 1U << 13 | 1U << 15)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct page {
	struct address_space *mapping;
	unsigned long __folio_index;
	struct {
		int counter;
	} _mapcount;
};

/* Before Linux 6.16. */
struct page___indexed {
	unsigned long index;
};

#pragma clang attribute pop

enum pageflags {
	PG_uptodate
};

struct cpu_state {
	__u64 calls;
	/*
	 * [0] for the recorder, [1] for captures: bytes until the next sample, and the weight of a
	 * sample that is due but not yet taken.
	 */
	__s64 until_due[2];
	__u64 owed[2];
	/* The page sampled last is not mapped yet, so its address is read a little later. */
	__u32 uninspected, inspect_in, tid;

	struct task_facts facts;
	struct measure measure;
};

DEFINE_MAP(cpu_states, PERCPU_ARRAY, 0, 1, __u32, struct cpu_state);
DEFINE_MAP(tracked_map, ARRAY, BPF_F_MMAPABLE, 1, __u32, struct tracked_pages);

static __always_inline __u64 slot_of(__u64 frame)
{
	return frame * 0x9e3779b97f4a7c15ULL >> (64 - TRACKED_BITS);
}

/* The page cache asks for user pages too, but with GFP_WRITE, or with GFP_NOWARN for readahead. */
static __always_inline bool is_for_process(__u64 flags, __u64 order)
{
	return (flags & (GFP_FOR_USER | GFP_WRITE)) == GFP_FOR_USER &&
	       (!(flags & GFP_NOWARN) || (order && flags & GFP_NOMEMALLOC));
}

static __always_inline void end_page(struct tracked_pages *tracked, __u64 slot,
                                     enum page_state state)
{
	struct tracked_page *page = &tracked->pages[slot % TRACKED_PAGES];

	tracked->frames[slot % TRACKED_PAGES] = 0;
	page->ended_at = bpf_ktime_get_ns();
	if (state == PAGE_DOUBTFUL && page->ended_at - page->id < SHORT_LIFE)
		state = PAGE_FREE;
	page->state = state;
	tracked->changes += state != PAGE_FREE;
}

/* Not static, so that it is verified once. It notes a page's address, or finds that it has gone. */
__noinline int ember_inspect_page(__u64 slot)
{
	struct tracked_pages *tracked = only_entry(&tracked_map);

	slot %= TRACKED_PAGES;
	if (!tracked || !tracked->frames[slot])
		return 0;
	struct page *frame = (void *)tracked->frames[slot];
	struct tracked_page *page = &tracked->pages[slot];
	if (!((__u64)BPF_CORE_READ(frame, mapping) & MAPPING_IS_ANONYMOUS)) {
		if (page->index || BPF_CORE_READ(frame, _mapcount.counter) < 0)
			end_page(tracked, slot, PAGE_DOUBTFUL);
		return 0;
	}
	__u64 index = bpf_core_field_exists(frame->__folio_index)
	                      ? BPF_CORE_READ(frame, __folio_index)
	                      : BPF_CORE_READ((struct page___indexed *)frame, index);
	if (page->index && page->index != index)
		end_page(tracked, slot, PAGE_DOUBTFUL);
	else
		page->index = index;
	return 0;
}

static __always_inline void inspect_earlier(struct tracked_pages *tracked, struct cpu_state *cpu)
{
	if (cpu->inspect_in &&
	    (--cpu->inspect_in == 0 || cpu->tid == bpf_get_current_task_btf()->pid)) {
		cpu->inspect_in = 0;
		ember_inspect_page(cpu->uninspected);
	}
	__u32 first = tracked->next_check;
	if (first >= TRACKED_PAGES)
		return;
	tracked->next_check = first + CHECKS_AT_ONCE;
	for (int i = 0; i < CHECKS_AT_ONCE; i++)
		ember_inspect_page(first + i);
}

/* Periods have a random length, or a loop could stay in step with them. */
static __always_inline void count_bytes(struct cpu_state *cpu, __u64 bytes, bool is_for_capture)
{
	__u64 shift = is_for_capture ? CAPTURE_PERIOD_SHIFT : RECORDER_PERIOD_SHIFT;
	__u64 periods = bytes >> shift;

	if (!periods) {
		if ((cpu->until_due[is_for_capture] -= bytes) >= 0)
			return;
		cpu->until_due[is_for_capture] +=
			(1 << shift) / 2 + (bpf_get_prandom_u32() & ((1 << shift) - 1));
		periods = 1;
	}
	struct task_struct *task = bpf_get_current_task_btf();
	if (task->mm && !(task->flags & PF_KTHREAD))
		cpu->owed[is_for_capture] +=
			downsample(task, bpf_ktime_get_ns(), periods, is_for_capture) << shift;
}

/* A sample that cannot be taken at this page is left to the next. */
static __noinline bool track(struct control *control, struct tracked_pages *tracked,
                             struct cpu_state *cpu, __u64 frame, __u32 captures)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool is_for_capture = !cpu->owed[0];
	__u64 slot = slot_of(frame);
	struct tracked_page *page = &tracked->pages[slot];

	if (page->state != PAGE_FREE || !task->mm || (is_for_capture && !captures) ||
	    is_ring_crowded(control))
		return false;
	identify(control, task, &cpu->facts);
	cpu->measure = (struct measure){cpu->owed[is_for_capture],
	                                1,
	                                {(bpf_ktime_get_ns() & -TRACKED_PAGES) | slot},
	                                is_for_capture ? captures : 1U << STREAM_GROWTH,
	                                PROFILE_RSS};
	cpu->owed[is_for_capture] = 0;
	if (!cpu->facts.pid ||
	    __sync_val_compare_and_swap(&page->state, PAGE_FREE, PAGE_LIVE) != PAGE_FREE)
		return false;
	*page = (struct tracked_page){
		cpu->measure.detail[0], 0, 0, PAGE_LIVE, cpu->facts.pid, task->tgid,
		is_for_capture};
	tracked->frames[slot] = frame;
	tracked->changes++;
	cpu->uninspected = slot;
	cpu->inspect_in = LONGEST_WAIT_FOR_MAPPING;
	cpu->tid = task->pid;
	return true;
}

static __noinline __u32 captures_watching(struct control *control, struct cpu_state *cpu)
{
	return streams_watching(control, PROFILE_RSS, bpf_get_current_task_btf(), &cpu->facts);
}

DEFINE_SUCCESSOR(ember_page_taken);

/* A raw tracepoint, since the verifier allows no arithmetic on a typed pointer. */
SEC("raw_tp/mm_page_alloc")
int ember_page_taken(struct bpf_raw_tracepoint_args *event)
{
	RUN_SUCCESSOR(ember_page_taken, event);
	__u64 frame = event->args[0], order = event->args[1] % 32;
	struct cpu_state *cpu = only_entry(&cpu_states);

	if (!cpu)
		return 0;
	count_call(&cpu->calls, STREAM_GROWTH);
	if (!is_for_process(event->args[2], order) || !frame)
		return 0;

	struct tracked_pages *tracked = only_entry(&tracked_map);
	struct control *control = only_entry(&control_map);
	if (!tracked || !control)
		return 0;
	__u64 bytes = 1ULL << (tracked->page_shift + order) % 64;
	__u32 captures = control->of_type[PROFILE_RSS] ? captures_watching(control, cpu) : 0;
	inspect_earlier(tracked, cpu);
	if (tracked->is_recording)
		count_bytes(cpu, bytes, false);
	if (captures)
		count_bytes(cpu, bytes, true);
	if (cpu->owed[0] | cpu->owed[1] && track(control, tracked, cpu, frame, captures))
		emit_sample(event, control, bpf_get_current_task_btf(), &cpu->facts, &cpu->measure);
	return 0;
}

static __always_inline enum page_state cause_of_free(const struct tracked_page *page)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (task->tgid != page->tgid)
		return PAGE_DOUBTFUL;
	if (task->flags & PF_EXITING)
		return ORDERLY_SIGNALS >> (task->signal->group_exit_code & 31) & 1 ? PAGE_EXITED
		                                                                   : PAGE_KEPT;
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return PAGE_FREE;
	/*
	 * Outside a system call, as in a page fault, the process may only be compacting or
	 * reclaiming.
	 */
	return (__s32)saved_register((const __u64 *)bpf_task_pt_regs(task), SAVED_CALL) < 0
	               ? PAGE_DOUBTFUL
	               : PAGE_FREE;
}

/* The argument is a struct page, which begins with its flags. */
SEC("tp_btf/mm_page_free")
int BPF_PROG(ember_page_freed, const __u64 *flags)
{
	/*
	 * Most pages are the kernel's own, and the table is a cache miss. Every page that was ever
	 * mapped has this flag, and ember_inspect_page() ends those that never were.
	 */
	if (!(*flags >> bpf_core_enum_value(enum pageflags, PG_uptodate) & 1))
		return 0;

	/* Unlike the argument, a copy of it may be hashed. */
	__u64 frame = 0;
	bpf_probe_read_kernel(&frame, sizeof(frame), ctx);
	struct tracked_pages *tracked = only_entry(&tracked_map);
	__u64 slot = slot_of(frame);
	if (tracked && tracked->frames[slot] == frame)
		end_page(tracked, slot, cause_of_free(&tracked->pages[slot]));
	return 0;
}
