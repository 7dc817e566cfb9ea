#include "collector/moved.h"

#include <fcntl.h>

#include "base/clock.h"
#include "process/moved_code.h"

/* The longest time expected between the mmap of a copy of code and its mremap. */
#define LONGEST_MOVE SECOND
#define FIRST_SEARCH_PAUSE (5 * MILLISECOND)
#define MAX_SEARCHES 10
#define MAX_ASKED 4

static void seek_moves(struct collector *collector, struct resolver_input *input,
                       const struct pending_lookup *pending)
{
	struct process *process = input->process;
	int64_t started = monotonic_now();
	struct maps_listing listing;

	if (read_maps_listing(collector, input, &listing))
		maps_listing_find_moves(&listing, &collector->processes, process);
	maps_listing_deinit(&listing);
	process->moves.sought_at = started;
	process->moves.searches++;
}

struct pending_lookup moves_lookup(struct resolver_input *input)
{
	struct process *process = input->process;
	int64_t sought_at = process->moves.sought_at;

	if (input->sample.time < process->moves.found_at && input->space != process->space) {
		space_release(input->space);
		input->space = space_share(process->space);
	}
	if (!process->moves.suspected_at || process->moves.searches >= MAX_SEARCHES ||
	    sought_at > MIN(process->moves.suspected_at + LONGEST_MOVE, input->sample.time) ||
	    monotonic_now() < sought_at + (FIRST_SEARCH_PAUSE << process->moves.searches))
		return (struct pending_lookup){0};
	return (struct pending_lookup){seek_moves, &process->is_busy};
}

void moves_stop_seeking(struct process *process)
{
	process->moves.searches = MAX_SEARCHES;
}

/* Whether the process still has the sampled mapping at `at`. */
static bool still_has(const struct process *process, const struct moved_code *moved,
                      struct proc_addr at)
{
	const struct mapping *now = space_find(process->space, at);

	return !process->is_gone && now && now->moved == moved;
}

/* Whose memory to read: the sampled thread, then the oldest processes that share the mapping. */
static size_t find_holders(const struct processes *table, const struct resolver_input *input,
                           const struct moved_code *moved, struct proc_addr at,
                           uint32_t ret[MAX_ASKED])
{
	size_t count = 0;

	if (still_has(input->process, moved, at))
		ret[count++] = input->sample.tid;
	for (const struct process *each = table->by_pid; each && count < MAX_ASKED;
	     each = each->hh.next)
		if (!each->leader_exited && still_has(each, moved, at))
			ret[count++] = each->pid;
	return count;
}

struct compare_job {
	struct mapping mapping;
	struct proc_addr at;
	int fd;
	uint32_t ids[MAX_ASKED];
	size_t count;
	struct compared_range range;
	bool is_compared;
};

static void run_compare_job(void *context)
{
	struct compare_job *job = context;

	for (size_t i = 0; i < job->count && job->fd >= 0 && !job->is_compared; i++)
		job->is_compared = moved_code_compare(job->fd, &job->mapping, job->ids[i], job->at,
		                                      &job->range);
	close_scoped(&job->fd);
}

static void compare(struct collector *collector, struct resolver_input *input,
                    const struct pending_lookup *pending)
{
	struct mapping mapping = *(space_find(input->space, pending->at)
	                                   ?: space_find(input->process->space, pending->at));
	struct moved_code *moved = mapping.moved;
	int fd = fcntl(binary_fd(pending->mapping.file->image->binary), F_DUPFD_CLOEXEC, 0);
	struct compare_job job = {mapping, pending->at, fd};
	int64_t started = monotonic_now();

	job.count = find_holders(&collector->processes, input, moved, pending->at, job.ids);
	moved->references++;
	pool_run_unlocked(collector->pool, run_compare_job, &job);
	if (job.is_compared)
		moved_code_add(moved, &job.range);
	else
		moved->unreadable_at = started;
	moved_code_release(moved);
	/* So that the program's next processes wake the collector while they can still be read. */
	if (input->sample.program)
		sampler_expect_generated_code(collector->sampler, input->sample.program);
}

struct pending_lookup comparison_lookup(const struct mapping *mapping, struct proc_addr at)
{
	const struct mapping *anchor = &mapping->moved->anchor;

	return (struct pending_lookup){compare, &anchor->file->is_busy, .mapping = *anchor,
	                               .at = at};
}
