#include "server/jvm_maps.h"

#include <string.h>
#include <sys/socket.h>

#include "base/log.h"
#include "http/workers.h"
#include "model/advice.h"
#include "server/collector_link.h"
#include "server/helper.h"

#define MAX_JVMS 256
#define MAX_LOGGED 1024
/* Well inside the time for which a client waits. */
#define LONGEST_ROUND (20 * SECOND)

struct target {
	uint32_t pid;
	int64_t seen_at; /* CLOCK_MONOTONIC */
	struct helper_greeting outcome;
};

struct targets {
	struct target *items;
	size_t count, capacity;
};

struct jvm_maps {
	struct server *server;
	struct profile *notes;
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
		helper_open(control_fd, HELPER_JVM, (pid_t)target->pid, &outcome->error);

	if (fd < 0)
		outcome->status =
			fail(&outcome->error, fd, "was not asked: %s", outcome->error.message);
	else if (send(fd, &target->seen_at, sizeof(target->seen_at), MSG_NOSIGNAL) < 0 ||
	         recv(fd, outcome, sizeof(*outcome), MSG_WAITALL) != sizeof(*outcome))
		outcome->status = fail(&outcome->error, -EIO, "did not answer in time: try again");
	outcome->error.message[sizeof(outcome->error.message) - 1] = '\0';
}

static void ask_all(void *context)
{
	struct jvm_maps *maps = context;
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

/* A capture reports only its last round, and that a JVM has ended only if it has cost names. */
static void report(struct jvm_maps *maps, const struct target *target)
{
	int status = target->outcome.status;

	if (status == 0 || (maps->notes && !maps->is_last_round) ||
	    (status == -ESRCH && !(maps->notes && lacks_names(maps->notes))))
		return;
	AUTO_FREE char *text = format_text("JVM %u %s", target->pid, target->outcome.error.message);
	uint32_t known = maps->logged.count;
	if (maps->notes)
		profile_add_note(maps->notes, text);
	else if (known < MAX_LOGGED && intern_add(&maps->logged, text, strlen(text)) == known)
		log_warning("%s", text);
}

static void start_round(struct jvm_maps *maps)
{
	free(maps->asked.items);
	maps->asked = maps->seen;
	maps->seen = (struct targets){0};
	maps->asked_at = monotonic_now();
	maps->is_asking = true;
	maps->is_last_round = maps->done != NULL;
	workers_submit(&maps->server->jvm_workers, &maps->job);
}

static void end_round(void *context)
{
	struct jvm_maps *maps = context;

	maps->is_asking = false;
	if (maps->is_orphaned) {
		jvm_maps_destroy(maps);
		return;
	}
	for (size_t i = 0; i < maps->asked.count; i++)
		report(maps, &maps->asked.items[i]);
	if (maps->is_last_round)
		collector_link_flush(maps->server->link, &maps->flush, maps->done, maps->context);
	else if (maps->done)
		start_round(maps);
}

struct jvm_maps *jvm_maps_create(struct server *server, struct profile *notes)
{
	struct jvm_maps *maps = NEW(struct jvm_maps);

	*maps = (struct jvm_maps){server, notes, .job = {ask_all, end_round, maps}};
	return maps;
}

void jvm_maps_destroy(struct jvm_maps *maps)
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

static void remember(struct targets *targets, uint32_t pid, int64_t seen_at)
{
	for (size_t i = 0; i < targets->count; i++) {
		if (targets->items[i].pid == pid) {
			targets->items[i].seen_at = MAX(targets->items[i].seen_at, seen_at);
			return;
		}
	}
	if (targets->count < MAX_JVMS)
		VECTOR_PUSH(*targets, (struct target){pid, seen_at});
}

void jvm_maps_observe(struct jvm_maps *maps, const struct profile *profile)
{
	int64_t now = monotonic_now();
	int64_t offset = wall_now() - now;

	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		const struct labels *labels = profile_labels(profile, row->labels);
		/* A row that sums many samples bears the start of their step, or no time at all. */
		int64_t seen_at = row->time ? row->time + profile->info.resolution - offset : now;
		if (labels->value[LABEL_ADVICE] & PROCESS_IS_JVM)
			remember(&maps->seen, labels->value[LABEL_PID], seen_at);
	}
}

bool jvm_maps_are_due(const struct jvm_maps *maps, int64_t pause)
{
	return !maps->is_asking && !maps->done &&
	       (!maps->asked_at || monotonic_now() - maps->asked_at >= pause);
}

void jvm_maps_ask(struct jvm_maps *maps)
{
	if (maps->seen.count)
		start_round(maps);
}

void jvm_maps_finish(struct jvm_maps *maps, void (*done)(void *context), void *context)
{
	maps->done = done;
	maps->context = context;
	if (!maps->is_asking)
		start_round(maps);
}
