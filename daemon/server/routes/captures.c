/* Captures: in one request, or started and stopped. */
#include "server/routes/captures.h"

#include <signal.h>

#include "base/log.h"
#include "base/units.h"
#include "model/budget.h"
#include "profile/merge.h"
#include "report/summary.h"
#include "server/capture_copy.h"
#include "server/client_pid.h"
#include "server/listener.h"
#include "server/routes/doctor.h"
#include "server/routes/profile_answer.h"
#include "server/symbols.h"

struct capture_route_options {
	struct capture model;
	int64_t tree;
	bool attached;
	struct selector narrower; /* Filters the rows when an existing capture is read. */
	struct answer_options answer;
};

static const struct option_group tree_group = {
	"Following a command",
	(const struct option_spec[]){
		{"tree", .argument = "PID",
                 .help = "this process from its next exec, and descendants", .min = 1,
                 .max = INT32_MAX, FIELD(option_integer, capture_route_options, tree)},
		{0},
	},
};

static const struct option_group abandon_group = {
	"When it counts as abandoned",
	(const struct option_spec[]){
		{"attached", .help = "once this connection closes",
                 FIELD(option_flag, capture_route_options, attached)},
		{"lease", .argument = "D", .help = "once nobody has asked after it for this long",
                 .min = 100 * MILLISECOND, .max = HOUR,
                 FIELD(option_duration, capture_route_options, model.lease)},
		{0},
	},
};

static void abandon(void *capture)
{
	capture_abandon(capture);
}

static int watch(struct exchange *exchange, struct capture *capture,
                 void (*on_change)(struct capture *capture))
{
	capture->on_change = on_change;
	capture->watcher = exchange;
	return exchange_hold(exchange, abandon, capture);
}

/* Notes an id that does not exist, so that the user sees a typo before the capture ends. */
static void note_missing(struct capture *capture, const struct id_list *ids, const char *kind)
{
	for (size_t i = 0; i < ids->count; i++) {
		if (!ids->items[i] || kill(ids->items[i], 0) == 0 || errno != ESRCH)
			continue;
		profile_format_note(capture->gathered.profile, "there is no %s %u", kind,
		                    ids->items[i]);
		return;
	}
}

static void log_capture(const struct exchange *exchange, const struct capture *capture)
{
	const struct capture_request *request = &capture->request;
	char token[32] = "";

	if (exchange->token)
		snprintf(token, sizeof(token), ", token %d", exchange->token);
	log_info("capture %.8s for %s%s: %s at %d Hz for up to %s", capture->id,
	         connection_peer_name(exchange->connection).text, token,
	         profile_types[request->type].name, (int)request->frequency,
	         format_duration(request->duration).text);
}

/* Fails if the client may not touch processes. `what` names the action for the error. */
static int permit_probes(const struct exchange *exchange, const char *what, struct error *error)
{
	if (!exchange->is_remote || exchange->server->settings->remote.allow_probes)
		return 0;
	return fail(
		error, -EPERM,
		"%s touches the profiled process, so it is refused over TCP: use ssh://, or set "
		"allow_probes in [remote]",
		what);
}

static int permit_type(const struct exchange *exchange, enum profile_type type, struct error *error)
{
	const struct server_settings *settings = exchange->server->settings;

	if (!profile_types[type].is_sensitive || connection_peer_is_root(exchange->connection) ||
	    (exchange->is_remote ? settings->remote.allow_sensitive : settings->allow_sensitive))
		return 0;
	return fail(error, -EPERM,
	            "a capture of type %s can show secrets, so it is for root on the local socket: "
	            "use sudo there, or set allow_sensitive in [%s]",
	            profile_types[type].name, exchange->is_remote ? "remote" : "capture");
}

static int require_processes(const struct capture_route_options *options, struct error *error)
{
	const struct capture_request *request = &options->model.request;

	if (options->tree || request->selector.pids.count || request->selector.tids.count)
		return 0;
	return fail(error, -EINVAL,
	            "--type %s slows the processes that it probes, so they must be named: give "
	            "--pid, --tid or a command",
	            profile_types[request->type].name);
}

