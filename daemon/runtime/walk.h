/*
 * What a runtime's NAME.bpf.h is written with. BPF runs that walk for the running thread, and the
 * collector for one that is asleep. The file defines two functions:
 *
 *   WALK_STEP int ember_NAME_walk(void)     adds the tokens; 0 if the thread is in no such frame
 *   int ember_NAME_describe(__u64 address)  in BPF only: adds excerpts; 0 if they did not fit
 *
 * Each WALK_STEP is verified once and alone. It must begin with walk_of(), and return at once if
 * that gives NULL: this is how the object loads without a runtime that the verifier refuses.
 */
#pragma once

#ifdef __bpf__
#include "sample/bpf/walk_state.h"

#define WALK_STEP __noinline
#define read_walked(to, size, address) (bpf_probe_read_user(to, size, (void *)(address)) == 0)
#else
#include <stddef.h>

#include "sample/bpf/snapshot_shared.h"

#define WALK_STEP static inline
#define PAGE 4096
#define barrier_var(variable) (void)(variable)
struct walk_state *walk_of(int runtime);
bool read_walked(void *to, size_t size, __u64 address); /* Clears `to` if it fails. */
#endif

#define READ_USER(place, address) read_walked(&(place), sizeof(place), address)

SHARED_FUNCTION void add_token(struct walk_state *walk, __u64 address, __u32 fingerprint,
                               __s32 position)
{
	struct frame_token *token = snapshot_body_at(walk, walk->head.count++ * sizeof(*token));

	*token = (struct frame_token){address, fingerprint, position};
	walk->head.size += sizeof(*token);
}
