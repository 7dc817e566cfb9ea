#include "runtime/ruby/ruby_code.h"

#include "base/text.h"
#include "runtime/located_names.h"
#include "runtime/ruby/ruby.bpf.h"
#include "runtime/ruby/ruby_objects.h"

#define POSITION_MASK 0xffffff
#define MOST_INSTRUCTIONS (64 * 1024)
#define MOST_FETCHES 2048
#define DEFINED_BY_BLOCK 4 /* The type of a definition. */

/* The index from instructions to lines has counts for the first few, and then a bit for each. */
enum {
	COUNTED_INSTRUCTIONS = 54,
	COUNTS_IN_WORD = 9,
	COUNT_BITS = 7,
	FIRST_BLOCK = 48,
	BLOCK_SIZE = 80,
	BLOCK_BITS_AT = 16,
	BITS_IN_BLOCK = 512,
};

/*
 * How many line table entries begin at or before `instruction`. `before` is that count for the
 * previous instruction.
 */
static uint32_t entries_until(struct vm_memory *vm, uint64_t index, uint64_t instruction,
                              uint32_t before)
{
	if (instruction < COUNTED_INSTRUCTIONS)
		return vm_u64(vm, index + 8 * (instruction / COUNTS_IN_WORD)) >>
		               instruction % COUNTS_IN_WORD * COUNT_BITS &
		       ((1 << COUNT_BITS) - 1);
	uint64_t bit = instruction - COUNTED_INSTRUCTIONS;
	uint64_t block = index + FIRST_BLOCK + bit / BITS_IN_BLOCK * BLOCK_SIZE;
	return before + (vm_u8(vm, block + BLOCK_BITS_AT + bit % BITS_IN_BLOCK / 8) >> bit % 8 & 1);
}

/* Appends where the instructions begin, their count, and each instruction that begins a line. */
static void add_lines(struct ruby_process *ruby, uint64_t body, struct buffer *out)
{
	const struct ruby_layout *at = &ruby->build->at;
	struct vm_memory *vm = &ruby->vm;
	uint32_t size = MIN(vm_u32(vm, body + at->body_size), MOST_INSTRUCTIONS);
	uint32_t count = vm_u32(vm, body + at->body_line_count);
	uint64_t table = vm_u64(vm, body + at->body_lines);
	uint64_t index = vm_u64(vm, body + at->body_line_index);
	uint32_t line = vm_u32(vm, body + at->body_first_line);
	uint32_t entries = 0;

	/* In 3.1 the first line is a tagged Ruby integer. */
	buffer_varint(out, at->version == 301 ? line >> 1 : line);
	buffer_varint(out, vm_u64(vm, body + at->body_instructions) / 8 & POSITION_MASK);
	buffer_varint(out, size);
	line = 0;
	for (uint32_t i = 0; i < size && !vm->failed; i++) {
		entries = count > 1 ? entries_until(vm, index, i, entries) : count;
		if (!entries || entries > count)
			continue;
		uint32_t next = vm_u32(vm, table + (uint64_t)(entries - 1) * at->line_size);
		if (next == line || vm->failed)
			continue;
		buffer_varint(out, i);
		buffer_varint(out, line = next);
	}
}

static void add_text(struct buffer *out, const char *text)
{
	buffer_append(out, text, strlen(text));
}

/* As Ruby's own backtraces have it from 3.4: "block in Cart#total". */
static void add_name(struct ruby_process *ruby, uint64_t body, uint64_t evidence,
                     struct buffer *out)
{
	const struct ruby_layout *at = &ruby->build->at;
	struct vm_memory *vm = &ruby->vm;
	uint64_t method = evidence & ~(uint64_t)RUBY_TAGS;
	struct ruby_text label = {""}, base = {""};

	if (body) {
		label = ruby_string(ruby, vm_u64(vm, body + at->body_label));
		base = ruby_string(ruby, vm_u64(vm, body + at->body_base_label));
	}
	if (!method) {
		add_text(out, label.text);
		return;
	}
	uint64_t definition = vm_u64(vm, method + at->method_definition);
	uint64_t owner = vm_u64(vm, method + at->method_owner);
	struct ruby_text name = base;
	if (!body || (vm_u8(vm, definition) & 0xf) == DEFINED_BY_BLOCK)
		name = ruby_name(ruby, vm_u64(vm, definition + at->definition_name));
	if (!*name.text) {
		add_text(out, label.text);
		return;
	}
	if (!(evidence & RUBY_IS_METHOD) && text_ends_with(label.text, base.text))
		buffer_append(out, label.text, strlen(label.text) - strlen(base.text));
	add_text(out, ruby_owner(ruby, owner).text);
	add_text(out, name.text);
}

/* A summary is the name, the file, and the lines. */
bool ruby_summarise(const struct token_source *source, const struct frame_token *token,
                    struct buffer *summary)
{
	struct ruby_process ruby = {{source->memory, .fetch_limit = MOST_FETCHES},
	                            RUBY_BUILD(source->layout),
	                            source->bias};
	const struct ruby_layout *at = &ruby.build->at;
	uint64_t evidence = source->evidence ? source->evidence[0] : 0;
	struct located_function located;

	if (token->address == RUBY_COLLECTING) {
		add_text(summary, "(garbage collection)");
		buffer_append(summary, "\0", 2);
		return true;
	}
	if (!located_check(source, token, ember_ruby_locate, &located))
		return false;
	bool is_in_c = token->address == (evidence & ~(uint64_t)RUBY_TAGS);
	/* A compaction of the heap may have moved the code, and left its method where it was. */
	if (!is_in_c && (vm_u64(&ruby.vm, token->address) & RUBY_INTERNAL_TYPE_MASK) != RUBY_CODE)
		return false;
	uint64_t body = is_in_c ? 0 : vm_u64(&ruby.vm, token->address + at->code_body);
	add_name(&ruby, body, evidence, summary);
	buffer_append(summary, "", 1);
	if (body)
		add_text(summary, ruby_file(&ruby, vm_u64(&ruby.vm, body + at->body_path)).text);
	buffer_append(summary, "", 1);
	if (body)
		add_lines(&ruby, body, summary);
	/* Check again: the process is still running, and may have freed the code meanwhile. */
	return located_check(source, token, ember_ruby_locate, &located);
}

/* JIT code stores its position only before a call, so until then the frame's position is stale. */
static uint32_t find_line(struct cursor lines, int32_t position)
{
	uint32_t line = cursor_varint(&lines);
	uint32_t next = (position - cursor_varint(&lines)) & POSITION_MASK;

	if (next > cursor_varint(&lines))
		return line;
	while (lines.left && cursor_varint(&lines) < next)
		line = cursor_varint(&lines);
	return line;
}

bool ruby_name_frame(struct cursor summary, int32_t position, unsigned depth,
                     struct code_description *ret)
{
	const char *name = cursor_text(&summary);
	const char *file = cursor_text(&summary);

	if (text_starts_with(file, "(eval"))
		file = "eval";
	describe_function(ret, file, find_line(summary, position), "%s", name);
	/* Without a name, a C function is left to its native frames. */
	return depth == 0 && *name;
}
