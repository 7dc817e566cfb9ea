#include "collector/tokens.h"

#include "collector/jit_table.h"
#include "runtime/snapshot.h"

#define MOST_MEMORY (2 * MIB)
/* The limit for one lookup. It is enough to count the lines of a very large script. */
#define MOST_BYTES_READ (256 * MIB)
/* Address keys for interpreted code have no JIT process's serial, and this in their generation. */
#define INTERPRETED_ADDRESS (1U << 29)

struct function_key {
	uint64_t address;
	uint32_t fingerprint, process;
};

static struct function_key key_of(const struct resolver_input *input,
                                  const struct frame_token *token)
{
	return (struct function_key){token->address, token->fingerprint, input->process->serial};
}

/* Mixes the sample's time into the fingerprint, for a summary valid only for that sample. */
static struct frame_token dated(const struct resolver_input *input, struct frame_token token)
{
	token.fingerprint = mix(token.fingerprint, input->sample.time);
	return token;
}

static uint32_t find_summary(const struct tokens *known, struct function_key key)
{
	const uint32_t *id = RECORD_FIND(known->summary_ids, key);

	return id ? *id : INTERN_ABSENT;
}

static void add_summary(struct tokens *known, struct function_key key, const struct buffer *summary)
{
	*RECORD_GET(known->summary_ids, key) =
		intern_add(&known->summaries, summary->data, summary->size);
}

static void keep_within_budget(struct collector *collector)
{
	struct tokens *known = &collector->tokens;

	if (RECORDS_MEMORY(known->summary_ids) + intern_memory(&known->summaries) <= MOST_MEMORY)
		return;
	intern_deinit(&known->summaries);
	RECORDS_DEINIT(known->summary_ids);
	free(known->wanted.items);
	*known = (struct tokens){.epoch = known->epoch + 1};
	sampler_resend_names(collector->sampler);
}

struct summary_job {
	uint8_t runtime;
	struct token_source source;
	struct interpreter_layout layout;
	const struct frame_token *token;
	uint32_t pid, tid;
	struct buffer summary;
	size_t bytes_left;
	bool found, is_uncacheable;
};

static bool summarise(struct summary_job *job, uint32_t id)
{
	job->source.memory.id = id;
	job->source.layout = &job->layout;
	job->source.bytes_left = &job->bytes_left;
	job->source.is_uncacheable = &job->is_uncacheable;
	job->is_uncacheable = false;
	job->summary.size = 0;
	/* The runtime's number is appended, so that summaries of two runtimes are never equal. */
	job->found = job->layout.runtime == job->runtime &&
	             runtimes[job->runtime]->summarise(&job->source, job->token, &job->summary);
	buffer_append(&job->summary, &job->runtime, 1);
	return job->found;
}

static void run_summary_job(void *context)
{
	struct summary_job *job = context;

	/* A reused pid does no harm: the fingerprint then does not match. */
	if (!summarise(job, job->pid))
		summarise(job, job->tid);
}

static struct summary_job begin_job(const struct collector *collector,
                                    const struct resolver_input *input, struct interpreter of)
{
	struct summary_job job = {of.runtime,
	                          {.bias = UNKNOWN_BIAS},
	                          sampler_layout(collector->sampler, of.layout),
	                          .pid = input->sample.pid,
	                          .tid = input->sample.tid,
	                          .bytes_left = MOST_BYTES_READ};
	struct snapshot snapshot;

	if (snapshot_of(&input->sample, &snapshot)) {
		job.source.memory.excerpts = snapshot.excerpts;
		job.source.bias = snapshot.head.bias;
	}
	return job;
}

static void read_functions(struct collector *collector, struct resolver_input *input,
                           const struct pending_lookup *pending)
{
	struct tokens *known = &collector->tokens;
	struct summary_job job = begin_job(collector, input, known->wanted_of);
	size_t count = known->wanted.count;
	/* Take the list, since another sample may refill it while the lock is released. */
	AUTO_FREE struct slot_token *wanted = TAKE(known->wanted.items);

	known->wanted.count = known->wanted.capacity = 0;
	input->runtimes_asked |= 1U << job.runtime;
	if (runtimes[job.runtime]->reader) {
		struct code_map *map = jit_table_get(collector, input->process)->map;
		job.source.map = map->reader == runtimes[job.runtime]->reader ? map : NULL;
	}
	if (runtimes[job.runtime]->read_slots)
		job.source.memo = &jit_table_get(collector, input->process)->memo;
	for (size_t i = 0; i < count; i++) {
		job.token = &wanted[i].token;
		job.source.evidence = wanted[i].evidence;
		if (find_summary(known, key_of(input, job.token)) != INTERN_ABSENT)
			continue;
		pool_run_unlocked(collector->pool, run_summary_job, &job);
		if (job.is_uncacheable)
			wanted[i].token = dated(input, wanted[i].token);
		if (job.found)
			add_summary(known, key_of(input, job.token), &job.summary);
	}
	buffer_deinit(&job.summary);
}

