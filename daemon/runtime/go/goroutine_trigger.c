/* --type goroutine: reads all goroutines of the selected processes, again and again. */
#include <dirent.h>

#include "base/file.h"
#include "base/text.h"
#include "process/procfs.h"
#include "runtime/go/goroutines.h"
#include "sample/timer_pair.h"
#include "sample/triggers/trigger.h"

#define HERTZ_PER_SWEEP 5 /* A sweep yields many samples, so sweeps run at a lower rate. */
#define PAUSE_PER_COST 10
#define SEARCH_PAUSE SECOND
#define SAMPLES_AT_ONCE 1000
#define MOST_PROCESSES 256

/* A process that was examined. Other programs are listed too, so that they are opened only once. */
struct target {
	uint32_t pid;
	char *program;
	struct go_process process;
	struct goroutine_reader *reader; /* NULL if it is not a Go program. */
	bool is_listed;
};

struct sweeps {
	struct pid_list pids;
	uint32_t tree;
	int64_t period, swept_at, searched_at;
	VECTOR(struct target *) targets;
	bool has_read, has_too_many;
};

struct sweep {
	const struct target *target;
	int stream;
	const struct trigger_sink *sink;
	int64_t length, capture_length;
	size_t samples;
};

static struct sweeps *sweeps_of(struct trigger *trigger, int stream)
{
	return (struct sweeps *)trigger->state + stream;
}

static void target_destroy(struct target *target)
{
	goroutine_reader_destroy(target->reader);
	go_process_deinit(&target->process);
	free(target->program);
	free(target);
}

static size_t count_readers(const struct sweeps *sweeps)
{
	size_t count = 0;

	for (size_t i = 0; i < sweeps->targets.count; i++)
		count += sweeps->targets.items[i]->reader != NULL;
	return count;
}

static void list_process(struct sweeps *sweeps, uint32_t pid)
{
	AUTO_FREE char *path = format_text("/proc/%u/exe", pid);
	char program[PATH_MAX] = "";

	if (readlink(path, program, sizeof(program) - 1) < 0)
		return;
	for (size_t i = 0; i < sweeps->targets.count; i++) {
		struct target *known = sweeps->targets.items[i];
		if (known->pid == pid && text_equal(known->program, program)) {
			known->is_listed = true;
			return;
		}
	}
	sweeps->has_too_many |= count_readers(sweeps) == MOST_PROCESSES;
	struct go_process process;
	if (count_readers(sweeps) == MOST_PROCESSES || go_process_open(pid, &process) == -ESRCH)
		return;

	struct target *target = NEW(struct target);
	*target = (struct target){pid, copy_text(program), process, .is_listed = true};
	if (process.binary)
		target->reader = goroutine_reader_create(&target->process);
	VECTOR_PUSH(sweeps->targets, target);
}

static void list_tree(struct sweeps *sweeps)
{
	struct pid_list tree = {0};

	VECTOR_PUSH(tree, sweeps->tree);
	for (size_t i = 0; i < MIN(tree.count, EMBER_MAX_SELECTED_IDS); i++) {
		list_process(sweeps, tree.items[i]);
		procfs_add_children(tree.items[i], &tree);
	}
	free(tree.items);
}

static void search(struct sweeps *sweeps)
{
	AUTO(closedir) DIR *all = sweeps->pids.count || sweeps->tree ? NULL : opendir("/proc");
	size_t kept = 0;

	for (size_t i = 0; i < sweeps->pids.count; i++)
		list_process(sweeps, sweeps->pids.items[i]);
	if (sweeps->tree)
		list_tree(sweeps);
	for (const struct dirent *entry; all && (entry = readdir(all));)
		list_process(sweeps, strtoul(entry->d_name, NULL, 10));
	for (size_t i = 0; i < sweeps->targets.count; i++) {
		struct target *target = sweeps->targets.items[i];
		if (!target->is_listed) {
			target_destroy(target);
			continue;
		}
		target->is_listed = false;
		sweeps->targets.items[kept++] = target;
	}
	sweeps->targets.count = kept;
	sweeps->searched_at = monotonic_now();
}

