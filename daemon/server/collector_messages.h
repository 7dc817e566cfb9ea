/* Reads the feed, and passes each message on to the history or to a capture. */
#pragma once

#include "server/collector_link.h"

/* Ends the event loop when the collector ends. */
struct collector_link *collector_messages_listen(struct server *server, int fd,
                                                 void (*on_sampling)(struct server *server));
