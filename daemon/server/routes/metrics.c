#include "server/routes/metrics.h"

#include "base/memory.h"
#include "base/text.h"
#include "model/gap_reason.h"

/* A metric is a counter if its name ends in _total. It is left out if its field is absent. */
struct metric {
	const char *name;
	const char *help;
	const char *field;
	const char *within; /* The object of the status that holds the field; NULL for the top. */
	const char *label; /* If set, `within` holds an object for each value of this label. */
	enum gap_class
		reasons; /* If set, the field holds a count for each gap reason of this class. */
};

static const struct metric metrics[] = {
	{"sampling", "Whether the collector answers.", "sampling"},
	{"frequency_hertz", "The rate of the always-on samples.", "frequency"},
	{"cpus", "CPUs that are sampled.", "cpus"},
	{"uptime_seconds", "Time since the daemon started.", "uptime_seconds"},
	{"samples_total", "Always-on samples that were kept.", "samples"},
	{"samples_lost_total", "Always-on samples that were lost.", "lost_reasons",
         .reasons = GAP_CLASS_LOST},
	{"stacks_complete_total", "Samples whose user stack reached its root.", "stacks_complete"},
	{"stacks_truncated_total", "Samples whose user stack was cut.", "truncated_reasons",
         .reasons = GAP_CLASS_CUT},
	{"frames_named_total", "Frames with a name.", "frames_named"},
	{"frames_unnamed_total", "Frames without a name.", "unnamed_reasons",
         .reasons = GAP_CLASS_UNNAMED},
	{"samples_missing_frames_total", "Samples that lack frames of their runtime.",
         "samples_missing_frames"},
	{"recorder_on", "Whether a part of the flight recorder is on.", "on", "recorder", "part"},
	{"recorder_backed_off", "Whether its hook is over its budget.", "backed_off", "recorder",
         "part"},
	{"process_records_lost_total", "Records of mmap, exec, fork and exit that were lost.",
         "process_records_lost"},
	{"processes", "Processes that are tracked.", "processes"},
	{"files", "Executable files that are tracked.", "files"},
	{"captures", "Captures that are running.", "captures"},
	{"captures_started_total", "Captures that were started.", "captures_started"},
	{"cpu_seconds_total", "CPU time of the daemon's processes.", "cpu_seconds"},
	{"memory_bytes", "Proportional set size of the daemon's processes.", "memory_bytes"},
	{"kernel_memory_bytes", "Kernel memory in rings and maps.", "kernel_memory_bytes"},
	{"memory_used_bytes", "All memory that counts towards max_memory.", "used_bytes", "memory"},
	{"memory_ceiling_bytes", "The value of max_memory.", "ceiling_bytes", "memory"},
	{"memory_cache_evictions_total", "Times that max_memory emptied the caches.",
         "cache_evictions", "memory"},
	{"memory_samples_hurried_total", "Samples whose lookups max_memory had no room for.",
         "samples_hurried", "memory"},
	{"memory_captures_coarsened_total", "Captures that lost detail to max_memory.",
         "captures_coarsened", "memory"},
	{"memory_answers_coarsened_total", "Answers that lost detail to max_memory.",
         "answers_coarsened", "memory"},
	{"memory_answers_refused_total", "Requests that max_memory had no room for.",
         "answers_refused", "memory"},
	{"steal_seconds_total", "CPU time that a hypervisor took from the host.", "steal_seconds"},
	{"history_bytes", "The size of the store.", "bytes", "history"},
	{"history_start_time_seconds", "When the oldest sample was taken.", "from", "history"},
	{"history_saving", "Whether the last save worked.", "saving", "history"},
	{"history_samples_unsaved", "Samples that are only in memory.", "samples_unsaved",
         "history"},
	{"history_samples_dropped_total", "Samples that could be neither saved nor held.",
         "samples_dropped", "history"},
	{"history_damaged_total", "Damaged parts of the store that were found.", "damaged",
         "history"},
	{"http_connections", "Open connections.", "connections", "listeners", "listener"},
	{"http_connections_refused_total", "Connections past the limit.", "connections_refused",
         "listeners", "listener"},
	{"http_requests_total", "Requests.", "requests", "listeners", "listener"},
	{"http_requests_unauthorized_total", "Requests without a valid token.",
         "requests_unauthorized", "listeners", "listener"},
};

