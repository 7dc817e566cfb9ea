/* Opens uprobes for the collector, which lacks the CAP_SYS_ADMIN that they take. */
#pragma once

#include "supervisor/probe_grants.h"

/* Answers one request (model/uprobe.h), checking the grants. -EPIPE if the collector has gone. */
int uprobes_serve(int socket, struct probe_grants *grants);
