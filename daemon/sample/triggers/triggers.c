#include "sample/triggers/triggers.h"

#include <bpf/bpf.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "host/bpf_support.h"
#include "sample/bpf_loading.h"
#include "sample/map_sizes.h"

int trigger_map_fd(const struct trigger *trigger, const char *name)
{
	return bpf_object__find_map_fd_by_name(trigger->object, name);
}

struct bpf_program *trigger_program(const struct trigger *trigger, const char *name)
{
	return bpf_object__find_program_by_name(trigger->object, name);
}

int trigger_keep_link(struct trigger *trigger, struct bpf_link *link)
{
	if (!link)
		return -errno;
	VECTOR_PUSH(trigger->links, link);
	return 0;
}

int trigger_sweep(struct bpf_link *iterator, struct buffer *out, const struct trigger_sink *sink)
{
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(iterator));
	char bytes[16 * KIB];

	TRY(fd);
	for (ssize_t size; (size = read(fd, bytes, sizeof(bytes)));) {
		if (size > 0 && out)
			buffer_append(out, bytes, size);
		else if (size < 0 && errno != EAGAIN && errno != EINTR)
			return -errno;
		else
			sink->catch_up(sink->context);
	}
	return 0;
}

struct bpf_link *trigger_link_event(struct trigger *trigger, struct perf_request event,
                                    const char *program)
{
	AUTO_CLOSE int fd = perf_open(&event);
	struct bpf_link *link =
		fd < 0 ? NULL
		       : bpf_program__attach_perf_event(trigger_program(trigger, program), fd);

	if (fd < 0)
		errno = -fd;
	if (link)
		take_fd(&fd);
	return link;
}

int trigger_attach_event(struct trigger *trigger, struct perf_request event, const char *program)
{
	return trigger_keep_link(trigger, trigger_link_event(trigger, event, program));
}

static void trigger_destroy(struct trigger *trigger)
{
	for (size_t i = 0; i < trigger->links.count; i++)
		bpf_link__destroy(trigger->links.items[i]);
	bpf_object__close(trigger->object);
	free(trigger->links.items);
	free(trigger->state);
	free(trigger);
}
DEFINE_CLEANUP(struct trigger *, trigger_destroy)

/* See bpf/task_storage.h. */
static void leave_out_real_time_parts(struct bpf_object *object)
{
	struct bpf_program *program;
	struct bpf_map *map;
	struct utsname kernel;

	if (uname(&kernel) == 0 && strstr(kernel.version, "PREEMPT_RT"))
		return;
	bpf_object__for_each_program(program, object)
	{
		if (text_ends_with(bpf_program__name(program), "_rt"))
			bpf_program__set_autoload(program, false);
	}
	bpf_object__for_each_map(map, object)
	{
		if (text_ends_with(bpf_map__name(map), "_rt"))
			bpf_map__set_max_entries(map, 1);
	}
}

struct loading {
	struct trigger *trigger;
	const struct program *program;
	struct error *error;
	bool is_explained;
};

static int attempt_load(void *context, struct walk_choice walks)
{
	struct loading *loading = context;
	struct trigger *trigger = loading->trigger;
	const struct trigger_kind *kind = trigger->kind;

	bpf_object__close(trigger->object);
	trigger->object = bpf_open_object(kind->object, kind->object_end, walks);
	if (!trigger->object)
		return -errno;
	int status = kind->prepare ? kind->prepare(trigger, loading->error) : 0;
	loading->is_explained = status < 0;
	TRY(status);
	TRY(program_share_maps(loading->program, trigger->object));
	leave_out_real_time_parts(trigger->object);
	map_sizes_fit(trigger->object, trigger_kind_count());
	return bpf_load_object(trigger->object, walks);
}

static int load_and_attach(struct loading *loading)
{
	struct trigger *trigger = loading->trigger;
	struct bpf_program *each;

	trigger->walks = loading->program->walks;
	TRY(bpf_load_with_walks(attempt_load, loading, trigger->walks.loaded, &trigger->walks));
	bpf_object__for_each_program(each, trigger->object)
	{
		bool names_hook = strchr(bpf_program__section_name(each), '/') != NULL;
		if (names_hook && bpf_program__autoload(each) && bpf_program__autoattach(each))
			TRY(trigger_keep_link(trigger, bpf_program__attach(each)));
	}
	return 0;
}

