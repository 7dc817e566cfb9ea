/* What the targets in tests/fuzz have found, each cut down to its cause. */
#include <dwarf.h>
#include <elf.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/packet.h"
#include "base/text.h"
#include "binary/cfi/cfi.h"
#include "binary/names/demangle.h"
#include "made_elf.h"
#include "process/procfs.h"
#include "profile/encoding.h"
#include "profile/filter.h"
#include "random_profile.h"
#include "runtime/dotnet/unwind_info.h"
#include "sample/bpf/shared.h"
#include "sample/bpf/snapshot_shared.h"
#include "sample/record.h"
#include "store/answer.h"
#include "unit.h"

static struct profile *read_text(const char *text)
{
	return read_back(&(struct buffer){(uint8_t *)text, strlen(text)});
}

START_TEST(a_name_cannot_make_folded_text_pass_for_another_format)
{
	static const char *const names[] = {"a 1 2.5: b", "<?xml", "{\"", "@[", "Attaching x"};

	for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
		AUTO_FREE char *text = format_text("%s;work 12\nshop;main 3\n", names[i]);
		AUTO(profile_destroy) struct profile *profile = read_text(text);

		ck_assert_msg(profile && profile->rows.count == 2, "%s", names[i]);
		ck_assert_double_eq(profile->rows.items[0].count, 12);
	}
}
END_TEST

START_TEST(a_name_cannot_make_perf_script_pass_for_another_format)
{
	AUTO(profile_destroy)
	struct profile *profile = read_text("Attaching x 3/6 [000] 17.478464: 4115000 cpu-clock:\n"
	                                    "\t1194d main (/opt/app)\n\n");

	ck_assert(profile && profile->rows.count == 1);
}
END_TEST

START_TEST(leaving_out_inlined_frames_keeps_every_sample)
{
	AUTO(profile_destroy) struct profile *profile = read_text("main;a_[i] 2\nb_[i] 3\n");
	AUTO(profile_destroy)
	struct profile *plain = profile_filter(profile, &(struct filter){.without_inlined = true});

	ck_assert_uint_eq(plain->rows.count, 2);
	ck_assert_uint_eq(profile_stack(plain, plain->rows.items[0].stack).depth, 1);
	ck_assert_double_eq(plain->rows.items[1].count, 3);
}
END_TEST

START_TEST(a_cut_line_of_the_maps_is_not_read_past_its_end)
{
	static const char whole[] = "55d000-55e000 r-xp 0000000000001000 fd:01 1234 /bin/app";

	for (size_t length = 0; length < sizeof(whole); length++) {
		AUTO_FREE char *line = strndup(whole, length);
		struct process_event mapping;

		ck_assert_int_eq(procfs_parse_mapping(line, &mapping) != 0,
		                 strchr(line, ':') != NULL);
	}
}
END_TEST

START_TEST(an_empty_packet_does_not_leak_its_descriptor)
{
	int ends[2], fd;
	char byte;

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	ck_assert_int_eq(packet_send(ends[0], NULL, 0, ends[0]), 0);
	ck_assert_int_eq(packet_receive(ends[1], &byte, 1, &fd), -EBADMSG);
	ck_assert_int_eq(close(fd), 0);
	close(ends[0]);
	ck_assert_int_eq(packet_receive(ends[1], &byte, 1, &fd), -EPIPE);
}
END_TEST

static bool survives_encoding(const struct profile *profile)
{
	AUTO_BUFFER struct buffer bytes = {0};

	profile_encode(profile, &bytes);
	AUTO(profile_destroy) struct profile *again = read_back(&bytes);
	return again;
}

START_TEST(a_saved_weight_cannot_be_negative_or_near_infinity)
{
	AUTO(profile_destroy) struct profile *profile = random_profile(0);
	double *weight = &profile->rows.items[0].weight;

	*weight = 1e25;
	ck_assert(survives_encoding(profile));
	*weight = -0.5;
	ck_assert(!survives_encoding(profile));
	*weight = 1e300;
	ck_assert(!survives_encoding(profile));
}
END_TEST

/* NULL if the block is refused. */
static struct profile *answer_from(struct block *block)
{
	AUTO_BUFFER struct buffer bytes = {0};
	AUTO_BLOCK_READER struct block_reader reader = {0};
	AUTO_ANSWER struct answer answer;
	struct error error;

