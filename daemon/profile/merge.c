#include "profile/merge.h"

#include "base/text.h"
#include "profile/range.h"

struct copier copier_between(struct profile *to, const struct profile *from)
{
	return (struct copier){
		.to = to,
		.from = from,
		.strings = allocate(from->strings.count, sizeof(uint32_t)),
		.modules = allocate(from->modules.count, sizeof(uint32_t)),
		.frames = allocate(from->frames.count, sizeof(uint32_t)),
		.stacks = allocate(from->stacks.count, sizeof(uint32_t)),
		.label_sets = allocate(from->label_sets.count, sizeof(uint32_t)),
	};
}

void copier_deinit(struct copier *copier)
{
	free(copier->strings);
	free(copier->modules);
	free(copier->frames);
	free(copier->stacks);
	free(copier->label_sets);
	free(copier->scratch.items);
}

static uint32_t add(const struct copier *copier, struct intern *table, const void *key, size_t size)
{
	return (copier->appends ? intern_append_lazily : intern_add)(table, key, size);
}

uint32_t copier_string(struct copier *copier, uint32_t id)
{
	if (id && !copier->strings[id])
		copier->strings[id] =
			add(copier, &copier->to->strings, profile_string(copier->from, id),
		            intern_key_size(&copier->from->strings, id));
	return copier->strings[id];
}

uint32_t copier_module(struct copier *copier, uint32_t id)
{
	if (id && !copier->modules[id]) {
		struct module module = *profile_module(copier->from, id);
		module.path = copier_string(copier, module.path);
		module.build_id = copier_string(copier, module.build_id);
		copier->modules[id] = add(copier, &copier->to->modules, &module, sizeof(module));
	}
	return copier->modules[id];
}

struct frame copier_translate_frame(struct copier *copier, struct frame frame)
{
	frame.name = copier_string(copier, frame.name);
	frame.module = copier_module(copier, frame.module);
	frame.file = copier_string(copier, frame.file);
	if (copier->sums_addresses && frame.kind == FRAME_NATIVE && !frame_is_unnamed(&frame))
		frame.address = 0;
	return frame;
}

uint32_t copier_frame(struct copier *copier, uint32_t id)
{
	if (id && !copier->frames[id]) {
		struct frame frame =
			copier_translate_frame(copier, *profile_frame(copier->from, id));
		copier->frames[id] = profile_add_frame(copier->to, &frame);
	}
	return copier->frames[id];
}

uint32_t copier_stack(struct copier *copier, uint32_t id)
{
	if (id && !copier->stacks[id]) {
		struct stack stack = profile_stack(copier->from, id);
		RESERVE(copier->scratch.items, copier->scratch.capacity, stack.depth);
		for (size_t i = 0; i < stack.depth; i++)
			copier->scratch.items[i] = copier_frame(copier, stack.frames[i]);
		copier->stacks[id] =
			profile_add_stack(copier->to, copier->scratch.items, stack.depth);
	}
	return copier->stacks[id];
}

uint32_t copier_some_labels(struct copier *copier, uint32_t id, uint32_t kept)
{
	struct labels labels = labels_only(profile_labels(copier->from, id), kept);

	for (int label = LABEL_FIRST_STRING; label < LABEL_COUNT; label++)
		labels.value[label] = copier_string(copier, labels.value[label]);
	return add(copier, &copier->to->label_sets, &labels, sizeof(labels));
}

uint32_t copier_labels(struct copier *copier, uint32_t id)
{
	if (id && !copier->label_sets[id])
		copier->label_sets[id] = copier_some_labels(copier, id, UINT32_MAX);
	return copier->label_sets[id];
}

struct row copier_translate_row(struct copier *copier, struct row row, uint32_t stack)
{
	row.stack = stack;
	row.labels = copier_labels(copier, row.labels);
	row.attributes = profile_add_attributes(copier->to, profile_attributes(copier->from, &row));
	return row;
}

void copier_row(struct copier *copier, struct row row)
{
	profile_add_row(copier->to,
	                copier_translate_row(copier, row, copier_stack(copier, row.stack)));
}

void copier_total(struct copier *copier, struct total total)
{
	total.name = copier_string(copier, total.name);
	total.labels = copier_labels(copier, total.labels);
	VECTOR_PUSH(copier->to->totals, total);
}

static void copy_coverage_and_notes(struct profile *to, const struct profile *from)
{
	for (size_t i = 0; i < from->covered.count; i++)
		profile_cover(to, from->covered.items[i]);
	for (size_t i = 0; i < from->notes.count; i++)
		profile_add_note(to, profile_string(from, from->notes.items[i]));
}

static void copy_losses(struct profile *to, const struct profile *from)
{
	for (size_t i = 0; i < from->losses.count; i++)
		profile_add_loss(to, from->losses.items[i]);
}

struct profile *profile_create_like(const struct profile *model)
{
	struct profile *profile = profile_create(model->info.type);

	profile->info = model->info;
	copy_coverage_and_notes(profile, model);
	copy_losses(profile, model);
	return profile;
}

