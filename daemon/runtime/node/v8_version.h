/* Which V8 a file holds. */
#pragma once

#include "binary/binary.h"

/* 0 unless v8_layout.h has that version, and the file's own tables agree with it. */
uint16_t v8_identify(struct binary *binary);
