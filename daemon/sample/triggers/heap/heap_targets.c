#include "sample/triggers/heap/heap_targets.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

/*
 * A process is searched again, with exponential backoff: a new program maps its libraries one by
 * one, and may dlopen an allocator at any time.
 */
#define SHORTEST_PAUSE MILLISECOND
#define LONGEST_PAUSE SECOND
#define NEVER INT64_MAX
/* Removing probes delays placing others, so ended processes' probes are removed in batches. */
#define MOST_SPENT 128
#define MAX_JUMP_TARGETS 64 /* In one process. */
/* The kernel's own ENOTSUPP, for an instruction that it cannot step over. */
#define INSTRUCTION_UNSUPPORTED 524

struct heap_target {
	uint32_t pid, streams;
	struct probed_process entry;
	struct allocator_search search;
	uint32_t jumps; /* How many targets of indirect jumps were followed. */
	struct probes probes;
	struct probes mallocs; /* At the entries of the malloc family. */
	struct windowed_probes windowed;
	bool has_runtime_heap, lacks_mallocs;
	bool is_running_ahead; /* An allocator that is found now has already run unprobed. */
	int64_t look_at, pause;
	int64_t resident; /* Anonymous and shared bytes when last measured; 0 before that. */
};

static void report(struct heap_targets *targets, uint32_t streams, struct heap_shortfall latest)
{
	for (int stream = 1; stream < SHARED_STREAMS; stream++) {
		struct heap_shortfall *shortfall = &targets->shortfalls[stream];
		if (!(streams & 1U << stream))
			continue;
		shortfall->error = shortfall->error ?: latest.error;
		shortfall->has_probes |= latest.has_probes;
		shortfall->has_runtime_heap |= latest.has_runtime_heap;
		shortfall->has_paused |= latest.has_paused;
		shortfall->is_estimate |= latest.is_estimate;
		shortfall->growth += latest.growth;
		shortfall->was_late |= latest.was_late;
		shortfall->lacks_exits |= latest.lacks_exits;
		shortfall->has_stalled_files |= latest.has_stalled_files;
	}
}

/* Adds the growth since the last call. A process that has ended keeps its last measured size. */
static void measure(struct heap_targets *targets, struct heap_target *target)
{
	AUTO_BUFFER struct buffer text = {0};
	const char *status =
		read_text_file(&text, "/proc/%u/status", target->entry.anchor ?: target->pid);
	const char *anonymous = status ? strstr(status, "\nRssAnon:") : NULL;
	const char *shared = status ? strstr(status, "\nRssShmem:") : NULL;

	if (!anonymous || !shared)
		return;
	int64_t resident = (strtoll(strchr(anonymous, ':') + 1, NULL, 10) +
	                    strtoll(strchr(shared, ':') + 1, NULL, 10)) *
	                   (int64_t)KIB;
	if (target->resident)
		report(targets, target->streams,
		       (struct heap_shortfall){.growth = resident - target->resident});
	target->resident = resident;
}

static struct windowed_target windowed_target_of(struct heap_targets *targets,
                                                 const struct heap_target *target)
{
	return (struct windowed_target){targets->trigger, targets->prober.supervisor_fd,
	                                target->pid,      target->streams,
	                                &target->entry,   targets->scalings};
}

static void settle_windowed_probes(struct heap_targets *targets, struct heap_target *target)
{
	struct windowed_target probed = windowed_target_of(targets, target);

	windowed_probes_settle(&target->windowed, &probed);
}

void heap_targets_measure(struct heap_targets *targets, int stream)
{
	for (size_t i = 0; i < targets->all.count; i++) {
		measure(targets, targets->all.items[i]);
		if (targets->all.items[i]->streams & 1U << stream)
			settle_windowed_probes(targets, targets->all.items[i]);
	}
}

static void step_windowed_probes(struct heap_targets *targets, struct heap_target *target)
{
	struct windowed_target probed = windowed_target_of(targets, target);
	int status = windowed_probes_step(&target->windowed, &probed);

	if (status == -ESRCH || status == -UPROBE_CAPTURE_ENDED)
		status = 0;
	report(targets, target->entry.heap_streams,
	       (struct heap_shortfall){status, .has_paused = target->windowed.has_paused,
	                               .is_estimate =
	                                       target->windowed.has_paused &&
	                                       !windowed_probes_are_exact(&target->windowed)});
}

