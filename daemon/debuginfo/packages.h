/* Which package holds a file's debug symbols, by the package manager or the file's own note. */
#pragma once

#include "base/buffer.h"
#include "debuginfo/places.h"

/* A cache of the package lists of the last root folder, for lookups of its other files. */
struct package_lists {
	struct root_identity root;
	struct buffer dpkg_files, dpkg_versions, apt_build_ids, apk;
};

void package_lists_deinit(struct package_lists *lists);

/* The texts are "" if the package is unknown. They are safe to paste into a shell. */
struct package_advice {
	char package[256];
	char command[512];
	bool is_in_container;
};

/* Use it inside GUARD_MAPPINGS. */
struct package_advice package_advice(struct package_lists *lists,
                                     const struct wanted_module *module,
                                     const struct module_files *files);
