#include "binary/elf/compressed.h"

#include <zlib.h>
#include <zstd.h>

#define COMPRESSED_BY_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc has had only since 2.37. */

struct cursor section_contents(const struct elf_file *file, const struct elf_section *section,
                               size_t limit, struct buffer *storage)
{
	struct cursor in = section->bytes;

	if (!(section->header.sh_flags & SHF_COMPRESSED))
		return in;
	uint32_t method = elf_file_word(file, &in);
	uLongf size = elf_file_word(file, &in);
	elf_file_word(file, &in); /* The alignment. */
	if (in.overrun || size == 0 || size > limit)
		return (struct cursor){.overrun = true};

	uint8_t *out = buffer_extend(storage, size);
	if (method == ELFCOMPRESS_ZLIB && uncompress(out, &size, in.at, in.left) == Z_OK)
		return cursor_over(out, size);
	if (method == COMPRESSED_BY_ZSTD && ZSTD_decompress(out, size, in.at, in.left) == size)
		return cursor_over(out, size);
	return (struct cursor){.overrun = true};
}
