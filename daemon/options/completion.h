/*
 * Answers `PROGRAM --complete WORD...` from the option tables, for the scripts in conf/completions.
 * The last word is the one being typed. A line of the answer is KIND, STEM, TEXT and a description,
 * with tabs between them. STEM is the start of the typed word that stays as it is, and KIND is:
 *
 *   word            TEXT may follow the stem
 *   files, folders  such a path may
 *   command         another program's command line starts at word number TEXT, counted from 1
 */
#pragma once

#include "options/arguments.h"

struct completion {
	char **words; /* Those before the typed one. */
	size_t count, read;
	const char *typed;
	const char *rest; /* The part of `typed` after the stem. */
	const struct option_spec *option; /* Whose value is being typed, or NULL. */
	bool after_dashes;
};

/* False unless `words`, which end with NULL, ask for completions. */
bool completion_init(struct completion *completion, char **words);

/*
 * Returns the next operand, skipping options. NULL at "--", and at the word being typed, where it
 * sets `option` if that word is an option's value.
 */
const char *completion_next_operand(struct completion *completion, const struct option_use *uses);

/* Extends the stem through the last of these characters, as for the next item of a list. */
void completion_keep_through(struct completion *completion, const char *separators);

/* Prints nothing unless `word` continues what was typed. `description` may be NULL. */
void completion_offer(const struct completion *completion, const char *word,
                      const char *description);
void completion_offer_options(const struct completion *completion, const struct option_use *uses);
void completion_offer_values(struct completion *completion, const struct option_spec *spec);
void completion_offer_files(const struct completion *completion);
/* Tells the shell to complete the unread words as another program's command line. */
void completion_offer_command(const struct completion *completion);
