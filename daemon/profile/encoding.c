#include "profile/encoding.h"

#include <math.h>
#include <zstd.h>

#include "base/library_cleanup.h"
#include "base/text.h"
#include "ember/limits.h"

#define HEADER_SIZE (sizeof(PROFILE_MAGIC) - 1 + 1)
#define MAX_BODY_SIZE (2048 * MIB)
#define COMPRESSION_LEVEL 1
#define LARGEST_NUMBER 0x1p128 /* So that sums and squares stay finite. */

#define PUT_INTEGERS(out, ...) \
	put_integers(out, (uint64_t[]){__VA_ARGS__}, ARRAY_LENGTH(((uint64_t[]){__VA_ARGS__})))

static void put_integers(struct buffer *out, const uint64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_varint(out, values[i]);
}

/* A whole number n is the varint 2n. Anything else is a 1, then the eight bytes of the double. */
static void put_number(struct buffer *out, double value)
{
	if (value >= 0 && value < 0x1p62 && value == floor(value)) {
		buffer_varint(out, (uint64_t)value * 2);
		return;
	}
	buffer_varint(out, 1);
	buffer_append(out, &value, sizeof(value));
}

static double get_number(struct cursor *in)
{
	uint64_t doubled = cursor_varint(in);
	double value = doubled >> 1;

	if (doubled & 1)
		cursor_copy(in, &value, sizeof(value));
	if (!(value >= 0 && value <= LARGEST_NUMBER))
		cursor_fail(in);
	return value;
}

static void put_text(struct buffer *out, const char *text)
{
	buffer_append(out, text, strlen(text) + 1);
}

static void put_span(struct buffer *out, struct span span)
{
	buffer_varint(out, MAX(span.start, 0));
	buffer_varint(out, MAX(span.end, 0));
}

static int64_t get_time(struct cursor *in)
{
	return cursor_below(in, (uint64_t)INT64_MAX + 1);
}

static struct span get_span(struct cursor *in)
{
	int64_t start = get_time(in);

	return (struct span){start, get_time(in)};
}

/* Writes how many entries are new, and returns the id of the first. Entry 0 is never sent. */
static uint32_t put_range(struct buffer *out, const struct intern *table, uint32_t *mark)
{
	uint32_t first = MAX(*mark, 1);

	buffer_varint(out, table->count - first);
	*mark = table->count;
	return first;
}

/* Every entry takes at least a byte, so a count above the bytes that are left is corrupt. */
static size_t get_count(struct cursor *in)
{
	return cursor_below(in, in->left);
}

void encode_frame_rest(struct buffer *out, const struct frame *frame)
{
	PUT_INTEGERS(out, frame->module, frame->file, frame->line, frame->kind, frame->gap,
	             frame->generation);
}

void decode_frame_rest(struct cursor *in, const struct profile *profile, struct frame *frame)
{
	frame->module = cursor_below(in, profile->modules.count);
	frame->file = cursor_below(in, profile->strings.count);
	frame->line = cursor_varint(in);
	frame->kind = cursor_below(in, FRAME_KIND_COUNT);
	frame->gap = cursor_below(in, GAP_LIMIT);
	frame->generation = cursor_varint(in);
}

struct module decode_module(struct cursor *in, const struct profile *profile)
{
	uint32_t path = cursor_below(in, profile->strings.count);

	return (struct module){path, cursor_below(in, profile->strings.count)};
}

void decode_labels(struct cursor *in, const struct profile *profile, int first, int end,
                   struct labels *labels)
{
	for (int label = first; label < end; label++) {
		uint32_t value = label < LABEL_FIRST_STRING
		                         ? cursor_varint(in)
		                         : cursor_below(in, profile->strings.count);
		if (label < LABEL_COUNT)
			labels->value[label] = value;
	}
}

