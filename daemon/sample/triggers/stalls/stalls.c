/* The recorder's waiting time, and each of its long waits. */
#include <bpf/bpf.h>

#include "base/clock.h"
#include "sample/embedded.h"
#include "sample/triggers/hook_budget.h"
#include "sample/triggers/stalls/wait_class.h"
#include "sample/triggers/waiting/waiting.h"

EMBED_BPF(stalls);

/* On each CPU. A kprobe costs about three times as much as the tracepoint. */
#define SWITCHES_PER_SECOND 20000
#define PROBE_COST 3
#define BURST_SECONDS 5
#define USUAL_SWEEP_PAUSE (7 * SECOND)
#define BACKED_OFF_SWEEP_PAUSE SECOND
/* While sweeps find threads stalled on locks or disks, the hook may spend this much more. */
#define INCIDENT_FACTOR 10

struct stalls {
	bool uses_probe;
	struct bpf_link *hook; /* NULL while it has backed off. */
	struct bpf_link *sweep; /* The trigger owns it. */
	struct hook_budget budget;
	struct recorder_order order;
	int64_t swept_at, sweep_cost, detached_at;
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

	stalls->budget = (struct hook_budget){rate, rate * BURST_SECONDS};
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
	bpf_link__destroy(((struct stalls *)trigger->state)->hook);
}

static void sweep(struct trigger *trigger, bool is_asked, const struct trigger_sink *sink)
{
	struct stalls *stalls = trigger->state;
	int64_t now = monotonic_now();
	int64_t cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);

	stalls->order = (struct recorder_order){
		stalls->hook ? 0 : now - MAX(stalls->swept_at, stalls->detached_at), trigger->cpus,
		stalls->order.serial + 1, is_asked};
	send_order(trigger);
	if (trigger_sweep(stalls->sweep, NULL, sink) < 0)
		sink->note(sink->context, "the kernel would not list its threads, so waits that "
		                          "have not ended are missing");
	bpf_map_lookup_elem(trigger_map_fd(trigger, "order_map"), &(uint32_t){0}, &stalls->order);
	stalls->swept_at = now;
	stalls->sweep_cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time;
}

static int64_t next_sweep(const struct trigger *trigger, bool is_asked)
{
	const struct stalls *stalls = trigger->state;
	int64_t usual = stalls->hook ? USUAL_SWEEP_PAUSE : BACKED_OFF_SWEEP_PAUSE;

	return stalls->swept_at +
	       MAX(is_asked ? 0 : usual, sweep_pause(trigger, stalls->sweep_cost, is_asked));
}

static void review(struct trigger *trigger, struct review *review, const struct trigger_sink *sink)
{
	struct stalls *stalls = trigger->state;
	bool fits = hook_budget_update(&stalls->budget, trigger, "cpu_states");

	if (!stalls->hook)
		sink->note(sink->context, "threads switched too often for every wait to be timed, "
		                          "so for part of this time waits were sampled by sweeps, "
		                          "and stalls between two of those are missing");
	if (monotonic_now() + REVIEW_LEEWAY >= next_sweep(trigger, review->is_asked) ||
	    (fits && !stalls->hook))
		sweep(trigger, review->is_asked, sink);
	fits |= stalls->order.contended &&
	        stalls->budget.spent <= INCIDENT_FACTOR * stalls->budget.burst;
	if (fits && !stalls->hook) {
		stalls->hook = attach_hook(trigger);
	} else if (!fits && stalls->hook) {
		bpf_link__destroy(TAKE(stalls->hook));
		stalls->detached_at = monotonic_now();
	}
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
