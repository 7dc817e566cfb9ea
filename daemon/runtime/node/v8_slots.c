/* Makes a frame's tokens from the copy of the stack and the snapshot. */
#include "runtime/node/v8_frames.h"
#include "runtime/node/v8_layout.h"
#include "unwind/machine.h"

/* A token that no snapshot has verified expires after about a second. */
#define UNVERIFIED_LIFETIME_SHIFT 30
/* How much a built-in function without a frame may have pushed. */
#define MOST_PUSHED_WORDS 24

#if defined(__x86_64__)
#define REGISTER_CALLEE 5
#else
#define REGISTER_CALLEE 1
#endif

static_assert(sizeof(struct v8_evidence) <= sizeof((struct slot_token){0}.evidence), "no room");

static uint64_t word_at(const struct slot_frame *frame, uint64_t address)
{
	uint64_t word;

	return stack_read(&frame->sample->user, address, &word) ? word : 0;
}

static bool is_generated(const struct slot_frame *frame, uint64_t address)
{
	const struct mapping *mapping = space_find(frame->space, (struct proc_addr){address});

	return mapping && !mapping->file;
}

/* The call that a leaf without a frame would return to, or 0. */
static uint64_t find_caller(const struct slot_frame *frame)
{
	const struct walk_frame *walked = &frame->walk->frames[frame->depth];

#if defined(__aarch64__)
	if (frame->depth == 0 && is_generated(frame, frame->sample->user.registers[REGISTER_LR]))
		return frame->sample->user.registers[REGISTER_LR] - 1;
#endif
	for (uint64_t slot = walked->stack_pointer;
	     slot < walked->frame_pointer && slot - walked->stack_pointer < 8 * MOST_PUSHED_WORDS;
	     slot += 8)
		if (is_generated(frame, word_at(frame, slot)))
			return word_at(frame, slot) - 1;
	return 0;
}

static bool may_lack_frame(const struct slot_frame *frame)
{
#if defined(__x86_64__)
	const struct walk_frame *leaf = &frame->walk->frames[0];
	uint64_t slot = leaf->stack_pointer;

	slot += word_at(frame, slot) == leaf->frame_pointer ? 8 : 0;
	return space_find(frame->space, (struct proc_addr){word_at(frame, slot)});
#else
	return true;
#endif
}

/* Binary search of the token pairs (see node.bpf.h), which are sorted by frame pointer. */
static void add_snapshot(const struct snapshot *snapshot, uint64_t frame_pointer,
                         struct v8_evidence *evidence)
{
	size_t count = snapshot->head.count / 2, first = 0;

	for (size_t end = count; first < end;) {
		size_t middle = (first + end) / 2;
		if (snapshot->tokens[2 * middle + 1].address < frame_pointer)
			first = middle + 1;
		else
			end = middle;
	}
	for (const struct frame_token *pair = snapshot->tokens + 2 * first;
	     first++ < count && pair[1].address == frame_pointer; pair += 2) {
		evidence->shared = evidence->has_function ? pair[0].address : 0;
		evidence->fingerprint = evidence->has_function ? pair[0].fingerprint : 0;
		if (pair[1].fingerprint == (uint32_t)(evidence->at ?: evidence->caller))
			evidence->code_fingerprint = pair[0].position;
	}
}

static struct v8_evidence gather(const struct slot_frame *frame)
{
	const struct walk_frame *walked = &frame->walk->frames[frame->depth];
	uint64_t base = walked->frame_pointer;
	struct v8_evidence evidence = {frame->sample->time, .is_leaf = frame->depth == 0,
	                               .is_interpreted = frame->role == ROLE_INTERPRETER};

