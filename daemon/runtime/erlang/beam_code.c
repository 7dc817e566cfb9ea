#include "runtime/erlang/beam_code.h"

#include "base/text.h"
#include "runtime/releases.h"

#define MOST_VARIABLES (4 * MIB)
#define MOST_MODULES 65536
#define MOST_SHARED_CODE (256 * KIB)
#define ATOM_TAG 0x0b
#define ATOM_TAG_BITS 6
#define ATOMS_IN_SEGMENT 1024
#define LONGEST_ATOM 1024
#define FIRST_WITH_BINARY_ATOMS 28
#define LINE_BITS 24
#define NEWEST_RELEASE 29
/* The table of functions ends a module's header, whose size differs between releases. */
#define SHORTEST_HEADER 88
#define LONGEST_HEADER 256

static const struct erlang_layout releases[] = {
#include "runtime/erlang/erlang_releases.h"
};

struct range_list {
	uint64_t ranges, count, capacity, last_found;
};

struct function_name {
	uint64_t module, function, arity;
};

struct atom {
	char text[LONGEST_ATOM];
};

const struct erlang_layout *beam_layout_of(unsigned release)
{
	return release <= NEWEST_RELEASE ? FIND_RELEASE(releases, sizeof(uint64_t), release) : NULL;
}

static bool is_atom(uint64_t term)
{
	return term % (1 << ATOM_TAG_BITS) == ATOM_TAG;
}

static struct atom read_atom(const struct beam *beam, struct vm_memory *vm, uint64_t term)
{
	uint64_t index = term >> ATOM_TAG_BITS;
	uint64_t segment = vm_u64(vm, vm_u64(vm, beam->atoms) + 8 * (index / ATOMS_IN_SEGMENT));
	uint64_t entry = vm_u64(vm, segment + 8 * (index % ATOMS_IN_SEGMENT));
	uint64_t text = vm_u64(vm, entry + beam->at->atom_text);
	struct atom atom = {""};

	if (beam->release >= FIRST_WITH_BINARY_ATOMS)
		text = (text & ~UINT64_C(7)) + beam->at->binary_data;
	vm_read(vm, text, atom.text,
	        MIN(vm_u16(vm, entry + beam->at->atom_length), sizeof(atom.text) - 1));
	return atom;
}

static bool is_range_list(const struct range_list *list)
{
	return list->count && list->count <= list->capacity && list->capacity <= MOST_MODULES &&
	       list->last_found - list->ranges <= list->count * sizeof(struct module_range) &&
	       list->ranges > MOST_MODULES;
}

void beam_find_tables(struct beam *beam, const struct process_memory *memory,
                      struct module_range variables, uint64_t atoms_title)
{
	size_t count = MIN(variables.end - variables.start, MOST_VARIABLES) / 8;
	AUTO_FREE uint64_t *words = allocate(count + 1, sizeof(*words));
	struct range_list lists[CODE_INDEXES];

	if (!memory_read(memory, variables.start, words, 8 * count))
		return;
	for (size_t i = 0; i < count; i++) {
		if (words[i] == atoms_title)
			beam->atoms = variables.start + 8 * i + beam->at->table_segments -
			              beam->at->table_title;
		if (8 * (count - i) < sizeof(lists) || words[i + 1] - 1 >= MOST_MODULES)
			continue;
		memcpy(lists, words + i, sizeof(lists));
		if (is_range_list(&lists[0]) && is_range_list(&lists[1]) &&
		    is_range_list(&lists[2]))
			beam->range_lists = variables.start + 8 * i;
	}
	struct vm_memory vm = {*memory};
	if (!text_equal(read_atom(beam, &vm, ATOM_TAG).text, "false"))
		beam->range_lists = 0;
}

/* A purged module keeps its place for a while, with a size of 0. */
bool beam_read_ranges(struct beam *beam, const struct process_memory *memory)
{
	struct range_list lists[CODE_INDEXES];
	bool has_changed = false, has_purged = false;

	if (!memory_read(memory, beam->range_lists, lists, sizeof(lists)))
		return false;
	for (size_t index = 0; index < CODE_INDEXES; index++) {
		size_t count = MIN(lists[index].count, MOST_MODULES);
		AUTO_FREE struct module_range *ranges = allocate(count + 1, sizeof(*ranges));
		__auto_type known = &beam->ranges[index];
		if (!memory_read(memory, lists[index].ranges, ranges, count * sizeof(*ranges)))
			continue;
		has_changed |= known->items &&
		               (count != known->count ||
		                memcmp(ranges, known->items, count * sizeof(*ranges)) != 0);
		for (size_t i = 0; i < count; i++)
			has_purged |= ranges[i].start == ranges[i].end;
		free(known->items);
		known->items = TAKE(ranges);
		known->count = known->capacity = count;
	}
	return has_changed && has_purged;
}

/* The last of `count` sorted addresses that is not above `at`, or -1. */
static int64_t search(struct vm_memory *vm, uint64_t table, uint64_t count, uint64_t at)
{
	uint64_t low = 0, high = count;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;
		if (vm_u64(vm, table + 8 * middle) <= at)
			low = middle + 1;
		else
			high = middle;
	}
	return (int64_t)low - 1;
}

