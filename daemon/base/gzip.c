#include "base/gzip.h"

#define ZLIB_CONST
#include <stdbool.h>
#include <stdint.h>
#include <zlib.h>

#include "base/memory.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

struct gzip {
	z_stream stream;
	FILE *out;
};

static bool drain(struct gzip *gzip, int flush)
{
	uint8_t packed[16 * KIB];

	do {
		gzip->stream.next_out = packed;
		gzip->stream.avail_out = sizeof(packed);
		deflate(&gzip->stream, flush);
		fwrite(packed, 1, sizeof(packed) - gzip->stream.avail_out, gzip->out);
	} while (gzip->stream.avail_out == 0);
	return !ferror(gzip->out);
}

static ssize_t write_gzip(void *context, const char *bytes, size_t size)
{
	struct gzip *gzip = context;

	gzip->stream.next_in = (const uint8_t *)bytes;
	gzip->stream.avail_in = size;
	return !ferror(gzip->out) && drain(gzip, Z_NO_FLUSH) ? size : 0;
}

static int close_gzip(void *context)
{
	AUTO_FREE struct gzip *gzip = context;

	gzip->stream.avail_in = 0;
	bool is_written = drain(gzip, Z_FINISH);
	deflateEnd(&gzip->stream);
	return is_written ? 0 : EOF;
}

FILE *gzip_open(FILE *out, int level)
{
	struct gzip *gzip = NEW(struct gzip);
	FILE *stream = fopencookie(
		gzip, "w", (cookie_io_functions_t){.write = write_gzip, .close = close_gzip});

	gzip->out = out;
	if (!stream || deflateInit2(&gzip->stream, level, Z_DEFLATED, GZIP_WINDOW_BITS,
	                            MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		abort();
	return stream;
}
