#include "runtime/go/goroutines.h"

#include <errno.h>

#include "base/clock.h"
#include "base/records.h"
#include "base/text.h"
#include "runtime/go/go_labels.h"
#include "unwind/unwind.h"

/* Small, since each goroutine must stay unchanged until its stack has been read. */
#define BATCH 64
#define ATTEMPTS 3
#define LARGEST_G 1024
#define LARGEST_STACK (256 * KIB)
#define LARGEST_TABLE MIB
#define MOST_RULES 65536
#define LONGEST_REASON (LEAF_NAME_SIZE - 3)
#define STATUS_MASK 0xfff /* Drops the bit that the garbage collector sets while it scans. */

enum status {
	STATUS_IDLE,
	STATUS_RUNNABLE,
	STATUS_RUNNING,
	STATUS_SYSCALL,
	STATUS_WAITING,
	STATUS_DEAD = 6,
	STATUS_COPYING_STACK = 8,
	STATUS_PREEMPTED,
	STATUS_LEAKED,
	STATUS_DEAD_EXTRA,
};

/* What Ember needs of a g. Compared bytewise. */
struct state {
	uint64_t status, reason, id, start, stack_end, labels, pc, sp, bp, lr;
};

/* Frames and labels follow it. */
struct key {
	uint16_t status, reason, cut, depth;
};

enum owner {
	OWNER_PROGRAM,
	OWNER_RUNTIME,
	OWNER_BOTH, /* It runs the program's finalizers or cleanups. */
};

struct goroutine_reader {
	struct go_process *process;
	struct label_source labels;
	uint64_t list, reasons, root;
	RECORDS(struct unwind_rule) rules; /* By address. */
	RECORDS(enum owner) owners; /* By the function that a goroutine starts in. */
};

struct reading {
	struct goroutine_reader *reader;
	RECORDS(uint64_t) counts; /* By struct key. */
	struct buffer keys[BATCH], stack;
	struct walk walk;
	void (*take)(void *context, const struct goroutine *goroutine);
	void *context;
};

struct goroutine_reader *goroutine_reader_create(struct go_process *process)
{
	struct goroutine_reader *reader = NEW(struct goroutine_reader);

	reader->process = process;
	reader->labels = go_label_source(process->binary);
	reader->root = binary_go_function(process->binary, "runtime.goexit").v + process->bias;
	return reader;
}

void goroutine_reader_destroy(struct goroutine_reader *reader)
{
	if (!reader)
		return;
	RECORDS_DEINIT(reader->rules);
	RECORDS_DEINIT(reader->owners);
	free(reader);
}

static uint64_t word_in(const uint8_t *bytes, size_t offset)
{
	uint64_t word;

	memcpy(&word, bytes + MIN(offset, LARGEST_G - sizeof(word)), sizeof(word));
	return word;
}

/* A status of STATUS_IDLE if it cannot be read. */
static struct state read_state(struct go_process *process, uint64_t address)
{
	const struct go_runtime *at = &process->layout;
	uint8_t g[LARGEST_G] = {0};

	if (!page_cache_read(process->memory, address, g, MIN(at->g.labels + 8U, sizeof(g))))
		return (struct state){0};

	struct state state = {word_in(g, at->g.atomicstatus) & STATUS_MASK,
	                      .id = word_in(g, at->g.goid), word_in(g, at->g.startpc),
	                      word_in(g, 8), word_in(g, at->g.labels)};
	if (state.status == STATUS_SYSCALL) {
		state.pc = word_in(g, at->g.syscallpc);
		state.sp = word_in(g, at->g.syscallsp);
	} else if (state.status != STATUS_RUNNING && state.status != STATUS_COPYING_STACK) {
		state.sp = word_in(g, at->g.sched);
		state.pc = word_in(g, at->g.sched + at->gobuf.pc);
		state.bp = word_in(g, at->g.sched + at->gobuf.bp);
		state.lr = word_in(g, at->g.sched + at->gobuf.lr);
	}
	if (state.status == STATUS_WAITING || state.status == STATUS_LEAKED)
		state.reason = (uint8_t)word_in(g, at->g.waitreason);
	return state;
}

/* Recognises the list of all goroutines: a slice whose first item is the main goroutine. */
static bool is_list(struct go_process *process, uint64_t address)
{
	uint64_t slice[3];

	return page_cache_read(process->memory, address, slice, sizeof(slice)) && slice[1] > 0 &&
	       slice[1] <= slice[2] && slice[2] < UINT32_MAX &&
	       read_state(process, page_cache_word(process->memory, slice[0])).id == 1;
}

