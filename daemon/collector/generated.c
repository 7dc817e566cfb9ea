#include "collector/generated.h"

#include <inttypes.h>

#include "base/clock.h"
#include "collector/jit_table.h"
#include "collector/lookups.h"
#include "collector/mounts.h"

#define MAX_OPEN_PLACES 65536
#define IDLE_LIFETIME (2 * MINUTE)
/* A snapshot can be found changed more than once while it is being written. */
#define SNAPSHOT_CHANGES_AWAITED 3
/* Set in the generation of a frame whose name may yet come or change. */
#define OPEN_GENERATION (1U << 29)
#define GAP_BITS 7

struct open_place {
	uint64_t address;
	uint32_t generation;
	uint32_t changes; /* Those of the files when it was sampled. */
};

static void count_memory(struct generator *generator)
{
	generator->memory = jit_memory(generator->jit) + intern_memory(&generator->places);
}

struct update_job {
	struct jit *jit;
	struct roots *roots;
	struct jit_clues clues;
};

static void run_update_job(void *context)
{
	struct update_job *job = context;

	jit_update(job->jit, job->roots, &job->clues);
}

static void update(struct collector *collector, struct generator *generator, uint32_t tid)
{
	struct process *process = generator->process;
	struct jit_clues clues = jit_gather_clues(&collector->processes, process, tid);
	uint32_t old_advice = jit_status(generator->jit)->advice;

	if (clues.jitdump.file)
		clues.jitdump.file->references++;
	pool_run_unlocked(collector->pool, run_update_job,
	                  &(struct update_job){generator->jit, collector->roots, clues});
	if (clues.jitdump.file)
		clues.jitdump.file->references--;
	process->advice = (process->advice & ~old_advice) | jit_status(generator->jit)->advice;
	count_memory(generator);
	memcpy(generator->mounts, jit_status(generator->jit)->mounts, sizeof(generator->mounts));
	for (size_t i = 0; i < ARRAY_LENGTH(generator->mounts); i++)
		mounts_hold(collector->mounts, generator->mounts[i], NULL);
	if (clues.jitdump.file)
		mounts_hold_roots(collector->mounts, collector->roots);
}

static void read_files(struct collector *collector, struct subject *subject,
                       const struct need *need)
{
	struct generator *generator = jit_table_get(collector, subject->process);

	update(collector, generator, subject->sample.tid);
	if (jit_status(generator->jit)->changes)
		sampler_expect_generated_code(collector->sampler, subject->sample.program);
}

struct name_job {
	struct jit *jit;
	struct proc_addr at;
	int64_t time;
};

static void run_name_job(void *context)
{
	struct name_job *job = context;

	jit_read_name(job->jit, job->at, job->time);
}

static void read_name(struct collector *collector, struct subject *subject, const struct need *need)
{
	struct generator *generator = jit_table_get(collector, subject->process);

	pool_run_unlocked(collector->pool, run_name_job,
	                  &(struct name_job){generator->jit, need->at, subject->sample.time});
}

void generated_take_advice(struct collector *collector, struct subject *subject,
                           struct need *ret_need)
{
	struct generator *generator = jit_table_get(collector, subject->process);

	generator->last_used = MAX(generator->last_used, subject->sample.time);
	if (generator->is_busy || !jit_status(generator->jit)->updated_at)
		*ret_need = (struct need){read_files, &generator->is_busy};
}

/* `description` is NULL for code that has no name. */
static struct frame make_frame(uint64_t run_id, const struct generator *generator,
                               struct profile *profile, const struct open_place *place,
                               const struct code_description *description)
{
	enum gap_reason gap = !description                  ? jit_status(generator->jit)->gap
	                      : description->is_interpreter ? GAP_JIT_INTERPRETER
	                                                    : GAP_NONE;
	char token[32];

	snprintf(token, sizeof(token), "%016" PRIx64 "%08x", run_id, generator->serial);
	return (struct frame){
		.address = place->address,
		.name = profile_add_string(profile,
	                                   description ? description->name : gap_marker(gap)),
		.module = profile_add_module(profile, "[jit]", token),
		.file = profile_add_string(profile, description ? description->file : NULL),
		.kind = FRAME_JIT,
		.gap = gap,
		.generation = place->generation,
	};
}

