/* Opens the very file that a process mapped. This may block. */
#pragma once

#include "process/process.h"
#include "process/roots.h"

struct located {
	int fd;
	struct stat status;
	uint64_t root; /* The key of the process's root; 0 if that is unknown. */
};

/* Reads only the identity and path of the mapping's file, which never change. */
bool locate_mapped_file(struct roots *roots, const struct lineage *lineage,
                        const struct mapping *mapping, struct located *ret);
