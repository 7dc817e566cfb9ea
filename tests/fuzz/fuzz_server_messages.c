/*
 * An input is what the server sends to the collector. The sampler is a stand-in, since the real one
 * would probe whatever process an input names. It checks what the real one relies on.
 */
#include <sys/socket.h>

#include "base/clock.h"
#include "collector/blocking_task.h"
#include "collector/control.h"
#include "fuzz.h"

static struct collector *collector;
static uint32_t sampling; /* A bit for each stream. */

STAND_IN(int, sampler_create, enum sampler_choice choice, struct sampler **ret, struct error *error)
{
	*ret = NULL;
	return 0;
}

STAND_IN(struct sampler_status, sampler_status, const struct sampler *sampler)
{
	return (struct sampler_status){"none", "", true, 2};
}

STAND_IN(int, sampler_start_stream, struct sampler *sampler, int stream,
         const struct stream_request *request, struct error *error)
{
	EXPECT(stream > 0 && stream < STREAM_COUNT && !(sampling & 1U << stream));
	EXPECT(request->period > 0 && request->frequency > 0 && request->end > request->start);
	touch(request->pids.items, request->pids.count * sizeof(uint32_t));
	touch(request->cpus.items, request->cpus.count * sizeof(uint32_t));
	sampling |= 1U << stream;
	return 0;
}

STAND_IN(void, sampler_stop_stream, struct sampler *sampler, int stream)
{
	EXPECT(sampling & 1U << stream);
	sampling &= ~(1U << stream);
}

STAND_IN(int, blocking_task_run, struct collector *owner, struct trigger_call call)
{
	if (call.step != TRIGGER_LOAD)
		return 0;
	EXPECT(call.request->type < PROFILE_TYPE_COUNT);
	return call.request->type == PROFILE_SPAWN ? fail(call.error, -ENOTSUP, "not here") : 0;
}

/* clang-format off */
STAND_IN(int, sampler_set_history_period, struct sampler *s, uint64_t p, struct error *e) { return 0; }
STAND_IN(void, sampler_drain, struct sampler *s, int64_t until, const struct sampler_sink *to) {}
STAND_IN(void, sampler_end_stream, struct sampler *s, int stream, int64_t end) {}
STAND_IN(void, sampler_reject, struct sampler *s, int stream, uint64_t identity) {}
/* clang-format on */

/* Whatever was asked, every stream can be ended. */
static void stop_all(void)
{
	for (int stream = 1; stream < STREAM_COUNT; stream++)
		if (collector->streams.all[stream].is_open)
			EXPECT(control_handle(collector,
			                      &(struct feed_header){0, FEED_STOP, stream},
			                      cursor_over(NULL, 0)) == 0);
	control_answer(collector, INT64_MAX);
	EXPECT(sampling == 0);
	memset(&collector->asked, 0, sizeof(collector->asked));
	buffer_deinit(&collector->link.in);
	buffer_deinit(&collector->link.out);
	collector->link = (struct link){0};
}

static bool run(struct cursor input)
{
	struct feed_header header;
	struct cursor body;
	int ends[2], status;

	EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	EXPECT(write(ends[1], input.at, input.left) == (ssize_t)input.left);
	collector->link.fd = ends[0];
	while ((status = link_receive(&collector->link, &header, &body)) > 0 &&
	       control_handle(collector, &header, body) == 0)
		control_answer(collector, monotonic_now());

	bool is_answered = status == 0 && link_backlog(&collector->link) > 0;
	stop_all();
	close(ends[0]);
	close(ends[1]);
	return is_answered;
}

static void add_seeds(void)
{
	struct collector_settings settings = {99, .max_samples_per_second = 1000,
	                                      .always_on = true};
	struct error error;

	EXPECT(collector_create(&settings, -1, -1, &collector, &error) == 0);
	for (uint32_t type = PROFILE_CPU; type < PROFILE_TYPE_COUNT; type += 2) {
		if (profile_types[type].is_internal)
			continue;

		struct feed_start start = {type, 999, SECOND, .tree = type % 3, .pids = {1, {7}}};
		struct link link = {0};

		link_send(&link, FEED_START, type, 0, &start, sizeof(start));
		link_send(&link, FEED_UNWANTED, type, 0, (uint32_t[]){0, 1}, 2 * sizeof(uint32_t));
		link_send(&link, FEED_STOP, type, 0, NULL, 0);
		link_send(&link, type > 1 ? FEED_FLUSH : FEED_FINISH, 0, 1, NULL, 0);
		add_seed(link.out.data, link.out.size);
		buffer_deinit(&link.out);
	}
}

FUZZ_TARGET(server_messages, "control_handle", "stream_open")
