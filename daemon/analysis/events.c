#include "analysis/events.h"

#include "analysis/occurrences.h"
#include "ember/recorder.h"
#include "options/completion.h"
#include "profile/merge.h"
#include "profile/range.h"

/* Starts of one pid within this time are one event: a shell or launcher often execs the service. */
#define LONGEST_LAUNCH (5 * SECOND)

const char *const event_kind_names[] = {"oom_kill", "crash", "start", "new_build", NULL};
static const struct option_spec kind_choices = {.choices = event_kind_names};

static int read_kinds(const struct option_spec *spec, const char *text, void *field,
                      struct error *error)
{
	AUTO_FREE char *copy = copy_text(text);
	int kind;

	for (char *name, *rest = copy; (name = strsep(&rest, ","));) {
		TRY(option_choice.parse(&kind_choices, name + strspn(name, " "), &kind, error));
		*(uint32_t *)field |= 1U << kind;
	}
	return 0;
}

static void complete_kinds(const struct option_spec *spec, struct completion *completion)
{
	completion_keep_through(completion, ",");
	option_choice.complete(&kind_choices, completion);
}

static const struct option_type option_kinds = {read_kinds, NULL, complete_kinds, .adds = true};

const struct option_group events_options = {
	"Which events",
	(const struct option_spec[]){
		{"kind", .argument = "LIST",
                 .help = "only these of oom_kill, crash, start and new_build",
                 FIELD(option_kinds, events_request, kinds)},
		{"limit", .argument = "N", .help = "the N latest, kills and crashes before others",
                 .initial = "1000", .min = 1, .max = 10000,
                 FIELD(option_integer, events_request, limit)},
		{0},
	},
};

struct search {
	const struct profile *profile;
	struct event_list events;
	struct intern programs; /* By unit and path. */
	VECTOR(uint32_t) last_builds; /* The latest build id of each program. */
	struct intern builds; /* Every path and build id that a container has started. */
};

/* The previous build id of this program if it has changed, or else 0. */
static uint32_t find_earlier_build(struct search *search, const uint32_t *labels,
                                   struct module program)
{
	/* A container has a new id at each start, so its programs are known by path alone. */
	uint32_t key[] = {labels[LABEL_CONTAINER] ? 0 : labels[LABEL_UNIT], program.path};
	uint32_t id = intern_add(&search->programs, key, sizeof(key));
	size_t known = search->builds.count;

	if (id == search->last_builds.count)
		VECTOR_PUSH(search->last_builds, 0);
	uint32_t earlier = search->last_builds.items[id];
	search->last_builds.items[id] = program.build_id;
	/* Different images may share a path, so a build that was seen before is not new. */
	if (labels[LABEL_CONTAINER] &&
	    intern_add(&search->builds, &program, sizeof(program)) < known)
		return 0;
	return program.build_id && earlier != program.build_id ? earlier : 0;
}

static struct recorded_event *find_launcher(struct search *search,
                                            const struct recorded_event *start)
{
	const struct profile *profile = search->profile;

	for (size_t i = search->events.count;
	     i-- > 0 && search->events.items[i].time > start->time - LONGEST_LAUNCH;)
		if (search->events.items[i].kind >= EVENT_START &&
		    profile_labels(profile, search->events.items[i].labels)->value[LABEL_PID] ==
		            profile_labels(profile, start->labels)->value[LABEL_PID])
			return &search->events.items[i];
	return NULL;
}

static void add_program(struct search *search, const struct row *row, struct stack stack,
                        bool is_start)
{
	const struct profile *profile = search->profile;
	const uint32_t *labels = profile_labels(profile, row->labels)->value;
	struct recorded_event event = {row->time, EVENT_START, row->labels};

	/* A program run by a login session or inside a running container is not a deployment. */
	if (!is_start && (labels[LABEL_CONTAINER] ||
	                  !text_ends_with(profile_string(profile, labels[LABEL_UNIT]), ".service")))
		return;
	if (stack.depth) {
		event.program =
			*profile_module(profile, profile_frame(profile, stack.frames[0])->module);
		event.earlier_build = find_earlier_build(search, labels, event.program);
	}
	if (event.earlier_build)
		event.kind = EVENT_NEW_BUILD;
	else if (!is_start)
		return;

	struct recorded_event *launcher = find_launcher(search, &event);
	if (!launcher)
		VECTOR_PUSH(search->events, event);
	else if (event.kind >= launcher->kind) {
		event.time = launcher->time;
		*launcher = event;
	}
}

