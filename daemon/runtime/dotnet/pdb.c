#include "runtime/dotnet/pdb.h"

#include <fcntl.h>
#include <zlib.h>

#include "base/file.h"
#include "base/text.h"
#include "process/procfs.h"
#include "runtime/dotnet/pe_file.h"

#define MOST_POINTS 16384
#define MOST_PARTS 64

int pdb_open(uint32_t pid, const char *path)
{
	AUTO_FREE char *root_path = format_text("/proc/%u/root", pid);
	AUTO_CLOSE int root = open(root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return root < 0 ? -errno : open_regular_file(root, path);
}

char *pdb_locate(uint32_t pid, uint64_t image)
{
	AUTO_FREE char *maps_path = format_text("/proc/%u/maps", pid);
	AUTO(fclose) FILE *maps = fopen(maps_path, "re");
	AUTO_FREE char *line = NULL;
	struct process_event mapping;
	size_t capacity = 0;

	while (maps && getline(&line, &capacity, maps) > 0) {
		if (!procfs_parse_mapping(line, &mapping) || image - mapping.start >= mapping.size)
			continue;
		const char *extension = strrchr(mapping.name, '.');
		AUTO_FREE char *path = format_text(
			"%.*s.pdb", extension ? (int)(extension - mapping.name) : 0, mapping.name);
		AUTO_CLOSE int fd = extension ? pdb_open(pid, path) : -1;
		return fd < 0 ? NULL : TAKE(path);
	}
	return NULL;
}

/* A signature and the unpacked size come first. */
struct buffer pdb_unpack(struct vm_memory *vm, uint64_t image, size_t room)
{
	struct pe_file file = pe_file_at(vm, image);
	struct pe_data data = pe_debug_data(&file, PE_EMBEDDED_PDB);
	uint64_t excerpt[2] = {0, data.size > 8 ? vm_u32(vm, data.start + 4) : 0};
	struct buffer pdb = {0};

	if (!excerpt[1] || excerpt[1] > room || data.size > room)
		return pdb;
	AUTO_FREE uint8_t *packed = allocate(data.size, 1);
	z_stream stream = {packed + 8, data.size - 8, .avail_out = excerpt[1]};
	/* Pad the end, since vm_memory reads a whole window at a time. */
	excerpt[1] += VM_WINDOW_SIZE;
	pdb.size = pdb.capacity = sizeof(excerpt) + excerpt[1];
	pdb.data = memcpy(allocate(pdb.size, 1), excerpt, sizeof(excerpt));
	stream.next_out = pdb.data + sizeof(excerpt);
	if (!memory_read(&vm->source, data.start, packed, data.size) ||
	    inflateInit2(&stream, -MAX_WBITS) != Z_OK || inflate(&stream, Z_FINISH) != Z_STREAM_END)
		buffer_deinit(&pdb);
	inflateEnd(&stream);
	return pdb;
}

struct blob {
	struct vm_memory *vm;
	uint64_t at, end;
	unsigned bits; /* The width of the number that was read last. */
};

/* The first byte's high bits give the length: one, two or four bytes. */
static uint32_t take_unsigned(struct blob *in)
{
	uint32_t value = vm_u8(in->vm, in->at++);
	unsigned more = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;

	in->bits = more == 0 ? 7 : more == 1 ? 14 : 29;
	while (more--)
		value = value << 8 | vm_u8(in->vm, in->at++);
	return value & ((1U << in->bits) - 1);
}

/* The sign is in the lowest bit. */
static int64_t take_signed(struct blob *in)
{
	uint32_t value = take_unsigned(in);

	return (int64_t)(value >> 1) - ((int64_t)(value & 1) << (in->bits - 1));
}

static struct blob blob_at(struct vm_memory *vm, const struct metadata *pdb, uint32_t index)
{
	struct blob blob = {vm, pdb->blobs + index};
	uint32_t size = take_unsigned(&blob);

	blob.end = blob.at + size;
	return blob;
}

/* A separator, and then a blob for each part of the path. */
static void name_document(struct vm_memory *vm, const struct metadata *pdb, uint32_t document,
                          char *ret, size_t capacity)
{
	struct blob name =
		blob_at(vm, pdb, metadata_cell(vm, pdb->documents, document, 0, pdb->blob_size));
	/* Any separator becomes '/', since a build on Windows has backslashes. */
	bool has_separator = vm_u8(vm, name.at++);
	size_t length = 0;

	for (int i = 0; i < MOST_PARTS && name.at < name.end && length + 2 < capacity; i++) {
		struct blob part = blob_at(vm, pdb, take_unsigned(&name));
		if (i && has_separator)
			ret[length++] = '/';
		size_t size = MIN(part.end - part.at, capacity - length - 1);
		vm_read(vm, part.at, ret + length, size);
		length += size;
	}
	ret[length] = '\0';
}

struct source_place {
	uint32_t document, line;
};

/* Each sequence point is stored as its differences from the one before. */
static struct source_place find_point(struct blob points, uint32_t document, uint32_t il_offset)
{
	struct source_place found = {0};
	uint64_t offset = 0;

	take_unsigned(&points); /* The signature of its variables. */
	document = document ?: take_unsigned(&points);
	for (int i = 0; i < MOST_POINTS && points.at < points.end && !points.vm->failed; i++) {
		uint32_t step = take_unsigned(&points);
		if (i && !step) {
			document = take_unsigned(&points);
			continue;
		}
		if ((offset += step) > il_offset && found.line)
			break;
		uint32_t lines = take_unsigned(&points), columns = take_unsigned(&points);
		/* A point that spans no source marks compiler-generated code. */
		if (!lines && !columns)
			continue;
		found.line += found.line ? take_signed(&points) : take_unsigned(&points);
		found.document = document;
		take_unsigned(&points); /* Its column. */
	}
	return found;
}

void pdb_find_line(struct vm_memory *vm, uint64_t root, const struct metadata *assembly,
                   uint32_t row, uint32_t il_offset, struct code_description *ret)
{
	struct metadata pdb = metadata_read_root(vm, root);
	unsigned document_size = pdb.method_lines.row_size - pdb.blob_size;

	if (memcmp(pdb.symbols_id, assembly->symbols_id, sizeof(pdb.symbols_id)) != 0 ||
	    row - 1 >= pdb.method_lines.rows)
		return;
	struct source_place place = find_point(
		blob_at(vm, &pdb,
	                metadata_cell(vm, pdb.method_lines, row, document_size, pdb.blob_size)),
		metadata_cell(vm, pdb.method_lines, row, 0, document_size), il_offset);
	if (place.document - 1 >= pdb.documents.rows)
		return;
	name_document(vm, &pdb, place.document, ret->file, sizeof(ret->file));
	ret->line = vm->failed ? 0 : place.line;
	if (vm->failed)
		*ret->file = '\0';
}
