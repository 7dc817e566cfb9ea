#include "store/admission.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/memory.h"
#include "model/budget.h"

#define MAX_STREAMING_BYTES (256 * MIB) /* Applies when there is no max_memory. */
#define READER_TIMEOUT (2 * SECOND)
#define LONGEST_WAIT_FOR_READERS (20 * SECOND)
#define READER_POLL (20 * MILLISECOND)

struct memory_limit_counts memory_limit_counts;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released = PTHREAD_COND_INITIALIZER;

/* Memory slots are granted in order of arrival, so that TCP clients cannot starve others. */
static struct {
	uint64_t arrivals, admitted; /* For any slot. */
	uint64_t large_arrivals, large_departures;
	size_t small_in_use;
} memory_slots;

static _Thread_local bool is_in_large_slot;

static void unlock_and_wake(void)
{
	pthread_mutex_unlock(&lock);
	pthread_cond_broadcast(&released);
}

void admission_take_query_slot(struct admission *admission)
{
	pthread_mutex_lock(&lock);
	for (uint64_t turn = admission->arrivals++;
	     turn >= admission->departures + admission->slots;)
		pthread_cond_wait(&released, &lock);
	pthread_mutex_unlock(&lock);
}

void admission_release_query_slot(struct admission *admission)
{
	pthread_mutex_lock(&lock);
	admission->departures++;
	unlock_and_wake();
}

static bool large_slot_is_free(void)
{
	return memory_slots.large_arrivals == memory_slots.large_departures;
}

/* Takes the large slot if it is free, so that a lone query never has to be retried in it. */
void memory_slot_take(void)
{
	if (!budget_ceiling())
		return;
	pthread_mutex_lock(&lock);
	for (uint64_t turn = memory_slots.arrivals++;
	     turn > memory_slots.admitted ||
	     (!large_slot_is_free() && memory_slots.small_in_use == budget_small_slots());)
		pthread_cond_wait(&released, &lock);
	memory_slots.admitted++;
	is_in_large_slot = large_slot_is_free();
	memory_slots.large_arrivals += is_in_large_slot;
	memory_slots.small_in_use += !is_in_large_slot;
	budget_use_small_slot(!is_in_large_slot);
	unlock_and_wake();
}

bool memory_slot_enlarge(void)
{
	if (!budget_slot_is_small())
		return false;
	pthread_mutex_lock(&lock);
	for (uint64_t turn = memory_slots.large_arrivals++; turn > memory_slots.large_departures;)
		pthread_cond_wait(&released, &lock);
	memory_slots.small_in_use--;
	unlock_and_wake();
	is_in_large_slot = true;
	budget_use_small_slot(false);
	return true;
}

int admission_query(struct history *history, const struct history_query *query,
                    struct profile **ret, struct error *error)
{
	int status = history_query(history, query, ret, error);
	bool has_lost = status < 0 ? status == -E2BIG : (*ret)->info.is_downsampled;

	if (!has_lost || !memory_slot_enlarge())
		return status;
	profile_destroy(TAKE(*ret));
	return history_query(history, query, ret, error);
}

void memory_slot_release(void)
{
	if (!is_in_large_slot && !budget_slot_is_small())
		return;
	pthread_mutex_lock(&lock);
	memory_slots.large_departures += is_in_large_slot;
	memory_slots.small_in_use -= !is_in_large_slot;
	unlock_and_wake();
	is_in_large_slot = false;
	budget_use_small_slot(false);
}

static bool readers_lag(const struct admission *admission)
{
	size_t most = budget_ceiling() ? budget_share(SHARE_ANSWERS) / 3 : MAX_STREAMING_BYTES;

	/* Less for TCP, so that both listeners can be at their limits at once. */
	return admission->streaming_bytes >
	       (admission->is_remote && budget_ceiling() ? most / 2 : most);
}

bool admission_wait(struct admission *admission)
{
	for (int64_t latest = monotonic_now() + LONGEST_WAIT_FOR_READERS;;) {
		admission_take_query_slot(admission);
		memory_slot_take();
		if (!readers_lag(admission))
			return true;
		if (monotonic_now() > MIN(admission->streamed_at + READER_TIMEOUT, latest))
			return false;
		memory_slot_release();
		admission_release_query_slot(admission);
		nanosleep(&(struct timespec){0, READER_POLL}, NULL);
	}
}
