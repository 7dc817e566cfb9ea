#include "debuginfo/debuginfod.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

#define LIBRARY "libdebuginfod.so.1"
#define WAIT_FOR_TURN (5 * SECOND)

struct debuginfod {
	void *client;
	int (*find)(void *client, const unsigned char *build_id, int length, char **path);
	void (*end)(void *client);
	char *cache;
	int64_t cache_size;
	int failure;
	int lock; /* On the cache, while this process may download into it; or -1. */
};

struct cached_file {
	const char *path;
	time_t used;
	off_t size;
};

/*
 * Locks the cache, or gives up after a while. A download can outlast its query, and later queries
 * must not pile up behind it, each with a helper process.
 */
static void take_turn(struct debuginfod *server)
{
	int64_t deadline = monotonic_now() + WAIT_FOR_TURN;

	mkdir(server->cache, 0700);
	server->lock = open(server->cache, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	while (flock(server->lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
		if (monotonic_now() > deadline) {
			server->failure = -EBUSY;
			return;
		}
		poll(NULL, 0, 10);
	}
}

int debuginfod_create(const char *urls, const char *cache, int64_t cache_size,
                      struct debuginfod **ret, struct error *error)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);
	void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;

	if (!begin)
		return fail(error, -ENOENT,
		            "cannot load " LIBRARY ": install libdebuginfod1, and use a build "
		            "other than the static tarball's");
	setenv("DEBUGINFOD_URLS", urls, true);
	if (cache) {
		AUTO_FREE char *size = format_text("%lld", (long long)cache_size);
		setenv("DEBUGINFOD_CACHE_PATH", cache, true);
		setenv("DEBUGINFOD_MAXSIZE", size, true);
	}
	void *client = begin();
	if (!client)
		return fail(error, -EIO, "cannot start " LIBRARY ": reinstall libdebuginfod1");
	*ret = NEW(struct debuginfod);
	**ret = (struct debuginfod){client,
	                            dlsym(library, "debuginfod_find_debuginfo"),
	                            dlsym(library, "debuginfod_end"),
	                            cache ? copy_text(cache) : NULL,
	                            cache_size,
	                            .lock = -1};
	if (cache)
		take_turn(*ret);
	return 0;
}

static int newest_first(const void *left, const void *right)
{
	return COMPARE(((const struct cached_file *)right)->used,
	               ((const struct cached_file *)left)->used);
}

/* libdebuginfod evicts only by age, so enforce the size limit here. */
static void trim_cache(const struct debuginfod *server)
{
	AUTO_FREE char *pattern = format_text("%s/*/debuginfo", server->cache);
	VECTOR(struct cached_file) files = {0};
	struct stat status;
	int64_t total = 0;
	glob_t found;

	if (glob(pattern, GLOB_NOSORT, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (stat(found.gl_pathv[i], &status) == 0 && status.st_size > 0)
			VECTOR_PUSH(files,
			            (struct cached_file){found.gl_pathv[i],
			                                 MAX(status.st_atime, status.st_ctime),
			                                 status.st_size});
	sort_array(files.items, files.count, sizeof(*files.items), newest_first);
	for (size_t i = 0; i < files.count; i++) {
		total += files.items[i].size;
		if (total > server->cache_size)
			unlink(files.items[i].path);
	}
	free(files.items);
	globfree(&found);
}

void debuginfod_destroy(struct debuginfod *server)
{
	if (!server)
		return;
	server->end(server->client);
	if (server->cache)
		trim_cache(server);
	close_scoped(&server->lock);
	free(server->cache);
	free(server);
}

int debuginfod_open(struct debuginfod *server, const char *build_id)
{
	if (server->failure) {
		AUTO_FREE char *path =
			format_text("%s/%s/debuginfo", server->cache ?: "", build_id);
		return server->cache ? open_regular_file(-1, path) : server->failure;
	}
	/* A length of zero says that the id is in hex. */
	int fd = server->find(server->client, (const unsigned char *)build_id, 0, NULL);
	if (fd < 0 && fd != -ENOENT && fd != -EFBIG)
		server->failure = fd;
	return fd;
}

int debuginfod_failure(const struct debuginfod *server)
{
	return server->failure;
}
