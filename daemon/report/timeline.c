#include "report/timeline.h"

#include "ember/recorder.h"
#include "report/labels.h"
#include "report/summary.h"

#define USUAL_BUCKETS 40
#define JSON_FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(15))
#define LOST_GROUP 0

static const char *const key_names[] = {"comm",      "pid",       "thread",   "unit",
                                        "container", "pod",       "cgroup",   "state",
                                        "service",   "namespace", "workload", NULL};
static const enum label keys[] = {LABEL_COMM,      LABEL_PID,       LABEL_THREAD,  LABEL_UNIT,
                                  LABEL_CONTAINER, LABEL_POD,       LABEL_CGROUP,  LABEL_STATE,
                                  LABEL_SERVICE,   LABEL_NAMESPACE, LABEL_WORKLOAD};

const struct option_group timeline_options_group = {
	"What to show",
	(const struct option_spec[]){
		{"step", .argument = "DURATION", .help = "the length of one bucket, from 20ms up",
                 FIELD(option_duration, timeline_options, step), .min = TIMELINE_MIN_STEP,
                 .max = 3650 * DAY},
		{"by", .argument = "KEY",
                 .help = "group by comm, pid, thread, unit, container, pod, namespace, workload, "
                         "cgroup, service or state",
                 .initial = "comm", FIELD(option_choice, timeline_options, by),
                 .choices = key_names},
		{"limit", .argument = "N", .help = "how many of the busiest groups to name",
                 .initial = "3", FIELD(option_integer, timeline_options, limit), .max = 100},
		{"focus", .argument = "REGEX", .help = "count only stacks with a matching frame",
                 FIELD(option_pattern, timeline_options, focus)},
		{0},
	},
};

static int64_t count_buckets(struct span range, int64_t step)
{
	return (range.end + step - 1) / step - range.start / step;
}

static int64_t round_step(int64_t least)
{
	static const int64_t steps[] = {
		20 * MILLISECOND,  50 * MILLISECOND,  100 * MILLISECOND,
		200 * MILLISECOND, 500 * MILLISECOND, SECOND,
		2 * SECOND,        5 * SECOND,        10 * SECOND,
		20 * SECOND,       30 * SECOND,       MINUTE,
		2 * MINUTE,        5 * MINUTE,        10 * MINUTE,
		15 * MINUTE,       30 * MINUTE,       HOUR,
		2 * HOUR,          3 * HOUR,          6 * HOUR,
		12 * HOUR,
	};

	for (size_t i = 0; i < ARRAY_LENGTH(steps); i++)
		if (steps[i] >= least)
			return steps[i];
	return roundup(least, DAY);
}

bool timeline_needs_stacks(const struct timeline_options *options, enum profile_type type,
                           const struct wait_selector *waits)
{
	/* A CPU sample's state, user or kernel, comes from its leaf frame. */
	return options->focus.text ||
	       (type == PROFILE_WALL && (keys[options->by] == LABEL_STATE || waits->has_states));
}

int timeline_settle(struct timeline_options *options, enum profile_type type, struct span range,
                    struct error *error)
{
	int64_t length = range.end - range.start;

	if (keys[options->by] == LABEL_STATE && !profile_type_has_waits(type))
		return fail(error, -EINVAL,
		            "a profile of type %s has no states: use --type offcpu or wall",
		            profile_types[type].name);
	if (type == PROFILE_RSS && options->focus.text)
		return fail(error, -EINVAL,
		            "a resident size has no stacks to focus on: dump --type rss has those "
		            "of its growth");
	if (!options->step)
		options->step = round_step(length / USUAL_BUCKETS);
	if (type == PROFILE_RSS)
		options->step = roundup(options->step, RESIDENT_STEP);
	if (count_buckets(range, options->step) <= TIMELINE_MAX_BUCKETS)
		return 0;
	return fail(
		error, -EINVAL,
		"a step of %s makes more than %s buckets: give a step of %s or more, or a shorter "
		"range",
		format_duration(options->step).text, format_count(TIMELINE_MAX_BUCKETS).text,
		format_duration(round_step(length / (TIMELINE_MAX_BUCKETS - 2))).text);
}

struct group {
	uint32_t pid; /* 0 if it has none, or several. */
	double total;
	bool is_leading; /* Among the busiest of the whole range. */
};

struct share {
	uint32_t group;
	double weight;
};

struct timeline {
	const struct timeline_options *options;
	bool is_resident; /* Weights are in byte-seconds. */
	struct intern names; /* By group. */
	VECTOR(struct group) groups;
	VECTOR(struct share) shares;
};

