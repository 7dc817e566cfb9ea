#include "debuginfo/packages.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"
#include "debuginfo/rpm.h"

#define APT_LISTS "/var/lib/apt/lists"
#define MAX_LIST_SIZE (128 * MIB)
#define NOTE_FDO_PACKAGING 0xcafe1a7e

enum manager {
	MANAGER_DPKG,
	MANAGER_RPM,
	MANAGER_APK,
};

/* Empty if it is unknown, or has a character that no package manager allows. */
struct word {
	char text[112];
};

struct package {
	enum manager manager;
	struct word name, version, architecture;
	struct word source; /* The package that it was built from, if that has another name. */
	struct word debug_name; /* The debug package, if apt's index lists it. */
};

/* Accepts only safe characters, since the word goes into a command to be run as root. */
static struct word word_at(const char *text)
{
	struct word word = {0};
	size_t length = text ? strcspn(text, " \n") : 0;

	if (length == 0 || length >= sizeof(word.text) || !isalnum((unsigned char)*text))
		return word;
	for (size_t i = 0; i < length; i++)
		if (!isalnum((unsigned char)text[i]) && !strchr(".+-_:~^", text[i]))
			return word;
	memcpy(word.text, text, length);
	return word;
}

/* Package lists consist of paragraphs. Returns the field `name` of the one that holds `at`. */
static const char *field_near(const struct buffer *list, const char *at, const char *name)
{
	const char *text = (const char *)list->data;
	AUTO_FREE char *line = format_text("\n%s", name);

	while (at > text && !(at[0] == '\n' && at[-1] == '\n'))
		at--;
	const char *found =
		memmem(at, (strstr(at, "\n\n") ?: at + strlen(at)) - at, line, strlen(line));
	return found ? found + strlen(line) : NULL;
}

/* Appends the file as a paragraph. */
static void append_file(struct buffer *list, int root, const char *path)
{
	AUTO_CLOSE int fd = open_regular_file(root, path);

	buffer_append(list, "\n", 1);
	if (fd >= 0)
		buffer_read(list, fd, MAX_LIST_SIZE);
	buffer_append(list, "\n", 1);
}

/* Extracts the Package and Build-Ids fields from an apt index. Few packages list build ids. */
static void append_build_ids(struct buffer *list, int root, const char *path)
{
	AUTO_BUFFER struct buffer index = {0};

	append_file(&index, root, path);
	for (const char *at = buffer_text(&index); (at = strstr(at, "\nBuild-Ids:")); at++) {
		AUTO_FREE char *paragraph = format_text(
			"\nPackage: %s%.*s\n", word_at(field_near(&index, at, "Package: ")).text,
			(int)strcspn(at + 1, "\n") + 1, at);
		buffer_append(list, paragraph, strlen(paragraph));
	}
}

static void read_apt_lists(struct buffer *list, int root)
{
	AUTO(closedir) DIR *entries = open_folder_beneath(root, APT_LISTS);

	buffer_append(list, "\n", 1);
	for (const struct dirent *entry;
	     entries && list->size < MAX_LIST_SIZE && (entry = readdir(entries));) {
		AUTO_FREE char *path = format_text(APT_LISTS "/%s", entry->d_name);
		if (text_ends_with(path, "_Packages"))
			append_build_ids(list, root, path);
	}
}

/* Appends dpkg-query's output. It runs under our seccomp filter, as a user without capabilities. */
static void query_dpkg(int root, const char *action, const char *argument, struct buffer *output)
{
	const char *words[] = {"dpkg-query", "--root=/proc/self/fd/0", action, argument, NULL};
	int ends[2];

	buffer_append(output, "\n", 1);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return;
	pid_t child = fork();
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(root, STDIN_FILENO);
		dup2(ends[1], STDOUT_FILENO);
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
		execve("/usr/bin/dpkg-query", (char **)words, (char *[]){NULL});
		_exit(EXIT_FAILURE);
	}
	close(ends[1]);
	buffer_read(output, ends[0], MAX_LIST_SIZE);
	close(ends[0]);
	if (child > 0)
		waitpid(child, NULL, 0);
}

/* dpkg-query prints an owner as "libfoo1:amd64: /usr/lib/libfoo.so.1", after any diversions. */
static struct word find_owner(const char *list, const char *path)
{
	AUTO_FREE char *ending = format_text(": %s\n", path);

