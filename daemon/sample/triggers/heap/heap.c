/* Memory allocated, and memory still in use, through probes on the malloc family. */
#include <bpf/bpf.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "sample/embedded.h"
#include "sample/triggers/heap/heap_targets.h"
#include "sample/triggers/trigger.h"

EMBED_BPF(heap);

extern const struct trigger_kind inuse_trigger;

#define NEEDS "Linux 6.1 or later, with CONFIG_UPROBE_EVENTS"
#define OPEN_CALLS 4096
/* Each CPU sets free entries of an LRU map aside, and evicts live ones if it finds none. */
#define CALLS_PER_CPU 128

/* While there is a stream, the `follower` thread keeps the target processes probed. */
struct heap {
	pthread_mutex_t lock;
	struct heap_targets targets;
	uint32_t streams;
	struct ring_buffer *notices;
	int wake_fd;
	pthread_t follower;
	bool has_follower;
};

static int take_notice(void *context, void *bytes, size_t size)
{
	struct heap *heap = context;
	struct heap_notice notice = *(struct heap_notice *)bytes;

	notice.trees &= heap->streams;
	if (notice.kind != NOTICE_FORK || notice.trees)
		heap_targets_notice(&heap->targets, &notice);
	return 0;
}

static void *follow(void *context)
{
	struct heap *heap = context;
	struct pollfd watched[] = {{heap->wake_fd, POLLIN},
	                           {ring_buffer__epoll_fd(heap->notices), POLLIN}};

	pthread_mutex_lock(&heap->lock);
	while (heap->streams) {
		ring_buffer__consume(heap->notices);
		int64_t wait = heap_targets_look(&heap->targets) - monotonic_now();
		pthread_mutex_unlock(&heap->lock);
		poll(watched, ARRAY_LENGTH(watched),
		     wait > HOUR ? -1 : howmany(MAX(wait, 0), MILLISECOND));
		eventfd_read(heap->wake_fd, &(eventfd_t){0});
		pthread_mutex_lock(&heap->lock);
	}
	pthread_mutex_unlock(&heap->lock);
	return NULL;
}

static int prepare(struct trigger *trigger, struct error *error)
{
	static const char *const for_blocks[] = {"ember_inuse", "ember_return", "ember_memset",
	                                         "ember_jump", "ember_free"};
	struct heap *heap = trigger->state;
	bool tracks_blocks = trigger->kind == &inuse_trigger;

	pthread_mutex_init(&heap->lock, NULL);
	heap->targets = (struct heap_targets){trigger, .tracks_blocks = tracks_blocks};
	bpf_program__set_autoload(trigger_program(trigger, "ember_alloc"), !tracks_blocks);
	bpf_program__set_autoload(trigger_program(trigger, "ember_runtime"), !tracks_blocks);
	bpf_program__set_autoload(trigger_program(trigger, "ember_span"), !tracks_blocks);
	for (size_t i = 0; i < ARRAY_LENGTH(for_blocks); i++)
		bpf_program__set_autoload(trigger_program(trigger, for_blocks[i]), tracks_blocks);
	bpf_map__set_max_entries(bpf_object__find_map_by_name(trigger->object, "calls"),
	                         OPEN_CALLS + CALLS_PER_CPU * MAX(libbpf_num_possible_cpus(), 1));
	return 0;
}

static int start_following(struct heap *heap, const struct trigger *trigger, struct error *error)
{
	heap->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	heap->notices =
		ring_buffer__new(trigger_map_fd(trigger, "notices"), take_notice, heap, NULL);
	heap->has_follower = heap->wake_fd >= 0 && heap->notices &&
	                     pthread_create(&heap->follower, NULL, follow, heap) == 0;
	if (!heap->has_follower)
		return fail(error, -EAGAIN,
		            "cannot start a thread: raise the limits on tasks and open files");
	return 0;
}

static void stop(struct trigger *trigger, int stream)
{
	struct heap *heap = trigger->state;

	pthread_mutex_lock(&heap->lock);
	heap->streams &= ~(1U << stream);
	heap_targets_leave(&heap->targets, stream);
	pthread_mutex_unlock(&heap->lock);
	if (heap->streams)
		return;
	eventfd_write(heap->wake_fd, 1);
	if (heap->has_follower)
		pthread_join(heap->follower, NULL);
	ring_buffer__free(heap->notices);
	close_scoped(&heap->wake_fd);
	free(heap->targets.all.items);
}

static int explain(int status, struct error *error)
{
	if (status == -EMFILE)
		return fail(error, status,
		            "at most %d probes in %d processes can be placed: select fewer",
		            MAX_PROBES, MAX_PROBED_PROCESSES);
	if (status == -UPROBE_NOT_SELECTED)
		return fail(error, status,
		            "a process could not be confirmed as one that the capture selected: "
		            "name it with --pid");
	if (status == -EACCES || status == -EPERM)
		return fail(error, status,
		            "the kernel refused a probe: grant emberd CAP_SYS_ADMIN");
	return fail(error, status, "a probe could not be placed (%s): it needs " NEEDS,
	            strerror(-status));
}

static int add_targets(struct heap *heap, int stream, const struct stream_request *request,
                       struct error *error)
{
	const struct heap_shortfall *shortfall = &heap->targets.shortfalls[stream];
	struct id_set ids = request->tree         ? (struct id_set){&request->tree, 1}
	                    : request->pids.count ? request->pids
	                                          : request->tids;

