#include "runtime/python/python_code.h"

#include "base/text.h"
#include "runtime/python/python_layout.h"

#define LONGEST_TEXT 1024
#define LONGEST_LINE_TABLE (32 * KIB)
#define BYTES_DATA 32
#define FINAL_RELEASE 0xf0
#define FREE_THREADED_WORD 2

uint16_t python_identify(struct binary *binary)
{
	uint64_t version;
	uint64_t debug_offsets[FREE_THREADED_WORD + 1];

	if (!binary_read_symbol(binary, "Py_Version", &version, sizeof(version)))
		return 0;
	uint8_t minor = version >> 16;
	if (version >> 24 != 3 || minor < OLDEST_PYTHON || minor > NEWEST_PYTHON ||
	    (version & FINAL_RELEASE) != FINAL_RELEASE)
		return 0;
	if (minor >= 13 &&
	    (!binary_read_symbol(binary, "_PyRuntime", debug_offsets, sizeof(debug_offsets)) ||
	     debug_offsets[FREE_THREADED_WORD]))
		return 0;
	return minor;
}

/* Appends it with its closing NUL. */
static bool read_text(const struct process_memory *memory, const struct python_layout *layout,
                      uint64_t address, struct buffer *out)
{
	struct python_text_head head;
	uint8_t characters[4 * LONGEST_TEXT];
	uint8_t state;

	if (!memory_read(memory, address, &head, sizeof(head)) ||
	    !memory_read(memory, address + PYTHON_TEXT_STATE, &state, sizeof(state)))
		return false;
	size_t width = python_text_width(state);
	bool is_compact = state >> 5 & 1;
	bool is_ascii = state >> 6 & 1;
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

static bool read_line_table(const struct process_memory *memory, uint64_t address,
                            struct buffer *out)
{
	struct python_text_head head;

	if (!memory_read(memory, address, &head, sizeof(head)))
		return false;
	size_t size = MIN(head.length, LONGEST_LINE_TABLE);
	return size == 0 ||
	       memory_read(memory, address + BYTES_DATA, buffer_extend(out, size), size);
}

/* A summary is the first line, the name, the file, and the line table. */
bool python_summarise(const struct token_source *source, const struct frame_token *token,
                      struct buffer *summary)
{
	const struct process_memory *memory = &source->memory;
	struct python_layout layout = python_layout_of(source->version);
	struct python_code_head code;
	struct python_text_head name;

	if (!memory_read(memory, token->address, &code, sizeof(code)) ||
	    !memory_read(memory, code.qualified_name, &name, sizeof(name)) ||
	    python_fingerprint(&code, &name) != token->fingerprint)
		return false;
	buffer_append(summary, (uint8_t *)&code + layout.code_first_line, sizeof(uint32_t));
	if (!read_text(memory, &layout, code.qualified_name, summary) ||
	    !read_text(memory, &layout, code.file, summary))
		return false;

	/* Names are worth having without lines, if no better chance will come. */
	size_t without_lines = summary->size;
	if (read_line_table(memory, code.line_table, summary))
		return true;
	summary->size = without_lines;
	return memory->id != 0;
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
	uint32_t first_line = cursor_u32(&summary);
	const char *name = cursor_text(&summary);
	const char *file = cursor_text(&summary);

	/* From 3.13 such a frame lies under each __init__, to check what that returns. */
	if (depth > 0 || (text_equal(name, "__init__") && text_equal(file, "__init__")))
		return false;
	snprintf(ret->name, sizeof(ret->name), "%s (%s)", name, text_basename(file));
	snprintf(ret->file, sizeof(ret->file), "%s", file);
	ret->line = find_line(summary, first_line, position);
	return true;
}
