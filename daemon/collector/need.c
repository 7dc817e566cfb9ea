#include "collector/need.h"

#include "base/clock.h"
#include "collector/mounts.h"
#include "process/locate.h"
#include "process/maps_listing.h"
#include "runtime/python/python.h"

#define SHORTEST_MAPS_PAUSE (500 * MILLISECOND)
#define LONGEST_MAPS_PAUSE MINUTE
#define MAX_DEBUG_FOLDERS 16
/* A file's times move in steps no finer than this, so looking more often shows nothing new. */
#define FILE_TIME_STEP MILLISECOND

static struct lineage lineage_of(const struct collector *collector, const struct subject *subject)
{
	return processes_lineage(&collector->processes, subject->process, subject->sample.tid);
}

static void read_names(struct collector *collector, struct subject *subject,
                       const struct need *need)
{
	struct raw_sample *sample = &subject->sample;
	struct lineage lineage = lineage_of(collector, subject);
	char comm[TASK_NAME_SIZE] = "";
	char thread[TASK_NAME_SIZE] = "";

	pthread_mutex_unlock(&collector->lock);
	/* A process that has gone, and that no exec record named, bore its parent's name. */
	for (size_t i = lineage.own - 1;
	     i < lineage.count && !procfs_read_name(lineage.ids[i], comm);)
		i++;
	bool is_alive = procfs_read_name(sample->tid, thread);
	pthread_mutex_lock(&collector->lock);

	if (!subject->process->comm[0])
		memcpy(subject->process->comm, comm, sizeof(comm));
	if (!sample->comm[0])
		memcpy(sample->comm, subject->process->comm, sizeof(comm));
	is_alive &= !subject->process->is_gone;
	if (!sample->thread[0])
		memcpy(sample->thread, is_alive ? thread : sample->comm, sizeof(thread));
	if (is_alive)
		processes_name_thread(&collector->processes, sample->tid, thread);
	subject->names_asked = true;
}

struct need need_names(const struct subject *subject)
{
	return (struct need){read_names, &subject->process->is_busy};
}

static void read_cgroup(struct collector *collector, struct subject *subject,
                        const struct need *need)
{
	struct process *process = subject->process;
	struct lineage lineage = lineage_of(collector, subject);
	uint64_t token = subject->sample.cgroup_token;
	struct remembered_cgroup *remembered =
		&collector->processes.cgroups[token % CGROUPS_REMEMBERED];
	bool has_stand_in =
		remembered->token == token || (process->cgroup && !subject->sample.is_described);
	size_t asked = process->is_gone ? lineage.own : 0;
	struct cgroup *cgroup = NULL;

	pthread_mutex_unlock(&collector->lock);
	while (!cgroup && asked < (has_stand_in ? lineage.own : lineage.count))
		cgroup = procfs_read_cgroup(lineage.ids[asked++]);
	pthread_mutex_lock(&collector->lock);

	if (cgroup && asked <= lineage.own) {
		cgroup_release(remembered->cgroup);
		*remembered = (struct remembered_cgroup){token, cgroup_share(cgroup)};
	} else if (!cgroup && remembered->token == token) {
		cgroup = cgroup_share(remembered->cgroup);
	}
	if (cgroup) {
		cgroup_release(process->cgroup);
		process->cgroup = cgroup;
	}
	process->cgroup_token = token;
}

struct need need_cgroup(const struct subject *subject)
{
	return (struct need){read_cgroup, &subject->process->is_busy};
}

static void read_maps(struct collector *collector, struct subject *subject, const struct need *need)
{
	struct process *process = subject->process;
	struct lineage lineage = lineage_of(collector, subject);
	struct proc_addr witness = {subject->sample.user.registers[REGISTER_SP]};
	struct maps_listing listing;

	pthread_mutex_unlock(&collector->lock);
	bool found = procfs_read_maps(&lineage, witness, &listing);
	pthread_mutex_lock(&collector->lock);

	if (found)
		maps_listing_install(&listing, &collector->processes, process);
	maps_listing_deinit(&listing);
	process->maps_read_at = monotonic_now();
	process->maps_pause =
		MIN(MAX(2 * process->maps_pause, SHORTEST_MAPS_PAUSE), LONGEST_MAPS_PAUSE);
}

