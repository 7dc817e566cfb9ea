#include "process/moved_code.h"

#include <fcntl.h>

#include "base/text.h"
#include "binary/elf/elf_file.h"
#include "binary/elf/guard.h"
#include "process/procfs.h"

#define MAX_RANGES 256
#define READ_AT_ONCE (64 * KIB)
/* Segments that share a page of the file each imply another load address, so several are tried. */
#define MAX_ATTEMPTS 4

bool may_hold_moved_code(const struct process_event *mapping)
{
	if (mapping->file.inode)
		return text_ends_with(mapping->name, " (deleted)");
	return !text_starts_with(mapping->name, "[v");
}

struct moved_code *moved_code_create(const struct mapping *anchor)
{
	struct moved_code *moved = NEW(struct moved_code);

	moved->anchor = *anchor;
	moved->anchor.moved = NULL;
	anchor->file->references++;
	return moved;
}

struct moved_code *moved_code_beneath(const struct space *space, const struct mapping *mapping)
{
	size_t count;
	const struct mapping *old = space_overlapping(space, mapping, &count);

	for (; count > 0; count--, old++) {
		if (old->moved && !old->moved->is_other_code)
			return moved_code_create(&old->moved->anchor);
		if (old->file && old->file != mapping->file && !old->file->holds_jit_code)
			return moved_code_create(old);
	}
	return NULL;
}

void moved_code_release(struct moved_code *moved)
{
	if (!moved || --moved->references > 0)
		return;
	moved->anchor.file->references--;
	free(moved->ranges.items);
	free(moved);
}

static size_t page_number(uint64_t address)
{
	return address % COMPARED_AT_ONCE / COMPARED_PAGE;
}

static bool is_equal_at(const struct compared_range *range, struct proc_addr at)
{
	return range->equal[page_number(at.v) / 8] >> page_number(at.v) % 8 & 1;
}

static bool has_equal_pages(const struct compared_range *range)
{
	return memcmp(range->equal, (struct compared_range){0}.equal, sizeof(range->equal)) != 0;
}

enum comparison moved_code_find(const struct moved_code *moved, struct proc_addr at,
                                struct file_offset *ret)
{
	for (size_t i = 0; i < moved->ranges.count; i++) {
		const struct compared_range *range = &moved->ranges.items[i];

		if (at.v >= range->start.v && at.v < range->end.v) {
			ret->v = range->offset.v + (at.v - range->start.v);
			return is_equal_at(range, at) ? CODE_IS_EQUAL : CODE_IS_OTHER;
		}
	}
	return moved->is_other_code || moved->ranges.count >= MAX_RANGES ? CODE_IS_OTHER
	                                                                 : CODE_NOT_COMPARED;
}

void moved_code_add(struct moved_code *moved, const struct compared_range *range)
{
	/* No page matches: most likely JIT code, where a library has been unloaded. */
	if (moved->ranges.count == 0 && !has_equal_pages(range))
		moved->is_other_code = true;
	else
		VECTOR_PUSH(moved->ranges, *range);
}

/* What cannot be read, on either side, stays unequal. */
static void compare_range(int fd, uint32_t id, struct compared_range *range)
{
	AUTO_FREE uint8_t *in_memory = allocate(2, READ_AT_ONCE);
	uint8_t *in_file = in_memory + READ_AT_ONCE;

	for (uint64_t from = range->start.v, to; from < range->end.v; from = to) {
		to = MIN(roundup(from + 1, READ_AT_ONCE), range->end.v);
		size_t size =
			procfs_read_memory(id, (struct proc_addr){from}, in_memory, to - from);
		if (pread(fd, in_file, size, range->offset.v + (from - range->start.v)) !=
		    (ssize_t)size)
			return;
		for (size_t done = 0, length; done < size; done += length) {
			size_t page = page_number(from + done);

			length = MIN(COMPARED_PAGE - (from + done) % COMPARED_PAGE, size - done);
			if (memcmp(in_memory + done, in_file + done, length) == 0)
				range->equal[page / 8] |= 1 << page % 8;
		}
	}
}

/*
 * The range to compare around `at`, supposing that the anchor maps the segment `anchored`. False if
 * it cannot, or if `at` would then not be in executable code.
 */
static bool find_range(const struct elf_file *file, const GElf_Phdr *anchored,
                       const struct mapping *mapping, struct proc_addr at,
                       struct compared_range *ret)
{
	const struct mapping *anchor = &mapping->moved->anchor;
	uint64_t bias =
		anchor->start.v - (anchor->offset.v - anchored->p_offset + anchored->p_vaddr);
	const GElf_Phdr *code = elf_file_segment_at(file, at.v - bias);

	if (anchored->p_type != PT_LOAD || anchor->offset.v + getpagesize() <= anchored->p_offset ||
	    anchor->offset.v >= anchored->p_offset + anchored->p_filesz || !code ||
	    !(code->p_flags & PF_X))
		return false;
	uint64_t into = at.v - bias - code->p_vaddr;
	uint64_t before = MIN(MIN(into, at.v - mapping->start.v), at.v % COMPARED_AT_ONCE);
	uint64_t after = MIN(MIN(code->p_filesz - into, mapping->end.v - at.v),
	                     COMPARED_AT_ONCE - at.v % COMPARED_AT_ONCE);
	*ret = (struct compared_range){
		{at.v - before}, {at.v + after}, {code->p_offset + into - before}};
	return true;
}

bool moved_code_compare(int fd, const struct mapping *mapping, uint32_t id, struct proc_addr at,
                        struct compared_range *ret)
{
	AUTO(elf_file_destroy) struct elf_file *file = NULL;
	uint64_t page = at.v - at.v % COMPARED_PAGE;
	guard_flag faulted = false;
	GUARD_MAPPINGS(&faulted);
	unsigned attempts = 0;
	bool is_found = false;
	uint8_t byte;

	elf_file_open(fcntl(fd, F_DUPFD_CLOEXEC, 0), &file);
	for (size_t i = 0; file && i < file->segments.count && !is_found && attempts < MAX_ATTEMPTS;
	     i++) {
		if (!find_range(file, &file->segments.items[i], mapping, at, ret))
			continue;
		compare_range(fd, id, ret);
		is_found = has_equal_pages(ret);
		attempts++;
	}
	if (!is_found)
		*ret = (struct compared_range){{page}, {page + COMPARED_PAGE}};
	/* If the process ended halfway, its remaining pages only seem unequal. */
	return procfs_read_memory(id, at, &byte, 1) == 1;
}