static void add_row(struct search *search, const struct row *row)
{
	struct stack stack = profile_stack(search->profile, row->stack);
	const char *leaf =
		stack.depth
			? profile_string(
				  search->profile,
				  profile_frame(search->profile, stack.frames[--stack.depth])->name)
			: "";
	struct recorded_event death = {row->time, EVENT_OOM_KILL, row->labels, stack, row->weight};

	if (sscanf(leaf, LEAF_CRASH " %15[^]]", death.signal) == 1)
		death.kind = EVENT_CRASH;
	if (death.kind == EVENT_CRASH || text_equal(leaf, LEAF_OOM_KILL))
		VECTOR_PUSH(search->events, death);
	else if (text_equal(leaf, LEAF_START) || text_equal(leaf, LEAF_PROGRAM))
		add_program(search, row, stack, text_equal(leaf, LEAF_START));
}

static int by_time(const void *left, const void *right)
{
	return COMPARE(((const struct row *)left)->time, ((const struct row *)right)->time);
}

struct event_list events_find(struct profile *rows, const struct selector *selector, uint32_t kinds)
{
	struct search search = {rows};
	struct event_list *events = &search.events;
	size_t kept = 0;

	sort_array(rows->rows.items, rows->rows.count, sizeof(struct row), by_time);
	for (size_t i = 0; i < rows->rows.count; i++)
		add_row(&search, &rows->rows.items[i]);
	for (const struct recorded_event *event = events->items; event < VECTOR_END(*events);
	     event++)
		if (span_holds(rows->info.asked, event->time) &&
		    (!kinds || kinds & 1U << event->kind) &&
		    selector_matches(selector, rows, event->labels) &&
		    !label_selector_is_set(&selector->labels))
			events->items[kept++] = *event;
	events->count = kept;
	intern_deinit(&search.programs);
	intern_deinit(&search.builds);
	free(search.last_builds.items);
	return *events;
}

static json_t *describe_event(struct own_frames *own, const struct recorded_event *event)
{
	const struct profile *profile = own->profile;
	json_t *object = describe_occurrence(own, event->time, event->labels, event->stack);

	json_object_update_new(
		object,
		json_pack("{s:s,s:s*,s:s*,s:s*,s:s*}", "kind", event_kind_names[event->kind],
	                  "signal", event->signal[0] ? event->signal : NULL, "path",
	                  event->program.path ? profile_string(profile, event->program.path) : NULL,
	                  "build_id",
	                  event->program.build_id ? profile_string(profile, event->program.build_id)
	                                          : NULL,
	                  "earlier_build_id",
	                  event->earlier_build ? profile_string(profile, event->earlier_build)
	                                       : NULL));
	if (event->kind < EVENT_START)
		json_set_count(object, "resident_bytes", event->resident);
	return object;
}

json_t *events_json(struct profile *rows, const struct selector *selector,
                    const struct events_request *request)
{
	struct event_list events = events_find(rows, selector, request->kinds);
	AUTO_OWN_FRAMES struct own_frames own = own_frames_of(rows);
	int64_t excess = MAX((int64_t)events.count - request->limit, 0);
	int64_t starts = 0;
	json_t *list = json_array();

	for (size_t i = 0; i < events.count; i++)
		starts += events.items[i].kind >= EVENT_START;
	/* How many of the oldest to skip: [0] kills and crashes, [1] starts, which go first. */
	int64_t skipped[] = {MAX(excess - starts, 0), MIN(excess, starts)};
	for (size_t i = 0; i < events.count; i++)
		if (skipped[events.items[i].kind >= EVENT_START]-- <= 0)
			json_array_append_new(list, describe_event(&own, &events.items[i]));
	free(events.items);
	return describe_occurrences(rows, "events", list, events.count);
}

void events_add_rows(struct profile *rows, struct profile *to)
{
	struct event_list events = events_find(rows, &(struct selector){0}, 0);
	AUTO_COPIER struct copier copier = copier_between(to, rows);
	AUTO_INTERN struct intern pids = {0};
	VECTOR(uint32_t) frames = {0};

	for (size_t i = 0; i < to->rows.count && events.count; i++)
		intern_add(&pids, &profile_labels(to, to->rows.items[i].labels)->value[LABEL_PID],
		           sizeof(uint32_t));
	for (const struct recorded_event *event = events.items; event < VECTOR_END(events);
	     event++) {
		if (intern_find(&pids, &profile_labels(rows, event->labels)->value[LABEL_PID],
		                sizeof(uint32_t)) == INTERN_ABSENT)
			continue;
		AUTO_FREE char *name = format_text("%s%s%s", event_kind_names[event->kind],
		                                   event->signal[0] ? " " : "", event->signal);
		frames.count = 0;
		for (size_t i = 0; i < event->stack.depth; i++)
			VECTOR_PUSH(frames, copier_frame(&copier, event->stack.frames[i]));
		VECTOR_PUSH(
			frames,
			profile_add_frame(to, &(struct frame){.name = profile_add_string(to, name),
		                                              .kind = FRAME_MARKER}));
		profile_add_row(to, (struct row){event->time,
		                                 profile_add_stack(to, frames.items, frames.count),
		                                 copier_labels(&copier, event->labels)});
	}
	free(frames.items);
	free(events.items);
}
