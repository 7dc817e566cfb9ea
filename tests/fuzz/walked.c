#include "walked.h"

#define MOST_DESCRIBED 4
#define THREAD_LOCAL_SIZE 16

struct buffer as_excerpt(struct cursor input)
{
	struct buffer excerpt = {0};

	buffer_append(&excerpt, &(struct excerpt){BASE, input.left}, sizeof(struct excerpt));
	buffer_append(&excerpt, input.at, input.left);
	return excerpt;
}

static bool has_line(const struct token_source *source, const struct frame_token *token)
{
	static struct code_description description;
	const struct runtime *runtime = runtimes[source->layout->runtime];
	AUTO_BUFFER struct buffer summary = {0};

	return runtime->summarise(source, token, &summary) &&
	       runtime->name_frame(cursor_of(&summary), token->position, 0, &description) &&
	       description.line > 0;
}

bool walk_input(uint8_t runtime, const void *build, size_t size, uint64_t thread_pointer,
                struct cursor input)
{
	struct interpreter_layout layout = {1, 1, runtime, THREAD_LOCAL_SIZE};
	AUTO_BUFFER struct buffer excerpt = as_excerpt(input);
	AUTO_BUFFER struct buffer sent = {0};
	struct token_source source = {{cursor_of(&excerpt)}, &layout, BASE};
	struct snapshot snapshot;
	bool is_described = false;

	memcpy(layout.own, build, size);
	snapshot_walk(&layout, BASE, &source.memory, thread_pointer, &sent);
	if (!sent.size)
		return false;
	EXPECT(snapshot_of(&(struct raw_sample){.snapshot = sent.data, .snapshot_size = sent.size},
	                   &snapshot));
	EXPECT(snapshot.head.count <= MAX_TOKENS + 3);
	for (size_t i = 0; i < MIN(snapshot.head.count, MOST_DESCRIBED); i++) {
		uint64_t evidence =
			i + 1 < snapshot.head.count ? snapshot.tokens[i + 1].address : 0;
		source.evidence = &evidence;
		is_described |= has_line(&source, &snapshot.tokens[i]);
	}
	return is_described;
}
