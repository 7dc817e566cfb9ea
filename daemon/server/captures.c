#include "server/captures.h"

#include <inttypes.h>
#include <malloc.h>
#include <sys/random.h>
#include <utlist.h>

#include "base/log.h"
#include "base/text.h"
#include "ember/control.h"
#include "profile/downsample.h"
#include "profile/exact_totals.h"
#include "profile/merge.h"
#include "profile/near_names.h"
#include "profile/waits.h"
#include "server/capture_memory.h"
#include "server/collector_link.h"
#include "server/map_requests.h"
#include "server/scalings.h"

/* How long a finished capture without a lease waits to be taken. */
#define UNCLAIMED_LIFE MINUTE
#define TARGET_CHECK_INTERVAL (250 * MILLISECOND)

struct captures {
	struct server *server;
	struct capture *all; /* The oldest first. */
	struct capture *by_stream[STREAM_COUNT];
	_Atomic size_t held; /* By profiles that wait for a worker. */
};

struct captures *captures_create(struct server *server)
{
	struct captures *captures = NEW(struct captures);

	captures->server = server;
	return captures;
}

size_t captures_running(const struct captures *captures)
{
	const struct capture *capture;
	size_t count = 0;

	DL_FOREACH(captures->all, capture)
		count += capture->state <= CAPTURE_RUNNING && !capture->is_abandoned;
	return count;
}

struct capture *captures_find(struct captures *captures, const char *id)
{
	struct capture *capture;

	DL_FOREACH(captures->all, capture)
		if (!capture->is_abandoned && text_equal(capture->id, id))
			break;
	if (!capture)
		return NULL;
	capture->asked_at = monotonic_now();
	if (capture->lease)
		timer_start(capture->expiry, capture->lease);
	return capture;
}

static void destroy(struct capture *capture)
{
	DL_DELETE(capture->captures->all, capture);
	event_free(capture->end);
	event_free(capture->expiry);
	event_free(capture->target_check);
	map_requests_destroy(capture->map_requests);
	profile_destroy(capture->near_names);
	buffer_deinit(&capture->scalings);
	accumulator_deinit(&capture->gathered);
	options_deinit(&selector_options, &capture->request.selector);
	free(capture);
	malloc_trim(0);
}

/* The capture may be gone when this returns. */
static void change_state(struct capture *capture, enum capture_state state)
{
	capture->state = state;
	if (capture->on_change)
		capture->on_change(capture);
}

static void copy_ids(struct feed_ids *to, const struct id_list *from)
{
	for (to->count = 0; to->count < from->count; to->count++)
		to->items[to->count] = from->items[to->count];
}

/* Tells the supervisor which processes the collector may probe. A duration of 0 revokes that. */
static void grant_probes(const struct capture *capture, int64_t duration)
{
	const struct selector *selector = &capture->request.selector;
	const struct id_list *ids = selector->pids.count ? &selector->pids : &selector->tids;
	struct control_message message = {CONTROL_PROBES, capture->stream, capture->tree,
	                                  .probes = {duration}};

	if (!capture_request_traits(&capture->request).probe_warning)
		return;
	for (size_t i = 0; i < ids->count && !capture->tree; i++)
		message.probes.ids[message.probes.count++] = ids->items[i];
	control_send(capture->captures->server->control_fd, &message, -1);
}

/* BPF filters by id before it can lose a sample; the perf sampler filters only in the collector. */
static enum loss_scope scope_of_losses(const struct capture *capture)
{
	const struct capture_request *request = &capture->request;
	const struct feed_status *status = &capture->captures->server->link->status;

	if (request->type == PROFILE_CPU && !text_equal(status->sampler, "bpf"))
		return capture->tree ? LOSSES_ARE_HOST_WIDE : LOSSES_BY_SELECTOR;
	return selector_labels(&request->selector) >> LABEL_FIRST_STRING ? LOSSES_BY_SELECTOR
	                                                                 : LOSSES_ARE_OWN;
}

