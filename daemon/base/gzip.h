#pragma once

#include <stdio.h>

/* A stream that compresses into `out`, and fails once that does. Closing it leaves `out` open. */
FILE *gzip_open(FILE *out, int level);
