#include "export/settings.h"

#include <ctype.h>
#include <string.h>

#include "export/exporter.h"

#define PROTOCOL_NAME(name) #name,

static const char *const protocols[] = {EXPORTERS(PROTOCOL_NAME) NULL};

const struct option_group push_options = {
	"push",
	(const struct option_spec[]){
		{"url", .argument = "URL", .help = "send the history to this backend",
                 FIELD(option_text, export_settings, url)},
		{"protocol", .argument = "NAME", .help = "what the backend speaks",
                 .initial = "pyroscope", .choices = protocols,
                 FIELD(option_choice, export_settings, protocol)},
		{"types", .argument = "LIST", .help = "which of cpu, offcpu and rss to send",
                 FIELD(option_export_types, export_settings, types)},
		{"label", .argument = "NAME=VALUE",
                 .help = "a label on every profile; may be repeated",
                 FIELD(option_text_list, export_settings, labels)},
		{"tenant", .argument = "ID", .help = "sent as X-Scope-OrgID",
                 FIELD(option_text, export_settings, tenant)},
		{"username", .argument = "NAME", .help = "for Basic authentication",
                 FIELD(option_text, export_settings, username)},
		{"password_file", .argument = "FILE", .help = "holds that user's password",
                 FIELD(option_secret_file, export_settings, password)},
		{"token_file", .argument = "FILE", .help = "holds a bearer token",
                 FIELD(option_secret_file, export_settings, token)},
		{"headers_file", .argument = "FILE",
                 .help = "holds more headers, such as an API key",
                 FIELD(option_secret_file, export_settings, headers)},
		{"ca_file", .argument = "FILE", .help = "trust these authorities, not the system's",
                 FIELD(option_public_file, export_settings, authorities)},
		{"cert_file", .argument = "FILE", .help = "a client certificate and its chain",
                 FIELD(option_public_file, export_settings, certificate)},
		{"key_file", .argument = "FILE", .help = "that certificate's private key",
                 FIELD(option_secret_file, export_settings, key)},
		{"allow_plain_text", .help = "send a password or token without TLS beyond loopback",
                 .initial = "false", FIELD(option_flag, export_settings, allow_plain_text)},
		{"proxy", .argument = "URL",
                 .help = "an HTTP proxy or none, in place of the environment's",
                 FIELD(option_text, export_settings, proxy)},
		{"interval", .argument = "DURATION", .help = "the time that one profile covers",
                 .initial = "15s", FIELD(option_duration, export_settings, interval), .min = SECOND,
                 .max = 10 * MINUTE},
		{"timeout", .argument = "DURATION", .help = "how long one request may take",
                 .initial = "10s", FIELD(option_duration, export_settings, timeout),
                 .min = 100 * MILLISECOND, .max = 5 * MINUTE},
		{"max_age", .argument = "DURATION", .help = "the oldest that the backend accepts",
                 .initial = "1h", FIELD(option_duration, export_settings, max_age), .min = SECOND,
                 .max = 30 * DAY},
		{0},
	},
};

int export_settings_named(struct export_settings all[static MAX_DESTINATIONS], const char *name,
                          struct export_settings **ret, struct error *error)
{
	struct export_settings *settings = all + 1;

	if (!*name || strlen(name) > MAX_DESTINATION_NAME ||
	    name[strspn(name, LETTERS DIGITS "_-")])
		return fail(error, -EINVAL,
		            "the name in [push %.50s] is not usable: use up to %d letters, digits, "
		            "_ and -",
		            name, MAX_DESTINATION_NAME);
	while (settings < all + MAX_DESTINATIONS && *settings->name &&
	       strcasecmp(settings->name, name) != 0)
		settings++;
	if (settings == all + MAX_DESTINATIONS)
		return fail(error, -EINVAL,
		            "[push %s] is one too many: keep at most %d with a name", name,
		            MAX_DESTINATIONS - 1);
	if (!*settings->name)
		options_init(&push_options, settings);
	for (size_t i = 0; name[i]; i++)
		settings->name[i] = tolower((unsigned char)name[i]);
	*ret = settings;
	return 0;
}

void export_settings_deinit_named(struct export_settings all[static MAX_DESTINATIONS])
{
	for (size_t i = 1; i < MAX_DESTINATIONS; i++)
		options_deinit(&push_options, &all[i]);
}