static void drop_probes(struct heap_targets *targets, struct heap_target *target)
{
	struct windowed_target probed = windowed_target_of(targets, target);

	windowed_probes_deinit(&target->windowed, &probed, &targets->spent);
	bpf_map_delete_elem(trigger_map_fd(targets->trigger, "probed"), &target->pid);
	probes_move(&targets->spent, &target->probes);
	probes_move(&targets->spent, &target->mallocs);
	target->has_runtime_heap = target->lacks_mallocs = false;
	intern_deinit(&target->search.seen);
	intern_deinit(&target->search.imports);
	target->search = (struct allocator_search){targets->tracks_blocks,
	                                           targets->prober.list_heap_functions,
	                                           targets->prober.find_span_heap};
	target->jumps = 0;
	target->entry = (struct probed_process){0};
	if (targets->spent.count >= MOST_SPENT)
		probes_remove(&targets->spent);
}

static void remove_target(struct heap_targets *targets, size_t index)
{
	AUTO_FREE struct heap_target *target = targets->all.items[index];

	drop_probes(targets, target);
	targets->all.items[index] = targets->all.items[--targets->all.count];
}

static int add_probe(struct heap_targets *targets, struct heap_target *target, int file,
                     uint64_t offset, const char *program, union probe_cookie cookie)
{
	struct uprobe_request request = {offset, target->entry.anchor, target->streams};

	return probes_add(text_equal(program, "ember_alloc") ? &target->mallocs : &target->probes,
	                  targets->prober.supervisor_fd, file, &request,
	                  trigger_program(targets->trigger, program), cookie.bits);
}

static int probe_exits(struct heap_targets *targets, struct heap_target *target,
                       const struct allocator_file *file)
{
	static const char *const programs[] = {[EXIT_BY_RETURN] = "ember_return",
	                                       [EXIT_BY_MEMSET] = "ember_memset",
	                                       [EXIT_BY_INDIRECT_JUMP] = "ember_jump"};

	for (size_t i = 0; i < file->exits.count; i++) {
		const struct function_exit *exit = &file->exits.items[i];
		int status = add_probe(targets, target, file->fd, exit->place, programs[exit->kind],
		                       (union probe_cookie){.operand = exit->operand});
		if (status != -INSTRUCTION_UNSUPPORTED)
			TRY(status);
		else if (!exit->is_optional)
			report(targets, target->streams,
			       (struct heap_shortfall){.lacks_exits = true});
	}
	return 0;
}

static int probe_entries(struct heap_targets *targets, struct heap_target *target,
                         const struct allocator_file *file, const struct allocator_file *windowed,
                         bool of_frees, const char *program)
{
	for (size_t i = 0; i < file->functions.count; i++) {
		const struct allocator_function *each = &file->functions.items[i];
		union probe_cookie cookie = {
			{target->entry.serial, MIN(each->length, UINT16_MAX), each->call}};
		/* Only one file is windowed, and a process seldom has a second runtime. */
		if (each->call == CALL_RUNTIME && file != windowed)
			cookie.runtime.arguments = each->arguments;
		else if (target->lacks_mallocs || each->call >= CALL_RUNTIME)
			continue;
		if ((each->call == CALL_FREE) == of_frees)
			TRY(add_probe(targets, target, file->fd, each->offset,
			              each->call == CALL_RUNTIME ? "ember_runtime" : program,
			              cookie));
	}
	return 0;
}

/* Frees and exits are probed first, so that no block is sampled whose free could be missed. */
static int probe_files(struct heap_targets *targets, struct heap_target *target,
                       const struct allocator_files *files, const struct allocator_file *windowed)
{
	for (size_t i = 0; i < files->count && targets->tracks_blocks; i++) {
		TRY(probe_entries(targets, target, &files->items[i], windowed, true, "ember_free"));
		TRY(probe_exits(targets, target, &files->items[i]));
	}
	for (size_t i = 0; i < files->count; i++)
		TRY(probe_entries(targets, target, &files->items[i], windowed, false,
		                  targets->tracks_blocks ? "ember_inuse" : "ember_alloc"));
	return 0;
}

