#include "output/top_screen.h"

#include <math.h>
#include <stdarg.h>

#include "base/text.h"
#include "profile/merge.h"
#include "report/report.h"
#include "report/summary.h"
#include "report/write/graph.h"

#define PLAIN "\033[0m"
#define BOLD "\033[1m"
#define DIM "\033[2m"
#define REVERSED "\033[7m"

#define FIXED_ROWS 7 /* Two heading rows, a gap and a header per table, and the key help. */
#define MOST_PROCESS_ROWS 10
#define MODULE_COLUMNS 18
#define BAR_COLUMNS 10

struct page {
	FILE *out;
	struct terminal_size size;
	size_t rows_used;
};

/* Pads or cuts to a number of characters. */
static void put_cell(const char *text, size_t columns, FILE *out)
{
	for (; columns > 0; columns--) {
		fputc(*text ? *text++ : ' ', out);
		while ((*text & 0xc0) == 0x80)
			fputc(*text++, out);
	}
}

__attribute__((format(printf, 3, 4))) static void put_row(struct page *page, const char *style,
                                                          const char *format, ...)
{
	char raw[2048];
	char clean[sizeof(raw)];
	va_list arguments;

	if (page->rows_used >= page->size.rows)
		return;
	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	text_clean(clean, sizeof(clean), raw, strlen(raw));
	fprintf(page->out, "\033[%zuH%s", ++page->rows_used, style);
	put_cell(clean, page->size.columns, page->out);
	fputs(PLAIN, page->out);
}

static void skip_to_row(struct page *page, size_t row)
{
	while (page->rows_used < MIN(row, page->size.rows))
		put_row(page, PLAIN, "%s", "");
}

struct process {
	struct process_key key;
	const char *comm, *exe, *unit;
	double value, weight;
};

struct process_table {
	struct process *items;
	size_t count, capacity;
};

static struct process process_of(const struct profile *profile, uint32_t label_set)
{
	const uint32_t *labels = profile_labels(profile, label_set)->value;
	uint32_t name = labels[LABEL_POD_NAME] ?: labels[LABEL_CONTAINER_NAME];
	struct process process = {{labels[LABEL_PID]},
	                          profile_string(profile, labels[LABEL_COMM]),
	                          profile_string(profile, labels[LABEL_EXE]),
	                          profile_string(profile, name ?: labels[LABEL_UNIT])};

	strncpy(process.key.host, profile_string(profile, labels[LABEL_HOST]),
	        sizeof(process.key.host) - 1);
	return process;
}

static bool process_passes(const char *filter, const struct process *process)
{
	return strcasestr(process->comm, filter) || strcasestr(process->exe, filter);
}

static bool is_same_process(const struct process_key *left, const struct process_key *right)
{
	return left->pid == right->pid && text_equal(left->host, right->host);
}

static int busiest_first(const void *left, const void *right)
{
	const struct process *first = left;
	const struct process *second = right;

	return COMPARE(second->value, first->value) ?: COMPARE(first->key.pid, second->key.pid);
}

static struct process_table count_processes(const struct top_screen *screen,
                                            const struct report *report)
{
	const struct profile *profile = report->profile;
	AUTO_INTERN struct intern keys = {0};
	struct process_table table = {0};

	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		struct process process = process_of(profile, row->labels);
		if (!process.key.pid || !process_passes(screen->process_filter, &process))
			continue;
		uint32_t id = intern_add(&keys, &process.key, sizeof(process.key));
		if (id == table.count)
			VECTOR_PUSH(table, process);
		table.items[id].value += measure_row(&report->measure, row);
		table.items[id].weight += row->weight;
	}
	sort_array(table.items, table.count, sizeof(*table.items), busiest_first);
	return table;
}

/* Applies a pending Up or Down key. Returns the chosen process's index plus one, or 0. */
static size_t settle_choice(struct top_screen *screen, const struct process_table *table)
{
	int64_t place = 0;

	for (size_t i = 0; i < table->count; i++)
		if (is_same_process(&table->items[i].key, &screen->chosen))
			place = i + 1;
	if (screen->process_step) {
		place = MIN(MAX(place + screen->process_step, 0), (int64_t)table->count);
		screen->chosen = place ? table->items[place - 1].key : (struct process_key){0};
		screen->process_step = 0;
	}
	return place;
}