static void put_dictionary(const struct profile *profile, struct dictionary_mark *mark,
                           struct buffer *out)
{
	for (uint32_t id = put_range(out, &profile->strings, &mark->strings); id < mark->strings;
	     id++)
		put_text(out, profile_string(profile, id));
	for (uint32_t id = put_range(out, &profile->modules, &mark->modules); id < mark->modules;
	     id++) {
		buffer_varint(out, profile_module(profile, id)->path);
		buffer_varint(out, profile_module(profile, id)->build_id);
	}
	for (uint32_t id = put_range(out, &profile->frames, &mark->frames); id < mark->frames;
	     id++) {
		const struct frame *frame = profile_frame(profile, id);
		PUT_INTEGERS(out, frame->address, frame->name);
		encode_frame_rest(out, frame);
	}
	for (uint32_t id = put_range(out, &profile->stacks, &mark->stacks); id < mark->stacks;
	     id++) {
		struct stack stack = profile_stack(profile, id);
		buffer_varint(out, stack.depth);
		buffer_varints(out, stack.frames, stack.depth);
	}
	buffer_varint(out, LABEL_COUNT);
	for (uint32_t id = put_range(out, &profile->label_sets, &mark->label_sets);
	     id < mark->label_sets; id++)
		buffer_varints(out, profile_labels(profile, id)->value, LABEL_COUNT);
}

static void get_strings_and_modules(struct profile *profile, struct cursor *in)
{
	char clean[EMBER_MAX_NAME + 1];

	for (size_t left = get_count(in); left > 0 && !in->overrun; left--) {
		const char *text = cursor_text(in);
		intern_append(&profile->strings, clean,
		              text_clean(clean, sizeof(clean), text, strlen(text)));
	}
	for (size_t left = get_count(in); left > 0 && !in->overrun; left--) {
		struct module module = decode_module(in, profile);
		intern_append(&profile->modules, &module, sizeof(module));
	}
}

/* The hot loop: a large profile is mostly frame ids. A local cursor can stay in registers. */
static void get_ids(struct cursor *in, uint32_t bound, uint32_t *ids, size_t count)
{
	struct cursor copy = *in;

	for (size_t i = 0; i < count; i++) {
		uint64_t id = cursor_mixed_varint(&copy);
		if (id >= bound)
			cursor_fail(&copy);
		ids[i] = id < bound ? id : 0;
	}
	*in = copy;
}

static void get_frames_and_stacks(struct profile *profile, struct cursor *in)
{
	AUTO_FREE uint32_t *frames = NULL;
	size_t capacity = 0;

	for (size_t left = get_count(in); left > 0 && !in->overrun; left--) {
		struct frame frame;
		frame.address = cursor_varint(in);
		frame.name = cursor_below(in, profile->strings.count);
		decode_frame_rest(in, profile, &frame);
		intern_append_lazily(&profile->frames, &frame, sizeof(frame));
	}
	for (size_t left = get_count(in); left > 0 && !in->overrun; left--) {
		size_t depth = get_count(in);
		RESERVE(frames, capacity, depth);
		get_ids(in, profile->frames.count, frames, depth);
		intern_append_lazily(&profile->stacks, frames, depth * sizeof(*frames));
	}
}

static void get_label_sets(struct profile *profile, struct cursor *in)
{
	int label_count = cursor_below(in, MAX_STORED_LABELS);

	for (size_t left = get_count(in); left > 0 && !in->overrun; left--) {
		struct labels labels = {0};
		decode_labels(in, profile, 0, label_count, &labels);
		intern_append_lazily(&profile->label_sets, &labels, sizeof(labels));
	}
}

static void put_info(const struct profile *profile, struct buffer *out)
{
	const struct profile_info *info = &profile->info;

	PUT_INTEGERS(out, info->type, info->unit);
	put_text(out, info->measure);
	buffer_varint(out, info->period);
	put_span(out, info->asked);
	PUT_INTEGERS(out, info->resolution, info->dropped_labels, info->foreign,
	             profile->covered.count);
	for (size_t i = 0; i < profile->covered.count; i++)
		put_span(out, profile->covered.items[i]);
	buffer_varint(out, profile->notes.count);
	for (size_t i = 0; i < profile->notes.count; i++)
		buffer_varint(out, profile->notes.items[i]);
}

