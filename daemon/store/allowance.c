#include "store/allowance.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/memory.h"
#include "model/budget.h"

#define MAX_STREAMING_BYTES (256 * MIB) /* Without a ceiling. */
#define READER_PATIENCE (2 * SECOND)
#define LONGEST_WAIT_FOR_READERS (20 * SECOND)
#define READER_POLL (20 * MILLISECOND)

struct concessions concessions;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t vacated = PTHREAD_COND_INITIALIZER;

/* Both queues are in order of arrival, so that a crowd on TCP cannot keep others out. */
static struct {
	uint64_t arrivals, admitted; /* For any room. */
	uint64_t large_arrivals, large_departures;
	size_t small_in_use;
} rooms;

static _Thread_local bool is_in_large_room;

static void unlock_and_wake(void)
{
	pthread_mutex_unlock(&lock);
	pthread_cond_broadcast(&vacated);
}

void allowance_take_slot(struct allowance *allowance)
{
	pthread_mutex_lock(&lock);
	for (uint64_t turn = allowance->arrivals++;
	     turn >= allowance->departures + allowance->slots;)
		pthread_cond_wait(&vacated, &lock);
	pthread_mutex_unlock(&lock);
}

void allowance_release_slot(struct allowance *allowance)
{
	pthread_mutex_lock(&lock);
	allowance->departures++;
	unlock_and_wake();
}

static bool large_room_is_free(void)
{
	return rooms.large_arrivals == rooms.large_departures;
}

/* The large one if it is free, so that a query on its own never has to start again. */
void allowance_enter_room(void)
{
	if (!budget_ceiling())
		return;
	pthread_mutex_lock(&lock);
	for (uint64_t turn = rooms.arrivals++;
	     turn > rooms.admitted ||
	     (!large_room_is_free() && rooms.small_in_use == budget_small_slots());)
		pthread_cond_wait(&vacated, &lock);
	rooms.admitted++;
	is_in_large_room = large_room_is_free();
	rooms.large_arrivals += is_in_large_room;
	rooms.small_in_use += !is_in_large_room;
	budget_use_small_slot(!is_in_large_room);
	unlock_and_wake();
}

bool allowance_enlarge_room(void)
{
	if (!budget_slot_is_small())
		return false;
	pthread_mutex_lock(&lock);
	for (uint64_t turn = rooms.large_arrivals++; turn > rooms.large_departures;)
		pthread_cond_wait(&vacated, &lock);
	rooms.small_in_use--;
	unlock_and_wake();
	is_in_large_room = true;
	budget_use_small_slot(false);
	return true;
}

int allowance_query(struct history *history, const struct history_query *query,
                    struct profile **ret, struct error *error)
{
	int status = history_query(history, query, ret, error);
	bool has_lost = status < 0 ? status == -E2BIG : (*ret)->info.is_downsampled;

	if (!has_lost || !allowance_enlarge_room())
		return status;
	profile_destroy(TAKE(*ret));
	return history_query(history, query, ret, error);
}

void allowance_leave_room(void)
{
	if (!is_in_large_room && !budget_slot_is_small())
		return;
	pthread_mutex_lock(&lock);
	rooms.large_departures += is_in_large_room;
	rooms.small_in_use -= !is_in_large_room;
	unlock_and_wake();
	is_in_large_room = false;
	budget_use_small_slot(false);
}

static bool readers_lag(const struct allowance *allowance)
{
	size_t most = budget_ceiling() ? budget_share(SHARE_ANSWERS) / 3 : MAX_STREAMING_BYTES;

	/* Less for TCP, so that both listeners can be at their limits at once. */
	return allowance->streaming_bytes >
	       (allowance->is_remote && budget_ceiling() ? most / 2 : most);
}

bool allowance_admit(struct allowance *allowance)
{
	for (int64_t latest = monotonic_now() + LONGEST_WAIT_FOR_READERS;;) {
		allowance_take_slot(allowance);
		allowance_enter_room();
		if (!readers_lag(allowance))
			return true;
		if (monotonic_now() > MIN(allowance->streamed_at + READER_PATIENCE, latest))
			return false;
		allowance_leave_room();
		allowance_release_slot(allowance);
		nanosleep(&(struct timespec){0, READER_POLL}, NULL);
	}
}
