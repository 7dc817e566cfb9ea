#include "runtime/snapshot.h"

#include "base/file.h"
#include "runtime/walk.h"

static __thread struct walk_state *current_walk;
static __thread const struct process_memory *walked_memory;

bool snapshot_read(const struct raw_sample *sample, struct snapshot *ret)
{
	struct cursor in = cursor_over(sample->snapshot, sample->snapshot_size);

	cursor_copy(&in, &ret->head, sizeof(ret->head));
	ret->tokens = cursor_bytes(&in, ret->head.count * sizeof(*ret->tokens));
	ret->excerpts = in;
	return !in.overrun && ret->head.runtime < RUNTIME_COUNT;
}

bool snapshot_of(const struct raw_sample *sample, struct snapshot *ret)
{
	return snapshot_read(sample, ret) && runtimes[ret->head.runtime]->summarise;
}

struct walk_state *this_walk(void)
{
	return current_walk;
}

bool read_walked(void *to, size_t size, __u64 address)
{
	if (memory_read(walked_memory, address, to, size))
		return true;
	memset(to, 0, size);
	return false;
}

size_t measure_walked(struct object_copy *copy, __u64 address)
{
	size_t length = 0;
	char byte;

	/* The string may end with its excerpt or mapping, so fall back to reading single bytes. */
	if (read_walked(copy, sizeof(*copy), address))
		return strnlen((const char *)copy, sizeof(*copy) - 1);
	while (length + 1 < sizeof(*copy) && READ_USER(byte, address + length) && byte)
		length++;
	return length;
}

struct walk_state *walk_begin(const struct interpreter_layout *layout, uint64_t bias,
                              const struct process_memory *memory)
{
	current_walk = NEW(struct walk_state);
	walked_memory = memory;
	current_walk->layout = *layout;
	begin_snapshot(current_walk);
	current_walk->head.bias = bias;
	return current_walk;
}

void walk_end(struct walk_state **walk)
{
	free(*walk);
	current_walk = NULL;
	walked_memory = NULL;
}

void snapshot_walk(const struct interpreter_layout *layout, uint64_t bias,
                   const struct process_memory *memory, uint64_t thread_pointer, struct buffer *out)
{
	AUTO_WALK struct walk_state *walk = walk_begin(layout, bias, memory);

	walk->thread_pointer = thread_pointer;
	if (runtimes[layout->runtime]->walk()) {
		buffer_append(out, &walk->head, sizeof(walk->head));
		buffer_append(out, walk->body, walk->head.size - sizeof(walk->head));
	}
}

bool sample_is_still_asleep(const struct raw_sample *sample)
{
	AUTO_BUFFER struct buffer text = {0};
	const char *counts =
		read_text_file(&text, "/proc/%u/task/%u/schedstat", sample->pid, sample->tid);
	const char *arrivals = counts ? strrchr(counts, ' ') : NULL;

	return arrivals && (uint32_t)strtoull(arrivals, NULL, 10) == sample->asleep.arrivals;
}

void snapshot_walk_asleep(const struct interpreter_layout *layout, uint64_t bias,
                          const struct raw_sample *sample, struct buffer *out)
{
	size_t before = out->size;

	snapshot_walk(layout, bias, &(struct process_memory){.id = sample->tid},
	              sample->asleep.thread_pointer, out);
	if (out->size > before && !sample_is_still_asleep(sample))
		out->size = before;
}
