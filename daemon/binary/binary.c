#include "binary/binary.h"

#include "base/error.h"
#include "binary/code/callees.h"
#include "binary/code/code.h"
#include "binary/code/returns.h"
#include "binary/elf/guard.h"
#include "binary/elf/thread_local.h"
#include "binary/go/go_runtime.h"
#include "binary/names/names.h"
#include "binary/probes/go_sites.h"
#include "binary/probes/usdt.h"
#include "binary/rules.h"

struct binary {
	struct elf_file *file;
	guard_flag faulted;
	bool changed;
	bool touched;
	struct cfi *cfi;
	struct names *names;
	struct elf_file *to_close; /* A debug file whose tables were dropped. Closing can block. */
	struct go_table go;
	struct cursor go_function_data;
	bool go_tried;
};

int binary_open(int fd, struct binary **ret)
{
	AUTO(binary_destroy) struct binary *binary = NEW(struct binary);
	GUARD_MAPPINGS(&binary->faulted);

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
	elf_file_destroy(binary->to_close);
	elf_file_destroy(binary->file);
	free(binary);
}

int binary_fd(const struct binary *binary)
{
	return binary->file->fd;
}

uint64_t binary_device(const struct binary *binary)
{
	return binary->file->status.st_dev;
}

uint64_t binary_debug_mount(const struct binary *binary)
{
	const struct elf_file *file = binary->names ? binary->names->debug_file : binary->to_close;

	return file ? file->mount : 0;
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

/* Begins a lookup. False once the file has changed, and so differs from what processes run. */
static bool is_intact(struct binary *binary)
{
	binary->touched = true;
	elf_file_destroy(TAKE(binary->to_close));
	if (binary->faulted || elf_file_changed(binary->file))
		binary->changed = true;
	return !binary->changed;
}

static struct cfi *cfi_of(struct binary *binary)
{
	if (!binary->cfi)
		binary->cfi = cfi_create(binary->file);
	return binary->cfi;
}

static struct names *names_of(struct binary *binary)
{
	if (!binary->names)
		binary->names = names_create(binary->file, cfi_of(binary));
	return binary->names;
}

static const struct go_table *go_of(struct binary *binary)
{
	if (!binary->go_tried) {
		go_table_init(&binary->go, binary->file);
		binary->go_function_data = go_table_function_data(&binary->go, binary->file);
	}
	binary->go_tried = true;
	return &binary->go;
}

struct unwind_rule binary_rule(struct binary *binary, struct elf_addr at)
{
	const struct unwind_rule unreadable = {.kind = UNWIND_UNREADABLE};
	GUARD_MAPPINGS(&binary->faulted);

	if (!is_intact(binary))
		return unreadable;
	struct unwind_rule rule = rules_find(binary->file, cfi_of(binary), go_of(binary), at);
	return binary->faulted ? unreadable : rule;
}

void binary_name(struct binary *binary, const struct debug_search *search, struct elf_addr at,
                 struct binary_name *ret)
{
	GUARD_MAPPINGS(&binary->faulted);

	if (is_intact(binary))
		names_find(names_of(binary), go_of(binary), search, at, ret);
	if (binary->changed || binary->faulted)
		names_place(search->path, at, GAP_FILE_CHANGED, ret);
}

bool binary_address_range(struct binary *binary, const struct debug_search *search,
                          struct elf_addr at, struct binary_address_range *ret)
{
	GUARD_MAPPINGS(&binary->faulted);

	if (!is_intact(binary) || !rules_find_range(binary->file, cfi_of(binary), go_of(binary), at,
	                                            &ret->rule, &ret->range))
		return false;
	names_find(names_of(binary), go_of(binary), search, at, &ret->name);
	return names_narrow(names_of(binary), at, &ret->range) && !binary->faulted;
}

void binary_places(struct binary *binary, struct elf_addr at, struct buffer *out)
{
	struct go_place places[MOST_GO_PLACES];
	size_t before = out->size;
	GUARD_MAPPINGS(&binary->faulted);

	if (binary->changed)
		return;
	const struct go_table *go = go_of(binary);
	size_t count = go_table_places(go, binary->go_function_data, at, places);
	for (const struct go_place *place = places; place < places + count; place++) {
		append_mapped_text(out, place->name);
		append_mapped_text(out, place->file);
		buffer_varint(out, place->line);
		buffer_varint(out, place->start_line);
		buffer_varint(out, place->at.v);
	}
	if (binary->faulted)
		out->size = before;
}

bool binary_go_runtime(struct binary *binary, struct go_runtime *ret)
{
	GUARD_MAPPINGS(&binary->faulted);

	return is_intact(binary) && go_runtime_find(binary->file, go_of(binary), ret);
}

struct elf_addr binary_go_function(struct binary *binary, const char *name)
{
	GUARD_MAPPINGS(&binary->faulted);

	return is_intact(binary) ? go_table_named(go_of(binary), name) : (struct elf_addr){0};
}

struct elf_addr binary_go_body(struct binary *binary, const char *name)
{
	GUARD_MAPPINGS(&binary->faulted);

	return go_body(binary->file, binary_go_function(binary, name));
}

struct references binary_go_references(struct binary *binary, const char *function)
{
	GUARD_MAPPINGS(&binary->faulted);

	return is_intact(binary) ? go_references(binary->file, go_of(binary), function)
	                         : (struct references){0};
}

bool binary_read(struct binary *binary, struct elf_addr at, void *ret, size_t size)
{
	struct file_offset offset;

	return binary_offset_of(binary, at, &offset) &&
	       pread(binary_fd(binary), ret, size, (off_t)offset.v) == (ssize_t)size;
}

bool binary_read_symbol(struct binary *binary, const char *name, void *ret, size_t size)
{
	struct elf_addr address;
	uint64_t symbol_size;

	return binary_find_symbol(binary, name, &address, &symbol_size) && symbol_size >= size &&
	       binary_read(binary, address, ret, size);
}

uint64_t binary_symbol(struct binary *binary, const char *name)
{
	struct elf_addr address;

	return binary_find_symbol(binary, name, &address, NULL) ? address.v : 0;
}

struct thread_local_access binary_thread_local(struct binary *binary, const char *name)
{
	GUARD_MAPPINGS(&binary->faulted);

	return is_intact(binary) ? thread_local_find(binary->file, name)
	                         : (struct thread_local_access){0};
}

struct elf_range binary_segment(const struct binary *binary, uint32_t type)
{
	const GElf_Phdr *segment = elf_file_segment(binary->file, type);

	if (!segment)
		return (struct elf_range){0};
	return (struct elf_range){segment->p_vaddr, segment->p_vaddr + segment->p_memsz};
}

struct elf_range binary_section(struct binary *binary, const char *name)
{
	struct elf_section section;
	GUARD_MAPPINGS(&binary->faulted);

	if (!is_intact(binary) || !elf_file_section(binary->file, name, &section))
		return (struct elf_range){0};
	return (struct elf_range){section.header.sh_addr,
	                          section.header.sh_addr + section.header.sh_size};
}

struct elf_addr binary_search(struct binary *binary, const char *section, const void *bytes,
                              size_t size)
{
	struct elf_range data = binary_section(binary, section);
	char block[16 * KIB];

	/* Read, not mapped: it may be many megabytes, which would count as resident memory. */
	for (uint64_t at = data.start; at < data.end; at += sizeof(block) - size) {
		size_t length = MIN(sizeof(block), data.end - at);
		if (!binary_read(binary, (struct elf_addr){at}, block, length))
			break;
		const char *found = memmem(block, length, bytes, size);
		if (found)
			return (struct elf_addr){at + (found - block)};
	}
	return (struct elf_addr){0};
}

struct elf_addr binary_function_start(struct binary *binary, struct elf_addr at)
{
	struct elf_addr start = {0};
	GUARD_MAPPINGS(&binary->faulted);

	if (is_intact(binary))
		cfi_function_start(cfi_of(binary), at, &start);
	return start;
}

struct callees binary_callees(struct binary *binary, struct elf_addr function)
{
	GUARD_MAPPINGS(&binary->faulted);

	if (!is_intact(binary))
		return (struct callees){0};
	return callees_find(binary->file, cfi_of(binary), function);
}

bool binary_find_symbol(struct binary *binary, const char *name, struct elf_addr *ret,
                        uint64_t *ret_size)
{
	GUARD_MAPPINGS(&binary->faulted);

	return is_intact(binary) && names_find_symbol(names_of(binary), name, ret, ret_size) &&
	       !binary->faulted;
}

bool binary_find_export(struct binary *binary, const char *name, struct elf_addr *ret)
{
	GUARD_MAPPINGS(&binary->faulted);

	return is_intact(binary) && names_find_export(names_of(binary), name, ret) &&
	       !binary->faulted;
}

void binary_find_returns(struct binary *binary, const struct elf_addr *entries, size_t count,
                         struct returns *ret)
{
	GUARD_MAPPINGS(&binary->faulted);

	if (is_intact(binary))
		returns_find(binary->file, cfi_of(binary), entries, count, ret);
	if (!is_intact(binary)) {
		ret->exits.count = 0;
		ret->is_partial = true;
	}
}

void binary_go_returns(struct binary *binary, struct elf_addr entry, struct returns *ret)
{
	GUARD_MAPPINGS(&binary->faulted);

	go_add_returns(binary->file, go_of(binary), entry, &ret->exits);
	if (!is_intact(binary))
		ret->exits.count = 0;
}

struct elf_addr binary_go_call_start(struct binary *binary, struct elf_addr entry)
{
	GUARD_MAPPINGS(&binary->faulted);

	return go_call_start(binary->file, entry);
}

void binary_visit_functions(struct binary *binary, const struct debug_search *search,
                            function_visitor *visit, void *context)
{
	GUARD_MAPPINGS(&binary->faulted);

	if (is_intact(binary) && code_is_native(binary->file))
		names_visit(names_of(binary), go_of(binary), search, visit, context);
}

void binary_visit_usdt(struct binary *binary, usdt_visitor *visit, void *context)
{
	GUARD_MAPPINGS(&binary->faulted);

	if (is_intact(binary))
		usdt_visit(binary->file, visit, context);
}

size_t binary_memory(const struct binary *binary)
{
	return cfi_memory(binary->cfi) + names_memory(binary->names);
}

void binary_drop_tables(struct binary *binary)
{
	cfi_destroy(TAKE(binary->cfi));
	if (binary->names)
		binary->to_close = TAKE(binary->names->debug_file);
	elf_file_release_pages(binary->to_close);
	names_destroy(TAKE(binary->names));
}

void binary_release_pages(struct binary *binary)
{
	if (!binary->touched)
		return;
	binary->touched = false;
	elf_file_release_pages(binary->file);
	if (binary->names) {
		elf_file_release_pages(binary->names->debug_file);
		elf_file_release_pages(binary->names->packed);
	}
}
