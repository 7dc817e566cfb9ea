#include "analysis/explain/inquiry.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "base/shell.h"

/* High, since many programs and states are tested at once, and most vary more than by chance. */
#define STANDARD_ERRORS 4
#define SERVICE ".service"

static uint32_t add_program(struct inquiry *inquiry, const struct profile *profile,
                            uint32_t label_set)
{
	const uint32_t *labels = profile_labels(profile, label_set)->value;
	struct program program = {profile_string(profile, labels[LABEL_COMM]),
	                          profile_string(profile, labels[LABEL_UNIT]),
	                          profile_string(profile, name_or_id(labels, LABEL_CONTAINER)),
	                          profile_string(profile, labels[LABEL_NAMESPACE]),
	                          .pid = labels[LABEL_PID]};

	/* A login session or a timer's scope has a new name each time. */
	if (!text_ends_with(program.unit, SERVICE))
		program.unit = "";
	/* Replicas are one program, so a new pod is compared with the one that it replaced. */
	if (*program.namespace)
		program.service = service_of(profile, label_set);
	AUTO_FREE char *key =
		format_text("%s\n%s\n%s\n%s\n%s", program.comm, program.unit, program.container,
	                    program.namespace, program.service.text);
	uint32_t id = intern_add(&inquiry->keys, key, strlen(key));
	if (id == inquiry->programs.count)
		VECTOR_PUSH(inquiry->programs, program);
	if (inquiry->programs.items[id].pid != program.pid)
		inquiry->programs.items[id].pid = 0;
	return id;
}

uint32_t *programs_of(struct inquiry *inquiry, const struct profile *profile)
{
	uint32_t *programs = allocate(profile->label_sets.count, sizeof(*programs));

	for (uint32_t id = 0; id < profile->label_sets.count; id++) {
		const uint32_t *labels = profile_labels(profile, id)->value;
		programs[id] = labels[LABEL_PID] ? add_program(inquiry, profile, id) : NO_PROGRAM;
	}
	return programs;
}

double scale_of(struct profile *const sides[SIDES])
{
	int64_t before = profile_duration(sides[BEFORE]);

	return before > 0 ? (double)profile_duration(sides[AFTER]) / (double)before : 0;
}

static void add_side(struct inquiry *inquiry, const struct profile *profile, enum side side,
                     double scale, row_state *state_of)
{
	AUTO_FREE uint32_t *programs = programs_of(inquiry, profile);

	for (const struct row *row = profile->rows.items; row < VECTOR_END(profile->rows); row++) {
		if (programs[row->labels] == NO_PROGRAM)
			continue;
		struct program *program = &inquiry->programs.items[programs[row->labels]];
		double value = row->weight * scale, variance = value * value / fmax(row->count, 1);
		program->was_present |= side == BEFORE;
		amount_add(&program->time[state_of(profile, row)],
		           side == BEFORE ? &(struct amount){0, 0, value, variance}
		                          : &(struct amount){value, variance});
	}
}

struct series {
	uint32_t program, state;
};

/*
 * Estimates `scatter` from the variance between the baseline's steps. Both the baseline and the
 * range are sums of such steps, so their difference has the variance of both.
 */
static void add_scatter(struct inquiry *inquiry, const struct profile *steps, double scale,
                        row_state *state_of)
{
	AUTO_FREE uint32_t *programs = programs_of(inquiry, steps);
	AUTO_INTERN struct intern ids = {0};
	VECTOR(struct { double of[BASELINE_STEPS + 2]; }) sums = {0};
	int64_t step = inquiry->evidence->step;

	if (!steps->covered.count)
		return;
	/* Skip the partial steps at both ends of the baseline. */
	int64_t first = howmany(steps->covered.items[0].start, step);
	int64_t count = MIN(steps->covered.items[steps->covered.count - 1].end / step - first,
	                    BASELINE_STEPS + 2);
	for (const struct row *row = steps->rows.items; count > 2 && row < VECTOR_END(steps->rows);
	     row++) {
		int64_t index = row->time / step - first;
		if (programs[row->labels] == NO_PROGRAM || index < 0 || index >= count)
			continue;
		uint32_t id = intern_add(
			&ids, &(struct series){programs[row->labels], state_of(steps, row)},
			sizeof(struct series));
		if (id == sums.count)
			VECTOR_PUSH(sums, (typeof(*sums.items)){0});
		sums.items[id].of[index] += row->weight;
	}
	for (uint32_t id = 0; id < sums.count; id++) {
		const struct series *series = intern_key(&ids, id);
		double sum = 0, squares = 0;
		for (int64_t i = 0; i < count; i++) {
			sum += sums.items[id].of[i];
			squares += sums.items[id].of[i] * sums.items[id].of[i];
		}
		double variance = (squares - sum * sum / (double)count) / (double)(count - 1);
		inquiry->programs.items[series->program].scatter[series->state] =
			variance * inquiry->duration / (double)step * (1 + scale);
	}
	free(sums.items);
}

