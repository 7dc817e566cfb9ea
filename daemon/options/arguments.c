#include "options/arguments.h"

#include <ctype.h>

#include "base/text.h"

#define HELP_COLUMN 28
#define HELP_WIDTH 80

void option_uses_init(const struct option_use *uses, void *options)
{
	for (; uses->group; uses++)
		options_init(uses->group, (char *)options + uses->offset);
}

void option_uses_deinit(const struct option_use *uses, void *options)
{
	for (; uses->group; uses++)
		options_deinit(uses->group, (char *)options + uses->offset);
}

const struct option_spec *option_uses_find(const struct option_use *uses, const char *name,
                                           const struct option_use **use)
{
	for (*use = uses; (*use)->group; ++*use) {
		const struct option_spec *spec = option_find((*use)->group, name);
		if (spec)
			return spec;
	}
	return NULL;
}

const struct option_spec *option_uses_find_letter(const struct option_use *uses, char letter,
                                                  const struct option_use **use)
{
	for (*use = uses; (*use)->group; ++*use)
		for (const struct option_spec *spec = (*use)->group->specs; spec->name; spec++)
			if (spec->letter == letter)
				return spec;
	return NULL;
}

void arguments_deinit(struct arguments *arguments)
{
	free(arguments->given.items);
	free(arguments->operands.items);
}

/* `text` is the value attached to the option, as in --name=value, or NULL. */
static int apply(struct arguments *arguments, const struct option_use *use,
                 const struct option_spec *spec, void *options, const char *text,
                 struct error *error)
{
	if (!text && !spec->argument)
		text = "true";
	if (!text && *arguments->words && !text_starts_with(*arguments->words, "--"))
		text = *arguments->words++;
	/* Refuse "": an unset shell variable must not make a selector match everything. */
	if (!text || !*text)
		return fail(error, -EINVAL, "--%s needs a value: write --%s %s", spec->name,
		            spec->name, spec->argument ?: "alone");
	if (option_set(spec, (char *)options + use->offset, text, error) < 0)
		return fail(error, -EINVAL, "--%s: %s", spec->name, error->message);
	VECTOR_PUSH(arguments->given, (struct given_option){use->group, spec, text});
	return 0;
}

static int read_long(struct arguments *arguments, const struct option_use *uses, void *options,
                     const char *word, struct error *error)
{
	const char *equals = strchr(word, '=');
	AUTO_FREE char *name = format_text("%.*s", (int)strcspn(word, "="), word);
	const struct option_use *use;
	const struct option_spec *spec = option_uses_find(uses, name, &use);

	if (!spec)
		return fail(error, -EINVAL, "unknown option --%s: see %s --help", name,
		            arguments->program);
	return apply(arguments, use, spec, options, equals ? equals + 1 : NULL, error);
}

static int read_letters(struct arguments *arguments, const struct option_use *uses, void *options,
                        const char *letters, struct error *error)
{
	for (; *letters; letters++) {
		const struct option_use *use;
		const struct option_spec *spec = option_uses_find_letter(uses, *letters, &use);
		if (!spec)
			return fail(error, -EINVAL, "unknown option -%c: see %s --help", *letters,
			            arguments->program);
		if (spec->argument && letters[1])
			return apply(arguments, use, spec, options, letters + 1, error);
		TRY(apply(arguments, use, spec, options, NULL, error));
	}
	return 0;
}

int arguments_parse(struct arguments *arguments, const struct option_use *uses, void *options,
                    bool stop_at_operand, struct error *error)
{
	while (*arguments->words) {
		char *word = *arguments->words;
		bool is_operand = word[0] != '-' || !word[1] || isdigit((unsigned char)word[1]);
		if (is_operand && stop_at_operand)
			break;
		arguments->words++;
		if (text_equal(word, "--")) {
			arguments->after_dashes = arguments->words;
			break;
		}
		if (is_operand)
			VECTOR_PUSH(arguments->operands, word);
		else if (word[1] == '-')
			TRY(read_long(arguments, uses, options, word + 2, error));
		else
			TRY(read_letters(arguments, uses, options, word + 1, error));
	}
	return 0;
}

bool arguments_have(const struct arguments *arguments, const char *option_name)
{
	for (size_t i = 0; i < arguments->given.count; i++)
		if (text_equal(arguments->given.items[i].spec->name, option_name))
			return true;
	return false;
}

static void print_wrapped(const char *text, int column, FILE *out)
{
	while (*text) {
		int length = strcspn(text, " ");
		if (column + 1 + length > HELP_WIDTH && column > HELP_COLUMN) {
			fputc('\n', out);
			column = 0;
		}
		column += fprintf(out, "%*s%.*s", MAX(HELP_COLUMN - column, 1), "", length, text);
		text += length + strspn(text + length, " ");
	}
	fputc('\n', out);
}

static void print_option(const struct option_spec *spec, FILE *out)
{
	int column = spec->letter ? fprintf(out, "  -%c, ", spec->letter) : fprintf(out, "      ");

	column += fprintf(out, "--%s", spec->name);
	if (spec->alias)
		column += fprintf(out, ", --%s", spec->alias);
	if (spec->argument)
		column += fprintf(out, " %s", spec->argument);
	if (column >= HELP_COLUMN - 1) {
		fputc('\n', out);
		column = 0;
	}
	bool shows_default = spec->initial && spec->argument && spec->initial[0] != '-';
	AUTO_FREE char *text = shows_default
	                               ? format_text("%s (default: %s)", spec->help, spec->initial)
	                               : copy_text(spec->help);
	print_wrapped(text, column, out);
}

void options_print_help(const struct option_use *uses, FILE *out)
{
	for (; uses->group; uses++) {
		if (uses->group->title)
			fprintf(out, "\n%s:\n", uses->group->title);
		for (const struct option_spec *spec = uses->group->specs; spec->name; spec++)
			print_option(spec, out);
	}
}
