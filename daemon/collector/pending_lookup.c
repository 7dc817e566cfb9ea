#include "collector/pending_lookup.h"

#include "base/clock.h"
#include "collector/mounts.h"
#include "collector/places.h"
#include "process/locate.h"
#include "runtime/native_runtime.h"

#define SHORTEST_MAPS_PAUSE (500 * MILLISECOND)
#define LONGEST_MAPS_PAUSE MINUTE
#define MAX_DEBUG_FOLDERS 16
/* File timestamps are no finer than this, so a more frequent fstat shows nothing new. */
#define FILE_TIME_STEP MILLISECOND

struct lineage lineage_of(const struct collector *collector, const struct resolver_input *input)
{
	return processes_lineage(&collector->processes, input->process, input->sample.tid);
}

struct names_job {
	struct lineage lineage;
	uint32_t tid;
	char comm[TASK_NAME_SIZE], thread[TASK_NAME_SIZE];
	bool is_alive;
};

static void run_names_job(void *context)
{
	struct names_job *job = context;

	/* If the process has gone and no exec record named it, it had its parent's name. */
	for (size_t i = job->lineage.own - 1;
	     i < job->lineage.count && !procfs_read_name(job->lineage.ids[i], job->comm);)
		i++;
	job->is_alive = procfs_read_name(job->tid, job->thread);
}

static void read_names(struct collector *collector, struct resolver_input *input,
                       const struct pending_lookup *pending)
{
	struct raw_sample *sample = &input->sample;
	struct names_job job = {lineage_of(collector, input), sample->tid};

	pool_run_unlocked(collector->pool, run_names_job, &job);
	if (!input->process->comm[0])
		memcpy(input->process->comm, job.comm, TASK_NAME_SIZE);
	if (!sample->comm[0])
		memcpy(sample->comm, input->process->comm, TASK_NAME_SIZE);
	bool is_alive = job.is_alive && !input->process->is_gone;
	if (!sample->thread[0])
		memcpy(sample->thread, is_alive ? job.thread : sample->comm, TASK_NAME_SIZE);
	if (is_alive)
		processes_name_thread(&collector->processes, sample->tid, job.thread);
	input->names_asked = true;
}

struct pending_lookup names_lookup(const struct resolver_input *input)
{
	return (struct pending_lookup){read_names, &input->process->is_busy};
}

struct maps_job {
	struct lineage lineage;
	struct proc_addr stack_pointer;
	struct maps_listing *listing;
	bool found;
};

static void run_maps_job(void *context)
{
	struct maps_job *job = context;

	job->found = procfs_read_maps(&job->lineage, job->stack_pointer, job->listing);
}

bool read_maps_listing(struct collector *collector, const struct resolver_input *input,
                       struct maps_listing *ret)
{
	struct maps_job job = {
		lineage_of(collector, input), {input->sample.user.registers[REGISTER_SP]}, ret};

	pool_run_unlocked(collector->pool, run_maps_job, &job);
	return job.found;
}

static void read_maps(struct collector *collector, struct resolver_input *input,
                      const struct pending_lookup *pending)
{
	struct process *process = input->process;
	struct maps_listing listing;

	if (read_maps_listing(collector, input, &listing))
		maps_listing_install(&listing, &collector->processes, process);
	maps_listing_deinit(&listing);
	process->maps_read_at = monotonic_now();
	process->maps_pause =
		MIN(MAX(2 * process->maps_pause, SHORTEST_MAPS_PAUSE), LONGEST_MAPS_PAUSE);
}

struct pending_lookup maps_lookup(const struct resolver_input *input)
{
	return (struct pending_lookup){read_maps, &input->process->is_busy};
}

struct open_job {
	struct roots *roots;
	struct lineage lineage;
	struct mapping mapping;
	bool avoids_paths;
	struct located located;
	struct binary *binary;
	int status;
};

static void run_open_job(void *context)
{
	struct open_job *job = context;

	if (locate_mapped_file(job->roots, &job->lineage, &job->mapping, job->avoids_paths,
	                       &job->located))
		job->status = binary_open(job->located.fd, &job->binary);
}

static void open_file(struct collector *collector, struct resolver_input *input,
                      const struct pending_lookup *pending)
{
	struct mapped_file *file = pending->mapping.file;
	struct open_job job = {collector->roots, lineage_of(collector, input), pending->mapping,
	                       pending->avoids_paths};
	int64_t started = monotonic_now();

	pool_run_unlocked(collector->pool, run_open_job, &job);
	mounts_hold_roots(collector->mounts, collector->roots);
	/* A later lookup has overtaken this one. */
	if (!job.binary && file->checked_at > started)
		return;
	file->checked_at = MAX(file->checked_at, started);
	file->holds_jit_code = job.status == -ENOEXEC;
	images_bind(&collector->processes.images, file, job.binary, &job.located.source);
	if (file->image && file->image->binary == job.binary)
		mounts_hold(collector->mounts, job.located.source.mount, &job.lineage);
}

