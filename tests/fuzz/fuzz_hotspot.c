/* An input is a JVM's memory from its start. What it does not cover is that of a sound one. */
#include "../unit/fake_jvm.h"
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
	static const size_t places[] = {FAKE_RETURN,    FAKE_CODE,        FAKE_CODE + 8,
	                                FAKE_CODE + 64, FAKE_INTERPRETER, FAKE_INTERPRETER + 16};
	uint64_t stack[16] = {0,
	                      FAKE_JVM + FAKE_RETURN,
	                      0,
	                      FAKE_JVM + FAKE_BYTECODES,
	                      FAKE_JVM + FAKE_BYTECODES,
	                      [9] = FAKE_JVM + FAKE_TOTAL};
	struct user_state state = {.stack = (uint8_t *)stack, sizeof(stack)};
	bool found = false;

	hotspot_reader.update(map, &(struct code_map_inputs){0});
	for (size_t i = 0; i < 2 * ARRAY_LENGTH(places); i++) {
		struct walk_frame frame = {{FAKE_JVM + places[i / 2] - i % 2}, 0, 96, i % 2 == 0};
		found |= has_line(map, &(struct frame_query){&state, &frame, now});
	}
	has_line(map, &(struct frame_query){&state, NULL, now, FAKE_JVM + FAKE_CLASS});
	return found;
}

/* Code is replaced and a class unloaded. The first bytes, which no JVM uses, say what else. */
static void change(uint8_t *memory)
{
	struct cursor changes = cursor_over(memory, FAKE_VERSION);

	memory[FAKE_COMPILE_ID]++;
	memory[FAKE_UNLOADED_CLASSES]++;
	while (changes.left) {
		uint32_t word = cursor_u32(&changes);
		memory[(word >> 8) % FAKE_TABLES] ^= (uint8_t)word;
	}
}

static bool run(struct cursor input)
{
	AUTO_BUFFER struct buffer excerpt = {0};
	uint8_t *memory = fake_jvm(&excerpt);
	struct raw_sample sample = {monotonic_now(), .thread = "a-name-of-more-"};
	const char *name;

	cursor_copy(&input, memory, MIN(input.left, FAKE_JVM_SIZE));
	struct code_map *map = hotspot_reader_create((struct process_memory){cursor_of(&excerpt)},
	                                             fake_jvm_symbol, NULL);
	if (!map)
		return false;
	struct jvm *jvm = (struct jvm *)map;
	bool found = read_frames(map, sample.time);
	java_thread_read(&jvm->vm, &jvm->layout, &jvm->threads, &sample, FAKE_THREAD_ID,
	                 sample.time);
	EXPECT(java_thread_find(&jvm->threads, &sample, &name));
	int64_t sampled_at = monotonic_now();
	change(memory);
	read_frames(map, sampled_at);
	hotspot_reader.detach(map);
	return found;
}

static void add_seeds(void)
{
	AUTO_BUFFER struct buffer excerpt = {0};
	uint8_t *memory = fake_jvm(&excerpt);

	add_seed(memory, FAKE_TABLES);
	add_seed(memory, FAKE_JVM_SIZE);
}

FUZZ_TARGET(hotspot, "blob_scope", "frame_rule_find", "interpreter_rule_find")
