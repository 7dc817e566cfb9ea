/*
 * Some programs copy their code to huge pages, and map those over the original. Memory that lies
 * where a file's code belongs may be such a copy, or other code. A page counts as the file's only
 * once its bytes have been compared.
 */
#pragma once

#include "process/space.h"

#define COMPARED_PAGE 4096
#define COMPARED_AT_ONCE (8 * MIB)

struct compared_range {
	struct proc_addr start, end;
	struct file_offset offset; /* Of `start`. */
	uint8_t equal[COMPARED_AT_ONCE / COMPARED_PAGE / 8]; /* A bit for each page. */
};

/* Forked children share this along with the mapping. */
struct moved_code {
	uint32_t references;
	struct mapping anchor; /* Any mapping of the file, which shows where that was loaded. */
	VECTOR(struct compared_range) ranges;
	int64_t unreadable_at; /* When a comparison last failed because no process could be read. */
	bool is_other_code;
};

/* Memory without a file, or whose file has no name: a memfd, or one on hugetlbfs. */
bool may_hold_moved_code(const struct process_event *mapping);

/* Its count of references is 0 until its mapping is added to a space. */
struct moved_code *moved_code_create(const struct mapping *anchor);
/* For a new mapping that covers a file's code, or a copy of that; otherwise NULL. */
struct moved_code *moved_code_beneath(const struct space *space, const struct mapping *mapping);
void moved_code_release(struct moved_code *moved); /* NULL is fine. */

enum comparison {
	CODE_NOT_COMPARED,
	CODE_IS_OTHER,
	CODE_IS_EQUAL
};

enum comparison moved_code_find(const struct moved_code *moved, struct proc_addr at,
                                struct file_offset *ret);
void moved_code_add(struct moved_code *moved, const struct compared_range *range);

/*
 * Compares the part of `mapping` around `at`, in process `id`, with the anchor's file, `fd`.
 * False if the memory cannot be read. Blocks.
 */
bool moved_code_compare(int fd, const struct mapping *mapping, uint32_t id, struct proc_addr at,
                        struct compared_range *ret);
