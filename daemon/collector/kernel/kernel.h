/* Kernel addresses to names, following modules and BPF programs as they come and go. */
#pragma once

#include "base/memory.h"
#include "collector/kernel/kallsyms.h"
#include "model/process_event.h"

struct generated_symbol {
	uint64_t start, end;
	char *name;
	int64_t freed_at, doubted_at; /* Or 0. */
};

/* A zeroed one is ready, and wants a refresh. Only kernel_listing_read blocks. */
struct kernel_symbols {
	struct kallsyms *table;
	uint64_t modules_hash;
	int64_t listed_at, checked_at;
	/* Changes whenever a name outside the kernel's image may have changed. */
	uint32_t generation;
	VECTOR(struct generated_symbol) generated; /* Oldest first. */
	bool is_busy; /* A worker is refreshing it. */
};

void kernel_symbols_deinit(struct kernel_symbols *kernel);
void kernel_symbols_add(struct kernel_symbols *kernel, const struct process_event *event);
/* The symbol still names waiting samples, until a new listing may show a module in its place. */
void kernel_symbols_free(struct kernel_symbols *kernel, const struct process_event *event);
/*
 * For records that were lost up to `time`. Any generated symbol may have been freed unseen, so the
 * next refresh reads everything again, and that listing goes before them.
 */
void kernel_symbols_doubt(struct kernel_symbols *kernel, int64_t time);

/* Whether a refresh should come before trusting what is known of `address` at `time`. */
bool kernel_symbols_are_stale(const struct kernel_symbols *kernel, uint64_t address, int64_t time);
bool kernel_symbols_find(const struct kernel_symbols *kernel, uint64_t address,
                         struct kernel_name *ret);

struct kernel_listing {
	struct kallsyms *table; /* NULL if nothing has changed. */
	uint64_t modules_hash;
	int64_t read_at;
};

struct kernel_listing kernel_listing_read(uint64_t known_modules_hash);
void kernel_symbols_install(struct kernel_symbols *kernel, struct kernel_listing listing);
