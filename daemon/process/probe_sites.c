#include "process/probe_sites.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/code/returns.h"
#include "binary/elf/debug_file.h"
#include "binary/probes/usdt.h"
#include "process/mapped_binary.h"
#include "process/procfs.h"
#include "process/stall_check.h"

#define WHOLE_REGISTER(offset) \
	((union probe_action){.number = (offset), .value = PROBE_IN_CONTEXT, .size_shift = 3})

/* The search of one file. */
struct visit {
	struct probe_search *search;
	struct debug_search debug;
	struct binary *binary;
	struct probe_file *file;
	/* Addresses of the matches, since a function can have several names. */
	struct intern matches;
	struct error *error;
	int status;
};

/* Merges sites at one offset: an instruction can be both entry and exit, or end two functions. */
static void add_site(struct visit *visit, struct elf_addr at, struct probe_site site)
{
	struct file_offset offset;

	if (!binary_offset_of(visit->binary, at, &offset))
		return;
	site.offset = offset.v;
	for (size_t i = 0; i < visit->file->sites.count; i++) {
		struct probe_site *known = &visit->file->sites.items[i];
		if (known->offset == site.offset) {
			known->action.begins |= site.action.begins;
			known->action.ends |= site.action.ends;
			return;
		}
	}
	VECTOR_PUSH(visit->file->sites, site);
}

/* Whether a match is to be probed. */
static bool admit(struct visit *visit, struct elf_addr at, const char *group, const char *name)
{
	const struct probe_search *search = visit->search;
	uint32_t count = visit->matches.count;

	if (visit->status < 0 || !event_spec_matches(search->spec, group, name))
		return false;
	if (search->listing) {
		AUTO_FREE char *line =
			format_text("%s:%s:%s%s%s", event_source_names[search->spec->source],
		                    visit->debug.path, group ?: "", group ? ":" : "", name);
		if (search->listing->count <= MAX_LISTED_EVENTS)
			intern_add(search->listing, line, strlen(line));
		return false;
	}
	if (intern_add(&visit->matches, &at, sizeof(at)) != count)
		return false;
	if (count == MAX_EVENT_MATCHES)
		visit->status =
			fail(visit->error, -E2BIG,
		             "'%s' matches over %d places in %s: narrow it, with the help of "
		             "emberctl probes",
		             search->spec->name, MAX_EVENT_MATCHES, visit->debug.path);
	return visit->status == 0;
}

static union probe_action action_of_call(const struct visit *visit, bool is_go)
{
	union probe_action action = WHOLE_REGISTER(RESULT_OFFSET);

	if (visit->search->weight == BY_LATENCY)
		action.value = PROBE_LATENCY;
	action.pairing = is_go ? PAIRED_BY_GO_FRAME : PAIRED_BY_FRAME;
	return action;
}

static void add_exits(struct visit *visit, struct elf_addr entry, bool is_go)
{
	struct returns found = {&visit->search->imports};
	struct probe_site site = {.action = action_of_call(visit, is_go)};

	if (is_go)
		binary_go_returns(visit->binary, entry, &found);
	else
		binary_find_returns(visit->binary, &entry, 1, &found);
	site.action.ends = true;
	for (size_t i = 0; i < found.exits.count; i++) {
		const struct function_exit *exit = &found.exits.items[i];
		if (exit->kind == EXIT_BY_RETURN)
			add_site(visit, (struct elf_addr){exit->place}, site);
	}
	free(found.exits.items);
}

static void take_function(void *context, const char *name, struct elf_addr entry,
                          enum function_kind kind)
{
	static const int arguments[][6] = {{C_ARGUMENT_OFFSETS}, {GO_ARGUMENT_OFFSETS}};
	struct visit *visit = context;
	enum event_weight weight = visit->search->weight;
	struct probe_site site = {.action = {.number = 1}};

	if (!admit(visit, entry, NULL, name))
		return;
	if (kind == FUNCTION_CLONE && weight != BY_COUNT && weight != BY_LATENCY) {
		visit->status =
			fail(visit->error, -ENOTSUP,
		             "the compiler has cloned %s, and may have changed its arguments and "
		             "its result: use --weight count or latency, or probe its caller",
		             name);
		return;
	}

	bool is_go = kind == FUNCTION_OF_GO;
	if (weight == BY_LATENCY || weight == BY_RESULT) {
		add_exits(visit, entry, is_go);
		site.action = action_of_call(visit, is_go);
		site.action.begins = true;
	} else if (weight != BY_COUNT) {
		site.action = WHOLE_REGISTER(arguments[is_go][weight - BY_ARGUMENT]);
	}
	add_site(visit, is_go ? binary_go_call_start(visit->binary, entry) : entry, site);
}

