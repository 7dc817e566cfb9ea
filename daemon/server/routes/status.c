/* How the daemon is doing: for people, for Prometheus, and for a liveness probe. */
#include "ember/version.h"
#include "model/budget.h"
#include "report/summary.h"
#include "server/captures.h"
#include "server/containers.h"
#include "server/listener.h"
#include "server/route.h"
#include "server/routes/metrics.h"
#include "store/admission.h"

static void set_ratio(json_t *object, const char *name, double part, double whole)
{
	json_object_set_new(object, name, json_real(whole > 0 ? part / whole : 0));
}

static json_t *describe_listener(const struct listener *listener)
{
	json_t *object = json_object();

	json_set_count(object, "connections", listener->connections);
	json_set_count(object, "connections_refused", listener->refused);
	json_set_count(object, "requests", listener->requests);
	json_set_count(object, "requests_unauthorized", listener->unauthorized);
	return object;
}

static void describe_cost(const struct server *server, json_t *status)
{
	const struct feed_status *collector = &server->link->status;
	double uptime = monotonic_now() - server->started;
	double cpu_time = usage_cpu_time(&server->usage);

	set_ratio(status, "uptime_seconds", uptime, SECOND);
	set_ratio(status, "cpu_seconds", cpu_time, SECOND);
	set_ratio(status, "cpu_percent", 100 * cpu_time, uptime * collector->cpus);
	json_set_count(status, "kernel_memory_bytes", collector->ring_bytes);
	set_ratio(status, "steal_seconds", collector->steal, SECOND);
	set_ratio(status, "steal_percent", 100.0 * collector->steal, collector->busy);
}

static json_t *describe_ceiling(const struct feed_status *collector)
{
	json_t *memory = json_pack("{s:o}", "ceiling_bytes",
	                           budget_ceiling() ? json_integer(budget_ceiling()) : json_null());

	json_set_count(memory, "cache_evictions", collector->evictions);
	json_set_count(memory, "samples_hurried", collector->samples_hurried);
	json_set_count(memory, "captures_coarsened", memory_limit_counts.captures_downsampled);
	json_set_count(memory, "answers_coarsened", memory_limit_counts.answers_downsampled);
	json_set_count(memory, "answers_refused", memory_limit_counts.answers_refused);
	return memory;
}

static json_t *describe_problem_files(const struct feed_status *collector)
{
	static const char *const reasons[FILE_PROBLEM_COUNT] = {"stalled", "too_slow", "corrupt"};
	json_t *files = json_array();

	for (size_t i = 0; i < FEED_PROBLEM_FILES && collector->problem_files[i].path[0]; i++) {
		const struct feed_problem_file *file = &collector->problem_files[i];
		AUTO_FREE char *path = format_text("%.*s", (int)sizeof(file->path), file->path);
		json_array_append_new(files,
		                      json_pack("{s:o,s:s}", "path", json_text(path), "reason",
		                                reasons[file->problem % FILE_PROBLEM_COUNT]));
	}
	return files;
}

static json_t *describe_recorder(const struct feed_status *collector)
{
	json_t *parts = json_object();

	for (int i = 0; i < RECORDER_PART_COUNT; i++) {
		const struct feed_recorder_part *part = &collector->recorder[i];
		AUTO_FREE char *reason =
			format_text("%.*s", (int)sizeof(part->reason), part->reason);
		json_object_set_new(parts, recorder_part_name(i),
		                    json_pack("{s:b,s:b,s:o}", "on", part->is_on, "backed_off",
		                              part->is_backed_off, "reason", json_text(reason)));
	}
	return parts;
}

static json_t *describe_clock(int64_t now)
{
	struct tm local = {0};

	tzset();
	localtime_r(&(time_t){now / SECOND}, &local);
	return json_pack("{s:o,s:o,s:I}", "time", json_time(now), "zone",
	                 json_text(local.tm_zone ?: ""), "utc_offset_seconds",
	                 (json_int_t)local.tm_gmtoff);
}

static int gather_status(struct exchange *exchange, void *options, struct error *error)
{
	const struct server *server = exchange->server;
	const struct feed_status *collector = &server->link->status;
	json_t *status = exchange->json = json_object();

	json_object_set_new(status, "version", json_text(EMBER_VERSION));
	json_object_set_new(status, "hostname", json_text(server->system.nodename));
	json_object_set_new(status, "clock", describe_clock(wall_now()));
	json_object_set_new(status, "sampling", json_boolean(!exchange->is_stale));
	json_object_set_new(status, "sampler", json_text(collector->sampler));
	json_object_set_new(status, "sampler_reason", json_text(collector->sampler_reason));
	json_set_count(status, "frequency", collector->frequency);
	json_set_count(status, "frequency_asked", collector->frequency_asked);
	json_set_count(status, "cpus", collector->cpus);
	json_object_set_new(status, "recorder", describe_recorder(collector));
	quality_to_json(&server->link->quality, status);
	json_set_count(status, "processes", collector->processes);
	json_set_count(status, "files", collector->files);
	json_object_set_new(status, "problem_files", describe_problem_files(collector));
	json_set_count(status, "kernel_symbols", collector->kernel_symbols);
	json_set_count(status, "process_records_lost", collector->process_records_lost);
	json_set_count(status, "captures", captures_running(server->captures));
	json_set_count(status, "captures_started", server->captures_started);
	describe_cost(server, status);
	json_object_set_new(status, "memory", describe_ceiling(collector));
	containers_describe(server->containers, status);
	if (server->history)
		senders_describe(&server->senders, status);
	json_object_set_new(status, "listeners",
	                    json_pack("{s:o,s:o*}", "local", describe_listener(server->local),
	                              "tcp", server->tcp ? describe_listener(server->tcp) : NULL));
	return 0;
}

/* Adds the fields that may block on a lock, so it runs on a worker thread. */
static int complete_status(struct exchange *exchange, void *options, struct error *error)
{
	struct memory_usage memory = usage_memory(&exchange->server->usage);
	int64_t kernel = json_integer_value(json_object_get(exchange->json, "kernel_memory_bytes"));

	json_set_count(exchange->json, "memory_bytes", memory.own);
	json_set_count(json_object_get(exchange->json, "memory"), "used_bytes",
	               memory.own + kernel - memory.mapped);
	if (exchange->server->history)
		json_object_set_new(exchange->json, "history",
		                    history_status(exchange->server->history));
	return 0;
}

static int answer_metrics(struct exchange *exchange, void *options, struct error *error)
{
	TRY(complete_status(exchange, options, error));
	metrics_write(exchange->json,
	              exchange_stream(exchange, "text/plain; version=0.0.4; charset=utf-8", false));
	return 0;
}

static int answer_health(struct exchange *exchange, void *options, struct error *error)
{
	fputs("ok\n", exchange_stream(exchange, "text/plain; charset=utf-8", false));
	return 0;
}

const struct route status_route = {"/v1/status", .flushes = true, .gather = gather_status,
                                   .answer = complete_status};
const struct route metrics_route = {"/metrics", .flushes = true, .gather = gather_status,
                                    .answer = answer_metrics};
const struct route health_route = {"/healthz", .is_public = true, .begin = answer_health};
