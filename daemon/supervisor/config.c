#include "supervisor/config.h"

#include <fcntl.h>
#include <ini.h>

#include "base/log.h"
#include "base/text.h"
#include "base/text_file.h"
#include "ember/control.h"
#include "ember/defaults.h"
#include "options/completion.h"
#include "supervisor/ceiling.h"
#include "supervisor/sockets.h"

#define MAX_SECTIONS 16
#define MAX_ENTRIES 1024

/* Debian's inih lets a program raise the limit on a line from 200 bytes. */
extern int ini_max_line __attribute__((weak)); /* NOLINT(readability-redundant-declaration) */

static const struct option_group daemon_section = {
	"daemon",
	(const struct option_spec[]){
		{"socket", .argument = "PATH", .help = "the local socket",
                 .initial = EMBER_DEFAULT_SOCKET, FIELD(option_text, daemon_settings, socket)},
		{"socket_group", .argument = "NAME", .help = "who may use it, besides root",
                 FIELD(option_text, daemon_settings, socket_group)},
		{"data_dir", .argument = "DIR", .help = "where the history is kept",
                 .initial = EMBER_DEFAULT_DATA_DIR, FIELD(option_text, daemon_settings, data_dir)},
		{"user", .argument = "NAME", .help = "the user that the daemon's work runs as",
                 FIELD(option_text, daemon_settings, user)},
		{"max_memory", .argument = "SIZE",
                 .help = "the ceiling on the daemon's memory; auto follows the host, 0 is none",
                 .initial = "auto", FIELD(option_ceiling, daemon_settings, max_memory)},
		{0},
	},
};

static const struct option_use own_sections[] = {
	{&daemon_section, offsetof(struct config, daemon)},
	{&collector_options, offsetof(struct config, collector)},
	{&recorder_options, offsetof(struct config, collector.recorder)},
	{&state_options, offsetof(struct config, collector.states)},
	{&symbol_options, offsetof(struct config, symbols)},
};

static const char *const needing_restart[] = {
	"daemon.socket",     "daemon.socket_group", "daemon.data_dir", "daemon.user",
	"daemon.max_memory", "sampling.sampler",    "history.storage", "remote.listen",
};

/* own_sections, then server_sections. */
static const struct option_use *all_sections(void)
{
	static struct option_use all[MAX_SECTIONS];
	size_t count = ARRAY_LENGTH(own_sections);

	memcpy(all, own_sections, sizeof(own_sections));
	for (const struct option_use *use = server_sections; use->group; use++) {
		assert(count + 1 < MAX_SECTIONS);
		all[count++] = (struct option_use){use->group,
		                                   offsetof(struct config, server) + use->offset};
	}
	return all;
}

static int unknown_section(const char *name, struct error *error)
{
	const char *separator = "";

	fail(error, 0, "unknown section [%s]: choose from ", name);
	for (const struct option_use *use = all_sections(); use->group; use++, separator = ", ")
		fail(error, 0, "%s%s%s", error->message, separator, use->group->title);
	return -EINVAL;
}

static int unknown_key(const struct option_group *section, const char *key, struct error *error)
{
	const struct option_use *home;

	if (option_uses_find(all_sections(), key, &home))
		return fail(error, -EINVAL, "the key '%s' is misplaced: put it in [%s]", key,
		            home->group->title);
	if (!section)
		return fail(error, -EINVAL, "unknown key '%s': see emberd.conf(5)", key);
	fail(error, 0, "unknown key '%s' in [%s]: choose from ", key, section->title);
	for (const struct option_spec *spec = section->specs; spec->name; spec++)
		fail(error, 0, "%s%s%s", error->message, spec->name, spec[1].name ? ", " : "");
	return -EINVAL;
}

/* Adds a [push NAME] to the config at its first use. */
static int find_key(struct config *config, const char *section, const char *key,
                    struct config_entry *entry, struct error *error)
{
	const struct option_use *use = all_sections();
	AUTO_FREE char *title = format_text("%.*s", (int)strcspn(section, " \t"), section);
	const char *name = section + strlen(title) + strspn(section + strlen(title), " \t");

	while (use->group && strcasecmp(use->group->title, title) != 0)
		use++;
	if (!use->group || (*name && use->group != &push_options))
		return *section ? unknown_section(section, error) : unknown_key(NULL, key, error);
	*entry = (struct config_entry){use, option_find(use->group, key)};
	if (!entry->spec)
		return unknown_key(use->group, key, error);
	return *name ? export_settings_named(config->server.exports, name, &entry->named, error)
	             : 0;
}

static int find_dotted_key(struct config *config, const char *name, struct config_entry *entry,
                           struct error *error)
{
	AUTO_FREE char *section = format_text("%.*s", (int)strcspn(name, ".="), name);
	const char *rest = name + strlen(section);

