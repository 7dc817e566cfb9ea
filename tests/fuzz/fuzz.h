/* Each fuzz_NAME.c is one target. FUZZ_TARGET in the environment picks the one that runs. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/memory.h"
#include "landmarks.h"

struct fuzz_target {
	const char *name;
	/* Whether the parser took the input. It must take every seed, or the target tests little.
	 */
	bool (*run)(struct cursor input);
	void (*add_seeds)(void); /* Called once, before anything else. */
	const char *landmarks[MAX_LANDMARKS]; /* Functions that made-up inputs must reach too. */
};

void offer_target(const struct fuzz_target *target);

#define FUZZ_TARGET(name, ...)                                                                   \
	__attribute__((constructor)) static void offer(void)                                     \
	{                                                                                        \
		static const struct fuzz_target target = {#name, run, add_seeds, {__VA_ARGS__}}; \
		offer_target(&target);                                                           \
	}

/* Starts the definition of a function that takes the place of `name` in every target. */
#define STAND_IN(type, name, ...)        \
	type __real_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)

_Noreturn void broken_property(const char *file, int line, const char *condition);
#define EXPECT(condition) ((condition) ? (void)0 : broken_property(__FILE__, __LINE__, #condition))

void add_seed(const void *bytes, size_t size);
void add_text_seed(const char *text);
void add_sample_seed(const char *name); /* One of the binaries that fuzz.mk builds. */

/* The input up to its first NUL, in a block of just that size. */
char *input_text(struct cursor input);
/* A new file in memory that holds the input. */
int input_file(struct cursor input);
char *path_of_descriptor(int fd);
/* Reads every byte, so that ASan checks that they are there. */
void touch(const void *bytes, size_t size);

static inline struct cursor cursor_of(const struct buffer *buffer)
{
	return cursor_over(buffer->data, buffer->size);
}
