/* Merges findings that have one cause, which may show in several ways and in several programs. */
#include <math.h>

#include "analysis/explain/inquiry.h"

/* In CPUs: a rise that is enough to make others wait for a CPU, or for a lock. */
#define CROWDING_RISE 0.3
/* In threads: enough stalling on a disk to explain the same program's waits for locks. */
#define BLOCKING_RISE 0.1
/* In threads: the least size of a finding that could explain other programs' network waits. */
#define DELAYING_RISE 0.1
/* How many clients the finding about their server names. Others stay apart, ranked below it. */
#define MOST_CLIENTS 2

#define FOR_EACH_FINDING(each, inquiry)                        \
	for (struct finding *each = (inquiry)->findings.items; \
	     each < VECTOR_END((inquiry)->findings); each++)

static void extend(struct finding *finding, const char *subject, const char *aside)
{
	AUTO_FREE char *summary = finding->summary;

	finding->summary = format_text("%s %s %s.", summary, subject, aside);
}

/* The finding about the program that had the CPUs while `queued` waited for them. */
static struct finding *find_holder(struct inquiry *inquiry, const struct finding *queued)
{
	struct finding *largest = NULL;

	FOR_EACH_FINDING(each, inquiry) {
		if (each->kind != FINDING_CPU)
			continue;
		if (queued->neighbour &&
		    text_equal(queued->neighbour, inquiry->programs.items[each->program].comm))
			return each;
		if (each->excess >= CROWDING_RISE && (!largest || each->excess > largest->excess))
			largest = each;
	}
	/* The neighbour is outside the selection and has no finding, so blame no other program. */
	if (largest && queued->neighbour && inquiry->is_selected)
		return NULL;
	FOR_EACH_FINDING(each, inquiry)
		if (!largest && each < queued && each->kind == FINDING_RUNNABLE &&
		    !each->is_merged && text_equal(each->neighbour ?: "", queued->neighbour ?: ""))
			return each;
	return largest;
}

static void merge_run_queues(struct inquiry *inquiry)
{
	AUTO_FREE bool *names_victim = allocate(inquiry->findings.count + 1, sizeof(bool));

	FOR_EACH_FINDING(each, inquiry) {
		struct finding *holder =
			each->kind == FINDING_RUNNABLE ? find_holder(inquiry, each) : NULL;
		if (!holder)
			continue;
		each->is_merged = true;
		holder->size = fmax(holder->size, each->size);
		if (each->program == holder->program ||
		    names_victim[holder - inquiry->findings.items])
			continue;
		AUTO_FREE char *name = program_name(inquiry, each->program);
		extend(holder, name, each->aside);
		names_victim[holder - inquiry->findings.items] = true;
	}
}

/* Both findings are about the same program. */
static bool is_cause_of(const struct finding *cause, const struct finding *effect)
{
	bool is_lock = effect->state == STATE_LOCK;

	if (cause->kind == FINDING_STALL)
		return cause->state == STATE_DISK && is_lock && cause->excess >= BLOCKING_RISE;
	if (effect->kind == FINDING_STALL && effect->state == cause->state)
		return true;
	if (cause->kind == FINDING_THROTTLED || cause->kind == FINDING_RUNNABLE)
		return is_lock ||
		       (effect->kind == FINDING_RUNNABLE && cause->kind == FINDING_THROTTLED);
	if (cause->kind == FINDING_CPU)
		return is_lock && cause->excess >= CROWDING_RISE;
	return (cause->state == STATE_DISK || cause->state == STATE_SWAPPING) && is_lock;
}

static void merge_program(struct inquiry *inquiry, struct finding *largest)
{
	struct finding *cause = largest, *aside = NULL;

	for (bool has_moved = true; has_moved;) {
		has_moved = false;
		FOR_EACH_FINDING(each, inquiry) {
			if (!each->is_merged && each->program == cause->program && each != cause &&
			    !has_moved && is_cause_of(each, cause)) {
				cause = each;
				has_moved = true;
			}
		}
	}
	FOR_EACH_FINDING(each, inquiry) {
		if (each->is_merged || each->program != cause->program || each == cause)
			continue;
		each->is_merged = true;
		/* Do not mention stalls in the cause's own state: that time is counted already. */
		if ((each->kind != FINDING_STALL || each->state != cause->state) &&
		    (!aside || each->kind == FINDING_EVENT))
			aside = each;
	}
	cause->size = largest->size;
	if (!aside)
		return;
	extend(cause, "It also", aside->aside);
	if (!cause->function && aside->kind == FINDING_MEMORY)
		cause->function = TAKE(aside->function);
}

/* Memory grows without delaying anyone, and a program that is new has no clients yet. */
static bool may_delay_clients(const struct inquiry *inquiry, const struct finding *finding)
{
	if (finding->is_merged || finding->state == STATE_NETWORK ||
	    finding->kind == FINDING_MEMORY)
		return false;
	return inquiry->programs.items[finding->program].was_present ||
	       finding->size >= CROWDING_RISE;
}

/*
 * A slow server makes its many clients wait for the network, so rank those waits below it. Nothing
 * proves that they are its clients, so each is still named, with only "Meanwhile".
 */
static void merge_clients(struct inquiry *inquiry)
{
	struct finding *cause = NULL;
	int named = 0;

	FOR_EACH_FINDING(each, inquiry)
		if (may_delay_clients(inquiry, each) && (!cause || each->size > cause->size))
			cause = each;
	if (!cause || cause->size < DELAYING_RISE)
		return;
	FOR_EACH_FINDING(each, inquiry) {
		if (each->is_merged || each->state != STATE_NETWORK)
			continue;
		each->size = fmin(each->size, 0.9 * cause->size);
		if (named++ >= MOST_CLIENTS)
			continue;
		AUTO_FREE char *name = program_name(inquiry, each->program);
		AUTO_FREE char *subject = format_text("Meanwhile %s", name);
		extend(cause, subject, each->aside);
		each->is_merged = true;
	}
}

static int largest_first(const void *left, const void *right)
{
	const struct finding *one = left, *other = right;

	return COMPARE(one->is_merged, other->is_merged) ?: COMPARE(other->size, one->size);
}

void merge_findings(struct inquiry *inquiry)
{
	sort_array(inquiry->findings.items, inquiry->findings.count, sizeof(struct finding),
	           largest_first);
	merge_run_queues(inquiry);
	sort_array(inquiry->findings.items, inquiry->findings.count, sizeof(struct finding),
	           largest_first);
	FOR_EACH_FINDING(each, inquiry)
		if (!each->is_merged)
			merge_program(inquiry, each);
	merge_clients(inquiry);
	sort_array(inquiry->findings.items, inquiry->findings.count, sizeof(struct finding),
	           largest_first);
}
