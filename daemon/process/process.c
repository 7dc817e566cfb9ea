#include "process/process.h"

#include "base/clock.h"
#include "base/text.h"
#include "process/moved_code.h"

#define MAX_PROCESSES 32768
#define MAX_THREADS 65536
/* Samples go on for a moment after the exit record. */
#define EXIT_GRACE (500 * MILLISECOND)
/* For a process whose exit record may have been lost. */
#define DOUBTFUL_LIFETIME (5 * SECOND)
#define LISTED_LIFETIME MINUTE

struct thread {
	uint32_t tid;
	char name[TASK_NAME_SIZE];
	UT_hash_handle hh;
};

static void copy_name(char *to, const char *from)
{
	size_t length = strnlen(from, TASK_NAME_SIZE - 1);

	memmove(to, from, length);
	memset(to + length, 0, TASK_NAME_SIZE - length);
}

static struct thread *find_thread(const struct processes *table, uint32_t tid)
{
	struct thread *thread;

	HASH_FIND(hh, table->threads, &tid, sizeof(tid), thread);
	return thread;
}

static void remove_thread(struct processes *table, struct thread *thread)
{
	if (!thread)
		return;
	HASH_DEL(table->threads, thread);
	free(thread);
}

void processes_name_thread(struct processes *table, uint32_t tid, const char *name)
{
	if (!table->tracks_threads)
		return;
	struct thread *thread = NEW(struct thread);
	thread->tid = tid;
	copy_name(thread->name, name);
	remove_thread(table, find_thread(table, tid));
	if (HASH_COUNT(table->threads) >= MAX_THREADS)
		remove_thread(table, table->threads);
	HASH_ADD(hh, table->threads, tid, sizeof(tid), thread);
}

struct process *process_share(struct process *process)
{
	process->references++;
	return process;
}

void process_release(struct process *process)
{
	if (!process || --process->references > 0)
		return;
	space_release(process->space);
	cgroup_release(process->cgroup);
	cgroup_release(process->first_cgroup.cgroup);
	free(process->exe);
	free(process->published.service);
	buffer_deinit(&process->published.keys);
	free(process);
}

static void remove_process(struct processes *table, struct process *process)
{
	HASH_DEL(table->by_pid, process);
	process->is_gone = true;
	process_release(process);
}

struct process *processes_find(const struct processes *table, uint32_t pid)
{
	struct process *process;

	HASH_FIND(hh, table->by_pid, &pid, sizeof(pid), process);
	return process;
}

/* Takes `space`. `model` is the parent, or the same process before an exec, or NULL. */
static struct process *add_process(struct processes *table, uint32_t pid, struct space *space,
                                   const struct process *model, int64_t now)
{
	struct process *process = NEW(struct process);

	*process = (struct process){
		.pid = pid,
		.serial = ++table->last_serial,
		.references = 1,
		.space = space,
		.last_seen = now,
	};
	if (model) {
		process->parent_pid = model->parent_pid;
		process->ancestors = model->ancestors;
		process->cgroup = cgroup_share(model->cgroup);
		process->cgroup_token = model->cgroup_token;
		process->first_cgroup = model->first_cgroup;
		cgroup_share(process->first_cgroup.cgroup);
		process->trees = model->trees;
	}
	struct process *old = processes_find(table, pid);
	if (old || HASH_COUNT(table->by_pid) >= MAX_PROCESSES)
		remove_process(table, old ? old : table->by_pid);
	HASH_ADD(hh, table->by_pid, pid, sizeof(pid), process);
	return process;
}

struct process *processes_get(struct processes *table, uint32_t pid, int64_t now)
{
	struct process *process = processes_find(table, pid);

	if (process)
		return process;
	process = add_process(table, pid, space_create(0), NULL, now);
	process->has_threads = true;
	return process;
}

static void apply_fork(struct processes *table, const struct process_event *event)
{
	struct process *parent = processes_find(table, event->parent_pid);
	const struct thread *creator = find_thread(table, event->parent_tid);

	if (creator)
		processes_name_thread(table, event->tid, creator->name);
	else
		remove_thread(table, find_thread(table, event->tid));
	if (event->pid == event->parent_pid) {
		if (parent)
			parent->has_threads = true;
		return;
	}

	struct space *space = parent ? space_share(parent->space) : space_create(0);
	char *exe = parent && parent->exe ? copy_text(parent->exe) : NULL;
	struct process *child = add_process(table, event->pid, space, parent, event->time);
	child->exe = exe;
	child->parent_pid = event->parent_pid;
	uint32_t *ancestors = child->ancestors.pids;
	memmove(ancestors + 1, ancestors, sizeof(child->ancestors) - sizeof(*ancestors));
	ancestors[0] = event->parent_pid;
	child->born = event->time;
	if (parent)
		child->moves = parent->moves;
	creator = find_thread(table, event->tid);
	if (creator)
		copy_name(child->comm, creator->name);
}

void processes_follow_tree(struct processes *table, int stream, uint32_t root, int64_t now)
{
	for (struct process *process = table->by_pid; process; process = process->hh.next)
		process->trees &= ~(1U << stream);
	table->tree_roots[stream].pid = root;
	table->tree_roots[stream].since = now;
}

