#include "runtime/launch.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#define FIELDS_BEFORE_START_TIME 20

static char *field_of(const char *status, const char *label)
{
	char *at = strstr(status, label);

	return at ? at + strlen(label) : NULL;
}

static bool read_start_time(uint32_t pid, int64_t *ret)
{
	AUTO_BUFFER struct buffer text = {0};
	const char *at = read_text_file(&text, "/proc/%u/stat", pid);

	at = at ? strrchr(at, ')') : NULL;
	for (int field = 0; at && field < FIELDS_BEFORE_START_TIME; field++)
		at = strchr(at + 1, ' ');
	if (!at)
		return false;
	int64_t since_boot = strtoll(at, NULL, 10) * (SECOND / sysconf(_SC_CLK_TCK));
	*ret = since_boot - (clock_read(CLOCK_BOOTTIME) - monotonic_now());
	return true;
}

bool credentials_read(uint32_t pid, struct credentials *ret)
{
	AUTO_BUFFER struct buffer text = {0};
	const char *status = read_text_file(&text, "/proc/%u/status", pid);
	char *users = status ? field_of(status, "\nUid:") : NULL;
	char *groups = status ? field_of(status, "\nGid:") : NULL;

	if (!users || !groups)
		return false;
	*ret = (struct credentials){.inner_pid = pid, .inner_tid = pid};
	ret->real_user = strtoul(users, &users, 10);
	ret->user = strtoul(users, NULL, 10);
	ret->group = strtoul(groups + 1 + strcspn(groups + 1, "\t"), NULL, 10);

	char *ids = field_of(status, "\nNStgid:");
	for (int level = 0; ids && *ids == '\t'; level++) {
		ret->inner_pid = strtoul(ids + 1, &ids, 10);
		ret->is_nested = level > 0;
	}
	for (ids = field_of(status, "\nNSpid:"); ids && *ids == '\t';)
		ret->inner_tid = strtoul(ids + 1, &ids, 10);
	return read_start_time(pid, &ret->started);
}

bool launch_read(uint32_t pid, struct launch *ret)
{
	*ret = (struct launch){0};
	return read_text_file(&ret->arguments, "/proc/%u/cmdline", pid) && ret->arguments.size &&
	       read_text_file(&ret->environment, "/proc/%u/environ", pid);
}

void launch_deinit(struct launch *launch)
{
	if (launch->environment.data)
		explicit_bzero(launch->environment.data, launch->environment.size);
	buffer_deinit(&launch->arguments);
	buffer_deinit(&launch->environment);
}

static void add_words(struct buffer *words, const char *text)
{
	buffer_append(words, " ", 1);
	for (; *text; text++)
		if (*text != '"' && *text != '\'')
			buffer_append(words, isspace((unsigned char)*text) ? " " : text, 1);
}

void launch_add_words(const struct launch *launch, const char *variable, struct buffer *words)
{
	const struct buffer *list = variable ? &launch->environment : &launch->arguments;

	for (size_t at = 0; at < list->size;) {
		const char *text = (const char *)list->data + at;
		if (!variable)
			add_words(words, text);
		else if (text_starts_with(text, variable) && text[strlen(variable)] == '=')
			add_words(words, text + strlen(variable) + 1);
		at += strlen(text) + 1;
	}
}
