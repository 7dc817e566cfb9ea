#include "supervisor/ceiling.h"

#include <sys/sysinfo.h>

#include "base/budget.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

static struct budget_host host_of(const struct config *config)
{
	return (struct budget_host){get_nprocs(), config->server.remote.listen != NULL};
}

int ceiling_check(const struct config *config, struct error *error)
{
	struct budget_host host = host_of(config);
	size_t ceiling = config->daemon.max_memory;

	if (!ceiling || ceiling >= budget_least(host))
		return 0;
	return fail(
		error, -EINVAL,
		"max_memory in [daemon] is %s, too little for %d CPUs%s: give %zuM or more, or 0 "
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

void ceiling_apply(const struct config *config)
{
	const struct history_settings *history = &config->server.history;
	const struct {
		const char *section, *key;
		int64_t value;
		enum share share;
		size_t parts; /* The key's table gets one of that many parts of the share. */
	} keys[] = {
		{"sampling", "cache_size", config->collector.cache_size, SHARE_CACHE, 1},
		{"history", "max_memory", history->max_memory, SHARE_UNSAVED,
	         history_memory_parts(history)},
		{"capture", "max_memory", config->server.capture.max_memory, SHARE_CAPTURES, 2},
	};

	budget_set(host_of(config), config->daemon.max_memory);
	for (size_t i = 0; budget_ceiling() && i < ARRAY_LENGTH(keys); i++) {
		size_t allowed = budget_share(keys[i].share) / keys[i].parts;
		size_t needed = budget_ceiling_for(host_of(config), keys[i].share,
		                                   keys[i].value * keys[i].parts);
		if ((size_t)keys[i].value > allowed &&
		    is_given(config, keys[i].section, keys[i].key))
			log_warning("%s in [%s] is held to %s: " RAISE_THE_CEILING " to %zuM",
			            keys[i].key, keys[i].section, format_size(allowed).text,
			            howmany(needed, MIB));
	}
}