static bool read_reason(struct go_process *process, uint64_t reasons, uint64_t number,
                        char ret[LONGEST_REASON + 1])
{
	uint64_t text[2];

	memset(ret, 0, LONGEST_REASON + 1);
	return page_cache_read(process->memory, reasons + sizeof(text) * number, text,
	                       sizeof(text)) &&
	       page_cache_read(process->memory, text[0], ret, MIN(text[1], LONGEST_REASON)) && *ret;
}

static bool are_reasons(struct go_process *process, uint64_t address)
{
	char first[LONGEST_REASON + 1];

	return read_reason(process, address, 1, first) && text_equal(first, "GC assist marking");
}

static enum owner owner_by_name(const char *name)
{
	if (text_equal(name, "runtime.runfinq") || text_equal(name, "runtime.runFinalizers") ||
	    text_equal(name, "runtime.runCleanups"))
		return OWNER_BOTH;
	return text_starts_with(name, "runtime.") && !text_equal(name, "runtime.main") &&
	                       !text_equal(name, "runtime.corostart")
	               ? OWNER_RUNTIME
	               : OWNER_PROGRAM;
}

static enum owner owner_of(struct goroutine_reader *reader, uint64_t start)
{
	static const struct debug_search no_search = {"", -1, .is_off = true};
	const enum owner *known = RECORD_FIND(reader->owners, start);
	struct binary_name name;

	if (known)
		return *known;
	binary_name(reader->process->binary, &no_search,
	            (struct elf_addr){start - reader->process->bias}, &name);
	enum owner owner = owner_by_name(name.text);
	if (reader->owners.keys.count < MOST_RULES)
		*RECORD_GET(reader->owners, start) = owner;
	return owner;
}

/*
 * The runtime's own goroutines are left out, as in Go's profile. A large host would otherwise show
 * mostly idle GC workers.
 */
static bool is_system(struct goroutine_reader *reader, const struct state *state)
{
	enum owner owner = owner_of(reader, state->start);
	char reason[LONGEST_REASON + 1];

	if (owner != OWNER_BOTH || !state->reason)
		return owner == OWNER_RUNTIME;
	return !read_reason(reader->process, reader->reasons, state->reason, reason) ||
	       text_equal(reason, "finalizer wait") || text_equal(reason, "cleanup wait");
}

static const struct unwind_rule *find_rule(void *context, const struct walk_frame *frame)
{
	struct goroutine_reader *reader = context;
	struct unwind_rule *rule = RECORD_FIND(reader->rules, frame->at.v);

	if (rule || reader->rules.keys.count == MOST_RULES)
		return rule;
	rule = RECORD_GET(reader->rules, frame->at.v);
	*rule = binary_rule(reader->process->binary,
	                    (struct elf_addr){frame->at.v - reader->process->bias});
	return rule;
}

static void unwind_stack(struct reading *reading, const struct state *state)
{
	struct go_process *process = reading->reader->process;
	/* A goroutine that has not run yet is at its first instruction. Any other is in a call. */
	struct user_state user = {.in_system_call = state->pc != state->start,
	                          .stack_start = {state->sp},
	                          .stack_size = MIN(state->stack_end - state->sp, LARGEST_STACK)};

	user.registers[REGISTER_IP] = state->pc;
	user.registers[REGISTER_SP] = state->sp;
	user.registers[REGISTER_FP] = state->bp;
#ifdef __aarch64__
	/* Go saves the frame pointer just below the stack pointer. */
	user.registers[REGISTER_LR] = state->lr;
	user.stack_start.v -= 8;
	user.stack_size += 8;
#endif
	reading->stack.size = 0;
	user.stack = buffer_extend(&reading->stack, user.stack_size);
	if (!page_cache_read(process->memory, user.stack_start.v, reading->stack.data,
	                     user.stack_size))
		user.stack_size = 0;
	unwind(&user, find_rule, reading->reader, &reading->walk);
}

/* Leaves `out` empty for a goroutine to skip. A running goroutine shows only its start function. */
static void describe(struct reading *reading, const struct state *state, struct buffer *out)
{
	struct goroutine_reader *reader = reading->reader;
	struct walk *walk = &reading->walk;

	out->size = 0;
	if (state->status == STATUS_IDLE || state->status == STATUS_DEAD ||
	    state->status == STATUS_DEAD_EXTRA || is_system(reader, state))
		return;
	if (state->sp) {
		unwind_stack(reading, state);
	} else {
		walk->cut = GAP_NONE;
		walk->frames[0].at.v = state->start;
		walk->frames[1].at.v = reader->root;
		walk->depth = 2;
	}
	buffer_append(out,
	              &(struct key){state->sp ? state->status : STATUS_RUNNING, state->reason,
	                            walk->cut, walk->depth},
	              sizeof(struct key));
	for (size_t i = 0; i < walk->depth; i++)
		buffer_append(out, &walk->frames[i].at.v, sizeof(uint64_t));
	if (state->labels && reader->labels.kind)
		go_labels_copy(reader->process->memory, reader->labels.own[GO_KEEPS_MAP],
		               state->labels, out);
}

