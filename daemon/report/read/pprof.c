/* pprof files: ours, Go's, and any other that has names in it. */
#include "report/write/pprof.h"
#include "report/comments.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "profile/merge.h"
#include "profile/row_labels.h"
#include "report/measure.h"
#include "report/order.h"
#include "report/pprof.pb-c.h"
#include "report/read/foreign.h"
#include "report/read/readers.h"

/* Locations that each hold many lines could otherwise blow a small file up without bound. */
#define MAX_STACK_READ 1000000
/* Any pprof file soon starts a message with field 1, or has the empty string. Text has neither. */
#define FIELD_1_TAG '\x08'
#define BYTES_TO_SNIFF 32

struct pprof_reader {
	struct input *input;
	struct profile *profile;
	Pprof__Profile *file;
	/* Map the file's ids to indices in its arrays. */
	struct intern mappings, functions, locations;
	struct frame_list location_frames; /* Of each location in turn, the innermost first. */
	VECTOR(size_t) location_ends;
	struct frame_list stack;
	struct buffer attributes; /* Of the sample at hand. */
	size_t weight_index, count_index;
	double scale;
	bool damaged, has_negatives, has_base;
};

static uint32_t string_at(struct pprof_reader *reader, int64_t index)
{
	if (index < 0 || (size_t)index >= reader->file->n_string_table) {
		reader->damaged = true;
		return 0;
	}
	const ProtobufCBinaryData *text = &reader->file->string_table[index];
	return text->len ? profile_add_text(reader->profile, (const char *)text->data, text->len)
	                 : 0;
}

/* Lasts until the next string is looked up. */
static const char *text_at(struct pprof_reader *reader, int64_t index)
{
	return profile_string(reader->profile, string_at(reader, index));
}

static uint32_t place_of(struct pprof_reader *reader, const struct intern *ids, uint64_t id)
{
	uint32_t place = intern_find(ids, &id, sizeof(id));

	reader->damaged |= place == INTERN_ABSENT;
	return place;
}

static int choose_value(struct pprof_reader *reader, struct error *error)
{
	const Pprof__Profile *file = reader->file;
	const char *wanted = reader->input->options->sample_index;
	uint32_t name = wanted ? profile_add_string(reader->profile, wanted)
	                       : string_at(reader, file->default_sample_type);
	int64_t number;

	for (reader->weight_index = 0; name && reader->weight_index < file->n_sample_type;
	     reader->weight_index++)
		if (string_at(reader, file->sample_type[reader->weight_index]->type) == name)
			return 0;
	reader->weight_index = file->n_sample_type - 1;
	if (!wanted)
		return 0;
	if (parse_integer(wanted, &number) && number >= 0 && (size_t)number < file->n_sample_type) {
		reader->weight_index = number;
		return 0;
	}
	fail(error, 0, "%s has no value '%s': give --sample-index one of", reader->input->name,
	     wanted);
	for (size_t i = 0; i < file->n_sample_type; i++)
		fail(error, 0, "%s%s %s", error->message, i ? "," : "",
		     text_at(reader, file->sample_type[i]->type));
	return -EINVAL;
}

static void set_type(struct pprof_reader *reader)
{
	const Pprof__Profile *file = reader->file;
	const Pprof__ValueType *value = file->sample_type[reader->weight_index];
	struct profile_info *info = &reader->profile->info;

	reader->scale = foreign_set_unit(info, text_at(reader, value->unit));

	const char *name = text_at(reader, value->type);
	bool is_known = info->unit == WEIGHT_EVENTS && text_equal(name, "samples");
	for (int type = 0; type < PROFILE_TYPE_COUNT && !is_known; type++) {
		is_known = text_equal(name, pprof_value_names[type].weight) &&
		           info->unit == profile_types[type].unit;
		info->type = is_known ? type : PROFILE_OTHER;
	}
	if (!is_known)
		text_clean(info->measure, sizeof(info->measure), name, strlen(name));

	/* By convention a count stands right before the time or the bytes that it goes with. */
	bool has_count =
		reader->weight_index > 0 &&
		text_equal(text_at(reader, file->sample_type[reader->weight_index - 1]->unit),
	                   "count");
	reader->count_index = reader->weight_index - has_count;
	if (info->type == PROFILE_CPU && file->period > 0 && file->period < HOUR / reader->scale)
		info->period = file->period * reader->scale;
	if (info->unit == WEIGHT_BYTES && file->period_type &&
	    text_equal(text_at(reader, file->period_type->unit), "bytes"))
		info->period = MAX(file->period, 0);
}

static void read_times_and_comments(struct pprof_reader *reader)
{
	const Pprof__Profile *file = reader->file;
	int64_t start = MAX(file->time_nanos, 0);
	int64_t covered = MIN(file->duration_nanos, INT64_MAX - start);

	if (covered > 0)
		reader->profile->info.asked = (struct span){start, start + covered};
	for (size_t i = 0; i < file->n_comment; i++) {
		AUTO_FREE char *comment = copy_text(text_at(reader, file->comment[i]));
		int64_t sampled;
		if (text_starts_with(comment, PPROF_COVERED_COMMENT) &&
		    parse_integer(comment + strlen(PPROF_COVERED_COMMENT), &sampled))
			covered = MIN(covered, sampled);
		else if (*comment && !comment_read(reader->profile, comment))
			profile_add_note(reader->profile, comment);
	}
	if (covered > 0)
		profile_cover(reader->profile, (struct span){start, start + covered});
}

