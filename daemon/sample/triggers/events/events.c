/* OOM kills, crashes, and the programs that units and containers start. */
#include <string.h>

#include "ember/recorder.h"
#include "sample/embedded.h"
#include "sample/triggers/events/event_kinds.h"
#include "sample/triggers/trigger.h"

EMBED_BPF(events);

struct event_hooks {
	struct bpf_link *sweep; /* The trigger owns it. */
	int64_t sweep_due;
};

static int prepare(struct trigger *trigger, struct error *error)
{
	bpf_program__set_autoattach(trigger_program(trigger, "ember_programs"), false);
	return 0;
}

static int start(struct trigger *trigger, int stream, const struct stream_request *request,
                 struct error *error)
{
	struct event_hooks *hooks = trigger->state;

	if (trigger_keep_link(trigger,
	                      bpf_program__attach_raw_tracepoint(
				      trigger_program(trigger, "ember_fatal"), "mark_victim")) < 0)
		return fail(error, -ENOTSUP,
		            "OOM kills cannot be traced (%s): it needs Linux 5.18 or later",
		            strerror(errno));
	hooks->sweep = bpf_program__attach(trigger_program(trigger, "ember_programs"));
	if (trigger_keep_link(trigger, hooks->sweep) < 0)
		return fail(error, -ENOTSUP,
		            "the kernel would not list its processes (%s): it needs Linux 5.18 or "
		            "later",
		            strerror(errno));
	return 0;
}

/* Lists the programs that already run, since a new build is detected by comparing with the old. */
static void review(struct trigger *trigger, struct review *review, const struct trigger_sink *sink)
{
	struct event_hooks *hooks = trigger->state;

	if (monotonic_now() + REVIEW_LEEWAY >= hooks->sweep_due) {
		trigger_sweep(hooks->sweep, NULL, sink);
		hooks->sweep_due = monotonic_now() + HOUR;
	}
	review->due = hooks->sweep_due;
}

static bool amend(struct raw_sample *sample)
{
	static const char *const leaves[] = {[RECORDED_OOM_KILL] = LEAF_OOM_KILL,
	                                     [RECORDED_START] = LEAF_START,
	                                     [RECORDED_PROGRAM] = LEAF_PROGRAM};
	enum recorded_event kind = sample->detail[0] % ARRAY_LENGTH(leaves);

	if (kind == RECORDED_CRASH)
		snprintf(sample->leaf, sizeof(sample->leaf), LEAF_CRASH " SIG%s]",
		         sigabbrev_np((int)sample->detail[1]));
	else
		snprintf(sample->leaf, sizeof(sample->leaf), "%s", leaves[kind]);
	sample->names_program = kind == RECORDED_START || kind == RECORDED_PROGRAM;
	sample->weight *= getpagesize();
	sample->kernel_depth = 0;
	sample->cgroup_names_size = MIN(sample->detail[DETAIL_CGROUP_NAMES], ATTACHMENT_LIMIT);
	return true;
}

const struct trigger_kind events_trigger = {
	events_bpf,         events_bpf_end, "Linux 5.18 or later", sizeof(struct event_hooks),
	.prepare = prepare, .start = start, .review = review,      .amend = amend,
};
