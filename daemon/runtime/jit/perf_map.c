/* /tmp/perf-PID.map: lines of "START SIZE name", in hex with or without 0x. */
#include <ctype.h>

#include "runtime/jit/jit_format.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char *skip_blanks(const char *at, const char *end)
{
	while (at < end && (*at == ' ' || *at == '\t'))
		at++;
	return at;
}

/* Gives what follows the number and its blanks, or NULL. */
static const char *read_hex(const char *at, const char *end, uint64_t *ret)
{
	if (end - at > 2 && at[0] == '0' && (at[1] | ' ') == 'x')
		at += 2;
	const char *first = at;
	for (*ret = 0; at < end && isxdigit((unsigned char)*at) && !(*ret >> 60); at++)
		*ret = *ret << 4 | (*at <= '9' ? *at - '0' : (*at | ' ') - 'a' + 10);
	const char *next = skip_blanks(at, end);
	return at > first && next > at ? next : NULL;
}

static size_t parse(struct cursor bytes, uint64_t offset, struct jit_record *ret)
{
	const char *line = (const char *)bytes.at;
	const char *end = memchr(line, '\n', bytes.left);
	const char *at = line;
	uint64_t size;

	*ret = (struct jit_record){0};
	if (!end)
		return 0;
	size_t length = end + 1 - line;
	while (end > line && isspace((unsigned char)end[-1]))
		end--;
	if (offset == 0 && end - line >= 3 && memcmp(line, BYTE_ORDER_MARK, 3) == 0)
		at += 3;
	at = read_hex(skip_blanks(at, end), end, &ret->start);
	at = at ? read_hex(at, end, &size) : NULL;
	if (at) {
		ret->size = size;
		ret->name = at;
		ret->name_length = end - at;
	}
	return length;
}

const struct jit_format perf_map_format = {parse, .is_text = true};
