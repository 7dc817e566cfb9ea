/* speedscope's own JSON: shared frames, and a sampled or evented profile for each thread. */
#include <math.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "report/comments.h"
#include "report/read/foreign.h"
#include "report/read/json.h"

struct speedscope_reader {
	const struct input *input;
	struct profile *profile;
	struct frame_list frames; /* By their place in the file. */
	struct frame_list stack;
	uint32_t labels;
	double scale;
	bool is_summed; /* An entry stands for many samples. */
};

/* A Python function becomes "name (file.py)", as in Ember's profiles, since many share a name. */
static uint32_t add_frame(struct profile *profile, const json_t *json)
{
	const char *name = json_text_at(json, "name"), *file = json_text_at(json, "file");
	struct frame frame = {.file = profile_add_string(profile, file)};
	double line;

	if (json_to_amount(json_object_get(json, "line"), &line) && line <= UINT32_MAX)
		frame.line = line;
	if (text_ends_with(file, ".py") && !text_ends_with(name, ")")) {
		AUTO_FREE char *spelt = format_text("%s (%s)", name, text_basename(file));
		frame.name = profile_add_string(profile, spelt);
	} else {
		frame.name = foreign_add_name(profile, name, strlen(name));
	}
	return foreign_add_frame(profile, frame);
}

static int find_frame(const struct speedscope_reader *reader, const json_t *index, uint32_t *ret,
                      struct error *error)
{
	double place;

	*ret = 0;
	if (!json_to_amount(index, &place) || place >= reader->frames.count)
		return json_damaged(reader->input, "it refers to a frame that it lacks", error);
	*ret = reader->frames.items[(size_t)place];
	return 0;
}

static int add_row(struct speedscope_reader *reader, double value, struct error *error)
{
	struct profile *profile = reader->profile;
	bool counts_value = reader->is_summed || profile->info.unit == WEIGHT_EVENTS;

	if (value > 0)
		profile_add_row(profile, (struct row){0, foreign_add_stack(profile, &reader->stack),
		                                      reader->labels, counts_value ? value : 1,
		                                      value * reader->scale});
	return input_check_size(reader->input, profile, error);
}

static int read_sampled(struct speedscope_reader *reader, const json_t *json, struct error *error)
{
	const json_t *samples = json_object_get(json, "samples");
	const json_t *weights = json_object_get(json, "weights");
	const json_t *sample, *index;
	size_t i, j;

	if (!json_is_array(samples) || json_array_size(samples) != json_array_size(weights))
		return json_damaged(reader->input, "samples and weights differ in number", error);
	json_array_foreach(samples, i, sample) {
		double weight;
		if (!json_is_array(sample) || !json_to_amount(json_array_get(weights, i), &weight))
			return json_damaged(reader->input, "a sample lacks a stack or a weight",
			                    error);
		reader->stack.count = 0;
		json_array_foreach(sample, j, index) {
			uint32_t frame;
			TRY(find_frame(reader, index, &frame, error));
			VECTOR_PUSH(reader->stack, frame);
		}
		TRY(add_row(reader, weight, error));
	}
	return 0;
}

/* The time between two events goes to the frames that are open. */
static int read_evented(struct speedscope_reader *reader, const json_t *json, struct error *error)
{
	struct frame_list *stack = &reader->stack;
	double before = -INFINITY;
	const json_t *event;
	size_t i;

	stack->count = 0;
	json_array_foreach(json_object_get(json, "events"), i, event) {
		const json_t *at = json_object_get(event, "at");
		double now = json_number_value(at);
		uint32_t frame;
		if (!json_is_number(at) || now < before || fabs(now) >= LARGEST_JSON_NUMBER)
			return json_damaged(reader->input, "its events are out of order", error);
		if (stack->count > 0)
			TRY(add_row(reader, now - before, error));
		before = now;
		TRY(find_frame(reader, json_object_get(event, "frame"), &frame, error));
		if (text_equal(json_text_at(event, "type"), "O"))
			VECTOR_PUSH(*stack, frame);
		else if (stack->count == 0 || stack->items[--stack->count] != frame)
			return json_damaged(reader->input, "it closes a frame that is not open",
			                    error);
	}
	return stack->count ? json_damaged(reader->input, "a frame is never closed", error) : 0;
}

/* Returns 0 for a profile that measures something else than those before it. */
static int read_profile(struct speedscope_reader *reader, const json_t *json, bool is_first,
                        struct error *error)
{
	const char *type = json_text_at(json, "type");
	struct profile_info info = {0};

	reader->scale = foreign_set_unit(&info, json_text_at(json, "unit"));
	if (info.unit == WEIGHT_EVENTS && !text_equal(json_text_at(json, "unit"), "none"))
		return json_damaged(reader->input, "a profile has no known unit", error);
	if (is_first)
		reader->profile->info.unit = info.unit;
	if (info.unit != reader->profile->info.unit)
		return 0;
	if (text_equal(type, "sampled"))
		TRY(read_sampled(reader, json, error));
	else if (text_equal(type, "evented"))
		TRY(read_evented(reader, json, error));
	else
		return json_damaged(reader->input, "a profile is neither sampled nor evented",
		                    error);
	return 1;
}

static bool is_chosen(const char *asked, const char *name, size_t place)
{
	int64_t number;

	return !asked || text_equal(asked, name) ||
	       (parse_integer(asked, &number) && number == (int64_t)place);
}

static void reader_deinit(struct speedscope_reader *reader)
{
	free(reader->frames.items);
	free(reader->stack.items);
}

int read_speedscope(const struct input *input, const json_t *file, struct profile *profile,
                    struct error *error)
{
	__attribute__((cleanup(reader_deinit))) struct speedscope_reader reader = {input, profile};
	const json_t *profiles = json_object_get(file, "profiles"), *json;
	const char *asked = input->options->sample_index;
	size_t i, chosen = 0, read = 0;

	if (json_array_size(profiles) == 0)
		return json_damaged(input, "it lists no profile", error);
	reader.is_summed = text_starts_with(json_text_at(file, "exporter"), "ember@");
	json_array_foreach(json_object_get(file, "comments"), i, json)
		comment_read(profile, json_string_value(json) ?: "");
	json_array_foreach(json_object_get(json_object_get(file, "shared"), "frames"), i, json)
		VECTOR_PUSH(reader.frames, add_frame(profile, json));
	json_array_foreach(profiles, i, json) {
		const char *name = json_text_at(json, "name");
		if (!is_chosen(asked, name, i))
			continue;
		if (json_array_size(profiles) > 1) {
			struct labels labels = {0};
			foreign_name_thread(profile, &labels, name, strlen(name));
			reader.labels = profile_add_labels(profile, &labels);
		}
		int status = read_profile(&reader, json, chosen++ == 0, error);
		TRY(status);
		read += status;
	}
	if (chosen == 0)
		return fail(
			error, -EINVAL,
			"%s has no profile '%s': give --sample-index a name, or a number up to %zu",
			input->name, asked, json_array_size(profiles) - 1);
	if (read < chosen)
		log_warning("%s: %zu of its %zu profiles have another unit than the first, and are "
		            "left out: choose with --sample-index",
		            input->name, chosen - read, chosen);
	return 0;
}
