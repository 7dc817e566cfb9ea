#include "runtime/python/python_version.h"

#include "runtime/recognition.h"
#include "runtime/releases.h"

#define LOOP "_PyEval_EvalFrameDefault"
#define FINAL_RELEASE 0xf0
#define DEBUG_COOKIE "xdebugpy"
#define PUBLISHED_COUNT 17

static const struct python_layout releases[] = {
#include "runtime/python/python_releases.h"
};

/* The start of _PyRuntime, from 3.13. */
struct debug_offsets {
	char cookie[8];
	uint64_t version, is_free_threaded;
	uint64_t others[125];
};

const struct python_layout *python_release(uint16_t version, bool is_free_threaded)
{
	const struct python_layout *found = FIND_RELEASE(releases, version, is_free_threaded);

	return found && found->is_free_threaded == is_free_threaded ? found : NULL;
}

/* 0 for a pre-release, whose layout is still changing. */
static uint16_t minor_version(struct binary *binary)
{
	uint64_t version;

	if (binary_read_symbol(binary, "Py_Version", &version, sizeof(version)))
		return version >> 24 == 3 && (version & FINAL_RELEASE) == FINAL_RELEASE
		               ? (uint8_t)(version >> 16)
		               : 0;
	/* Py_Version came with 3.11. These functions came with 3.10 and 3.9. */
	return binary_symbol(binary, "Py_NewRef")       ? 10
	       : binary_symbol(binary, "PyCMethod_New") ? 9
	                                                : 0;
}

/* A later version may rearrange _Py_DebugOffsets, so check that the offsets are consistent. */
static bool take_published(const struct debug_offsets *published, struct python_layout *layout)
{
	uint16_t members[2 * PUBLISHED_COUNT];
	char *first = (char *)layout + offsetof(struct python_layout, first_interpreter);

	static_assert(offsetof(struct python_layout, first_interpreter) + sizeof(members) ==
	                      sizeof(*layout),
	              "each has a place");
	memcpy(members, first, sizeof(members));
	for (size_t i = 0; i < PUBLISHED_COUNT; i++) {
		uint64_t offset;
		memcpy(&offset, (const char *)published + members[PUBLISHED_COUNT + i], 8);
		if (offset > UINT16_MAX)
			return false;
		members[i] = offset;
	}
	memcpy(first, members, sizeof(members));
	return layout->code_first_line < layout->code_file &&
	       layout->code_name == layout->code_file + 16 &&
	       layout->code_lines == layout->code_name + 8 &&
	       layout->code_lines < layout->code_instructions &&
	       layout->code_instructions < sizeof(struct object_copy) &&
	       layout->frame_previous < layout->frame_instruction &&
	       layout->frame_instruction < layout->frame_marker &&
	       layout->current_frame < layout->thread_id &&
	       layout->text_state == layout->text_length + offsetof(struct python_text, state);
}

bool python_identify(struct binary *binary, struct interpreter_file *file)
{
	struct python_build build = {.runtime = binary_symbol(binary, "_PyRuntime")};
	struct elf_addr loop = {binary_symbol(binary, LOOP)};
	struct debug_offsets published;

	if (!loop.v)
		return false;
	runtime_note_loop(binary, loop, LOOP, file);
	uint16_t version = minor_version(binary);
	bool publishes = binary_read(binary, (struct elf_addr){build.runtime}, &published,
	                             sizeof(published)) &&
	                 memcmp(published.cookie, DEBUG_COOKIE, sizeof(published.cookie)) == 0;
	bool is_free_threaded = publishes && published.is_free_threaded;
	const struct python_layout *layout = python_release(version, is_free_threaded);
	for (uint16_t older = version; publishes && !layout && older > 0; older--)
		layout = python_release(older, is_free_threaded);
	if (!layout)
		return true;
	build.at = *layout;
	if (layout->thread_id_at && (!publishes || !take_published(&published, &build.at)))
		return true;
	static_assert(sizeof(build) <= sizeof(file->layout.own), "too large");
	memcpy(file->layout.own, &build, sizeof(build));
	file->layout.version = version;
	return true;
}
