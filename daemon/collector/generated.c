#include "collector/generated.h"

#include <inttypes.h>

#include "base/clock.h"
#include "collector/interpreters.h"
#include "collector/jit_table.h"
#include "collector/lookups.h"
#include "collector/mounts.h"
#include "collector/reader_frames.h"
#include "profile/merge.h"

#define MAX_OPEN_PLACES 65536
#define IDLE_LIFETIME (2 * MINUTE)
/* One rewrite of a map can be seen as several changes, so wait for this many before giving up. */
#define REWRITE_CHANGES_AWAITED 3
/* Set in the generation of a frame whose name may yet come or change. */
#define OPEN_GENERATION (1U << 29)
#define GAP_BITS 7
#define MOST_ATTACH_ATTEMPTS 6

struct open_place {
	uint64_t address;
	uint32_t generation;
	uint32_t changes; /* The map's `changes` when the address was sampled. */
};

static void count_memory(struct jit_process *entry)
{
	entry->memory = entry->map->reader->memory(entry->map) + intern_memory(&entry->places) +
	                memo_memory(&entry->memo);
}

struct update_job {
	struct code_map *map;
	const struct code_reader *better; /* A reader to try instead of the map's own. */
	struct code_map_inputs inputs;
};

static void run_update_job(void *context)
{
	struct update_job *job = context;
	struct code_map *better = job->better ? job->better->attach(&job->inputs) : NULL;

	if (better) {
		job->map->reader->detach(job->map);
		job->map = better;
	}
	job->map->reader->update(job->map, &job->inputs);
}

/* The runtime that generates code in this space. Of several, the first in the runtime table. */
static uint8_t generating_runtime(const struct space *space)
{
	uint8_t first = RUNTIME_NONE;

	for (size_t i = 0; i < space->mappings.count; i++) {
		const struct mapped_file *file = space->mappings.items[i].file;
		uint8_t owner = file ? runtime_owning(file->path) : RUNTIME_NONE;
		if ((runtimes[owner]->map_fix || runtimes[owner]->reader) &&
		    (!first || owner < first))
			first = owner;
	}
	return first;
}

/* Retries with backoff: a reader may fail for a transient reason, such as a lack of descriptors. */
static const struct code_reader *reader_to_try(struct jit_process *entry)
{
	const struct code_reader *reader = runtimes[entry->runtime]->reader;
	int64_t now = monotonic_now();

	if (!reader || reader == entry->map->reader ||
	    entry->attach_attempts == MOST_ATTACH_ATTEMPTS || now < entry->next_attach)
		return NULL;
	entry->next_attach = now + (SECOND << entry->attach_attempts++);
	return reader;
}

static void update(struct collector *collector, struct jit_process *entry, uint32_t tid)
{
	struct process *process = entry->process;
	const struct code_reader *old_reader = entry->map->reader;
	uint32_t old_advice = entry->map->advice;

	/* A program may load a runtime at any time. */
	if (!runtimes[entry->runtime]->reader &&
	    entry->mappings_seen != process->space->mappings.count)
		entry->runtime = generating_runtime(process->space);
	entry->mappings_seen = process->space->mappings.count;
	struct update_job job = {
		entry->map,
		.inputs = {collector->roots, processes_lineage(&collector->processes, process, tid),
	                   space_share(process->space), process->born, process->is_gone,
	                   entry->runtime,
	                   sampler_layout(collector->sampler, process->interpreter.layout),
	                   interpreters_bias(process)}};
	job.better = reader_to_try(entry);
	pool_run_unlocked(collector->pool, run_update_job, &job);
	space_release(job.inputs.space);
	entry->map = job.map;
	/*
	 * Start afresh with a new reader: it may give the old reader's numbers to other code, and
	 * cannot name the old reader's addresses.
	 */
	if (job.map->reader != old_reader) {
		entry->serial = ++collector->generated.last_serial;
		intern_deinit(&entry->places);
		entry->places = (struct intern){0};
	}
	process->advice = (process->advice & ~old_advice) | entry->map->advice;
	count_memory(entry);
	memcpy(entry->mounts, entry->map->mounts, sizeof(entry->mounts));
	for (size_t i = 0; i < ARRAY_LENGTH(entry->mounts); i++)
		mounts_hold(collector->mounts, entry->mounts[i], NULL);
	mounts_hold_roots(collector->mounts, collector->roots);
}

