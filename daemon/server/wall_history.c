#include "server/wall_history.h"

#include <string.h>

#include "base/log.h"
#include "profile/losses.h"
#include "server/collector_link.h"

/* The collector reports an ongoing wait every 10 s, so only a stalled collector exceeds this. */
#define LONGEST_SPREAD MINUTE
/* Slices get a second longer for every this many rows in a batch, which bounds their number. */
#define ROWS_PER_STEP 4096

static int read_units(const struct option_spec *spec, const char *text, void *field,
                      struct error *error)
{
	AUTO_FREE char *copy = copy_text(text);

	for (char *name, *rest = copy; (name = strsep(&rest, ", \t"));)
		if (*name)
			TRY(option_text_list.parse(spec, name, field, error));
	return 0;
}

static void release_units(void *field)
{
	option_text_list.release(field);
}

static const struct option_type option_units = {read_units, release_units};

const struct option_group wall_options = {
	"wall",
	(const struct option_spec[]){
		{"units", .argument = "LIST", .help = "keep a wall profile of these units",
                 FIELD(option_units, wall_settings, units)},
		{"comm", .argument = "REGEX", .help = "and of processes with such a name",
                 FIELD(option_name_pattern, wall_settings, comm)},
		{"frequency", .argument = "HZ",
                 .help = "samples for each second of a thread's time", .initial = "9", .min = 1,
                 .max = EMBER_MAX_FREQUENCY, FIELD(option_integer, wall_settings, frequency)},
		{0},
	},
};

static void advance(struct server *server)
{
	const struct wall_settings *settings = &server->settings->wall;
	struct wall_history *wall = &server->wall;

	if (!wall->is_outdated)
		return;
	if (wall->state == WALL_RUNNING) {
		wall->state = WALL_STOPPING;
		collector_link_send(server->link, FEED_STOP, STREAM_WALL_HISTORY, NULL, 0);
	} else if (wall->state == WALL_OFF && server->history &&
	           (settings->units.count || settings->comm.text)) {
		struct feed_start start = {PROFILE_WALL, settings->frequency, FEED_ENDLESS};
		*wall = (struct wall_history){WALL_STARTING};
		collector_link_send(server->link, FEED_START, STREAM_WALL_HISTORY, &start,
		                    sizeof(start));
	}
}

/* It starts afresh, since the kernel remembers which threads the old settings rejected. */
void wall_history_configure(struct server *server)
{
	server->wall.is_outdated = true;
	advance(server);
}

void wall_history_take_started(struct server *server)
{
	server->wall.state = WALL_RUNNING;
	advance(server);
}

void wall_history_take_ended(struct server *server, const struct error *refusal)
{
	if (refusal)
		log_warning("[wall] has no effect: %s", refusal->message);
	server->wall.state = WALL_OFF;
	advance(server);
}

static bool is_chosen(const struct wall_settings *settings, const struct profile *batch,
                      uint32_t label_set)
{
	if (pattern_matches_process(&settings->comm, batch, profile_labels(batch, label_set)))
		return true;
	for (size_t i = 0; i < settings->units.count; i++)
		if (selector_matches(&(struct selector){.unit = settings->units.items[i]}, batch,
		                     label_set))
			return true;
	return false;
}

static void follow_coverage(struct wall_history *wall, const struct profile *batch)
{
	for (size_t i = 0; i < batch->covered.count; i++) {
		if (batch->covered.items[i].start != wall->covered.end)
			wall->covered.start = batch->covered.items[i].start;
		wall->covered.end = batch->covered.items[i].end;
	}
}

/*
 * Splits a long wait into a row per step, working back from its end. The original row keeps the
 * rest, including any time before `earliest`.
 */
static void spread_row(struct profile *batch, size_t index, int64_t earliest, int64_t step)
{
	struct row rest = batch->rows.items[index];
	int64_t start = MAX(rest.time - (int64_t)MIN(rest.weight, LONGEST_SPREAD), earliest);
	int64_t end = rest.time;

	if (start >= end)
		return;
	for (int64_t cut; (cut = (end - 1) / step * step) > start; end = cut) {
		profile_add_row(batch, (struct row){cut + (end - cut) / 2, rest.stack, rest.labels,
		                                    1, end - cut});
		rest.weight -= end - cut;
	}
	rest.time = start + (end - start) / 2;
	batch->rows.items[index] = rest;
}

/*
 * A long wait arrives as one row, dated at its end, so a range that ends during the wait would miss
 * it. That would hit every range up to now, since the query's own flush makes the row, after the
 * range has ended. So the row is spread over the time that it covers.
 */
static void spread_long_waits(const struct wall_history *wall, struct profile *batch)
{
	size_t count = batch->rows.count;
	int64_t step = howmany(count, ROWS_PER_STEP) * SECOND;

	for (size_t i = 0; i < count; i++) {
		const struct row *row = &batch->rows.items[i];
		if (row->weight > 2.0 * batch->info.period &&
		    profile_labels(batch, row->labels)->value[LABEL_PID])
			spread_row(batch, i, wall->covered.start, step);
	}
}

void wall_history_take_rows(struct server *server, struct profile *batch)
{
	const struct wall_settings *settings = &server->settings->wall;
	struct error error;
	size_t kept = 0;

	pattern_reset(&settings->comm);
	for (size_t i = 0; i < batch->rows.count; i++) {
		struct row row = batch->rows.items[i];
		/* Keep ownerless lost samples: each query decides whether they concern it. */
		if (row_is_ownerless(batch, &row) || is_chosen(settings, batch, row.labels) ||
		    pattern_check(&settings->comm, &error) < 0)
			batch->rows.items[kept++] = row;
		else
			collector_link_send(server->link, FEED_UNWANTED, STREAM_WALL_HISTORY,
			                    &row.labels, sizeof(row.labels));
	}
	batch->rows.count = kept;
	if (pattern_check(&settings->comm, &error) < 0)
		log_warning("[wall] keeps processes that it could not test: %s", error.message);
	follow_coverage(&server->wall, batch);
	spread_long_waits(&server->wall, batch);
	if (server->history)
		history_add(server->history, batch);
}
