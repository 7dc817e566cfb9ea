#include "process/procfs.h"

#include <dirent.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/file.h"
#include "model/budget.h"
#include "process/moved_code.h"

/* The stack pointer may be a little past its mapping, just before the stack grows. */
#define STACK_POINTER_SLACK (256 * KIB)
#define ALLOCATION_OVERHEAD 24
#define MAX_ANCHORS 256

/* The kernel writes a newline in a path as \012, and escapes nothing else. */
static char *unescape_path(const char *path)
{
	char *copy = copy_text(path);

	for (char *at = copy; (at = strstr(at, "\\012"));) {
		*at++ = '\n';
		memmove(at, at + 3, strlen(at + 3) + 1);
	}
	return copy;
}

enum {
	MAY_READ = 1,
	MAY_EXECUTE = 2,
	IS_PRIVATE = 4
};

/* "start-end rwxp offset major:minor inode   path". */
unsigned procfs_parse_mapping(char *at, struct process_event *ret)
{
	*ret = (struct process_event){.kind = EVENT_MAP};
	ret->start = strtoull(at, &at, 16);
	if (*at != '-')
		return 0;
	ret->size = strtoull(at + 1, &at, 16) - ret->start;
	if (strlen(at) < sizeof(" rwxp 0 0:0 0") - 1)
		return 0;
	unsigned flags = (at[1] == 'r' ? MAY_READ : 0) | (at[3] == 'x' ? MAY_EXECUTE : 0) |
	                 (at[4] == 'p' ? IS_PRIVATE : 0);
	ret->offset = strtoull(at + sizeof(" rwxp"), &at, 16);
	unsigned major = strtoul(at, &at, 16);
	if (*at != ':')
		return 0;
	ret->file.device = makedev(major, strtoul(at + 1, &at, 16));
	ret->file.inode = strtoull(at, &at, 10);
	at[strcspn(at, "\n")] = '\0';
	ret->name = at + strspn(at, " ");
	return flags;
}

/* A deleted file or memfd mapped from offset 0 is more likely a copy of code than a segment. */
static bool is_segment(const struct process_event *mapping, unsigned flags)
{
	return flags & MAY_READ && flags & IS_PRIVATE && mapping->file.inode &&
	       (mapping->offset > 0 || !may_hold_moved_code(mapping));
}

static void add_anchor(struct maps_listing *listing, const struct process_event *copy,
                       const struct process_event *file)
{
	struct listed_anchor anchor = {copy->start, *file};

	if (listing->anchors.count == MAX_ANCHORS || !file->file.inode ||
	    memcmp(&copy->file, &file->file, sizeof(file->file)) == 0)
		return;
	anchor.file.name = unescape_path(file->name);
	VECTOR_PUSH(listing->anchors, anchor);
}

/*
 * Finds anchors for the mappings from `first` on. `next` is the first segment of a file above them.
 * If its offset is not 0, they lie among that file's segments. Otherwise a mapping may still be the
 * end of the code right below it.
 */
static void find_anchors(struct maps_listing *listing, size_t first,
                         const struct process_event *next)
{
	for (size_t i = first; i < listing->mappings.count; i++) {
		const struct process_event *each = &listing->mappings.items[i];

		if (!may_hold_moved_code(each))
			continue;
		if (next->offset > 0)
			add_anchor(listing, each, next);
		else if (i > 0 && each[-1].start + each[-1].size == each->start)
			add_anchor(listing, each, &each[-1]);
	}
}

static size_t size_in_listing(const struct process_event *mapping)
{
	return sizeof(*mapping) + strlen(mapping->name) + ALLOCATION_OVERHEAD;
}

/* Keeps both ends, where the program and its first libraries lie. Gives the bytes freed. */
static size_t drop_the_middle(struct maps_listing *listing)
{
	struct process_event *items = listing->mappings.items;
	size_t quarter = listing->mappings.count / 4;
	size_t end = listing->mappings.count - quarter;
	size_t freed = 0;

	for (size_t i = quarter; i < end; i++) {
		freed += size_in_listing(&items[i]);
		free((char *)items[i].name);
	}
	memmove(items + quarter, items + end, quarter * sizeof(*items));
	listing->mappings.count = 2 * quarter;
	return freed;
}

