/* Opens uprobes for the collector, which lacks the CAP_SYS_ADMIN that they take. */
#pragma once

/* Answers one request (base/uprobe.h). -EPIPE once the collector has gone. */
int uprobes_serve(int socket);
