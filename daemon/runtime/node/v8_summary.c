/* Checks a token against the process. Its summary is a name and a file for each of its frames. */
#include "base/clock.h"
#include "base/text.h"
#include "runtime/node/v8_code.h"
#include "runtime/node/v8_frames.h"
#include "runtime/node/v8_wasm.h"

/*
 * A token that fails after reading this much is not retried for a second. A cheaper failure may
 * only mean that an object was moving.
 */
#define COSTLY_FAILURE MIB

/* From V8 14, discarded code is overwritten with these trap instructions, but keeps its tables. */
#if defined(__x86_64__)
#define TRAPS 0xcccccccc
#else
#define TRAPS 0xd4200000
#endif

/* The fingerprint of the frame's function. If read from the closure it is unsure: that may move. */
static bool claimed_fingerprint(struct v8_heap *heap, const struct v8_evidence *evidence,
                                uint32_t *ret)
{
	struct v8_function function;

	*ret = evidence->fingerprint;
	if (evidence->shared)
		return true;
	if (!evidence->has_function || !v8_function_of_closure(heap, evidence->closure, &function))
		return false;
	*ret = function.fingerprint;
	return true;
}

static bool is_optimised_code_of(struct v8_heap *heap, uint64_t at, uint32_t fingerprint,
                                 struct v8_code *ret)
{
	struct v8_function function;

	return at && fingerprint && v8_code_find(heap, at, ret) && v8_code_is_optimised(ret) &&
	       v8_code_function(heap, ret, &function) && function.fingerprint == fingerprint;
}

static bool is_unchanged(struct v8_heap *heap, uint64_t at, uint32_t fingerprint)
{
	uint32_t bytes = v8_word(heap, at - V8_CODE_MARK);

	return !fingerprint || v8_code_fingerprint(bytes) == fingerprint || bytes == TRAPS;
}

/* True if eval made the script, or another script has had its name, as with `vm` or a reload. */
static bool may_be_short_lived(struct v8_heap *heap, const struct v8_function *function)
{
	AUTO_BUFFER struct buffer name = {0};
	struct memo_key key = {{MEMO_SCRIPT_NAME}};

	if (!v8_function_script_name(heap, function, &name) || !name.size)
		return true;
	if (text_starts_with(buffer_text(&name), "node:"))
		return false;
	/* An ES module is loaded again by giving its URL a new query. */
	for (const char *at = buffer_text(&name); *at && *at != '?'; at++)
		key.words[1] = mix(key.words[1], *at);
	struct cursor known = memo_find(heap->memo, key);
	uint64_t only =
		!known.left || cursor_u64(&known) == function->of_script ? function->of_script : 0;
	memo_keep(heap->memo, key, &only, sizeof(only));
	return !only;
}

/*
 * Similar code may have replaced the sampled code, and dead code may point at a new function. So a
 * short-lived function that no snapshot has verified is trusted only if its script is verified, or
 * if it was seen before the sample.
 */
static bool is_old_enough(struct v8_heap *heap, const struct v8_evidence *evidence,
                          const struct v8_function *function, uint64_t verified_script)
{
	struct memo_key key = {{MEMO_FIRST_SEEN, function->of_script, function->fingerprint}};

	if (function->of_script == verified_script || !may_be_short_lived(heap, function))
		return true;
	struct cursor known = memo_find(heap->memo, key);
	heap->is_uncacheable = true;
	if (known.left)
		return (int64_t)cursor_u64(&known) <= evidence->time;
	int64_t now = monotonic_now();
	memo_keep(heap->memo, key, &now, sizeof(now));
	return false;
}

static bool append_unverified(struct v8_heap *heap, const struct v8_evidence *evidence,
                              const struct v8_function *function, struct buffer *out)
{
	return is_old_enough(heap, evidence, function, 0) &&
	       v8_function_append(heap, function, out);
}

/* A leaf may have yet to set up its frame, and then the slots are those of any caller. */
static bool runs_bytecode(struct v8_heap *heap, const struct v8_evidence *evidence)
{
	struct v8_code code;

	if (evidence->is_interpreted)
		return !evidence->is_leaf;
	return evidence->at && v8_code_find(heap, evidence->at, &code) &&
	       code.kind == V8_CODE_BASELINE &&
	       (!evidence->is_leaf || code.data == evidence->bytecode);
}

static bool summarise_function(struct v8_heap *heap, const struct v8_evidence *evidence,
                               struct buffer *out)
{
	struct v8_function function;
	struct v8_code code;

	if (evidence->shared)
		return v8_function_read(heap, evidence->shared, &function) &&
		       function.fingerprint == evidence->fingerprint &&
		       v8_function_append(heap, &function, out);
	/* The code of a regular expression has a frame of another form. */
	if (!v8_function_of_closure(heap, evidence->closure, &function))
		return evidence->at && v8_code_find(heap, evidence->at, &code) &&
		       code.kind == V8_CODE_REGEXP;
	/* A built-in has no bytecode: if the frame runs some, the closure has been replaced. */
	if (!function.fingerprint)
		return !runs_bytecode(heap, evidence);
	return (v8_function_has_bytecode(heap, &function, evidence->bytecode) ||
	        is_optimised_code_of(heap, evidence->at, function.fingerprint, &code) ||
	        is_optimised_code_of(heap, evidence->caller, function.fingerprint, &code)) &&
	       append_unverified(heap, evidence, &function, out);
}