static void get_info(struct profile *profile, struct cursor *in)
{
	struct profile_info *info = &profile->info;

	info->type = cursor_below(in, PROFILE_TYPE_COUNT);
	info->unit = cursor_below(in, WEIGHT_BYTES + 1);
	const char *measure = cursor_text(in);
	text_clean(info->measure, sizeof(info->measure), measure, strlen(measure));
	info->period = get_time(in);
	info->asked = get_span(in);
	info->resolution = get_time(in);
	info->dropped_labels = cursor_varint(in);
	info->foreign = cursor_below(in, 2);
	profile->covered.count = 0;
	int64_t previous_end = 0;
	for (size_t left = get_count(in); left > 0 && !in->overrun; left--) {
		struct span span = get_span(in);
		if (span.start < previous_end)
			cursor_fail(in);
		profile_cover(profile, span);
		previous_end = MAX(span.start, span.end);
	}
	profile->notes.count = 0;
	for (size_t left = get_count(in); left > 0 && !in->overrun; left--)
		VECTOR_PUSH(profile->notes, cursor_below(in, profile->strings.count));
}

static void put_rows(const struct profile *profile, struct buffer *out)
{
	uint64_t time = 0;

	buffer_varint(out, profile->rows.count);
	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		buffer_zigzag(out, (int64_t)((uint64_t)row->time - time));
		time = row->time;
		buffer_varint(out, row->stack);
		buffer_varint(out, row->labels);
		put_number(out, row->count);
		put_number(out, row->weight);
	}
}

static void get_rows(struct profile *profile, struct cursor *in)
{
	uint64_t time = 0;

	profile->rows.count = 0;
	for (size_t left = get_count(in); left > 0 && !in->overrun; left--) {
		struct row row = {0};
		time += (uint64_t)cursor_zigzag(in);
		row.time = (int64_t)time;
		if (row.time < 0)
			cursor_fail(in);
		row.stack = cursor_below(in, profile->stacks.count);
		row.labels = cursor_below(in, profile->label_sets.count);
		row.count = get_number(in);
		row.weight = get_number(in);
		profile_add_row(profile, row);
	}
}

static void put_totals(const struct profile *profile, struct buffer *out)
{
	buffer_varint(out, profile->totals.count);
	for (size_t i = 0; i < profile->totals.count; i++) {
		const struct total *total = &profile->totals.items[i];
		PUT_INTEGERS(out, total->name, total->labels, total->counts.calls,
		             total->counts.errors, total->counts.time, total->counts.longest);
	}
}

/* Optional: a file may end before the totals, or before any later section. */
static void get_totals(struct profile *profile, struct cursor *in)
{
	profile->totals.count = 0;
	for (size_t left = in->left ? get_count(in) : 0; left > 0 && !in->overrun; left--) {
		struct total total;
		total.name = cursor_below(in, profile->strings.count);
		total.labels = cursor_below(in, profile->label_sets.count);
		total.counts.calls = cursor_varint(in);
		total.counts.errors = cursor_varint(in);
		total.counts.time = cursor_varint(in);
		total.counts.longest = cursor_varint(in);
		VECTOR_PUSH(profile->totals, total);
	}
}

static void put_supplement(const struct profile *profile, struct buffer *out)
{
	PUT_INTEGERS(out, profile->info.runs, profile->info.is_damaged, profile->losses.count);
	for (size_t i = 0; i < profile->losses.count; i++) {
		const struct loss *loss = &profile->losses.items[i];
		PUT_INTEGERS(out, loss->time, loss->reason);
		put_number(out, loss->count);
		put_number(out, loss->weight);
	}
}

static void get_supplement(struct profile *profile, struct cursor *in)
{
	bool is_there = in->left > 0;

	profile->losses.count = 0;
	profile->info.runs = is_there ? cursor_below(in, UINT32_MAX + UINT64_C(1)) : 0;
	profile->info.is_damaged = is_there && cursor_below(in, 2);
	for (size_t left = is_there ? get_count(in) : 0; left > 0 && !in->overrun; left--) {
		struct loss loss;
		loss.time = get_time(in);
		loss.reason = cursor_below(in, GAP_LIMIT);
		loss.count = get_number(in);
		loss.weight = get_number(in);
		if (gap_class(loss.reason) != GAP_CLASS_LOST)
			loss.reason = GAP_LOST_UNSTATED;
		VECTOR_PUSH(profile->losses, loss);
	}
}

