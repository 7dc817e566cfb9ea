#include "debuginfo/places.h"

#include <dirent.h>
#include <fcntl.h>

#include "base/intern.h"
#include "base/text.h"
#include "binary/debug_file.h"
#include "binary/lines.h"

#define MAX_OTHER_ROOTS 512

struct search {
	const struct places *places;
	const struct wanted_module *module;
	struct module_files *files;
	struct intern roots_seen;
};

/* Takes `fd`, which may be an error. */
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

static void search_root(struct search *search, const char *root_path)
{
	AUTO_CLOSE int root = open(root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	uint32_t seen = search->roots_seen.count;
	struct statx status;

	/* Containers can share a root folder and still differ in what is mounted beneath it. */
	if (root < 0 || statx(root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status) < 0 ||
	    intern_add(&search->roots_seen, (uint64_t[]){status.stx_mnt_id, status.stx_ino},
	               2 * sizeof(uint64_t)) != seen)
		return;
	offer(search, open_regular_file(root, search->module->path));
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

/* The process has gone, but its container, or another from the same image, may be running. */
static void search_other_processes(struct search *search)
{
	DIR *processes = opendir("/proc");

	if (!processes)
		return;
	for (const struct dirent *entry; !is_found(search) &&
	                                 search->roots_seen.count < MAX_OTHER_ROOTS &&
	                                 (entry = readdir(processes));) {
		AUTO_FREE char *path = format_text("/proc/%s/root", entry->d_name);
		search_root(search, path);
	}
	closedir(processes);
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

	*ret = (struct module_files){0};
	if (!is_build_id(module->build_id))
		return;
	if (places->in_processes)
		search_own_processes(&search);
	if (places->root)
		search_root(&search, places->root);
	for (size_t i = 0; i < places->debug_folders.count && !ret->dwarf; i++)
		search_debug_folder(&search, places->debug_folders.items[i]);
	if (places->in_processes && module->path[0] == '/')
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
}
