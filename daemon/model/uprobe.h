/* What it takes to probe a process's allocator: where, and who may place the probe. */
#pragma once

#include <errno.h>

#include "base/intern.h"
#include "base/memory.h"
#include "model/address.h"
#include "model/allocator_call.h"
#include "model/jump_operand.h"

/*
 * From the collector to the supervisor, in a packet that brings the open file. The answer is an
 * int, 0 or -errno, and with 0 a perf event. The probe lasts until that is closed. There is no way
 * to ask for a return probe, which would replace return addresses on the target's stack.
 */
struct uprobe_request {
	uint64_t offset;
	/* The probe is placed in this thread's address space, so covers its process. */
	uint32_t tid;
	uint32_t streams; /* A bit for each capture that wants it. */
	/* The file offset of a USDT semaphore for the kernel to increment, or 0. */
	uint64_t semaphore;
};

/* The supervisor's refusals. */
#define UPROBE_CAPTURE_ENDED ECANCELED
#define UPROBE_NOT_SELECTED ENOKEY

/* A function on the slow path of a runtime's own heap. An empty entry ends a list. */
struct heap_function {
	const char *symbol;
	struct heap_arguments arguments;
	/* Probed only if the file has none of the functions listed before it. */
	bool is_last_resort;
};

/* Gives the heap functions to look for in a file, or NULL. */
typedef const struct heap_function *heap_function_lister(const char *path);

struct span_heap {
	struct span_layout layout;
	struct elf_addr total_bytes; /* The runtime's counter of all bytes allocated. */
	struct elf_addr refill, large; /* Where to probe CALL_SPAN_REFILL and CALL_LARGE_SPAN. */
};

struct binary;

/* False if the file has no heap of spans. */
typedef bool span_heap_finder(struct binary *binary, struct span_heap *ret);

struct allocator_function {
	uint64_t offset, length;
	enum allocator_call call;
	struct heap_arguments arguments;
};

struct function_exit {
	/* An ELF address from binary/code/returns.h, later turned into a file offset. */
	uint64_t place;
	enum exit_kind kind;
	struct jump_operand operand;
	bool is_optional; /* Probably a switch, whose cases have been followed. */
};

struct function_exits {
	struct function_exit *items;
	size_t count, capacity;
};

struct allocator_file {
	int fd;
	VECTOR(struct allocator_function) functions;
	struct function_exits exits;
	struct span_layout spans; /* With CALL_SPAN_REFILL. */
	uint64_t total_bytes_at; /* Where the process counts the bytes that it has allocated. */
};

struct allocator_files {
	struct allocator_file *items;
	size_t count, capacity;
	bool lacks_exits; /* Some of the functions' exits could not be found. */
	bool has_stalled_files; /* Files on a stalled file system were not searched. */
};

/* What has been found in one process so far. Starts zeroed but for the first three fields. */
struct allocator_search {
	bool wants_exits;
	heap_function_lister *list_heap_functions; /* These two may be NULL. */
	span_heap_finder *find_span_heap;
	struct intern seen; /* Files, and places in them. */
	struct intern imports; /* Functions that an allocator tail-calls in another file. */
};

/* Where an indirect jump was seen to go. The rest tells whether that code is still there. */
struct jump_target {
	uint64_t address, file_offset, file_size;
};

/* Callbacks into process/allocators.h, which the triggers may not include. */
struct allocator_finder {
	bool (*find)(uint32_t tid, struct allocator_search *search, struct allocator_files *ret);
	void (*follow)(uint32_t tid, const struct jump_target *target,
	               struct allocator_search *search, struct allocator_files *ret);
};

struct heap_records {
	enum {
		RECORDS_UNKNOWN, /* The process has no runtime that keeps heap records. */
		RECORDS_OFF,
		RECORDS_KEPT,
	} state;
	const char *note; /* Why they are off, or what they show. */
};

struct trigger_sink;

/* Emits the live blocks that a runtime has sampled by itself, unless `sink` is NULL. */
typedef struct heap_records heap_records_reader(uint32_t pid, int stream,
                                                const struct trigger_sink *sink);

struct prober {
	int supervisor_fd;
	const struct allocator_finder *finder;
	heap_function_lister *list_heap_functions;
	span_heap_finder *find_span_heap;
	heap_records_reader *read_heap_records;
	const struct probe_finder *probe_finder;
};
