/* An input is what the collector sends to a server that has two captures under way. */
#include <event2/bufferevent.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "collector/link.h"
#include "profile/encoding.h"
#include "profiles.h"
#include "server/captures.h"
#include "server/collector_messages.h"
#include "server/containers.h"

static struct server server = {.control_fd = -1};

/* A server never ends these either. */
STAND_IN(struct containers *, containers_create, struct server *owner,
         void (*on_news)(struct server *, bool))
{
	return owner->containers ?: __real_containers_create(owner, on_news);
}

STAND_IN(bool, containers_look_up, struct containers *containers, const struct profile *batch)
{
	return false;
}

static struct capture *start_capture(enum profile_type type, char *unit)
{
	struct capture model = {
		.request = {
			.duration = MINUTE, .frequency = 99, .type = type, .selector.unit = unit}};
	struct capture *capture;
	struct error error;

	EXPECT(captures_start(server.captures, &model, &capture, &error) == 0);
	return capture;
}

static void end_capture(struct capture *capture, size_t choice)
{
	check_profile(capture->gathered.profile, choice);
	captures_take_ended(server.captures, capture->stream, NULL);
	capture_abandon(capture);
}

static bool run(struct cursor input)
{
	int ends[2];

	EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	EXPECT(write(ends[1], input.at, input.left) == (ssize_t)input.left);
	server.loop = event_base_new();
	server.captures = captures_create(&server);
	server.link = collector_messages_listen(&server, ends[0], NULL);
	server.wall = (struct wall_history){0};

	struct capture *all = start_capture(PROFILE_CPU, NULL);
	struct capture *selective = start_capture(PROFILE_OFFCPU, copy_text("main"));
	event_base_loop(server.loop, EVLOOP_NONBLOCK);
	bool is_taken = !event_base_got_break(server.loop) && all->gathered.samples > 0;
	end_capture(all, input.left);
	end_capture(selective, input.left);

	/* A server never ends its link. */
	bufferevent_free(server.link->feed);
	event_free(server.link->hold);
	profile_destroy(server.link->mirror);
	free(server.link);
	free(server.captures);
	event_base_free(server.loop);
	close(ends[1]);
	return is_taken;
}

static void add_rows(struct link *link, int stream, const struct profile *profile,
                     struct dictionary_mark *mark)
{
	size_t begun = link_begin(link, FEED_ROWS, stream, 0);

	profile_encode_additions(profile, mark, &link->out);
	link_end(link, begun);
}

static void add_seeds(void)
{
	AUTO(profile_destroy) struct profile *cpu = small_profile(0);
	AUTO(profile_destroy) struct profile *waits = small_profile(1);
	AUTO_BUFFER struct buffer names = {0};
	struct dictionary_mark mark = {0};
	struct link link = {0};

	server.settings = server_settings_create();
	link_send(&link, FEED_STARTED, 1, 0, NULL, 0);
	add_rows(&link, 1, cpu, &mark);
	add_rows(&link, STREAM_HISTORY, cpu, &mark);
	add_rows(&link, STREAM_WALL_HISTORY, cpu, &mark);
	add_seed(link.out.data, link.out.size);

	profile_encode(cpu, &names);
	link_send(&link, FEED_NAMES, 0, 0, names.data, names.size);
	link_send(&link, FEED_RESET, 0, 0, NULL, 0);
	add_rows(&link, 2, waits, &(struct dictionary_mark){0});
	link_send(&link, FEED_STOPPED, 1, 0, NULL, 0);
	link_send(&link, FEED_REFUSED, 2, 0, "no", 3);
	link_send(&link, FEED_STATUS, 0, 0, &(struct feed_status){"bpf"},
	          sizeof(struct feed_status));
	link_send(&link, FEED_FLUSHED, 0, 1, NULL, 0);
	add_seed(link.out.data, link.out.size);
	buffer_deinit(&link.out);
}

FUZZ_TARGET(collector_messages, "profile_decode_additions", "captures_take_rows")
