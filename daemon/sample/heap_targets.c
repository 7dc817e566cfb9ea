#include "sample/heap_targets.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"

/* A new program maps its libraries one by one, so it is looked at again, ever more rarely. */
#define SHORTEST_PAUSE MILLISECOND
#define LONGEST_PAUSE SECOND
#define NEVER INT64_MAX
/* Removing probes holds up the placing of others, so those of ended processes are saved up. */
#define MOST_SPENT 128

struct heap_target {
	uint32_t pid, streams;
	struct probed_process entry;
	struct intern seen_files;
	struct probes probes;
	bool is_running_ahead; /* It has forked or run a program since the capture began. */
	int64_t look_at, pause;
};

DEFINE_CLEANUP(DIR *, closedir)

static void report(struct heap_targets *targets, uint32_t streams, struct heap_shortfall news)
{
	for (int stream = 1; stream < SHARED_STREAMS; stream++) {
		struct heap_shortfall *shortfall = &targets->shortfalls[stream];
		if (!(streams & 1U << stream))
			continue;
		shortfall->error = shortfall->error ?: news.error;
		shortfall->has_probes |= news.has_probes;
		shortfall->was_late |= news.was_late;
	}
}

static void drop_probes(struct heap_targets *targets, struct heap_target *target)
{
	bpf_map_delete_elem(trigger_map_fd(targets->trigger, "probed"), &target->pid);
	probes_move(&targets->spent, &target->probes);
	intern_deinit(&target->seen_files);
	target->seen_files = (struct intern){0};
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
                     const struct allocator_function *function, const char *program, bool is_return)
{
	union probe_cookie cookie = {
		{target->entry.serial, MIN(function->length, UINT16_MAX), function->call}};
	struct uprobe_request request = {function->offset, target->entry.anchor, is_return};

	return probes_add(&target->probes, targets->prober.supervisor_fd, file, &request,
	                  trigger_program(targets->trigger, program), cookie.bits);
}

/*
 * The kernel's return probe replaces the return address, and an exception that meets that ends the
 * program. So a function that may throw has plain probes on its return instructions instead.
 */
static int probe_frees_and_returns(struct heap_targets *targets, struct heap_target *target,
                                   const struct allocator_file *file)
{
	for (size_t i = 0; i < file->returns.count; i++)
		TRY(add_probe(targets, target, file->fd,
		              &(struct allocator_function){file->returns.items[i]},
		              "ember_allocated", false));
	for (size_t i = 0; i < file->functions.count; i++) {
		const struct allocator_function *each = &file->functions.items[i];
		if (each->call == CALL_FREE)
			TRY(add_probe(targets, target, file->fd, each, "ember_free", false));
		else if (each->call != CALL_NEW)
			TRY(add_probe(targets, target, file->fd, each, "ember_allocated", true));
	}
	return 0;
}

/* Frees and returns come first, so that no block is noted without a way to see it go. */
static int probe_file(struct heap_targets *targets, struct heap_target *target,
                      const struct allocator_file *file)
{
	if (targets->tracks_blocks)
		TRY(probe_frees_and_returns(targets, target, file));
	for (size_t i = 0; i < file->functions.count; i++) {
		const struct allocator_function *each = &file->functions.items[i];
		if (each->call == CALL_FREE ||
		    (targets->tracks_blocks && each->call == CALL_NEW && !each->has_returns))
			continue;
		TRY(add_probe(targets, target, file->fd, each,
		              targets->tracks_blocks ? "ember_inuse" : "ember_alloc", false));
	}
	return 0;
}

/* False if the anchor has ended. */
static bool probe_new_files(struct heap_targets *targets, struct heap_target *target)
{
	struct allocator_files files = {0};
	bool is_alive = targets->prober.find(target->entry.anchor, &target->seen_files, &files);

	for (size_t i = 0; i < files.count; i++) {
		int status = probe_file(targets, target, &files.items[i]);
		report(targets, target->streams,
		       (struct heap_shortfall){status == -ESRCH ? 0 : status,
		                               .was_late = target->is_running_ahead});
		close(files.items[i].fd);
		free(files.items[i].functions.items);
		free(files.items[i].returns.items);
	}
	free(files.items);
	return is_alive;
}

/* A main thread can end before the others, so any that lives will do. False if none does. */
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
	look_at(targets, target);
	look_soon(target);
	report(targets, 1U << stream,
	       (struct heap_shortfall){.has_probes = target->probes.count > 0});
}

void heap_targets_leave(struct heap_targets *targets, int stream)
{
	for (size_t i = targets->all.count; i-- > 0;)
		if (!(targets->all.items[i]->streams &= ~(1U << stream)))
			remove_target(targets, i);
	probes_remove(&targets->spent);
	targets->shortfalls[stream] = (struct heap_shortfall){0};
}

void heap_targets_notice(struct heap_targets *targets, const struct heap_notice *notice)
{
	struct heap_target *target = notice->trees ? join(targets, notice->pid, notice->trees)
	                                           : find_target(targets, notice->pid);

	if (!target)
		return;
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
			target->look_at = target->pause > LONGEST_PAUSE
			                          ? NEVER
			                          : monotonic_now() + target->pause;
			target->pause *= 2;
		}
		next = MIN(next, target->look_at);
	}
	return next;
}
