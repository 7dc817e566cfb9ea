/*
 * Node.js, and V8 wherever else it writes a map. Its frames are on the native stack, but the
 * objects that they point at move, so BPF notes each frame's function at the sample.
 */
#include <ctype.h>

#include "base/text.h"
#include "runtime/advice.h"
#include "runtime/node/v8_frames.h"
#include "runtime/node/v8_function.h"
#include "runtime/node/v8_version.h"
#include "unwind/machine.h"

static uint32_t advise(const struct launch *launch, bool has_map)
{
	AUTO_BUFFER struct buffer buffer = {0};

	launch_add_words(launch, "NODE_OPTIONS", &buffer);
	launch_add_words(launch, NULL, &buffer);
	char *words = buffer_text(&buffer);
	for (char *at = words; (at = strchr(at, '_'));)
		*at = '-';

	bool asks_for_map = strstr(words, " --perf-basic-prof") || strstr(words, " --perf-prof");
	/* Setting process.title overwrites the arguments, and then nothing can be told. */
	if (has_map && !asks_for_map)
		return 0;
	return (asks_for_map ? 0 : ADVICE_NODE_MAP) |
	       (strstr(words, " --interpreted-frames-native-stack") ? 0 : ADVICE_NODE_INTERPRETED);
}

/* Where a trailing ":123" begins, or `end` if there is none. */
static const char *before_number(const char *start, const char *end)
{
	const char *at = end;

	while (at > start && isdigit((unsigned char)at[-1]))
		at--;
	return at < end && at > start && at[-1] == ':' ? at - 1 : end;
}

/* Both a function's name ("get size") and a path may hold spaces. */
static const char *find_script(const char *text)
{
	static const char *const openings[] = {" file://", " node:", " /"};

	for (size_t i = 0; i < ARRAY_LENGTH(openings); i++) {
		const char *at = strstr(text, openings[i]);
		if (at)
			return at;
	}
	return strrchr(text, ' ');
}

/* "*work /srv/app.js:10:14" becomes "work (app.js:10)", whatever its tier. */
static void describe_function(const char *text, struct code_description *description)
{
	if (*text && strchr("~^+*", *text))
		text += 1 + (text[1] == '\'');
	const char *script = find_script(text);
	if (!script) {
		snprintf(description->name, sizeof(description->name), "%s",
		         *text ? text : "(anonymous)");
		return;
	}

	int name_length = script++ - text;
	const char *end = script + strlen(script);
	const char *column = before_number(script, end);
	const char *line = before_number(script, column);
	/* Node.js 18 writes no column, so a lone number is the line. */
	if (line == column)
		column = end;
	snprintf(description->file, sizeof(description->file), "%.*s", (int)(line - script),
	         script);
	const char *shown = v8_short_script(script);
	snprintf(description->name, sizeof(description->name), "%.*s%s (%.*s)", name_length, text,
	         name_length ? "" : "(anonymous)", (int)(column - shown), shown);
}

/* Bytecode handlers, inline caches and call helpers: none has a JavaScript frame. */
static bool is_stub(const char *builtin)
{
	return text_ends_with(builtin, "Handler") || text_ends_with(builtin, "_Baseline") ||
	       strstr(builtin, "IC") || strstr(builtin, "_ReceiverIs");
}

static bool describe(const struct generated_code *code, struct code_description *description)
{
	static const char *const prefixes[] = {
		"JS:", "LazyCompile:", "Function:", "Eval:", "Script:", "InterpretedFunction:"};

	for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++) {
		if (text_starts_with(code->name, prefixes[i])) {
			describe_function(code->name + strlen(prefixes[i]), description);
			return true;
		}
	}
	if (text_starts_with(code->name, "BytecodeHandler:") ||
	    (text_starts_with(code->name, "Builtin:") && is_stub(code->name)))
		description->role = ROLE_STUB;
	return description->role || text_starts_with(code->name, "RegExp:");
}

/* V8's built-in code is linked into the program, but is generated code all the same. */
static enum code_role classify(const char *function, struct unwind_rule *rule)
{
	if (!text_starts_with(function, "Builtins_"))
		return ROLE_PLAIN;
	*rule = (struct unwind_rule){UNWIND_JIT};
	if (text_equal(function, "Builtins_InterpreterEntryTrampoline"))
		return ROLE_INTERPRETER;
	return is_stub(function) ? ROLE_STUB : ROLE_ENGINE;
}