	for (const char *at = list; (at = strstr(at, ending)); at++) {
		const char *line = (const char *)memrchr(list, '\n', at - list) + 1;
		struct word owner = word_at(line);
		if (line + strlen(owner.text) == at + 1) {
			owner.text[at - line] = '\0';
			return owner;
		}
	}
	return (struct word){0};
}

/* Each dpkg-query run loads the whole database, so list everything once per root folder. */
static bool ask_dpkg(struct package_lists *lists, int root, const char *path, struct package *ret)
{
	if (!lists->dpkg_files.size) {
		query_dpkg(root, "--search", "*", &lists->dpkg_files);
		query_dpkg(root, "--show",
		           "--showformat=${binary:Package} ${Version} ${source:Package}\n",
		           &lists->dpkg_versions);
	}
	const char *files = buffer_text(&lists->dpkg_files);
	*ret = (struct package){MANAGER_DPKG, find_owner(files, path)};
	/* Where /lib is a link to /usr/lib, a package may list either. */
	if (!ret->name.text[0] && text_starts_with(path, "/usr/"))
		ret->name = find_owner(files, path + strlen("/usr"));
	if (!ret->name.text[0])
		return false;

	AUTO_FREE char *opening = format_text("\n%s ", ret->name.text);
	const char *line = strstr(buffer_text(&lists->dpkg_versions), opening);
	const char *version = line ? line + strlen(opening) : "";
	ret->version = word_at(version);
	ret->source = word_at(version + strcspn(version, " ") + (strchr(version, ' ') != NULL));
	char *colon = strchr(ret->name.text, ':');
	if (colon) {
		ret->architecture = word_at(colon + 1);
		*colon = '\0';
	}
	return true;
}

/* A package lists each folder as "F:usr/bin", and after it the files in it as "R:name". */
static bool ask_apk(struct package_lists *lists, int root, const char *path, struct package *ret)
{
	const char *name = text_basename(path);
	AUTO_FREE char *file = format_text("\nR:%s\n", name);
	AUTO_FREE char *folder = format_text("\nF:%.*s\n", (int)MAX(name - path - 2, 0), path + 1);

	if (!lists->apk.size) {
		append_file(&lists->apk, root, "/lib/apk/db/installed");
		append_file(&lists->apk, root, "/usr/lib/apk/db/installed");
	}
	const char *text = buffer_text(&lists->apk);
	for (const char *at = text; (at = strstr(at, file)); at++) {
		const char *line = at;
		while (line > text && !text_starts_with(line, "\nF:"))
			line--;
		if (!text_starts_with(line, folder))
			continue;
		*ret = (struct package){MANAGER_APK, word_at(field_near(&lists->apk, at, "P:")),
		                        .source = word_at(field_near(&lists->apk, at, "o:"))};
		return ret->name.text[0];
	}
	return false;
}

static bool ask_rpm(int root, const char *path, struct package *ret)
{
	AUTO_BUFFER struct buffer answer = {0};

	rpm_find_owner(root, path, &answer);
	struct cursor in = cursor_over(answer.data, answer.size);
	*ret = (struct package){MANAGER_RPM, word_at(cursor_text(&in))};
	ret->version = word_at(cursor_text(&in));
	ret->architecture = word_at(cursor_text(&in));
	return ret->name.text[0];
}

static struct word word_in(const json_t *object, const char *key)
{
	return word_at(json_string_value(json_object_get(object, key)));
}

/*
 * Reads the ELF note that linkers write for --package-metadata. It needs no database, and is still
 * right after the package is upgraded.
 */
static bool ask_note(const struct elf_file *file, struct package *ret)
{
	static const char *const types[] = {
		[MANAGER_DPKG] = "deb", [MANAGER_RPM] = "rpm", [MANAGER_APK] = "apk"};
	struct cursor note;
	char text[4096];

	if (!file || !elf_file_note(file, "FDO", NOTE_FDO_PACKAGING, &note) ||
	    !copy_mapped_text(note, text, sizeof(text)))
		return false;
	json_auto_t *facts = json_loads(text, 0, NULL);
	for (size_t manager = 0; manager < ARRAY_LENGTH(types); manager++) {
		*ret = (struct package){manager, word_in(facts, "name"), word_in(facts, "version"),
		                        word_in(facts, "architecture")};
		if (text_equal(word_in(facts, "type").text, types[manager]))
			return ret->name.text[0];
	}
	return false;
}

