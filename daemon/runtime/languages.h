/* What is known of each language: how to recognise its code, and what doctor advises. */
#pragma once

#include "runtime/runtime.h"

/* Lists are shell patterns, separated by spaces. Any member but the name may be left out. */
struct language {
	const char *name;
	const char *files; /* A process that maps a file of such a base name runs it. */
	const char *loops; /* Native functions that run the program's own functions. */
	const char *own_loops; /* Those whose names are too common to count outside `files`. */
	const char *entries; /* Exported functions that lead to a loop, which may be stripped. */
	/* Why such a frame is not one of the program's. Without a reader, all of `files` counts. */
	enum gap_reason gap;
	const char *frames_fix; /* How to see the program's functions all the same. */
	const char *map_fix; /* How to get a perf map. Set for each that generates code. */
	const char *frame_pointer_fix;
	const struct runtime *runtime; /* Its reader. */
};

/* Numbers are stored in profiles, so new languages go at the end. Number 0 is none. */
extern const struct language languages[];
extern const size_t language_count;

/* The number of the language that a mapped file belongs to. */
uint8_t language_owning(const char *path);

/* What a frame says about the stack that it is in. A later one is surer. */
enum language_sign {
	SIGN_NONE,
	SIGN_FILE,
	SIGN_ENTRY,
	SIGN_LOOP,
};

struct language_frame {
	uint8_t language : 6;
	uint8_t sign : 2;
};

struct language_frame language_of_frame(const char *function, const char *path);

/* A runtime_advisor. */
struct runtime_advice language_advice(const char *marker, uint32_t advice, enum gap_reason gap);