/*
 * Prefers a runtime's own heap to malloc: the runtime calls malloc so often itself that probing
 * both costs twice as much.
 */
static void choose_heap(struct heap_targets *targets, struct heap_target *target,
                        const struct allocator_files *files)
{
	for (size_t i = 0; i < files->count; i++) {
		if (files->items[i].spans.count)
			target->entry.spans = files->items[i].spans;
		target->has_runtime_heap |= has_runtime_heap(&files->items[i]);
	}
	uint32_t streams =
		target->has_runtime_heap ? target->streams & ~targets->malloc_streams : 0;
	if (streams == target->entry.heap_streams)
		return;
	target->entry.heap_streams = streams;
	bpf_map_update_elem(trigger_map_fd(targets->trigger, "probed"), &target->pid,
	                    &target->entry, BPF_EXIST);
	report(targets, streams, (struct heap_shortfall){.has_runtime_heap = true});
	if (streams == target->streams) {
		target->lacks_mallocs = true;
		probes_remove(&target->mallocs);
	}
}

static bool windowed_probes_are_due(const struct heap_target *target)
{
	return target->windowed.due && target->entry.heap_streams &&
	       target->windowed.due <= monotonic_now();
}

/* Frees `files`. */
static void place_probes(struct heap_targets *targets, struct heap_target *target,
                         struct allocator_files *files)
{
	struct allocator_file *windowed = NULL;

	for (size_t i = 0; i < files->count && !target->windowed.due; i++)
		if (files->items[i].spans.count ||
		    (!windowed && has_runtime_heap(&files->items[i])))
			windowed = &files->items[i];
	choose_heap(targets, target, files);
	int status = probe_files(targets, target, files, windowed);
	if (status == -ESRCH || status == -UPROBE_CAPTURE_ENDED)
		status = 0;
	report(targets, target->streams,
	       (struct heap_shortfall){status, .was_late = target->is_running_ahead && files->count,
	                               .lacks_exits = files->lacks_exits,
	                               .has_stalled_files = files->has_stalled_files});
	if (windowed)
		windowed_probes_init(&target->windowed, windowed);
	for (size_t i = 0; i < files->count; i++) {
		close_scoped(&files->items[i].fd);
		free(files->items[i].functions.items);
		free(files->items[i].exits.items);
	}
	free(files->items);
	if (windowed_probes_are_due(target))
		step_windowed_probes(targets, target);
}

/* False if the thread that holds the probes has ended. */
static bool probe_new_files(struct heap_targets *targets, struct heap_target *target)
{
	struct allocator_files files = {0};
	bool is_alive = targets->prober.finder->find(target->entry.anchor, &target->search, &files);

	place_probes(targets, target, &files);
	return is_alive;
}

static void follow_jump(struct heap_targets *targets, struct heap_target *target,
                        const struct heap_notice *notice)
{
	struct jump_target jump = {notice->address,
	                           notice->first_page * getpagesize() + notice->distance,
	                           notice->file_size};
	struct allocator_files files = {.lacks_exits = ++target->jumps > MAX_JUMP_TARGETS};

	if (!files.lacks_exits)
		targets->prober.finder->follow(target->entry.anchor, &jump, &target->search,
		                               &files);
	/* The call that took the jump ran on before the new probes were placed. */
	files.lacks_exits |= files.count > 0;
	place_probes(targets, target, &files);
}

/*
 * Probes the process through any live thread, since the main one can end first. False if none
 * lives.
 */
static bool look_at(struct heap_targets *targets, struct heap_target *target)
{
	if (target->entry.anchor && probe_new_files(targets, target))
		return true;

	AUTO_FREE char *path = format_text("/proc/%u/task", target->pid);
	AUTO(closedir) DIR *threads = opendir(path);
	for (const struct dirent *thread; threads && (thread = readdir(threads));) {
		drop_probes(targets, target);
		target->entry = (struct probed_process){++targets->last_serial,
		                                        strtoul(thread->d_name, NULL, 10)};
		if (target->entry.anchor &&
		    bpf_map_update_elem(trigger_map_fd(targets->trigger, "probed"), &target->pid,
		                        &target->entry, BPF_ANY) == 0 &&
		    probe_new_files(targets, target))
			return true;
	}
	return false;
}

