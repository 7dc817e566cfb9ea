#include "debuginfo/places.h"

#include <dirent.h>
#include <fcntl.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/text.h"
#include "binary/elf/debug_file.h"
#include "binary/lines/lines.h"

struct search {
	const struct places *places;
	const struct wanted_module *module;
	struct module_files *files;
	struct intern roots_seen;
};

/* Takes ownership of `fd`, which may be -errno. NULL unless the file has this build id. */
static struct elf_file *open_if_built_as(int fd, const char *build_id)
{
	AUTO(elf_file_destroy) struct elf_file *file = NULL;

	if (fd < 0 || elf_file_open(fd, &file) < 0 || !text_equal(file->build_id, build_id))
		return NULL;
	return TAKE(file);
}

static bool has_symbols(const struct elf_file *file)
{
	struct elf_section section;

	return elf_file_section_of_type(file, SHT_SYMTAB, &section);
}

static void keep(struct module_files *files, struct elf_file *file)
{
	struct elf_file **place = file && lines_have_dwarf(file) ? &files->dwarf : &files->code;

	if (file && (!*place || (has_symbols(file) && !has_symbols(*place)))) {
		elf_file_destroy(*place);
		*place = file;
	} else {
		elf_file_destroy(file);
	}
}

static void offer(struct search *search, int fd)
{
	keep(search->files, open_if_built_as(fd, search->module->build_id));
}

static int open_in(int root, const char *folder, const char *name, const char *ending)
{
	AUTO_FREE char *path = format_text("%s/%s%s", folder, name, ending);

	return open_regular_file(root, path);
}

static int open_by_build_id(int root, const char *folder, const char *id)
{
	AUTO_FREE char *name = format_text(".build-id/%.2s/%s", id, id + 2);

	return open_in(root, folder, name, ".debug");
}

static void find_shared(struct search *search, int root)
{
	const struct text_list *folders = &search->places->debug_folders;
	struct module_files *files = search->files;
	struct elf_section section;
	char path[PATH_MAX], id[BUILD_ID_TEXT_SIZE];

	if (!files->dwarf || files->shared ||
	    !elf_file_section(files->dwarf, ".gnu_debugaltlink", &section) ||
	    !copy_mapped_text(section.bytes, path, sizeof(path)))
		return;
	format_build_id(cursor_after(section.bytes, strlen(path) + 1), id);
	if (!id[0])
		return;

	/* Fedora's links are relative, and lead to the same folder as Debian's absolute ones. */
	const char *tail = strstr(path, ".dwz/") ?: text_basename(path);
	if (root >= 0)
		files->shared =
			open_if_built_as(open_regular_file(root, path), id)
				?: open_if_built_as(open_in(root, SYSTEM_DEBUG_FOLDER, tail, ""),
		                                    id);
	for (size_t i = 0; i < folders->count && !files->shared; i++)
		files->shared =
			open_if_built_as(open_by_build_id(-1, folders->items[i], id), id)
				?: open_if_built_as(open_in(-1, folders->items[i], tail, ""), id);
	if (!files->shared && search->places->server)
		files->shared = open_if_built_as(debuginfod_open(search->places->server, id), id);
}

static void follow_debug_link(struct search *search, int root)
{
	const struct text_list *folders = &search->places->debug_folders;
	struct debug_search where = {search->module->path, root,
	                             (const char *const *)folders->items, folders->count};
	struct elf_file *found;

	if (search->files->code && !search->files->dwarf &&
	    debug_file_find(search->files->code, &where, &found) == 0)
		keep(search->files, found);
}

struct root_identity root_identity(int folder, const char *path)
{
	struct statx status;

	if (statx(folder, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID,
	          &status) < 0)
		return (struct root_identity){0};
	return (struct root_identity){status.stx_mnt_id, status.stx_ino};
}

static bool is_new_root(struct intern *seen, struct root_identity root)
{
	uint32_t count = seen->count;

	return root.inode && intern_add(seen, &root, sizeof(root)) == count;
}

