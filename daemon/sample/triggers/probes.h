/* Sets of probes. They are descriptors, so they cannot outlive the collector. */
#pragma once

#include <bpf/libbpf.h>

#include "model/uprobe.h"

#define MAX_PROBES 4096

struct probes {
	struct bpf_link **items;
	size_t count, capacity;
};

/* For the NULL of a failed attachment, gives -errno. */
int probes_keep(struct probes *probes, struct bpf_link *link);
/* Takes a perf event, or passes on the -errno in its place. */
int probes_attach(struct probes *probes, int event, const struct bpf_program *program,
                  uint64_t cookie);
/* A uprobe in one process. -EMFILE at MAX_PROBES, which counts those that are still being removed.
 */
int probes_add(struct probes *probes, int supervisor_fd, int file,
               const struct uprobe_request *request, const struct bpf_program *program,
               uint64_t cookie);
void probes_move(struct probes *to, struct probes *from);
/* Empties the set. The kernel takes up to 50 ms for each, so that goes on in the background. */
void probes_remove(struct probes *probes);
void probes_remove_now(struct probes *probes);
