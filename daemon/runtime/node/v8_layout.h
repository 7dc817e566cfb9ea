/*
 * Where V8 keeps what a profiler needs, in the builds that Node.js makes: 64 bits, with neither
 * pointer compression nor the sandbox. This compiles for BPF and for the collector.
 */
#pragma once

#include "sample/bpf/shared.h"

#define V8_VERSION(major, minor) ((major)*100 + (minor))

/* Slots of a frame, as bytes below its frame pointer. */
#define V8_FRAME_CONTEXT 8 /* A frame that is not a function's has a small number there. */
#define V8_FRAME_FUNCTION 16 /* In Wasm, the instance. */
#define V8_FRAME_BYTECODE 32 /* Only before the function is optimised. */
#define V8_HIGHEST_MARKER 255

/* These are the same in every version, in bytes. */
#define V8_MAP_TYPE 12
#define V8_STRING_HASH 8 /* The length follows it. */

enum v8_script_word {
	V8_SCRIPT_SOURCE = 1,
	V8_SCRIPT_NAME = 2, /* Not a string if eval or Function made the script. */
	V8_SCRIPT_FIRST_LINE = 3,
	V8_SCRIPT_ID = 8, /* Rises with each script of a thread. */
	V8_SCRIPT_WORDS
};

/* A SharedFunctionInfo is what all closures of one function in the source have in common. */
#define V8_SHARED_WORDS 8
#define V8_SHARED_DATA 1 /* The bytecode, or the baseline code. */
#define V8_SCOPE_HEAD_WORDS 6
#define V8_SCOPE_TAIL_WORDS 5

struct v8_layout {
	__u16 version; /* 0 for an unknown version. */

	/* Instance types. */
	__u16 first_function_type, function_types;
	__u16 shared_type, scope_type, script_type, code_type;
	__u16 wasm_module_type, wasm_instance_type;

	/* In words. */
	__u8 function_shared;
	__u8 shared_scope, shared_script;

	/* In bytes. */
	__u8 code_deoptimisation, code_positions, code_flags, code_size;
	__u8 wasm_code_size, wasm_code_index;

	__u8 baseline_kind, regexp_kind; /* Maglev's and TurboFan's kinds follow baseline's. */
	/* Indexes in the deoptimisation data. The inlining positions follow the function. */
	__u8 deoptimisation_literals, deoptimisation_shared;
};

/* clang-format off */
SHARED_FUNCTION struct v8_layout v8_layout_of(__u32 version)
{
	switch (version) {
	case V8_VERSION(10, 2): /* Node.js 18 */
		return (struct v8_layout){version, 2065, 16, 257, 256, 170, 240, 2144, 0,
		                          3, 2, 4, 16, 24, 48, 40, 32, 48, 11, 3, 2, 6};
	case V8_VERSION(11, 3): /* 20 */
		return (struct v8_layout){version, 2066, 16, 262, 261, 167, 245, 2156, 0,
		                          3, 2, 4, 16, 24, 48, 56, 24, 44, 11, 3, 2, 6};
	case V8_VERSION(12, 4): /* 22 */
		return (struct v8_layout){version, 2066, 17, 274, 272, 167, 206, 2158, 2156,
		                          4, 2, 4, 8, 16, 48, 52, 24, 44, 10, 3, 2, 6};
	case V8_VERSION(13, 6): /* 24 */
		return (struct v8_layout){version, 2065, 17, 282, 280, 167, 187, 2163, 2160,
		                          4, 3, 5, 8, 16, 52, 56, 32, 56, 10, 3, 3, 7};
	case V8_VERSION(14, 6): /* 26 */
		return (struct v8_layout){version, 2066, 17, 288, 286, 166, 186, 2155, 2152,
		                          4, 3, 5, 8, 16, 52, 56, 32, 56, 11, 4, 3, 7};
	default:
		return (struct v8_layout){0};
	}
}
/* clang-format on */

/* A pointer to an object is its address plus 1. Anything even is a small integer. */
SHARED_FUNCTION bool v8_is_object(__u64 word)
{
	return (word & 7) == 1 && word >> 16 && !(word >> 48);
}

