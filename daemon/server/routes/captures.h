#pragma once

#include "server/captures.h"
#include "server/route.h"

/* For a begin step: starts the capture, and holds the exchange until that has its profile. */
int exchange_capture(struct exchange *exchange, struct capture *model, struct error *error);
