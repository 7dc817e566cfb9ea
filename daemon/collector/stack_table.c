#include "collector/stack_table.h"

#include "profile/key_values.h"
#include "profile/service.h"
#include "profile/waits.h"
#include "runtime/code_map.h"

void stack_table_init(struct stack_table *stacks)
{
	*stacks = (struct stack_table){.profile = profile_create(PROFILE_CPU)};
}

void stack_table_deinit(struct stack_table *stacks)
{
	profile_destroy(stacks->profile);
	address_cache_deinit(&stacks->addresses);
	address_ranges_deinit(&stacks->ranges);
	intern_deinit(&stacks->label_keys);
	buffer_deinit(&stacks->label_text);
	free(stacks->runtimes.items);
	free(stacks->meanings.items);
	free(stacks->callers.items);
	free(stacks->label_sets.items);
	free(stacks->identities.items);
}

void stack_table_reset(struct stack_table *stacks)
{
	uint64_t epoch = stacks->epoch;

	stack_table_deinit(stacks);
	stack_table_init(stacks);
	stacks->epoch = epoch + 1;
}

size_t stack_table_memory(const struct stack_table *stacks)
{
	return profile_memory(stacks->profile) + address_cache_memory(&stacks->addresses) +
	       address_ranges_memory(&stacks->ranges) + intern_memory(&stacks->label_keys) +
	       stacks->meanings.capacity * sizeof(struct name_meaning) +
	       stacks->callers.capacity * sizeof(uint32_t);
}

struct cached_address *stack_table_add(struct stack_table *stacks, struct address_key key,
                                       struct unwind_rule rule, const struct frame *frame)
{
	return address_cache_add(&stacks->addresses, key, rule,
	                         profile_add_frame(stacks->profile, frame));
}

void stack_table_add_caller(struct stack_table *stacks, struct cached_address *newest,
                            const struct frame *frame)
{
	if (newest->callers)
		stacks->callers.count--;
	else
		newest->callers = stacks->callers.count + 1;
	VECTOR_PUSH(stacks->callers, profile_add_frame(stacks->profile, frame));
	VECTOR_PUSH(stacks->callers, 0);
}

const struct cached_address *stack_table_derive(struct stack_table *stacks, struct address_key key)
{
	int distance;
	const struct address_range *range = address_ranges_find(&stacks->ranges, key, &distance);

	if (!range)
		return NULL;
	struct frame frame = *profile_frame(stacks->profile, range->frame);
	frame.address += distance;
	struct cached_address *cached = stack_table_add(
		stacks, key, *address_cache_rule(&stacks->addresses, range->rule), &frame);
	cached->code = range->code;
	return cached;
}

/* Everything that determines a label set, so that a known thread needs no lookups of strings. */
struct label_key {
	uint64_t cgroup_token;
	const struct cgroup *cgroup; /* Only compared: under one token, a guess may be corrected. */
	uint32_t process, tid, advice, whole_thread, custom, service;
	uint16_t cpu;
	uint8_t state;
	uint8_t block : 7, has_exe : 1;
	char comm[TASK_NAME_SIZE], thread[TASK_NAME_SIZE];
};

static uint32_t add_ancestors(struct profile *profile, const struct ancestors *ancestors)
{
	char text[ARRAY_LENGTH(ancestors->pids) * 12] = "";

	for (size_t i = 0, length = 0; i < ARRAY_LENGTH(ancestors->pids) && ancestors->pids[i]; i++)
		length += snprintf(text + length, sizeof(text) - length, "%u ", ancestors->pids[i]);
	return profile_add_string(profile, text);
}

