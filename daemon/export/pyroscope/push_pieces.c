#include "export/pyroscope/push_pieces.h"

#include <xxhash.h>

#include "base/cursor.h"
#include "base/text.h"
#include "report/write/pprof.h"
#include "store/allowance.h"

/* Pyroscope takes 16,000. */
#define MAX_SAMPLES 15000
#define MAX_SERVICE_LENGTH 200
#define SHORT_CONTAINER_ID 12
#define UNIT_ENDING ".service"

void piece_deinit(struct piece *piece)
{
	free(piece->service);
	free(piece->container);
	free(piece->pod);
	buffer_deinit(&piece->pprof);
}

/* Each name is a series in the backend, so whatever is numbered by the session or the CPU goes. */
static uint32_t add_service(struct profile *profile, uint32_t label_set)
{
	const uint32_t *labels = profile_labels(profile, label_set)->value;
	const char *container = profile_string(profile, labels[LABEL_CONTAINER]);
	const char *unit = profile_string(profile, labels[LABEL_UNIT]);
	const char *comm = profile_string(profile, labels[LABEL_COMM]);
	char name[MAX_SERVICE_LENGTH + 1];

	if (*container)
		text_clean(name, sizeof(name), container, strnlen(container, SHORT_CONTAINER_ID));
	else if (text_ends_with(unit, UNIT_ENDING) && !text_starts_with(unit, "user@"))
		text_clean(name, sizeof(name), unit, strlen(unit) - strlen(UNIT_ENDING));
	else
		text_clean(name, sizeof(name), comm, strcspn(comm, "/"));
	return profile_add_string(profile, *name ? name : "unknown");
}

struct ranked_row {
	uint64_t service_hash, stack_hash;
	uint32_t service;
	struct row row;
};

/* From addresses and not from names, which may still change. */
static uint64_t hash_row(const struct profile *profile, const struct row *row)
{
	struct stack stack = profile_stack(profile, row->stack);
	uint64_t hash = profile_labels(profile, row->labels)->value[LABEL_PID];

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = profile_frame(profile, stack.frames[i]);
		const char *name = profile_string(profile, frame->address ? 0 : frame->name);
		hash = XXH3_64bits_withSeed(name, strlen(name), hash ^ frame->address);
	}
	return hash;
}

static int compare_ranks(const void *left_row, const void *right_row)
{
	const struct ranked_row *left = left_row;
	const struct ranked_row *right = right_row;

	return COMPARE(left->service_hash, right->service_hash)
	               ?: COMPARE(left->stack_hash, right->stack_hash);
}

static struct ranked_row *rank_rows(struct profile *profile)
{
	struct ranked_row *ranked = allocate(profile->rows.count, sizeof(*ranked));

	for (size_t i = 0; i < profile->rows.count; i++) {
		struct row row = profile->rows.items[i];
		uint32_t service = add_service(profile, row.labels);
		const char *name = profile_string(profile, service);
		ranked[i] = (struct ranked_row){XXH3_64bits(name, strlen(name)),
		                                hash_row(profile, &row), service, row};
	}
	sort_array(ranked, profile->rows.count, sizeof(*ranked), compare_ranks);
	return ranked;
}

/* The profile's rows are those of one service, and `portion.first` is the number of the first. */
static struct piece encode(const struct profile *profile, struct portion portion)
{
	static const struct pprof_options options = {.roots = {{LABEL_COMM}, 1}, .gzip = true};
	struct piece piece = {portion};
	struct profile view = *profile;

	/* The backend takes two profiles of one series and time for copies of each other. */
	view.info.asked = (struct span){portion.window.start + portion.first, portion.window.end};
	view.covered.count = view.notes.count = 0;
	piece.stacks = pprof_encode(&view, &options, &piece.pprof);

	/* Gzip ends with the size of what it holds. */
	struct cursor trailer = cursor_over(piece.pprof.data + piece.pprof.size - 4, 4);
	piece.plain_size = cursor_u32(&trailer);
	piece.pprof.data = reallocate(piece.pprof.data, piece.pprof.size, 1);
	piece.pprof.capacity = piece.pprof.size;
	piece.portion.end = portion.first;
	for (size_t i = 0; i < profile->rows.count; i++)
		piece.portion.end += profile->rows.items[i].count;
	return piece;
}

static void cut_service(struct pieces *pieces, struct profile view, uint32_t service,
                        struct portion portion, size_t max_size)
{
	const uint32_t *labels = profile_labels(&view, view.rows.items[0].labels)->value;
	size_t at_once = MAX_SAMPLES;

	for (size_t left = view.rows.count; left > 0;) {
		view.rows.count = MIN(left, at_once);
		struct piece piece = encode(&view, portion);
		if (piece.plain_size > max_size && piece.stacks > 1) {
			at_once = view.rows.count / 2;
			piece_deinit(&piece);
			continue;
		}
		piece.service = copy_text(profile_string(&view, service));
		piece.container = copy_text(profile_string(&view, labels[LABEL_CONTAINER]));
		piece.pod = copy_text(profile_string(&view, labels[LABEL_POD]));
		VECTOR_PUSH(*pieces, piece);
		portion.first = piece.portion.end;
		view.rows.items += view.rows.count;
		left -= view.rows.count;
	}
}

static void cut_portion(struct pieces *pieces, struct history *history, struct portion portion,
                        size_t max_size)
{
	struct history_query query = {PROFILE_CPU, portion.window, .run = portion.run};
	AUTO(profile_destroy) struct profile *profile = NULL;
	struct error error;

	/* Only a selector or keeping times can make a query fail. */
	if (allowance_query(history, &query, &profile, &error) < 0)
		return;

	AUTO_FREE struct ranked_row *ranked = rank_rows(profile);
	size_t count = profile->rows.count;
	int64_t number = 0;
	profile->rows.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct row row = ranked[i].row;
		struct span own = {number, number + (int64_t)row.count};
		struct span wanted =
			span_intersection(own, (struct span){portion.first, portion.end});
		number = own.end;
		if (!span_is_empty(wanted)) {
			row.weight *= (wanted.end - wanted.start) / row.count;
			row.count = wanted.end - wanted.start;
			profile_add_row(profile, row);
		}
		if (profile->rows.count > 0 &&
		    (i + 1 == count || ranked[i + 1].service != ranked[i].service)) {
			cut_service(pieces, *profile, ranked[i].service, portion, max_size);
			portion.first = pieces->items[pieces->count - 1].portion.end;
			profile->rows.count = 0;
		}
	}
}

void pieces_cut(struct pieces *pieces, struct history *history, struct portion portion,
                size_t max_size)
{
	allowance_enter_room();
	cut_portion(pieces, history, portion, max_size);
	allowance_leave_room();
}