struct need need_maps(const struct subject *subject)
{
	return (struct need){read_maps, &subject->process->is_busy};
}

static void open_file(struct collector *collector, struct subject *subject, const struct need *need)
{
	struct mapped_file *file = need->mapping.file;
	struct lineage lineage = lineage_of(collector, subject);
	int64_t started = monotonic_now();
	struct binary *binary = NULL;
	struct located located;

	pthread_mutex_unlock(&collector->lock);
	int status = locate_mapped_file(collector->roots, &lineage, &need->mapping,
	                                need->avoids_paths, &located)
	                     ? binary_open(located.fd, &binary)
	                     : -ENOENT;
	pthread_mutex_lock(&collector->lock);

	mounts_hold_roots(collector->mounts, collector->roots);
	/* A later lookup has overtaken this one. */
	if (!binary && file->checked_at > started)
		return;
	file->checked_at = MAX(file->checked_at, started);
	file->holds_jit_code = status == -ENOEXEC;
	images_bind(&collector->processes.images, file, binary, &located.source);
	if (file->image && file->image->binary == binary)
		mounts_hold(collector->mounts, located.source.mount, &lineage);
}

static bool file_is_unchanged(struct image *image, const struct binary *binary)
{
	int64_t now = monotonic_now();
	struct stat status;

	if (now - image->compared_at < FILE_TIME_STEP)
		return true;
	image->compared_at = now;
	return fstat(binary_fd(binary), &status) == 0 && image_is_unchanged(image, &status);
}

/*
 * Ends a lookup in an image, and tells whether its result counts. One that was overdue hands its
 * binary to a new image, or a file that is merely slow would be loaded again and again.
 */
static bool return_binary(struct collector *collector, const struct need *need,
                          struct binary *binary, bool is_unchanged)
{
	struct images *images = &collector->processes.images;
	struct image *stand_in = file_image(need->mapping.file);

	if (need->image->binary) {
		if (!is_unchanged)
			images_let_go(images, need->image);
		return is_unchanged;
	}
	if (!is_unchanged) {
		VECTOR_PUSH(images->to_close, binary);
		return false;
	}
	if (stand_in && !stand_in->is_busy)
		images_let_go(images, stand_in);
	images_bind(images, need->mapping.file, binary, &need->image->source);
	mounts_hold(collector->mounts, need->image->source.mount, NULL);
	return false;
}

/* An open file cannot be swapped for another, but it can be written over in place. */
static void check_file(struct collector *collector, struct subject *subject,
                       const struct need *need)
{
	struct binary *binary = need->image->binary;
	int64_t started = monotonic_now();

	pthread_mutex_unlock(&collector->lock);
	bool is_unchanged = file_is_unchanged(need->image, binary);
	pthread_mutex_lock(&collector->lock);

	if (return_binary(collector, need, binary, is_unchanged))
		need->mapping.file->checked_at = started;
}

struct need need_file(const struct mapping *mapping)
{
	struct image *image = file_image(mapping->file);

	if (image)
		return (struct need){check_file, &image->is_busy, image, *mapping};
	return (struct need){open_file, &mapping->file->is_busy, NULL, *mapping};
}

struct lookup {
	struct binary *binary;
	struct lineage lineage;
	uint64_t root;
	bool has_tables, avoids_paths;
	char folders[sizeof((struct collector_settings){0}.debug_folders)];
	struct elf_addr address;
	struct binary_address_range code;
	bool is_stretch;
};

