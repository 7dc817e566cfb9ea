/*
 * The executable mappings of a process at one time. A space is shared and copied when it changes,
 * so a fork costs nothing, and a sample that has to wait keeps the mappings that it saw.
 */
#pragma once

#include "process/image.h"

struct mapping {
	struct proc_addr start, end;
	struct file_offset offset;
	struct mapped_file *file; /* NULL for anonymous memory. */
	int64_t born;
	bool is_shared; /* Anonymous memory that other processes may have too. */
	struct moved_code *moved; /* Unless it is NULL, this may be a copy of a file's code. */
};

struct space {
	uint32_t references;
	int64_t known_at; /* When it was last known to be complete; 0 if it never was. */
	VECTOR(struct mapping) mappings; /* Highest first, since new ones mostly come lower. */
};

struct space *space_create(int64_t known_at);
struct space *space_share(struct space *space);
void space_release(struct space *space); /* NULL is fine. */

/* How many mappings all spaces together should hold at most. */
size_t space_most_mappings(void);

/* Adds a mapping in place of whatever it overlaps. */
void space_map(struct space **shared, struct mapping mapping);
const struct mapping *space_find(const struct space *space, struct proc_addr at);
/* Gives the first of the mappings that overlap `range`. The others follow it in the array. */
const struct mapping *space_overlapping(const struct space *space, const struct mapping *range,
                                        size_t *ret_count);

static inline struct file_offset mapping_offset(const struct mapping *mapping, struct proc_addr at)
{
	return (struct file_offset){at.v - mapping->start.v + mapping->offset.v};
}
