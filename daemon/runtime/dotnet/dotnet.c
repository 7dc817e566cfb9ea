/* .NET, read from outside: the methods that it has compiled, and those that came precompiled. */
#include "base/text.h"
#include "runtime/dotnet/diagnostics.h"
#include "runtime/dotnet/il_offsets.h"
#include "runtime/dotnet/managed_code.h"
#include "runtime/dotnet/pdb.h"
#include "runtime/frame_cache.h"

#define MOST_FETCHES 512
#define REMEMBERED_MODULES 256
#define MOST_UNPACKED (8 * MIB) /* Of the PDBs that are embedded in one process's assemblies. */
#define STUB "(stub)"
#define DYNAMIC_METHOD "(dynamic method)"

struct method_descriptor {
	uint16_t token;
	uint8_t place_in_chunk, entry_flags;
	uint16_t slot, flags;
};

enum {
	CHUNK_SIZE = 24,
	CHUNK_TOKEN = 18,
	TOKEN_BITS = 12, /* In the descriptor, and as many in its chunk. */
	KIND_MASK = 7,
	KIND_DYNAMIC = 7,
	DYNAMIC_NAME = 32,
	TYPE_FLAGS = 8,
	TYPE_VIRTUALS = 12,
	TYPE_MODULE = 24,
	TYPE_SLOTS = 48,
	HAS_MODULE_SLOT = 0x10,
};

struct dotnet {
	struct frame_cache cache;
	struct interpreter_layout layout;
	struct known_module {
		uint64_t image;
		struct metadata metadata;
		bool has_sought_pdb;
		char *pdb_path;
		struct buffer embedded_pdb;
	} modules[REMEMBERED_MODULES];
	size_t modules_seen, unpacked;
};

static const struct code_reader reader;

static struct code_map *attach(const struct code_map_inputs *inputs)
{
	if (inputs->layout.runtime != RUNTIME_dotnet || inputs->bias == UNKNOWN_BIAS)
		return NULL;
	struct dotnet *dotnet = NEW(struct dotnet);
	dotnet->cache.map.reader = &reader;
	dotnet->layout = inputs->layout;
	dotnet->cache.landmark =
		inputs->bias + ((const struct dotnet_layout *)inputs->layout.own)->table;
	return &dotnet->cache.map;
}

static void forget_module(struct dotnet *dotnet, struct known_module *module)
{
	dotnet->unpacked -= module->embedded_pdb.capacity;
	buffer_deinit(&module->embedded_pdb);
	free(module->pdb_path);
	*module = (struct known_module){0};
}

static void forget(struct code_map *map)
{
	struct dotnet *dotnet = (struct dotnet *)map;

	for (size_t i = 0; i < REMEMBERED_MODULES; i++)
		forget_module(dotnet, &dotnet->modules[i]);
	frame_cache_forget(map);
}

static void detach(struct code_map *map)
{
	forget(map);
	frame_cache_detach(map);
}

static size_t memory(const struct code_map *map)
{
	return frame_cache_memory(map) + ((const struct dotnet *)map)->unpacked;
}

/* In .NET 8 a generic type points at its arguments' module, and keeps its own in an extra slot. */
static uint64_t module_of(struct vm_memory *vm, unsigned version, uint64_t type)
{
	uint16_t flags = vm_u16(vm, type + TYPE_FLAGS);

	if (version > 8 || !(flags & HAS_MODULE_SLOT))
		return vm_u64(vm, type + TYPE_MODULE);
	uint64_t slot = __builtin_popcount(flags & (HAS_MODULE_SLOT - 1));
	/* All but two slots follow the virtual method table, which has a word per eight methods. */
	if (slot >= 2)
		slot += (vm_u16(vm, type + TYPE_VIRTUALS) + 7) / 8;
	return vm_u64(vm, type + TYPE_SLOTS + 8 * slot);
}