static void look_up(struct roots *roots, const struct need *need, struct lookup *lookup)
{
	struct binary *binary = lookup->binary;
	struct file_offset offset = mapping_offset(&need->mapping, need->at);
	const char *folders[MAX_DEBUG_FOLDERS];
	struct debug_search search = {need->mapping.file->path, -1, folders,
	                              .is_off = lookup->avoids_paths};

	if (!binary_address_of(binary, offset, &lookup->address)) {
		lookup->address.v = offset.v;
		lookup->code.rule.kind = UNWIND_UNREADABLE;
		lookup->code.name.gap = GAP_FILE_CORRUPT;
		name_file_offset(lookup->code.name.text, sizeof(lookup->code.name.text),
		                 need->mapping.file, offset);
		return;
	}
	if (!lookup->has_tables && !lookup->avoids_paths) {
		search.process_root = roots_open(roots, roots_hold(roots, lookup->lineage.ids[0])
		                                                ?: lookup->root);
		for (char *rest = lookup->folders;
		     rest && *rest && search.folder_count < MAX_DEBUG_FOLDERS;)
			folders[search.folder_count++] = strsep(&rest, ":");
	}
	lookup->is_stretch = !need->checks_call &&
	                     binary_address_range(binary, &search, lookup->address, &lookup->code);
	if (!lookup->is_stretch) {
		lookup->code.rule = binary_rule(binary, lookup->address);
		binary_name(binary, &search, lookup->address, &lookup->code.name);
	}
	close_scoped(&search.process_root);
}

static void add_site(struct collector *collector, struct subject *subject, const struct need *need)
{
	struct image *image = need->image;
	struct lookup lookup = {image->binary, lineage_of(collector, subject), image->source.root,
	                        image->has_tables, need->avoids_paths};

	memcpy(lookup.folders, collector->settings.debug_folders, sizeof(lookup.folders));
	pthread_mutex_unlock(&collector->lock);
	look_up(collector->roots, need, &lookup);
	enum code_role role =
		lookup.code.name.gap
			? runtime_classify_unnamed(need->mapping.file->path, &lookup.code.rule)
			: runtime_classify(lookup.code.name.text, &lookup.code.rule);
	uint8_t python_version = image->python_version;
	if (role == ROLE_INTERPRETER && !python_version)
		python_version = python_version_of(lookup.binary);
	bool is_unchanged = file_is_unchanged(image, lookup.binary);
	pthread_mutex_lock(&collector->lock);

	if (!lookup.has_tables)
		mounts_hold_roots(collector->mounts, collector->roots);
	if (!return_binary(collector, need, lookup.binary, is_unchanged))
		return;
	if (lookup.code.name.is_too_slow || lookup.code.name.gap == GAP_FILE_CORRUPT)
		problem_files_note(&collector->problem_files, need->mapping.file->path,
		                   lookup.code.name.is_too_slow ? FILE_TOO_SLOW : FILE_CORRUPT);
	struct profile *profile = collector->tally.profile;
	struct frame frame = {
		.address = lookup.address.v,
		.name = profile_add_string(profile, lookup.code.name.text),
		.module = profile_add_module(profile, need->mapping.file->path,
	                                     binary_build_id(image->binary)),
		.kind = FRAME_NATIVE,
		.gap = lookup.code.name.gap,
	};
	struct site_key key = {mapping_offset(&need->mapping, need->at).v, image->serial,
	                       SITE_IN_IMAGE};
	image->python_version = python_version;
	struct site *site = tally_add_site(&collector->tally, key, lookup.code.rule, &frame);
	site->role = role;
	if (lookup.is_stretch)
		stretches_add(&collector->tally.stretches, site,
		              lookup.address.v - lookup.code.range.start,
		              lookup.code.range.end - lookup.address.v);
	image->has_tables |= lookup.code.rule.kind != UNWIND_UNREADABLE && !lookup.avoids_paths;
	image->debug_mount = binary_debug_mount(image->binary);
	image->memory = binary_memory(image->binary);
}

struct need need_site(const struct mapping *mapping, struct proc_addr at, bool checks_call)
{
	struct image *image = mapping->file->image;

	return (struct need){add_site, &image->is_busy, image, *mapping, at, checks_call};
}

static void refresh_kernel_symbols(struct collector *collector, struct subject *subject,
                                   const struct need *need)
{
	uint64_t modules_hash = collector->kernel.modules_hash;

	pthread_mutex_unlock(&collector->lock);
	struct kernel_listing listing = kernel_listing_read(modules_hash);
	pthread_mutex_lock(&collector->lock);
	kernel_symbols_install(&collector->kernel, listing);
}

struct need need_kernel_symbols(struct collector *collector)
{
	return (struct need){refresh_kernel_symbols, &collector->kernel.is_busy};
}
