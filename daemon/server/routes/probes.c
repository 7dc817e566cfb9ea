/* Lists what --event can name, by a capture: only the collector can read a process's files. */
#include "base/json.h"
#include "sample/triggers/probe/probe_parameters.h"
#include "server/routes/captures.h"

struct probes_route_options {
	char *pattern;
	int64_t pid;
};

static const struct option_group probes_group = {
	"What to list",
	(const struct option_spec[]){
		{"pattern", .argument = "PATTERN", .help = "an event, with wildcards",
                 FIELD(option_text, probes_route_options, pattern)},
		{"pid", .argument = "PID", .help = "the events in this process", .min = 1,
                 .max = INT32_MAX, FIELD(option_integer, probes_route_options, pid)},
		{0},
	},
};

static int begin(struct exchange *exchange, void *untyped, struct error *error)
{
	const struct probes_route_options *options = untyped;
	struct capture model = {
		.request = {.type = PROFILE_PROBE, .frequency = 1, .duration = MILLISECOND}};
	struct probe_parameters *asked = PROBE_PARAMETERS(model.request.probe);

	TRY(event_pattern_parse(options->pattern ?: "", &asked->event, error));
	asked->only_lists = true;
	if (options->pid)
		VECTOR_PUSH(model.request.selector.pids, options->pid);
	int status = exchange_capture(exchange, &model, error);
	free(model.request.selector.pids.items); /* NULL if the capture has taken it. */
	return status;
}

static int by_name(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static int answer(struct exchange *exchange, void *options, struct error *error)
{
	const struct profile *profile = exchange->profile;
	AUTO_FREE const char **names = allocate(profile->notes.count + 1, sizeof(*names));
	json_t *probes = json_array(), *notes = json_array();
	size_t count = 0;

	for (size_t i = 0; i < profile->notes.count; i++) {
		const char *text = profile_string(profile, profile->notes.items[i]);
		if (event_source_of(text))
			names[count++] = text;
		else
			json_array_append_new(notes, json_text(text));
	}
	if (count > MAX_LISTED_EVENTS) {
		count = MAX_LISTED_EVENTS;
		json_array_append_new(
			notes, json_sprintf("only %zu are listed: narrow the pattern", count));
	}
	sort_array(names, count, sizeof(*names), by_name);
	for (size_t i = 0; i < count; i++)
		json_array_append_new(probes, json_text(names[i]));
	json_decref(exchange->json);
	exchange->json = json_pack("{s:o,s:o}", "probes", probes, "notes", notes);
	return 0;
}

const struct route probes_route = {
	"/v1/probes",
	.starts_sampling = true,
	.options_size = sizeof(struct probes_route_options),
	.options = (const struct option_use[]){{&probes_group}, {0}},
	.begin = begin,
	.answer = answer,
};
