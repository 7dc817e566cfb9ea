/* AUTO() for the library types that several files use. */
#pragma once

#include <event2/event.h>
#include <netdb.h>
#include <zstd.h>

#include "base/memory.h"

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)
DEFINE_CLEANUP(struct event *, event_free)
DEFINE_CLEANUP(ZSTD_CCtx *, ZSTD_freeCCtx)