static void take_usdt(void *context, const struct usdt *usdt)
{
	struct visit *visit = context;
	enum event_weight weight = visit->search->weight;
	struct probe_site site = {.action = {.number = 1}};
	struct file_offset semaphore = {0};

	if (!admit(visit, usdt->site, usdt->provider, usdt->name))
		return;
	int status =
		weight == BY_COUNT ? 0 : usdt_argument(usdt, weight - BY_ARGUMENT, &site.action);
	if (status < 0)
		visit->status = fail(
			visit->error, status,
			"arg%d of %s:%s %s, for its arguments are '%s': choose another "
			"--weight",
			weight - BY_ARGUMENT, usdt->provider, usdt->name,
			status == -ENOENT ? "does not exist" : "cannot be read", usdt->arguments);
	if (usdt->semaphore.v && binary_offset_of(visit->binary, usdt->semaphore, &semaphore) &&
	    semaphore.v <= UINT32_MAX)
		site.semaphore = semaphore.v;
	add_site(visit, usdt->site, site);
}

/* "libc" names libc.so.6, and not libcrypto.so. */
static bool is_named(const struct event_spec *spec, const char *path)
{
	const char *name = text_basename(spec->path), *base = text_basename(path);

	if (spec->path[0] == '/')
		return text_equal(spec->path, path);
	return !*name || (text_starts_with(base, name) && strchr(".- ", base[strlen(name)]));
}

static struct probe_file *find_file(struct probe_search *search, const struct stat *status,
                                    bool *ret_is_new)
{
	*ret_is_new = false;
	for (size_t i = 0; i < search->files.count; i++)
		if (search->files.items[i].device == status->st_dev &&
		    search->files.items[i].inode == status->st_ino)
			return &search->files.items[i];
	*ret_is_new = true;
	VECTOR_PUSH(search->files, (struct probe_file){status->st_dev, status->st_ino, -1});
	return &search->files.items[search->files.count - 1];
}

static int search_file(struct visit visit, int fd, const struct stat *status)
{
	struct probe_search *search = visit.search;
	AUTO(binary_destroy) struct binary *binary = NULL;
	struct elf_addr address;
	bool is_new;

	visit.file = find_file(search, status, &is_new);
	visit.file->is_in_use = true;
	bool wants_matches = is_new && is_named(search->spec, visit.debug.path);
	if ((!wants_matches && visit.file->imports_seen == search->imports.count) ||
	    binary_open(fcntl(fd, F_DUPFD_CLOEXEC, 0), &binary) < 0)
		return 0;
	visit.binary = binary;
	if (wants_matches && search->spec->source == FROM_USDT)
		binary_visit_usdt(binary, take_usdt, &visit);
	else if (wants_matches)
		binary_visit_functions(binary, &visit.debug, take_function, &visit);
	intern_deinit(&visit.matches);
	while (visit.file->imports_seen < search->imports.count)
		if (binary_find_export(binary,
		                       intern_key(&search->imports, visit.file->imports_seen++),
		                       &address))
			add_exits(&visit, address, false);
	if (visit.file->sites.count && visit.file->fd < 0)
		visit.file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return visit.status;
}

/* The process need not have mapped it yet. */
static int search_path(struct visit visit, uint32_t tid)
{
	const char *path = visit.debug.path = visit.search->spec->path;
	AUTO_FREE char *from_here = format_text("/proc/%u/root%s", tid, path);
	AUTO_CLOSE int fd = file_stalls(from_here)
	                            ? -ETIMEDOUT
	                            : open_regular_file(visit.debug.process_root, path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return fail(visit.error, -ENOENT,
		            "cannot read %s (%s): give the path as the process sees it", path,
		            strerror(fd < 0 ? -fd : errno));
	return search_file(visit, fd, &status);
}

static int search_mapping(struct visit visit, uint32_t tid, bool is_command,
                          const struct process_event *mapping)
{
	bool is_wanted =
		visit.search->imports.count ||
		(visit.search->spec->path[0] != '/' && is_named(visit.search->spec, mapping->name));

	if (!is_wanted || !mapping->file.inode)
		return 0;
	AUTO_CLOSE int fd = mapping_open(tid, mapping);
	struct stat status;
	if (fd == -ETIMEDOUT)
		return fail(visit.error, fd,
		            "the file system of %s does not answer: name another file, as PATH",
		            mapping->name);
	/* emberctl maps a command's files whole before the exec. Any other mapping is its own. */
	if (fd < 0 || fstat(fd, &status) < 0 ||
	    (is_command && (mapping->offset || mapping->size < (uint64_t)status.st_size)))
		return 0;
	visit.debug.path = mapping->name;
	return search_file(visit, fd, &status);
}

static int find(uint32_t tid, bool is_command, struct probe_search *search, struct error *error)
{
	AUTO_FREE char *root_path = format_text("/proc/%u/root", tid);
	AUTO_CLOSE int root = open(root_path, O_PATH | O_CLOEXEC);
	__attribute__((cleanup(maps_listing_deinit))) struct maps_listing listing =
		procfs_list_code(tid);
	struct visit visit = {search, {.process_root = root}, .error = error};
	uint32_t imports;

	for (size_t i = 0; i < search->files.count; i++)
		search->files.items[i].is_in_use = false;
	if (root < 0)
		return 0;
	if (search->spec->path[0] == '/')
		TRY(search_path(visit, tid));
	do {
		imports = search->imports.count;
		for (size_t i = 0; i < listing.mappings.count; i++)
			TRY(search_mapping(visit, tid, is_command, &listing.mappings.items[i]));
	} while (imports != search->imports.count);
	return 0;
}

const struct probe_finder probe_finder = {find, procfs_add_children, procfs_is_running};
