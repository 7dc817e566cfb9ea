/*
 * Usage: stalling_fs FOLDER FILE REQUEST
 * A FUSE file system in which every name is a copy of FILE. It never answers one kind of request
 * ("lookup", "getattr", "open", "read" or "flush") from a user other than root.
 */
#define FUSE_USE_VERSION 31

#include <fcntl.h>
#include <fuse3/fuse_lowlevel.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int source;
static const char *stalled;

static bool stalls(fuse_req_t request, const char *kind)
{
	return fuse_req_ctx(request)->uid != 0 && strcmp(kind, stalled) == 0;
}

static struct stat attributes_of(fuse_ino_t inode)
{
	struct stat status;

	fstat(source, &status);
	status.st_ino = inode;
	status.st_mode = (inode == FUSE_ROOT_ID ? S_IFDIR : S_IFREG) | 0755;
	return status;
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
	uint32_t hash = 0;

	for (; *name; name++)
		hash = hash * 31 + *name;
	struct fuse_entry_param entry = {.ino = hash | 2U << 30};
	entry.attr = attributes_of(entry.ino);
	if (!stalls(request, "lookup"))
		fuse_reply_entry(request, &entry);
}

static void on_getattr(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
	struct stat status = attributes_of(inode);

	if (!stalls(request, "getattr"))
		fuse_reply_attr(request, &status, 0);
}

static void on_open(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
	file->keep_cache = 1;
	file->direct_io = stalls(request, "read"); /* Or the page cache would answer. */
	if (!stalls(request, "open"))
		fuse_reply_open(request, file);
}

static void on_read(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
	static char bytes[1 << 20];

	if (!stalls(request, "read"))
		fuse_reply_buf(request, bytes, pread(source, bytes, size, offset));
}

static void on_flush(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
	if (!stalls(request, "flush"))
		fuse_reply_err(request, 0);
}

/* Or one stalled lookup would hold the folder's lock against root's. */
static void on_init(void *unused, struct fuse_conn_info *connection)
{
	connection->want |= FUSE_CAP_PARALLEL_DIROPS;
	connection->want &= ~FUSE_CAP_ASYNC_DIO;
}

int main(int count, char **arguments)
{
	static const struct fuse_lowlevel_ops operations = {
		.init = on_init,
		.lookup = on_lookup,
		.getattr = on_getattr,
		.open = on_open,
		.read = on_read,
		.flush = on_flush,
	};
	struct fuse_args options = FUSE_ARGS_INIT(2, ((char *[]){arguments[0], "-oallow_other"}));
	struct fuse_session *session =
		fuse_session_new(&options, &operations, sizeof(operations), NULL);

	if (count != 4 || !session || fuse_session_mount(session, arguments[1]) != 0)
		return 1;
	source = open(arguments[2], O_RDONLY);
	stalled = arguments[3];
	puts("mounted");
	fflush(stdout);
	return fuse_session_loop(session);
}
