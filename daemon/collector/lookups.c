#include "collector/lookups.h"

#include "collector/jit_table.h"

/* After a file's first lookup stalls, a second runs without paths, to avoid a stalled folder. */
#define MOST_STALLED_FOR_A_FILE 2
/* With this many lookups under way, a file system gets one at a time, and none once it stalls. */
#define MANY_LOOKUPS 64
/* The same for each kind of lookup that is about a process, and not a file. */
#define MANY_PROCESS_LOOKUPS 256
/* A file or a process may take this much CPU time at once, and after that a tenth of a CPU. */
#define CPU_BURST (10 * SECOND)
#define CPU_SHARE_DIVISOR 10
#define SHORT_LOOKUP (MILLISECOND / 10)

struct lookup {
	struct pool_task task; /* First, so that a task can be cast to its lookup. */
	struct collector *collector;
	struct resolver_input *input;
	const struct pending_lookup *pending; /* NULL for the closing of a file. */
	uint64_t device;
	void (*give_up)(struct collector *collector, struct resolver_input *input);
};

static void note_problem(struct collector *collector, const struct resolver_input *input,
                         const struct pending_lookup *pending, enum file_problem problem)
{
	char process[32];
	const char *path = "/proc/kallsyms";

	if (pending->mapping.file) {
		path = pending->mapping.file->path;
	} else if (input && input->process) {
		snprintf(process, sizeof(process), "/proc/%u", input->process->pid);
		path = process;
	}
	problem_files_note(&collector->problem_files, path, problem);
}

static void note_stalled(const struct lookup *lookup)
{
	note_problem(lookup->collector, lookup->input, lookup->pending, FILE_STALLED);
}

/* The CPU account of the file, or of the process whose generated code is read. Otherwise NULL. */
static int64_t *cpu_paid_until(const struct collector *collector,
                               const struct resolver_input *input,
                               const struct pending_lookup *pending)
{
	if (pending->mapping.file)
		return &pending->mapping.file->cpu_paid_until;
	struct jit_process *entry =
		input && input->process ? jit_table_find(collector, input->process) : NULL;
	return entry && pending->busy == &entry->is_busy ? &entry->cpu_paid_until : NULL;
}

void lookups_note_stalled(struct collector *collector)
{
	for (struct pool_task *task = pool_tasks(collector->pool); task; task = task->next)
		if (task->is_overdue && ((struct lookup *)task)->pending)
			note_stalled((struct lookup *)task);
}

static enum admission behind(const struct lookup *lookup)
{
	return lookup->task.is_overdue ? LOOKUP_REFUSED : LOOKUP_MUST_WAIT;
}

static bool is_on_device(const struct lookup *lookup, const struct mapped_file *file)
{
	return lookup->device && lookup->device == file->identity.device;
}

/* A path can lead to any file system, such as that of a container's debug folder. */
static bool may_have_stalled_elsewhere(const struct lookup *lookup)
{
	return lookup->task.is_overdue && lookup->pending && !lookup->pending->avoids_paths;
}

static bool must_avoid_paths(const struct collector *collector, const struct mapped_file *file)
{
	bool is_suspect = false;
	size_t count = 0;

	for (struct pool_task *task = pool_tasks(collector->pool); task; task = task->next) {
		count++;
		is_suspect |= task->is_overdue && is_on_device((struct lookup *)task, file);
	}
	return file->stalled_lookups > 0 || (is_suspect && count >= MANY_LOOKUPS);
}

static enum admission file_admission(struct collector *collector,
                                     const struct pending_lookup *pending)
{
	const struct mapped_file *file = pending->mapping.file;
	enum admission on_its_device = LOOKUP_MAY_RUN;
	size_t count = 0;

	if (*pending->busy)
		/* An overdue lookup has cleared `busy`, so check the count of stalled ones too. */
		return LOOKUP_MUST_WAIT;
	if (file->stalled_lookups >= MOST_STALLED_FOR_A_FILE)
		return LOOKUP_REFUSED;
	for (struct pool_task *task = pool_tasks(collector->pool); task; task = task->next) {
		const struct lookup *other = (struct lookup *)task;
		count++;
		if (is_on_device(other, file) && !may_have_stalled_elsewhere(other))
			on_its_device = MAX(on_its_device, behind(other));
	}
	if (count < MANY_LOOKUPS)
		return LOOKUP_MAY_RUN;
	if (on_its_device == LOOKUP_REFUSED)
		problem_files_note(&collector->problem_files, file->path, FILE_STALLED);
	return on_its_device;
}