static void ask_apt(struct package_lists *lists, int root, const char *build_id,
                    struct package *package)
{
	if (!lists->apt_build_ids.size)
		read_apt_lists(&lists->apt_build_ids, root);
	const char *at = strstr(buffer_text(&lists->apt_build_ids), build_id);
	if (at)
		package->debug_name = word_at(field_near(&lists->apt_build_ids, at, "Package: "));
}

/* The name from apt's index, or else NAME-dbgsym, apart from a few known exceptions. */
static char *debian_debug_name(const struct package *package)
{
	const char *source = *package->source.text ? package->source.text : package->name.text;
	const char *listed = package->debug_name.text;

	/* Any user may have written the index, so only ever suggest a debug package to root. */
	if (text_ends_with(listed, "-dbg") || text_ends_with(listed, "-dbgsym") ||
	    text_ends_with(listed, "-debug"))
		return copy_text(listed);
	if (text_equal(package->name.text, "libc6"))
		return copy_text("libc6-dbg");
	if (text_starts_with(source, "python3."))
		return format_text("%s-dbg", source);
	return text_equal(source, "perl") ? copy_text("perl-debug")
	                                  : format_text("%s-dbgsym", package->name.text);
}

static void describe(const struct package *package, struct package_advice *ret)
{
	const char *name = package->name.text;
	const char *version = package->version.text;
	const char *architecture = package->architecture.text;

	if (package->manager == MANAGER_DPKG) {
		AUTO_FREE char *debug_name = debian_debug_name(package);
		snprintf(ret->package, sizeof(ret->package), "%s", debug_name);
		snprintf(ret->command, sizeof(ret->command), "apt install %s%s%s%s%s", debug_name,
		         *architecture ? ":" : "", architecture, *version ? "=" : "", version);
	} else if (package->manager == MANAGER_RPM) {
		snprintf(ret->package, sizeof(ret->package), "%s-debuginfo", name);
		snprintf(ret->command, sizeof(ret->command), "dnf debuginfo-install %s%s%s%s%s",
		         name, *version ? "-" : "", version, *architecture ? "." : "",
		         architecture);
	} else {
		snprintf(ret->package, sizeof(ret->package), "%s-dbg",
		         *package->source.text ? package->source.text : name);
		snprintf(ret->command, sizeof(ret->command), "apk add %s", ret->package);
	}
}

void package_lists_deinit(struct package_lists *lists)
{
	buffer_deinit(&lists->apt_build_ids);
	buffer_deinit(&lists->dpkg_files);
	buffer_deinit(&lists->dpkg_versions);
	buffer_deinit(&lists->apk);
	*lists = (struct package_lists){0};
}

static bool ask_managers(struct package_lists *lists, int root, const struct wanted_module *module,
                         struct package *ret)
{
	struct root_identity identity = root_identity(root, "");

	if (memcmp(&identity, &lists->root, sizeof(identity)) != 0)
		package_lists_deinit(lists);
	lists->root = identity;
	if (!ask_dpkg(lists, root, module->path, ret))
		return ask_apk(lists, root, module->path, ret) || ask_rpm(root, module->path, ret);
	ask_apt(lists, root, module->build_id, ret);
	return true;
}

struct package_advice package_advice(struct package_lists *lists,
                                     const struct wanted_module *module,
                                     const struct module_files *files)
{
	struct package_advice advice = {0};
	struct package package;
	struct stat own, theirs;

	if ((files->root >= 0 && ask_managers(lists, files->root, module, &package)) ||
	    ask_note(files->code, &package))
		describe(&package, &advice);
	/* Compare /usr, not /: a service with private mounts still has the host's packages. */
	advice.is_in_container = files->root >= 0 && stat("/usr", &own) == 0 &&
	                         (fstatat(files->root, "usr", &theirs, AT_SYMLINK_NOFOLLOW) < 0 ||
	                          own.st_dev != theirs.st_dev || own.st_ino != theirs.st_ino);
	return advice;
}
