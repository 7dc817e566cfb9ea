#include "server/containers.h"

#include <sys/socket.h>

#include "metadata/host_files.h"
#include "metadata/pod_watch.h"
#include "server/helper.h"

/* A container is looked up at its first sample, and again if sampled after 1, 4, 16 and 64 s. */
#define MAX_LOOKUPS 5
#define API_SERVER_LAG SECOND
#define USER_SLICE "/user-"

struct containers {
	struct server *server;
	void (*on_news)(struct server *server, bool has_changed);
	struct metadata metadata;
	struct pod_watch *watch; /* NULL outside Kubernetes. */

	struct workers workers;
	struct job lookup;
	json_t *question, *answer; /* The running lookup's. `question` is NULL while none runs. */
	json_t *next_question;
	struct id_list label_sets;
};

static void run_lookup(void *context)
{
	struct containers *containers = context;
	int socket = helper_open(containers->server->control_fd, HELPER_CONTAINERS, 0,
	                         &(struct error){0});
	AUTO(fclose) FILE *stream = socket < 0 ? NULL : fdopen(socket, "r+");

	if (!stream || json_dumpf(containers->question, stream, JSON_COMPACT) < 0 || fflush(stream))
		return;
	shutdown(socket, SHUT_WR);
	containers->answer = json_loadf(stream, 0, NULL);
}

static void start_lookup(struct containers *containers)
{
	if (containers->question || json_object_size(containers->next_question) == 0)
		return;
	containers->question = containers->next_question;
	containers->next_question = json_object();
	workers_submit(&containers->workers, &containers->lookup);
}

static void finish_lookup(void *context)
{
	struct containers *containers = context;
	json_auto_t *question = TAKE(containers->question);
	json_auto_t *answer = TAKE(containers->answer);
	bool has_changed = metadata_take(&containers->metadata, answer, SOURCE_FILES);
	json_t *details;
	const char *id;

	json_object_foreach(question, id, details)
		metadata_entry(&containers->metadata, id)->is_being_looked_up = false;
	start_lookup(containers);
	containers->on_news(containers->server, has_changed);
}

static void take_pods(void *context, json_t *descriptions)
{
	struct containers *containers = context;

	containers->on_news(containers->server,
	                    metadata_take(&containers->metadata, descriptions, SOURCE_API_SERVER));
}

struct containers *containers_create(struct server *server,
                                     void (*on_news)(struct server *server, bool has_changed))
{
	struct containers *containers = NEW(struct containers);

	*containers = (struct containers){server, on_news, .workers = {server->loop, 1},
	                                  .lookup = {run_lookup, finish_lookup, containers},
	                                  .next_question = json_object()};
	containers->watch = pod_watch_start(server->loop, take_pods, containers);
	return containers;
}

static void list_label_set(struct id_list *list, const struct profile *batch, uint32_t id)
{
	const uint32_t *labels = profile_labels(batch, id)->value;

	if (labels[LABEL_CONTAINER] || labels[LABEL_POD])
		VECTOR_PUSH(*list, id);
}

static int by_id(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* Lists the label sets that have a container or a pod, without duplicates. */
static void list_label_sets(struct id_list *list, const struct profile *batch, bool is_for_all)
{
	size_t kept = 0;

	list->count = 0;
	for (uint32_t id = 1; is_for_all && id < batch->label_sets.count; id++)
		list_label_set(list, batch, id);
	for (size_t i = 0; i < batch->rows.count; i++)
		list_label_set(list, batch, batch->rows.items[i].labels);
	for (size_t i = 0; i < batch->totals.count; i++)
		list_label_set(list, batch, batch->totals.items[i].labels);
	sort_array(list->items, list->count, sizeof(*list->items), by_id);
	for (size_t i = 0; i < list->count; i++)
		if (kept == 0 || list->items[kept - 1] != list->items[i])
			list->items[kept++] = list->items[i];
	list->count = kept;
}

static int64_t user_of(const char *cgroup)
{
	const char *slice = strstr(cgroup, USER_SLICE);

	return slice ? strtoll(slice + strlen(USER_SLICE), NULL, 10) : NO_USER;
}

static bool is_lookup_due(const struct metadata_entry *entry, int64_t age)
{
	return !entry->source && !entry->is_being_looked_up && entry->lookups < MAX_LOOKUPS &&
	       (entry->lookups == 0 || age >= SECOND << 2 * (entry->lookups - 1));
}

/* Queues a lookup if one is due. True if rows should wait: only just after the first sample. */
static bool look_up(struct containers *containers, const struct profile *batch,
                    const uint32_t *labels, enum label label)
{
	if (!labels[label])
		return false;

	struct metadata_entry *entry =
		metadata_entry(&containers->metadata, profile_string(batch, labels[label]));
	entry->first_sampled = entry->first_sampled ?: entry->last_used;
	int64_t age = entry->last_used - entry->first_sampled;
	if (is_lookup_due(entry, age)) {
		host_files_ask(containers->next_question, entry->id, labels[LABEL_POD],
		               user_of(profile_string(batch, labels[LABEL_CGROUP])));
		entry->is_being_looked_up = true;
		entry->lookups++;
	}
	if (age >= API_SERVER_LAG || entry->source == SOURCE_API_SERVER)
		return false;
	/* The API server knows a pod before it runs, but its containers only after. */
	return entry->is_being_looked_up || (label == LABEL_POD && containers->watch &&
	                                     !pod_watch_is_failing(containers->watch));
}

bool containers_look_up(struct containers *containers, const struct profile *batch)
{
	bool are_coming = false;

	list_label_sets(&containers->label_sets, batch, false);
	for (size_t i = 0; i < containers->label_sets.count; i++) {
		const uint32_t *labels =
			profile_labels(batch, containers->label_sets.items[i])->value;
		are_coming |= look_up(containers, batch, labels, LABEL_CONTAINER);
		are_coming |= look_up(containers, batch, labels, LABEL_POD);
	}
	start_lookup(containers);
	return are_coming;
}

void containers_label(struct containers *containers, struct profile *batch, bool is_for_all)
{
	list_label_sets(&containers->label_sets, batch, is_for_all);
	metadata_label(&containers->metadata, batch, containers->label_sets.items,
	               containers->label_sets.count);
}

void containers_unlabel(struct containers *containers, struct profile *batch)
{
	metadata_unlabel(&containers->metadata, batch);
}

void containers_describe(const struct containers *containers, json_t *status)
{
	if (containers->watch)
		json_object_set_new(status, "kubernetes", pod_watch_status(containers->watch));
}
