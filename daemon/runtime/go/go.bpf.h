/* Copies the labels of the running goroutine, and finds the bounds of its stack. */
#pragma once

#include "runtime/go/go_label_layout.h"
#include "sample/bpf/label_reading.h"

#ifdef __TARGET_ARCH_arm64
#define SAVED_GOROUTINE 28
#else
#define SAVED_GOROUTINE 1 /* r14 */
#endif

struct go_reading {
	__u64 thread, goroutine, hashes, pairs, errors;
	struct {
		__u64 low, high;
	} stack;
	struct {
		__u64 address, length;
	} text, list;
	struct go_map map;
} __attribute__((may_alias));

#define BEGIN_GO_READING \
	BEGIN_READING;   \
	struct go_reading *go = (void *)(reading + 1)

/* Copies the Go string at `address`. 0 if it cannot be read, or does not fit. */
__noinline int ember_copy_text(__u64 address)
{
	BEGIN_GO_READING;
	if (!read_for_labels(walk, &go->text, sizeof(go->text), address))
		return 0;
	__u64 length = lesser(go->text.length, LONGEST_LABEL_TEXT);
	*label_byte(walk, offsetof(struct label_copy, is_cut)) |= length != go->text.length;
	if (reading->size + 1 + length > MOST_LABEL_BYTES)
		return 0;
	__u8 *to = label_byte(walk, reading->size);
	*to = length;
	reading->size += 1 + length;
	barrier_var(length);
	return read_for_labels(walk, to + 1, length & LONGEST_LABEL_TEXT, go->text.address);
}

__noinline int ember_copy_pair(__u64 key, __u64 value)
{
	BEGIN_GO_READING;
	__u64 before = reading->size;
	if (ember_copy_text(key) && ember_copy_text(value))
		go->pairs++;
	else
		reading->size = before;
	return 0;
}

/* 1 if an overflow bucket follows. Its address is then in `walk->word`. */
__noinline int ember_copy_bucket(__u64 bucket)
{
	BEGIN_GO_READING;
	go->hashes = peek_word(walk, bucket);
	for (__u64 slot = 0; slot < GO_BUCKET_SLOTS; slot++, go->hashes >>= 8)
		if ((__u8)go->hashes >= GO_LOWEST_TOP_HASH)
			ember_copy_pair(GO_BUCKET_KEY(bucket, slot),
			                GO_BUCKET_KEY(bucket, GO_BUCKET_SLOTS + slot));
	return peek_word(walk, bucket + GO_BUCKET_SIZE - 8) != 0;
}

static __always_inline __u64 copy_go_map(struct walk_state *walk, struct go_reading *go)
{
	read_for_labels(walk, &go->map, sizeof(go->map), go->list.address);
	for (__u64 i = 0; i < 2 * GO_MOST_BUCKETS; i++) {
		__u64 index = i / 2, is_old = i % 2;
		if (index << is_old >> (go->map.bucket_bits & 63))
			continue;
		__u64 buckets = is_old ? go->map.old_buckets : go->map.buckets;
		if (buckets && ember_copy_bucket(buckets + index * GO_BUCKET_SIZE))
			ember_copy_bucket(walk->word);
	}
	return go->map.count;
}

static __always_inline __u64 copy_go_list(struct go_reading *go)
{
	for (__u64 i = 0; i < GO_MOST_PAIRS && i < go->list.length; i++)
		ember_copy_pair(go->list.address + 32 * i, go->list.address + 32 * i + 16);
	return go->list.length;
}

/* `g` may be garbage. It is valid if it has a thread (m) whose own g points back at that thread. */
__noinline int ember_find_goroutine(__u64 g)
{
	BEGIN_GO_READING;
	if (!g)
		return 0;
	__u64 m = peek_word(walk, g + reading->source.own[GO_G_M]);
	if (!m || peek_word(walk, peek_word(walk, m) + reading->source.own[GO_G_M]) != m)
		return 0;
	go->thread = m;
	go->goroutine = peek_word(walk, m + reading->source.own[GO_M_CURG]);
	return 1;
}

static __always_inline __u64 current_register(struct walk_state *walk, int place)
{
	bpf_probe_read_kernel(&walk->word, sizeof(walk->word),
	                      (__u64 *)bpf_task_pt_regs(bpf_get_current_task_btf()) + place);
	return walk->word;
}

static __always_inline bool is_on_stack_of(struct go_reading *go, __u64 g, __u64 pointer)
{
	bpf_probe_read_user(&go->stack, sizeof(go->stack), (void *)g);
	return pointer >= go->stack.low && pointer < go->stack.high;
}

/*
 * Limits the stack copy to the bounds that Go records. Code on the thread's own stack has its
 * callers on the goroutine's stack, so that is copied too.
 */
static __always_inline void fit_extent(struct walk_state *walk, struct label_reading *reading,
                                       struct stack_extent *extent)
{
	struct go_reading *go = (void *)(reading + 1);
	__u64 pointer = extent->start + RED_ZONE;
	/* A thread that the C library made has frames beyond the bounds that Go records. */
	bool is_own_thread = !walk->thread_pointer || walk->thread_pointer - go->thread < PAGE;

	if (extent->jump)
		return;
	if (is_own_thread && is_on_stack_of(go, peek_word(walk, go->thread), pointer))
		extent->end = go->stack.high;
	if (is_on_stack_of(go, go->goroutine, pointer))
		extent->end = go->stack.high;
	else if (extent->end - pointer <= LONGEST_FIRST_STACK &&
	         is_on_stack_of(go, go->goroutine,
	                        peek_word(walk, go->goroutine + reading->source.own[GO_G_SCHED])))
		add_second_stack(extent, walk->word, go->stack.high);
}

/* Tries two places for g: C code may reuse its register, and without C there may be no TLS slot. */
static __always_inline bool find_own_goroutine(struct walk_state *walk,
                                               struct label_reading *reading)
{
	struct go_reading *go = (void *)(reading + 1);

	if (ember_find_goroutine(peek_word(walk, walk->thread_pointer + reading->source.local)))
		return true;
	go->errors = reading->errors;
	reading->errors = 0;
	if (ember_find_goroutine(current_register(walk, SAVED_GOROUTINE)))
		return true;
	/* In a thread of C code the register is garbage, so its failed reads mean nothing. */
	if (walk->thread_pointer)
		reading->errors = go->errors;
	return false;
}

static __always_inline void go_copy_labels(struct walk_state *walk, struct label_reading *reading,
                                           struct stack_extent *extent)
{
	struct go_reading *go = (void *)(reading + 1);

	go->pairs = 0;
	if (!find_own_goroutine(walk, reading))
		return;
	go->errors = reading->errors;
	fit_extent(walk, reading, extent);
	reading->errors = go->errors;
	if (!go->goroutine)
		return;
	if (!peek_word(walk, go->goroutine + reading->source.own[GO_G_LABELS]))
		return;
	/* For a map, read only its pointer: the next word may be on an untouched page. */
	read_for_labels(walk, &go->list, reading->source.own[GO_KEEPS_MAP] ? 8 : sizeof(go->list),
	                walk->word);
	__u64 count = reading->source.own[GO_KEEPS_MAP] ? copy_go_map(walk, go) : copy_go_list(go);
	*label_byte(walk, offsetof(struct label_copy, is_cut)) |= go->pairs < count;
	/* The end of a bucket may be on an untouched page too. */
	if (count && go->pairs == count)
		reading->errors = 0;
}
