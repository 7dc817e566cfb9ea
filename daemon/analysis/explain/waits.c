/* Finds programs that waited longer: blocked, in the run queue, or under a CPU limit. */
#include <math.h>

#include "analysis/explain/culprit.h"
#include "analysis/explain/inquiry.h"

/* The least rise to report, in threads that wait full time: without a selector, and with one. */
#define LEAST_RISE 0.25
#define LEAST_SELECTED_RISE 0.1
/* If a program's total has not grown, one function's waits must grow by this factor. */
#define LEAST_SHIFT_FACTOR 5

static const struct {
	const char *words;
	double weight;
} states[STATE_COUNT + 1] = {
	[ON_CPU] = {"on a CPU", 1},
	[STATE_RUNNABLE] = {"for a CPU", 1},
	[THROTTLED] = {"under its CPU limit", 1},
	[STATE_SWAPPING] = {"for memory", 1},
	[STATE_DISK] = {"for the disk", 1},
	[STATE_LOCK] = {"on locks", 1},
	[STATE_NETWORK] = {"for the network", 0.4},
	[STATE_SLEEPING] = {"asleep", 0.25},
};

const char *state_words(int state)
{
	return states[state].words;
}

double state_weight(int state)
{
	return states[state].weight;
}

static const char *leaf_of(const struct profile *profile, const struct row *row)
{
	struct stack stack = profile_stack(profile, row->stack);

	return stack.depth
	               ? profile_string(profile,
	                                profile_frame(profile, stack.frames[stack.depth - 1])->name)
	               : "";
}

static int state_of(const struct profile *profile, const struct row *row)
{
	enum thread_state state = labels_state(profile, profile_labels(profile, row->labels));

	return state == STATE_RUNNABLE && text_equal(leaf_of(profile, row), LEAF_THROTTLED)
	               ? THROTTLED
	               : (int)state;
}

void add_waiting_times(struct inquiry *inquiry)
{
	add_times(inquiry, inquiry->evidence->waits, inquiry->evidence->wait_steps, state_of);
}

double least_wait_rise(const struct inquiry *inquiry)
{
	return (inquiry->is_selected ? LEAST_SELECTED_RISE : LEAST_RISE) * inquiry->duration;
}

static bool may_have_grown(const struct inquiry *inquiry, const struct program *program, int state)
{
	/* That a new program sleeps or talks to others is nothing unusual. */
	return states[state].words && program->time[state].value > least_wait_rise(inquiry) &&
	       (states[state].weight == 1 || program->was_present || inquiry->is_selected);
}

static bool has_grown(const struct inquiry *inquiry, struct amount time, double noise,
                      double factor)
{
	return time.value - time.before > fmax(noise, least_wait_rise(inquiry)) &&
	       time.value > factor * time.before;
}

struct search {
	struct inquiry *inquiry;
	uint32_t *programs[SIDES];
	struct suspects suspects;
	struct intern neighbours;
	/* For each neighbour, the growth of the time spent queued behind it. */
	VECTOR(double) behind;
};

static void add_neighbour(struct search *search, const char *leaf, double growth)
{
	if (!text_starts_with(leaf, LEAF_BEHIND) || !text_ends_with(leaf, "]"))
		return;
	uint32_t id = intern_add(&search->neighbours, leaf + strlen(LEAF_BEHIND),
	                         strlen(leaf) - strlen(LEAF_BEHIND "]"));
	while (search->behind.count <= id)
		VECTOR_PUSH(search->behind, 0);
	search->behind.items[id] += growth;
}

static void gather(struct search *search, uint32_t program, int state)
{
	struct profile *const *sides = search->inquiry->evidence->waits;

	suspects_clear(&search->suspects);
	search->behind.count = 0;
	for (int side = 0; side < SIDES; side++) {
		const struct profile *profile = sides[side];
		double scale = side == BEFORE ? scale_of(sides) : 1;
		for (const struct row *row = profile->rows.items; row < VECTOR_END(profile->rows);
		     row++) {
			if (search->programs[side][row->labels] != program ||
			    state_of(profile, row) != state)
				continue;
			suspects_add(&search->suspects, profile, side == BEFORE,
			             profile_stack(profile, row->stack), row->weight * scale,
			             row->count);
			add_neighbour(search, leaf_of(profile, row),
			              side == BEFORE ? -row->weight * scale : row->weight);
		}
	}
}