static void search_root(struct search *search, const char *root_path)
{
	AUTO_CLOSE int root = open(root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (root < 0 || !is_new_root(&search->roots_seen, root_identity(root, "")))
		return;
	struct elf_file *file = open_if_built_as(open_regular_file(root, search->module->path),
	                                         search->module->build_id);
	if (file && search->files->root < 0)
		search->files->root = fcntl(root, F_DUPFD_CLOEXEC, 0);
	keep(search->files, file);
	if (!search->files->dwarf)
		offer(search,
		      open_by_build_id(root, SYSTEM_DEBUG_FOLDER, search->module->build_id));
	follow_debug_link(search, root);
	find_shared(search, root);
}

static bool is_found(const struct search *search)
{
	return search->files->code || search->files->dwarf;
}

static void search_own_processes(struct search *search)
{
	char path[64];

	for (size_t i = 0; i < search->module->pid_count && !is_found(search); i++) {
		/* This reaches an executable that was deleted, or never had a path. */
		snprintf(path, sizeof(path), "/proc/%u/exe", search->module->pids[i]);
		offer(search, open_regular_file(-1, path));
		snprintf(path, sizeof(path), "/proc/%u/root", search->module->pids[i]);
		search_root(search, path);
	}
}

static void list_running_roots(struct running_roots *running)
{
	AUTO_INTERN struct intern seen = {0};
	AUTO(closedir) DIR *processes = opendir("/proc");

	running->is_listed = true;
	if (!processes)
		return;
	for (const struct dirent *entry;
	     running->count < ARRAY_LENGTH(running->pids) && (entry = readdir(processes));) {
		uint32_t pid = strtoul(entry->d_name, NULL, 10);
		AUTO_FREE char *path = format_text("%u/root", pid);
		if (pid && is_new_root(&seen, root_identity(dirfd(processes), path)))
			running->pids[running->count++] = pid;
	}
}

/* The process has gone, but its container, or another from the same image, may be running. */
static void search_other_processes(struct search *search)
{
	struct running_roots *running = search->places->running;

	if (!running->is_listed && !is_found(search))
		list_running_roots(running);
	for (size_t i = 0; i < running->count && !is_found(search); i++) {
		AUTO_FREE char *path = format_text("/proc/%u/root", running->pids[i]);
		search_root(search, path);
	}
}

static void search_debug_folder(struct search *search, const char *folder)
{
	const char *name = text_basename(search->module->path);

	offer(search, open_by_build_id(-1, folder, search->module->build_id));
	offer(search, open_in(-1, folder, name, ".debug"));
	offer(search, open_in(-1, folder, name, ""));
}

static bool is_build_id(const char *text)
{
	size_t length = strlen(text);

	return length >= 8 && length <= 2 * MAX_BUILD_ID_BYTES &&
	       strspn(text, "0123456789abcdef") == length;
}

void places_search(const struct places *places, const struct wanted_module *module,
                   struct module_files *ret)
{
	struct search search = {places, module, ret};

	*ret = (struct module_files){.root = -1};
	if (!is_build_id(module->build_id))
		return;
	if (places->running)
		search_own_processes(&search);
	if (places->root)
		search_root(&search, places->root);
	for (size_t i = 0; i < places->debug_folders.count && !ret->dwarf; i++)
		search_debug_folder(&search, places->debug_folders.items[i]);
	if (places->running && module->path[0] == '/')
		search_other_processes(&search);
	follow_debug_link(&search, -1);
	if (places->server && !ret->dwarf)
		offer(&search, debuginfod_open(places->server, module->build_id));
	find_shared(&search, -1);
	intern_deinit(&search.roots_seen);
}

void module_files_deinit(struct module_files *files)
{
	elf_file_destroy(files->code);
	elf_file_destroy(files->dwarf);
	elf_file_destroy(files->shared);
	for (size_t i = 0; i < ARRAY_LENGTH(files->tables); i++)
		binary_destroy(files->tables[i]);
	close_scoped(&files->root);
}

uint64_t module_files_identity(const struct module_files *files)
{
	const struct elf_file *both[] = {files->code, files->dwarf};
	uint64_t identity = 0;

	for (size_t i = 0; i < ARRAY_LENGTH(both); i++) {
		if (!both[i] || !has_symbols(both[i]))
			continue;
		const struct stat *status = &both[i]->status;
		uint64_t facts[] = {status->st_dev, status->st_ino, status->st_size,
		                    timespec_nanoseconds(status->st_ctim)};
		identity = XXH64(facts, sizeof(facts), identity) | 1;
	}
	return identity;
}

bool module_files_name(struct module_files *files, const char *path, uint64_t address,
                       struct binary_name *ret)
{
	const struct elf_file *both[] = {files->code, files->dwarf};

	for (size_t i = 0; i < ARRAY_LENGTH(both); i++) {
		if (!both[i] ||
		    (!files->tables[i] &&
		     binary_open(fcntl(both[i]->fd, F_DUPFD_CLOEXEC, 0), &files->tables[i]) < 0))
			continue;
		binary_name(files->tables[i], &(struct debug_search){path, -1},
		            (struct elf_addr){address}, ret);
		if (ret->gap == GAP_NONE)
			return true;
	}
	return false;
}
