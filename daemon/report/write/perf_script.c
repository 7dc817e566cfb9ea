/* Timed samples in the layout of `perf script`, for FlameScope and stackcollapse-perf.pl. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/comments.h"
#include "report/report.h"

#define MAX_RECORDS 20000000
#define DELETED_MARK " (deleted)"

/* The next record of a row. */
struct record {
	int64_t time;
	const struct row *row;
	size_t left;
};

/* FlameScope counts records, whatever their period, so a row that sums samples is repeated. */
static double record_count(const struct row *row)
{
	return fmax(round(row->count), 1);
}

static int compare_records(const void *left, const void *right)
{
	const struct record *first = left;
	const struct record *second = right;

	return COMPARE(first->time, second->time) ?: COMPARE(first->row, second->row);
}

/* Tools that read this take the first number after a space for the pid, so mask such spaces. */
static void put_comm(const char *comm, FILE *out)
{
	for (const char *at = comm; *at; at++) {
		bool misleads = (*at == ' ' && (at == comm || isdigit((unsigned char)at[1]))) ||
		                (*at == '#' && at == comm);
		fputc(misleads ? '_' : *at == ';' ? ':' : *at, out);
	}
	if (strlen(comm) == 1)
		fputc('_', out);
}

static void put_frame(const struct profile *profile, const struct frame *frame, FILE *out)
{
	const char *path = profile_string(profile, profile_module(profile, frame->module)->path);
	size_t length =
		strlen(path) - (text_ends_with(path, DELETED_MARK) ? strlen(DELETED_MARK) : 0);

	fprintf(out, "\t%16" PRIx64 " %s (", frame->address,
	        frame->name ? profile_string(profile, frame->name) : "[unknown]");
	/* These are the names by which the readers tell kinds of frame apart. */
	if (frame->kind == FRAME_KERNEL)
		fputs("[kernel.kallsyms]", out);
	else if (frame->kind == FRAME_JIT || frame->kind == FRAME_INTERPRETED)
		fputs("/tmp/perf-0.map", out);
	else if (frame->kind == FRAME_INLINED)
		fputs("inlined", out);
	else if (length == 0)
		fputs("unknown", out);
	else
		fwrite(path, 1, length, out);
	fputs(")\n", out);
}

static void put_event(const struct profile_info *info, FILE *out)
{
	const char *name = info->type == PROFILE_CPU ? "cpu-clock"
	                   : info->measure[0]        ? info->measure
	                                             : profile_types[info->type].name;

	for (; *name; name++)
		fputc(*name == ' ' ? '_' : *name, out);
}

static void put_record(const struct profile *profile, const struct record *record, FILE *out)
{
	const struct row *row = record->row;
	const uint32_t *labels = profile_labels(profile, row->labels)->value;
	struct stack stack = profile_stack(profile, row->stack);

	put_comm(labels[LABEL_COMM] ? profile_string(profile, labels[LABEL_COMM]) : "[unknown]",
	         out);
	fprintf(out, " %u/%u ", labels[LABEL_PID], labels[LABEL_TID] ?: labels[LABEL_PID]);
	if (labels[LABEL_CPU])
		fprintf(out, "[%03u] ", labels[LABEL_CPU] - 1);
	fprintf(out, "%" PRId64 ".%06" PRId64 ": %.0f ", record->time / SECOND,
	        record->time % SECOND / MICROSECOND, fmax(row->weight, 0) / record_count(row));
	put_event(&profile->info, out);
	fputs(":\n", out);
	for (size_t i = stack.depth; i-- > 0;)
		put_frame(profile, profile_frame(profile, stack.frames[i]), out);
	fputc('\n', out);
}

/* Restores the order of a binary heap whose first record has changed. */
static void sift_down(struct record *heap, size_t count)
{
	struct record moved = heap[0];
	size_t place = 0;

	for (size_t child; (child = 2 * place + 1) < count; place = child) {
		child += child + 1 < count && compare_records(&heap[child + 1], &heap[child]) < 0;
		if (compare_records(&moved, &heap[child]) < 0)
			break;
		heap[place] = heap[child];
	}
	heap[place] = moved;
}

/* Merges the rows' records by time with a heap, so memory grows with rows, not with samples. */
static void put_records(const struct profile *profile, FILE *out)
{
	const struct row *rows = profile->rows.items;
	size_t count = profile->rows.count;
	AUTO_FREE struct record *heap = allocate(count, sizeof(*heap));

	for (size_t i = 0; i < count; i++)
		heap[i] = (struct record){rows[i].time, &rows[i], record_count(&rows[i])};
	sort_array(heap, count, sizeof(*heap), compare_records);
	while (count > 0 && !ferror(out)) {
		const struct row *row = heap->row;
		put_record(profile, heap, out);
		/* Summed samples are spread over their step, so as not to draw a false spike. */
		heap->time += MIN(profile->info.resolution, INT64_MAX - row->time) /
		              (int64_t)record_count(row);
		if (--heap->left == 0)
			*heap = heap[--count];
		sift_down(heap, count);
	}
}

int check_perf_script(const struct profile *profile, struct error *error)
{
	const struct row *rows = profile->rows.items;
	double total = 0;

	for (size_t i = 0; i < profile->rows.count; i++) {
		if (rows[i].time == 0)
			return fail(
				error, -EINVAL,
				"perf-script needs the time of each sample, and this profile has "
				"none: start from a dump, a capture or an .ember file");
		total += record_count(&rows[i]);
	}
	if (total > MAX_RECORDS)
		return fail(error, -E2BIG,
		            "perf-script takes at most %s samples: choose a shorter range or fewer "
		            "processes",
		            format_count(MAX_RECORDS).text);
	return 0;
}

void write_perf_script(const struct report *report, FILE *out)
{
	struct comments comments = comments_of(report->profile);

	for (size_t i = 0; i < comments.count && report->profile->rows.count > 0; i++)
		fprintf(out, "# %s\n", comments.items[i]);
	put_records(report->profile, out);
}
