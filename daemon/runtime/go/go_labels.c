#include "runtime/go/go_labels.h"

#include "binary/go/go_runtime.h"

#define FIRST_RELEASE_WITH_LISTS 24

struct go_string {
	uint64_t address, length;
};

struct label_source go_label_source(struct binary *binary)
{
	struct go_runtime go;

	if (!binary_go_runtime(binary, &go) || !go.release || !go.g.m || !go.m.curg || !go.g.labels)
		return (struct label_source){0};
	return (struct label_source){
		LABELS_go,
		{go.g.m, go.m.curg, go.g.labels, go.g.sched, go.release < FIRST_RELEASE_WITH_LISTS},
		.local = go.goroutine_local};
}

struct copying {
	struct page_cache *memory;
	struct buffer *out;
	size_t start;
	uint64_t pairs;
	bool is_cut;
};

static bool copy_string(struct copying *copying, uint64_t address)
{
	struct go_string text;

	if (!page_cache_read(copying->memory, address, &text, sizeof(text)))
		return false;
	uint8_t length = MIN(text.length, LONGEST_LABEL_TEXT);
	copying->is_cut |= length < text.length;
	buffer_append(copying->out, &length, 1);
	return page_cache_read(copying->memory, text.address, buffer_extend(copying->out, length),
	                       length);
}

static void copy_pair(struct copying *copying, uint64_t key, uint64_t value)
{
	size_t before = copying->out->size;

	if (copy_string(copying, key) && copy_string(copying, value) &&
	    copying->out->size - copying->start <= MOST_LABEL_BYTES)
		copying->pairs++;
	else
		copying->out->size = before;
}

static void copy_buckets(struct copying *copying, uint64_t buckets, uint64_t count)
{
	for (uint64_t i = 0; buckets && i < MIN(count, GO_MOST_BUCKETS); i++) {
		uint64_t at = buckets + i * GO_BUCKET_SIZE;
		for (int chained = 0; at && chained < 2; chained++) {
			uint64_t hashes = page_cache_word(copying->memory, at);
			for (uint64_t slot = 0; slot < GO_BUCKET_SLOTS; slot++, hashes >>= 8)
				if ((uint8_t)hashes >= GO_LOWEST_TOP_HASH)
					copy_pair(copying, GO_BUCKET_KEY(at, slot),
					          GO_BUCKET_KEY(at, GO_BUCKET_SLOTS + slot));
			at = page_cache_word(copying->memory, at + GO_BUCKET_SIZE - 8);
		}
	}
}

void go_labels_copy(struct page_cache *memory, bool is_map, uint64_t address, struct buffer *out)
{
	struct copying copying = {memory, out, out->size};
	uint64_t first = page_cache_word(memory, address), count;

	buffer_append(out, &(struct label_copy){LABELS_go}, sizeof(struct label_copy));
	if (is_map) {
		struct go_map map = {0};
		page_cache_read(memory, first, &map, sizeof(map));
		copy_buckets(&copying, map.buckets, UINT64_C(1) << (map.bucket_bits & 63));
		copy_buckets(&copying, map.old_buckets, UINT64_C(1) << (map.bucket_bits & 63) >> 1);
		count = map.count;
	} else {
		count = page_cache_word(memory, address + 8);
		for (uint64_t i = 0; i < MIN(count, GO_MOST_PAIRS); i++)
			copy_pair(&copying, first + 32 * i, first + 32 * i + 16);
	}
	((struct label_copy *)(out->data + copying.start))->is_cut =
		copying.is_cut || copying.pairs < count;
}
