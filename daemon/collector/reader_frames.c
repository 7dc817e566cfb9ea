#include "collector/reader_frames.h"

struct frame_job {
	struct code_map *map;
	struct frame_query query;
};

static struct frame_query query_of(const struct resolver_input *input,
                                   const struct walk_frame *frame)
{
	return (struct frame_query){&input->sample.user, frame, input->sample.time,
	                            input->sample.allocated_type};
}

static void run_frame_job(void *context)
{
	struct frame_job *job = context;

	job->map->reader->read_frame(job->map, &job->query);
}

static void read_frame(struct collector *collector, struct resolver_input *input,
                       const struct pending_lookup *pending)
{
	struct frame_job job = {jit_table_get(collector, input->process)->map,
	                        query_of(input, pending->frame.at.v ? &pending->frame : NULL)};

	pool_run_unlocked(collector->pool, run_frame_job, &job);
}

/* It has no address, so all code for one line is one frame, in any process. */
static struct frame make_frame(struct profile *profile, const struct runtime *runtime,
                               const struct code_description *description)
{
	enum gap_reason gap = description->gap;

	if (gap_class(gap) == GAP_CLASS_MISSING)
		return (struct frame){
			.name = profile_add_string(profile,
		                                   missing_frames_marker(runtime->name).text),
			.kind = FRAME_MARKER,
			.gap = gap,
		};
	return (struct frame){
		.name = profile_add_string(profile, gap ? gap_marker(gap) : description->name),
		.module = profile_add_module(profile, runtime->module, ""),
		.file = gap ? 0 : profile_add_string(profile, description->file),
		.line = gap ? 0 : description->line,
		.kind = FRAME_JIT,
		.gap = gap,
	};
}

static const struct cached_address *add_frames(struct stack_table *stacks, struct address_key key,
                                               const struct jit_process *entry)
{
	const struct code_map *map = entry->map;
	struct cached_address *cached = NULL;
	struct code_description description;

	for (unsigned depth = 0; depth < MOST_INLINED &&
	                         map->reader->describe_frame(map, key.place, depth, &description);
	     depth++) {
		struct frame frame =
			make_frame(stacks->profile, runtimes[entry->runtime], &description);
		if (cached)
			stack_table_add_caller(stacks, cached, &frame);
		else
			cached = stack_table_add(stacks, key, description.rule, &frame);
	}
	return cached ?: stack_table_add(stacks, key, description.rule, &(struct frame){0});
}

const struct cached_address *find_reader_frame(struct collector *collector,
                                               const struct resolver_input *input,
                                               struct jit_process *entry,
                                               const struct walk_frame *frame,
                                               struct pending_lookup *ret_pending)
{
	struct frame_query query = query_of(input, frame);
	struct address_key key = {0, entry->serial, ADDRESS_IN_PROCESS, entry->map->changes};

	if (entry->map->reader->find_frame(entry->map, &query, &key.place))
		return stack_table_find(&collector->stacks, key)
		               ?: add_frames(&collector->stacks, key, entry);
	*ret_pending = (struct pending_lookup){read_frame, &entry->is_busy};
	if (frame)
		ret_pending->frame = *frame;
	return NULL;
}