static uint32_t take_tree_roots(struct processes *table, const struct process_event *exec)
{
	uint32_t streams = 0;

	for (size_t stream = 0; stream < ARRAY_LENGTH(table->tree_roots); stream++) {
		if (table->tree_roots[stream].pid == exec->pid &&
		    table->tree_roots[stream].since <= exec->time) {
			table->tree_roots[stream].pid = 0;
			streams |= 1U << stream;
		}
	}
	return streams;
}

static void apply_name(struct processes *table, const struct process_event *event)
{
	struct process *process = processes_find(table, event->pid);

	if (event->kind == EVENT_EXEC) {
		process = add_process(table, event->pid, space_create(event->time), process,
		                      event->time);
		process->born = event->time;
		process->trees |= take_tree_roots(table, event);
	}
	if (process && event->tid == event->pid)
		copy_name(process->comm, event->name);
	processes_name_thread(table, event->tid, event->name);
}

/*
 * Frees the process that exited EXITS_REMEMBERED exits ago, without waiting for a sweep. Under
 * heavy churn, the next process then reuses memory that is still in the CPU's cache.
 */
static void forget_earlier_exit(struct processes *table, const struct process_event *exit)
{
	uint32_t *slot = &table->exited[table->exits++ % EXITS_REMEMBERED];
	struct process *earlier = processes_find(table, *slot);

	if (earlier && earlier->leader_exited && !earlier->has_threads &&
	    exit->time - earlier->last_seen > EXIT_GRACE)
		remove_process(table, earlier);
	*slot = exit->pid;
}

static void apply_exit(struct processes *table, const struct process_event *event)
{
	struct process *process = processes_find(table, event->pid);

	remove_thread(table, find_thread(table, event->tid));
	if (!process)
		return;
	process->thread_exited = true;
	if (event->tid == event->pid) {
		process->leader_exited = true;
		process->last_seen = event->time;
		forget_earlier_exit(table, event);
	}
}

static bool awaits_program(const struct process *process)
{
	return process->space->known_at && process->space->mappings.count == 0;
}

struct mapping processes_mapping(struct processes *table, const struct process_event *event,
                                 int64_t born)
{
	return (struct mapping){
		.start = {event->start},
		.end = {event->start + event->size},
		.offset = {event->offset},
		.file = images_file(&table->images, event),
		.born = born,
		.is_shared = STARTS_WITH_ANY(event->name, "/dev/zero", "/anon_hugepage", "/SYSV"),
	};
}

static void apply_map(struct processes *table, const struct process_event *event)
{
	struct mapping mapping = processes_mapping(table, event, event->time);
	struct process *process = processes_get(table, event->pid, event->time);

	/* An exec maps the program before its loader. */
	if (awaits_program(process)) {
		process->program_at = mapping.start;
		if (mapping.file && !process->exe)
			process->exe = copy_text(text_basename(mapping.file->path));
	}
	if (may_hold_moved_code(event)) {
		mapping.moved = moved_code_beneath(process->space, &mapping);
		process->moves.suspected_at = event->time;
	}
	space_map(&process->space, mapping);
}

void processes_apply(struct processes *table, const struct process_event *event)
{
	if (event->kind == EVENT_RECORDS_LOST) {
		table->records_lost_at = event->time;
		while (table->threads)
			remove_thread(table, table->threads);
	} else if (event->pid == 0 || event->pid == UINT32_MAX) {
		return; /* Outside this pid namespace. */
	} else if (event->kind == EVENT_FORK) {
		apply_fork(table, event);
	} else if (event->kind == EVENT_EXEC || event->kind == EVENT_RENAME) {
		apply_name(table, event);
	} else if (event->kind == EVENT_EXIT) {
		apply_exit(table, event);
	} else if (event->kind == EVENT_MAP) {
		apply_map(table, event);
	}
}

/* The kernel answers from memory, without asking the file system, so this does not block. */
static char *read_exe(uint32_t id)
{
	static const char deleted[] = " (deleted)";
	AUTO_FREE char *link = format_text("/proc/%u/exe", id);
	char path[PATH_MAX] = "";

	if (readlink(link, path, sizeof(path) - 1) <= 0)
		return NULL;
	if (text_ends_with(path, deleted))
		path[strlen(path) - strlen(deleted)] = '\0';
	return copy_text(text_basename(path));
}

/* Lost records may have held its exec, so its executable is checked once after each loss. */
static bool has_other_exe(const struct processes *table, struct process *process, uint32_t tid)
{
	if (!process->exe || MAX(process->born, process->exe_checked_at) >= table->records_lost_at)
		return false;
	AUTO_FREE char *exe = read_exe(tid);
	process->exe_checked_at = table->records_lost_at;
	return exe && !text_equal(exe, process->exe);
}

static struct process *apply_missed_exec(struct processes *table, const struct process *old,
                                         int64_t now)
{
	struct process *process = add_process(table, old->pid, space_create(0), old, now);

	process->has_threads = true;
	return process;
}

