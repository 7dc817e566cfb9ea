#include "runtime/python/python_code.h"

#include "base/text.h"
#include "runtime/python/python_layout.h"

#define LONGEST_TEXT 1024
#define LONGEST_LINE_TABLE (32 * KIB)

/* Appends the Python string at `address` as UTF-8, with a closing NUL. */
static bool read_text(const struct process_memory *memory, const struct python_layout *layout,
                      uint64_t address, struct buffer *out)
{
	struct python_text head;
	uint8_t characters[4 * LONGEST_TEXT];

	if (!memory_read(memory, address + layout->text_length, &head, sizeof(head)))
		return false;
	uint8_t flags = python_text_flags(layout, head.state);
	size_t width = flags & 7;
	bool is_compact = flags >> 3 & 1;
	bool is_ascii = flags >> 4 & 1;
	size_t length = MIN(head.length, LONGEST_TEXT);
	address += is_ascii ? layout->ascii_text : layout->other_text;
	if (!is_compact || (width != 1 && width != 2 && width != 4) ||
	    !memory_read(memory, address, characters, length * width))
		return false;
	for (size_t i = 0; i < length; i++) {
		uint32_t point = 0;
		memcpy(&point, characters + i * width, width);
		buffer_utf8(out, point ?: '?');
	}
	const char *ending = length < head.length ? TEXT_CUT_MARK : "";
	buffer_append(out, ending, strlen(ending) + 1);
	return true;
}

static bool read_line_table(const struct process_memory *memory, const struct python_layout *layout,
                            uint64_t address, struct buffer *out)
{
	uint64_t length;

	if (!memory_read(memory, address + layout->text_length, &length, sizeof(length)))
		return false;
	size_t size = MIN(length, LONGEST_LINE_TABLE);
	return size == 0 ||
	       memory_read(memory, address + layout->bytes_data, buffer_extend(out, size), size);
}

/* A summary is the version, the first line, the name, the file, and the line table. */
bool python_summarise(const struct token_source *source, const struct frame_token *token,
                      struct buffer *summary)
{
	const struct process_memory *memory = &source->memory;
	const struct python_layout *at = &PYTHON_BUILD(source->layout)->at;
	struct object_copy code;
	struct python_text name;

	if (!memory_read(memory, token->address, &code, at->code_instructions) ||
	    !memory_read(memory, word_at(&code, at->code_name) + at->text_length, &name,
	                 sizeof(name)) ||
	    python_fingerprint(at, &code, &name) != token->fingerprint)
		return false;
	buffer_append(summary, &(uint8_t){at->version}, 1);
	buffer_append(summary, &(uint32_t){member_at(&code, at->code_first_line)},
	              sizeof(uint32_t));
	if (!read_text(memory, at, word_at(&code, at->code_name), summary) ||
	    !read_text(memory, at, word_at(&code, at->code_file), summary))
		return false;

	/* Accept a name without lines only from the live process, which is the last chance. */
	size_t without_lines = summary->size;
	if (read_line_table(memory, at, word_at(&code, at->code_lines), summary))
		return true;
	summary->size = without_lines;
	return memory->id != 0;
}

/*
 * Before 3.11 the table has pairs: bytes of code, and a change of line. In 3.9 the change follows
 * those bytes, and in 3.10 it comes before them.
 */
static uint32_t find_line_in_pairs(struct cursor table, uint32_t line, int32_t instruction,
                                   bool changes_first)
{
	for (int64_t end = 0; table.left >= 2 && end <= instruction;) {
		end += cursor_u8(&table);
		int8_t change = (int8_t)cursor_u8(&table);
		if (changes_first ? change != INT8_MIN : end <= instruction)
			line += change;
	}
	return line;
}

static uint32_t read_line_change(struct cursor in)
{
	uint32_t value = 0;
	uint8_t byte = 0x40;

	for (int shift = 0; byte & 0x40 && shift < 32; shift += 6) {
		byte = cursor_u8(&in);
		value |= (uint32_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an item's first byte has its top bit set. It holds a form, and how many words it covers. */
static uint32_t find_line(struct cursor summary, uint32_t line, int32_t instruction)
{
	enum {
		FIRST_ONE_LINE_FORM = 10,
		NO_COLUMNS_FORM = 13,
		LONG_FORM = 14
	};

	for (int64_t end = 0; end <= instruction;) {
		uint8_t byte = cursor_u8(&summary);
		unsigned form = byte >> 3 & 15;
		if (summary.overrun)
			return 0;
		if (!(byte & 0x80))
			continue;
		if (form == NO_COLUMNS_FORM || form == LONG_FORM)
			line += read_line_change(summary);
		else if (form >= FIRST_ONE_LINE_FORM && form < NO_COLUMNS_FORM)
			line += form - FIRST_ONE_LINE_FORM;
		end += INT64_C(2) * ((byte & 7) + 1);
	}
	return line;
}

bool python_name_frame(struct cursor summary, int32_t position, unsigned depth,
                       struct code_description *ret)
{
	uint8_t version = cursor_u8(&summary);
	uint32_t first_line = cursor_u32(&summary);
	const char *name = cursor_text(&summary);
	const char *file = cursor_text(&summary);

	/* From 3.13 a shim frame calls each __init__, to check what it returns. Hide that frame. */
	if (depth > 0 || (text_equal(name, "__init__") && text_equal(file, "__init__")))
		return false;
	snprintf(ret->name, sizeof(ret->name), "%s (%s)", name, text_basename(file));
	snprintf(ret->file, sizeof(ret->file), "%s", file);
	ret->line = version < FIRST_PYTHON_WITH_DATA_STACK
	                    ? find_line_in_pairs(summary, first_line, position, version > 9)
	                    : find_line(summary, first_line, position);
	return true;
}
