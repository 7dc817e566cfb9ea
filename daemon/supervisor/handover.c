#include "supervisor/handover.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "ember/control.h"

struct setting {
	size_t section; /* In server_sections. */
	const struct config_entry *entry;
	const char *name;
	int fd;
};

struct settings {
	struct setting *items;
	size_t count, capacity;
};

static void settings_deinit(struct settings *settings)
{
	for (size_t i = 0; i < settings->count; i++)
		close_scoped(&settings->items[i].fd);
	free(settings->items);
}

#define AUTO_SETTINGS __attribute__((cleanup(settings_deinit)))

static int open_file(const struct config_entry *entry, int *ret, struct error *error)
{
	AUTO_CLOSE int fd = open(entry->text, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat file;

	if (fd < 0 || fstat(fd, &file) < 0)
		return fail(error, -EINVAL,
		            "%s: cannot open %s (%s): check its name and permissions",
		            entry->spec->name, entry->text, strerror(errno));
	if (!S_ISREG(file.st_mode))
		return fail(error, -EINVAL, "%s: %s is not a regular file: name one",
		            entry->spec->name, entry->text);
	if (entry->spec->type == &option_secret_file && (file.st_mode & (S_IRWXO | S_IWGRP)))
		return fail(error, -EINVAL,
		            "%s: other users can read or change %s: run chmod 600 %s",
		            entry->spec->name, entry->text, entry->text);
	*ret = take_fd(&fd);
	return 0;
}

static bool is_overridden(const struct config *config, size_t index)
{
	const struct option_spec *spec = config->entries.items[index].spec;
	const struct export_settings *named = config->entries.items[index].named;

	while (spec->type != &option_text_list && ++index < config->entries.count)
		if (config->entries.items[index].spec == spec &&
		    config->entries.items[index].named == named)
			return true;
	return false;
}

static int gather(const struct config *config, struct settings *settings, struct error *error)
{
	for (size_t i = 0; i < config->entries.count; i++) {
		const struct config_entry *entry = &config->entries.items[i];
		const struct option_type *type = entry->spec->type;
		struct setting setting = {
			.entry = entry, .name = entry->named ? entry->named->name : "", .fd = -1};
		while (server_sections[setting.section].group &&
		       server_sections[setting.section].group != entry->section->group)
			setting.section++;
		if (!server_sections[setting.section].group || is_overridden(config, i))
			continue;
		if (*entry->text && (type == &option_public_file || type == &option_secret_file))
			TRY(open_file(entry, &setting.fd, error));
		VECTOR_PUSH(*settings, setting);
	}
	return 0;
}

int handover_send(const struct config *config, int control_fd, struct error *error)
{
	AUTO_SETTINGS struct settings settings = {0};
	int status = 0;

	TRY(gather(config, &settings, error));
	for (size_t i = 0; i < settings.count && status == 0; i++) {
		const struct setting *setting = &settings.items[i];
		struct control_message message = {CONTROL_SETTING, setting->section};
		snprintf(message.name, sizeof(message.name), "%s", setting->name);
		snprintf(message.key, sizeof(message.key), "%s", setting->entry->spec->name);
		snprintf(message.text, sizeof(message.text), "%s", setting->entry->text);
		status = control_send(control_fd, &message, setting->fd);
	}
	status = status ?: control_send(control_fd, &(struct control_message){CONTROL_APPLY}, -1);
	if (status < 0)
		return fail(error, -EPIPE,
		            "the server does not take its settings (%s): restart emberd",
		            strerror(-status));
	return 0;
}

int handover_rehearse(const struct config *config, struct error *error)
{
	AUTO(server_settings_destroy) struct server_settings *received = server_settings_create();
	AUTO_SETTINGS struct settings settings = {0};

	TRY(gather(config, &settings, error));
	for (size_t i = 0; i < settings.count; i++) {
		const struct setting *setting = &settings.items[i];
		TRY(server_settings_set(received, setting->section, setting->name,
		                        setting->entry->spec->name, setting->entry->text,
		                        setting->fd, error));
	}
	return server_settings_check(received, error);
}
