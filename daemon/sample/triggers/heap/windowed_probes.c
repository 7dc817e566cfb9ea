#include "sample/triggers/heap/windowed_probes.h"

#include <bpf/bpf.h>
#include <math.h>
#include <sys/uio.h>

#include "sample/timer_pair.h"

#define WINDOW (100 * MILLISECOND)
#define HIT_COST (3 * MICROSECOND) /* With the trap, and the caches that it disturbs. */
#define BUDGET 0.035
/* Pauses make a total an estimate unless the runtime counts, so then a burst may overspend this. */
#define BURST (150 * MILLISECOND)
/* Past this share of CPU time, the probes distort a window too much to estimate a pause from it. */
#define MOST_DISTORTION 0.3
#define LONGEST_PAUSE (3 * SECOND)
/* Counters are polled this often during a pause, since they vanish when the process exits. */
#define COUNT_INTERVAL (25 * MILLISECOND)

bool has_runtime_heap(const struct allocator_file *file)
{
	for (size_t i = 0; i < file->functions.count; i++)
		if (file->functions.items[i].call >= CALL_RUNTIME)
			return true;
	return false;
}

void windowed_probes_init(struct windowed_probes *probes, struct allocator_file *file)
{
	*probes = (struct windowed_probes){*file, .due = monotonic_now(), .total_bytes = -1};
	*file = (struct allocator_file){-1};
}

static int windows_fd(const struct windowed_target *target)
{
	return trigger_map_fd(target->trigger, "probing_windows");
}

void windowed_probes_deinit(struct windowed_probes *probes, const struct windowed_target *target,
                            struct probes *spent)
{
	if (!probes->due)
		return;
	windowed_probes_settle(probes, target);
	bpf_map_delete_elem(windows_fd(target), &target->pid);
	probes_move(spent, &probes->placed);
	close(probes->file.fd);
	free(probes->file.functions.items);
	*probes = (struct windowed_probes){0};
}

