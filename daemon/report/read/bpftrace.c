/*
 * The maps that bpftrace prints. An entry is "@name[KEY, KEY]: VALUE", in which a key that is a
 * stack has a line for each frame, from the leaf.
 */
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "report/read/foreign.h"
#include "report/read/readers.h"
#include "report/read/tracer_frames.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_" DIGITS

/* Any further keys share the last slot of `kernel_votes`. */
#define MAX_KEYS 16

struct map {
	bool has_stacks, has_counts;
	/* For each key position: its stacks that look like the kernel's, less the others. */
	int64_t kernel_votes[MAX_KEYS];
};

struct key_frame {
	uint32_t frame;
	uint8_t place; /* Among the entry's keys. */
	bool is_in_stack;
};

/* Where a row came from. */
struct origin {
	uint32_t map, key;
	size_t start, end; /* In `frames`. */
};

struct bpftrace_reader {
	struct input *input;
	struct profile *profile;
	struct intern map_names;
	VECTOR(struct map) maps;
	VECTOR(struct origin) origins;
	struct intern keys; /* Of all entries, as they are spelt. */
	VECTOR(struct key_frame) frames; /* Of all entries, as they are printed. */
	/* The open entry. */
	size_t first_line; /* 0 if there is none. */
	uint32_t map;
	struct buffer key;
	struct labels labels;
	size_t start; /* In `frames`. */
	uint8_t place; /* Of the key that is being read. */
	struct frame_list stack; /* That key, the leaf first. */
};

/* The length of "@name", if a key follows. */
static size_t map_name_length(const char *line)
{
	size_t length = *line == '@' ? 1 + strspn(line + 1, NAME_CHARACTERS) : 0;

	return line[length] == '[' ? length : 0;
}

bool is_bpftrace(const struct input *input)
{
	for (size_t i = 0; i < input->head.count; i++) {
		const char *line = skip_blanks(input->head.items[i]);
		if (MATCHES_ANY(line, "Attaching [1-9]* probe*...", "Attached [1-9]* probe",
		                "Attached [1-9]* probes") ||
		    (map_name_length(line) && line_matches(line, "*[[,]")))
			return true;
	}
	return false;
}

/* The first key that is not a number is nearly always comm. The others become frames. */
static void add_plain_keys(struct bpftrace_reader *reader, const char *text, size_t length)
{
	AUTO_FREE char *copy = format_text("%.*s", (int)length, text);

	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		const char *key = skip_blanks(word);
		reader->place += rest && reader->place < MAX_KEYS - 1;
		if (!*key)
			continue;
		if (!reader->labels.value[LABEL_COMM] && !consists_of(key, DIGITS "-")) {
			foreign_name_thread(reader->profile, &reader->labels, key, strlen(key));
		} else {
			struct frame frame = {.name = profile_add_string(reader->profile, key)};
			VECTOR_PUSH(reader->frames,
			            (struct key_frame){
					    .frame = foreign_add_frame(reader->profile, frame)});
		}
	}
}

static void end_stack(struct bpftrace_reader *reader)
{
	struct map *map = &reader->maps.items[reader->map];
	struct frame_list *stack = &reader->stack;

	if (stack->count == 0)
		return;
	map->has_stacks = true;
	map->kernel_votes[reader->place] +=
		tracer_mark_kernel(reader->profile, stack->items, stack->count) ? 1 : -1;
	for (size_t i = 0; i < stack->count; i++)
		VECTOR_PUSH(reader->frames,
		            (struct key_frame){stack->items[i], reader->place, true});
	stack->count = 0;
}

/* The value of hist() or stats() is no number, and such a map is not read. */
static void end_entry(struct bpftrace_reader *reader, const char *value)
{
	struct map *map = &reader->maps.items[reader->map];
	int64_t count;

	reader->first_line = 0;
	if (!parse_integer(value, &count))
		return;
	map->has_counts = true;
	if (count < 0 && map->has_stacks)
		input_reject(reader->input, "its value is negative");
	if (count <= 0)
		return;
	profile_add_row(reader->profile,
	                (struct row){0, 0, profile_add_labels(reader->profile, &reader->labels),
	                             count, count});
	VECTOR_PUSH(reader->origins,
	            (struct origin){reader->map,
	                            intern_add(&reader->keys, reader->key.data, reader->key.size),
	                            reader->start, reader->frames.count});
}

/* A line that holds plain keys, and perhaps the end of the entry. */
static void parse_keys(struct bpftrace_reader *reader, const char *text)
{
	const char *end = NULL;

	for (const char *at = text; (at = strstr(at, "]:")); at++)
		end = at;

	size_t length = end ? (size_t)(end - text) : strlen(text);
	end_stack(reader);
	buffer_append(&reader->key, text, length);
	add_plain_keys(reader, text, length);
	if (end)
		end_entry(reader, skip_blanks(end + strlen("]:")));
}

static void drop_open_entry(struct bpftrace_reader *reader)
{
	if (reader->first_line)
		input_reject_line(reader->input, reader->first_line, "the entry has no value");
	reader->first_line = 0;
}

static void start_entry(struct bpftrace_reader *reader, const char *text, size_t name_length)
{
	drop_open_entry(reader);
	reader->first_line = reader->input->line_number;
	reader->map = intern_add(&reader->map_names, text, name_length);
	if (reader->map == reader->maps.count)
		VECTOR_PUSH(reader->maps, (struct map){0});
	reader->labels = (struct labels){0};
	reader->key.size = reader->stack.count = reader->place = 0;
	reader->start = reader->frames.count;
	buffer_append(&reader->key, text, name_length + 1);
	parse_keys(reader, text + name_length + 1);
}