struct stat_job {
	struct binary *binary;
	int64_t compared_at;
	bool is_skipped, has_status;
	struct stat status;
};

static void run_stat_job(void *context)
{
	struct stat_job *job = context;
	int64_t now = monotonic_now();

	job->is_skipped = now - job->compared_at < FILE_TIME_STEP;
	if (job->is_skipped)
		return;
	job->compared_at = now;
	job->has_status = fstat(binary_fd(job->binary), &job->status) == 0;
}

/*
 * Ends a lookup in an image, and tells whether its result is valid. An overdue lookup hands its
 * binary to a new image, or a file that is merely slow would be loaded again and again.
 */
static bool return_binary(struct collector *collector, const struct pending_lookup *pending,
                          const struct stat_job *job)
{
	struct images *images = &collector->processes.images;
	struct image *stand_in = file_image(pending->mapping.file);
	bool is_unchanged = job->is_skipped ||
	                    (job->has_status && image_is_unchanged(pending->image, &job->status));

	pending->image->compared_at = job->compared_at;
	if (pending->image->binary) {
		if (!is_unchanged)
			images_let_go(images, pending->image);
		return is_unchanged;
	}
	if (!is_unchanged) {
		VECTOR_PUSH(images->to_close, job->binary);
		return false;
	}
	if (stand_in && !stand_in->is_busy)
		images_let_go(images, stand_in);
	images_bind(images, pending->mapping.file, job->binary, &pending->image->source);
	mounts_hold(collector->mounts, pending->image->source.mount, NULL);
	return false;
}

/* An open file cannot be swapped for another, but it can be written over in place. */
static void check_file(struct collector *collector, struct resolver_input *input,
                       const struct pending_lookup *pending)
{
	struct stat_job job = {pending->image->binary, pending->image->compared_at};
	int64_t started = monotonic_now();

	pool_run_unlocked(collector->pool, run_stat_job, &job);
	if (return_binary(collector, pending, &job))
		pending->mapping.file->checked_at = started;
}

bool file_is_unchecked(const struct mapping *mapping, int64_t time)
{
	const struct mapped_file *file = mapping->file;

	if (file->checked_at < mapping->born)
		return true;
	if (file->image)
		return !file->image->binary;
	/* Retry a failed open: the process that it went through may have gone, unlike this one. */
	return !file->holds_jit_code && file->checked_at < time;
}

struct pending_lookup file_lookup(const struct mapping *mapping)
{
	struct image *image = file_image(mapping->file);

	if (image)
		return (struct pending_lookup){check_file, &image->is_busy, image, *mapping};
	return (struct pending_lookup){open_file, &mapping->file->is_busy, NULL, *mapping};
}

struct address_job {
	struct stat_job file;
	struct roots *roots;
	struct mapping mapping;
	struct proc_addr at;
	struct lineage lineage;
	uint64_t root;
	bool has_tables, avoids_paths, checks_call;
	uint8_t known_runtime;
	struct interpreter_file interpreter;
	char folders[sizeof((struct collector_settings){0}.debug_folders)];
	struct elf_addr address;
	struct binary_address_range code;
	bool is_range;
	struct buffer places;
	bool knows_labels;
	struct label_source labels;
	struct runtime_code owner;
};

static void look_up(struct address_job *job)
{
	struct binary *binary = job->file.binary;
	struct file_offset offset = mapping_offset(&job->mapping, job->at);
	const char *folders[MAX_DEBUG_FOLDERS];
	struct debug_search search = {job->mapping.file->path, -1, folders,
	                              .is_off = job->avoids_paths};

	if (!binary_address_of(binary, offset, &job->address)) {
		job->address.v = offset.v;
		job->code.rule.kind = UNWIND_UNREADABLE;
		job->code.name.gap = GAP_FILE_CORRUPT;
		name_file_offset(job->code.name.text, sizeof(job->code.name.text),
		                 job->mapping.file, offset);
		return;
	}
	if (!job->has_tables && !job->avoids_paths) {
		search.process_root = roots_open(
			job->roots, roots_hold(job->roots, job->lineage.ids[0]) ?: job->root);
		for (char *rest = job->folders;
		     rest && *rest && search.folder_count < MAX_DEBUG_FOLDERS;)
			folders[search.folder_count++] = strsep(&rest, ":");
	}
	job->is_range = !job->checks_call &&
	                binary_address_range(binary, &search, job->address, &job->code);
	if (!job->is_range) {
		job->code.rule = binary_rule(binary, job->address);
		binary_name(binary, &search, job->address, &job->code.name);
		if (!job->code.name.gap)
			binary_places(binary, job->address, &job->places);
	}
	close_scoped(&search.process_root);
}

