/* Whether the code at an address now is the code that lay there when it was sampled. */
#include "base/clock.h"
#include "runtime/hotspot/counters.h"
#include "runtime/hotspot/jvm.h"

#define LARGEST_COUNTERS (2 * MIB)
#define CLOCK_MARGIN (20 * MILLISECOND)
/* From this release, only collections free code. Before, a sweeper does, which has no counter. */
#define FIRST_WITHOUT_SWEEPER 20
/* The sweeper runs whenever 0.5% of the cache has changed: in a small one, all the time. */
#define SMALL_CODE_CACHE (16 * MIB)
#define SWEEP_PAUSE (250 * MILLISECOND)
/* For new code, checks may come sooner. This keeps them to about 1% of a CPU. */
#define PAUSE_PER_BLOB (MILLISECOND / 5)
/* Code freed within this time of running could also be replaced before its sample is read. */
#define RECENT (2 * SECOND)
#define CHURN_MEMORY (5 * SECOND)

static int64_t counter_value(struct cursor counters, const char *name)
{
	struct cursor value = counter_find(counters, name);

	return (int64_t)(cursor_u64(&value) % (INT64_MAX / 4));
}

/* Only full and concurrent collections unload classes. Gives 0 if there has been none. */
static int64_t last_collection(struct cursor counters, int64_t now)
{
	int64_t began = MAX(counter_value(counters, "sun.gc.collector.1.lastEntryTime"),
	                    counter_value(counters, "sun.gc.collector.2.lastEntryTime"));
	int64_t ended = MAX(counter_value(counters, "sun.gc.collector.1.lastExitTime"),
	                    counter_value(counters, "sun.gc.collector.2.lastExitTime"));
	int64_t wall = wall_now();
	int64_t started =
		MIN(counter_value(counters, "sun.rt.createVmBeginTime"), wall / MILLISECOND);

	if (!began || began > ended)
		return began ? now : 0;
	return MAX(MIN(now - wall + started * MILLISECOND + ended + CLOCK_MARGIN, now), 0);
}

static void find_collection_counters(struct jvm *jvm, struct cursor counters, uint64_t start)
{
	const char *names[] = {"sun.gc.collector.1.invocations", "sun.gc.collector.2.invocations"};

	for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
		struct cursor value = counter_find(counters, names[i]);
		jvm->reuse.counters[i] = value.left ? start + (value.at - counters.at) : 0;
		jvm->reuse.collections += cursor_u64(&value);
	}
}

/* False if the counters cannot tell when code was freed. */
static bool follow_collections(struct jvm *jvm)
{
	uint64_t count = 0;

	if (!jvm->reuse.counters[0] && !jvm->reuse.counters[1])
		return false;
	for (size_t i = 0; i < ARRAY_LENGTH(jvm->reuse.counters); i++)
		count += jvm->reuse.counters[i] ? vm_u64(&jvm->vm, jvm->reuse.counters[i]) : 0;
	if (count != jvm->reuse.collections || jvm->vm.failed)
		jvm->reuse.collected_at = monotonic_now();
	if (!jvm->vm.failed)
		jvm->reuse.collections = count;
	return true;
}

/* For samples from before the first read, only the JVM's counters show what may have been freed. */
static void read_counters(struct jvm *jvm)
{
	uint64_t start = vm_u64(&jvm->vm, jvm->layout.counters_start);
	uint64_t size = MIN(vm_u64(&jvm->vm, jvm->layout.counters_end) - start, LARGEST_COUNTERS);
	AUTO_FREE uint8_t *bytes = allocate(size + 1, 1);
	struct cursor counters = cursor_over(bytes, size);
	uint64_t cache_size = 0;

	vm_read(&jvm->vm, start, bytes, size);
	vm_refresh(&jvm->vm);
	struct cursor value = counter_find(counters, "java.cls.unloadedClasses");
	jvm->unloading.is_sought = true;
	if (value.left) {
		jvm->unloading.counter = start + (value.at - bytes);
		jvm->unloading.count = cursor_u64(&value);
	}
	if (jvm->layout.version >= FIRST_WITHOUT_SWEEPER)
		find_collection_counters(jvm, counters, start);
	jvm->reuse.noticed_at = jvm->reuse.collected_at = last_collection(counters, jvm->now);
	if (jvm->unloading.count)
		jvm->unloading.noticed_at = jvm->reuse.noticed_at;
	for (size_t i = 0; i < jvm->heaps.count; i++)
		cache_size += jvm->heaps.items[i].limit - jvm->heaps.items[i].start;
	jvm->reuse.has_small_cache = cache_size < SMALL_CODE_CACHE;
}

bool jvm_begin(struct jvm *jvm)
{
	jvm->now = monotonic_now();
	jvm->vm.fetch_limit = 0;
	vm_refresh(&jvm->vm);
	/* The counters are made before the interpreter. */
	if (!jvm->unloading.is_sought && jvm->codelets.end)
		read_counters(jvm);
	uint64_t count = vm_u64(&jvm->vm, jvm->unloading.counter ?: jvm->layout.major_version);
	jvm->has_ended = jvm->vm.failed;
	if (jvm->unloading.counter && !jvm->has_ended && count != jvm->unloading.count) {
		jvm->unloading.count = count;
		jvm->unloading.noticed_at = jvm->unloading.suspected_at = jvm->now;
	}
	return !jvm->has_ended;
}

