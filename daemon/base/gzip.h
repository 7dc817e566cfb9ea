#pragma once

#include <stdio.h>

/* A stream that compresses into `out`, and fails if `out` does. Closing it leaves `out` open. */
FILE *gzip_open(FILE *out, int level);
