/* An input is a process's memory, which is read as its process context and as a thread's labels. */
#include "collector/own_labels.h"
#include "profile/trace_ids.h"
#include "runtime/go/go_labels.h"
#include "runtime/opentelemetry/process_context.h"
#include "runtime/opentelemetry/thread_context.h"
#include "walked.h"

enum {
	HEADER = 0x00,
	THREAD_LOCAL = 0x20,
	RECORD = 0x28,
	GO_LABELS = 0x50,
	GO_PAIR = 0x60,
	PAYLOAD = 0x80,
};

/* Gives how many labels a capture gets. */
static size_t count_labels(const struct buffer *copy, const struct process *process)
{
	AUTO_FREE struct collector *collector = NEW(struct collector);
	AUTO_KEY_VALUES struct key_value_list list = {0};
	struct raw_sample sample = {.streams = 3, .labels = copy->data, .labels_size = copy->size};

	stack_table_init(&collector->stacks);
	strcpy(collector->settings.history_labels, "a,tenant");
	own_labels_lack_keys(&sample, process);
	struct row row = {.attributes = own_labels_add(collector, &sample, process).attributes};
	const char *pairs = profile_attributes(collector->stacks.profile, &row);
	key_values_split(pairs, &list);
	trace_ids_in(pairs);
	for (size_t i = 0; i < list.count; i++)
		for (const char *at = list.items[i].value; *at; at++)
			EXPECT((uint8_t)*at >= ' ');
	stack_table_deinit(&collector->stacks);
	return list.count;
}

static bool run(struct cursor input)
{
	AUTO_BUFFER struct buffer padded = {0};
	AUTO_BUFFER struct buffer copy = {0};
	AUTO_FREE struct page_cache *cache = NEW(struct page_cache);
	struct process process = {.label_source = {LABELS_OPENTELEMETRY, .local = THREAD_LOCAL}};
	struct process_context context = {0};
	size_t count = 0;

	buffer_append(&padded, input.at, input.left);
	memset(buffer_extend(&padded, CACHED_PAGE_SIZE), 0, CACHED_PAGE_SIZE);
	AUTO_BUFFER struct buffer excerpt = as_excerpt(cursor_of(&padded));
	cache->memory.excerpts = cursor_of(&excerpt);
	bool is_read = process_context_read(&cache->memory, BASE + HEADER, &context);
	process.published.keys = context.keys;
	thread_context_copy(&cache->memory, &process.label_source, BASE, &copy);
	count += count_labels(&copy, &process);
	for (int is_map = 0; is_map <= 1; is_map++) {
		copy.size = 0;
		go_labels_copy(cache, is_map, BASE + GO_LABELS, &copy);
		EXPECT(copy.size <= MOST_LABEL_BYTES);
		count += count_labels(&copy, &process);
	}
	free(context.service);
	buffer_deinit(&context.keys);
	return is_read && count >= 3;
}

static void add_seeds(void)
{
	static const char payload[] = "\x12\x28\x0a\x1dthreadlocal.attribute_key_map"
				      "\x12\x07\x2a\x05\x0a\x03\x0a\x01"
				      "a";
	uint8_t seed[PAYLOAD + sizeof(payload)] = "OTEL_CTX\2";

	seed[HEADER + 12] = sizeof(payload) - 1;
	put_word(seed, HEADER + 16, 1);
	put_word(seed, HEADER + 24, BASE + PAYLOAD);
	put_word(seed, THREAD_LOCAL, BASE + RECORD);
	seed[RECORD] = 1;
	memcpy(seed + RECORD + 24, "\1\0\3\0\0\1b", 8);
	put_word(seed, GO_LABELS, BASE + GO_PAIR);
	put_word(seed, GO_LABELS + 8, 1);
	for (size_t at = GO_PAIR; at < GO_PAIR + 32; at += 16) {
		put_word(seed, at, BASE + HEADER);
		put_word(seed, at + 8, 4);
	}
	memcpy(seed + PAYLOAD, payload, sizeof(payload));
	add_seed(seed, sizeof(seed));
}

FUZZ_TARGET(labels, "process_context_read", "own_labels_add")
