/*
 * One table says what well-known frames mean for a wait: the state that a thread is in under them,
 * or that they are a library's and not the program's own. It is joined from the .frames files, of
 * which a runtime has its own.
 */
#pragma once

#include <stdint.h>

#include "model/thread_state.h"

/* Where a row's patterns are tried. */
enum frame_place {
	PLACE_KERNEL, /* A kernel function. */
	PLACE_USER, /* A user function near the wait. */
	PLACE_FUTEX, /* The same, if the wait is on a futex. */
	PLACE_NAME, /* These three tell libraries: a user function, */
	PLACE_FILE, /* its source file or binary, */
	PLACE_SCHEDULER, /* and a kernel function. */
	PLACE_BACKGROUND, /* A function under which a thread keeps nobody waiting, however long it
	                     runs. */
};

/* Besides each enum thread_state. */
enum {
	MEANS_LIBRARY = STATE_COUNT,
	MEANS_OWN
};

#define NO_KNOWN_FRAME UINT16_MAX

/* The number of the first pattern that fits. Of two frames, that with the lower number wins. */
uint16_t known_frame_find(enum frame_place place, const char *text);
int known_frame_meaning(uint16_t number); /* STATE_NONE for NO_KNOWN_FRAME. */
