#include "report/write/pprof.h"
#include "report/comments.h"

#include <inttypes.h>
#include <math.h>

#include "base/gzip.h"
#include "profile/merge.h"
#include "profile/row_labels.h"
#include "report/pprof.pb-c.h"
#include "report/report.h"
#include "report/roots.h"

#define GZIP_LEVEL 3
#define PAGE 4096

#define VALUE_NAMES(type, trigger, count, weight, ...) [PROFILE_##type] = {count, weight},

const struct pprof_value_names pprof_value_names[PROFILE_TYPE_COUNT] = {
	[PROFILE_OTHER] = {"samples", "events"},
	[PROFILE_CPU] = {"samples", "cpu"},
	TRIGGERED_PROFILE_TYPES(VALUE_NAMES, VALUE_NAMES)};

static const char *const unit_names[] = {
	[WEIGHT_EVENTS] = "count",
	[WEIGHT_NANOSECONDS] = "nanoseconds",
	[WEIGHT_BYTES] = "bytes",
};

/*
 * Concatenated protobuf messages parse as one, so each entry is packed on its own as soon as it is
 * known. Ids are positions plus one, as Parca demands.
 */
struct encoder {
	struct profile *profile; /* A private copy, whose strings are the string table. */
	FILE *out;
	struct buffer packed;
	struct intern locations; /* A frame and those inlined into it. */
	struct intern functions; /* A name, a file and a first line. */
	struct intern modules;
	VECTOR(Pprof__Mapping) mappings;
	double carry[2];
};

#define PUT_ENTRY(encoder, field, entry)                    \
	do {                                                \
		Pprof__Profile part = PPROF__PROFILE__INIT; \
		__typeof__(entry) pointer = (entry);        \
		part.n_##field = 1;                         \
		part.field = &pointer;                      \
		put_part(encoder, &part);                   \
	} while (0)

static void put_part(struct encoder *encoder, const Pprof__Profile *part)
{
	size_t size = pprof__profile__get_packed_size(part);

	encoder->packed.size = 0;
	pprof__profile__pack(part, buffer_extend(&encoder->packed, size));
	fwrite(encoder->packed.data, 1, size, encoder->out);
}

/* A copy with one row for each sample that will go out. */
static struct profile *reduce(const struct profile *from, const struct pprof_options *options)
{
	struct profile *profile = profile_create_like(from);
	AUTO_COPIER struct copier copier = copier_between(profile, from);
	uint32_t needed = options->labels | root_keys_labels(&options->roots);
	uint32_t written = options->labels & ~LABEL_BIT(LABEL_ADVICE);

	for (size_t i = 0; i < from->rows.count; i++) {
		struct row row = from->rows.items[i];
		uint32_t labels = row.labels;
		bool has_roots = options->roots.count > 0 && row_has_roots(from, &row);
		row.stack = copier_stack(&copier, row.stack);
		if (has_roots) {
			row.labels = copier_some_labels(&copier, labels, needed);
			row.stack = profile_add_roots(profile, &row, &options->roots);
		}
		row.labels = copier_some_labels(&copier, labels, written);
		if (written & LABEL_BIT(LABEL_CUSTOM)) {
			row.attributes =
				profile_add_attributes(profile, profile_attributes(from, &row));
			row_promote_attributes(profile, &row, NULL);
		}
		profile_add_row(profile, row);
	}
	profile_sum_rows(profile, 0);
	return profile;
}

static Pprof__Mapping *mapping_of(struct encoder *encoder, uint32_t module)
{
	uint32_t index = intern_add(&encoder->modules, &module, sizeof(module));

	if (index == encoder->mappings.count) {
		Pprof__Mapping mapping = PPROF__MAPPING__INIT;
		mapping.id = index + 1;
		mapping.memory_limit = PAGE;
		mapping.filename = profile_module(encoder->profile, module)->path;
		mapping.build_id = profile_module(encoder->profile, module)->build_id;
		/* Without this, pprof looks for the files and asks the server for symbols. */
		mapping.has_functions = true;
		VECTOR_PUSH(encoder->mappings, mapping);
	}
	return &encoder->mappings.items[index];
}

/* pprof takes the first mapping for the program: use the executable of the heaviest stack. */
static uint32_t main_module(const struct profile *profile)
{
	uint32_t module = 0;
	double heaviest = 0;

	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		struct stack stack = profile_stack(profile, row->stack);
		for (size_t at = 0; at < stack.depth && row->weight > heaviest; at++) {
			const struct frame *frame = profile_frame(profile, stack.frames[at]);
			const char *path = profile_string(
				profile, profile_module(profile, frame->module)->path);
			if (frame->kind == FRAME_NATIVE && *path && !strstr(path, ".so")) {
				module = frame->module;
				heaviest = row->weight;
			}
		}
	}
	return module;
}

