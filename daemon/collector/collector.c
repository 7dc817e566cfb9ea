#include <malloc.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "collector/control.h"
#include "collector/intake.h"
#include "collector/mounts.h"
#include "collector/output.h"
#include "collector/reader_frames.h"
#include "collector/recorder/long_runs.h"
#include "collector/recorder/recorder.h"
#include "collector/walk_loading.h"
#include "collector/workers.h"
#include "sample/timer_pair.h"

/* The rings wake the collector when they fill, so even a busy host needs no faster tick. */
#define TICK SECOND
/* A tick or a batch that is due within this time runs early, to save a wake-up. */
#define LEEWAY (TICK / 4)
#define BATCH_INTERVAL (4 * SECOND)
/*
 * The history is saved every 8 s, and a crash may lose at most 10 s. So a batch waits a little for
 * parked samples that are older than this.
 */
#define OLDEST_LEFT_BEHIND (1250 * MILLISECOND)
#define BATCH_DELAY (125 * MILLISECOND)
#define MOST_BATCH_DELAYS 6
#define LONGEST_PARKING (5 * SECOND)
/*
 * BPF wakes the collector only for young processes, and a captured command has aged while its BPF
 * programs were loaded. So poll during its start instead.
 */
#define COMMAND_STARTUP (320 * MILLISECOND)
#define COMMAND_STARTUP_TICK (20 * MILLISECOND)

/* A timer that never fires, but that the kernel cancels at a clock step or a resume. */
static void watch_clock(int fd)
{
	struct itimerspec never = {.it_value.tv_sec = INT64_MAX / SECOND};

	timerfd_settime(fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL);
}

int collector_create(const struct collector_settings *settings, int feed_fd, int settings_fd,
                     struct collector **ret, struct error *error)
{
	struct sampler *sampler;

	TRY(sampler_create(settings->sampler, &sampler, error));
	/* The workers seldom run at once, so a malloc arena for each would only waste memory. */
	mallopt(M_ARENA_MAX, 1);

	struct collector *collector = *ret = NEW(struct collector);
	collector->sampler = sampler;
	collector->cpus = sampler_status(sampler).cpus;
	collector->processes.tracks_threads = !sampler_status(sampler).describes_tasks;
	collector->roots = roots_create();
	collector->mounts = mounts_create();
	collector->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	collector->workers = workers_create(collector);
	collector->link.fd = feed_fd;
	collector->settings_fd = settings_fd;
	collector->probes_fd = -1;
	collector->clock_fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
	collector->times_at_start = cpu_times_read();
	collector->run_id = wall_now() ^ (uint64_t)getpid() << 40;
	watch_clock(collector->clock_fd);
	pressure_init(&collector->pressure);
	stack_table_init(&collector->stacks);
	streams_init(&collector->streams);
	return control_apply_settings(collector, settings, error);
}

void collector_allow_probes(struct collector *collector, int probes_fd)
{
	collector->probes_fd = probes_fd;
}

static void follow_clock(struct collector *collector)
{
	uint64_t expirations;

	if (read(collector->clock_fd, &expirations, sizeof(expirations)) < 0)
		watch_clock(collector->clock_fd);
	int64_t horizon = intake_drain(collector);
	/* Send the rows now, so that no batch spans the clock step. */
	output_send_rows(collector, true);
	if (streams_follow_clock(&collector->streams, horizon))
		log_info("the clock moved by %+.3f s",
		         (double)(collector->streams.offset - collector->streams.offset_before) /
		                 SECOND);
}

static void follow_mounts(struct collector *collector)
{
	mounts_notice(collector->mounts, intake_drain(collector));
	workers_request_pass(collector->workers);
}

static void read_settings(struct collector *collector)
{
	struct collector_settings settings;
	struct error error;
	ssize_t size = recv(collector->settings_fd, &settings, sizeof(settings), MSG_DONTWAIT);

	if (size == 0)
		close(take_fd(&collector->settings_fd));
	if (size != sizeof(settings))
		return;
	if (control_apply_settings(collector, &settings, &error) < 0)
		log_error("%s", error.message);
	/* A reload is how newly installed debug files get noticed. */
	images_let_go_of_all(&collector->processes.images);
	recorder_configure(collector);
	control_send_status(collector);
}

static int read_requests(struct collector *collector)
{
	struct feed_header header;
	struct cursor body;
	int status;

	while ((status = link_receive(&collector->link, &header, &body)) > 0)
		TRY(control_handle(collector, &header, body));
	return status;
}

struct batch_timer {
	int64_t due;
	int delays;
};

/* Whether the batch ends now. Delays are rare, except after a quiet host's long sleep. */
static bool batch_timer_advance(struct batch_timer *batch, const struct workers *workers,
                                int64_t now)
{
	if (now < batch->due - (batch->delays ? 0 : LEEWAY))
		return false;
	if (batch->delays < MOST_BATCH_DELAYS &&
	    workers_hold_samples_before(workers, now - OLDEST_LEFT_BEHIND)) {
		*batch = (struct batch_timer){now + BATCH_DELAY, batch->delays + 1};
		return false;
	}
	*batch = (struct batch_timer){now + BATCH_INTERVAL - batch->delays * BATCH_DELAY};
	return true;
}

