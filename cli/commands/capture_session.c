#include "commands/capture_session.h"

#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "output/progress.h"

#define DRAW_INTERVAL (250 * MILLISECOND)
#define ASK_INTERVAL (2 * SECOND)

int capture_arm(struct invocation *call, struct request *request, struct error *error)
{
	struct client *client = &call->client;
	bool may_be_proxied = false;

	TRY(client_open(client, error));
	for (size_t i = 0; i < client->hosts.count; i++)
		may_be_proxied |= client->hosts.items[i].transport == TRANSPORT_TCP;
	/* Either way the daemon frees the capture if we are killed. Proxies drop connections. */
	if (may_be_proxied)
		request_add(request, "lease", "%d",
		            (int)(MIN(client->options->timeout + 30 * SECOND, HOUR) / SECOND));
	else
		request_add(request, "attached", "true");
	request->path = "/v1/captures";
	request->post = true;
	TRY(client_fetch_json(client, request, error));
	for (size_t i = 0; i < client->hosts.count; i++) {
		struct host *host = &client->hosts.items[i];
		const char *id = json_string_value(json_object_get(host->json, "id")) ?: "";
		free(host->path);
		host->path =
			format_text("/v1/captures/%.*s", (int)strspn(id, "0123456789abcdef"), id);
	}
	return 0;
}

struct progress {
	double samples;
	bool is_running;
	const char *note; /* The first of any host. */
};

static struct progress read_progress(const struct client *client)
{
	struct progress progress = {0};

	for (size_t i = 0; i < client->hosts.count; i++) {
		const json_t *json = client->hosts.items[i].json;
		progress.samples += json_number_value(json_object_get(json, "samples"));
		progress.is_running |= client->hosts.items[i].status == 0 &&
		                       !json_is_false(json_object_get(json, "running"));
		progress.note = progress.note
		                        ?: json_string_value(json_array_get(
						   json_object_get(json, "notes"), 0));
	}
	return progress;
}

static bool is_interrupted(const sigset_t *signals, int64_t timeout,
                           const struct workload *workload)
{
	siginfo_t received;
	int number = sigtimedwait(signals, &received,
	                          &(struct timespec){timeout / SECOND, timeout % SECOND});

	if (number != SIGINT && number != SIGTERM)
		return false;
	/* What comes from the terminal has reached the command already. */
	if (workload->pid && received.si_code != SI_KERNEL)
		kill(workload->pid, number);
	return true;
}

static int wait_for_end(struct invocation *call, struct workload *workload, int64_t duration,
                        const sigset_t *signals, bool shows_bar, struct error *error)
{
	struct progress progress = read_progress(&call->client);
	int64_t start = monotonic_now();
	int64_t next_question = ASK_INTERVAL / 2;

	if (shows_bar && progress.note)
		say(call, "note: %s", progress.note);
	for (int64_t elapsed; (elapsed = monotonic_now() - start) < duration;) {
		if (workload->name && workload_has_ended(workload, false))
			break;
		if (elapsed >= next_question) {
			/* A gap in the network is no reason to give up a capture that still runs.
			 */
			TRY(client_fetch_json(&call->client,
			                      &(struct request){.may_time_out = true}, error));
			progress = read_progress(&call->client);
			elapsed = monotonic_now() - start;
			next_question = elapsed + ASK_INTERVAL;
		}
		if (!progress.is_running)
			break;
		if (shows_bar)
			progress_draw(elapsed, duration, progress.samples);
		int64_t wake = shows_bar ? elapsed + DRAW_INTERVAL : next_question;
		if (is_interrupted(signals, MAX(MIN(wake, duration) - elapsed, 0), workload))
			return 1;
	}
	return 0;
}

int capture_wait(struct invocation *call, struct workload *workload, int64_t duration,
                 struct error *error)
{
	/* No progress bar while a command may write to the terminal. */
	bool shows_bar = !call->quiet && !workload->name && isatty(STDERR_FILENO) &&
	                 !text_equal(getenv("TERM") ?: "", "dumb");
	sigset_t signals;
	sigset_t before;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, &before);
	int status = workload->name ? workload_release(workload, error) : 0;
	if (status == 0)
		status = wait_for_end(call, workload, duration, &signals, shows_bar, error);
	if (shows_bar)
		progress_erase();
	/* `timeout` signals its child and then the group. Only a later Ctrl-C ends us at once. */
	while (sigtimedwait(&signals, NULL,
	                    &(struct timespec){0, status == 1 ? 20 * MILLISECOND : 0}) > 0)
		continue;
	sigprocmask(SIG_SETMASK, &before, NULL);
	return status;
}

int capture_fetch(struct invocation *call, struct request *request, struct error *error)
{
	for (size_t i = 0; i < call->client.hosts.count; i++) {
		struct host *host = &call->client.hosts.items[i];
		AUTO_FREE char *capture_path = host->path;
		host->path = format_text("%s/stop", capture_path);
	}
	request->post = true;
	return client_fetch_profiles(&call->client, request, error);
}
