#include "runtime/hotspot/blob.h"

#include "base/memory.h"
#include "runtime/hotspot/unsigned5.h"

#define FREE_SEGMENT 0xff
#define MOST_HOPS 4096
#define LARGEST_FRAME (1 << 20)

static void add_heap(struct vm_memory *vm, const struct hotspot_layout *layout, uint64_t heap,
                     struct code_heaps *heaps)
{
	heaps->items[heaps->count++] = (struct code_heap){
		vm_u64(vm, heap + layout->heap_memory + layout->space_start),
		vm_u64(vm, heap + layout->heap_memory + layout->space_limit),
		vm_u64(vm, heap + layout->heap_segment_map + layout->space_start),
		vm_u32(vm, heap + layout->heap_segment_shift) % 32,
	};
}

void code_heaps_read(struct vm_memory *vm, const struct hotspot_layout *layout,
                     struct code_heaps *ret)
{
	ret->count = 0;
	if (layout->only_heap) {
		add_heap(vm, layout, vm_u64(vm, layout->only_heap), ret);
		return;
	}
	uint64_t array = vm_u64(vm, layout->heaps);
	uint32_t count = vm_u32(vm, array + layout->array_length);
	for (uint64_t i = 0; i < MIN(count, MOST_CODE_HEAPS); i++)
		add_heap(vm, layout, vm_u64(vm, vm_u64(vm, array + layout->array_items) + 8 * i),
		         ret);
}

const struct code_heap *code_heap_at(const struct code_heaps *heaps, uint64_t address)
{
	for (size_t i = 0; i < heaps->count; i++)
		if (address >= heaps->items[i].start && address < heaps->items[i].limit)
			return &heaps->items[i];
	return NULL;
}

/* Each byte of the segment map says how far to hop back towards the start of its block. */
static uint64_t find_block(struct vm_memory *vm, const struct code_heap *heap, uint64_t address)
{
	uint64_t segment = (address - heap->start) >> heap->segment_shift;

	/* Prefetch the preceding bytes: vm_memory reads ahead, but the hops go backwards. */
	vm_u8(vm, heap->segment_map + segment - MIN(segment, FREE_SEGMENT));
	for (unsigned hops = 0; hops < MOST_HOPS; hops++) {
		uint8_t hop = vm_u8(vm, heap->segment_map + segment);
		if (hop == FREE_SEGMENT || hop > segment)
			break;
		if (hop == 0)
			return heap->start + (segment << heap->segment_shift);
		segment -= hop;
	}
	return 0;
}

static struct blob_identity identify(struct vm_memory *vm, const struct hotspot_layout *layout,
                                     uint64_t start)
{
	if (!vm_u8(vm, start - layout->block_bytes + layout->block_is_used))
		return (struct blob_identity){0};
	bool is_nmethod = vm_u16(vm, start + layout->blob_header_size) == layout->nmethod_bytes;
	return (struct blob_identity){
		vm_u64(vm, start + layout->blob_name),
		vm_u32(vm, start + layout->blob_size),
		is_nmethod ? vm_u32(vm, start + layout->nmethod_compile_id) : 0,
	};
}

/* Some fields are addresses from JDK 9 to 22, and offsets from the blob in other versions. */
static uint64_t read_place(struct vm_memory *vm, const struct hotspot_layout *layout,
                           uint64_t start, uint64_t field)
{
	if (layout->version > 8 && !layout->nmethod_immutable_data)
		return vm_u64(vm, start + field);
	return start + vm_u32(vm, start + field);
}

/* JDK 23 moved the scopes out of the code cache, and 25 the metadata. */
static void find_tables(struct vm_memory *vm, const struct hotspot_layout *layout,
                        struct blob *blob)
{
	uint64_t start = blob->start;
	uint64_t pcs_end;

	if (layout->nmethod_immutable_data) {
		uint64_t data = vm_u64(vm, start + layout->nmethod_immutable_data);
		blob->pcs = data + vm_u32(vm, start + layout->nmethod_pcs);
		blob->scopes = pcs_end = data + vm_u32(vm, start + layout->nmethod_scopes);
	} else {
		blob->pcs = start + vm_u32(vm, start + layout->nmethod_pcs);
		blob->scopes = read_place(vm, layout, start, layout->nmethod_scopes);
		pcs_end = start + vm_u32(vm, start + layout->nmethod_dependencies);
	}
	blob->pc_count = (pcs_end - blob->pcs) / layout->pc_bytes;
	if (layout->blob_mutable_data)
		blob->metadata = vm_u64(vm, start + layout->blob_mutable_data) +
		                 vm_u32(vm, start + layout->blob_relocation_size);
	else if (layout->nmethod_immutable_data)
		blob->metadata = blob->code_end + vm_u16(vm, start + layout->nmethod_metadata);
	else
		blob->metadata = start + vm_u32(vm, start + layout->nmethod_metadata);
}

