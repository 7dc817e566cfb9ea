#include "collector/tally.h"

void tally_init(struct tally *tally)
{
	*tally = (struct tally){.profile = profile_create(PROFILE_CPU)};
}

void tally_deinit(struct tally *tally)
{
	profile_destroy(tally->profile);
	site_table_deinit(&tally->sites);
	stretches_deinit(&tally->stretches);
	intern_deinit(&tally->label_keys);
	free(tally->languages.items);
	free(tally->label_sets.items);
	free(tally->identities.items);
}

void tally_reset(struct tally *tally)
{
	uint64_t epoch = tally->epoch;

	tally_deinit(tally);
	tally_init(tally);
	tally->epoch = epoch + 1;
}

size_t tally_memory(const struct tally *tally)
{
	return profile_memory(tally->profile) + site_table_memory(&tally->sites) +
	       stretches_memory(&tally->stretches) + intern_memory(&tally->label_keys);
}

struct site *tally_add_site(struct tally *tally, struct site_key key, struct unwind_rule rule,
                            const struct frame *frame)
{
	return site_table_add(&tally->sites, key, rule, profile_add_frame(tally->profile, frame));
}

const struct site *tally_derive_site(struct tally *tally, struct site_key key)
{
	int distance;
	const struct stretch *stretch = stretches_find(&tally->stretches, key, &distance);

	if (!stretch)
		return NULL;
	struct frame frame = *profile_frame(tally->profile, stretch->frame);
	frame.address += distance;
	struct site *site =
		tally_add_site(tally, key, *site_table_rule(&tally->sites, stretch->rule), &frame);
	site->role = stretch->role;
	return site;
}

/* All that the labels follow from, so that a known thread costs no lookup of its strings. */
struct label_key {
	uint64_t cgroup_token;
	uint32_t process, tid, advice;
	uint16_t cpu;
	uint8_t state;
	bool has_exe;
	char comm[TASK_NAME_SIZE], thread[TASK_NAME_SIZE];
};

static uint32_t add_labels(struct profile *profile, const struct raw_sample *sample,
                           const struct label_key *key, const struct process *process)
{
	const struct cgroup *cgroup = process ? process->cgroup : NULL;
	struct labels labels = {0};

	labels.value[LABEL_PID] = sample->pid;
	labels.value[LABEL_TID] = key->tid;
	labels.value[LABEL_CPU] = (uint16_t)(key->cpu + 1); /* All ones is no CPU. */
	labels.value[LABEL_ADVICE] = key->advice;
	labels.value[LABEL_COMM] =
		profile_add_text(profile, key->comm, strnlen(key->comm, TASK_NAME_SIZE));
	labels.value[LABEL_THREAD] =
		profile_add_text(profile, key->thread, strnlen(key->thread, TASK_NAME_SIZE));
	labels.value[LABEL_STATE] = profile_add_string(profile, thread_state_names[key->state]);
	labels.value[LABEL_EXE] = profile_add_string(profile, process ? process->exe : NULL);
	if (cgroup) {
		labels.value[LABEL_CGROUP] = profile_add_string(profile, cgroup->path);
		labels.value[LABEL_UNIT] = profile_add_string(profile, cgroup->unit);
		labels.value[LABEL_CONTAINER] = profile_add_string(profile, cgroup->container);
		labels.value[LABEL_POD] = profile_add_string(profile, cgroup->pod);
	}
	return profile_add_labels(profile, &labels);
}

uint32_t tally_labels(struct tally *tally, const struct raw_sample *sample,
                      const struct process *process)
{
	struct label_key key = {.tid = sample->tid, .cpu = sample->cpu, .state = sample->state};

	if (process) {
		key.cgroup_token = process->cgroup_token;
		key.process = process->serial;
		key.advice = process->advice;
		key.has_exe = process->exe;
	}
	memcpy(key.comm, sample->comm, sizeof(key.comm));
	memcpy(key.thread, sample->thread, sizeof(key.thread));
	uint32_t id = intern_add(&tally->label_keys, &key, sizeof(key));
	if (id == tally->label_sets.count)
		VECTOR_PUSH(tally->label_sets, add_labels(tally->profile, sample, &key, process));

	uint32_t label_set = tally->label_sets.items[id];
	while (tally->identities.count <= label_set)
		VECTOR_PUSH(tally->identities, 0);
	/* A selector may yet match the executable, so the kernel must not filter this thread. */
	tally->identities.items[label_set] = process && !process->exe ? 0 : sample->identity;
	return label_set;
}
