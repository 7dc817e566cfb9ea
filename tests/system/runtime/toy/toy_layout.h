/* The objects of tests/workloads/toy.c. */
#pragma once

#include <linux/types.h>

#define TOY_PAGE 4096

/* A page of compiled code opens with one too. */
struct toy_function {
	char name[16];
	char inlined[16]; /* The function that runs inside it at any position but 0. */
	__u64 serial;
};

/* A variable of the interpreter's loop. */
struct toy_frame {
	__u64 frame_pointer, function, caller, position;
};
