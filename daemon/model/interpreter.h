/* Which runtime interprets a program, and the version by which its frames are read. */
#pragma once

#include <stdint.h>

struct interpreter {
	uint8_t runtime; /* Its number in ember/runtime_table.h, or 0. */
	uint8_t gap; /* enum gap_reason: why its frames cannot be read, if that is known. */
	uint16_t version; /* 0 if it is refused. */
};
