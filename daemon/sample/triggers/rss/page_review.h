/* Finds the fate of tracked pages where the hooks could not, and frees the slots of ended pages. */
#pragma once

#include <stdint.h>

#include "sample/triggers/rss/tracked_pages.h"

/* Starts zeroed. */
struct page_review {
	uint32_t changes_seen;
	bool has_unsettled;
	int64_t reviewed_at, checked_at;
};

/* It reads the page tables of processes, so it blocks. True if some pages had to be forgotten. */
bool review_pages(struct page_review *review, struct tracked_pages *tracked);
void forget_pages(struct tracked_pages *tracked, bool of_captures);
