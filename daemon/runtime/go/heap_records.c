#include "runtime/go/heap_records.h"

#include <math.h>

#include "binary/place.h"
#include "runtime/go/go_process.h"
#include "sample/sampler.h"

#define USUAL_RATE (512 * KIB)
#define HEAP_BUCKET 1
#define BUCKETS_AT_ONCE 1000

/* One per stack and block size. The stack follows, then the counts of allocations and frees. */
struct bucket {
	uint64_t next_in_slot, next, kind, hash, size, depth;
};

static bool read_bucket(struct go_process *process, uint64_t address, struct bucket *ret)
{
	return page_cache_read(process->memory, address, ret, sizeof(*ret)) &&
	       ret->kind == HEAP_BUCKET && ret->size && ret->depth <= EMBER_MAX_FRAMES;
}

static bool is_bucket_list(struct go_process *process, uint64_t address)
{
	return read_bucket(process, page_cache_word(process->memory, address), &(struct bucket){0});
}

/*
 * Recognises MemProfileRate: its initial value in the file is the usual rate; or, in older
 * releases, the function that parses GODEBUG refers to it.
 */
static bool is_rate(struct go_process *process, uint64_t address)
{
	struct references set = binary_go_references(process->binary, "runtime.parsedebugvars");
	struct elf_addr at = {address - process->bias};
	uint64_t initial;

	for (size_t i = 0; i < set.count; i++)
		if (set.addresses[i] == at.v)
			return true;
	return binary_read(process->binary, at, &initial, sizeof(initial)) && initial == USUAL_RATE;
}

/* Go also lists the frames that a function is inlined into. Skip them: the collector adds them. */
static size_t skip_inlining_frames(struct go_process *process, const uint64_t *frames, size_t depth)
{
	AUTO_BUFFER struct buffer places = {0};
	size_t count = 1;

	binary_places(process->binary, (struct elf_addr){frames[0] - 1 - process->bias}, &places);
	struct cursor in = cursor_over(places.data, places.size);
	for (bool is_first = true; in.left && count < depth; is_first = false) {
		struct named_place place = place_decode(&in);
		count += !is_first && place.at.v == frames[count] - 1 - process->bias;
	}
	return count;
}

static void emit(struct go_process *process, uint64_t address, const struct bucket *bucket,
                 double rate, int stream, const struct trigger_sink *sink)
{
	uint64_t frames[EMBER_MAX_FRAMES + 2];
	size_t depth = 0;

	if (!page_cache_read(process->memory, address + sizeof(*bucket), frames,
	                     (bucket->depth + 2) * sizeof(*frames)))
		return;
	int64_t live = (int64_t)(frames[bucket->depth] - frames[bucket->depth + 1]);
	if (live <= 0)
		return;
	for (size_t i = 0, step; i < bucket->depth; i += step) {
		step = skip_inlining_frames(process, frames + i, bucket->depth - i);
		frames[depth++] = frames[i] - 1;
	}

	struct raw_sample sample = go_process_sample(process, stream, frames, depth);
	sample.count = live / (rate > 1 ? -expm1(-(double)bucket->size / rate) : 1);
	sample.weight = (uint64_t)fmin(sample.count * bucket->size, 0x1p62);
	sample.is_in_runtime_heap = true;
	if (!depth ||
	    binary_rule(process->binary, (struct elf_addr){frames[depth - 1] - process->bias})
	                    .kind != UNWIND_ROOT)
		sample.cut = GAP_RECORD_TOO_SHORT;
	sink->sample(sink->context, &sample);
}

static const struct heap_records off = {
	RECORDS_OFF,
	"this Go program keeps no records of its heap, since it never asks for a heap "
	"profile or has set MemProfileRate to 0: --type rss shows what grew its memory"};
static const struct heap_records kept = {
	RECORDS_KEPT, "Go's heap is shown whole, as its last garbage collection left it: not only "
		      "what the capture saw allocated"};

struct heap_records go_heap_records(uint32_t pid, int stream, const struct trigger_sink *sink)
{
	AUTO_GO_PROCESS struct go_process process;
	AUTO_FREE struct page_cache *memory = NEW(struct page_cache);
	struct bucket bucket;

	if (go_process_open(pid, &process) < 0)
		return (struct heap_records){RECORDS_UNKNOWN};
	go_process_use(&process, memory);

	uint64_t rate_at = go_process_variable(&process, "runtime.profilealloc", is_rate);
	int64_t rate = rate_at ? (int64_t)page_cache_word(memory, rate_at) : 0;
	if (rate <= 0)
		return off;
	if (!sink)
		return kept;

	uint64_t list = go_process_variable(&process, "runtime.stkbucket", is_bucket_list);
	uint64_t at = page_cache_word(memory, list);
	int64_t deadline = monotonic_now() + LONGEST_GO_READING;
	for (size_t count = 1; read_bucket(&process, at, &bucket); count++) {
		if (monotonic_now() > deadline) {
			sink->note(sink->context,
			           "there are too many heap records to read in 5 s, so "
			           "the oldest are left out");
			break;
		}
		emit(&process, at, &bucket, (double)rate, stream, sink);
		at = bucket.next;
		if (count % BUCKETS_AT_ONCE == 0)
			sink->catch_up(sink->context);
	}
	return kept;
}
