/* An input is what dpkg-query prints, and a list of apt or apk beneath a container's root. */
#include <fcntl.h>
#include <sys/stat.h>

#include "debuginfo/packages.h"
#include "fuzz.h"

static const char *const lists[] = {
	"root/var/lib/apt/lists/main_Packages",
	"root/lib/apk/db/installed",
};

static const struct cursor *printed; /* NULL in other targets. */

STAND_IN(int, pipe2, int ends[2], int flags)
{
	int status = __real_pipe2(ends, flags);

	if (printed)
		EXPECT(write(ends[1], printed->at, printed->left) == (ssize_t)printed->left);
	return status;
}

STAND_IN(pid_t, fork, void)
{
	return printed ? -1 : __real_fork();
}

static void write_list(const char *path, struct cursor input)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		AUTO_FREE char *folder = format_text("%.*s", (int)(slash - path), path);
		mkdir(folder, 0755);
	}
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	EXPECT(write(fd, input.at, input.left) == (ssize_t)input.left);
}

static bool run(struct cursor input)
{
	struct package_lists read = {0};

	for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
		write_list(lists[i], input);

	printed = &input;
	AUTO_CLOSE int root = open("root", O_PATH | O_CLOEXEC);
	struct package_advice advice =
		package_advice(&read, &(struct wanted_module){"/usr/bin/shop", "0123456789abcdef"},
	                       &(struct module_files){.root = root});
	printed = NULL;
	package_lists_deinit(&read);
	EXPECT(!strpbrk(advice.command, "\n;&|$`'\"\\<>(){}*?!#") && !strstr(advice.command, " -"));
	return advice.command[0];
}

static void add_seeds(void)
{
	add_text_seed(
		"diversion by a from: /bin/shop\nshop:amd64: /bin/shop\nshop:amd64 1.0 shop\n\n"
		"Package: shop-dbg\nBuild-Ids: 0123456789abcdef\n");
	add_text_seed("P:shop-server\nV:2.0-r3\no:shop\nF:opt\nR:shop\nF:usr/bin\nR:shop\n\n");
}

FUZZ_TARGET(packages, "package_advice")