void add_times(struct inquiry *inquiry, struct profile *const sides[SIDES],
               const struct profile *steps, row_state *state_of)
{
	double scale = scale_of(sides);

	if (scale == 0)
		return;
	add_side(inquiry, sides[BEFORE], BEFORE, scale, state_of);
	add_side(inquiry, sides[AFTER], AFTER, 1, state_of);
	add_scatter(inquiry, steps, scale, state_of);
}

double noise_of(struct amount amount)
{
	return STANDARD_ERRORS * sqrt(amount.variance + amount.before_variance);
}

double least_growth(const struct program *program, int state)
{
	return fmax(noise_of(program->time[state]),
	            STANDARD_ERRORS * sqrt(program->scatter[state]));
}

char *program_name(const struct inquiry *inquiry, uint32_t id)
{
	const struct program *program = &inquiry->programs.items[id];
	const char *comm = *program->comm ? program->comm : "A process";
	int unit_length = (int)(strlen(program->unit) - strlen(SERVICE));

	if (*program->namespace)
		return format_text("%s in %s/%s", comm, program->namespace, program->service.text);
	if (*program->container)
		return format_text("%s in container %.*s", comm,
		                   container_shown_length(program->container), program->container);
	if (!*program->unit)
		return copy_text(comm);
	if (text_starts_with(program->unit, comm))
		return format_text("%.*s", unit_length, program->unit);
	return format_text("%s in %.*s", comm, unit_length, program->unit);
}

struct short_text format_range_word(struct span range)
{
	time_t start = range.start / SECOND;
	int64_t milliseconds = range.start % SECOND / MILLISECOND;
	struct short_text word;
	size_t used =
		strftime(word.text, sizeof(word.text), "%FT%T", gmtime_r(&start, &(struct tm){0}));

	if (milliseconds)
		used += snprintf(word.text + used, sizeof(word.text) - used, ".%03" PRId64,
		                 milliseconds);
	snprintf(
		word.text + used, sizeof(word.text) - used, "Z+%.16ss",
		format_decimal(round((double)(range.end - range.start) / MILLISECOND) / 1000).text);
	return word;
}

static void append(struct buffer *line, const char *text)
{
	buffer_append(line, text, strlen(text));
}

static void append_option(struct buffer *line, const char *option, const char *value)
{
	if (!value || !*value)
		return;
	append(line, option);
	shell_append(line, value);
}

static void append_ids(struct buffer *line, const char *option, const struct id_list *ids)
{
	for (size_t i = 0; i < ids->count; i++) {
		append(line, i ? "," : option);
		append(line, format_decimal(ids->items[i]).text);
	}
}

static void append_comm(struct buffer *line, const char *comm)
{
	AUTO_BUFFER struct buffer pattern = {0};

	append(&pattern, "^");
	for (; *comm; comm++) {
		buffer_append(&pattern, "\\", strchr("\\^$.[|()*+?{", *comm) != NULL);
		buffer_append(&pattern, comm, 1);
	}
	append(&pattern, "$");
	append_option(line, " --comm ", buffer_text(&pattern));
}

static void append_selection(struct buffer *line, const struct program *program,
                             const struct selector *selector)
{
	if (program->pid) {
		append_option(line, " -p ", format_decimal(program->pid).text);
	} else {
		append_ids(line, " -p ", &selector->pids);
		if (selector->has_children)
			append(line, " --children");
		append_comm(line, program->comm);
		append_option(line, " --unit ", selector->unit ?: program->unit);
		append_option(line, " --container ", program->container);
		append_option(line, " --pod ", selector->pod);
		append_option(line, " --namespace ", program->namespace);
		append_option(line, " --service ", selector->service ?: program->service.text);
		append_option(line, " --cgroup ", selector->cgroup);
	}
	append_ids(line, " -t ", &selector->tids);
	append_ids(line, " -C ", &selector->cpus);
	append_option(line, " --thread ", selector->thread.text);
}

char *command_for(const struct inquiry *inquiry, uint32_t program, const char *verb,
                  const char *options)
{
	AUTO_BUFFER struct buffer line = {0};

	append_option(&line, "emberctl ", verb);
	for (int side = text_equal(verb, "diff") ? BEFORE : AFTER; side < SIDES; side++)
		append_option(&line, " ", format_range_word(inquiry->evidence->ranges[side]).text);
	append_selection(&line, &inquiry->programs.items[program], inquiry->evidence->selector);
	return format_text("%s%s%s", buffer_text(&line), *options ? " " : "", options);
}