/* These fields are read from each push destination's status. */
static const struct metric push_metrics[] = {
	{"push_working", "Whether the backend took the last profile.", "working"},
	{"push_lag_seconds", "The age of the oldest sample that is still to be pushed.",
         "lag_seconds"},
	{"push_samples_sent_total", "Samples that the backend took.", "samples_sent"},
	{"push_samples_rejected_total", "Samples in profiles that the backend would not take.",
         "samples_rejected"},
	{"push_samples_expired_total", "Samples that grew too old to be pushed.",
         "samples_expired"},
	{"push_requests_total", "Requests to the backend.", "requests"},
	{"push_requests_failed_total", "Requests to the backend that failed.", "requests_failed"},
};

static void write_sample(const struct metric *metric, const char *label, const char *label_value,
                         const json_t *value, FILE *out)
{
	fprintf(out, "ember_%s", metric->name);
	if (label)
		fprintf(out, "{%s=\"%s\"}", label, label_value);
	fprintf(out, " %.16g\n", json_is_true(value) ? 1 : json_number_value(value));
}

static void write_heading(const struct metric *metric, FILE *out)
{
	fprintf(out, "# HELP ember_%s %s\n# TYPE ember_%s %s\n", metric->name, metric->help,
	        metric->name, text_ends_with(metric->name, "_total") ? "counter" : "gauge");
}

/* The series of [push NAME] has the label destination="NAME"; that of [push] has no label. */
static void write_push_metric(const struct metric *metric, json_t *status, FILE *out)
{
	json_t *unnamed = json_object_get(json_object_get(status, "push"), metric->field);
	json_t *named = json_object_get(status, "destinations");
	const char *name;
	json_t *each;

	if (unnamed || json_object_size(named))
		write_heading(metric, out);
	if (unnamed)
		write_sample(metric, NULL, NULL, unnamed, out);
	json_object_foreach(named, name, each)
		write_sample(metric, "destination", name, json_object_get(each, metric->field),
		             out);
}

static void write_metric(const struct metric *metric, json_t *status, FILE *out)
{
	json_t *owner = metric->within ? json_object_get(status, metric->within) : status;
	json_t *value = metric->label ? owner : json_object_get(owner, metric->field);
	const char *key;
	json_t *each;

	if (!value || json_is_null(value))
		return;
	write_heading(metric, out);
	if (metric->label) {
		json_object_foreach(owner, key, each)
			write_sample(metric, metric->label, key,
			             json_object_get(each, metric->field), out);
	} else if (metric->reasons) {
		/* Write zeroes too, or Prometheus's rate() misses a series' first increase. */
		for (int gap = 0; gap < GAP_LIMIT; gap++)
			if (gap_class(gap) == metric->reasons)
				write_sample(metric, "reason", gap_name(gap),
				             json_object_get(value, gap_name(gap)), out);
	} else {
		write_sample(metric, NULL, NULL, value, out);
	}
}

void metrics_write(json_t *status, FILE *out)
{
	fprintf(out,
	        "# HELP ember_info The version and the sampler in use.\n# TYPE ember_info gauge\n"
	        "ember_info{version=\"%s\",sampler=\"%s\"} 1\n",
	        json_string_value(json_object_get(status, "version")),
	        json_string_value(json_object_get(status, "sampler")));
	for (size_t i = 0; i < ARRAY_LENGTH(metrics); i++)
		write_metric(&metrics[i], status, out);
	for (size_t i = 0; i < ARRAY_LENGTH(push_metrics); i++)
		write_push_metric(&push_metrics[i], status, out);
}