static int64_t cpu_time_of(uint32_t pid)
{
	struct timespec time = {0};
	clockid_t clock;

	if (clock_getcpuclockid((pid_t)pid, &clock) == 0)
		clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

/* The bytes allocated since the last call: 0 the first time, and once the process has ended. */
static int64_t newly_allocated(struct windowed_probes *probes, const struct windowed_target *target)
{
	int64_t before = probes->total_bytes;
	struct iovec local = {&probes->total_bytes, sizeof(probes->total_bytes)};
	struct iovec remote = {(void *)probes->file.total_bytes_at, sizeof(probes->total_bytes)};

	process_vm_readv((pid_t)target->entry->anchor, &local, 1, &remote, 1, 0);
	return before < 0 ? 0 : MAX(probes->total_bytes - before, 0);
}

struct usage {
	double cpu_time, cost, sampled_progress;
};

/* What the process and its probes have used since the last call. */
static struct usage restart_count(struct windowed_probes *probes,
                                  const struct windowed_target *target, bool is_open)
{
	struct probing_window counted = {0},
			      fresh = {.is_open = is_open, .has_paused = probes->has_paused};
	int64_t cpu_time = cpu_time_of(target->pid), used = MAX(cpu_time - probes->cpu_time, 0);

	bpf_map_lookup_elem(windows_fd(target), &target->pid, &counted);
	bpf_map_update_elem(windows_fd(target), &target->pid, &fresh, BPF_ANY);
	probes->cpu_time = cpu_time;

	struct usage usage = {used, fmin((double)counted.hits * HIT_COST, used / 2.0),
	                      counted.bytes};
	if (windowed_probes_are_exact(probes)) {
		probes->unseen += (double)newly_allocated(probes, target) - (double)counted.bytes;
		return usage;
	}
	/* HIT_COST errs on the safe side, and a hit usually takes about half of it. */
	usage.sampled_progress = usage.cpu_time - usage.cost / 2;
	if (probes->has_paused && !counted.is_open)
		probes->unseen += usage.sampled_progress;
	return usage;
}

/* Spreads the unseen progress over the last window and `next`, which becomes the last. */
static void credit_unseen(struct windowed_probes *probes, const struct windowed_target *target,
                          struct probed_time next)
{
	double extra = fmax(probes->unseen, 0) / fmax(probes->last.progress + next.progress, 1);
	int64_t offset = wall_now() - monotonic_now();
	struct feed_scaling scaling = {probes->last.start + offset, probes->last.end + offset,
	                               probes->last.factor + extra, target->pid};

	for (uint32_t rest = target->entry->heap_streams & target->streams;
	     rest && probes->last.end && scaling.factor > 1; rest &= rest - 1)
		VECTOR_PUSH(target->scalings[__builtin_ctz(rest)], scaling);
	probes->last = next;
	probes->last.factor = 1 + extra;
	probes->unseen = fmin(probes->unseen, 0);
}

/* The next window begins at once. Gives the share of CPU time that the probes took in this one. */
static double end_window(struct windowed_probes *probes, const struct windowed_target *target)
{
	struct usage usage = restart_count(probes, target, true);
	struct probed_time window = {probes->opened_at, monotonic_now(), usage.sampled_progress};

	if (window.progress)
		credit_unseen(probes, target, window);
	probes->opened_at = window.end;
	probes->due = window.end + WINDOW;
	/*
	 * A process with little CPU time may be idle or starved, so assume at least 1/4 of the
	 * window.
	 */
	double share = usage.cost / fmax(usage.cpu_time, (window.end - window.start) / 4.0);
	probes->overspent = fmax(probes->overspent + usage.cost - BUDGET * usage.cpu_time, 0);
	probes->is_distorted |= share > MOST_DISTORTION;
	return share;
}

static bool may_pause(const struct windowed_probes *probes)
{
	return windowed_probes_are_exact(probes) ||
	       (!probes->is_distorted && (probes->has_paused || probes->overspent >= BURST));
}

void windowed_probes_settle(struct windowed_probes *probes, const struct windowed_target *target)
{
	if (!probes->due)
		return;
	if (probes->placed.count) {
		end_window(probes, target);
	} else {
		restart_count(probes, target, false);
		probes->due = probes->resume_at = monotonic_now();
	}
	credit_unseen(probes, target, (struct probed_time){0});
	probes->unseen = 0;
}

static int place(struct windowed_probes *probes, const struct windowed_target *target)
{
	for (size_t i = 0; i < probes->file.functions.count; i++) {
		const struct allocator_function *each = &probes->file.functions.items[i];
		struct uprobe_request request = {each->offset, target->entry->anchor,
		                                 target->streams};
		union probe_cookie cookie = {{target->entry->serial, .call = each->call}};
		const char *program = each->call == CALL_RUNTIME ? "ember_runtime" : "ember_span";
		if (each->call == CALL_RUNTIME)
			cookie.runtime.arguments = each->arguments;
		if (each->call >= CALL_RUNTIME)
			TRY(probes_add(&probes->placed, target->supervisor_fd, probes->file.fd,
			               &request, trigger_program(target->trigger, program),
			               cookie.bits));
	}
	return 0;
}

static void pause_probes(struct windowed_probes *probes, const struct windowed_target *target,
                         double share)
{
	int64_t now = probes->opened_at;

	probes->has_paused = true;
	/* Samples taken since the window ended are not scaled. */
	restart_count(probes, target, false);
	probes_remove_now(&probes->placed);
	/* The probes go on trapping for a part of the time that the kernel takes to remove them. */
	int64_t paid_time = WINDOW + (monotonic_now() - now) / 2;
	double pause = fmin(paid_time * (share / BUDGET - 1), LONGEST_PAUSE);
	/* Of random length, so as not to stay in step with the program. */
	probes->resume_at = now + (int64_t)(pause * (0.5 + timer_random() % 1000 / 1000.0));
	probes->due = now;
}

int windowed_probes_step(struct windowed_probes *probes, const struct windowed_target *target)
{
	int64_t now = monotonic_now();

	if (probes->placed.count) {
		double share = end_window(probes, target);
		if (share > BUDGET && may_pause(probes))
			pause_probes(probes, target, share);
		return 0;
	}
	if (now < probes->resume_at) {
		restart_count(probes, target, false);
		probes->due = MIN(probes->resume_at, now + COUNT_INTERVAL);
		return 0;
	}

	int status = place(probes, target);
	probes->opened_at = monotonic_now();
	probes->due = probes->opened_at + WINDOW;
	restart_count(probes, target, true);
	return status;
}
