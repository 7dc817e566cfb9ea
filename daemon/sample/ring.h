/* Reads the kernel's two kinds of ring in place, so that all of them can be merged by time. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

#define RING_EMPTY INT64_MAX

enum ring_kind {
	RING_PROCESS_EVENTS, /* perf */
	RING_HISTORY_SAMPLES, /* perf */
	RING_CAPTURE_SAMPLES, /* perf */
	RING_BPF_SAMPLES,
};

struct ring {
	int64_t next_time; /* Of the first unread record, or RING_EMPTY. */
	enum ring_kind kind;
	int fd;
	int cpu;
	bool is_retired; /* Nothing more is coming, so it is destroyed once it has been read. */
	size_t size;
	void *consumer_page, *producer_pages;
	const uint8_t *data;
	uint64_t head, tail;
	size_t record_size;
};

/* `size` is a power of two. Both give 0 or -errno, and take `fd` only on success. */
int ring_map_perf(int fd, enum ring_kind kind, int cpu, size_t size, struct ring **ret);
int ring_map_bpf(int fd, size_t size, struct ring **ret);
void ring_destroy(struct ring *ring);

/* Reads the producer's position. Records written later stay unseen until the next refresh. */
void ring_refresh(struct ring *ring);
/* The first unread record. One that wraps around the end is put together in `scratch`. */
struct cursor ring_front(const struct ring *ring, struct buffer *scratch);
void ring_pop(struct ring *ring);