/* A frame with the module and address, named "module+0xOFFSET" if the file gives no function. */
static struct frame frame_at(struct pprof_reader *reader, const Pprof__Location *location)
{
	struct frame frame = {.address = location->address};
	uint32_t place = intern_find(&reader->mappings, &location->mapping_id, sizeof(uint64_t));

	if (place == INTERN_ABSENT)
		return frame;

	const Pprof__Mapping *mapping = reader->file->mapping[place];
	struct module module = {string_at(reader, mapping->filename),
	                        string_at(reader, mapping->build_id)};
	frame.module = intern_add(&reader->profile->modules, &module, sizeof(module));
	frame.address += mapping->file_offset - mapping->memory_start;
	if (location->n_line == 0 && module.path) {
		AUTO_FREE char *name = format_text(
			"%s+0x%" PRIx64,
			text_basename(profile_string(reader->profile, module.path)), frame.address);
		frame.name = profile_add_string(reader->profile, name);
	}
	return frame;
}

/* A name that differs from the symbol is ready to show. */
static uint32_t function_name(struct pprof_reader *reader, const Pprof__Function *function)
{
	uint32_t name = string_at(reader, function->name);
	uint32_t symbol = string_at(reader, function->system_name);

	if (name && name != symbol)
		return name;

	const char *text = profile_string(reader->profile, symbol);
	return foreign_add_name(reader->profile, text, strlen(text));
}

static void read_location(struct pprof_reader *reader, const Pprof__Location *location)
{
	struct frame frame = frame_at(reader, location);

	for (size_t i = 0; i < location->n_line; i++) {
		uint32_t place =
			place_of(reader, &reader->functions, location->line[i]->function_id);
		if (place == INTERN_ABSENT)
			continue;
		const Pprof__Function *function = reader->file->function[place];
		frame.name = function_name(reader, function);
		frame.file = string_at(reader, function->filename);
		frame.line = MAX(location->line[i]->line, 0);
		frame.kind = i + 1 < location->n_line ? FRAME_INLINED : FRAME_NATIVE;
		VECTOR_PUSH(reader->location_frames, foreign_add_frame(reader->profile, frame));
	}
	if (location->n_line == 0)
		VECTOR_PUSH(reader->location_frames, foreign_add_frame(reader->profile, frame));
	intern_append(&reader->locations, &location->id, sizeof(location->id));
	VECTOR_PUSH(reader->location_ends, reader->location_frames.count);
}

static void read_attribute(struct pprof_reader *reader, const Pprof__Label *label)
{
	uint32_t key = string_at(reader, label->key);
	uint32_t value = string_at(reader, label->str);

	if (key && value &&
	    !key_values_add(&reader->attributes, profile_string(reader->profile, key),
	                    profile_string(reader->profile, value)))
		profile_add_note(reader->profile, "labels past 4 KB for one sample are left out");
}

/* Returns the label set. Labels that Ember does not know go to `reader->attributes`. */
static uint32_t read_labels(struct pprof_reader *reader, const Pprof__Sample *sample)
{
	struct labels labels = {0};

	reader->attributes.size = 0;
	for (size_t i = 0; i < sample->n_label; i++) {
		const Pprof__Label *label = sample->label[i];
		const char *name = text_at(reader, label->key);
		reader->has_base |= text_equal(name, "pprof::base");
		int key = 0;
		while (key < LABEL_COUNT &&
		       !(label_names[key] && text_equal(label_names[key], name)))
			key++;
		if (key < LABEL_FIRST_STRING && !label->str)
			labels.value[key] = (uint32_t)label->num + (key == LABEL_CPU);
		else if (key >= LABEL_FIRST_STRING && key < LABEL_COUNT)
			labels.value[key] = string_at(reader, label->str);
		else if (label->str)
			read_attribute(reader, label);
	}
	return profile_add_labels(reader->profile, &labels);
}

static uint32_t read_stack(struct pprof_reader *reader, const Pprof__Sample *sample)
{
	reader->stack.count = 0;
	for (size_t i = 0; i < sample->n_location_id && !reader->damaged; i++) {
		uint32_t place = place_of(reader, &reader->locations, sample->location_id[i]);
		if (place == INTERN_ABSENT)
			continue;
		for (size_t at = place ? reader->location_ends.items[place - 1] : 0;
		     at < reader->location_ends.items[place]; at++)
			VECTOR_PUSH(reader->stack, reader->location_frames.items[at]);
		reader->damaged |= reader->stack.count > MAX_STACK_READ;
	}
	reverse_ids(reader->stack.items, reader->stack.count);
	return foreign_add_stack(reader->profile, &reader->stack);
}

