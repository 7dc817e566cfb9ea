/*
 * Unit tests of the unwinder that need an arm64 CPU with pointer authentication. The guest has no
 * compiler, so test_arm64.py puts each build of tests/workloads/stacks.c in /bin.
 */
#include "../unit/shadow.h"
#include "../unit/unit.h"
#include "base/text.h"
#include "unwind/machine.h"

#if defined(__aarch64__)

#define MAIN "_start;__libc_start_main;__libc_start_call_main;main;run;"

static void check_every_instruction(const char *build, double allowed_cut)
{
	AUTO_FREE char *command = format_text("stacks-%s all 0 3", build);
	AUTO(tracee_destroy) struct tracee *tracee = tracee_start(command);
	double cut = step_through(tracee);

	ck_assert_msg(cut <= allowed_cut, "%.2f%% of %s is cut", 100 * cut, build);
}

START_TEST(every_instruction_from_start_to_exit)
{
	check_every_instruction("static-b-key", 0.001);
}

START_TEST(every_instruction_without_any_rules)
{
	check_every_instruction("static-no-tables", 0.02);
	check_every_instruction("static-clang-no-tables", 0.02);
}

static struct tracee *stopped_in_hot(const char *command)
{
	struct tracee *tracee = tracee_start(command);

	tracee_run_until(tracee, ";hot");
	return tracee;
}

START_TEST(the_loaders_first_instruction_is_a_root)
{
	AUTO(tracee_destroy) struct tracee *tracee = tracee_start("stacks-plain all 0");

	tracee_snapshot(tracee, SNAPSHOT_STACK_BYTES, false);
	tracee_unwind(tracee);
	ck_assert_str_eq(tracee_folded(tracee), "_start");
}

/* glibc's own rules for its resolver are 16 bytes out. Here every call goes through it. */
START_TEST(every_instruction_of_lazy_binding)
{
	setenv("LD_BIND_NOT", "1", true);
	AUTO(tracee_destroy)
	struct tracee *tracee = tracee_start("stacks-pac-ret through_stub 600");

	tracee_run_until(tracee, ";through_stub;_dl_runtime_resolve;_dl_fixup;_dl_lookup_symbol_x;"
	                         "do_lookup_x");
	for (unsigned arrivals = 0; arrivals < 8;) {
		ck_assert(tracee_step(tracee));
		tracee_snapshot(tracee, 4 * KIB, false);
		tracee_unwind(tracee);
		const char *folded = tracee_folded(tracee);
		if (!text_starts_with(folded, MAIN "through_stub") ||
		    strstr(folded, "through_stub;through_stub"))
			ck_abort_msg("%s", folded);
		arrivals += text_ends_with(folded, ";pthread_getconcurrency");
	}
}

START_TEST(only_the_leaf_returns_through_the_link_register)
{
	AUTO(tracee_destroy)
	struct tracee *tracee = stopped_in_hot("stacks-static recursion 600 3");

	tracee->state.stack_size = 0;
	tracee_unwind(tracee);
	ck_assert_str_eq(tracee_folded(tracee), "[stack_not_copied];descend;hot");
	ck_assert_uint_eq(tracee->walk.frames[1].at.v + 1, tracee->state.registers[REGISTER_LR]);
}

/* A signature has 7 bits, so one in 128 is zero. Each of the 30 frames has its own. */
START_TEST(signatures_are_taken_off_return_addresses)
{
	AUTO(tracee_destroy)
	struct tracee *tracee = stopped_in_hot("stacks-static-b-key recursion 600 30");
	const struct walk *walk = &tracee->walk;
	unsigned signed_frames = 0;

	ck_assert_int_eq(walk->cut, GAP_NONE);
	for (size_t i = 1; i <= 30; i++) {
		uint64_t saved;

		ck_assert(stack_read(&tracee->state, walk->frames[i].stack_pointer, &saved));
		ck_assert_uint_eq(walk->frames[i + 1].at.v + 1, saved & ((1ull << 48) - 1));
		signed_frames += saved >> 48 != 0;
	}
	ck_assert_uint_gt(signed_frames, 20);
}

START_TEST(a_signal_handler_leads_to_what_it_interrupted)
{
	AUTO(tracee_destroy) struct tracee *tracee = tracee_start("stacks-pac-ret signalled 600");
	const char *folded = step_into_handler(tracee);

	ck_assert_str_eq(folded, MAIN "signalled;interrupted;raise;__pthread_kill_implementation;"
	                              "__kernel_rt_sigreturn;handler;hot");
}

START_TEST(a_coroutine_has_its_own_root)
{
	AUTO(tracee_destroy) struct tracee *tracee = stopped_in_hot("stacks-pac-ret switching 600");

	ck_assert_msg(!tracee->walk.cut && tracee->walk.depth == 3, "%s", tracee_folded(tracee));
}

/* The tables count from SP here, so they do not say which frames the kernel's walk has met. */
START_TEST(the_callchain_continues_only_frames_that_keep_a_frame_pointer)
{
	AUTO(tracee_destroy)
	struct tracee *kept = stopped_in_hot("stacks-standard recursion 600 2");
	AUTO(tracee_destroy)
	struct tracee *omitted = stopped_in_hot("stacks-pac-ret recursion 600 2");

	kept->state.stack_size = omitted->state.stack_size = 0;
	tracee_unwind(kept);
	ck_assert_str_eq(tracee_folded(kept), MAIN "recursion;descend;descend;hot");
	tracee_unwind(omitted);
	ck_assert_str_eq(tracee_folded(omitted), "[stack_not_copied];descend;hot");
}

START_TEST(registers_are_found_at_the_bottom_of_a_huge_frame)
{
	AUTO(tracee_destroy)
	struct tracee *tracee = stopped_in_hot("stacks-pac-ret huge_frame 600");

	ck_assert_str_eq(tracee_folded(tracee), "[stack_not_copied];run;huge_frame;hot");
}

UNIT_SUITE("arm64", every_instruction_from_start_to_exit, the_loaders_first_instruction_is_a_root,
           every_instruction_of_lazy_binding, every_instruction_without_any_rules,
           only_the_leaf_returns_through_the_link_register,
           signatures_are_taken_off_return_addresses, a_signal_handler_leads_to_what_it_interrupted,
           a_coroutine_has_its_own_root,
           the_callchain_continues_only_frames_that_keep_a_frame_pointer,
           registers_are_found_at_the_bottom_of_a_huge_frame)

#endif
