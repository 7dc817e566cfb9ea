/*
 * The HotSpot JVM. Its frames are all in the copy of the stack, and the JVM's own tables describe
 * its structures, so it is read from outside and needs no BPF.
 */
#include "runtime/hotspot/hotspot.h"

#include "base/text.h"
#include "runtime/advice.h"
#include "runtime/hotspot/hotspot_attach.h"
#include "runtime/hotspot/reader.h"

void hotspot_add_options(const struct launch *launch, struct buffer *words)
{
	launch_add_words(launch, "JAVA_TOOL_OPTIONS", words);
	launch_add_words(launch, "JDK_JAVA_OPTIONS", words);
	launch_add_words(launch, NULL, words);
	launch_add_words(launch, "_JAVA_OPTIONS", words);
}

bool hotspot_flag_is_on(const char *words, const char *flag)
{
	bool is_on = false;

	for (const char *at = words; (at = strstr(at, " -XX:")); at++) {
		const char *sign = at + strlen(" -XX:");
		if (*sign && text_starts_with(sign + 1, flag))
			is_on = *sign == '+';
	}
	return is_on;
}

bool hotspot_has_hidden_options(const char *words)
{
	return strstr(words, " @") || strstr(words, " -XX:Flags=") ||
	       strstr(words, " -XX:VMOptionsFile=");
}

/* Only for a JVM that the reader has refused. */
static uint32_t advise(const struct launch *launch, bool has_map)
{
	AUTO_BUFFER struct buffer buffer = {0};

	hotspot_add_options(launch, &buffer);
	const char *words = buffer_text(&buffer);
	bool may_keep_frame_pointer = hotspot_flag_is_on(words, "PreserveFramePointer") ||
	                              hotspot_has_hidden_options(words);
	return PROCESS_WRITES_MAP_IF_ASKED |
	       (may_keep_frame_pointer ? 0 : ADVICE_JVM_FRAME_POINTER) |
	       (has_map ? 0 : ADVICE_JVM_VERSION | ADVICE_JVM_MAP);
}

/* As perf's JVMTI agent writes it: "Lapp/Cart;total(ILjava/lang/String;)J". */
static bool describe_descriptor(const char *text, struct code_description *description)
{
	size_t class_end = strcspn(text, "; (");
	size_t method_end = strcspn(text, " (");

	if (text[0] != 'L' || text[class_end] != ';' || text[method_end] != '(')
		return false;
	snprintf(description->name, sizeof(description->name), "%.*s", (int)method_end - 1,
	         text + 1);
	for (char *at = description->name; (at = strpbrk(at, "/;"));)
		*at = '.';
	return true;
}

/* "long app.Cart.total(int, java.lang.String)" becomes "app.Cart.total". */
static bool describe(const struct generated_code *code, struct code_description *description)
{
	const char *method = code->name + strcspn(code->name, " (");

	description->is_interpreter = text_equal(code->name, "Interpreter");
	if (description->is_interpreter || describe_descriptor(code->name, description))
		return true;
	if (*method++ != ' ' || !text_ends_with(method, ")"))
		return false;
	size_t length = strcspn(method, " (");
	if (method[length] != '(' || !memchr(method, '.', length))
		return false;
	snprintf(description->name, sizeof(description->name), "%.*s", (int)length, method);
	return true;
}

/*
 * Flight Recorder's hooks, which are called whether or not it runs: when a thread takes a new
 * buffer to allocate from, and for an object that does not go into one.
 */
#define IN_NEW_BUFFER(name)                                      \
	{                                                        \
		"_ZN11AllocTracer" name,                         \
		{                                                \
			.bytes = 3, .object_bytes = 4, .type = 1 \
		}                                                \
	}
#define OUTSIDE_BUFFER(name)                                     \
	{                                                        \
		"_ZN11AllocTracer" name,                         \
		{                                                \
			.bytes = 3, .object_bytes = 3, .type = 1 \
		}                                                \
	}

static const struct heap_function heap_functions[] = {
	IN_NEW_BUFFER("27send_allocation_in_new_tlabEP5KlassPP12HeapWordImplmmP10JavaThread"),
	IN_NEW_BUFFER("27send_allocation_in_new_tlabEP5KlassPP12HeapWordImplmmP6Thread"),
	IN_NEW_BUFFER("27send_allocation_in_new_tlabEP5KlassP8HeapWordmmP6Thread"),
	IN_NEW_BUFFER("33send_allocation_in_new_tlab_eventE11KlassHandleP8HeapWordmmP6Thread"),
	OUTSIDE_BUFFER("28send_allocation_outside_tlabEP5KlassPP12HeapWordImplmP10JavaThread"),
	OUTSIDE_BUFFER("28send_allocation_outside_tlabEP5KlassPP12HeapWordImplmP6Thread"),
	OUTSIDE_BUFFER("28send_allocation_outside_tlabEP5KlassP8HeapWordmP6Thread"),
	OUTSIDE_BUFFER("34send_allocation_outside_tlab_eventE11KlassHandleP8HeapWordmP6Thread"),
	{0},
};

const struct runtime hotspot_runtime = {
	"Java",
	.files = "libjvm.so",
	.frames_fix = "The JVM compiles a method once it is hot: let it warm up, and leave "
		      "out -Xint.",
	.map_fix = "Have the map written again: use emberctl capture --jvm-perfmap, or set "
		   "jvm_perfmap_interval under [runtimes] in the config.",
	.frame_pointer_fix = "Start java with -XX:+PreserveFramePointer.",
	.heap_functions = heap_functions,
	.module = "[java]",
	.reader = &hotspot_reader,
	.advise = advise,
	.describe = describe,
	.rewrites_map = true,
	.ask_for_map = hotspot_ask_for_map,
	.process_name = "JVM",
};