	answer_init(&answer, &(struct history_query){PROFILE_CPU, {0, INT64_MAX}});
	answer_use(&answer, dictionary_create(0));
	block_encode(block, &bytes);
	if (!block_reader_open(&reader, &block->key, cursor_over(bytes.data, bytes.size), false))
		return NULL;
	ck_assert_int_eq(answer_add(&answer, &reader, &error), 0);
	return answer_finish(&answer);
}

START_TEST(stored_weights_do_not_sum_to_less_than_nothing)
{
	AUTO_BLOCK struct block block = block_for_window((struct block_key){LEVEL_FINE});

	for (uint32_t i = 0; i < 3; i++)
		VECTOR_PUSH(block.rows, (struct block_row){i / 2, .count = 1, INT64_C(1) << 62});

	AUTO(profile_destroy) struct profile *profile = answer_from(&block);
	ck_assert_double_eq(profile->rows.items[0].weight, 3 * 0x1p62);
}
END_TEST

START_TEST(a_block_from_the_end_of_time_or_with_a_negative_period_is_refused)
{
	const struct block_key keys[] = {{LEVEL_FINE, {INT64_MAX - HOUR}},
	                                 {LEVEL_FINE, .period = -1}};

	for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
		AUTO_BLOCK struct block block = block_for_window(keys[i]);

		VECTOR_PUSH(block.rows, (struct block_row){.count = 1});
		ck_assert_ptr_null(answer_from(&block));
	}
}
END_TEST

START_TEST(a_stored_name_cannot_hold_a_control_character)
{
	AUTO(dictionary_destroy) struct dictionary *written = dictionary_create(0);
	AUTO(dictionary_destroy) struct dictionary *read = dictionary_create(0);
	AUTO_BUFFER struct buffer part = {0};
	uint32_t id = intern_add(&written->names->strings, "a\033[2J", 5);

	dictionary_encode_whole(written, &part);
	ck_assert(dictionary_decode(read, cursor_over(part.data, part.size), USE_STACKS));
	ck_assert_str_eq(profile_string(read->names, id), "a?[2J");
}
END_TEST

START_TEST(a_managed_frame_of_gigabytes_has_no_rule)
{
	/* Its header, and one code that allocates 2 GB. */
	const struct {
		struct excerpt head;
		uint8_t bytes[2 * VM_WINDOW_SIZE];
	} info = {{0x10000, 2 * VM_WINDOW_SIZE}, {1, 0, 3, 0, 0, 0x11, 0xff, 0xff, 0xff, 0x7f}};
	struct vm_memory vm = {{cursor_over(&info, sizeof(info))}};
	struct unwind_rule rule =
		runtime_function_rule(&vm, 0x10000, (struct runtime_function){0}, 0x10008, false);

	ck_assert(!vm.failed);
	ck_assert_int_eq(rule.kind, UNWIND_UNSUPPORTED);
}
END_TEST

enum frame_table {
	INDEXED,
	UNINDEXED,
	DEBUG_FRAME
};

/* Whether a rule is found for a function at 0x1000 whose entry holds this program. */
static bool has_rule(enum frame_table table, const uint8_t *program, size_t size)
{
	const bool is_debug = table == DEBUG_FRAME;
	const uint8_t common[12] = {1, 0, 1, 0x78, 16, DW_CFA_def_cfa, 7, 8};
	/* Its encodings, the section's place and a count; then the function, and its entry. */
	const int32_t index[] = {0x3b031b01, 20, 1, 0x1000 - 0x2000, 24 + 20, 0};
	AUTO_BUFFER struct buffer frames = {0};

	buffer_append(&frames, (int32_t[]){16, is_debug ? -1 : 0}, 8);
	buffer_append(&frames, common, sizeof(common));
	buffer_append(&frames, (uint32_t[]){20 + size, is_debug ? 0 : 24, 0x1000, 0, 8, 0}, 24);
	buffer_append(&frames, program, size);

	const struct made_section sections[] = {
		{".eh_frame_hdr", 0x2000, cursor_over(index, sizeof(index))},
		{is_debug ? ".debug_frame" : ".eh_frame", 0x2000 + sizeof(index),
	         cursor_over(frames.data, frames.size)},
	};
	AUTO_BUFFER struct buffer bytes =
		table == INDEXED ? made_elf(sections, 2) : made_elf(sections + 1, 1);
	AUTO(elf_file_destroy) struct elf_file *file = NULL;
	int fd = memfd_create("frames", MFD_CLOEXEC);
	struct unwind_rule rule;

	if (table == INDEXED)
		((Elf64_Phdr *)(bytes.data + sizeof(Elf64_Ehdr)))->p_type = PT_GNU_EH_FRAME;
	ck_assert_int_eq(write(fd, bytes.data, bytes.size), bytes.size);
	ck_assert_int_eq(elf_file_open(fd, &file), 0);

	struct cfi *cfi = cfi_create(file);
	bool is_found = cfi_find_rule(cfi, (struct elf_addr){0x1000}, &rule);
	ck_assert_uint_lt(cfi_memory(cfi), KIB);
	cfi_destroy(cfi);
	return is_found;
}

