/* Reads what lies at an address into the cache: its unwind rule, and its chain of methods. */
#include "runtime/hotspot/frame_rule.h"
#include "runtime/hotspot/jvm.h"

#define LONGEST_CHAIN 64
#define LONGEST_STUB_NAME 96

void jvm_cache_init(struct jvm_cache *cache)
{
	*cache = (struct jvm_cache){0};
	intern_add(&cache->names, "", 0);
	intern_add(&cache->chains, "", 0);
}

void jvm_cache_deinit(struct jvm_cache *cache)
{
	RECORDS_DEINIT(cache->pcs);
	RECORDS_DEINIT(cache->blobs);
	RECORDS_DEINIT(cache->methods);
	RECORDS_DEINIT(cache->classes);
	RECORDS_DEINIT(cache->loaders);
	RECORDS_DEINIT(cache->bytecodes);
	intern_deinit(&cache->names);
	intern_deinit(&cache->chains);
	intern_deinit(&cache->rules);
}

size_t jvm_cache_memory(const struct jvm_cache *cache)
{
	return RECORDS_MEMORY(cache->pcs) + RECORDS_MEMORY(cache->blobs) +
	       RECORDS_MEMORY(cache->methods) + RECORDS_MEMORY(cache->classes) +
	       RECORDS_MEMORY(cache->loaders) + RECORDS_MEMORY(cache->bytecodes) +
	       intern_memory(&cache->names) + intern_memory(&cache->chains) +
	       intern_memory(&cache->rules);
}

uint32_t jvm_add_chain(struct jvm *jvm, uint32_t name, uint32_t line)
{
	return intern_add(&jvm->cache.chains, &(struct chain_link){name, line},
	                  sizeof(struct chain_link));
}

uint32_t jvm_add_rule(struct jvm *jvm, struct unwind_rule rule)
{
	return intern_add(&jvm->cache.rules, &rule, sizeof(rule));
}

static uint32_t add_name(struct jvm *jvm, const char *name, const char *file)
{
	char both[sizeof(struct java_method)];

	return intern_add(&jvm->cache.names, both, stpcpy(stpcpy(both, name) + 1, file) + 1 - both);
}

/* A name that has changed shows that classes are being unloaded, even if no counter says so. */
static struct known_name keep_name(struct jvm *jvm, struct known_name *known,
                                   struct known_name read)
{
	if (known->name && read.name != known->name && !jvm->has_ended)
		jvm->unloading.noticed_at = read.since = jvm->now;
	else if (known->name)
		read.since = known->since;
	read.checked_at = jvm->now;
	read.alive_at = jvm->sampled_at;
	jvm->vm.failed = jvm->has_ended;
	return *known = read;
}

struct known_name jvm_read_method(struct jvm *jvm, uint64_t address)
{
	struct known_name read = {0};
	struct java_method method;

	if (java_method_read(&jvm->vm, &jvm->layout, address, &method))
		read = (struct known_name){
			method.bytecodes,
			jvm_class_since(jvm, method.holder_address, &method.holder),
			.name = add_name(jvm, method.name, method.file),
		};
	return keep_name(jvm, RECORD_GET(jvm->cache.methods, address), read);
}

struct known_name jvm_read_class(struct jvm *jvm, uint64_t address)
{
	struct known_name read = {0};
	struct java_class class;
	char name[JAVA_NAME_SIZE];

	if (java_class_read(&jvm->vm, &jvm->layout, address, &class)) {
		java_class_name(class.name, name);
		read.since = jvm_class_since(jvm, address, &class);
		read.name = add_name(jvm, name, "");
	}
	return keep_name(jvm, RECORD_GET(jvm->cache.classes, address), read);
}

/* Rereads for each newer sample: redefining a class frees methods, and no counter shows it. */
static struct known_name compiled_method(struct jvm *jvm, uint64_t address)
{
	const struct known_name *known = RECORD_FIND(jvm->cache.methods, address);

	if (jvm_name_is_checked(jvm, known, jvm->now) && known->checked_at >= jvm->sampled_at)
		return *known;
	return jvm_read_method(jvm, address);
}

/* 0 if any scope cannot be read, or if the outermost scope is not the nmethod's own method. */
static uint32_t read_chain(struct jvm *jvm, const struct blob *blob, uint32_t first,
                           struct known_pc *pc)
{
	struct chain_link links[LONGEST_CHAIN];
	struct scope scope = {blob->method, .caller = first};
	size_t count = 0;