/* 0 outside the sample's copy of the stack. */
static uint64_t stack_word(const struct user_state *state, uint64_t address)
{
	uint64_t word;

	return stack_read(state, address, &word) ? word : 0;
}

/* While the frame pointer is still that of a JavaScript function, the stub has no frame. */
static uint64_t frameless_return(const struct user_state *state)
{
	if (stack_word(state, state->registers[REGISTER_FP] - V8_FRAME_CONTEXT) <=
	    V8_HIGHEST_MARKER)
		return 0;
#if defined(__x86_64__)
	return stack_word(state, state->registers[REGISTER_SP]);
#else
	return state->registers[REGISTER_LR];
#endif
}

#define HEAP_PAGE_BITS 18
#define INTERNAL(name) "_ZN2v88internal" name

/*
 * V8 notes each buffer that it hands out for small objects, so that it can give unused pages back.
 * Large objects are allocated one by one. The symbols differ between versions.
 */
static const struct heap_function heap_functions[] = {
	/* Before V8 12 that call is inlined for young objects, but each buffer is a whole page. */
	{INTERNAL("8NewSpace26UpdateLinearAllocationAreaEm"), {HEAP_PAGE_BITS}},
	{INTERNAL("17SemiSpaceNewSpace26UpdateLinearAllocationAreaEm"), {HEAP_PAGE_BITS}},
	{INTERNAL("9SemiSpace27AddRangeToActiveSystemPagesEmm"), {3, .start = 2}, true},
	{INTERNAL("10PagedSpace27AddRangeToActiveSystemPagesEPNS0_4PageEmm"), {4, .start = 3}},
	{INTERNAL("14PagedSpaceBase27AddRangeToActiveSystemPagesEPNS0_4PageEmm"), {4, .start = 3}},
	{INTERNAL("14PagedSpaceBase27AddRangeToActiveSystemPagesEPNS0_12PageMetadataEmm"),
         {4, .start = 3}},
	{INTERNAL("14PagedSpaceBase27AddRangeToActiveSystemPagesEPNS0_10NormalPageEmm"),
         {4, .start = 3}},
	{INTERNAL("19NewLargeObjectSpace11AllocateRawEi"), {2}},
	{INTERNAL("19NewLargeObjectSpace11AllocateRawEPNS0_9LocalHeapEi"), {3}},
	{INTERNAL("19NewLargeObjectSpace11AllocateRawEPNS0_9LocalHeapEiNS0_14AllocationHintE"),
         {3}},
	{INTERNAL("19OldLargeObjectSpace11AllocateRawEi"), {2}},
	{INTERNAL("19OldLargeObjectSpace11AllocateRawEPNS0_9LocalHeapEi"), {3}},
	{INTERNAL("19OldLargeObjectSpace11AllocateRawEPNS0_9LocalHeapEiNS0_14AllocationHintE"),
         {3}},
	/* The bytes of buffers and typed arrays lie outside the heap. */
	{"_ZN4node24NodeArrayBufferAllocator8AllocateEm", {2}},
	{"_ZN4node24NodeArrayBufferAllocator21AllocateUninitializedEm", {2}},
	{0},
};

static const char *const moving_functions[] = {
	"::Scavenger::", "ScavengeVisitor::", "::ScavengerCollector::JobTask::", "::Evacuat", NULL};

const struct runtime node_runtime = {
	"JavaScript",
	.files = "node nodejs libnode.so*",
	.loops = "Builtin[s:]*InterpreterEntryTrampoline",
	.gap = GAP_RUNTIME_UNREAD,
	.frames_fix = "A few such samples are normal: their frames could not be read.",
	.map_fix = "Start node with --perf-basic-prof, not "
		   "--perf-basic-prof-only-functions.",
	.heap_functions = heap_functions,
	.moving_functions = moving_functions,
	.module = "[javascript]",
	.identify = v8_identify,
	.read_slots = v8_read_slots,
	.summarise = v8_summarise,
	.name_frame = v8_name_frame,
	.advise = advise,
	.fallback_advice = ADVICE_NODE_MAP | ADVICE_NODE_INTERPRETED,
	.describe = describe,
	.classify = classify,
	.frameless_return = frameless_return,
	.embeds_code = true,
};
