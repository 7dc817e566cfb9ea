#include "process/mapped_binary.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "process/stall_check.h"

int mapping_open(uint32_t tid, const struct process_event *mapping)
{
	AUTO_FREE char *path = format_text("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid,
	                                   mapping->start, mapping->start + mapping->size);

	if (file_stalls(path))
		return -ETIMEDOUT;
	AUTO_CLOSE int located = open(path, O_PATH | O_CLOEXEC);
	return located < 0 ? -errno : reopen_regular(located, &(struct stat){0});
}

struct binary *mapping_open_binary(uint32_t tid, const struct process_event *mapping,
                                   uint64_t *ret_bias)
{
	AUTO(binary_destroy) struct binary *binary = NULL;
	int fd = mapping->file.inode ? mapping_open(tid, mapping) : -ENOENT;
	struct elf_addr address;

	if (fd < 0 || binary_open(fd, &binary) < 0)
		return NULL;
	/* The first page may be shared with another segment, and the last may end early. */
	for (uint64_t distance = mapping->size / 2; distance > 0; distance /= 2) {
		if (binary_address_of(binary, (struct file_offset){mapping->offset + distance},
		                      &address)) {
			*ret_bias = mapping->start + distance - address.v;
			return TAKE(binary);
		}
	}
	return NULL;
}