bool lookup_is_overdue(const struct collector *collector, const bool *busy)
{
	for (struct pool_task *task = pool_tasks(collector->pool); task; task = task->next) {
		const struct pending_lookup *pending = ((struct lookup *)task)->pending;
		if (task->is_overdue && pending && pending->busy == busy)
			return true;
	}
	return false;
}

enum admission lookup_admission(struct collector *collector, const struct resolver_input *input,
                                const struct pending_lookup *pending)
{
	const int64_t *paid_until = cpu_paid_until(collector, input, pending);
	enum admission of_its_kind = LOOKUP_MAY_RUN;
	size_t count = 0;

	if (paid_until && !*pending->busy &&
	    *paid_until - monotonic_now() > CPU_BURST * CPU_SHARE_DIVISOR) {
		note_problem(collector, input, pending, FILE_TOO_SLOW);
		return LOOKUP_REFUSED;
	}
	if (pending->mapping.file)
		return file_admission(collector, pending);
	if (*pending->busy)
		return lookup_is_overdue(collector, pending->busy) ? LOOKUP_REFUSED
		                                                   : LOOKUP_MUST_WAIT;
	for (struct pool_task *task = pool_tasks(collector->pool); task; task = task->next) {
		const struct lookup *other = (struct lookup *)task;
		if (other->pending && other->pending->perform == pending->perform) {
			count++;
			of_its_kind = MAX(of_its_kind, behind(other));
		}
	}
	return count < MANY_PROCESS_LOOKUPS ? LOOKUP_MAY_RUN : of_its_kind;
}

static void on_overdue(struct pool_task *task)
{
	const struct lookup *lookup = (struct lookup *)task;
	const struct pending_lookup *pending = lookup->pending;

	if (!pending)
		return;
	note_stalled(lookup);
	if (lookup->give_up)
		lookup->give_up(lookup->collector, lookup->input);
	if (!pending->mapping.file)
		return;
	pending->mapping.file->stalled_lookups++;
	*pending->busy = false;
	if (pending->image)
		images_abandon(&lookup->collector->processes.images, pending->image);
}

/*
 * An upper bound on this thread's CPU time since `began`. A short lookup uses elapsed time, since
 * the system call that reads the CPU clock would double its cost.
 */
static int64_t cpu_time_since(int64_t began)
{
	static __thread int64_t last_reading;
	int64_t elapsed = monotonic_now() - began;
	int64_t before = last_reading;

	if (elapsed < SHORT_LOOKUP)
		return elapsed;
	last_reading = clock_read(CLOCK_THREAD_CPUTIME_ID);
	return MIN(elapsed, last_reading - before);
}

void lookup_run(struct collector *collector, struct resolver_input *input,
                const struct pending_lookup *pending,
                void (*give_up)(struct collector *collector, struct resolver_input *input))
{
	struct mapped_file *file = pending->mapping.file;
	int64_t *paid_until = cpu_paid_until(collector, input, pending);
	struct pending_lookup admitted = *pending;
	struct lookup lookup = {
		{on_overdue}, collector, input, &admitted, file ? file->identity.device : 0,
		give_up};

	admitted.avoids_paths = file && must_avoid_paths(collector, file);
	/* The lookup may be for a mapping that the process replaces while the lock is let go. */
	if (file)
		file->references++;
	if (pending->image)
		pending->image->references++;
	*pending->busy = true;
	pool_enter(collector->pool, &lookup.task);
	pending->perform(collector, input, &admitted);
	pool_leave(collector->pool, &lookup.task);
	if (file && lookup.task.is_overdue)
		file->stalled_lookups--;
	else
		*pending->busy = false;
	image_release(pending->image);
	if (paid_until)
		*paid_until = MAX(*paid_until, lookup.task.began) +
		              cpu_time_since(lookup.task.began) * CPU_SHARE_DIVISOR;
	if (file)
		file->references--;
	pressure_count_lookup(collector);
	pool_add_work(collector->pool);
}

static void close_binary(void *binary)
{
	binary_destroy(binary);
}

void lookup_close(struct collector *collector, struct binary *binary)
{
	struct lookup lookup = {{on_overdue}, collector, .device = binary_device(binary)};

	pool_enter(collector->pool, &lookup.task);
	pool_run_unlocked(collector->pool, close_binary, binary);
	pool_leave(collector->pool, &lookup.task);
}
