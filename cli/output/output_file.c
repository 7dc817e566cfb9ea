#include "output/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"

bool is_standard_output(const char *path)
{
	return !path || text_equal(path, "-") || text_equal(path, "/dev/stdout");
}

static int cannot_write(const char *path, int code, struct error *error)
{
	const char *remedy = "choose a place that you may write to";

	if (code == ENOENT)
		remedy = "create its folder first";
	else if (code == EISDIR)
		remedy = "name a file in it";
	else if (code == ENOSPC || code == EDQUOT)
		remedy = "free some space, or choose another place";
	return fail(error, -EIO, "cannot write %s (%s): %s", path, strerror(code), remedy);
}

static mode_t mode_of_new_files(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return 0666 & ~mask;
}

static int open_temporary(struct output_file *file, const struct stat *old)
{
	int folder_length = text_basename(file->path) - file->path;
	AUTO_FREE char *name = format_text("%.*s.ember-XXXXXX", folder_length, file->path);
	int fd = mkostemp(name, O_CLOEXEC);

	if (fd < 0)
		return -errno;
	file->temporary = TAKE(name);
	file->stream = fdopen(fd, "w");
	if (old && geteuid() == 0 && fchown(fd, old->st_uid, old->st_gid) < 0)
		return -errno;
	fchmod(fd, old ? old->st_mode & 0777 : mode_of_new_files());
	return 0;
}

int output_file_open(struct output_file *file, const char *path, struct error *error)
{
	struct stat old;

	if (is_standard_output(path)) {
		*file = (struct output_file){stdout, copy_text("the output")};
		return 0;
	}
	bool exists = stat(path, &old) == 0;
	if (exists ? access(path, W_OK) < 0 : errno != ENOENT)
		return cannot_write(path, errno, error);
	/* A symbolic link stays, and its target is replaced. */
	*file = (struct output_file){.path = realpath(path, NULL) ?: copy_text(path)};
	if (exists && !S_ISREG(old.st_mode)) {
		file->stream = fopen(path, "we");
		return file->stream ? 0 : cannot_write(path, errno, error);
	}
	int status = open_temporary(file, exists ? &old : NULL);
	return status < 0 ? cannot_write(path, -status, error) : 0;
}

int output_file_check(const char *path, struct error *error)
{
	AUTO_OUTPUT_FILE struct output_file file = {0};
	struct stat old;

	/* Skip a FIFO: opening it waits for a reader, and closing it gives the reader EOF. */
	if (!is_standard_output(path) && stat(path, &old) == 0 && S_ISFIFO(old.st_mode))
		return 0;
	return output_file_open(&file, path, error);
}

int output_file_commit(struct output_file *file, struct error *error)
{
	if (fflush(file->stream) != 0 || ferror(file->stream))
		return cannot_write(file->path, errno, error);
	if (file->temporary &&
	    (fsync(fileno(file->stream)) < 0 || rename(file->temporary, file->path) < 0))
		return cannot_write(file->path, errno, error);
	free(TAKE(file->temporary));
	return 0;
}

void output_file_deinit(struct output_file *file)
{
	if (file->stream && file->stream != stdout)
		fclose(file->stream);
	if (file->temporary)
		unlink(file->temporary);
	free(file->temporary);
	free(file->path);
}