	heap->targets.prober = request->prober;
	heap->targets.malloc_streams &= ~(1U << stream);
	if (((const struct heap_parameters *)request->parameters.bytes)->probes_malloc)
		heap->targets.malloc_streams |= 1U << stream;
	for (size_t i = 0; i < ids.count && !shortfall->error; i++)
		heap_targets_add(&heap->targets, ids.items[i], stream);
	if (shortfall->error)
		return explain(shortfall->error, error);
	if (shortfall->has_probes || request->tree)
		return 0;

	struct heap_records records = heap_targets_read_records(&heap->targets, stream, NULL);
	if (records.state == RECORDS_UNKNOWN)
		return fail(
			error, -ENOENT,
			"no malloc was found: select a 64-bit process that is running, and that is "
			"not a stripped static one");
	return records.state == RECORDS_OFF ? fail(error, -ENOENT, "%s", records.note) : 0;
}

static int start(struct trigger *trigger, int stream, const struct stream_request *request,
                 struct error *error)
{
	struct heap *heap = trigger->state;

	pthread_mutex_lock(&heap->lock);
	heap->streams |= 1U << stream;
	int status = heap->has_follower ? 0 : start_following(heap, trigger, error);
	status = status ?: add_targets(heap, stream, request, error);
	pthread_mutex_unlock(&heap->lock);
	eventfd_write(heap->wake_fd, 1);
	if (status < 0)
		stop(trigger, stream);
	return status;
}

static void flush(struct trigger *trigger, int stream, const struct trigger_sink *sink)
{
	struct heap *heap = trigger->state;
	struct error note;

	pthread_mutex_lock(&heap->lock);
	ring_buffer__consume(heap->notices);
	heap_targets_measure(&heap->targets, stream);
	struct scalings scalings = heap->targets.scalings[stream];
	heap->targets.scalings[stream] = (struct scalings){0};
	struct heap_shortfall shortfall = heap->targets.shortfalls[stream];
	struct heap_records records = heap_targets_read_records(&heap->targets, stream, sink);
	pthread_mutex_unlock(&heap->lock);
	eventfd_write(heap->wake_fd, 1);
	if (scalings.count)
		sink->scale(sink->context, scalings.items, scalings.count);
	free(scalings.items);
	*sink->growth = records.state == RECORDS_KEPT ? 0 : shortfall.growth;
	if (shortfall.is_estimate)
		sink->note(
			sink->context,
			"the program allocates so fast that it was probed for only a part of the "
			"time: the pauses are estimated from its CPU time in them, and from what "
			"it allocated before and after");
	else if (shortfall.has_paused)
		sink->note(
			sink->context,
			"the program allocates so fast that it was probed for only a part of the "
			"time: the total is right, but what it did only in a pause is put down to "
			"the stacks before and after");
	if (records.note)
		sink->note(sink->context, records.note);
	else if (!shortfall.has_runtime_heap)
		sink->note(sink->context,
		           "these are the calls of malloc: a garbage collector's "
		           "own heap is not seen, and --type rss shows what grew it");
	else
		sink->note(sink->context, "this is the runtime's own heap: --malloc shows what its "
		                          "native code allocates");
	if (shortfall.error) {
		explain(shortfall.error, &note);
		fail(&note, 0, "some allocations are missing, since %s", note.message);
		sink->note(sink->context, note.message);
	} else if (shortfall.was_late) {
		sink->note(sink->context,
		           "a process or an allocator that starts during a capture runs for a "
		           "moment before it is probed, so its first allocations are missing");
	}
	if (shortfall.has_stalled_files)
		sink->note(sink->context,
		           "a file system does not answer, so an allocator in the files on it was "
		           "not probed: emberctl status names them");
	if (shortfall.lacks_exits)
		sink->note(sink->context,
		           "the allocator jumps to code that was probed late or could not be, so "
		           "some blocks may be missing: --type alloc counts them all");
	sink->catch_up(sink->context);
}

static bool amend(struct raw_sample *sample)
{
	sample->count = (double)sample->weight / sample->detail[0];
	sample->allocation_id = sample->detail[1];
	sample->allocated_type = sample->detail[2];
	sample->is_in_runtime_heap = sample->detail[3];
	sample->kernel_depth = 0;
	return true;
}

static struct fate fate(const struct trigger *trigger, uint64_t allocation_id, bool is_final)
{
	uint8_t state;

	/*
	 * At the end, a call that has not returned does not count: an exception or a longjmp may
	 * have left it.
	 */
	bool is_live = bpf_map_lookup_elem(trigger_map_fd(trigger, "allocations"), &allocation_id,
	                                   &state) == 0 &&
	               (state == ALLOCATION_RETURNED || !is_final);
	return (struct fate){is_live ? FATE_LIVE : FATE_RELEASED};
}

/* Each trigger loads its own copy of the object, so `alloc` never runs the probes of `inuse`. */
#define HEAP_TRIGGER                                                                           \
	heap_bpf, heap_bpf_end, NEEDS, sizeof(struct heap),                                    \
		.period = 1, .prepare = prepare, .start = start, .flush = flush, .stop = stop, \
		.amend = amend

const struct trigger_kind alloc_trigger = {HEAP_TRIGGER};
const struct trigger_kind inuse_trigger = {HEAP_TRIGGER, .fate = fate};