static void draw_processes(struct top_screen *screen, const struct report *report,
                           struct page *page)
{
	struct process_table table = count_processes(screen, report);
	size_t place = settle_choice(screen, &table);
	size_t room = MIN((MAX(page->size.rows, FIXED_ROWS) - FIXED_ROWS) / 3, MOST_PROCESS_ROWS);
	size_t first = place > room ? place - room : 0;
	int64_t duration = profile_duration(report->whole);
	bool is_cpu = report->whole->info.type == PROFILE_CPU && duration > 0;
	bool several_hosts = false;

	for (size_t i = 1; i < table.count; i++)
		several_hosts |= !text_equal(table.items[i].key.host, table.items[0].key.host);
	put_row(page, REVERSED, "%7s %10s %8s  process%s%s", "share", is_cpu ? "of a CPU" : "total",
	        "pid", *screen->process_filter ? " containing " : "", screen->process_filter);
	size_t end_row = page->rows_used + room;
	for (size_t i = first; i < MIN(first + room, table.count); i++) {
		const struct process *process = &table.items[i];
		struct short_text amount =
			report->measure.kind == SHOWN_COUNT
				? format_count(process->value)
				: measure_words(&report->measure, process->value);
		if (is_cpu)
			snprintf(amount.text, sizeof(amount.text), "%.1f%%",
			         percent(process->weight, duration));
		put_row(page, i + 1 == place ? BOLD : PLAIN, "%6.1f%% %10s %8u %s%-16s %s%s%s",
		        percent(process->value, report->total), amount.text, process->key.pid,
		        i + 1 == place ? ">" : " ", process->comm,
		        several_hosts ? process->key.host : "", several_hosts ? "  " : "",
		        process->unit);
	}
	skip_to_row(page, end_row + 1);
	free(table.items);
}

static struct profile *chosen_samples(const struct top_screen *screen, const struct profile *from)
{
	struct profile *profile = profile_create_like(from);
	AUTO_COPIER struct copier copier = copier_between(profile, from);

	for (size_t i = 0; i < from->rows.count; i++) {
		struct process process = process_of(from, from->rows.items[i].labels);
		if (process_passes(screen->process_filter, &process) &&
		    (!screen->chosen.pid || is_same_process(&process.key, &screen->chosen)))
			copier_row(&copier, from->rows.items[i]);
	}
	return profile;
}

static void draw_function(const struct view *view, uint32_t frame, const struct function *function,
                          struct page *page)
{
	const struct view_frame *shown = &view->frames.items[frame];
	double flat = percent(function->flat.value, view->total.value);
	double cum = percent(function->cum.value, view->total.value);
	int bar = lround((view->options->sort == SORT_CUM ? cum : flat) * BAR_COLUMNS / 100);
	char module[4 * MODULE_COLUMNS + 1] = "";
	FILE *cell = fmemopen(module, sizeof(module), "w");

	put_cell(text_basename(shown->module), MODULE_COLUMNS, cell);
	fclose(cell);
	put_row(page, PLAIN, "%6.1f%% %6.1f%%  %-*.*s  %s %s", flat, cum, BAR_COLUMNS, bar,
	        "##########", module, view_name(view, frame));
}

static void draw_functions(struct top_screen *screen, const struct report *report,
                           struct page *page)
{
	AUTO(profile_destroy) struct profile *profile = chosen_samples(screen, report->profile);
	AUTO_VIEW struct view view =
		view_start(screen->output, (struct view_style){.split_kinds = true});
	enum sort_order sort = screen->output->sort;
	char owner[32] = "";
	size_t count = 0;

	view_add(&view, profile, &report->measure);
	AUTO_FREE struct function *functions = count_functions(&view);
	AUTO_FREE uint32_t *order = order_functions(&view, functions, sort);
	for (size_t i = 0; i < view.frames.count; i++)
		if (strcasestr(view_name(&view, order[i]), screen->function_filter))
			order[count++] = order[i];
	if (screen->chosen.pid)
		snprintf(owner, sizeof(owner), " of pid %u", screen->chosen.pid);
	put_row(page, REVERSED, "%7s %7s  %*s  %-*s %s%s%s%s", sort == SORT_FLAT ? "*flat" : "flat",
	        sort == SORT_CUM ? "*cum" : "cum", BAR_COLUMNS, "", MODULE_COLUMNS, "module",
	        sort == SORT_NAME ? "*function" : "function", owner,
	        *screen->function_filter ? " containing " : "", screen->function_filter);

