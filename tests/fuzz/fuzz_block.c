/* An input is a block's key, and then its columns. */
#include "stored.h"

static struct stored stored;

/* In whole numbers that wrap round, so that any damaged counts can be compared. */
static uint32_t samples_in(const struct stored *held)
{
	AUTO_BLOCK_READER struct block_reader reader = {0};
	struct block_row rows[BLOCK_ROWS_AT_ONCE];
	uint32_t total = 0;

	EXPECT(block_reader_open(&reader, &held->key, cursor_of(&held->block), true));
	for (size_t count; (count = block_reader_next(&reader, rows));)
		for (size_t i = 0; i < count; i++)
			total += (uint32_t)rows[i].count;
	return total;
}

/* As in every block that was written by Ember, which the checksum vouches for. */
static bool rows_lie_in_span(struct block_reader *reader)
{
	const struct block_key *key = &reader->head.key;
	int64_t ticks = (key->span.end - key->span.start) / levels[key->level].step;
	struct block_row rows[BLOCK_ROWS_AT_ONCE];

	for (size_t count; (count = block_reader_next(reader, rows));)
		for (size_t i = 0; i < count; i++)
			if (rows[i].tick >= ticks)
				return false;
	return true;
}

static bool run(struct cursor input)
{
	AUTO_BLOCK_READER struct block_reader reader = {0};

	cursor_copy(&input, &stored.key, sizeof(stored.key));
	buffer_deinit(&stored.block);
	stored.block = sealed(input, block_checksum_seed(&stored.key));
	if (!block_reader_open(&reader, &stored.key, cursor_of(&stored.block), true))
		return false;

	bool is_answered = check_stored(&stored, input.left);
	uint32_t samples = samples_in(&stored);
	if (samples == 0 || !rows_lie_in_span(&reader))
		return false;
	stored_roll_up(&stored, MIN(stored.key.level + 1, LEVEL_COARSE));
	EXPECT(samples_in(&stored) == samples);
	return is_answered;
}

static void add_seeds(void)
{
	for (enum level level = 0; level < LEVEL_COUNT; level++) {
		AUTO_BUFFER struct buffer seed = {0};

		stored_init(&stored, 0);
		stored_roll_up(&stored, level);
		buffer_append(&seed, &stored.key, sizeof(stored.key));
		append_unsealed(&seed, &stored.block, block_checksum_seed(&stored.key));
		add_seed(seed.data, seed.size);
	}
}

FUZZ_TARGET(block, "block_reader_next", "answer_sum_rows", "block_absorb")