static bool is_churning(const struct jvm *jvm)
{
	return jvm->reuse.noticed_before && jvm->now - jvm->reuse.noticed_at < RECENT &&
	       jvm->reuse.noticed_at - jvm->reuse.noticed_before < CHURN_MEMORY;
}

void jvm_notice_freeing(struct jvm *jvm)
{
	if (jvm->now - jvm->reuse.noticed_at >= SWEEP_PAUSE)
		jvm->reuse.noticed_before = jvm->reuse.noticed_at;
	jvm->reuse.noticed_at = jvm->now;
}

static void forget_blob(struct jvm *jvm, struct known_blob *known)
{
	if (known->identity.compile_id && jvm->now - known->used_at < RECENT)
		jvm_notice_freeing(jvm);
	known->identity = (struct blob_identity){0};
	known->generation++;
}

void jvm_check_blob(struct jvm *jvm, struct known_blob *known)
{
	/* An ended JVM cannot be read: trust the last reading, unless it was freeing code fast. */
	if (jvm->has_ended ? !is_churning(jvm)
	                   : blob_remains(&jvm->vm, &jvm->layout, known->start, known->identity))
		known->checked_at = jvm->now;
	else
		forget_blob(jvm, known);
	jvm->vm.failed = jvm->has_ended;
}

static void check_recent_blobs(struct jvm *jvm)
{
	jvm->reuse.swept_at = jvm->now;
	jvm->reuse.swept_blobs = 0;
	for (size_t i = 0; i < jvm->cache.blobs.values.count; i++) {
		struct known_blob *known = &jvm->cache.blobs.values.items[i];
		if (known->identity.size && jvm->now - known->used_at < RECENT) {
			jvm_check_blob(jvm, known);
			jvm->reuse.swept_blobs++;
		}
	}
}

void jvm_sweep(struct jvm *jvm)
{
	if (!jvm->unloading.counter && !jvm->has_ended)
		jvm->unloading.suspected_at = jvm->now;
	if (!jvm->has_ended)
		follow_collections(jvm);
	if (jvm->now - jvm->reuse.marks[ID_MARKS - 1].at >= SECOND) {
		memmove(jvm->reuse.marks, jvm->reuse.marks + 1,
		        (ID_MARKS - 1) * sizeof(*jvm->reuse.marks));
		jvm->reuse.marks[ID_MARKS - 1].id = jvm->reuse.highest_id;
		jvm->reuse.marks[ID_MARKS - 1].at = jvm->now;
	}
	if (jvm->now - jvm->reuse.swept_at >= SWEEP_PAUSE)
		check_recent_blobs(jvm);
}

/* Without a counter, the only sign that code has been freed is that some known code has gone. */
static int64_t last_sign_of_freeing(struct jvm *jvm)
{
	int64_t began = jvm->now;
	uint64_t fetches = jvm->vm.fetches, limit = jvm->vm.fetch_limit;

	jvm->now = monotonic_now();
	if (!is_churning(jvm) &&
	    jvm->now - jvm->reuse.swept_at >=
	            MIN(jvm->reuse.swept_blobs * PAUSE_PER_BLOB, SWEEP_PAUSE)) {
		jvm->vm.fetch_limit = 0;
		check_recent_blobs(jvm);
		jvm->vm.fetch_limit = limit ? limit + (jvm->vm.fetches - fetches) : 0;
	}
	int64_t since = is_churning(jvm) ? jvm->now : jvm->reuse.noticed_at;
	jvm->now = began;
	return since;
}

/* Call it after the blob has been read: it may have replaced another just before. */
static int64_t blob_since(struct jvm *jvm, uint32_t compile_id)
{
	int64_t latest = monotonic_now();

	/* Compile ids rise with time, and code is in place within a second of getting its id. */
	for (size_t i = 0; compile_id && i < ID_MARKS; i++)
		if (compile_id <= jvm->reuse.marks[i].id)
			latest = MIN(latest, jvm->reuse.marks[i].at + SECOND);
	if (follow_collections(jvm))
		return MIN(latest, jvm->reuse.collected_at);
	if (jvm->reuse.has_small_cache)
		return latest;
	int64_t sign = last_sign_of_freeing(jvm);
	return MIN(latest, sign);
}

struct known_blob *jvm_learn_blob(struct jvm *jvm, const struct blob *blob)
{
	struct known_blob *known = RECORD_GET(jvm->cache.blobs, blob->start);

	if (memcmp(&known->identity, &blob->identity, sizeof(blob->identity)) != 0) {
		forget_blob(jvm, known);
		known->since = blob_since(jvm, blob->identity.compile_id);
		known->start = blob->start;
		known->identity = blob->identity;
		if (known->since > jvm->sampled_at)
			jvm->map.too_late_at = jvm->now;
	}
	known->checked_at = jvm->now;
	jvm->reuse.highest_id = MAX(jvm->reuse.highest_id, blob->identity.compile_id);
	return known;
}
