/* All open rings, read as one sequence in time order. */
#pragma once

#include "base/memory.h"
#include "sample/ring.h"

struct ring_list {
	struct ring **items;
	size_t count, capacity;
};

struct rings {
	int epoll_fd; /* Readable when a ring wants to be drained. */
	struct ring_list samples, events;
	struct buffer scratch;
};

int rings_init(struct rings *rings);
void rings_deinit(struct rings *rings);
void rings_add(struct rings *rings, struct ring *ring); /* Takes the ring. */
size_t rings_memory(const struct rings *rings);

typedef void (*record_handler)(void *context, const struct ring *ring, struct cursor record);

/* Delivers every sample up to `horizon`, each after the process events that came before it. */
void rings_drain(struct rings *rings, int64_t horizon, record_handler handle, void *context);