static void emit(void *context, const struct goroutine *goroutine)
{
	struct sweep *sweep = context;
	struct raw_sample sample = go_process_sample(&sweep->target->process, sweep->stream,
	                                             goroutine->frames, goroutine->depth);

	sample.weight = goroutine->count * sweep->length;
	sample.count = (double)sample.weight / sweep->capture_length;
	sample.cut = goroutine->cut;
	sample.labels = goroutine->labels.at;
	sample.labels_size = goroutine->labels.left;
	snprintf(sample.leaf, sizeof(sample.leaf), "[%s]", goroutine->state);
	sweep->sink->sample(sweep->sink->context, &sample);
	if (++sweep->samples % SAMPLES_AT_ONCE == 0)
		sweep->sink->catch_up(sweep->sink->context);
}

/* Each goroutine that a sweep finds weighs the time since the previous sweep. */
static int64_t sweep_all(struct trigger *trigger, int stream, const struct trigger_sink *sink)
{
	struct sweeps *sweeps = sweeps_of(trigger, stream);
	AUTO_FREE struct page_cache *memory = NEW(struct page_cache);
	int64_t began = monotonic_now();
	int64_t start = (int64_t)trigger->control->starts[stream];
	int64_t end = (int64_t)trigger->control->ends[stream];
	struct sweep sweep = {NULL, stream, sink, MIN(began, end) - MAX(sweeps->swept_at, start),
	                      MAX(end - start, 1)};

	/* The children of a command come and go. */
	if (sweeps->tree || began - sweeps->searched_at > MIN(SEARCH_PAUSE, (began - start) / 2))
		search(sweeps);
	for (size_t i = 0; i < sweeps->targets.count && sweep.length > 0; i++) {
		struct target *target = sweeps->targets.items[i];
		if (!target->reader)
			continue;
		sweep.target = target;
		go_process_use(&target->process, memory);
		int status =
			goroutines_read(target->reader, began + LONGEST_GO_READING, emit, &sweep);
		sweeps->has_read |= status != -ENOENT;
		if (status == -ETIME)
			sink->note(sink->context,
			           "there are too many goroutines to read in 5 s, so the "
			           "newest are left out");
		binary_release_pages(target->process.binary);
	}
	sweeps->swept_at = began;

	/* Of random length, so as not to stay in step with the program. */
	int64_t pause = MAX(sweeps->period, PAUSE_PER_COST * (monotonic_now() - began));
	return began + pause / 2 + (int64_t)(timer_random() % (uint64_t)pause);
}

static void flush(struct trigger *trigger, int stream, const struct trigger_sink *sink)
{
	const struct sweeps *sweeps = sweeps_of(trigger, stream);

	sweep_all(trigger, stream, sink);
	if (!sweeps->has_read)
		sink->note(sink->context,
		           "no goroutines were found: select a running 64-bit program "
		           "of Go 1.19 or later");
	if (sweeps->has_too_many)
		sink->note(sink->context, "only 256 Go programs were read: select some with --pid");
	sink->catch_up(sink->context);
}

static void stop(struct trigger *trigger, int stream)
{
	struct sweeps *sweeps = sweeps_of(trigger, stream);

	for (size_t i = 0; i < sweeps->targets.count; i++)
		target_destroy(sweeps->targets.items[i]);
	free(sweeps->targets.items);
	free(sweeps->pids.items);
	*sweeps = (struct sweeps){0};
}

static int start(struct trigger *trigger, int stream, const struct stream_request *request,
                 struct error *error)
{
	struct sweeps *sweeps = sweeps_of(trigger, stream);

	if (request->tids.count || request->cpus.count)
		return fail(
			error, -EINVAL,
			"a goroutine belongs to no thread or CPU: select its process with --pid");
	sweeps->tree = request->tree;
	sweeps->period = HERTZ_PER_SWEEP * SECOND / MAX(request->frequency, 1);
	for (size_t i = 0; i < request->pids.count; i++)
		VECTOR_PUSH(sweeps->pids, request->pids.items[i]);
	search(sweeps);
	if (!sweeps->pids.count || count_readers(sweeps))
		return 0;
	stop(trigger, stream);
	return fail(error, -ENOENT,
	            "no such process is a running 64-bit Go program: for the threads "
	            "of any other, use --type wall");
}

const struct trigger_kind goroutine_trigger = {
	.state_size = SHARED_STREAMS * sizeof(struct sweeps),
	.start = start,
	.sweep = sweep_all,
	.flush = flush,
	.stop = stop,
};