static void read_files(struct collector *collector, struct resolver_input *input,
                       const struct pending_lookup *pending)
{
	struct jit_process *entry = jit_table_get(collector, input->process);

	update(collector, entry, input->sample.tid);
	if (entry->map->changes)
		sampler_expect_generated_code(collector->sampler, input->sample.program);
}

struct name_job {
	struct code_map *map;
	struct proc_addr at;
	int64_t time;
};

static void run_name_job(void *context)
{
	struct name_job *job = context;

	job->map->reader->read(job->map, job->at, job->time);
}

static void read_name(struct collector *collector, struct resolver_input *input,
                      const struct pending_lookup *pending)
{
	struct jit_process *entry = jit_table_get(collector, input->process);

	pool_run_unlocked(collector->pool, run_name_job,
	                  &(struct name_job){entry->map, pending->at, input->sample.time});
}

void generated_take_advice(struct collector *collector, struct resolver_input *input,
                           struct pending_lookup *ret_pending)
{
	struct jit_process *entry = jit_table_get(collector, input->process);

	entry->last_used = MAX(entry->last_used, input->sample.time);
	if (entry->is_busy || !entry->map->updated_at)
		*ret_pending = (struct pending_lookup){read_files, &entry->is_busy};
}

/* `description` is NULL for code that has no name. */
static struct frame make_frame(uint64_t run_id, const struct jit_process *entry,
                               struct profile *profile, const struct open_place *place,
                               const struct code_description *description)
{
	enum gap_reason gap = !description                  ? entry->map->gap
	                      : description->is_interpreter ? GAP_JIT_INTERPRETER
	                                                    : GAP_NONE;
	char token[32];

	snprintf(token, sizeof(token), "%016" PRIx64 "%08x", run_id, entry->serial);
	return (struct frame){
		.address = place->address,
		.name = profile_add_string(profile,
	                                   description ? description->name : gap_marker(gap)),
		.module = profile_add_module(profile, "[jit]", token),
		.file = profile_add_string(profile, description ? description->file : NULL),
		.line = description ? description->line : 0,
		.kind = FRAME_JIT,
		.gap = gap,
		.generation = place->generation,
	};
}

static uint32_t open_generation(const struct jit_process *entry)
{
	const struct code_map *map = entry->map;
	uint32_t period = entry->overflows + (map->is_rewritten ? map->changes : 0);

	return OPEN_GENERATION | (period << GAP_BITS) % OPEN_GENERATION;
}

static void keep_open(struct jit_process *entry, const struct open_place *place, int64_t time)
{
	if (entry->places.count == 0 || time < entry->oldest_place)
		entry->oldest_place = time;
	intern_add(&entry->places, place, sizeof(*place));
	entry->settled_at = MIN(entry->settled_at, entry->map->updated_at);
	/* Drop them all. In the new generation, addresses that still run are added again. */
	if (entry->places.count > MAX_OPEN_PLACES) {
		intern_deinit(&entry->places);
		entry->places = (struct intern){0};
		entry->overflows++;
	}
}

const struct cached_address *find_generated_address(struct collector *collector,
                                                    struct resolver_input *input,
                                                    const struct walk_frame *walked,
                                                    struct pending_lookup *ret_pending)
{
	struct jit_process *entry = jit_table_get(collector, input->process);
	const struct code_map *map = entry->map;
	struct stack_table *stacks = &collector->stacks;
	int64_t time = input->sample.time;

	entry->last_used = MAX(entry->last_used, time);
	if (entry->is_busy || map->updated_at < time) {
		*ret_pending = (struct pending_lookup){read_files, &entry->is_busy};
		return NULL;
	}
	if (map->reader->find_frame)
		return find_reader_frame(collector, input, entry, walked, ret_pending);
	if (!walked)
		return NULL;

