/* The code map of a process that writes a perf map or a jitdump. */
#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "process/locate.h"
#include "runtime/code_map.h"
#include "runtime/jit/jit_file.h"

/* File times come from a clock that lags by up to a scheduler tick. */
#define FILE_CLOCK_LAG (10 * MILLISECOND)
#define SERIAL_BITS 28

/* In order of preference. */
enum {
	JITDUMP,
	PERF_MAP,
	FILE_COUNT
};

struct jit {
	struct code_map status;
	struct jit_file files[FILE_COUNT];
	struct credentials credentials;
	/* The process's /tmp. Holding it keeps a map in reach after its container has ended. */
	int folder;
	struct stat map; /* Of the open perf map. */
	bool is_identified;
	uint8_t runtime; /* May change, since a program may load a runtime at any time. */
	uint32_t advice_without_map, advice_with_map;
};

static struct code_map *attach(const struct code_map_inputs *inputs)
{
	struct jit *jit = NEW(struct jit);

	jit->folder = -1;
	jit->status = (struct code_map){&jit_map_reader, .gap = GAP_JIT_NO_MAP};
	jit_file_init(&jit->files[JITDUMP], &jitdump_format, 0);
	jit_file_init(&jit->files[PERF_MAP], &perf_map_format, 0);
	return &jit->status;
}

static void detach(struct code_map *map)
{
	struct jit *jit = (struct jit *)map;

	for (int i = 0; i < FILE_COUNT; i++)
		jit_file_deinit(&jit->files[i]);
	close_scoped(&jit->folder);
	free(jit);
}

static size_t memory(const struct code_map *map)
{
	const struct jit_file *files = ((const struct jit *)map)->files;

	return jit_file_memory(&files[JITDUMP]) + jit_file_memory(&files[PERF_MAP]);
}

static void forget(struct code_map *map)
{
	struct jit *jit = (struct jit *)map;

	for (int i = 0; i < FILE_COUNT; i++)
		if (jit->files[i].index.current.count)
			jit_file_forget(&jit->files[i]);
	map->updated_at = 0;
}

static int open_tmp_of(uint32_t id)
{
	AUTO_FREE char *path = format_text("/proc/%u/root", id);
	AUTO_CLOSE int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return root < 0 ? -1 : locate_beneath(root, "/tmp");
}

/* If the process has exited, uses an ancestor's /tmp and user, unless in a nested pid namespace. */
static void identify(struct jit *jit, const struct code_map_inputs *inputs)
{
	const struct lineage *lineage = &inputs->lineage;
	uint32_t pid = lineage->ids[lineage->own - 1];

	for (size_t i = inputs->is_gone ? lineage->own : 0; i < lineage->count; i++) {
		struct credentials credentials;
		bool is_own = i < lineage->own;
		AUTO_CLOSE int folder = open_tmp_of(lineage->ids[i]);
		if (folder < 0 || !credentials_read(lineage->ids[i], &credentials))
			continue;
		if (!is_own && (credentials.is_nested || !inputs->born))
			return;
		if (!is_own) {
			credentials.inner_pid = pid;
			credentials.started = inputs->born - SECOND;
		} else if (lineage->ids[i] != pid) {
			credentials_read(pid, &credentials); /* A thread has its own start time. */
		}
		jit->credentials = credentials;
		jit->folder = take_fd(&folder);
		for (int file = 0; file < FILE_COUNT; file++)
			jit->files[file].checked_at = credentials.started;
		return;
	}
}

static void take_advice(struct jit *jit, const struct code_map_inputs *inputs)
{
	AUTO_LAUNCH struct launch launch = {0};
	const struct runtime *runtime = runtimes[inputs->runtime];

	jit->runtime = inputs->runtime;
	jit->status.is_rewritten = runtime->rewrites_map;
	if (!runtime->advise || inputs->is_gone || !launch_read(inputs->lineage.ids[0], &launch))
		return;
	jit->advice_without_map = runtime->advise(&launch, false);
	jit->advice_with_map = runtime->advise(&launch, true);
}

static bool is_owner(const struct jit *jit, uid_t user)
{
	return user == 0 || user == jit->credentials.user || user == jit->credentials.real_user;
}

/* The process may have changed its user since it was first met. */
static bool is_owner_by_now(struct jit *jit, const struct code_map_inputs *inputs, uid_t user)
{
	struct credentials now;

	if (!is_owner(jit, user) && !inputs->is_gone &&
	    credentials_read(inputs->lineage.ids[inputs->lineage.own - 1], &now) &&
	    llabs(now.started - jit->credentials.started) < FILE_CLOCK_LAG)
		jit->credentials = now;
	return is_owner(jit, user);
}

static bool is_stale(const struct jit *jit, const struct stat *status)
{
	int64_t age = wall_now() - timespec_nanoseconds(status->st_mtim);

	return monotonic_now() - age < jit->credentials.started - FILE_CLOCK_LAG;
}

