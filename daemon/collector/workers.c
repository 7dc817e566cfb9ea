#include "collector/workers.h"

#include <sys/eventfd.h>
#include <utlist.h>

#include "base/clock.h"
#include "collector/generated.h"
#include "collector/lookups.h"
#include "collector/mounts.h"
#include "collector/resolve.h"
#include "model/budget.h"

#define SMALLEST_QUEUE (8 * MIB)
/* A frame can need a lookup of a file and of an address. Past this, something keeps changing. */
#define MAX_LOOKUPS_PER_SAMPLE (3 * EMBER_MAX_FRAMES)

struct parked {
	struct resolver_input input; /* First, so that an input can be cast to its parked sample. */
	struct parked *prev, *next;
	size_t size;
	unsigned lookups;
	bool is_claimed; /* A worker is fetching for it, and that worker will free it. */
	bool is_resolved;
	uint64_t bytes[];
};

struct workers {
	struct collector *collector;
	struct parked *queue; /* Oldest first. */
	size_t queue_size;
	bool should_tidy, should_wake;
};

static void work(void *context);

struct workers *workers_create(struct collector *collector)
{
	struct workers *workers = NEW(struct workers);

	workers->collector = collector;
	collector->pool = pool_create(work, workers);
	return workers;
}

static const void *keep(uint8_t **at, const void *bytes, size_t size)
{
	void *copy = *at;

	if (size > 0)
		*at = mempcpy(copy, bytes, size);
	return copy;
}

/* Returns the next sample in the queue. */
static struct parked *remove_parked(struct workers *workers, struct parked *parked)
{
	struct parked *next = parked->next;

	DL_DELETE(workers->queue, parked);
	workers->queue_size -= parked->size;
	buffer_deinit(&parked->input.snapshot);
	buffer_deinit(&parked->input.labels);
	space_release(parked->input.space);
	process_release(parked->input.process);
	free(parked);
	return next;
}

/* A stalled worker may keep its sample for ever, so its size stops counting against the queue. */
static void resolve_as_it_is(struct collector *collector, struct resolver_input *input)
{
	struct parked *parked = (struct parked *)input;

	if (!parked->is_resolved)
		resolve(collector, input, MUST_FINISH);
	parked->is_resolved = true;
	collector->workers->queue_size -= parked->size;
	parked->size = 0;
}

static struct parked *give_up(struct workers *workers, struct parked *parked)
{
	resolve_as_it_is(workers->collector, &parked->input);
	return parked->is_claimed ? parked->next : remove_parked(workers, parked);
}

bool workers_park(struct workers *workers, const struct resolver_input *input,
                  const struct pending_lookup *pending)
{
	const struct raw_sample *sample = &input->sample;
	size_t kernel_size = sample->kernel_depth * sizeof(uint64_t);
	size_t callchain_size = sample->user.callchain_length * sizeof(uint64_t);
	size_t size = sizeof(struct parked) + kernel_size + callchain_size + sample->snapshot_size +
	              sample->labels_size + sample->user.stack_size + sample->resource.length;
	size_t limit = MAX(SMALLEST_QUEUE, 2 * sampler_status(workers->collector->sampler).memory);

	if (lookup_admission(workers->collector, input, pending) == LOOKUP_REFUSED ||
	    pressure_forbids_lookup(&workers->collector->pressure))
		return false;
	/* Give up on the oldest, or the samples of one slow file would fill the queue. */
	for (struct parked *oldest = workers->queue;
	     oldest && workers->queue_size + size > budget_limit(SHARE_PARKED, limit);)
		oldest = give_up(workers, oldest);
	struct parked *parked = reallocate(NULL, 1, size);
	*parked = (struct parked){*input, .size = size};
	struct raw_sample *copy = &parked->input.sample;
	uint8_t *at = (uint8_t *)parked->bytes;
	copy->kernel = keep(&at, sample->kernel, kernel_size);
	copy->user.callchain = keep(&at, sample->user.callchain, callchain_size);
	copy->snapshot = keep(&at, sample->snapshot, sample->snapshot_size);
	copy->user.stack = keep(&at, sample->user.stack, sample->user.stack_size);
	copy->labels = keep(&at, sample->labels, sample->labels_size);
	copy->resource.name = keep(&at, sample->resource.name, sample->resource.length);
	if (input->process) {
		process_share(input->process);
		space_share(input->space);
	}
	DL_APPEND(workers->queue, parked);
	workers->queue_size += size;
	pool_add_work(workers->collector->pool);
	return true;
}

