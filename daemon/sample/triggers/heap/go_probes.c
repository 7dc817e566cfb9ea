#include "sample/triggers/heap/go_probes.h"

#include <bpf/bpf.h>
#include <math.h>

#include "sample/timer_pair.h"

#define WINDOW (100 * MILLISECOND)
#define HIT_COST (3 * MICROSECOND) /* With the trap, and the caches that it disturbs. */
#define BUDGET 0.035
#define LONGEST_PAUSE (3 * SECOND)
#define CLOCK_INTERVAL (25 * MILLISECOND) /* The clock of a process ends with it. */

void go_probes_init(struct go_probes *go, struct allocator_file *file)
{
	*go = (struct go_probes){*file, .due = monotonic_now()};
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

struct usage {
	double cpu_time, cost;
};

/* What the process and its probes have used since the last call. */
static struct usage restart_count(struct go_probes *go, const struct go_target *target,
                                  bool is_open)
{
	struct probing_window counted = {0}, fresh = {0, is_open, go->has_paused};
	int64_t cpu_time = cpu_time_of(target->pid), used = MAX(cpu_time - go->cpu_time, 0);

	bpf_map_lookup_elem(windows_fd(target), &target->pid, &counted);
	bpf_map_update_elem(windows_fd(target), &target->pid, &fresh, BPF_ANY);
	go->cpu_time = cpu_time;
	return (struct usage){used, fmin((double)counted.hits * HIT_COST, used / 2.0)};
}

static void count_unseen(struct go_probes *go, const struct go_target *target, bool is_open)
{
	struct usage usage = restart_count(go, target, is_open);

	if (go->has_paused)
		go->unseen_cpu_time += usage.cpu_time - usage.cost;
}

/* Shares the pause between the last window and the next, which then becomes the last. */
static void credit_pause(struct go_probes *go, const struct go_target *target,
                         struct probed_time next)
{
	/* A window in which it hardly ran tells little. */
	double extra = go->unseen_cpu_time / fmax(go->last.cpu_time + next.cpu_time, MILLISECOND);
	int64_t offset = wall_now() - monotonic_now();
	struct feed_scaling scaling = {go->last.start + offset, go->last.end + offset,
	                               go->last.factor + extra, target->pid};

	for (uint32_t rest = target->entry->heap_streams & target->streams;
	     rest && go->last.end && scaling.factor > 1; rest &= rest - 1)
		VECTOR_PUSH(target->scalings[__builtin_ctz(rest)], scaling);
	go->last = next;
	go->last.factor = 1 + extra;
	go->unseen_cpu_time = 0;
}

void go_probes_settle(struct go_probes *go, const struct go_target *target)
{
	if (!go->due)
		return;
	if (!go->placed.count) {
		count_unseen(go, target, false);
		go->due = go->resume_at = monotonic_now();
	}
	credit_pause(go, target, (struct probed_time){0});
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

static void end_window(struct go_probes *go, const struct go_target *target, int64_t now)
{
	struct usage usage = restart_count(go, target, true);
	/* One that uses little CPU time may be at rest, or may be short of CPUs. */
	double share = usage.cost / fmax(usage.cpu_time, (now - go->opened_at) / 4.0);

	credit_pause(go, target,
	             (struct probed_time){go->opened_at, now, usage.cpu_time - usage.cost});
	go->opened_at = now;
	go->due = now + WINDOW;
	if (share <= BUDGET)
		return;
	go->has_paused = true;
	count_unseen(go, target, false);
	go->last.end = monotonic_now();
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
		end_window(go, target, now);
		return 0;
	}
	if (now < go->resume_at) {
		count_unseen(go, target, false);
		go->due = MIN(go->resume_at, now + CLOCK_INTERVAL);
		return 0;
	}

	int status = place(go, target);
	go->opened_at = monotonic_now();
	go->due = go->opened_at + WINDOW;
	count_unseen(go, target, true);
	return status;
}
