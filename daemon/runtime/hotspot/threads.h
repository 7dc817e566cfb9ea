/*
 * The kernel keeps 15 bytes of a thread's name. The whole of it is in the Java heap, where objects
 * move, so a name counts only if it agrees with the kernel's.
 */
#pragma once

#include "base/records.h"
#include "model/raw_sample.h"
#include "runtime/hotspot/layout.h"

#define JAVA_THREAD_NAME_SIZE 256

struct java_thread {
	int64_t read_at;
	char kernel_name[TASK_NAME_SIZE];
	uint32_t name; /* In `names`, plus 1; or 0. */
	bool is_unlisted; /* Not in the JVM's thread list, like some of its internal threads. */
};

/* The way from a Thread object to the text of its name. */
struct name_path {
	uint16_t reference_form, name_offset, value_offset, array_form;
};

/* A zeroed table is empty and ready. */
struct java_threads {
	RECORDS(struct java_thread) by_id; /* By the kernel's id. */
	RECORDS(uint64_t) listed; /* Each JavaThread, by the id in its own pid namespace. */
	struct intern names;
	int64_t listed_at; /* When the whole list was last read. */
	int64_t second_began;
	uint32_t entries_read; /* List entries read since `second_began`. */
	struct name_path path;
	unsigned failed_searches;
};

void java_threads_deinit(struct java_threads *threads);
size_t java_threads_memory(const struct java_threads *threads);

/* False if it has to be read first. Gives NULL if the kernel's name is all there is. */
bool java_thread_find(const struct java_threads *threads, const struct raw_sample *sample,
                      const char **ret);
/* `inner_id` is the thread's id as the JVM knows it. */
void java_thread_read(struct vm_memory *vm, const struct hotspot_layout *layout,
                      struct java_threads *threads, const struct raw_sample *sample,
                      uint32_t inner_id, int64_t now);
