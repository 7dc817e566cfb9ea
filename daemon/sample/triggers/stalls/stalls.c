/* The recorder's waiting time, and each of its long waits. */
#include <bpf/bpf.h>

#include "base/clock.h"
#include "sample/embedded.h"
#include "sample/triggers/hook_budget.h"
#include "sample/triggers/stalls/wait_class.h"
#include "sample/triggers/waiting/waiting.h"

EMBED_BPF(stalls);

/* The hook's budget on each CPU. A kprobe costs about three times as much as the tracepoint. */
#define SWITCHES_PER_SECOND 5000
#define PROBE_COST 3
#define BURST_SECONDS 3
#define USUAL_SWEEP_PAUSE (7 * SECOND)
#define BACKED_OFF_SWEEP_PAUSE (2 * SECOND)
/* The burst of sweeps for suspects (see busy_threads.h). On average they have a sweep's budget. */
#define SUSPECT_BURST 8
#define SHORTEST_SUSPECT_PAUSE SECOND

struct stalls {
	bool uses_probe;
	struct bpf_link *hook; /* NULL while detached for being over budget. */
	struct bpf_link *sweep; /* The trigger owns it. */
	struct hook_budget budget;
	struct recorder_order order;
	int64_t swept_at, sweep_cost, detached_at;
	int64_t suspects_paid_until;
	int64_t counted_at; /* When `switches`, the host's count of context switches, was read. */
	uint64_t switches;
};

static int prepare(struct trigger *trigger, struct error *error)
{
	struct stalls *stalls = trigger->state;

	stalls->uses_probe = choose_resume_hook(trigger);
	bpf_program__set_autoattach(trigger_program(trigger, "ember_resume"), false);
	bpf_program__set_autoattach(trigger_program(trigger, "ember_sweep"), false);
	return 0;
}

static struct bpf_link *attach_hook(struct trigger *trigger)
{
	if (((struct stalls *)trigger->state)->uses_probe)
		return trigger_link_event(trigger, (struct perf_request){PERF_RESUME_KPROBE},
		                          "ember_resume_probe");
	return bpf_program__attach(trigger_program(trigger, "ember_resume"));
}

static void send_order(struct trigger *trigger)
{
	bpf_map_update_elem(trigger_map_fd(trigger, "order_map"), &(uint32_t){0},
	                    &((struct stalls *)trigger->state)->order, BPF_ANY);
}

static int start(struct trigger *trigger, int stream, const struct stream_request *request,
                 struct error *error)
{
	struct stalls *stalls = trigger->state;
	double rate = SWITCHES_PER_SECOND / (stalls->uses_probe ? PROBE_COST : 1.0);

	stalls->budget = (struct hook_budget){STREAM_STALLS, rate, rate * BURST_SECONDS};
	stalls->order.cpus = trigger->cpus;
	send_order(trigger);
	stalls->sweep = bpf_program__attach(trigger_program(trigger, "ember_sweep"));
	if (trigger_keep_link(trigger, stalls->sweep) < 0 || !(stalls->hook = attach_hook(trigger)))
		return fail(error, -ENOTSUP,
		            "the scheduler cannot be traced (%s): it needs " WAITING_NEEDS,
		            strerror(errno));
	return 0;
}

static void stop(struct trigger *trigger, int stream)
{
	trigger->control->watches_busy_threads = false;
	bpf_link__destroy(((struct stalls *)trigger->state)->hook);
}

/* Gives the number of stalled threads that justify attaching the hook. */
static uint32_t sweep(struct trigger *trigger, struct recorder_order order,
                      const struct trigger_sink *sink)
{
	struct stalls *stalls = trigger->state;

	order.cpus = trigger->cpus;
	order.serial = stalls->order.serial + 1;
	stalls->order = order;
	send_order(trigger);
	if (trigger_sweep(stalls->sweep, NULL, sink) < 0)
		sink->note(sink->context, "the kernel would not list its threads, so waits that "
		                          "have not ended are missing");
	bpf_map_lookup_elem(trigger_map_fd(trigger, "order_map"), &(uint32_t){0}, &order);
	return order.contended;
}

static uint32_t sweep_all(struct trigger *trigger, bool is_asked, const struct trigger_sink *sink)
{
	struct stalls *stalls = trigger->state;
	int64_t now = monotonic_now();
	int64_t cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
	int64_t unseen = stalls->hook ? 0 : now - MAX(stalls->swept_at, stalls->detached_at);
	uint32_t stalled =
		sweep(trigger, (struct recorder_order){unseen, .is_asked = is_asked}, sink);

	stalls->swept_at = now;
	stalls->sweep_cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time;
	return stalled;
}

