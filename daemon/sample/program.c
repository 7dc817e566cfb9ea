#include "sample/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "ember/runtime_table.h"
#include "host/bpf_support.h"
#include "host/kernel.h"
#include "model/budget.h"
#include "sample/bpf_loading.h"
#include "sample/embedded.h"

EMBED_BPF(cpu);

#define SMALLEST_RING MIB
#define LARGEST_RING (64 * MIB)
/* A quarter of a second of typical samples. */
#define RING_BYTES_PER_HERTZ (4 * KIB)
/* Each drain starts with cold caches, so a small host's ring holds two seconds, up to this. */
#define PREFERRED_RING (2 * MIB)
/* How far pressure may grow a ring past what its rate calls for. */
#define MOST_EXTRA_GROWTH 8
#define SHRINK_DELAY (10 * SECOND)
#define PRESSURE_MEMORY (5 * MINUTE)

void program_destroy(struct program *program)
{
	if (program->control)
		munmap(program->control, sizeof(*program->control));
	bpf_object__close(program->object);
	free(program);
}
DEFINE_CLEANUP(struct program *, program_destroy)

static int map_fd(const struct program *program, const char *name)
{
	return bpf_object__find_map_fd_by_name(program->object, name);
}

static int create_ring_map(size_t size)
{
	return bpf_map_create(BPF_MAP_TYPE_RINGBUF, "ember_samples", 0, 0, size, NULL);
}

static int swap_ring(struct program *program, size_t size)
{
	AUTO_CLOSE int fd = create_ring_map(size);
	struct ring *ring;

	TRY(fd);
	TRY(ring_map_bpf(fd, size, &ring));
	take_fd(&fd);
	/* The update returns only once no program can be writing to the old ring. */
	int status =
		bpf_map_update_elem(map_fd(program, "ring_holder"), &(uint32_t){0}, &ring->fd, 0);
	if (status < 0) {
		ring_destroy(ring);
		return status;
	}
	if (program->ring)
		program->ring->is_retired = true;
	program->ring = ring;
	program->control->wake_threshold = size / 2;
	rings_add(program->rings, ring);
	return 0;
}

static int attempt_load(void *context, struct walk_choice walks)
{
	struct program *program = context;
	AUTO_CLOSE int model_ring = create_ring_map(getpagesize());

	TRY(model_ring);
	bpf_object__close(program->object);
	program->object = bpf_open_object(cpu_bpf, cpu_bpf_end, walks);
	if (!program->object)
		return -errno;
	TRY(bpf_map__set_inner_map_fd(bpf_object__find_map_by_name(program->object, "ring_holder"),
	                              model_ring));
	return bpf_load_object(program->object, walks);
}

static int load_object(struct program *program)
{
	TRY(bpf_load_with_walks(attempt_load, program, RUNTIMES_ALWAYS_LOADED, &program->walks));
	void *control = mmap(NULL, sizeof(struct control), PROT_READ | PROT_WRITE, MAP_SHARED,
	                     map_fd(program, "control_map"), 0);
	if (control == MAP_FAILED)
		return -errno;
	program->control = control;
	return swap_ring(program, SMALLEST_RING);
}

int program_load(struct rings *rings, struct program **ret, struct error *error)
{
	struct kernel_version version = kernel_version_running();
	struct stat namespace;

	if (kernel_hangs_on_user_reads(version))
		return fail(
			error, -ENOTSUP,
			"Linux %d.%d.%d can hang when BPF reads a user stack: upgrade to 6.1.36, "
			"6.3.10, 6.4 or later",
			version.major, version.minor, version.patch);
	if (stat("/proc/self/ns/pid", &namespace) < 0)
		return fail(error, -errno, "cannot see this process in /proc: mount /proc");
	if (!getenv("EMBER_DEBUG_BPF"))
		libbpf_set_print(NULL);

	AUTO(program_destroy) struct program *program = NEW(struct program);
	program->rings = rings;
	int status = load_object(program);
	if (status < 0)
		return bpf_explain_failure(status, NULL, error);
	program->control->pid_namespace = namespace.st_ino;
	*ret = TAKE(program);
	return 0;
}

void program_add_walks(struct program *program, uint32_t runtimes)
{
	bpf_add_walks(program->object, cpu_bpf, cpu_bpf_end, program->walks.loaded | runtimes,
	              &program->walks);
}

int program_fd(const struct program *program)
{
	return bpf_program__fd(bpf_object__next_program(program->object, NULL));
}

int program_share_maps(const struct program *program, struct bpf_object *object)
{
	struct bpf_map *map;

	/* The maps of emit.h, which every object includes, are known by their names. */
	bpf_object__for_each_map(map, object)
	{
		int fd = map_fd(program, bpf_map__name(map));
		if (fd >= 0 && !bpf_map__is_internal(map))
			TRY(bpf_map__reuse_fd(map, fd));
	}
	return 0;
}

/* In a swap, the ring of half its size is still there. */
static size_t largest_ring(void)
{
	size_t size = LARGEST_RING;

	while (size > SMALLEST_RING && size + size / 2 > budget_share(SHARE_RINGS))
		size /= 2;
	return size;
}

static size_t size_for(uint64_t samples_per_second)
{
	size_t quarter_second = samples_per_second * RING_BYTES_PER_HERTZ;
	size_t size = SMALLEST_RING;

	while (size < largest_ring() &&
	       size < MAX(quarter_second, MIN(8 * quarter_second, PREFERRED_RING)))
		size *= 2;
	return size;
}

/* If a swap fails the old ring stays in use, and any loss is counted. */
void program_grow_ring(struct program *program, uint64_t samples_per_second)
{
	size_t size = size_for(samples_per_second);
	int64_t keep = SHRINK_DELAY;

	if (program->control->ring_pressure != program->pressure_seen) {
		program->pressure_seen = program->control->ring_pressure;
		size_t largest = MIN(size * MOST_EXTRA_GROWTH, largest_ring());
		size = MAX(size, MIN(program->ring->size * 2, largest));
		keep = PRESSURE_MEMORY;
	}
	if (size >= program->ring->size)
		program->keep_size_until = MAX(program->keep_size_until, monotonic_now() + keep);
	if (size > program->ring->size)
		swap_ring(program, size);
}

void program_fit_ring(struct program *program, uint64_t samples_per_second, int64_t now)
{
	program_grow_ring(program, samples_per_second);
	if (now > program->keep_size_until || program->ring->size > largest_ring())
		swap_ring(program, size_for(samples_per_second));
}
