#include "generated.h"

static bool run(struct cursor input)
{
	return check_jit_file(&jitdump_format, input);
}

static void add_record(struct buffer *file, uint32_t kind, const uint64_t *fields, size_t count,
                       const char *name)
{
	uint32_t head[] = {kind, 16 + count * sizeof(*fields) + strlen(name) + 1, 5000, 0};

	buffer_append(file, head, sizeof(head));
	buffer_append(file, fields, count * sizeof(*fields));
	buffer_append(file, name, strlen(name) + 1);
}

static void add_seeds(void)
{
	enum {
		LOAD,
		MOVE,
		DEBUG_INFO
	};
	const uint32_t header[10] = {0x4A695444, 1, sizeof(header)};
	AUTO_BUFFER struct buffer file = {0};

	buffer_append(&file, header, sizeof(header));
	add_record(&file, LOAD, (uint64_t[]){7, 0x1000, 0x1000, 0x40, 1}, 5, "JS:^f a.js:1:2");
	add_record(&file, DEBUG_INFO, (uint64_t[]){0x1000, 0}, 2, "");
	add_record(&file, LOAD, (uint64_t[]){7, 0x1020, 0x1020, 0x40, 2}, 5, "py::g:/b.py");
	add_record(&file, MOVE, (uint64_t[]){7, 0x3000, 0x1000, 0x3000, 0x40, 1}, 6, "");
	add_seed(file.data, file.size);
}

FUZZ_TARGET(jitdump, "code_index_add", "runtime_describe")
