/* A mapped ELF file, and bounded views of its parts. Use it only inside GUARD_MAPPINGS. */
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/memory.h"
#include "model/address.h"

#define MAX_BUILD_ID_BYTES 64
#define BUILD_ID_TEXT_SIZE (2 * MAX_BUILD_ID_BYTES + 1)
#define NOTE_GO_BUILD_ID 4

struct elf_file {
	int fd;
	uint64_t mount;
	Elf *elf; /* Only after dwarf_open. */
	struct cursor bytes;
	struct stat status; /* When it was opened. */
	GElf_Ehdr header;
	VECTOR(GElf_Phdr) segments;
	char build_id[BUILD_ID_TEXT_SIZE];
	VECTOR(void *) inflated; /* Sections that libelf has been given in place of its own. */
};

struct elf_section {
	GElf_Shdr header;
	struct cursor bytes; /* Empty if the file does not hold them. */
	size_t index;
};

/* 0 or -errno; -ENOEXEC if it is not little-endian ELF. Takes `fd` in either case. */
int elf_file_open(int fd, struct elf_file **ret);
void elf_file_destroy(struct elf_file *file); /* NULL is fine. */
DEFINE_CLEANUP(struct elf_file *, elf_file_destroy)

/* Whether it has been written to since it was opened. */
bool elf_file_changed(struct elf_file *file);
void elf_file_release_pages(const struct elf_file *file);
/* Call it with the number of each step of a long scan, so that pages are released on the way. */
void elf_file_pace_scan(const struct elf_file *file, size_t step, size_t step_size);

static inline bool elf_file_is_32_bit(const struct elf_file *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS32;
}

/* Each gives an overrun cursor for what the file does not hold. */
struct cursor elf_file_range(const struct elf_file *file, uint64_t offset, uint64_t size);
struct cursor elf_file_from(const struct elf_file *file, uint64_t address); /* To segment's end. */

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);
const GElf_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address);
bool elf_file_section(const struct elf_file *file, const char *name, struct elf_section *ret);
bool elf_file_section_of_type(const struct elf_file *file, uint32_t type, struct elf_section *ret);
bool elf_file_section_by_index(const struct elf_file *file, size_t index, struct elf_section *ret);
bool elf_file_note(const struct elf_file *file, const char *owner, uint32_t type,
                   struct cursor *ret);
/* The value of a tag in the dynamic segment; 0 if there is none. */
uint64_t elf_file_dynamic(const struct elf_file *file, uint64_t tag);

bool elf_file_holds(const struct elf_file *file, uint64_t address, const void *bytes, size_t size);

struct relocation {
	uint32_t symbol; /* In .dynsym; 0 for none. */
	uint64_t addend;
};

/* How the loader fills in the word at `address`. */
bool elf_file_relocation(const struct elf_file *file, uint64_t address, struct relocation *ret);

/* A word of the file's own size. */
static inline uint64_t elf_file_word(const struct elf_file *file, struct cursor *cursor)
{
	return elf_file_is_32_bit(file) ? cursor_u32(cursor) : cursor_u64(cursor);
}

/* What is left of `cursor` after `offset` bytes. */
static inline struct cursor cursor_after(struct cursor cursor, uint64_t offset)
{
	cursor_bytes(&cursor, offset);
	return cursor;
}

/* In hex; "" for one that is too long. */
void format_build_id(struct cursor bytes, char out[BUILD_ID_TEXT_SIZE]);

/* Copies the string at the cursor, cut to fit. False if it is empty or runs off the end. */
bool copy_mapped_text(struct cursor text, char *out, size_t capacity);
/* Appends the string and its NUL, or an empty string where copy_mapped_text() would fail. */
void append_mapped_text(struct buffer *out, struct cursor text);