/* What lies between entries is the script's own output. */
static void parse_line(void *context, struct slice line)
{
	struct bpftrace_reader *reader = context;
	const char *text = skip_blanks(line.text);
	size_t name_length = map_name_length(text);

	if (name_length) {
		start_entry(reader, text, name_length);
	} else if (!reader->first_line) {
		if (MATCHES_ANY(text, "]: *", ",*]: *"))
			input_reject(reader->input, "it ends an entry that has no start");
	} else if (*text == ',' || *text == ']') {
		parse_keys(reader, text);
	} else if (*text) {
		buffer_append(&reader->key, text, strlen(text) + 1);
		VECTOR_PUSH(reader->stack, tracer_add_frame(reader->profile, text));
	}
}

static int choose_map(const struct bpftrace_reader *reader, uint32_t *ret, struct error *error)
{
	const char *asked = reader->input->options->sample_index;
	AUTO_BUFFER struct buffer names = {0};
	size_t choices = 0;

	*ret = INTERN_ABSENT;
	for (uint32_t id = 0; id < reader->maps.count; id++) {
		const char *name = intern_key(&reader->map_names, id);
		if (!reader->maps.items[id].has_stacks || !reader->maps.items[id].has_counts)
			continue;
		if (asked ? text_equal(name + (*asked != '@'), asked) : choices == 0)
			*ret = id;
		if (choices++ > 0)
			buffer_append(&names, ", ", 2);
		buffer_append(&names, name, strlen(name));
	}
	if (choices == 0)
		return input_fail(reader->input, error,
		                  "is bpftrace's output, but has no map from stacks to numbers: "
		                  "fill one with @[kstack, ustack, comm] = count()");
	if (*ret == INTERN_ABSENT)
		return fail(error, -EINVAL, "%s has no map '%s': give --sample-index one of %s",
		            reader->input->name, asked, buffer_text(&names));
	if (choices > 1 && !asked)
		log_warning("%s: only the first of the maps %s is read: choose with --sample-index",
		            reader->input->name, buffer_text(&names));
	return 0;
}

/*
 * A truncated kernel stack lacks the entry point that identifies it, so go by the map's other
 * entries. Kernel frames go nearer the leaf, whether the kernel or the user key comes first.
 */
static uint32_t add_stack(struct bpftrace_reader *reader, const struct origin *origin)
{
	const struct map *map = &reader->maps.items[origin->map];
	struct key_frame *frames = reader->frames.items;

	reader->stack.count = 0;
	for (size_t i = origin->start; i < origin->end; i++) {
		if (!frames[i].is_in_stack)
			VECTOR_PUSH(reader->stack, frames[i].frame);
		else if (map->kernel_votes[frames[i].place] > 0)
			foreign_mark_kernel(reader->profile, &frames[i].frame);
	}
	for (int in_kernel = 0; in_kernel <= 1; in_kernel++) {
		for (size_t i = origin->end; i-- > origin->start;) {
			const struct frame *frame = profile_frame(reader->profile, frames[i].frame);
			if (frames[i].is_in_stack && (frame->kind == FRAME_KERNEL) == in_kernel)
				VECTOR_PUSH(reader->stack, frames[i].frame);
		}
	}
	return foreign_add_stack(reader->profile, &reader->stack);
}

static void keep_map(struct bpftrace_reader *reader, uint32_t map)
{
	struct profile *profile = reader->profile;
	size_t kept = 0;

	for (size_t i = 0; i < reader->origins.count; i++) {
		if (reader->origins.items[i].map != map)
			continue;
		profile->rows.items[i].stack = add_stack(reader, &reader->origins.items[i]);
		reader->origins.items[kept] = reader->origins.items[i];
		profile->rows.items[kept++] = profile->rows.items[i];
	}
	reader->origins.count = profile->rows.count = kept;
}

/*
 * A script may print a map several times. If it did not clear the map in between, no value falls
 * and the last print has every key, so keep only that print. Otherwise the prints add up.
 */
static void settle_repeats(const struct bpftrace_reader *reader)
{
	struct profile *profile = reader->profile;
	struct row *rows = profile->rows.items;
	size_t count = reader->origins.count, keys = 0;
	AUTO_FREE size_t *last_rows =
		allocate(reader->keys.count, sizeof(*last_rows)); /* Plus one. */
	bool is_cumulative = true;

	for (size_t i = 0; i < count; i++) {
		size_t *last = &last_rows[reader->origins.items[i].key];
		keys += !*last;
		is_cumulative &= !*last || rows[*last - 1].count <= rows[i].count;
		*last = i + 1;
	}
	if (keys == count)
		return;
	for (size_t i = count - keys; i < count; i++)
		is_cumulative &= last_rows[reader->origins.items[i].key] == i + 1;
	if (is_cumulative) {
		memmove(rows, rows + count - keys, keys * sizeof(*rows));
		profile->rows.count = keys;
	}
	profile_add_note(profile,
	                 is_cumulative
	                         ? "the map was printed several times and only grew, so its last "
	                           "print is read"
	                         : "the map was cleared between its prints, so they are added up");
}

static void reader_deinit(struct bpftrace_reader *reader)
{
	intern_deinit(&reader->map_names);
	intern_deinit(&reader->keys);
	buffer_deinit(&reader->key);
	free(reader->maps.items);
	free(reader->origins.items);
	free(reader->stack.items);
	free(reader->frames.items);
}

int read_bpftrace(struct input *input, struct profile *profile, struct error *error)
{
	__attribute__((cleanup(reader_deinit))) struct bpftrace_reader reader = {
		input, profile, .map_names.holds_text = true};
	uint32_t map;

	TRY(input_parse_lines(input, profile, parse_line, &reader, error));
	drop_open_entry(&reader);
	TRY(choose_map(&reader, &map, error));
	keep_map(&reader, map);
	settle_repeats(&reader);
	return 0;
}