static void copy_rows_and_totals(struct profile *to, const struct profile *from)
{
	AUTO_COPIER struct copier copier = copier_between(to, from);

	for (size_t i = 0; i < from->rows.count; i++)
		copier_row(&copier, from->rows.items[i]);
	for (size_t i = 0; i < from->totals.count; i++)
		copier_total(&copier, from->totals.items[i]);
}

struct profile *profile_copy(const struct profile *original)
{
	struct profile *copy = profile_create_like(original);

	copy_rows_and_totals(copy, original);
	return copy;
}

static const char *measure_name(const struct profile_info *info)
{
	return info->measure[0] ? info->measure : profile_types[info->type].name;
}

int profile_merge_info(struct profile *to, const struct profile *from, struct error *error)
{
	struct profile_info *info = &to->info;
	const struct profile_info *other = &from->info;

	if (info->type != other->type || info->unit != other->unit ||
	    !text_equal(info->measure, other->measure))
		return fail(
			error, -EINVAL,
			"a profile of type %s does not merge with one of type %s: take each type "
			"on its own",
			measure_name(other), measure_name(info));
	if (other->period && (!info->period || other->period < info->period))
		info->period = other->period;
	info->asked = span_union(info->asked, other->asked);
	info->resolution = MAX(info->resolution, other->resolution);
	info->dropped_labels |= other->dropped_labels;
	info->foreign |= other->foreign;
	info->is_damaged |= other->is_damaged;
	info->is_downsampled |= other->is_downsampled;
	copy_coverage_and_notes(to, from);
	return 0;
}

void profile_count_means(struct profile *profile)
{
	int64_t duration =
		profile_types[profile->info.type].averages ? profile_duration(profile) : 0;

	for (size_t i = 0; duration > 0 && i < profile->rows.count; i++)
		profile->rows.items[i].count = profile->rows.items[i].weight / duration;
}

int profile_merge(struct profile *to, const struct profile *from, struct error *error)
{
	TRY(profile_merge_info(to, from, error));
	to->info.runs = to->info.runs && from->info.runs ? to->info.runs + from->info.runs : 0;
	copy_losses(to, from);
	copy_rows_and_totals(to, from);
	profile_count_means(to);
	return 0;
}

void profile_sum_rows(struct profile *profile, int64_t step)
{
	AUTO_INTERN struct intern seen = {0};
	struct row *rows = profile->rows.items;

	for (size_t i = 0; i < profile->rows.count; i++) {
		struct row row = rows[i];
		row.time = step ? row.time - row.time % step : 0;
		row.attributes = 0;
		uint32_t known = seen.count;
		uint32_t id = intern_add(&seen, &row, offsetof(struct row, count));
		if (id == known) {
			rows[id] = row;
		} else {
			rows[id].count += row.count;
			rows[id].weight += row.weight;
		}
	}
	profile->rows.count = seen.count;
	buffer_deinit(&profile->attributes);

	size_t losses = profile->losses.count;
	profile->losses.count = 0;
	for (size_t i = 0; i < losses; i++) {
		struct loss loss = profile->losses.items[i];
		loss.time = step ? loss.time - loss.time % step : 0;
		profile_add_loss(profile, loss);
	}
	profile->info.resolution = MAX(profile->info.resolution, step);
}

/* The key that matches a frame to its late name. `module` is an id in the amended profile. */
struct place {
	uint64_t address;
	uint32_t module, generation;
};

static uint32_t find_string(const struct profile *in, const struct profile *from, uint32_t id)
{
	return intern_find(&in->strings, profile_string(from, id),
	                   intern_key_size(&from->strings, id));
}

static uint32_t find_module(const struct profile *in, const struct profile *from, uint32_t id)
{
	const struct module *module = profile_module(from, id);
	struct module key = {find_string(in, from, module->path),
	                     find_string(in, from, module->build_id)};

	return intern_find(&in->modules, &key, sizeof(key));
}

size_t profile_amend(struct profile *profile, const struct profile *names)
{
	AUTO_INTERN struct intern places = {0};
	AUTO_COPIER struct copier copier = copier_between(profile, names);
	size_t changed = 0;

	/* Appended one for one, so that a place's id is its frame's id in `names`. */
	for (uint32_t id = 0; id < names->frames.count; id++) {
		const struct frame *frame = profile_frame(names, id);
		struct place place = {frame->address, INTERN_ABSENT, frame->generation};
		if (frame->module && frame->address && !frame_is_unnamed(frame))
			place.module = find_module(profile, names, frame->module);
		intern_append(&places, &place, sizeof(place));
	}
	for (uint32_t id = 1; id < profile->frames.count; id++) {
		const struct frame *old = profile_frame(profile, id);
		if (!frame_is_unnamed(old) && old->kind != FRAME_JIT)
			continue;
		struct place place = {old->address, old->module, old->generation};
		uint32_t found = intern_find(&places, &place, sizeof(place));
		if (found == INTERN_ABSENT)
			continue;
		struct frame named = copier_translate_frame(&copier, *profile_frame(names, found));
		profile_set_frame(profile, id, &named);
		changed++;
	}
	return changed;
}
