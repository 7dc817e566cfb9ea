#include "collector/recorder/long_runs.h"

#define TIMES_THE_USUAL 10
/* A thread that has blocked fewer times than this has no meaningful average run. */
#define FEWEST_BLOCKS 10
/* A thread that has gone unsampled this long has blocked, or else is in a stall of another kind. */
#define LONGEST_GAP SECOND
#define MOST_OPEN 1024

static int64_t usual_run(const struct raw_sample *sample)
{
	return (int64_t)(sample->detail[1] / sample->detail[0]);
}

void long_runs_notice(struct collector *collector, struct raw_sample *sample)
{
	struct run_start *start = &collector->recorder.runs.starts[sample->tid % RUN_SLOTS];
	uint32_t blocks = sample->detail[0];

	if (!collector->recorder.parts[RECORDER_runs].is_on || sample->context != CONTEXT_USER ||
	    sample->detail[0] < FEWEST_BLOCKS)
		return;
	if (start->tid == sample->tid && start->blocks == blocks)
		sample->running_since = start->time;
	else
		*start = (struct run_start){sample->tid, blocks, sample->time};
}

void long_runs_add(struct collector *collector, const struct raw_sample *sample, uint32_t stack,
                   uint32_t labels)
{
	struct long_runs *runs = &collector->recorder.runs;
	size_t index = runs->open.count;

	while (index > 0 && (runs->open.items[index - 1].tid != sample->tid ||
	                     runs->open.items[index - 1].first != sample->running_since))
		index--;
	if (!index && runs->open.count == MOST_OPEN)
		return;
	if (!index) {
		VECTOR_PUSH(
			runs->open,
			(struct long_run){sample->tid, labels, sample->running_since,
		                          .shortest = MAX(SHORTEST_STALL,
		                                          TIMES_THE_USUAL * usual_run(sample))});
		index = runs->open.count;
	}

	struct long_run *run = &runs->open.items[index - 1];
	uint32_t place = run->samples < STACKS_OF_A_RUN
	                         ? run->samples
	                         : (uint32_t)sample->time % (run->samples + 1);
	run->last = MAX(run->last, sample->time);
	run->samples++;
	if (place < STACKS_OF_A_RUN)
		run->stacks[place] = stack;
}

static size_t shared_functions(const struct profile *profile, uint32_t one, uint32_t other)
{
	struct stack left = profile_stack(profile, one), right = profile_stack(profile, other);
	size_t depth = 0;

	while (depth < MIN(left.depth, right.depth) &&
	       profile_frame(profile, left.frames[depth])->name ==
	               profile_frame(profile, right.frames[depth])->name)
		depth++;
	return depth;
}

/* The stack that shares the longest prefixes with the run's other stacks. */
static uint32_t typical_stack(const struct profile *profile, const struct long_run *run)
{
	size_t count = MIN(run->samples, STACKS_OF_A_RUN), most = 0;
	uint32_t best = run->stacks[0];

	for (size_t i = 0; i < count; i++) {
		size_t shared = 0;
		for (size_t j = 0; j < count; j++)
			shared +=
				i == j ? 0
				       : shared_functions(profile, run->stacks[i], run->stacks[j]);
		if (shared > most) {
			most = shared;
			best = run->stacks[i];
		}
	}
	return best;
}

void long_runs_report(struct collector *collector, bool all)
{
	struct long_runs *runs = &collector->recorder.runs;
	struct stream *stalls = &collector->streams.all[STREAM_STALLS];
	int64_t period = collector->streams.all[STREAM_HISTORY].period;
	int64_t now = monotonic_now();
	size_t kept = 0;

	for (struct long_run *run = runs->open.items; run < runs->open.items + runs->open.count;
	     run++) {
		const struct run_start *latest = &runs->starts[run->tid % RUN_SLOTS];
		bool is_over = now - run->last > LONGEST_GAP;
		bool has_ended = is_over || (latest->tid == run->tid && latest->time != run->first);
		/* On average it began half a period before its first sample, and ends as much after
		 * its last. */
		int64_t length = run->last - run->first + period;
		/* Count only sampled time: a wait in the run queue is a stall of its own. */
		bool is_long = MIN(length, (run->samples + 1) * period) >= run->shortest;
		if (stalls->is_open && is_long && (is_over || all || length >= 2 * run->reported)) {
			VECTOR_PUSH(stalls->rows,
			            (struct row){streams_wall_time(&collector->streams,
			                                           run->last + period / 2),
			                         typical_stack(collector->stacks.profile, run),
			                         run->labels, has_ended, (double)length});
			run->reported = length;
		}
		/* Keep an ended run for LONGEST_GAP, since a sample of it may still be parked. */
		if (!is_over)
			runs->open.items[kept++] = *run;
	}
	runs->open.count = kept;
}