/* The cache entry for `image`, or else the oldest entry, to be reused. */
static struct known_module *place_of_module(struct dotnet *dotnet, uint64_t image)
{
	for (size_t i = 0; i < REMEMBERED_MODULES; i++)
		if (dotnet->modules[i].image == image)
			return &dotnet->modules[i];
	return &dotnet->modules[dotnet->modules_seen++ % REMEMBERED_MODULES];
}

static struct known_module *recall_module(struct dotnet *dotnet, struct vm_memory *vm,
                                          uint64_t module, bool is_collectible)
{
	const struct dotnet_layout *at = (const void *)dotnet->layout.own;
	uint64_t file = vm_u64(vm, vm_u64(vm, module + at->module_assembly) + 8);
	uint64_t image = vm_u64(vm, vm_u64(vm, file + at->image_layout) + 8);
	struct known_module *known = place_of_module(dotnet, image);

	if (!is_collectible && !vm->failed && known->image == image && known->metadata.strings)
		return known;
	struct known_module now = {image, metadata_read(vm, image)};
	if (known->image == image && memcmp(known->metadata.symbols_id, now.metadata.symbols_id,
	                                    sizeof(now.metadata.symbols_id)) == 0) {
		known->metadata = now.metadata;
		return known;
	}
	forget_module(dotnet, known);
	*known = now;
	return known;
}

static void seek_pdb(struct dotnet *dotnet, struct known_module *module, struct vm_memory *vm)
{
	module->has_sought_pdb = true;
	module->embedded_pdb =
		pdb_unpack(vm, module->image, MOST_UNPACKED - MIN(dotnet->unpacked, MOST_UNPACKED));
	dotnet->unpacked += module->embedded_pdb.capacity;
	if (!module->embedded_pdb.size)
		module->pdb_path = pdb_locate(dotnet->cache.pid, module->image);
}

/* The PDB file is not kept open, since that would keep its mount busy. */
static void find_line(struct dotnet *dotnet, struct known_module *module,
                      const struct managed_code *code, uint32_t row, uint64_t at,
                      struct code_description *ret)
{
	struct vm_memory vm = {{.id = dotnet->cache.pid}, .fetch_limit = MOST_FETCHES};

	if (!module->has_sought_pdb)
		seek_pdb(dotnet, module, &vm);
	if (!module->pdb_path && !module->embedded_pdb.size)
		return;
	int64_t offset = il_offset_at(&vm, code, dotnet->layout.version, at);
	if (offset < 0)
		return;
	AUTO_CLOSE int fd = module->pdb_path ? pdb_open(dotnet->cache.pid, module->pdb_path) : -1;
	vm = (struct vm_memory){{cursor_over(module->embedded_pdb.data, module->embedded_pdb.size),
	                         .file = fd < 0 ? NULL : &fd},
	                        .fetch_limit = MOST_FETCHES};
	pdb_find_line(&vm, 0, &module->metadata, row, offset, ret);
}

static void describe_method(struct dotnet *dotnet, struct vm_memory *vm,
                            const struct managed_code *code, uint64_t at,
                            struct code_description *ret)
{
	struct method_descriptor method;

	vm_read(vm, code->method, &method, sizeof(method));
	if ((method.flags & KIND_MASK) == KIND_DYNAMIC) {
		/* Each descriptor grew by a word in .NET 9. */
		uint64_t name = code->method + DYNAMIC_NAME - (dotnet->layout.version < 9 ? 8 : 0);
		vm_text(vm, vm_u64(vm, name), ret->name, sizeof(ret->name));
	} else {
		uint64_t chunk = code->method - 8 * (uint64_t)method.place_in_chunk - CHUNK_SIZE;
		uint32_t mask = (1 << TOKEN_BITS) - 1;
		uint32_t row = (vm_u16(vm, chunk + CHUNK_TOKEN) & mask) << TOKEN_BITS |
		               (method.token & mask);
		uint64_t module = module_of(vm, dotnet->layout.version, vm_u64(vm, chunk));
		struct known_module *known =
			recall_module(dotnet, vm, module, code->is_collectible);
		if (!metadata_method_name(vm, &known->metadata, row, ret->name, sizeof(ret->name)))
			*ret->name = '\0';
		else
			find_line(dotnet, known, code, row, at, ret);
	}
	/* A module that was emitted at run time has no file. */
	if (!*ret->name)
		snprintf(ret->name, sizeof(ret->name), DYNAMIC_METHOD);
}

