/*
 * A trigger is a BPF object that decides when to take a sample and what it weighs. It shares the
 * sampler's control memory and ring, is loaded for the first capture that needs it, and is unloaded
 * after the last. Its BPF side includes "sample/bpf/trigger.h", finds its streams in
 * `control->of_type`, and ends in emit_sample(). A program that calls that begins with
 * RUN_SUCCESSOR.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "sample/bpf/shared.h"
#include "sample/bpf/walk_choice.h"
#include "sample/perf_open.h"
#include "sample/sampler.h"

struct trigger {
	const struct trigger_kind *kind;
	struct bpf_object *object;
	struct walk_choice walks;
	struct control *control;
	uint32_t streams;
	int cpus; /* Online when it was loaded. */
	VECTOR(struct bpf_link *) links;
	void *state; /* The kind's own: `state_size` bytes, zeroed. */
};

/* Any function may be NULL. Those up to `stop` may block: the rings are drained meanwhile. */
struct trigger_kind {
	/* NULL for a trigger without BPF, which reads processes. */
	const char *object, *object_end;
	const char *needs; /* Ends the sentence "it needs ...", for when it does not load. */
	size_t state_size;
	uint64_t period; /* 0 to take it from the capture's rate. */

	/* Before loading: probes the kernel, picks programs, sizes maps. */
	int (*prepare)(struct trigger *trigger, struct error *error);
	/* Programs whose SEC() names a hook are attached by now. The stream is armed afterwards. */
	int (*start)(struct trigger *trigger, int stream, const struct stream_request *request,
	             struct error *error);
	/* Once the stream is armed, and before the client hears of that. */
	void (*begin)(struct trigger *trigger, int stream, const struct trigger_sink *sink);
	/* For a trigger that polls. Gives the time of the next sweep. The first follows `begin`. */
	int64_t (*sweep)(struct trigger *trigger, int stream, const struct trigger_sink *sink);
	/* Emits what is pending, as the stream's last call. Such samples must set `is_pending`. */
	void (*flush)(struct trigger *trigger, int stream, const struct trigger_sink *sink);
	/* For a stream of the recorder, in place of `begin` and `flush`. */
	void (*review)(struct trigger *trigger, struct review *review,
	               const struct trigger_sink *sink);
	/* Undoes a `start` that succeeded. The stream is no longer armed. */
	void (*stop)(struct trigger *trigger, int stream);
	/* Turns a sample's `detail` into its leaf, count or state. False drops the sample. */
	bool (*amend)(struct raw_sample *sample);
	/* Whether a stream counts the sample, now that its frames have settled its state. */
	bool (*wants)(enum profile_type type, const struct trigger_parameters *parameters,
	              const struct raw_sample *sample);
	/* For samples that `amend` gave an allocation id. */
	struct fate (*fate)(const struct trigger *trigger, uint64_t allocation_id, bool is_final);
	/* For counters_flush: the name of an event that the kernel has counted. */
	void (*name_event)(const void *event, char name[LEAF_NAME_SIZE]);
};

int trigger_map_fd(const struct trigger *trigger, const char *name);
struct bpf_program *trigger_program(const struct trigger *trigger, const char *name);
/* Keeps a link until the trigger is unloaded. If it is NULL, from a failed attach, gives -errno. */
int trigger_keep_link(struct trigger *trigger, struct bpf_link *link);
/*
 * One pass of a task iterator, whose output goes to `out` unless that is NULL. A program that
 * pauses, as for a full ring, gets to go on once the collector has caught up.
 */
int trigger_sweep(struct bpf_link *iterator, struct buffer *out, const struct trigger_sink *sink);
/* Opens a perf event, and runs the named program on it. NULL and errno if that fails. */
struct bpf_link *trigger_link_event(struct trigger *trigger, struct perf_request event,
                                    const char *program);
/* The same, and keeps the link. */
int trigger_attach_event(struct trigger *trigger, struct perf_request event, const char *program);
