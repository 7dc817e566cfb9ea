#include "process/cgroup.h"

#include "base/memory.h"
#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define CONTAINER_ID_LENGTH 64

/*
 * A v1 process is in one cgroup for each hierarchy, and some managers fill only a few. The label
 * comes from the first hierarchy in `order` whose cgroup is not the root; any other hierarchy comes
 * last.
 */
static int hierarchy_rank(const char *controllers)
{
	static const char *const order[] = {"",    "name=systemd", "cpu,cpuacct",
	                                    "cpu", "memory",       "pids"};
	size_t rank = 0;

	while (rank < ARRAY_LENGTH(order) && !text_equal(controllers, order[rank]))
		rank++;
	return rank;
}

/*
 * Every container runtime puts the id into one part of the path: ID, docker-ID.scope,
 * crio-ID.scope, cri-containerd-ID.scope, libpod-ID.scope, or POD.slice:cri-containerd:ID.
 */
static void find_container(const char *part, struct cgroup *cgroup)
{
	/* conmon watches a container from outside it. */
	if (strstr(part, "conmon"))
		return;
	for (const char *at = part; *at; at++) {
		size_t length = strspn(at, HEX_DIGITS);
		if (length == CONTAINER_ID_LENGTH && (at == part || strchr("-:", at[-1])))
			memcpy(cgroup->container, at, length);
		if (length > 0)
			at += length - 1;
	}
}

/* podUID, or kubepods-burstable-podUID.slice with '_' for '-'. A static pod's UID has no dashes. */
static void find_pod(const char *part, struct cgroup *cgroup)
{
	for (const char *at = part; (at = strstr(at, "pod"));) {
		bool starts_word = at == part || at[-1] == '-';
		at += strlen("pod");
		size_t length = strspn(at, HEX_DIGITS "-_");
		if (!starts_word || (length != 36 && length != 32))
			continue;
		for (size_t i = 0; i < length; i++)
			cgroup->pod[i] = at[i] == '_' ? '-' : at[i];
		cgroup->pod[length] = '\0';
	}
}

/* Keeps the outermost unit, as systemd does, but prefers a user's own unit to user@UID.service. */
static void find_unit(const char *part, struct cgroup *cgroup)
{
	static const char *const endings[] = {".service", ".scope", ".socket", ".mount", ".swap"};

	if (cgroup->unit[0] && !text_starts_with(cgroup->unit, "user@"))
		return;
	for (size_t i = 0; i < ARRAY_LENGTH(endings); i++)
		if (text_ends_with(part, endings[i]))
			snprintf(cgroup->unit, sizeof(cgroup->unit), "%s", part);
}

static void describe(const char *path, struct cgroup *cgroup)
{
	AUTO_FREE char *copy = copy_text(path);

	for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
		find_container(part, cgroup);
		find_pod(part, cgroup);
		find_unit(part, cgroup);
	}
}

struct cgroup *cgroup_parse(const char *text)
{
	AUTO_FREE char *copy = copy_text(text);
	const char *best = "/";
	int best_rank = INT_MAX;
	const char *paths[32];
	size_t path_count = 0;

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");
		if (!line || text_equal(line, "/") || path_count == ARRAY_LENGTH(paths))
			continue;
		if (text_ends_with(line, " (deleted)"))
			*strrchr(line, ' ') = '\0';
		paths[path_count++] = line;
		if (hierarchy_rank(controllers) < best_rank) {
			best_rank = hierarchy_rank(controllers);
			best = line;
		}
	}

	struct cgroup *cgroup = allocate(1, sizeof(*cgroup) + strlen(best) + 1);
	cgroup->references = 1;
	memcpy(cgroup->path, best, strlen(best));
	describe(best, cgroup);
	for (size_t i = 0; i < path_count && !cgroup->container[0]; i++)
		describe(paths[i], cgroup);
	return cgroup;
}

struct cgroup *cgroup_from_names(struct cursor names)
{
	AUTO_FREE char *path = copy_text("");

	while (names.left) {
		AUTO_FREE char *inner = path;
		path = format_text("/%s%s", cursor_text(&names), inner);
	}
	AUTO_FREE char *line = format_text("0::%s", path);
	return cgroup_parse(line);
}

struct cgroup *cgroup_share(struct cgroup *cgroup)
{
	if (cgroup)
		cgroup->references++;
	return cgroup;
}

void cgroup_release(struct cgroup *cgroup)
{
	if (cgroup && --cgroup->references == 0)
		free(cgroup);
}
