#include "runtime/hotspot/reader.h"

#include "base/text.h"
#include "process/locate.h"
#include "runtime/hotspot/instruction.h"
#include "runtime/hotspot/jvm.h"
#include "unwind/machine.h"

#define MOST_MEMORY (4 * MIB)
/* The most reads for one frame. Most take tens; one with many new inlined methods, hundreds. */
#define MOST_FETCHES 2048

struct library {
	struct binary *binary;
	uint64_t bias;
};

/* The same code runs under the lock, where it stops at a cache miss, and on a worker. */
struct frame_lookup {
	struct jvm *jvm;
	const struct frame_query *query;
	bool may_read;
	uint32_t rule, chain;
};

static void read_code_ranges(struct jvm *jvm)
{
	struct code_heaps heaps;

	code_heaps_read(&jvm->vm, &jvm->layout, &heaps);
	uint64_t call_stub_return = vm_u64(&jvm->vm, jvm->layout.call_stub_return);
	if (jvm->vm.failed)
		return;
	jvm->heaps = heaps;
	jvm->call_stub_return = call_stub_return;
	codelets_read(&jvm->vm, &jvm->layout, &jvm->codelets);
}

struct code_map *hotspot_reader_create(struct process_memory memory, symbol_finder *find,
                                       void *context)
{
	AUTO_FREE struct jvm *jvm = NEW(struct jvm);

	jvm->vm.source = memory;
	if (!hotspot_read_layout(&jvm->vm, find, context, &jvm->layout))
		return NULL;
	jvm->map = (struct code_map){&hotspot_reader, .changes = 1};
	jvm_cache_init(&jvm->cache);
	read_code_ranges(jvm);
	return &TAKE(jvm)->map;
}

static uint64_t find_symbol(void *context, const char *name)
{
	const struct library *library = context;
	struct elf_addr address;

	return binary_find_symbol(library->binary, name, &address, NULL) ? address.v + library->bias
	                                                                 : 0;
}

static struct code_map *attach_to(const struct code_map_inputs *inputs,
                                  const struct mapping *mapping)
{
	AUTO(binary_destroy) struct binary *binary = NULL;
	struct code_map *map = NULL;
	struct located located;
	struct elf_addr middle;
	/* The first and last pages of a mapping may also hold other segments. */
	struct proc_addr at = {mapping->start.v + (mapping->end.v - mapping->start.v) / 2};

	if (!locate_mapped_file(inputs->roots, &inputs->lineage, mapping, false, &located) ||
	    binary_open(located.fd, &binary) < 0 ||
	    !binary_address_of(binary, mapping_offset(mapping, at), &middle))
		return NULL;
	for (size_t i = inputs->lineage.own; i-- > 0 && !map;)
		map = hotspot_reader_create((struct process_memory){.id = inputs->lineage.ids[i]},
		                            find_symbol,
		                            &(struct library){binary, at.v - middle.v});
	return map;
}

static struct code_map *attach(const struct code_map_inputs *inputs)
{
	for (size_t i = 0; i < inputs->space->mappings.count && !inputs->is_gone; i++) {
		const struct mapping *mapping = &inputs->space->mappings.items[i];
		if (mapping->file && text_equal(text_basename(mapping->file->path), "libjvm.so"))
			return attach_to(inputs, mapping);
	}
	return NULL;
}

static void detach(struct code_map *map)
{
	struct jvm *jvm = (struct jvm *)map;

	jvm_cache_deinit(&jvm->cache);
	java_threads_deinit(&jvm->threads);
	free(jvm->codelets.starts.items);
	free(jvm);
}

static size_t memory(const struct code_map *map)
{
	const struct jvm *jvm = (const struct jvm *)map;

	return sizeof(*jvm) + jvm_cache_memory(&jvm->cache) + java_threads_memory(&jvm->threads);
}

static void forget(struct code_map *map)
{
	struct jvm *jvm = (struct jvm *)map;

	jvm_cache_deinit(&jvm->cache);
	jvm_cache_init(&jvm->cache);
	java_threads_deinit(&jvm->threads);
	jvm->threads = (struct java_threads){.path = jvm->threads.path};
	map->changes++;
}

static void update(struct code_map *map, const struct code_map_inputs *inputs)
{
	struct jvm *jvm = (struct jvm *)map;

	/* Its pid may have been reused, so read no more from it. */
	if (inputs->is_gone)
		jvm->vm.source.id = 0;
	if (memory(map) > MOST_MEMORY && !inputs->is_gone)
		forget(map);
	/* A JVM that was first seen during its startup may have added code ranges since. */
	if (jvm_begin(jvm) && jvm->cache.methods.values.count == 0)
		read_code_ranges(jvm);
	jvm->vm.failed = jvm->has_ended;
	jvm_sweep(jvm);
	map->updated_at = jvm->now;
}

