/*
 * What doctor should say about a process: the bits of LABEL_ADVICE, each with its cause and its
 * fix. The numbers are stored in profiles: add new ones, and never reuse or change one.
 */
#pragma once

#include "model/advice.h"

/*
 * X(id, its bit in a label set's advice, then the members of struct advice in model/advice.h).
 * Profiles store the bits, so they never change.
 */
/* clang-format off */
#define ADVICE(X) \
	X(JVM_FRAME_POINTER, 0, "jvm_no_frame_pointer", GAP_JIT_NO_FRAME_POINTER, false, \
	  "This JVM's compiled code keeps no frame pointer, so stacks are cut or skip methods.", \
	  "Start java with -XX:+PreserveFramePointer.") \
	X(JVM_MAP, 1, "jvm_no_map", GAP_JIT_NO_MAP, true, \
	  "This JVM has written no map, so its methods have no names.", \
	  "Use emberctl capture --jvm-perfmap. For the history, set jvm_perfmap_interval = 1m " \
	  "under [runtimes] in the config.") \
	X(JVM_VERSION, 10, "jvm_unknown_version", GAP_JIT_NO_MAP, true, \
	  "This JVM is not a 64-bit HotSpot 8 to 27, or its memory cannot be read, so its " \
	  "methods are known only from a map.", \
	  "Use such a JVM, and run emberd with CAP_SYS_PTRACE.") \
	X(NODE_MAP, 2, "node_no_map", GAP_JIT_NO_MAP, false, \
	  "Ember reads the usual builds of Node.js 18, 20, 22, 24 and 26. This is another, and " \
	  "writes no map, so its JavaScript functions have no names.", \
	  "Start node with --perf-basic-prof, on its command line or in NODE_OPTIONS.") \
	X(NODE_INTERPRETED, 3, "node_no_interpreted_frames", GAP_RUNTIME_VERSION, false, \
	  "This Node.js is known only by its map, which shows each function that has not been " \
	  "compiled yet as the interpreter.", \
	  "Start node with --interpreted-frames-native-stack, on its command line or in " \
	  "NODE_OPTIONS.") \
	X(PYTHON_VERSION, 4, "python_unknown_version", GAP_RUNTIME_VERSION, true, \
	  "The frames of this version of Python cannot be read, so its stacks show only the " \
	  "interpreter's C functions.", \
	  "Use a 64-bit release of CPython 3.9 to 3.15, or start a later one with -X perf.") \
	X(PYTHON_SAMPLER, 5, "python_needs_bpf", GAP_RUNTIME_SAMPLER, true, \
	  "The perf sampler cannot read Python frames, so stacks show only the interpreter's C " \
	  "functions.", \
	  "Start emberd with --sampler bpf, or start Python 3.12 or later with -X perf.")
/* clang-format on */

enum {
#define X(id, bit, ...) ADVICE_##id = 1 << (bit),
	ADVICE(X)
#undef X
};

extern const struct advisor runtime_advisor;
