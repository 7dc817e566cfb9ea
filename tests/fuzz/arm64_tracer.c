#include "as_arm64.h"

#include "binary/code/arm64_trace.c" /* NOLINT(bugprone-suspicious-include) */
