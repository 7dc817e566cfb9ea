/*
 * The sampled pages, in memory that BPF and the collector share. A page is known by its physical
 * frame, so its release is seen whatever frees it.
 */
#pragma once

#include "sample/bpf/shared.h"

#define TRACKED_BITS 14
#define TRACKED_PAGES (1 << TRACKED_BITS)

enum page_state {
	PAGE_FREE, /* Released, and the slot may be taken again. */
	PAGE_LIVE,
	PAGE_DOUBTFUL, /* Its frame was freed, but the kernel may only have migrated it. */
	PAGE_MOVED, /* Migrated, so it is now followed by its virtual address, in pagemap. */
	PAGE_EXITED,
	PAGE_KEPT,
};

struct tracked_page {
	__u64 id; /* When it was sampled, with the slot's number in the lowest bits. */
	__u64 ended_at;
	__u64 index; /* For an anonymous page, its address in pages as it was first mapped; or 0. */
	__u32 state;
	__u32 pid, tgid; /* `pid` is in the daemon's pid namespace, `tgid` in the initial one. */
	__u32 is_for_capture;
};

struct tracked_pages {
	__u32 page_shift;
	__u32 is_recording;
	__u32 next_check; /* Slots from here on may have been freed while the hooks were off. */
	__u32 changes; /* Counts the changes that the collector has to look at. */
	/* A separate array, since every free reads an entry. 0 unless the page is live. */
	__u64 frames[TRACKED_PAGES];
	struct tracked_page pages[TRACKED_PAGES];
};