static void mark(struct frame_lookup *lookup, enum gap_reason gap)
{
	lookup->chain = jvm_add_chain(lookup->jvm, 0, gap);
}

static bool cut(struct frame_lookup *lookup, enum unwind_rule_kind kind)
{
	lookup->rule = jvm_add_rule(lookup->jvm, (struct unwind_rule){kind});
	mark(lookup, GAP_JIT_CODE_GONE);
	return true;
}

static bool pc_is_checked(struct frame_lookup *lookup, const struct known_pc *pc)
{
	if (pc->kind == PC_GONE)
		return pc->time >= lookup->query->time;
	if (pc->kind != PC_IN_BLOB && pc->kind != PC_DEOPTIMISED)
		return true;
	struct known_blob *blob = &lookup->jvm->cache.blobs.values.items[pc->blob];
	if (lookup->may_read && blob->generation == pc->generation &&
	    blob->checked_at < lookup->query->time) {
		/* Count this sample as a use first: the blob may have been freed since. */
		blob->used_at = MAX(blob->used_at, lookup->query->time);
		jvm_check_blob(lookup->jvm, blob);
	}
	return blob->generation == pc->generation && blob->checked_at >= lookup->query->time;
}

static bool find_pc(struct frame_lookup *lookup, uint64_t resume, bool is_interrupted,
                    struct known_pc *ret)
{
	struct jvm *jvm = lookup->jvm;
	uint64_t key = resume << 1 | is_interrupted;
	const struct known_pc *known = RECORD_FIND(jvm->cache.pcs, key);

	if (known && pc_is_checked(lookup, known)) {
		*ret = *known;
		return true;
	}
	if (!lookup->may_read)
		return false;
	*ret = jvm_read_pc(jvm, resume, is_interrupted);
	*RECORD_GET(jvm->cache.pcs, key) = *ret;
	jvm->vm.failed = jvm->has_ended;
	return true;
}

static bool find_line(struct frame_lookup *lookup, const struct known_name *method, uint32_t index)
{
	struct jvm *jvm = lookup->jvm;
	struct bytecode_key key = {method->bytecodes.start, method->name, index};
	const uint32_t *known = RECORD_FIND(jvm->cache.bytecodes, key);

	if (!known && !lookup->may_read)
		return false;
	lookup->chain = known ? *known
	                      : jvm_add_chain(jvm, method->name,
	                                      java_line(&jvm->vm, &jvm->layout, method->bytecodes,
	                                                (int32_t)index));
	if (!known)
		*RECORD_GET(jvm->cache.bytecodes, key) = lookup->chain;
	return true;
}

/* The frame's bytecode slot is updated only at calls. In between, a register has the address. */
static uint64_t bytecode_index(const struct frame_lookup *lookup, struct java_bytecodes bytecodes)
{
	const struct frame_query *query = lookup->query;
	uint64_t address = query->state->registers[BYTECODE_REGISTER];

	if (!bytecodes.size)
		return 0;
	if (query->frame->stack_pointer != query->state->registers[REGISTER_SP] ||
	    address - bytecodes.start >= bytecodes.size) {
		if (!stack_read(query->state,
		                query->frame->frame_pointer +
		                        frame_bytecode_offset(&lookup->jvm->layout),
		                &address))
			return UINT64_MAX;
	}
	/* A native method has 0 there, and JDK 8 an index while it collects garbage. */
	return address <= UINT16_MAX ? address : address - bytecodes.start;
}

/* A bytecode index outside the method may mean that the method was redefined, so read it again. */
static bool method_is_checked(const struct frame_lookup *lookup, const struct known_name *known)
{
	int64_t time = lookup->query->time;

	return jvm_name_is_checked(lookup->jvm, known, time) &&
	       (known->checked_at >= time || lookup->jvm->has_ended ||
	        bytecode_index(lookup, known->bytecodes) <= known->bytecodes.size);
}

static bool find_interpreted(struct frame_lookup *lookup)
{
	const struct frame_query *query = lookup->query;
	struct jvm *jvm = lookup->jvm;
	uint64_t address;

	if (!stack_read(query->state, query->frame->frame_pointer + FRAME_METHOD, &address))
		return true; /* Unwinding to its caller fails too, and gives the gap reason. */
	const struct known_name *known = RECORD_FIND(jvm->cache.methods, address);
	bool is_checked = method_is_checked(lookup, known);
	if (!is_checked && !lookup->may_read)
		return false;
	struct known_name method = is_checked ? *known : jvm_read_method(jvm, address);
	uint64_t index = bytecode_index(lookup, method.bytecodes);
	if (method.name && method.since <= query->time && index <= method.bytecodes.size)
		return find_line(lookup, &method, index);
	mark(lookup, GAP_CODE_GONE);
	return true;
}

