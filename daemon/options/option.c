#include "options/option.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/units.h"
#include "options/completion.h"

static int find_word(const char *const *words, const char *text)
{
	for (int i = 0; words[i]; i++)
		if (strcasecmp(words[i], text) == 0)
			return i;
	return -1;
}

static int read_flag(const struct option_spec *spec, const char *text, void *field,
                     struct error *error)
{
	static const char *const words[] = {"false", "true", "no", "yes", "off",
	                                    "on",    "0",    "1",  NULL};
	int found = find_word(words, text);

	if (found < 0)
		return fail(error, -EINVAL, "'%s' is not a yes or a no: write true or false", text);
	*(bool *)field = found % 2;
	return 0;
}

static struct short_text show_integer(int64_t value)
{
	struct short_text out;

	snprintf(out.text, sizeof(out.text), "%lld", (long long)value);
	return out;
}

static struct short_text show_size(int64_t value)
{
	return format_size(value);
}

static int read_number(bool (*parse)(const char *text, int64_t *ret),
                       struct short_text (*show)(int64_t value), const char *remedy,
                       const struct option_spec *spec, const char *text, int64_t *field,
                       struct error *error)
{
	int64_t value;

	if (!parse(text, &value))
		return fail(error, -EINVAL, "'%s' is not %s", text, remedy);
	if (spec->max && (value < spec->min || value > spec->max))
		return fail(error, -EINVAL, "%s is out of range: give %s to %s", text,
		            show(spec->min).text, show(spec->max).text);
	if (value < spec->min)
		return fail(error, -EINVAL, "%s is too small: give at least %s", text,
		            show(spec->min).text);
	*field = value;
	return 0;
}

static int read_integer(const struct option_spec *spec, const char *text, void *field,
                        struct error *error)
{
	return read_number(parse_integer, show_integer, "a whole number: write digits only", spec,
	                   text, field, error);
}

static int read_duration(const struct option_spec *spec, const char *text, void *field,
                         struct error *error)
{
	return read_number(parse_duration, format_duration,
	                   "a duration: write it like 250ms, 90s, 5m or 1h30m", spec, text, field,
	                   error);
}

static int read_size(const struct option_spec *spec, const char *text, void *field,
                     struct error *error)
{
	return read_number(parse_size, show_size, "a size: write it like 512K, 40M or 1G", spec,
	                   text, field, error);
}

static int read_choice(const struct option_spec *spec, const char *text, void *field,
                       struct error *error)
{
	int found = find_word(spec->choices, text);

	if (found >= 0) {
		*(int *)field = found;
		return 0;
	}
	fail(error, 0, "'%s' is not known: choose from %s", text, spec->choices[0]);
	for (size_t i = 1; spec->choices[i]; i++)
		fail(error, 0, "%s, %s", error->message, spec->choices[i]);
	return -EINVAL;
}

static void complete_flag(const struct option_spec *spec, struct completion *completion)
{
	completion_offer(completion, "true", NULL);
	completion_offer(completion, "false", NULL);
}

static void complete_choice(const struct option_spec *spec, struct completion *completion)
{
	for (const char *const *choice = spec->choices; *choice; choice++)
		completion_offer(completion, *choice, NULL);
}

static void release_text(void *field)
{
	free(TAKE(*(char **)field));
}

static int read_text(const struct option_spec *spec, const char *text, void *field,
                     struct error *error)
{
	release_text(field);
	if (*text)
		*(char **)field = copy_text(text);
	return 0;
}

static void release_text_list(void *field)
{
	struct text_list *list = field;

	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct text_list){0};
}

static int read_text_list(const struct option_spec *spec, const char *text, void *field,
                          struct error *error)
{
	if (*text)
		VECTOR_PUSH(*(struct text_list *)field, copy_text(text));
	return 0;
}

const struct option_type option_flag = {read_flag, NULL, complete_flag};
const struct option_type option_integer = {read_integer, NULL};
const struct option_type option_duration = {read_duration, NULL};
const struct option_type option_size = {read_size, NULL};
const struct option_type option_choice = {read_choice, NULL, complete_choice};
const struct option_type option_text = {read_text, release_text};
const struct option_type option_text_list = {read_text_list, release_text_list, .adds = true};

void options_init(const struct option_group *group, void *target)
{
	struct error error;

	for (const struct option_spec *spec = group->specs; spec->name; spec++)
		if (spec->initial && option_set(spec, target, spec->initial, &error) < 0)
			assert(!"an option's default must be valid");
}

void options_deinit(const struct option_group *group, void *target)
{
	for (const struct option_spec *spec = group->specs; spec->name; spec++)
		if (spec->type->release)
			spec->type->release((char *)target + spec->offset);
}

static int fold(char letter)
{
	return letter == '_' ? '-' : tolower((unsigned char)letter);
}

static bool same_name(const char *left, const char *right)
{
	for (; *left && fold(*left) == fold(*right); left++)
		right++;
	return !*left && !*right;
}

const struct option_spec *option_find(const struct option_group *group, const char *name)
{
	for (const struct option_spec *spec = group->specs; spec->name; spec++)
		if (same_name(spec->name, name) || (spec->alias && same_name(spec->alias, name)))
			return spec;
	return NULL;
}

int option_set(const struct option_spec *spec, void *target, const char *text, struct error *error)
{
	return spec->type->parse(spec, text, (char *)target + spec->offset, error);
}
