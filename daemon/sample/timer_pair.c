#include "sample/timer_pair.h"

#include <math.h>

#include "base/clock.h"
#include "base/memory.h"
#include "ember/defaults.h"
#include "sample/bpf/shared.h"

#define SHORTEST_TURN (500 * MILLISECOND)
/* With a smaller lead than this, either event may run next. */
#define FREE_LEAD SECOND
/*
 * Longer than the collector ever sleeps. A larger lead means that the daemon was stopped, and is
 * not made up for.
 */
#define LONGEST_LEAD (6 * SECOND)

uint64_t timer_random(void)
{
	return mix(mix(0, monotonic_now()), 0);
}

/* From 0 up to 1, out of the top bits. */
static double fraction(uint64_t random)
{
	return (double)(random >> 32) / (UINT64_C(1) << 32);
}

void timer_pair_periods(uint64_t period, uint64_t random, uint64_t ret[TIMER_SPEEDS])
{
	double rate = (double)SECOND / period;
	/*
	 * How far each event's rate is from the stated one, in hertz. That is how often a second
	 * its ticks drift through a load of the stated period, and by how many samples a second's
	 * count is off. Its fraction keeps well away from 0 and 1/2, where ticks would drift slowly
	 * through loads of a whole number of hertz: 49.5 Hz is in step with one of 99 Hz.
	 */
	double offset = (floor(sqrt(rate) / 8) + 0.68 + 0.06 * fraction(random)) * MIN(rate, 1);

	ret[TIMER_FAST] = timer_period(SECOND / (rate + offset), is_capture_period(period));
	ret[TIMER_SLOW] = timer_period(SECOND / (rate - offset), is_capture_period(period));
}

struct timer_turns timer_turns_start(int64_t now, uint64_t random)
{
	return (struct timer_turns){fraction(random) < 0.5 ? TIMER_FAST : TIMER_SLOW, now,
	                            now + SHORTEST_TURN};
}

bool timer_turns_advance(struct timer_turns *turns, int64_t now, uint64_t random)
{
	enum timer_speed ran = turns->running;

	if (now < turns->until)
		return false;
	int64_t lead = turns->fast_lead + (now - turns->since) * (ran == TIMER_FAST ? 1 : -1);
	turns->fast_lead = MAX(MIN(lead, LONGEST_LEAD), -LONGEST_LEAD);
	turns->running = lead < (2 * fraction(random) - 1) * FREE_LEAD ? TIMER_FAST : TIMER_SLOW;
	turns->since = now;
	turns->until = now + (int64_t)((1 + fraction(random << 32)) * SHORTEST_TURN);
	return turns->running != ran;
}

int64_t timer_sleep_jitter(uint64_t random)
{
	return fraction(random) * SECOND / EMBER_DEFAULT_FREQUENCY;
}
