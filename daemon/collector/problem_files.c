#include "collector/problem_files.h"

#include "base/clock.h"
#include "base/text.h"

#define LISTED_FOR (10 * MINUTE)

void problem_files_note(struct problem_files *list, const char *path, enum file_problem problem)
{
	struct feed_problem_file file = {.problem = problem};
	size_t slot = 0;

	text_clean(file.path, sizeof(file.path), path, strlen(path));
	for (size_t i = 0; i < FEED_PROBLEM_FILES; i++) {
		if (text_equal(list->files[i].path, file.path)) {
			slot = i;
			break;
		}
		if (list->noted_at[i] < list->noted_at[slot])
			slot = i;
	}
	list->files[slot] = file;
	list->noted_at[slot] = monotonic_now();
}

void problem_files_report(const struct problem_files *list, struct feed_status *status)
{
	struct feed_problem_file *out = status->problem_files;

	for (size_t i = 0; i < FEED_PROBLEM_FILES; i++)
		if (list->noted_at[i] && monotonic_now() - list->noted_at[i] < LISTED_FOR)
			*out++ = list->files[i];
}
