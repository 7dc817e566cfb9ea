#include "process/allocators.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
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

/* Each for one object and for an array: these follow "_Znw" and "_Zna", or "_Zdl" and "_Zda". */
static const struct known_function new_operators[] = {
	{"m", CALL_NEW},
	{"mRKSt9nothrow_t", CALL_NEW},
	{"mSt11align_val_t", CALL_NEW},
	{"mSt11align_val_tRKSt9nothrow_t", CALL_NEW},
};

static const struct known_function delete_operators[] = {
	{"Pv", CALL_FREE},
	{"Pvm", CALL_FREE},
	{"PvSt11align_val_t", CALL_FREE},
	{"PvmSt11align_val_t", CALL_FREE},
};

struct search {
	struct binary *binary;
	const struct process_event *mapping;
	struct allocator_file file;
};

static bool defines(struct binary *binary, const char *name)
{
	return binary_find_symbol(binary, name, &(struct elf_addr){0}, NULL);
}

static bool add_returns(struct search *search, struct elf_addr entry)
{
	struct elf_addr found[MAX_RETURNS];
	size_t count = binary_find_returns(search->binary, entry, found);
	struct file_offset offset;

	for (size_t i = 0; i < count && binary_offset_of(search->binary, found[i], &offset); i++) {
		bool is_known = false;
		for (size_t j = 0; j < search->file.returns.count; j++)
			is_known |= search->file.returns.items[j] == offset.v;
		if (!is_known)
			VECTOR_PUSH(search->file.returns, offset.v);
	}
	return count > 0;
}

static bool add_function(struct search *search, const char *prefix,
                         const struct known_function *known)
{
	AUTO_FREE char *name = format_text("%s%s", prefix, known->name);
	struct elf_addr address;
	struct file_offset offset;
	uint64_t length;

	if (!binary_find_symbol(search->binary, name, &address, &length) ||
	    !binary_offset_of(search->binary, address, &offset) ||
	    offset.v - search->mapping->offset >= search->mapping->size)
		return false;
	for (size_t i = 0; i < search->file.functions.count; i++)
		if (search->file.functions.items[i].offset == offset.v)
			return true;
	bool has_returns = known->call == CALL_NEW && add_returns(search, address);
	VECTOR_PUSH(search->file.functions,
	            (struct allocator_function){offset.v, length, known->call, has_returns});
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
	/* Only jemalloc's and tcmalloc's operators pass malloc by. */
	if (!search->file.functions.count ||
	    !(defines(search->binary, "mallocx") || defines(search->binary, "tc_malloc")))
		return;
	add_all(search, "_Znw", new_operators, ARRAY_LENGTH(new_operators));
	add_all(search, "_Zna", new_operators, ARRAY_LENGTH(new_operators));
	add_all(search, "_Zdl", delete_operators, ARRAY_LENGTH(delete_operators));
	add_all(search, "_Zda", delete_operators, ARRAY_LENGTH(delete_operators));
}

static int open_mapping(uint32_t tid, const struct process_event *mapping)
{
	AUTO_FREE char *path = format_text("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid,
	                                   mapping->start, mapping->start + mapping->size);
	AUTO_CLOSE int located = open(path, O_PATH | O_CLOEXEC);

	return located < 0 ? -errno : reopen_regular(located, &(struct stat){0});
}

/* The probes read arguments from registers, where 32-bit code does not pass them. */
static bool is_64_bit(int fd)
{
	unsigned char head[EI_NIDENT];

	return pread(fd, head, sizeof(head), 0) == sizeof(head) && head[EI_CLASS] == ELFCLASS64;
}

static void search_file(int fd, const struct process_event *mapping, struct allocator_files *ret)
{
	AUTO(binary_destroy) struct binary *binary = NULL;

	if (binary_open(fd, &binary) < 0 || !is_64_bit(binary_fd(binary)))
		return;
	struct search search = {binary, mapping};
	add_functions(&search);
	if (!search.file.functions.count)
		return;
	search.file.fd = fcntl(binary_fd(binary), F_DUPFD_CLOEXEC, 0);
	VECTOR_PUSH(*ret, search.file);
}

bool allocators_find(uint32_t tid, struct intern *seen, struct allocator_files *ret)
{
	struct maps_listing listing = procfs_list_code(tid);

	for (size_t i = 0; i < listing.mappings.count; i++) {
		const struct process_event *mapping = &listing.mappings.items[i];
		const uint64_t key[] = {mapping->file.device, mapping->file.inode};
		if (!mapping->file.inode || intern_find(seen, key, sizeof(key)) != INTERN_ABSENT)
			continue;
		int fd = open_mapping(tid, mapping);
		if (fd < 0)
			continue;
		size_t found = ret->count;
		search_file(fd, mapping, ret);
		/* A file may have more code in its next mapping. */
		if (ret->count > found || i + 1 == listing.mappings.count ||
		    mapping[1].file.inode != mapping->file.inode)
			intern_add(seen, key, sizeof(key));
	}
	maps_listing_deinit(&listing);
	return procfs_is_running(tid);
}
