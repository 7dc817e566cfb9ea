/* A range stands in for a lookup of each of its addresses, so the two must agree. */
#include "base/text.h"
#include "collector/stack_table.h"
#include "snapshot.h"
#include "unit.h"

#define MOST_BYTES_COMPARED 48
#define CALL_FLAGS (RULE_NOT_A_CALL | RULE_CALL_UNCHECKED)

static const struct debug_search search = {"file", -1};

static void assert_holds_at(struct binary *binary, const struct binary_address_range *range,
                            uint64_t address)
{
	struct unwind_rule rule = binary_rule(binary, (struct elf_addr){address});
	struct unwind_rule shared = range->rule;
	struct binary_name name;

	binary_name(binary, &search, (struct elf_addr){address}, &name);
	rule.flags &= ~CALL_FLAGS;
	shared.flags &= ~CALL_FLAGS;
	if (memcmp(&rule, &shared, sizeof(rule)) != 0 || !text_equal(name.text, range->name.text))
		ck_abort_msg("%#lx in %s differs from its range in %s", address, name.text,
		             range->name.text);
}

/* Compares both ends of the range at every `step` bytes. Gives the ranges' mean length. */
static uint64_t compare_ranges(const char *file, uint64_t step)
{
	AUTO(binary_destroy) struct binary *binary = open_test_binary(file);
	struct binary_address_range range;
	uint64_t count = 0, bytes = 0;

	for (struct elf_addr at = {0}; at.v < 2 * MIB; at.v += step) {
		if (!binary_address_range(binary, &search, at, &range))
			continue;
		uint64_t length = range.range.end - range.range.start;
		if (at.v - range.range.start >= length)
			ck_abort_msg("%#lx lies outside its own range", at.v);
		for (uint64_t i = 0; i < MIN(length, MOST_BYTES_COMPARED); i += 1 + i / 2) {
			assert_holds_at(binary, &range, range.range.start + i);
			assert_holds_at(binary, &range, range.range.end - 1 - i);
		}
		count++;
		bytes += length;
	}
	ck_assert_uint_gt(count, 0);
	return bytes / count;
}

START_TEST(ranges_of_the_c_library_agree_with_single_lookups)
{
	shell("cp $(gcc -print-file-name=libc.so.6) $T/libc");
	ck_assert_uint_gt(compare_ranges("libc", 997), 200);
}

START_TEST(ranges_end_at_inner_symbols_stubs_and_stripped_functions)
{
	shell("gcc -O2 tests/workloads/spinner.c -o $T/full && strip $T/full -o $T/stripped");
	shell("printf '%%s\\n' '.type outer, @function' outer: .cfi_startproc '.skip 64' "
	      "'.type inner, @function' inner: '.skip 32' '.size inner, 32' '.skip 64' "
	      ".cfi_endproc '.size outer, 160' | gcc -shared -nostdlib -x assembler - -o "
	      "$T/nested");
	compare_ranges("full", 3);
	compare_ranges("stripped", 3);
	ck_assert_uint_lt(compare_ranges("nested", 1), 64);
}

START_TEST(a_address_within_a_range_keeps_its_own_address)
{
	struct address_key key = {0x2100, 7, ADDRESS_IN_IMAGE};
	struct stack_table stacks;

	stack_table_init(&stacks);
	struct frame frame = {.address = 0x402100, .name = profile_add_string(stacks.profile, "f")};
	address_ranges_add(&stacks.ranges,
	                   stack_table_add(&stacks, key, unwind_rule_fixed_frame(32), &frame),
	                   0x200, 0x10);

	key.place = 0x2000;
	const struct cached_address *cached = stack_table_derive(&stacks, key);
	ck_assert_uint_eq(profile_frame(stacks.profile, cached->frame)->address, 0x402000);
	ck_assert_uint_eq(profile_frame(stacks.profile, cached->frame)->name, frame.name);
	ck_assert_int_eq(address_cache_rule(&stacks.addresses, cached->rule)->cfa_offset,
	                 unwind_rule_fixed_frame(32).cfa_offset);
	ck_assert_ptr_nonnull(stack_table_find(&stacks, key));
	ck_assert_ptr_nonnull(stack_table_derive(&stacks, (struct address_key){0x210f, 7}));
	ck_assert_ptr_null(stack_table_derive(&stacks, (struct address_key){0x2110, 7}));
	ck_assert_ptr_null(stack_table_derive(&stacks, (struct address_key){0x2100, 8}));
	stack_table_deinit(&stacks);
}

UNIT_SUITE("address ranges", ranges_of_the_c_library_agree_with_single_lookups,
           ranges_end_at_inner_symbols_stubs_and_stripped_functions,
           a_address_within_a_range_keeps_its_own_address)
