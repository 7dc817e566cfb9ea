#include "collector/workers.h"

#include <sys/eventfd.h>
#include <utlist.h>

#include "base/budget.h"
#include "base/clock.h"
#include "collector/generated.h"
#include "collector/resolve.h"

#define WORKER_COUNT 3
#define SMALLEST_QUEUE (8 * MIB)
#define MOST_UNCLOSED 64
/* Each frame can need a file and a site. More than this means that something keeps changing. */
#define MAX_NEEDS_PER_SAMPLE (3 * EMBER_MAX_FRAMES)

struct parked {
	struct subject subject;
	struct parked *prev, *next;
	size_t size;
	unsigned needs;
	bool is_claimed; /* A worker is fetching for it, and that worker will free it. */
	bool is_tallied;
	uint64_t bytes[];
};

struct workers {
	struct collector *collector;
	pthread_cond_t wake;
	int progress_fd;
	struct parked *queue; /* Oldest first. */
	size_t queue_size;
	uint64_t changes; /* Counts what may let a sample move on. */
	bool should_tidy, should_wake;
};

struct workers *workers_create(struct collector *collector)
{
	struct workers *workers = NEW(struct workers);

	workers->collector = collector;
	workers->progress_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	pthread_cond_init(&workers->wake, NULL);
	return workers;
}

int workers_fd(const struct workers *workers)
{
	return workers->progress_fd;
}

static const void *keep(uint8_t **at, const void *bytes, size_t size)
{
	void *copy = *at;

	if (size > 0)
		*at = mempcpy(copy, bytes, size);
	return copy;
}

bool workers_park(struct workers *workers, const struct subject *subject)
{
	const struct raw_sample *sample = &subject->sample;
	size_t kernel_size = sample->kernel_depth * sizeof(uint64_t);
	size_t callchain_size = sample->user.callchain_length * sizeof(uint64_t);
	size_t size = sizeof(struct parked) + kernel_size + callchain_size + sample->python_size +
	              sample->user.stack_size;
	size_t limit = MAX(SMALLEST_QUEUE, 2 * sampler_status(workers->collector->sampler).memory);

	if (workers->queue_size + size > budget_limit(SHARE_PARKED, limit) ||
	    pressure_forbids_lookup(&workers->collector->pressure))
		return false;
	struct parked *parked = reallocate(NULL, 1, size);
	*parked = (struct parked){*subject, .size = size};
	struct raw_sample *copy = &parked->subject.sample;
	uint8_t *at = (uint8_t *)parked->bytes;
	copy->kernel = keep(&at, sample->kernel, kernel_size);
	copy->user.callchain = keep(&at, sample->user.callchain, callchain_size);
	copy->python = keep(&at, sample->python, sample->python_size);
	copy->user.stack = keep(&at, sample->user.stack, sample->user.stack_size);
	if (subject->process) {
		process_share(subject->process);
		space_share(subject->space);
	}
	DL_APPEND(workers->queue, parked);
	workers->queue_size += size;
	workers->changes++;
	return true;
}

/* Returns the one that followed it. */
static struct parked *remove_parked(struct workers *workers, struct parked *parked)
{
	struct parked *next = parked->next;

	DL_DELETE(workers->queue, parked);
	workers->queue_size -= parked->size;
	buffer_deinit(&parked->subject.python);
	space_release(parked->subject.space);
	process_release(parked->subject.process);
	free(parked);
	return next;
}

bool workers_hold_samples_before(const struct workers *workers, int64_t time)
{
	const struct parked *oldest = workers->queue;

	while (oldest && oldest->is_tallied)
		oldest = oldest->next;
	return oldest && oldest->subject.sample.time <= time;
}

void workers_give_up(struct workers *workers, int64_t time)
{
	for (struct parked *parked = workers->queue;
	     parked && parked->subject.sample.time <= time;) {
		if (!parked->is_tallied)
			resolve(workers->collector, &parked->subject, MUST_FINISH);
		parked->is_tallied = true;
		parked = parked->is_claimed ? parked->next : remove_parked(workers, parked);
	}
}

