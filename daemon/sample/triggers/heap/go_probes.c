#include "sample/triggers/heap/go_probes.h"

#include <bpf/bpf.h>
#include <math.h>

#include "sample/timer_pair.h"

#define WINDOW (50 * MILLISECOND)
/* With the trap, and the caches that it disturbs. */
#define HIT_COST (1.5 * MICROSECOND)
#define BUDGET 0.02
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

/* After a pause it is short, and stands for the pause too, in which the program ran faster. */
static void open_window(struct go_probes *go, const struct go_target *target, bool follows_pause)
{
	int64_t now = monotonic_now();
	double pause = follows_pause ? (now - go->counted_until) / (1 - go->slowdown) : 0;

	go->window = (struct probing_window){now, follows_pause ? now + WINDOW : INT64_MAX,
	                                     llround(WHOLE_SCALE * (1 + pause / WINDOW))};
	go->placed_at = now;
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
	int64_t busy = MAX(cpu_time_of(target->pid) - go->cpu_time, now - go->placed_at);
	bpf_map_lookup_elem(windows_fd(target), &target->pid, &go->window);
	go->slowdown = fmin(go->window.hits * HIT_COST / busy, 0.5);
	if (go->slowdown <= BUDGET) {
		open_window(go, target, false);
		return 0;
	}
	go->counted_until = go->window.end = MIN((int64_t)go->window.end, now);
	bpf_map_update_elem(windows_fd(target), &target->pid, &go->window, BPF_EXIST);
	probes_remove_now(&go->placed);

	/* They cost until the kernel has taken them out, which may be well after the window. */
	double pause = (monotonic_now() - go->placed_at) * (go->slowdown / BUDGET - 1);
	go->due = monotonic_now() +
	          (int64_t)(fmin(pause, LONGEST_PAUSE) * (0.5 + timer_random() % 1000 / 1000.0));
	return 0;
}