static void keep_first_cgroup(struct process *process, const struct raw_sample *sample)
{
	struct cgroup *cgroup =
		cgroup_from_names(cursor_over(sample->kernel, sample->cgroup_names_size));

	/* An earlier sample may have had to take the parent's, so look it up again. */
	if (!process->cgroup || !text_equal(process->cgroup->path, cgroup->path))
		process->cgroup_token = 0;
	cgroup_release(process->first_cgroup.cgroup);
	process->first_cgroup = (struct remembered_cgroup){sample->cgroup_token, cgroup};
}

struct process *processes_of_sample(struct processes *table, struct raw_sample *sample)
{
	struct process *process = processes_get(table, sample->pid, sample->time);

	if (has_other_exe(table, process, sample->tid))
		process = apply_missed_exec(table, process, sample->time);
	if (!sample->is_described) {
		const struct thread *thread = find_thread(table, sample->tid);
		copy_name(sample->comm, process->comm);
		copy_name(sample->thread, thread ? thread->name : "");
	} else if (sample->kernel_depth == 0 && strcmp(sample->comm, process->comm) != 0) {
		/* A name that no record announced means a missed exec, and wrong mappings. */
		if (process->comm[0])
			process = apply_missed_exec(table, process, sample->time);
		copy_name(process->comm, sample->comm);
	}
	if (sample->cgroup_names_size)
		keep_first_cgroup(process, sample);
	process->last_seen = sample->time;
	return process;
}

struct lineage processes_lineage(const struct processes *table, const struct process *process,
                                 uint32_t tid)
{
	struct lineage lineage = {.ids = {tid, process->pid}};

	lineage.count = lineage.own = tid == process->pid ? 1 : 2;
	while (process && process->parent_pid && lineage.count < ARRAY_LENGTH(lineage.ids)) {
		lineage.ids[lineage.count++] = process->parent_pid;
		process = processes_find(table, process->parent_pid);
	}
	return lineage;
}

void processes_find_exe(const struct processes *table, struct process *process, uint32_t tid)
{
	bool saw_birth = process->born > table->records_lost_at;

	if (process->exe || (saw_birth && awaits_program(process)))
		return;
	/* It has only forked, so ask the parent: the child may since have ended or run exec. */
	if (saw_birth && process->parent_pid)
		process->exe = read_exe(process->parent_pid);
	if (!process->exe)
		process->exe = read_exe(tid) ?: read_exe(process->pid) ?: copy_text("");
}

const struct mapping *process_program_mapping(const struct process *process,
                                              const struct space *space)
{
	for (size_t i = 0; process->exe && i < space->mappings.count; i++) {
		const struct mapping *mapping = &space->mappings.items[i];
		if (mapping->file && text_equal(text_basename(mapping->file->path), process->exe))
			return mapping;
	}
	return NULL;
}

/* The main thread may exit first, and stays in /proc/PID/task until all threads have exited. */
static bool has_ended(struct process *process)
{
	enum {
		LINKS_WITH_ONE_THREAD = 3
	};
	char path[32];
	struct stat tasks;

	if (!process->has_threads)
		return process->leader_exited;
	if (!process->thread_exited)
		return false;
	process->thread_exited = false;
	snprintf(path, sizeof(path), "/proc/%u/task", process->pid);
	return stat(path, &tasks) < 0 ||
	       (process->leader_exited && tasks.st_nlink <= LINKS_WITH_ONE_THREAD);
}

static int by_last_seen(const struct process *left, const struct process *right)
{
	return COMPARE(left->last_seen, right->last_seen);
}

static size_t share_of_mappings(const struct process *process)
{
	return process->space->mappings.count / process->space->references;
}

void processes_shed_mappings(struct processes *table, size_t most)
{
	struct process *process;
	int64_t mappings = 0;

	for (process = table->by_pid; process; process = process->hh.next)
		mappings += share_of_mappings(process);
	if (mappings <= (int64_t)most)
		return;
	HASH_SORT(table->by_pid, by_last_seen);
	for (process = table->by_pid; process && mappings > (int64_t)most;
	     process = process->hh.next) {
		mappings -= share_of_mappings(process);
		space_release(process->space);
		process->space = space_create(0);
	}
}

void processes_sweep(struct processes *table, int64_t now)
{
	struct process *process;
	struct process *next;

	HASH_ITER(hh, table->by_pid, process, next) {
		int64_t idle = now - process->last_seen;
		bool is_doubtful =
			process->space->known_at <= table->records_lost_at && !process->trees;
		if ((idle > EXIT_GRACE && has_ended(process)) ||
		    (is_doubtful && idle > DOUBTFUL_LIFETIME &&
		     (!process->listed_at || now - process->listed_at > LISTED_LIFETIME)))
			remove_process(table, process);
	}
	processes_shed_mappings(table, space_most_mappings());
}

void processes_deinit(struct processes *table)
{
	while (table->by_pid)
		remove_process(table, table->by_pid);
	while (table->threads)
		remove_thread(table, table->threads);
	for (size_t i = 0; i < CGROUPS_REMEMBERED; i++)
		cgroup_release(table->cgroups[i].cgroup);
	images_deinit(&table->images);
}
