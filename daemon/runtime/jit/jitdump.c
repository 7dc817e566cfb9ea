/* jit-PID.dump: a header, then records that each open with a kind, a length and a time. */
#include <sys/param.h>

#include "ember/limits.h"
#include "runtime/jit/jit_format.h"

#define MAGIC 0x4A695444
#define FILE_HEADER_SIZE 40
#define RECORD_HEADER_SIZE 16
/* A length that no file reaches, so that reading stops for good. */
#define BROKEN (SIZE_MAX / 2)

enum {
	CODE_LOAD,
	CODE_MOVE
};

static size_t parse_header(struct cursor bytes)
{
	uint32_t magic = cursor_u32(&bytes);

	cursor_u32(&bytes); /* The version. */
	uint32_t length = cursor_u32(&bytes);
	if (bytes.overrun)
		return 0;
	return magic == MAGIC && length >= FILE_HEADER_SIZE ? length : BROKEN;
}

static size_t parse(struct cursor bytes, uint64_t offset, struct jit_record *ret)
{
	*ret = (struct jit_record){0};
	if (offset == 0)
		return parse_header(bytes);
	uint32_t kind = cursor_u32(&bytes);
	uint32_t length = cursor_u32(&bytes);
	ret->time = (int64_t)cursor_u64(&bytes);
	if (bytes.overrun)
		return 0;
	if (length < RECORD_HEADER_SIZE)
		return BROKEN;
	if (kind != CODE_LOAD && kind != CODE_MOVE)
		return length;

	/* The machine code that follows the name is of no use here. */
	struct cursor body =
		cursor_slice(&bytes, MIN(length - RECORD_HEADER_SIZE, 2 * EMBER_MAX_NAME));
	if (bytes.overrun)
		return 0;
	cursor_u64(&body); /* The process and the thread. */
	cursor_u64(&body); /* The virtual address, which repeats the code's. */
	if (kind == CODE_MOVE)
		ret->moved_from = cursor_u64(&body);
	ret->start = cursor_u64(&body);
	uint64_t size = cursor_u64(&body);
	cursor_u64(&body); /* The code's index. */
	if (!body.overrun) {
		ret->name = (const char *)body.at;
		ret->name_length = strnlen(ret->name, body.left);
		ret->size = ret->name_length || ret->moved_from ? size : 0;
	}
	return length;
}

const struct jit_format jitdump_format = {parse};