/* `fingerprint` is that of the code's function, and is checked again after the inlining is read. */
static bool append_inlined(struct v8_heap *heap, const struct v8_evidence *evidence,
                           const struct v8_code *code, uint64_t at, uint32_t fingerprint,
                           struct buffer *out)
{
	struct v8_function outer;
	struct v8_inlined inlined;

	if (!v8_code_inlined(heap, code, at, !evidence->is_leaf || at != evidence->at, &inlined))
		return false;
	if (inlined.count &&
	    (!v8_code_function(heap, code, &outer) || outer.fingerprint != fingerprint))
		return false;
	for (size_t i = 0; i < inlined.count; i++)
		if (!is_old_enough(heap, evidence, &inlined.functions[i],
		                   evidence->shared ? outer.of_script : 0) ||
		    !v8_function_append(heap, &inlined.functions[i], out))
			return false;
	return true;
}

/* `caller` is only a guess at a return address, so it is used only if in the frame's function. */
static bool append_caller(struct v8_heap *heap, const struct v8_evidence *evidence,
                          struct buffer *out)
{
	struct v8_code code;
	uint32_t fingerprint;

	return !claimed_fingerprint(heap, evidence, &fingerprint) ||
	       !is_optimised_code_of(heap, evidence->caller, fingerprint, &code) ||
	       append_inlined(heap, evidence, &code, evidence->caller, fingerprint, out);
}

static bool summarise_optimised(struct v8_heap *heap, const struct v8_evidence *evidence,
                                const struct v8_code *code, struct buffer *out)
{
	struct v8_function function;
	uint32_t fingerprint;
	bool is_claimed = claimed_fingerprint(heap, evidence, &fingerprint);

	if (!v8_code_function(heap, code, &function) || !function.fingerprint)
		return false;
	if (is_claimed && fingerprint == function.fingerprint)
		return append_inlined(heap, evidence, code, evidence->at, fingerprint, out);
	/*
	 * The code's function is not the frame's, so it has yet to set up its frame, or has left
	 * it.
	 */
	return evidence->is_leaf &&
	       (!evidence->has_function || (is_claimed && evidence->may_lack_frame)) &&
	       append_unverified(heap, evidence, &function, out) &&
	       append_caller(heap, evidence, out);
}

static bool summarise_baseline(struct v8_heap *heap, const struct v8_evidence *evidence,
                               const struct v8_code *code, struct buffer *out)
{
	struct v8_function function;

	if (evidence->has_function && (!evidence->is_leaf || code->data == evidence->bytecode))
		return true;
	/* This code does not point at its function, but the register still has the closure. */
	return v8_function_of_closure(heap, evidence->callee, &function) &&
	       function.data == code->object && append_unverified(heap, evidence, &function, out) &&
	       append_caller(heap, evidence, out);
}

static bool summarise_code(struct v8_heap *heap, const struct v8_evidence *evidence,
                           struct buffer *out)
{
	struct v8_code code;

	if (!is_unchanged(heap, evidence->at ?: evidence->caller, evidence->code_fingerprint))
		return false;
	if (!evidence->at)
		return append_caller(heap, evidence, out);
	if (!evidence->has_function && v8_wasm_append(heap, evidence->closure, evidence->at, out))
		return true;
	if (!v8_code_find(heap, evidence->at, &code))
		return evidence->has_function && evidence->is_leaf &&
		       v8_wasm_append(heap, 0, evidence->at, out);
	switch (code.kind) {
	case V8_CODE_OTHER:
		if (!evidence->has_function)
			v8_append_builtin(heap, 0, out);
		return true;
	case V8_CODE_REGEXP:
		v8_append_frame(out, "(regular expression)");
		return true;
	case V8_CODE_BASELINE:
		return summarise_baseline(heap, evidence, &code, out);
	default:
		return summarise_optimised(heap, evidence, &code, out);
	}
}

bool v8_summarise(const struct token_source *source, const struct frame_token *token,
                  struct buffer *summary)
{
	struct v8_heap heap = {&source->memory, source->memo, v8_layout_of(source->layout->version),
	                       source->bytes_left};
	struct memo_key key = {{MEMO_FAILURE, token->address, token->fingerprint}};
	struct cursor failure = memo_find(heap.memo, key);
	size_t bytes_before = *heap.bytes_left;
	struct v8_evidence evidence;

	memcpy(&evidence, source->evidence, sizeof(evidence));
	if (evidence.kind == V8_TOKEN_BUILTIN) {
		v8_append_builtin(&heap, evidence.shared, summary);
		return true;
	}
	if (failure.left && evidence.time - (int64_t)cursor_u64(&failure) < SECOND)
		return false;
	bool is_read = evidence.kind == V8_TOKEN_CODE
	                       ? summarise_code(&heap, &evidence, summary)
	                       : summarise_function(&heap, &evidence, summary);
	*source->is_uncacheable = heap.is_uncacheable;
	if (!is_read && !heap.is_uncacheable && bytes_before - *heap.bytes_left >= COSTLY_FAILURE)
		memo_keep(heap.memo, key, &evidence.time, sizeof(evidence.time));
	return is_read;
}

bool v8_name_frame(struct cursor summary, int32_t position, unsigned depth,
                   struct code_description *ret)
{
	for (unsigned i = 0; i < 2 * depth; i++)
		cursor_text(&summary);
	snprintf(ret->name, sizeof(ret->name), "%s", cursor_text(&summary));
	snprintf(ret->file, sizeof(ret->file), "%s", cursor_text(&summary));
	ret->line = 0;
	return !summary.overrun;
}
