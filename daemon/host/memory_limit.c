#include "host/memory_limit.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text_file.h"

/*
 * Tries every prefix of `path`, down to "": in a container the path may be the host's, while the
 * container's own cgroup is mounted as the root.
 */
static size_t lowest_on_path(const char *mount, const char *path, const char *file)
{
	AUTO_BUFFER struct buffer text = {0};
	size_t lowest = SIZE_MAX;

	for (int end = strlen(path); end >= 0; end--) {
		if (path[end] && path[end] != '/')
			continue;
		const char *limit = read_text_file(&text, "%s%.*s/%s", mount, end, path, file);
		if (limit && isdigit((unsigned char)*limit))
			lowest = MIN(lowest, strtoull(limit, NULL, 10));
	}
	return lowest;
}

size_t cgroup_memory_limit(const char *membership, const char *mounts)
{
	AUTO_FREE char *lines = copy_text(membership);
	size_t lowest = SIZE_MAX;

	for (char *path, *rest = lines; (path = text_next_line(&rest));) {
		strsep(&path, ":");
		const char *controllers = strsep(&path, ":");
		if (path && !*controllers) {
			size_t max = lowest_on_path(mounts, path, "memory.max");
			size_t high = lowest_on_path(mounts, path, "memory.high");
			lowest = MIN(lowest, MIN(max, high));
		} else if (path && strstr(controllers, "memory")) {
			AUTO_FREE char *mount = format_text("%s/%s", mounts, controllers);
			size_t limit = lowest_on_path(mount, path, "memory.limit_in_bytes");
			lowest = MIN(lowest, limit);
		}
	}
	return lowest;
}