static uint64_t hash_of(const char *text)
{
	uint64_t hash = 1;

	while (*text)
		hash = mix(hash, (uint8_t)*text++);
	return hash;
}

/* Stubs end in a jump, so they are never callers. Some, like the write barrier, are in no map. */
static void read_frame(struct code_map *map, const struct frame_query *query)
{
	struct dotnet *dotnet = (struct dotnet *)map;
	struct vm_memory vm = {{.id = dotnet->cache.pid}, .fetch_limit = MOST_FETCHES};
	struct found_frame found = {{.rule = {UNWIND_JIT}}, .unsure_name = DYNAMIC_METHOD};
	struct code_description *description = &found.description;
	uint64_t at = query->frame ? query->frame->at.v : 0;
	bool is_interrupted = query->frame && query->frame->is_interrupted;
	struct managed_code code;

	bool is_known = managed_code_find(&vm, &dotnet->layout, vm_u64(&vm, dotnet->cache.landmark),
	                                  at, &code);
	if (is_known && code.method) {
		description->rule =
			runtime_function_rule(&vm, code.base, code.function, at, is_interrupted);
		describe_method(dotnet, &vm, &code, at, description);
	} else if (vm.failed || code.is_collectible || (!is_known && !is_interrupted)) {
		description->gap = GAP_JIT_CODE_GONE;
		description->rule.kind = UNWIND_GONE;
		found.unsure_name = NULL;
		found.unit = at;
	} else {
		snprintf(description->name, sizeof(description->name), STUB);
		description->rule = is_interrupted ? unwind_rule_fixed_frame(0) : description->rule;
		description->rule.flags |= is_interrupted ? RULE_INFERRED : 0;
	}
	if (code.is_collectible && !description->gap) {
		found.unit = code.start;
		found.identity = mix(hash_of(description->name), code.method);
	}
	frame_cache_keep(&dotnet->cache, query, &found);
}

static const struct code_reader reader = {
	attach,
	detach,
	frame_cache_update,
	.memory = memory,
	forget,
	.find_frame = frame_cache_find,
	read_frame,
	frame_cache_describe,
};

/* From a perf map's "int64 [App] App.List`1[System.__Canon]::Total(int32)[OptimizedTier1]". */
static bool describe(const struct generated_code *code, struct code_description *description)
{
	const char *method = strstr(code->name, "::"), *assembly_end = strstr(code->name, "] ");
	size_t length = 0;
	int depth = 0;

	if (!method || !assembly_end || assembly_end > method || !strstr(method, ")["))
		return false;
	for (const char *at = code->name; at < method; at++) {
		depth += *at == '[';
		if (!depth && *at == ' ')
			length = 0;
		else if (!depth && length < EMBER_MAX_NAME)
			description->name[length++] = *at;
		depth -= *at == ']';
	}
	snprintf(description->name + length, sizeof(description->name) - length, ".%.*s",
	         (int)strcspn(method + 2, "("), method + 2);
	return true;
}

static uint32_t advise(const struct launch *launch, bool has_map)
{
	return PROCESS_WRITES_MAP_IF_ASKED;
}

const struct runtime dotnet_runtime = {
	".NET",
	.files = "libcoreclr.so",
	.map_fix = "Ember reads .NET 8 to 10 on x86-64. For any other, use emberctl capture "
		   "--dotnet-perfmap, or start it with DOTNET_PerfMapEnabled=1 in its environment.",
	.ask_for_map = dotnet_ask_for_map,
	.process_name = ".NET process",
	.advise = advise,
	.fallback_advice = PROCESS_WRITES_MAP_IF_ASKED,
	.module = "[dotnet]",
	.identify = dotnet_identify,
	.reader = &reader,
	.describe = describe,
};
