#include <fcntl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "runtime/advice.h"
#include "runtime/hotspot/hotspot_attach.h"
#include "runtime/jit/jit_file.h"
#include "runtime/python/python_version.h"
#include "sample/bpf/snapshot_shared.h"
#include "unit.h"

#define SPACE 400

static uint32_t serial_at(const struct code_index *index, uint64_t address, int64_t time)
{
	const struct code_range *range = code_index_find(index, address, time);

	return range ? range->serial : 0;
}

/* The model is an array with a cell for each address, kept for each moment. */
START_TEST(the_index_agrees_with_a_plain_model)
{
	enum {
		RECORDS = 300
	};
	static uint32_t model[RECORDS + 1][SPACE];
	struct code_range batch[RECORDS];
	struct code_index index = {0};
	size_t count = 0;

	srandom(_i + 1);
	memset(model, 0, sizeof(model));
	for (uint32_t serial = 1; serial <= RECORDS; serial++) {
		struct code_range range = {random() % (SPACE - 40), 1 + random() % 40, serial,
		                           serial};
		memcpy(model[serial], model[serial - 1], sizeof(*model));
		for (uint32_t i = 0; i < range.size; i++)
			model[serial][range.start + i] = serial;
		batch[count++] = range;
		if (random() % 20 == 0 || serial == RECORDS) {
			code_index_add(&index, batch, count);
			count = 0;
		}
	}
	for (int address = 0; address < SPACE; address++) {
		uint32_t expected = 0;
		for (int time = RECORDS; time >= 0; time--) {
			expected = model[time][address] ?: expected;
			if (serial_at(&index, address, time) != expected)
				ck_abort_msg("address %d at time %d", address, time);
		}
	}
	code_index_deinit(&index);
}

START_TEST(a_full_index_keeps_the_newest_and_those_in_use)
{
	enum {
		COUNT = 2 * MAX_CODE_RANGES
	};
	AUTO_FREE struct code_range *ranges = allocate(COUNT, sizeof(*ranges));
	struct code_index index = {0};

	for (uint32_t i = 0; i < COUNT; i++)
		ranges[i] = (struct code_range){UINT64_C(16) * i, 16, i + 1, .name = i == 1};
	code_index_add(&index, ranges, COUNT);
	ck_assert_uint_le(index.current.count, MAX_CODE_RANGES);
	ck_assert_uint_eq(serial_at(&index, 0, 0), 0);
	ck_assert_uint_eq(serial_at(&index, 16, 0), 2);
	ck_assert_uint_eq(serial_at(&index, UINT64_C(16) * COUNT - 1, 0), COUNT);
	code_index_deinit(&index);
}

static void open_empty(struct jit_file *file, const struct jit_format *format)
{
	jit_file_init(file, format, 0);
	jit_file_adopt(file, memfd_create("map", MFD_CLOEXEC));
}

static const char *name_at(struct jit_file *file, uint64_t address)
{
	struct code_range *range = code_index_find(&file->index, address, INT64_MAX);
	struct generated_code code;

	if (!range || !jit_file_read_name(file, range))
		return "";
	jit_file_code(file, range, address, &code);
	return code.name;
}

START_TEST(names_in_a_large_map_are_read_on_demand)
{
	struct jit_file file;

	open_empty(&file, &perf_map_format);
	for (int i = 0; i < 20000; i++)
		dprintf(file.fd, "%x 10 function_%d\n", 16 * i, i);
	dprintf(file.fd, "900000 10 %0200000d\n900010 10 after_a_long_line\n", 1);
	jit_file_update(&file);
	ck_assert_uint_lt(intern_memory(&file.names), 256 * KIB);
	ck_assert_str_eq(name_at(&file, UINT64_C(16) * 19999), "function_19999");
	ck_assert_str_eq(name_at(&file, 0x900010), "after_a_long_line");

	/* A rewrite that has not been noticed yet must not give one function another's name. */
	lseek(file.fd, 0, SEEK_SET);
	for (int i = 0; i < 20000; i++)
		dprintf(file.fd, "%x 10 function_%d\n", 16 * (i ^ 1), i ^ 1);
	ck_assert_str_eq(name_at(&file, UINT64_C(16) * 19000), "");
	jit_file_deinit(&file);
}

