/*
 * What doctor should say about a process: the bits of LABEL_ADVICE, each with its cause and its
 * fix. The numbers are stored in profiles: add new ones, and never reuse or change one.
 */
#pragma once

/* clang-format off */
#define ADVICE(X) \
	X(JVM_FRAME_POINTER, 0, "jvm_no_frame_pointer", \
	  "the JVM's compiled code keeps no frame pointer, so its stacks are cut or skip methods", \
	  "start java with -XX:+PreserveFramePointer") \
	X(JVM_MAP, 1, "jvm_no_map", \
	  "the JVM has written no map, so its methods have no names", \
	  "use emberctl capture --jvm-perfmap, or set runtimes.jvm_perfmap_interval for the history") \
	X(NODE_MAP, 2, "node_no_map", \
	  "Node.js writes no map, so its JavaScript functions have no names", \
	  "start node with --perf-basic-prof, on its command line or in NODE_OPTIONS") \
	X(NODE_INTERPRETED, 3, "node_no_interpreted_frames", \
	  "Node.js shows each function that it has not compiled as its interpreter", \
	  "start node with --interpreted-frames-native-stack, on its command line or in NODE_OPTIONS") \
	X(PYTHON_VERSION, 4, "python_unknown_version", \
	  "this Python's frames cannot be read, so its stacks show the interpreter's C functions", \
	  "use a 64-bit CPython 3.11 to 3.14 with the GIL, or from 3.12 on start python with -X perf") \
	X(PYTHON_SAMPLER, 5, "python_needs_bpf", \
	  "the perf sampler cannot read Python frames, so stacks show the interpreter's C functions", \
	  "start emberd with --sampler bpf, or from 3.12 on start python with -X perf")
/* clang-format on */

enum advice {
#define X(id, bit, name, cause, fix) ADVICE_##id = 1 << (bit),
	ADVICE(X)
#undef X
};

/* Not advice: it tells the server which processes can be asked for a map. */
#define PROCESS_IS_JVM (1U << 30)