static void put_attributes(const struct profile *profile, struct buffer *out)
{
	for (size_t i = 0; profile->attributes.size && i < profile->rows.count; i++)
		put_text(out, profile_attributes(profile, &profile->rows.items[i]));
}

static void get_attributes(struct profile *profile, struct cursor *in)
{
	size_t count = in->left ? profile->rows.count : 0;

	profile->attributes.size = 0;
	for (size_t i = 0; i < count; i++)
		profile->rows.items[i].attributes =
			profile_add_attributes(profile, cursor_text(in));
}

void profile_encode_additions(const struct profile *profile, struct dictionary_mark *mark,
                              struct buffer *out)
{
	put_dictionary(profile, mark, out);
	put_info(profile, out);
	put_rows(profile, out);
	put_totals(profile, out);
	put_supplement(profile, out);
	put_attributes(profile, out);
}

static int damaged(struct error *error)
{
	return fail(error, -EBADMSG, "the profile is damaged or cut short: fetch or copy it again");
}

int profile_decode_additions(struct profile *profile, const void *bytes, size_t size,
                             struct error *error)
{
	struct cursor in = cursor_over(bytes, size);

	get_strings_and_modules(profile, &in);
	get_frames_and_stacks(profile, &in);
	get_label_sets(profile, &in);
	get_info(profile, &in);
	get_rows(profile, &in);
	get_totals(profile, &in);
	get_supplement(profile, &in);
	get_attributes(profile, &in);
	return in.overrun || in.left ? damaged(error) : 0;
}

void profile_encode(const struct profile *profile, struct buffer *out)
{
	AUTO_BUFFER struct buffer body = {0};
	AUTO(ZSTD_freeCCtx) ZSTD_CCtx *context = ZSTD_createCCtx();

	profile_encode_additions(profile, &(struct dictionary_mark){0}, &body);
	buffer_append(out, PROFILE_MAGIC, strlen(PROFILE_MAGIC));
	buffer_varint(out, PROFILE_VERSION);
	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
	size_t bound = ZSTD_compressBound(body.size);
	size_t size =
		ZSTD_compress2(context, buffer_extend(out, bound), bound, body.data, body.size);
	assert(!ZSTD_isError(size));
	out->size -= bound - size;
}

bool profile_is_encoded(const void *bytes, size_t size)
{
	/* The version is a control byte, so no text that starts with the same letters passes. */
	return size >= HEADER_SIZE && memcmp(bytes, PROFILE_MAGIC, HEADER_SIZE - 1) == 0 &&
	       ((const uint8_t *)bytes)[HEADER_SIZE - 1] < ' ';
}

int profile_decode(const void *bytes, size_t size, struct profile **ret, struct error *error)
{
	if (!profile_is_encoded(bytes, size))
		return fail(error, -EBADMSG,
		            "this is not an ember profile: save one with -o FILE.ember");

	struct cursor in = cursor_over(bytes, size);
	cursor_bytes(&in, HEADER_SIZE - 1);
	unsigned version = cursor_u8(&in);
	if (version == 0 || version > PROFILE_VERSION)
		return fail(error, -ENOTSUP,
		            "the profile has format version %u, and this release reads up to %d: "
		            "upgrade Ember",
		            version, PROFILE_VERSION);
	unsigned long long body_size = ZSTD_getFrameContentSize(in.at, in.left);
	if (body_size >= ZSTD_CONTENTSIZE_ERROR)
		return damaged(error);
	if (body_size > MAX_BODY_SIZE)
		return fail(error, -EFBIG,
		            "the profile unpacks to over 2 GB: ask for a shorter range");

	AUTO_FREE void *body = allocate(body_size, 1);
	if (ZSTD_decompress(body, body_size, in.at, in.left) != body_size)
		return damaged(error);
	AUTO(profile_destroy) struct profile *profile = profile_create(PROFILE_OTHER);
	TRY(profile_decode_additions(profile, body, body_size, error));
	*ret = TAKE(profile);
	return 0;
}
