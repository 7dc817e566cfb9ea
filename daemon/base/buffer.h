/* A growable byte array. A zeroed buffer is empty and ready. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

struct buffer {
	uint8_t *data;
	size_t size, capacity;
};

void buffer_deinit(struct buffer *buffer);
#define AUTO_BUFFER __attribute__((cleanup(buffer_deinit)))

/* Adds `size` bytes for the caller to fill, and returns where they start. */
uint8_t *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_utf8(struct buffer *buffer, uint32_t code_point);
/* LEB128, and its zigzag form for signed numbers; cursor.h reads both. */
void buffer_varint(struct buffer *buffer, uint64_t value);
void buffer_varints(struct buffer *buffer, const uint32_t *values, size_t count);
void buffer_zigzag(struct buffer *buffer, int64_t value);
/* Appends all that `fd` has left. 0 or -errno; -EFBIG once the buffer would pass `limit`. */
int buffer_read(struct buffer *buffer, int fd, size_t limit);
/* A stream that appends to the buffer. The caller closes it. */
FILE *buffer_open(struct buffer *buffer);
/* The contents as a C string. The closing NUL is not counted in `size`. */
char *buffer_text(struct buffer *buffer);
