#include "collector/sites.h"

#include "base/text.h"
#include "collector/generated.h"
#include "collector/interpreted.h"
#include "collector/moved.h"
#include "process/moved_code.h"
#include "runtime/runtime.h"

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

static const struct site *unread_site(struct tally *tally, const struct mapping *mapping,
                                      struct proc_addr at, enum gap_reason gap)
{
	struct site_key key = {mapping_offset(mapping, at).v, mapping->file->serial,
	                       SITE_IN_UNREAD_FILE, gap};
	const struct site *site = tally_find_site(tally, key);

	if (site)
		return site;
	struct frame frame = unread_frame(tally->profile, mapping, at, gap);
	return tally_add_site(tally, key, (struct unwind_rule){UNWIND_UNREADABLE}, &frame);
}

static struct frame unknown_frame(struct profile *profile, enum frame_kind kind,
                                  enum gap_reason gap)
{
	return (struct frame){
		.name = profile_add_string(profile, gap_marker(gap)), .kind = kind, .gap = gap};
}

static const struct site *unmapped_site(struct tally *tally)
{
	struct site_key key = {.owner = SITE_IN_PROCESS};
	struct frame frame = unknown_frame(tally->profile, FRAME_NATIVE, GAP_NO_MAPPING);

	return tally_add_site(tally, key, (struct unwind_rule){UNWIND_UNMAPPED}, &frame);
}

/* mremap leaves no record, so an address outside every mapping earns another look at /proc. */
static const struct mapping *find_mapping(struct subject *subject, struct proc_addr at,
                                          struct need *ret_need)
{
	const struct process *process = subject->process;
	const struct mapping *mapping = space_find(subject->space, at);

	if (mapping)
		return mapping;
	if (process->maps_read_at >= subject->sample.time)
		return space_find(process->space, at);
	if (!process->is_gone && subject->sample.time > process->maps_read_at + process->maps_pause)
		*ret_need = need_maps(subject);
	return NULL;
}

static bool file_needs_a_look(const struct mapping *mapping, int64_t time)
{
	const struct mapped_file *file = mapping->file;

	if (file->checked_at < mapping->born)
		return true;
	if (file->image)
		return !file->image->binary;
	/* The process that was asked before may have been gone, where this one is not. */
	return !file->holds_jit_code && file->checked_at < time;
}

struct need need_program(struct subject *subject)
{
	struct process *process = subject->process;
	const struct mapping *mapping =
		process->program_at.v ? space_find(subject->space, process->program_at) : NULL;

	if (mapping && mapping->file && file_needs_a_look(mapping, subject->sample.time))
		return need_file(mapping);
	/* Only a living 32-bit process can show its vDSO. */
	for (size_t i = 0;
	     mapping && subject->sample.user.is_32_bit && i < subject->space->mappings.count; i++) {
		const struct mapping *each = &subject->space->mappings.items[i];
		if (each->file && text_equal(each->file->path, "[vdso]") &&
		    file_needs_a_look(each, subject->sample.time))
			return need_file(each);
	}
	process->program_at.v = 0;
	return (struct need){0};
}

/* For a true copy of a file's code, a mapping of that file which gives the offset of `at`. */
static bool find_original(const struct subject *subject, const struct mapping *mapping,
                          struct proc_addr at, struct mapping *ret, struct need *ret_need)
{
	const struct moved_code *moved = mapping->moved;
	struct file_offset offset;
	enum comparison comparison = moved_code_find(moved, at, &offset);

	*ret = moved->anchor;
	if (comparison == CODE_IS_EQUAL)
		ret->offset.v = offset.v - (at.v - ret->start.v);
	if (comparison != CODE_NOT_COMPARED || moved->unreadable_at >= subject->sample.time)
		return comparison == CODE_IS_EQUAL;
	if (file_needs_a_look(ret, subject->sample.time))
		*ret_need = need_file(ret);
	else if (file_image(ret->file))
		*ret_need = need_comparison(mapping, at);
	return false;
}

static const struct site *image_site(struct tally *tally, struct site_key key, bool checks_call)
{
	const struct site *site = tally_find_site(tally, key);

	if (!checks_call)
		return site ?: tally_derive_site(tally, key);
	if (site && site_table_rule(&tally->sites, site->rule)->flags & RULE_CALL_UNCHECKED)
		return NULL;
	return site;
}

const struct site *find_user_site(struct collector *collector, struct subject *subject,
                                  struct proc_addr at, bool checks_call, struct need *ret_need)
{
	struct tally *tally = &collector->tally;
	const struct mapping *mapping = find_mapping(subject, at, ret_need);
	int64_t time = subject->sample.time;