static void tick(struct collector *collector, struct batch_timer *batch)
{
	int64_t now = intake_drain(collector);

	if (sampler_maintain(collector->sampler, now))
		intake_records_lost(collector, monotonic_now());
	control_stop_overdue(collector, now);
	workers_give_up(collector->workers, now - LONGEST_PARKING);
	bool ends_batch = batch_timer_advance(batch, collector->workers, now);
	if (ends_batch)
		long_runs_report(collector, false);
	output_send_rows(collector, ends_batch);
	if (ends_batch || recorder_needs_ticks(collector))
		recorder_tick(collector, now);
	if (ends_batch)
		workers_wake(collector->workers, true);
}

enum {
	WATCH_RINGS,
	WATCH_FEED,
	WATCH_WORKERS,
	WATCH_POOL,
	WATCH_MOUNTS,
	WATCH_SETTINGS,
	WATCH_CLOCK,
	WATCH_COUNT
};

static void wait_for_work(struct collector *collector, int64_t until,
                          struct pollfd watched[WATCH_COUNT])
{
	short feed_events = link_backlog(&collector->link) ? POLLIN | POLLOUT : POLLIN;

	watched[WATCH_RINGS] = (struct pollfd){sampler_fd(collector->sampler), POLLIN};
	watched[WATCH_FEED] = (struct pollfd){collector->link.fd, feed_events};
	watched[WATCH_WORKERS] = (struct pollfd){collector->wake_fd, POLLIN};
	watched[WATCH_POOL] = (struct pollfd){pool_fd(collector->pool), POLLIN};
	watched[WATCH_MOUNTS] = (struct pollfd){mounts_fd(collector->mounts), POLLIN};
	watched[WATCH_SETTINGS] = (struct pollfd){collector->settings_fd, POLLIN};
	watched[WATCH_CLOCK] = (struct pollfd){collector->clock_fd, POLLIN};
	if (collector->asked.give_up_at)
		until = MIN(until, collector->asked.give_up_at);
	workers_poll(collector->workers, watched, WATCH_COUNT,
	             howmany(time_until(until), MILLISECOND));
}

/* While no process is sampled there are no files to read soon, so wake only for batches. */
static int64_t next_tick(const struct collector *collector, int64_t last_tick, int64_t next_batch)
{
	bool is_quiet = collector->process_sampled_at < last_tick - TICK &&
	                !recorder_needs_ticks(collector);
	bool is_capturing = false;
	int64_t pause = TICK;

	for (int index = 1; index < FIRST_RECORDER_STREAM; index++) {
		const struct stream *stream = &collector->streams.all[index];
		is_capturing |= stream->is_sampling;
		next_batch = MIN(next_batch, stream->sweep_at ?: INT64_MAX);
		if (stream->follows_tree && last_tick - stream->time.start < COMMAND_STARTUP)
			pause = COMMAND_STARTUP_TICK;
	}
	pause = MIN(pause, reader_frames_pause(collector, last_tick, is_capturing));
	return is_quiet && !is_capturing ? next_batch : MIN(last_tick + pause, next_batch);
}

static int serve(struct collector *collector)
{
	int64_t last_tick = monotonic_now();
	struct batch_timer batch = {last_tick + BATCH_INTERVAL};
	struct pollfd watched[WATCH_COUNT];

	control_send_status(collector);
	TRY(link_write(&collector->link, false));
	for (;;) {
		recorder_configure(collector);
		walks_load_wanted(collector);
		int64_t due = next_tick(collector, last_tick, batch.due);
		TRY(link_write(&collector->link, false));
		wait_for_work(collector, due + timer_sleep_jitter(timer_random()), watched);
		if (watched[WATCH_CLOCK].revents)
			follow_clock(collector);
		int64_t now = monotonic_now();
		if (now >= due - (watched[WATCH_RINGS].revents ? LEEWAY : 0)) {
			tick(collector, &batch);
			last_tick = now;
		} else if (watched[WATCH_RINGS].revents) {
			intake_drain(collector);
		}
		if (watched[WATCH_POOL].revents)
			pool_watch(collector->pool);
		if (watched[WATCH_MOUNTS].revents)
			follow_mounts(collector);
		/* The server has to read a container's name before its engine removes it. */
		if (collector->stacks.has_new_container)
			output_send_rows(collector, true);
		output_relieve_memory(collector);
		pressure_relieve(collector);
		if (watched[WATCH_SETTINGS].revents)
			read_settings(collector);
		if (watched[WATCH_WORKERS].revents)
			eventfd_read(collector->wake_fd, &(eventfd_t){0});
		if (watched[WATCH_FEED].revents)
			TRY(read_requests(collector));
		if (recorder_is_wanted(collector))
			recorder_tick(collector, now);
		if (control_answer(collector, monotonic_now()))
			return link_write(&collector->link, true);
	}
}

int collector_run(struct collector *collector, struct error *error)
{
	/* The lock is never given back, so that no worker runs while the process exits. */
	int status = pool_start(collector->pool);
	if (status < 0)
		return fail(error, status, "cannot start a thread (%s): raise the limit on tasks",
		            strerror(-status));
	status = serve(collector);
	if (status < 0)
		return fail(error, status,
		            "the link to the server broke (%s): its own message tells why",
		            strerror(-status));
	/* Close these now: a thread in a stalled file system can delay the exit for ever. */
	close_scoped(&collector->settings_fd);
	shutdown(collector->link.fd, SHUT_WR);
	/* Not during a review: its sweep may be stuck reading a page of a stalled file. */
	if (!collector->recorder.is_reviewing)
		sampler_destroy(TAKE(collector->sampler));
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	return 0;
}