/* Reads the name of the function that begins at `function`. */
static bool read_name(const struct beam *beam, struct vm_memory *vm, struct module_range module,
                      uint64_t function, struct function_name *ret)
{
	if (function - module.start >= module.end - module.start)
		return false;
	vm_read(vm, function + beam->at->function_name, ret, sizeof(*ret));
	return is_atom(ret->module) && is_atom(ret->function) && ret->arity <= UINT8_MAX;
}

static void find_line(const struct beam *beam, struct vm_memory *vm, uint64_t lines,
                      uint64_t function, uint64_t at, struct code_description *ret)
{
	uint64_t functions = lines + beam->at->lines_functions;
	uint64_t all = vm_u64(vm, functions);
	uint64_t own = vm_u64(vm, functions + 8 * function);
	uint64_t count = (vm_u64(vm, functions + 8 * function + 8) - own) / 8;
	uint64_t index = (own - all) / 8 + MAX(search(vm, own, count, at), 0);
	uint64_t places = vm_u64(vm, lines + beam->at->lines_places);
	uint32_t place = vm_u32(vm, lines + beam->at->lines_size) == 2
	                         ? vm_u16(vm, places + 2 * index)
	                         : vm_u32(vm, places + 4 * index);
	AUTO_BUFFER struct buffer file = {0};

	/* The file name is an Erlang list of character codes. */
	for (uint64_t list = vm_u64(vm, vm_u64(vm, lines) + 8 * (uint64_t)(place >> LINE_BITS));
	     list % 4 == 1 && file.size < LONGEST_ATOM;
	     list = vm_u64(vm, (list & ~UINT64_C(7)) + 8))
		buffer_utf8(&file, vm_u64(vm, list & ~UINT64_C(7)) >> 4 & 0xffff ?: '?');
	if (!count || !place || vm->failed)
		return;
	snprintf(ret->file, sizeof(ret->file), "%s", buffer_text(&file));
	ret->line = place % (1 << LINE_BITS);
}

static bool describe_in(const struct beam *beam, struct vm_memory *vm, struct module_range module,
                        uint64_t at, struct code_description *description,
                        struct beam_function *ret)
{
	uint64_t count = vm_u64(vm, module.start), table = module.start + SHORTEST_HEADER;
	struct function_name first, name;

	while (!read_name(beam, vm, module, vm_u64(vm, table), &first))
		if ((table += 8) > module.start + LONGEST_HEADER)
			return false;
	int64_t index = count < (module.end - module.start) / 8 ? search(vm, table, count, at) : -1;
	if (index < 0 ||
	    !read_name(beam, vm, module, vm_u64(vm, table + 8 * (uint64_t)index), &name))
		return false;
	/* An upgraded module keeps its name and may reuse an old address, so use its checksum. */
	uint64_t checksum = vm_u64(
		vm, vm_u64(vm, table - beam->at->header_functions + beam->at->header_checksum));
	*ret = (struct beam_function){module.start, mix(mix(first.module, checksum), module.end)};
	int length = snprintf(description->name, sizeof(description->name),
	                      "%.400s:", read_atom(beam, vm, name.module).text);
	snprintf(description->name + length, sizeof(description->name) - length, "%.400s/%u",
	         read_atom(beam, vm, name.function).text, (unsigned)name.arity);
	if (vm->failed)
		return false;
	if (vm_u64(vm, module.start + beam->at->header_lines))
		find_line(beam, vm, vm_u64(vm, module.start + beam->at->header_lines), index, at,
		          description);
	return true;
}

bool beam_is_shared_code(const struct beam *beam, uint64_t at)
{
	/* Shared code lies just below the first module, but later code areas may lie lower. */
	for (size_t i = 0; i < beam->ranges[0].count; i++)
		if (beam->ranges[0].items[i].end > at)
			return beam->ranges[0].items[i].start - at - 1 < MOST_SHARED_CODE &&
			       (i == 0 || at - beam->ranges[0].items[i - 1].end > MOST_SHARED_CODE);
	return false;
}

bool beam_is_normal_exit(const struct beam *beam, struct vm_memory *vm, uint64_t entry)
{
	struct function_name name;

	vm->failed = false;
	vm_read(vm, entry - sizeof(name), &name, sizeof(name));
	return is_atom(name.module) && is_atom(name.function) &&
	       text_equal(read_atom(beam, vm, name.function).text, "normal_exit");
}

static int compare_to_range(const void *key, const void *item)
{
	const struct module_range *range = item;
	uint64_t at = *(const uint64_t *)key;

	return at < range->start ? -1 : at >= range->end;
}

bool beam_describe(const struct beam *beam, struct vm_memory *vm, uint64_t at,
                   struct code_description *description, struct beam_function *ret)
{
	for (size_t index = 0; index < CODE_INDEXES; index++) {
		const struct module_range *module =
			beam->ranges[index].count
				? bsearch(&at, beam->ranges[index].items, beam->ranges[index].count,
		                          sizeof(*module), compare_to_range)
				: NULL;
		vm->failed = false;
		if (module && describe_in(beam, vm, *module, at, description, ret))
			return true;
	}
	return false;
}
