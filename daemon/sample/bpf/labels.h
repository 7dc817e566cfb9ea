/*
 * Adds the running thread's own labels to its snapshot: Go's pprof labels, or OpenTelemetry's
 * thread context. They change with each request, so the collector could not read them later.
 */
#pragma once

#include "sample/bpf/stack_copy.h"
#include "sample/bpf/walk_state.h"

#define LABEL_SOURCES 1024
#define LABEL_ROOM (MOST_LABEL_BYTES + 8)
#ifdef __TARGET_ARCH_arm64
#define SAVED_GOROUTINE 28
#else
#define SAVED_GOROUTINE 1 /* r14 */
#endif

DEFINE_MAP(label_sources, LRU_HASH, 0, LABEL_SOURCES, struct label_source_key, struct label_source);

struct label_reading {
	struct label_source_key key;
	struct label_source source;
	__u64 thread, goroutine, hashes, pairs, size;
	struct {
		__u64 low, high;
	} stack;
	struct {
		__u64 address, length;
	} text, list;
	struct go_map map;
} __attribute__((may_alias));

#define BEGIN_READING                          \
	struct walk_state *walk = this_walk(); \
	if (!walk)                             \
		return 0;                      \
	struct label_reading *reading = (void *)walk->own

static __always_inline __u64 peek_word(struct walk_state *walk, __u64 address)
{
	bpf_probe_read_user(&walk->word, sizeof(walk->word), (void *)address);
	return walk->word;
}

static __always_inline __u8 *label_byte(struct walk_state *walk, __u64 offset)
{
	offset += walk->head.size - sizeof(walk->head);
	barrier_var(offset);
	return walk->body + (offset & (SNAPSHOT_AREA - 1));
}

/* Of a Go string. 0 if it cannot be read, or does not fit. */
__noinline int ember_copy_text(__u64 address)
{
	BEGIN_READING;
	if (bpf_probe_read_user(&reading->text, sizeof(reading->text), (void *)address))
		return 0;
	__u64 length = lesser(reading->text.length, LONGEST_LABEL_TEXT);
	*label_byte(walk, offsetof(struct label_copy, is_cut)) |= length != reading->text.length;
	if (reading->size + 1 + length > MOST_LABEL_BYTES)
		return 0;
	__u8 *to = label_byte(walk, reading->size);
	*to = length;
	reading->size += 1 + length;
	barrier_var(length);
	return bpf_probe_read_user(to + 1, length & LONGEST_LABEL_TEXT,
	                           (void *)reading->text.address) == 0;
}

__noinline int ember_copy_pair(__u64 key, __u64 value)
{
	BEGIN_READING;
	__u64 before = reading->size;
	if (ember_copy_text(key) && ember_copy_text(value))
		reading->pairs++;
	else
		reading->size = before;
	return 0;
}

/* 1 if a further one follows, whose address is then the walk's word. */
__noinline int ember_copy_bucket(__u64 bucket)
{
	BEGIN_READING;
	reading->hashes = peek_word(walk, bucket);
	for (__u64 slot = 0; slot < GO_BUCKET_SLOTS; slot++, reading->hashes >>= 8)
		if ((__u8)reading->hashes >= GO_LOWEST_TOP_HASH)
			ember_copy_pair(GO_BUCKET_KEY(bucket, slot),
			                GO_BUCKET_KEY(bucket, GO_BUCKET_SLOTS + slot));
	return peek_word(walk, bucket + GO_BUCKET_SIZE - 8) != 0;
}

static __always_inline __u64 copy_go_map(struct walk_state *walk, struct label_reading *reading)
{
	bpf_probe_read_user(&reading->map, sizeof(reading->map), (void *)reading->list.address);
	for (__u64 i = 0; i < 2 * GO_MOST_BUCKETS; i++) {
		__u64 index = i / 2, is_old = i % 2;
		if (index << is_old >> (reading->map.bucket_bits & 63))
			continue;
		__u64 buckets = is_old ? reading->map.old_buckets : reading->map.buckets;
		if (buckets && ember_copy_bucket(buckets + index * GO_BUCKET_SIZE))
			ember_copy_bucket(walk->word);
	}
	return reading->map.count;
}

static __always_inline __u64 copy_go_list(struct label_reading *reading)
{
	for (__u64 i = 0; i < GO_MOST_PAIRS && i < reading->list.length; i++)
		ember_copy_pair(reading->list.address + 32 * i,
		                reading->list.address + 32 * i + 16);
	return reading->list.length;
}

/* `g` may be any word. A true one has a thread, whose own g leads back to that thread. */
__noinline int ember_find_goroutine(__u64 g)
{
	BEGIN_READING;
	__u64 m = peek_word(walk, g + reading->source.m);
	if (!m || peek_word(walk, peek_word(walk, m) + reading->source.m) != m)
		return 0;
	reading->thread = m;
	reading->goroutine = peek_word(walk, m + reading->source.curg);
	return 1;
}

static __always_inline __u64 current_register(struct walk_state *walk, int place)
{
	bpf_probe_read_kernel(&walk->word, sizeof(walk->word),
	                      (__u64 *)bpf_task_pt_regs(bpf_get_current_task_btf()) + place);
	return walk->word;
}

