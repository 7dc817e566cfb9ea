/* Snapshots outside the kernel: reading one that BPF sent, and taking one of a blocked thread. */
#pragma once

#include "model/raw_sample.h"
#include "runtime/runtime.h"

struct snapshot {
	struct snapshot_head head;
	const struct frame_token *tokens;
	struct cursor excerpts;
};

/* False if the sample has none. */
bool snapshot_read(const struct raw_sample *sample, struct snapshot *ret);
/* Likewise, but also false unless the snapshot's tokens are interpreted frames. */
bool snapshot_of(const struct raw_sample *sample, struct snapshot *ret);

/* Until walk_end(), the walk steps that run on this thread read from `memory`. */
struct walk_state *walk_begin(const struct interpreter_layout *layout, uint64_t bias,
                              const struct process_memory *memory);
void walk_end(struct walk_state **walk);
#define AUTO_WALK __attribute__((cleanup(walk_end)))

/* Appends a snapshot like BPF's but without excerpts; or nothing, if there is no frame. */
void snapshot_walk(const struct interpreter_layout *layout, uint64_t bias,
                   const struct process_memory *memory, uint64_t thread_pointer,
                   struct buffer *out);
/* Whether a thread that was read from outside has not run since. Blocks. */
bool sample_is_still_asleep(const struct raw_sample *sample);
/* Walks a sleeping thread, which BPF cannot. Appends nothing if it has run since. Blocks. */
void snapshot_walk_asleep(const struct interpreter_layout *layout, uint64_t bias,
                          const struct raw_sample *sample, struct buffer *out);
