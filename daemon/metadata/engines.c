#include "metadata/engines.h"

#include <pwd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"

#define MAX_FILE_SIZE (16 * MIB)
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

/* Opens only regular files of limited size, since a user controls a rootless engine's files. */
static FILE *open_beneath(int root, const char *folder, const char *name)
{
	AUTO_FREE char *path = format_text("%s/%s", folder, name);
	AUTO_CLOSE int fd = open_regular_file(root, path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || status.st_size > (off_t)MAX_FILE_SIZE)
		return NULL;
	return fdopen(take_fd(&fd), "r");
}

static json_t *load(int root, const char *folder, const char *name)
{
	AUTO(fclose) FILE *file = open_beneath(root, folder, name);

	return file ? json_loadf(file, 0, NULL) : NULL;
}

/*
 * Whether Docker or Podman generated the name, like "happy_turing". Only their list of adjectives
 * tells that from a chosen name like "my_app".
 */
static bool is_made_up(const char *name)
{
	static const char adjectives[] =
		" admiring adoring affectionate agitated amazing angry awesome beautiful blissful "
		"bold boring brave busy charming clever compassionate competent condescending "
		"confident cool cranky crazy dazzling determined distracted dreamy eager ecstatic "
		"elastic elated elegant eloquent epic exciting fervent festive flamboyant focused "
		"friendly frosty funny gallant gifted goofy gracious great happy hardcore "
		"heuristic hopeful hungry infallible inspiring intelligent interesting jolly "
		"jovial keen kind laughing loving lucid magical modest musing mystifying naughty "
		"nervous nice nifty nostalgic objective optimistic peaceful pedantic pensive "
		"practical priceless quirky quizzical recursing relaxed reverent romantic sad "
		"serene sharp silly sleepy stoic strange stupefied suspicious sweet tender thirsty "
		"trusting unruffled upbeat vibrant vigilant vigorous wizardly wonderful "
		"xenodochial youthful zealous zen ";
	int length = strspn(name, LOWER_CASE);
	AUTO_FREE char *word = format_text(" %.*s ", length, name);

	return name[length] == '_' && strstr(adjectives, word);
}

/*
 * Unless it is declared, the service is the container's name without a replica number. For a
 * generated name, which changes with each run, it is the image's name.
 */
static json_t *describe(const char *name, const char *image, const char *declared)
{
	int length = strlen(name);
	int end = length;

	while (end > 0 && strchr(DIGITS, name[end - 1]))
		end--;
	if (end > 1 && end < length && strchr("-_.", name[end - 1]))
		length = end - 1;

	const char *stem = name;
	if (image && is_made_up(name)) {
		stem = text_basename(image);
		length = strcspn(stem, ":@");
	}
	return json_pack("{s:s,s:o}", "name", name, "service",
	                 declared ? json_string(declared) : json_stringn(stem, length));
}

static json_t *describe_in_docker(int root, const char *folder, const char *id)
{
	AUTO_FREE char *path = format_text("containers/%s/config.v2.json", id);
	json_auto_t *container = folder ? load(root, folder, path) : NULL;
	json_t *config = json_object_get(container, "Config");
	json_t *labels = json_object_get(config, "Labels");
	const char *name = json_text_in(container, "Name");

	if (!name)
		return NULL;
	return describe(text_basename(name), json_text_in(config, "Image"),
	                json_text_in(labels, "com.docker.swarm.service.name")
	                        ?: json_text_in(labels, "com.docker.compose.service"));
}

static json_t *describe_in_podman(int root, const char *folder, const char *id)
{
	static const char *const drivers[] = {"overlay", "btrfs", "zfs", "vfs"};

	for (size_t i = 0; folder && i < 2 * ARRAY_LENGTH(drivers); i++) {
		/* Containers started with --rm are listed in volatile-containers.json. */
		AUTO_FREE char *path = format_text("%s-containers/%scontainers.json",
		                                   drivers[i / 2], i % 2 ? "volatile-" : "");
		json_auto_t *list = load(root, folder, path);
		json_t *container;
		size_t index;
		json_array_foreach(list, index, container) {
			const char *name = json_string_value(
				json_array_get(json_object_get(container, "names"), 0));
			if (!name || !text_equal(json_text_in(container, "id") ?: "", id))
				continue;
			json_auto_t *more =
				json_loads(json_text_in(container, "metadata") ?: "", 0, NULL);
			return describe(name, json_text_in(more, "image-name"), NULL);
		}
	}
	return NULL;
}

/* From a line of storage.conf such as: graphroot = "/srv/containers" */
static char *podman_folder(int root)
{
	AUTO(fclose) FILE *file = open_beneath(root, "/etc/containers", "storage.conf");
	char line[PATH_MAX];
	char *folder = NULL;

	while (file && !folder && fgets(line, sizeof(line), file))
		(void)!sscanf(line, " graphroot = %*[\"']%m[^\"']", &folder);
	return folder;
}

static char *home_of(int root, int64_t user)
{
	AUTO(fclose) FILE *file = user < 0 ? NULL : open_beneath(root, "/etc", "passwd");

	for (struct passwd *entry; file && (entry = fgetpwent(file));)
		if (entry->pw_uid == user)
			return copy_text(entry->pw_dir);
	return NULL;
}

json_t *engines_describe(int root, const char *id, int64_t user)
{
	json_auto_t *docker = load(root, "/etc/docker", "daemon.json");
	AUTO_FREE char *podman = podman_folder(root);
	AUTO_FREE char *home = home_of(root, user);
	AUTO_FREE char *own_docker = home ? format_text("%s/.local/share/docker", home) : NULL;
	AUTO_FREE char *own_podman =
		home ? format_text("%s/.local/share/containers/storage", home) : NULL;

	return describe_in_docker(root, json_text_in(docker, "data-root") ?: "/var/lib/docker", id)
	        ?: describe_in_docker(root, "/var/snap/docker/common/var-lib-docker", id)
	        ?: describe_in_podman(root, podman ?: "/var/lib/containers/storage", id)
	        ?: describe_in_docker(root, own_docker, id)
	        ?: describe_in_podman(root, own_podman, id);
}
