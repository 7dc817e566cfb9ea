/* The reader of HotSpot, on a fake JVM, so that its memory changes when a test says. */
#include "base/clock.h"
#include "collector/stack_table.h"
#include "fake_jvm.h"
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
		(struct process_memory){cursor_over(excerpt.data, excerpt.size)}, fake_jvm_symbol,
		NULL);
}

static void start(void)
{
	memory = fake_jvm(&excerpt);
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
		{FAKE_JVM + offset - !is_interrupted}, STACK, FRAME_POINTER, is_interrupted};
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
	return frames_at(FAKE_RETURN, false, time);
}

static const char *interpreted_at(size_t bytecode, int64_t time)
{
	const struct hotspot_layout *layout = &((struct jvm *)map)->layout;

	stack[(FRAME_POINTER + FRAME_METHOD - STACK) / 8] = FAKE_JVM + FAKE_TOTAL;
	stack[(FRAME_POINTER + frame_bytecode_offset(layout) - STACK) / 8] =
		FAKE_JVM + FAKE_BYTECODES + bytecode;
	return frames_at(FAKE_INTERPRETER, false, time);
}

START_TEST(a_return_address_gives_its_inlined_methods_and_its_frame_size)
{
	start();
	ck_assert_str_eq(caller_at(monotonic_now()), "app.Cart.price:21 app.Cart.total:10 ");
	ck_assert_int_eq(rule.cfa_offset, FAKE_FRAME_SIZE);
	frames_at(FAKE_RETURN - 8, false, monotonic_now());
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
		frames_at(FAKE_CODE + steps[i].offset, true, monotonic_now());
		ck_assert_int_eq(rule.cfa_offset, steps[i].size);
		ck_assert_int_eq(!!(rule.saved & 1 << SLOT_FP), steps[i].has_saved_fp);
	}
	finish();
}
END_TEST

START_TEST(a_deoptimised_frame_is_named_by_its_original_address)
{
	start();
	stack[1] = FAKE_JVM + FAKE_RETURN;
	ck_assert_str_eq(frames_at(FAKE_CODE + 64, false, monotonic_now()),
	                 "app.Cart.price:21 app.Cart.total:10 ");
	finish();
}
END_TEST

START_TEST(code_that_took_the_place_of_what_was_sampled_gives_no_name)
{
	start();
	caller_at(monotonic_now());
	int64_t sampled_at = monotonic_now();
	memory[FAKE_COMPILE_ID]++;
	ck_assert_str_eq(caller_at(sampled_at), "jit_code_gone ");
	ck_assert_str_eq(caller_at(monotonic_now()), "app.Cart.price:21 app.Cart.total:10 ");
	memory[FAKE_BLOCK + 4] = false;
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
	memory[FAKE_UNLOADED_CLASSES]++;
	ck_assert_str_eq(interpreted_at(0, sampled_at), "app.Cart.total:10 ");
	memory[FAKE_CLASS_NAME + 4] = 'D';
	interpreted_at(0, monotonic_now());
	ck_assert_str_eq(interpreted_at(0, monotonic_now()), "app.Dart.total:10 ");
	ck_assert_str_eq(interpreted_at(0, sampled_at), "interpreted_code_gone ");
	finish();
}
END_TEST

START_TEST(new_code_is_not_named_after_a_method_that_a_redefinition_freed)
{
	start();
	interpreted_at(0, monotonic_now());
	memory[FAKE_NAME_INDEX]++;
	caller_at(monotonic_now());
	ck_assert_str_eq(caller_at(monotonic_now()), "app.Cart.price:21 app.Cart.price:10 ");
	finish();
}
END_TEST

START_TEST(a_method_is_read_again_if_a_bytecode_lies_outside_it)
{
	start();
	memory[FAKE_CODE_SIZE] = 2;
	interpreted_at(0, monotonic_now());
	memory[FAKE_CODE_SIZE] = 8;
	memory[FAKE_NAME_INDEX]++;
	ck_assert_str_eq(interpreted_at(6, monotonic_now()), "interpreted_code_gone ");
	ck_assert_str_eq(interpreted_at(6, monotonic_now()), "app.Cart.price:11 ");
	finish();
}
END_TEST

START_TEST(code_that_replaced_seldom_sampled_code_gives_no_name)
{
	start();
	caller_at(monotonic_now() - 3 * SECOND);
	int64_t sampled_at = monotonic_now();
	memory[FAKE_COMPILE_ID]++;
	ck_assert_str_eq(caller_at(sampled_at), "jit_code_gone ");
	finish();
}
END_TEST

static const char *thread_name(uint32_t id, int64_t time)
{
	struct jvm *jvm = (struct jvm *)map;
	struct raw_sample sample = {time, .tid = id, .thread = "a-name-of-more-"};
	const char *name;

	jvm_begin(jvm);
	java_thread_read(&jvm->vm, &jvm->layout, &jvm->threads, &sample, id, time);
	ck_assert(java_thread_find(&jvm->threads, &sample, &name));
	return name;
}