	do {
		if (scope.caller)
			scope = blob_scope(&jvm->vm, &jvm->layout, blob, scope.caller);
		if (jvm->vm.failed || count == LONGEST_CHAIN)
			return 0;
		struct known_name method = compiled_method(jvm, scope.method);
		if (!method.name)
			return 0;
		pc->time = MAX(pc->time, method.since);
		links[count++] = (struct chain_link){
			method.name, first ? java_line(&jvm->vm, &jvm->layout, method.bytecodes,
		                                       scope.bytecode_index)
					   : 0};
	} while (scope.caller);
	if (jvm->vm.failed || scope.method != blob->method)
		return 0;
	return intern_add(&jvm->cache.chains, links, count * sizeof(*links));
}

static bool name_blob(struct jvm *jvm, const struct blob *blob, char ret[LONGEST_STUB_NAME])
{
	if (!blob->identity.compile_id) {
		vm_text(&jvm->vm, blob->identity.name, ret, LONGEST_STUB_NAME);
		return *ret;
	}
	uint32_t name = compiled_method(jvm, blob->method).name;
	if (name)
		snprintf(ret, LONGEST_STUB_NAME, "%s", (char *)intern_key(&jvm->cache.names, name));
	return name;
}

static bool read_in_blob(struct jvm *jvm, const struct blob *blob, uint64_t resume,
                         bool is_interrupted, struct known_pc *pc)
{
	char name[LONGEST_STUB_NAME];

	if (resume == blob->deopt_handlers[0] || resume == blob->deopt_handlers[1]) {
		*pc = (struct known_pc){.original_pc_slot = blob->original_pc_slot,
		                        .kind = PC_DEOPTIMISED};
		return true;
	}
	if (!name_blob(jvm, blob, name))
		return false;
	struct frame_rule found =
		frame_rule_find(&jvm->vm, &jvm->layout, blob, name, resume, is_interrupted);
	if (jvm->vm.failed)
		return false;
	*pc = (struct known_pc){.rule = jvm_add_rule(jvm, found.rule), .kind = PC_IN_BLOB};
	if (found.is_return_barrier)
		pc->chain = jvm_add_chain(jvm, 0, GAP_FRAMES_IN_HEAP);
	else if (blob->identity.compile_id)
		pc->chain = read_chain(jvm, blob, found.scope, pc);
	else
		pc->chain = jvm_add_chain(jvm, add_name(jvm, name, ""), 0);
	return pc->chain;
}

static struct known_pc read_in_heap(struct jvm *jvm, const struct code_heap *heap, uint64_t resume,
                                    bool is_interrupted)
{
	struct blob blob;
	struct known_pc pc;

	bool is_found = blob_find(&jvm->vm, &jvm->layout, heap, resume - !is_interrupted, &blob);
	/* Only an interrupted address is sure to have been code. A dead nmethod has no method. */
	if (is_interrupted && !jvm->vm.failed &&
	    (!is_found || (blob.identity.compile_id && !blob.method)))
		jvm_notice_freeing(jvm);
	if (!is_found || !read_in_blob(jvm, &blob, resume, is_interrupted, &pc))
		return (struct known_pc){jvm->now};
	/* It may have been freed while it was being read. */
	vm_refresh(&jvm->vm);
	if (!blob_remains(&jvm->vm, &jvm->layout, blob.start, blob.identity))
		return (struct known_pc){jvm->now};
	const struct known_blob *known = jvm_learn_blob(jvm, &blob);
	pc.blob = known - jvm->cache.blobs.values.items;
	pc.generation = known->generation;
	return pc;
}

static struct known_pc read_in_interpreter(struct jvm *jvm, uint64_t resume)
{
	struct interpreter_rule found =
		interpreter_rule_find(&jvm->vm, &jvm->layout, &jvm->codelets, resume);

	/* Without a frame, the time counts for the call in the caller. */
	return (struct known_pc){.rule = jvm_add_rule(jvm, found.rule),
	                         .kind = found.has_frame ? PC_INTERPRETED : PC_FIXED};
}

static struct known_pc fixed_pc(struct jvm *jvm, uint32_t chain, struct unwind_rule rule)
{
	return (struct known_pc){.chain = chain, .rule = jvm_add_rule(jvm, rule), .kind = PC_FIXED};
}

struct known_pc jvm_read_pc(struct jvm *jvm, uint64_t resume, bool is_interrupted)
{
	const struct code_heap *heap = code_heap_at(&jvm->heaps, resume);

	if (codelets_hold(&jvm->codelets, resume))
		return read_in_interpreter(jvm, resume);
	if (resume == jvm->call_stub_return)
		return fixed_pc(jvm, jvm_add_chain(jvm, add_name(jvm, "call_stub", ""), 0),
		                frame_rule_record());
	if (!heap)
		return fixed_pc(jvm, jvm_add_chain(jvm, 0, GAP_JIT_NO_MAP),
		                (struct unwind_rule){UNWIND_JIT});
	return read_in_heap(jvm, heap, resume, is_interrupted);
}
