#include "sample/triggers/rss/page_review.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

#include "base/clock.h"
#include "base/memory.h"

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
/* How long an ended page keeps its slot: long enough for a parked sample to look up its fate. */
#define KEPT_AFTER_END (10 * SECOND)
#define CHECK_PAUSE (30 * SECOND)
/* With more slots in use, a sample too often has to wait for a free one. */
#define MOST_IN_USE (TRACKED_PAGES * 3 / 4)

static void end(struct tracked_pages *tracked, struct tracked_page *page, uint32_t from,
                enum page_state state)
{
	if (!__sync_bool_compare_and_swap(&page->state, from, PAGE_KEPT))
		return;
	tracked->frames[page - tracked->pages] = 0;
	if (from != PAGE_DOUBTFUL)
		page->ended_at = monotonic_now();
	__atomic_store_n(&page->state, state, __ATOMIC_RELEASE);
}

static int by_process(const void *left, const void *right)
{
	return COMPARE((*(struct tracked_page *const *)left)->pid,
	               (*(struct tracked_page *const *)right)->pid);
}

/* Checks the tracked pages of one process. A shared page may outlive the process. */
static void check_process(struct tracked_pages *tracked, struct tracked_page **pages, size_t count)
{
	bool has_ended = kill((pid_t)pages[0]->pid, 0) < 0 && errno == ESRCH;
	AUTO_FREE char *path = format_text("/proc/%u/pagemap", pages[0]->pid);
	AUTO_CLOSE int fd = -1;

	for (size_t i = 0; i < count; i++) {
		uint32_t state = pages[i]->state;
		uint64_t entry = 0;
		if (!has_ended && (state == PAGE_DOUBTFUL || state == PAGE_MOVED)) {
			fd = fd >= 0 ? fd : open(path, O_RDONLY | O_CLOEXEC);
			/* A process without memory has nothing to read. */
			has_ended = fd < 0 ? errno == ESRCH
			                   : pread(fd, &entry, sizeof(entry),
			                           (off_t)(pages[i]->index * sizeof(entry))) == 0;
			if (!has_ended)
				end(tracked, pages[i], state,
				    entry & PAGEMAP_PRESENT ? PAGE_MOVED : PAGE_FREE);
		}
		if (has_ended && state >= PAGE_LIVE && state <= PAGE_MOVED)
			end(tracked, pages[i], state, PAGE_EXITED);
	}
}

static int by_age(const void *left, const void *right)
{
	return COMPARE((*(struct tracked_page *const *)left)->id,
	               (*(struct tracked_page *const *)right)->id);
}

/* Frees slots by no longer tracking the oldest pages, which are the likeliest to stay resident. */
static void give_up_oldest(struct tracked_pages *tracked, struct tracked_page **pages, size_t count)
{
	sort_array(pages, count, sizeof(*pages), by_age);
	for (size_t i = 0; i + TRACKED_PAGES / 2 < count; i++) {
		uint32_t state = pages[i]->state;
		if (!pages[i]->is_for_capture && (state == PAGE_LIVE || state == PAGE_MOVED))
			end(tracked, pages[i], state, PAGE_KEPT);
	}
}

bool review_pages(struct page_review *review, struct tracked_pages *tracked)
{
	int64_t now = monotonic_now();
	bool checks_all = now - review->checked_at >= CHECK_PAUSE;
	size_t count = 0, doubtful = 0;

	if (!checks_all && !review->has_unsettled && review->changes_seen == tracked->changes)
		return false;
	/*
	 * The recorder has seen the pages that ended before the last review, so their slots can be
	 * freed.
	 */
	uint64_t served = MIN(review->reviewed_at, now - KEPT_AFTER_END);
	AUTO_FREE struct tracked_page **pages = reallocate(NULL, TRACKED_PAGES, sizeof(*pages));
	*review = (struct page_review){tracked->changes, false, now,
	                               checks_all ? now : review->checked_at};
	for (struct tracked_page *page = tracked->pages; page < tracked->pages + TRACKED_PAGES;
	     page++) {
		uint32_t state = page->state;
		if (state >= PAGE_EXITED && !page->is_for_capture && page->ended_at < served)
			page->state = PAGE_FREE;
		review->has_unsettled |= state >= PAGE_EXITED || state == PAGE_DOUBTFUL;
		if (state == PAGE_FREE || state >= PAGE_EXITED)
			continue;
		pages[count++] = page;
		if (state == PAGE_DOUBTFUL || checks_all) {
			pages[count - 1] = pages[doubtful];
			pages[doubtful++] = page;
		}
	}
	sort_array(pages, doubtful, sizeof(*pages), by_process);
	for (size_t first = 0, after = 0; first < doubtful; first = after) {
		while (after < doubtful &&
		       (after == first || pages[after]->pid == pages[first]->pid))
			after++;
		check_process(tracked, pages + first, after - first);
	}
	if (count > MOST_IN_USE)
		give_up_oldest(tracked, pages, count);
	return count > MOST_IN_USE;
}

void forget_pages(struct tracked_pages *tracked, bool of_captures)
{
	for (struct tracked_page *page = tracked->pages; page < tracked->pages + TRACKED_PAGES;
	     page++)
		if (page->state != PAGE_FREE && page->is_for_capture == of_captures)
			end(tracked, page, page->state, PAGE_FREE);
}
