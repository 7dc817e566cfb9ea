#include "sample/triggers/heap/go_probes.h"

#include <bpf/bpf.h>
#include <math.h>

#include "sample/timer_pair.h"

#define WINDOW (100 * MILLISECOND)
#define HIT_COST (2 * MICROSECOND) /* With the trap, and the caches that it disturbs. */
#define BUDGET 0.035
#define LONGEST_PAUSE (4 * SECOND)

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

static int64_t earliest_end(const struct go_target *target)
{
	int64_t end = INT64_MAX;

	for (uint32_t rest = target->streams; rest; rest &= rest - 1)
		end = MIN(end, (int64_t)target->trigger->control->ends[__builtin_ctz(rest)]);
	return end;
}

/* Of random length, so as not to stay in step with the program. */
static int64_t draw_pause(const struct go_probes *go)
{
	double pause = fmin(go->paid_time * (go->share / BUDGET - 1), LONGEST_PAUSE);

	return (int64_t)(pause * (0.5 + timer_random() % 1000 / 1000.0));
}

/* A short one stands for the nearer half of the pause on either side, where the program is faster.
 */
static void open_window(struct go_probes *go, const struct go_target *target, bool is_short)
{
	int64_t now = monotonic_now(), end = earliest_end(target);

	go->window = (struct probing_window){MAX(now, go->counted_until), INT64_MAX, WHOLE_SCALE};
	go->pause = 0;
	if (is_short) {
		go->pause = draw_pause(go);
		int64_t reach = now + WINDOW + go->pause / 2;
		if (end > now && reach + go->pause / 2 + 3 * WINDOW > end)
			reach = end;
		double unseen = MAX(reach - go->counted_until - WINDOW, 0) / (1 - go->slowdown);
		go->window = (struct probing_window){now, now + WINDOW,
		                                     llround(WHOLE_SCALE * (1 + unseen / WINDOW))};
		go->counted_until = reach;
	}
	go->opened_at = now;
	go->cpu_time = cpu_time_of(target->pid);
	go->due = now + WINDOW;
	bpf_map_update_elem(windows_fd(target), &target->pid, &go->window, BPF_ANY);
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

int go_probes_step(struct go_probes *go, const struct go_target *target)
{
	if (!go->placed.count) {
		int status = place(go, target);
		open_window(go, target, go->counted_until);
		return status;
	}

	int64_t now = monotonic_now();
	int64_t cpu_time = cpu_time_of(target->pid) - go->cpu_time;
	bpf_map_lookup_elem(windows_fd(target), &target->pid, &go->window);
	double cost = (double)go->window.hits * HIT_COST;
	go->slowdown = fmin(cost / MAX(cpu_time, now - go->opened_at), 0.5);
	/* One that uses little CPU time may be at rest, or may be short of CPUs. */
	go->share = fmin(cost / MAX(cpu_time, (now - go->opened_at) / 4), 0.5);
	if (go->share <= BUDGET) {
		open_window(go, target, false);
		return 0;
	}
	go->counted_until = MAX(go->counted_until, now);
	go->window.end = 0;
	bpf_map_update_elem(windows_fd(target), &target->pid, &go->window, BPF_EXIST);
	probes_remove_now(&go->placed);
	/* They go on trapping for a part of the time that the kernel takes to remove them. */
	go->paid_time = WINDOW + (monotonic_now() - now) / 2;
	go->due = MAX(now + (go->pause ?: draw_pause(go)), go->counted_until);
	/* The first pause has no window yet that stands for it. */
	if (go->counted_until == now)
		go->due = MIN(go->due, MAX(earliest_end(target) - 3 * WINDOW, now));
	return 0;
}
