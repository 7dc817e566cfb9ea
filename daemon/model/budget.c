#include "model/budget.h"

#include <assert.h>
#include <stdint.h>
#include <sys/prctl.h>

#include "base/memory.h"

/* Code, libraries, the kernel's symbols, its types while a trigger loads, and local connections. */
#define FIXED_COST (28 * MIB)
/* The ring of process records, the BPF programs' scratch space, and the smallest perf rings. */
#define COST_PER_CPU (768 * KIB)
#define TCP_COST (16 * MIB)
#define LEAST_DIVISIBLE (40 * MIB)
#define LEAST_SMALL_SLOT (8 * MIB)
#define MOST_SMALL_SLOTS 6
/*
 * With this much to divide, every table can reach its default size. The per-CPU amount is for the
 * perf sampler's rings.
 */
#define AMPLE_DIVISIBLE (1024 * MIB)
#define AMPLE_PER_CPU (40 * MIB)
#define MOST_DEFAULT_DIVISIBLE (2048 * MIB)
#define MOST_DEFAULT_PER_CPU (160 * MIB)
#define NO_LIMIT (SIZE_MAX / 1024)

static_assert(SHARE_RINGS + SHARE_TRIGGER_MAPS + SHARE_FILE_PAGES + SHARE_COLLECTOR_HEAP +
                              SHARE_CACHE + SHARE_UNSAVED + SHARE_CAPTURES + SHARE_ANSWERS ==
                      100,
              "the shares make up the whole");

static struct {
	size_t ceiling;
	size_t divisible; /* The memory that is divided into shares. */
	size_t large_slot, small_slot, small_slots;
} budget = {0, NO_LIMIT, NO_LIMIT};

static _Thread_local bool uses_small_slot;

/*
 * The size of a stored dictionary, as in store/writer.c. It is a fixed cost, since the file may
 * have been written before the ceiling was set.
 */
static size_t stored_dictionary(struct budget_host host)
{
	return MIN(4 * MIB + 512 * KIB * host.cpus, 64 * MIB);
}

/*
 * Four dictionaries: the writer's current one, the one it rolls up against, and two for a reader,
 * which preloads its next.
 */
static size_t fixed_cost(struct budget_host host)
{
	return FIXED_COST + COST_PER_CPU * host.cpus + 4 * stored_dictionary(host) +
	       (host.serves_tcp ? TCP_COST : 0);
}

size_t budget_least(struct budget_host host)
{
	return roundup(fixed_cost(host) + LEAST_DIVISIBLE, MIB);
}

size_t budget_default(struct budget_host host, size_t memory, size_t cgroup_limit)
{
	size_t fixed = fixed_cost(host);
	size_t ample = MAX(AMPLE_DIVISIBLE, AMPLE_PER_CPU * host.cpus);
	size_t most = MOST_DEFAULT_DIVISIBLE + MOST_DEFAULT_PER_CPU * host.cpus;
	size_t wanted = MIN(MAX(memory / 4, fixed + ample), fixed + most);
	/* A cgroup is also charged for the helpers and the page cache. */
	size_t available = MIN(memory / 2, cgroup_limit / 4 * 3);
	/* The fixed costs are a worst case, which on many CPUs must not starve every table. */
	size_t least = MAX(fixed + MIN(available / 3 * 2, ample), budget_least(host));

	return roundup(MAX(MIN(wanted, available), least), MIB);
}

size_t budget_ceiling_for(struct budget_host host, enum share share, size_t bytes)
{
	return fixed_cost(host) + howmany(MIN(bytes, NO_LIMIT / 100), share) * 100;
}

/*
 * The fixed costs cover one reader's dictionaries. Those of further readers come out of
 * SHARE_ANSWERS.
 */
static void divide_answers(size_t dictionaries)
{
	size_t all = budget_share(SHARE_ANSWERS) + dictionaries;
	size_t for_small = all / 3;

	budget.small_slots = MIN(for_small / (LEAST_SMALL_SLOT + dictionaries), MOST_SMALL_SLOTS);
	if (budget.small_slots)
		budget.small_slot = for_small / budget.small_slots - dictionaries;
	budget.large_slot = all - (budget.small_slots ? for_small : 0) - dictionaries;
}

void budget_set(struct budget_host host, size_t ceiling)
{
	if (!ceiling)
		return;
	budget.ceiling = ceiling;
	budget.divisible = MIN(ceiling - fixed_cost(host), NO_LIMIT);
	divide_answers(2 * stored_dictionary(host));
	/*
	 * Huge pages speed up queries but make 2 MB resident at a time, so a low ceiling goes
	 * without.
	 */
	if (budget.divisible < AMPLE_DIVISIBLE / 2)
		prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

size_t budget_ceiling(void)
{
	return budget.ceiling;
}

size_t budget_share(enum share share)
{
	return budget.divisible / 100 * share;
}

size_t budget_limit(enum share share, size_t own_limit)
{
	return MIN(budget_share(share), own_limit);
}

size_t budget_large_slot(void)
{
	return budget.large_slot;
}

size_t budget_small_slots(void)
{
	return budget.small_slots;
}

void budget_use_small_slot(bool is_small)
{
	uses_small_slot = is_small;
}

bool budget_slot_is_small(void)
{
	return uses_small_slot;
}

size_t budget_answer_slot(void)
{
	return uses_small_slot ? budget.small_slot : budget.large_slot;
}
