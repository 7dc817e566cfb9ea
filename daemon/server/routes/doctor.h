/* What doctor says of one profile, be it of the history or of a capture. */
#pragma once

#include "server/route.h"

/* Adds the findings about the exchange's profile to its JSON. For a worker thread. */
void doctor_add_findings(struct exchange *exchange);
