/*
 * How finely a program's pages are sampled. Each sample adds to the program's debt, which fades
 * with time, and the period doubles with each step of debt. So a leak is seen in detail however
 * much other programs churn.
 */
#pragma once

#include "sample/bpf/emit.h"

#define PROGRAM_DEBTS 256
#define HIGHEST_LEVEL 9
#define SAMPLES_PER_LEVEL 512
/*
 * Each start of a program adds this many samples of debt: one that starts again and again leaves no
 * memory behind.
 */
#define DEBT_PER_START 128
#define YOUNG_AGE NANOSECONDS
/* Debts fade with these time constants, in steps of 67 ms: 9 minutes, and for captures 17 s. */
#define STEP_SHIFT 26
#define RECORDER_FADE_SHIFT 13
#define CAPTURE_FADE_SHIFT 8
#define DEBT_UNIT 65536
/* The whole host's debt is added to each program's, divided by this. */
#define HOST_STEPS 16

struct debt {
	__u64 amount, step;
	__u32 tgid;
};

/* [0] is for the recorder, and [1] for captures. The last entry of each is the whole host's. */
struct debt debts[2][PROGRAM_DEBTS + 1];

static __always_inline __u64 fade(struct debt *debt, __u64 now, bool is_for_capture)
{
	__u64 shift = is_for_capture ? CAPTURE_FADE_SHIFT : RECORDER_FADE_SHIFT;
	__u64 steps = lesser(excess(now >> STEP_SHIFT, debt->step), 1ULL << shift);

	debt->step = now >> STEP_SHIFT;
	debt->amount -= debt->amount * steps >> shift;
	return debt->amount / DEBT_UNIT;
}

/* How many of the shortest periods the task's page stands for, or 0 if it is not sampled. */
static __noinline __u64 downsample(struct task_struct *task, __u64 now, __u64 periods,
                                   bool is_for_capture)
{
	bool is_young = !is_for_capture && now - task->group_leader->start_time < YOUNG_AGE;
	struct debt *own =
		&debts[is_for_capture][mix(program_token(task), is_young) % PROGRAM_DEBTS];
	struct debt *host = &debts[is_for_capture][PROGRAM_DEBTS];
	__u64 debt = fade(own, now, is_for_capture) + fade(host, now, is_for_capture) / HOST_STEPS;
	__u64 period = 1ULL << lesser(debt / SAMPLES_PER_LEVEL >> is_for_capture, HIGHEST_LEVEL);

	if (is_young && own->tgid != task->tgid && period < 1 << HIGHEST_LEVEL)
		own->amount += DEBT_PER_START * DEBT_UNIT;
	own->tgid = task->tgid;
	if ((bpf_get_prandom_u32() & (period - 1)) >= periods)
		return 0;
	own->amount += DEBT_UNIT;
	host->amount += DEBT_UNIT;
	return greater(period, periods);
}
