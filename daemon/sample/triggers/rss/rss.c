/* Memory that has become resident and still is, by sampling pages as the kernel hands them out. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "sample/embedded.h"
#include "sample/triggers/hook_budget.h"
#include "sample/triggers/rss/page_review.h"

EMBED_BPF(rss);

#define NEEDS "Linux 5.18 or later"
/* The hooks' budget on each CPU. Pages that the kernel allocates for itself count too. */
#define PAGES_PER_SECOND 1500
#define PAGE_BURST 60000
/* A host that passes its recent peak by this much is in trouble, or soon will be. */
#define NOTABLE_GROWTH (32LL << 20)
#define PEAK_MEMORY (10 * MINUTE)

/* A capture may start or stop while the recorder reviews, so each takes the lock. */
struct rss {
	pthread_mutex_t lock;
	struct tracked_pages *tracked;
	struct bpf_link *taken, *freed; /* NULL while detached for being over budget. */
	struct hook_budget budget;
	struct page_review pages;
	int64_t peak, peak_at; /* Of the host's anonymous memory. */
};

static int prepare(struct trigger *trigger, struct error *error)
{
	struct rss *rss = trigger->state;

	*rss = (struct rss){PTHREAD_MUTEX_INITIALIZER,
	                    .budget = {STREAM_GROWTH, PAGES_PER_SECOND, PAGE_BURST}};
	bpf_program__set_autoattach(trigger_program(trigger, "ember_page_taken"), false);
	bpf_program__set_autoattach(trigger_program(trigger, "ember_page_freed"), false);
	return 0;
}

static void detach(struct rss *rss)
{
	bpf_link__destroy(TAKE(rss->taken));
	bpf_link__destroy(TAKE(rss->freed));
}

static bool attach(struct trigger *trigger)
{
	struct rss *rss = trigger->state;

	if (rss->taken)
		return true;
	rss->tracked->next_check = 0;
	rss->freed = bpf_program__attach(trigger_program(trigger, "ember_page_freed"));
	rss->taken = rss->freed ? bpf_program__attach(trigger_program(trigger, "ember_page_taken"))
	                        : NULL;
	if (!rss->taken)
		detach(rss);
	return rss->taken;
}

static void stop(struct trigger *trigger, int stream)
{
	struct rss *rss = trigger->state;
	uint32_t others = trigger->streams & ~(1U << stream);

	pthread_mutex_lock(&rss->lock);
	rss->tracked->is_recording = others >> STREAM_GROWTH & 1;
	if (stream == STREAM_GROWTH || !(others & CAPTURE_STREAMS))
		forget_pages(rss->tracked, stream != STREAM_GROWTH);
	pthread_mutex_unlock(&rss->lock);
	if (others)
		return;
	detach(rss);
	munmap(TAKE(rss->tracked), sizeof(struct tracked_pages));
}

static int start(struct trigger *trigger, int stream, const struct stream_request *request,
                 struct error *error)
{
	struct rss *rss = trigger->state;
	void *tracked = rss->tracked
	                        ?: mmap(NULL, sizeof(*rss->tracked), PROT_READ | PROT_WRITE,
	                                MAP_SHARED, trigger_map_fd(trigger, "tracked_map"), 0);

	if (tracked == MAP_FAILED)
		return fail(error, -ENOMEM,
		            "cannot map the table of pages (%s): raise the limit on memory",
		            strerror(errno));
	pthread_mutex_lock(&rss->lock);
	rss->tracked = tracked;
	rss->tracked->page_shift = __builtin_ctz(getpagesize());
	rss->tracked->is_recording |= stream == STREAM_GROWTH;
	bool is_attached = attach(trigger);
	pthread_mutex_unlock(&rss->lock);
	if (is_attached)
		return 0;
	stop(trigger, stream);
	return fail(error, -ENOTSUP, "the kernel's pages cannot be traced: it needs " NEEDS);
}

static void flush(struct trigger *trigger, int stream, const struct trigger_sink *sink)
{
	struct rss *rss = trigger->state;

	pthread_mutex_lock(&rss->lock);
	review_pages(&rss->pages, rss->tracked);
	pthread_mutex_unlock(&rss->lock);
	sink->catch_up(sink->context);
}

static bool is_growing(struct rss *rss)
{
	int64_t bytes = (int64_t)read_host_figure("/proc/meminfo", "\nAnonPages:") * KIB;
	bool has_grown = bytes >= rss->peak + NOTABLE_GROWTH;

	if (has_grown || monotonic_now() > rss->peak_at + PEAK_MEMORY) {
		rss->peak = bytes;
		rss->peak_at = monotonic_now();
	}
	return has_grown;
}

static void review(struct trigger *trigger, struct review *review, const struct trigger_sink *sink)
{
	struct rss *rss = trigger->state;

	pthread_mutex_lock(&rss->lock);
	bool was_off = !rss->taken;
	bool is_captured = trigger->streams & CAPTURE_STREAMS;
	hook_budget_update(&rss->budget, trigger);
	if (hook_budget_allows(&rss->budget, is_growing(rss)) || is_captured)
		attach(trigger);
	else
		detach(rss);
	/* Do not let a capture's cost use up the recorder's budget. */
	if (is_captured)
		rss->budget.spent = MIN(rss->budget.spent, rss->budget.burst / 2);
	review->is_backed_off = !rss->taken;
	bool has_forgotten = review_pages(&rss->pages, rss->tracked);
	pthread_mutex_unlock(&rss->lock);
	if (was_off)
		sink->note(sink->context,
		           "the host used pages too fast for all to be watched, so growth is "
		           "missing for part of this time: timeline --type rss has the whole");
	if (has_forgotten)
		sink->note(sink->context, "too many pages were being followed, so the oldest count "
		                          "as resident even if they were released");
	review->due = monotonic_now() + REVIEW_PAUSE;
}

static bool amend(struct raw_sample *sample)
{
	sample->allocation_id = sample->detail[0];
	sample->kernel_depth = 0;
	return true;
}

static struct fate fate(const struct trigger *trigger, uint64_t allocation_id, bool is_final)
{
	const struct rss *rss = trigger->state;
	const volatile struct tracked_page *page =
		&rss->tracked->pages[allocation_id % TRACKED_PAGES];
	uint32_t state = page->state;
	int64_t ended_at = (int64_t)page->ended_at;

	if (page->id != allocation_id)
		return (struct fate){FATE_RELEASED};
	if (state == PAGE_FREE || state == PAGE_EXITED)
		return (struct fate){state == PAGE_FREE ? FATE_RELEASED : FATE_EXITED, ended_at};
	return (struct fate){state == PAGE_KEPT ? FATE_KEPT : FATE_LIVE};
}

const struct trigger_kind rss_trigger = {
	rss_bpf,          rss_bpf_end,        NEEDS,          sizeof(struct rss),
	.period = 1,      .prepare = prepare, .start = start, .flush = flush,
	.review = review, .stop = stop,       .amend = amend, .fate = fate,
};
