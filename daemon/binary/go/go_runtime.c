#include "binary/go/go_runtime.h"

#include "base/text.h"
#include "binary/code/code.h"
#include "binary/elf/thread_local.h"

#define LONGEST_FUNCTION (8 * KIB)
#define LONGEST_STACK_CHECK 4 /* Instructions. */
#define MOST_FIELDS 128
#define LARGEST_GC_CONTROLLER 768
#define BUILD_INFO_HEADER 32

/* Offsets in Go's type descriptor. */
#define TYPE_KIND 23
#define TYPE_ELEMENT 48 /* Of a pointer or an array. */
#define TYPE_FIELDS 56 /* Of a struct: a slice of a name, a type and an offset. */
#define KIND_STRUCT 25

struct field {
	uint64_t type, offset;
};

static uint64_t number_at(const struct elf_file *file, uint64_t address)
{
	struct cursor bytes = elf_file_from(file, address);

	return cursor_u64(&bytes);
}

/* Zeros if `type` is no struct, or has no such field. */
static struct field field_of(const struct elf_file *file, uint64_t type, const char *name)
{
	uint64_t count = number_at(file, type + TYPE_FIELDS + 8);
	size_t length = strlen(name);

	if ((number_at(file, type + TYPE_KIND) & 31) != KIND_STRUCT || count > MOST_FIELDS)
		return (struct field){0};
	for (uint64_t at = go_pointer_at(file, type + TYPE_FIELDS); count-- > 0; at += 24) {
		/* A name starts with a byte of flags, and then its length. */
		uint64_t text = go_pointer_at(file, at);
		if ((uint8_t)number_at(file, text + 1) == length &&
		    elf_file_holds(file, text + 2, name, length))
			return (struct field){go_pointer_at(file, at + 8),
			                      number_at(file, at + 16)};
	}
	return (struct field){0};
}

static uint64_t element_of(const struct elf_file *file, uint64_t type)
{
	return type ? go_pointer_at(file, type + TYPE_ELEMENT) : 0;
}

struct elf_addr go_body(const struct elf_file *file, struct elf_addr entry)
{
	struct code_step step = {.next = entry};

	for (int i = 0; i < LONGEST_STACK_CHECK && step.next.v && step.flow == FLOW_ONWARD; i++)
		step = code_step_at(file, step.next);
	return step.flow == FLOW_BRANCH ? step.next : entry;
}

struct references go_references(const struct elf_file *file, const struct go_table *table,
                                const char *function)
{
	struct elf_addr entry = go_table_named(table, function), end = entry;
	struct go_function found;

	while (entry.v && end.v - entry.v < LONGEST_FUNCTION && go_table_find(table, end, &found) &&
	       found.entry == entry.v)
		end.v += 4;
	return references_find(file, (struct elf_range){entry.v, end.v});
}

/* Finds the struct type that has `field`. `function` allocates one, so it refers to the type. */
static uint64_t find_type(const struct elf_file *file, const struct go_table *table,
                          const char *function, const char *field)
{
	struct references references = go_references(file, table, function);

	for (size_t i = 0; i < references.count; i++)
		if (field_of(file, references.addresses[i], field).type)
			return references.addresses[i];
	return 0;
}

static uint16_t find_release(const struct elf_file *file)
{
	struct elf_section section;
	char text[32];

	if (!elf_file_section(file, ".go.buildinfo", &section) ||
	    !copy_mapped_text(cursor_after(section.bytes, BUILD_INFO_HEADER + 1), text,
	                      sizeof(text)))
		return 0;
	const char *start = strstr(text, "go1.");
	return start ? strtoul(start + strlen("go1."), NULL, 10) : 0;
}

/* `g` is the first zero-initialised thread-local. Without PT_TLS, Go lays the block out itself. */
static int32_t find_goroutine_local(const struct elf_file *file)
{
	const GElf_Phdr *block = elf_file_segment(file, PT_TLS) ?: &(GElf_Phdr){.p_memsz = 8};

	return (int32_t)thread_local_offset(file, block, roundup(block->p_filesz, 8));
}

/* allocLarge() adds to this field of gcController, and next refers to gcController itself. */
static struct elf_addr find_total_alloc(const struct elf_file *file, const struct go_table *table)
{
	struct references references = go_references(file, table, "runtime.(*mcache).allocLarge");

	for (size_t i = 1; i < references.count; i++)
		if (references.addresses[i - 1] - references.addresses[i] < LARGEST_GC_CONTROLLER)
			return (struct elf_addr){references.addresses[i - 1]};
	return (struct elf_addr){0};
}

#define FIND(type, name) ret->type.name = field_of(file, type, #name).offset

bool go_runtime_find(const struct elf_file *file, const struct go_table *table,
                     struct go_runtime *ret)
{
	*ret = (struct go_runtime){0};
	if (!table->function_count || !code_is_native(file))
		return false;

	uint64_t g = find_type(file, table, "runtime.malg", "goid");
	uint64_t gobuf = field_of(file, g, "sched").type;
	uint64_t m = element_of(file, field_of(file, g, "m").type);
	uint64_t p = find_type(file, table, "runtime.procresize", "mcache");
	uint64_t mcache = element_of(file, field_of(file, p, "mcache").type);
	uint64_t mspan = element_of(file, element_of(file, field_of(file, mcache, "alloc").type));

	ret->release = find_release(file);
	ret->goroutine_local = find_goroutine_local(file);
	ret->total_alloc = find_total_alloc(file, table);
	FIND(g, m);
	FIND(g, sched);
	FIND(g, syscallsp);
	FIND(g, syscallpc);
	FIND(g, atomicstatus);
	FIND(g, goid);
	FIND(g, waitreason);
	FIND(g, startpc);
	FIND(g, labels);
	FIND(gobuf, pc);
	FIND(gobuf, lr);
	FIND(gobuf, bp);
	FIND(m, curg);
	FIND(mcache, alloc);
	FIND(mspan, allocCount);
	FIND(mspan, allocCountBeforeCache);
	FIND(mspan, elemsize);
	return true;
}