static uint64_t function_id(struct encoder *encoder, const struct frame *frame)
{
	uint32_t key[] = {frame->name ?: profile_add_string(encoder->profile, "[unknown]"),
	                  frame->file, frame_has_start_line(frame) ? frame->start_line : 0};
	uint32_t known = encoder->functions.count;
	Pprof__Function function = PPROF__FUNCTION__INIT;

	function.id = intern_add(&encoder->functions, key, sizeof(key)) + 1;
	/* No system name: if it equals the name, pprof cuts out "(...)" and "<...>". */
	function.name = key[0];
	function.filename = key[1];
	/* Go's profile-guided optimisation identifies a call by its offset from the start line. */
	function.start_line = key[2] == UNKNOWN_START_LINE ? 0 : key[2];
	if (function.id > known)
		PUT_ENTRY(encoder, function, &function);
	return function.id;
}

static uint64_t location_id(struct encoder *encoder, const uint32_t *frames, size_t count)
{
	uint32_t known = encoder->locations.count;
	Pprof__Location location = PPROF__LOCATION__INIT;

	location.id = intern_add(&encoder->locations, frames, count * sizeof(*frames)) + 1;
	if (location.id <= known)
		return location.id;

	const struct frame *outer = profile_frame(encoder->profile, frames[0]);
	Pprof__Mapping *mapping = mapping_of(encoder, outer->module);
	AUTO_FREE Pprof__Line *lines = allocate(count, sizeof(*lines));
	AUTO_FREE Pprof__Line **pointers = allocate(count, sizeof(*pointers));
	for (size_t i = 0; i < count; i++) {
		const struct frame *frame = profile_frame(encoder->profile, frames[count - 1 - i]);
		pprof__line__init(&lines[i]);
		lines[i].function_id = function_id(encoder, frame);
		lines[i].line = frame->line;
		pointers[i] = &lines[i];
		mapping->has_filenames |= frame->file != 0;
		mapping->has_line_numbers |= frame->line != 0;
	}
	mapping->has_inline_frames |= count > 1;
	mapping->memory_limit = MAX(mapping->memory_limit, (outer->address | (PAGE - 1)) + 1);
	location.mapping_id = mapping->id;
	location.address = outer->address;
	location.n_line = count;
	location.line = pointers;
	PUT_ENTRY(encoder, location, &location);
	return location.id;
}

/* A key may have only one value, so the program's own label takes the place of Ember's. */
static size_t fill_labels(struct profile *profile, uint32_t label_set,
                          const struct key_value_list *own, Pprof__Label *labels,
                          Pprof__Label **pointers)
{
	size_t count = 0;

	for (; count < own->count; count++) {
		pprof__label__init(pointers[count] = &labels[count]);
		labels[count].key = profile_add_string(profile, own->items[count].key);
		labels[count].str = profile_add_string(profile, own->items[count].value);
	}
	for (int key = 0; key < LABEL_COUNT; key++) {
		uint32_t value = profile_labels(profile, label_set)->value[key];
		if (!value || !label_names[key] || key_value_list_find(own, label_names[key]))
			continue;
		Pprof__Label *label = pointers[count] = &labels[count];
		count++;
		pprof__label__init(label);
		label->key = profile_add_string(profile, label_names[key]);
		if (key >= LABEL_FIRST_STRING)
			label->str = value;
		else
			label->num = value - (key == LABEL_CPU);
		/* pprof discards a 0 that has no unit. */
		if (key == LABEL_CPU)
			label->num_unit = label->key;
	}
	return count;
}

static void put_sample(struct encoder *encoder, const struct row *row)
{
	struct profile *profile = encoder->profile;
	struct stack stack = profile_stack(profile, row->stack);
	AUTO_FREE uint64_t *locations = allocate(stack.depth, sizeof(*locations));
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	AUTO_KEY_VALUES struct key_value_list own = row_labels(profile, row);
	AUTO_FREE Pprof__Label *labels = allocate(LABEL_COUNT + own.count, sizeof(*labels));
	AUTO_FREE Pprof__Label **pointers = allocate(LABEL_COUNT + own.count, sizeof(*pointers));
	bool has_rate = profile->info.type == PROFILE_CPU && profile->info.period > 0;
	double count = has_rate ? row->weight / profile->info.period : row->count;
	int64_t values[] = {fmin(round_keeping_total(count, &encoder->carry[0]), 0x1p62),
	                    fmin(round_keeping_total(row->weight, &encoder->carry[1]), 0x1p62)};

	for (size_t end = stack.depth, start; end > 0; end = start) {
		start = end - 1;
		while (start > 0 &&
		       profile_frame(profile, stack.frames[start])->kind == FRAME_INLINED)
			start--;
		locations[sample.n_location_id++] =
			location_id(encoder, stack.frames + start, end - start);
	}
	sample.location_id = locations;
	sample.n_value = ARRAY_LENGTH(values);
	sample.value = values;
	sample.n_label = fill_labels(profile, row->labels, &own, labels, pointers);
	sample.label = pointers;
	PUT_ENTRY(encoder, sample, &sample);
}

