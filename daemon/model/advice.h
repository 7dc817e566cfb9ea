/* What the runtimes tell doctor. A process's LABEL_ADVICE has a bit for each piece of advice. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "model/gap_reason.h"

/* Not advice: it tells the server which processes can be asked for a map. */
#define PROCESS_WRITES_MAP_IF_ASKED (1U << 30)

/* Also not advice: 8 bits with the number of the runtime that generated the process's code. */
#define ADVICE_RUNTIME_SHIFT 22

static inline uint8_t advice_runtime(uint32_t advice)
{
	return advice >> ADVICE_RUNTIME_SHIFT;
}

struct advice {
	uint32_t bit;
	const char *name;
	enum gap_reason explains; /* The advice replaces this gap reason's general remedy. */
	bool needs_gap; /* It applies only to samples with that gap reason. */
	const char *why, *fix;
};

struct runtime_advice {
	const char *name; /* NULL if no runtime is known. */
	const char *fix; /* NULL where the gap reason's own remedy serves. */
};

struct advisor {
	const struct advice *advice;
	size_t count;
	/*
	 * Finds the runtime by a marker such as "[Perl frames missing]". If `marker` is "", finds
	 * it by `bits`, the process's LABEL_ADVICE.
	 */
	struct runtime_advice (*find)(const char *marker, uint32_t bits, enum gap_reason gap);
};
