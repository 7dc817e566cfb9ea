/* --list: the source of each matching function, with flat and cum beside each line. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "ember/limits.h"
#include "report/order.h"
#include "report/write/table.h"

#define CONTEXT_LINES 4
#define MAX_SOURCE_SIZE (64 * MIB)
#define TAB_WIDTH 8

/* Line 0 stands for the whole function. */
struct place {
	uint32_t name, file, line;
};

struct cost {
	struct place place;
	double flat, cum;
	size_t last_row; /* The last row counted, plus one, so that recursion counts once. */
	uint32_t function; /* The index in `costs` of the whole function's entry. */
};

struct listing {
	const struct report *report;
	struct intern places;
	VECTOR(struct cost) costs;
	int width;
};

static uint32_t add_cost(struct listing *listing, struct place place, size_t row, bool is_leaf)
{
	const struct report *report = listing->report;
	double value = measure_row(&report->measure, &report->profile->rows.items[row]);
	uint32_t id = intern_add(&listing->places, &place, sizeof(place));

	if (id == listing->costs.count)
		VECTOR_PUSH(listing->costs, (struct cost){place, .function = id});
	struct cost *cost = &listing->costs.items[id];
	cost->flat += is_leaf ? value : 0;
	cost->cum += cost->last_row != row + 1 ? value : 0;
	cost->last_row = row + 1;
	return id;
}

static void count_lines(struct listing *listing)
{
	const struct profile *profile = listing->report->profile;
	AUTO_FREE bool *matches = allocate(profile->strings.count, sizeof(*matches));

	for (uint32_t id = 1; id < profile->strings.count; id++)
		matches[id] = pattern_matches(&listing->report->options->list,
		                              profile_string(profile, id));
	for (size_t row = 0; row < profile->rows.count; row++) {
		struct stack stack = profile_stack(profile, profile->rows.items[row].stack);
		for (size_t i = 0; i < stack.depth; i++) {
			const struct frame *frame = profile_frame(profile, stack.frames[i]);
			bool is_leaf = i + 1 == stack.depth;
			if (!matches[frame->name])
				continue;
			struct place place = {frame->name, frame->file, 0};
			uint32_t function = add_cost(listing, place, row, is_leaf);
			if (!frame->line)
				continue;
			place.line = frame->line;
			uint32_t line = add_cost(listing, place, row, is_leaf);
			listing->costs.items[line].function = function;
		}
	}
}

/* The heaviest function first, each followed by its lines. */
static int compare_costs(const void *left, const void *right, void *context)
{
	const struct cost *costs = context;
	const struct cost *first = &costs[*(const uint32_t *)left];
	const struct cost *second = &costs[*(const uint32_t *)right];
	int order = COMPARE(costs[second->function].cum, costs[first->function].cum);

	order = order ?: COMPARE(first->function, second->function);
	return order ?: COMPARE(first->place.line, second->place.line);
}

/* The path comes from a profiled program, so it may name a pipe or a device. */
static bool read_regular_file(const char *path, struct buffer *text)
{
	struct stat status;

	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
		return false;
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	text->size = 0;
	return fd >= 0 && buffer_read(text, fd, MAX_SOURCE_SIZE) == 0;
}

/* Tries ever shorter tails of the path, since the build ran somewhere else. */
static bool read_beneath(const char *folder, const char *file, struct buffer *text)
{
	for (const char *tail = file; tail; tail = strchr(tail + 1, '/')) {
		AUTO_FREE char *path = format_text("%s/%s", folder, tail);
		if (read_regular_file(path, text))
			return true;
	}
	return false;
}

static bool read_source(const struct text_list *source_path, const char *file, struct buffer *text)
{
	for (size_t i = 0; i < source_path->count; i++) {
		AUTO_FREE char *folders = copy_text(source_path->items[i]);
		char *rest = folders;
		for (char *folder; (folder = strsep(&rest, ":"));)
			if (*folder && read_beneath(folder, file, text))
				return true;
	}
	return read_regular_file(file, text);
}

struct source {
	const char *at, *end;
	uint32_t line; /* The one that `at` starts. */
	uint32_t last_line;
};

