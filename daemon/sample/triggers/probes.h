/* Sets of probes. They are descriptors, so they cannot outlive the collector. */
#pragma once

#include <bpf/libbpf.h>

#include "model/uprobe.h"

#define MAX_PROBES 4096

struct probes {
	struct bpf_link **items;
	size_t count, capacity;
};

/* Adds `link` to the set. If it is NULL, from a failed attach, gives -errno. */
int probes_keep(struct probes *probes, struct bpf_link *link);
/* Attaches `program` to the perf event, and owns its fd. A negative `event` is returned as is. */
int probes_attach(struct probes *probes, int event, const struct bpf_program *program,
                  uint64_t cookie);
/* Adds a uprobe in one process. -EMFILE at MAX_PROBES, counting those still being removed. */
int probes_add(struct probes *probes, int supervisor_fd, int file,
               const struct uprobe_request *request, const struct bpf_program *program,
               uint64_t cookie);
void probes_move(struct probes *to, struct probes *from);
/* Empties the set. The kernel takes up to 50 ms for each, so that goes on in the background. */
void probes_remove(struct probes *probes);
void probes_remove_now(struct probes *probes);
