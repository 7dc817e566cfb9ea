/* What the BPF programs and the collector both know of PHP. This compiles on either side. */
#pragma once

#include <linux/types.h>

/* In bytes: see runtime/releases.h. */
/* From: -D_GNU_SOURCE php.h */
struct php_layout {
	__u16 version; /* PHP_MAJOR_VERSION * 100 + PHP_MINOR_VERSION */
	__u16 is_thread_safe; /* ZTS */
	__u16 current_frame; /* zend_executor_globals.current_execute_data */
	__u16 frame_instruction; /* zend_execute_data.opline */
	__u16 frame_function; /* zend_execute_data.func */
	__u16 frame_flags; /* zend_execute_data.This.u1.type_info */
	__u16 frame_previous; /* zend_execute_data.prev_execute_data */
	__u16 function_name; /* zend_op_array.function_name */
	__u16 function_class; /* zend_op_array.scope */
	__u16 instruction_count; /* zend_op_array.last */
	__u16 instructions; /* zend_op_array.opcodes */
	__u16 function_file; /* zend_op_array.filename */
	__u16 first_line; /* zend_op_array.line_start */
	__u16 instruction_size; /* sizeof zend_op */
	__u16 instruction_line; /* zend_op.lineno */
	__u16 class_name; /* zend_class_entry.name */
	__u16 string_hash; /* zend_string.h */
	__u16 string_length; /* zend_string.len */
	__u16 string_text; /* zend_string.val */
	__u16 interned_flag; /* IS_STR_INTERNED */
	__u16 called_from_c; /* ZEND_CALL_TOP >> 16 */
};

struct php_build {
	struct php_layout at;
	__u64 globals; /* executor_globals */
} __attribute__((may_alias));

#define PHP_BUILD(layout) ((const struct php_build *)(layout)->own)
