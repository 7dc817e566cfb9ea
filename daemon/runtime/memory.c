#include "runtime/memory.h"

#include "process/procfs.h"

bool memory_read(const struct process_memory *memory, uint64_t address, void *ret, size_t size)
{
	for (struct cursor in = memory->excerpts; in.left;) {
		uint64_t start = cursor_u64(&in);
		uint64_t length = cursor_u64(&in);
		const uint8_t *bytes = cursor_bytes(&in, length);
		cursor_bytes(&in, -length % 8);
		if (bytes && size <= length && address - start <= length - size) {
			memcpy(ret, bytes + (address - start), size);
			return true;
		}
	}
	if (memory->file)
		return pread(*memory->file, memset(ret, 0, size), size, (off_t)address) > 0;
	return memory->id &&
	       procfs_read_memory(memory->id, (struct proc_addr){address}, ret, size) == size;
}
