/*
 * An option is declared once, in a table beside the code that obeys it. The command line, query
 * strings, the config file and --help are all driven by these tables.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct completion;
struct option_spec;

/* How a kind of value is read into its field. Messages leave the option's name to the caller. */
struct option_type {
	int (*parse)(const struct option_spec *spec, const char *text, void *field,
	             struct error *error);
	void (*release)(void *field); /* NULL if the field owns nothing */
	/* Offers a shell the words that `parse` knows. NULL if it takes free text. */
	void (*complete)(const struct option_spec *spec, struct completion *completion);
	bool adds; /* Each use adds to the value, instead of replacing it. */
};

struct option_spec {
	const char *name;
	const char *alias;
	char letter;
	const char *argument; /* As help shows it. NULL for a flag, which is set with "true". */
	const char *help;
	const char *initial; /* The default, as a user would write it. */
	const struct option_type *type;
	size_t offset; /* Of the field in the group's struct. */
	int64_t min, max; /* For numbers; a `max` of 0 is no limit. */
	const char *const *choices; /* Ends with NULL. */
};

/* In an option_spec: the value is parsed by `kind` into `member` of `struct owner`. */
#define FIELD(kind, owner, member) .type = &(kind), .offset = offsetof(struct owner, member)

struct option_group {
	const char *title; /* A heading in help, or a section of the config file. */
	const struct option_spec *specs; /* Ends with a spec that has no name. */
};

struct text_list {
	char **items;
	size_t count, capacity;
};

extern const struct option_type option_flag; /* bool: true, yes, on, 1 and their opposites */
extern const struct option_type option_integer; /* int64_t */
extern const struct option_type option_duration; /* int64_t nanoseconds */
extern const struct option_type option_size; /* int64_t bytes */
extern const struct option_type option_choice; /* int or enum: an index into `choices` */
extern const struct option_type option_text; /* char *, NULL while unset or empty */
extern const struct option_type option_text_list; /* struct text_list: each use adds one */

/* Applies the defaults to a zeroed `target`. */
void options_init(const struct option_group *group, void *target);
void options_deinit(const struct option_group *group, void *target);

/* By name or alias. Letter case does not matter, and '_' equals '-'. NULL if there is none. */
const struct option_spec *option_find(const struct option_group *group, const char *name);
int option_set(const struct option_spec *spec, void *target, const char *text, struct error *error);
