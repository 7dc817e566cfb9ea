/* Command lines and --help, driven by option groups. Failures are -EINVAL: wrong usage. */
#pragma once

#include "base/memory.h"
#include "options/option.h"

/* An option group, and the offset of its struct in a larger one. A NULL `group` ends a list. */
struct option_use {
	const struct option_group *group;
	size_t offset;
};

void option_uses_init(const struct option_use *uses, void *options);
void option_uses_deinit(const struct option_use *uses, void *options);
/* The option of that name in any of the groups, or NULL. Gives the use that holds it. */
const struct option_spec *option_uses_find(const struct option_use *uses, const char *name,
                                           const struct option_use **use);
const struct option_spec *option_uses_find_letter(const struct option_use *uses, char letter,
                                                  const struct option_use **use);

struct given_option {
	const struct option_group *group;
	const struct option_spec *spec;
	const char *text;
};

/* Starts zeroed but for `words` and `program`. Points into `words`. */
struct arguments {
	char **words; /* Those not yet read. Ends with NULL. */
	const char *program; /* As in "see PROGRAM --help". */
	VECTOR(struct given_option) given;
	VECTOR(char *) operands;
	char **after_dashes; /* What follows "--"; NULL if there is no "--". */
};

void arguments_deinit(struct arguments *arguments);

/*
 * Sets options in `options`, and collects operands, among which are words like "-2h". With
 * `stop_at_operand` it leaves the first operand unread.
 */
int arguments_parse(struct arguments *arguments, const struct option_use *uses, void *options,
                    bool stop_at_operand, struct error *error);
bool arguments_have(const struct arguments *arguments, const char *option_name);

void options_print_help(const struct option_use *uses, FILE *out);
