#include "generated.h"

#include "runtime/jit/jit_file.h"
#include "runtime/runtime.h"

#define MOST_NAMES 16

/* The real one has a thread, whose timing would decide what an input does. */
STAND_IN(struct growth_watch *, growth_watch, int fd)
{
	return NULL;
}

static bool check_name(struct jit_file *file, struct code_range *range)
{
	static struct code_description description;
	struct generated_code code;

	if (!jit_file_read_name(file, range))
		return false;
	jit_file_code(file, range, range->start, &code);
	runtime_describe(&code, &description);
	return true;
}

bool check_jit_file(const struct jit_format *format, struct cursor input)
{
	struct cursor rest = input;
	struct jit_file file;
	struct jit_record record;
	bool has_name = false;

	/* The file is read into a larger block, which would hide a step past the end. */
	format->parse(input, input.left % 2, &record);
	touch(record.name, record.name_length);

	jit_file_init(&file, format, 0);
	jit_file_adopt(&file, input_file(cursor_slice(&rest, input.left / 2)));
	jit_file_update(&file);
	EXPECT(pwrite(file.fd, input.at, input.left, 0) == (ssize_t)input.left);
	jit_file_update(&file);
	if (input.left % 4 < 2)
		code_index_forget_names(&file.index);
	for (size_t i = 0; i < file.index.current.count; i++) {
		struct code_range *range = &file.index.current.items[i];

		EXPECT(range->size > 0);
		EXPECT(i == 0 || range[-1].start + range[-1].size <= range->start);
		EXPECT(code_index_find(&file.index, range->start, INT64_MAX) == range);
		if (i < MOST_NAMES) {
			EXPECT(code_index_find(&file.index, range->start, 0));
			has_name |= check_name(&file, range);
		}
	}
	jit_file_deinit(&file);
	return has_name;
}
