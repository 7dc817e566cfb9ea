/*
 * The memory of a small JVM 25, with its tables. It has the class app/Cart, whose method `total` is
 * compiled with `price` inlined, an interpreter of one codelet, and a thread with a long name.
 */
#pragma once

#include "base/buffer.h"
#include "runtime/hotspot/reader.h"

#define MADE_JVM 0x100000
#define MADE_THREAD_ID 77
#define MADE_THREAD_NAME "a-name-of-more-than-15-bytes"

/* Where things lie in it. */
enum {
	MADE_VERSION = 0x10,
	MADE_UNLOADED_CLASSES = 0x178,
	MADE_CLASS_NAME = 0x208,
	MADE_CLASS = 0x280,
	MADE_TOTAL = 0x300,
	MADE_BYTECODES = 0x320,
	MADE_INTERPRETER = 0x3e0,
	MADE_BLOCK = 0x600,
	MADE_COMPILE_ID = MADE_BLOCK + 0x58,
	MADE_CODE = MADE_BLOCK + 0x80,
	MADE_RETURN = MADE_CODE + 16, /* From the call in `price`, on line 21. */
	MADE_TABLES = 0x800,
	MADE_JVM_SIZE = 0x3000,
};

#define MADE_FRAME_SIZE 48

/* Fills an empty buffer with an excerpt for struct process_memory, and returns the memory in it. */
uint8_t *made_jvm(struct buffer *excerpt);
symbol_finder made_jvm_symbol;
