#include "sample/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

#include "base/memory.h"

/* A sample's fields, its registers, and a typical kernel stack. */
#define PREFETCHED_HEAD 512

static size_t producer_length(const struct ring *ring)
{
	/* The kernel maps a BPF ring twice in a row, so that no record wraps. */
	return getpagesize() + 2 * ring->size;
}

int ring_map_perf(int fd, enum ring_kind kind, int cpu, size_t size, struct ring **ret)
{
	size_t page = getpagesize();
	uint8_t *pages = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (pages == MAP_FAILED)
		return -errno;
	*ret = NEW(struct ring);
	**ret = (struct ring){
		RING_EMPTY,          kind, fd, cpu, .size = size, .consumer_page = pages,
		.data = pages + page};
	return 0;
}

int ring_map_bpf(int fd, size_t size, struct ring **ret)
{
	size_t page = getpagesize();
	struct ring ring = {RING_EMPTY, RING_BPF_SAMPLES, fd, .size = size};

	ring.consumer_page = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring.consumer_page == MAP_FAILED)
		return -errno;
	ring.producer_pages = mmap(NULL, producer_length(&ring), PROT_READ, MAP_SHARED, fd, page);
	if (ring.producer_pages == MAP_FAILED) {
		int status = -errno;
		munmap(ring.consumer_page, page);
		return status;
	}
	ring.data = (uint8_t *)ring.producer_pages + page;
	*ret = NEW(struct ring);
	**ret = ring;
	return 0;
}

void ring_destroy(struct ring *ring)
{
	if (ring->kind == RING_BPF_SAMPLES) {
		munmap(ring->producer_pages, producer_length(ring));
		munmap(ring->consumer_page, getpagesize());
	} else {
		munmap(ring->consumer_page, getpagesize() + ring->size);
	}
	close(ring->fd);
	free(ring);
}

/* Records and their fields are aligned to eight bytes, so no field wraps. */
static const void *at(const struct ring *ring, uint64_t position)
{
	return ring->data + (position & (ring->size - 1));
}

static void peek_perf(struct ring *ring)
{
	const struct perf_event_header *header = at(ring, ring->tail);
	/* A sample's time follows its pid and tid. Every other record ends with it. */
	size_t offset = header->type == PERF_RECORD_SAMPLE ? sizeof(*header) + sizeof(uint64_t)
	                                                   : header->size - sizeof(uint64_t);

	ring->record_size = header->size;
	ring->next_time = *(const int64_t *)at(ring, ring->tail + offset);
}

static void peek_bpf(struct ring *ring)
{
	uint32_t length = __atomic_load_n((const uint32_t *)at(ring, ring->tail), __ATOMIC_ACQUIRE);

	if (length & BPF_RINGBUF_BUSY_BIT)
		return;
	ring->record_size = BPF_RINGBUF_HDR_SZ + roundup(length, 8);
	ring->next_time = *(const int64_t *)at(ring, ring->tail + BPF_RINGBUF_HDR_SZ);
	/* The next record is pages away, and cold. It arrives while this one is unwound. */
	for (size_t offset = 0; offset < PREFETCHED_HEAD; offset += CACHE_LINE)
		__builtin_prefetch(at(ring, ring->tail + ring->record_size + offset));
}

static void peek(struct ring *ring)
{
	ring->next_time = RING_EMPTY;
	if (ring->tail == ring->head)
		return;
	if (ring->kind == RING_BPF_SAMPLES)
		peek_bpf(ring);
	else
		peek_perf(ring);
}

void ring_refresh(struct ring *ring)
{
	struct perf_event_mmap_page *perf = ring->consumer_page;
	const __u64 *head =
		ring->kind == RING_BPF_SAMPLES ? ring->producer_pages : &perf->data_head;

	ring->head = __atomic_load_n(head, __ATOMIC_ACQUIRE);
	peek(ring);
}

struct cursor ring_front(const struct ring *ring, struct buffer *scratch)
{
	const uint8_t *start = at(ring, ring->tail);
	size_t before_end = ring->data + ring->size - start;

	if (ring->kind == RING_BPF_SAMPLES)
		return cursor_over(start + BPF_RINGBUF_HDR_SZ,
		                   ring->record_size - BPF_RINGBUF_HDR_SZ);
	if (ring->record_size <= before_end)
		return cursor_over(start, ring->record_size);
	scratch->size = 0;
	buffer_append(scratch, start, before_end);
	buffer_append(scratch, ring->data, ring->record_size - before_end);
	return cursor_over(scratch->data, scratch->size);
}

void ring_pop(struct ring *ring)
{
	struct perf_event_mmap_page *perf = ring->consumer_page;
	__u64 *tail = ring->kind == RING_BPF_SAMPLES ? ring->consumer_page : &perf->data_tail;

	ring->tail += ring->record_size;
	__atomic_store_n(tail, ring->tail, __ATOMIC_RELEASE);
	peek(ring);
}
