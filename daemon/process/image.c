#include "process/image.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"

#define MAX_OPEN_IMAGES 384
#define UNMAPPED_LIFETIME (6 * SECOND)
/* dlclose leaves no record, so even a file that looks mapped is closed after this long unused. */
#define IDLE_LIFETIME (2 * MINUTE)

/* The two memfds count as anonymous: JIT compilers map them twice, to write and to run. */
static bool is_anonymous(const char *name)
{
	return !*name ||
	       STARTS_WITH_ANY(name, "//anon", "/anon_hugepage", "/dev/zero", "/SYSV", "[anon",
	                       "[heap]", "[stack", "/memfd:doublemapper", "/memfd:vmem");
}

struct mapped_file *images_file(struct images *images, const struct process_event *mapping)
{
	static const char deleted[] = " (deleted)";
	struct {
		struct file_identity identity;
		char path[PATH_MAX];
	} key;
	struct mapped_file *file;

	if (is_anonymous(mapping->name))
		return NULL;
	size_t length = strlen(mapping->name);
	if (text_ends_with(mapping->name, deleted))
		length -= strlen(deleted);
	length = MIN(length, sizeof(key.path));
	key.identity = mapping->file;
	/* A 32-bit process has a vDSO of its own under the same name. */
	if (mapping->name[0] == '[')
		key.identity.generation = mapping->start <= UINT32_MAX;
	memcpy(key.path, mapping->name, length);
	size_t key_size = sizeof(key.identity) + length;
	HASH_FIND(hh, images->files, &key, key_size, file);
	if (file)
		return file;
	file = allocate(1, sizeof(*file) + length + 1);
	file->serial = ++images->last_serial;
	file->identity = key.identity;
	memcpy(file->path, key.path, length);
	HASH_ADD_KEYPTR(hh, images->files, &file->identity, key_size, file);
	return file;
}

void name_file_offset(char *out, size_t capacity, const struct mapped_file *file,
                      struct file_offset offset)
{
	snprintf(out, capacity, "%.255s+0x%" PRIx64, text_basename(file->path), offset.v);
}

bool image_is_unchanged(const struct image *image, const struct stat *now)
{
	const struct stat *then = &image->source.status;

	if (now->st_size != then->st_size ||
	    timespec_nanoseconds(now->st_mtim) != timespec_nanoseconds(then->st_mtim))
		return false;
	/*
	 * Copying over a file can keep its size and mtime. So a new ctime counts as a change,
	 * unless a link or an unlink explains it.
	 */
	return timespec_nanoseconds(now->st_ctim) == timespec_nanoseconds(then->st_ctim) ||
	       now->st_nlink != then->st_nlink;
}

void image_release(struct image *image)
{
	if (!image || --image->references > 0)
		return;
	free(image->interpreter);
	free(image);
}

void images_abandon(struct images *images, struct image *image)
{
	image->binary = NULL;
	HASH_DEL(images->open, image);
	image_release(image);
}

void images_let_go(struct images *images, struct image *image)
{
	VECTOR_PUSH(images->to_close, image->binary);
	images_abandon(images, image);
}

static bool holds_mount(const struct image *image, uint64_t mount)
{
	return image->source.mount == mount || image->debug_mount == mount;
}

bool images_hold_mount(const struct images *images, uint64_t mount)
{
	for (const struct image *image = images->open; image; image = image->hh.next)
		if (holds_mount(image, mount))
			return true;
	return false;
}

bool images_let_go_of_mount(struct images *images, uint64_t mount)
{
	struct image *image;
	struct image *next;

	HASH_ITER(hh, images->open, image, next)
		if (!image->is_busy && holds_mount(image, mount))
			images_let_go(images, image);
	return !images_hold_mount(images, mount);
}

void images_let_go_of_all(struct images *images)
{
	struct image *image;
	struct image *next;

	HASH_ITER(hh, images->open, image, next)
		if (!image->is_busy)
			images_let_go(images, image);
}

static struct image *least_recently_used(const struct images *images, bool with_memory)
{
	struct image *oldest = NULL;

	for (struct image *image = images->open; image; image = image->hh.next)
		if (!image->is_busy && (image->memory || !with_memory) &&
		    (!oldest || image->last_used < oldest->last_used))
			oldest = image;
	return oldest;
}

static struct image *create_image(struct images *images, struct binary *binary,
                                  const struct image_source *source)
{
	const struct stat *status = &source->status;
	struct image *oldest = HASH_COUNT(images->open) >= MAX_OPEN_IMAGES
	                               ? least_recently_used(images, false)
	                               : NULL;
	struct image *image = NEW(struct image);
	int64_t age = wall_now() - timespec_nanoseconds(status->st_mtim);

	if (oldest)
		images_let_go(images, oldest);
	image->identity = (struct file_identity){status->st_dev, status->st_ino};
	image->source = *source;
	image->binary = binary;
	image->serial = ++images->last_serial;
	image->references = 1;
	image->last_used = monotonic_now();
	/* A time in the future comes from another machine's clock, and says nothing. */
	image->valid_from = age >= 0 ? image->last_used - age : 0;
	HASH_ADD(hh, images->open, identity, sizeof(image->identity), image);
	return image;
}

void images_bind(struct images *images, struct mapped_file *file, struct binary *binary,
                 const struct image_source *source)
{
	const struct stat *status = &source->status;
	struct image *image;

	image_release(TAKE(file->image));
	if (!binary)
		return;
	struct file_identity identity = {status->st_dev, status->st_ino};
	HASH_FIND(hh, images->open, &identity, sizeof(identity), image);
	if (image && !image_is_unchanged(image, status)) {
		if (image->is_busy) {
			/* The old image's worker will see the change too. Until then, retry. */
			VECTOR_PUSH(images->to_close, binary);
			file->checked_at = 0;
			return;
		}
		images_let_go(images, TAKE(image));
	}
	if (image)
		VECTOR_PUSH(images->to_close, binary);
	else
		image = create_image(images, binary, source);
	image->source.root = source->root;
	image->references++;
	file->image = image;
}

static void remove_file(struct images *images, struct mapped_file *file)
{
	HASH_DEL(images->files, file);
	image_release(file->image);
	free(file);
}

static void sweep_files(struct images *images)
{
	struct mapped_file *file;
	struct mapped_file *next;

	HASH_ITER(hh, images->files, file, next) {
		if (file->references && file->image)
			file->image->is_mapped = true;
		if (!file->references && !file_image(file))
			remove_file(images, file);
	}
}

void images_sweep(struct images *images, int64_t now, size_t budget)
{
	struct image *image;
	struct image *next;
	size_t memory = 0;

	sweep_files(images);
	HASH_ITER(hh, images->open, image, next) {
		int64_t lifetime = image->is_mapped ? IDLE_LIFETIME : UNMAPPED_LIFETIME;
		image->is_mapped = false;
		if (image->is_busy)
			continue;
		if (now - image->last_used > lifetime) {
			images_let_go(images, image);
			continue;
		}
		memory += image->memory;
	}
	/* The last image keeps its tables, however large: reloading them would cost more. */
	while (memory > budget && (image = least_recently_used(images, true)) &&
	       image->memory < memory) {
		memory -= image->memory;
		binary_drop_tables(image->binary);
		image->memory = 0;
		image->has_tables = false;
	}
}

void images_deinit(struct images *images)
{
	while (images->files)
		remove_file(images, images->files);
	images_let_go_of_all(images);
	for (size_t i = 0; i < images->to_close.count; i++)
		binary_destroy(images->to_close.items[i]);
	free(images->to_close.items);
}
