/* The unwinder and the rules together, on snapshots of real processes. */
#include "base/text.h"
#include "shadow.h"
#include "unit.h"

#define COMPILE "-O2 -D_GNU_SOURCE -pthread tests/workloads/stacks.c -o $T/stacks"
#define NO_TABLES "-fno-asynchronous-unwind-tables -fno-unwind-tables"

#define ck_assert_holds(text, part) \
	ck_assert_msg(strstr(text, part), "%s is not in %.2000s", part, text)

START_TEST(every_instruction_from_the_loader_to_exit)
{
	shell("gcc " COMPILE);
	AUTO(tracee_destroy) struct tracee *tracee = tracee_start("$T/stacks all 0 3");
	ck_assert_double_lt(step_through(tracee), 0.0001);
}

static void check_build(const char *command, double allowed_cut)
{
	shell("%s", command);
	AUTO(tracee_destroy) struct tracee *tracee = tracee_start("$T/stacks all 0 3");
	double cut = step_through(tracee);
	ck_assert_msg(cut <= allowed_cut, "%.2f%% cut with %s", 100 * cut, command);
}

START_TEST(every_instruction_of_other_builds)
{
	check_build("gcc -static " COMPILE, 0.001);
	check_build("gcc -static -fno-omit-frame-pointer -fuse-ld=gold " COMPILE, 0.001);
	check_build("clang -static -fuse-ld=lld " COMPILE, 0.001);
	check_build("gcc -static-pie -fuse-ld=mold " COMPILE " " DROP_SECTION_HEADERS, 0.001);
}

START_TEST(every_instruction_with_only_debug_frame)
{
	check_build("gcc -static -g -gz " NO_TABLES " " COMPILE, 0.001);
}

/* A rule could also be inferred from the code, which the flag would show. */
START_TEST(a_compressed_debug_frame_gives_rules)
{
	static const char *const methods[] = {"zlib", "zstd"};

	for (size_t i = 0; i < ARRAY_LENGTH(methods); i++) {
		shell("gcc -g -Wl,--compress-debug-sections=%s " NO_TABLES " " COMPILE
		      " && readelf -SW $T/stacks | grep -q 'debug_frame.* C '",
		      methods[i]);
		AUTO(binary_destroy) struct binary *binary = open_test_binary("stacks");
		struct elf_addr hot;

		ck_assert(binary_find_symbol(binary, "hot", &hot, NULL));
		struct unwind_rule rule = binary_rule(binary, hot);
		ck_assert_msg(rule.kind == UNWIND_STEP && !(rule.flags & RULE_INFERRED), "%s",
		              methods[i]);
	}
}

#if defined(__x86_64__)
static const char *step_and_fold(struct tracee *tracee)
{
	ck_assert(tracee_step(tracee));
	tracee_snapshot(tracee, 48 * KIB, true);
	tracee_unwind(tracee);
	return tracee_folded(tracee);
}

START_TEST(every_instruction_without_any_rules)
{
	check_build("gcc -static " NO_TABLES " " COMPILE, 0.02);
	check_build("clang -static -fno-omit-frame-pointer " NO_TABLES " " COMPILE, 0.02);
	check_build("musl-gcc -static " COMPILE, 0.1);
}

START_TEST(every_instruction_of_a_32_bit_process)
{
	shell("gcc -m32 -O2 -nostdlib -static tests/workloads/bare32.c -DROUNDS=100 -o $T/bare32");
	AUTO(tracee_destroy) struct tracee *tracee = tracee_start("$T/bare32");
	ck_assert_double_eq(step_through(tracee), 0);
}

/* Only the GNU linker describes its PLT, and only in a dynamic program. */
START_TEST(every_instruction_of_32_bit_builds)
{
	check_build("gcc -m32 -fuse-ld=lld " COMPILE, 0.001);
	check_build("gcc -m32 -static " COMPILE, 0.001);
	shell("gcc -m32 -O2 -nostdlib -static " NO_TABLES
	      " tests/workloads/bare32.c -DROUNDS=100 -o $T/bare32");
	AUTO(tracee_destroy) struct tracee *tracee = tracee_start("$T/bare32");
	ck_assert_double_eq(step_through(tracee), 0);
}

