#include "report/read/collapsed.h"

#include "base/text.h"
#include "report/read/foreign.h"
#include "report/read/input.h"

/* Folded counts are taken for sums of periods if most are at least this share of a period. */
#define SHARE_OF_PERIOD 0.1

struct aligner {
	struct profile *folded, *recording;
	struct intern names; /* Those of the folded text, without return types. */
	struct frame_list spellings; /* The folded text's string for each of `names`. */
	struct intern stacks; /* The folded text's, as its strings. */
	/* What the script makes of each of the recording's frames: none, one or several. */
	struct frame_list pieces;
	VECTOR(size_t) piece_ends;
	bool keeps_long_names; /* The folded text has a name that the script would have changed. */
	struct frame_list stack, key;
};

static bool is_folded_text(const struct profile *profile)
{
	const struct profile_info *info = &profile->info;
	const struct row *first = profile->rows.items;

	return info->foreign && info->type == PROFILE_OTHER && info->unit == WEIGHT_EVENTS &&
	       !info->measure[0] && profile->rows.count > 0 && !first->time &&
	       !profile_labels(profile, first->labels)->value[LABEL_THREAD];
}

/* Returns whether the counts are sums of periods. */
static bool adopt_periods(struct profile *folded, const struct profile *recording)
{
	const struct profile_info *info = &recording->info;
	double weight = 0, count = 0;
	size_t large = 0;

	if (info->type != PROFILE_CPU && (info->unit != WEIGHT_EVENTS || !info->foreign))
		return false;
	for (size_t i = 0; i < recording->rows.count; i++) {
		weight += recording->rows.items[i].weight;
		count += recording->rows.items[i].count;
	}
	if (weight <= count || count <= 0 || is_folded_text(recording))
		return false;

	/* The period is known already if the counts were found to share a factor. */
	struct row first = folded->rows.items[0];
	double period = first.weight > first.count ? first.weight / first.count : weight / count;
	for (size_t i = 0; i < folded->rows.count; i++)
		large += folded->rows.items[i].weight >= MAX(period * SHARE_OF_PERIOD, 2);
	if (large * 2 <= folded->rows.count || period >= 0x1p62)
		return false;
	for (size_t i = 0; i < folded->rows.count; i++)
		folded->rows.items[i].count = MAX(folded->rows.items[i].weight / period, 1);
	folded->info.type = info->type;
	folded->info.unit = info->unit;
	folded->info.period = info->type == PROFILE_CPU ? (int64_t)period : 0;
	memcpy(folded->info.measure, info->measure, sizeof(info->measure));
	return true;
}

static const char *name_of(const struct profile *profile, uint32_t frame)
{
	return profile_string(profile, profile_frame(profile, frame)->name);
}

static uint32_t find_string(const struct profile *profile, const char *text)
{
	return intern_find(&profile->strings, text, strlen(text));
}

/* Go's methods, as in "http.(*Client).Do", keep their parentheses. */
static void shorten(char *name)
{
	bool is_go_method = line_matches(name, "*.(*).*");
	char *out = name;

	for (const char *at = name; *at; at++) {
		if (*at == '(' && !is_go_method && !text_starts_with(at, "(anonymous namespace)"))
			break;
		if (*at != '"' && *at != '\'')
			*out++ = *at == ';' ? ':' : *at;
	}
	*out = '\0';
}

static void index_name(struct aligner *aligner, uint32_t string)
{
	AUTO_FREE char *name = copy_text(profile_string(aligner->folded, string));
	const char *bare = skip_return_type(name);
	size_t length = strlen(name);

	/* A line's last name has lost any trailing blank, so index all names without it. */
	if (intern_add(&aligner->names, bare, strlen(bare) - text_ends_with(bare, " ")) ==
	    aligner->spellings.count)
		VECTOR_PUSH(aligner->spellings, string);
	shorten(name);
	aligner->keeps_long_names |= *name == '(' || strlen(name) != length;
}

