/* An input is a Python process's memory. It is walked as BPF would, from one excerpt. */
#include "fuzz.h"
#include "runtime/python/python.bpf.h"
#include "runtime/snapshot.h"

#define BASE 0x10000
#define MOST_DESCRIBED 4
/* The thread's values open the memory. */
#define THREAD_POINTER (BASE - GLIBC_VALUES)

static bool has_line(const struct token_source *source, const struct frame_token *token)
{
	static struct code_description description;
	AUTO_BUFFER struct buffer summary = {0};

	return python_runtime.summarise(source, token, &summary) &&
	       python_runtime.name_frame(cursor_of(&summary), token->position, 0, &description) &&
	       description.line > 0;
}

static bool run(struct cursor input)
{
	uint8_t version = OLDEST_PYTHON + cursor_u8(&input) % (NEWEST_PYTHON - OLDEST_PYTHON + 1);
	AUTO_BUFFER struct buffer excerpt = {0};
	AUTO_BUFFER struct buffer sent = {0};
	struct snapshot snapshot;
	bool is_described = false;

	buffer_append(&excerpt, &(struct excerpt){BASE, input.left}, sizeof(struct excerpt));
	buffer_append(&excerpt, input.at, input.left);
	struct token_source source = {{cursor_of(&excerpt)}, version};
	snapshot_walk((struct interpreter){RUNTIME_python, 0, version}, &source.memory,
	              THREAD_POINTER, &sent);
	if (!sent.size)
		return false;
	EXPECT(snapshot_of(&(struct raw_sample){.snapshot = sent.data, .snapshot_size = sent.size},
	                   &snapshot));
	for (size_t i = 0; i < MIN(snapshot.head.count, MOST_DESCRIBED); i++)
		is_described |= has_line(&source, &snapshot.tokens[i]);
	return is_described;
}

/* Where each object lies. */
enum {
	STATE = 0x100,
	C_FRAME = 0x1c0,
	FRAME = 0x1e0,
	CODE = 0x240,
	TYPE = 0x2d0,
	TEXT = 0x300,
	LINES = 0x340,
	END = 0x368
};

static void put(uint8_t *bytes, size_t offset, uint64_t word)
{
	memcpy(bytes + offset, &word, sizeof(word));
}

static void add_version(uint8_t version)
{
	struct python_layout layout = python_layout_of(version);
	struct python_code_head code = {1,
	                                BASE + TYPE,
	                                8,
	                                .file = BASE + TEXT,
	                                .qualified_name = BASE + TEXT,
	                                .line_table = BASE + LINES};
	uint8_t seed[1 + END] = {version - OLDEST_PYTHON};
	uint8_t *bytes = seed + 1;

	put(bytes, 0, BASE + STATE);
	put(bytes, STATE + layout.thread_id, THREAD_POINTER);
	put(bytes, STATE + layout.thread_id + 8, 7);
	put(bytes, STATE + layout.c_frame, BASE + C_FRAME);
	put(bytes, (layout.c_frame ? C_FRAME : STATE) + layout.current_frame, BASE + FRAME);
	put(bytes, FRAME + layout.frame_code, BASE + CODE);
	put(bytes, FRAME + FRAME_INSTRUCTION, BASE + CODE + layout.code_instructions + 4);
	memcpy(bytes + CODE, &code, sizeof(code));
	put(bytes, TYPE + TYPE_ITEM_SIZE, 2);
	put(bytes, TEXT + offsetof(struct python_text_head, length), 4);
	put(bytes, TEXT + PYTHON_TEXT_STATE, 0x64); /* Compact ASCII. */
	put(bytes, TEXT + layout.ascii_text, 0x6b726f77);
	put(bytes, LINES + offsetof(struct python_text_head, length), 6);
	put(bytes, LINES + sizeof(struct python_text_head), 0x0000d80444e9);
	add_seed(seed, sizeof(seed));
}

static void add_seeds(void)
{
	for (uint8_t version = OLDEST_PYTHON; version <= NEWEST_PYTHON; version++)
		add_version(version);
}

FUZZ_TARGET(python, "python_summarise", "python_name_frame")
