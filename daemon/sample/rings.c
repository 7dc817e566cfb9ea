#include "sample/rings.h"

#include <errno.h>
#include <sys/epoll.h>

#include "base/clock.h"

/*
 * Process events this recent are held back: another CPU may still be writing an earlier sample,
 * which must see the process as it was.
 */
#define EVENT_MARGIN (2 * MILLISECOND)

int rings_init(struct rings *rings)
{
	*rings = (struct rings){.epoll_fd = epoll_create1(EPOLL_CLOEXEC)};
	return rings->epoll_fd < 0 ? -errno : 0;
}

static void destroy_list(struct ring_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		ring_destroy(list->items[i]);
	free(list->items);
}

void rings_deinit(struct rings *rings)
{
	destroy_list(&rings->samples);
	destroy_list(&rings->events);
	buffer_deinit(&rings->scratch);
	close_scoped(&rings->epoll_fd);
}

void rings_add(struct rings *rings, struct ring *ring)
{
	struct ring_list *list =
		ring->kind == RING_PROCESS_EVENTS ? &rings->events : &rings->samples;

	/* Edge-triggered, because a BPF ring that holds anything at all counts as readable. */
	epoll_ctl(rings->epoll_fd, EPOLL_CTL_ADD, ring->fd,
	          &(struct epoll_event){.events = EPOLLIN | EPOLLET});
	VECTOR_PUSH(*list, ring);
}

static size_t list_memory(const struct ring_list *list)
{
	size_t total = 0;

	for (size_t i = 0; i < list->count; i++)
		total += list->items[i]->size;
	return total;
}

size_t rings_memory(const struct rings *rings)
{
	return list_memory(&rings->samples) + list_memory(&rings->events);
}

/* The list is a heap by `next_time`, so the oldest record is always in its first ring. */
static void sift_down(struct ring_list *list, size_t at)
{
	struct ring **heap = list->items;

	for (size_t child; (child = 2 * at + 1) < list->count; at = child) {
		if (child + 1 < list->count && heap[child + 1]->next_time < heap[child]->next_time)
			child++;
		if (heap[at]->next_time <= heap[child]->next_time)
			break;
		struct ring *later = heap[at];
		heap[at] = heap[child];
		heap[child] = later;
	}
}

static void refresh_list(struct ring_list *list)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++) {
		struct ring *ring = list->items[i];
		ring_refresh(ring);
		if (ring->is_retired && ring->tail == ring->head)
			ring_destroy(ring);
		else
			list->items[kept++] = ring;
	}
	list->count = kept;
	for (size_t at = list->count / 2; at-- > 0;)
		sift_down(list, at);
}

static int64_t oldest(const struct ring_list *list)
{
	return list->count ? list->items[0]->next_time : RING_EMPTY;
}

static void handle_oldest(struct rings *rings, struct ring_list *list, record_handler handle,
                          void *context)
{
	handle(context, list->items[0], ring_front(list->items[0], &rings->scratch));
	ring_pop(list->items[0]);
	sift_down(list, 0);
}

void rings_drain(struct rings *rings, int64_t horizon, record_handler handle, void *context)
{
	struct epoll_event ready[64];

	while (epoll_wait(rings->epoll_fd, ready, ARRAY_LENGTH(ready), 0) == ARRAY_LENGTH(ready))
		continue;
	/* Samples first, so that every process event before a visible sample is visible too. */
	refresh_list(&rings->samples);
	refresh_list(&rings->events);
	for (;;) {
		int64_t sample_time = oldest(&rings->samples);
		int64_t limit = sample_time <= horizon ? sample_time : horizon - EVENT_MARGIN;
		while (oldest(&rings->events) <= limit)
			handle_oldest(rings, &rings->events, handle, context);
		if (sample_time > horizon)
			return;
		handle_oldest(rings, &rings->samples, handle, context);
	}
}
