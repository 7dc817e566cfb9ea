/*
 * Where a JVM keeps what is read from it. libjvm.so exports tables for debuggers, which give the
 * offset of each field, the address of each static one, and the size of each type.
 */
#pragma once

#include "runtime/vm_memory.h"

#define OLDEST_JDK 8
#define NEWEST_JDK 27

/* A member, whether every version has it, and the names that it has had. */
/* clang-format off */
#define HOTSPOT_FIELDS(X) \
	X(major_version, true, "Abstract_VM_Version::_vm_major_version") \
	X(only_heap, false, "CodeCache::_heap") \
	X(heaps, false, "CodeCache::_heaps") \
	X(array_length, true, "GrowableArrayBase::_len", "GenericGrowableArray::_len") \
	X(array_items, true, "GrowableArray<int>::_data") \
	X(heap_memory, true, "CodeHeap::_memory") \
	X(heap_segment_map, true, "CodeHeap::_segmap") \
	X(heap_segment_shift, true, "CodeHeap::_log2_segment_size") \
	X(space_start, true, "VirtualSpace::_low") \
	X(space_limit, true, "VirtualSpace::_high_boundary") \
	X(block_is_used, true, "HeapBlock::Header::_used") \
	X(blob_name, true, "CodeBlob::_name") \
	X(blob_size, true, "CodeBlob::_size") \
	X(blob_header_size, true, "CodeBlob::_header_size") \
	X(blob_frame_size, true, "CodeBlob::_frame_size") \
	X(blob_oop_maps, true, "CodeBlob::_oop_maps") \
	X(blob_code, true, "CodeBlob::_code_offset", "CodeBlob::_code_begin") \
	X(blob_data, true, "CodeBlob::_data_offset") \
	X(blob_mutable_data, false, "CodeBlob::_mutable_data") \
	X(blob_relocation_size, false, "CodeBlob::_relocation_size") \
	X(nmethod_method, true, "nmethod::_method", "CompiledMethod::_method") \
	X(nmethod_compile_id, true, "nmethod::_compile_id") \
	X(nmethod_stubs, true, "nmethod::_stub_offset") \
	X(nmethod_immutable_data, false, "nmethod::_immutable_data") \
	X(nmethod_metadata, false, "nmethod::_metadata_offset") \
	X(nmethod_scopes, true, "nmethod::_scopes_data_offset", \
	  "CompiledMethod::_scopes_data_begin") \
	X(nmethod_pcs, true, "nmethod::_scopes_pcs_offset") \
	X(nmethod_dependencies, false, "nmethod::_dependencies_offset") \
	X(nmethod_original_pc, true, "nmethod::_orig_pc_offset") \
	X(nmethod_deopt, true, "nmethod::_deoptimize_offset", \
	  "CompiledMethod::_deopt_handler_begin", "nmethod::_deopt_handler_offset", \
	  "nmethod::_deopt_handler_entry_offset") \
	X(nmethod_handle_deopt, false, "nmethod::_deoptimize_mh_offset", \
	  "CompiledMethod::_deopt_mh_handler_begin", "nmethod::_deopt_mh_handler_offset") \
	X(pc_offset, true, "PcDesc::_pc_offset") \
	X(pc_scope, true, "PcDesc::_scope_decode_offset") \
	X(method_constants, true, "Method::_constMethod") \
	X(method_pool, true, "ConstMethod::_constants") \
	X(method_flags, true, "ConstMethod::_flags", "ConstMethod::_flags._flags") \
	X(method_code_size, true, "ConstMethod::_code_size") \
	X(method_name, true, "ConstMethod::_name_index") \
	X(pool_class, true, "ConstantPool::_pool_holder") \
	X(pool_length, true, "ConstantPool::_length") \
	X(pool_file, false, "ConstantPool::_source_file_name_index") \
	X(class_file, false, "InstanceKlass::_source_file_name_index") \
	X(class_name, true, "Klass::_name") \
	X(class_loader, true, "Klass::_class_loader_data", "InstanceKlass::_class_loader_data") \
	X(class_next, false, "Klass::_next_link") \
	X(loader_classes, false, "ClassLoaderData::_klasses") \
	X(symbol_references, true, "Symbol::_hash_and_refcount", "Symbol::_refcount") \
	X(symbol_length, true, "Symbol::_length") \
	X(symbol_text, true, "Symbol::_body") \
	X(interpreter, true, "AbstractInterpreter::_code") \
	X(queue_start, true, "StubQueue::_stub_buffer") \
	X(queue_size, true, "StubQueue::_queue_end") \
	X(codelet_size, true, "InterpreterCodelet::_size") \
	X(codelet_description, true, "InterpreterCodelet::_description") \
	X(call_stub_return, true, "StubRoutines::_call_stub_return_address") \
	X(counters_start, false, "PerfMemory::_start") \
	X(counters_end, false, "PerfMemory::_top") \
	X(thread_list, false, "ThreadsSMRSupport::_java_thread_list") \
	X(thread_list_length, false, "ThreadsList::_length") \
	X(thread_list_items, false, "ThreadsList::_threads") \
	X(first_thread, false, "Threads::_thread_list") \
	X(thread_next, false, "JavaThread::_next") \
	X(thread_object, false, "JavaThread::_threadObj") \
	X(thread_system, false, "Thread::_osthread", "JavaThread::_osthread") \
	X(thread_id, false, "OSThread::_thread_id") \
	X(oop_base, false, "CompressedOops::_base", "CompressedOops::_narrow_oop._base", \
	  "Universe::_narrow_oop._base") \
	X(oop_shift, false, "CompressedOops::_shift", "CompressedOops::_narrow_oop._shift", \
	  "Universe::_narrow_oop._shift")

#define HOTSPOT_TYPES(X) \
	X(block_bytes, true, "HeapBlock") \
	X(nmethod_bytes, true, "nmethod") \
	X(pc_bytes, true, "PcDesc") \
	X(method_bytes, true, "ConstMethod") \
	X(pool_bytes, true, "ConstantPool") \
	X(codelet_bytes, true, "InterpreterCodelet")
/* clang-format on */

/* A member that this version lacks is 0. */
struct hotspot_layout {
#define X(member, ...) uint64_t member;
	HOTSPOT_FIELDS(X)
	HOTSPOT_TYPES(X)
#undef X
	unsigned version; /* The JDK's. */
};

/* Gives the address of an exported variable in the process, or 0. */
typedef uint64_t symbol_finder(void *context, const char *name);

/* False for a JVM that is not HotSpot, or is of an unknown version. */
bool hotspot_read_layout(struct vm_memory *vm, symbol_finder *find, void *context,
                         struct hotspot_layout *ret);

/* Slots of an interpreted frame, from its frame pointer. */
enum {
	FRAME_SENDER_SP = -1 * 8,
	FRAME_METHOD = -3 * 8,
};

/* The slot of the bytecode pointer, which the JVM's tables do not give. */
static inline int frame_bytecode_offset(const struct hotspot_layout *layout)
{
#if defined(__x86_64__)
	return (layout->version == 8 ? -7 : -8) * 8;
#else
	return (layout->version == 8 ? -7 : -9) * 8;
#endif
}
