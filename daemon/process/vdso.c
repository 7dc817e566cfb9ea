#include "process/vdso.h"

#include <elf.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/auxv.h>

#include "process/procfs.h"

#define MAX_VDSO_SIZE (256 * KIB)
#define PAGEMAP_FILE_PAGE (1ULL << 61)

struct copy {
	size_t size;
	uint8_t bytes[];
};

/* A process that writes to its vDSO gets private pages, which must not be used for others. */
static bool has_kernel_pages(uint32_t id, struct proc_addr start, size_t size)
{
	AUTO_FREE char *path = format_text("/proc/%u/pagemap", id);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t page_size = sysconf(_SC_PAGESIZE);
	uint64_t entry;

	for (uint64_t page = start.v / page_size; page < (start.v + size) / page_size; page++)
		if (pread(fd, &entry, sizeof(entry), page * sizeof(entry)) != sizeof(entry) ||
		    !(entry & PAGEMAP_FILE_PAGE))
			return false;
	return true;
}

/* The process may since have run another program, or have mapped a file in that place. */
static bool still_has_vdso(uint32_t id, const struct mapping *mapping)
{
	struct maps_listing listing = procfs_list_code(id);
	bool found = false;

	for (size_t i = 0; i < listing.mappings.count; i++) {
		const struct process_event *line = &listing.mappings.items[i];
		found |= line->start == mapping->start.v &&
		         line->start + line->size == mapping->end.v &&
		         strcmp(line->name, "[vdso]") == 0;
	}
	maps_listing_deinit(&listing);
	return found;
}

static bool is_for_32_bit(const struct copy *copy)
{
	const Elf32_Ehdr *header = (const Elf32_Ehdr *)copy->bytes;

	return header->e_machine == EM_386 || header->e_machine == EM_ARM;
}

static struct copy *copy_from(uint32_t id, const struct mapping *mapping)
{
	size_t size = mapping->end.v - mapping->start.v;

	if (size < sizeof(Elf32_Ehdr) || size > MAX_VDSO_SIZE)
		return NULL;
	AUTO_FREE struct copy *copy = allocate(1, sizeof(*copy) + size);
	copy->size = size;
	if (procfs_read_memory(id, mapping->start, copy->bytes, size) != size ||
	    !is_for_32_bit(copy) || !has_kernel_pages(id, mapping->start, size) ||
	    !still_has_vdso(id, mapping))
		return NULL;
	return TAKE(copy);
}

/* All 32-bit processes share one vDSO. The collector lacks it, so copy it once from one of them. */
static struct cursor vdso_of_32_bit(const struct lineage *lineage, const struct mapping *mapping)
{
	static struct copy *_Atomic kept;

	for (size_t i = 0; !kept && i < lineage->count; i++) {
		struct copy *copy = copy_from(lineage->ids[i], mapping);
		if (!atomic_compare_exchange_strong(&kept, &(struct copy *){NULL}, copy))
			free(copy);
	}
	const struct copy *copy = kept;
	return copy ? cursor_over(copy->bytes, copy->size) : (struct cursor){0};
}

struct cursor vdso_image(const struct lineage *lineage, const struct mapping *mapping)
{
	const Elf64_Ehdr *own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (mapping->start.v <= UINT32_MAX)
		return vdso_of_32_bit(lineage, mapping);
	return own ? cursor_over(own, own->e_shoff + (size_t)own->e_shnum * own->e_shentsize)
	           : (struct cursor){0};
}
