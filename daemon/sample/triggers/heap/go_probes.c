#include "sample/triggers/heap/go_probes.h"

#include <bpf/bpf.h>
#include <math.h>
#include <sys/uio.h>

#include "sample/timer_pair.h"

#define WINDOW (100 * MILLISECOND)
#define HIT_COST (3 * MICROSECOND) /* With the trap, and the caches that it disturbs. */
#define BUDGET 0.035
#define LONGEST_PAUSE (3 * SECOND)
#define COUNT_INTERVAL (25 * MILLISECOND) /* The counts of a process end with it. */

void go_probes_init(struct go_probes *go, struct allocator_file *file)
{
	*go = (struct go_probes){*file, .due = monotonic_now(), .total_alloc = -1};
	*file = (struct allocator_file){-1};
}

static int windows_fd(const struct go_target *target)
{
	return trigger_map_fd(target->trigger, "probing_windows");
}

void go_probes_deinit(struct go_probes *go, const struct go_target *target, struct probes *spent)
{
	if (!go->due)
		return;
	go_probes_settle(go, target);
	bpf_map_delete_elem(windows_fd(target), &target->pid);
	probes_move(spent, &go->placed);
	close(go->file.fd);
	free(go->file.functions.items);
	*go = (struct go_probes){0};
}

static int64_t cpu_time_of(uint32_t pid)
{
	struct timespec time = {0};
	clockid_t clock;

	if (clock_getcpuclockid((pid_t)pid, &clock) == 0)
		clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

/* Nothing the first time, and once the process has ended. */
static int64_t newly_allocated(struct go_probes *go, const struct go_target *target)
{
	int64_t before = go->total_alloc;
	struct iovec local = {&go->total_alloc, sizeof(go->total_alloc)};
	struct iovec remote = {(void *)go->file.go_total_alloc, sizeof(go->total_alloc)};

	process_vm_readv((pid_t)target->entry->anchor, &local, 1, &remote, 1, 0);
	return before < 0 ? 0 : MAX(go->total_alloc - before, 0);
}

struct usage {
	double cpu_time, cost, sampled_bytes;
};

/* What the process and its probes have used since the last call. */
static struct usage restart_count(struct go_probes *go, const struct go_target *target,
                                  bool is_open)
{
	struct probing_window counted = {0},
			      fresh = {.is_open = is_open, .has_paused = go->has_paused};
	int64_t cpu_time = cpu_time_of(target->pid), used = MAX(cpu_time - go->cpu_time, 0);

	bpf_map_lookup_elem(windows_fd(target), &target->pid, &counted);
	bpf_map_update_elem(windows_fd(target), &target->pid, &fresh, BPF_ANY);
	go->cpu_time = cpu_time;
	go->unseen_bytes += (double)newly_allocated(go, target) - (double)counted.bytes;
	return (struct usage){used, fmin((double)counted.hits * HIT_COST, used / 2.0),
	                      counted.bytes};
}

/* Shares the unseen bytes between the last window and the next, which then becomes the last. */
static void credit_unseen(struct go_probes *go, const struct go_target *target,
                          struct probed_time next)
{
	double extra = fmax(go->unseen_bytes, 0) / fmax(go->last.bytes + next.bytes, 1);
	int64_t offset = wall_now() - monotonic_now();
	struct feed_scaling scaling = {go->last.start + offset, go->last.end + offset,
	                               go->last.factor + extra, target->pid};

	for (uint32_t rest = target->entry->heap_streams & target->streams;
	     rest && go->last.end && scaling.factor > 1; rest &= rest - 1)
		VECTOR_PUSH(target->scalings[__builtin_ctz(rest)], scaling);
	go->last = next;
	go->last.factor = 1 + extra;
	go->unseen_bytes = fmin(go->unseen_bytes, 0);
}

/* The next window begins at once. Gives the share of CPU time that the probes took in this one. */
static double end_window(struct go_probes *go, const struct go_target *target)
{
	struct usage usage = restart_count(go, target, true);
	struct probed_time window = {go->opened_at, monotonic_now(), usage.sampled_bytes};

	if (window.bytes)
		credit_unseen(go, target, window);
	go->opened_at = window.end;
	go->due = window.end + WINDOW;
	/* One that uses little CPU time may be at rest, or may be short of CPUs. */
	return usage.cost / fmax(usage.cpu_time, (window.end - window.start) / 4.0);
}

void go_probes_settle(struct go_probes *go, const struct go_target *target)
{
	if (!go->due)
		return;
	if (go->placed.count) {
		end_window(go, target);
	} else {
		restart_count(go, target, false);
		go->due = go->resume_at = monotonic_now();
	}
	credit_unseen(go, target, (struct probed_time){0});
	go->unseen_bytes = 0;
}

static int place(struct go_probes *go, const struct go_target *target)
{
	for (size_t i = 0; i < go->file.functions.count; i++) {
		const struct allocator_function *each = &go->file.functions.items[i];
		struct uprobe_request request = {each->offset, target->entry->anchor,
		                                 target->streams};
		union probe_cookie cookie = {{target->entry->serial, .call = each->call}};
		if (each->call == CALL_GO_REFILL || each->call == CALL_GO_LARGE)
			TRY(probes_add(&go->placed, target->supervisor_fd, go->file.fd, &request,
			               trigger_program(target->trigger, "ember_go"), cookie.bits));
	}
	return 0;
}

static void pause_probes(struct go_probes *go, const struct go_target *target, double share)
{
	int64_t now = go->opened_at;

	go->has_paused = true;
	/* Samples of the moment since the window's end count for themselves. */
	restart_count(go, target, false);
	probes_remove_now(&go->placed);
	/* They go on trapping for a part of the time that the kernel takes to remove them. */
	int64_t paid_time = WINDOW + (monotonic_now() - now) / 2;
	double pause = fmin(paid_time * (share / BUDGET - 1), LONGEST_PAUSE);
	/* Of random length, so as not to stay in step with the program. */
	go->resume_at = now + (int64_t)(pause * (0.5 + timer_random() % 1000 / 1000.0));
	go->due = now;
}

int go_probes_step(struct go_probes *go, const struct go_target *target)
{
	int64_t now = monotonic_now();

	if (go->placed.count) {
		double share = end_window(go, target);
		if (share > BUDGET)
			pause_probes(go, target, share);
		return 0;
	}
	if (now < go->resume_at) {
		restart_count(go, target, false);
		go->due = MIN(go->resume_at, now + COUNT_INTERVAL);
		return 0;
	}

	int status = place(go, target);
	go->opened_at = monotonic_now();
	go->due = go->opened_at + WINDOW;
	restart_count(go, target, true);
	return status;
}
