/* What the BPF programs and the collector both know of Perl. This compiles on either side. */
#pragma once

#include <linux/types.h>

/* In bytes: see runtime/releases.h. */
/* clang-format off */
/* From: -D_REENTRANT -D_GNU_SOURCE EXTERN.h perl.h */
struct perl_layout {
	__u16 version; /* PERL_VERSION */
	__u16 is_threaded; /* sizeof(((COP *)0)->cop_file) / 8 */
	__u16 current_statement; /* struct interpreter.Icurcop */
	__u16 current_stack; /* struct interpreter.Icurstackinfo */
	__u16 stack_contexts; /* struct stackinfo.si_cxstack */
	__u16 stack_previous; /* struct stackinfo.si_prev */
	__u16 stack_top; /* struct stackinfo.si_cxix */
	__u16 context_size; /* sizeof struct context */
	__u16 context_caller; /* struct block.blku_oldcop */
	__u16 context_return; /* struct block.blk_u.blku_sub.retop */
	__u16 context_sub; /* struct block.blk_u.blku_sub.cv */
	__u16 sub_context; /* CXt_SUB */
	__u16 eval_context; /* CXt_EVAL */
	__u16 block_context; /* CXt_BLOCK */
	__u16 statement_line; /* COP.cop_line */
	__u16 statement_file; /* COP.cop_file | COP.cop_filegv */
	__u16 sub_type; /* SVt_PVCV */
	__u16 sub_package; /* XPVCV.xcv_stash */
	__u16 sub_glob; /* XPVCV.xcv_gv_u */
	__u16 sub_file; /* XPVCV.xcv_file */
	__u16 sub_flags; /* XPVCV.xcv_flags */
	__u16 named_flag; /* CVf_NAMED */
	__u16 glob_name; /* XPVGV.xiv_u */
	__u16 glob_package; /* XPVGV.xnv_u */
	__u16 hash_last_bucket; /* XPVHV.xhv_max */
	__u16 hash_extra; /* struct xpvhv_with_aux.xhv_aux */
	__u16 extra_name_count; /* struct xpvhv_aux.xhv_name_count */
};
/* clang-format on */

struct perl_build {
	struct perl_layout at;
	/* PL_thr_key, in a threaded build. Other builds use the two globals below. */
	__u64 thread_key;
	__u64 current_statement, current_stack;
} __attribute__((may_alias));

#define PERL_BUILD(layout) ((const struct perl_build *)(layout)->own)

/* A token's address is a sub; or, with one of these tag bits, a statement outside any sub. */
enum {
	PERL_IN_FILE = 1,
	PERL_IN_SORT = 2,
	PERL_TAGS = 3
};