static void arm(struct capture *capture, unsigned stream)
{
	const struct capture_request *request = &capture->request;
	struct feed_start start = {.type = request->type,
	                           .frequency = request->frequency,
	                           .duration = request->duration,
	                           .tree = capture->tree,
	                           .parameters = capture->parameters};

	/*
	 * The kernel does not know the children's pids, so with --children it gets no pid filter.
	 * The server rejects other threads as they appear, as it does for --comm.
	 */
	if (!request->selector.has_children || capture_request_traits(request).probe_warning)
		copy_ids(&start.pids, &request->selector.pids);
	copy_ids(&start.tids, &request->selector.tids);
	copy_ids(&start.cpus, &request->selector.cpus);
	capture->gathered.losses = scope_of_losses(capture);
	capture->state = CAPTURE_ARMING;
	capture->stream = stream;
	capture->captures->by_stream[stream] = capture;
	grant_probes(capture, request->duration);
	collector_link_send(capture->captures->server->link, FEED_START, stream, &start,
	                    sizeof(start));
}

static void arm_queued(struct captures *captures)
{
	struct capture *capture;

	for (unsigned stream = STREAM_HISTORY + 1; stream <= EMBER_MAX_CAPTURES; stream++) {
		DL_SEARCH_SCALAR(captures->all, capture, state, CAPTURE_QUEUED);
		if (capture && !captures->by_stream[stream])
			arm(capture, stream);
	}
}

void capture_stop(struct capture *capture)
{
	if (capture->state != CAPTURE_RUNNING)
		return;
	capture->state = CAPTURE_STOPPING;
	capture->request.duration = MIN(capture->request.duration, wall_now() - capture->armed_at);
	event_del(capture->end);
	grant_probes(capture, 0);
	collector_link_send(capture->captures->server->link, FEED_STOP, capture->stream, NULL, 0);
}

void capture_abandon(struct capture *capture)
{
	capture->is_abandoned = true;
	capture->on_change = NULL;
	if (capture->state == CAPTURE_ARMING)
		grant_probes(capture, 0);
	if (capture->stream)
		capture_stop(capture);
	else
		destroy(capture);
}

static void drop_unwatched(struct capture *capture, const char *reason)
{
	if (capture->on_change || capture->is_abandoned)
		return;
	log_info("capture %.8s was dropped: %s", capture->id, reason);
	capture_abandon(capture);
}

void captures_abandon_owned(struct captures *captures, const void *owner)
{
	struct capture *capture, *next;

	DL_FOREACH_SAFE(captures->all, capture, next)
		if (capture->owner == owner)
			drop_unwatched(capture, "its client has gone");
}

static void on_end(evutil_socket_t fd, short what, void *capture)
{
	capture_stop(capture);
}

static void on_target_check(evutil_socket_t fd, short what, void *context)
{
	struct capture *capture = context;

	if (capture->state != CAPTURE_RUNNING)
		return;

	AUTO_FREE char *note = capture_targets_ended(&capture->targets, &capture->request.selector);
	if (!note) {
		timer_start(capture->target_check, TARGET_CHECK_INTERVAL);
		return;
	}
	profile_add_note(capture->gathered.profile, note);
	capture_stop(capture);
}

static void on_expiry(evutil_socket_t fd, short what, void *capture)
{
	drop_unwatched(capture, "nobody came for it");
}

/* Clients on TCP must not be able to lock out the host's own users. */
static bool end_a_remote_capture(struct captures *captures)
{
	struct capture *capture;

	DL_FOREACH(captures->all, capture) {
		if (!capture->is_remote || capture->state != CAPTURE_RUNNING)
			continue;
		profile_add_note(
			capture->gathered.profile,
			"the capture ended early, to make room for one on the host itself");
		capture_stop(capture);
		return true;
	}
	return false;
}

/*
 * Limits the finished captures, which hold memory. Drops remote ones first, then the least recently
 * polled, so one that the viewer shows goes last.
 */
