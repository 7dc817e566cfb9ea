/* An input is the columns of a dictionary's first part. */
#include "profiles.h"
#include "stored.h"

static struct stored stored;

/* The writer goes on with a dictionary that it has read, and what it saves must read in full. */
static void check_adding(void)
{
	AUTO(dictionary_destroy) struct dictionary *dictionary = dictionary_create(0);
	AUTO(dictionary_destroy) struct dictionary *again = dictionary_create(0);
	AUTO_BLOCK_LIST struct block_list blocks = {0};
	AUTO_BUFFER struct buffer part = {0};
	static struct profile *samples;

	if (!dictionary_decode(dictionary, cursor_of(&stored.dictionary), USE_CHANGES))
		return;
	samples = samples ?: small_profile(1);
	block_list_import(&blocks, dictionary, samples, NULL, 1);
	dictionary_encode_unsaved(dictionary, &part);
	EXPECT(dictionary_decode(again, cursor_of(&stored.dictionary), USE_STACKS));
	EXPECT(dictionary_decode(again, cursor_of(&part), USE_STACKS));
	for (int table = 0; table < TABLE_COUNT; table++)
		EXPECT(dictionary_count(again, table) == dictionary_count(dictionary, table));
}

static bool run(struct cursor input)
{
	buffer_deinit(&stored.dictionary);
	stored.dictionary = sealed(input, 0);
	check_adding();
	return check_stored(&stored, input.left);
}

static void add_seeds(void)
{
	for (unsigned number = 0; number < 4; number++) {
		AUTO_BUFFER struct buffer seed = {0};

		stored_init(&stored, number);
		if (number == 0)
			buffer_append(&seed, stored.dictionary.data + 8,
			              stored.dictionary.size - 8);
		else
			append_unsealed(&seed, &stored.dictionary, 0);
		add_seed(seed.data, seed.size);
	}
}

FUZZ_TARGET(dictionary, "dictionary_decode", "source_copy_stack")
