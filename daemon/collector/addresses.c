#include "collector/addresses.h"

#include "base/text.h"
#include "collector/generated.h"
#include "collector/interpreters.h"
#include "collector/moved.h"
#include "process/moved_code.h"

static struct frame unread_frame(struct profile *profile, const struct mapping *mapping,
                                 struct proc_addr at, enum gap_reason gap)
{
	struct file_offset offset = mapping_offset(mapping, at);
	char name[NAME_MAX + 32];

	name_file_offset(name, sizeof(name), mapping->file, offset);
	return (struct frame){
		.address = offset.v,
		.name = profile_add_string(profile, name),
		.module = profile_add_module(profile, mapping->file->path, ""),
		.kind = FRAME_NATIVE,
		.gap = gap,
	};
}

static const struct cached_address *unread_address(struct stack_table *stacks,
                                                   const struct mapping *mapping,
                                                   struct proc_addr at, enum gap_reason gap)
{
	struct address_key key = {mapping_offset(mapping, at).v, mapping->file->serial,
	                          ADDRESS_IN_UNREAD_FILE, gap};
	const struct cached_address *cached = stack_table_find(stacks, key);

	if (cached)
		return cached;
	struct frame frame = unread_frame(stacks->profile, mapping, at, gap);
	return stack_table_add(stacks, key, (struct unwind_rule){UNWIND_UNREADABLE}, &frame);
}

static struct frame unknown_frame(struct profile *profile, enum frame_kind kind,
                                  enum gap_reason gap)
{
	return (struct frame){
		.name = profile_add_string(profile, gap_marker(gap)), .kind = kind, .gap = gap};
}

static const struct cached_address *unmapped_address(struct stack_table *stacks)
{
	struct address_key key = {.owner = ADDRESS_IN_PROCESS};
	struct frame frame = unknown_frame(stacks->profile, FRAME_NATIVE, GAP_NO_MAPPING);

	return stack_table_add(stacks, key, (struct unwind_rule){UNWIND_UNMAPPED}, &frame);
}

/* mremap leaves no record, so an address outside every mapping has the maps read again. */
static const struct mapping *find_mapping(struct resolver_input *input, struct proc_addr at,
                                          struct pending_lookup *ret_pending)
{
	const struct process *process = input->process;
	const struct mapping *mapping = space_find(input->space, at);

	if (mapping)
		return mapping;
	if (process->maps_read_at >= input->sample.time)
		return space_find(process->space, at);
	if (!process->is_gone && input->sample.time > process->maps_read_at + process->maps_pause)
		*ret_pending = maps_lookup(input);
	return NULL;
}

struct pending_lookup program_lookup(struct resolver_input *input)
{
	struct process *process = input->process;
	const struct mapping *mapping =
		process->program_at.v ? space_find(input->space, process->program_at) : NULL;

	if (mapping && mapping->file && file_is_unchecked(mapping, input->sample.time))
		return file_lookup(mapping);
	/* Open a 32-bit vDSO now too: it can only be copied from a live process. */
	for (size_t i = 0;
	     mapping && input->sample.user.is_32_bit && i < input->space->mappings.count; i++) {
		const struct mapping *each = &input->space->mappings.items[i];
		if (each->file && text_equal(each->file->path, "[vdso]") &&
		    file_is_unchecked(each, input->sample.time))
			return file_lookup(each);
	}
	process->program_at.v = 0;
	return (struct pending_lookup){0};
}

uint32_t find_program_frame(struct collector *collector, const struct resolver_input *input,
                            struct pending_lookup *ret_pending)
{
	struct profile *profile = collector->stacks.profile;
	const struct mapping *mapping = process_program_mapping(input->process, input->space);

	if (!mapping)
		return 0;
	if (file_is_unchecked(mapping, input->sample.time)) {
		*ret_pending = file_lookup(mapping);
		return 0;
	}
	struct image *image = file_image(mapping->file);
	bool is_known = image && input->sample.time >= image->valid_from;
	return profile_add_frame(
		profile, &(struct frame){.name = profile_add_string(profile, input->process->exe),
	                                 .module = profile_add_module(
						 profile, mapping->file->path,
						 is_known ? binary_build_id(image->binary) : ""),
	                                 .kind = FRAME_MARKER});
}

