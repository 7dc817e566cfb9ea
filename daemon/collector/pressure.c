#include "collector/pressure.h"

#include <fcntl.h>
#include <malloc.h>

#include "base/clock.h"
#include "collector/jit_table.h"
#include "model/budget.h"

/* Fixed costs in the budget: an idle collector's heap, and the extra while a trigger loads. */
#define IDLE_HEAP (5 * MIB)
#define PASSING_HEAP (8 * MIB)
/* The most that one lookup is assumed to add. Larger tables ask the budget before they load. */
#define LOOKUP_REACH (8 * MIB)
#define EVICTION_PAUSE (200 * MILLISECOND)
/* Keep this much: releasing pages that soon fault in again takes a fifth of our CPU time. */
#define KEPT_FILE_PAGES (5 * MIB)
#define KEPT_FREE_HEAP MIB
#define LONGEST_KEEPING (30 * SECOND)

struct resident {
	size_t heap, files;
};

void pressure_init(struct pressure *pressure)
{
	*pressure = (struct pressure){.statm_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC)};
	mallopt(M_TRIM_THRESHOLD, KEPT_FREE_HEAP);
}

/* statm gives counts of pages: mapped, resident, and resident from files. */
static struct resident measure(const struct pressure *pressure)
{
	char text[128] = "";
	char *at;

	if (pread(pressure->statm_fd, text, sizeof(text) - 1, 0) <= 0)
		return (struct resident){0};
	strtoull(text, &at, 10);
	size_t all = strtoull(at, &at, 10) * getpagesize();
	size_t files = strtoull(at, NULL, 10) * getpagesize();
	return (struct resident){all - files, files};
}

static void release_file_pages(struct collector *collector)
{
	struct pressure *pressure = &collector->pressure;
	bool is_complete = true;

	for (struct image *image = collector->processes.images.open; image; image = image->hh.next)
		if (image->is_busy)
			is_complete = false;
		else
			binary_release_pages(image->binary);
	if (!is_complete)
		return;
	pressure->file_floor = measure(pressure).files;
	pressure->ring_memory = sampler_status(collector->sampler).memory;
}

/* Everything here is read again when a sample needs it. */
static void evict(struct collector *collector, int64_t now)
{
	struct pressure *pressure = &collector->pressure;
	struct processes *processes = &collector->processes;

	processes_sweep(processes, now);
	processes_shed_mappings(processes, pressure->is_starved ? 0 : space_most_mappings() / 2);
	jit_table_shed(collector);
	images_sweep(&processes->images, now, 0);
	if (pressure->is_starved)
		images_let_go_of_all(&processes->images);
	malloc_trim(0);
	pressure->evicted_at = now;
	pressure->evictions++;
}

static void hold_to_shares(struct collector *collector)
{
	struct pressure *pressure = &collector->pressure;
	struct resident resident = measure(pressure);
	/* Half of the share is left for the lookups that are under way. */
	size_t most_files = pressure->file_floor + budget_share(SHARE_FILE_PAGES) / 2;
	size_t most_heap = IDLE_HEAP + budget_share(SHARE_COLLECTOR_HEAP);

	/* Also if a ring has shrunk: `file_floor` includes the rings, and would now be too high. */
	if (resident.files > most_files ||
	    sampler_status(collector->sampler).memory < pressure->ring_memory)
		release_file_pages(collector);
	if (resident.heap > most_heap) {
		int64_t now = monotonic_now();
		bool is_urgent = resident.heap > most_heap + PASSING_HEAP && !pressure->is_starved;
		if (is_urgent || now - pressure->evicted_at > EVICTION_PAUSE) {
			evict(collector, now);
			resident = measure(pressure);
		}
	}
	pressure->is_starved = resident.heap > most_heap + PASSING_HEAP;
	pressure->checks_to_skip = MIN(most_files - MIN(resident.files, most_files),
	                               most_heap - MIN(resident.heap, most_heap)) /
	                           LOOKUP_REACH;
}

void pressure_relieve(struct collector *collector)
{
	if (budget_ceiling())
		hold_to_shares(collector);
}

void pressure_tidy(struct collector *collector, int64_t now)
{
	struct pressure *pressure = &collector->pressure;
	struct resident resident = measure(pressure);
	bool is_due = now - pressure->tidied_at > LONGEST_KEEPING;

	if (is_due || resident.files > pressure->file_floor + KEPT_FILE_PAGES)
		release_file_pages(collector);
	if (is_due || resident.heap > pressure->heap_floor + KEPT_FREE_HEAP) {
		malloc_trim(0);
		pressure->heap_floor = measure(pressure).heap;
	}
	if (is_due)
		pressure->tidied_at = now;
}

void pressure_count_lookup(struct collector *collector)
{
	if (collector->pressure.checks_to_skip > 0)
		collector->pressure.checks_to_skip--;
	else
		pressure_relieve(collector);
}
