/*
 * The memory of a small JVM 25, with its tables. It has the class app/Cart, whose method `total` is
 * compiled with `price` inlined, an interpreter of one codelet, and a thread with a long name.
 */
#pragma once

#include "base/buffer.h"
#include "runtime/hotspot/reader.h"

#define FAKE_JVM 0x100000
#define FAKE_THREAD_ID 77
#define FAKE_THREAD_NAME "a-name-of-more-than-15-bytes"

/* Where things lie in it. */
enum {
	FAKE_VERSION = 0x10,
	FAKE_THREAD_LIST = 0xe0,
	FAKE_LISTED_ID = 0x118,
	FAKE_UNLOADED_CLASSES = 0x178,
	FAKE_CLASS_NAME = 0x208,
	FAKE_CLASS = 0x280,
	FAKE_TOTAL = 0x300,
	FAKE_CODE_SIZE = FAKE_TOTAL + 26,
	FAKE_NAME_INDEX = FAKE_TOTAL + 28,
	FAKE_BYTECODES = 0x320,
	FAKE_INTERPRETER = 0x3e0,
	FAKE_THREAD_TEXT = 0x4d0,
	FAKE_BLOCK = 0x600,
	FAKE_COMPILE_ID = FAKE_BLOCK + 0x58,
	FAKE_CODE = FAKE_BLOCK + 0x80,
	FAKE_RETURN = FAKE_CODE + 16, /* From the call in `price`, on line 21. */
	FAKE_TABLES = 0x800,
	FAKE_JVM_SIZE = 0x3000,
};

#define FAKE_FRAME_SIZE 48

/* Fills an empty buffer with an excerpt for struct process_memory, and returns the memory in it. */
uint8_t *fake_jvm(struct buffer *excerpt);
symbol_finder fake_jvm_symbol;
