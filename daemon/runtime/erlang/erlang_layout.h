/* What is known of one build of the Erlang VM. This compiles for BPF and for the collector. */
#pragma once

#include <linux/types.h>

/* In bytes: see runtime/releases.h. A scheduler's data begins with the address of its registers. */
/* clang-format off */
/* From: -D_GNU_SOURCE -DHAVE_CONFIG_H -DBEAMASM -DUSE_THREADS config.h sys.h erl_vm.h global.h
 * erl_process.h beam_code.h erl_bits.h */
struct erlang_layout {
	__u16 word_size; /* sizeof Eterm */
	__u16 first_release; /* RELEASE */
	__u16 scheduler_thread; /* ErtsSchedulerData.tid */
	__u16 scheduler_process; /* ErtsSchedulerData.current_process */
	__u16 scheduler_dirty_number; /* ErtsSchedulerData.dirty_no */
	__u16 process_heap_top; /* Process.htop */
	__u16 process_stack_top; /* Process.stop */
	__u16 process_stack_end; /* Process.hend */
	__u16 process_next; /* Process.i */
	__u16 process_function; /* Process.current */
	__u16 function_size; /* sizeof ErtsCodeMFA */
	__u16 table_title; /* IndexTable.htable.name */
	__u16 table_segments; /* IndexTable.seg_table */
	__u16 atom_length; /* Atom.len */
	__u16 atom_text; /* Atom.name | Atom.u */
	__u16 binary_data; /* ErlHeapBits.data */
	__u16 header_lines; /* BeamCodeHeader.line_table */
	__u16 header_checksum; /* BeamCodeHeader.md5_ptr */
	__u16 header_functions; /* BeamCodeHeader.functions */
	__u16 function_name; /* ErtsCodeInfo.mfa */
	__u16 lines_size; /* BeamCodeLineTab.loc_size */
	__u16 lines_places; /* BeamCodeLineTab.loc_tab */
	__u16 lines_functions; /* BeamCodeLineTab.func_tab */
};
/* clang-format on */

struct beam_build {
	struct erlang_layout at;
	__u64 variables_start, variables_end;
	__u64 atoms_title;
} __attribute__((may_alias));

#define BEAM_BUILD(layout) ((const struct beam_build *)(layout)->own)
