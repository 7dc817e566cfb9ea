#include "as_arm64.h"

#include "binary/arm64_trace.c" /* NOLINT(bugprone-suspicious-include) */
