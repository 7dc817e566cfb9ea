/*
 * A command of emberctl is its options, its help text and a function that runs it. Each is one
 * file, and one line in commands.c.
 */
#pragma once

#include "client/client.h"
#include "options/completion.h"

struct invocation {
	struct arguments arguments;
	struct client client; /* Not opened yet. */
	bool quiet;
};

struct command {
	const char *name;
	const char *summary; /* One short line, for the list of commands. */
	const char *usage; /* What follows the name. */
	const char *description; /* Wrapped at 80 columns, and ended with a newline. */
	const char *examples; /* Likewise, each line indented by two spaces. */

	size_t options_size; /* Of the struct that `run` receives, with the options set. */
	const struct option_use *options;
	size_t min_operands, max_operands;
	bool runs_command; /* Words after "--" are a command to run; otherwise they are operands. */

	/* Returns an exit status, or -errno with a message. -EINVAL stands for wrong usage. */
	int (*run)(struct invocation *call, void *options, struct error *error);
};

extern const struct command *const commands[]; /* Ends with NULL. */
extern const struct option_group json_options; /* --json, whose target is a bool. */

/*
 * Copies the profile type and the selectors from the command line into the request's query, and
 * also the options of the group `more`, unless it is NULL.
 */
void request_forward(struct request *request, const struct invocation *call,
                     const struct option_group *more);

/* A line for the user on stderr, unless --quiet. */
void say(const struct invocation *call, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

void complete_before_command(struct completion *completion, const struct option_use *uses);
void complete_in_command(struct completion *completion, const struct command *command,
                         const struct option_use *uses);
