#include "runtime/go/go_process.h"

#include <errno.h>

#include "process/mapped_binary.h"
#include "process/procfs.h"

int go_process_open(uint32_t pid, struct go_process *ret)
{
	struct maps_listing listing = procfs_list_code(pid);
	/* An executable lies below its libraries. */
	const struct process_event *program = listing.mappings.items;
	bool is_mapped = program && program->file.inode;

	*ret = (struct go_process){.pid = pid};
	if (is_mapped)
		ret->binary = mapping_open_binary(pid, program, &ret->bias);
	maps_listing_deinit(&listing);
	if (ret->binary && !binary_go_runtime(ret->binary, &ret->layout))
		go_process_deinit(ret);
	return ret->binary ? 0 : is_mapped ? -ENOEXEC : -ESRCH;
}

void go_process_deinit(struct go_process *process)
{
	binary_destroy(TAKE(process->binary));
}

void go_process_use(struct go_process *process, struct page_cache *memory)
{
	process->memory = memory;
	memory->memory.id = process->pid;
	page_cache_clear(memory);
}

uint64_t go_process_variable(struct go_process *process, const char *function,
                             bool (*test)(struct go_process *process, uint64_t address))
{
	struct references references = binary_go_references(process->binary, function);

	for (size_t i = 0; i < references.count; i++)
		if (test(process, references.addresses[i] + process->bias))
			return references.addresses[i] + process->bias;
	return 0;
}

struct raw_sample go_process_sample(const struct go_process *process, int stream,
                                    const uint64_t *frames, size_t depth)
{
	return (struct raw_sample){
		.pid = process->pid,
		.tid = process->pid,
		.cpu = UINT32_MAX,
		.streams = 1U << stream,
		.is_traced = true,
		.is_unwound = true,
		.user = {.callchain = frames, .callchain_length = depth},
	};
}
