#include "server/map_requests.h"

#include <string.h>
#include <sys/socket.h>

#include "base/log.h"
#include "http/workers.h"
#include "model/advice.h"
#include "runtime/runtime.h"
#include "server/collector_link.h"
#include "server/helper.h"

#define MAX_TARGETS 256
#define MAX_LOGGED 1024
/* Well inside the time for which a client waits. */
#define LONGEST_ROUND (20 * SECOND)

struct target {
	uint32_t pid;
	struct map_request request;
	struct helper_greeting outcome;
};

struct targets {
	struct target *items;
	size_t count, capacity;
};

struct map_requests {
	struct server *server;
	struct profile *notes;
	uint32_t runtimes;
	struct intern logged;
	struct targets seen, asked; /* `asked` belongs to the job while that runs. */
	int64_t asked_at;
	struct job job;
	struct flush_wait flush;
	bool is_asking, is_last_round, is_orphaned;
	void (*done)(void *context);
	void *context;
};

static void ask_one(int control_fd, struct target *target)
{
	struct helper_greeting *outcome = &target->outcome;
	AUTO_CLOSE int fd =
		helper_open(control_fd, HELPER_MAP, (pid_t)target->pid, &outcome->error);

	if (fd < 0)
		outcome->status =
			fail(&outcome->error, fd, "was not asked: %s", outcome->error.message);
	else if (send(fd, &target->request, sizeof(target->request), MSG_NOSIGNAL) < 0 ||
	         recv(fd, outcome, sizeof(*outcome), MSG_WAITALL) != sizeof(*outcome))
		outcome->status = fail(&outcome->error, -EIO, "did not answer in time: try again");
	outcome->error.message[sizeof(outcome->error.message) - 1] = '\0';
}

static void ask_all(void *context)
{
	struct map_requests *maps = context;
	int64_t deadline = monotonic_now() + LONGEST_ROUND;

	for (size_t i = 0; i < maps->asked.count; i++) {
		struct target *target = &maps->asked.items[i];
		if (monotonic_now() < deadline)
			ask_one(maps->server->control_fd, target);
		else
			target->outcome.status =
				fail(&target->outcome.error, -ETIMEDOUT,
			             "was not asked, since others took too long: select fewer");
	}
}

static bool lacks_names(const struct profile *profile)
{
	for (uint32_t id = 0; id < profile->frames.count; id++)
		if (profile_frame(profile, id)->kind == FRAME_JIT &&
		    frame_is_unnamed(profile_frame(profile, id)))
			return true;
	return false;
}

/*
 * A capture reports only its last round's failures, and an exited process only if JIT frames lack
 * names.
 */
static void report(struct map_requests *maps, const struct target *target)
{
	int status = target->outcome.status;

	if (status == 0 || (maps->notes && !maps->is_last_round) ||
	    (status == -ESRCH && !(maps->notes && lacks_names(maps->notes))))
		return;
	AUTO_FREE char *text =
		format_text("%s %u %s", runtimes[target->request.runtime]->process_name,
	                    target->pid, target->outcome.error.message);
	uint32_t known = maps->logged.count;
	if (maps->notes)
		profile_add_note(maps->notes, text);
	else if (known < MAX_LOGGED && intern_add(&maps->logged, text, strlen(text)) == known)
		log_warning("%s", text);
}

static void start_round(struct map_requests *maps)
{
	free(maps->asked.items);
	maps->asked = maps->seen;
	maps->seen = (struct targets){0};
	maps->asked_at = monotonic_now();
	maps->is_asking = true;
	maps->is_last_round = maps->done != NULL;
	workers_submit(&maps->server->map_workers, &maps->job);
}

static void end_round(void *context)
{
	struct map_requests *maps = context;

	maps->is_asking = false;
	if (maps->is_orphaned) {
		map_requests_destroy(maps);
		return;
	}
	for (size_t i = 0; i < maps->asked.count; i++)
		report(maps, &maps->asked.items[i]);
	if (maps->is_last_round)
		collector_link_flush(maps->server->link, &maps->flush, maps->done, maps->context);
	else if (maps->done)
		start_round(maps);
}

struct map_requests *map_requests_create(struct server *server, uint32_t asked,
                                         struct profile *notes)
{
	struct map_requests *maps = NEW(struct map_requests);

	*maps = (struct map_requests){server, notes, asked, .job = {ask_all, end_round, maps}};
	return maps;
}

void map_requests_destroy(struct map_requests *maps)
{
	if (!maps)
		return;
	maps->is_orphaned = true;
	if (maps->is_asking)
		return;
	collector_link_cancel_flush(maps->server->link, &maps->flush);
	intern_deinit(&maps->logged);
	free(maps->seen.items);
	free(maps->asked.items);
	free(maps);
}

static void remember(struct targets *targets, uint32_t pid, struct map_request request)
{
	for (size_t i = 0; i < targets->count; i++) {
		if (targets->items[i].pid == pid) {
			if (request.seen_at > targets->items[i].request.seen_at)
				targets->items[i].request = request;
			return;
		}
	}
	if (targets->count < MAX_TARGETS)
		VECTOR_PUSH(*targets, (struct target){pid, request});
}

void map_requests_observe(struct map_requests *maps, const struct profile *profile)
{
	int64_t now = monotonic_now();
	int64_t offset = wall_now() - now;

	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		const struct labels *labels = profile_labels(profile, row->labels);
		/* A row that sums many samples bears the start of their step, or no time at all. */
		int64_t seen_at = row->time ? row->time + profile->info.resolution - offset : now;
		uint32_t advice = labels->value[LABEL_ADVICE];
		if (advice & PROCESS_WRITES_MAP_IF_ASKED &&
		    advice_runtime(advice) < RUNTIME_COUNT &&
		    maps->runtimes & 1U << advice_runtime(advice))
			remember(&maps->seen, labels->value[LABEL_PID],
			         (struct map_request){seen_at, advice_runtime(advice)});
	}
}

bool map_requests_are_due(const struct map_requests *maps, int64_t pause)
{
	return !maps->is_asking && !maps->done &&
	       (!maps->asked_at || monotonic_now() - maps->asked_at >= pause);
}

void map_requests_ask(struct map_requests *maps)
{
	if (maps->seen.count)
		start_round(maps);
}

void map_requests_finish(struct map_requests *maps, void (*done)(void *context), void *context)
{
	maps->done = done;
	maps->context = context;
	if (!maps->is_asking)
		start_round(maps);
}