/* Finds the file's runtime: by the function, by an earlier reading, or else by the file's name. */
static void identify(struct address_job *job)
{
	uint8_t runtime = job->owner.role == ROLE_CALL ? RUNTIME_NONE : job->owner.runtime;

	if (!runtime && !job->interpreter.layout.runtime)
		runtime = job->known_runtime ?: runtime_owning(job->mapping.file->path);
	if (runtimes[runtime]->identify && job->interpreter.layout.runtime != runtime)
		job->interpreter =
			runtime_identify(runtime, job->file.binary,
		                         job->address.v - mapping_offset(&job->mapping, job->at).v);
}

static void classify(struct address_job *job)
{
	job->owner = job->code.name.gap
	                     ? runtime_classify_unnamed(job->mapping.file->path, &job->code.rule)
	                     : runtime_classify(job->code.name.text, &job->code.rule);
}

static void run_address_job(void *context)
{
	struct address_job *job = context;

	look_up(job);
	if (job->places.size && !job->knows_labels)
		job->labels = native_find_labels(job->file.binary);
	classify(job);
	identify(job);
	const char *name =
		job->code.name.gap
			? runtime_found_function(job->file.binary, &job->interpreter, job->address)
			: NULL;
	if (name) {
		snprintf(job->code.name.text, sizeof(job->code.name.text), "%s", name);
		job->code.name.gap = GAP_NONE;
		classify(job);
	}
	run_stat_job(&job->file);
}

static void add_address(struct collector *collector, struct resolver_input *input,
                        const struct pending_lookup *pending)
{
	struct image *image = pending->image;
	struct address_job job = {{image->binary, image->compared_at},
	                          collector->roots,
	                          pending->mapping,
	                          pending->at,
	                          lineage_of(collector, input),
	                          image->source.root,
	                          image->has_tables,
	                          pending->avoids_paths,
	                          pending->checks_call,
	                          pending->runtime};

	job.knows_labels = image->knows_labels;
	if (image->interpreter)
		job.interpreter = *image->interpreter;
	memcpy(job.folders, collector->settings.debug_folders, sizeof(job.folders));
	pool_run_unlocked(collector->pool, run_address_job, &job);
	AUTO_BUFFER struct buffer places = job.places;
	if (!job.has_tables)
		mounts_hold_roots(collector->mounts, collector->roots);
	if (!return_binary(collector, pending, &job.file))
		return;
	if (job.code.name.is_too_slow || job.code.name.gap == GAP_FILE_CORRUPT)
		problem_files_note(&collector->problem_files, pending->mapping.file->path,
		                   job.code.name.is_too_slow ? FILE_TOO_SLOW : FILE_CORRUPT);
	struct profile *profile = collector->stacks.profile;
	struct frame frame = {
		.address = job.address.v,
		.name = profile_add_string(profile, job.code.name.text),
		.module = profile_add_module(profile, pending->mapping.file->path,
	                                     binary_build_id(image->binary)),
		.kind = FRAME_NATIVE,
		.gap = job.code.name.gap,
	};
	struct address_key key = {mapping_offset(&pending->mapping, pending->at).v, image->serial,
	                          ADDRESS_IN_IMAGE};
	if (job.interpreter.layout.runtime) {
		image->interpreter = image->interpreter ?: NEW(struct interpreter_file);
		*image->interpreter = job.interpreter;
	}
	if (places.size && !image->knows_labels)
		image->labels = job.labels;
	image->knows_labels |= places.size > 0;
	struct cached_address *cached =
		places_add(&collector->stacks, key, job.code.rule, &frame,
	                   cursor_over(places.data, places.size))
			?: stack_table_add(&collector->stacks, key, job.code.rule, &frame);
	cached->code = job.owner;
	if (job.is_range)
		address_ranges_add(&collector->stacks.ranges, cached,
		                   job.address.v - job.code.range.start,
		                   job.code.range.end - job.address.v);
	image->has_tables |= job.code.rule.kind != UNWIND_UNREADABLE && !job.avoids_paths;
	image->debug_mount = binary_debug_mount(image->binary);
	image->memory = binary_memory(image->binary);
}

struct pending_lookup address_lookup(const struct mapping *mapping, struct proc_addr at,
                                     bool checks_call)
{
	struct image *image = mapping->file->image;

	return (struct pending_lookup){add_address, &image->is_busy, image, *mapping,
	                               at,          checks_call};
}

static void renew_listing(void *context)
{
	struct kernel_listing *listing = context;

	*listing = kernel_listing_read(listing->modules_hash);
}

static void refresh_kernel_symbols(struct collector *collector, struct resolver_input *input,
                                   const struct pending_lookup *pending)
{
	struct kernel_listing listing = {.modules_hash = collector->kernel.modules_hash};

	pool_run_unlocked(collector->pool, renew_listing, &listing);
	kernel_symbols_install(&collector->kernel, listing);
}

struct pending_lookup kernel_symbols_lookup(struct collector *collector)
{
	return (struct pending_lookup){refresh_kernel_symbols, &collector->kernel.is_busy};
}
