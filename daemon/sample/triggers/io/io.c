/* Reads, writes, sends, receives and syncs, by bytes or by time. Each type loads its own copy. */
#include <assert.h>
#include <bpf/bpf.h>

#include "sample/bpf/event_sampler.h"
#include "sample/embedded.h"
#include "sample/triggers/io/io_calls.h"
#include "sample/triggers/io/target_name.h"
#include "sample/triggers/syscall/call_names.h"
#include "sample/triggers/trigger.h"

EMBED_BPF(io);

static_assert(sizeof(struct io_target) <= ATTACHMENT_LIMIT, "it must fit");

static int start(struct trigger *trigger, int stream, const struct stream_request *request,
                 struct error *error)
{
	struct io_settings settings = {request->type};

	for (uint64_t slot = 0; slot < CALL_SLOTS; slot++)
		settings.shapes[slot] = io_call_shape(call_in_slot(slot));
	int status = bpf_map_update_elem(trigger_map_fd(trigger, "settings_map"), &(uint32_t){0},
	                                 &settings, BPF_ANY);
	if (status < 0)
		return fail(error, status, "the kernel took no list of calls (%s): try again",
		            strerror(-status));
	return 0;
}

static bool amend(struct raw_sample *sample)
{
	/* Like the sample's other pointers, this lasts until the next record is read. */
	static _Thread_local char name[TARGET_NAME_SIZE];
	struct io_target target;

	memcpy(&target, sample->kernel, sizeof(target));
	io_target_name(&target, name);
	if (name[0])
		sample->resource =
			(struct resource){FILE_KEY, name, strlen(name), .is_frame = true};
	call_name(sample->detail[IO_CALL], sample->leaf);
	/* So that a row's weight over its count is exactly the call's size. */
	sample->count = sample->weight ? (double)sample->weight / sample->detail[IO_SIZE]
	                               : (double)sample->detail[IO_MILLIONTHS] / MILLION;
	return true;
}

#define IO_TRIGGER                                                                     \
	{                                                                              \
		io_bpf, io_bpf_end, "Linux 6.1 or later, with CONFIG_FTRACE_SYSCALLS", \
			.period = 1, .start = start, .amend = amend                    \
	}

const struct trigger_kind io_trigger = IO_TRIGGER;
const struct trigger_kind io_time_trigger = IO_TRIGGER;
