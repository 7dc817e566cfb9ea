#include "supervisor/folders.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/packet.h"
#include "base/text.h"
#include "server/helper.h"

/* The server of a daemon that was just killed needs a moment to save and go. */
#define LOCK_TIMEOUT (2 * SECOND)
/* A limit on recursion, deeper than a cache's folders are nested. */
#define CACHE_LEVELS 4

static int cannot_create(const char *path, const char *option, struct error *error)
{
	return fail(error, -EIO, "cannot create the folder %s (%s): %sgive another %s", path,
	            strerror(errno), geteuid() == 0 ? "" : "run emberd with sudo, or ", option);
}

int folder_create(const char *path, const char *option, struct error *error)
{
	for (const char *end = path; *end;) {
		end += 1 + strcspn(end + 1, "/");
		AUTO_FREE char *part = format_text("%.*s", (int)(end - path), path);
		if (mkdir(part, 0755) < 0 && errno != EEXIST)
			return cannot_create(part, option, error);
	}
	return 0;
}

static int lock(int folder, const char *data_dir, int64_t timeout, struct error *error)
{
	int64_t deadline = monotonic_now() + timeout;

	while (flock(folder, LOCK_EX | LOCK_NB) < 0) {
		if (errno != EWOULDBLOCK)
			return fail(error, -EIO, "cannot lock %s (%s): give another --data-dir",
			            data_dir, strerror(errno));
		if (monotonic_now() > deadline)
			return fail(
				error, -EBUSY,
				"another daemon is already using %s: stop it, or give this one its "
				"own --socket and --data-dir",
				data_dir);
		usleep(20 * MILLISECOND / MICROSECOND);
	}
	return 0;
}

static int give(int fd, const struct account *owner)
{
	return fchownat(fd, "", owner->uid, owner->gid, AT_EMPTY_PATH);
}

/*
 * A recursive chown, since the daemon's user may have changed. The old user is locked out first,
 * and its links are not followed. The folder gets its new owner last, so that an interrupted run is
 * resumed.
 */
static int give_with_contents(int folder, const struct account *owner, int levels)
{
	struct stat before, file;

	TRY(fstat(folder, &before));
	bool changes_hands = before.st_uid != owner->uid;
	if (changes_hands) {
		TRY(fchown(folder, geteuid(), -1));
		fchmod(folder, 0700);
	}
	AUTO(closedir) DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_CLOEXEC));
	for (struct dirent *entry; listing && (entry = readdir(listing));) {
		AUTO_CLOSE int fd = openat(folder, entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..") ||
		    fstat(fd, &file) < 0 || file.st_uid == owner->uid)
			continue;
		/*
		 * Skip hard-linked files, unless the old user owns them: a backup may link to
		 * those.
		 */
		bool was_own = file.st_uid == before.st_uid && file.st_uid != geteuid();
		if (S_ISREG(file.st_mode) && (file.st_nlink == 1 || was_own)) {
			TRY(give(fd, owner));
		} else if (S_ISDIR(file.st_mode) && levels > 0 && file.st_dev == before.st_dev) {
			AUTO_CLOSE int inner = openat(fd, ".", O_RDONLY | O_CLOEXEC);
			TRY(give_with_contents(inner, owner, levels - 1));
		}
	}
	return changes_hands ? give(folder, owner) : 0;
}

int history_folder_open(const char *data_dir, const struct account *owner, bool may_wait,
                        struct error *error)
{
	AUTO_FREE char *path = format_text("%s/history", data_dir);

	TRY(folder_create(data_dir, "--data-dir", error));
	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return cannot_create(path, "--data-dir", error);
	AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder < 0)
		return fail(
			error, -EIO,
			"cannot open %s as a folder (%s): run emberd with sudo, or give another "
			"--data-dir",
			path, strerror(errno));
	TRY(lock(folder, data_dir, may_wait ? LOCK_TIMEOUT : 0, error));
	if (give_with_contents(folder, owner, 0) < 0)
		return fail(error, -EIO,
		            "cannot give %s to user %u (%s): grant CAP_CHOWN, or give another "
		            "--data-dir",
		            path, owner->uid, strerror(errno));
	return take_fd(&folder);
}

void history_folder_send(int socket, const char *data_dir, const struct account *owner)
{
	struct helper_greeting reply = {0};
	AUTO_CLOSE int folder = history_folder_open(data_dir, owner, false, &reply.error);

	reply.status = MIN(folder, 0);
	packet_send(socket, &reply, sizeof(reply), MAX(folder, -1));
}

int enter_owned_folder(const char *data_dir, const char *name, const struct account *owner,
                       struct error *error)
{
	AUTO_FREE char *path = format_text("%s/%s", data_dir, name);

	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return cannot_create(path, "--data-dir", error);
	AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder < 0 || fchdir(folder) < 0 || give_with_contents(folder, owner, CACHE_LEVELS) < 0)
		return fail(error, -EIO, "cannot use the folder %s (%s): remove it", path,
		            strerror(errno));
	return 0;
}
