#include "report/threads.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "ember/limits.h"
#include "profile/quality.h"
#include "profile/waits.h"
#include "report/summary.h"

const struct option_group threads_options = {
	"What to show",
	(const struct option_spec[]){
		{"seconds", "duration", .argument = "D", .help = "watch for this long",
                 .initial = "5", .min = 10 * MILLISECOND, .max = EMBER_MAX_CAPTURE_SECONDS * SECOND,
                 FIELD(option_duration, threads_request, duration)},
		{"stacks", .help = "instead, every thread's stack now",
                 FIELD(option_flag, threads_request, stacks)},
		{0},
	},
};

int threads_check_range(const struct threads_request *request, struct error *error)
{
	if (request->stacks)
		return fail(error, -EINVAL,
		            "--stacks shows the present: for a range use stalls --stacks, or dump "
		            "--type wall --by tid");
	return 0;
}

struct thread_times {
	const struct labels *labels; /* The latest, since a thread may be renamed. */
	int64_t latest;
	double total, throttled, in_state[STATE_COUNT];
};

static const char *label_text(const struct profile *profile, const struct labels *labels,
                              enum label label)
{
	return profile_string(profile, labels->value[label]);
}

static bool is_throttled(const struct profile *profile, struct stack stack)
{
	const struct frame *leaf =
		profile_frame(profile, stack.depth ? stack.frames[stack.depth - 1] : 0);

	return leaf->kind == FRAME_MARKER &&
	       strcmp(profile_string(profile, leaf->name), LEAF_THROTTLED) == 0;
}

static void add_time(struct thread_times *thread, const struct profile *profile,
                     const struct row *row)
{
	const struct labels *labels = profile_labels(profile, row->labels);

	if (row->time >= thread->latest) {
		thread->latest = row->time;
		thread->labels = labels;
	}
	thread->total += row->weight;
	thread->in_state[labels_state(profile, labels)] += row->weight;
	if (is_throttled(profile, profile_stack(profile, row->stack)))
		thread->throttled += row->weight;
}

static void make_rest_idle(struct thread_times *thread, int64_t duration)
{
	double known = thread->total - thread->in_state[STATE_IDLE];

	thread->total = fmax(known, duration);
	thread->in_state[STATE_IDLE] = thread->total - known;
}

static int by_ids(const void *left, const void *right)
{
	const uint32_t *one = ((const struct thread_times *)left)->labels->value;
	const uint32_t *other = ((const struct thread_times *)right)->labels->value;

	return COMPARE(one[LABEL_PID], other[LABEL_PID])
	               ?: COMPARE(one[LABEL_TID], other[LABEL_TID]);
}

static json_t *describe_thread(const struct profile *profile, const struct labels *labels)
{
	return json_pack("{s:I,s:I,s:s,s:s}", "pid", (json_int_t)labels->value[LABEL_PID], "tid",
	                 (json_int_t)labels->value[LABEL_TID], "comm",
	                 label_text(profile, labels, LABEL_COMM), "thread",
	                 label_text(profile, labels, LABEL_THREAD));
}

static json_t *percent(double part, double whole)
{
	return json_real(round(10000 * part / whole) / 100);
}

static json_t *describe_times(const struct profile *profile, const struct thread_times *times)
{
	json_t *thread = describe_thread(profile, times->labels);
	json_t *shares = json_object();

	for (int state = STATE_USER; state < STATE_COUNT; state++)
		json_object_set_new(shares, thread_state_names[state],
		                    percent(times->in_state[state], times->total));
	json_object_set_new(thread, "seconds", json_seconds(times->total));
	json_object_set_new(thread, "percent", shares);
	json_object_set_new(thread, "throttled_percent", percent(times->throttled, times->total));
	return thread;
}

static json_t *describe_capture(const struct profile *profile, const char *key, json_t *list)
{
	struct quality quality = {0};

	quality_add(&quality, profile);
	return json_pack("{s:o,s:o,s:o,s:o,s:o}", "from", json_seconds(profile->info.asked.start),
	                 "seconds", json_seconds(profile_duration(profile)), "samples_lost",
	                 json_count(quality.lost), "notes", summary_notes(profile), key, list);
}

