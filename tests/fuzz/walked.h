/* For the targets whose input is a process's memory, which is read from one excerpt. */
#pragma once

#include "fuzz.h"
#include "runtime/snapshot.h"

#define BASE 0x10000

/* The caller frees it. */
struct buffer as_excerpt(struct cursor input);
/* Walks it as BPF would. True if one of the first frames has a name and a line. */
bool walk_input(uint8_t runtime, const void *build, size_t size, uint64_t thread_pointer,
                struct cursor input);

static inline void put_word(uint8_t *bytes, size_t offset, uint64_t word)
{
	memcpy(bytes + offset, &word, sizeof(word));
}
