#include "sample/bpf_loading.h"

#include <sys/mman.h>

#include "base/error.h"
#include "base/log.h"
#include "ember/runtime_table.h"

#define LARGEST_PAGE 65536
#define RUNTIME_NAME(name) [RUNTIME_##name] = #name,

struct bpf_object *bpf_open_object(const char *start, const char *end)
{
	struct bpf_object *object = bpf_object__open_mem(start, end - start, NULL);
	const char *first = start + -(uintptr_t)start % LARGEST_PAGE;

	/* libbpf has copied what it needs, and the pages would stay resident for good. */
	if (object && first < end)
		madvise((void *)first, (end - first) / LARGEST_PAGE * LARGEST_PAGE, MADV_DONTNEED);
	return object;
}

int bpf_load_object(struct bpf_object *object, uint32_t runtimes)
{
	struct bpf_map *map = bpf_object__find_map_by_name(object, ".rodata.runtimes");

	/* An object that takes no stacks has no walks. */
	if (map)
		TRY(bpf_map__set_initial_value(map, &runtimes, sizeof(runtimes)));
	return bpf_object__load(object);
}

int bpf_load_with_runtimes(bpf_load_attempt *attempt, void *context, uint32_t *runtimes)
{
	static const char *const names[] = {RUNTIMES(RUNTIME_NAME, RUNTIME_NAME)};
	uint32_t accepted = 0;

	if (attempt(context, *runtimes) == 0)
		return 0;
	TRY(attempt(context, 0));
	for (unsigned number = 1; number < RUNTIME_COUNT; number++) {
		if (!(*runtimes & 1U << number))
			continue;
		if (attempt(context, accepted | 1U << number) == 0)
			accepted |= 1U << number;
		else
			log_warning(
				"the kernel did not accept the BPF code for %s, so its frames will "
				"be missing: report this with the log under EMBER_DEBUG_BPF=1",
				names[number]);
	}
	*runtimes = accepted;
	return attempt(context, accepted);
}
