#include "process/allocators.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "binary/code/returns.h"
#include "process/mapped_binary.h"
#include "process/procfs.h"

struct known_function {
	const char *name;
	enum allocator_call call;
};

/* Redis and Rust build jemalloc with a prefix on every name. */
static const char *const prefixes[] = {"", "je_", "_rjem_"};

static const struct known_function c_functions[] = {
	{"malloc", CALL_MALLOC},
	{"calloc", CALL_CALLOC},
	{"realloc", CALL_REALLOC},
	{"aligned_alloc", CALL_MEMALIGN},
	{"memalign", CALL_MEMALIGN},
	{"posix_memalign", CALL_POSIX_MEMALIGN},
	{"valloc", CALL_MALLOC},
	{"pvalloc", CALL_MALLOC},
	{"mallocx", CALL_MALLOC},
	{"rallocx", CALL_REALLOC},
	{"free", CALL_FREE},
	{"dallocx", CALL_FREE},
	{"sdallocx", CALL_FREE},
	{"free_sized", CALL_FREE},
	{"free_aligned_sized", CALL_FREE},
};

/* Suffixes of mangled names: of "_Znw" and "_Zna" (new, new[]), and "_Zdl" and "_Zda" (delete). */
static const struct known_function new_operators[] = {
	{"m", CALL_MALLOC},
	{"mRKSt9nothrow_t", CALL_MALLOC},
	{"mSt11align_val_t", CALL_MALLOC},
	{"mSt11align_val_tRKSt9nothrow_t", CALL_MALLOC},
};

static const struct known_function delete_operators[] = {
	{"Pv", CALL_FREE},
	{"Pvm", CALL_FREE},
	{"PvSt11align_val_t", CALL_FREE},
	{"PvmSt11align_val_t", CALL_FREE},
};

/* The search of one mapping. */
struct search {
	struct allocator_search *process;
	const struct process_event *mapping;
	struct binary *binary;
	VECTOR(struct elf_addr) entries; /* Functions whose exits are wanted. */
	struct allocator_file file;
	bool has_malloc;
};

enum seen_kind {
	SEEN_STALLED_DEVICE,
	SEEN_MAPPING,
	SEEN_FUNCTION,
	SEEN_EXIT,
	SEEN_TARGET
};

struct seen_key {
	uint64_t device, inode, kind, offset;
};

static struct seen_key key_of(const struct search *search, enum seen_kind kind, uint64_t offset)
{
	return (struct seen_key){search->mapping->file.device, search->mapping->file.inode, kind,
	                         offset};
}

static bool is_first_sight(struct search *search, enum seen_kind kind, uint64_t offset)
{
	struct seen_key key = key_of(search, kind, offset);
	uint32_t count = search->process->seen.count;

	return intern_add(&search->process->seen, &key, sizeof(key)) == count;
}

static bool defines(struct binary *binary, const char *name)
{
	return binary_find_symbol(binary, name, &(struct elf_addr){0}, NULL);
}

static bool is_mapped(const struct search *search, struct elf_addr address, struct file_offset *ret)
{
	return binary_offset_of(search->binary, address, ret) &&
	       ret->v - search->mapping->offset < search->mapping->size;
}

static bool add_function(struct search *search, const char *prefix,
                         const struct known_function *known)
{
	AUTO_FREE char *name = format_text("%s%s", prefix, known->name);
	struct elf_addr address;
	struct file_offset offset;
	uint64_t length;

	if (!binary_find_symbol(search->binary, name, &address, &length) ||
	    !is_mapped(search, address, &offset))
		return false;
	search->has_malloc = true;
	if (!is_first_sight(search, SEEN_FUNCTION, offset.v))
		return true;
	VECTOR_PUSH(search->file.functions,
	            (struct allocator_function){offset.v, length, known->call});
	if (known->call != CALL_FREE)
		VECTOR_PUSH(search->entries, address);
	return true;
}

static void add_all(struct search *search, const char *prefix, const struct known_function *known,
                    size_t count)
{
	for (size_t i = 0; i < count; i++)
		add_function(search, prefix, &known[i]);
}

