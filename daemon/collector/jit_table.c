#include "collector/jit_table.h"

#include "model/budget.h"

#define MAX_GENERATORS 512
#define MOST_MEMORY (16 * MIB)

static struct generator *least_recently_used(const struct collector *collector, bool with_memory)
{
	struct generator *oldest = NULL;

	for (struct generator *each = collector->generated.by_process; each; each = each->hh.next)
		if (!each->is_busy && (each->memory || !with_memory) &&
		    (!oldest || each->last_used < oldest->last_used))
			oldest = each;
	return oldest;
}

void jit_table_remove(struct collector *collector, struct generator *generator)
{
	HASH_DEL(collector->generated.by_process, generator);
	process_release(generator->process);
	VECTOR_PUSH(collector->generated.to_close, generator);
}

struct generator *jit_table_get(struct collector *collector, struct process *process)
{
	struct generator *generator;

	HASH_FIND_PTR(collector->generated.by_process, &process, generator);
	if (generator)
		return generator;
	if (HASH_COUNT(collector->generated.by_process) >= MAX_GENERATORS &&
	    (generator = least_recently_used(collector, false)))
		jit_table_remove(collector, generator);
	generator = NEW(struct generator);
	generator->process = process_share(process);
	generator->serial = ++collector->generated.last_serial;
	generator->jit = jit_create();
	generator->last_used = monotonic_now();
	HASH_ADD_PTR(collector->generated.by_process, process, generator);
	return generator;
}

void jit_table_forget(struct generator *generator)
{
	jit_forget(generator->jit);
	generator->memory = 0;
}

void jit_table_shed(struct collector *collector)
{
	struct generator *generator;
	size_t memory = 0;

	for (generator = collector->generated.by_process; generator; generator = generator->hh.next)
		memory += generator->memory;
	while (memory > budget_share(SHARE_GENERATED_CODE) &&
	       (generator = least_recently_used(collector, true))) {
		memory -= generator->memory;
		jit_table_forget(generator);
	}
}

static void destroy_generator(void *context)
{
	struct generator *generator = context;

	jit_destroy(generator->jit);
	intern_deinit(&generator->places);
	free(generator);
}

void jit_table_close_removed(struct collector *collector)
{
	while (collector->generated.to_close.count) {
		struct generator *generator =
			collector->generated.to_close.items[--collector->generated.to_close.count];
		pool_run_unlocked(collector->pool, destroy_generator, generator);
	}
}

void jit_table_trim(struct collector *collector, size_t memory, int64_t now)
{
	struct generator *generator;

	/* Those that are running stay: reading their maps for each sample would cost more. */
	while (memory > MOST_MEMORY && (generator = least_recently_used(collector, true)) &&
	       (now - generator->last_used > 3 * SECOND || memory > 4 * MOST_MEMORY)) {
		memory -= generator->memory;
		jit_table_forget(generator);
	}
}
