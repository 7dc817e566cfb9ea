/*
 * Choosing recorded waits by their state and their length. Rows are sums, so a wait's length is
 * kept as a label. The label is its class: a bucket that starts at 1ms, 2ms, 5ms, 10ms and so on.
 */
#pragma once

#include "base/units.h"
#include "model/thread_state.h"
#include "profile/profile.h"

#define ALL_STATES ((1U << STATE_COUNT) - (1U << STATE_USER))

uint8_t block_class(int64_t length); /* 0 for a length of 0, which is an unknown one. */
struct short_text block_label(uint8_t class); /* "50ms..100ms"; empty for 0. */
int64_t block_least_length(const char *label); /* 0 if it is no such label. */

/* Zeroed, it keeps everything. */
struct wait_selector {
	int64_t min_block, max_block;
	uint32_t unwanted_states; /* Bits, by enum thread_state. */
	bool has_states; /* --state was given. */
};

/* Sets the bits of the states that a list such as "disk,lock" or "!idle" leaves out. */
extern const struct option_type option_states;
/* --state, --min-block and --max-block, for a struct wait_selector. */
extern const struct option_group wait_selector_options;

enum thread_state labels_state(const struct profile *profile, const struct labels *labels);
/* The labels that it tests, as bits by enum label. */
uint32_t wait_selector_labels(const struct wait_selector *selector);
/* -EINVAL if the selector is set for a type of profile that has no waits, or can match no wait. */
int wait_selector_check(const struct wait_selector *selector, enum profile_type type,
                        struct error *error);
/* Drops the rows that do not match, but not lost samples. Adds a note if a limit was rounded. */
void profile_select_waits(struct profile *profile, const struct wait_selector *selector);
/* Adds a note if sampling makes the shares of waits uncertain. Each row must be one sample. */
void profile_note_sampling_error(struct profile *profile);
