#include "debuginfo/rpm.h"

#include <endian.h>
#include <sqlite3.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/elf/elf_file.h"
#include "debuginfo/confine.h"

#define SECONDS_ALLOWED 3
#define SQLITE_HEADER_SIZE 100
#define SQLITE_JOURNAL_VERSIONS 18

enum tag {
	TAG_NAME = 1000,
	TAG_VERSION = 1001,
	TAG_RELEASE = 1002,
	TAG_ARCH = 1022,
	TAG_DIRINDEXES = 1116,
	TAG_DIRNAMES = 1118,
};

struct owner_query {
	int fd;
	size_t size;
	const char *path;
};

/* A header is two counts, an index of tag, type, offset and count, and the data: all big-endian. */
static struct cursor find_tag(struct cursor header, enum tag tag)
{
	size_t entries = be32toh(cursor_u32(&header));

	cursor_u32(&header);
	for (struct cursor index = cursor_slice(&header, 16 * entries); index.left;) {
		uint32_t entry[4];
		cursor_copy(&index, entry, sizeof(entry));
		if (be32toh(entry[0]) == tag)
			return cursor_after(header, be32toh(entry[2]));
	}
	cursor_fail(&header);
	return header;
}

static const char *text_of(struct cursor header, enum tag tag, uint32_t index)
{
	struct cursor texts = find_tag(header, tag);

	for (; index > 0 && !texts.overrun; index--)
		cursor_text(&texts);
	return cursor_text(&texts);
}

static bool is_in_folder_of(struct cursor header, uint32_t file, const char *path)
{
	struct cursor index = cursor_after(find_tag(header, TAG_DIRINDEXES), 4ULL * file);
	const char *folder = text_of(header, TAG_DIRNAMES, be32toh(cursor_u32(&index)));
	AUTO_FREE char *listed = format_text("%s%s", folder, text_basename(path));

	/* Where /lib is a link to /usr/lib, a package may list either. */
	return text_equal(path, listed) ||
	       (text_starts_with(path, "/usr/") && text_equal(path + strlen("/usr"), listed));
}

/* The process ends next, so nothing is closed. */
static void answer_query(const void *context, struct buffer *out)
{
	const struct owner_query *query = context;
	uint8_t *bytes = mmap(NULL, query->size, PROT_READ | PROT_WRITE, MAP_PRIVATE, query->fd, 0);
	sqlite3 *database;
	sqlite3_stmt *rows;

	if (bytes == MAP_FAILED || sqlite3_open(":memory:", &database) != SQLITE_OK)
		return;
	/* Clear the WAL mode, which an in-memory database cannot use. rpm checkpoints on exit. */
	memset(bytes + SQLITE_JOURNAL_VERSIONS, 1, 2);
	sqlite3_deserialize(database, "main", bytes, query->size, query->size,
	                    SQLITE_DESERIALIZE_READONLY);
	if (sqlite3_prepare_v2(database,
	                       "SELECT blob, idx FROM Basenames JOIN Packages USING (hnum) "
	                       "WHERE key = ?",
	                       -1, &rows, NULL) != SQLITE_OK)
		return;
	sqlite3_bind_text(rows, 1, text_basename(query->path), -1, SQLITE_STATIC);
	while (!out->size && sqlite3_step(rows) == SQLITE_ROW) {
		const void *blob = sqlite3_column_blob(rows, 0);
		struct cursor header = cursor_over(blob, sqlite3_column_bytes(rows, 0));
		if (!is_in_folder_of(header, sqlite3_column_int(rows, 1), query->path))
			continue;
		AUTO_FREE char *version = format_text("%s-%s", text_of(header, TAG_VERSION, 0),
		                                      text_of(header, TAG_RELEASE, 0));
		const char *texts[] = {text_of(header, TAG_NAME, 0), version,
		                       text_of(header, TAG_ARCH, 0)};
		for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
			buffer_append(out, texts[i], strlen(texts[i]) + 1);
	}
}

void rpm_find_owner(int root, const char *path, struct buffer *ret)
{
	static const char *const places[] = {"/usr/lib/sysimage/rpm/rpmdb.sqlite",
	                                     "/var/lib/rpm/rpmdb.sqlite"};

	for (size_t i = 0; i < ARRAY_LENGTH(places) && !ret->size; i++) {
		AUTO_CLOSE int fd = open_regular_file(root, places[i]);
		struct stat status;
		if (fd >= 0 && fstat(fd, &status) == 0 && status.st_size > SQLITE_HEADER_SIZE)
			run_confined(answer_query, &(struct owner_query){fd, status.st_size, path},
			             SECONDS_ALLOWED, ret);
	}
}