	if (*rest != '.')
		return fail(error, -EINVAL, "write it as SECTION.KEY=VALUE");
	AUTO_FREE char *key = format_text("%.*s", (int)strcspn(rest + 1, "="), rest + 1);
	return find_key(config, section, key, entry, error);
}

static int set(struct config *config, struct config_entry entry, const char *text,
               struct error *error)
{
	if (strlen(text) >= CONTROL_MAX_TEXT || config->entries.count == MAX_ENTRIES)
		return fail(error, -EINVAL, "too long: keep to %d settings of under %d bytes",
		            MAX_ENTRIES, CONTROL_MAX_TEXT);
	if (option_set(entry.spec, (char *)entry.named ?: (char *)config + entry.section->offset,
	               text, error) < 0)
		return fail(error, -EINVAL, "%s: %s", entry.spec->name, error->message);
	entry.text = copy_text(text);
	VECTOR_PUSH(config->entries, entry);
	return 0;
}

static bool is_same_key(struct config_entry left, struct config_entry right)
{
	return left.spec == right.spec && left.named == right.named;
}

static const char *text_of(const struct config *config, struct config_entry key)
{
	for (size_t i = config->entries.count; i-- > 0;)
		if (is_same_key(config->entries.items[i], key))
			return config->entries.items[i].text;
	return key.spec->initial ?: "";
}

struct parse {
	struct config *config;
	char *rest;
	int line;
	int status;
	struct error *error;
};

/* Lines are trimmed, or inih would read an indented line as a continuation of the one before. */
static char *next_line(char *out, int capacity, void *context)
{
	struct parse *parse = context;
	const char *line = parse->status == 0 ? text_next_line(&parse->rest) : NULL;

	if (!line)
		return NULL;
	parse->line++;
	if (snprintf(out, capacity, "%s", line) < capacity)
		return out;
	parse->status = fail(parse->error, -EINVAL, "the line is too long: keep it under %d bytes",
	                     capacity);
	return NULL;
}

/* Without the quotes around it, or a comment after it. */
static char *plain_value(const char *value)
{
	const char *closing = *value && strchr("\"'", *value) ? strchr(value + 1, *value) : NULL;
	int length = 0;

	if (closing)
		return format_text("%.*s", (int)(closing - value - 1), value + 1);
	for (const char *word = value; *word && *word != '#'; word += strspn(word, " \t")) {
		word += strcspn(word, " \t");
		length = word - value;
	}
	return format_text("%.*s", length, value);
}

static int take_pair(void *context, const char *section, const char *key, const char *value)
{
	struct parse *parse = context;
	AUTO_FREE char *name = copy_text(section);
	char *rest = name;
	AUTO_FREE char *text = plain_value(value);
	struct config_entry entry;

	parse->status =
		find_key(parse->config, text_next_line(&rest) ?: "", key, &entry, parse->error)
			?: set(parse->config, entry, text, parse->error);
	return true;
}

static int read_file(struct config *config, const char *given_path, struct error *error)
{
	const char *path = given_path ?: EMBER_DEFAULT_CONFIG;
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_BUFFER struct buffer text = {0};

	if (fd < 0 && errno == ENOENT && !given_path)
		return 0;
	if (fd < 0)
		return fail(error, -EIO,
		            "cannot open the config %s (%s): check its name and permissions", path,
		            strerror(errno));
	TRY(text_file_read(fd, path, &text, error));
	if (&ini_max_line)
		ini_max_line = CONTROL_MAX_TEXT;

	struct parse parse = {config, buffer_text(&text), .error = error};
	int malformed_line = ini_parse_stream(next_line, &parse, take_pair, &parse);
	if (malformed_line)
		return fail(error, -EINVAL,
		            "%s:%d: the line is not understood: write [section], key = value, or # "
		            "comment",
		            path, malformed_line);
	if (parse.status < 0)
		return fail(error, -EINVAL, "%s:%d: %s", path, parse.line, error->message);
	return 0;
}

static int apply_override(struct config *config, const char *assignment, struct error *error)
{
	const char *equals = strchr(assignment, '=');
	struct config_entry entry;

	if (!equals)
		return fail(error, -EINVAL, "--set %s: write it as SECTION.KEY=VALUE", assignment);
	if (find_dotted_key(config, assignment, &entry, error) < 0)
		return fail(error, -EINVAL, "--set %.*s: %s", (int)(equals - assignment),
		            assignment, error->message);
	return set(config, entry, equals + 1, error);
}