static void limit_unclaimed(struct captures *captures)
{
	struct capture *capture;
	struct capture *victim = NULL;
	size_t count = 0;

	DL_FOREACH(captures->all, capture) {
		if (capture->state != CAPTURE_DONE)
			continue;
		count++;
		if (!victim || (COMPARE(capture->is_remote, victim->is_remote)
		                        ?: COMPARE(victim->asked_at, capture->asked_at)) > 0)
			victim = capture;
	}
	if (count > EMBER_MAX_CAPTURES)
		drop_unwatched(victim, "too many finished ones were not fetched");
}

int captures_start(struct captures *captures, struct capture *model, struct capture **ret,
                   struct error *error)
{
	struct server *server = captures->server;
	uint64_t random[2];

	TRY(capture_request_parameters(&model->request, &model->parameters, error));
	if (getrandom(random, sizeof(random), GRND_INSECURE) != sizeof(random))
		return fail(error, -EIO,
		            "getrandom() is refused: allow it in the daemon's sandbox");
	if (captures_running(captures) >= EMBER_MAX_CAPTURES &&
	    (model->is_remote || !end_a_remote_capture(captures)))
		return fail(error, -EBUSY,
		            "%d captures are running, which is the limit: wait for one to end, or "
		            "use dump",
		            EMBER_MAX_CAPTURES);
	limit_unclaimed(captures);

	struct capture *capture = *ret = NEW(struct capture);
	*capture = *model;
	model->request.selector = (struct selector){0};
	snprintf(capture->id, sizeof(capture->id), "%016" PRIx64 "%016" PRIx64, random[0],
	         random[1]);
	capture->captures = captures;
	capture->asked_at = monotonic_now();
	capture->end = evtimer_new(server->loop, on_end, capture);
	capture->expiry = evtimer_new(server->loop, on_expiry, capture);
	capture->target_check = evtimer_new(server->loop, on_target_check, capture);
	accumulator_init(&capture->gathered, capture->request.type, &capture->request.selector,
	                 server->settings->capture_memory);
	uint32_t asked = capture_request_asked_maps(&capture->request);
	if (asked)
		capture->map_requests =
			map_requests_create(server, asked, capture->gathered.profile);
	DL_APPEND(captures->all, capture);
	arm_queued(captures);
	return 0;
}

void captures_take_started(struct captures *captures, unsigned stream)
{
	struct capture *capture = captures->by_stream[stream];

	if (!capture)
		return;
	captures->server->captures_started++;
	capture->armed_at = wall_now();
	timer_start(capture->end, capture->request.duration);
	if (capture->request.selector.pids.count || capture->request.selector.tids.count)
		timer_start(capture->target_check, TARGET_CHECK_INTERVAL);
	if (capture->lease)
		timer_start(capture->expiry, capture->lease);
	if (capture->is_abandoned)
		event_active(capture->end, EV_TIMEOUT, 0);
	change_state(capture, CAPTURE_RUNNING);
}

/* A command has exited by the end, so its JIT maps are requested as it runs, ever more rarely. */
static void ask_command_for_maps(struct capture *capture)
{
	if (!capture->map_requests || !capture->tree || capture->state != CAPTURE_RUNNING ||
	    !map_requests_are_due(capture->map_requests, (wall_now() - capture->armed_at) / 4))
		return;
	map_requests_observe(capture->map_requests, capture->gathered.profile);
	map_requests_ask(capture->map_requests);
}

size_t captures_hold(struct captures *captures, struct profile *profile)
{
	profile_fit(profile, capture_memory_room(captures->held));
	captures->held += profile_memory(profile);
	return profile_memory(profile);
}

void captures_release(struct captures *captures, size_t held)
{
	captures->held -= held;
}

