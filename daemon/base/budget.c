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
#define AMPLE_ANSWER_ROOM (128 * MIB)
#define MOST_ANSWER_ROOMS 8
#define NO_LIMIT (SIZE_MAX / 1024)

static_assert(SHARE_RINGS + SHARE_TRIGGER_MAPS + SHARE_FILE_PAGES + SHARE_COLLECTOR_HEAP +
                              SHARE_CACHE + SHARE_UNSAVED + SHARE_CAPTURES + SHARE_ANSWERS ==
                      100,
              "the shares make up the whole");

static struct {
	size_t ceiling;
	size_t divisible; /* What the shares are shares of. */
	size_t answer_rooms, answer_room;
} budget = {0, NO_LIMIT, MOST_ANSWER_ROOMS, NO_LIMIT};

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

/* The fixed costs hold the dictionaries of one reader. Further ones come out of the share. */
static void divide_answers(size_t dictionaries)
{
	size_t all = budget_share(SHARE_ANSWERS) + dictionaries;
	size_t rooms = all / (AMPLE_ANSWER_ROOM + dictionaries);

	budget.answer_rooms = MAX(MIN(rooms, MOST_ANSWER_ROOMS), 1);
	budget.answer_room = all / budget.answer_rooms - dictionaries;
}

void budget_set(struct budget_host host, size_t ceiling)
{
	if (!ceiling)
		return;
	budget.ceiling = ceiling;
	budget.divisible = MIN(ceiling - fixed_cost(host), NO_LIMIT);
	divide_answers(2 * stored_dictionary(host));
	/* A huge page makes 2 MB resident for the first byte that is used. */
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

size_t budget_answer_rooms(void)
{
	return budget.answer_rooms;
}

size_t budget_answer_room(void)
{
	return budget.answer_room;
}