/*
 * The process that `program` queued behind, or NULL. A program also queues behind its own threads,
 * so another one is preferred if it has a good part of the growth.
 */
static char *find_neighbour(const struct search *search, const struct program *program)
{
	const struct amount *time = &program->time[STATE_RUNNABLE];
	const char *best = NULL;
	double most = 0;

	for (uint32_t id = 0; id < search->behind.count; id++) {
		const char *name = intern_key(&search->neighbours, id);
		double growth =
			search->behind.items[id] / (text_equal(name, program->comm) ? 3 : 1);
		if (growth > most && search->behind.items[id] > (time->value - time->before) / 5) {
			most = growth;
			best = name;
		}
	}
	return best ? copy_text(best) : NULL;
}

static void add_finding(struct search *search, uint32_t id, int state, struct amount time)
{
	struct inquiry *inquiry = search->inquiry;
	const struct program *program = &inquiry->programs.items[id];
	struct finding finding = {state == THROTTLED        ? FINDING_THROTTLED
	                          : state == STATE_RUNNABLE ? FINDING_RUNNABLE
	                                                    : FINDING_WAIT,
	                          id, state,
	                          .excess = (time.value - time.before) / inquiry->duration};

	/* Name a function only for a blocked thread: where one was preempted says nothing. */
	struct culprit culprit = finding.kind == FINDING_WAIT
	                                 ? suspects_name(&search->suspects, true)
	                                 : (struct culprit){0};
	finding.neighbour = state == STATE_RUNNABLE ? find_neighbour(search, program) : NULL;
	AUTO_FREE char *name = program_name(inquiry, id);
	AUTO_FREE char *place = finding.neighbour    ? format_text(", behind %s", finding.neighbour)
	                        : state == THROTTLED ? copy_text(" (throttled)")
	                                             : culprit_words(culprit);
	AUTO_FREE char *options =
		format_text("--type offcpu --state %s --format top",
	                    thread_state_names[state == THROTTLED ? STATE_RUNNABLE : state]);
	finding.size = states[state].weight * discount_crowd(finding.excess);
	if (states[state].weight < 1)
		finding.size *= 1 - time.before / time.value;
	finding.summary = format_text("%s waited %s %s%s, against %s before.", name,
	                              format_waited(time.value).text, states[state].words, place,
	                              format_before(time.before).text);
	finding.function = culprit_function(culprit);
	finding.command = command_for(inquiry, id, "dump", options);
	finding.aside =
		format_text("waited %s more %s%s", format_waited(time.value - time.before).text,
	                    states[state].words, place);
	VECTOR_PUSH(inquiry->findings, finding);
}

/*
 * Tests single functions as well as the total: a server's threads may wait as long as before, but
 * now for a slow peer instead of the next request.
 */
static void examine(struct search *search, uint32_t id, int state)
{
	const struct program *program = &search->inquiry->programs.items[id];

	gather(search, id, state);
	struct amount most = suspects_most_grown(&search->suspects);
	if (has_grown(search->inquiry, program->time[state], least_growth(program, state),
	              LEAST_WAIT_FACTOR))
		add_finding(search, id, state, program->time[state]);
	else if (state != STATE_RUNNABLE && state != THROTTLED &&
	         has_grown(search->inquiry, most, noise_of(most), LEAST_SHIFT_FACTOR))
		add_finding(search, id, state, most);
}

void find_waits(struct inquiry *inquiry)
{
	struct search search = {inquiry, .neighbours.holds_text = true};

	for (int side = 0; side < SIDES; side++)
		search.programs[side] = programs_of(inquiry, inquiry->evidence->waits[side]);
	for (uint32_t id = 0; id < inquiry->programs.count; id++)
		for (int state = STATE_RUNNABLE; state <= THROTTLED; state++)
			if (may_have_grown(inquiry, &inquiry->programs.items[id], state))
				examine(&search, id, state);
	for (int side = 0; side < SIDES; side++)
		free(search.programs[side]);
	suspects_deinit(&search.suspects);
	intern_deinit(&search.neighbours);
	free(search.behind.items);
}