static int64_t resolved_until(const struct workers *workers)
{
	const struct parked *oldest = workers->queue;

	while (oldest && oldest->is_resolved)
		oldest = oldest->next;
	return oldest ? oldest->input.sample.time : INT64_MAX;
}

bool workers_hold_samples_before(const struct workers *workers, int64_t time)
{
	return resolved_until(workers) <= time;
}

void workers_give_up(struct workers *workers, int64_t time)
{
	for (struct parked *parked = workers->queue; parked && parked->input.sample.time <= time;)
		parked = give_up(workers, parked);
}

/* False if it waits for something that another worker has in hand. */
static bool finish(struct workers *workers, struct parked *parked)
{
	struct collector *collector = workers->collector;

	while (!parked->is_resolved) {
		struct pending_lookup pending = resolve(collector, &parked->input, MAY_WAIT);
		if (!pending.perform)
			break;
		enum admission admission =
			++parked->lookups > MAX_LOOKUPS_PER_SAMPLE
				? LOOKUP_REFUSED
				: lookup_admission(collector, &parked->input, &pending);
		if (admission == LOOKUP_MUST_WAIT) {
			parked->lookups--;
			return false;
		}
		parked->is_claimed = true;
		if (admission == LOOKUP_REFUSED)
			resolve_as_it_is(collector, &parked->input);
		else
			lookup_run(collector, &parked->input, &pending, resolve_as_it_is);
		parked->is_claimed = false;
	}
	return true;
}

static void work_through_queue(struct workers *workers)
{
	struct collector *collector = workers->collector;

	for (struct parked *parked = workers->queue; parked && pool_begin_job(collector->pool);)
		parked = !parked->is_claimed && finish(workers, parked)
		                 ? remove_parked(workers, parked)
		                 : parked->next;
	if (collector->asked.give_up_at &&
	    !workers_hold_samples_before(workers, collector->asked.until)) {
		if (generated_find_names(collector, collector->asked.until))
			pool_add_work(collector->pool);
		eventfd_write(collector->wake_fd, 1);
	}
}

/* One at a time, so that another worker can go on if one file system does not answer. */
static void close_files(struct collector *collector)
{
	struct binary_list *unused = &collector->processes.images.to_close;

	while (unused->count && pool_begin_job(collector->pool))
		lookup_close(collector, unused->items[--unused->count]);
}

static void sweep_roots(void *roots)
{
	roots_sweep(roots, monotonic_now());
}

static void tidy(struct workers *workers)
{
	struct collector *collector = workers->collector;
	int64_t now = monotonic_now();

	workers->should_tidy = false;
	processes_sweep(&collector->processes, now);
	images_sweep(&collector->processes.images, now, collector_tables_budget(collector));
	if (generated_tidy(collector, now))
		pool_add_work(collector->pool);
	close_files(collector);
	pool_run_unlocked(collector->pool, sweep_roots, collector->roots);
	mounts_confirm_users(collector);
	pressure_tidy(collector, now);
}

/* Reading kallsyms takes 100 ms: a short process could exit while its sample waits for that. */
static void preload_kernel_symbols(struct collector *collector)
{
	struct pending_lookup pending = kernel_symbols_lookup(collector);

	if (!collector->kernel.table && !*pending.busy)
		lookup_run(collector, NULL, &pending, NULL);
}

static void work(void *context)
{
	struct workers *workers = context;
	struct collector *collector = workers->collector;

	preload_kernel_symbols(collector);
	work_through_queue(workers);
	mounts_let_go_of_unused(collector, resolved_until(workers));
	close_files(collector);
	if (workers->should_tidy)
		tidy(workers);
}

void workers_wake(struct workers *workers, bool also_tidy)
{
	workers->should_tidy |= also_tidy;
	if (also_tidy || resolved_until(workers) != INT64_MAX ||
	    workers->collector->asked.give_up_at)
		workers_request_pass(workers);
}

void workers_request_pass(struct workers *workers)
{
	workers->should_wake = true;
	pool_add_work(workers->collector->pool);
}

void workers_poll(struct workers *workers, struct pollfd *watched, size_t count, int timeout)
{
	bool should_wake = workers->should_wake;

	workers->should_wake = false;
	pool_poll(workers->collector->pool, should_wake, watched, count, timeout);
}