static uint32_t add_group(struct timeline *timeline, const char *name, uint32_t pid)
{
	uint32_t id = intern_add(&timeline->names, name, strlen(name));

	if (id == timeline->groups.count)
		VECTOR_PUSH(timeline->groups, (struct group){pid});
	if (timeline->groups.items[id].pid != pid)
		timeline->groups.items[id].pid = 0;
	return id;
}

/* Overwrites each row's `labels` with the id of its group. */
static void group_rows(struct timeline *timeline, struct profile *profile)
{
	AUTO_FREE uint32_t *groups = allocate(profile->label_sets.count, sizeof(*groups));
	char name[ROOT_NAME_SIZE];

	add_group(timeline, gap_marker(GAP_LOST_UNSTATED), 0);
	for (size_t i = 0; i < profile->rows.count; i++) {
		struct row *row = &profile->rows.items[i];
		bool has_owner = row_has_roots(profile, row);
		if (has_owner && !groups[row->labels]) {
			root_name(profile, row->labels,
			          &(struct root_key){keys[timeline->options->by]}, name);
			groups[row->labels] =
				add_group(timeline, name,
			                  profile_labels(profile, row->labels)->value[LABEL_PID]);
		}
		row->labels = has_owner ? groups[row->labels] : LOST_GROUP;
		timeline->groups.items[row->labels].total += row->weight;
	}
}

static int compare_rows(const void *left_row, const void *right_row)
{
	const struct row *left = left_row;
	const struct row *right = right_row;

	return COMPARE(left->time, right->time) ?: COMPARE(left->labels, right->labels);
}

static int compare_shares(const void *left_share, const void *right_share)
{
	const struct share *left = left_share;
	const struct share *right = right_share;

	return COMPARE(right->weight, left->weight) ?: COMPARE(left->group, right->group);
}

/* Adds the weight to `object`, and returns it. Memory is a mean over the time that was sampled. */
static json_t *with_amount(const struct timeline *timeline, json_t *object, double weight,
                           int64_t sampled)
{
	if (timeline->is_resident)
		json_set_count(object, "bytes", sampled ? weight * SECOND / sampled : 0);
	else
		json_object_set_new(object, "seconds", json_seconds(weight));
	return object;
}

/* Lists the --limit heaviest `shares`, plus those of groups that lead over the whole range. */
static json_t *describe_shares(struct timeline *timeline, int64_t sampled)
{
	json_t *array = json_array();

	sort_array(timeline->shares.items, timeline->shares.count, sizeof(struct share),
	           compare_shares);
	for (size_t i = 0; i < timeline->shares.count; i++) {
		struct share share = timeline->shares.items[i];
		const struct group *group = &timeline->groups.items[share.group];
		if ((int64_t)i < timeline->options->limit || group->is_leading)
			json_array_append_new(
				array,
				with_amount(
					timeline,
					json_pack("{s:s, s:o*}", "name",
			                          (char *)intern_key(&timeline->names, share.group),
			                          "pid",
			                          group->pid ? json_integer(group->pid) : NULL),
					share.weight, sampled));
	}
	return array;
}

static json_t *describe_leaders(struct timeline *timeline, int64_t sampled, double *total)
{
	for (uint32_t id = 0; id < timeline->groups.count; id++) {
		*total += timeline->groups.items[id].total;
		if (timeline->groups.items[id].total > 0)
			VECTOR_PUSH(timeline->shares,
			            (struct share){id, timeline->groups.items[id].total});
	}

	json_t *leaders = describe_shares(timeline, sampled);
	for (size_t i = 0; i < json_array_size(leaders); i++)
		timeline->groups.items[timeline->shares.items[i].group].is_leading = true;
	return leaders;
}

static json_t *describe_gaps(const struct profile *profile)
{
	AUTO_SPAN_LIST struct span_list gaps = profile_gaps(profile, INT64_MAX);
	json_t *array = json_array();

	for (size_t i = 0; i < gaps.count; i++)
		json_array_append_new(array, json_pack("{s:o, s:o}", "from",
		                                       json_time(gaps.items[i].start), "to",
		                                       json_time(gaps.items[i].end)));
	return array;
}

/* Leaves the object open for the buckets. */
static void write_head(struct timeline *timeline, const struct profile *profile, int64_t sampled,
                       FILE *out)
{
	double total = 0;
	json_t *leaders = describe_leaders(timeline, sampled, &total);

	json_auto_t *head = json_pack(
		"{s:s, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "type",
		profile_types[timeline->is_resident ? PROFILE_RSS : profile->info.type].name, "by",
		key_names[timeline->options->by], "from", json_time(profile->info.asked.start),
		"to", json_time(profile->info.asked.end), "step_seconds",
		json_seconds(timeline->options->step), "resolution_seconds",
		json_seconds(profile->info.resolution), "lost_host_wide_seconds",
		json_seconds(profile_sum_losses(profile).weight), "top", leaders, "gaps",
		describe_gaps(profile), "notes", summary_notes(profile));
	fputc('{', out);
	json_dumpf(with_amount(timeline, head, total, sampled), out, JSON_FLAGS | JSON_EMBED);
}