/* While the hook is detached and costs nothing, sweeps may cost twice as much. */
static int64_t least_pause(const struct trigger *trigger, bool is_asked)
{
	const struct stalls *stalls = trigger->state;

	return sweep_pause(trigger, stalls->sweep_cost, is_asked) /
	       (stalls->hook || is_asked ? 1 : 2);
}

static uint32_t sweep_suspects(struct trigger *trigger, const struct trigger_sink *sink)
{
	struct stalls *stalls = trigger->state;
	uint64_t suspects = __atomic_exchange_n(&trigger->control->suspects, 0, __ATOMIC_RELAXED);
	int64_t pause = MAX(least_pause(trigger, false), SHORTEST_SUSPECT_PAUSE);
	int64_t now = monotonic_now();
	bool may_sweep = stalls->suspects_paid_until < now + SUSPECT_BURST * pause;

	trigger->control->watches_busy_threads = may_sweep;
	if (!suspects || !may_sweep)
		return 0;
	stalls->suspects_paid_until = MAX(stalls->suspects_paid_until, now) + pause;
	return sweep(trigger, (struct recorder_order){.only = suspects}, sink);
}

/*
 * Whether context switches have slowed enough. Attached any sooner, the hook would only use up its
 * budget again.
 */
static bool has_storm_passed(struct trigger *trigger)
{
	struct stalls *stalls = trigger->state;
	int64_t now = monotonic_now();

	if (now - stalls->counted_at + REVIEW_LEEWAY < REVIEW_PAUSE)
		return false;
	uint64_t switches = read_host_figure("/proc/stat", "\nctxt ");
	double rate =
		(double)(switches - stalls->switches) * SECOND / (double)(now - stalls->counted_at);
	bool is_known = stalls->counted_at >= stalls->detached_at;
	stalls->switches = switches;
	stalls->counted_at = now;
	return is_known && rate <= stalls->budget.calls_per_second * trigger->cpus;
}

static int64_t next_sweep(const struct trigger *trigger, bool is_asked)
{
	const struct stalls *stalls = trigger->state;
	int64_t usual = stalls->hook ? USUAL_SWEEP_PAUSE : BACKED_OFF_SWEEP_PAUSE;

	return stalls->swept_at + MAX(is_asked ? 0 : usual, least_pause(trigger, is_asked));
}

static void review(struct trigger *trigger, struct review *review, const struct trigger_sink *sink)
{
	struct stalls *stalls = trigger->state;
	bool was_off = !stalls->hook;
	uint32_t stalled = was_off ? sweep_suspects(trigger, sink) : 0;
	double spent = stalls->budget.spent;

	hook_budget_update(&stalls->budget, trigger);
	bool is_wanted = (stalled || !was_off || has_storm_passed(trigger)) &&
	                 hook_budget_allows(&stalls->budget, stalled);
	if (was_off)
		sink->note(sink->context, "threads switched too often for every wait to be timed, "
		                          "so for part of this time waits were sampled by sweeps, "
		                          "and stalls between two of those may be missing");
	/* Also sweep before the hook is attached again: it needs to know when each wait began. */
	if (monotonic_now() + REVIEW_LEEWAY >= next_sweep(trigger, review->is_asked) ||
	    (is_wanted && was_off))
		stalled += sweep_all(trigger, review->is_asked, sink);
	/* In an incident the hook stays attached for as long as context switches are few. */
	is_wanted |= (stalled || (!was_off && stalls->budget.spent <= spent)) &&
	             hook_budget_allows(&stalls->budget, true);
	if (is_wanted && was_off) {
		stalls->hook = attach_hook(trigger);
	} else if (!is_wanted && !was_off) {
		stalls->detached_at = monotonic_now();
		bpf_link__destroy(TAKE(stalls->hook));
	}
	if (!was_off || stalls->hook)
		trigger->control->watches_busy_threads = !stalls->hook;
	review->swept_at = stalls->swept_at;
	review->is_backed_off = !stalls->hook;
	review->due = MIN(next_sweep(trigger, false), monotonic_now() + REVIEW_PAUSE);
}

static bool wants(enum profile_type type, const struct trigger_parameters *parameters,
                  const struct raw_sample *sample)
{
	return sample->state != STATE_IDLE;
}

const struct trigger_kind stalls_trigger = {
	stalls_bpf,     stalls_bpf_end,   WAITING_NEEDS, sizeof(struct stalls), .prepare = prepare,
	.start = start, .review = review, .stop = stop,  .amend = amend_wait,   .wants = wants,
};
