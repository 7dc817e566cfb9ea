#include "server/settings.h"

#include "export/senders.h"

static const struct option_group capture_section = {
	"capture",
	(const struct option_spec[]){
		{"max_memory", .argument = "SIZE", .help = "the memory that one capture may take",
                 .initial = "32M", .min = 64 * KIB,
                 FIELD(option_size, server_settings, capture_memory)},
		{"allow_sensitive", .help = "let the group start captures that can show secrets",
                 .initial = "false", FIELD(option_flag, server_settings, allow_sensitive)},
		{0},
	},
};

static const struct option_group runtimes_section = {
	"runtimes",
	(const struct option_spec[]){
		{"jvm_perfmap_interval", .argument = "D",
                 .help = "ask each busy JVM for its map this often; 0 for never", .initial = "0",
                 FIELD(option_duration, server_settings, map_interval)},
		{0},
	},
};

static const struct option_group remote_section = {
	"remote",
	(const struct option_spec[]){
		{"listen", .argument = "HOST:PORT", .help = "also serve on TCP",
                 FIELD(option_text, remote_settings, listen)},
		{"token_file", .argument = "FILE", .help = "the tokens that TCP clients may show",
                 FIELD(option_secret_file, remote_settings, tokens)},
		{"cert_file", .argument = "FILE", .help = "the TLS certificate and its chain",
                 FIELD(option_public_file, remote_settings, certificate)},
		{"key_file", .argument = "FILE", .help = "the certificate's private key",
                 FIELD(option_secret_file, remote_settings, key)},
		{"client_ca_file", .argument = "FILE",
                 .help = "demand client certificates from these authorities",
                 FIELD(option_public_file, remote_settings, client_authority)},
		{"allow_plain_text", .help = "serve without TLS beyond loopback",
                 .initial = "false", FIELD(option_flag, remote_settings, allow_plain_text)},
		{"allow_probes", .help = "let TCP clients start captures that touch a process",
                 .initial = "false", FIELD(option_flag, remote_settings, allow_probes)},
		{"allow_sensitive", .help = "let TCP clients start captures that can show secrets",
                 .initial = "false", FIELD(option_flag, remote_settings, allow_sensitive)},
		{0},
	},
};

const struct option_use server_sections[] = {
	{&history_options, offsetof(struct server_settings, history)},
	{&wall_options, offsetof(struct server_settings, wall)},
	{&capture_section},
	{&runtimes_section},
	{&remote_section, offsetof(struct server_settings, remote)},
	{&push_options, offsetof(struct server_settings, exports)},
	{0},
};

struct server_settings *server_settings_create(void)
{
	struct server_settings *settings = NEW(struct server_settings);

	option_uses_init(server_sections, settings);
	return settings;
}

void server_settings_destroy(struct server_settings *settings)
{
	if (!settings)
		return;
	option_uses_deinit(server_sections, settings);
	export_settings_deinit_named(settings->exports);
	free(settings);
}

int server_settings_set(struct server_settings *settings, size_t section, const char *name,
                        const char *key, const char *text, int fd, struct error *error)
{
	assert(section < ARRAY_LENGTH(server_sections) - 1);
	const struct option_spec *spec = option_find(server_sections[section].group, key);
	struct export_settings *named = NULL;

	if (*name)
		TRY(export_settings_named(settings->exports, name, &named, error));

	char *target = (char *)named ?: (char *)settings + server_sections[section].offset;
	TRY(option_set(spec, target, text, error));
	return fd < 0 ? 0
	              : config_file_read((struct config_file *)(target + spec->offset), fd, error);
}

int server_settings_check(const struct server_settings *settings, struct error *error)
{
	AUTO(access_destroy) struct access *access = NULL;
	__attribute__((cleanup(destinations_deinit))) struct destinations destinations = {0};

	TRY(destinations_create(settings->exports, "", &destinations, error));
	return access_create(&settings->remote, &access, error);
}