/* Resident sizes come once per RESIDENT_STEP, so widen spans to whole steps, with no overlap. */
static struct span_list round_to_cells(const struct span_list *passes)
{
	struct span_list cells = {0};

	for (size_t i = 0; i < passes->count; i++) {
		int64_t earliest = cells.count ? cells.items[cells.count - 1].end : 0;
		struct span span = {
			MAX(passes->items[i].start / RESIDENT_STEP * RESIDENT_STEP, earliest),
			roundup(passes->items[i].end, RESIDENT_STEP)};
		if (!span_is_empty(span))
			VECTOR_PUSH(cells, span);
	}
	return cells;
}

static int64_t *sum_passes(const struct span_list *passes, struct span whole, int64_t step)
{
	int64_t *sampled = allocate(count_buckets(whole, step), sizeof(*sampled));

	for (size_t i = 0; i < passes->count; i++) {
		for (struct span rest = span_intersection(passes->items[i], whole);
		     !span_is_empty(rest);) {
			int64_t bucket = (rest.start - whole.start) / step;
			int64_t end = MIN(rest.end, whole.start + (bucket + 1) * step);
			sampled[bucket] += end - rest.start;
			rest.start = end;
		}
	}
	return sampled;
}

static double *sum_losses(const struct profile *profile, struct span whole, int64_t step)
{
	double *lost = allocate(count_buckets(whole, step), sizeof(*lost));

	for (size_t i = 0; i < profile->losses.count; i++) {
		const struct loss *loss = &profile->losses.items[i];
		int64_t time = MAX(MIN(loss->time, whole.end - 1), whole.start);
		if (!span_is_empty(whole))
			lost[(time - whole.start) / step] += loss->weight;
	}
	return lost;
}

/* Takes the bucket's rows, from `*next` on. */
static json_t *describe_bucket(struct timeline *timeline, const struct profile *profile,
                               size_t *next, int64_t time, int64_t sampled)
{
	double samples = 0;
	double weight = 0;

	timeline->shares.count = 0;
	for (; *next < profile->rows.count && profile->rows.items[*next].time <= time; ++*next) {
		const struct row *row = &profile->rows.items[*next];
		size_t count = timeline->shares.count;
		if (count == 0 || timeline->shares.items[count - 1].group != row->labels)
			VECTOR_PUSH(timeline->shares, (struct share){row->labels});
		timeline->shares.items[timeline->shares.count - 1].weight += row->weight;
		samples += row->count;
		weight += row->weight;
	}
	return with_amount(timeline,
	                   json_pack("{s:o, s:o, s:o, s:o}", "time", json_time(time),
	                             "sampled_seconds", json_seconds(sampled), "samples",
	                             json_count(samples), "top",
	                             describe_shares(timeline, sampled)),
	                   weight, sampled);
}

void timeline_write(struct profile *profile, const struct span_list *passes,
                    const struct timeline_options *options, FILE *out)
{
	struct timeline timeline = {options, profile->info.type == PROFILE_RESIDENT,
	                            .names.holds_text = true};
	int64_t step = options->step;
	struct span whole = {profile->info.asked.start / step * step,
	                     roundup(profile->info.asked.end, step)};
	AUTO_SPAN_LIST struct span_list cells =
		timeline.is_resident ? round_to_cells(passes) : (struct span_list){0};
	AUTO_FREE int64_t *sampled =
		sum_passes(timeline.is_resident ? &cells : passes, whole, step);
	AUTO_FREE double *lost = sum_losses(profile, whole, step);
	int64_t all_sampled = 0;
	size_t next = 0;

	for (int64_t i = 0; i < count_buckets(whole, step); i++)
		all_sampled += sampled[i];
	group_rows(&timeline, profile);
	sort_array(profile->rows.items, profile->rows.count, sizeof(struct row), compare_rows);
	write_head(&timeline, profile, all_sampled, out);
	/* One by one, since jansson's tree of all of them would take many times their text. */
	fputs(",\"buckets\":[", out);
	for (int64_t i = 0; i < count_buckets(whole, step); i++) {
		json_auto_t *bucket = describe_bucket(&timeline, profile, &next,
		                                      whole.start + i * step, sampled[i]);
		if (lost[i] > 0)
			json_object_set_new(bucket, "lost_host_wide_seconds",
			                    json_seconds(lost[i]));
		fputs(i > 0 ? "," : "", out);
		json_dumpf(bucket, out, JSON_FLAGS);
	}
	fputs("]}\n", out);
	intern_deinit(&timeline.names);
	free(timeline.groups.items);
	free(timeline.shares.items);
}
