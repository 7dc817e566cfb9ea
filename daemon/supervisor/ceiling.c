#include "supervisor/ceiling.h"

#include <sys/sysinfo.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "host/memory_limit.h"
#include "model/budget.h"

static int read_ceiling(const struct option_spec *spec, const char *text, void *field,
                        struct error *error)
{
	if (strcasecmp(text, "auto") != 0)
		return option_size.parse(spec, text, field, error);
	*(int64_t *)field = CEILING_AUTO;
	return 0;
}

const struct option_type option_ceiling = {read_ceiling};

static struct budget_host host_of(const struct config *config)
{
	return (struct budget_host){get_nprocs(), config->server.remote.listen != NULL};
}

int ceiling_check(const struct config *config, struct error *error)
{
	struct budget_host host = host_of(config);
	size_t ceiling = config->daemon.max_memory;

	if (config->daemon.max_memory <= 0 || ceiling >= budget_least(host))
		return 0;
	return fail(error, -EINVAL,
	            "max_memory in [daemon] is %s, too little for %d CPUs%s: give %zuM or more, "
	            "auto, or 0 "
	            "for no ceiling",
	            format_size(ceiling).text, host.cpus, host.serves_tcp ? " and TCP" : "",
	            budget_least(host) / MIB);
}

static bool is_given(const struct config *config, const char *section, const char *key)
{
	for (size_t i = 0; i < config->entries.count; i++)
		if (text_equal(config->entries.items[i].section->group->title, section) &&
		    text_equal(config->entries.items[i].spec->name, key))
			return true;
	return false;
}

/* A key that sizes one table, which the ceiling may overrule. */
struct sized_key {
	const char *section, *name;
	size_t value;
	enum share share;
	size_t parts; /* The key's table gets one of that many parts of the share. */
};

struct sized_keys {
	struct sized_key items[3];
};

static struct sized_keys sized_keys_of(const struct config *config)
{
	const struct history_settings *history = &config->server.history;

	return (struct sized_keys){{
		{"sampling", "cache_size", config->collector.cache_size, SHARE_CACHE, 1},
		{"history", "max_memory", history->max_memory, SHARE_UNSAVED,
	         history_memory_parts(history)},
		{"capture", "max_memory", config->server.capture_memory, SHARE_CAPTURES, 2},
	}};
}

/*
 * The ceiling that the key's value needs. 0 if the key is 0 or left at its default, except that the
 * default of a history in memory counts.
 */
static size_t ceiling_needed(const struct config *config, const struct sized_key *key)
{
	bool holds_all_history = text_equal(key->section, "history") &&
	                         config->server.history.storage == HISTORY_IN_MEMORY;

	if (!key->value || (!is_given(config, key->section, key->name) && !holds_all_history))
		return 0;
	return roundup(budget_ceiling_for(host_of(config), key->share, key->value * key->parts),
	               MIB);
}

static size_t automatic_ceiling(const struct config *config)
{
	struct sized_keys keys = sized_keys_of(config);
	AUTO_BUFFER struct buffer text = {0};
	const char *membership = read_text_file(&text, "/proc/self/cgroup");
	size_t ceiling = budget_default(host_of(config), (size_t)get_phys_pages() * getpagesize(),
	                                cgroup_memory_limit(membership ?: "", "/sys/fs/cgroup"));

	for (size_t i = 0; i < ARRAY_LENGTH(keys.items); i++)
		ceiling = MAX(ceiling, ceiling_needed(config, &keys.items[i]));
	return ceiling;
}

void ceiling_warn(const struct config *config)
{
	struct sized_keys keys = sized_keys_of(config);

	for (size_t i = 0; budget_ceiling() && i < ARRAY_LENGTH(keys.items); i++) {
		const struct sized_key *key = &keys.items[i];
		size_t allowed = budget_share(key->share) / key->parts;
		size_t needed = ceiling_needed(config, key);
		if (!needed || key->value <= allowed)
			continue;
		AUTO_FREE char *remedy =
			config->daemon.max_memory == CEILING_AUTO
				? copy_text("restart emberd, which raises its ceiling to fit")
				: format_text(RAISE_THE_CEILING " to %zuM", needed / MIB);
		log_warning("%s in [%s] is held to %s: %s", key->name, key->section,
		            format_size(allowed).text, remedy);
	}
}

void ceiling_apply(const struct config *config)
{
	int64_t ceiling = config->daemon.max_memory;

	budget_set(host_of(config),
	           ceiling == CEILING_AUTO ? automatic_ceiling(config) : (size_t)ceiling);
	ceiling_warn(config);
}