static uint32_t open_generation(const struct generator *generator)
{
	const struct jit_status *status = jit_status(generator->jit);
	uint32_t period = generator->overflows + (status->has_snapshots ? status->changes : 0);

	return OPEN_GENERATION | (period << GAP_BITS) % OPEN_GENERATION;
}

static void keep_open(struct generator *generator, const struct open_place *place, int64_t time)
{
	if (generator->places.count == 0 || time < generator->oldest_place)
		generator->oldest_place = time;
	intern_add(&generator->places, place, sizeof(*place));
	generator->settled_at = MIN(generator->settled_at, jit_status(generator->jit)->updated_at);
	/* A new generation makes the places that are still running announce themselves again. */
	if (generator->places.count > MAX_OPEN_PLACES) {
		intern_deinit(&generator->places);
		generator->places = (struct intern){0};
		generator->overflows++;
	}
}

const struct site *find_generated_site(struct collector *collector, struct subject *subject,
                                       struct proc_addr at, struct need *ret_need)
{
	struct generator *generator = jit_table_get(collector, subject->process);
	const struct jit_status *status = jit_status(generator->jit);
	struct tally *tally = &collector->tally;
	int64_t time = subject->sample.time;

	generator->last_used = MAX(generator->last_used, time);
	if (generator->is_busy || status->updated_at < time) {
		*ret_need = (struct need){read_files, &generator->is_busy};
		return NULL;
	}

	uint32_t code = jit_find(generator->jit, at, time);
	bool is_open = !code || status->has_snapshots;
	struct open_place place = {at.v, is_open ? open_generation(generator) : code,
	                           status->has_snapshots ? status->changes : 0};
	struct site_key key = {at.v, generator->serial, SITE_IN_PROCESS,
	                       place.generation | (code ? 0 : status->gap)};
	const struct site *known = tally_find_site(tally, key);
	if (known)
		return known;

	struct code_description description;
	if (code && !jit_describe(generator->jit, at, time, &description)) {
		*ret_need = (struct need){read_name, &generator->is_busy, .at = at};
		return NULL;
	}
	struct frame frame = make_frame(collector->run_id, generator, tally->profile, &place,
	                                code ? &description : NULL);
	if (is_open)
		keep_open(generator, &place, time);
	struct site *site = tally_add_site(
		tally, key, code ? description.rule : (struct unwind_rule){UNWIND_JIT}, &frame);
	site->role = code ? description.role : ROLE_PLAIN;
	return site;
}

/* False if the place should stay open. */
static bool name_place(uint64_t run_id, struct generator *generator, const struct open_place *place,
                       struct profile *names)
{
	const struct jit_status *status = jit_status(generator->jit);
	struct proc_addr at = {place->address};
	struct code_description description;

	if (status->has_snapshots && place->changes == status->changes)
		return false;
	jit_read_name(generator->jit, at, generator->oldest_place);
	if (!jit_describe(generator->jit, at, generator->oldest_place, &description))
		return status->has_snapshots &&
		       status->changes - place->changes >= SNAPSHOT_CHANGES_AWAITED;
	struct frame frame = make_frame(run_id, generator, names, place, &description);
	profile_add_frame(names, &frame);
	return true;
}

struct late_names_job {
	uint64_t run_id;
	struct generator generator; /* A copy. */
	struct intern still_open;
	struct profile *names; /* NULL if none was found. */
};

static void run_late_names_job(void *context)
{
	struct late_names_job *job = context;
	AUTO(profile_destroy) struct profile *names = profile_create(PROFILE_CPU);

	for (uint32_t id = 0; id < job->generator.places.count; id++) {
		const struct open_place *place = intern_key(&job->generator.places, id);
		if (!name_place(job->run_id, &job->generator, place, names))
			intern_add(&job->still_open, place, sizeof(*place));
	}
	job->names = names->frames.count > 1 ? TAKE(names) : NULL;
}