static void index_stacks(struct aligner *aligner)
{
	const struct profile *folded = aligner->folded;

	for (size_t i = 0; i < folded->rows.count; i++) {
		struct stack stack = profile_stack(folded, folded->rows.items[i].stack);
		/* The first frame is the thread's name, unless that has become a label. */
		aligner->key.count = 0;
		for (size_t at = !folded->rows.items[i].labels; at < stack.depth; at++)
			VECTOR_PUSH(aligner->key, profile_frame(folded, stack.frames[at])->name);
		if (aligner->key.count > 0)
			intern_add(&aligner->stacks, aligner->key.items,
			           aligner->key.count * sizeof(uint32_t));
	}
}

static const char *folded_spelling(const struct aligner *aligner, const char *name)
{
	if (find_string(aligner->folded, name) != INTERN_ABSENT)
		return name;
	/* The script takes the L off a Java class, as in "Ljava/lang/Thread". */
	if (*name == 'L' && strchr(name, '/') &&
	    find_string(aligner->folded, name + 1) != INTERN_ABSENT)
		return name + 1;

	uint32_t index =
		intern_find(&aligner->names, name, strlen(name) - text_ends_with(name, " "));
	if (index == INTERN_ABSENT || !strpbrk(name, "<."))
		return name;
	return profile_string(aligner->folded, aligner->spellings.items[index]);
}

/* The script also takes "->" for a JIT's mark between inlined functions. */
static void collapse_frame(struct aligner *aligner, uint32_t id)
{
	struct frame frame = *profile_frame(aligner->recording, id);
	AUTO_FREE char *name = copy_text(name_of(aligner->recording, id));

	if (find_string(aligner->folded, name) != INTERN_ABSENT) {
		VECTOR_PUSH(aligner->pieces, id);
		return;
	}
	for (char *part = name, *next; *name != '(' && part && *part; part = next) {
		next = strstr(part, "->");
		if (next) {
			*next = '\0';
			next += strlen("->");
		}
		shorten(part);
		frame.name = profile_add_string(aligner->recording, folded_spelling(aligner, part));
		VECTOR_PUSH(aligner->pieces, profile_add_frame(aligner->recording, &frame));
		frame.kind = FRAME_INLINED;
	}
}

static void collapse_stack(struct aligner *aligner, struct stack stack)
{
	aligner->stack.count = 0;
	for (size_t i = 0; i < stack.depth; i++) {
		uint32_t id = stack.frames[i];
		for (size_t at = id ? aligner->piece_ends.items[id - 1] : 0;
		     at < aligner->piece_ends.items[id]; at++)
			VECTOR_PUSH(aligner->stack, aligner->pieces.items[at]);
	}
}

static bool folded_has_stack(struct aligner *aligner, const uint32_t *frames, size_t depth)
{
	aligner->key.count = 0;
	for (size_t i = aligner->recording->label_sets.count == 1; i < depth; i++)
		VECTOR_PUSH(aligner->key,
		            find_string(aligner->folded, name_of(aligner->recording, frames[i])));
	return aligner->key.count > 0 &&
	       intern_find(&aligner->stacks, aligner->key.items,
	                   aligner->key.count * sizeof(uint32_t)) != INTERN_ABSENT;
}

/* Whether some stack is found in the folded text only once it is collapsed. */
static bool collapsing_helps(struct aligner *aligner)
{
	for (uint32_t id = 1; id < aligner->recording->stacks.count; id++) {
		struct stack stack = profile_stack(aligner->recording, id);
		collapse_stack(aligner, stack);
		if (folded_has_stack(aligner, aligner->stack.items, aligner->stack.count) &&
		    !folded_has_stack(aligner, stack.frames, stack.depth))
			return true;
	}
	return false;
}