	screen->page_length = MAX(page->size.rows, page->rows_used + 1) - page->rows_used - 1;
	screen->first_function =
		MIN(screen->first_function, count - MIN(count, screen->page_length));
	for (size_t i = screen->first_function;
	     i < MIN(screen->first_function + screen->page_length, count); i++)
		draw_function(&view, order[i], &functions[order[i]], page);
	if (count == 0)
		put_row(page, DIM, "  No samples match.");
}

void top_screen_draw(struct top_screen *screen, struct terminal_size size, FILE *out)
{
	struct page page = {out, size};
	AUTO_REPORT struct report report = {0};
	struct error error;
	int status = report_init(&report, screen->profile, screen->output, &error);

	AUTO_FREE char *headline = report_headline(&report);
	AUTO_FREE char *filters = describe_filters(&screen->output->filter);
	put_row(&page, BOLD, "%s%s  %s", screen->paused ? "PAUSED  " : "", headline, filters);
	if (status < 0)
		put_row(&page, REVERSED, "%s", error.message);
	else if (*screen->trouble.message)
		put_row(&page, REVERSED, "Not live: %s", screen->trouble.message);
	else
		put_row(&page, DIM, "%s", summary_line(screen->profile).text);
	skip_to_row(&page, page.rows_used + 1);
	draw_processes(screen, &report, &page);
	draw_functions(screen, &report, &page);
	skip_to_row(&page, size.rows - 1);
	if (screen->editing)
		put_row(&page, BOLD, "%s containing: %s_",
		        screen->editing == screen->process_filter ? "Processes" : "Functions",
		        screen->editing);
	else
		put_row(&page, DIM,
		        "q quit  p pause  s sort  / function  c process  Up/Down pick  u user  k "
		        "kernel");
}

static void edit(struct top_screen *screen, int key)
{
	char *text = screen->editing;
	size_t length = strlen(text);

	if (key == KEY_ESCAPE)
		*text = '\0';
	if (key == KEY_ESCAPE || key == KEY_ENTER) {
		screen->editing = NULL;
	} else if (key == KEY_BACKSPACE) {
		while (length > 0 && (text[--length] & 0xc0) == 0x80)
			continue;
		text[length] = '\0';
	} else if (key >= ' ' && key < KEY_NONE && length + 1 < MAX_FILTER) {
		text[length] = key;
		text[length + 1] = '\0';
	}
}

bool top_screen_handle_key(struct top_screen *screen, int key)
{
	struct filter *filter = &screen->output->filter;
	size_t first_function = screen->first_function;

	if (key == KEY_NONE || key == KEY_CLOSED)
		return key == KEY_NONE;
	screen->first_function = 0;
	if (screen->editing) {
		edit(screen, key);
		return true;
	}
	switch (key) {
	case 'q':
		return false;
	case 'p':
	case ' ':
		screen->paused = !screen->paused;
		screen->first_function = first_function;
		break;
	case 's':
		screen->output->sort = (screen->output->sort + 1) % (SORT_NAME + 1);
		break;
	case '/':
	case 'c':
		screen->editing = key == '/' ? screen->function_filter : screen->process_filter;
		break;
	case 'u':
	case 'k':
		filter->user_only = key == 'u' && !filter->user_only;
		filter->kernel_only = key == 'k' && !filter->kernel_only;
		break;
	case KEY_UP:
	case KEY_DOWN:
		screen->process_step = key == KEY_UP ? -1 : 1;
		break;
	case KEY_PAGE_UP:
		screen->first_function = first_function - MIN(first_function, screen->page_length);
		break;
	case KEY_PAGE_DOWN:
		screen->first_function = first_function + screen->page_length;
		break;
	case KEY_ESCAPE:
		*screen->function_filter = *screen->process_filter = '\0';
		screen->chosen.pid = 0;
		break;
	default:
		screen->first_function = first_function;
	}
	return true;
}