static void read_late_names(struct collector *collector, struct subject *subject,
                            const struct need *need)
{
	struct generator *generator = jit_table_get(collector, subject->process);
	const struct jit_status *status = jit_status(generator->jit);
	struct profile *names = NULL;

	update(collector, generator, generator->process->pid);
	if (generator->changes_tried != status->changes) {
		struct late_names_job job = {collector->run_id, *generator};
		pool_run_unlocked(collector->pool, run_late_names_job, &job);
		intern_deinit(&generator->places);
		generator->places = job.still_open;
		names = job.names;
	}
	if (names) {
		/* Samples come nearly in order, but not quite. */
		names->info.asked = (struct span){
			streams_wall_time(&collector->streams, generator->oldest_place) - MINUTE,
			wall_now()};
		VECTOR_PUSH(collector->generated.names, names);
	}
	generator->changes_tried = status->changes;
	generator->settled_at = status->updated_at;
	count_memory(generator);
}

static void settle(struct collector *collector, struct generator *generator)
{
	lookup_run(collector, &(struct subject){.process = generator->process},
	           &(struct need){read_late_names, &generator->is_busy}, NULL);
}

static bool owes_names(const struct collector *collector, const struct generator *generator,
                       int64_t time)
{
	return generator->settled_at < time &&
	       (generator->is_busy ? !lookup_is_overdue(collector, &generator->is_busy)
	                           : generator->places.count > 0);
}

bool generated_owes_names(const struct collector *collector, int64_t time)
{
	for (struct generator *each = collector->generated.by_process; each; each = each->hh.next)
		if (owes_names(collector, each, time))
			return true;
	return false;
}

/* A busy generator is never removed, so the walk can go on from it after the lock is back. */
static bool settle_all(struct collector *collector, int64_t time, int64_t used_since)
{
	bool any = false;

	for (struct generator *each = collector->generated.by_process; each; each = each->hh.next) {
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
	struct generator *generator;
	struct generator *next;
	size_t memory = 0;

	HASH_ITER(hh, collector->generated.by_process, generator, next) {
		const struct process *process = generator->process;
		bool has_ended = process->is_gone && process->references == 1;
		bool is_idle = now - generator->last_used > IDLE_LIFETIME;
		if (generator->is_busy)
			continue;
		if ((has_ended && !owes_names(collector, generator, now)) ||
		    (is_idle && !generator->places.count))
			jit_table_remove(collector, generator);
		else if (is_idle && generator->memory)
			jit_table_forget(generator);
		else
			memory += generator->memory;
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

static bool is_on_mount(const struct generator *generator, uint64_t mount)
{
	return generator->mounts[0] == mount || generator->mounts[1] == mount;
}

bool generated_uses_mount(const struct collector *collector, const struct process *process,
                          uint64_t mount)
{
	struct generator *generator = collector->generated.by_process;

	if (process) {
		HASH_FIND_PTR(collector->generated.by_process, &process, generator);
		return generator && is_on_mount(generator, mount);
	}
	while (generator && !is_on_mount(generator, mount))
		generator = generator->hh.next;
	return generator;
}

bool generated_let_go_of_mount(struct collector *collector, uint64_t mount)
{
	bool is_done = true;

	for (struct generator *each = collector->generated.by_process, *next; each; each = next) {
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
			profile_add_string(collector->tally.profile, profile_string(names, id));
	}
	return collector->generated.names.count > 0;
}

void generated_send_names(struct collector *collector)
{
	for (size_t i = 0; i < collector->generated.names.count; i++) {
		size_t begun = link_begin(&collector->link, FEED_NAMES, 0, 0);
		profile_encode(collector->generated.names.items[i], &collector->link.out);
		link_end(&collector->link, begun);
		streams_amend_held(&collector->streams, collector->generated.names.items[i]);
		profile_destroy(collector->generated.names.items[i]);
	}
	collector->generated.names.count = 0;
}
