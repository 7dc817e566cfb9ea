#include "profile/profile.h"

#include <stdarg.h>

#include "base/text.h"
#include "ember/limits.h"
#include "model/event_spec.h"

#define MAX_NOTES 64

struct profile *profile_create(enum profile_type type)
{
	struct profile *profile = NEW(struct profile);

	profile->info.type = type;
	profile->info.unit = profile_types[type].unit;
	profile->strings.holds_text = true;
	profile_add_module(profile, "", "");
	profile_add_frame(profile, &(struct frame){0});
	profile_add_stack(profile, NULL, 0);
	profile_add_labels(profile, &(struct labels){0});
	return profile;
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	intern_deinit(&profile->strings);
	intern_deinit(&profile->modules);
	intern_deinit(&profile->frames);
	intern_deinit(&profile->stacks);
	intern_deinit(&profile->label_sets);
	free(profile->rows.items);
	buffer_deinit(&profile->attributes);
	free(profile->totals.items);
	free(profile->losses.items);
	free(profile->covered.items);
	free(profile->notes.items);
	free(profile);
}

uint32_t profile_add_text(struct profile *profile, const char *text, size_t length)
{
	/* Only clean text is ever stored, so text that is found needs no cleaning. */
	uint32_t id = intern_find(&profile->strings, text, length);
	char clean[EMBER_MAX_NAME + 1];

	if (id != INTERN_ABSENT)
		return id;
	return intern_add(&profile->strings, clean, text_clean(clean, sizeof(clean), text, length));
}

uint32_t profile_add_string(struct profile *profile, const char *text)
{
	return text ? profile_add_text(profile, text, strlen(text)) : 0;
}

uint32_t profile_add_module(struct profile *profile, const char *path, const char *build_id)
{
	struct module module;

	module.path = profile_add_string(profile, path);
	module.build_id = profile_add_string(profile, build_id);
	return intern_add(&profile->modules, &module, sizeof(module));
}

uint32_t profile_add_frame(struct profile *profile, const struct frame *frame)
{
	return intern_add(&profile->frames, frame, sizeof(*frame));
}

uint32_t profile_add_marker(struct profile *profile, enum gap_reason gap)
{
	struct frame marker = {
		.name = profile_add_string(profile, gap_marker(gap)),
		.kind = FRAME_MARKER,
		.gap = gap,
	};

	return profile_add_frame(profile, &marker);
}

uint32_t profile_add_stack(struct profile *profile, const uint32_t *frames, size_t depth)
{
	return intern_add(&profile->stacks, frames, depth * sizeof(*frames));
}

uint32_t profile_add_labels(struct profile *profile, const struct labels *labels)
{
	return intern_add(&profile->label_sets, labels, sizeof(*labels));
}

size_t profile_add_attributes(struct profile *profile, const char *key_values)
{
	size_t start = profile->attributes.size;
	char clean[EMBER_MAX_NAME + 1];

	if (!*key_values)
		return 0;
	buffer_append(&profile->attributes, clean,
	              text_clean(clean, sizeof(clean), key_values, strlen(key_values)) + 1);
	return start + 1;
}

void profile_add_row(struct profile *profile, struct row row)
{
	VECTOR_PUSH(profile->rows, row);
}

void profile_add_loss(struct profile *profile, struct loss loss)
{
	size_t count = profile->losses.count;
	struct loss *last = count ? &profile->losses.items[count - 1] : NULL;

	if (last && last->time == loss.time && last->reason == loss.reason) {
		last->count += loss.count;
		last->weight += loss.weight;
	} else {
		VECTOR_PUSH(profile->losses, loss);
	}
}

struct loss profile_sum_losses(const struct profile *profile)
{
	struct loss sum = {.reason = GAP_LOST_UNSTATED};

	for (size_t i = 0; i < profile->losses.count; i++) {
		sum.count += profile->losses.items[i].count;
		sum.weight += profile->losses.items[i].weight;
	}
	return sum;
}

void profile_add_note(struct profile *profile, const char *text)
{
	/* `emberctl probes` returns its matches as notes, so allow more for that type. */
	if (profile->notes.count >=
	    MAX_NOTES + (profile->info.type == PROFILE_PROBE ? MAX_LISTED_EVENTS : 0))
		return;
	uint32_t note = profile_add_string(profile, text);
	for (size_t i = 0; i < profile->notes.count; i++)
		if (profile->notes.items[i] == note)
			return;
	VECTOR_PUSH(profile->notes, note);
}

void profile_format_note(struct profile *profile, const char *format, ...)
{
	char text[2 * EMBER_MAX_NAME]; /* Longer than a note, so that a cut is marked. */
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	profile_add_note(profile, text);
}

void profile_cover(struct profile *profile, struct span span)
{
	if (span.end <= span.start)
		return;
	RESERVE(profile->covered.items, profile->covered.capacity, profile->covered.count + 1);

	/* Spans mostly come in order, so the search starts at the end. */
	struct span *spans = profile->covered.items;
	size_t after = profile->covered.count;
	while (after > 0 && spans[after - 1].start > span.end)
		after--;
	size_t first = after;
	for (; first > 0 && spans[first - 1].end >= span.start; first--) {
		span.start = MIN(span.start, spans[first - 1].start);
		span.end = MAX(span.end, spans[first - 1].end);
	}
	size_t tail = profile->covered.count - after;
	memmove(&spans[first + 1], &spans[after], tail * sizeof(*spans));
	spans[first] = span;
	profile->covered.count = first + 1 + tail;
}

void profile_set_frame(struct profile *profile, uint32_t id, const struct frame *frame)
{
	*(struct frame *)intern_key(&profile->frames, id) = *frame;
}

int64_t profile_duration(const struct profile *profile)
{
	int64_t total = 0;

	for (size_t i = 0; i < profile->covered.count; i++)
		total += profile->covered.items[i].end - profile->covered.items[i].start;
	return total;
}

size_t profile_memory(const struct profile *profile)
{
	return intern_memory(&profile->strings) + intern_memory(&profile->modules) +
	       intern_memory(&profile->frames) + intern_memory(&profile->stacks) +
	       intern_memory(&profile->label_sets) + profile->rows.capacity * sizeof(struct row) +
	       profile->attributes.capacity;
}

void profile_relabel(struct profile *profile, enum label label, const char *text)
{
	AUTO_INTERN struct intern old = profile->label_sets;
	AUTO_FREE uint32_t *new_ids = allocate(old.count, sizeof(*new_ids));
	uint32_t value = profile_add_string(profile, text);
	size_t rows = profile->rows.count;

	profile->label_sets = (struct intern){0};
	profile_add_labels(profile, &(struct labels){0});
	for (size_t i = 0; i < rows + profile->totals.count; i++) {
		uint32_t *id = i < rows ? &profile->rows.items[i].labels
		                        : &profile->totals.items[i - rows].labels;
		if (!new_ids[*id]) {
			struct labels labels = *(struct labels *)intern_key(&old, *id);
			labels.value[label] = value;
			new_ids[*id] = profile_add_labels(profile, &labels);
		}
		*id = new_ids[*id];
	}
}