	/* Until the function has pushed these slots, they hold stale data. */
	if (base >= walked->stack_pointer + V8_FRAME_FUNCTION) {
		evidence.closure = word_at(frame, base - V8_FRAME_FUNCTION);
		evidence.bytecode = word_at(frame, base - V8_FRAME_BYTECODE);
		evidence.has_function = v8_is_object(evidence.closure) &&
		                        v8_is_object(word_at(frame, base - V8_FRAME_CONTEXT));
	}
	if (frame->role == ROLE_PLAIN)
		evidence.at = walked->at.v;
	if (evidence.has_function &&
	    (evidence.is_leaf || frame->role == ROLE_ENGINE || frame->role == ROLE_STUB))
		evidence.caller = find_caller(frame);
	if (evidence.is_leaf) {
		evidence.callee = frame->sample->user.registers[REGISTER_CALLEE];
		evidence.may_lack_frame = may_lack_frame(frame);
	}
	if (frame->snapshot->head.count)
		add_snapshot(frame->snapshot, base, &evidence);
	return evidence;
}

static void add(const struct slot_frame *frame, enum v8_token_kind kind,
                struct v8_evidence evidence, struct slot_tokens *ret)
{
	struct slot_token *item = &ret->items[ret->count++];
	bool is_code = kind == V8_TOKEN_CODE;
	/* A snapshot verifies no Wasm function, and another module may have the same code. */
	bool may_be_wasm = is_code && !evidence.has_function;
	bool is_unverified = is_code ? !evidence.code_fingerprint || may_be_wasm
	                             : evidence.has_function && !evidence.shared;
	uint64_t hash = mix(kind, evidence.fingerprint);

	if (evidence.has_function && !evidence.shared)
		hash = mix(mix(hash, evidence.closure), evidence.bytecode);
	if (is_code)
		hash = mix(mix(mix(hash, evidence.code_fingerprint), evidence.caller),
		           evidence.is_leaf + 2 * !evidence.at);
	if (may_be_wasm)
		hash = mix(hash, evidence.closure);
	if (is_unverified)
		hash = mix(hash, frame->sample->time >> UNVERIFIED_LIFETIME_SHIFT);
	item->token.fingerprint = hash;
	item->token.address = is_code ? evidence.at ?: evidence.caller : evidence.shared;
	evidence.kind = kind;
	memcpy(item->evidence, &evidence, sizeof(evidence));
}

/* True if the unwinder found that the function has no frame, so the slots are its caller's. */
static bool shares_frame(const struct slot_frame *frame)
{
	const struct walk_frame *walked = &frame->walk->frames[frame->depth];

	return frame->depth + 1 < frame->walk->depth &&
	       walked[1].frame_pointer == walked[0].frame_pointer;
}

void v8_read_slots(const struct slot_frame *frame, struct slot_tokens *ret)
{
	if (!frame->walk->frames[frame->depth].frame_pointer || shares_frame(frame))
		return;
	struct v8_evidence evidence = gather(frame);
	bool is_builtin = evidence.shared && !evidence.fingerprint;

	switch (frame->role) {
	case ROLE_PLAIN:
		ret->replaces_frame = true;
		add(frame, V8_TOKEN_CODE, evidence, ret);
		break;
	case ROLE_INTERPRETER:
		ret->replaces_frame = true;
		break;
	case ROLE_EMBEDDED:
		ret->replaces_frame = true;
		ret->yields_to_map = !evidence.has_function || is_builtin;
		if (is_builtin && !evidence.is_leaf)
			add(frame, V8_TOKEN_BUILTIN, evidence, ret);
		else if (evidence.is_leaf || !evidence.has_function)
			add(frame, V8_TOKEN_BUILTIN, (struct v8_evidence){0}, ret);
		break;
	default:
		/* A built-in function that has made a call nearly always has a frame of its own. */
		if (is_builtin || (!evidence.is_leaf && !evidence.shared))
			return;
		if (evidence.caller)
			add(frame, V8_TOKEN_CODE, evidence, ret);
	}
	if (evidence.has_function && !is_builtin)
		add(frame, V8_TOKEN_FUNCTION, evidence, ret);
}
