#include "base/budget.h"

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
#define LEAST_FOR_HUGE_PAGES (512 * MIB)
#define NO_LIMIT (SIZE_MAX / 1024)

static_assert(SHARE_RINGS + SHARE_TRIGGER_MAPS + SHARE_FILE_PAGES + SHARE_COLLECTOR_HEAP +
                              SHARE_CACHE + SHARE_UNSAVED + SHARE_CAPTURES + SHARE_ANSWERS ==
                      100,
              "the shares make up the whole");

static _Atomic size_t ceiling_in_force, divisible_in_force, dictionaries_in_force;

/* As store/writer.c sizes them. No share can bind these: they may be from before the ceiling. */
static size_t stored_dictionary(struct budget_host host)
{
	return MIN(4 * MIB + 512 * KIB * host.cpus, 64 * MIB);
}

/* The writer has one dictionary and rolls up against another; a reader preloads its second. */
static size_t fixed_cost(struct budget_host host)
{
	return FIXED_COST + COST_PER_CPU * host.cpus + 4 * stored_dictionary(host) +
	       (host.serves_tcp ? TCP_COST : 0);
}

size_t budget_least(struct budget_host host)
{
	return roundup(fixed_cost(host) + LEAST_DIVISIBLE, MIB);
}

size_t budget_ceiling_for(struct budget_host host, enum share share, size_t bytes)
{
	return fixed_cost(host) + howmany(MIN(bytes, NO_LIMIT / 100), share) * 100;
}

struct budget budget_divide(struct budget_host host, size_t ceiling)
{
	return (struct budget){ceiling, ceiling - fixed_cost(host), 2 * stored_dictionary(host)};
}

void budget_adopt(struct budget budget)
{
	ceiling_in_force = budget.ceiling;
	divisible_in_force = budget.divisible;
	dictionaries_in_force = budget.dictionaries;
	/* A huge page makes 2 MB resident for the first byte that is used. */
	if (budget.divisible && budget.divisible < LEAST_FOR_HUGE_PAGES)
		prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

struct budget budget_in_force(void)
{
	return (struct budget){ceiling_in_force, divisible_in_force, dictionaries_in_force};
}

size_t budget_share(enum share share)
{
	size_t divisible = divisible_in_force;

	return MIN(divisible ?: NO_LIMIT, NO_LIMIT) / 100 * share;
}

size_t budget_limit(enum share share, size_t own_limit)
{
	size_t allowed = budget_share(share);

	return MIN(allowed, own_limit);
}