static void read_nmethod(struct vm_memory *vm, const struct hotspot_layout *layout,
                         struct blob *blob)
{
	uint64_t start = blob->start;

	find_tables(vm, layout, blob);
	blob->method = vm_u64(vm, start + layout->nmethod_method);
	blob->stubs = start + vm_u32(vm, start + layout->nmethod_stubs);
	if (!blob->pc_count)
		return;
	blob->original_pc_slot = (int32_t)vm_u32(vm, start + layout->nmethod_original_pc);
	blob->deopt_handlers[0] = read_place(vm, layout, start, layout->nmethod_deopt);
	if (layout->nmethod_handle_deopt)
		blob->deopt_handlers[1] =
			read_place(vm, layout, start, layout->nmethod_handle_deopt);
}

bool blob_find(struct vm_memory *vm, const struct hotspot_layout *layout,
               const struct code_heap *heap, uint64_t address, struct blob *ret)
{
	uint64_t block = find_block(vm, heap, address);
	uint64_t start = block + layout->block_bytes;

	if (!block)
		return false;
	*ret = (struct blob){start, .identity = identify(vm, layout, start)};
	ret->code = read_place(vm, layout, start, layout->blob_code);
	ret->code_end = start + vm_u32(vm, start + layout->blob_data);
	ret->has_oop_maps = vm_u64(vm, start + layout->blob_oop_maps);
	uint32_t words = vm_u32(vm, start + layout->blob_frame_size);
	ret->frame_size = words < LARGEST_FRAME / 8 ? (int32_t)words * 8 : 0;
	if (ret->identity.compile_id)
		read_nmethod(vm, layout, ret);
	return !vm->failed && address - start < ret->identity.size && address >= ret->code &&
	       address < ret->code_end;
}

bool blob_remains(struct vm_memory *vm, const struct hotspot_layout *layout, uint64_t start,
                  struct blob_identity identity)
{
	struct blob_identity now = identify(vm, layout, start);

	return !vm->failed && now.name == identity.name && now.size == identity.size &&
	       now.compile_id == identity.compile_id;
}

static uint64_t pc_address(struct vm_memory *vm, const struct hotspot_layout *layout,
                           const struct blob *blob, uint32_t index)
{
	return blob->code +
	       (int32_t)vm_u32(vm, blob->pcs + index * layout->pc_bytes + layout->pc_offset);
}

static uint32_t count_pcs_before(struct vm_memory *vm, const struct hotspot_layout *layout,
                                 const struct blob *blob, uint64_t address)
{
	uint32_t low = 0, high = blob->pc_count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		/* Prefetch the rest of the range once it fits in one read window. */
		if ((high - low) * layout->pc_bytes <= VM_WINDOW_SIZE)
			pc_address(vm, layout, blob, low);
		if (pc_address(vm, layout, blob, middle) < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uint64_t blob_previous_pc(struct vm_memory *vm, const struct hotspot_layout *layout,
                          const struct blob *blob, uint64_t address)
{
	uint32_t count = count_pcs_before(vm, layout, blob, address);
	uint64_t previous = count ? pc_address(vm, layout, blob, count - 1) : 0;

	return MAX(previous, blob->code);
}

struct pc_entry blob_next_pc(struct vm_memory *vm, const struct hotspot_layout *layout,
                             const struct blob *blob, uint64_t address)
{
	uint32_t index = count_pcs_before(vm, layout, blob, address);

	if (index == blob->pc_count)
		return (struct pc_entry){UINT64_MAX};
	return (struct pc_entry){
		pc_address(vm, layout, blob, index),
		vm_u32(vm, blob->pcs + index * layout->pc_bytes + layout->pc_scope)};
}

struct scope blob_scope(struct vm_memory *vm, const struct hotspot_layout *layout,
                        const struct blob *blob, uint32_t scope)
{
	uint64_t at = blob->scopes + scope;
	uint32_t caller = vm_unsigned5(vm, &at, layout->version);
	uint64_t method_number = vm_unsigned5(vm, &at, layout->version);
	uint32_t index = vm_unsigned5(vm, &at, layout->version);

	/* A caller is written before its callee, and both numbers count from 1. */
	vm->failed |= caller >= scope || method_number == 0;
	return (struct scope){vm_u64(vm, blob->metadata + 8 * (method_number - 1)),
	                      (int32_t)(index - 1), caller};
}
