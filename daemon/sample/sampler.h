/*
 * The sampler turns perf events and BPF programs into raw samples and process events, in time
 * order. Each consumer is a stream: stream 0 is the history, and each capture has another. One
 * thread at a time may use the sampler.
 */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "ember/profile_types.h"
#include "model/interpreter.h"
#include "model/label_source.h"
#include "model/process_event.h"
#include "model/raw_sample.h"
#include "model/uprobe.h"

enum sampler_choice {
	SAMPLER_AUTO,
	SAMPLER_BPF,
	SAMPLER_PERF
};

struct sampler;

int sampler_create(enum sampler_choice choice, struct sampler **ret, struct error *error);
void sampler_destroy(struct sampler *sampler); /* NULL is fine. */

struct sampler_status {
	const char *name, *reason;
	bool describes_tasks; /* See struct raw_sample. */
	int cpus;
	size_t memory;
};

struct sampler_status sampler_status(const struct sampler *sampler);
int sampler_fd(const struct sampler *sampler); /* Readable when a drain should not wait. */

/* Stream 0 takes every sample of its own timer. A period of 0 stops it. */
int sampler_set_history_period(struct sampler *sampler, uint64_t period, struct error *error);

struct id_set {
	const uint32_t *items;
	size_t count; /* 0 for all */
};

struct stream_request {
	enum profile_type type;
	uint64_t period; /* In the unit of the type's weights. */
	uint32_t frequency; /* About how many samples a second to expect of each CPU. */
	int64_t start, end; /* Monotonic, and not yet known while a trigger is loaded. */
	uint32_t tree; /* As in struct feed_start. */
	struct id_set pids, tids, cpus;
	struct trigger_parameters parameters;
	struct prober prober;
};

struct feed_scaling;

/* Where a trigger's pending samples go, besides the ring. */
struct trigger_sink {
	void (*sample)(void *context, struct raw_sample *sample); /* The sink sets the time. */
	void (*catch_up)(void *context); /* Returns once all that was emitted has been counted. */
	void (*note)(void *context, const char *text); /* For the user. */
	void (*scale)(void *context, const struct feed_scaling *scalings, size_t count);
	void *context;
	int64_t *growth; /* `flush` may set this to the bytes by which its processes have grown. */
};

/* The fixed period of a type that is not sampled by time, or 0. */
uint64_t sampler_default_period(enum profile_type type);

/*
 * For any type but PROFILE_CPU: LOAD comes before the stream starts and BEGIN after it; FLUSH and
 * UNLOAD come when it stops.
 */
enum trigger_step {
	TRIGGER_LOAD,
	TRIGGER_BEGIN,
	TRIGGER_FLUSH,
	TRIGGER_UNLOAD,
	TRIGGER_SWEEP, /* While a capture runs, at the time that the previous sweep returned. */
	TRIGGER_REVIEW, /* The recorder's streams are only loaded, reviewed now and then, and
	                   unloaded. */
	TRIGGER_ADD_WALKS, /* To the timer's program and to every trigger, whatever the stream. */
};

/* Reviews share the collector's own wake-ups, so one may come this much before it is due. */
#define REVIEW_LEEWAY (SECOND / 4)
#define REVIEW_PAUSE (7 * SECOND / 2) /* The usual time between reviews. */

/* In a review, a trigger of the recorder sweeps, and holds its hooks to their budget. */
struct review {
	bool is_asked; /* A query waits for it. */
	/* The trigger sets these. */
	int64_t due; /* When the next review is due, by the monotonic clock. */
	int64_t swept_at; /* When all threads were last swept, if this trigger does that. */
	bool is_backed_off;
};

/* The streams whose BPF has asked for a review since the last call, as bits. */
uint32_t sampler_take_alarms(struct sampler *sampler);

struct trigger_call {
	enum trigger_step step;
	int stream;
	const struct stream_request *request; /* These two are for loading, which alone can fail. */
	struct error *error;
	struct trigger_sink sink;
	struct review *review; /* TRIGGER_SWEEP uses only its `due`. */
	uint32_t runtimes; /* Whose walks to add, as bits. */
};

/* It blocks, so a second thread may run it while the sampler's own thread drains. */
int sampler_call_trigger(struct sampler *sampler, const struct trigger_call *call);

/* What has become of a sampled allocation. */
struct fate {
	enum {
		FATE_RELEASED,
		FATE_LIVE,
		FATE_EXITED, /* It lasted until its process exited. */
		FATE_KEPT, /* It lasted until its process was killed, or tracking ended. */
	} kind;
	int64_t time; /* Of its release or the exit; 0 if that is unknown. */
};

/*
 * Unless `is_final`, an allocation whose call has not yet returned counts as live. Do not call this
 * while the stream's trigger is being unloaded.
 */
struct fate sampler_fate(const struct sampler *sampler, int stream, uint64_t allocation_id,
                         bool is_final);

/* CPU captures share one timer, which runs at the highest of their rates. */
int sampler_start_stream(struct sampler *sampler, int stream, const struct stream_request *request,
                         struct error *error);
/* Brings the end forward. What is pending can still be flushed. */
void sampler_end_stream(struct sampler *sampler, int stream, int64_t end);
void sampler_stop_stream(struct sampler *sampler, int stream);
/* Rejects further samples of a thread for this stream, until its identity changes. */
void sampler_reject(struct sampler *sampler, int stream, uint64_t identity);

/* Tells the recorder's hook the state, such as idle or lock, of waits with this signature. */
void sampler_classify_wait(struct sampler *sampler, uint32_t signature, enum thread_state state);

/* Gives the layout's number. Unused ones are evicted; sampler_layout() then gives zeros. */
uint16_t sampler_add_layout(struct sampler *sampler, struct interpreter_layout layout);
struct interpreter_layout sampler_layout(const struct sampler *sampler, uint16_t number);
/* From now on, samples of this executable (see struct raw_sample) carry a snapshot. */
void sampler_take_snapshots(struct sampler *sampler, uint32_t program, uint16_t layout);
/*
 * From now on, its samples carry thread labels. A pid of 0 is every process. The least recently
 * used sources are evicted.
 */
void sampler_take_labels(struct sampler *sampler, uint32_t program, uint32_t pid,
                         const struct label_source *source);
/* From now on, young processes of this executable wake the collector. */
void sampler_expect_generated_code(struct sampler *sampler, uint32_t program);
/* From now on, samples of this executable carry the kernel's walk of their frame pointers. */
void sampler_expect_other_stacks(struct sampler *sampler, uint32_t program);
/* Call it after closing files: the next young process of any executable wakes the collector. */
void sampler_forget_programs(struct sampler *sampler);
/* Has the names of interpreted functions sent again, for a collector that has forgotten them. */
void sampler_resend_names(struct sampler *sampler);

struct sampler_sink {
	void (*sample)(void *context, struct raw_sample *sample);
	void (*event)(void *context, const struct process_event *event);
	/* If `weight` is 0, each lost sample stood for the stream's period. */
	void (*lost)(void *context, int stream, double samples, double weight);
	void *context;
};

/* Delivers what happened up to `horizon`, in time order. */
void sampler_drain(struct sampler *sampler, int64_t horizon, const struct sampler_sink *sink);
/* Call about once a second. True if process records may have been missed. */
bool sampler_maintain(struct sampler *sampler, int64_t now);