/* If `at` is in a verified copy of a file's code, gives a mapping of that file that covers it. */
static bool find_original(const struct resolver_input *input, const struct mapping *mapping,
                          struct proc_addr at, struct mapping *ret,
                          struct pending_lookup *ret_pending)
{
	const struct moved_code *moved = mapping->moved;
	struct file_offset offset;
	enum comparison comparison = moved_code_find(moved, at, &offset);

	*ret = moved->anchor;
	if (comparison == CODE_IS_EQUAL)
		ret->offset.v = offset.v - (at.v - ret->start.v);
	if (comparison != CODE_NOT_COMPARED || moved->unreadable_at >= input->sample.time)
		return comparison == CODE_IS_EQUAL;
	if (file_is_unchecked(ret, input->sample.time))
		*ret_pending = file_lookup(ret);
	else if (file_image(ret->file))
		*ret_pending = comparison_lookup(mapping, at);
	return false;
}

static const struct cached_address *image_address(struct stack_table *stacks,
                                                  struct address_key key, bool checks_call)
{
	const struct cached_address *cached = stack_table_find(stacks, key);

	if (!checks_call)
		return cached ?: stack_table_derive(stacks, key);
	if (cached &&
	    address_cache_rule(&stacks->addresses, cached->rule)->flags & RULE_CALL_UNCHECKED)
		return NULL;
	return cached;
}

const struct cached_address *find_user_address(struct collector *collector,
                                               struct resolver_input *input,
                                               const struct walk_frame *walked, bool checks_call,
                                               struct pending_lookup *ret_pending)
{
	struct proc_addr at = walked->at;
	struct stack_table *stacks = &collector->stacks;
	const struct mapping *mapping = find_mapping(input, at, ret_pending);
	int64_t time = input->sample.time;

	if (!mapping)
		return ret_pending->perform ? NULL : unmapped_address(stacks);
	struct mapping original;
	if (mapping->moved && find_original(input, mapping, at, &original, ret_pending))
		mapping = &original;
	else if (mapping->moved && ret_pending->perform)
		return NULL;
	if (mapping->file && file_is_unchecked(mapping, time)) {
		*ret_pending = file_lookup(mapping);
		return NULL;
	}
	if (!mapping->file || mapping->file->holds_jit_code) {
		moves_stop_seeking(input->process);
		const struct cached_address *passed =
			interpreters_pass_compiled(collector, input, mapping, walked, ret_pending);
		if (ret_pending->perform)
			return NULL;
		return passed ?: find_generated_address(collector, input, walked, ret_pending);
	}

	struct image *image = mapping->file->image;
	if (!image || time < image->valid_from)
		return unread_address(stacks, mapping, at,
		                      image ? GAP_FILE_CHANGED : GAP_FILE_UNREADABLE);
	image->last_used = MAX(image->last_used, time);
	if (image->labels.kind)
		input->process->label_source = image->labels;
	if (mapping == space_find(input->space, at))
		input->last_code =
			(struct last_code){mapping->start.v, mapping->end.v - mapping->start.v,
		                           mapping->offset.v, image->serial};
	struct address_key key = {mapping_offset(mapping, at).v, image->serial, ADDRESS_IN_IMAGE};
	const struct cached_address *cached = image_address(stacks, key, checks_call);
	if (!cached) {
		*ret_pending = address_lookup(mapping, at, checks_call);
		return NULL;
	}
	if (cached->code.role && cached->code.role != ROLE_CALL && image->interpreter &&
	    (!input->sample.snapshot_size || !input->process->interpreter.runtime))
		*ret_pending = interpreters_notice(collector, input, mapping);
	if (ret_pending->perform)
		return NULL;
	if (cached->code.role == ROLE_EMBEDDED)
		return find_generated_address(collector, input, walked, ret_pending);
	if (cached->code.role == ROLE_ENGINE)
		generated_take_advice(collector, input, ret_pending);
	return ret_pending->perform ? NULL : cached;
}

