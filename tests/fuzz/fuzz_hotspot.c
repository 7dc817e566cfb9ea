/* An input is a JVM's memory from its start. What it does not cover is that of a sound one. */
#include "../unit/made_jvm.h"
#include "base/clock.h"
#include "fuzz.h"
#include "runtime/hotspot/jvm.h"

static bool has_line(struct code_map *map, const struct frame_query *query)
{
	static struct code_description description;
	uint64_t number;
	bool found = false;

	hotspot_reader.read_frame(map, query);
	/* Or the sample would be looked up again and again. */
	EXPECT(hotspot_reader.find_frame(map, query, &number));
	for (unsigned depth = 0; hotspot_reader.describe_frame(map, number, depth, &description);
	     depth++)
		found |= !description.gap && description.line;
	return found;
}

static bool read_frames(struct code_map *map, int64_t now)
{
	static const size_t places[] = {MADE_RETURN,    MADE_CODE,        MADE_CODE + 8,
	                                MADE_CODE + 64, MADE_INTERPRETER, MADE_INTERPRETER + 16};
	uint64_t stack[16] = {0,
	                      MADE_JVM + MADE_RETURN,
	                      0,
	                      MADE_JVM + MADE_BYTECODES,
	                      MADE_JVM + MADE_BYTECODES,
	                      [9] = MADE_JVM + MADE_TOTAL};
	struct user_state state = {.stack = (uint8_t *)stack, sizeof(stack)};
	bool found = false;

	hotspot_reader.update(map, &(struct code_map_inputs){0});
	for (size_t i = 0; i < 2 * ARRAY_LENGTH(places); i++) {
		struct walk_frame frame = {{MADE_JVM + places[i / 2] - i % 2}, 0, 96, i % 2 == 0};
		found |= has_line(map, &(struct frame_query){&state, &frame, now});
	}
	has_line(map, &(struct frame_query){&state, NULL, now, MADE_JVM + MADE_CLASS});
	return found;
}

static bool run(struct cursor input)
{
	AUTO_BUFFER struct buffer excerpt = {0};
	uint8_t *memory = made_jvm(&excerpt);
	struct raw_sample sample = {monotonic_now(), .thread = "a-name-of-more-"};
	const char *name;

	cursor_copy(&input, memory, MIN(input.left, MADE_JVM_SIZE));
	struct code_map *map = hotspot_reader_create((struct process_memory){cursor_of(&excerpt)},
	                                             made_jvm_symbol, NULL);
	if (!map)
		return false;
	struct jvm *jvm = (struct jvm *)map;
	bool found = read_frames(map, sample.time);
	java_thread_read(&jvm->vm, &jvm->layout, &jvm->threads, &sample, MADE_THREAD_ID,
	                 sample.time);
	EXPECT(java_thread_find(&jvm->threads, &sample, &name));
	hotspot_reader.detach(map);
	return found;
}

static void add_seeds(void)
{
	AUTO_BUFFER struct buffer excerpt = {0};
	uint8_t *memory = made_jvm(&excerpt);

	add_seed(memory, MADE_TABLES);
	add_seed(memory, MADE_JVM_SIZE);
}

FUZZ_TARGET(hotspot, "blob_scope", "frame_rule_find", "interpreter_rule_find")