static void add_functions(struct search *search)
{
	for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
		if (add_function(search, prefixes[i], c_functions))
			add_all(search, prefixes[i], c_functions + 1,
			        ARRAY_LENGTH(c_functions) - 1);
	/* Only jemalloc's and tcmalloc's new and delete bypass malloc, and so need probes. */
	if (!search->has_malloc ||
	    !(defines(search->binary, "mallocx") || defines(search->binary, "tc_malloc")))
		return;
	add_all(search, "_Znw", new_operators, ARRAY_LENGTH(new_operators));
	add_all(search, "_Zna", new_operators, ARRAY_LENGTH(new_operators));
	add_all(search, "_Zdl", delete_operators, ARRAY_LENGTH(delete_operators));
	add_all(search, "_Zda", delete_operators, ARRAY_LENGTH(delete_operators));
}

/* A garbage collector frees what these functions allocate, so `inuse` does not probe them. */
static void add_heap_functions(struct search *search)
{
	heap_function_lister *list = search->process->list_heap_functions;
	const struct heap_function *each =
		list && !search->process->wants_exits ? list(search->mapping->name) : NULL;

	for (bool has_any = false; each && each->symbol; each++) {
		size_t count = search->file.functions.count;
		if (each->is_last_resort && has_any)
			continue;
		has_any |= add_function(search, "",
		                        &(struct known_function){each->symbol, CALL_RUNTIME});
		if (search->file.functions.count > count)
			search->file.functions.items[count].arguments = each->arguments;
	}
}

static void add_span_function(struct search *search, struct elf_addr body, enum allocator_call call)
{
	struct file_offset offset;

	if (body.v && is_mapped(search, body, &offset) &&
	    is_first_sight(search, SEEN_FUNCTION, offset.v))
		VECTOR_PUSH(search->file.functions,
		            (struct allocator_function){offset.v, .call = call});
}

static void add_span_functions(struct search *search)
{
	span_heap_finder *find_heap = search->process->find_span_heap;
	struct span_heap heap;
	struct elf_addr start;

	if (search->process->wants_exits || !find_heap || !find_heap(search->binary, &heap) ||
	    !binary_address_of(search->binary, (struct file_offset){search->mapping->offset},
	                       &start))
		return;
	search->file.total_bytes_at = heap.total_bytes.v - start.v + search->mapping->start;
	search->file.spans = heap.layout;
	add_span_function(search, heap.large, CALL_LARGE_SPAN);
	/* Last, so that the busier probe is placed last and removed first. */
	add_span_function(search, heap.refill, CALL_SPAN_REFILL);
}

static void add_imports(struct search *search)
{
	const struct intern *imports = &search->process->imports;
	struct elf_addr address;

	for (uint32_t id = 0; id < imports->count; id++)
		if (binary_find_export(search->binary, intern_key(imports, id), &address) &&
		    is_mapped(search, address, &(struct file_offset){0}))
			VECTOR_PUSH(search->entries, address);
}

/* BPF's report of a jump identifies the target's file only by its size. */
static struct seen_key target_key(uint64_t file_size, uint64_t offset)
{
	return (struct seen_key){0, file_size, SEEN_TARGET, offset};
}

/* False if some exits were not found. */
static bool add_exits(struct search *search)
{
	struct returns found = {&search->process->imports};
	struct file_offset offset;

	binary_find_returns(search->binary, search->entries.items, search->entries.count, &found);
	for (size_t i = 0; i < found.exits.count; i++) {
		struct function_exit exit = found.exits.items[i];
		if (!binary_offset_of(search->binary, (struct elf_addr){exit.place}, &offset) ||
		    !is_first_sight(search, SEEN_EXIT, offset.v))
			continue;
		exit.place = offset.v;
		VECTOR_PUSH(search->file.exits, exit);
	}
	for (size_t i = 0; i < found.target_count; i++) {
		struct stat status;
		if (fstat(binary_fd(search->binary), &status) < 0 ||
		    !binary_offset_of(search->binary, found.targets[i], &offset))
			continue;
		struct seen_key key = target_key(status.st_size, offset.v);
		intern_add(&search->process->seen, &key, sizeof(key));
	}
	free(found.exits.items);
	return !found.is_partial;
}

static void finish_search(struct search *search, struct allocator_files *ret)
{
	if (search->process->wants_exits && search->entries.count)
		ret->lacks_exits |= !add_exits(search);
	free(search->entries.items);
	if (!search->file.functions.count && !search->file.exits.count)
		return;
	search->file.fd = fcntl(binary_fd(search->binary), F_DUPFD_CLOEXEC, 0);
	VECTOR_PUSH(*ret, search->file);
}

