/* Reading CPython's code objects. Their memory is the process's, so nothing in it is trusted. */
#include <sys/uio.h>

#include "base/text.h"
#include "runtime/python/python.h"

#define LONGEST_TEXT 1024
#define LONGEST_LINE_TABLE (32 * KIB)
#define BYTES_DATA 32
#define FINAL_RELEASE 0xf0
#define FREE_THREADED_WORD 2

static bool read_symbol(struct binary *binary, const char *name, void *ret, size_t size)
{
	struct elf_addr address;
	struct file_offset offset;
	uint64_t symbol_size;

	return binary_find_symbol(binary, name, &address, &symbol_size) && symbol_size >= size &&
	       binary_offset_of(binary, address, &offset) &&
	       pread(binary_fd(binary), ret, size, (off_t)offset.v) == (ssize_t)size;
}

uint8_t python_version_of(struct binary *binary)
{
	uint64_t version;
	uint64_t debug_offsets[FREE_THREADED_WORD + 1];

	if (!read_symbol(binary, "Py_Version", &version, sizeof(version)))
		return 0;
	uint8_t minor = version >> 16;
	if (version >> 24 != 3 || minor < OLDEST_PYTHON || minor > NEWEST_PYTHON ||
	    (version & FINAL_RELEASE) != FINAL_RELEASE)
		return 0;
	if (minor >= 13 &&
	    (!read_symbol(binary, "_PyRuntime", debug_offsets, sizeof(debug_offsets)) ||
	     debug_offsets[FREE_THREADED_WORD]))
		return 0;
	return minor;
}

bool python_frames_of(const struct raw_sample *sample, struct python_frames *ret)
{
	struct cursor in = cursor_over(sample->python, sample->python_size);

	cursor_copy(&in, &ret->head, sizeof(ret->head));
	ret->entries = cursor_bytes(&in, ret->head.count * sizeof(*ret->entries));
	ret->excerpts = in;
	return !in.overrun;
}

struct memory {
	struct cursor excerpts;
	uint32_t pid;
	struct python_layout layout;
};

static bool read_memory(const struct memory *memory, uint64_t address, void *ret, size_t size)
{
	for (struct cursor in = memory->excerpts; in.left;) {
		uint64_t start = cursor_u64(&in);
		uint64_t length = cursor_u64(&in);
		const uint8_t *bytes = cursor_bytes(&in, length);
		cursor_bytes(&in, -length % 8);
		if (bytes && size <= length && address - start <= length - size) {
			memcpy(ret, bytes + (address - start), size);
			return true;
		}
	}

	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is never used as a pointer here. */
	struct iovec remote = {(void *)address, size};
	return memory->pid && process_vm_readv((pid_t)memory->pid, &(struct iovec){ret, size}, 1,
	                                       &remote, 1, 0) == (ssize_t)size;
}

static void append_utf8(struct buffer *out, uint32_t point)
{
	int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
	uint8_t *bytes = buffer_extend(out, 1 + more);

	bytes[0] = more ? (uint8_t)(0xff80 >> more) | point >> 6 * more : point ? point : '?';
	for (int i = 1; i <= more; i++)
		bytes[i] = 0x80 | (point >> 6 * (more - i) & 0x3f);
}

/* Appends it with its closing NUL. */
static bool read_text(const struct memory *memory, uint64_t address, struct buffer *out)
{
	struct python_text_head head;
	uint8_t characters[4 * LONGEST_TEXT];
	uint8_t state;

	if (!read_memory(memory, address, &head, sizeof(head)) ||
	    !read_memory(memory, address + PYTHON_TEXT_STATE, &state, sizeof(state)))
		return false;
	size_t width = python_text_width(state);
	bool is_compact = state >> 5 & 1;
	bool is_ascii = state >> 6 & 1;
	size_t length = MIN(head.length, LONGEST_TEXT);
	address += is_ascii ? memory->layout.ascii_text : memory->layout.other_text;
	if (!is_compact || (width != 1 && width != 2 && width != 4) ||
	    !read_memory(memory, address, characters, length * width))
		return false;
	for (size_t i = 0; i < length; i++) {
		uint32_t point = 0;
		memcpy(&point, characters + i * width, width);
		append_utf8(out, point);
	}
	const char *ending = length < head.length ? TEXT_CUT_MARK : "";
	buffer_append(out, ending, strlen(ending) + 1);
	return true;
}

static bool read_line_table(const struct memory *memory, uint64_t address, struct buffer *out)
{
	struct python_text_head head;

	if (!read_memory(memory, address, &head, sizeof(head)))
		return false;
	size_t size = MIN(head.length, LONGEST_LINE_TABLE);
	return size == 0 ||
	       read_memory(memory, address + BYTES_DATA, buffer_extend(out, size), size);
}

/* A summary is the first line, the name, the file, and the line table. */
bool python_summarise(const struct python_frames *frames, const struct python_entry *entry,
                      uint32_t pid, struct buffer *summary)
{
	struct memory memory = {frames->excerpts, pid, python_layout_of(frames->head.version)};
	struct python_code_head code;
	struct python_text_head name;

	summary->size = 0;
	if (!read_memory(&memory, entry->address, &code, sizeof(code)) ||
	    !read_memory(&memory, code.qualified_name, &name, sizeof(name)) ||
	    python_fingerprint(&code, &name) != entry->fingerprint)
		return false;
	buffer_append(summary, (uint8_t *)&code + memory.layout.code_first_line, sizeof(uint32_t));
	if (!read_text(&memory, code.qualified_name, summary) ||
	    !read_text(&memory, code.file, summary))
		return false;

	/* Names are worth having without lines, if no better chance will come. */
	size_t without_lines = summary->size;
	if (read_line_table(&memory, code.line_table, summary))
		return true;
	summary->size = without_lines;
	return pid != 0;
}

bool python_describe(struct cursor summary, struct code_description *ret)
{
	cursor_u32(&summary);
	const char *name = cursor_text(&summary);
	const char *file = cursor_text(&summary);

	snprintf(ret->name, sizeof(ret->name), "%s (%s)", name, text_basename(file));
	snprintf(ret->file, sizeof(ret->file), "%s", file);
	/* From 3.13 such a frame lies under each __init__, to check what that returns. */
	return !text_equal(name, "__init__") || !text_equal(file, "__init__");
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
uint32_t python_line(struct cursor summary, int32_t instruction)
{
	enum {
		FIRST_ONE_LINE_FORM = 10,
		NO_COLUMNS_FORM = 13,
		LONG_FORM = 14
	};
	uint32_t line = cursor_u32(&summary);

	cursor_text(&summary);
	cursor_text(&summary);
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