static bool read_maps_of(uint32_t id, struct proc_addr stack_pointer, struct maps_listing *ret)
{
	AUTO_FREE char *path = format_text("/proc/%u/maps", id);
	AUTO(fclose) FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	size_t size = 0, unanchored = 0;
	bool holds_stack_pointer = false;

	ret->read_at = monotonic_now();
	while (file && getline(&line, &capacity, file) > 0) {
		struct process_event mapping;
		unsigned flags = procfs_parse_mapping(line, &mapping);
		holds_stack_pointer |= !stack_pointer.v ||
		                       (stack_pointer.v + STACK_POINTER_SLACK >= mapping.start &&
		                        stack_pointer.v <= mapping.start + mapping.size);
		if (is_segment(&mapping, flags)) {
			find_anchors(ret, unanchored, &mapping);
			unanchored = ret->mappings.count;
		}
		if (flags & MAY_EXECUTE) {
			mapping.name = unescape_path(mapping.name);
			VECTOR_PUSH(ret->mappings, mapping);
			size += size_in_listing(&mapping);
		}
		if (size > budget_share(SHARE_ONE_TABLE)) {
			size -= drop_the_middle(ret);
			unanchored = ret->mappings.count;
		}
	}
	return holds_stack_pointer;
}

struct maps_listing procfs_list_code(uint32_t id)
{
	struct maps_listing listing = {0};

	read_maps_of(id, (struct proc_addr){0}, &listing);
	return listing;
}

bool procfs_read_maps(const struct lineage *lineage, struct proc_addr stack_pointer,
                      struct maps_listing *ret)
{
	*ret = (struct maps_listing){0};
	for (size_t i = 0; i < lineage->count; i++) {
		ret->ancestor = i < lineage->own ? 0 : lineage->ids[i];
		if (read_maps_of(lineage->ids[i], stack_pointer, ret))
			return true;
		maps_listing_deinit(ret);
	}
	return false;
}

void maps_listing_deinit(struct maps_listing *listing)
{
	for (size_t i = 0; i < listing->mappings.count; i++)
		free((char *)listing->mappings.items[i].name);
	for (size_t i = 0; i < listing->anchors.count; i++)
		free((char *)listing->anchors.items[i].file.name);
	free(listing->mappings.items);
	free(listing->anchors.items);
	*listing = (struct maps_listing){0};
}

size_t procfs_read_memory(uint32_t id, struct proc_addr from, void *to, size_t size)
{
	ssize_t done = process_vm_readv((pid_t)id, &(struct iovec){to, size}, 1,
	                                &(struct iovec){(void *)from.v, size}, 1, 0);

	return MAX(done, 0);
}

bool procfs_is_running(uint32_t tid)
{
	enum {
		PF_EXITING = 4,
		FIELDS_BEFORE_FLAGS = 7
	};
	AUTO_BUFFER struct buffer status = {0};
	const char *at = read_text_file(&status, "/proc/%u/stat", tid);

	at = at ? strrchr(at, ')') : NULL;
	for (int field = 0; at && field < FIELDS_BEFORE_FLAGS; field++)
		at = strchr(at + 1, ' ');
	return at && !(strtoul(at, NULL, 10) & PF_EXITING);
}

struct cgroup *procfs_read_cgroup(uint32_t pid)
{
	AUTO_BUFFER struct buffer cgroups = {0};
	const char *text = read_text_file(&cgroups, "/proc/%u/cgroup", pid);

	/* An exiting process claims to be in the root of every v1 hierarchy. */
	return text && procfs_is_running(pid) ? cgroup_parse(text) : NULL;
}

void procfs_add_children(uint32_t pid, struct pid_list *list)
{
	AUTO_FREE char *path = format_text("/proc/%u/task", pid);
	AUTO(closedir) DIR *threads = opendir(path);
	AUTO_BUFFER struct buffer text = {0};

	for (const struct dirent *thread; threads && (thread = readdir(threads));) {
		const char *at =
			read_text_file(&text, "%s/%s/children", path, thread->d_name) ?: "";
		for (char *end; (pid = strtoul(at, &end, 10)); at = end)
			VECTOR_PUSH(*list, pid);
	}
}

struct ancestors procfs_read_ancestors(uint32_t pid)
{
	AUTO_BUFFER struct buffer text = {0};
	struct ancestors ancestors = {0};

	/* The name may itself hold parentheses, so find the last. State and parent follow. */
	for (size_t i = 0; i < ARRAY_LENGTH(ancestors.pids) && pid > 1; i++) {
		const char *name_end =
			strrchr(read_text_file(&text, "/proc/%u/stat", pid) ?: "", ')');
		pid = name_end && strlen(name_end) > 4 ? strtoul(name_end + 4, NULL, 10) : 0;
		ancestors.pids[i] = pid;
	}
	return ancestors;
}

bool procfs_read_name(uint32_t tid, char name[TASK_NAME_SIZE])
{
	AUTO_BUFFER struct buffer text = {0};

	if (!read_text_file(&text, "/proc/%u/comm", tid) || text.size == 0)
		return false;
	memset(name, 0, TASK_NAME_SIZE);
	memcpy(name, text.data, MIN(text.size - 1, TASK_NAME_SIZE - 1));
	return true;
}