static struct heap_target *find_target(const struct heap_targets *targets, uint32_t pid)
{
	for (size_t i = 0; i < targets->all.count; i++)
		if (targets->all.items[i]->pid == pid)
			return targets->all.items[i];
	return NULL;
}

static struct heap_target *join(struct heap_targets *targets, uint32_t pid, uint32_t streams)
{
	struct heap_target *target = find_target(targets, pid);

	if (!target && targets->all.count == MAX_PROBED_PROCESSES) {
		report(targets, streams, (struct heap_shortfall){-EMFILE});
		return NULL;
	}
	if (!target) {
		target = NEW(struct heap_target);
		target->pid = pid;
		VECTOR_PUSH(targets->all, target);
	}
	measure(targets, target);
	settle_windowed_probes(targets, target);
	target->streams |= streams;
	return target;
}

static void look_soon(struct heap_target *target)
{
	target->look_at = 0;
	target->pause = SHORTEST_PAUSE;
}

void heap_targets_add(struct heap_targets *targets, uint32_t tid, int stream)
{
	static const char field[] = "\nTgid:";
	AUTO_BUFFER struct buffer text = {0};
	const char *status = read_text_file(&text, "/proc/%u/status", tid);
	const char *pid = status ? strstr(status, field) : NULL;
	struct heap_target *target =
		pid ? join(targets, strtoul(pid + strlen(field), NULL, 10), 1U << stream) : NULL;

	if (!target)
		return;
	if (target->lacks_mallocs && targets->malloc_streams & 1U << stream)
		drop_probes(targets, target);
	look_at(targets, target);
	look_soon(target);
	report(targets, 1U << stream,
	       (struct heap_shortfall){.has_probes = target->probes.count ||
	                                             target->mallocs.count ||
	                                             target->entry.heap_streams & 1U << stream});
}

struct heap_records heap_targets_read_records(struct heap_targets *targets, int stream,
                                              const struct trigger_sink *sink)
{
	struct heap_records most = {RECORDS_UNKNOWN};

	for (size_t i = 0; i < targets->all.count && targets->tracks_blocks; i++) {
		const struct heap_target *target = targets->all.items[i];
		if (target->streams & 1U << stream) {
			struct heap_records own =
				targets->prober.read_heap_records(target->pid, stream, sink);
			most = own.state > most.state ? own : most;
		}
	}
	return most;
}

void heap_targets_leave(struct heap_targets *targets, int stream)
{
	for (size_t i = targets->all.count; i-- > 0;)
		if (!(targets->all.items[i]->streams &= ~(1U << stream)))
			remove_target(targets, i);
	probes_remove(&targets->spent);
	targets->shortfalls[stream] = (struct heap_shortfall){0};
	free(targets->scalings[stream].items);
	targets->scalings[stream] = (struct scalings){0};
}

void heap_targets_notice(struct heap_targets *targets, const struct heap_notice *notice)
{
	struct heap_target *target = notice->trees ? join(targets, notice->pid, notice->trees)
	                                           : find_target(targets, notice->pid);

	if (!target)
		return;
	if (notice->kind == NOTICE_JUMP) {
		follow_jump(targets, target, notice);
		return;
	}
	if (notice->kind == NOTICE_EXEC)
		target->resident = 0;
	look_soon(target);
	target->is_running_ahead = notice->kind != NOTICE_ANCHOR_EXIT;
	if (notice->kind == NOTICE_FORK)
		report(targets, notice->trees, (struct heap_shortfall){.was_late = true});
}

int64_t heap_targets_look(struct heap_targets *targets)
{
	int64_t next = NEVER;

	for (size_t i = targets->all.count; i-- > 0;) {
		struct heap_target *target = targets->all.items[i];
		if (target->look_at <= monotonic_now()) {
			if (!look_at(targets, target)) {
				remove_target(targets, i);
				continue;
			}
			measure(targets, target);
			target->look_at = monotonic_now() + target->pause;
			target->pause = MIN(2 * target->pause, LONGEST_PAUSE);
			target->is_running_ahead = true;
		}
		if (windowed_probes_are_due(target))
			step_windowed_probes(targets, target);
		next = MIN(next,
		           MIN(target->look_at,
		               target->entry.heap_streams ? target->windowed.due ?: NEVER : NEVER));
	}
	return next;
}
