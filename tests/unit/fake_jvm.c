#include "fake_jvm.h"

#include "base/text.h"

#define AT(offset) (FAKE_JVM + (offset))
#define ENTRY_SIZE 32

enum {
	STATICS = 0x10,
	HEAP_LIST = 0x60,
	HEAP = 0x80,
	SEGMENT_MAP = 0xc0,
	QUEUE = 0xd0,
	THREAD_LIST = 0xe0,
	THREAD = 0x100,
	COUNTERS = 0x120,
	SYMBOLS = 0x200,
	LOADER = 0x2a0,
	POOL = 0x2b0,
	PRICE = 0x340,
	CODELET = 0x3c0,
	CODELET_END = 0x400,
	PCS = 0x400,
	SCOPES = 0x420,
	METADATA = 0x440,
	THREAD_OBJECT = 0x480,
	STRING = 0x4a0,
	CHARACTERS = 0x4c0,
	VARIABLES = FAKE_TABLES,
	FIELDS = 0x880,
	TYPES = 0x1100,
	TEXTS = 0x1200,
};

static const struct {
	const char *name;
	uint64_t value;
} variables[] = {
	{"Structs", AT(FIELDS)},
	{"StructEntryArrayStride", ENTRY_SIZE},
	{"StructEntryTypeNameOffset", 0},
	{"StructEntryFieldNameOffset", 8},
	{"StructEntryOffsetOffset", 16},
	{"StructEntryAddressOffset", 24},
	{"Types", AT(TYPES)},
	{"TypeEntryArrayStride", ENTRY_SIZE},
	{"TypeEntryTypeNameOffset", 0},
	{"TypeEntrySizeOffset", 16},
};

/* A value is an offset, or an address. Fields without a name are the sizes of types. */
static const struct {
	const char *type, *field;
	uint64_t value;
} entries[] = {
	{"Abstract_VM_Version", "_vm_major_version", AT(FAKE_VERSION)},
	{"CodeCache", "_heaps", AT(STATICS + 8)},
	{"AbstractInterpreter", "_code", AT(STATICS + 16)},
	{"StubRoutines", "_call_stub_return_address", AT(STATICS + 24)},
	{"PerfMemory", "_start", AT(STATICS + 32)},
	{"PerfMemory", "_top", AT(STATICS + 40)},
	{"ThreadsSMRSupport", "_java_thread_list", AT(STATICS + 48)},
	{"CompressedOops", "_base", AT(STATICS + 56)},
	{"CompressedOops", "_shift", AT(STATICS + 64)},
	{"GrowableArrayBase", "_len", 0},
	{"GrowableArray<int>", "_data", 8},
	{"CodeHeap", "_memory", 0},
	{"CodeHeap", "_segmap", 16},
	{"CodeHeap", "_log2_segment_size", 32},
	{"VirtualSpace", "_low", 0},
	{"VirtualSpace", "_high_boundary", 8},
	{"HeapBlock::Header", "_used", 4},
	{"CodeBlob", "_name", 0},
	{"CodeBlob", "_oop_maps", 8},
	{"CodeBlob", "_mutable_data", 16},
	{"CodeBlob", "_size", 24},
	{"CodeBlob", "_header_size", 28},
	{"CodeBlob", "_frame_size", 32},
	{"CodeBlob", "_code_offset", 36},
	{"CodeBlob", "_data_offset", 40},
	{"CodeBlob", "_relocation_size", 44},
	{"nmethod", "_method", 48},
	{"nmethod", "_immutable_data", 56},
	{"nmethod", "_stub_offset", 64},
	{"nmethod", "_scopes_pcs_offset", 68},
	{"nmethod", "_scopes_data_offset", 72},
	{"nmethod", "_orig_pc_offset", 76},
	{"nmethod", "_compile_id", 80},
	{"nmethod", "_deopt_handler_offset", 84},
	{"PcDesc", "_pc_offset", 0},
	{"PcDesc", "_scope_decode_offset", 4},
	{"Method", "_constMethod", 8},
	{"ConstMethod", "_constants", 0},
	{"ConstMethod", "_flags._flags", 8},
	{"ConstMethod", "_code_size", 10},
	{"ConstMethod", "_name_index", 12},
	{"ConstantPool", "_pool_holder", 0},
	{"ConstantPool", "_length", 8},
	{"ConstantPool", "_source_file_name_index", 12},
	{"Klass", "_name", 0},
	{"Klass", "_class_loader_data", 8},
	{"Klass", "_next_link", 16},
	{"ClassLoaderData", "_klasses", 8},
	{"Symbol", "_hash_and_refcount", 0},
	{"Symbol", "_length", 4},
	{"Symbol", "_body", 8},
	{"StubQueue", "_stub_buffer", 0},
	{"StubQueue", "_queue_end", 8},
	{"InterpreterCodelet", "_description", 0},
	{"InterpreterCodelet", "_size", 8},
	{"ThreadsList", "_length", 0},
	{"ThreadsList", "_threads", 8},
	{"JavaThread", "_threadObj", 0},
	{"Thread", "_osthread", 8},
	{"OSThread", "_thread_id", 24},
	{"HeapBlock", NULL, 8},
	{"nmethod", NULL, 88},
	{"PcDesc", NULL, 16},
	{"ConstMethod", NULL, 16},
	{"ConstantPool", NULL, 16},
	{"InterpreterCodelet", NULL, 16},
};

