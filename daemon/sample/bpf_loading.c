#include "sample/bpf_loading.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "ember/runtime_table.h"
#include "sample/bpf_walks.h"
#include "sample/core_types.h"

#define LARGEST_PAGE 65536
#define WALK_CHOICE ".rodata.runtimes"

struct bpf_object *bpf_open_object(const char *start, const char *end, struct walk_choice walks)
{
	const char *first = start + -(uintptr_t)start % LARGEST_PAGE;
	AUTO_FREE char *copy = memcpy(reallocate(NULL, end - start, 1), start, end - start);

	/* Drop the embedded original's pages, or they would stay resident for good. */
	if (first < end)
		madvise((void *)first, (end - first) / LARGEST_PAGE * LARGEST_PAGE, MADV_DONTNEED);
	bpf_leave_out_walks(copy, RUNTIMES_WITH_BPF & ~walks.loaded);
	return core_types_open(start, copy, end - start);
}

int bpf_load_object(struct bpf_object *object, struct walk_choice walks)
{
	struct bpf_map *map = bpf_object__find_map_by_name(object, WALK_CHOICE);

	/* An object that takes no stacks has no walks. */
	if (map)
		TRY(bpf_map__set_initial_value(map, &walks, sizeof(walks)));
	TRY(bpf_object__load(object));

	/* The kernel has its own copy of the variables, and libbpf's would stay resident. */
	size_t size;
	struct bpf_map *variables = bpf_object__find_map_by_name(object, ".bss");
	const void *zeros = variables ? bpf_map__initial_value(variables, &size) : NULL;
	if (zeros)
		madvise((void *)zeros, size, MADV_REMOVE);
	return 0;
}

static int load_accepted(bpf_load_attempt *attempt, void *context, struct walk_choice *walks)
{
	struct walk_choice trial = *walks;

	if (attempt(context, trial) == 0)
		return 0;
	trial.loaded = 0;
	TRY(attempt(context, trial));
	for (unsigned number = 1; number < RUNTIME_COUNT; number++) {
		uint32_t bit = walks->loaded & 1U << number;
		trial.loaded |= bit;
		if (!bit || attempt(context, trial) == 0)
			continue;
		trial.loaded &= ~bit;
		trial.refused |= bit;
		log_warning("the kernel did not accept the BPF code for %s, so its frames will "
		            "be missing: report this with the log under EMBER_DEBUG_BPF=1",
		            walk_names[number]);
	}
	*walks = trial;
	return attempt(context, trial);
}

int bpf_load_with_walks(bpf_load_attempt *attempt, void *context, uint32_t wanted,
                        struct walk_choice *walks)
{
	*walks = (struct walk_choice){wanted & ~walks->refused, walks->refused, true};
	if (load_accepted(attempt, context, walks) == 0)
		return 0;
	/* On arm64 before Linux 6.0, a program that calls functions cannot make a tail call. */
	*walks = (struct walk_choice){RUNTIMES_WITH_BPF & ~walks->refused, walks->refused};
	return load_accepted(attempt, context, walks);
}

struct succession {
	const struct bpf_object *first;
	const char *start, *end;
	struct bpf_object *successor;
};

/* Negative for a program that takes no stacks, or that this kernel has no use for. */
static int successor_map(const struct bpf_object *first, const struct bpf_program *program)
{
	const char *name = bpf_program__name(program);
	AUTO_FREE char *map = format_text("%s_successor", name);

	return bpf_program__autoload(bpf_object__find_program_by_name(first, name))
	               ? bpf_object__find_map_fd_by_name(first, map)
	               : -ENOENT;
}

int bpf_open_copy(const struct bpf_object *first, const char *start, const char *end,
                  struct walk_choice walks, struct bpf_object **ret)
{
	struct bpf_object *object = *ret = bpf_open_object(start, end, walks);
	struct bpf_program *program;
	struct bpf_map *map;

	if (!object)
		return -errno;
	bpf_object__for_each_map(map, object)
	{
		/* The copy keeps its own .rodata, which holds its choice of walks. */
		const char *name = bpf_map__name(map);
		if (bpf_map__is_internal(map) && strstr(name, ".rodata"))
			continue;
		int fd = bpf_object__find_map_fd_by_name(
			first, bpf_map__is_internal(map) ? strchr(name, '.') : name);
		TRY(fd);
		TRY(bpf_map__reuse_fd(map, fd));
	}
	bpf_object__for_each_program(program, object)
	{
		bpf_program__set_autoload(program, false);
	}
	return 0;
}

static int attempt_successor(void *context, struct walk_choice walks)
{
	struct succession *succession = context;
	struct bpf_program *program;

	bpf_object__close(succession->successor);
	TRY(bpf_open_copy(succession->first, succession->start, succession->end, walks,
	                  &succession->successor));
	bpf_object__for_each_program(program, succession->successor)
	{
		bpf_program__set_autoload(program, successor_map(succession->first, program) >= 0);
	}
	return bpf_load_object(succession->successor, walks);
}

/* Installs the successors. The tail-call maps keep them alive, and release any earlier ones. */
static int hand_over(const struct succession *succession)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, succession->successor)
	{
		if (bpf_program__autoload(program))
			TRY(bpf_map_update_elem(successor_map(succession->first, program),
			                        &(uint32_t){0}, &(int){bpf_program__fd(program)},
			                        BPF_ANY));
	}
	return 0;
}

static bool takes_stacks(const struct bpf_object *object)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object)
	{
		if (successor_map(object, program) >= 0)
			return true;
	}
	return false;
}

void bpf_add_walks(const struct bpf_object *object, const char *start, const char *end,
                   uint32_t wanted, struct walk_choice *walks)
{
	struct succession succession = {object, start, end};

	if (!(wanted & ~(walks->loaded | walks->refused)) || !takes_stacks(object))
		return;
	*walks = (struct walk_choice){wanted & ~walks->refused, walks->refused};
	int status = load_accepted(attempt_successor, &succession, walks) ?: hand_over(&succession);
	if (status < 0)
		log_warning(
			"cannot load the BPF code for a further runtime (%s), so its frames will "
			"be missing: restart emberd",
			strerror(-status));
	bpf_object__close(succession.successor);
}