static void put_source_line(struct source *source, uint32_t wanted, FILE *out)
{
	for (; source->at < source->end && source->line < wanted; source->line++) {
		const char *newline = memchr(source->at, '\n', source->end - source->at);
		source->at = newline ? newline + 1 : source->end;
	}
	for (size_t column = 0; source->at < source->end && !strchr("\r\n", *source->at);) {
		char clean[EMBER_MAX_NAME + 1];
		size_t length = strcspn(source->at, "\t\r\n");
		column += text_clean(clean, sizeof(clean), source->at, length);
		fputs(clean, out);
		source->at += length;
		for (; *source->at == '\t'; source->at++)
			column += fprintf(out, "%*s", TAB_WIDTH - (int)(column % TAB_WIDTH), "");
	}
	fputc('\n', out);
}

static void put_line(const struct listing *listing, const struct cost *cost, struct source *source,
                     FILE *out)
{
	const struct measure *measure = &listing->report->measure;

	fprintf(out, "%*s %*s %6u: ", listing->width,
	        cost->flat > 0 ? measure_number(measure, cost->flat).text : ".", listing->width,
	        cost->cum > 0 ? measure_number(measure, cost->cum).text : ".", cost->place.line);
	put_source_line(source, cost->place.line, out);
}

static void put_context(const struct listing *listing, int64_t first, int64_t last,
                        struct source *source, FILE *out)
{
	for (int64_t line = MAX(first, 1); line <= last && line <= source->last_line; line++)
		put_line(listing, &(struct cost){.place.line = line}, source, out);
}

static struct source source_over(struct buffer *text)
{
	struct source source = {buffer_text(text), (const char *)text->data + text->size, 1};

	for (const char *at = source.at; at < source.end; at++)
		source.last_line += *at == '\n' || at + 1 == source.end;
	return source;
}

/* `ids` holds the function's cost, then those of its lines. */
static void put_function(const struct listing *listing, const uint32_t *ids, size_t count,
                         FILE *out)
{
	const struct report *report = listing->report;
	const struct cost *function = &listing->costs.items[ids[0]];
	const char *file = profile_string(report->profile, function->place.file);
	AUTO_BUFFER struct buffer text = {0};

	fprintf(out, "\n%s%s%s\n%*s %*s (flat, cum) %.2f%% of the total\n",
	        profile_string(report->profile, function->place.name), *file ? " in " : "", file,
	        listing->width, measure_number(&report->measure, function->flat).text,
	        listing->width, measure_number(&report->measure, function->cum).text,
	        percent(function->cum, report->total));
	if (count == 1) {
		fputs("No line numbers are known: build with -g, or install the debug symbols.\n",
		      out);
		return;
	}
	if (!read_source(&report->options->source_path, file, &text)) {
		fputs("The source was not found: give its folder with --source-path.\n", out);
		text.size = 0;
	}

	struct source source = source_over(&text);
	int64_t next = 0;
	for (size_t i = 1; i < count; i++) {
		const struct cost *cost = &listing->costs.items[ids[i]];
		int64_t line = cost->place.line;
		if (next && line - next > 4 * CONTEXT_LINES) {
			put_context(listing, next, next + CONTEXT_LINES - 1, &source, out);
			fprintf(out, "%*s\n", 2 * listing->width + 8, "...");
			next = 0;
		}
		put_context(listing, next ?: line - CONTEXT_LINES, line - 1, &source, out);
		put_line(listing, cost, &source, out);
		next = line + 1;
	}
	put_context(listing, next, next + CONTEXT_LINES - 1, &source, out);
}

void write_list(const struct report *report, FILE *out)
{
	struct listing listing = {report, .width = column_width(&report->measure, report->total)};

	count_lines(&listing);
	size_t count = listing.costs.count;
	size_t left = rows_to_show(report->options, count, SIZE_MAX);
	AUTO_FREE uint32_t *order = sorted_ids(count, compare_costs, listing.costs.items);
	put_table_heading(report, out);
	for (size_t start = 0, end; start < count && left > 0; start = end, left--) {
		for (end = start + 1; end < count && listing.costs.items[order[end]].place.line;)
			end++;
		put_function(&listing, order + start, end - start, out);
	}
	if (count == 0)
		fputs("No function matches --list.\n", out);
	intern_deinit(&listing.places);
	free(listing.costs.items);
}
