/*
 * The one in-memory profile: a dictionary of interned strings, modules, frames, stacks and label
 * sets, and rows that refer to it by id. Every format is a reader or a writer of this, and every
 * filter a function over it. In each table id 0 is the empty entry. A pointer into a table lasts
 * until the next addition to that table.
 */
#pragma once

#include <assert.h>

#include "base/intern.h"
#include "base/memory.h"
#include "model/exact_counts.h"
#include "model/gap_reason.h"
#include "profile/type.h"

/* Where code came from: an ELF file, "[kernel]", or one process's generated code. */
struct module {
	uint32_t path; /* As the process saw it. */
	uint32_t build_id; /* Hex. For generated code, a token that is unique to the process. */
};

enum frame_kind {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_JIT,
	FRAME_INTERPRETED,
	FRAME_INLINED, /* Follows the frame that it was inlined into. */
	FRAME_MARKER, /* Not code: "[truncated]", "[lost]" and the like. */
	FRAME_KIND_COUNT,
};

struct frame {
	/*
	 * Native: the ELF address of the sampled instruction, or of the last byte of a caller's
	 * call. JIT: the same in the process. Kernel: 0, since those addresses are secret.
	 */
	uint64_t address;
	uint32_t name; /* Ready to show, also for an unnamed frame: "libfoo.so+0x1a40". */
	uint32_t module;
	uint32_t file; /* The source file and line, where known. */
	uint32_t line;
	uint16_t kind; /* enum frame_kind */
	uint16_t gap; /* enum gap_reason */
	union {
		uint32_t generation; /* Tells apart generated code that reused an address. */
		/* The function's first line. Set only from Go's function table. */
		uint32_t start_line;
	};
};
static_assert(sizeof(struct frame) == 32, "interned bytewise: no padding allowed");

/* Frame ids from the root to the leaf: any marker, then user frames, then kernel frames. */
struct stack {
	const uint32_t *frames;
	size_t depth;
};

/* The enum's values are stored in files, so new labels go at the end. */
enum label {
	LABEL_PID, /* Numbers; 0 where unknown. */
	LABEL_TID,
	LABEL_CPU, /* The CPU's number plus one, so that 0 means unknown here too. */
	LABEL_ADVICE, /* Bits: what doctor should say about the process. */
	LABEL_COMM, /* Strings from here on. */
	LABEL_THREAD,
	LABEL_CGROUP,
	LABEL_UNIT,
	LABEL_CONTAINER,
	LABEL_POD,
	LABEL_HOST,
	LABEL_STATE,
	LABEL_EXE, /* The base name of the executable, which a process cannot change. */
	LABEL_CUSTOM, /* All other keys, as profile/key_values.h spells them. */
	/* The bucket of a wait's length, such as "50ms..100ms": see profile/waits.h. */
	LABEL_BLOCK,
	LABEL_ANCESTORS, /* Pids, from the parent up, each followed by a space. */
	LABEL_SERVICE, /* As a process, pod or container declares it. Read it by service_of(). */
	LABEL_NAMESPACE,
	LABEL_POD_NAME,
	LABEL_CONTAINER_NAME,
	LABEL_WORKLOAD, /* "deployment/cart", or "cart" where the kind is not known. */
	LABEL_COUNT,
	LABEL_FIRST_STRING = LABEL_COMM,
};

struct labels {
	uint32_t value[LABEL_COUNT];
};

/* `kept` has bits by enum label. */
static inline struct labels labels_only(const struct labels *labels, uint32_t kept)
{
	struct labels result;

	for (int label = 0; label < LABEL_COUNT; label++)
		result.value[label] = kept & 1U << label ? labels->value[label] : 0;
	return result;
}

/* For an id such as LABEL_PID, the label with its name, LABEL_COMM. Any other maps to itself. */
static inline enum label label_naming(enum label id)
{
	return id == LABEL_PID         ? LABEL_COMM
	       : id == LABEL_TID       ? LABEL_THREAD
	       : id == LABEL_POD       ? LABEL_POD_NAME
	       : id == LABEL_CONTAINER ? LABEL_CONTAINER_NAME
	                               : id;
}

/* The string of a container's or a pod's name, or else that of its id. */
static inline uint32_t name_or_id(const uint32_t *labels, enum label id)
{
	return labels[label_naming(id)] ?: labels[id];
}

struct row {
	int64_t time; /* Since the Unix epoch; 0 where unknown. */
	uint32_t stack;
	uint32_t labels;
	double count; /* Samples or events. Other tools' files may hold fractions. */
	double weight; /* What they stand for, in the profile's unit. */
	size_t attributes; /* From profile_add_attributes(), of the same profile; 0 for none. */
};

/* A fork, exec or exit of a process, in the capture of a command. It is kept among the totals. */
struct process_mark {
	uint64_t no_calls; /* Overlays `counts.calls`. Always 0, which tells a mark from counts. */
	uint64_t parent_pid, time;
	uint64_t has_exited;
};

/* Exact counts for one name, such as a system call, and one label set. It has no stack or time. */
struct total {
	uint32_t name;
	uint32_t labels;
	union {
		struct exact_counts counts;
		struct process_mark mark;
	};
};

static inline bool total_is_mark(const struct total *total)
{
	return !total->name && !total->counts.calls;
}