static int keep_what_needs_restart(struct config *config, const struct config *in_force,
                                   struct error *error)
{
	for (size_t i = 0; i < ARRAY_LENGTH(needing_restart); i++) {
		struct config_entry entry;
		TRY(find_dotted_key(config, needing_restart[i], &entry, error));
		const char *old = text_of(in_force, entry);
		if (text_equal(old, text_of(config, entry)))
			continue;
		log_warning("%s has changed, which takes a restart", needing_restart[i]);
		TRY(set(config, entry, old, error));
	}
	return 0;
}

static int check_remote(const struct remote_settings *remote, struct error *error)
{
	bool is_loopback;

	if (!remote->certificate.path != !remote->key.path)
		return fail(error, -EINVAL,
		            "TLS is half set up: give [remote] both cert_file and key_file");
	if (remote->client_authority.path && !remote->certificate.path)
		return fail(error, -EINVAL,
		            "client certificates need TLS: give [remote] cert_file and key_file");
	if (!remote->listen)
		return 0;
	TRY(tcp_address_check(remote->listen, &is_loopback, error));
	if (!remote->tokens.path)
		return fail(error, -EINVAL,
		            "listening on TCP needs a token: give --token-file, or token_file in "
		            "[remote]");
	if (!is_loopback && !remote->certificate.path && !remote->allow_plain_text)
		return fail(
			error, -EINVAL,
			"%s reaches beyond this host, so it needs TLS: give [remote] cert_file and "
			"key_file, or allow_plain_text = true",
			remote->listen);
	return 0;
}

int config_load(const struct config_source *source, const struct config *in_force,
                struct config **ret, struct error *error)
{
	AUTO(config_destroy) struct config *config = NEW(struct config);

	option_uses_init(all_sections(), config);
	TRY(read_file(config, source->path, error));
	for (size_t i = 0; i < source->overrides.count; i++)
		TRY(apply_override(config, source->overrides.items[i], error));
	if (in_force)
		TRY(keep_what_needs_restart(config, in_force, error));
	if (!config->daemon.socket || !config->daemon.data_dir)
		return fail(error, -EINVAL,
		            "socket and data_dir in [daemon] cannot be empty: give a path");
	TRY(check_remote(&config->server.remote, error));
	if (in_force)
		ceiling_warn(config);
	else
		TRY(ceiling_check(config, error));
	*ret = TAKE(config);
	return 0;
}

void config_destroy(struct config *config)
{
	if (!config)
		return;
	option_uses_deinit(all_sections(), config);
	export_settings_deinit_named(config->server.exports);
	for (size_t i = 0; i < config->entries.count; i++)
		free(config->entries.items[i].text);
	free(config->entries.items);
	free(config);
}

static void print_key(const struct config *config, struct config_entry key, FILE *out)
{
	const struct option_spec *spec = key.spec;
	const char *text = text_of(config, key);

	for (size_t i = 0; spec->type->adds && i < config->entries.count; i++)
		if (is_same_key(config->entries.items[i], key) &&
		    config->entries.items[i].text != text)
			fprintf(out, "%s = %s\n", spec->name, config->entries.items[i].text);
	fprintf(out, "%s =%s%s\n", spec->name, *text ? " " : "", text);
}

static void print_section(const struct config *config, const struct option_group *group,
                          const struct export_settings *named, FILE *out)
{
	fprintf(out, "%s[%s%s%s]\n", group == &daemon_section ? "" : "\n", group->title,
	        named ? " " : "", named ? named->name : "");
	for (const struct option_spec *spec = group->specs; spec->name; spec++)
		print_key(config,
		          (struct config_entry){.spec = spec,
		                                .named = (struct export_settings *)named},
		          out);
}

void config_print(const struct config *config, FILE *out)
{
	for (const struct option_use *use = all_sections(); use->group; use++)
		print_section(config, use->group, NULL, out);
	for (size_t i = 0; i < MAX_DESTINATIONS; i++)
		if (*config->server.exports[i].name)
			print_section(config, &push_options, &config->server.exports[i], out);
}

void config_complete_value(const char *name, struct completion *completion)
{
	AUTO(config_destroy) struct config *scratch = NEW(struct config);
	struct config_entry entry;

	if (find_dotted_key(scratch, name, &entry, &(struct error){0}) == 0)
		completion_offer_values(completion, entry.spec);
}

void config_complete_assignment(struct completion *completion)
{
	const char *assignment = completion->rest;

	if (strchr(assignment, '=')) {
		completion->rest = strchr(assignment, '=') + 1;
		config_complete_value(assignment, completion);
		return;
	}
	for (const struct option_use *use = all_sections(); use->group; use++) {
		for (const struct option_spec *spec = use->group->specs; spec->name; spec++) {
			AUTO_FREE char *word = format_text("%s.%s=", use->group->title, spec->name);
			completion_offer(completion, word, spec->help);
		}
	}
}
