#include "store/manifest.h"

#include <fcntl.h>
#include <xxhash.h>

#include "profile/range.h"

#define MAX_SPANS 1024

/* docs/history-format.md describes the file. */
struct manifest_file {
	uint64_t checksum, version, count;
	struct saved_span spans[MAX_SPANS];
};

void manifest_deinit(struct manifest *manifest)
{
	free(manifest->items);
}

static bool is_same_run(const struct saved_span *left, const struct saved_span *right)
{
	return left->type == right->type && left->run == right->run;
}

static void drop(struct manifest *manifest, size_t index)
{
	manifest->count--;
	memmove(&manifest->items[index], &manifest->items[index + 1],
	        (manifest->count - index) * sizeof(*manifest->items));
}

void manifest_add(struct manifest *manifest, struct saved_span added)
{
	if (span_is_empty(added.span))
		return;
	for (size_t i = manifest->count; i-- > 0;) {
		const struct saved_span *held = &manifest->items[i];
		if (is_same_run(held, &added) && held->span.start <= added.span.end &&
		    added.span.start <= held->span.end) {
			added.span = span_union(added.span, held->span);
			drop(manifest, i);
		}
	}
	if (manifest->count >= MAX_SPANS)
		drop(manifest, 0);
	VECTOR_PUSH(*manifest, added);
}

void manifest_remove(struct manifest *manifest, struct saved_span removed)
{
	for (size_t i = manifest->count; i-- > 0;) {
		struct saved_span rest = manifest->items[i];
		if (!is_same_run(&rest, &removed) ||
		    span_is_empty(span_intersection(rest.span, removed.span)))
			continue;
		manifest->items[i].span.end = removed.span.start;
		if (span_is_empty(manifest->items[i].span))
			drop(manifest, i);
		rest.span.start = removed.span.end;
		if (!span_is_empty(rest.span))
			VECTOR_PUSH(*manifest, rest);
	}
}

void manifest_expire(struct manifest *manifest, int64_t before)
{
	for (size_t i = manifest->count; i-- > 0;)
		if (manifest->items[i].span.end <= before)
			drop(manifest, i);
}

struct manifest manifest_copy(const struct manifest *manifest)
{
	struct manifest copy = {0};

	for (size_t i = 0; i < manifest->count; i++)
		VECTOR_PUSH(copy, manifest->items[i]);
	return copy;
}

static size_t size_of(const struct manifest_file *file)
{
	return offsetof(struct manifest_file, spans) + file->count * sizeof(*file->spans);
}

static uint64_t checksum_of(const struct manifest_file *file)
{
	return XXH64((const char *)file + sizeof(file->checksum),
	             size_of(file) - sizeof(file->checksum), 0);
}

int64_t manifest_read(struct manifest *manifest, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	AUTO_FREE struct manifest_file *file = NEW(struct manifest_file);

	if (fd < 0 || read(fd, file, sizeof(*file)) < 0 || file->count > MAX_SPANS ||
	    file->checksum != checksum_of(file))
		return 0;
	for (size_t i = 0; i < file->count; i++)
		manifest_add(manifest, file->spans[i]);
	return file->version;
}

/* It is written in place, which takes no free space and no journal entry. */
void manifest_write(const struct manifest *manifest, const char *path, int64_t version, bool flush)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0644);
	AUTO_FREE struct manifest_file *file = reallocate(NULL, 1, sizeof(*file));

	file->version = version;
	file->count = MIN(manifest->count, MAX_SPANS);
	for (size_t i = 0; i < file->count; i++)
		file->spans[i] = manifest->items[i];
	file->checksum = checksum_of(file);
	if (fd < 0 || write(fd, file, size_of(file)) != (ssize_t)size_of(file) ||
	    (flush && fdatasync(fd) < 0))
		unlink(path);
}
