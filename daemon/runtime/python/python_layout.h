/* What the BPF programs and the collector both know of CPython. This compiles on either side. */
#pragma once

#include "runtime/walk.h"

#define FIRST_PYTHON_WITH_DATA_STACK \
	11 /* Before it, each frame is an object with a loop of its own. */
#define FIRST_PYTHON_WITH_SHIMS 12
#define FIRST_PYTHON_WITHOUT_KEY 15 /* A thread's state is in a thread-local variable alone. */

/* In bytes: see runtime/releases.h. */
/* clang-format off */
/* From: -DPy_BUILD_CORE Python.h frameobject.h internal/pycore_runtime.h internal/pycore_interp.h
 * internal/pycore_frame.h internal/pycore_interpframe.h */
struct python_layout {
	__u16 version; /* PY_MINOR_VERSION */
	__u16 is_free_threaded; /* Py_GIL_DISABLED */
	__u16 object_type; /* PyObject.ob_type */
	__u16 type_size; /* PyTypeObject.tp_basicsize */
	__u16 c_frame; /* PyThreadState.cframe */
	__u16 bytes_data; /* PyBytesObject.ob_sval */
	__u16 text_length; /* PyASCIIObject.length */
	__u16 other_text; /* sizeof PyCompactUnicodeObject */
	__u16 code_copies; /* PyCodeObject.co_tlbc */
	__u16 frame_copy; /* struct _PyInterpreterFrame.tlbc_index */
	__u16 base_frame; /* PyThreadState.base_frame */
	/* From 3.13 the interpreter publishes these offsets in _Py_DebugOffsets. */
	__u16 first_interpreter; /* _PyRuntimeState.interpreters.head */
	__u16 next_interpreter; /* PyInterpreterState.next */
	__u16 first_thread; /* PyInterpreterState.threads.head | PyInterpreterState.tstate_head */
	__u16 next_thread; /* PyThreadState.next */
	__u16 thread_id; /* PyThreadState.thread_id */
	__u16 current_frame; /* PyThreadState.current_frame | _PyCFrame.current_frame
	                      * | PyThreadState.frame */
	__u16 frame_previous; /* struct _PyInterpreterFrame.previous | PyFrameObject.f_back */
	__u16 frame_code; /* struct _PyInterpreterFrame.f_executable
	                   * | struct _PyInterpreterFrame.f_code | PyFrameObject.f_code */
	__u16 frame_instruction; /* struct _PyInterpreterFrame.instr_ptr
	                          * | struct _PyInterpreterFrame.prev_instr | PyFrameObject.f_lasti */
	__u16 frame_marker; /* struct _PyInterpreterFrame.is_entry | struct _PyInterpreterFrame.owner
	                     * | PyFrameObject.f_lasti */
	__u16 code_file; /* PyCodeObject.co_filename */
	__u16 code_name; /* PyCodeObject.co_qualname | PyCodeObject.co_name */
	__u16 code_lines; /* PyCodeObject.co_linetable | PyCodeObject.co_lnotab */
	__u16 code_first_line; /* PyCodeObject.co_firstlineno */
	__u16 code_instructions; /* PyCodeObject.co_code_adaptive | sizeof PyCodeObject */
	__u16 text_state; /* PyASCIIObject.state */
	__u16 ascii_text; /* sizeof PyASCIIObject */
	/* Where _Py_DebugOffsets has each of the offsets above, in the same order. */
	__u16 first_interpreter_at; /* _Py_DebugOffsets.runtime_state.interpreters_head */
	__u16 next_interpreter_at; /* _Py_DebugOffsets.interpreter_state.next */
	__u16 first_thread_at; /* _Py_DebugOffsets.interpreter_state.threads_head */
	__u16 next_thread_at; /* _Py_DebugOffsets.thread_state.next */
	__u16 thread_id_at; /* _Py_DebugOffsets.thread_state.thread_id */
	__u16 current_frame_at; /* _Py_DebugOffsets.thread_state.current_frame */
	__u16 frame_previous_at; /* _Py_DebugOffsets.interpreter_frame.previous */
	__u16 frame_code_at; /* _Py_DebugOffsets.interpreter_frame.executable */
	__u16 frame_instruction_at; /* _Py_DebugOffsets.interpreter_frame.instr_ptr */
	__u16 frame_marker_at; /* _Py_DebugOffsets.interpreter_frame.owner */
	__u16 code_file_at; /* _Py_DebugOffsets.code_object.filename */
	__u16 code_name_at; /* _Py_DebugOffsets.code_object.qualname */
	__u16 code_lines_at; /* _Py_DebugOffsets.code_object.linetable */
	__u16 code_first_line_at; /* _Py_DebugOffsets.code_object.firstlineno */
	__u16 code_instructions_at; /* _Py_DebugOffsets.code_object.co_code_adaptive */
	__u16 text_state_at; /* _Py_DebugOffsets.unicode_object.state */
	__u16 ascii_text_at; /* _Py_DebugOffsets.unicode_object.asciiobject_size */
};
/* clang-format on */

struct python_build {
	struct python_layout at;
	__u64 runtime; /* _PyRuntime */
} __attribute__((may_alias));

#define PYTHON_BUILD(layout) ((const struct python_build *)(layout)->own)

/* The start of a string or of bytes, from its length on. Only a string has the state. */
struct python_text {
	__u64 length, hash;
	__u32 state;
};

/* From the lowest bit up: the kind (3 bits, the bytes per character), compact, and ASCII. */
SHARED_FUNCTION __u8 python_text_flags(const struct python_layout *at, __u32 state)
{
	return state >> (at->is_free_threaded && at->version >= 14 ? 8 : 2);
}

/* Tells a code object from a later one, since a freed object's address is soon reused. */
SHARED_FUNCTION __u32 python_fingerprint(const struct python_layout *at,
                                         const struct object_copy *code,
                                         const struct python_text *name)
{
	__u64 hash = mix(word_at(code, at->code_file), word_at(code, at->code_name));

	/* Next to the first line lie counts, and from 3.12 a serial number. They never change. */
	for (int i = 0; i < 3; i++)
		hash = mix(hash, word_at(code, at->code_first_line + 8 * i));
	return mix(mix(mix(hash, word_at(code, at->code_lines)), name->length), name->hash);
}
