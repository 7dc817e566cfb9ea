#include "sample/bpf_rings.h"

#include <bpf/bpf.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/error.h"
#include "ember/defaults.h"
#include "model/budget.h"

#define SMALLEST_RING MIB
#define LARGEST_RING (64 * MIB)
#define MOST_IN_ALL (256 * MIB)
/* A quarter of a second of typical samples. */
#define RING_BYTES_PER_HERTZ (4 * KIB)
/* Each drain starts with cold caches, so a small host's ring holds two seconds, up to this. */
#define PREFERRED_RING (2 * MIB)
/* How far pressure may grow a ring past what its rate calls for. */
#define MOST_EXTRA_GROWTH 8
#define SHRINK_DELAY (10 * SECOND)
#define PRESSURE_MEMORY (5 * MINUTE)

int ring_map_create(size_t size)
{
	return bpf_map_create(BPF_MAP_TYPE_RINGBUF, "ember_samples", 0, 0, size, NULL);
}

static int swap_ring(struct bpf_rings *rings, uint32_t index)
{
	AUTO_CLOSE int fd = ring_map_create(rings->size);
	struct ring *ring;

	TRY(fd);
	TRY(ring_map_bpf(fd, rings->size, &ring));
	take_fd(&fd);
	/* The update returns only once no program can be writing to the old ring. */
	int status = bpf_map_update_elem(rings->holder_fd, &index, &ring->fd, 0);
	if (status < 0) {
		ring_destroy(ring);
		return status;
	}
	if (rings->current[index])
		rings->current[index]->is_retired = true;
	rings->current[index] = ring;
	rings_add(rings->all, ring);
	return 0;
}

/* Leaves room in the budget for the old ring, of half the size, that still exists during a swap. */
static size_t largest_size(const struct bpf_rings *rings)
{
	size_t count = rings->control->ring_count;
	size_t size = LARGEST_RING;

	while (size > SMALLEST_RING &&
	       (size * count > MOST_IN_ALL || size * count + size / 2 > budget_share(SHARE_RINGS)))
		size /= 2;
	return size;
}

static size_t size_for(const struct bpf_rings *rings, uint64_t samples_per_second)
{
	size_t quarter_second = samples_per_second * RING_BYTES_PER_HERTZ;
	size_t size = SMALLEST_RING;

	while (size < largest_size(rings) &&
	       size < MAX(quarter_second, MIN(8 * quarter_second, PREFERRED_RING)))
		size *= 2;
	return size;
}

int bpf_rings_cpus(const struct bpf_rings *rings, int cpus)
{
	return howmany(cpus, (int)rings->control->ring_count);
}

int bpf_rings_init(struct bpf_rings *rings, struct rings *all, struct control *control,
                   int holder_fd)
{
	int cpus = MAX(get_nprocs(), 1);

	*rings = (struct bpf_rings){all, control, holder_fd};
	control->ring_count = MIN(howmany(cpus, CPUS_PER_RING), MOST_RINGS);
	rings->size =
		size_for(rings, (uint64_t)EMBER_DEFAULT_FREQUENCY * bpf_rings_cpus(rings, cpus));
	for (; rings->resized < control->ring_count; rings->resized++)
		TRY(swap_ring(rings, rings->resized));
	return 0;
}

void bpf_rings_resize_next(struct bpf_rings *rings)
{
	uint32_t count = rings->control->ring_count;

	while (rings->resized < count && rings->current[rings->resized]->size == rings->size)
		rings->resized++;
	if (rings->resized == count || swap_ring(rings, rings->resized) == 0)
		return;
	/* The old ring stays in use until the next tick, and any loss is counted. */
	rings->size = rings->current[rings->resized]->size;
	rings->resized = count;
}

static void resize(struct bpf_rings *rings, size_t size)
{
	rings->size = size;
	rings->resized = 0;
	bpf_rings_resize_next(rings);
}

void bpf_rings_grow(struct bpf_rings *rings, uint64_t samples_per_second)
{
	size_t size = size_for(rings, samples_per_second);
	int64_t keep = SHRINK_DELAY;

	if (rings->control->ring_pressure != rings->pressure_seen) {
		rings->pressure_seen = rings->control->ring_pressure;
		size_t largest = MIN(size * MOST_EXTRA_GROWTH, largest_size(rings));
		size = MAX(size, MIN(rings->size * 2, largest));
		keep = PRESSURE_MEMORY;
	}
	if (size >= rings->size)
		rings->keep_size_until = MAX(rings->keep_size_until, monotonic_now() + keep);
	if (size > rings->size)
		resize(rings, size);
}

void bpf_rings_fit(struct bpf_rings *rings, uint64_t samples_per_second, int64_t now)
{
	bpf_rings_grow(rings, samples_per_second);
	if (now > rings->keep_size_until || rings->size > largest_size(rings))
		resize(rings, size_for(rings, samples_per_second));
}