/* Into the handler, out through the trampoline, and on. The two kinds have different frames. */
START_TEST(every_instruction_of_a_32_bit_signal)
{
	shell("gcc -m32 -static " COMPILE); /* Or most steps would be the loader's. */
	for (int with_info = 0; with_info < 2; with_info++) {
		AUTO_FREE char *command = format_text("$T/stacks signalled 0 %d", 2 * with_info);
		AUTO(tracee_destroy) struct tracee *tracee = tracee_start(command);
		AUTO_FREE char *ending = format_text(";__kernel_vsyscall;__kernel_%ssigreturn",
		                                     with_info ? "rt_" : "");
		unsigned in_trampoline = 0;

		while (!text_ends_with(step_and_fold(tracee), ";handler"))
			;
		for (const char *folded; strstr(folded = step_and_fold(tracee), "sigreturn");) {
			ck_assert_msg(text_starts_with(folded, "_start;"), "%s", folded);
			ck_assert_holds(folded, ";main;run;signalled;interrupted;");
			in_trampoline += text_ends_with(folded, ending);
		}
		ck_assert_uint_eq(in_trampoline, with_info ? 2 : 3);
	}
}

START_TEST(every_instruction_of_a_switch_between_fibers)
{
	shell("g++ -O2 -static tests/workloads/fibers.cpp -lboost_context -o $T/fibers");
	AUTO(tracee_destroy) struct tracee *tracee = tracee_start("$T/fibers 60 0");
	unsigned switching = 0;

	tracee_run_until(tracee, "in_fiber;jump_fcontext");
	for (int i = 0; i < 2000; i++) {
		const char *folded = step_and_fold(tracee);

		ck_assert_msg(text_starts_with(folded, strstr(folded, "in_fiber") ? "make_fcontext;"
		                                                                  : "_start;"),
		              "%s", folded);
		switching += text_ends_with(folded, "_fcontext");
	}
	ck_assert_uint_gt(switching, 200);
}
#define X86_TESTS                                                                         \
	every_instruction_without_any_rules, every_instruction_of_a_32_bit_process,       \
		every_instruction_of_32_bit_builds, every_instruction_of_a_32_bit_signal, \
		every_instruction_of_a_switch_between_fibers,
#else
#define X86_TESTS
#endif

START_TEST(a_signal_handler_leads_to_what_it_interrupted)
{
	shell("gcc " COMPILE);
	AUTO(tracee_destroy) struct tracee *tracee = tracee_start("$T/stacks signalled 60");
	const char *folded = step_into_handler(tracee);

	ck_assert_msg(text_starts_with(folded, "_start;"), "%s", folded);
	ck_assert_holds(folded, ";main;run;signalled;interrupted;raise;");
}

START_TEST(a_coroutine_has_its_own_root)
{
	shell("gcc " COMPILE);
	AUTO(tracee_destroy) struct tracee *tracee = tracee_start("$T/stacks switching 60");

	tracee_run_until(tracee, "coroutine;hot");
	ck_assert_int_eq(tracee->walk.cut, GAP_NONE);
	ck_assert_uint_eq(tracee->walk.depth, 3);
}

START_TEST(deep_recursion_is_whole_or_marked)
{
	shell("gcc " COMPILE);
	AUTO(tracee_destroy) struct tracee *deep = tracee_start("$T/stacks recursion 60 1000");
	AUTO(tracee_destroy) struct tracee *deeper = tracee_start("$T/stacks recursion 60 2000");

	ck_assert_holds(tracee_run_until(deep, ";hot"), ";main;run;recursion;descend;");
	ck_assert_int_eq(deep->walk.cut, GAP_NONE);
	tracee_run_until(deeper, ";hot");
	ck_assert_int_eq(deeper->walk.cut, GAP_TOO_MANY_FRAMES);
	ck_assert_uint_eq(deeper->walk.depth, EMBER_MAX_FRAMES);
}

START_TEST(the_callchain_continues_only_frames_that_keep_a_frame_pointer)
{
	shell("gcc -fno-omit-frame-pointer " COMPILE " && mv $T/stacks $T/kept && gcc " COMPILE);
	AUTO(tracee_destroy) struct tracee *kept = tracee_start("$T/kept huge_frame 60");
	AUTO(tracee_destroy) struct tracee *omitted = tracee_start("$T/stacks huge_frame 60");

	ck_assert_holds(tracee_run_until(kept, ";hot"), ";main;run;huge_frame;hot");
	ck_assert_str_eq(tracee_run_until(omitted, ";hot"), "[stack_not_copied];huge_frame;hot");

	/* A chain that began somewhere else proves nothing. */
	kept->state.callchain_length = 1;
	tracee_unwind(kept);
	ck_assert_str_eq(tracee_folded(kept), "[stack_not_copied];huge_frame;hot");
}