static int start(struct exchange *exchange, struct capture_route_options *options,
                 void (*on_change)(struct capture *capture), struct error *error)
{
	struct capture *model = &options->model;
	const char *probe_warning = capture_request_traits(&model->request).probe_warning;
	pid_t tree = options->tree;
	struct capture *capture;

	TRY(permit_type(exchange, model->request.type, error));
	if (probe_warning) {
		TRY(permit_probes(exchange, "a capture with probes", error));
		TRY(require_processes(options, error));
		TRY(capture_targets_add_children(&model->request.selector, error));
	}
	if (capture_request_asked_maps(&model->request))
		TRY(permit_probes(exchange, "asking processes for their maps", error));
	if (tree && !exchange->is_remote)
		TRY(client_pid_translate(connection_peer_pid(exchange->connection), &tree, error));
	model->tree = tree;
	model->is_remote = exchange->is_remote;
	model->owner = options->attached ? exchange->connection : NULL;
	TRY(captures_start(exchange->server->captures, model, &capture, error));
	note_missing(capture, &capture->request.selector.pids, "process");
	note_missing(capture, &capture->request.selector.tids, "thread");
	if (probe_warning)
		profile_add_note(capture->gathered.profile, probe_warning);
	log_capture(exchange, capture);
	return watch(exchange, capture, on_change);
}

static void hand_over(struct exchange *exchange, struct capture *capture)
{
	exchange->profile = TAKE(capture->gathered.profile);
	exchange->held = captures_hold(exchange->server->captures, exchange->profile);
	capture_abandon(capture);
}

static void resume_at_end(struct capture *capture)
{
	struct exchange *exchange = capture->watcher;
	struct error refusal = capture->refusal;
	int status = capture->state == CAPTURE_REFUSED ? -ENOTSUP : 0;

	if (capture->state == CAPTURE_RUNNING)
		return;
	status = status ?: selector_check(&capture->request.selector, &refusal);
	hand_over(exchange, capture);
	exchange_resume(exchange, status, &refusal);
}

static json_t *describe(const struct capture *capture)
{
	const struct profile *profile = capture->gathered.profile;

	int64_t elapsed = MIN(wall_now() - capture->armed_at, capture->request.duration);
	return json_pack("{s:s,s:s,s:b,s:b,s:f,s:f,s:f,s:I,s:o}", "id", capture->id, "type",
	                 profile_types[capture->request.type].name, "running",
	                 capture->state == CAPTURE_RUNNING, "done", capture->state == CAPTURE_DONE,
	                 "elapsed_seconds", (double)elapsed / SECOND, "started",
	                 (double)capture->armed_at / SECOND, "seconds",
	                 (double)capture->request.duration / SECOND, "samples",
	                 (json_int_t)capture->gathered.samples, "notes", summary_notes(profile));
}

static void resume_once_armed(struct capture *capture)
{
	struct exchange *exchange = capture->watcher;

	/* A client that has gone would never learn the id. */
	if (capture->state != CAPTURE_RUNNING || !exchange->connection) {
		struct error refusal = capture->refusal;
		capture_abandon(capture);
		exchange_resume(exchange, -ENOTSUP, &refusal);
		return;
	}
	capture->on_change = NULL;
	exchange->json = describe(capture);
	exchange_resume(exchange, 0, NULL);
}

int exchange_capture(struct exchange *exchange, struct capture *model, struct error *error)
{
	struct capture_route_options options = {*model};
	int status = start(exchange, &options, resume_at_end, error);

	*model = options.model;
	return status;
}

static int begin_whole(struct exchange *exchange, void *untyped, struct error *error)
{
	struct capture_route_options *options = untyped;
	enum profile_type *type = &options->model.request.type;

	capture_request_settle(&options->model.request);
	*type = output_type_to_capture(&options->answer.output, *type);
	TRY(answer_prepare(&options->answer, "folded", *type, error));
	return start(exchange, options, resume_at_end, error);
}

static int begin_start(struct exchange *exchange, void *untyped, struct error *error)
{
	struct capture_route_options *options = untyped;

	capture_request_settle(&options->model.request);
	return start(exchange, options, resume_once_armed, error);
}

static int find(struct exchange *exchange, struct capture **ret, struct error *error)
{
	*ret = captures_find(exchange->server->captures, exchange->wildcard);
	if (*ret && !(*ret)->on_change)
		return selector_check(&(*ret)->request.selector, error);
	return fail(
		error, -ENOENT,
		"there is no such capture: it was fetched or has expired, or the daemon restarted");
}