static const char *status_name(enum status status)
{
	return status == STATUS_RUNNING                                  ? "running"
	       : status == STATUS_SYSCALL                                ? "syscall"
	       : status == STATUS_RUNNABLE || status == STATUS_PREEMPTED ? "runnable"
	                                                                 : "waiting";
}

static void hand_over(struct reading *reading)
{
	const struct intern *keys = &reading->counts.keys;
	uint64_t frames[EMBER_MAX_FRAMES];
	char reason[LONGEST_REASON + 1];
	struct key key;

	for (uint32_t id = 0; id < keys->count; id++) {
		struct cursor in = cursor_over(intern_key(keys, id), intern_key_size(keys, id));
		cursor_copy(&in, &key, sizeof(key));
		cursor_copy(&in, frames, key.depth * sizeof(*frames));
		bool has_reason = key.reason && reading->reader->reasons &&
		                  read_reason(reading->reader->process, reading->reader->reasons,
		                              key.reason, reason);
		reading->take(reading->context,
		              &(struct goroutine){reading->counts.values.items[id],
		                                  has_reason ? reason : status_name(key.status),
		                                  frames, key.depth, key.cut, in});
	}
	RECORDS_DEINIT(reading->counts);
	memset(&reading->counts, 0, sizeof(reading->counts));
}

static void count(struct reading *reading, const struct buffer *key)
{
	if (!key->size)
		return;
	uint32_t id = intern_add(&reading->counts.keys, key->data, key->size);
	if (id == reading->counts.values.count)
		VECTOR_PUSH(reading->counts.values, 0);
	reading->counts.values.items[id]++;
}

/*
 * A stack is valid if its goroutine's state was the same before and after the read. Returns how
 * many goroutines must be retried.
 */
static size_t read_batch(struct reading *reading, uint64_t *addresses, size_t size, bool is_last)
{
	struct go_process *process = reading->reader->process;
	struct state states[BATCH];
	size_t changed = 0;

	page_cache_clear(process->memory);
	for (size_t i = 0; i < size; i++)
		states[i] = read_state(process, addresses[i]);
	for (size_t i = 0; i < size; i++)
		describe(reading, &states[i], &reading->keys[i]);
	page_cache_clear(process->memory);
	for (size_t i = 0; i < size; i++) {
		struct state now = read_state(process, addresses[i]);
		if (!reading->keys[i].size || !states[i].sp ||
		    memcmp(&now, &states[i], sizeof(now)) == 0) {
			count(reading, &reading->keys[i]);
		} else if (is_last) {
			now.sp = now.reason = 0;
			describe(reading, &now, &reading->keys[i]);
			count(reading, &reading->keys[i]);
		} else {
			addresses[changed++] = addresses[i];
		}
	}
	return changed;
}

int goroutines_read(struct goroutine_reader *reader, int64_t deadline,
                    void (*take)(void *context, const struct goroutine *goroutine), void *context)
{
	struct go_process *process = reader->process;
	uint64_t addresses[BATCH], slice[2];

	if (!reader->list) {
		reader->list = go_process_variable(process, "runtime.allgadd", is_list);
		reader->reasons =
			go_process_variable(process, "runtime.goroutineheader", are_reasons);
	}
	if (!reader->list || !page_cache_read(process->memory, reader->list, slice, sizeof(slice)))
		return -ENOENT;

	uint64_t done = 0;
	AUTO_FREE struct reading *reading = NEW(struct reading);
	reading->reader = reader;
	reading->take = take;
	reading->context = context;
	for (; done < slice[1] && monotonic_now() < deadline; done += BATCH) {
		size_t size = MIN(slice[1] - done, BATCH);
		/* The list only grows, but it may move meanwhile. */
		if (!page_cache_read(process->memory,
		                     page_cache_word(process->memory, reader->list) + 8 * done,
		                     addresses, 8 * size))
			break;
		for (int attempt = 1; size > 0; attempt++)
			size = read_batch(reading, addresses, size, attempt == ATTEMPTS);
		if (intern_memory(&reading->counts.keys) > LARGEST_TABLE)
			hand_over(reading);
	}
	hand_over(reading);
	for (size_t i = 0; i < BATCH; i++)
		buffer_deinit(&reading->keys[i]);
	buffer_deinit(&reading->stack);
	return done < slice[1] && monotonic_now() >= deadline ? -ETIME : 0;
}
