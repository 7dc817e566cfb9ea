#include "store/history.h"

#include <pthread.h>

#include "profile/merge.h"
#include "profile/range.h"

#define FIELD(kind, member) .type = &(kind), .offset = offsetof(struct history_settings, member)

const struct option_group history_options = {
	"history",
	(const struct option_spec[]){
		{"max_age", .argument = "DURATION", .help = "how long samples are kept",
                 .initial = "7d", FIELD(option_duration, max_age), .min = SECOND},
		{"max_size", .argument = "SIZE",
                 .help = "the most that history may take; wins over age", .initial = "1G",
                 FIELD(option_size, max_size), .min = MIB},
		{0},
	},
};

struct history {
	pthread_mutex_t lock;
	struct profile *held[PROFILE_TYPE_COUNT];
};

int history_open(const char *folder, const struct history_settings *settings, struct history **ret,
                 struct error *error)
{
	struct history *history = NEW(struct history);

	pthread_mutex_init(&history->lock, NULL);
	for (int type = 0; type < PROFILE_TYPE_COUNT; type++)
		history->held[type] = profile_create(type);
	*ret = history;
	return 0;
}

void history_close(struct history *history)
{
	if (!history)
		return;
	for (int type = 0; type < PROFILE_TYPE_COUNT; type++)
		profile_destroy(history->held[type]);
	free(history);
}

void history_configure(struct history *history, const struct history_settings *settings)
{
}

void history_add(struct history *history, const struct profile *batch)
{
	struct error error;

	pthread_mutex_lock(&history->lock);
	profile_merge(history->held[batch->info.type], batch, &error);
	pthread_mutex_unlock(&history->lock);
}

void history_amend(struct history *history, const struct profile *names)
{
	pthread_mutex_lock(&history->lock);
	for (int type = 0; type < PROFILE_TYPE_COUNT; type++)
		profile_amend(history->held[type], names);
	pthread_mutex_unlock(&history->lock);
}

int history_query(struct history *history, const struct history_query *query, struct profile **ret,
                  struct error *error)
{
	struct profile *answer = profile_create(query->type);
	const struct profile *held = history->held[query->type];

	pthread_mutex_lock(&history->lock);
	AUTO_COPIER struct copier copier = copier_between(answer, held);
	answer->info = held->info;
	answer->info.asked = query->range;
	for (size_t i = 0; i < held->covered.count; i++)
		profile_cover(answer, span_intersection(held->covered.items[i], query->range));
	for (size_t i = 0; i < held->rows.count; i++)
		if (span_holds(query->range, held->rows.items[i].time))
			copier_row(&copier, held->rows.items[i]);
	pthread_mutex_unlock(&history->lock);
	if (query->selector)
		profile_select(answer, query->selector);
	*ret = answer;
	return 0;
}

json_t *history_status(struct history *history)
{
	return json_pack("{s:s}", "storage", "memory");
}
