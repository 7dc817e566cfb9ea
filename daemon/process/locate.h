/* Opens the very file that a process mapped. This may block. */
#pragma once

#include "process/process.h"
#include "process/roots.h"

struct located {
	int fd;
	struct image_source source;
};

/*
 * Reads only the identity and path of the mapping's file, which never change. With `avoids_paths`
 * it uses only the /proc links of live processes, which pass through no folder that could stall.
 */
bool locate_mapped_file(struct roots *roots, const struct lineage *lineage,
                        const struct mapping *mapping, bool avoids_paths, struct located *ret);