static __always_inline bool is_on_stack_of(struct label_reading *reading, __u64 g, __u64 pointer)
{
	bpf_probe_read_user(&reading->stack, sizeof(reading->stack), (void *)g);
	return pointer >= reading->stack.low && pointer < reading->stack.high;
}

/* Go knows its stacks' bounds. Code on the thread's own stack has its callers on the goroutine's.
 */
static __always_inline void fit_extent(struct walk_state *walk, struct label_reading *reading,
                                       struct stack_extent *extent)
{
	__u64 pointer = extent->start + RED_ZONE;
	/* Otherwise the C library has made the thread, and its frames lie beyond Go's bounds. */
	bool is_own_thread = !walk->thread_pointer || walk->thread_pointer - reading->thread < PAGE;

	if (extent->jump)
		return;
	if (is_own_thread && is_on_stack_of(reading, peek_word(walk, reading->thread), pointer))
		extent->end = reading->stack.high;
	if (is_on_stack_of(reading, reading->goroutine, pointer))
		extent->end = reading->stack.high;
	else if (extent->end - pointer <= LONGEST_FIRST_STACK &&
	         is_on_stack_of(reading, reading->goroutine,
	                        peek_word(walk, reading->goroutine + reading->source.sched)))
		add_second_stack(extent, walk->word, reading->stack.high);
}

/* C code may use the register, and without C the thread-local variable may not exist. */
static __always_inline void copy_go_labels(struct walk_state *walk, struct label_reading *reading,
                                           struct stack_extent *extent)
{
	if (!ember_find_goroutine(peek_word(walk, walk->thread_pointer + reading->source.local)) &&
	    !ember_find_goroutine(current_register(walk, SAVED_GOROUTINE)))
		return;
	fit_extent(walk, reading, extent);
	if (!reading->goroutine)
		return;
	if (!peek_word(walk, reading->goroutine + reading->source.labels))
		return;
	/* A map is one word, and the next may be on a page that was never touched. */
	bpf_probe_read_user(&reading->list,
	                    reading->source.kind == LABELS_GO_MAP ? 8 : sizeof(reading->list),
	                    (void *)walk->word);
	__u64 count = reading->source.kind == LABELS_GO_MAP ? copy_go_map(walk, reading)
	                                                    : copy_go_list(reading);
	*label_byte(walk, offsetof(struct label_copy, is_cut)) |= reading->pairs < count;
}

static __always_inline void copy_thread_context(struct walk_state *walk,
                                                struct label_reading *reading)
{
	const struct label_source *source = &reading->source;
	const struct thread_context *head = (const void *)walk->copy.words;
	__u64 at = walk->thread_pointer;

	if (source->module) {
		at = peek_word(walk, at + vector_place(source));
		if (peek_word(walk, at + VECTOR_LENGTH_PLACE(source)) < source->module)
			return;
		at = peek_word(walk, at + VECTOR_ENTRY_PLACE(source));
	}
	at = peek_word(walk, at + source->local);
	if (!at || bpf_probe_read_user(walk->copy.words, sizeof(*head), (void *)at) ||
	    head->is_valid != 1)
		return;
	__u64 size = lesser(sizeof(*head) + head->attributes_size, MOST_LABEL_BYTES - 1);
	barrier_var(size);
	if (bpf_probe_read_user(label_byte(walk, reading->size), size % MOST_LABEL_BYTES,
	                        (void *)at) == 0)
		reading->size += size;
}

static __always_inline bool find_label_source(struct label_reading *reading)
{
	struct label_source *source = bpf_map_lookup_elem(&label_sources, &reading->key);

	if (source)
		reading->source = *source;
	return source;
}

/* Takes the size of the snapshot so far, and gives its new size. It may change the extent. */
__noinline int ember_add_labels(__u32 program, __u32 pid, __u64 size, struct stack_extent *extent)
{
	struct control *control = only_entry(&control_map);

	if (!control || !extent || !(notes_on(control, program)->runtime & MAY_HAVE_LABELS))
		return size;
	BEGIN_READING;
	if ((!size && walk->is_busy) || size + LABEL_ROOM > SNAPSHOT_AREA)
		return size;
	walk->is_busy = true;
	if (!size) {
		walk->head = (struct snapshot_head){sizeof(walk->head)};
		walk->is_short_of_room = false;
	}
	walk->thread_pointer = thread_pointer(bpf_get_current_task_btf());
	walk->labels_size = reading->pairs = 0;
	reading->size = sizeof(struct label_copy);
	*label_byte(walk, offsetof(struct label_copy, is_cut)) = false;
	reading->key = (struct label_source_key){program};
	if (find_label_source(reading))
		copy_go_labels(walk, reading, extent);
	else if (reading->key.pid = pid, find_label_source(reading))
		copy_thread_context(walk, reading);
	if (reading->size > sizeof(struct label_copy)) {
		*label_byte(walk, offsetof(struct label_copy, kind)) = reading->source.kind;
		walk->labels_size = reading->size;
		size = walk->head.size += reading->size;
	}
	walk->is_busy = size != 0;
	return size;
}
