#include "binary/elf/debug_file.h"

#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <zlib.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "model/budget.h"

#define MAX_CHECKSUMMED_BYTES (2048 * MIB)
#define MAX_UNPACKED_BYTES budget_limit(SHARE_ONE_TABLE, 32 * MIB)
#define MAX_XZ_MEMORY (80 * MIB) /* What `xz -9` asks for; little of it is ever touched. */

struct lookup {
	const struct elf_file *binary;
	char folder[PATH_MAX]; /* The binary's. */
	char link[NAME_MAX + 1]; /* From .gnu_debuglink; may be empty. */
	uint32_t checksum;
	bool saw_other_build;
	struct elf_file *found;
};

static void read_link(struct lookup *lookup)
{
	struct elf_section section;

	if (!elf_file_section(lookup->binary, ".gnu_debuglink", &section) ||
	    !copy_mapped_text(section.bytes, lookup->link, sizeof(lookup->link)))
		return;
	struct cursor rest = cursor_after(section.bytes, roundup(strlen(lookup->link) + 1, 4));
	lookup->checksum = cursor_u32(&rest);
	if (rest.overrun || strchr(lookup->link, '/'))
		lookup->link[0] = '\0';
}

static bool has_checksum(const struct elf_file *file, uint32_t wanted)
{
	uint32_t sum = 0;

	if (file->bytes.left > MAX_CHECKSUMMED_BYTES)
		return false;
	for (struct cursor rest = file->bytes; rest.left;) {
		struct cursor piece = cursor_slice(&rest, MIN(rest.left, MIB));

		sum = crc32_z(sum, piece.at, piece.left);
		elf_file_release_pages(file);
	}
	return sum == wanted;
}

static bool is_same_build(const struct lookup *lookup, const struct elf_file *candidate)
{
	if (lookup->binary->build_id[0] || candidate->build_id[0])
		return text_equal(lookup->binary->build_id, candidate->build_id);
	return has_checksum(candidate, lookup->checksum);
}

__attribute__((format(printf, 3, 4))) static void try_path(struct lookup *lookup, int root,
                                                           const char *format, ...)
{
	AUTO(elf_file_destroy) struct elf_file *candidate = NULL;
	char path[PATH_MAX];
	va_list arguments;

	if (lookup->found)
		return;
	va_start(arguments, format);
	size_t length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	int fd = length < sizeof(path) ? open_regular_file(root, path) : -ENAMETOOLONG;
	if (fd < 0 || elf_file_open(fd, &candidate) < 0)
		return;
	/* .gnu_debuglink may give the binary's own name, so skip the binary itself. */
	if (candidate->status.st_ino == lookup->binary->status.st_ino &&
	    candidate->status.st_dev == lookup->binary->status.st_dev)
		return;
	if (is_same_build(lookup, candidate))
		lookup->found = TAKE(candidate);
	else
		lookup->saw_other_build = true;
}

static void try_debug_folder(struct lookup *lookup, int root, const char *folder)
{
	const char *id = lookup->binary->build_id;

	if (id[0])
		try_path(lookup, root, "%s/.build-id/%.2s/%s.debug", folder, id, id + 2);
	if (lookup->link[0]) {
		try_path(lookup, root, "%s/%s/%s", folder, lookup->folder, lookup->link);
		try_path(lookup, root, "%s/%s", folder, lookup->link);
	}
}

int debug_file_find(const struct elf_file *binary, const struct debug_search *search,
                    struct elf_file **ret)
{
	struct lookup lookup = {.binary = binary};
	int root = search->process_root;

	snprintf(lookup.folder, sizeof(lookup.folder), "%.*s",
	         (int)(text_basename(search->path) - search->path), search->path);
	read_link(&lookup);
	if (lookup.link[0] && lookup.folder[0]) {
		try_path(&lookup, root, "%s%s", lookup.folder, lookup.link);
		try_path(&lookup, root, "%s.debug/%s", lookup.folder, lookup.link);
	}
	if (root >= 0)
		try_debug_folder(&lookup, root, SYSTEM_DEBUG_FOLDER);
	if (strstr(lookup.folder, "../"))
		lookup.folder[0] = '\0';
	for (size_t i = 0; i < search->folder_count; i++)
		try_debug_folder(&lookup, -1, search->folders[i]);
	try_debug_folder(&lookup, -1, SYSTEM_DEBUG_FOLDER);
	if (!lookup.found)
		return lookup.saw_other_build ? -ESTALE : -ENOENT;
	*ret = lookup.found;
	return 0;
}

static int unpack_into(int fd, struct cursor packed)
{
	__attribute__((cleanup(lzma_end))) lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, MAX_XZ_MEMORY, 0);
	uint8_t piece[16 * KIB];

	stream.next_in = packed.at;
	stream.avail_in = packed.left;
	while (status == LZMA_OK && stream.total_out < MAX_UNPACKED_BYTES) {
		stream.next_out = piece;
		stream.avail_out = sizeof(piece);
		status = lzma_code(&stream, LZMA_FINISH);
		ssize_t size = stream.next_out - piece;
		if (write(fd, piece, size) != size)
			return -EIO;
	}
	return status == LZMA_STREAM_END ? 0 : -EBADMSG;
}

int debug_file_unpack(const struct elf_file *binary, struct elf_file **ret)
{
	struct elf_section section;

	if (!elf_file_section(binary, ".gnu_debugdata", &section))
		return -ENOENT;
	AUTO_CLOSE int fd = memfd_create("debugdata", MFD_CLOEXEC);
	if (fd < 0)
		return -errno;
	TRY(unpack_into(fd, section.bytes));
	return elf_file_open(take_fd(&fd), ret);
}