/* The collector answers nothing while it places probes, so skip a device once it has stalled. */
static int open_mapping(uint32_t tid, const struct search *search, struct allocator_files *ret)
{
	const struct process_event *mapping = search->mapping;
	struct intern *seen = &search->process->seen;
	struct seen_key stalled = {mapping->file.device, .kind = SEEN_STALLED_DEVICE};
	int fd = intern_find(seen, &stalled, sizeof(stalled)) == INTERN_ABSENT
	                 ? mapping_open(tid, mapping)
	                 : -ETIMEDOUT;

	if (fd == -ETIMEDOUT) {
		intern_add(seen, &stalled, sizeof(stalled));
		ret->has_stalled_files = true;
	}
	return fd;
}

/* The probes read arguments from registers, but 32-bit code passes them on the stack. */
static bool is_64_bit(int fd)
{
	unsigned char head[EI_NIDENT];

	return pread(fd, head, sizeof(head), 0) == sizeof(head) && head[EI_CLASS] == ELFCLASS64;
}

/* A mapping is searched again whenever there are more imports to look for. */
static void search_mapping(uint32_t tid, struct search search, struct allocator_files *ret)
{
	AUTO(binary_destroy) struct binary *binary = NULL;
	struct seen_key key = key_of(&search, SEEN_MAPPING,
	                             search.mapping->offset + search.process->imports.count);

	if (!key.inode || intern_find(&search.process->seen, &key, sizeof(key)) != INTERN_ABSENT)
		return;
	AUTO_CLOSE int fd = open_mapping(tid, &search, ret);
	if (fd < 0)
		return;
	intern_add(&search.process->seen, &key, sizeof(key));
	if (!is_64_bit(fd) || binary_open(take_fd(&fd), &binary) < 0)
		return;
	search.binary = binary;
	add_functions(&search);
	add_heap_functions(&search);
	add_span_functions(&search);
	add_imports(&search);
	finish_search(&search, ret);
}

static void search_listing(uint32_t tid, const struct maps_listing *listing,
                           struct allocator_search *process, struct allocator_files *ret)
{
	uint32_t imports;

	do {
		imports = process->imports.count;
		for (size_t i = 0; i < listing->mappings.count; i++)
			search_mapping(tid, (struct search){process, &listing->mappings.items[i]},
			               ret);
	} while (imports != process->imports.count);
}

static bool find(uint32_t tid, struct allocator_search *process, struct allocator_files *ret)
{
	struct maps_listing listing = procfs_list_code(tid);

	search_listing(tid, &listing, process, ret);
	maps_listing_deinit(&listing);
	return procfs_is_running(tid);
}

/*
 * Checks the file's size and the offset: another file may have been mapped there since the jump,
 * with other instruction boundaries.
 */
static bool search_target(uint32_t tid, struct search search, const struct jump_target *target,
                          struct allocator_files *ret)
{
	const struct process_event *mapping = search.mapping;
	struct file_offset offset = {target->address - mapping->start + mapping->offset};
	AUTO(binary_destroy) struct binary *binary = NULL;
	AUTO_CLOSE int fd = open_mapping(tid, &search, ret);
	struct elf_addr address;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || (uint64_t)status.st_size != target->file_size ||
	    offset.v != target->file_offset || binary_open(take_fd(&fd), &binary) < 0 ||
	    !binary_address_of(binary, offset, &address))
		return false;
	search.binary = binary;
	VECTOR_PUSH(search.entries, address);
	finish_search(&search, ret);
	return true;
}

static void follow(uint32_t tid, const struct jump_target *target, struct allocator_search *process,
                   struct allocator_files *ret)
{
	struct seen_key key = target_key(target->file_size, target->file_offset);
	bool is_found = false;

	/* Its exits have probes already, so it does not matter if the process has ended by now. */
	if (intern_find(&process->seen, &key, sizeof(key)) != INTERN_ABSENT)
		return;
	struct maps_listing listing = procfs_list_code(tid);
	for (size_t i = 0; i < listing.mappings.count; i++) {
		const struct process_event *mapping = &listing.mappings.items[i];
		if (target->address - mapping->start < mapping->size)
			is_found =
				search_target(tid, (struct search){process, mapping}, target, ret);
	}
	ret->lacks_exits |= !is_found;
	search_listing(tid, &listing, process, ret);
	maps_listing_deinit(&listing);
}

const struct allocator_finder allocator_finder = {find, follow};