/* Returns whether the folded text proved to be the script's. */
static bool adopt_names(struct aligner *aligner, bool sums_periods)
{
	struct profile *recording = aligner->recording;

	for (uint32_t id = 1; id < aligner->folded->frames.count; id++)
		index_name(aligner, profile_frame(aligner->folded, id)->name);
	/*
	 * Uncut names show that the script did not write this text, unless it sums periods: then
	 * they may be mangled names that our reader has demangled.
	 */
	if (aligner->keeps_long_names && !sums_periods)
		return false;

	bool changes_any = false;
	for (uint32_t id = 0, count = recording->frames.count; id < count; id++) {
		size_t start = aligner->pieces.count;
		collapse_frame(aligner, id);
		VECTOR_PUSH(aligner->piece_ends, aligner->pieces.count);
		changes_any |=
			aligner->pieces.count != start + 1 || aligner->pieces.items[start] != id;
	}
	if (!changes_any)
		return false;
	index_stacks(aligner);
	if (!collapsing_helps(aligner))
		return false;

	AUTO_FREE uint32_t *collapsed = allocate(recording->stacks.count, sizeof(*collapsed));
	for (size_t i = 0; i < recording->rows.count; i++) {
		struct row *row = &recording->rows.items[i];
		if (!collapsed[row->stack]) {
			collapse_stack(aligner, profile_stack(recording, row->stack));
			collapsed[row->stack] = foreign_add_stack(recording, &aligner->stack);
		}
		row->stack = collapsed[row->stack];
	}
	profile_add_note(recording,
	                 "names are cut as stackcollapse-perf.pl cut them in the other file");
	return true;
}

/* The script turns a thread name's spaces into '_', and takes the 7 of "worker 7" for its pid. */
static uint32_t collapse_comm(const struct aligner *aligner, uint32_t comm)
{
	AUTO_FREE char *name = copy_text(profile_string(aligner->recording, comm));

	if (find_string(aligner->folded, name) != INTERN_ABSENT)
		return comm;
	for (char *space = name; (space = strchr(space, ' '));) {
		size_t digits = strspn(space + 1, DIGITS);
		*space = digits > 0 && strchr(" ", space[1 + digits]) ? '\0' : '_';
	}
	if (find_string(aligner->folded, name) == INTERN_ABSENT)
		return comm;
	return profile_add_string(aligner->recording, name);
}

static void adopt_comms(const struct aligner *aligner)
{
	struct profile *recording = aligner->recording;
	AUTO_FREE uint32_t *renamed = allocate(recording->label_sets.count, sizeof(*renamed));

	for (uint32_t id = 1, count = recording->label_sets.count; id < count; id++) {
		struct labels labels = *profile_labels(recording, id);
		labels.value[LABEL_COMM] = collapse_comm(aligner, labels.value[LABEL_COMM]);
		renamed[id] = profile_add_labels(recording, &labels);
	}
	for (size_t i = 0; i < recording->rows.count; i++)
		recording->rows.items[i].labels = renamed[recording->rows.items[i].labels];
}

static void aligner_deinit(struct aligner *aligner)
{
	intern_deinit(&aligner->names);
	intern_deinit(&aligner->stacks);
	free(aligner->spellings.items);
	free(aligner->pieces.items);
	free(aligner->piece_ends.items);
	free(aligner->stack.items);
	free(aligner->key.items);
}

/* The script loses threads whose name starts with '#', taking their headers for comments. */
static void drop_lost_threads(const struct aligner *aligner)
{
	struct profile *recording = aligner->recording;
	size_t kept = 0;

	for (size_t i = 0; i < recording->rows.count; i++) {
		struct row row = recording->rows.items[i];
		const char *comm = profile_string(
			recording, profile_labels(recording, row.labels)->value[LABEL_COMM]);
		if (*comm != '#' || find_string(aligner->folded, comm) != INTERN_ABSENT)
			recording->rows.items[kept++] = row;
	}
	if (kept < recording->rows.count)
		profile_add_note(recording,
		                 "threads whose name starts with '#' are left out, as "
		                 "stackcollapse-perf.pl left them out of the other file");
	recording->rows.count = kept;
}

static bool align(struct profile *folded, struct profile *recording, bool may_drop_samples)
{
	__attribute__((cleanup(aligner_deinit))) struct aligner aligner = {folded, recording};

	if (!is_folded_text(folded))
		return false;

	bool sums_periods = adopt_periods(folded, recording);
	bool is_collapsed = adopt_names(&aligner, sums_periods) || sums_periods;
	adopt_comms(&aligner);
	if (is_collapsed && may_drop_samples)
		drop_lost_threads(&aligner);
	return is_collapsed;
}

void collapsed_align(struct profile *first, struct profile *second, bool may_drop_samples)
{
	if (!align(first, second, may_drop_samples))
		align(second, first, may_drop_samples);
}