START_TEST(damaged_files_are_survived)
{
	static const uint32_t dump[] = {0x4A695444, 1, 40, 0, 0,  0,  0, 0,  0, 0, 0,   60, 0,  0,
	                                0,          0, 0,  0, 64, 0,  8, 0,  0, 0, 'f', 1,  64, 0,
	                                0,          0, 0,  0, 0,  64, 0, 96, 0, 8, 0,   0,  0};
	static const char map[] = "40 8 f\n0x60 0x8 f\n";
	const struct jit_format *format = _i ? &jitdump_format : &perf_map_format;
	size_t size = _i ? sizeof(dump) : strlen(map);

	for (int round = 0; round < 300; round++) {
		uint8_t bytes[sizeof(dump)];
		struct jit_file file;
		memcpy(bytes, _i ? (const void *)dump : map, size);
		for (int i = 0; i < round % 4; i++)
			bytes[random() % size] = random();
		open_empty(&file, format);
		ck_assert_int_eq(write(file.fd, bytes, size), size);
		jit_file_update(&file);
		const char *name = name_at(&file, 0x60);
		if (round % 4 == 0)
			ck_assert_str_eq(name, "f");
		jit_file_deinit(&file);
	}
}

static const char *const spellings[][2] = {
	{"JS:*work /srv/app.js:10:14", "work (app.js:10)"},
	{"JS:~work /srv/app.js:10:14", "work (app.js:10)"},
	{"JS:+'work /srv/app.js:10:14", "work (app.js:10)"},
	{"LazyCompile:*get size file:///srv/my app/a.mjs:3", "get size (a.mjs:3)"},
	{"JS:^ node:internal/timers:7:1", "(anonymous) (node:internal/timers:7)"},
	{"JS:~work evalmachine.<anonymous>:1:2", "work (evalmachine.<anonymous>:1)"},
	{"JS:", "(anonymous)"},
	{"RegExp:a b.c(d)", "RegExp:a b.c(d)"},
	{"java.lang.String[] app.Cart$Row.<init>(int, long)", "app.Cart$Row.<init>"},
	{"StubRoutines (1)", "StubRoutines (1)"},
	{"py::Cart.total:/srv/a:b/cart.py", "Cart.total (cart.py)"},
	{"TRACE_3::main.lua:12", "TRACE_3::main.lua:12"},
	{"void [App] App.Cart::Total(int32)[OptimizedTier1]", "App.Cart.Total"},
	{"instance !0[] [Lib] App.List`1[System.__Canon]::.ctor(int32)[PreJIT]",
         "App.List`1..ctor"},
};

START_TEST(names_are_made_readable)
{
	struct code_description description;

	runtime_describe(&(struct generated_code){spellings[_i][0], 11, 5}, &description);
	ck_assert_str_eq(description.name, spellings[_i][1]);
}

static const struct {
	const struct runtime *runtime;
	const char *arguments, *variable;
	bool has_map;
	uint32_t advice;
} launches[] = {
	{&node_runtime, "node --perf_basic_prof a.js", "", true, ADVICE_NODE_INTERPRETED},
	{&node_runtime, "node", "NODE_OPTIONS=\"--perf-prof\" --interpreted-frames-native-stack"},
	{&node_runtime, "node", "OLD_NODE_OPTIONS=--perf-prof", false,
         ADVICE_NODE_MAP | ADVICE_NODE_INTERPRETED},
	{&node_runtime, "a title that it set", "", true},
	{&hotspot_runtime, "java -XX:+PreserveFramePointer", "", false,
         ADVICE_JVM_MAP | ADVICE_JVM_VERSION},
	{&hotspot_runtime, "java -XX:+PreserveFramePointer",
         "_JAVA_OPTIONS=-XX:-PreserveFramePointer", true, ADVICE_JVM_FRAME_POINTER},
	{&hotspot_runtime, "java @options", "", true},
};

