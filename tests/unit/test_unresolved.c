#include "debuginfo/unresolved.h"
#include "profile/quality.h"
#include "unit.h"

static uint32_t add_frame(struct profile *profile, struct frame frame, const char *name)
{
	frame.name = profile_add_string(profile, name);
	return profile_add_frame(profile, &frame);
}

START_TEST(a_frame_that_lost_its_address_is_looked_up_by_its_name)
{
	AUTO(profile_destroy) struct profile *profile = profile_create(PROFILE_CPU);
	struct frame frame = {.module = profile_add_module(profile, "/lib/libstdc++.so", "abcd"),
	                      .gap = GAP_NO_SYMBOL};
	uint32_t thinned = add_frame(profile, frame, "libstdc++.so+0x1a40");

	frame.address = 0x1a48;
	ck_assert_uint_eq(unresolved_address(profile, add_frame(profile, frame, "x+0x1a40")),
	                  0x1a48);
	ck_assert_uint_eq(unresolved_address(profile, thinned), 0x1a40);
}
END_TEST

START_TEST(the_interpreter_of_a_jit_counts_only_while_it_is_running)
{
	AUTO(profile_destroy) struct profile *profile = profile_create(PROFILE_CPU);
	uint32_t interpreter =
		add_frame(profile, (struct frame){.kind = FRAME_JIT, .gap = GAP_JIT_INTERPRETER},
	                  "Interpreter");
	uint32_t compiled = add_frame(profile, (struct frame){.kind = FRAME_JIT}, "Cart.total");
	uint32_t native = add_frame(profile, (struct frame){.kind = FRAME_NATIVE}, "write");

	ck_assert_ptr_null(stack_missing_frames(
		profile, (struct stack){(uint32_t[]){interpreter, compiled, native}, 3}));
	ck_assert_ptr_nonnull(stack_missing_frames(
		profile, (struct stack){(uint32_t[]){compiled, interpreter, native}, 3}));
}
END_TEST

UNIT_SUITE("unresolved", a_frame_that_lost_its_address_is_looked_up_by_its_name,
           the_interpreter_of_a_jit_counts_only_while_it_is_running)
