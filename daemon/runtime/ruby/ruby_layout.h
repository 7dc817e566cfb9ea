/* What the BPF programs and the collector both know of Ruby. This compiles on either side. */
#pragma once

#include <linux/types.h>

/* In bytes: see runtime/releases.h. The headers are those of Ruby's source. */
/* clang-format off */
/* From: ruby/ruby.h ruby/version.h vm_core.h iseq.h internal/class.h */
struct ruby_layout {
	__u16 version; /* RUBY_API_VERSION_MAJOR * 100 + RUBY_API_VERSION_MINOR */
	__u16 first_patch; /* VARIANT */
	__u16 context_thread; /* rb_execution_context_t.thread_ptr */
	__u16 thread_context; /* rb_thread_t.ec */
	__u16 thread_vm; /* rb_thread_t.vm */
	__u16 thread_status; /* rb_thread_t.status */
	__u16 frame_size; /* sizeof rb_control_frame_t */
	__u16 frame_code; /* rb_control_frame_t.iseq */
	__u16 frame_environment; /* rb_control_frame_t.ep */
	__u16 method_definition; /* rb_method_entry_t.def */
	__u16 method_owner; /* rb_method_entry_t.owner */
	__u16 definition_name; /* rb_method_definition_t.original_id */
	__u16 definition_serial; /* rb_method_definition_t.method_serial */
	__u16 code_body; /* rb_iseq_t.body */
	__u16 body_size; /* struct rb_iseq_constant_body.iseq_size */
	__u16 body_instructions; /* struct rb_iseq_constant_body.iseq_encoded */
	__u16 body_path; /* struct rb_iseq_constant_body.location.pathobj */
	__u16 body_base_label; /* struct rb_iseq_constant_body.location.base_label */
	__u16 body_label; /* struct rb_iseq_constant_body.location.label */
	__u16 body_first_line; /* struct rb_iseq_constant_body.location.first_lineno */
	__u16 body_lines; /* struct rb_iseq_constant_body.insns_info.body */
	__u16 body_line_count; /* struct rb_iseq_constant_body.insns_info.size */
	__u16 body_line_index; /* struct rb_iseq_constant_body.insns_info.succ_index_table */
	__u16 line_size; /* sizeof struct iseq_insn_info_entry */
	__u16 embedded_text; /* struct RString.as.embed.ary */
	__u16 embedded_count_mask; /* RARRAY_EMBED_LEN_MASK >> RARRAY_EMBED_LEN_SHIFT */
	__u16 singleton_flag; /* RUBY_FL_SINGLETON */
	__u16 class_path; /* struct RClass_and_rb_classext_t.classext.classpath */
	__u16 class_attached; /* struct RClass_and_rb_classext_t.classext.as.singleton_class.attached_object */
	/* Before 3.3 those two are among the class's variables: in a table, or by its shape. */
	__u16 class_extension; /* struct RClass.ptr */
	__u16 extension_table; /* rb_classext_t.iv_tbl */
	__u16 class_size; /* sizeof struct RClass */
	__u16 vm_shapes; /* rb_vm_t.shape_list */
	__u16 last_operator; /* tLAST_OP_ID */
	__u16 first_free_name; /* tNEXT_ID */
	__u16 data_pointer; /* struct RTypedData.data */
};
/* clang-format on */

#define RUBY_SYMBOL_TABLES 3

struct ruby_build {
	struct ruby_layout at;
	/* The path from the VM to the bit that is set during a garbage collection, or zeros. */
	__u16 vm_heap, heap_flags, collecting_flag;
	__u64 vm; /* ruby_current_vm_ptr, which 3.2 exports. */
	__u64 symbol_tables[RUBY_SYMBOL_TABLES]; /* One of them is ruby_global_symbols. */
} __attribute__((may_alias));

#define RUBY_BUILD(layout) ((const struct ruby_build *)(layout)->own)

/* A token's address is code, a C function's method entry, or this value during a GC. */
#define RUBY_COLLECTING 8

/* A token's evidence is its method entry, if it has one, with these tags in the low bits. */
enum {
	RUBY_IS_METHOD = 1, /* The frame is the method's own, and not that of a block in it. */
	RUBY_TAGS = 7
};

enum ruby_type {
	RUBY_CLASS = 0x02,
	RUBY_MODULE = 0x03,
	RUBY_STRING = 0x05,
	RUBY_ARRAY = 0x07,
	RUBY_DATA = 0x0c,
	RUBY_TYPE_MASK = 0x1f,
	/* The VM's own objects have a second type. */
	RUBY_MATCH_VARIABLES = 0x201a,
	RUBY_METHOD_ENTRY = 0x601a,
	RUBY_CODE = 0x701a,
	RUBY_INTERNAL_TYPE_MASK = 0xf01f,
};

/* Set in an array whose items lie in the object, and in a string whose text does not. */
#define RUBY_EMBEDDING_FLAG 0x2000
