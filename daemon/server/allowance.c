#include "server/allowance.h"

#include "base/budget.h"
#include "profile/coarsen.h"

#define READER_PATIENCE (2 * SECOND)
#define READER_POLL (5 * MILLISECOND)

struct concessions concessions;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t vacated = PTHREAD_COND_INITIALIZER;
/* Rooms go by turns, so that a crowd on TCP cannot keep others out. */
static uint64_t arrivals, departures;

void allowance_enter_room(void)
{
	pthread_mutex_lock(&lock);
	for (uint64_t turn = arrivals++; turn >= departures + budget_answer_rooms();)
		pthread_cond_wait(&vacated, &lock);
	pthread_mutex_unlock(&lock);
}

void allowance_leave_room(void)
{
	pthread_mutex_lock(&lock);
	departures++;
	pthread_mutex_unlock(&lock);
	pthread_cond_broadcast(&vacated);
}

size_t allowance_for_body(void)
{
	return budget_answer_room() / 4;
}

static bool readers_lag(const struct listener *listener)
{
	size_t most = budget_answer_rooms() * allowance_for_body();

	/* Little for TCP, so that both listeners can be at their limits at once. */
	return listener->unsent_bytes > (listener->is_remote ? most / 4 : most);
}

bool allowance_await_room(struct listener *listener)
{
	for (;;) {
		allowance_enter_room();
		if (!readers_lag(listener))
			return true;
		if (monotonic_now() > listener->answered_at + READER_PATIENCE)
			return false;
		allowance_leave_room();
		nanosleep(&(struct timespec){0, READER_POLL}, NULL);
	}
}

/* Root frames can give each row a path of its own. */
static size_t size_by_row(const struct profile *profile)
{
	size_t frames = 0;

	for (size_t i = 0; i < profile->rows.count; i++)
		frames += profile_stack(profile, profile->rows.items[i].stack).depth;
	return frames * sizeof(uint32_t);
}

void allowance_fit(struct profile *profile, bool by_row, size_t ways)
{
	size_t most = budget_answer_room() / 4 / ways;

	if (!budget_ceiling())
		return;
	profile_fit(profile, most);
	for (size_t size; by_row && (size = size_by_row(profile)) > most;)
		if (!profile_coarsen(profile, 0.9 * most / size))
			return;
}
