#include "collector/interpreters.h"

#include <elf.h>
#include <sys/eventfd.h>

#include "process/space.h"

/* The generation in the address keys of interpreters_pass_compiled(), whose serial is 0. */
#define COMPILED_ADDRESS (1U << 28)

static uint16_t add_layout(struct collector *collector, const struct mapping *program,
                           struct interpreter_layout layout)
{
	const struct image *image = program ? file_image(program->file) : NULL;

	if (image)
		layout.headers_to_dynamic = binary_segment(image->binary, PT_DYNAMIC).start -
		                            binary_segment(image->binary, PT_PHDR).start;
	return sampler_add_layout(collector->sampler, layout);
}

void interpreters_want_walk(struct collector *collector, uint8_t runtime)
{
	uint32_t bit = 1U << runtime & RUNTIMES_WITH_BPF & ~RUNTIMES_ALWAYS_LOADED;

	if (!(bit & ~collector->walks.wanted))
		return;
	collector->walks.wanted |= bit;
	eventfd_write(collector->wake_fd, 1);
}

struct pending_lookup interpreters_notice(struct collector *collector,
                                          const struct resolver_input *input,
                                          const struct mapping *mapping)
{
	const struct raw_sample *sample = &input->sample;
	const struct interpreter_layout *layout = &mapping->file->image->interpreter->layout;
	const struct runtime *runtime = runtimes[layout->runtime];
	struct interpreter interpreter = {layout->runtime};

	if (!layout->version || sample->user.is_32_bit) {
		interpreter.gap = GAP_RUNTIME_VERSION;
		input->process->advice |= runtime->version_advice;
	} else if (!sample->is_described && runtime->walk && !runtime->read_slots &&
	           !runtime->lists_returns) {
		interpreter.gap = GAP_RUNTIME_SAMPLER;
		input->process->advice |= runtime->sampler_advice;
	} else {
		bool has_walk = RUNTIMES_WITH_BPF & 1U << interpreter.runtime;
		const struct mapping *program =
			layout->dynamic ? process_program_mapping(input->process, input->space)
					: NULL;
		/* A layout serves all processes of the executable, so it must not lack its part. */
		if (has_walk && program && file_is_unchecked(program, sample->time))
			return file_lookup(program);
		interpreter.layout = add_layout(collector, program, *layout);
		if (sample->program && has_walk) {
			sampler_take_snapshots(collector->sampler, sample->program,
			                       interpreter.layout);
			interpreters_want_walk(collector, interpreter.runtime);
		}
	}
	input->process->interpreter = interpreter;
	input->process->interpreter_at = mapping->start;
	return (struct pending_lookup){0};
}

static bool may_hold_interpreter(struct mapped_file *file)
{
	if (!file->has_owner)
		file->owner = runtime_owning(file->path);
	file->has_owner = true;
	return runtimes[file->owner]->identify;
}

static const struct mapping *interpreter_mapping(const struct process *process,
                                                 const struct space *space)
{
	const struct mapping *mapping = space_find(space, process->interpreter_at);

	return mapping && mapping->file && mapping->file->image && mapping->file->image->interpreter
	               ? mapping
	               : NULL;
}

/* What is still needed to tell whether the mapping's file has this runtime's interpreter. */
static struct pending_lookup identity_lookup(const struct mapping *mapping, uint8_t runtime,
                                             int64_t time)
{
	if (file_is_unchecked(mapping, time))
		return file_lookup(mapping);
	const struct image *image = file_image(mapping->file);
	if (!image || image->interpreter)
		return (struct pending_lookup){0};
	/* The first and the last page may be shared with other segments. */
	struct proc_addr middle = {(mapping->start.v + mapping->end.v) / 2};
	struct pending_lookup pending = address_lookup(mapping, middle, false);
	pending.runtime = runtime;
	return pending;
}

struct pending_lookup interpreters_lookup(struct collector *collector,
                                          const struct resolver_input *input)
{
	struct process *process = input->process;
	size_t count = input->space->mappings.count;

	/* A reload or a new listing of maps closes the file, and JIT code may never call it. */
	if (process->interpreter.runtime && !interpreter_mapping(process, input->space)) {
		const struct mapping *mapping = space_find(input->space, process->interpreter_at);
		if (mapping && mapping->file)
			return identity_lookup(mapping, process->interpreter.runtime,
			                       input->sample.time);
	}
	for (size_t i = 0;
	     !process->interpreter.runtime && process->mappings_searched != count && i < count;
	     i++) {
		const struct mapping *mapping = &input->space->mappings.items[i];
		if (!mapping->file || !may_hold_interpreter(mapping->file))
			continue;
		struct pending_lookup pending =
			identity_lookup(mapping, mapping->file->owner, input->sample.time);
		if (pending.perform)
			return pending;
		const struct image *image = file_image(mapping->file);
		if (!image || !image->interpreter->has_interpreter)
			continue;
		pending = interpreters_notice(collector, input, mapping);
		if (pending.perform)
			return pending;
	}
	process->mappings_searched = count;
	return (struct pending_lookup){0};
}

uint64_t interpreters_bias(const struct process *process)
{
	const struct mapping *mapping = interpreter_mapping(process, process->space);

	if (!mapping)
		return UNKNOWN_BIAS;
	return mapping->start.v - mapping->offset.v - mapping->file->image->interpreter->code_shift;
}

const struct cached_address *interpreters_pass_compiled(struct collector *collector,
                                                        const struct resolver_input *input,
                                                        const struct mapping *mapping,
                                                        const struct walk_frame *frame,
                                                        struct pending_lookup *ret_pending)
{
	struct interpreter interpreter = input->process->interpreter;
	const struct runtime *runtime = runtimes[interpreter.runtime];
	struct compiled_frame compiled = {&input->sample.user, frame, mapping};
	struct stack_table *stacks = &collector->stacks;
	struct unwind_rule rule;

	if (!runtime->pass_compiled || interpreter.gap ||
	    !(compiled.interpreter = interpreter_mapping(input->process, input->space)))
		return NULL;
	compiled.file = compiled.interpreter->file->image->interpreter;
	struct runtime_code code = {interpreter.runtime, runtime->pass_compiled(&compiled, &rule)};
	if (!code.role)
		return NULL;
	/* BPF may have lost the layout, and compiled code may never enter the interpreter. */
	if (code.role == ROLE_INTERPRETER && runtime->walk && !input->sample.snapshot_size)
		*ret_pending = interpreters_notice(collector, input, compiled.interpreter);
	uint64_t number = intern_add(&stacks->addresses.rules, &rule, sizeof(rule));
	struct address_key key = {number << 16 | code.runtime << 8 | code.role, 0,
	                          ADDRESS_IN_PROCESS, COMPILED_ADDRESS};
	const struct cached_address *known = stack_table_find(stacks, key);
	if (known)
		return known;
	/* A loop has a name, so that it counts as missing frames if no snapshot replaces it. */
	struct frame shown = {0};
	if (code.role == ROLE_INTERPRETER)
		shown = (struct frame){
			.name = profile_add_string(stacks->profile,
		                                   compiled.file->functions[0].name),
			.module = profile_add_module(stacks->profile, runtime->module, ""),
			.kind = FRAME_NATIVE,
		};
	struct cached_address *cached = stack_table_add(stacks, key, rule, &shown);
	cached->code = code;
	return cached;
}