json_t *threads_states(const struct profile *profile)
{
	VECTOR(struct thread_times) threads = {0};
	AUTO_INTERN struct intern ids = {0};
	json_t *list = json_array();

	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		const uint32_t *labels = profile_labels(profile, row->labels)->value;
		/* Roll-up leaves only the thread's name. */
		uint32_t key[] = {labels[LABEL_PID], labels[LABEL_TID],
		                  labels[LABEL_TID] ? 0 : labels[LABEL_THREAD]};
		if (!labels[LABEL_PID] || row->weight <= 0)
			continue;
		uint32_t id = intern_add(&ids, key, sizeof(key));
		if (id == threads.count)
			VECTOR_PUSH(threads, (struct thread_times){.latest = INT64_MIN});
		add_time(&threads.items[id], profile, row);
	}
	sort_array(threads.items, threads.count, sizeof(*threads.items), by_ids);
	for (size_t i = 0; i < threads.count; i++) {
		if (profile->info.samples_idle_sparsely)
			make_rest_idle(&threads.items[i], profile_duration(profile));
		json_array_append_new(list, describe_times(profile, &threads.items[i]));
	}
	free(threads.items);

	json_t *answer = describe_capture(profile, "threads", list);
	if (profile->info.samples_idle_sparsely)
		json_array_append_new(json_object_get(answer, "notes"),
		                      json_string("idle is the rest of the range, with any time "
		                                  "before a thread began or after it ended"));
	return answer;
}

struct thread_row {
	uint32_t pid, state, stack, tid;
	const struct labels *labels;
};

static int by_place(const struct thread_row *one, const struct thread_row *other)
{
	return COMPARE(one->pid, other->pid) ?: COMPARE(one->state, other->state) ?: COMPARE(one->stack, other->stack);
}

static int by_place_and_tid(const void *left, const void *right)
{
	const struct thread_row *one = left, *other = right;

	return by_place(one, other) ?: COMPARE(one->tid, other->tid);
}

/* Stacks that read alike get one id, even if their addresses differ. */
static uint32_t id_by_names(struct intern *names, const struct profile *profile, struct stack stack)
{
	uint32_t key[EMBER_MAX_FRAMES];
	size_t depth = MIN(stack.depth, EMBER_MAX_FRAMES);

	for (size_t i = 0; i < depth; i++)
		key[i] = profile_frame(profile, stack.frames[i])->name;
	return intern_add(names, key, depth * sizeof(*key));
}

static json_t *describe_place(const struct profile *profile, const struct intern *names,
                              const struct thread_row *first)
{
	const uint32_t *name_ids = intern_key(names, first->stack);
	json_t *frames = json_array();

	for (size_t i = intern_key_size(names, first->stack) / sizeof(*name_ids); i-- > 0;)
		json_array_append_new(frames, json_string(profile_string(profile, name_ids[i])));
	return json_pack("{s:s,s:[],s:o}", "state", thread_state_names[first->state], "threads",
	                 "frames", frames);
}

json_t *threads_stacks(const struct profile *profile)
{
	AUTO_FREE struct thread_row *thread_rows =
		allocate(profile->rows.count + 1, sizeof(*thread_rows));
	AUTO_INTERN struct intern names = {0};
	json_t *list = json_array();
	json_t *place = NULL;
	size_t count = 0;

	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		const struct labels *labels = profile_labels(profile, row->labels);
		if (labels->value[LABEL_TID])
			thread_rows[count++] = (struct thread_row){
				labels->value[LABEL_PID], labels_state(profile, labels),
				id_by_names(&names, profile, profile_stack(profile, row->stack)),
				labels->value[LABEL_TID], labels};
	}
	sort_array(thread_rows, count, sizeof(*thread_rows), by_place_and_tid);
	for (size_t i = 0; i < count; i++) {
		if (i == 0 || by_place(&thread_rows[i - 1], &thread_rows[i]) != 0) {
			place = describe_place(profile, &names, &thread_rows[i]);
			json_array_append_new(list, place);
		}
		json_array_append_new(json_object_get(place, "threads"),
		                      describe_thread(profile, thread_rows[i].labels));
	}
	return describe_capture(profile, "stacks", list);
}