SHARED_FUNCTION __s32 v8_integer(__u64 word)
{
	return word >> 32;
}

/* The garbage collector leaves a moved object's new address in place of its map. */
SHARED_FUNCTION bool v8_has_moved(__u64 map)
{
	return v8_is_object(map + 1);
}

SHARED_FUNCTION bool v8_is_function_type(const struct v8_layout *layout, __u16 type)
{
	return (__u16)(type - layout->first_function_type) < layout->function_types;
}

/*
 * A ScopeInfo has a fixed head, two lists of the function's variables, and a tail of optional
 * words. Those hold the name, the name that was inferred, and before V8 13 the place in the script.
 */
#define V8_SCOPE_SAVED_CLASS (1 << 10)
#define V8_SCOPE_NAME (3 << 12)
#define V8_SCOPE_INFERRED_NAME (1 << 14)
#define V8_MOST_LISTED_NAMES 74

SHARED_FUNCTION bool v8_scope_has_long_head(const struct v8_layout *layout)
{
	return layout->version >= V8_VERSION(13, 0);
}

SHARED_FUNCTION __u32 v8_scope_flags(const struct v8_layout *layout, const __u64 *head)
{
	return v8_scope_has_long_head(layout) ? head[1] : head[1] >> 32;
}

/* In bytes. */
SHARED_FUNCTION __u64 v8_scope_tail(const struct v8_layout *layout, const __u64 *head)
{
	__u32 flags = v8_scope_flags(layout, head);
	__u64 variables = (__u32)v8_integer(head[3]);
	__u64 words = variables + (variables > V8_MOST_LISTED_NAMES ? 1 : variables);

	/* A module also counts its exports there. */
	if (v8_scope_has_long_head(layout))
		words += 6 + ((flags & 15) == 5);
	else
		words += 4 + ((flags & 15) == 3 && layout->version >= V8_VERSION(12, 0));
	return 8 * (words + !!(flags & V8_SCOPE_SAVED_CLASS));
}

struct v8_scope {
	__u64 name, inferred_name; /* Strings, or anything else for none. */
	__s32 start, end; /* In the script. */
};

SHARED_FUNCTION void v8_scope_parse(const struct v8_layout *layout, const __u64 *head,
                                    const __u64 *tail, struct v8_scope *ret)
{
	__u32 flags = v8_scope_flags(layout, head);

	ret->name = flags & V8_SCOPE_NAME ? tail[0] : 0;
	tail += flags & V8_SCOPE_NAME ? 2 : 0;
	ret->inferred_name = flags & V8_SCOPE_INFERRED_NAME ? tail[0] : 0;
	tail += flags & V8_SCOPE_INFERRED_NAME ? 1 : 0;
	if (v8_scope_has_long_head(layout))
		tail = head + 4;
	ret->start = v8_integer(tail[0]);
	ret->end = v8_integer(tail[1]);
}

/*
 * Fingerprints include no address, since objects move. A dead function stays readable for a while,
 * but its strings may have been replaced, so each string's hash and length are mixed in.
 */
SHARED_FUNCTION __u64 v8_script_fingerprint(const __u64 *script, __u64 source_hash, __u64 name_hash)
{
	return mix(mix(mix(0, script[V8_SCRIPT_ID]), source_hash), name_hash);
}

/* Never 0. */
SHARED_FUNCTION __u32 v8_fingerprint(__u64 of_script, const struct v8_scope *scope, __u64 name_hash,
                                     __u64 inferred_hash)
{
	return mix(mix(mix(mix(of_script, scope->start), scope->end), name_hash), inferred_hash) |
	       1;
}

/*
 * Tells code from later code at its address, by the four bytes that end at the sampled address.
 * More bytes would often include a pointer that the garbage collector rewrites. Never 0.
 */
#define V8_CODE_MARK 3

SHARED_FUNCTION __u32 v8_code_fingerprint(__u32 bytes)
{
	return mix(1, bytes) >> 34 | 1;
}