static int read_sample(struct pprof_reader *reader, const Pprof__Sample *sample,
                       struct error *error)
{
	const struct profile_info *info = &reader->profile->info;

	reader->damaged |= sample->n_value != reader->file->n_sample_type;
	if (reader->damaged)
		return 0;

	struct row row = {.count = sample->value[reader->count_index],
	                  .weight = sample->value[reader->weight_index] * reader->scale};
	reader->has_negatives |= row.weight < 0 || row.count < 0;
	if (row.weight == 0)
		return 0;
	if (reader->count_index == reader->weight_index && info->unit != WEIGHT_EVENTS)
		row.count = info->period ? row.weight / info->period : 1;
	row.labels = read_labels(reader, sample);
	row.attributes = profile_add_attributes(reader->profile, buffer_text(&reader->attributes));
	row.stack = read_stack(reader, sample);
	profile_add_row(reader->profile, row);
	return input_check_size(reader->input, reader->profile, error);
}

static void note_decreases(struct profile *profile, double growth, double loss, struct row largest)
{
	struct stack stack = profile_stack(profile, largest.stack);
	uint32_t leaf = stack.depth ? stack.frames[stack.depth - 1] : 0;
	struct measure measure;
	struct error unused;

	measure_choose(&profile->info, VALUE_AUTO, &measure, &unused);
	growth = measure_row(&measure, &(struct row){.weight = growth});
	loss = measure_row(&measure, &(struct row){.weight = loss});

	profile_format_note(
		profile,
		"this is the change over a period: the stacks that grew, by %s, are shown; others "
		"shrank by %s, most of all in %s",
		measure_words(&measure, growth).text, measure_words(&measure, loss).text,
		profile_string(profile, profile_frame(profile, leaf)->name));
}

/*
 * Go answers ?seconds=N with the difference between two snapshots. A profile holds no negative
 * weights, so it keeps each stack's net growth.
 */
static int keep_growth(struct pprof_reader *reader, struct error *error)
{
	struct profile *profile = reader->profile;
	struct row largest = {0};
	double growth = 0, loss = 0;
	size_t kept = 0;

	if (reader->has_base || profile->info.type == PROFILE_CPU)
		return input_fail(
			reader->input, error,
			"is pprof's difference between two profiles: give emberctl diff those two");
	for (size_t i = 0; i < profile->rows.count; i++)
		row_promote_attributes(profile, &profile->rows.items[i], NULL);
	profile_sum_rows(profile, 0);
	for (size_t i = 0; i < profile->rows.count; i++) {
		struct row row = profile->rows.items[i];
		growth += MAX(row.weight, 0);
		loss -= MIN(row.weight, 0);
		if (row.weight < largest.weight)
			largest = row;
		/* The count may have fallen while the bytes grew. */
		row.count = MAX(row.count, 1);
		if (row.weight > 0)
			profile->rows.items[kept++] = row;
	}
	profile->rows.count = kept;
	if (loss > 0)
		note_decreases(profile, growth, loss, largest);
	return 0;
}

static void reader_deinit(struct pprof_reader *reader)
{
	if (reader->file)
		pprof__profile__free_unpacked(reader->file, NULL);
	intern_deinit(&reader->mappings);
	intern_deinit(&reader->functions);
	intern_deinit(&reader->locations);
	free(reader->location_frames.items);
	free(reader->location_ends.items);
	free(reader->stack.items);
	buffer_deinit(&reader->attributes);
}

static int damaged(const struct input *input, struct error *error)
{
	return input_fail(input, error, "is damaged, or not a profile: " KNOWN_FORMATS);
}

bool is_pprof(const struct input *input)
{
	size_t size = MIN(input->bytes.size, BYTES_TO_SNIFF);

	return memchr(input->bytes.data, FIELD_1_TAG, size) ||
	       memchr(input->bytes.data, '\0', size);
}

int read_pprof(struct input *input, struct profile *profile, struct error *error)
{
	__attribute__((cleanup(reader_deinit))) struct pprof_reader reader = {input, profile};

	TRY(input_read_all(input, MAX_BINARY_SIZE, error));
	const Pprof__Profile *file = reader.file =
		pprof__profile__unpack(NULL, input->bytes.size, input->bytes.data);
	if (!file || file->n_sample_type == 0 || file->n_string_table == 0)
		return damaged(input, error);
	TRY(choose_value(&reader, error));
	set_type(&reader);
	read_times_and_comments(&reader);
	for (size_t i = 0; i < file->n_mapping; i++)
		intern_append(&reader.mappings, &file->mapping[i]->id, sizeof(uint64_t));
	for (size_t i = 0; i < file->n_function; i++)
		intern_append(&reader.functions, &file->function[i]->id, sizeof(uint64_t));
	for (size_t i = 0; i < file->n_location; i++)
		read_location(&reader, file->location[i]);
	for (size_t i = 0; i < file->n_sample; i++)
		TRY(read_sample(&reader, file->sample[i], error));
	if (reader.damaged)
		return damaged(input, error);
	return reader.has_negatives ? keep_growth(&reader, error) : 0;
}
