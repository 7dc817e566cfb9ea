/*
 * The sampled pages, in memory that BPF and the collector share. A page is known by its physical
 * frame, so its release is seen whatever frees it. This compiles on either side.
 */
#pragma once

#include "sample/bpf/shared.h"

#define TRACKED_BITS 14
#define TRACKED_PAGES (1 << TRACKED_BITS)

enum page_state {
	PAGE_FREE, /* Released, and the slot may be taken again. */
	PAGE_LIVE,
	PAGE_DOUBTFUL, /* Its frame was freed by another: the kernel may only have moved it. */
	PAGE_MOVED, /* It did, so from now on only its address tells. */
	PAGE_EXITED,
	PAGE_KEPT,
};

struct tracked_page {
	__u64 id; /* When it was sampled, with the slot's number in the lowest bits. */
	__u64 ended_at;
	__u64 index; /* For an anonymous page, its address in pages as it was first mapped; or 0. */
	__u32 state;
	__u32 pid, tgid; /* The second is the kernel's own number. */
	__u32 is_for_capture;
};

struct tracked_pages {
	__u32 page_shift;
	__u32 is_recording;
	__u32 next_check; /* Slots from here on may have been freed while the hooks were off. */
	__u32 changes; /* Rises with each that the collector has to look at. */
	__u64 frames[TRACKED_PAGES]; /* Apart, since every free reads one. 0 unless it is live. */
	struct tracked_page pages[TRACKED_PAGES];
};
