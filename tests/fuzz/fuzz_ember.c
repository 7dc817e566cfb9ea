/* An input is the body of an .ember file, or a whole file if it starts as one. */
#include "profile/encoding.h"
#include "profiles.h"

static struct buffer body_of(const struct profile *profile)
{
	struct buffer body = {0};

	profile_encode_additions(profile, &(struct dictionary_mark){0}, &body);
	return body;
}

static bool run(struct cursor input)
{
	bool is_file = profile_is_encoded(input.at, input.left);
	AUTO(profile_destroy)
	struct profile *profile = is_file ? NULL : profile_create(PROFILE_CPU);
	struct error error;

	if ((is_file ? profile_decode(input.at, input.left, &profile, &error)
	             : profile_decode_additions(profile, input.at, input.left, &error)) < 0)
		return false;

	AUTO(profile_destroy) struct profile *again = profile_create(PROFILE_CPU);
	AUTO_BUFFER struct buffer first = body_of(profile);
	EXPECT(profile_decode_additions(again, first.data, first.size, &error) == 0);
	AUTO_BUFFER struct buffer second = body_of(again);
	EXPECT(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
	check_profile(profile, input.left);
	return true;
}

static void add_seeds(void)
{
	for (unsigned seed = 0; seed < PROFILE_TYPE_COUNT; seed++) {
		AUTO(profile_destroy) struct profile *profile = small_profile(seed);
		AUTO_BUFFER struct buffer body = body_of(profile);
		add_seed(body.data, body.size);
	}
	add_written_seeds("ember");
}

FUZZ_TARGET(ember, "profile_decode_additions", "output_write")