static int select_ids(int map, int stream, enum id_kind kind, struct id_set ids)
{
	for (size_t i = 0; i < ids.count; i++) {
		uint64_t key = id_key(kind, ids.items[i]);
		uint32_t streams = 0;
		bpf_map_lookup_elem(map, &key, &streams);
		streams |= 1U << stream;
		TRY(bpf_map_update_elem(map, &key, &streams, BPF_ANY));
	}
	return 0;
}

static void unselect_ids(int map, int stream)
{
	uint64_t next;

	for (bool more = bpf_map_get_next_key(map, NULL, &next) == 0; more;) {
		uint64_t key = next;
		uint32_t streams = 0;
		more = bpf_map_get_next_key(map, &key, &next) == 0;
		bpf_map_lookup_elem(map, &key, &streams);
		streams &= ~(1U << stream);
		if (streams)
			bpf_map_update_elem(map, &key, &streams, BPF_EXIST);
		else
			bpf_map_delete_elem(map, &key);
	}
}

static void leave(struct trigger **by_stream, int stream)
{
	struct trigger *trigger = TAKE(by_stream[stream]);

	trigger->streams &= ~(1U << stream);
	if (!trigger->streams)
		trigger_destroy(trigger);
	else if (trigger->object)
		unselect_ids(trigger_map_fd(trigger, "selected_ids"), stream);
}

static int join(struct trigger *trigger, int stream, const struct stream_request *request,
                struct error *error)
{
	int map = trigger->object ? trigger_map_fd(trigger, "selected_ids") : -1;

	trigger->streams |= 1U << stream;
	if (trigger->object && (select_ids(map, stream, ID_PID, request->pids) < 0 ||
	                        select_ids(map, stream, ID_TID, request->tids) < 0))
		return fail(error, -ENOMEM, "the kernel has no room for the ids: select fewer");
	return trigger->kind->start ? trigger->kind->start(trigger, stream, request, error) : 0;
}

static int trigger_create(const struct trigger_kind *kind, const struct program *program,
                          struct trigger **ret, struct error *error)
{
	AUTO(trigger_destroy) struct trigger *trigger = NEW(struct trigger);

	*trigger = (struct trigger){kind, .control = program->control, .cpus = MAX(get_nprocs(), 1),
	                            .state = allocate(1, kind->state_size)};
	struct loading loading = {trigger, program, error};
	int status = kind->object ? load_and_attach(&loading) : 0;
	if (status < 0)
		return loading.is_explained ? status
		                            : bpf_explain_failure(status, kind->needs, error);
	*ret = TAKE(trigger);
	return 0;
}

int triggers_start(struct trigger **by_stream, const struct program *program, int stream,
                   const struct stream_request *request, struct error *error)
{
	const struct trigger_kind *kind = trigger_kind_of(request->type);
	struct trigger *trigger = NULL;

	for (int other = 0; other < STREAM_COUNT; other++)
		if (by_stream[other] && by_stream[other]->kind == kind)
			trigger = by_stream[other];
	if (!trigger)
		TRY(trigger_create(kind, program, &trigger, error));
	by_stream[stream] = trigger;
	int status = join(trigger, stream, request, error);
	if (status < 0)
		leave(by_stream, stream);
	return status;
}

void triggers_stop(struct trigger **by_stream, int stream)
{
	struct trigger *trigger = by_stream[stream];

	if (!trigger)
		return;
	if (trigger->kind->stop)
		trigger->kind->stop(trigger, stream);
	leave(by_stream, stream);
}

void triggers_add_walks(struct trigger **by_stream, const struct program *program)
{
	for (int stream = 0; stream < STREAM_COUNT; stream++) {
		struct trigger *trigger = by_stream[stream];
		if (!trigger || !trigger->object)
			continue;
		trigger->walks.refused |= program->walks.refused;
		bpf_add_walks(trigger->object, trigger->kind->object, trigger->kind->object_end,
		              program->walks.loaded, &trigger->walks);
	}
}
