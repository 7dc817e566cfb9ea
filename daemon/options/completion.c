#include "options/completion.h"

#include <ctype.h>

#include "base/text.h"

#define MAX_FIELD 512

bool completion_init(struct completion *completion, char **words)
{
	if (!words[0] || !text_equal(words[0], "--complete") || !words[1])
		return false;
	*completion = (struct completion){.words = words + 1};
	while (completion->words[completion->count + 1])
		completion->count++;
	completion->typed = completion->rest = completion->words[completion->count];
	return true;
}

static bool is_option(const char *word)
{
	return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]);
}

/* The option in `word` that takes a value. Gives that value, or NULL if it is the next word. */
static const struct option_spec *find_option_with_value(const struct option_use *uses,
                                                        const char *word, const char **value)
{
	const struct option_use *use;

	if (word[1] == '-') {
		const char *equals = strchr(word, '=');
		AUTO_FREE char *name = format_text("%.*s", (int)strcspn(word + 2, "="), word + 2);
		const struct option_spec *spec = option_uses_find(uses, name, &use);
		*value = equals ? equals + 1 : NULL;
		return spec && (spec->argument || equals) ? spec : NULL;
	}
	for (const char *letter = word + 1; *letter; letter++) {
		const struct option_spec *spec = option_uses_find_letter(uses, *letter, &use);
		*value = letter[1] ? letter + 1 : NULL;
		if (spec && spec->argument)
			return spec;
	}
	return NULL;
}

static void read_typed(struct completion *completion, const struct option_use *uses)
{
	const char *value = NULL;

	if (text_starts_with(completion->typed, "--"))
		completion->option = NULL;
	if (completion->option || !is_option(completion->typed))
		return;
	const struct option_spec *spec = find_option_with_value(uses, completion->typed, &value);
	if (spec && value) {
		completion->option = spec;
		completion->rest = value;
	}
}

const char *completion_next_operand(struct completion *completion, const struct option_use *uses)
{
	while (completion->read < completion->count) {
		const char *word = completion->words[completion->read++];
		const char *value = NULL;
		if (TAKE(completion->option) && !text_starts_with(word, "--"))
			continue;
		if (text_equal(word, "--")) {
			completion->after_dashes = true;
			return NULL;
		}
		if (!is_option(word))
			return word;
		const struct option_spec *spec = find_option_with_value(uses, word, &value);
		completion->option = value ? NULL : spec;
	}
	read_typed(completion, uses);
	return NULL;
}

void completion_keep_through(struct completion *completion, const char *separators)
{
	for (const char *next; (next = strpbrk(completion->rest, separators));)
		completion->rest = next + 1;
}

static void print_field(const char *text, size_t length, char ending)
{
	char clean[MAX_FIELD];

	text_clean(clean, sizeof(clean), text, length);
	printf("%s%c", clean, ending);
}

static void print_line(const struct completion *completion, const char *kind, const char *text,
                       const char *description)
{
	printf("%s\t", kind);
	print_field(completion->typed, completion->rest - completion->typed, '\t');
	print_field(text, strlen(text), '\t');
	print_field(description, strlen(description), '\n');
}

void completion_offer(const struct completion *completion, const char *word,
                      const char *description)
{
	if (text_starts_with(word, completion->rest))
		print_line(completion, "word", word, description ?: "");
}

static void offer_name(const struct completion *completion, const char *name, const char *help)
{
	AUTO_FREE char *word = format_text("--%s", name);

	completion_offer(completion, word, help);
}

void completion_offer_options(const struct completion *completion, const struct option_use *uses)
{
	for (; uses->group; uses++) {
		for (const struct option_spec *spec = uses->group->specs; spec->name; spec++) {
			offer_name(completion, spec->name, spec->help);
			if (spec->alias)
				offer_name(completion, spec->alias, spec->help);
		}
	}
}

void completion_offer_files(const struct completion *completion)
{
	print_line(completion, "files", "", "");
}

void completion_offer_values(struct completion *completion, const struct option_spec *spec)
{
	const char *argument = spec->argument ?: "";

	if (spec->type->complete) {
		spec->type->complete(spec, completion);
	} else if (text_equal(argument, "FILE") || text_equal(argument, "PATH")) {
		completion_offer_files(completion);
	} else if (text_starts_with(argument, "DIR")) {
		completion_keep_through(completion, strchr(argument, ':') ? ":" : "");
		print_line(completion, "folders", "", "");
	}
}

void completion_offer_command(const struct completion *completion)
{
	AUTO_FREE char *number = format_text("%zu", completion->read + 1);

	print_line(completion, "command", number, "");
}