	if (!mapping)
		return ret_need->fulfil ? NULL : unmapped_site(tally);
	struct mapping original;
	if (mapping->moved && find_original(subject, mapping, at, &original, ret_need))
		mapping = &original;
	else if (mapping->moved && ret_need->fulfil)
		return NULL;
	if (mapping->file && file_needs_a_look(mapping, time)) {
		*ret_need = need_file(mapping);
		return NULL;
	}
	if (!mapping->file || mapping->file->holds_jit_code) {
		moves_stop_seeking(subject->process);
		return find_generated_site(collector, subject, at, ret_need);
	}

	struct image *image = mapping->file->image;
	if (!image || time < image->valid_from)
		return unread_site(tally, mapping, at,
		                   image ? GAP_FILE_CHANGED : GAP_FILE_UNREADABLE);
	image->last_used = MAX(image->last_used, time);
	struct site_key key = {mapping_offset(mapping, at).v, image->serial, SITE_IN_IMAGE};
	const struct site *site = image_site(tally, key, checks_call);
	if (!site)
		*ret_need = need_site(mapping, at, checks_call);
	else if (site->role == ROLE_EMBEDDED)
		return find_generated_site(collector, subject, at, ret_need);
	else if (site->role == ROLE_ENGINE)
		generated_take_advice(collector, subject, ret_need);
	else if (site->role == ROLE_INTERPRETER && !subject->sample.python_size)
		interpreted_notice(collector, subject, image->python_version);
	return ret_need->fulfil ? NULL : site;
}

bool leaf_has_no_frame(const struct subject *subject, const struct site *site)
{
	if (site->role != ROLE_STUB)
		return false;
	struct proc_addr caller = {runtime_frameless_return(&subject->sample.user)};
	return space_find(subject->space, caller);
}

uint32_t late_user_frame(struct collector *collector, const struct subject *subject,
                         struct proc_addr at)
{
	struct profile *profile = collector->tally.profile;
	const struct mapping *mapping = space_find(subject->space, at);
	struct frame frame = mapping && mapping->file
	                             ? unread_frame(profile, mapping, at, GAP_NAME_LATE)
	                             : unknown_frame(profile, FRAME_NATIVE, GAP_NAME_LATE);

	return profile_add_frame(profile, &frame);
}

uint32_t unnamed_kernel_frame(struct collector *collector, enum gap_reason gap)
{
	struct profile *profile = collector->tally.profile;
	struct frame frame = unknown_frame(profile, FRAME_KERNEL, gap);

	if (gap == GAP_KERNEL_HIDDEN)
		frame.name = profile_add_string(profile, "[kernel]");
	frame.module = profile_add_module(profile, "[kernel]", "");
	return profile_add_frame(profile, &frame);
}

static uint32_t add_kernel_site(struct collector *collector, struct site_key key)
{
	struct tally *tally = &collector->tally;
	struct kernel_name name;

	if (!kernel_symbols_find(&collector->kernel, key.place, &name))
		return unnamed_kernel_frame(collector, GAP_NO_MAPPING);
	struct frame frame = {
		.name = profile_add_string(tally->profile, name.function),
		.module = profile_add_module(tally->profile, name.module, ""),
		.kind = FRAME_KERNEL,
	};
	return tally_add_site(tally, key, (struct unwind_rule){0}, &frame)->frame;
}

static struct site_key core_key(uint64_t address)
{
	return (struct site_key){address, 0, SITE_IN_KERNEL};
}

/* A function's addresses all have the same frame, so its name is unpacked only for the first. */
static uint32_t find_core_frame(struct collector *collector, uint64_t address)
{
	struct site_table *sites = &collector->tally.sites;
	const struct site *site = site_table_find(sites, core_key(address));

	if (site)
		return site->frame;
	struct site_key start = core_key(kallsyms_function_start(collector->kernel.table, address));
	site = site_table_find(sites, start);
	uint32_t frame = site ? site->frame : add_kernel_site(collector, start);
	return site_table_add(sites, core_key(address), (struct unwind_rule){0}, frame)->frame;
}

void prefetch_kernel_frame(const struct collector *collector, uint64_t address)
{
	site_table_prefetch(&collector->tally.sites, core_key(address));
}

uint32_t find_kernel_frame(struct collector *collector, int64_t time, uint64_t address,
                           struct need *ret_need)
{
	const struct kernel_symbols *kernel = &collector->kernel;

	if (kernel->table && kallsyms_is_core(kernel->table, address))
		return find_core_frame(collector, address);
	if (kernel_symbols_are_stale(kernel, address, time)) {
		*ret_need = need_kernel_symbols(collector);
		return 0;
	}
	if (kallsyms_count(kernel->table) == 0)
		return unnamed_kernel_frame(collector, GAP_KERNEL_HIDDEN);

	struct site_key key = {address, kernel->generation, SITE_IN_KERNEL};
	const struct site *site = tally_find_site(&collector->tally, key);
	if (site)
		return site->frame;
	/* A module that has just been loaded would pass for the end of whatever lies before it. */
	if (kernel->checked_at < time) {
		*ret_need = need_kernel_symbols(collector);
		return 0;
	}
	return add_kernel_site(collector, key);
}