START_TEST(advice_follows_from_the_launch)
{
	AUTO_LAUNCH struct launch launch = {0};

	buffer_append(&launch.arguments, launches[_i].arguments,
	              strlen(launches[_i].arguments) + 1);
	buffer_append(&launch.environment, launches[_i].variable,
	              strlen(launches[_i].variable) + 1);
	ck_assert_uint_eq(launches[_i].runtime->advise(&launch, launches[_i].has_map) &
	                          ~PROCESS_WRITES_MAP_IF_ASKED,
	                  launches[_i].advice);
}

START_TEST(python_lines_follow_the_table)
{
	/* From line 10: 2 words on it, 1 a line on, 3 that are 70 lines on, 1 that is 3 back. */
	static const char summary[] = "\x0b\x0a\0\0\0f\0a.py\0"
				      "\x81\x00"
				      "\xd8\x01\x02"
				      "\xea\x4c\x02"
				      "\xf0\x07\x00\x01\x01";
	static const uint32_t lines[] = {10, 10, 10, 11, 81, 81, 81, 78, 0};
	struct cursor in = cursor_over(summary, sizeof(summary) - 1);

	for (int word = -1; word + 1 < (int)ARRAY_LENGTH(lines); word++) {
		struct code_description frame;
		ck_assert(python_runtime.name_frame(in, 2 * word, 0, &frame));
		ck_assert_uint_eq(frame.line, lines[word + 1]);
	}
}

START_TEST(random_excerpts_name_nothing)
{
	AUTO_BUFFER struct buffer summary = {0};
	uint64_t words[64];

	for (int round = 0; round < 2000; round++) {
		for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
			words[i] =
				random() % 4 ? (uint64_t)random() % 300 : -(uint64_t)(random() % 9);
		struct interpreter_layout layout = {0};
		memcpy(layout.own, python_release(9 + round % 7, false),
		       sizeof(struct python_layout));
		struct token_source source = {{cursor_over(words, sizeof(words))}, &layout};
		if (python_runtime.summarise(&source, &(struct frame_token){words[0], 1}, &summary))
			ck_abort_msg("round %d", round);
	}
}

/* SIGQUIT would end this test. */
START_TEST(only_the_jvm_that_was_seen_is_asked)
{
	struct error error;

	ck_assert_int_eq(hotspot_ask_for_map(getpid(), monotonic_now(), &error), -EINVAL);
	ck_assert_int_eq(hotspot_ask_for_map(getpid(), monotonic_now() - HOUR, &error), -ESRCH);
}

START_TEST(two_interpreters_can_share_a_slot)
{
	static struct control control;
	const uint32_t ended = 7, first = ended + PROGRAM_SLOTS, second = first + PROGRAM_SLOTS;

	set_layout_number(&control, ended, 1);
	set_layout_number(&control, first, 2);
	set_layout_number(&control, second, 3);
	/* Each new process sets its executable's number again. */
	set_layout_number(&control, second, 4);
	ck_assert_uint_eq(layout_number_for(&control, first), 2);
	set_layout_number(&control, first, 5);
	ck_assert_uint_eq(layout_number_for(&control, first), 5);
	ck_assert_uint_eq(layout_number_for(&control, second), 4);
	ck_assert_uint_eq(layout_number_for(&control, ended), 0);
}

Suite *unit_suite(void)
{
	Suite *suite = unit_suite_of(
		"runtime",
		(const TTest *[]){a_full_index_keeps_the_newest_and_those_in_use,
	                          names_in_a_large_map_are_read_on_demand,
	                          python_lines_follow_the_table, random_excerpts_name_nothing,
	                          only_the_jvm_that_was_seen_is_asked,
	                          two_interpreters_can_share_a_slot, NULL});
	TCase *tables = tcase_create("tables");

	tcase_set_timeout(tables, 60);
	tcase_add_loop_test(tables, the_index_agrees_with_a_plain_model, 0, 2);
	tcase_add_loop_test(tables, damaged_files_are_survived, 0, 2);
	tcase_add_loop_test(tables, names_are_made_readable, 0, ARRAY_LENGTH(spellings));
	tcase_add_loop_test(tables, advice_follows_from_the_launch, 0, ARRAY_LENGTH(launches));
	suite_add_tcase(suite, tables);
	return suite;
}
