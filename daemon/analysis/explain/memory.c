/* Finds programs whose resident memory grew. */
#include <math.h>

#include "analysis/explain/culprit.h"
#include "analysis/explain/inquiry.h"
#include "ember/recorder.h"

#define LEAST_GROWTH (40.0 * MIB)
#define LEAST_SELECTED_GROWTH (8.0 * MIB)
#define LEAST_SHARE 0.1
/* A new program must grow this many times more, since starting up takes memory anyway. */
#define NEWCOMER_FACTOR 5

struct sizes {
	double first, last, highest; /* Resident, summed over its processes. */
	double sampled, variance; /* Growth, by the sampled pages. */
	double cell;
};

static int by_time(const void *left, const void *right)
{
	return COMPARE(((const struct row *)left)->time, ((const struct row *)right)->time);
}

static void add_sizes(struct profile *resident, const uint32_t *programs, size_t program_count,
                      struct sizes *sizes)
{
	const struct row *rows = resident->rows.items;

	sort_array(resident->rows.items, resident->rows.count, sizeof(*rows), by_time);
	for (size_t i = 0; i < resident->rows.count; i++) {
		/* Weights are byte-seconds, over RESIDENT_STEP or a longer step after roll-up. */
		if (programs[rows[i].labels] != NO_PROGRAM)
			sizes[programs[rows[i].labels]].cell +=
				rows[i].weight * SECOND /
				(double)MAX(resident->info.resolution, RESIDENT_STEP);
		if (i + 1 < resident->rows.count && rows[i + 1].time == rows[i].time)
			continue;
		for (struct sizes *each = sizes; each < sizes + program_count; each++)
			*each = (struct sizes){each->first ?: each->cell, each->cell ?: each->last,
			                       fmax(each->highest, each->cell), each->sampled,
			                       each->variance};
	}
}

/*
 * The growth in bytes, or 0 if it is not unusual. Sampled pages also show memory that came and went
 * between two readings of the resident size.
 */
static double unusual_growth(const struct inquiry *inquiry, const struct sizes *before,
                             const struct sizes *after, bool was_present)
{
	double least = inquiry->is_selected ? LEAST_SELECTED_GROWTH
	                                    : LEAST_GROWTH * (was_present ? 1 : NEWCOMER_FACTOR);
	double scale = fmax(scale_of(inquiry->evidence->resident), 1);
	double usual = scale * fmax(before->highest - before->first, before->sampled);
	/*
	 * Ignore an estimate within its noise: in a program that keeps restarting, one sampled page
	 * can stand for hundreds of megabytes.
	 */
	double sampled = after->sampled > 2 * sqrt(after->variance) ? after->sampled : 0;
	double growth =
		fmax(after->last - before->highest, sampled - (before->highest - before->last));

	return growth > fmax(least, LEAST_SHARE * before->highest) && growth > 2 * usual ? growth
	                                                                                 : 0;
}

static void add_finding(struct inquiry *inquiry, uint32_t id, const uint32_t *programs,
                        double growth, const struct sizes *before)
{
	const struct profile *profile = inquiry->evidence->growth[AFTER];
	AUTO_SUSPECTS struct suspects suspects = {0};

	for (const struct row *row = profile->rows.items; row < VECTOR_END(profile->rows); row++)
		if (programs[row->labels] == id)
			suspects_add(&suspects, profile, false, profile_stack(profile, row->stack),
			             row->weight, row->count);

	struct culprit culprit = suspects_name(&suspects, false);
	AUTO_FREE char *name = program_name(inquiry, id);
	AUTO_FREE char *place = culprit_words(culprit);
	char *aside =
		format_text("grew by %s of resident memory%s", format_size(growth).text, place);
	VECTOR_PUSH(inquiry->findings,
	            (struct finding){
			    FINDING_MEMORY, id, .size = fmin(growth / FULL_GROWTH, 2),
			    .summary = format_text("%s %s, from %s before.", name, aside,
	                                           before->last > 0 ? format_size(before->last).text
	                                                            : "none"),
			    culprit_function(culprit),
			    culprit.function ? command_for(inquiry, id, "dump",
	                                                   "--type rss --format top --sort cum")
					     : command_for(inquiry, id, "timeline", "--type rss"),
			    aside});
}

void find_memory(struct inquiry *inquiry)
{
	const struct evidence *evidence = inquiry->evidence;
	uint32_t *residents[SIDES], *growers[SIDES];
	struct sizes *sizes[SIDES];

	if (scale_of(evidence->resident) == 0)
		return;
	for (int side = 0; side < SIDES; side++) {
		residents[side] = programs_of(inquiry, evidence->resident[side]);
		growers[side] = programs_of(inquiry, evidence->growth[side]);
	}
	for (int side = 0; side < SIDES; side++) {
		const struct profile *growth = evidence->growth[side];
		sizes[side] = allocate(inquiry->programs.count + 1, sizeof(**sizes));
		add_sizes(evidence->resident[side], residents[side], inquiry->programs.count,
		          sizes[side]);
		for (const struct row *row = growth->rows.items; row < VECTOR_END(growth->rows);
		     row++) {
			if (growers[side][row->labels] == NO_PROGRAM)
				continue;
			struct sizes *own = &sizes[side][growers[side][row->labels]];
			own->sampled += row->weight;
			own->variance += row->weight * row->weight / fmax(fabs(row->count), 1);
		}
	}
	for (uint32_t id = 0; id < inquiry->programs.count; id++) {
		inquiry->programs.items[id].was_present |= sizes[BEFORE][id].highest > 0;
		double growth = unusual_growth(inquiry, &sizes[BEFORE][id], &sizes[AFTER][id],
		                               sizes[BEFORE][id].highest > 0);
		if (growth > 0)
			add_finding(inquiry, id, growers[AFTER], growth, &sizes[BEFORE][id]);
	}
	for (int side = 0; side < SIDES; side++) {
		free(residents[side]);
		free(growers[side]);
		free(sizes[side]);
	}
}