	struct proc_addr at = walked->at;
	uint32_t code = map->reader->find(map, at, time);
	bool is_open = !code || map->is_rewritten;
	struct open_place place = {at.v, is_open ? open_generation(entry) : code,
	                           map->is_rewritten ? map->changes : 0};
	struct address_key key = {at.v, entry->serial, ADDRESS_IN_PROCESS,
	                          place.generation | (code ? 0 : map->gap)};
	const struct cached_address *known = stack_table_find(stacks, key);
	if (known)
		return known;

	struct code_description description;
	if (code && !map->reader->describe(map, at, time, &description)) {
		*ret_pending = (struct pending_lookup){read_name, &entry->is_busy, .at = at};
		return NULL;
	}
	struct frame frame = make_frame(collector->run_id, entry, stacks->profile, &place,
	                                code ? &description : NULL);
	if (is_open)
		keep_open(entry, &place, time);
	if (!code)
		return stack_table_add(stacks, key, (struct unwind_rule){UNWIND_JIT}, &frame);
	struct cached_address *cached = stack_table_add(stacks, key, description.rule, &frame);
	cached->code = (struct runtime_code){entry->runtime, description.role};
	return cached;
}

/* False if the address should go on waiting for its name. */
static bool name_place(uint64_t run_id, struct jit_process *entry, const struct open_place *place,
                       struct profile *names)
{
	const struct code_map *map = entry->map;
	struct proc_addr at = {place->address};
	struct code_description description;

	if (map->is_rewritten && place->changes == map->changes)
		return false;
	map->reader->read(entry->map, at, entry->oldest_place);
	if (!map->reader->describe(map, at, entry->oldest_place, &description))
		return map->is_rewritten &&
		       map->changes - place->changes >= REWRITE_CHANGES_AWAITED;
	struct frame frame = make_frame(run_id, entry, names, place, &description);
	profile_add_frame(names, &frame);
	return true;
}

struct late_names_job {
	uint64_t run_id;
	struct jit_process entry; /* A copy. */
	struct intern still_open;
	struct profile *names; /* NULL if none was found. */
};

static void run_late_names_job(void *context)
{
	struct late_names_job *job = context;
	AUTO(profile_destroy) struct profile *names = profile_create(PROFILE_CPU);

	for (uint32_t id = 0; id < job->entry.places.count; id++) {
		const struct open_place *place = intern_key(&job->entry.places, id);
		if (!name_place(job->run_id, &job->entry, place, names))
			intern_add(&job->still_open, place, sizeof(*place));
	}
	job->names = names->frames.count > 1 ? TAKE(names) : NULL;
}

static void read_late_names(struct collector *collector, struct resolver_input *input,
                            const struct pending_lookup *pending)
{
	struct jit_process *entry = jit_table_get(collector, input->process);
	struct profile *names = NULL;

	update(collector, entry, entry->process->pid);
	const struct code_map *map = entry->map;
	if (entry->changes_tried != map->changes) {
		struct late_names_job job = {collector->run_id, *entry};
		pool_run_unlocked(collector->pool, run_late_names_job, &job);
		intern_deinit(&entry->places);
		entry->places = job.still_open;
		names = job.names;
	}
	if (names) {
		/* Start a minute early, since samples are not quite in order of time. */
		names->info.asked = (struct span){
			streams_wall_time(&collector->streams, entry->oldest_place) - MINUTE,
			wall_now()};
		VECTOR_PUSH(collector->generated.names, names);
	}
	entry->changes_tried = map->changes;
	entry->settled_at = map->updated_at;
	count_memory(entry);
}

static void settle(struct collector *collector, struct jit_process *entry)
{
	lookup_run(collector, &(struct resolver_input){.process = entry->process},
	           &(struct pending_lookup){read_late_names, &entry->is_busy}, NULL);
}

static bool owes_names(const struct collector *collector, const struct jit_process *entry,
                       int64_t time)
{
	return entry->settled_at < time &&
	       (entry->is_busy ? !lookup_is_overdue(collector, &entry->is_busy)
	                       : entry->places.count > 0);
}

