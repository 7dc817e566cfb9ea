/*
 * A binary is one ELF file, with its build id, segments, unwind rules and function names. The file
 * is untrusted and may shrink while it is open. Any call may block on I/O, and one thread at a time
 * may use a binary.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "ember/limits.h"
#include "model/address.h"
#include "model/gap_reason.h"
#include "model/unwind_rule.h"

struct binary;

/* 0 or -errno; -ENOEXEC if it is not ELF. Takes `fd` in either case. Reads little until asked. */
int binary_open(int fd, struct binary **ret);
void binary_destroy(struct binary *binary); /* NULL is fine. */
DEFINE_CLEANUP(struct binary *, binary_destroy)

int binary_fd(const struct binary *binary); /* Borrowed. */
uint64_t binary_device(const struct binary *binary);
uint64_t binary_debug_mount(const struct binary *binary); /* Of its open debug file, or 0. */
const char *binary_build_id(const struct binary *binary); /* Hex; "" if it has none. */

/* These convert by way of the segment that holds the offset or address. False if none does. */
bool binary_address_of(const struct binary *binary, struct file_offset offset,
                       struct elf_addr *ret);
bool binary_offset_of(const struct binary *binary, struct elf_addr address,
                      struct file_offset *ret);

/* For a caller's frame, `at` lies inside the call. Entry code gives UNWIND_ROOT. */
struct unwind_rule binary_rule(struct binary *binary, struct elf_addr at);

/* Where separate debug files may be. */
struct debug_search {
	const char *path; /* The binary's own, as its process saw it. */
	/* That process's root folder, or -1. Searched first; no path may escape it. */
	int process_root;
	const char *const *folders; /* Like /usr/lib/debug, which is always tried. */
	size_t folder_count;
	bool is_off; /* Only the file's own tables are used. */
};

struct binary_name {
	char text[EMBER_MAX_NAME + 2]; /* Demangled; with a gap reason, like "libfoo.so+0x1a40". */
	enum gap_reason gap;
	bool is_too_slow; /* Demangling took too long, so the name stays mangled. */
};

/* The function that covers `at`. The first call loads the symbol tables, by way of `search`. */
void binary_name(struct binary *binary, const struct debug_search *search, struct elf_addr at,
                 struct binary_name *ret);

struct binary_address_range {
	struct elf_range range;
	struct unwind_rule rule; /* With RULE_CALL_UNCHECKED. */
	struct binary_name name;
};

/*
 * The rule and the name at once, for a range around `at`. It does not read the code, since faulting
 * that in would be most of a lookup's cost. False where the address needs binary_rule and
 * binary_name.
 */
bool binary_address_range(struct binary *binary, const struct debug_search *search,
                          struct elf_addr at, struct binary_address_range *ret);

/* For Go's code, appends the function at `at` and each that it is inlined into: see place.h. */
void binary_places(struct binary *binary, struct elf_addr at, struct buffer *out);

struct go_runtime; /* See go/go_runtime.h for these. The first is false if the file is not Go's. */
bool binary_go_runtime(struct binary *binary, struct go_runtime *ret);
struct elf_addr binary_go_function(struct binary *binary, const char *name);
struct elf_addr binary_go_body(struct binary *binary, const char *name);
struct references binary_go_references(struct binary *binary, const char *function);

/* A function that other files can import. */
bool binary_find_export(struct binary *binary, const char *name, struct elf_addr *ret);
/* A function or variable that the file itself defines, by its exact name. */
bool binary_find_symbol(struct binary *binary, const char *name, struct elf_addr *ret,
                        uint64_t *ret_size);
/* The first bytes of a variable that the file defines, as the file initialises them. */
bool binary_read_symbol(struct binary *binary, const char *name, void *ret, size_t size);

struct thread_local_access binary_thread_local(struct binary *binary, const char *name);

/* The address that binary_find_symbol() gives, or 0. */
uint64_t binary_symbol(struct binary *binary, const char *name);
bool binary_read(struct binary *binary, struct elf_addr at, void *ret, size_t size);
/* These are empty if the file has none. The first reads nothing, so any thread may call it. */
struct elf_range binary_segment(const struct binary *binary, uint32_t type);
struct elf_range binary_section(struct binary *binary, const char *name);
/* Where these bytes first lie in a section, or 0. */
struct elf_addr binary_search(struct binary *binary, const char *section, const void *bytes,
                              size_t size);
/* Where the unwind data says that the function around `at` begins, or 0. */
struct elf_addr binary_function_start(struct binary *binary, struct elf_addr at);

struct callees binary_callees(struct binary *binary, struct elf_addr function); /* callees.h */

struct returns;

/* The instructions by which calls of these functions end: see returns.h. */
void binary_find_returns(struct binary *binary, const struct elf_addr *entries, size_t count,
                         struct returns *ret);

/* Likewise for a Go function. See probes/go_sites.h for these two. */
void binary_go_returns(struct binary *binary, struct elf_addr entry, struct returns *ret);
struct elf_addr binary_go_call_start(struct binary *binary, struct elf_addr entry);

enum function_kind {
	FUNCTION_PLAIN,
	FUNCTION_OF_GO,
	FUNCTION_CLONE, /* The compiler may have dropped some parameters, or the result. */
};

typedef void function_visitor(void *context, const char *name, struct elf_addr entry,
                              enum function_kind kind);

/* Every function that can be probed, once for each of its names, demangled. */
void binary_visit_functions(struct binary *binary, const struct debug_search *search,
                            function_visitor *visit, void *context);
struct usdt; /* See probes/usdt.h. */
void binary_visit_usdt(struct binary *binary, void (*visit)(void *context, const struct usdt *usdt),
                       void *context);

/* The heap that its tables take, and a way to free them; they reload on demand. Neither blocks. */
size_t binary_memory(const struct binary *binary);
void binary_drop_tables(struct binary *binary);
/* Gives back the file pages that lookups have touched. Cheap: call it after each batch. */
void binary_release_pages(struct binary *binary);
