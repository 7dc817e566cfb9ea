/*
 * Files that processes have mapped. A `mapped_file` is what a mapping record claims; an `image` is
 * an opened ELF file, shared by every mapped file that turned out to be it. Nothing here blocks.
 */
#pragma once

#include <sys/stat.h>
#include <uthash.h>

#include "binary/binary.h"
#include "model/interpreter_file.h"
#include "model/label_source.h"
#include "model/process_event.h"

/* Where an open file came from. */
struct image_source {
	struct stat status;
	uint64_t root; /* Key of the root folder that it was found in, to find its debug files. */
	uint64_t mount;
};

struct image {
	/* From fstat. While the file is open, its inode cannot be reused. */
	struct file_identity identity;
	struct image_source source;
	uint64_t debug_mount; /* The mount of its debug file. */
	struct binary *binary; /* NULL once the image has been closed or abandoned. */
	uint32_t serial;
	uint32_t references;
	int64_t valid_from; /* When the file was last written: earlier samples ran other code. */
	int64_t last_used;
	int64_t compared_at; /* When fstat was last compared with `source.status`. */
	size_t memory;
	struct interpreter_file *interpreter; /* NULL until a runtime has looked at it. */
	struct label_source labels; /* Where its native runtime keeps thread labels. */
	bool knows_labels; /* `labels` has been looked for. */
	bool is_busy; /* A worker has the binary. */
	bool is_mapped, has_tables;
	UT_hash_handle hh;
};

struct mapped_file {
	struct image *image; /* NULL if it has not been opened, or could not be. */
	int64_t checked_at; /* When it was last opened, tried, or found unchanged. */
	uint32_t serial;
	uint32_t references;
	int64_t cpu_paid_until; /* Its lookups have used its share of CPU time up to this moment. */
	uint8_t stalled_lookups;
	uint8_t owner; /* The runtime that the file's name suggests. Valid once `has_owner`. */
	bool has_owner;
	bool is_busy; /* A worker is opening it. */
	bool holds_jit_code; /* It opened, and is not ELF. */
	UT_hash_handle hh;
	struct file_identity identity; /* The hash key is this and `path` together. */
	char path[];
};

struct binary_list {
	struct binary **items;
	size_t count, capacity;
};

/* A zeroed set is empty and ready. */
struct images {
	struct mapped_file *files;
	struct image *open;
	uint32_t last_serial;
	struct binary_list to_close; /* Closing can block, so it is left to a worker. */
};

void images_deinit(struct images *images);

/* The file of a mapping record, or NULL for anonymous memory. The caller adds its reference. */
struct mapped_file *images_file(struct images *images, const struct process_event *mapping);

static inline struct image *file_image(const struct mapped_file *file)
{
	return file->image && file->image->binary ? file->image : NULL;
}

/* "libfoo.so+0x1a40", for code of which nothing more is known. */
void name_file_offset(char *out, size_t capacity, const struct mapped_file *file,
                      struct file_offset offset);

bool image_is_unchanged(const struct image *image, const struct stat *now);
/* Takes `binary`, and queues it for closing if its file is open already. NULL leaves no image. */
void images_bind(struct images *images, struct mapped_file *file, struct binary *binary,
                 const struct image_source *source);
void images_let_go(struct images *images, struct image *image);
/* For an image whose worker has stalled. The binary stays with that worker. */
void images_abandon(struct images *images, struct image *image);
bool images_hold_mount(const struct images *images, uint64_t mount);
bool images_let_go_of_mount(struct images *images, uint64_t mount); /* False if any is busy. */
void images_let_go_of_all(struct images *images); /* Except those that a worker is using. */
void image_release(struct image *image);

/* Closes unused images, and drops the tables of others while their memory is over `budget`. */
void images_sweep(struct images *images, int64_t now, size_t budget);
