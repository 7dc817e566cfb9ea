#include "sample/triggers/probes.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/packet.h"

static pthread_mutex_t supervisor_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int probes_open;

static int ask_supervisor(int supervisor_fd, int file, const struct uprobe_request *request,
                          int *ret)
{
	int answer = 0;

	pthread_mutex_lock(&supervisor_lock);
	int status = packet_send(supervisor_fd, request, sizeof(*request), file)
	                     ?: packet_receive(supervisor_fd, &answer, sizeof(answer), ret);
	pthread_mutex_unlock(&supervisor_lock);
	return status ?: answer;
}

int probes_keep(struct probes *probes, struct bpf_link *link)
{
	if (!link)
		return -errno;
	probes_open++;
	VECTOR_PUSH(*probes, link);
	return 0;
}

int probes_attach(struct probes *probes, int event, const struct bpf_program *program,
                  uint64_t cookie)
{
	LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = cookie);
	AUTO_CLOSE int owned = event;

	TRY(event);
	TRY(probes_keep(probes, bpf_program__attach_perf_event_opts(program, event, &options)));
	take_fd(&owned);
	return 0;
}

int probes_add(struct probes *probes, int supervisor_fd, int file,
               const struct uprobe_request *request, const struct bpf_program *program,
               uint64_t cookie)
{
	AUTO_CLOSE int event = -1;

	if (probes_open >= MAX_PROBES)
		return -EMFILE;
	TRY(ask_supervisor(supervisor_fd, file, request, &event));
	return probes_attach(probes, take_fd(&event), program, cookie);
}

void probes_move(struct probes *to, struct probes *from)
{
	for (size_t i = 0; i < from->count; i++)
		VECTOR_PUSH(*to, from->items[i]);
	free(from->items);
	*from = (struct probes){0};
}

/* Removes the newest first, since those are in the processes that still run. */
void probes_remove_now(struct probes *probes)
{
	while (probes->count > 0) {
		bpf_link__destroy(probes->items[--probes->count]);
		probes_open--;
	}
	free(probes->items);
	*probes = (struct probes){0};
}

static void *remove_now(void *context)
{
	AUTO_FREE struct probes *probes = context;

	probes_remove_now(probes);
	return NULL;
}

void probes_remove(struct probes *probes)
{
	struct probes *leaving = NEW(struct probes);
	pthread_t thread;

	probes_move(leaving, probes);
	if (leaving->count > 0 && pthread_create(&thread, NULL, remove_now, leaving) == 0)
		pthread_detach(thread);
	else
		remove_now(leaving);
}