static int begin_progress(struct exchange *exchange, void *options, struct error *error)
{
	struct capture *capture;

	TRY(find(exchange, &capture, error));
	exchange->json = describe(capture);
	return 0;
}

static int begin_finish(struct exchange *exchange, void *options, struct error *error)
{
	struct capture *capture;

	TRY(find(exchange, &capture, error));
	capture_stop(capture);
	exchange->json = describe(capture);
	return 0;
}

/* The capture may grow, gain names or expire while the worker reads. */
static int begin_reading(struct exchange *exchange, void *untyped, struct error *error)
{
	struct capture_route_options *options = untyped;
	struct capture *capture;

	TRY(find(exchange, &capture, error));
	TRY(answer_prepare(&options->answer, "folded", capture->request.type, error));
	exchange->copy = capture_copy_take(capture);
	return 0;
}

static void narrow_copy(struct exchange *exchange, const struct selector *selector)
{
	if (profile_memory(exchange->copy->profile) > budget_answer_slot() / 4)
		memory_slot_enlarge();
	exchange->profile = profile_copy(exchange->copy->profile);
	profile_select(exchange->profile, selector);
}

static int answer_narrowed(struct exchange *exchange, void *untyped, struct error *error)
{
	struct capture_route_options *options = untyped;

	narrow_copy(exchange, &options->narrower);
	return answer_with_profile(exchange, &options->answer, error);
}

static int begin_doctor(struct exchange *exchange, void *options, struct error *error)
{
	struct capture *capture;

	TRY(find(exchange, &capture, error));
	exchange->copy = capture_copy_take(capture);
	exchange->json = json_object();
	return 0;
}

static int answer_doctor(struct exchange *exchange, void *selector, struct error *error)
{
	narrow_copy(exchange, selector);
	doctor_add_findings(exchange);
	return 0;
}

static int begin_stop(struct exchange *exchange, void *untyped, struct error *error)
{
	struct capture_route_options *options = untyped;
	struct capture *capture;

	TRY(find(exchange, &capture, error));
	TRY(answer_prepare(&options->answer, "folded", capture->request.type, error));
	if (capture->state == CAPTURE_DONE) {
		hand_over(exchange, capture);
		return 0;
	}
	capture_stop(capture);
	return watch(exchange, capture, resume_at_end);
}

static int answer(struct exchange *exchange, void *options, struct error *error)
{
	return answer_with_profile(exchange, &((struct capture_route_options *)options)->answer,
	                           error);
}

const struct route capture_route = {
	"/v1/capture",
	.starts_sampling = true,
	.options_size = sizeof(struct capture_route_options),
	.options =
		(const struct option_use[]){
			CAPTURE_OPTIONS,
			{&tree_group},
			ANSWER_OPTIONS(struct capture_route_options, answer),
			{0},
		},
	.begin = begin_whole,
	.answer = answer,
};

const struct route capture_start_route = {
	"/v1/captures",
	.is_post = true,
	.options_size = sizeof(struct capture_route_options),
	.options =
		(const struct option_use[]){
			CAPTURE_OPTIONS,
			{&tree_group},
			{&abandon_group},
			{0},
		},
	.begin = begin_start,
};

const struct route capture_progress_route = {"/v1/captures/*", .begin = begin_progress};

const struct route capture_finish_route = {"/v1/captures/*/finish", .is_post = true,
                                           .begin = begin_finish};

const struct route capture_profile_route = {
	"/v1/captures/*/profile",
	.options_size = sizeof(struct capture_route_options),
	.options =
		(const struct option_use[]){
			{&selector_options, offsetof(struct capture_route_options, narrower)},
			ANSWER_OPTIONS(struct capture_route_options, answer),
			{0},
		},
	.begin = begin_reading,
	.answer = answer_narrowed,
};

const struct route capture_doctor_route = {
	"/v1/captures/*/doctor",
	.options_size = sizeof(struct selector),
	.options = (const struct option_use[]){{&selector_options}, {0}},
	.begin = begin_doctor,
	.answer = answer_doctor,
};

const struct route capture_stop_route = {
	"/v1/captures/*/stop",
	.is_post = true,
	.options_size = sizeof(struct capture_route_options),
	.options = (const struct option_use[]){ANSWER_OPTIONS(struct capture_route_options, answer),
                                               {0}},
	.begin = begin_stop,
	.answer = answer,
};
