#include "stored.h"

#include <xxhash.h>

#include "base/clock.h"
#include "profiles.h"

void stored_init(struct stored *stored, unsigned seed)
{
	AUTO(profile_destroy) struct profile *profile = small_profile(seed);
	AUTO(dictionary_destroy) struct dictionary *dictionary = dictionary_create(0);
	AUTO_BLOCK_LIST struct block_list blocks = {0};

	block_list_import(&blocks, dictionary, profile, NULL, 1);
	VECTOR_PUSH(dictionary->renamed, 1);
	dictionary_encode_unsaved(dictionary, &stored->dictionary);
	block_encode(&blocks.items[0], &stored->block);
	stored->key = blocks.items[0].key;
}

void stored_roll_up(struct stored *stored, enum level level)
{
	AUTO_BLOCK_READER struct block_reader reader = {0};
	struct block_key key = stored->key;

	key.level = level;
	AUTO_BLOCK struct block block = block_for_window(key);
	EXPECT(block_reader_open(&reader, &stored->key, cursor_of(&stored->block),
	                         level < LEVEL_FINE));
	block_absorb(&block, &reader);
	block_encode(&block, &stored->block);
	stored->key = block.key;
}

void append_unsealed(struct buffer *out, const struct buffer *stored, uint64_t seed)
{
	AUTO_COLUMNS struct columns columns = {0};

	EXPECT(columns_unpack(&columns, cursor_of(stored), seed, ~0U));
	for (size_t i = 0; i < MAX_COLUMNS; i++) {
		buffer_varint(out, columns.in[i].left);
		buffer_varint(out, columns.in[i].left);
		buffer_append(out, columns.in[i].at, columns.in[i].left);
	}
}

struct buffer sealed(struct cursor columns, uint64_t seed)
{
	uint64_t checksum = XXH64(columns.at, columns.left, seed);
	size_t size = sizeof(checksum) + columns.left;
	struct buffer bytes = {allocate(size, 1), 0, size};

	buffer_append(&bytes, &checksum, sizeof(checksum));
	buffer_append(&bytes, columns.at, columns.left);
	return bytes;
}

bool stored_answer(const struct stored *stored, const struct history_query *query,
                   struct profile **ret)
{
	struct dictionary *dictionary = dictionary_create(0);
	bool is_whole = dictionary_decode(dictionary, cursor_of(&stored->dictionary),
	                                  query->omit_stacks ? USE_LABELS : USE_STACKS);
	AUTO_BLOCK_READER struct block_reader reader = {0};
	AUTO_ANSWER struct answer answer;
	struct error error;

	answer_init(&answer, query);
	answer_use(&answer, dictionary);
	is_whole &= block_reader_open(&reader, &stored->key, cursor_of(&stored->block),
	                              answer.query.keep_threads) &&
	            answer_add(&answer, &reader, &error) == 0;
	*ret = answer_finish(&answer);
	return is_whole;
}

bool check_stored(const struct stored *stored, size_t choice)
{
	static const struct history_query queries[] = {
		{0},
		{.keep_times = true, .keep_threads = true},
		{.keep_times = true, .step = SECOND, .omit_stacks = true},
		{.max_bytes = KIB},
	};
	struct history_query query = queries[choice % ARRAY_LENGTH(queries)];
	AUTO(profile_destroy) struct profile *profile = NULL;

	query.type = PROFILE_CPU;
	query.range = (struct span){0, INT64_MAX};
	bool is_whole = stored_answer(stored, &query, &profile);
	check_profile(profile, choice);
	return is_whole && profile->rows.count > 0;
}