static Pprof__ValueType value_type(struct profile *profile, const char *name, enum weight_unit unit)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	type.type = profile_add_string(profile, name);
	type.unit = profile_add_string(profile, unit_names[unit]);
	return type;
}

static void put_header(struct encoder *encoder)
{
	struct profile *profile = encoder->profile;
	const struct profile_info *info = &profile->info;
	const struct pprof_value_names *names = &pprof_value_names[info->type];
	Pprof__ValueType count = value_type(profile, names->count, WEIGHT_EVENTS);
	Pprof__ValueType weight =
		value_type(profile, info->measure[0] ? info->measure : names->weight, info->unit);
	Pprof__Profile header = PPROF__PROFILE__INIT;
	struct comments own = comments_of(profile);
	AUTO_FREE int64_t *comments =
		allocate(profile->notes.count + own.count + 1, sizeof(*comments));
	struct span span = info->asked;

	if (profile->covered.count > 0)
		span = (struct span){profile->covered.items[0].start,
		                     profile->covered.items[profile->covered.count - 1].end};
	for (size_t i = 0; i < profile->notes.count; i++)
		comments[header.n_comment++] = profile->notes.items[i];
	for (size_t i = 0; i < own.count; i++)
		comments[header.n_comment++] = profile_add_string(profile, own.items[i]);
	if (profile->covered.count > 1) {
		AUTO_FREE char *text =
			format_text(PPROF_COVERED_COMMENT "%" PRId64, profile_duration(profile));
		comments[header.n_comment++] = profile_add_string(profile, text);
	}
	header.comment = comments;
	header.n_sample_type = 2;
	header.sample_type = (Pprof__ValueType *[]){&count, &weight};
	header.period_type = &weight;
	header.period = info->period;
	header.time_nanos = span.start;
	header.duration_nanos = MAX(span.end - span.start, 0);
	put_part(encoder, &header);
}

static void put_tables(struct encoder *encoder)
{
	const struct intern *strings = &encoder->profile->strings;
	AUTO_FREE ProtobufCBinaryData *table = allocate(strings->count, sizeof(*table));
	Pprof__Profile rest = PPROF__PROFILE__INIT;

	for (size_t i = 0; i < encoder->mappings.count; i++)
		PUT_ENTRY(encoder, mapping, &encoder->mappings.items[i]);
	for (uint32_t id = 0; id < strings->count; id++)
		table[id] = (ProtobufCBinaryData){intern_key_size(strings, id),
		                                  intern_key(strings, id)};
	rest.n_string_table = strings->count;
	rest.string_table = table;
	put_part(encoder, &rest);
}

static size_t put_profile(const struct profile *profile, const struct pprof_options *options,
                          FILE *out)
{
	AUTO(profile_destroy) struct profile *reduced = reduce(profile, options);
	AUTO(fclose) FILE *gzip = options->gzip ? gzip_open(out, GZIP_LEVEL) : NULL;
	struct encoder encoder = {reduced, gzip ?: out};
	uint32_t program = main_module(reduced);

	put_header(&encoder);
	if (program)
		mapping_of(&encoder, program);
	for (size_t i = 0; i < reduced->rows.count && !ferror(out); i++)
		put_sample(&encoder, &reduced->rows.items[i]);
	/* With no mapping at all, pprof warns. */
	if (encoder.mappings.count == 0)
		mapping_of(&encoder, 0);
	put_tables(&encoder);
	buffer_deinit(&encoder.packed);
	intern_deinit(&encoder.locations);
	intern_deinit(&encoder.functions);
	intern_deinit(&encoder.modules);
	free(encoder.mappings.items);
	return reduced->rows.count;
}

size_t pprof_encode(const struct profile *profile, const struct pprof_options *options,
                    struct buffer *out)
{
	AUTO(fclose) FILE *stream = buffer_open(out);

	return put_profile(profile, options, stream);
}

void write_pprof(const struct report *report, FILE *out)
{
	const struct root_keys *by = &report->options->by;
	struct pprof_options options = {PPROF_DEFAULT_LABELS | root_keys_labels(by), *by, true};

	put_profile(report->profile, &options, out);
}