void captures_take_rows(struct captures *captures, unsigned stream, const struct profile *batch)
{
	struct capture *capture = captures->by_stream[stream];
	struct id_list unwanted = {0};

	if (!capture || capture->is_abandoned)
		return;
	accumulator_add(&capture->gathered, batch, &unwanted);
	for (size_t sent = 0, count; sent < unwanted.count; sent += count) {
		count = MIN(unwanted.count - sent, EMBER_MAX_SELECTED_IDS);
		collector_link_send(captures->server->link, FEED_UNWANTED, stream,
		                    unwanted.items + sent, count * sizeof(*unwanted.items));
	}
	free(unwanted.items);
	if (selector_check(&capture->request.selector, &(struct error){0}) < 0)
		capture_stop(capture);
	ask_command_for_maps(capture);
	capture_memory_fit(captures->all);
}

void captures_take_scalings(struct captures *captures, unsigned stream, const void *bytes,
                            size_t size)
{
	if (captures->by_stream[stream])
		buffer_append(&captures->by_stream[stream]->scalings, bytes, size);
}

void capture_describe(const struct capture *capture, struct profile *profile)
{
	struct capture_traits traits = capture_request_traits(&capture->request);

	profile->info.unit = traits.unit;
	snprintf(profile->info.measure, sizeof(profile->info.measure), "%s", traits.measure);
}

static void keep_near_names(struct capture *capture, const struct profile *dictionary)
{
	if (capture->gathered.profile->rows.count == 0)
		near_names_add(&capture->near_names, &capture->request.selector, dictionary);
	else
		profile_destroy(TAKE(capture->near_names));
}

void captures_keep_near_names(struct captures *captures, const struct profile *dictionary)
{
	struct capture *capture;

	DL_FOREACH(captures->all, capture) {
		if (capture->state < CAPTURE_DONE)
			keep_near_names(capture, dictionary);
		capture_memory_fit(captures->all);
	}
}

static void finish(void *context)
{
	struct capture *capture = context;
	struct profile *profile = capture->gathered.profile;
	struct span sampled = {capture->armed_at, capture->armed_at + capture->request.duration};

	if (profile->covered.count)
		sampled = (struct span){profile->covered.items[0].start,
		                        profile->covered.items[profile->covered.count - 1].end};
	else
		profile_cover(profile, sampled);
	profile->info.asked = sampled;
	/* Recompute the means: the collector used the planned duration, not the real one. */
	profile_count_means(profile);
	scalings_apply(&capture->scalings, profile);
	capture_describe(capture, profile);
	if (profile_types[profile->info.type].has_bins)
		profile_scale_to_totals(profile);
	if (profile_type_has_waits(profile->info.type) && !capture->gathered.step &&
	    !profile->info.is_downsampled)
		profile_note_sampling_error(profile);
	keep_near_names(capture, capture->captures->server->link->mirror);
	near_names_note(capture->near_names, &capture->request.selector, profile);
	profile_destroy(TAKE(capture->near_names));
	if (!capture->lease && !capture->owner)
		timer_start(capture->expiry, UNCLAIMED_LIFE);
	change_state(capture, CAPTURE_DONE);
}

void captures_take_ended(struct captures *captures, unsigned stream, const struct error *refusal)
{
	struct capture *capture = TAKE(captures->by_stream[stream]);

	if (!capture)
		return;
	if (capture->state != CAPTURE_STOPPING)
		grant_probes(capture, 0);
	capture->stream = 0;
	if (capture->is_abandoned) {
		destroy(capture);
	} else if (refusal) {
		capture->refusal = *refusal;
		change_state(capture, CAPTURE_REFUSED);
	} else if (capture->map_requests) {
		map_requests_observe(capture->map_requests, capture->gathered.profile);
		map_requests_finish(capture->map_requests, finish, capture);
	} else {
		finish(capture);
	}
	arm_queued(captures);
}

void captures_amend(struct captures *captures, const struct profile *names)
{
	struct capture *capture;

	DL_FOREACH(captures->all, capture)
		profile_amend(capture->gathered.profile, names);
}

void captures_forget_dictionary(struct captures *captures)
{
	struct capture *capture;

	DL_FOREACH(captures->all, capture)
		accumulator_forget_dictionary(&capture->gathered);
}
