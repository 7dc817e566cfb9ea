/* A stand-in for an OpenTelemetry SDK, which publishes the process's and each thread's context. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void sdk_publish(int keys);
void sdk_enter(uint64_t request, const char *tenant);
void sdk_leave(void);

struct record {
	uint8_t trace[16], span[8], is_valid, flags;
	uint16_t size;
	uint8_t attributes[64];
};

struct message {
	uint8_t bytes[512];
	size_t size;
};

#ifndef BALLAST
#define BALLAST 24
#endif

/* With much of it, a library that is loaded late has no place at a fixed distance. */
__thread volatile char sdk_ballast[BALLAST] = {1};
__thread struct record *volatile otel_thread_ctx_v1;
static __thread struct record record;

static struct message field(struct message to, int number, const void *bytes, size_t size)
{
	to.bytes[to.size++] = number << 3 | 2;
	if (size >= 128)
		to.bytes[to.size++] = size | 128;
	to.bytes[to.size++] = size >= 128 ? size >> 7 : size;
	memcpy(to.bytes + to.size, bytes, size);
	to.size += size;
	return to;
}

static struct message nest(struct message to, int number, struct message inner)
{
	return field(to, number, inner.bytes, inner.size);
}

static struct message text(const char *value)
{
	return field((struct message){0}, 1, value, strlen(value));
}

static struct message pair(const char *key, struct message value)
{
	return nest(text(key), 2, value);
}

/* It may be called again, with more keys. */
void sdk_publish(int keys)
{
	static volatile struct {
		char signature[8];
		uint32_t version, size;
		uint64_t time;
		void *payload;
	} * header;
	static struct message payload;
	struct message none = {0}, list = nest(none, 1, text("route"));

	if (!header) {
		int fd = memfd_create("OTEL_CTX", MFD_CLOEXEC);
		if (ftruncate(fd, sizeof(*header)) < 0)
			perror("ftruncate");
		header = mmap(NULL, sizeof(*header), PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
		memcpy((void *)header, "OTEL_CTX", sizeof(header->signature));
	}
	header->time = 0;
	if (keys > 1)
		list = nest(list, 1, text("tenant"));
	payload = nest(none, 1, nest(none, 1, pair("service.name", text("checkout <eu>"))));
	payload = nest(payload, 2, pair("threadlocal.schema_version", text("tlsdesc_v1_dev")));
	payload = nest(payload, 2, pair("threadlocal.attribute_key_map", nest(none, 5, list)));
	header->version = 2;
	header->size = payload.size;
	header->payload = payload.bytes;
	header->time = keys;
}

void sdk_enter(uint64_t request, const char *tenant)
{
	static const uint8_t routes[] = "\0\3old\0\5/cart"; /* The last of a key wins. */
	uint64_t id = __builtin_bswap64(0xabc0000 + request);

	memcpy(record.trace + 8, &id, sizeof(id));
	record.span[7] = 1;
	memcpy(record.attributes, routes, record.size = sizeof(routes) - 1);
	if (tenant)
		record.size += sprintf((char *)record.attributes + record.size, "\1%c%s",
		                       (int)strlen(tenant), tenant);
	record.is_valid = 1;
	otel_thread_ctx_v1 = &record;
}

void sdk_leave(void)
{
	otel_thread_ctx_v1->is_valid = 0;
}
