/*
 * An input is a request for a helper, a uprobe or a perf event, as a packet. Nothing is started or
 * opened: stand-ins for the fork and for the system call check what would have been.
 */
#include <linux/perf_event.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/packet.h"
#include "base/text.h"
#include "ember/control.h"
#include "fuzz.h"
#include "model/uprobe.h"
#include "sample/perf_open.h"
#include "server/helper.h"
#include "supervisor/helpers.h"
#include "supervisor/uprobes.h"

static struct config *config;
static bool was_granted, is_for_sampling;

STAND_IN(pid_t, child_fork, const char *name, struct error *error)
{
	EXPECT(!text_equal(name, "ember-fetch")); /* The config names no server. */
	was_granted = true;
	return fail(error, -EAGAIN, "not here");
}

static bool is_kind_of_sampling(const struct perf_event_attr *event)
{
	/* The other types are for BPF programs alone, and must give the collector no samples. */
	if (event->type != PERF_TYPE_SOFTWARE)
		return event->disabled && !event->sample_type &&
		       (event->sample_period >= 1000 ||
		        (event->type != PERF_TYPE_HARDWARE && event->type != PERF_TYPE_RAW));
	return event->config != PERF_COUNT_SW_CPU_CLOCK || event->sample_period >= MILLISECOND;
}

static bool is_own_thread(pid_t tid)
{
	AUTO_FREE char *path = format_text("/proc/self/task/%d", tid);

	return access(path, F_OK) == 0;
}

STAND_IN(long, syscall, long number, long first, long second, long third, long fourth, long fifth,
         long sixth)
{
	if (number == SYS_fsopen)
		return errno = EPERM, -1;
	if (number != SYS_perf_event_open)
		return __real_syscall(number, first, second, third, fourth, fifth, sixth);
	/* A thread of the one process that was granted, and never a return probe. */
	EXPECT(is_for_sampling || (is_own_thread(second) && (int)third == -1 &&
	                           (uint32_t)((const struct perf_event_attr *)first)->config == 0));
	EXPECT(!is_for_sampling || ((pid_t)second == -1 && (int)third >= 0 &&
	                            is_kind_of_sampling((const void *)first)));
	was_granted = true;
	errno = EPERM;
	return -1;
}

static void ask_for_helper(int socket)
{
	struct helpers helpers = {helper_table, HELPER_KIND_COUNT};
	struct control_message message;
	AUTO_CLOSE int fd = -1;

	if (control_receive(socket, &message, &fd) < 0)
		return;
	EXPECT(strlen(message.key) < sizeof(message.key));
	if (message.kind == CONTROL_PROBES) {
		struct probe_grants other = {0};
		probe_grants_set(&other, &message);
		probe_grants_deinit(&other);
		return;
	}
	EXPECT(strlen(message.text) < sizeof(message.text));
	helpers_start(&helpers, config, message.number, message.pid, fd);
	EXPECT(!was_granted || (fd >= 0 && (pid_t)message.pid >= 0));
}

static void ask_for_probe(int socket)
{
	struct control_message grant = {CONTROL_PROBES, 1, .probes = {MINUTE, 1, {getpid()}}};
	struct probe_grants grants = {0};

	probe_grants_set(&grants, &grant);
	uprobes_serve(socket, &grants);
	probe_grants_deinit(&grants);
}

/* The first byte says where it goes, and whether it brings a descriptor. */
static bool run(struct cursor input)
{
	uint8_t way = cursor_u8(&input);
	int ends[2], passed[2];

	was_granted = false;
	is_for_sampling = way & 4;
	EXPECT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
	EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, passed) == 0);
	EXPECT(packet_send(ends[0], input.at, input.left, way & 2 ? passed[0] : -1) == 0);
	if (is_for_sampling)
		perf_open_serve(ends[1]);
	else if (way & 1)
		ask_for_probe(ends[1]);
	else
		ask_for_helper(ends[1]);
	for (int i = 0; i < 2; i++) {
		close(ends[i]);
		close(passed[i]);
	}
	return was_granted;
}

static void add_request(uint8_t way, const void *request, size_t size)
{
	AUTO_BUFFER struct buffer seed = {0};

	buffer_append(&seed, &way, 1);
	buffer_append(&seed, request, size);
	add_seed(seed.data, seed.size);
}

static void add_seeds(void)
{
	struct control_message helper = {CONTROL_HELPER, HELPER_MAP, 7};
	struct uprobe_request probe = {0x1000, getpid(), 1 << 1};
	struct perf_request timer = {PERF_SAMPLING_TIMER, 1, SECOND / 49, 4096};
	struct error error;

	EXPECT(config_load(&(struct config_source){"/dev/null"}, NULL, &config, &error) == 0);
	add_request(2, &helper, sizeof(helper));
	add_request(3, &probe, sizeof(probe));
	add_request(4, &timer, sizeof(timer));
}

FUZZ_TARGET(supervisor, "helpers_start", "uprobes_serve", "perf_open_serve")
