#include "base/buffer.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"

void buffer_deinit(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){0};
}

uint8_t *buffer_extend(struct buffer *buffer, size_t size)
{
	RESERVE(buffer->data, buffer->capacity, buffer->size + size + 1);
	buffer->size += size;
	return buffer->data + buffer->size - size;
}

void buffer_utf8(struct buffer *buffer, uint32_t code_point)
{
	static const uint8_t openings[] = {0, 0xc0, 0xe0, 0xf0};
	int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
	uint8_t *bytes = buffer_extend(buffer, 1 + more);

	for (int i = more; i > 0; i--, code_point >>= 6)
		bytes[i] = 0x80 | (code_point & 0x3f);
	bytes[0] = openings[more] | code_point;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
	if (size > 0)
		memcpy(buffer_extend(buffer, size), bytes, size);
}

#define LONGEST_VARINT 10

static uint8_t *put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = value | 0x80;
	*at++ = value;
	return at;
}

/*
 * Branchless for one to three bytes, since the lengths of ids are unpredictable. It may write up to
 * two bytes past the varint's end.
 */
static uint8_t *put_mixed_varint(uint8_t *at, uint32_t value)
{
	if (value >> 21)
		return put_varint(at, value);

	uint32_t has_second = value >> 7 != 0, has_third = value >> 14 != 0;
	at[0] = value | has_second << 7;
	at[1] = value >> 7 | has_third << 7;
	at[2] = value >> 14;
	return at + 1 + has_second + has_third;
}

void buffer_varint(struct buffer *buffer, uint64_t value)
{
	RESERVE(buffer->data, buffer->capacity, buffer->size + LONGEST_VARINT);
	buffer->size = put_varint(buffer->data + buffer->size, value) - buffer->data;
}

void buffer_varints(struct buffer *buffer, const uint32_t *values, size_t count)
{
	RESERVE(buffer->data, buffer->capacity, buffer->size + (count + 1) * LONGEST_VARINT);

	uint8_t *at = buffer->data + buffer->size;
	for (size_t i = 0; i < count; i++)
		at = put_mixed_varint(at, values[i]);
	buffer->size = at - buffer->data;
}

void buffer_zigzag(struct buffer *buffer, int64_t value)
{
	buffer_varint(buffer, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
}

int buffer_read(struct buffer *buffer, int fd, size_t limit)
{
	for (;;) {
		RESERVE(buffer->data, buffer->capacity, buffer->size + 4 * KIB);
		ssize_t got =
			read(fd, buffer->data + buffer->size, buffer->capacity - buffer->size);
		if (got == 0)
			return 0;
		if (got < 0 && errno != EINTR)
			return -errno;
		buffer->size += MAX(got, 0);
		if (buffer->size > limit)
			return -EFBIG;
	}
}

static ssize_t write_to_buffer(void *buffer, const char *bytes, size_t size)
{
	buffer_append(buffer, bytes, size);
	return size;
}

FILE *buffer_open(struct buffer *buffer)
{
	FILE *stream = fopencookie(buffer, "w", (cookie_io_functions_t){.write = write_to_buffer});

	if (!stream)
		abort();
	return stream;
}

char *buffer_text(struct buffer *buffer)
{
	*buffer_extend(buffer, 0) = '\0';
	return (char *)buffer->data;
}