#define PUT(memory, offset, type, ...) \
	memcpy((memory) + (offset), (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

uint64_t fake_jvm_symbol(void *context, const char *name)
{
	for (size_t i = 0; i < ARRAY_LENGTH(variables); i++)
		if (text_equal(name + strlen("gHotSpotVM"), variables[i].name))
			return AT(VARIABLES + 8 * i);
	return 0;
}

static uint64_t put_text(uint8_t *memory, size_t *at, const char *text)
{
	size_t start = *at;

	*at = (uint8_t *)stpcpy((char *)memory + start, text) + 1 - memory;
	return AT(start);
}

static void put_tables(uint8_t *memory)
{
	size_t texts = TEXTS, fields = FIELDS, types = TYPES;

	for (size_t i = 0; i < ARRAY_LENGTH(variables); i++)
		PUT(memory, VARIABLES + 8 * i, uint64_t, variables[i].value);
	for (size_t i = 0; i < ARRAY_LENGTH(entries); i++) {
		size_t *at = entries[i].field ? &fields : &types;
		uint64_t type = put_text(memory, &texts, entries[i].type);
		uint64_t field = put_text(memory, &texts, entries[i].field ?: "");
		PUT(memory, *at, uint64_t, type, field);
		PUT(memory, *at + (entries[i].value < FAKE_JVM ? 16 : 24), uint64_t,
		    entries[i].value);
		*at += ENTRY_SIZE;
	}
}

static void put_class(uint8_t *memory)
{
	static const char *const symbols[] = {"app/Cart", "total", "price", "Cart.java"};
	static const size_t methods[] = {FAKE_TOTAL, PRICE};

	for (size_t i = 0; i < ARRAY_LENGTH(symbols); i++) {
		PUT(memory, SYMBOLS + 32 * i, uint32_t, 1, strlen(symbols[i]));
		stpcpy((char *)memory + SYMBOLS + 32 * i + 8, symbols[i]);
		PUT(memory, POOL + 16 + 8 * i, uint64_t, AT(SYMBOLS + 32 * i));
	}
	PUT(memory, FAKE_CLASS, uint64_t, AT(SYMBOLS), AT(LOADER));
	PUT(memory, LOADER + 8, uint64_t, AT(FAKE_CLASS));
	PUT(memory, POOL, uint64_t, AT(FAKE_CLASS), 4 | 3ULL << 32);
	for (size_t i = 0; i < ARRAY_LENGTH(methods); i++) {
		PUT(memory, methods[i] + 8, uint64_t, AT(methods[i] + 16), AT(POOL));
		PUT(memory, methods[i] + 24, uint16_t, 1, 8, i + 1);
		/* Line 10 or 20 from the first bytecode, and the next line from the fifth. */
		PUT(memory, methods[i] + 40, uint8_t, 0xff, 1, 20 * (i + 1) + 1, 4 << 3 | 1, 0);
	}
}

static void put_code(uint8_t *memory)
{
	size_t blob = FAKE_BLOCK + 8, code = FAKE_CODE - blob;

	PUT(memory, HEAP_LIST, uint64_t, 1, AT(HEAP_LIST + 16), AT(HEAP));
	PUT(memory, HEAP, uint64_t, AT(FAKE_BLOCK), AT(FAKE_BLOCK) + (64 << 20), AT(SEGMENT_MAP), 0,
	    7);
	PUT(memory, SEGMENT_MAP, uint8_t, 0, 1, 0xff, 0xff);
	PUT(memory, FAKE_BLOCK, uint32_t, 2, 1);
	PUT(memory, blob, uint64_t, AT(TEXTS), 1, AT(METADATA));
	PUT(memory, blob + 24, uint32_t, 248, 88, FAKE_FRAME_SIZE / 8, code, 248, 0);
	PUT(memory, blob + 48, uint64_t, AT(FAKE_TOTAL), AT(PCS));
	PUT(memory, blob + 64, uint32_t, code + 64, 0, SCOPES - PCS, 8, 1, code + 64);
	PUT(memory, PCS, uint32_t, -1, 0, 0, 0, FAKE_RETURN - FAKE_CODE, 4);
	/* For each scope: its caller, its method and its bytecode, with 1 added to each byte. */
	PUT(memory, SCOPES + 1, uint8_t, 1, 2, 2, 2, 3, 7);
	PUT(memory, METADATA, uint64_t, AT(FAKE_TOTAL), AT(PRICE));
	PUT(memory, QUEUE, uint64_t, AT(CODELET), CODELET_END - CODELET);
	PUT(memory, CODELET, uint64_t, AT(TEXTS), CODELET_END - CODELET);
#if defined(__x86_64__)
	/* push rbp; sub rsp, 32; push rax; nop; pop rax; 3 nops; call; add rsp, 32; pop rbp; ret */
	PUT(memory, FAKE_CODE, uint8_t, 0x55, 0x48, 0x83, 0xec, 32, 0x50, 0x90, 0x58, 0x90, 0x90,
	    0x90, 0xe8, 0, 0, 0, 0, 0x48, 0x83, 0xc4, 32, 0x5d, 0xc3);
#else
	/* sub sp, 48; stp fp, lr; 1 nop; bl; ldp fp, lr; add sp, 48; ret */
	PUT(memory, FAKE_CODE, uint32_t, 0xd100c3ff, 0xa9027bfd, 0xd503201f, 0x94000000, 0xa9427bfd,
	    0x9100c3ff, 0xd65f03c0);
#endif
}

static void put_thread(uint8_t *memory)
{
	PUT(memory, THREAD_LIST, uint64_t, 1, AT(THREAD_LIST + 16), AT(THREAD));
	PUT(memory, THREAD, uint64_t, AT(THREAD + 16), AT(THREAD), AT(THREAD_OBJECT),
	    FAKE_THREAD_ID);
	PUT(memory, THREAD_OBJECT + 20, uint32_t, AT(STRING));
	PUT(memory, STRING + 12, uint32_t, AT(CHARACTERS));
	PUT(memory, CHARACTERS + 12, uint32_t, strlen(FAKE_THREAD_NAME));
	stpcpy((char *)memory + CHARACTERS + 16, FAKE_THREAD_NAME);
}

uint8_t *fake_jvm(struct buffer *excerpt)
{
	buffer_append(excerpt, &(struct excerpt){FAKE_JVM, FAKE_JVM_SIZE}, sizeof(struct excerpt));
	uint8_t *memory = memset(buffer_extend(excerpt, FAKE_JVM_SIZE), 0, FAKE_JVM_SIZE);

	PUT(memory, STATICS, uint64_t, 25, AT(HEAP_LIST), AT(QUEUE), 0, AT(COUNTERS),
	    AT(FAKE_UNLOADED_CLASSES + 8), AT(THREAD_LIST));
	PUT(memory, COUNTERS + 24, uint32_t, 32, 1, 64, 20, 0, 0, 56);
	stpcpy((char *)memory + COUNTERS + 52, "java.cls.unloadedClasses");
	put_tables(memory);
	put_class(memory);
	put_code(memory);
	put_thread(memory);
	return memory;
}
