/* Finds programs that used more CPU time, or the same time but in another function. */
#include <math.h>

#include "analysis/explain/culprit.h"
#include "analysis/explain/inquiry.h"
#include "report/order.h"

/* The smallest rise that is reported, in CPUs: without a selector, and with one. */
#define LEAST_RISE 0.2
#define LEAST_SELECTED_RISE 0.05
/* If a program's total has not grown, a function must rise by this share of the total. */
#define LEAST_SHIFT 0.25

static int on_cpu(const struct profile *profile, const struct row *row)
{
	return ON_CPU;
}

void add_cpu_times(struct inquiry *inquiry)
{
	add_times(inquiry, inquiry->evidence->cpu, inquiry->evidence->cpu_steps, on_cpu);
}

double least_cpu_rise(const struct inquiry *inquiry)
{
	return (inquiry->is_selected ? LEAST_SELECTED_RISE : LEAST_RISE) * inquiry->duration;
}

static bool has_grown(const struct inquiry *inquiry, const struct program *program)
{
	const struct amount *time = &program->time[ON_CPU],
			    *queued = &program->time[STATE_RUNNABLE];
	/* Time that only moved from the run queue onto a CPU is not growth. */
	double growth = time->value - time->before - fmax(queued->before - queued->value, 0);

	return growth > fmax(least_growth(program, ON_CPU), least_cpu_rise(inquiry)) &&
	       time->value > LEAST_CPU_FACTOR * time->before;
}

static bool has_shifted(const struct inquiry *inquiry, const struct program *program,
                        const struct suspects *suspects)
{
	struct amount most = suspects_most_grown(suspects);
	const struct amount *whole = &suspects->whole;
	double expected = most.before * whole->value / fmax(whole->before, 1);

	return whole->before > 0 && most.value > 2 * expected &&
	       most.value - expected > LEAST_SHIFT * whole->value &&
	       most.value - most.before >
	               fmax(least_cpu_rise(inquiry), least_growth(program, ON_CPU) / 2) &&
	       diff_is_significant(&most, whole, suspects->touched.count);
}

static void add_finding(struct inquiry *inquiry, uint32_t id, struct suspects *suspects,
                        bool is_total)
{
	struct culprit culprit = suspects_name(suspects, false);
	struct amount time = is_total ? suspects->whole : culprit.amount;
	double excess = (time.value - time.before) / inquiry->duration;
	AUTO_FREE char *name = program_name(inquiry, id);
	AUTO_FREE char *place = culprit_words(culprit);
	char *summary = is_total ? format_text("%s used %s of CPU time, against %s before%s%s.",
	                                       name, format_waited(time.value).text,
	                                       format_before(time.before).text,
	                                       *place ? "; the rise is mostly" : "", place)
	                         : format_text("%s used %s of CPU time%s, against %s there before.",
	                                       name, format_waited(time.value).text, place,
	                                       format_before(time.before).text);

	VECTOR_PUSH(
		inquiry->findings,
		(struct finding){FINDING_CPU, id, ON_CPU, excess, excess, summary,
	                         culprit_function(culprit),
	                         time.before > 0 || !is_total
	                                 ? command_for(inquiry, id, "diff", "--sort cum")
	                                 : command_for(inquiry, id, "dump", "--format top"),
	                         format_text("used %s more CPU time%s",
	                                     format_waited(time.value - time.before).text, place)});
}

/* The rows of the baseline or of the range, sorted by program. */
struct sorted_rows {
	const struct profile *profile;
	uint32_t *programs;
	uint32_t *order;
	size_t next;
};

static int by_program(const void *left, const void *right, void *context)
{
	const struct sorted_rows *side = context;
	const struct row *rows = side->profile->rows.items;

	return COMPARE(side->programs[rows[*(const uint32_t *)left].labels],
	               side->programs[rows[*(const uint32_t *)right].labels]);
}

static void take_rows(struct sorted_rows *side, uint32_t program, bool is_before, double scale,
                      struct suspects *suspects)
{
	for (; side->next < side->profile->rows.count; side->next++) {
		const struct row *row = &side->profile->rows.items[side->order[side->next]];
		if (side->programs[row->labels] > program)
			return;
		if (side->programs[row->labels] == program)
			suspects_add(suspects, side->profile, is_before,
			             profile_stack(side->profile, row->stack), row->weight * scale,
			             row->count);
	}
}

void find_cpu(struct inquiry *inquiry)
{
	struct sorted_rows sides[SIDES] = {0};
	AUTO_SUSPECTS struct suspects suspects = {0};

	for (int side = 0; side < SIDES; side++) {
		sides[side].profile = inquiry->evidence->cpu[side];
		sides[side].programs = programs_of(inquiry, sides[side].profile);
		sides[side].order =
			sorted_ids(sides[side].profile->rows.count, by_program, &sides[side]);
	}
	for (uint32_t id = 0; id < inquiry->programs.count; id++) {
		const struct program *program = &inquiry->programs.items[id];
		if (program->time[ON_CPU].value < least_cpu_rise(inquiry))
			continue;
		suspects_clear(&suspects);
		take_rows(&sides[BEFORE], id, true, scale_of(inquiry->evidence->cpu), &suspects);
		take_rows(&sides[AFTER], id, false, 1, &suspects);
		if (has_grown(inquiry, program) || has_shifted(inquiry, program, &suspects))
			add_finding(inquiry, id, &suspects, has_grown(inquiry, program));
	}
	for (int side = 0; side < SIDES; side++) {
		free(sides[side].programs);
		free(sides[side].order);
	}
}