/* Samples that were lost host-wide while a selector was in use. Any of them may have matched it. */
struct loss {
	int64_t time; /* As that of a row. */
	enum gap_reason reason;
	double count, weight;
};

/* Half-open, since the Unix epoch. */
struct span {
	int64_t start, end;
};

struct profile_info {
	enum profile_type type;
	enum weight_unit unit;
	char measure[64]; /* What PROFILE_OTHER measures, such as "inuse_space"; may be empty. */
	int64_t period; /* The weight of one sample at the stated rate; 0 where unknown. */
	struct span asked; /* The range that was asked for; empty where unknown. */
	int64_t resolution; /* The coarsest step of the rows' times; 0 where they are exact. */
	uint32_t dropped_labels; /* Bits, by enum label, that some rows lost to roll-up. */
	bool foreign; /* From a format that does not tell whether a stack is complete. */
	bool is_damaged; /* Part of the history for it could not be read. A note says which. */
	bool is_downsampled; /* It lost detail to the daemon's max_memory. Not encoded. */
	/* Idle waits are sampled too sparsely to give one thread's idle time. Not encoded. */
	bool samples_idle_sparsely;
	uint32_t runs; /* If it holds whole runs of a command and nothing else, how many. */
};

struct profile {
	struct profile_info info;
	struct intern strings, modules, frames, stacks, label_sets;
	VECTOR(struct row) rows; /* In no particular order. */
	struct buffer attributes; /* Texts of single rows, such as trace ids. Not interned. */
	/* Exact counts, kept apart from the rows. A name and label set may repeat. */
	VECTOR(struct total) totals;
	VECTOR(struct loss) losses; /* Also apart from the rows, and not counted in any total. */
	VECTOR(struct span) covered; /* When sampling really ran: sorted and disjoint. */
	VECTOR(uint32_t) notes; /* Strings for the user, such as a rate that was lowered. */
};

struct profile *profile_create(enum profile_type type);
void profile_destroy(struct profile *profile); /* NULL is fine. */
DEFINE_CLEANUP(struct profile *, profile_destroy)

/* Cleans the text and cuts it at EMBER_MAX_NAME, so every string in a profile is safe to show. */
uint32_t profile_add_text(struct profile *profile, const char *text, size_t length);
uint32_t profile_add_string(struct profile *profile, const char *text); /* NULL is "". */
uint32_t profile_add_module(struct profile *profile, const char *path, const char *build_id);
uint32_t profile_add_frame(struct profile *profile, const struct frame *frame);
uint32_t profile_add_marker(struct profile *profile, enum gap_reason gap);
uint32_t profile_add_stack(struct profile *profile, const uint32_t *frames, size_t depth);
uint32_t profile_add_labels(struct profile *profile, const struct labels *labels);
size_t profile_add_attributes(struct profile *profile, const char *key_values);
void profile_add_row(struct profile *profile, struct row row);
void profile_add_loss(struct profile *profile, struct loss loss);
void profile_add_note(struct profile *profile, const char *text); /* Once, however often added. */
void profile_format_note(struct profile *profile, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void profile_cover(struct profile *profile, struct span span);

/* Changes a frame in every stack that holds it. */
void profile_set_frame(struct profile *profile, uint32_t id, const struct frame *frame);
/* Gives every row the same value for a label that is a string, such as the host. */
void profile_relabel(struct profile *profile, enum label label, const char *text);

int64_t profile_duration(const struct profile *profile); /* The time covered; 0 if unknown. */
struct loss profile_sum_losses(const struct profile *profile);
size_t profile_memory(const struct profile *profile);

static inline const char *profile_string(const struct profile *profile, uint32_t id)
{
	return intern_key(&profile->strings, id);
}

static inline const struct module *profile_module(const struct profile *profile, uint32_t id)
{
	return intern_key(&profile->modules, id);
}

static inline const struct frame *profile_frame(const struct profile *profile, uint32_t id)
{
	return intern_key(&profile->frames, id);
}

static inline struct stack profile_stack(const struct profile *profile, uint32_t id)
{
	return (struct stack){intern_key(&profile->stacks, id),
	                      intern_key_size(&profile->stacks, id) / sizeof(uint32_t)};
}

static inline const struct labels *profile_labels(const struct profile *profile, uint32_t id)
{
	return intern_key(&profile->label_sets, id);
}

static inline const char *profile_attributes(const struct profile *profile, const struct row *row)
{
	return row->attributes ? (const char *)profile->attributes.data + row->attributes - 1 : "";
}

/* Go's function table has no start lines before Go 1.20. */
#define UNKNOWN_START_LINE UINT32_MAX

static inline bool frame_has_start_line(const struct frame *frame)
{
	return (frame->kind == FRAME_NATIVE || frame->kind == FRAME_INLINED) && frame->start_line;
}

/* Inlined frames from Go's table are always in a stack. Others are added on request, from DWARF. */
static inline bool frame_is_inlined_on_request(const struct frame *frame)
{
	return frame->kind == FRAME_INLINED && !frame_has_start_line(frame);
}

static inline bool frame_is_unnamed(const struct frame *frame)
{
	return gap_class(frame->gap) == GAP_CLASS_UNNAMED;
}
