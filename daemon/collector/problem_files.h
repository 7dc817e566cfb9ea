/* The files that lately stalled, or were too slow or corrupt to give names, for `status`. */
#pragma once

#include "ember/feed.h"

/* A zeroed list is empty and ready. When it is full, the least recent gives way. */
struct problem_files {
	struct feed_problem_file files[FEED_PROBLEM_FILES];
	int64_t noted_at[FEED_PROBLEM_FILES];
};

void problem_files_note(struct problem_files *list, const char *path, enum file_problem problem);
void problem_files_report(const struct problem_files *list, struct feed_status *status);