bool leaf_has_no_frame(const struct resolver_input *input, const struct cached_address *cached)
{
	if (cached->code.role != ROLE_STUB)
		return false;
	struct proc_addr caller = {runtime_frameless_return(&input->sample.user)};
	return space_find(input->space, caller);
}

uint32_t late_user_frame(struct collector *collector, const struct resolver_input *input,
                         struct proc_addr at)
{
	struct profile *profile = collector->stacks.profile;
	const struct mapping *mapping = space_find(input->space, at);
	struct frame frame = mapping && mapping->file
	                             ? unread_frame(profile, mapping, at, GAP_NAME_LATE)
	                             : unknown_frame(profile, FRAME_NATIVE, GAP_NAME_LATE);

	return profile_add_frame(profile, &frame);
}

uint32_t unnamed_kernel_frame(struct collector *collector, enum gap_reason gap)
{
	struct profile *profile = collector->stacks.profile;
	struct frame frame = unknown_frame(profile, FRAME_KERNEL, gap);

	if (gap == GAP_KERNEL_HIDDEN)
		frame.name = profile_add_string(profile, "[kernel]");
	frame.module = profile_add_module(profile, "[kernel]", "");
	return profile_add_frame(profile, &frame);
}

static uint32_t add_kernel_address(struct collector *collector, struct address_key key)
{
	struct stack_table *stacks = &collector->stacks;
	struct kernel_name name;

	if (!kernel_symbols_find(&collector->kernel, key.place, &name))
		return unnamed_kernel_frame(collector, GAP_NO_MAPPING);
	struct frame frame = {
		.name = profile_add_string(stacks->profile, name.function),
		.module = profile_add_module(stacks->profile, name.module, ""),
		.kind = FRAME_KERNEL,
	};
	return stack_table_add(stacks, key, (struct unwind_rule){0}, &frame)->frame;
}

static struct address_key core_key(uint64_t address)
{
	return (struct address_key){address, 0, ADDRESS_IN_KERNEL};
}

/* A function's addresses all have the same frame, so its name is unpacked only for the first. */
static uint32_t find_core_frame(struct collector *collector, uint64_t address)
{
	struct address_cache *addresses = &collector->stacks.addresses;
	const struct cached_address *cached = address_cache_find(addresses, core_key(address));

	if (cached)
		return cached->frame;
	struct address_key start =
		core_key(kallsyms_function_start(collector->kernel.table, address));
	cached = address_cache_find(addresses, start);
	uint32_t frame = cached ? cached->frame : add_kernel_address(collector, start);
	return address_cache_add(addresses, core_key(address), (struct unwind_rule){0}, frame)
	        ->frame;
}

void prefetch_kernel_frame(const struct collector *collector, uint64_t address)
{
	address_cache_prefetch(&collector->stacks.addresses, core_key(address));
}

uint32_t find_kernel_frame(struct collector *collector, int64_t time, uint64_t address,
                           struct pending_lookup *ret_pending)
{
	const struct kernel_symbols *kernel = &collector->kernel;

	if (kernel->table && kallsyms_is_core(kernel->table, address))
		return find_core_frame(collector, address);
	if (kernel_symbols_are_stale(kernel, address, time)) {
		*ret_pending = kernel_symbols_lookup(collector);
		return 0;
	}
	if (kallsyms_count(kernel->table) == 0)
		return unnamed_kernel_frame(collector, GAP_KERNEL_HIDDEN);

	struct address_key key = {address, kernel->generation, ADDRESS_IN_KERNEL};
	const struct cached_address *cached = stack_table_find(&collector->stacks, key);
	if (cached)
		return cached->frame;
	/* Check the modules first: a new one's code would be named after the symbol below it. */
	if (kernel->checked_at < time) {
		*ret_pending = kernel_symbols_lookup(collector);
		return 0;
	}
	return add_kernel_address(collector, key);
}