/* Anyone may have put anything in /tmp. Gives GAP_NONE if the open file is as good as before. */
static enum gap_reason find_perf_map(struct jit *jit, const struct code_map_inputs *inputs)
{
	struct jit_file *file = &jit->files[PERF_MAP];
	char name[32];
	struct stat status;

	snprintf(name, sizeof(name), "perf-%u.map", jit->credentials.inner_pid);
	AUTO_CLOSE int located = openat(jit->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (located < 0 || fstat(located, &status) < 0)
		return file->fd < 0 ? GAP_JIT_NO_MAP : GAP_NONE;
	/* A hard link may lead to a file that the process itself could not read. */
	if (!S_ISREG(status.st_mode) || status.st_nlink > 1)
		return GAP_JIT_MAP_NOT_A_FILE;
	if (!is_owner_by_now(jit, inputs, status.st_uid))
		return GAP_JIT_MAP_WRONG_OWNER;
	if (file->fd >= 0 && status.st_ino == jit->map.st_ino && status.st_dev == jit->map.st_dev)
		return GAP_NONE;

	int fd = reopen_regular(located, &jit->map);
	if (fd < 0)
		return GAP_JIT_NO_MAP;
	jit_file_adopt(file, fd);
	if (!is_stale(jit, &jit->map))
		return GAP_NONE;
	/* Skip the stale lines but keep the file open: some runtimes append to an existing map. */
	jit_file_skip(file);
	return GAP_JIT_MAP_STALE;
}

static void find_jitdump(struct jit *jit, const struct code_map_inputs *inputs)
{
	const struct mapping *last = NULL;
	struct located located;

	for (size_t i = 0; jit->files[JITDUMP].fd < 0 && i < inputs->space->mappings.count; i++) {
		const struct mapping *mapping = &inputs->space->mappings.items[i];
		const char *name = mapping->file ? text_basename(mapping->file->path) : "";
		if (text_starts_with(name, "jit-") && text_ends_with(name, ".dump"))
			last = mapping;
	}
	if (last && locate_mapped_file(inputs->roots, &inputs->lineage, last, false, &located))
		jit_file_adopt(&jit->files[JITDUMP], located.fd);
}

static void update(struct code_map *status, const struct code_map_inputs *inputs)
{
	struct jit *jit = (struct jit *)status;
	struct jit_file *files = jit->files;

	status->updated_at = monotonic_now();
	if (!jit->is_identified)
		identify(jit, inputs);
	jit->is_identified = true;
	if (inputs->runtime && !runtimes[jit->runtime]->advise)
		take_advice(jit, inputs);
	enum gap_reason gap = find_perf_map(jit, inputs);
	if (gap)
		status->gap = gap;
	find_jitdump(jit, inputs);
	jit_file_update(&files[JITDUMP]);
	if (!gap)
		jit_file_update(&files[PERF_MAP]);

	uint32_t changes = files[JITDUMP].changes + files[PERF_MAP].changes;
	if (changes != status->changes || files[JITDUMP].fd >= 0)
		status->gap = GAP_JIT_NOT_IN_MAP;
	status->changes = changes;
	if (!status->mounts[0])
		status->mounts[0] = mount_of(jit->folder);
	if (!status->mounts[1])
		status->mounts[1] = mount_of(files[JITDUMP].fd);
	status->advice = (changes ? jit->advice_with_map : jit->advice_without_map) |
	                 (uint32_t)jit->runtime << ADVICE_RUNTIME_SHIFT;
}

static struct code_range *find_range(const struct jit *jit, struct proc_addr at, int64_t time,
                                     int *ret_file)
{
	for (*ret_file = 0; *ret_file < FILE_COUNT; ++*ret_file) {
		bool wants_newest = jit->status.is_rewritten && *ret_file == PERF_MAP;
		struct code_range *range = code_index_find(&jit->files[*ret_file].index, at.v,
		                                           wants_newest ? INT64_MAX : time);
		if (range)
			return range->serial ? range : NULL;
	}
	return NULL;
}

static uint32_t find(const struct code_map *map, struct proc_addr at, int64_t time)
{
	int file;
	const struct code_range *range = find_range((const struct jit *)map, at, time, &file);

	return range ? (range->serial % ((1U << SERIAL_BITS) - 1) + 1) * FILE_COUNT + file : 0;
}

static bool describe(const struct code_map *map, struct proc_addr at, int64_t time,
                     struct code_description *ret)
{
	const struct jit *jit = (const struct jit *)map;
	struct generated_code code;
	int file;
	const struct code_range *range = find_range(jit, at, time, &file);

	if (!range || !range->name)
		return false;
	jit_file_code(&jit->files[file], range, at.v, &code);
	runtime_describe(&code, ret);
	return true;
}

static void read_name(struct code_map *map, struct proc_addr at, int64_t time)
{
	struct jit *jit = (struct jit *)map;
	int file;
	struct code_range *range = find_range(jit, at, time, &file);

	/* The file has been rewritten since the last update, which the next one will find. */
	if (range && !jit_file_read_name(&jit->files[file], range))
		range->serial = 0;
}

const struct code_reader jit_map_reader = {attach, detach, update, read_name,
                                           memory, forget, find,   describe};
