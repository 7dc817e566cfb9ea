#include "runtime/node/v8_function.h"

#include <limits.h>
#include <strings.h>

#include "base/text.h"
#include "runtime/node/v8_lines.h"

/* Before V8 12, a function that a debugger has seen keeps its script in a DebugInfo. */
#define DEBUG_INFO_SCRIPT 3
#define DATA_SCHEME "data:"

static bool read_scope(struct v8_heap *heap, uint64_t object, struct v8_scope *ret)
{
	const struct v8_layout *layout = &heap->layout;
	__u64 head[V8_SCOPE_HEAD_WORDS], tail[V8_SCOPE_TAIL_WORDS];

	if (v8_object(heap, &object, head, ARRAY_LENGTH(head)) != layout->scope_type ||
	    !v8_read(heap, object - 1 + v8_scope_tail(layout, head), tail, sizeof(tail)))
		return false;
	v8_scope_parse(layout, head, tail, ret);
	return ret->start >= 0 && ret->start <= ret->end;
}

static uint64_t hash_of(struct v8_heap *heap, uint64_t string)
{
	return v8_is_object(string) ? v8_word(heap, string - 1 + V8_STRING_HASH) : 0;
}

bool v8_function_read(struct v8_heap *heap, uint64_t shared, struct v8_function *ret)
{
	const struct v8_layout *layout = &heap->layout;
	__u64 words[V8_SHARED_WORDS], script[V8_SCRIPT_WORDS] = {0};

	*ret = (struct v8_function){shared};
	if (v8_object(heap, &ret->shared, words, ARRAY_LENGTH(words)) != layout->shared_type)
		return false;
	ret->data = words[V8_SHARED_DATA];
	/* Only a function that has been compiled has a scope in place of its name. */
	if (!v8_is_object(ret->data) || !v8_is_object(words[layout->shared_scope]) ||
	    v8_is_string(heap, words[layout->shared_scope]))
		return true;

	ret->script = words[layout->shared_script];
	uint16_t type = v8_object(heap, &ret->script, script, ARRAY_LENGTH(script));
	if (type != layout->script_type && layout->version < V8_VERSION(12, 0)) {
		ret->script = script[DEBUG_INFO_SCRIPT];
		type = v8_object(heap, &ret->script, script, ARRAY_LENGTH(script));
	}
	if (type != layout->script_type ||
	    !read_scope(heap, words[layout->shared_scope], &ret->scope))
		return false;
	ret->script_name = script[V8_SCRIPT_NAME];
	ret->of_script = v8_script_fingerprint(script, hash_of(heap, script[V8_SCRIPT_SOURCE]),
	                                       hash_of(heap, ret->script_name));
	ret->fingerprint =
		v8_fingerprint(ret->of_script, &ret->scope, hash_of(heap, ret->scope.name),
	                       hash_of(heap, ret->scope.inferred_name));
	return true;
}

bool v8_function_of_closure(struct v8_heap *heap, uint64_t closure, struct v8_function *ret)
{
	const struct v8_layout *layout = &heap->layout;
	__u64 words[5];

	return v8_is_function_type(layout, v8_object(heap, &closure, words, ARRAY_LENGTH(words))) &&
	       v8_function_read(heap, words[layout->function_shared], ret);
}

bool v8_function_has_bytecode(struct v8_heap *heap, const struct v8_function *function,
                              uint64_t bytecode)
{
	uint64_t words[3];

	if (!v8_is_object(bytecode) || !function->fingerprint)
		return false;
	/* `data` may be baseline code or an interpreter entry copy; both point at the bytecode. */
	return function->data == bytecode ||
	       (v8_read(heap, function->data - 1, words, sizeof(words)) &&
	        (words[1] == bytecode || words[2] == bytecode));
}

static bool append_if_string(struct v8_heap *heap, uint64_t object, size_t limit,
                             struct buffer *out)
{
	uint16_t type = v8_is_object(object) ? v8_type(heap, object) : 0;

	if (type == V8_NO_TYPE)
		return false;
	return !v8_is_string(heap, object) || v8_append_string(heap, object, limit, out);
}

bool v8_function_script_name(struct v8_heap *heap, const struct v8_function *function,
                             struct buffer *ret)
{
	if (!append_if_string(heap, function->script_name, PATH_MAX, ret))
		return false;
	/* The rest of such a URL is the program's source. */
	if (!strncasecmp(buffer_text(ret), DATA_SCHEME, strlen(DATA_SCHEME)))
		ret->size = strlen(DATA_SCHEME);
	return true;
}

const char *v8_short_script(const char *script)
{
	return text_starts_with(script, "node:") ? script : text_basename(script);
}

static bool describe(struct v8_heap *heap, const struct v8_function *function, struct buffer *out)
{
	AUTO_BUFFER struct buffer name = {0};
	AUTO_BUFFER struct buffer file = {0};
	__u64 script[V8_SCRIPT_WORDS];
	uint32_t line;

	if (!v8_read(heap, function->script - 1, script, sizeof(script)) ||
	    !append_if_string(heap, function->scope.name, EMBER_MAX_NAME, &name) ||
	    (!name.size &&
	     !append_if_string(heap, function->scope.inferred_name, EMBER_MAX_NAME, &name)) ||
	    !v8_function_script_name(heap, function, &file) ||
	    !v8_line_at(heap, script[V8_SCRIPT_SOURCE], function->of_script, function->scope.start,
	                &line))
		return false;

	AUTO_FREE char *text =
		format_text("%s (%s:%d)", name.size ? buffer_text(&name) : "(anonymous)",
	                    file.size ? v8_short_script(buffer_text(&file)) : "eval",
	                    (int32_t)(line + v8_integer(script[V8_SCRIPT_FIRST_LINE])));
	buffer_append(out, text, strlen(text) + 1);
	buffer_append(out, buffer_text(&file), file.size + 1);
	return true;
}

bool v8_function_append(struct v8_heap *heap, const struct v8_function *function,
                        struct buffer *out)
{
	struct memo_key key = {{MEMO_FUNCTION, function->shared, function->fingerprint}};
	struct cursor known = memo_find(heap->memo, key);
	struct v8_function again;
	size_t start = out->size;

	if (known.left) {
		buffer_append(out, known.at, known.left);
		return true;
	}
	/* The garbage collector may have run meanwhile. */
	if (!describe(heap, function, out) || !v8_function_read(heap, function->shared, &again) ||
	    again.fingerprint != function->fingerprint || again.script != function->script ||
	    again.script_name != function->script_name ||
	    again.scope.name != function->scope.name ||
	    again.scope.inferred_name != function->scope.inferred_name)
		return false;
	memo_keep(heap->memo, key, out->data + start, out->size - start);
	return true;
}

void v8_append_frame(struct buffer *out, const char *name)
{
	buffer_append(out, name, strlen(name) + 1);
	buffer_append(out, "", 1);
}

void v8_append_builtin(struct v8_heap *heap, uint64_t shared, struct buffer *out)
{
	__u64 words[V8_SHARED_WORDS];
	size_t start = out->size;

	if (v8_object(heap, &shared, words, ARRAY_LENGTH(words)) != heap->layout.shared_type ||
	    !append_if_string(heap, words[heap->layout.shared_scope], start + EMBER_MAX_NAME, out))
		out->size = start;
	v8_append_frame(out, out->size > start ? " (built-in)" : "(built-in)");
}
