#include "runtime/dotnet/managed_code.h"

#include "base/memory.h"

#define MAP_LEVELS 5
#define TOP_LEVEL_SHIFT 49
#define MOST_FRAGMENTS 64
#define LAST_STUB_KIND 0x10
#define MOST_HANDLERS 256
#define MOST_PROBES 64
#define LONGEST_METHOD MIB
#define FIRST_WITH_POINTERS 10 /* The first .NET whose code heap map holds pointers. */
#define BYTES_IN_NIBBLE 32
#define NIBBLES_IN_WORD 8

struct range_fragment {
	uint64_t next, start, end, section;
};

struct range_section {
	uint64_t start, end;
	uint32_t flags, padding;
	uint64_t manager, module, heap;
};

enum {
	SECTION_COLLECTIBLE = 1,
	SECTION_CODE_HEAP = 2,
	SECTION_STUBS = 4
};

struct code_header {
	uint64_t debug_info, handlers, roots, method;
	uint32_t function_count;
} __attribute__((packed));

enum {
	HEAP_BASE = 32,
	HEAP_MAP = 40,
	PRECOMPILED_COMPOSITE = 40,
	PRECOMPILED_FUNCTIONS = 80,
	PRECOMPILED_COUNT = 88,
	BUCKET_SIZE = 64,
	BUCKET_KEYS = 4,
};

/* A radix tree, indexed by one byte of the address at each level. A link's low bit is a flag. */
static bool find_section(struct vm_memory *vm, uint64_t link, uint64_t at,
                         struct range_section *ret)
{
	for (int level = 0; level < MAP_LEVELS && link; level++)
		link = vm_u64(vm, link + 8 * (at >> (TOP_LEVEL_SHIFT - 8 * level) & 255)) &
		       ~UINT64_C(1);
	for (int i = 0; link && i < MOST_FRAGMENTS; i++) {
		struct range_fragment fragment;
		vm_read(vm, link, &fragment, sizeof(fragment));
		if (at >= fragment.start && at < fragment.end) {
			vm_read(vm, fragment.section, ret, sizeof(*ret));
			return !vm->failed;
		}
		link = fragment.next & ~UINT64_C(1);
	}
	return false;
}

/*
 * Finds the start of the method at `offset`, or -1. The map has a nibble for each 32 bytes of heap,
 * which says where in them a method begins, if any. From .NET 10, a map word whose whole range lies
 * in one method holds that method's start instead.
 */
static int64_t find_start(struct vm_memory *vm, uint64_t map, uint32_t offset, bool has_pointers)
{
	for (int64_t nibble = (int64_t)(offset / BYTES_IN_NIBBLE);
	     nibble >= 0 && offset - nibble * BYTES_IN_NIBBLE < (int64_t)LONGEST_METHOD &&
	     !vm->failed;
	     nibble--) {
		uint32_t word = vm_u32(vm, map + 4 * (nibble / NIBBLES_IN_WORD));
		if (has_pointers && (word & 15) > 8)
			return (int64_t)(word & ~15U) + 4 * (int64_t)((word & 15) - 9);
		int64_t value = word >> (28 - 4 * (nibble % NIBBLES_IN_WORD)) & 15;
		int64_t start = nibble * BYTES_IN_NIBBLE + 4 * (value - 1);
		if (value && start <= offset)
			return start;
	}
	return -1;
}

static bool find_compiled(struct vm_memory *vm, uint64_t heap, uint64_t at, bool has_pointers,
                          struct managed_code *ret)
{
	struct code_header header;

	uint64_t mapped = vm_u64(vm, heap + HEAP_BASE);
	int64_t start = find_start(vm, vm_u64(vm, heap + HEAP_MAP), at - mapped, has_pointers);
	if (start < 0)
		return false;
	ret->start = mapped + start;
	uint64_t address = vm_u64(vm, ret->start - 8);
	if (address <= LAST_STUB_KIND)
		return !vm->failed;
	vm_read(vm, address, &header, sizeof(header));
	ret->method = header.method;
	ret->debug_info = header.debug_info;
	ret->base = ret->start - vm_u32(vm, address + sizeof(header));
	return runtime_function_find(vm, address + sizeof(header), header.function_count,
	                             at - ret->base, &ret->function) >= 0;
}

/*
 * Looks in a hash table that uses double hashing. The first bucket holds the number of buckets, and
 * a value is a pointer shifted right by one bit.
 */
static uint64_t method_entered_at(struct vm_memory *vm, uint64_t buckets, uint64_t key)
{
	uint32_t count = vm_u32(vm, buckets), hash = key >> 2;

	for (uint32_t i = 0; count > 1 && i < MIN(count, MOST_PROBES); i++) {
		uint64_t bucket[2][BUCKET_KEYS];
		vm_read(vm, buckets + BUCKET_SIZE * (1 + (uint64_t)(hash % count)), bucket,
		        sizeof(bucket));
		for (size_t slot = 0; slot < BUCKET_KEYS; slot++)
			if (bucket[0][slot] == key)
				return bucket[1][slot] << 1;
		if (!(bucket[1][0] >> 63))
			break;
		hash += 1 + ((uint32_t)(key >> 5) + 1) % (count - 1);
	}
	return 0;
}

/*
 * An exception handler has its own entry in the function table, after its method's. Only the method
 * is in the hash table, so search backwards for it.
 */
static void find_precompiled(struct vm_memory *vm, const struct dotnet_layout *layout,
                             uint64_t module, uint64_t at, struct managed_code *ret)
{
	uint64_t own = vm_u64(vm, module + layout->module_precompiled);
	uint64_t table = vm_u64(vm, own + PRECOMPILED_FUNCTIONS);
	uint64_t buckets =
		vm_u64(vm, vm_u64(vm, own + PRECOMPILED_COMPOSITE) + layout->precompiled_methods);
	int64_t index = runtime_function_find(vm, table, vm_u32(vm, own + PRECOMPILED_COUNT),
	                                      at - ret->base, &ret->function);

	for (int i = 0; i <= MIN(index, MOST_HANDLERS) && !ret->method && !vm->failed; i++) {
		ret->number = index - i;
		ret->start = ret->base + vm_u32(vm, table + ret->number * sizeof(ret->function));
		ret->method = method_entered_at(vm, buckets, ret->start);
	}
}

bool managed_code_find(struct vm_memory *vm, const struct interpreter_layout *layout, uint64_t map,
                       uint64_t at, struct managed_code *ret)
{
	struct range_section section;

	*ret = (struct managed_code){0};
	if (!find_section(vm, map, at, &section))
		return false;
	ret->is_collectible = section.flags & SECTION_COLLECTIBLE;
	ret->start = ret->base = section.start;
	if (section.flags & SECTION_CODE_HEAP)
		return find_compiled(vm, section.heap, at, layout->version >= FIRST_WITH_POINTERS,
		                     ret);
	if (!(section.flags & SECTION_STUBS))
		find_precompiled(vm, (const void *)layout->own, section.module, at, ret);
	return !vm->failed;
}