static bool find_class(struct frame_lookup *lookup)
{
	const struct frame_query *query = lookup->query;
	const struct known_name *known = RECORD_FIND(lookup->jvm->cache.classes, query->type);
	bool is_checked = jvm_name_is_checked(lookup->jvm, known, query->time);

	if (!is_checked && !lookup->may_read)
		return false;
	struct known_name class = is_checked ? *known : jvm_read_class(lookup->jvm, query->type);
	cut(lookup, UNWIND_ROOT);
	if (class.name && class.since <= query->time)
		lookup->chain = jvm_add_chain(lookup->jvm, class.name, 0);
	return true;
}

static bool find_frame(struct frame_lookup *lookup)
{
	const struct frame_query *query = lookup->query;
	const struct walk_frame *frame = query->frame;
	uint64_t original_pc;
	struct known_pc pc;

	if (!frame)
		return find_class(lookup);
	if (!find_pc(lookup, frame->at.v + !frame->is_interrupted, frame->is_interrupted, &pc))
		return false;
	if (pc.kind == PC_DEOPTIMISED) {
		if (!stack_read(query->state, frame->stack_pointer + pc.original_pc_slot,
		                &original_pc))
			return cut(lookup, UNWIND_UNSUPPORTED);
		if (!find_pc(lookup, original_pc, false, &pc))
			return false;
		if (pc.kind != PC_IN_BLOB)
			return cut(lookup, UNWIND_GONE);
	}
	if (pc.kind == PC_GONE)
		return cut(lookup, UNWIND_GONE);
	lookup->rule = pc.rule;
	lookup->chain = pc.chain;
	if (pc.kind == PC_INTERPRETED)
		return find_interpreted(lookup);
	if (pc.kind == PC_IN_BLOB) {
		struct known_blob *blob = &lookup->jvm->cache.blobs.values.items[pc.blob];
		blob->used_at = MAX(blob->used_at, query->time);
		if (query->time < MAX(blob->since, pc.time))
			mark(lookup, GAP_JIT_CODE_GONE);
	}
	return true;
}

static bool find_number(struct code_map *map, const struct frame_query *query, uint64_t *ret)
{
	struct frame_lookup lookup = {(struct jvm *)map, query};
	bool is_found = find_frame(&lookup);

	*ret = (uint64_t)lookup.rule << 32 | lookup.chain;
	return is_found;
}

static bool begin_reading(struct jvm *jvm)
{
	bool is_running = jvm_begin(jvm);

	if (is_running && memory(&jvm->map) > 2 * MOST_MEMORY)
		forget(&jvm->map);
	return is_running;
}

static void read_frame(struct code_map *map, const struct frame_query *query)
{
	struct frame_lookup lookup = {(struct jvm *)map, query, true};

	begin_reading(lookup.jvm);
	lookup.jvm->vm.fetch_limit = lookup.jvm->vm.fetches + MOST_FETCHES;
	lookup.jvm->sampled_at = query->time;
	find_frame(&lookup);
}

static bool describe_frame(const struct code_map *map, uint64_t number, unsigned depth,
                           struct code_description *ret)
{
	const struct jvm_cache *cache = &((const struct jvm *)map)->cache;
	const struct chain_link *links = intern_key(&cache->chains, (uint32_t)number);

	memcpy(&ret->rule, intern_key(&cache->rules, number >> 32), sizeof(ret->rule));
	if (depth >= intern_key_size(&cache->chains, (uint32_t)number) / sizeof(*links))
		return false;
	ret->gap = links[depth].name ? GAP_NONE : links[depth].line;
	if (ret->gap)
		return true;
	const char *name = intern_key(&cache->names, links[depth].name);
	snprintf(ret->name, sizeof(ret->name), "%s", name);
	snprintf(ret->file, sizeof(ret->file), "%s", name + strlen(name) + 1);
	ret->line = links[depth].line;
	return true;
}

static bool find_thread(const struct code_map *map, const struct raw_sample *sample,
                        const char **ret)
{
	return java_thread_find(&((const struct jvm *)map)->threads, sample, ret);
}

static void read_thread(struct code_map *map, const struct raw_sample *sample)
{
	struct jvm *jvm = (struct jvm *)map;
	struct credentials credentials;
	bool is_running = begin_reading(jvm) && credentials_read(sample->tid, &credentials);

	java_thread_read(&jvm->vm, &jvm->layout, &jvm->threads, sample,
	                 is_running ? credentials.inner_tid : 0, jvm->now);
}

const struct code_reader hotspot_reader = {
	.attach = attach,
	.detach = detach,
	.update = update,
	.memory = memory,
	.forget = forget,
	.find_frame = find_number,
	.read_frame = read_frame,
	.describe_frame = describe_frame,
	.find_thread = find_thread,
	.read_thread = read_thread,
};
