#include "profiles.h"

static bool run(struct cursor input)
{
	return check_reader(read_pprof, input);
}

/* In all ten bytes, so that it can become any other number without a change of length. */
static void put_number(struct buffer *out, unsigned field, uint64_t value)
{
	buffer_varint(out, field << 3);
	for (int shift = 0; shift < 64; shift += 7)
		*buffer_extend(out, 1) = value >> shift | (shift < 63) << 7;
}

/* Gives up the bytes. */
static void put_bytes(struct buffer *out, unsigned field, struct buffer bytes)
{
	buffer_varint(out, field << 3 | 2);
	buffer_varint(out, bytes.size);
	buffer_append(out, bytes.data, bytes.size);
	buffer_deinit(&bytes);
}

static struct buffer message_of(const uint64_t *fields, size_t count)
{
	struct buffer message = {0};

	for (size_t i = 0; i < count; i++)
		put_number(&message, i + 1, fields[i]);
	return message;
}

/* A message whose first fields are these numbers. */
#define MESSAGE(...) \
	message_of((uint64_t[]){__VA_ARGS__}, ARRAY_LENGTH(((uint64_t[]){__VA_ARGS__})))

/* The numbers of the fields are those in pprof.proto. */
static void add_wide_seed(const char *value, const char *unit)
{
	const char *strings[] = {"", value, unit, "count", "pid", "f", "/a.so"};
	struct buffer sample = MESSAGE(1, 3), location = MESSAGE(1, 1, 0x1100);
	AUTO_BUFFER struct buffer file = {0};

	put_number(&sample, 1, 2);
	put_number(&sample, 2, 3000);
	put_bytes(&sample, 3, MESSAGE(4, 0, 7));
	put_bytes(&location, 4, MESSAGE(1, 12));
	put_bytes(&location, 4, MESSAGE(1, 30));
	put_bytes(&file, 1, MESSAGE(0, 3));
	put_bytes(&file, 1, MESSAGE(1, 2));
	put_bytes(&file, 2, sample);
	put_bytes(&file, 3, MESSAGE(1, 0x1000, 0x2000, 0, 6));
	put_bytes(&file, 4, location);
	put_bytes(&file, 4, MESSAGE(2, 1, 0x1200));
	put_bytes(&file, 5, MESSAGE(1, 5, 5, 6));
	for (size_t i = 0; i < ARRAY_LENGTH(strings); i++)
		put_bytes(&file, 6,
		          (struct buffer){(uint8_t *)copy_text(strings[i]), strlen(strings[i])});
	put_number(&file, 9, 1700000000000000000);
	put_number(&file, 10, 1000000000);
	put_bytes(&file, 11, MESSAGE(1, 2));
	put_number(&file, 12, 1000);
	put_number(&file, 13, 5);
	put_number(&file, 14, 1);
	add_seed(file.data, file.size);
}

static void add_seeds(void)
{
	add_wide_seed("cpu", "nanoseconds");
	add_wide_seed("inuse_space", "bytes");
	add_wide_seed("delay", "seconds");
	add_written_seeds("pprof lines");
}

FUZZ_TARGET(pprof, "foreign_add_stack", "output_write")
