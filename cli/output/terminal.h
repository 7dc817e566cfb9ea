/* Full-screen mode with unbuffered keys. The terminal is restored on exit or a fatal signal. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Keys below 256 are the bytes that were typed. */
enum key {
	KEY_ENTER = '\n',
	KEY_ESCAPE = 0x1b,
	KEY_BACKSPACE = 0x7f,
	KEY_NONE = 256, /* The wait ran out, or the screen needs drawing again. */
	KEY_CLOSED,
	KEY_UP,
	KEY_DOWN,
	KEY_PAGE_UP,
	KEY_PAGE_DOWN,
};

struct terminal_size {
	size_t rows, columns;
};

/* stdin and stdout must be a terminal. */
void terminal_enter(void);
void terminal_leave(void);
struct terminal_size terminal_size(void);
/* A negative timeout waits for ever. */
int terminal_read_key(int64_t timeout);