struct pending_lookup tokens_lookup(struct collector *collector, const struct resolver_input *input)
{
	const struct runtime *runtime = runtimes[collector->tokens.wanted_of.runtime];

	if (!collector->tokens.wanted.count)
		return (struct pending_lookup){0};
	return (struct pending_lookup){read_functions,
	                               runtime->reader || runtime->read_slots
	                                       ? &jit_table_get(collector, input->process)->is_busy
	                                       : &input->process->is_busy};
}

void tokens_begin(struct collector *collector, const struct resolver_input *input,
                  struct interpreter interpreter)
{
	if (!(input->runtimes_asked & 1U << interpreter.runtime))
		keep_within_budget(collector);
	collector->tokens.wanted.count = 0;
	collector->tokens.wanted_of = interpreter;
}

bool tokens_want(struct collector *collector, const struct resolver_input *input,
                 struct slot_token *token)
{
	struct tokens *known = &collector->tokens;

	if (find_summary(known, key_of(input, &token->token)) != INTERN_ABSENT)
		return false;
	if (!(input->runtimes_asked & 1U << known->wanted_of.runtime)) {
		VECTOR_PUSH(known->wanted, *token);
		return true;
	}
	token->token = dated(input, token->token);
	return find_summary(known, key_of(input, &token->token)) == INTERN_ABSENT;
}

struct pending_lookup tokens_learn_snapshot(struct collector *collector,
                                            const struct resolver_input *input)
{
	struct tokens *known = &collector->tokens;
	struct snapshot snapshot;

	if (!snapshot_of(&input->sample, &snapshot) ||
	    runtimes[snapshot.head.runtime]->read_slots ||
	    input->runtimes_asked & 1U << snapshot.head.runtime)
		return (struct pending_lookup){0};
	struct interpreter interpreter = {snapshot.head.runtime, 0, snapshot.head.layout};
	struct summary_job job = begin_job(collector, input, interpreter);
	tokens_begin(collector, input, interpreter);
	const struct frame_token *end = snapshot.tokens + snapshot.head.count;
	for (job.token = snapshot.tokens; job.token < end; job.token++) {
		if (job.token->position <= TOKEN_EVIDENCE ||
		    find_summary(known, key_of(input, job.token)) != INTERN_ABSENT)
			continue;
		struct slot_token token = {*job.token};
		if (job.token + 1 < end && job.token[1].position == TOKEN_EVIDENCE)
			token.evidence[0] = job.token[1].address;
		job.source.evidence = token.evidence;
		if (summarise(&job, 0))
			add_summary(known, key_of(input, job.token), &job.summary);
		else
			VECTOR_PUSH(known->wanted, token);
	}
	buffer_deinit(&job.summary);
	return tokens_lookup(collector, input);
}

static const struct cached_address *add_frames(struct stack_table *stacks, struct address_key key,
                                               const struct runtime *runtime, struct cursor summary,
                                               struct frame frame)
{
	struct cached_address *cached = NULL;
	struct code_description description;

	for (unsigned depth = 0;
	     depth < MOST_INLINED &&
	     runtime->name_frame(summary, (int32_t)key.place, depth, &description);
	     depth++) {
		frame.name = profile_add_string(stacks->profile, description.name);
		frame.file = profile_add_string(stacks->profile, description.file);
		frame.line = description.line;
		if (cached)
			stack_table_add_caller(stacks, cached, &frame);
		else
			cached = stack_table_add(stacks, key, (struct unwind_rule){0}, &frame);
	}
	return cached ?: stack_table_add(stacks, key, (struct unwind_rule){0}, &(struct frame){0});
}

const struct cached_address *tokens_find_frame(struct collector *collector,
                                               const struct resolver_input *input, uint8_t runtime,
                                               const struct frame_token *token)
{
	const struct tokens *known = &collector->tokens;
	struct stack_table *stacks = &collector->stacks;
	uint32_t id = find_summary(known, key_of(input, token));
	uint32_t position = id == INTERN_ABSENT ? runtime : (uint32_t)token->position;
	struct address_key key = {(uint64_t)id << 32 | position, 0, ADDRESS_IN_PROCESS,
	                          INTERPRETED_ADDRESS | known->epoch % INTERPRETED_ADDRESS};
	const struct cached_address *cached = stack_table_find(stacks, key);

	if (cached)
		return cached;
	struct frame frame = {
		.module = profile_add_module(stacks->profile, runtimes[runtime]->module, ""),
		.kind = FRAME_INTERPRETED,
	};
	if (id != INTERN_ABSENT)
		return add_frames(stacks, key, runtimes[runtime],
		                  cursor_over(intern_key(&known->summaries, id),
		                              intern_key_size(&known->summaries, id) - 1),
		                  frame);
	frame.gap = GAP_CODE_GONE;
	frame.name = profile_add_string(stacks->profile, gap_marker(frame.gap));
	return stack_table_add(stacks, key, (struct unwind_rule){0}, &frame);
}
