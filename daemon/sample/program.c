#include "sample/program.h"

#include <bpf/libbpf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "ember/runtime_table.h"
#include "host/bpf_support.h"
#include "host/kernel.h"
#include "sample/bpf_loading.h"
#include "sample/embedded.h"

EMBED_BPF(cpu);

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

static int attempt_load(void *context, struct walk_choice walks)
{
	struct program *program = context;
	AUTO_CLOSE int model_ring = ring_map_create(getpagesize());

	TRY(model_ring);
	bpf_object__close(program->object);
	program->object = bpf_open_object(cpu_bpf, cpu_bpf_end, walks);
	if (!program->object)
		return -errno;
	TRY(bpf_map__set_inner_map_fd(bpf_object__find_map_by_name(program->object, "ring_holder"),
	                              model_ring));
	return bpf_load_object(program->object, walks);
}

static int load_object(struct program *program, struct rings *rings)
{
	TRY(bpf_load_with_walks(attempt_load, program, RUNTIMES_ALWAYS_LOADED, &program->walks));
	void *control = mmap(NULL, sizeof(struct control), PROT_READ | PROT_WRITE, MAP_SHARED,
	                     map_fd(program, "control_map"), 0);
	if (control == MAP_FAILED)
		return -errno;
	program->control = control;
	return bpf_rings_init(&program->rings, rings, control, map_fd(program, "ring_holder"));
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
	int status = load_object(program, rings);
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