START_TEST(a_shorter_copy_never_changes_a_frame)
{
	shell("gcc -fno-omit-frame-pointer " COMPILE);
	AUTO(tracee_destroy) struct tracee *tracee = tracee_start("$T/stacks sorting 60");
	static struct walk whole;

	tracee_run_until(tracee, ";compare");
	whole = tracee->walk;
	for (; tracee->state.stack_size >= 8; tracee->state.stack_size -= 8) {
		tracee_unwind(tracee);
		ck_assert(tracee->walk.cut ? tracee->walk.depth < whole.depth
		                           : tracee->walk.depth == whole.depth);
		for (size_t i = 0; i < tracee->walk.depth; i++)
			ck_assert_uint_eq(tracee->walk.frames[i].at.v, whole.frames[i].at.v);
	}
}

/* Returns at how many of the stops both walks were whole; where either is cut, the rest agrees. */
static unsigned compare_with_eu_stack(const char *command, unsigned stops)
{
	AUTO(tracee_destroy) struct tracee *tracee = tracee_start(command);
	const struct walk *walk = &tracee->walk;
	uint64_t theirs[EMBER_MAX_FRAMES];
	unsigned whole = 0;

	for (unsigned stop = 0; stop < stops; stop++) {
		ck_assert_msg(tracee_run(tracee, 500 + random() % 8000), "%s ended", command);
		tracee_snapshot(tracee, SNAPSHOT_STACK_BYTES, true);
		tracee_unwind(tracee);
		const char *folded = tracee_folded(tracee);
		size_t count = tracee_ask_eu_stack(tracee, theirs, ARRAY_LENGTH(theirs));
		size_t same = 0;

		while (same < MIN(count, walk->depth) &&
		       theirs[same] == walk->frames[same].at.v + (same > 0))
			same++;
		whole += !walk->cut && same == walk->depth && same == count;
		/* Where there are no rules eu-stack guesses by the frame pointer. */
		if (same < MIN(count, walk->depth) && same > 0 &&
		    tracee_rule(tracee, walk->frames[same - 1].at).flags & RULE_INFERRED)
			continue;
		ck_assert_msg(same == MIN(count, walk->depth), "frame %zu differs in %.2000s", same,
		              folded);
		ck_assert_msg(!walk->cut || walk->depth >= count, "cut sooner: %.2000s", folded);
	}
	return whole;
}

START_TEST(real_programs_agree_with_eu_stack)
{
	static const char *const commands[] = {
		"/usr/bin/python3 -c 'import json, re, zlib\n"
		"while 1: zlib.compress(re.sub(r\"\\d\", lambda m: \"x\", json.dumps(sorted("
		"[{\"n\": i} for i in range(999)], key=repr))).encode())'",
		"$(gcc -print-prog-name=cc1) -O3 -quiet $T/large.c -o /dev/null",
		"xz -T1 -c /dev/urandom",
		"openssl speed -seconds 60 rsa2048",
	};

	srandom(getpid());
	shell("for i in $(seq 9999); do echo \"int f$i(int *p, int n) { int s = $i; "
	      "while (n--) s += p[n] * n; return s; }\"; done > $T/large.c");
	for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
		unsigned whole = compare_with_eu_stack(commands[i], 80);
		ck_assert_msg(whole >= 70, "only %u whole stacks in %s", whole, commands[i]);
	}
}

UNIT_SUITE("unwind", every_instruction_from_the_loader_to_exit, every_instruction_of_other_builds,
           every_instruction_with_only_debug_frame, a_compressed_debug_frame_gives_rules,
           X86_TESTS a_signal_handler_leads_to_what_it_interrupted, a_coroutine_has_its_own_root,
           deep_recursion_is_whole_or_marked,
           the_callchain_continues_only_frames_that_keep_a_frame_pointer,
           a_shorter_copy_never_changes_a_frame, real_programs_agree_with_eu_stack)
