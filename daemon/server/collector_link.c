#include "server/collector_link.h"

#include <event2/bufferevent.h>
#include <utlist.h>

static void send_message(struct collector_link *link, struct feed_header header, const void *bytes)
{
	bufferevent_write(link->feed, &header, sizeof(header));
	if (header.size)
		bufferevent_write(link->feed, bytes, header.size);
}

void collector_link_send(struct collector_link *link, enum feed_kind kind, unsigned stream,
                         const void *bytes, size_t size)
{
	uint64_t serial = kind == FEED_UNWANTED ? link->epoch : 0;

	send_message(link, (struct feed_header){size, kind, stream, serial}, bytes);
}

/* One flush at a time, so that a crowd of clients costs the collector no more than one does. */
static void send_flush_if_due(struct collector_link *link)
{
	if (link->waits && link->flush_answered >= link->flush_sent)
		send_message(link,
		             (struct feed_header){.kind = FEED_FLUSH, .serial = ++link->flush_sent},
		             NULL);
}

void collector_link_cancel_flush(struct collector_link *link, struct flush_wait *wait)
{
	if (wait->serial)
		DL_DELETE(link->waits, wait);
	wait->serial = 0;
}

void collector_link_flush(struct collector_link *link, struct flush_wait *wait,
                          void (*done)(void *context), void *context)
{
	collector_link_cancel_flush(link, wait);
	*wait = (struct flush_wait){
		.serial = link->flush_sent + 1, .done = done, .context = context};
	DL_APPEND(link->waits, wait);
	send_flush_if_due(link);
}

void collector_link_take_flushed(struct collector_link *link, uint64_t serial)
{
	link->flush_answered = MAX(link->flush_answered, serial);
	while (link->waits && link->waits->serial <= serial) {
		struct flush_wait *wait = link->waits;
		collector_link_cancel_flush(link, wait);
		wait->done(wait->context);
	}
	send_flush_if_due(link);
}