START_TEST(a_thread_does_not_inherit_the_name_of_one_that_had_its_id)
{
	const size_t other = FAKE_JVM_SIZE - 32;
	const uint64_t address = FAKE_JVM + other;

	start();
	ck_assert_pstr_eq(thread_name(FAKE_THREAD_ID, MINUTE), FAKE_THREAD_NAME);
	memcpy(memory + other, memory + FAKE_LISTED_ID - 24, 32);
	memcpy(memory + other + 8, &address, sizeof(address));
	memcpy(memory + FAKE_THREAD_LIST + 16, &address, sizeof(address));
	memory[FAKE_LISTED_ID] = 0;
	memory[FAKE_THREAD_TEXT + strlen(FAKE_THREAD_NAME) - 1] = 'z';
	ck_assert_pstr_eq(thread_name(FAKE_THREAD_ID, 2 * MINUTE), "a-name-of-more-than-15-bytez");
	memory[other + 24] = 0;
	ck_assert_pstr_eq(thread_name(FAKE_THREAD_ID, 3 * MINUTE), NULL);
	finish();
}
END_TEST

START_TEST(a_long_list_of_threads_is_read_once_a_second)
{
	const uint64_t list[] = {32768, 2ULL * FAKE_JVM};

	fake_jvm(&excerpt);
	buffer_append(&excerpt, &(struct excerpt){list[1], 8 * list[0]}, sizeof(struct excerpt));
	for (size_t i = 0; i < list[0]; i++)
		buffer_append(&excerpt, &(uint64_t){FAKE_JVM + FAKE_LISTED_ID - 24}, 8);
	memory = (uint8_t *)excerpt.data + sizeof(struct excerpt);
	memcpy(memory + FAKE_THREAD_LIST, list, sizeof(list));
	map = attach();
	const uint64_t *fetches = &((struct jvm *)map)->vm.fetches;
	thread_name(1000, MINUTE);
	uint64_t before = *fetches;
	for (uint32_t id = 1; id <= 10; id++)
		thread_name(1000 + id, MINUTE + id);
	ck_assert_uint_lt(*fetches - before, 100);
	ck_assert_pstr_eq(thread_name(FAKE_THREAD_ID, MINUTE + SECOND), FAKE_THREAD_NAME);
	finish();
}
END_TEST

static uint64_t identity_to_reject(const char *library, const char *thread)
{
	AUTO_FREE struct mapped_file *file = allocate(sizeof(*file) + strlen(library) + 1, 1);
	struct space space = {.mappings = {&(struct mapping){.file = file}, 1}};
	struct process process = {.space = &space, .exe = "/bin/java"};
	struct raw_sample sample = {.identity = 7};
	struct stack_table stacks;

	stpcpy(file->path, library);
	stpcpy(sample.thread, thread);
	stack_table_init(&stacks);
	uint32_t label_set = stack_table_labels(&stacks, &sample, &process, 0);
	uint64_t identity = stacks.identities.items[label_set];
	stack_table_deinit(&stacks);
	return identity;
}

START_TEST(the_kernel_does_not_filter_a_thread_whose_name_it_may_have_cut)
{
	ck_assert_uint_eq(identity_to_reject("/lib/libjvm.so", "a-name-of-more-"), 0);
	ck_assert_uint_eq(identity_to_reject("/lib/libjvm.so", "short"), 7);
	ck_assert_uint_eq(identity_to_reject("/lib/libc.so.6", "a-name-of-more-"), 7);
}
END_TEST

START_TEST(an_unknown_version_is_refused)
{
	start();
	memory[FAKE_VERSION] = NEWEST_JDK + 1;
	ck_assert_ptr_null(attach());
	finish();
}
END_TEST

START_TEST(a_threads_name_counts_only_if_it_agrees_with_the_kernels)
{
	static const char *const names[][2] = {{"a-name-of-more-", FAKE_THREAD_NAME},
	                                       {"a-name-..-bytes", FAKE_THREAD_NAME},
	                                       {"a-name-of-less-", NULL}};

	start();
	struct jvm *jvm = (struct jvm *)map;
	for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
		struct raw_sample sample = {monotonic_now(), .tid = 1};
		const char *name;
		stpcpy(sample.thread, names[i][0]);
		ck_assert(!java_thread_find(&jvm->threads, &sample, &name));
		java_thread_read(&jvm->vm, &jvm->layout, &jvm->threads, &sample, FAKE_THREAD_ID,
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
           new_code_is_not_named_after_a_method_that_a_redefinition_freed,
           a_method_is_read_again_if_a_bytecode_lies_outside_it,
           code_that_replaced_seldom_sampled_code_gives_no_name,
           a_thread_does_not_inherit_the_name_of_one_that_had_its_id,
           a_long_list_of_threads_is_read_once_a_second,
           the_kernel_does_not_filter_a_thread_whose_name_it_may_have_cut,
           an_unknown_version_is_refused, a_threads_name_counts_only_if_it_agrees_with_the_kernels,
           generated_classes_have_the_same_name_in_every_run)
