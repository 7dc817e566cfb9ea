#include "collector/reader_frames.h"

#include "base/clock.h"

#define SHORTEST_PAUSE (25 * MILLISECOND)
#define CAPTURE_PAUSE (50 * MILLISECOND)
/* Where garbage is collected often, code can be freed or moved within tens of milliseconds. */
#define HURRIED_PAUSE (10 * MILLISECOND)
#define STARTUP_TIME (4 * SECOND)
#define PAUSES_IN_AGE 16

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

/* The frame has no address, so all code for one source line shares a frame, in any process. */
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

	collector->generated.read_at = MAX(collector->generated.read_at, query.time);
	collector->generated.youngest = MAX(collector->generated.youngest, input->process->born);
	if (input->sample.streams & CAPTURE_STREAMS &&
	    query.time - entry->map->too_late_at < SECOND)
		collector->generated.hurried_at = query.time;
	if (entry->map->reader->find_frame(entry->map, &query, &key.place))
		return stack_table_find(&collector->stacks, key)
		               ?: add_frames(&collector->stacks, key, entry);
	*ret_pending = (struct pending_lookup){read_frame, &entry->is_busy};
	if (frame)
		ret_pending->frame = *frame;
	return NULL;
}

int64_t reader_frames_pause(const struct collector *collector, int64_t now, bool is_capturing)
{
	int64_t age = now - collector->generated.youngest;
	int64_t pause = age < STARTUP_TIME ? MAX(age / PAUSES_IN_AGE, SHORTEST_PAUSE) : HOUR;

	if (is_capturing && now - collector->generated.hurried_at <= SECOND)
		return HURRIED_PAUSE;
	if (now - collector->generated.read_at > SECOND)
		return HOUR;
	return is_capturing ? MIN(pause, CAPTURE_PAUSE) : pause;
}

struct thread_job {
	struct code_map *map;
	const struct raw_sample *sample;
};

static void run_thread_job(void *context)
{
	struct thread_job *job = context;

	job->map->reader->read_thread(job->map, job->sample);
}

static void read_thread(struct collector *collector, struct resolver_input *input,
                        const struct pending_lookup *pending)
{
	struct thread_job job = {jit_table_get(collector, input->process)->map, &input->sample};

	if (job.map->reader->read_thread)
		pool_run_unlocked(collector->pool, run_thread_job, &job);
}

uint32_t find_whole_thread_name(struct collector *collector, const struct resolver_input *input,
                                struct pending_lookup *ret_pending)
{
	const char *name = NULL;

	if (strnlen(input->sample.thread, TASK_NAME_SIZE) < TASK_NAME_SIZE - 1)
		return 0;
	struct jit_process *entry = jit_table_find(collector, input->process);
	if (!entry || !runtime_names_threads(entry->runtime))
		return 0;
	if (entry->is_busy || (entry->map->reader->find_thread &&
	                       !entry->map->reader->find_thread(entry->map, &input->sample, &name)))
		*ret_pending = (struct pending_lookup){read_thread, &entry->is_busy};
	return name ? profile_add_text(collector->stacks.profile, name, strlen(name)) : 0;
}