static void fulfil(struct workers *workers, struct parked *parked, const struct need *need)
{
	/* The need may be for a mapping that the process replaces while the lock is let go. */
	if (need->mapping.file)
		need->mapping.file->references++;
	if (need->image)
		need->image->references++;
	*need->busy = parked->is_claimed = true;
	need->fulfil(workers->collector, &parked->subject, need);
	*need->busy = parked->is_claimed = false;
	image_release(need->image);
	if (need->mapping.file)
		need->mapping.file->references--;
	pressure_count_lookup(workers->collector);
	parked->needs++;
	workers->changes++;
}

/* False if it waits for something that another worker has in hand. */
static bool finish(struct workers *workers, struct parked *parked)
{
	while (!parked->is_tallied) {
		enum patience patience =
			parked->needs < MAX_NEEDS_PER_SAMPLE ? MAY_WAIT : MUST_FINISH;
		struct need need = resolve(workers->collector, &parked->subject, patience);
		if (!need.fulfil)
			break;
		if (*need.busy)
			return false;
		fulfil(workers, parked, &need);
	}
	return true;
}

static void work_through_queue(struct workers *workers)
{
	struct collector *collector = workers->collector;

	for (struct parked *parked = workers->queue; parked;)
		parked = !parked->is_claimed && finish(workers, parked)
		                 ? remove_parked(workers, parked)
		                 : parked->next;
	if (collector->asked.give_up_at &&
	    !workers_hold_samples_before(workers, collector->asked.until)) {
		if (generated_find_names(collector, collector->asked.until))
			workers->changes++;
		eventfd_write(workers->progress_fd, 1);
	}
}

static void tidy(struct workers *workers)
{
	struct collector *collector = workers->collector;
	struct images *images = &collector->processes.images;
	int64_t now = monotonic_now();

	workers->should_tidy = false;
	processes_sweep(&collector->processes, now);
	if (generated_tidy(collector, now))
		workers->changes++;
	images_sweep(images, now, collector_tables_budget(collector));
	struct binary_list unused = images->to_close;
	images->to_close = (struct binary_list){0};

	pthread_mutex_unlock(&collector->lock);
	for (size_t i = 0; i < unused.count; i++)
		binary_destroy(unused.items[i]);
	free(unused.items);
	roots_sweep(collector->roots, now);
	pthread_mutex_lock(&collector->lock);
	pressure_tidy(collector, now);
}

/* It takes a tenth of a second, which a short process behind the first kernel frame may not have.
 */
static void read_kernel_symbols_early(struct workers *workers)
{
	struct need need = need_kernel_symbols(workers->collector);

	if (workers->collector->kernel.table || *need.busy)
		return;
	*need.busy = true;
	need.fulfil(workers->collector, NULL, &need);
	*need.busy = false;
	workers->changes++;
}

static void *work(void *context)
{
	struct workers *workers = context;
	pthread_mutex_t *lock = &workers->collector->lock;

	pthread_mutex_lock(lock);
	read_kernel_symbols_early(workers);
	for (;;) {
		uint64_t seen = workers->changes;
		work_through_queue(workers);
		if (workers->should_tidy ||
		    workers->collector->processes.images.to_close.count > MOST_UNCLOSED)
			tidy(workers);
		if (workers->changes == seen)
			pthread_cond_wait(&workers->wake, lock);
	}
	return NULL;
}

int workers_start(struct workers *workers)
{
	for (int i = 0; i < WORKER_COUNT; i++) {
		pthread_t thread;
		TRY(-pthread_create(&thread, NULL, work, workers));
		pthread_detach(thread);
	}
	return 0;
}

void workers_wake(struct workers *workers, bool also_tidy)
{
	workers->should_tidy |= also_tidy;
	workers->should_wake |= workers->queue || also_tidy || workers->collector->asked.give_up_at;
}

void workers_hand_over(struct workers *workers)
{
	bool should_wake = workers->should_wake;

	workers->should_wake = false;
	pthread_mutex_unlock(&workers->collector->lock);
	/* Woken any sooner, a worker would only go back to sleep on the lock. */
	if (should_wake)
		pthread_cond_signal(&workers->wake);
}
