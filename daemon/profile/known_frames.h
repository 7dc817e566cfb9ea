/*
 * A table of patterns for well-known frames. A match gives either the state of a thread that waits
 * under that frame, or whether the frame is a library's or the program's own. The build joins the
 * table from the .frames files, of which each runtime may have its own.
 */
#pragma once

#include <stdint.h>

#include "model/thread_state.h"

/* What a pattern is matched against. */
enum frame_place {
	PLACE_KERNEL, /* A kernel function. */
	PLACE_USER, /* A user function near the wait. */
	PLACE_FUTEX, /* The same, if the wait is on a futex. */
	PLACE_NAME, /* These three recognise library code: a user function, */
	PLACE_FILE, /* its source file or binary, */
	PLACE_SCHEDULER, /* and a kernel function. */
	/* A background function: however long it runs, nobody is waiting for it. */
	PLACE_BACKGROUND,
};

/* A pattern's meaning is an enum thread_state, or one of these. */
enum {
	MEANS_LIBRARY = STATE_COUNT,
	MEANS_OWN
};

#define NO_KNOWN_FRAME UINT16_MAX

/* The index of the first pattern that matches. If two frames match, the lower index wins. */
uint16_t known_frame_find(enum frame_place place, const char *text);
int known_frame_meaning(uint16_t number); /* STATE_NONE for NO_KNOWN_FRAME. */
