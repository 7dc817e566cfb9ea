#include "collector/jit_table.h"

#include "model/budget.h"

#define MAX_JIT_PROCESSES 512
#define MOST_MEMORY (16 * MIB)

static struct jit_process *least_recently_used(const struct collector *collector, bool with_memory)
{
	struct jit_process *oldest = NULL;

	for (struct jit_process *each = collector->generated.by_process; each; each = each->hh.next)
		if (!each->is_busy && (each->memory || !with_memory) &&
		    (!oldest || each->last_used < oldest->last_used))
			oldest = each;
	return oldest;
}

void jit_table_remove(struct collector *collector, struct jit_process *entry)
{
	HASH_DEL(collector->generated.by_process, entry);
	process_release(entry->process);
	VECTOR_PUSH(collector->generated.to_close, entry);
}

struct jit_process *jit_table_find(const struct collector *collector, const struct process *process)
{
	struct jit_process *entry;

	HASH_FIND_PTR(collector->generated.by_process, &process, entry);
	return entry;
}

struct jit_process *jit_table_get(struct collector *collector, struct process *process)
{
	struct jit_process *entry = jit_table_find(collector, process);

	if (entry)
		return entry;
	if (HASH_COUNT(collector->generated.by_process) >= MAX_JIT_PROCESSES &&
	    (entry = least_recently_used(collector, false)))
		jit_table_remove(collector, entry);
	entry = NEW(struct jit_process);
	entry->process = process_share(process);
	entry->serial = ++collector->generated.last_serial;
	entry->map = jit_map_reader.attach(NULL);
	entry->last_used = monotonic_now();
	HASH_ADD_PTR(collector->generated.by_process, process, entry);
	return entry;
}

void jit_table_forget(struct jit_process *entry)
{
	entry->map->reader->forget(entry->map);
	memo_clear(&entry->memo);
	entry->memory = 0;
}

void jit_table_shed(struct collector *collector)
{
	struct jit_process *entry;
	size_t memory = 0;

	for (entry = collector->generated.by_process; entry; entry = entry->hh.next)
		memory += entry->memory;
	while (memory > budget_share(SHARE_GENERATED_CODE) &&
	       (entry = least_recently_used(collector, true))) {
		memory -= entry->memory;
		jit_table_forget(entry);
	}
}

static void destroy_entry(void *context)
{
	struct jit_process *entry = context;

	entry->map->reader->detach(entry->map);
	memo_clear(&entry->memo);
	intern_deinit(&entry->places);
	free(entry);
}

void jit_table_close_removed(struct collector *collector)
{
	while (collector->generated.to_close.count) {
		struct jit_process *entry =
			collector->generated.to_close.items[--collector->generated.to_close.count];
		pool_run_unlocked(collector->pool, destroy_entry, entry);
	}
}

void jit_table_trim(struct collector *collector, size_t memory, int64_t now)
{
	struct jit_process *entry;

	/* Running processes keep their maps: reading them for each sample would cost more. */
	while (memory > MOST_MEMORY && (entry = least_recently_used(collector, true)) &&
	       (now - entry->last_used > 3 * SECOND || memory > 4 * MOST_MEMORY)) {
		memory -= entry->memory;
		jit_table_forget(entry);
	}
}
