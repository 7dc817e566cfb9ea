/* The reader of HotSpot, on a JVM that is made up, so that its memory changes when a test says. */
#include "base/clock.h"
#include "made_jvm.h"
#include "runtime/hotspot/jvm.h"
#include "unit.h"

#define STACK 0x7000
#define FRAME_POINTER (STACK + 96)

static struct buffer excerpt;
static uint8_t *memory;
static struct code_map *map;
static uint64_t stack[16];
static struct unwind_rule rule;

static struct code_map *attach(void)
{
	return hotspot_reader_create(
		(struct process_memory){cursor_over(excerpt.data, excerpt.size)}, made_jvm_symbol,
		NULL);
}

static void start(void)
{
	memory = made_jvm(&excerpt);
	map = attach();
	ck_assert_ptr_nonnull(map);
}

static void finish(void)
{
	hotspot_reader.detach(map);
	buffer_deinit(&excerpt);
	excerpt = (struct buffer){0};
}

/* The frames from the innermost, as "name:line " or "gap ". Sets `rule`. */
static const char *frames_at(size_t offset, bool is_interrupted, int64_t time)
{
	static struct code_description description;
	static char text[512];
	struct user_state state = {.stack_start = {STACK}, (uint8_t *)stack, sizeof(stack)};
	struct walk_frame frame = {
		{MADE_JVM + offset - !is_interrupted}, STACK, FRAME_POINTER, is_interrupted};
	struct frame_query query = {&state, &frame, time};
	uint64_t number;
	FILE *out = fmemopen(text, sizeof(text), "w");

	hotspot_reader.update(map, &(struct code_map_inputs){0});
	if (!hotspot_reader.find_frame(map, &query, &number))
		hotspot_reader.read_frame(map, &query);
	ck_assert(hotspot_reader.find_frame(map, &query, &number));
	for (unsigned depth = 0; hotspot_reader.describe_frame(map, number, depth, &description);
	     depth++)
		if (description.gap)
			fprintf(out, "%s ", gap_name(description.gap));
		else
			fprintf(out, "%s:%u ", description.name, description.line);
	fclose(out);
	rule = description.rule;
	return text;
}

static const char *caller_at(int64_t time)
{
	return frames_at(MADE_RETURN, false, time);
}

static const char *interpreted_at(size_t bytecode, int64_t time)
{
	const struct hotspot_layout *layout = &((struct jvm *)map)->layout;

	stack[(FRAME_POINTER + FRAME_METHOD - STACK) / 8] = MADE_JVM + MADE_TOTAL;
	stack[(FRAME_POINTER + frame_bytecode_offset(layout) - STACK) / 8] =
		MADE_JVM + MADE_BYTECODES + bytecode;
	return frames_at(MADE_INTERPRETER, false, time);
}

START_TEST(a_return_address_gives_its_inlined_methods_and_its_frame_size)
{
	start();
	ck_assert_str_eq(caller_at(monotonic_now()), "app.Cart.price:21 app.Cart.total:10 ");
	ck_assert_int_eq(rule.cfa_offset, MADE_FRAME_SIZE);
	frames_at(MADE_RETURN - 8, false, monotonic_now());
	ck_assert_int_eq(rule.kind, UNWIND_UNMAPPED);
	finish();
}
END_TEST

START_TEST(each_instruction_has_the_rule_for_the_stack_as_it_is_there)
{
	static const struct {
		int offset, size;
		bool has_saved_fp;
	} steps[] = {
#if defined(__x86_64__)
		{0, 8},
		{1, 16, true},
		{5, 48, true},
		{6, 56, true},
		{8, 48, true},
		{16, 48, true},
		{20, 16, true},
		{21, 8},
#else
		{0, 0},
		{4, 48},
		{8, 48, true},
		{16, 48, true},
		{20, 48},
		{24, 0},
#endif
	};

	start();
	for (size_t i = 0; i < ARRAY_LENGTH(steps); i++) {
		frames_at(MADE_CODE + steps[i].offset, true, monotonic_now());
		ck_assert_int_eq(rule.cfa_offset, steps[i].size);
		ck_assert_int_eq(!!(rule.saved & 1 << SLOT_FP), steps[i].has_saved_fp);
	}
	finish();
}
END_TEST

START_TEST(a_deoptimised_frame_is_named_by_its_original_address)
{
	start();
	stack[1] = MADE_JVM + MADE_RETURN;
	ck_assert_str_eq(frames_at(MADE_CODE + 64, false, monotonic_now()),
	                 "app.Cart.price:21 app.Cart.total:10 ");
	finish();
}
END_TEST

