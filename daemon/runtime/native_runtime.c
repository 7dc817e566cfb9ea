#include "runtime/native_runtime.h"

#define POINT_AT_NATIVE_RUNTIME(name) &name##_native_runtime,

static const struct native_runtime *const natives[] = {NATIVE_RUNTIMES(POINT_AT_NATIVE_RUNTIME)};

struct label_source native_find_labels(struct binary *binary)
{
	struct label_source source = {0};

	for (size_t i = 0; i < ARRAY_LENGTH(natives) && !source.kind; i++)
		source = natives[i]->find_labels(binary);
	return source;
}

bool native_find_heap(struct binary *binary, struct span_heap *ret)
{
	for (size_t i = 0; i < ARRAY_LENGTH(natives); i++)
		if (natives[i]->find_heap(binary, ret))
			return true;
	return false;
}

struct heap_records native_heap_records(uint32_t pid, int stream, const struct trigger_sink *sink)
{
	struct heap_records records = {RECORDS_UNKNOWN};

	for (size_t i = 0; i < ARRAY_LENGTH(natives) && records.state == RECORDS_UNKNOWN; i++)
		records = natives[i]->read_heap_records(pid, stream, sink);
	return records;
}

static bool is_own_function(const char *name)
{
	for (size_t i = 0; i < ARRAY_LENGTH(natives); i++)
		if (natives[i]->is_own_function(name))
			return true;
	return false;
}

size_t native_frames_before_allocator(const struct profile *profile, struct stack stack)
{
	for (size_t depth = stack.depth; depth > 0; depth--) {
		const struct frame *frame = profile_frame(profile, stack.frames[depth - 1]);
		if (!frame_has_start_line(frame))
			break;
		if (!is_own_function(profile_string(profile, frame->name)))
			return depth;
	}
	return stack.depth;
}
