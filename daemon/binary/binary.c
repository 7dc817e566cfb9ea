#include "binary/binary.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/text.h"
#include "binary/cfi.h"
#include "binary/demangle.h"
#include "binary/guard.h"
#include "binary/symbol_table.h"

struct binary {
	struct elf_file *file;
	guard_flag changed;
	bool touched;
	struct cfi *cfi;
	bool loaded;
	struct symbol_table tables[2];
};

int binary_open(int fd, struct binary **ret)
{
	AUTO(binary_destroy) struct binary *binary = NEW(struct binary);
	GUARD_MAPPINGS(&binary->changed);

	TRY(elf_file_open(fd, &binary->file));
	binary->touched = true;
	*ret = TAKE(binary);
	return 0;
}

void binary_destroy(struct binary *binary)
{
	if (!binary)
		return;
	binary_drop_tables(binary);
	elf_file_destroy(binary->file);
	free(binary);
}

int binary_fd(const struct binary *binary)
{
	return binary->file->fd;
}

const char *binary_build_id(const struct binary *binary)
{
	return binary->file->build_id;
}

bool binary_address_of(const struct binary *binary, struct file_offset offset, struct elf_addr *ret)
{
	for (size_t i = 0; i < binary->file->segments.count; i++) {
		const GElf_Phdr *segment = &binary->file->segments.items[i];

		if (segment->p_type == PT_LOAD &&
		    offset.v - segment->p_offset < segment->p_filesz) {
			ret->v = offset.v - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

bool binary_offset_of(const struct binary *binary, struct elf_addr address, struct file_offset *ret)
{
	const GElf_Phdr *segment = elf_file_segment_at(binary->file, address.v);

	if (segment)
		ret->v = address.v - segment->p_vaddr + segment->p_offset;
	return segment;
}

/* Begins a lookup. A file that was written to no longer tells what its processes run. */
static bool is_intact(struct binary *binary)
{
	binary->touched = true;
	if (!binary->changed && elf_file_changed(binary->file))
		binary->changed = true;
	return !binary->changed;
}

static struct cfi *cfi_of(struct binary *binary)
{
	if (!binary->cfi)
		binary->cfi = cfi_create(binary->file);
	return binary->cfi;
}

struct unwind_rule binary_rule(struct binary *binary, struct elf_addr at)
{
	struct unwind_rule rule = {.kind = UNWIND_NO_RULES};
	GUARD_MAPPINGS(&binary->changed);

	if (is_intact(binary) && !cfi_find_rule(cfi_of(binary), at, &rule) &&
	    at.v - binary->file->header.e_entry < 64)
		rule.kind = UNWIND_ROOT;
	return binary->changed ? (struct unwind_rule){.kind = UNWIND_UNREADABLE} : rule;
}

static void load(struct binary *binary)
{
	if (binary->loaded)
		return;
	symbol_table_init(&binary->tables[0], binary->file, SHT_SYMTAB);
	symbol_table_init(&binary->tables[1], binary->file, SHT_DYNSYM);
	binary->loaded = true;
}

void binary_name(struct binary *binary, const struct debug_search *search, struct elf_addr at,
                 struct binary_name *ret)
{
	char raw[sizeof(ret->text)];
	struct symbol symbol;
	GUARD_MAPPINGS(&binary->changed);

	ret->flaw = FLAW_FILE_CHANGED;
	if (is_intact(binary)) {
		load(binary);
		for (size_t i = 0; i < ARRAY_LENGTH(binary->tables); i++)
			if (symbol_table_covering(&binary->tables[i], at, &symbol) &&
			    copy_mapped_text(symbol.name, raw, sizeof(raw))) {
				demangle(raw, ret->text, sizeof(ret->text));
				ret->flaw = FLAW_NONE;
				return;
			}
		ret->flaw = FLAW_NO_SYMBOL;
		cfi_function_start(cfi_of(binary), at, &at);
	}
	snprintf(ret->text, sizeof(ret->text), "%s+0x%" PRIx64, text_basename(search->path), at.v);
}

bool binary_find_symbol(struct binary *binary, const char *name, struct elf_addr *ret,
                        uint64_t *ret_size)
{
	struct symbol symbol;
	GUARD_MAPPINGS(&binary->changed);

	if (!is_intact(binary))
		return false;
	load(binary);
	if (!symbol_table_find(&binary->tables[1], name, &symbol) &&
	    !symbol_table_find(&binary->tables[0], name, &symbol))
		return false;
	ret->v = symbol.address;
	if (ret_size)
		*ret_size = symbol.size;
	return true;
}

size_t binary_memory(const struct binary *binary)
{
	return cfi_memory(binary->cfi) + symbol_table_memory(&binary->tables[0]) +
	       symbol_table_memory(&binary->tables[1]);
}

void binary_drop_tables(struct binary *binary)
{
	cfi_destroy(TAKE(binary->cfi));
	symbol_table_deinit(&binary->tables[0]);
	symbol_table_deinit(&binary->tables[1]);
	binary->loaded = false;
}

void binary_release_pages(struct binary *binary)
{
	if (!binary->touched)
		return;
	binary->touched = false;
	elf_file_release_pages(binary->file);
	cfi_release_pages(binary->cfi);
}