START_TEST(code_that_took_the_place_of_what_was_sampled_gives_no_name)
{
	start();
	caller_at(monotonic_now());
	int64_t sampled_at = monotonic_now();
	memory[MADE_COMPILE_ID]++;
	ck_assert_str_eq(caller_at(sampled_at), "jit_code_gone ");
	ck_assert_str_eq(caller_at(monotonic_now()), "app.Cart.price:21 app.Cart.total:10 ");
	memory[MADE_BLOCK + 4] = false;
	ck_assert_str_eq(caller_at(monotonic_now()), "jit_code_gone ");
	ck_assert_int_eq(rule.kind, UNWIND_GONE);
	finish();
}
END_TEST

START_TEST(an_interpreted_frame_needs_a_bytecode_of_its_method)
{
	start();
	ck_assert_str_eq(interpreted_at(3, monotonic_now()), "app.Cart.total:10 ");
	ck_assert_str_eq(interpreted_at(6, monotonic_now()), "app.Cart.total:11 ");
	ck_assert_str_eq(interpreted_at(9, monotonic_now()), "interpreted_code_gone ");
	finish();
}
END_TEST

/* The class still looks whole when the unloading is noticed, and is replaced only afterwards. */
START_TEST(a_class_that_took_the_place_of_an_unloaded_one_is_not_taken_for_it)
{
	start();
	interpreted_at(0, monotonic_now());
	int64_t sampled_at = monotonic_now();
	memory[MADE_UNLOADED_CLASSES]++;
	ck_assert_str_eq(interpreted_at(0, sampled_at), "app.Cart.total:10 ");
	memory[MADE_CLASS_NAME + 4] = 'D';
	interpreted_at(0, monotonic_now());
	ck_assert_str_eq(interpreted_at(0, monotonic_now()), "app.Dart.total:10 ");
	ck_assert_str_eq(interpreted_at(0, sampled_at), "interpreted_code_gone ");
	finish();
}
END_TEST

START_TEST(an_unknown_version_is_refused)
{
	start();
	memory[MADE_VERSION] = NEWEST_JDK + 1;
	ck_assert_ptr_null(attach());
	finish();
}
END_TEST

START_TEST(a_threads_name_counts_only_if_it_agrees_with_the_kernels)
{
	static const char *const names[][2] = {{"a-name-of-more-", MADE_THREAD_NAME},
	                                       {"a-name-..-bytes", MADE_THREAD_NAME},
	                                       {"a-name-of-less-", NULL}};

	start();
	struct jvm *jvm = (struct jvm *)map;
	for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
		struct raw_sample sample = {monotonic_now(), .tid = 1};
		const char *name;
		stpcpy(sample.thread, names[i][0]);
		ck_assert(!java_thread_find(&jvm->threads, &sample, &name));
		java_thread_read(&jvm->vm, &jvm->layout, &jvm->threads, &sample, MADE_THREAD_ID,
		                 sample.time);
		ck_assert(java_thread_find(&jvm->threads, &sample, &name));
		ck_assert_pstr_eq(name, names[i][1]);
	}
	finish();
}
END_TEST

START_TEST(generated_classes_have_the_same_name_in_every_run)
{
	static const char *const names[][2] = {
		{"app/Cart$$Lambda$14+0x0000000800c01234", "app.Cart$$Lambda"},
		{"app/Cart$$Lambda+0x00007f3a2c000400", "app.Cart$$Lambda"},
		{"java/lang/invoke/LambdaForm$MH+0x800000001", "java.lang.invoke.LambdaForm$MH"},
		{"jdk/proxy2/$Proxy31", "jdk.proxy.$Proxy"},
		{"sun/reflect/GeneratedMethodAccessor7", "sun.reflect.GeneratedMethodAccessor"},
		{"app/Cart$$EnhancerBySpringCGLIB$$1a2b3c", "app.Cart$$EnhancerBySpringCGLIB"},
		{"app/Cart$ProxyFactory$1", "app.Cart$ProxyFactory$1"},
		{"[[J", "long[][]"},
		{"[Ljava/lang/String;", "java.lang.String[]"},
	};
	char name[JAVA_NAME_SIZE];

	for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
		java_class_name(names[i][0], name);
		ck_assert_str_eq(name, names[i][1]);
	}
}
END_TEST

UNIT_SUITE("hotspot", a_return_address_gives_its_inlined_methods_and_its_frame_size,
           each_instruction_has_the_rule_for_the_stack_as_it_is_there,
           a_deoptimised_frame_is_named_by_its_original_address,
           code_that_took_the_place_of_what_was_sampled_gives_no_name,
           an_interpreted_frame_needs_a_bytecode_of_its_method,
           a_class_that_took_the_place_of_an_unloaded_one_is_not_taken_for_it,
           an_unknown_version_is_refused, a_threads_name_counts_only_if_it_agrees_with_the_kernels,
           generated_classes_have_the_same_name_in_every_run)