static uint32_t add_labels(struct profile *profile, const struct raw_sample *sample,
                           const struct label_key *key, const struct process *process)
{
	const struct cgroup *cgroup = process ? process->cgroup : NULL;
	struct labels labels = {0};

	labels.value[LABEL_PID] = sample->pid;
	labels.value[LABEL_TID] = key->tid;
	labels.value[LABEL_CPU] = (uint16_t)(key->cpu + 1); /* 0xffff, no CPU, wraps to 0. */
	labels.value[LABEL_ADVICE] = key->advice;
	labels.value[LABEL_CUSTOM] = key->custom;
	labels.value[LABEL_SERVICE] = key->service;
	labels.value[LABEL_COMM] =
		profile_add_text(profile, key->comm, strnlen(key->comm, TASK_NAME_SIZE));
	labels.value[LABEL_THREAD] =
		key->whole_thread
			?: profile_add_text(profile, key->thread,
	                                    strnlen(key->thread, TASK_NAME_SIZE));
	labels.value[LABEL_STATE] = profile_add_string(profile, thread_state_names[key->state]);
	labels.value[LABEL_BLOCK] = profile_add_string(profile, block_label(key->block).text);
	labels.value[LABEL_EXE] = profile_add_string(profile, process ? process->exe : NULL);
	if (process)
		labels.value[LABEL_ANCESTORS] = add_ancestors(profile, &process->ancestors);
	if (cgroup) {
		labels.value[LABEL_CGROUP] = profile_add_string(profile, cgroup->path);
		labels.value[LABEL_UNIT] = profile_add_string(profile, cgroup->unit);
		labels.value[LABEL_CONTAINER] = profile_add_string(profile, cgroup->container);
		labels.value[LABEL_POD] = profile_add_string(profile, cgroup->pod);
	}
	service_label_kernel_thread(profile, &labels);
	return profile_add_labels(profile, &labels);
}

/* The kernel keeps only 15 bytes of a thread's name; a runtime's reader may add the rest later. */
static bool may_have_longer_name(const struct label_key *key, const struct process *process)
{
	if (!process || strnlen(key->thread, TASK_NAME_SIZE) < TASK_NAME_SIZE - 1)
		return false;
	for (size_t i = 0; i < process->space->mappings.count; i++) {
		const struct mapped_file *file = process->space->mappings.items[i].file;
		if (file && runtime_names_threads(runtime_owning(file->path)))
			return true;
	}
	return false;
}

uint32_t stack_table_resource(struct stack_table *stacks, const struct resource *resource)
{
	stacks->label_text.size = 0;
	key_values_add_bytes(&stacks->label_text, cursor_over(resource->key, strlen(resource->key)),
	                     cursor_over(resource->name, resource->length));
	return profile_add_string(stacks->profile, buffer_text(&stacks->label_text));
}

uint32_t stack_table_labels(struct stack_table *stacks, const struct raw_sample *sample,
                            const struct process *process, uint32_t custom)
{
	struct label_key key = {.tid = sample->tid, .cpu = sample->cpu, .state = sample->state};

	key.whole_thread = sample->whole_thread;
	key.custom = custom;
	key.block = block_class(sample->wait.length);
	if (process) {
		key.cgroup_token = process->cgroup_token;
		key.cgroup = process->cgroup;
		key.process = process->serial;
		key.advice = process->advice;
		if (!process->interpreter.gap)
			key.advice &= ~runtimes[process->interpreter.runtime]->fallback_advice;
		key.service = profile_add_string(stacks->profile, process->published.service);
		key.has_exe = process->exe != NULL;
	}
	memcpy(key.comm, sample->comm, sizeof(key.comm));
	memcpy(key.thread, sample->thread, sizeof(key.thread));
	uint32_t id = intern_add(&stacks->label_keys, &key, sizeof(key));
	if (id == stacks->label_sets.count) {
		uint32_t known_strings = stacks->profile->strings.count;
		struct known_labels added = {
			add_labels(stacks->profile, sample, &key, process),
			(process && !process->exe) || may_have_longer_name(&key, process),
		};
		VECTOR_PUSH(stacks->label_sets, added);
		stacks->has_new_container |=
			profile_labels(stacks->profile, added.label_set)->value[LABEL_CONTAINER] >=
			known_strings;
	}

	uint32_t label_set = stacks->label_sets.items[id].label_set;
	while (stacks->identities.count <= label_set)
		VECTOR_PUSH(stacks->identities, 0);
	/* Labels that change unseen may match a selector later, so never reject the thread. */
	stacks->identities.items[label_set] =
		stacks->label_sets.items[id].may_change_unseen ? 0 : sample->identity;
	return label_set;
}