START_TEST(no_unwind_data_makes_a_lookup_take_memory_or_time)
{
	const uint8_t last_register[] = {DW_CFA_same_value, 0xff, 0x01};
	const uint8_t millionth_register[] = {DW_CFA_same_value, 0x80, 0x80, 0x40};
	const uint8_t restoring[] = {DW_CFA_restore_state};
	static uint8_t remembering[2 * MIB];

	memset(remembering, DW_CFA_remember_state, sizeof(remembering));
	for (enum frame_table table = INDEXED; table <= DEBUG_FRAME; table++) {
		ck_assert(has_rule(table, last_register, sizeof(last_register)));
		ck_assert(has_rule(table, remembering, 10000));
		ck_assert(has_rule(table, millionth_register, sizeof(millionth_register)));
		ck_assert(!has_rule(table, restoring, sizeof(restoring)));
		ck_assert(!has_rule(table, remembering, sizeof(remembering)));
	}
}
END_TEST

START_TEST(no_suffix_of_a_clone_holds_a_space)
{
	char names[][16] = {"spin. cold", "spin.cold warm"};

	for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
		cut_clone_suffix(names[i]);
		ck_assert_str_ne(names[i], "spin");
	}
}
END_TEST

/* It comes as a null pointer, so UBSan is the judge. */
START_TEST(a_rust_symbol_may_hold_an_empty_name)
{
	char name[64];

	demangle("_RNvC04spin", name, sizeof(name));
	ck_assert_str_eq(name, "::spin");
}
END_TEST

START_TEST(a_process_cannot_put_markers_into_its_callchain)
{
	const uint64_t markers[] = {PERF_CONTEXT_USER, PERF_CONTEXT_KERNEL};

	for (size_t i = 0; i < ARRAY_LENGTH(markers); i++) {
		const uint64_t record[] = {
			PERF_RECORD_SAMPLE,        7,      1000,   99,         5,
			PERF_CONTEXT_USER,         0x1000, 0x2000, markers[i], 0xffff3000,
			PERF_SAMPLE_REGS_ABI_NONE, 0};
		struct raw_sample sample;

		ck_assert(read_perf_sample(cursor_over(record, sizeof(record)), &sample));
		ck_assert_ptr_eq(sample.user.callchain, &record[6]);
		ck_assert_uint_eq(sample.user.callchain_length, 2);
		ck_assert_uint_eq(sample.kernel_depth, 0);
	}
}
END_TEST

START_TEST(a_chain_from_bpf_ends_with_its_array)
{
	const struct sample_record record = {.context = CONTEXT_USER, .kernel_depth = 255, 255};
	struct raw_sample sample;

	ck_assert(read_bpf_sample(cursor_over(&record, sizeof(record)), &sample));
	ck_assert_uint_eq(sample.kernel_depth, ARRAY_LENGTH(record.kernel));
	ck_assert_uint_eq(sample.user.callchain_length, ARRAY_LENGTH(record.user));
}
END_TEST

UNIT_SUITE("odd input", no_suffix_of_a_clone_holds_a_space,
           a_stored_name_cannot_hold_a_control_character, a_managed_frame_of_gigabytes_has_no_rule,
           a_chain_from_bpf_ends_with_its_array, a_process_cannot_put_markers_into_its_callchain,
           a_rust_symbol_may_hold_an_empty_name, no_unwind_data_makes_a_lookup_take_memory_or_time,
           an_empty_packet_does_not_leak_its_descriptor,
           a_saved_weight_cannot_be_negative_or_near_infinity,
           stored_weights_do_not_sum_to_less_than_nothing,
           a_block_from_the_end_of_time_or_with_a_negative_period_is_refused,
           a_name_cannot_make_folded_text_pass_for_another_format,
           a_name_cannot_make_perf_script_pass_for_another_format,
           leaving_out_inlined_frames_keeps_every_sample,
           a_cut_line_of_the_maps_is_not_read_past_its_end)
