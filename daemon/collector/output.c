#include "collector/output.h"

#include "collector/generated.h"
#include "collector/recorder/growth.h"
#include "collector/recorder/long_runs.h"
#include "model/budget.h"

/* Past this the server has stalled, so rows stay in the streams, within the dictionary's budget. */
#define MAX_BACKLOG budget_limit(SHARE_LINK_BACKLOG, 16 * MIB)

void output_send_stream(struct collector *collector, int index)
{
	struct stack_table *stacks = &collector->stacks;
	size_t begun = link_begin(&collector->link, FEED_ROWS, index, 0);

	stream_move_rows(&collector->streams.all[index], stacks->profile);
	profile_encode_additions(stacks->profile, &stacks->sent, &collector->link.out);
	link_end(&collector->link, begun);
}

void output_send_streams(struct collector *collector, bool with_history)
{
	if (generated_announce_names(collector))
		output_send_stream(collector, STREAM_HISTORY);
	for (int index = with_history ? 0 : 1; index < STREAM_COUNT; index++) {
		struct stream *stream = &collector->streams.all[index];
		if (index >= STREAM_WALL_HISTORY && !with_history && !stream->is_stopping)
			continue;
		live_allocations_settle(&stream->live, collector->stacks.profile,
		                        collector->sampler, index);
		if (stream->rows.count || stream->totals.count || stream->covered.count ||
		    stream->notes.count)
			output_send_stream(collector, index);
	}
	if (with_history) {
		/* All rows have been sent, so none refers to the attributes. */
		buffer_deinit(&collector->stacks.profile->attributes);
		collector->stacks.has_new_container = false;
	}
	generated_send_names(collector);
}

void output_send_rows(struct collector *collector, bool with_history)
{
	if (link_backlog(&collector->link) <= MAX_BACKLOG)
		output_send_streams(collector, with_history);
}

void output_relieve_memory(struct collector *collector)
{
	size_t budget = collector_dictionary_budget(collector);
	bool is_full = stack_table_memory(&collector->stacks) > budget;

	if (link_backlog(&collector->link) > MAX_BACKLOG)
		return;
	if (is_full) {
		growth_settle(collector);
		long_runs_report(collector, true);
		collector->recorder.runs.open.count = 0;
	}
	if (is_full ||
	    streams_memory(&collector->streams) + collector->stacks.profile->attributes.size >
	            budget / 8)
		output_send_streams(collector, true);
	if (is_full) {
		stack_table_reset(&collector->stacks);
		link_send(&collector->link, FEED_RESET, 0, 0, NULL, 0);
	}
}
