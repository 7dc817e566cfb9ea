#include "sample/triggers/waiting/waiting.h"

#include <assert.h>
#include <bpf/bpf.h>

#include "base/clock.h"
#include "sample/embedded.h"

EMBED_BPF(waiting);

static_assert(sizeof(struct wait_detail) <= sizeof((struct measure){0}.detail), "it must fit");

struct waiting {
	bool uses_probe;
	struct bpf_link *sweep; /* The trigger owns it. */
	struct bpf_link *waking;
	uint32_t waker_streams;
};

bool choose_resume_hook(struct trigger *trigger)
{
	bool uses_probe = libbpf_find_vmlinux_btf_id("sched_exit_tp", BPF_TRACE_RAW_TP) <= 0;

	bpf_program__set_autoload(trigger_program(trigger, "ember_resume"), !uses_probe);
	bpf_program__set_autoload(trigger_program(trigger, "ember_resume_probe"), uses_probe);
	return uses_probe;
}

static int prepare(struct trigger *trigger, struct error *error)
{
	struct waiting *waiting = trigger->state;

	waiting->uses_probe = choose_resume_hook(trigger);
	bpf_program__set_autoattach(trigger_program(trigger, "ember_waking"), false);
	bpf_program__set_autoattach(trigger_program(trigger, "ember_sweep"), false);
	return 0;
}

static int attach(struct trigger *trigger, bool with_wakers)
{
	struct waiting *waiting = trigger->state;

	if (!waiting->sweep) {
		if (waiting->uses_probe)
			TRY(trigger_attach_event(trigger, (struct perf_request){PERF_RESUME_KPROBE},
			                         "ember_resume_probe"));
		waiting->sweep = bpf_program__attach(trigger_program(trigger, "ember_sweep"));
		TRY(trigger_keep_link(trigger, waiting->sweep));
	}
	if (with_wakers && !waiting->waking)
		waiting->waking = bpf_program__attach(trigger_program(trigger, "ember_waking"));
	return with_wakers && !waiting->waking ? -errno : 0;
}

static int start(struct trigger *trigger, int stream, const struct stream_request *request,
                 struct error *error)
{
	struct waiting *waiting = trigger->state;
	bool with_wakers = needs_wakers(WAIT_PARAMETERS(request->parameters));
	int status = attach(trigger, with_wakers);

	if (status < 0)
		return fail(error, -ENOTSUP,
		            "the scheduler cannot be traced (%s): it needs " WAITING_NEEDS,
		            strerror(-status));
	waiting->waker_streams |= (uint32_t)with_wakers << stream;
	return 0;
}

static void stop(struct trigger *trigger, int stream)
{
	struct waiting *waiting = trigger->state;

	waiting->waker_streams &= ~(1U << stream);
	if (!waiting->waker_streams)
		bpf_link__destroy(TAKE(waiting->waking));
}

static void sweep(struct trigger *trigger, struct sweep_order order,
                  const struct trigger_sink *sink)
{
	const struct waiting *waiting = trigger->state;

	bpf_map_update_elem(trigger_map_fd(trigger, "order_map"), &(uint32_t){0}, &order, BPF_ANY);
	if (trigger_sweep(waiting->sweep, NULL, sink) < 0)
		sink->note(sink->context, "the kernel would not list its threads, so those "
		                          "that waited at the start or the end are missing");
}

static void begin(struct trigger *trigger, int stream, const struct trigger_sink *sink)
{
	bool is_snapshot = WAIT_PARAMETERS(trigger->control->parameters[stream])->snapshot;

	if (WAIT_PARAMETERS(trigger->control->parameters[stream])->holders)
		sink->note(sink->context,
		           "these are the stacks of the locks' holders, as they let go");
	sweep(trigger, (struct sweep_order){stream, .only_selects = !is_snapshot}, sink);
}

static void flush(struct trigger *trigger, int stream, const struct trigger_sink *sink)
{
	sweep(trigger, (struct sweep_order){stream}, sink);
}

static void set_leaf(struct raw_sample *sample, const char *name)
{
	snprintf(sample->leaf, sizeof(sample->leaf), "%s", name);
}

bool amend_wait(struct raw_sample *sample)
{
	struct wait_detail detail;

	memcpy(&detail, sample->detail, sizeof(detail));
	sample->wait.length = (int64_t)sample->count;
	sample->wait.signature = detail.is_for_holder ? 0 : detail.signature;
	sample->count = 1;
	if (detail.is_swept) {
		sample->asleep.thread_pointer = detail.thread_pointer;
		sample->asleep.arrivals = detail.arrivals;
	} else {
		sample->wait.wake = detail.wake;
		sample->wait.ended_ago = detail.ended_ago * MICROSECOND;
	}
	sample->wait.has_ended = !detail.is_swept;
	sample->wait.is_waker = detail.is_waker;
	if (detail.is_waker)
		return true;
	if (detail.is_unsampled || detail.is_first) {
		sample->context = CONTEXT_KERNEL_THREAD;
		sample->snapshot_size = 0;
		sample->user = (struct user_state){0};
	}
	if (detail.is_unsampled) {
		sample->kernel_depth = 0;
		set_leaf(sample, "[unsampled]");
	}
	if (detail.part == PART_RUNNING) {
		sample->is_traced = false;
		sample->state = sample->kernel_depth ? STATE_KERNEL : STATE_USER;
	} else if (detail.part != PART_BLOCKED) {
		sample->state = STATE_RUNNABLE;
		set_leaf(sample, detail.part == PART_THROTTLED ? LEAF_THROTTLED : LEAF_RUNNABLE);
		sample->wait.neighbour =
			detail.part == PART_RUNNABLE && detail.signature ? detail.neighbour : 0;
		sample->wait.signature = 0;
	} else if (detail.is_unsampled) {
		sample->state = STATE_SLEEPING;
	} else {
		guess_wait_state(&detail, sample);
		if (detail.is_for_holder)
			name_lock(&detail, sample);
	}
	return true;
}

static bool wants(enum profile_type type, const struct trigger_parameters *parameters,
                  const struct raw_sample *sample)
{
	bool is_lock = sample->state == STATE_LOCK || sample->wait.is_futex;

	/* Nobody holds a condition variable. */
	if (WAIT_PARAMETERS(*parameters)->holders)
		return sample->state == STATE_LOCK;
	return !(WAIT_PARAMETERS(*parameters)->unwanted_states & 1U << sample->state) &&
	       (is_lock || type != PROFILE_LOCK);
}

const struct trigger_kind waiting_trigger = {
	waiting_bpf,
	waiting_bpf_end,
	.needs = WAITING_NEEDS,
	.state_size = sizeof(struct waiting),
	.prepare = prepare,
	.start = start,
	.begin = begin,
	.flush = flush,
	.stop = stop,
	.amend = amend_wait,
	.wants = wants,
};