bool generated_owes_names(const struct collector *collector, int64_t time)
{
	for (struct jit_process *each = collector->generated.by_process; each; each = each->hh.next)
		if (owes_names(collector, each, time))
			return true;
	return false;
}

/* A busy entry is never removed, so the loop can go on from it after the lock is retaken. */
static bool settle_all(struct collector *collector, int64_t time, int64_t used_since)
{
	bool any = false;

	for (struct jit_process *each = collector->generated.by_process; each;
	     each = each->hh.next) {
		if (!each->is_busy && owes_names(collector, each, time) &&
		    (each->last_used >= used_since || each->process->is_gone)) {
			settle(collector, each);
			any = true;
		}
	}
	return any;
}

bool generated_find_names(struct collector *collector, int64_t time)
{
	return settle_all(collector, time, 0);
}

static void sweep(struct collector *collector, int64_t now)
{
	struct jit_process *entry;
	struct jit_process *next;
	size_t memory = 0;

	HASH_ITER(hh, collector->generated.by_process, entry, next) {
		const struct process *process = entry->process;
		bool has_ended = process->is_gone && process->references == 1;
		bool is_idle = now - entry->last_used > IDLE_LIFETIME;
		if (entry->is_busy)
			continue;
		if ((has_ended && !owes_names(collector, entry, now)) ||
		    (is_idle && !entry->places.count))
			jit_table_remove(collector, entry);
		else if (is_idle && entry->memory)
			jit_table_forget(entry);
		else
			memory += entry->memory;
	}
	jit_table_trim(collector, memory, now);
}

bool generated_tidy(struct collector *collector, int64_t now)
{
	bool any = settle_all(collector, now, now - IDLE_LIFETIME);

	sweep(collector, now);
	jit_table_close_removed(collector);
	return any;
}

static bool is_on_mount(const struct jit_process *entry, uint64_t mount)
{
	return entry->mounts[0] == mount || entry->mounts[1] == mount;
}

bool generated_uses_mount(const struct collector *collector, const struct process *process,
                          uint64_t mount)
{
	struct jit_process *entry = collector->generated.by_process;

	if (process) {
		entry = jit_table_find(collector, process);
		return entry && is_on_mount(entry, mount);
	}
	while (entry && !is_on_mount(entry, mount))
		entry = entry->hh.next;
	return entry;
}

bool generated_let_go_of_mount(struct collector *collector, uint64_t mount)
{
	bool is_done = true;

	for (struct jit_process *each = collector->generated.by_process, *next; each; each = next) {
		bool goes =
			is_on_mount(each, mount) && !lookup_is_overdue(collector, &each->is_busy);
		if (goes && !each->is_busy && each->places.count)
			settle(collector, each);
		next = each->hh.next;
		if (goes && each->is_busy)
			is_done = false;
		else if (goes)
			jit_table_remove(collector, each);
	}
	jit_table_close_removed(collector);
	return is_done;
}

bool generated_announce_names(struct collector *collector)
{
	for (size_t i = 0; i < collector->generated.names.count; i++) {
		const struct profile *names = collector->generated.names.items[i];
		for (uint32_t id = 0; id < names->strings.count; id++)
			profile_add_string(collector->stacks.profile, profile_string(names, id));
	}
	return collector->generated.names.count > 0;
}

void generated_send_names(struct collector *collector)
{
	for (size_t i = 0; i < collector->generated.names.count; i++) {
		size_t begun = link_begin(&collector->link, FEED_NAMES, 0, 0);
		profile_encode(collector->generated.names.items[i], &collector->link.out);
		link_end(&collector->link, begun);
		streams_amend_live(&collector->streams, collector->generated.names.items[i]);
		if (collector->recorder.growth.dictionary)
			profile_amend(collector->recorder.growth.dictionary,
			              collector->generated.names.items[i]);
		profile_destroy(collector->generated.names.items[i]);
	}
	collector->generated.names.count = 0;
}
